"""The bootstrap, as reweighting of the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rocreg.errors import FitError, issue_warning
from rocreg.inference.multinomial import fill_multinomial_counts
from rocreg.inference.parallel import run_tasks
from rocreg.inference.survey_design import SurveyDesign
from rocreg.limits import MAX_FAILED_REPLICATE_PROPORTION
from rocreg.numerics.arrays import Floats, Ints, iterate_blocks
from rocreg.numerics.estimate import Statistic

# Maps row weights (replicates, n) to estimates (replicates, k); NaN marks a failed replicate.
ReplicateFunction = Callable[[Floats], Floats]
type ReplicateWeights = NDArray[Any]  # floats, or unsigned integers that can hold twice a group's total

_MAX_BATCH_SIZE, _MAX_BATCH_CELLS, _COUNT_BATCH_CELLS = 50, 1 << 17, 1 << 21
_MIN_STRATUM_SIZE = 5
_FAILURE_WARNING_PROPORTION = 0.05


@dataclass(frozen=True)
class CountReplicates:
    """A `ReplicateFunction` that also takes integers, and depends on neither group's total weight."""

    function: Callable[[ReplicateWeights], Floats]

    def __call__(self, weights: ReplicateWeights) -> Floats:
        return self.function(weights)


@dataclass(frozen=True)
class Resampler:
    """The rescaled bootstrap of Rao and Wu, which draws n - 1 of each stratum's n units."""

    design: SurveyDesign
    strata: list[Ints]  # the units of each resampling stratum

    @classmethod
    def from_design(cls, design: SurveyDesign) -> Self:
        stratum = _assign_strata(design)
        order = np.argsort(stratum, kind="stable")
        return cls(design, np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1))

    @cached_property
    def _unit_counts(self) -> list[int]:
        return [int(self.design.unit_counts[units].sum()) for units in self.strata]

    def draw_weights(self, rng: np.random.Generator, size: int) -> Floats:
        """Return row weights (size, n) in Fortran order, which makes sums over rows fast."""
        design, counts = self.design, self.design.unit_counts
        multipliers = np.zeros((len(counts), size))
        for units, unit_count in zip(self.strata, self._unit_counts, strict=True):
            if unit_count == len(units):
                _add_draws(rng, units, multipliers)
            else:
                draws = rng.multinomial(unit_count - 1, counts[units] / unit_count, size)
                multipliers[units] = draws.T * (unit_count / (unit_count - 1))
        if design.cluster is None:
            multipliers, weights = multipliers[: len(design.weights)], design.weights
        else:
            multipliers, weights = multipliers.take(design.cluster, axis=0), design.total_weights
        if (weights != 1).any():
            multipliers *= weights[:, None]
        return multipliers.T


def _add_draws(rng: np.random.Generator, units: Ints, multipliers: Floats) -> None:
    """Add draws of `units` to each column of `multipliers`, in place to avoid an allocation."""
    unit_count, size = len(units), multipliers.shape[1]
    indices: Ints = rng.integers(unit_count, size=(size, unit_count - 1))
    first = units[0]
    if units[-1] - first >= unit_count:
        indices, first = units.take(indices), 0
    indices *= size
    indices += np.arange(size)[:, None]
    np.add.at(multipliers[first:].ravel(), indices.ravel(), unit_count / (unit_count - 1))


def _assign_strata(design: SurveyDesign) -> Ints:
    """Return each unit's survey stratum, or else whether it has cases, controls or both."""
    if design.unit_stratum is not None:
        return design.unit_stratum
    if design.cluster is None:
        return (~design.is_case).astype(np.int8)
    has_cases, has_controls = (design.sum_cluster_weights(g) > 0 for g in (design.cases, design.controls))
    stratum = has_controls.astype(np.intp) + (has_cases & has_controls)
    sizes = np.bincount(stratum, minlength=3)
    if sizes[2] == 0:
        return stratum
    # A stratum of very few clusters has almost no variance, so it is merged with the largest.
    return np.where(sizes[stratum] < _MIN_STRATUM_SIZE, sizes.argmax(), stratum)


def evaluate_replicates(statistic: Statistic, estimate_count: int, weights: Floats) -> Floats:
    """Return `statistic` (replicates, estimate_count) at each row of `weights`; NaN where it fails."""
    values = np.full((len(weights), estimate_count), np.nan)
    for value, replicate in zip(values, weights, strict=True):
        try:
            with np.errstate(all="ignore"):
                value[:] = statistic(np.ascontiguousarray(replicate)).value
        except FitError, np.linalg.LinAlgError:
            continue
    return values


def _run_batch(
    design: SurveyDesign, resampler: Resampler, replicates: ReplicateFunction, seed: int, batch: slice
) -> Floats:
    weights = resampler.draw_weights(np.random.default_rng([seed, batch.start]), batch.stop - batch.start)
    if resampler.design is design:
        return replicates(weights)
    return evaluate_cohort_replicates(design, replicates, weights)


def _run_count_batch(design: SurveyDesign, replicates: CountReplicates, seed: int, batch: slice) -> Floats:
    """Resample the rows of a simple `design` as `Resampler` does, but without rescaling their counts."""
    rng, row_count = np.random.Generator(np.random.SFC64([seed, batch.start])), len(design.counts)
    counts = np.empty((row_count, batch.stop - batch.start), np.min_scalar_type(2 * row_count))
    for group in (counts[design.cases], counts[design.controls]):
        fill_multinomial_counts(rng, len(group) - 1, group)
    return replicates(counts.T)


def evaluate_cohort_replicates(
    design: SurveyDesign, replicates: ReplicateFunction, weights: Floats
) -> Floats:
    """Return `replicates` (B, k) of the analysed rows, given the `weights` (B, N) of `design`'s cohort."""
    converted = _convert_weights(design, weights)
    cases, controls = (converted[:, rows].sum(axis=1) for rows in (design.cases, design.controls))
    has_failed = ~((cases > 0) & (controls > 0))
    converted[has_failed] = design.total_weights
    return np.where(has_failed[:, None], np.nan, replicates(converted))


def _convert_weights(design: SurveyDesign, weights: Floats) -> Floats:
    """Return the analysed rows' weights (B, n), with NaN in a replicate whose weight model has no fit."""
    try:
        with np.errstate(all="ignore"):
            return design.convert_resampled_weights(weights)
    except FitError:
        if len(weights) == 1:
            return np.full((1, len(design.counts)), np.nan)
        return np.vstack([_convert_weights(design, replicate[None]) for replicate in weights])


def draw_replicates(
    replicates: ReplicateFunction, design: SurveyDesign, n_boot: int, seed: int, n_jobs: int | None
) -> Floats:
    """Evaluate `replicates` on `n_boot` resamples of `design`; return the finite results (draws, k).

    The batches and their seeds depend on `seed` and the number of rows, never on `n_jobs`.
    """
    row_count = len(design.resampled_design.counts)
    if isinstance(replicates, CountReplicates) and design.is_simple and design.counts.max() == 1:
        cell_count, run = _COUNT_BATCH_CELLS, partial(_run_count_batch, design, replicates, seed)
    else:
        cell_count = min(_MAX_BATCH_CELLS, _MAX_BATCH_SIZE * row_count)
        run = partial(_run_batch, design, Resampler.from_design(design.resampled_design), replicates, seed)
    batches = list(iterate_blocks(n_boot, row_count, cell_count))
    draws = np.vstack(run_tasks(run, batches, n_jobs, "Bootstrap"))
    draws = draws[np.isfinite(draws).all(axis=1)]
    failure_count = n_boot - len(draws)
    problem = f"{failure_count:,} of {n_boot:,} bootstrap replicates could not be fitted"
    remedy = "Some terms depend on very few subjects: merge rare levels or simplify the model."
    if failure_count > MAX_FAILED_REPLICATE_PROPORTION * n_boot:
        raise FitError(f"{problem}. {remedy}")
    if failure_count > _FAILURE_WARNING_PROPORTION * n_boot:
        issue_warning(f"{problem}, so the intervals may be too narrow. {remedy}")
    return draws
