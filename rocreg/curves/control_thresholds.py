"""Covariate-specific thresholds from a control model.

A threshold's interval is formed on the scale of false-positive rates and mapped back through the controls'
quantiles (Woodruff's method), so that it follows a skewed marker and needs no density.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from rocreg.curves.criteria import YOUDEN, Objective
from rocreg.curves.thresholds import ThresholdEstimates
from rocreg.data.marker import Marker
from rocreg.errors import InputError, format_values
from rocreg.inference import EstimateWithCovariance, VarianceEstimator
from rocreg.inference.empirical_intervals import (
    compute_quantile_error,
    compute_woodruff_range,
    get_group_estimates,
    set_unbounded_limits,
    set_unbounded_quantile_limits,
)
from rocreg.inference.intervals import LinkScaleInterval, WilsonInterval, is_interior
from rocreg.inference.variance import check_influence_count
from rocreg.numerics.arrays import Floats, Ints, find_distinct_rows, iterate_blocks
from rocreg.numerics.estimate import Estimate, Statistic
from rocreg.numerics.row_selection import RowSelection
from rocreg.placement.methods import (
    PLACEMENT_METHODS,
    ControlSample,
    CovariateProfile,
    FittedControlModel,
    fit_control_model,
)
from rocreg.placement.thresholds import (
    KNOT_OFFSET_FACTOR,
    clip_rates,
    estimate_threshold_fpr,
    find_attained_threshold,
    find_basis_rows,
)

_BLOCK_CELLS = 1 << 23
_MIN_ROWS_FOR_BASIS = 30  # per distinct rate


@dataclass(frozen=True)
class ThresholdTarget:
    """The false-positive rates `fpr` (k,) to attain at `profile`. Estimated ones depend on `statistic`."""

    criterion: str
    profile: CovariateProfile
    fpr: Floats
    compute_tpr: Callable[[Floats], Floats]  # maps false-positive rates (k,) to true-positive rates (k,)
    statistic: Statistic | None = None
    jacobian: Floats | None = None  # of `fpr` with respect to `statistic`
    tpr: Floats | None = None  # the requested rates (k,), if `fpr` is a quantile of the placement values
    objective: Objective = YOUDEN  # chooses between two tied values, if `criterion` is "best"
    # If `statistic` has a larger sample than the marker: its variance estimator, and the marker's rows in it.
    full_sample: tuple[VarianceEstimator, RowSelection] | None = None


@dataclass(frozen=True)
class ControlThresholdEstimator:
    marker: Marker
    controls: ControlSample
    variance_estimator: VarianceEstimator
    is_heavily_tied: bool  # whether thresholds must be observed values of the marker

    @cached_property
    def _control_model(self) -> FittedControlModel:
        design = self.variance_estimator.design
        return fit_control_model(self.controls, design.total_weights[design.controls])

    @cached_property
    def _distinct_values(self) -> Floats:
        return np.unique(self.marker.values)

    def _compute_quantile(self, fpr: Floats, profile: CovariateProfile) -> Floats:
        if self.is_heavily_tied:
            return find_attained_threshold(
                self._control_model, self._distinct_values, clip_rates(fpr), profile
            )
        return self._control_model.compute_threshold(clip_rates(fpr), profile)

    def find_thresholds(self, target: ThresholdTarget) -> tuple[Floats, Floats]:
        """Return the thresholds (k,) that meet `target`, and the false-positive rates that they attain."""
        upper = self._compute_quantile(target.fpr, target.profile)
        if not self.is_heavily_tied:
            return upper, target.fpr
        lower = self._distinct_values[np.maximum(self._distinct_values.searchsorted(upper) - 1, 0)]
        upper_fpr, lower_fpr = (self.compute_attained_fpr(value, target.profile) for value in (upper, lower))
        uses_lower = np.isinf(upper)
        if target.criterion == "best":
            lower_index, upper_index = (
                target.objective.compute_index(target.compute_tpr(fpr), fpr) for fpr in (lower_fpr, upper_fpr)
            )
            uses_lower |= lower_index > upper_index
        elif target.criterion == "tpr":
            uses_lower |= upper_fpr < target.fpr
        elif uses_lower.any():
            raise InputError(
                f"No cut-off of {self.marker.label} has a false-positive rate as low as "
                f"{format_values(np.unique(target.fpr[uses_lower]))}: its most extreme value has "
                f"{lower_fpr[uses_lower].max():.3f}."
            )
        return np.where(uses_lower, lower, upper), np.where(uses_lower, lower_fpr, upper_fpr)

    def estimate_thresholds(self, target: ThresholdTarget, alpha: float) -> ThresholdEstimates:
        """Return the thresholds (k,) that meet `target`, with intervals of level 1 - `alpha`."""
        (value, fpr), profile = self.find_thresholds(target), target.profile
        untied = value if self.is_heavily_tied else self._compute_quantile(fpr * KNOT_OFFSET_FACTOR, profile)
        low, high, critical = self._compute_rate_limits(untied, target, alpha)
        limits = np.array([self._compute_quantile(rate, profile) for rate in (high, low)])
        if self.is_heavily_tied:
            limits = np.array(
                [np.minimum(limits[0], value), limits[1].clip(value, self._distinct_values[-1])]
            )
        else:
            limits = self._control_model.smooth_threshold_limits(
                limits, clip_rates(np.array([high, low])), value, clip_rates(fpr), profile
            )
            if target.tpr is not None:
                case_size = self.variance_estimator.design.effective_sizes[0]
                limits = set_unbounded_quantile_limits(limits, target.tpr, case_size, alpha)
            elif target.criterion == "fpr":
                limits = set_unbounded_limits(limits, np.array([low, high]))
        std_error = compute_quantile_error(value, limits, critical)
        return ThresholdEstimates(
            value, std_error, limits, target.compute_tpr(fpr), fpr, self.is_heavily_tied
        )

    def compute_attained_fpr(self, thresholds: Floats, profile: CovariateProfile) -> Floats:
        """Return the proportion (k,) of controls at or above `thresholds` (k,), at the rows of `profile`."""
        return self._control_model.compute_placement_values(thresholds, profile).hi

    def compute_attained_limits(
        self, thresholds: Floats, profile: CovariateProfile, corrected: Floats, alpha: float
    ) -> Floats:
        """Return Wilson's limits (2, k) at `alpha` of the attained rates, whose estimates are `corrected`."""
        estimator, limits = self.variance_estimator, np.empty((2, len(thresholds)))
        for rows in self._iterate_blocks(np.arange(len(thresholds))):
            statistic = partial(estimate_threshold_fpr, self.controls, thresholds[rows], profile[rows], True)
            rates = get_group_estimates(estimator.estimate_variance(statistic), estimator.design, 1)
            size = self._compute_stratum_sizes(profile.stratum[rows])
            limits[:, rows] = WilsonInterval(
                shift_proportions(rates, corrected[rows]), size
            ).compute_interval(alpha)
        return limits

    def _compute_stratum_sizes(self, stratum: Ints) -> Floats:
        """Return the effective number of controls (k,) in each `stratum` (k,)."""
        design, controls = self.variance_estimator.design, self.controls
        weights = design.total_weights[design.controls]
        totals = np.bincount(controls.profile.stratum, weights, controls.stratum_count)
        return design.effective_sizes[1] * totals[stratum] / totals.sum()

    def _compute_rate_limits(self, thresholds: Floats, target: ThresholdTarget, alpha: float) -> Floats:
        """Return the lower limit, upper limit and critical value (3, k) of each threshold's rate."""
        profile, count = target.profile, len(thresholds)
        jacobian = np.empty((count, 0)) if target.jacobian is None else target.jacobian
        distinct, inverse = find_distinct_rows(
            [thresholds, target.fpr, profile.stratum, *profile.location.T, *profile.scale.T, *jacobian.T],
            count,
        )
        limits = np.empty((3, count))
        estimator, marker_rows = target.full_sample or (self.variance_estimator, RowSelection())
        for rows, basis, coefficients in self._iterate_batches(distinct, target):
            rate_statistic: Statistic = partial(
                estimate_threshold_fpr, self.controls, thresholds[basis], profile[basis], self.is_heavily_tied
            )
            if target.statistic is not None:
                rate_statistic = marker_rows.scatter_statistic(rate_statistic)
                rate_statistic = partial(_subtract_target, rate_statistic, target.statistic, jacobian[basis])
            rate, fpr = estimator.estimate_variance(rate_statistic), clip_rates(target.fpr[rows])
            rate = (
                replace(rate, value=fpr)
                if coefficients is None
                else rate.apply_delta_method(fpr, coefficients)
            )
            if target.statistic is not None or PLACEMENT_METHODS[self.controls.method].has_parametric_errors:
                limits[:, rows] = (
                    *LinkScaleInterval(rate).compute_interval(alpha),
                    rate.compute_critical_value(alpha),
                )
            else:
                limits[:, rows] = self._compute_binomial_limits(rate, profile.stratum[rows], alpha)
        return limits[:, distinct[inverse]]

    def _compute_binomial_limits(
        self, rate: EstimateWithCovariance, stratum: Ints, alpha: float
    ) -> tuple[Floats, ...]:
        """Return the limits and the critical value of a `rate` whose threshold is a quantile of the controls.

        The margins on the probit scale are those of a binomial count, multiplied by the ratio of the rate's
        standard error to the binomial one.
        """
        design, size = self.variance_estimator.design, self._compute_stratum_sizes(stratum)
        critical = get_group_estimates(rate, design, 1).compute_critical_value(alpha)
        score, z = special.ndtri(rate.value), -special.ndtri(alpha / 2)
        margins = special.ndtri(compute_woodruff_range(rate.value, z, size)) - score
        ratio = critical * rate.std_error / (z * np.sqrt(rate.value * (1 - rate.value) / size))
        return *special.ndtr(score + margins * np.maximum(ratio, 1)), critical

    def _iterate_batches(
        self, rows: Ints, target: ThresholdTarget
    ) -> Iterator[tuple[Ints, Ints, Floats | None]]:
        """Yield a batch of `rows`, the basis rows whose influences span theirs, and their coefficients.

        The coefficients are None where a batch is its own basis.
        """
        rates = np.unique(target.fpr[rows])
        is_linear = target.statistic is None and not self.is_heavily_tied
        if (
            is_linear
            and not self.variance_estimator.uses_bootstrap
            and len(rows) > _MIN_ROWS_FOR_BASIS * len(rates)
            and (features := self._control_model.compute_influence_features(target.profile)) is not None
        ):
            for rate in rates:
                batch = rows[target.fpr[rows] == rate]
                basis, coefficients = find_basis_rows(features[batch])
                yield batch, batch[basis], coefficients
            return
        for block in self._iterate_blocks(rows):
            yield block, block, None

    def _iterate_blocks(self, rows: Ints) -> Iterator[Ints]:
        """Split `rows` into blocks whose influences or replicates fit in memory."""
        width = self.variance_estimator.n_boot
        if not self.variance_estimator.uses_bootstrap:
            check_influence_count(len(rows), len(self.marker.values), "thresholds")
            width = max(len(self.marker.values), _BLOCK_CELLS >> 8)
        for block in iterate_blocks(len(rows), width, _BLOCK_CELLS):
            yield rows[block]


def shift_proportions(observed: EstimateWithCovariance, proportions: Floats) -> EstimateWithCovariance:
    """Return `proportions` (k,) with the effective sample sizes of the `observed` ones (k,)."""
    binomial, shifted = observed.value * (1 - observed.value), proportions * (1 - proportions)
    ratio = np.divide(shifted, binomial, out=np.zeros(len(shifted)), where=is_interior(observed.value))
    return observed.apply_delta_method(proportions, np.diag(np.sqrt(ratio)))


def _subtract_target(
    rate_statistic: Statistic, target_statistic: Statistic, jacobian: Floats, weights: Floats
) -> Estimate:
    """Return the false-positive rates at fixed thresholds, minus the linearised estimated target."""
    rate, target = rate_statistic(weights), target_statistic(weights)
    return Estimate(
        rate.value - jacobian @ target.value,
        lambda: rate.influence() - target.influence() @ jacobian.T,
        target.leverage,
    )
