"""The `CurveSet` of empirical curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from rocreg.curves.empirical import AdjustedCurve, EmpiricalCurve
from rocreg.curves.empirical.best_threshold import estimate_best_thresholds
from rocreg.curves.empirical.estimation import estimate_measure, evaluate_measure
from rocreg.curves.empirical.measures import (
    AUC,
    FprAtTpr,
    MeanSpecificity,
    Measure,
    NormalizedPauc,
    TprAtFpr,
    compute_slopes,
    compute_vertex_rates,
)
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.curves.empirical.thresholds import estimate_adjusted_thresholds, estimate_pooled_thresholds
from rocreg.curves.thresholds import ThresholdEstimates, ThresholdRequest
from rocreg.inference import EstimateWithCovariance, VarianceEstimator
from rocreg.inference.empirical_intervals import BiasCorrectedInterval, LogitInterval, WaldInterval
from rocreg.inference.intervals import IntervalEstimate
from rocreg.inference.score_band import CurvePoints, ScoreBand
from rocreg.numerics.arrays import Floats, iterate_blocks
from rocreg.numerics.distribution import PROPORTION_TOLERANCE
from rocreg.placement.methods import CovariateProfile

BLOCK_INFLUENCE_COUNT = 1 << 24  # of influence values held at once
_MAX_UNBINNED_RATES = 5


def _build_interval_curve(series: MarkerSeries) -> EmpiricalCurve:
    """Return the curve on which intervals are centred."""
    curve = series.build_curve()
    return curve.correct_continuity() if isinstance(curve, AdjustedCurve) and series.is_stratified else curve


def _build_score_band(series: MarkerSeries) -> ScoreBand:
    """Divide each group's size by its mean design effect over the deciles (Rao and Scott's correction)."""
    design, vertices = series.domain.sample.design, _build_interval_curve(series).vertices
    if design.is_simple and series.adjusted is None:
        return ScoreBand(*vertices, *design.effective_sizes[::-1])
    if series.adjusted and not series.is_heavily_tied:
        # Cases beyond all the controls share a vertex but are not tied, so no chord joins them to a corner.
        vertices = np.pad(vertices[0], 1, "edge"), np.pad(vertices[1], 1, "edge")
    binned = series.bin_rows()
    binned_design = binned.domain.sample.design
    curve = binned.build_curve()
    rates = VarianceEstimator(binned_design).estimate_variance(
        lambda _: compute_vertex_rates(curve, binned_design.effective_sizes)
    )
    case_variance, control_variance = variances = rates.std_error.reshape(-1, 2).T ** 2
    variance, binomial = variances.sum(axis=1), (rates.value * (1 - rates.value)).reshape(-1, 2).sum(axis=0)
    has_variance = (variance > 1e-24) & (binomial > 1e-12)
    sizes = np.divide(binomial, variance, out=np.array(design.effective_unit_counts), where=has_variance)
    if has_variance.all():
        # A cluster that holds cases and controls moves both rates along the curve, which cancels in part.
        slopes = compute_slopes(curve, rates.value[1::2], binned_design.effective_sizes[1])
        covariance = rates.covariance.diagonal(1)[::2]
        independent = case_variance + slopes**2 * control_variance
        ratios = np.divide(
            2 * slopes * covariance, independent, out=np.zeros(len(slopes)), where=independent > 1e-24
        )
        sizes /= max(1 - ratios.mean(), PROPORTION_TOLERANCE)
    df = np.inf if design.cluster is None and design.stratum is None else design.degrees_of_freedom
    return ScoreBand(*vertices, sizes[1], sizes[0], df)


@dataclass(frozen=True, eq=False)
class EmpiricalCurveSet:
    """A `CurveSet` of `series` of one sample.

    Thresholds take one series. An adjusted one has thresholds per row of `profile`, which `rows` identify.
    """

    rows: pd.DataFrame
    series: Sequence[MarkerSeries]
    uses_wald: bool = False
    profile: CovariateProfile | None = None
    fpr_range = (0.0, 1.0)

    @classmethod
    def from_series(cls, series: Sequence[MarkerSeries]) -> Self:
        """Return the curves of `series`, without identifying columns."""
        return cls(pd.DataFrame(index=range(len(series))), series)

    @classmethod
    def from_profiles(cls, series: MarkerSeries, at: object) -> Self:
        """Return the curve of `series`, with thresholds at the covariate values `at` if it is adjusted."""
        if series.control is None:
            return cls.from_series([series])
        model, space = series.control
        rows, covariates = space.resolve_profiles(at, space.variables)
        return cls(rows, [series], profile=model.build_profile(covariates))

    @cached_property
    def auc(self) -> EstimateWithCovariance:
        return estimate_measure(self.series, AUC)

    @cached_property
    def _sizes(self) -> Floats:
        """The effective numbers (2, m) of independent cases and controls."""
        return np.array([series.domain.sample.design.effective_unit_counts for series in self.series]).T

    def compute_normalized_pauc(self, low: float, high: float) -> IntervalEstimate:
        cases, controls = self._sizes
        measure = NormalizedPauc(low, high)
        estimates = self.auc if measure == AUC else estimate_measure(self.series, measure)
        return self._build_area_interval(estimates, measure, np.minimum(cases, controls * high))

    def compute_mean_specificity(self, low: float, high: float) -> IntervalEstimate:
        cases, controls = self._sizes
        measure = MeanSpecificity(low, high)
        return self._build_area_interval(
            estimate_measure(self.series, measure), measure, np.minimum(cases * (1 - low), controls)
        )

    def compute_tpr(self, fpr: Floats) -> IntervalEstimate:
        return self._build_rate_interval(TprAtFpr, fpr)

    def compute_fpr(self, tpr: Floats) -> IntervalEstimate:
        return self._build_rate_interval(FprAtTpr, tpr)

    def compute_thresholds(self, request: ThresholdRequest) -> ThresholdEstimates:
        (series,) = self.series
        if request.is_best:
            return estimate_best_thresholds(series, request, self.profile)
        if self.profile is None:
            return estimate_pooled_thresholds(series, request)
        return estimate_adjusted_thresholds(series, request, self.profile)

    def _build_area_interval(
        self, estimates: EstimateWithCovariance, measure: Measure, min_sizes: Floats
    ) -> IntervalEstimate:
        if self.uses_wald:
            return WaldInterval(estimates)
        # Near 1, Hanley and McNeil's variance of an area is that of a proportion among twice the group size.
        area = LogitInterval(estimates, 2 * min_sizes, self._sizes.max(axis=0))
        # Stratified placements leave the whole area unbiased.
        if measure in (AUC, MeanSpecificity(0, 1)) or not any(series.is_stratified for series in self.series):
            return area
        centres = [
            measure(_build_interval_curve(series), series.domain.design.effective_sizes).value
            for series in self.series
        ]
        centred = replace(estimates, value=np.concatenate(centres))
        return BiasCorrectedInterval(estimates, replace(area, estimates=centred))

    def _build_rate_interval(self, measure: type[TprAtFpr | FprAtTpr], rates: Floats) -> IntervalEstimate:
        estimates, is_inverse = self._estimate_at_rates(measure, rates), measure is FprAtTpr
        if self.uses_wald:
            return WaldInterval(estimates)
        sizes = self._sizes[int(is_inverse)].repeat(len(rates))
        return CurvePoints(
            estimates, sizes, rates, is_inverse, lambda: list(map(_build_score_band, self.series))
        )

    def _estimate_at_rates(self, measure: type[TprAtFpr | FprAtTpr], rates: Floats) -> EstimateWithCovariance:
        if len(rates) <= _MAX_UNBINNED_RATES or len(self.series) > 1:
            return estimate_measure(self.series, measure(rates))
        original, series = self.series[0], self.series[0].bin_rows()
        value = evaluate_measure(original, measure(rates), original.domain.design.total_weights).value
        sample = series.domain.full_sample
        row_count = len(sample.rows)
        if (
            sample.build_variance_estimator().uses_bootstrap
            or row_count * len(rates) <= BLOCK_INFLUENCE_COUNT
        ):
            return replace(estimate_measure([series], measure(rates)), value=value)
        # Without the correlations, a simultaneous band is Sidak's, which is only wider.
        errors = [
            estimate_measure([series], measure(rates[block])).std_error
            for block in iterate_blocks(len(rates), row_count, BLOCK_INFLUENCE_COUNT)
        ]
        return EstimateWithCovariance.from_covariance(
            value, np.diag(np.concatenate(errors) ** 2), series.domain.design.degrees_of_freedom
        )
