"""The concordance of marker series, with its interval and its differences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rocreg.curves.empirical.comparison import Comparison
from rocreg.curves.empirical.concordance import estimate_concordance
from rocreg.curves.empirical.estimation import concatenate_estimates
from rocreg.curves.empirical.pooled import PooledSource
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.errors import InputError
from rocreg.inference import CohortDesign, EstimateWithCovariance
from rocreg.inference.censoring import CensoringFit
from rocreg.inference.empirical_intervals import LogitInterval, WaldInterval
from rocreg.inference.intervals import IntervalEstimate
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.estimate import Estimate


@dataclass(frozen=True)
class _Concordance:
    design: CohortDesign
    level: Ints  # the marker's ascending ranks, on the censoring model's rows
    includes_competing_events: bool

    @classmethod
    def from_series(cls, series: MarkerSeries) -> _Concordance:
        sample = series.domain.sample
        if series.horizon is None:
            raise InputError("The concordance needs a status of the form Surv(time, event). Use auc().")
        if series.adjusted:
            raise InputError("The concordance is not adjusted for covariates. Ask fit.pooled for it.")
        assert isinstance(sample.design, CohortDesign)
        assert series.cohort_values is not None
        marker = series.cohort_values[sample.design.weight_fit.model.rows]
        return cls(
            sample.design, PooledSource.from_marker(-marker, 0).level, sample.options.controls == "all"
        )

    def __call__(self, cohort_weights: Floats | None) -> Estimate:
        """Return the concordance under a replicate's `cohort_weights` (N,), or under the design's own."""
        fit = self.design.weight_fit if cohort_weights is None else self.design.refit_weights(cohort_weights)
        assert isinstance(fit, CensoringFit)
        estimate = estimate_concordance(fit, self.level, self.includes_competing_events)

        def compute_influence() -> Floats:
            influence = np.zeros((len(self.design.cohort.weights), 1))
            influence[fit.model.rows] = estimate.influence()
            return influence

        return Estimate(estimate.value, compute_influence)


def _evaluate_jointly(members: Sequence[_Concordance], cohort_weights: Floats | None) -> Estimate:
    return concatenate_estimates([member(cohort_weights) for member in members])


def estimate_concordances(family: Sequence[MarkerSeries]) -> EstimateWithCovariance:
    """Return the concordance of each series of `family`, which share a cohort, with the joint covariance."""
    members = [_Concordance.from_series(series) for series in family]
    design = members[0].design.model_design if len(members) == 1 else members[0].design.cohort
    estimator = replace(family[0].domain.sample.build_variance_estimator(), design=design)
    statistic = partial(_evaluate_jointly, members)
    df = min(member.design.degrees_of_freedom for member in members)
    return replace(estimator.estimate_variance(statistic, statistic(None)), max_df=df)


def build_concordance_interval(series: MarkerSeries, uses_wald: bool) -> IntervalEstimate:
    """Return the concordance of `series` with an area's interval, or Wald's if `uses_wald`."""
    estimates = estimate_concordances([series])
    if uses_wald:
        return WaldInterval(estimates)
    return LogitInterval(estimates, 2 * series.domain.design.effective_unit_counts[0])


@dataclass(frozen=True)
class ConcordanceComparison(Comparison):
    def _estimate_quantities(self, family: list[MarkerSeries]) -> EstimateWithCovariance:
        estimates = estimate_concordances(family)
        return estimates.as_normal() if self.uses_wald else estimates

    def _build_interval(self, series: MarkerSeries) -> IntervalEstimate:
        return build_concordance_interval(series, self.uses_wald)
