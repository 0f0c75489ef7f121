"""The fitted measurement-error model, on the estimated scale or in the marker's units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocreg.inference import VarianceEstimator
from rocreg.models.correctedroc.checks import ModelCheck, run_checks
from rocreg.models.correctedroc.components import VarianceComponents
from rocreg.models.correctedroc.data import Measurements
from rocreg.models.correctedroc.engine.transformation import Transformation, TransformedEstimator
from rocreg.models.correctedroc.estimator import Anova


@dataclass(frozen=True)
class CorrectedFit:
    measurements: Measurements
    transformation: Transformation | None  # None for transform="identity"
    anovas: list[Anova]
    components: VarianceComponents
    variance_estimator: VarianceEstimator

    @cached_property
    def checks(self) -> list[ModelCheck]:
        anova = self.transformation.anova if self.transformation else self.measurements.anova
        return list(run_checks(anova, self.transformation, self.variance_estimator.design))


def fit_corrected_model(measurements: Measurements, is_transformed: bool) -> CorrectedFit:
    """Estimate the variance components of `measurements`, after a transformation if `is_transformed`."""
    inference = measurements.sample.build_variance_estimator()
    anova, weights, transformation = measurements.anova, inference.design.total_weights, None
    if is_transformed:
        estimator = TransformedEstimator(anova)
        transformation = estimator.fit_transformation(weights)
        anova, estimate = transformation.anova, transformation.estimate_parameters()
        parameters = inference.estimate_variance(estimator.estimate_parameters, estimate)
    else:
        parameters = inference.estimate_variance(anova.estimate_parameters, None, anova.compute_parameters)
    anovas = [group.compute_anova(weights) for group in anova.groups]
    has_known_icc = measurements.known_error is not None and measurements.known_error.is_relative
    components = VarianceComponents(parameters, np.array([group.m0 for group in anovas]), has_known_icc)
    return CorrectedFit(measurements, transformation, anovas, components, inference)
