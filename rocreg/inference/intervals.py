"""Intervals for probabilities, which stay inside [0, 1]."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from rocreg.inference.covariance import EstimateWithCovariance
from rocreg.numerics.arrays import Bools, Floats
from rocreg.numerics.links import PROBIT, Link

BOUNDARY_TOLERANCE = 1e-12  # a probability within this of 0 or 1 counts as equal to it


def is_interior(probabilities: Floats) -> Bools:
    """Return a mask of the `probabilities` (k,) that are not 0 or 1."""
    return (probabilities > BOUNDARY_TOLERANCE) & (probabilities < 1 - BOUNDARY_TOLERANCE)


class IntervalEstimate(Protocol):
    """Estimates with an interval method: `compute_interval` returns lower and upper limits (k,).

    `alpha` is one two-sided level in (0, 1), or one for each estimate (k,), as `invert_interval` needs.
    """

    @property
    def estimates(self) -> EstimateWithCovariance: ...

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class TInterval:
    """The t interval, for unbounded quantities."""

    estimates: EstimateWithCovariance

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        return self.estimates.compute_interval(alpha)


@dataclass(frozen=True)
class LinkScaleInterval:
    """A t interval on the scale of `link`, back-transformed, for a model's probabilities."""

    estimates: EstimateWithCovariance
    link: Link = PROBIT

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        value = self.estimates.value
        eta = self.link.forward(np.clip(value, 1e-300, 1 - 1e-16))
        margin = self.estimates.compute_margin(alpha) / self.link.density(eta)
        low, high = self.link.inverse(eta - margin), self.link.inverse(eta + margin)
        return np.clip(low, 0, value), np.clip(high, value, 1)


@dataclass(frozen=True)
class WilsonInterval:
    """Wilson's interval for observed proportions, at the sample size that the standard error implies.

    `size` is the sample size where a proportion is 0 or 1, or has no variance.
    """

    estimates: EstimateWithCovariance
    size: float | Floats

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        value, variance = np.clip(self.estimates.value, 0, 1), self.estimates.std_error**2
        binomial = value * (1 - value)
        has_variance = (binomial > 1e-12) & (variance > 1e-24)
        size = np.where(has_variance, binomial / np.where(has_variance, variance, 1), self.size)
        critical = self.estimates.compute_critical_value(alpha)
        low, high = (compute_wilson_limit(value, z, size) for z in (-critical, critical))
        return np.minimum(low, value), np.maximum(high, value)


def compute_wilson_limit(proportion: Floats, z: Floats, size: float | Floats) -> Floats:
    """Return Wilson's limit for `proportion` of `size` trials: the upper if `z` > 0, else the lower."""
    scaled = z / np.sqrt(size)
    margin = scaled * np.sqrt(np.maximum(proportion * (1 - proportion), 0) + scaled**2 / 4)
    return ((proportion + scaled**2 / 2 + margin) / (1 + scaled**2)).clip(0, 1)


def compute_binomial_quantile(rate: Floats, z: Floats, size: float | Floats) -> Floats:
    """Return the observed proportion at normal deviate `z`, given the true `rate`; it may leave [0, 1].

    Evaluating the variance a third of the way from `rate` reproduces the likelihood ratio's skewness term,
    `z**2 * (1 - 2 * rate) / (6 * size)`, and so approximates the mid-p quantile in closed form.
    """
    return 3 * compute_wilson_limit(rate, z / 3, size) - 2 * rate


def compute_binomial_rate(proportion: Floats, z: Floats, size: float | Floats) -> Floats:
    """Return the true rate at which `compute_binomial_quantile(rate, z, size)` equals `proportion`."""
    return (1.5 * compute_wilson_limit(proportion, -z / 1.5, size) - proportion / 2).clip(0, 1)


def compute_zero_failure_bound(size: float | Floats, alpha: float | Floats) -> Floats:
    """Return Wilson's lower limit at level `alpha` for `size` trials without a failure."""
    return 1 / (1 + special.ndtri(alpha / 2) ** 2 / np.asarray(size))


def compute_zero_failure_errors(estimates: EstimateWithCovariance, size: float | Floats) -> Floats:
    """Return the standard errors (k,) to add to the proportions `estimates` that are near 0 or 1.

    With them, a 95% Wald interval extends at least to Wilson's limit for `size` trials without a failure.
    """
    shortfall = 1 - compute_zero_failure_bound(size, 0.05) - np.minimum(estimates.value, 1 - estimates.value)
    min_error = np.maximum(shortfall, 0) / special.ndtri(0.975)
    return np.sqrt(np.maximum(min_error**2 - estimates.std_error**2, 0))


def compute_envelope(
    first: Sequence[Floats] | Floats, second: Sequence[Floats] | Floats
) -> tuple[Floats, Floats]:
    """Return the lower and upper limits (k,) that contain the intervals `first` and `second` (2, k)."""
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])
