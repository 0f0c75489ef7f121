"""The weighted distribution of standardised residuals, some of which are known only within an interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Floats, Ints, iterate_cache_blocks, sum_by_group
from rocreg.numerics.distribution import interpolate_linearly
from rocreg.numerics.lazy_matrix import LazyMatrix

# The distribution function is tabulated on this grid, which avoids a sort and a search of the rows.
_LIMIT, _STEP = 10.0, 1 / 128
_GRID = np.linspace(-_LIMIT, _LIMIT, round(2 * _LIMIT / _STEP) + 1)
_MAX_RESIDUAL = _LIMIT - 2 * _STEP
_TOLERANCE = 1e-9
_SIGNS = np.array([[1.0], [-1.0]])


def _to_uniform(residuals: Floats) -> Floats:
    """Return the logistic distribution function of unit variance at `residuals`, minus 1/2."""
    return 1 / (1 + np.exp(residuals * (-np.pi / np.sqrt(3)))) - 0.5


_UNIFORM_GRID = _to_uniform(_GRID)


def _locate_on_grid(residuals: Floats) -> tuple[Ints, Floats]:
    """Return the grid point at or below each residual, and the fraction of a step beyond it."""
    position = (residuals.clip(-_LIMIT, _LIMIT - _STEP) + _LIMIT) / _STEP
    index = position.astype(np.intp)
    position -= index
    return index, position


def _look_up(table: Floats, residuals: Floats) -> Floats:
    values = np.empty(residuals.shape)
    for rows in iterate_cache_blocks(residuals.shape[-1]):
        index, fraction = _locate_on_grid(residuals[..., rows])
        below = table.take(index)
        np.add(below, fraction * (table[1:].take(index) - below), out=values[..., rows])
    return values


def pull_back_to_grid(residuals: Floats, gradient: Floats) -> Floats:
    """Return derivatives (grid, k) in the tabulated survival, from `gradient` (m, k) at `residuals` (m,)."""
    index, fraction = _locate_on_grid(residuals)
    by_next = sum_by_group(index, gradient * fraction[:, None], len(_GRID))
    by_grid = sum_by_group(index, gradient, len(_GRID)) - by_next
    by_grid[1:] += by_next[:-1]
    return by_grid


@dataclass(frozen=True)
class IntervalDistribution:
    """Each residual follows a logistic distribution of unit variance, truncated to its interval.

    Attributes
    ----------
    lower, upper : (n,) arrays
        The intervals, which may be unbounded. Each is widened by one step of the grid, so that a residual
        that is known exactly, with equal limits, is an interval too.
    weights : (n,) array
    """

    lower: Floats
    upper: Floats
    weights: Floats

    def _compute_ramps(self, rows: slice) -> tuple[Ints, Floats, Floats]:
        """Return the grid point (2, m) after each limit of `rows`, and the slope and offset gained there.

        At a grid point, a residual's distribution function is its cumulative slope times `_UNIFORM_GRID`,
        less its cumulative offset.
        """
        limits = np.array([self.lower[rows], self.upper[rows]]).clip(-_MAX_RESIDUAL, _MAX_RESIDUAL)
        limits -= _SIGNS * (_STEP / 2)
        uniform = _to_uniform(limits)
        slopes = _SIGNS / (uniform[1] - uniform[0])
        return (limits / _STEP + (_LIMIT / _STEP + 1)).astype(np.intp), slopes, slopes * uniform

    @cached_property
    def _survival(self) -> Floats:
        gains = np.zeros((2, len(_GRID)))
        for rows in iterate_cache_blocks(len(self.weights)):
            index, *ramps = self._compute_ramps(rows)
            for gain, ramp in zip(gains, ramps, strict=True):
                gain += np.bincount(index.ravel(), (ramp * self.weights[rows]).ravel(), len(_GRID))
        slopes, offsets = gains.cumsum(axis=1)
        cumulative = np.maximum.accumulate(slopes * _UNIFORM_GRID - offsets)
        survival = 1 - cumulative / cumulative[-1]
        return np.where(survival < _TOLERANCE, 0, np.where(survival > 1 - _TOLERANCE, 1, survival))

    def compute_survival(self, residuals: Floats) -> Floats:
        """Return the proportion above each of `residuals` (any shape)."""
        return _look_up(self._survival, residuals)

    def compute_density(self, residuals: Floats, half_width: float) -> Floats:
        """Return the box-kernel density at each of `residuals`."""
        below, above = (self.compute_survival(_GRID + shift) for shift in (-half_width, half_width))
        return _look_up((below - above) / (2 * half_width), residuals)

    @cached_property
    def _quantile_knots(self) -> tuple[Floats, Floats]:
        """The normal score of the distribution function at the middle of each increasing run of steps."""
        survival = self._survival
        increasing = np.flatnonzero(np.diff(survival) < -_TOLERANCE)
        # An isolated exact residual spans two steps, and gets one knot at its mid-rank.
        is_first = np.r_[True, np.diff(increasing) > 1]
        run_start = np.maximum.accumulate(np.where(is_first, np.arange(len(increasing)), 0))
        knot = np.cumsum((np.arange(len(increasing)) - run_start) % 2 == 0) - 1
        mass = survival[increasing] - survival[increasing + 1]
        totals = np.bincount(knot, mass)
        centers = np.bincount(knot, mass * (_GRID[increasing] + _STEP / 2)) / totals
        return special.ndtri((totals.cumsum() - totals / 2) / totals.sum()), centers

    def compute_upper_quantile(self, proportion: Floats) -> Floats:
        """Return the residual with each `proportion` above it, interpolated on the normal scale."""
        return interpolate_linearly(-special.ndtri(proportion), *self._quantile_knots)

    def build_influence(self, by_grid: Floats) -> LazyMatrix:
        """Return k statistics' derivatives (n, k) in `weights`, given `by_grid` from `pull_back_to_grid`."""
        by_grid = by_grid / self.weights.sum()
        tails = np.array([by_grid * _UNIFORM_GRID[:, None], by_grid])[:, ::-1].cumsum(axis=1)[:, ::-1]
        by_slope, by_offset = np.ascontiguousarray(tails.transpose(0, 2, 1))
        mean = (1 - self._survival) @ by_grid

        def compute_rows(rows: slice) -> Floats:
            index, slopes, offsets = self._compute_ramps(rows)
            block = np.einsum("kli,li->ki", by_offset.take(index, axis=1), offsets)
            block -= np.einsum("kli,li->ki", by_slope.take(index, axis=1), slopes)
            return block.T + mean

        return LazyMatrix((len(self.weights), len(mean)), compute_rows)
