"""Statistics of a selection of a sample's rows, in which a row may occur several times or not at all."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.estimate import Estimate, LazyInfluence, Statistic
from rocreg.numerics.lazy_matrix import LazyMatrix, Matrix


@dataclass(frozen=True)
class RowSelection:
    """The `indices` (m,) in a sample of `row_count` rows; None selects each row once, in order."""

    indices: Ints | None = None
    row_count: int = 0

    def gather_rows(self, values: Floats) -> Floats:
        """Return the selected elements (m,) of `values` (n,)."""
        return values if self.indices is None else values[self.indices]

    def scatter_estimate(self, estimate: Estimate) -> Estimate:
        """Return `estimate` on the sample's rows: a row's influences are summed, its leverages averaged."""
        indices, leverage = self.indices, estimate.leverage
        if indices is None:
            return estimate

        def compute_leverage() -> Floats:
            assert leverage is not None
            counts = np.bincount(indices, minlength=self.row_count)
            return np.bincount(indices, leverage(), self.row_count) / np.maximum(counts, 1)

        influence = LazyInfluence(partial(self._sum_influences, indices, estimate))
        return Estimate(estimate.value, influence, compute_leverage if leverage else None)

    def _sum_influences(self, indices: Ints, estimate: Estimate) -> Matrix:
        """Within each increasing run of `indices`, a slice of the sample is a slice of the selection."""
        influence = estimate.influence
        matrix = influence.build_matrix() if isinstance(influence, LazyInfluence) else influence()
        run_starts = np.r_[0, np.flatnonzero(np.diff(indices) <= 0) + 1]
        runs = list(zip(run_starts, np.split(indices, run_starts[1:]), strict=True))

        def compute_rows(rows: slice) -> Floats:
            sums = np.zeros((matrix.shape[1], rows.stop - rows.start))
            for offset, run in runs:
                start, stop = run.searchsorted([rows.start, rows.stop])
                if start < stop:
                    columns = run[start:stop] - rows.start if stop - start < sums.shape[1] else slice(None)
                    sums[:, columns] += matrix[offset + start : offset + stop].T
            return sums.T

        return LazyMatrix((self.row_count, matrix.shape[1]), compute_rows)

    def scatter_statistic(self, statistic: Statistic) -> Statistic:
        """Return `statistic`, which takes the selected rows' weights, as a function of the sample's."""
        return statistic if self.indices is None else partial(self._evaluate_statistic, statistic)

    def _evaluate_statistic(self, statistic: Statistic, weights: Floats) -> Estimate:
        return self.scatter_estimate(statistic(self.gather_rows(weights)))


def list_consecutive_slices(lengths: Iterable[int]) -> list[slice]:
    """Return the slices of consecutive blocks with these `lengths`."""
    end = 0
    return [slice(end, end := end + length) for length in lengths]
