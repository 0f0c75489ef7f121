"""Intervals for variance components and functions of them, whose sampling distributions are skewed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from rocreg.inference import EstimateWithCovariance
from rocreg.numerics.arrays import Floats
from rocreg.numerics.links import compute_normal_density

_MIN_VARIANCE = 1e-300


@dataclass(frozen=True)
class LogInterval:
    """Quantities whose sum with `shift` is a variance: the t interval is formed on that sum's logarithm."""

    estimates: EstimateWithCovariance
    shift: Floats | float = 0.0

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        shifted = self.estimates.value + self.shift
        margin = self.estimates.compute_critical_value(alpha) * self.estimates.std_error
        factor = np.exp(np.minimum(margin / np.maximum(shifted, _MIN_VARIANCE), 100))
        return shifted / factor - self.shift, shifted * factor - self.shift


@dataclass(frozen=True)
class IccInterval:
    """ICCs. Each interval is formed on the logarithm of MSE / MSTR, which is Fisher's z."""

    estimates: EstimateWithCovariance
    m0: Floats

    def _compute_design_effect(self, icc: Floats) -> Floats:
        """The lower bound applies when all the subjects' means are equal."""
        return np.maximum(1 + (self.m0 - 1) * icc, 1e-12)

    def _convert_ratio(self, icc: Floats) -> Floats:
        """Map an ICC to MSE / MSTR, or the reverse: the function is its own inverse."""
        return (1 - icc) / self._compute_design_effect(icc)

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        icc = self.estimates.value
        slope = self.m0 / self._compute_design_effect(icc) ** 2
        ratios = self.estimates.apply_delta_method(self._convert_ratio(icc), np.diag(slope))
        low, high = LogInterval(ratios).compute_interval(alpha)
        return self._convert_ratio(high), self._convert_ratio(low)


@dataclass(frozen=True)
class ThetaInterval:
    """The square root of error variance over true variance, with limits from those of the pooled ICC."""

    estimates: EstimateWithCovariance
    pooled_icc: IccInterval

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        low, high = np.maximum(self.pooled_icc.compute_interval(alpha), 0)
        with np.errstate(divide="ignore"):
            return np.sqrt(1 / high - 1), np.sqrt(1 / low - 1)


@dataclass(frozen=True)
class ProbitRatioInterval:
    """Probabilities pnorm(difference / sqrt(variance)), whose two arguments derive from the same parameters.

    The interval combines those of the difference and of the variance (Donner and Zou's MOVER). Unlike the
    delta method's, it stays informative at one end when the variance may be zero.
    """

    difference: EstimateWithCovariance
    variance: LogInterval

    @cached_property
    def _ratio(self) -> Floats:
        return self.difference.value / np.sqrt(self.variance.estimates.value)

    def _apply_delta_method(
        self, by_difference: Floats, by_variance: Floats, value: Floats
    ) -> EstimateWithCovariance:
        difference, variance = self.difference, self.variance.estimates
        assert difference.jacobian is not None
        assert variance.jacobian is not None
        jacobian = by_difference[:, None] * difference.jacobian + by_variance[:, None] * variance.jacobian
        return replace(difference, value=value, jacobian=jacobian)

    @cached_property
    def estimates(self) -> EstimateWithCovariance:
        variance, density = self.variance.estimates.value, compute_normal_density(self._ratio)
        by_variance = -density * self._ratio / (2 * variance)
        return self._apply_delta_method(density / np.sqrt(variance), by_variance, special.ndtr(self._ratio))

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        difference, variance = self.difference, self.variance.estimates
        sd, margin = np.sqrt(variance.value), difference.compute_critical_value(alpha) * difference.std_error
        sd_low, sd_high = np.sqrt(np.maximum(self.variance.compute_interval(alpha), 0))
        by_difference, by_variance = (1 / np.maximum(x.std_error, 1e-150) for x in (difference, variance))
        standardized_sum = self._apply_delta_method(by_difference, by_variance, sd)
        correlation = np.clip(standardized_sum.std_error**2 / 2 - 1, -1, 1)

        def compute_lower_limit(numerator: Floats, correlation: Floats) -> Floats:
            sd_margin = np.where(numerator > margin, sd_high - sd, sd - sd_low)
            a, c = sd**2 - sd_margin**2, numerator**2 - margin**2
            b = numerator * sd - correlation * margin * sd_margin
            root = np.sqrt(np.maximum(b * b - a * c, 0))
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.where(b > 0, c / (b + root), (b - root) / a)

        low = compute_lower_limit(difference.value, correlation)
        high = -compute_lower_limit(-difference.value, -correlation)
        return special.ndtr(np.fmin(low, self._ratio)), special.ndtr(np.fmax(high, self._ratio))
