"""The curves of a fitted ROC-GLM, with thresholds from its control model."""

from dataclasses import dataclass, replace

import numpy as np

from rocreg.curves.control_thresholds import ControlThresholdEstimator, ThresholdTarget
from rocreg.curves.parametric.curve_set import ParametricCurveSet
from rocreg.curves.thresholds import ThresholdEstimates, ThresholdRequest, find_optimal_rows
from rocreg.formula import Table
from rocreg.models.rocglm.fitted import FittedCurves
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.row_selection import RowSelection
from rocreg.placement.control_model import ControlModel


@dataclass(frozen=True)
class RocGlmCurveSet(ParametricCurveSet):
    covariates: Table  # one row per curve; thresholds need the control model's covariates in it
    control_model: ControlModel
    threshold_estimator: ControlThresholdEstimator
    fitted: FittedCurves
    marker_rows: RowSelection  # those of the control model's marker, in the fit's sample

    def compute_cutoff_rates(self, cutoff: float) -> tuple[Floats, Floats]:
        profile = self.control_model.build_profile(self.covariates)
        fpr = self.threshold_estimator.compute_attained_fpr(np.full(len(profile), cutoff), profile).clip(0, 1)
        return self.curves.compute_tpr(fpr[:, None])[0][:, 0], fpr

    def compute_thresholds(self, request: ThresholdRequest) -> ThresholdEstimates:
        indices: Ints = np.arange(len(self.rows))
        if request.is_best:
            fpr, gradient = self.curves.find_best_fpr(request.objective)
            tpr = self.curves.compute_tpr(fpr)[0]
            indices = find_optimal_rows(self.rows, request.objective, tpr[:, 0], fpr[:, 0], self.fpr_range)
            estimated_fpr = self.propagate_covariance(fpr, gradient)[indices]
        elif request.criterion == "tpr":
            estimated_fpr = self.compute_fpr(request.rates).estimates
        else:
            self.compute_tpr(request.rates)  # raises outside `fpr_range`
            estimated_fpr = None
        curves = replace(self.curves, coefficients=self.curves.coefficients[indices])

        def compute_tpr(rates: Floats) -> Floats:
            return curves.compute_tpr(rates.reshape(len(indices), -1))[0].ravel()

        profile = self.control_model.build_profile(self.covariates)[indices.repeat(len(request.rates))]
        rates = np.tile(request.rates, len(indices))
        target = ThresholdTarget(request.criterion, profile, rates, compute_tpr, objective=request.objective)
        if estimated_fpr is not None:
            target = replace(
                target,
                fpr=estimated_fpr.value,
                statistic=self.fitted.build_statistic(),
                jacobian=estimated_fpr.jacobian,
                full_sample=(self.fitted.variance_estimator, self.marker_rows),
            )
        thresholds = self.threshold_estimator.estimate_thresholds(target, request.alpha)
        return replace(thresholds, curve_indices=indices)
