"""Normal scores: a monotone map of a marker that depends on its ranks alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.numerics.distribution import interpolate_linearly
from rocreg.numerics.links import compute_normal_density
from rocreg.numerics.sorting import sort_with_indices

_MIN_PROPORTION = 1e-15  # keeps a score finite under extreme weights


@dataclass(frozen=True)
class NormalScores:
    """The standard normal quantiles of a weighted sample's ranks.

    A value that several observations share covers the interval of scores that their ranks span, and its
    score is the normal mean over that interval. Any other value is a point, at its mid-rank.

    Attributes
    ----------
    values : (k,) array
        The sample's distinct values, ascending.
    scores : (k,) array
        Their scores.
    distinct_limits : (2, k) or (1, k) array
        Their lower and upper scores, which differ only for tied values: without ties there is one row. Those
        of the lowest and the highest value can be infinite.
    """

    values: Floats
    scores: Floats
    distinct_limits: Floats

    @classmethod
    def from_sample(cls, marker: Floats, weights: Floats, counts: Floats) -> Self:
        """Return the scores of `marker` (n,), given `weights` (n,), which include the `counts` (n,)."""
        if np.ptp(weights) == 0 and np.ptp(counts) == 0:
            values = np.sort(marker)
        else:
            order, values = sort_with_indices(marker)
            weights, counts = weights[order], counts[order]
        starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
        if len(starts) < len(values):
            values = values[starts]
            weights, counts = np.add.reduceat(weights, starts), np.add.reduceat(counts, starts)
        proportions = np.r_[0, weights.cumsum()]
        proportions /= proportions[-1]
        midpoints = (proportions[:-1] + proportions[1:]) / 2
        scores = special.ndtri(midpoints.clip(_MIN_PROPORTION, 1 - _MIN_PROPORTION))
        if not len(tied := np.flatnonzero(counts > 1)):
            return cls(values, scores, scores[None])
        limits = np.array([scores, scores])
        limits[:, tied] = special.ndtri(proportions[[tied, tied + 1]])
        mass = np.diff(proportions)
        tied = tied[mass[tied] > 1e-6]  # otherwise the difference of densities is rounding error
        scores[tied] = -np.diff(compute_normal_density(limits[:, tied]), axis=0)[0] / mass[tied]
        return cls(values, scores, limits)

    @property
    def limits(self) -> Floats:
        """The lower and upper scores (2, k) of `values`."""
        return np.broadcast_to(self.distinct_limits, (2, len(self.values)))

    @property
    def is_tied(self) -> Bools:
        """Whether several observations share each of `values`."""
        return self.limits[0] < self.limits[1]

    def rescale_scores(self, knots: Floats, values: Floats) -> Self:
        """Map the scores through the polyline of `knots` and `values` (j,), with slope one outside it."""
        limits = self.distinct_limits + np.interp(self.distinct_limits, knots, values - knots)
        scores = (
            limits[0] if len(limits) == 1 else self.scores + np.interp(self.scores, knots, values - knots)
        )
        return type(self)(self.values, scores, limits)

    def find_index(self, marker: Floats) -> Ints:
        """Return the index of the first of `values` at or above each of `marker` (m,), or the last."""
        (order, queries), index = sort_with_indices(marker), np.empty(len(marker), dtype=np.intp)
        index[order] = self.values[:-1].searchsorted(queries)  # sorted queries are cache-friendly
        return index

    def compute_scores(self, marker: Floats) -> Floats:
        """Return the score of each of `marker` (m,), interpolated where the sample lacks the value."""
        return self._look_up(self.scores[None], marker)[0]

    def compute_intervals(self, marker: Floats) -> Floats:
        """Return the lower and upper scores (2, m) of `marker` (m,); a value not in the sample is a point."""
        return self.compute_distinct_limits(marker)[[0, -1]]

    def compute_distinct_limits(self, marker: Floats) -> Floats:
        """Return the intervals of `marker` (m,), as a single row (1, m) if the sample has no ties."""
        return self._look_up(self.distinct_limits, marker)

    def compute_marker(self, scores: Floats) -> Floats:
        """Return the marker value at each of `scores`: the inverse of `compute_scores`."""
        return interpolate_linearly(scores, self.scores, self.values)

    def _look_up(self, table: Floats, marker: Floats) -> Floats:
        index = self.find_index(marker)
        result = table.take(index, axis=1)
        if len(unmatched := np.flatnonzero(self.values[index] != marker)):
            clipped = marker[unmatched].clip(self.values[0], self.values[-1])
            end_slopes = self.compute_marker(self.scores[[0, -1]] + [-1, 1]) - self.values[[0, -1]]
            slope = np.where(marker[unmatched] < clipped, -end_slopes[0], end_slopes[1])
            result[:, unmatched] = (
                np.interp(clipped, self.values, self.scores) + (marker[unmatched] - clipped) / slope
            )
        return result
