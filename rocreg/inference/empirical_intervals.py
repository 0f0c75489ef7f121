"""Intervals for empirical areas and rates, with valid coverage near 0 and 1 and in small samples."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special
lazy from scipy.optimize.elementwise import find_root

from rocreg.inference.covariance import EstimateWithCovariance
from rocreg.inference.intervals import (
    BOUNDARY_TOLERANCE,
    WilsonInterval,
    compute_binomial_quantile,
    compute_envelope,
    compute_wilson_limit,
    compute_zero_failure_bound,
    is_interior,
)
from rocreg.inference.survey_design import SurveyDesign
from rocreg.numerics.arrays import Floats


@dataclass(frozen=True)
class WaldInterval:
    """The estimate plus and minus z standard errors, clipped to [0, 1]."""

    estimates: EstimateWithCovariance

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        low, high = self.estimates.as_normal().compute_interval(alpha)
        return low.clip(0, 1), high.clip(0, 1)


@dataclass(frozen=True)
class LogitInterval:
    """A t interval on the logit scale, widened to Wilson's limit for `size` trials without a failure.

    That limit is the only one available for an area of 0 or 1, which has no variance. Given the
    `larger_size` of two groups, whose smaller has `size / 2`, the interval also extends to the exact limit
    for complete separation, which is lower in very small samples.
    """

    estimates: EstimateWithCovariance
    size: float | Floats
    larger_size: float | Floats | None = None

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        value = self.estimates.value
        is_inside = is_interior(value)
        area = np.where(is_inside, value, 0.5)
        margin = self.estimates.compute_margin(alpha) / (area * (1 - area))
        low, high = np.where(
            is_inside, special.expit(special.logit(area) + np.array([-margin, margin])), value
        )
        bound = compute_zero_failure_bound(self.size, alpha)
        if self.larger_size is not None:
            bound = _limit_to_separation_bound(bound, self.size / 2, self.larger_size, alpha)
        return np.minimum(low, bound), np.maximum(high, 1 - bound)


def _limit_to_separation_bound(
    bound: Floats, smaller_size: float | Floats, larger_size: float | Floats, alpha: float | Floats
) -> Floats:
    """Lower `bound` (k,), where needed, to the AUC at which complete separation has probability `alpha / 2`.

    Under Lehmann's alternative that probability is 1 / C(larger_size + shift, shift), where the AUC is
    smaller_size / (smaller_size + shift). At an AUC of 0.5 it is the exact one of the Mann-Whitney test.
    """

    def compute_excess(log_shift: Floats, size: float | Floats, log_level: float | Floats) -> Floats:
        return log_shift + special.betaln(np.exp(log_shift), size + 1) - log_level

    log_level = np.log(alpha / 2)
    log_shift = np.log(np.maximum(smaller_size * (1 / bound - 1), BOUNDARY_TOLERANCE))
    is_too_high = compute_excess(log_shift, larger_size, log_level) > 0
    if not is_too_high.any():
        return bound
    # The probability is at most 1 / (1 + shift), so a shift of 4 / alpha is beyond the root.
    bracket = log_shift, np.log(2) - log_level
    shift = np.exp(find_root(compute_excess, bracket, args=(larger_size, log_level)).x)
    return np.where(is_too_high, smaller_size / (smaller_size + shift), bound)


@dataclass(frozen=True)
class BiasCorrectedInterval:
    """The interval of the `corrected` values, extended to contain the biased `estimates`."""

    estimates: EstimateWithCovariance
    corrected: LogitInterval

    @property
    def size(self) -> float | Floats:
        return self.corrected.size

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        value = self.estimates.value
        return compute_envelope(self.corrected.compute_interval(alpha), (value, value))


def get_group_estimates(
    rates: EstimateWithCovariance, design: SurveyDesign, group: int
) -> EstimateWithCovariance:
    """Return `rates` (k,) with the degrees of freedom in `design` of `group`: 0 for cases, 1 for controls."""
    return _set_subset_df(rates, design, design.effective_unit_counts[group])


def _set_subset_df(
    rates: EstimateWithCovariance, design: SurveyDesign, size: float
) -> EstimateWithCovariance:
    """Without clusters a proportion determines its own variance, so the normal distribution applies."""
    if design.stratum is not None:
        return replace(rates.as_normal(), max_df=design.degrees_of_freedom)
    if design.cluster is None:
        return rates.as_normal()
    return replace(rates, max_df=max(size - 1, 1))


def compute_proportion_limits(
    rates: EstimateWithCovariance, design: SurveyDesign, group: int, alpha: float | Floats
) -> Floats:
    """Return Wilson's limits (2, k) at `alpha` for `rates` of `group`, at its effective size in `design`."""
    return compute_subset_limits(rates, design, design.effective_unit_counts[group], alpha)


def compute_subset_limits(
    rates: EstimateWithCovariance, design: SurveyDesign, size: float, alpha: float | Floats
) -> Floats:
    """Return Wilson's limits (2, k) at `alpha` for `rates` among `size` effective units of `design`."""
    if not design.is_simple:
        return np.array(WilsonInterval(_set_subset_df(rates, design, size), size).compute_interval(alpha))
    limits = compute_wilson_limit(rates.value, special.ndtri(alpha / 2) * np.array([[1], [-1]]), size)
    return np.array(compute_envelope(limits, (rates.value, rates.value)))


def compute_correlation(rates: EstimateWithCovariance) -> float:
    """Return the correlation of two `rates` (2,), or 0 if either has no variance."""
    scale = rates.std_error.prod()
    return rates.covariance[0, 1] / scale if scale > 1e-24 else 0.0


def compute_woodruff_range(proportion: Floats, critical: float | Floats, size: float | Floats) -> Floats:
    """Return the limits (2, k) of the observed proportion of `size` values above a true quantile.

    `proportion` (k,) is the true one, and `critical` the normal or t quantile. A limit of 0 or 1 means that
    the quantile may lie beyond all the values.
    """
    limits = compute_binomial_quantile(proportion, critical * np.array([[-1], [1]]), size)
    return np.where(limits < BOUNDARY_TOLERANCE, 0, np.where(limits > 1 - BOUNDARY_TOLERANCE, 1, limits))


def set_unbounded_limits(limits: Floats, proportions: Floats) -> Floats:
    """Return `limits` (2, k), infinite where the Woodruff range `proportions` (2, k) includes 1 or 0."""
    return np.where([proportions[1] >= 1, proportions[0] <= 0], [[-np.inf], [np.inf]], limits)


def set_unbounded_quantile_limits(
    limits: Floats, proportion: Floats, size: float | Floats, alpha: float = 0.05
) -> Floats:
    """Return `limits` (2, k), infinite where the upper `proportion` quantile may be beyond `size` values."""
    return set_unbounded_limits(limits, compute_woodruff_range(proportion, -special.ndtri(alpha / 2), size))


def compute_quantile_error(estimate: Floats, limits: Floats, critical: float | Floats) -> Floats:
    """Return the mean distance from `estimate` (k,) to its finite `limits` (2, k), over `critical`."""
    with np.errstate(invalid="ignore"):
        distances = np.abs(limits - estimate)
        is_finite = np.isfinite(distances)
        return np.where(is_finite, distances, 0).sum(axis=0) / is_finite.sum(axis=0) / critical


def compute_ratio_limits(
    rates: Floats, low: Floats, high: Floats, correlation: float
) -> tuple[float, float, float]:
    """Return the ratio of two `rates` (2,) and its limits, by the method of Zou and Donner (2008).

    `low` and `high` (2,) are the rates' limits, and `correlation` is that of the two rates.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio, down, up = rates[0] / rates[1], np.log(rates / low), np.log(high / rates)
        if not (rates.all() and low.all()):
            return ratio, low[0] and low[0] / high[1], high[0] / low[1] if low[1] else np.inf
    below, above = (
        np.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0))
        for a, b in ((down[0], up[1]), (up[0], down[1]))
    )
    return ratio, ratio * np.exp(-below), ratio * np.exp(above)
