"""A distribution as ordered cells, each a point mass or uniform on an interval."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Floats

# In standard deviations. Equal markers are compared through two regressions, and so differ by rounding.
TIE_TOLERANCE = 1e-9
_MIN_INTERVAL_WIDTH = 1e-6  # a narrower interval is a point
_MIN_PROPORTION = 1e-13  # a smaller mass is rounding error
_SUBDIVISIONS = 400  # of the intervals' range, which bounds the width of a cell


@dataclass(frozen=True)
class Histogram:
    """Ascending cells from `lower` to `upper` that do not overlap, with their `proportions`; all (k,)."""

    lower: Floats
    upper: Floats
    proportions: Floats

    @classmethod
    def from_intervals(cls, lower: Floats, upper: Floats, weights: Floats) -> Self:
        """Return the mixture of points and of uniform intervals, which may overlap; arguments are (n,)."""
        has_weight = weights > 0
        lower, upper, weights = lower[has_weight], upper[has_weight], weights[has_weight] / weights.sum()
        is_interval = upper - lower > _MIN_INTERVAL_WIDTH
        if not is_interval.any():
            points, index = np.unique(lower, return_inverse=True)
            return cls(points, points, np.bincount(index, weights).astype(float))
        starts, ends, points = lower[is_interval], upper[is_interval], lower[~is_interval]
        grid = np.linspace(starts.min(), ends.max(), _SUBDIVISIONS)
        knots, index = np.unique(np.r_[starts, ends, points, grid], return_inverse=True)
        interval_index, point_index = np.split(index[:-_SUBDIVISIONS], [2 * len(starts)])
        densities = weights[is_interval] / (ends - starts)
        density = np.cumsum(np.bincount(interval_index, np.r_[densities, -densities], len(knots)))
        # Each knot is a cell, and so is the interval to the next knot.
        edges, proportions = knots.repeat(2), np.empty(2 * len(knots) - 1)
        proportions[::2] = np.bincount(point_index, weights[~is_interval], len(knots))
        proportions[1::2] = density[:-1] * np.diff(knots)
        is_nonempty = proportions > _MIN_PROPORTION
        proportions = proportions[is_nonempty]
        return cls(edges[:-1][is_nonempty], edges[1:][is_nonempty], proportions / proportions.sum())

    def __len__(self) -> int:
        return len(self.proportions)

    @cached_property
    def centres(self) -> Floats:
        return (self.lower + self.upper) / 2

    @cached_property
    def survival(self) -> Floats:
        """The proportion above each cell."""
        return np.r_[self.proportions[:0:-1].cumsum()[::-1], 0]

    @cached_property
    def normal_scores(self) -> Floats:
        """The standard normal quantile of each cell's mid-rank."""
        return -special.ndtri((self.survival + self.proportions / 2).clip(max=1 - 1e-16))

    @cached_property
    def _survival_knots(self) -> tuple[Floats, Floats]:
        return np.column_stack([self.lower, self.upper]).ravel(), np.r_[1, self.survival.repeat(2)[:-1]]

    def compute_survival_limits(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Return the proportion strictly above each of `upper`, and that at or above each of `lower`."""
        knots = self._survival_knots
        return np.interp(upper + TIE_TOLERANCE, *knots), np.interp(lower - TIE_TOLERANCE, *knots)

    def merge_cells(self, max_count: int) -> Self:
        """Return at most `max_count` cells, of equal width in normal scores and so finest in the tails."""
        if len(self) <= max_count:
            return self
        scores = self.normal_scores
        labels = np.round((scores - scores[0]) * ((max_count - 1) / (scores[-1] - scores[0])))
        starts = np.flatnonzero(np.diff(labels, prepend=-1))
        ends = np.r_[starts[1:], len(self)] - 1
        return type(self)(self.lower[starts], self.upper[ends], np.add.reduceat(self.proportions, starts))
