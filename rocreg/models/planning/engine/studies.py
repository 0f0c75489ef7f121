"""DeLong's statistics in equally likely binormal studies: approximated if large, and simulated if small."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rocreg.inference.covariance import MAX_DF, EstimateWithCovariance
from rocreg.models.planning.engine.binormal import BinormalPopulation, Moments
from rocreg.models.planning.engine.protocol import STUDY_COUNT, Sizes
from rocreg.numerics.arrays import Floats, Ints, iterate_blocks

# Cochran's rule, applied to the smaller group's size times the proportion of discordant pairs.
MIN_EXPECTED_COUNT = 5
_INDEX_BITS = 12  # of a sort key; they limit the subjects in a simulated study
_SCORE_SCALE = 1 << 13  # scores below 64 in magnitude fit in the key's other bits
_BLOCK_CELLS = 1 << 16
_PREVIOUS_FIBONACCI = 987
_LATTICE = special.ndtri(
    (np.outer([1, _PREVIOUS_FIBONACCI], np.arange(STUDY_COUNT)) % STUDY_COUNT + 0.5) / STUDY_COUNT
)
_RECIPROCAL_DFS = np.linspace(1 / MAX_DF, 1, 41)


@dataclass(frozen=True)
class _TabulatedEstimates(EstimateWithCovariance):
    """Interpolates the t quantiles, whose exact values would take most of a plan's time."""

    def compute_critical_value(self, alpha: float | Floats) -> Floats:
        table = np.log(-special.stdtrit(1 / _RECIPROCAL_DFS, alpha / 2))
        return np.exp(np.interp(1 / self.df, _RECIPROCAL_DFS, table))


class Studies(NamedTuple):
    """Each study's estimate, and the sums of the squares and fourth powers of its subjects' deviations."""

    value: Floats
    variance: Floats
    fourth_power_sum: Floats

    def build_estimates(self, row_count: int, max_df: float) -> EstimateWithCovariance:
        """Return the estimates with Satterthwaite's degrees of freedom for `row_count` subjects."""
        concentration = self.fourth_power_sum / np.maximum(self.variance**2, 1e-300)
        df = np.minimum(2 / np.maximum(concentration - 1 / row_count, 2 / MAX_DF), max_df)
        return _TabulatedEstimates.from_standard_errors(self.value, np.sqrt(self.variance), df)


def needs_simulation(population: BinormalPopulation, sizes: Sizes) -> bool:
    """Return whether studies of `population` with `sizes` are too small for `approximate_studies`."""
    expected_count = min(sizes.cases, sizes.controls) * min(min(auc, 1 - auc) for auc in population.aucs)
    return expected_count < MIN_EXPECTED_COUNT and sizes.cases + sizes.controls <= 1 << _INDEX_BITS


def approximate_studies(estimand: float, moments: Moments) -> Studies:
    """Return an estimate of `estimand` and its variance as gamma variables with a normal copula."""
    error, spread = np.sqrt([moments.variance, moments.variance_of_variance])
    correlation = np.clip(moments.covariance / (error * spread), -1, 1)
    scores = correlation * _LATTICE[0] + np.sqrt(1 - correlation**2) * _LATTICE[1]
    value = estimand + error * _compute_gamma_quantiles(_LATTICE[0], moments.third_cumulant / error**3)
    variation = spread / moments.expected_variance
    relative = np.maximum(1 + variation * _compute_gamma_quantiles(scores, 2 * variation), 0)
    return Studies(value, moments.expected_variance * relative, moments.fourth_power_sum * relative**2)


def _compute_gamma_quantiles(scores: Floats, skewness: float) -> Floats:
    """Return Wilson and Hilferty's standardised gamma quantiles with `skewness` at the normal `scores`."""
    shifted = scores - skewness / 6
    step = skewness / 6 * shifted
    return shifted * (1 + step + step**2 / 3)


@lru_cache(maxsize=256)
def simulate_studies(
    population: BinormalPopulation, case_count: int, control_count: int, stream: int = 0
) -> Studies:
    """Simulate studies with `case_count` cases and `control_count` controls, from the random `stream`."""
    row_count, is_paired = case_count + control_count, len(population.aucs) == 2
    streams = range(stream, stream + len(population.aucs))
    noises = [_draw_noise(1 << row_count.bit_length(), index)[:, :row_count] for index in streams]
    statistics = np.empty((3, STUDY_COUNT))
    for block in iterate_blocks(STUDY_COUNT, row_count, _BLOCK_CELLS):
        scores = [noise[block] for noise in noises]
        if is_paired:
            scores[1] = (
                population.correlation * scores[0] + (1 - population.correlation**2) ** 0.5 * scores[1]
            )
        orders = [
            _sort_subjects(noise, mean, population.sd_ratio, case_count)
            for noise, mean in zip(scores, population.case_means, strict=True)
        ]
        compute_statistics = compute_paired_statistics if is_paired else compute_single_statistics
        statistics[:, block] = compute_statistics(orders, case_count)
    return Studies(*statistics)


@lru_cache(maxsize=8)
def _draw_noise(column_count: int, stream: int) -> NDArray[np.float32]:
    return np.random.default_rng(stream).standard_normal((STUDY_COUNT, column_count), dtype=np.float32)


def _sort_subjects(noise: NDArray[np.float32], case_mean: float, sd_ratio: float, case_count: int) -> Ints:
    """Return the order (studies, n) of the scores of standard normal `noise` (studies, n), cases first.

    Sorting fixed-point keys that end in the subject's index is several times faster than `argsort`.
    """
    index = np.arange(noise.shape[1], dtype=np.int32)
    scale, shift = np.where(index < case_count, [[sd_ratio], [case_mean]], [[1], [0]]) * _SCORE_SCALE
    keys = (noise * scale.astype(np.float32)).astype(np.int32)
    keys <<= _INDEX_BITS
    keys += (shift.astype(np.int32) << _INDEX_BITS) + index
    keys.sort(axis=1)
    keys &= (1 << _INDEX_BITS) - 1
    return keys


def compute_single_statistics(orders: list[Ints], case_count: int) -> Studies:
    """Return one AUC's statistics from the cases' ranks in `orders[0]` (studies, n), which has no ties."""
    (study_count, row_count), control_count = orders[0].shape, orders[0].shape[1] - case_count
    positions = np.flatnonzero(orders[0] < case_count).reshape(study_count, case_count).T
    offsets = row_count * np.arange(study_count) + np.arange(case_count)[:, None]
    controls_below = (positions - offsets).astype(np.float32, order="C")
    value = controls_below.mean(axis=0) / control_count
    cases = (controls_below / control_count - value) ** 2 / (case_count * (case_count - 1))
    # The controls between two consecutive cases have one concordance.
    counts = np.diff(controls_below, axis=0, prepend=np.float32(0), append=np.float32(control_count))
    concordances = np.linspace(1, 0, case_count + 1, dtype=np.float32)[:, None]
    controls = (concordances - value) ** 2 / (control_count * (control_count - 1))
    counts *= controls
    return Studies(
        value,
        cases.sum(axis=0) + counts.sum(axis=0),
        (cases**2).sum(axis=0) + (counts * controls).sum(axis=0),
    )


def compute_paired_statistics(orders: list[Ints], case_count: int) -> Studies:
    """Return the statistics of the first minus the second AUC, from their two `orders` (studies, n)."""
    study_count, row_count = orders[0].shape
    ranks, pair_counts = np.arange(1, row_count + 1, dtype=np.int16), np.empty((2, orders[0].size), np.int16)
    for order, counts in zip(orders, pair_counts, strict=True):
        is_case = order < case_count
        cases_below = is_case.cumsum(axis=1, dtype=np.int16)
        by_rank = case_count - cases_below + is_case * (ranks - case_count)
        counts[(order + row_count * np.arange(study_count)[:, None]).ravel()] = by_rank.ravel()
    sizes = np.float32([case_count, row_count - case_count]).repeat([case_count, row_count - case_count])
    differences = (pair_counts[0] - pair_counts[1]).reshape(study_count, row_count) / (row_count - sizes)
    value = differences[:, :case_count].mean(axis=1)
    squares = (differences - value[:, None]) ** 2 / (sizes * (sizes - 1))
    return Studies(value, squares.sum(axis=1), np.vecdot(squares, squares))
