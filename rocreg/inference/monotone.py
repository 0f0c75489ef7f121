"""Non-decreasing confidence limits for a model's curve.

The true curve is non-decreasing, so a lower limit also holds at higher rates, and an upper limit at lower
ones. The limits are compared on a fixed grid, which makes each independent of the other requested rates.
"""

from dataclasses import dataclass

import numpy as np

from rocreg.inference.covariance import EstimateWithCovariance
from rocreg.inference.intervals import IntervalEstimate, WilsonInterval, compute_envelope
from rocreg.numerics.arrays import Floats

_TAIL = np.array([0, 1e-6, 1e-4, 0.001, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4])
_GRID = np.r_[_TAIL, 0.5, 1 - _TAIL[::-1]]


def build_rate_grid(low: float, high: float) -> Floats:
    """Return the fixed rates from `low` to `high`, both included."""
    return np.r_[low, _GRID[(low < _GRID) & (high > _GRID)], high]


def compute_monotone_limits(
    rates: Floats, grid: Floats, grid_limits: Floats, limits: Floats | None
) -> Floats:
    """Return limits (2, curves * rates) at `rates`, from `grid_limits` (2, curves * grid) on `grid`.

    Pointwise `limits` that are smooth in the rate are clipped to the envelope of `grid_limits`, which leaves
    them unchanged where they increase. With None, the envelope is interpolated.
    """
    low, high = grid_limits.reshape(2, -1, len(grid))
    envelope = np.array([np.maximum.accumulate(low, 1), np.minimum.accumulate(high[:, ::-1], 1)[:, ::-1]])
    index = (grid.searchsorted(rates, "right") - 1).clip(0, len(grid) - 2)
    left, right = envelope[..., index], envelope[..., index + 1]
    if limits is not None:
        return limits.reshape(left.shape).clip(left, right).reshape(2, -1)
    return (left + (rates - grid[index]) / np.diff(grid)[index] * (right - left)).reshape(2, -1)


@dataclass(frozen=True)
class MonotonePoints:
    """Several curves' `points` at the same `rates`, with limits constrained by their points on `grid`."""

    points: IntervalEstimate
    rates: Floats
    grid_points: IntervalEstimate
    grid: Floats

    @property
    def estimates(self) -> EstimateWithCovariance:
        return self.points.estimates

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        # The standard error of an observed proportion changes in steps, between grid points too.
        is_smooth = not isinstance(self.points, WilsonInterval)
        limits = np.array(self.points.compute_interval(alpha)) if is_smooth else None
        if np.ndim(alpha) == 0:
            grid_limits = np.array(self.grid_points.compute_interval(alpha))
            limits = compute_monotone_limits(self.rates, self.grid, grid_limits, limits)
        else:
            limits = self._constrain_each_rate(np.reshape(alpha, (-1, len(self.rates))), limits)
        return compute_envelope(limits, (self.estimates.value, self.estimates.value))

    def _constrain_each_rate(self, alpha: Floats, limits: Floats | None) -> Floats:
        """Constrain each of `limits` (2, curves * rates) by the grid at its own `alpha` (curves, rates)."""
        constrained = np.empty((2, alpha.size))
        for index, levels in enumerate(alpha.T):
            points = slice(index, None, len(self.rates))
            grid_limits = np.array(self.grid_points.compute_interval(levels.repeat(len(self.grid))))
            constrained[:, points] = compute_monotone_limits(
                self.rates[[index]], self.grid, grid_limits, None if limits is None else limits[:, points]
            )
        return constrained
