"""`method="glm"`: binary regression on the cases' placement values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from rocreg.curves.parametric.baseline import Baseline, ParametricBaseline
from rocreg.errors import issue_warning
from rocreg.inference import EstimateWithCovariance, VarianceEstimator
from rocreg.models.rocglm.data import CurveSpecification
from rocreg.models.rocglm.engine.grids import FixedGrid
from rocreg.models.rocglm.engine.model import RocGlm
from rocreg.models.rocglm.engine.spline import fit_spline
from rocreg.models.rocglm.estimator import RocGlmFit, build_replicate_statistic, fit_responses, list_responses
from rocreg.models.rocglm.fitted import CurveData, FittedCurves
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.estimate import Statistic
from rocreg.numerics.links import LOG
from rocreg.numerics.newton import SeparationError
from rocreg.results.checks import ModelCheck, judge_tests

BASELINE_CHECK = "baseline"


@dataclass(frozen=True)
class FittedGlm(FittedCurves):
    specification: CurveSpecification
    models: Sequence[RocGlm]  # one per marker
    scaled: Floats  # the coefficients on the scaled design
    estimates: EstimateWithCovariance  # of all coefficients after a bootstrap, else of the named ones
    has_invalid_curves: bool

    @classmethod
    def from_data(cls, data: CurveData, specification: CurveSpecification, is_refit: bool = False) -> Self:
        """Fit `data`, with analytic variances if `is_refit`.

        A default baseline gains a spline, except in Lehmann's log-link model.
        """
        models = specification.build_models(data)
        # With ties="above", the estimate is discontinuous where a heavily tied value crosses a grid point.
        is_discontinuous = not specification.split_ties and any(
            marker.is_heavily_tied and isinstance(model.grid, FixedGrid)
            for marker, model in zip(data.markers, models, strict=True)
        )
        estimator = VarianceEstimator(data.sample.design)
        if not is_refit:
            estimator = data.sample.build_variance_estimator(is_analytic_valid=not is_discontinuous)
        responses, fit = list_responses(models, data.weights), None
        if specification.is_default and specification.link is not LOG:
            fit = fit_spline(models, responses, data.sample.design.effective_sizes)
        try:
            fit = fit or fit_responses(models, responses)
        except SeparationError as error:
            raise SeparationError(error.direction[models[0].named_terms]) from None
        # A bootstrap yields all coefficients at once; a spline's influences are computed on demand.
        model = fit.models[0]
        estimates = _estimate_terms(
            fit, slice(None) if estimator.uses_bootstrap else model.named_terms, data, estimator
        )
        has_invalid_curves = not model.is_monotone and any(
            marker.build_extreme_curves().find_invalid_curves().any() for marker in fit.markers
        )
        return cls(data, estimator, specification, fit.models, fit.scaled, estimates, has_invalid_curves)

    def refit_data(self, data: CurveData) -> Self:
        return self.from_data(data, self.specification, is_refit=True)

    @property
    def baseline(self) -> Baseline:
        return self.models[0].baseline

    @cached_property
    def coefficients(self) -> EstimateWithCovariance:
        if self.variance_estimator.uses_bootstrap:
            return self.estimates[self.models[0].named_terms]
        return self.estimates

    @cached_property
    def parameters(self) -> EstimateWithCovariance:
        if len(self.estimates.value) == len(self.scaled):
            return self.estimates
        return self.variance_estimator.estimate_variance(self.build_statistic())

    def build_statistic(self) -> Statistic:
        return self.data.rows.scatter_statistic(build_replicate_statistic(self.models, self.scaled))

    def compute_curve_jacobian(self, covariates: Floats, slopes: Floats) -> Floats:
        return self.models[0].compute_curve_jacobian(covariates, slopes)

    def check_fit(self) -> list[ModelCheck]:
        """Test spline terms added to a parametric baseline, if the data identify any."""
        if not isinstance(self.baseline, ParametricBaseline):
            return []
        design, responses = self.data.sample.design, list_responses(self.models, self.data.weights)
        if (fit := fit_spline(self.models, responses, design.effective_sizes, for_test=True)) is None:
            return []
        terms = _estimate_terms(fit, fit.models[0].spline_terms, self.data, VarianceEstimator(design))
        return judge_tests({BASELINE_CHECK: terms.run_wald_test()})


def fit_glm(data: CurveData, specification: CurveSpecification) -> FittedGlm:
    """Fit the ROC-GLM of `specification` to `data`, and warn if some case's curve is invalid."""
    fitted = FittedGlm.from_data(data, specification)
    if fitted.has_invalid_curves:
        issue_warning(
            "For some cases the fitted curve falls or leaves [0, 1]. Use a simpler baseline or slope, or a "
            "narrower fpr_range."
        )
    return fitted


def _estimate_terms(
    fit: RocGlmFit, terms: Ints | slice, data: CurveData, estimator: VarianceEstimator
) -> EstimateWithCovariance:
    """Return the coefficients of `fit` at `terms`, which must be all of them for a bootstrap."""
    statistic = data.rows.scatter_statistic(build_replicate_statistic(fit.models, fit.scaled))
    return estimator.estimate_variance(statistic, data.rows.scatter_estimate(fit.select_estimate(terms)))
