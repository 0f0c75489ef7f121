"""A pooled curve under many sets of row weights at once, on its straight segments."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse

from rocreg.inference.bootstrap import ReplicateWeights
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import PROPORTION_TOLERANCE

_CASES, _CONTROLS = 0, 1
_MIN_LOOPED_COLUMNS = 300


def _accumulate_rows(array: ReplicateWeights) -> ReplicateWeights:
    """Replace the rows of `array` by their running sums. NumPy's `cumsum` takes one column at a time."""
    if array.shape[1] < _MIN_LOOPED_COLUMNS:
        return np.cumsum(array, axis=0, out=array)
    for previous, row in pairwise(array):
        row += previous
    return array


@dataclass(frozen=True)
class Runs:
    """Consecutive levels of one group, merged. A level that both groups have is a run of each.

    Every method takes row `weights` (B, n), cases first, and returns NaN where a group has no weight.
    """

    summation: sparse.csc_array  # sums the rows into runs, of cases and then of controls, each after a zero
    # For each group's runs, how many of the other group's are above it, and at or above it: (2, runs).
    crossings: tuple[Ints, Ints]

    @classmethod
    def from_levels(cls, level: Ints, case_row_count: int) -> Self:
        """Merge the rows' `level` (n,), which is 0 for the highest value; cases are the first rows."""
        levels = np.split(level, [case_row_count])
        is_present = np.array([np.bincount(group, minlength=level.max() + 1) > 0 for group in levels])
        is_start = np.r_[True, (is_present[:, 1:] & is_present[::-1, :-1]).any(axis=0)]
        run = np.cumsum(is_start & is_present, axis=1)
        cases, controls = (
            np.array([run[1 - group] - is_present[1 - group], run[1 - group]])[
                :, is_start & is_present[group]
            ]
            for group in (_CASES, _CONTROLS)
        )
        row = np.r_[run[_CASES, levels[_CASES]], run[_CASES, -1] + 1 + run[_CONTROLS, levels[_CONTROLS]]]
        entries = np.ones(len(row), dtype=np.uint8), row, np.arange(len(row) + 1)
        return cls(sparse.csc_array(entries, (row.max() + 1, len(row))), (cases, controls))

    def _sum_runs(self, weights: ReplicateWeights) -> list[ReplicateWeights]:
        """Return the weights (1 + runs, B) of the cases' runs and of the controls', after a row of zeros."""
        return np.split(self.summation @ weights.T, [1 + self.crossings[_CASES].shape[1]])

    def compute_aucs(self, weights: ReplicateWeights) -> Floats:
        """Return the AUC (B, 1) under each row of `weights`."""
        (cases, controls), crossings = self._sum_runs(weights), self.crossings[_CASES]
        cumulative = _accumulate_rows(controls)
        ranks = cumulative.take(crossings[0], axis=0)
        ranks += cumulative.take(crossings[1], axis=0)
        discordant = np.einsum("ij,ij->j", cases[1:], ranks, dtype=float) / 2
        with np.errstate(invalid="ignore"):
            return 1 - (discordant / np.einsum("ij->j", cases) / cumulative[-1])[:, None]

    def compute_tprs(self, fpr: Floats, weights: ReplicateWeights) -> Floats:
        """Return the highest true-positive rate (B, r) at each `fpr` (r,), under each row of `weights`."""
        tpr = self._interpolate_rates(_CONTROLS, fpr, PROPORTION_TOLERANCE, weights)
        return np.maximum(tpr, fpr >= 1 - PROPORTION_TOLERANCE)

    def compute_fprs(self, tpr: Floats, weights: ReplicateWeights) -> Floats:
        """Return the lowest false-positive rate (B, r) at each `tpr` (r,), under each row of `weights`."""
        return self._interpolate_rates(_CASES, tpr, -PROPORTION_TOLERANCE, weights) * (
            tpr > PROPORTION_TOLERANCE
        )

    def _interpolate_rates(
        self, group: int, rates: Floats, offset: float, weights: ReplicateWeights
    ) -> Floats:
        """Return the other group's rate (B, r) at `rates` of `group`, on the run with `rates + offset`."""
        cumulative = [_accumulate_rows(sums) for sums in self._sum_runs(weights)]
        x, y, replicate = cumulative[group], cumulative[1 - group], np.arange(len(weights))
        targets, run = np.outer(rates + offset, x[-1]), np.zeros((len(rates), len(weights)), dtype=np.intp)
        # A binary search in all the columns at once, for the number of runs that end below the target.
        for bit in reversed(range(len(x).bit_length())):
            candidate = np.minimum(run + (1 << bit), len(x) - 2)
            run = np.where(x[candidate, replicate] <= targets, candidate, run)
        (start, end), (low, high) = x[[run, run + 1], replicate], y[self.crossings[group][:, run], replicate]
        distance = np.outer(rates, x[-1]) - start
        fraction = np.divide(distance, end - start, out=np.zeros(run.shape), where=end > start).clip(0, 1)
        return ((low + fraction * (high - low)) / np.where((x[-1] > 0) & (y[-1] > 0), y[-1], np.nan)).T
