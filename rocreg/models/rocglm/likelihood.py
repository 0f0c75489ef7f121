"""`method="ml"`: the latent binormal model by maximum likelihood, and its goodness of fit."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from rocreg.curves.parametric.baseline import Baseline
from rocreg.curves.parametric.curve import BINORMAL
from rocreg.errors import FitError, InputError, format_value
from rocreg.inference import EstimateWithCovariance, JointTest, VarianceEstimator
from rocreg.models.rocglm.data import CurveSpecification
from rocreg.models.rocglm.engine.binormal import (
    BinormalFit,
    DegenerateTableError,
    LatentBinormal,
    RankedMarker,
    StartValues,
)
from rocreg.models.rocglm.fitted import CurveData, FittedCurves
from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Statistic
from rocreg.numerics.links import PROBIT
from rocreg.numerics.newton import SeparationError
from rocreg.placement.methods import ORDINAL, CovariateProfile
from rocreg.placement.regression_data import ModelledMarker
from rocreg.results.checks import CHECK_ALPHA, ModelCheck, judge_tests
from rocreg.results.descriptions import join_with_and

FIT_CHECK = "goodness of fit"
_SATURATED_CATEGORIES = 3  # two operating points determine a binormal curve


class GoodnessOfFit(NamedTuple):
    """Pearson's `chi_square` on the table of status by `category_count` categories, and its `test`."""

    chi_square: float
    category_count: int
    is_corrected: bool  # by Rao and Scott's method
    test: JointTest


def check_likelihood_keywords(specification: CurveSpecification, placement: str | None) -> None:
    """Raise InputError if `specification` or `placement` has a keyword that only the ROC-GLM takes."""
    is_set = {
        "link": specification.link is not PROBIT,
        "baseline": not specification.is_default and specification.names != ("Intercept", "qnorm(t)"),
        "grid": specification.grid is not None,
        "fpr_range": specification.fpr_range != (0, 1),
        "ties": not specification.split_ties,
        "placement": placement not in (None, ORDINAL.name),
    }
    if keywords := [f"{keyword}=" for keyword, value in is_set.items() if value]:
        raise InputError(
            f"method='ml' fits a whole binormal curve to the marker's ranks. Omit {join_with_and(keywords)}, "
            "or use method='glm'."
        )


@dataclass(frozen=True)
class FittedBinormal(FittedCurves):
    model: LatentBinormal
    start: StartValues
    estimates: EstimateWithCovariance
    log_likelihood: float

    @classmethod
    def from_data(cls, data: CurveData, estimator: VarianceEstimator) -> Self:
        """Fit `data`, with the variances of `estimator`."""
        model = LatentBinormal(list(map(_rank_marker, data.markers)), data.covariates, data.slopes)
        fit = _fit_model(model, data)
        statistic = data.rows.scatter_statistic(partial(model.estimate_replicate, fit.start_values))
        estimates = estimator.estimate_variance(statistic, data.rows.scatter_estimate(fit.estimate))
        return cls(data, estimator, model, fit.start_values, estimates, fit.log_likelihood)

    def refit_data(self, data: CurveData) -> Self:
        return self.from_data(data, VarianceEstimator(data.sample.design))

    @property
    def baseline(self) -> Baseline:
        return BINORMAL

    @property
    def coefficients(self) -> EstimateWithCovariance:
        return self.estimates

    @property
    def parameters(self) -> EstimateWithCovariance:
        return self.estimates

    def build_statistic(self) -> Statistic:
        return self.data.rows.scatter_statistic(partial(self.model.estimate_replicate, self.start))

    def compute_curve_jacobian(self, covariates: Floats, slopes: Floats) -> Floats:
        return self.model.compute_curve_jacobian(covariates, slopes)

    @cached_property
    def goodness_of_fit(self) -> dict[str, GoodnessOfFit]:
        """By the label of each marker that has over three categories."""
        fit = self.model.fit(self.data.weights, self.start)
        tests = {
            each.marker.label: self._test_fit(fit, index) for index, each in enumerate(self.data.markers)
        }
        return {label: test for label, test in tests.items() if test}

    def _test_fit(self, fit: BinormalFit, index: int) -> GoodnessOfFit | None:
        """Pearson's statistic is chi-square only for the multinomial table whose likelihood was maximised.

        Elsewhere it is a weighted sum of chi-squares, whose first two moments follow from the residuals'
        covariance (Rao and Scott 1984).
        """
        residuals, expected = fit.estimate_table_residuals(index)
        category_count, design = len(expected) // 2, self.data.sample.design
        if (df := category_count - _SATURATED_CATEGORIES) < 1:
            return None
        scale = 1 / np.sqrt(np.maximum(expected, 1e-12 * expected.sum()))
        chi_square = float(np.square(residuals.value * scale).sum())
        if design.is_simple and len(fit.likelihood.parameters) == category_count + 1:
            test = JointTest(chi_square / df, df, np.inf, float(special.chdtrc(df, chi_square)))
            return GoodnessOfFit(chi_square, category_count, False, test)
        estimate = self.data.rows.scatter_estimate(residuals)
        covariance = VarianceEstimator(design).estimate_variance(lambda _: estimate).covariance
        covariance *= np.outer(scale, scale)
        trace = float(covariance.trace())
        statistic, df = chi_square / trace, round(trace**2 / float(np.square(covariance).sum()))
        denominator = df * design.degrees_of_freedom
        test = JointTest(statistic, df, denominator, float(special.fdtrc(df, denominator, statistic)))
        return GoodnessOfFit(chi_square, category_count, True, test)

    def check_fit(self) -> list[ModelCheck]:
        """Test each marker's observed against its expected table of status by category."""
        marker_count = len(self.data.markers)
        return [
            judge_tests(
                {FIT_CHECK: each.test}, label if marker_count > 1 else "", CHECK_ALPHA / marker_count
            )[0]
            for label, each in self.goodness_of_fit.items()
        ]


def _rank_marker(marker: ModelledMarker) -> RankedMarker:
    profile = marker.control_model.profile
    if marker.control_model.strata:  # the default alternative to a control model that failed a check
        indicators = np.eye(profile.stratum.max() + 1)[profile.stratum]
        profile = CovariateProfile.from_arrays(len(profile), indicators, indicators)
    return RankedMarker.from_values(marker.marker.values, marker.sample.design.case_row_count, profile)


def _fit_model(model: LatentBinormal, data: CurveData) -> BinormalFit:
    """Fit `model`, and name the cause and the remedy if its likelihood has no maximum."""
    try:
        return model.fit(data.weights)
    except DegenerateTableError as error:
        raise FitError(_describe_degeneracy(data.markers[error.marker_index], error.group)) from None
    except SeparationError:
        raise
    except FitError:
        causes = []
        if data.slopes.shape[1]:
            causes.append("the slope of some cases' curve may tend to zero or infinity: simplify slope=")
        if any(each.control_model.covariates for each in data.markers):
            causes.append(
                "the covariates may almost determine the marker: give a simpler control_model= or scale="
            )
        cause = "; or ".join(causes) or "the groups may hardly overlap at some covariate values: merge levels"
        raise FitError(
            f"The likelihood did not converge to a maximum, since {cause}. method='glm' needs fewer data."
        ) from None


def _describe_degeneracy(marker: ModelledMarker, group: str) -> str:
    label, values = format_value(marker.marker.label), marker.marker.values
    if len(np.unique(values)) == 2:
        return f"{label} has two values, so it has one sensitivity and specificity and no curve. See roc()."
    other = "control" if group == "case" else "case"
    return (
        f"The table of {label} is degenerate: no {group} lies strictly between the lowest and the highest "
        f"{other}, so the operating points inside the unit square determine no binormal curve. Use roc(), "
        "which gives the empirical curve."
    )
