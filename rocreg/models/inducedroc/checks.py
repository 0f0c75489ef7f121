"""Tests of the two regressions and of their normal errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from rocreg.data.covariates import find_covariates
from rocreg.data.normality import compute_standardized_moment, run_normality_test
from rocreg.errors import issue_warning
from rocreg.inference import JointTest, SurveyDesign
from rocreg.models.inducedroc.analysis import InducedAnalysis
from rocreg.models.inducedroc.data import GROUPS
from rocreg.models.inducedroc.engine.transformations import ScoreTransformation
from rocreg.numerics.arrays import find_distinct_rows
from rocreg.placement.checks import check_regression
from rocreg.placement.methods import ControlSample, CovariateProfile
from rocreg.results.checks import (
    CHECK_ALPHA,
    ModelCheck,
)

_GROUP_ALPHA = 0.05  # a failed check is attributed to each group whose own p-value is under this
_WARNING_ALPHA, _MAX_SKEWNESS, _MAX_EXCESS_KURTOSIS = 0.001, 1, 3


def _combine_p_values(tests: list[JointTest]) -> float:
    """Return Fisher's combined p-value. A misspecification usually affects both groups."""
    chi_square = -2 * sum(np.log(max(test.p_value, 1e-300)) for test in tests)
    return float(special.chdtrc(2 * len(tests), chi_square))


@dataclass(frozen=True)
class InducedChecks:
    analysis: InducedAnalysis

    def _test_regression(self, group: str) -> dict[str, JointTest]:
        """Apply a control model's tests, to a sample that has this group as its cases and as its controls."""
        sample, fit = self.analysis.sample_copy, self.analysis.curve_fit
        design, regression = sample.sample.design, getattr(fit, group)
        group_slice = getattr(design, group)
        rows = np.tile(sample.sample.rows[group_slice], 2)
        cluster = None if design.cluster is None else find_distinct_rows([design.cluster[rows]], len(rows))[1]
        doubled = SurveyDesign(len(rows) // 2, design.weights[rows], design.counts[rows], cluster)
        terms = getattr(self.analysis.design, group).terms.location
        if not (covariates := find_covariates([terms], sample.build_table(), rows, doubled.counts)):
            return {}
        profile = CovariateProfile.from_arrays(len(regression.marker), regression.location, regression.scale)
        transformation, counts = self.analysis.fit.transformation, regression.counts
        if isinstance(transformation, ScoreTransformation):
            marker = sample.marker.values[group_slice]
            controls = ControlSample("scores", marker, profile, counts, normal_scores=transformation.scores)
        else:
            controls = ControlSample("linear", regression.marker, profile, counts)
        return check_regression(controls, covariates, replace(sample.sample, rows=rows, design=doubled))

    def _test_normality(self, group: str) -> JointTest:
        design = self.analysis.variance_estimator.design
        return run_normality_test(
            getattr(self.analysis.fit, group).standardized_residuals, design, getattr(design, group)
        )

    @cached_property
    def results(self) -> list[ModelCheck]:
        """The checks of cases, then those of controls."""
        tests = {group: self._test_regression(group) for group in GROUPS}
        if self.analysis.options.has_normal_errors:
            for group in GROUPS:
                tests[group]["normality"] = self._test_normality(group)
        checks = []
        for group in GROUPS:
            for name, test in tests[group].items():
                combined = _combine_p_values([by_name[name] for by_name in tests.values() if name in by_name])
                checks.append(
                    ModelCheck(name, test, test.p_value < _GROUP_ALPHA and combined < CHECK_ALPHA, group)
                )
        return checks

    def _compute_shape(self, group: str) -> tuple[float, float]:
        """Return the skewness and the excess kurtosis of a group's residuals."""
        regression = getattr(self.analysis.fit, group)
        skewness, kurtosis = (
            compute_standardized_moment(regression.standardized_residuals, regression.weights, order)
            for order in (3, 4)
        )
        return self.analysis.sample_copy.marker.sign * skewness, kurtosis - 3

    def format_shape(self, group: str) -> str:
        return "skewness {:z.2f}, excess kurtosis {:z.2f}".format(*self._compute_shape(group))

    def warn_if_far_from_normal(self) -> None:
        """Warn users who read the estimates without printing the summary."""
        for group in GROUPS:
            skewness, kurtosis = self._compute_shape(group)
            is_extreme = abs(skewness) > _MAX_SKEWNESS or kurtosis > _MAX_EXCESS_KURTOSIS
            if is_extreme and self._test_normality(group).p_value < _WARNING_ALPHA:
                issue_warning(
                    f"The {group}' errors are far from normal ({self.format_shape(group)}), so binormal "
                    "curves are biased for this marker. Print the fit to compare it with the default model, "
                    "which does not assume normal errors."
                )
                return
