"""The sampling distributions of the intervals for one AUC and for the difference of two."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rocreg.inference.covariance import EstimateWithCovariance
from rocreg.inference.empirical_intervals import LogitInterval
from rocreg.inference.intervals import compute_zero_failure_errors
from rocreg.inference.survey_design import SurveyDesign
from rocreg.models.planning.engine.binormal import BinormalPopulation, Moments
from rocreg.models.planning.engine.protocol import MIN_GROUP_SIZE, Goal, Outcomes, Sizes
from rocreg.models.planning.engine.studies import (
    Studies,
    approximate_studies,
    needs_simulation,
    simulate_studies,
)


@dataclass(frozen=True)
class _OneSample:
    population: BinormalPopulation

    @property
    def estimand(self) -> float:
        return self.population.estimand

    def compute_variance(self, case_count: float, control_count: float) -> float:
        return self.population.compute_moments(case_count, control_count).expected_variance

    def _draw_estimates(self, sizes: Sizes) -> EstimateWithCovariance:
        if needs_simulation(self.population, sizes):
            studies = simulate_studies(self.population, sizes.cases, sizes.controls)
        else:
            moments = self.population.compute_moments(sizes.cases, sizes.controls)
            studies = approximate_studies(self.estimand, moments)
        return _build_estimates(studies, sizes)


@dataclass(frozen=True)
class OneAuc(_OneSample):
    """The logit t interval of `roc().auc()`."""

    label: ClassVar = "AUC"
    is_difference: ClassVar = False
    min_group_size: ClassVar = MIN_GROUP_SIZE

    def compute_outcomes(self, sizes: Sizes, goal: Goal) -> Outcomes:
        estimates = self._draw_estimates(sizes)
        interval = LogitInterval(estimates, _get_trial_count(sizes), max(sizes.cases, sizes.controls))
        limits = interval.compute_interval(goal.level)
        return Outcomes(goal.compute_margins(*limits), estimates.value - self.estimand)


@dataclass(frozen=True)
class PairedAucs(_OneSample):
    """The interval of `roc().compare()` between markers: DeLong's, or with `uses_t` the t interval."""

    uses_t: bool = False
    label: ClassVar = "difference of the AUCs"
    is_difference: ClassVar = True
    min_group_size: ClassVar = 16  # DeLong's test uses the normal quantile, which is liberal in small groups

    def compute_outcomes(self, sizes: Sizes, goal: Goal) -> Outcomes:
        estimates = self._draw_estimates(sizes)
        limits = (estimates if self.uses_t else estimates.as_normal()).compute_interval(goal.level)
        return Outcomes(goal.compute_margins(*limits), estimates.value - self.estimand)


@dataclass(frozen=True)
class UnpairedAucs:
    """The t interval of `roc().compare()` between two subgroups of equal sizes."""

    first: BinormalPopulation
    second: BinormalPopulation
    label: ClassVar = PairedAucs.label
    is_difference: ClassVar = True
    min_group_size: ClassVar = MIN_GROUP_SIZE

    @property
    def estimand(self) -> float:
        return self.first.estimand - self.second.estimand

    def compute_variance(self, case_count: float, control_count: float) -> float:
        return self._compute_moments(case_count, control_count).expected_variance

    def compute_outcomes(self, sizes: Sizes, goal: Goal) -> Outcomes:
        if needs_simulation(self.first, sizes) or needs_simulation(self.second, sizes):
            studies = self._simulate_differences(sizes)
        else:
            studies = approximate_studies(self.estimand, self._compute_moments(sizes.cases, sizes.controls))
        limits = _build_estimates(studies, sizes, group_count=2).compute_interval(goal.level)
        return Outcomes(goal.compute_margins(*limits), studies.value - self.estimand)

    def _compute_moments(self, case_count: float, control_count: float) -> Moments:
        first = self.first.compute_moments(case_count, control_count)
        return first.subtract_independent(self.second.compute_moments(case_count, control_count))

    def _simulate_differences(self, sizes: Sizes) -> Studies:
        groups = [
            simulate_studies(population, sizes.cases, sizes.controls, stream)
            for stream, population in enumerate((self.first, self.second))
        ]
        _, variance, fourth_power_sum = np.sum(groups, axis=0)
        for group in groups:
            variance += (
                compute_zero_failure_errors(_build_estimates(group, sizes), _get_trial_count(sizes)) ** 2
            )
        return Studies(groups[0].value - groups[1].value, variance, fourth_power_sum)


def _get_trial_count(sizes: Sizes) -> int:
    """Return the size of the proportion whose interval bounds that of an AUC near 0 or 1."""
    return 2 * min(sizes.cases, sizes.controls)


def _build_estimates(studies: Studies, sizes: Sizes, group_count: int = 1) -> EstimateWithCovariance:
    """Return the estimates of `studies` that have `group_count` samples, each with `sizes`."""
    design = SurveyDesign(1, np.ones(2), np.array([sizes.cases, sizes.controls], dtype=float))
    max_df = min(design.degrees_of_freedom, sizes.max_df)
    return studies.build_estimates(group_count * (sizes.cases + sizes.controls), max_df)
