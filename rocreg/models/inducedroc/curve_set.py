"""The induced curves and their thresholds, under empirical or normal errors."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import special

from rocreg.curves.criteria import Objective
from rocreg.curves.parametric.binormal import BinormalModel
from rocreg.curves.thresholds import ThresholdEstimates, ThresholdRequest
from rocreg.errors import FitError, InputError, format_count
from rocreg.inference import CohortDesign, EstimateWithCovariance, VarianceEstimator
from rocreg.inference.binned_covariance import BinnedCovariance
from rocreg.inference.empirical_intervals import set_unbounded_quantile_limits
from rocreg.inference.intervals import IntervalEstimate, WilsonInterval, compute_envelope
from rocreg.inference.variance import check_influence_count
from rocreg.limits import MAX_BINNED_JOINT_ESTIMATES, MAX_JOINT_INFLUENCES
from rocreg.models.inducedroc.engine import measures
from rocreg.models.inducedroc.engine.empirical_fit import EmpiricalFit, Estimand
from rocreg.models.inducedroc.engine.measures import Measure
from rocreg.models.inducedroc.engine.residuals import MAX_SUMMED_CELLS
from rocreg.models.inducedroc.estimator import InducedFit, Profiles
from rocreg.numerics.arrays import Bools, Floats, iterate_blocks

_BLOCK_INFLUENCES = 1 << 22
# Past both of these, variances come from the bins' covariance and not from each row's influence.
_MAX_UNBINNED_ROWS, _MAX_UNBINNED_ESTIMATES = 5000, 12
_NO_RATES = np.zeros(1)


@dataclass(frozen=True)
class EmpiricalEstimator:
    fit: EmpiricalFit
    variance_estimator: VarianceEstimator

    @cached_property
    def _binned_covariance(self) -> BinnedCovariance:
        fit = self.fit.fit
        parameters = replace(fit.estimate, influence=fit.compute_partial_influence)
        return BinnedCovariance.from_membership(
            self.variance_estimator.design, parameters, self.fit.build_membership()
        )

    def estimate_jointly(self, estimand: Estimand) -> EstimateWithCovariance:
        return self.variance_estimator.estimate_variance(
            partial(self.fit.estimate_replicate, estimand), self.fit.compute_estimate(estimand)
        )

    def _estimate_from_bins(self, estimand: Estimand) -> EstimateWithCovariance:
        return self._binned_covariance.estimate_variances(*self.fit.compute_gradients(estimand))

    def estimate_blocks(
        self, build_estimand: Callable[[slice], Estimand], count: int, is_joint: bool
    ) -> EstimateWithCovariance:
        """Return `count` estimates, a slice at a time. They have covariances only if `is_joint`."""
        design, uses_bootstrap = self.variance_estimator.design, self.variance_estimator.uses_bootstrap
        row_count = len(design.counts)
        # A weight model's influence is not a function of the bins.
        can_use_bins = row_count > _MAX_UNBINNED_ROWS and not (
            uses_bootstrap or isinstance(design, CohortDesign)
        )
        if is_joint:
            max_count = MAX_JOINT_INFLUENCES // row_count
            if count <= max_count:
                return self.estimate_jointly(build_estimand(slice(None)))
            if can_use_bins:
                max_count = max(max_count, MAX_BINNED_JOINT_ESTIMATES)
            if count > max_count:
                raise InputError(
                    f"With empirical errors on {format_count(row_count, 'row')}, at most "
                    f"{max_count:,} estimates can be compared or share a band, not "
                    f"{count:,}. Ask for fewer rows of at=, or for a pointwise band."
                )
            gradients = self.fit.compute_gradients(build_estimand(slice(None)))
            return self._binned_covariance.estimate_covariance(*gradients)
        estimate, width = self.estimate_jointly, row_count
        if can_use_bins and count > _MAX_UNBINNED_ESTIMATES:
            estimate, width = self._estimate_from_bins, MAX_SUMMED_CELLS
        check_influence_count(count, width, "estimates")
        blocks = (
            estimate(build_estimand(block))
            for block in iterate_blocks(count, max(width, MAX_SUMMED_CELLS), _BLOCK_INFLUENCES)
        )
        return concatenate_estimates(blocks)


def concatenate_estimates(blocks: Iterable[EstimateWithCovariance]) -> EstimateWithCovariance:
    """Join estimates, keeping their standard errors and degrees of freedom but not their covariances."""
    columns = zip(*((block.value, block.std_error, block.df) for block in blocks), strict=True)
    return EstimateWithCovariance.from_standard_errors(*map(np.concatenate, columns))


@dataclass(frozen=True)
class InducedCurveSet:
    """The `CurveSet` of some `profiles`; `is_joint` if covariances between its estimates are needed."""

    rows: pd.DataFrame
    estimator: EmpiricalEstimator
    profiles: Profiles
    is_joint: bool = False
    fpr_range = (0.0, 1.0)

    def _cross_join(self, rates: Floats) -> tuple[Profiles, Floats]:
        count = len(self.profiles)
        return self.profiles.select_rows(np.arange(count).repeat(len(rates))), np.tile(rates, count)

    def _estimate_measure(
        self,
        build_measure: Callable[[Floats], Measure],
        rates: Floats = _NO_RATES,
        is_threshold: bool = False,
    ) -> EstimateWithCovariance:
        """Return a measure for each curve and rate."""
        profiles, rates = self._cross_join(rates)
        return self.estimator.estimate_blocks(
            lambda block: Estimand(build_measure(rates[block]), profiles.select_rows(block), is_threshold),
            len(rates),
            self.is_joint,
        )

    def _get_sizes(self, group: int, rates: Floats) -> Floats:
        """Return the sample size of each proportion; it is infinite at a curve's two corners."""
        sizes = np.where((rates > 0) & (rates < 1), self.estimator.fit.sizes[group], np.inf)
        return np.tile(sizes, len(self.profiles))

    def compute_tpr(self, fpr: Floats) -> IntervalEstimate:
        tpr = self._estimate_measure(lambda rates: partial(measures.compute_rate, rates, True), fpr)
        return WilsonInterval(tpr, self._get_sizes(0, fpr))

    def compute_fpr(self, tpr: Floats) -> IntervalEstimate:
        fpr = self._estimate_measure(
            lambda rates: _swap_groups(partial(measures.compute_rate, rates, False)), tpr
        )
        return WilsonInterval(fpr, self._get_sizes(1, tpr))

    def compute_normalized_pauc(self, low: float, high: float) -> IntervalEstimate:
        mean_tpr = self._estimate_measure(lambda _: partial(measures.compute_mean_rate, low, high))
        return WilsonInterval(mean_tpr, min(self.estimator.fit.sizes))

    def compute_mean_specificity(self, low: float, high: float) -> IntervalEstimate:
        mean_fpr = self._estimate_measure(
            lambda _: _swap_groups(partial(measures.compute_mean_rate, low, high))
        )
        return WilsonInterval(replace(mean_fpr, value=1 - mean_fpr.value), min(self.estimator.fit.sizes))

    def _estimate_best_threshold(self, objective: Objective, is_corrected: bool) -> EstimateWithCovariance:
        return self._estimate_measure(
            lambda _: partial(measures.compute_best_threshold, objective, is_corrected), is_threshold=True
        )

    def compute_cutoff_rates(self, cutoff: float) -> tuple[Floats, Floats]:
        fit = self.estimator.fit
        threshold = fit.fit.transformation.transform_marker(np.full(len(self.profiles), cutoff))
        cases, controls = fit.build_distributions(self.profiles)
        return cases.compute_survival(threshold), controls.compute_survival(threshold)

    def compute_thresholds(self, request: ThresholdRequest) -> ThresholdEstimates:
        """Return the thresholds for `request`, with intervals formed on the regressions' scale.

        A quantile's interval is formed on the residuals' normal scores, so that it follows their skewness.
        A best threshold's is the robust bias-corrected interval (Calonico, Cattaneo and Farrell 2018).
        """
        criterion, rates, alpha = request.criterion, request.rates, request.alpha
        profiles, crossed_rates = self._cross_join(rates)
        groups = self.estimator.fit.build_distributions(profiles)
        if request.is_best:
            thresholds, corrected = (
                self._estimate_best_threshold(request.objective, is_corrected)
                for is_corrected in (False, True)
            )
            limits = np.array(
                compute_envelope(corrected.compute_interval(alpha), (thresholds.value, thresholds.value))
            )
        else:
            thresholds = self._estimate_measure(
                partial(_build_threshold_measure, criterion), rates, is_threshold=True
            )
            group, score = groups[0 if criterion == "tpr" else 1], -special.ndtri(crossed_rates)
            slope = group.sd * group.residuals.compute_quantile_slope(score)
            margin = thresholds.compute_critical_value(alpha) * thresholds.std_error / slope
            limits = group.to_marker(
                group.residuals.compute_quantile(np.array([score - margin, score + margin]))
            )
            limits = set_unbounded_quantile_limits(limits, crossed_rates, group.residuals.size)
        tpr, fpr = (group.compute_survival(thresholds.value) for group in groups)
        tpr = crossed_rates if criterion == "tpr" else tpr
        fpr = crossed_rates if criterion == "fpr" else fpr
        estimates = ThresholdEstimates(thresholds.value, thresholds.std_error, limits, tpr, fpr)
        return _invert_transformation(estimates, self.estimator.fit.fit)


@dataclass(frozen=True)
class InducedBinormalModel(BinormalModel):
    """The curves under normal errors, on the scale of the transformation of `fit`."""

    fit: InducedFit

    def compute_cutoff_rates(self, cutoff: float) -> tuple[Floats, Floats]:
        return super().compute_cutoff_rates(self.fit.transformation.transform_marker(np.array([cutoff]))[0])

    def compute_thresholds(self, request: ThresholdRequest) -> ThresholdEstimates:
        quantiles = self.estimate_quantiles(request)
        if boxcox := self.fit.boxcox:  # the scale itself varies with the power
            assert quantiles.jacobian is not None
            jacobian, marker = quantiles.jacobian.copy(), boxcox.invert_values(quantiles.value)
            is_in_range = _is_in_boxcox_range(marker)
            jacobian[is_in_range, -1] -= boxcox.compute_power_derivative(marker[is_in_range])
            quantiles = replace(quantiles, jacobian=jacobian)
        return _invert_transformation(self.build_thresholds(quantiles, request.alpha), self.fit)


def _invert_transformation(thresholds: ThresholdEstimates, fit: InducedFit) -> ThresholdEstimates:
    """Map `thresholds` from the scale of the regressions of `fit` to the marker's units."""
    value, limits = map(fit.transformation.invert_values, (thresholds.value, thresholds.limits))
    if fit.boxcox and not _is_in_boxcox_range(value).all():
        raise FitError(
            f"Under the Box-Cox power of {fit.boxcox.power:.2f}, no positive value of the marker "
            "reaches that rate. Ask for a less extreme rate or covariate value, or leave out transform=."
        )
    std_error = fit.transformation.invert_std_error(thresholds.value, thresholds.std_error)
    return replace(thresholds, value=value, std_error=std_error, limits=limits)


def _is_in_boxcox_range(marker: Floats) -> Bools:
    return np.isfinite(marker) & (marker != 0)


def _swap_groups(measure: Measure) -> Measure:
    return partial(measures.swap_groups, measure)


def _build_threshold_measure(criterion: str, rates: Floats) -> Measure:
    measure = partial(measures.compute_threshold, rates)
    return _swap_groups(measure) if criterion == "tpr" else measure
