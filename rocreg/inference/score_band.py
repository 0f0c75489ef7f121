"""Confidence limits for points on an empirical ROC curve.

The number of controls beyond the true cut-off is binomial. The limits of a sensitivity invert Wilson's score
test, with its p-value averaged over that number. Every term of the average increases with the requested rate,
so the limits are non-decreasing, and they need no estimate of the curve's slope.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rocreg.inference.covariance import MAX_DF, EstimateWithCovariance
from rocreg.inference.intervals import compute_binomial_quantile, compute_binomial_rate, compute_envelope
from rocreg.numerics.arrays import Floats, iterate_blocks
from rocreg.numerics.distribution import PROPORTION_TOLERANCE

# The trapezoidal rule for a standard normal variable.
_DEVIATES = np.linspace(-6, 6, 121)
_WEIGHTS = special.softmax(-(_DEVIATES**2) / 2)
_BISECTION_COUNT = 32


@dataclass(frozen=True)
class ScoreBand:
    """A curve's vertices, with the effective sample size of each axis."""

    x: Floats
    y: Floats
    x_size: float
    y_size: float
    df: float = np.inf

    def swap_axes(self) -> ScoreBand:
        """Return the band of specificity as a function of the false-negative rate."""
        return ScoreBand(1 - self.y[::-1], 1 - self.x[::-1], self.y_size, self.x_size, self.df)

    def compute_limits(self, rates: Floats, alpha: float | Floats) -> Floats:
        """Return the limits (2, k) at level `alpha` of `y` where `x` equals each of `rates` (k,)."""
        # Reducing the sizes by (z / t)**2 turns normal limits into t limits.
        reduction = (special.ndtri(alpha / 2) / special.stdtrit(min(self.df, MAX_DF), alpha / 2)) ** 2
        reduction, levels = (np.broadcast_to(x, rates.shape) for x in (reduction, alpha))
        limits = np.empty((2, len(rates)))
        for block in iterate_blocks(len(rates), len(_DEVIATES)):
            ordinates = self._compute_ordinates(rates[block, None], reduction[block, None] * self.x_size)
            both_tails = np.array([ordinates, 1 - ordinates])
            y_size = reduction[block, None] * self.y_size
            lower, complement = _find_lower_limit(both_tails, y_size, levels[block])
            limits[:, block] = lower, 1 - complement
        return np.where(rates >= 1 - PROPORTION_TOLERANCE, 1, limits)

    def _compute_ordinates(self, rates: Floats, size: Floats) -> Floats:
        """Return the curve's `y` at `rates`, with `x` moved to its true rate at each deviate."""
        last = len(self.x) - 1
        observed = compute_binomial_quantile(np.minimum(rates + PROPORTION_TOLERANCE, 1), _DEVIATES, size)
        left = (self.x.searchsorted(observed, "right") - 1).clip(0, last - 1)
        start, end = (compute_binomial_rate(self.x[k], _DEVIATES, size) for k in (left, left + 1))
        # The rules that make no row and every row positive have known rates.
        start, end = np.where(left == 0, 0, start), np.where(left + 1 == last, 1, end)
        fraction = np.divide(rates - start, end - start, out=np.ones_like(start), where=end > start)
        return self.y[left] + fraction.clip(0, 1) * (self.y[left + 1] - self.y[left])


def _find_lower_limit(ordinates: Floats, size: Floats, alpha: Floats) -> Floats:
    """Bisect for the proportion at which the score test's mean one-sided p-value is `alpha / 2`."""
    limit = np.zeros(ordinates.shape[:-1])
    for step in 0.5 ** np.arange(1, _BISECTION_COUNT + 1):
        trial = (limit + step)[..., None]
        p_value = special.ndtr((trial - ordinates) * np.sqrt(size / (trial * (1 - trial)))) @ _WEIGHTS
        limit += step * (p_value < alpha / 2)
    return limit


@dataclass(frozen=True)
class CurvePoints:
    """Several curves' true-positive rates at the same `rates`; if `is_inverse`, false-positive rates."""

    estimates: EstimateWithCovariance
    size: Floats  # of the group whose rate is estimated
    rates: Floats
    is_inverse: bool
    build_bands: Callable[[], list[ScoreBand]]  # deferred, since comparisons need only `estimates`

    @cached_property
    def _bands(self) -> list[ScoreBand]:
        return [band.swap_axes() if self.is_inverse else band for band in self.build_bands()]

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        rates, value = 1 - self.rates if self.is_inverse else self.rates, self.estimates.value
        by_band = zip(self._bands, np.broadcast_to(alpha, value.shape).reshape(-1, len(rates)), strict=True)
        limits = np.hstack([band.compute_limits(rates, levels) for band, levels in by_band])
        return compute_envelope(1 - limits[::-1] if self.is_inverse else limits, (value, value))
