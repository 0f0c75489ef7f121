"""Curves and thresholds of markers that are normal in cases and in controls."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from rocreg.curves.parametric.curve import ParametricCurves
from rocreg.curves.parametric.curve_set import ParametricCurveSet
from rocreg.curves.thresholds import ThresholdEstimates, ThresholdRequest
from rocreg.inference import EstimateWithCovariance
from rocreg.numerics.arrays import Floats
from rocreg.numerics.links import compute_normal_density


@dataclass(frozen=True)
class BinormalModel:
    """The `moments` (m, 4) of each of `rows`: the cases' mean and log SD, then the controls'."""

    rows: pd.DataFrame
    moments: Floats
    jacobian: Floats  # (m, 4, parameters)
    parameters: EstimateWithCovariance

    @cached_property
    def curves(self) -> BinormalCurveSet:
        mean, log_sd, control_mean, control_log_sd = self.moments.T
        inverse_sd, zero = np.exp(-log_sd), np.zeros(len(mean))
        a, b = (mean - control_mean) * inverse_sd, np.exp(control_log_sd - log_sd)
        gradient = np.array([[inverse_sd, -a, -inverse_sd, zero], [zero, -b, zero, b]]).transpose(2, 0, 1)
        curves = ParametricCurves(np.column_stack([a, b]))
        return BinormalCurveSet(self.rows, curves, self.parameters, gradient @ self.jacobian, self)

    def estimate_quantiles(self, request: ThresholdRequest) -> EstimateWithCovariance:
        """Return the thresholds (m * r,) for `request`, on the scale of `moments`."""
        mean_index = 0 if request.criterion == "tpr" else 2
        mean, sd = self.moments[:, [mean_index]], np.exp(self.moments[:, [mean_index + 1]])
        score, score_gradient = special.ndtri(request.rates)[None], np.zeros(1)
        if request.is_best:
            fpr, gradient = self.curves.curves.find_best_fpr(request.objective)
            score = special.ndtri(fpr)
            score_gradient = gradient @ self.curves.jacobian / compute_normal_density(score)[..., None]
        value = mean - sd * score
        mean_gradient, log_sd_gradient = self.jacobian[:, [mean_index]], self.jacobian[:, [mean_index + 1]]
        gradient = mean_gradient - sd[..., None] * (score[..., None] * log_sd_gradient + score_gradient)
        return self.parameters.apply_delta_method(value.ravel(), gradient.reshape(value.size, -1))

    def build_thresholds(self, quantiles: EstimateWithCovariance, alpha: float) -> ThresholdEstimates:
        """Return `quantiles` (m * r,) with t intervals of level 1 - `alpha`, and the rates there."""
        value = quantiles.value.reshape(len(self.moments), -1)
        limits = np.array(quantiles.compute_interval(alpha))
        return ThresholdEstimates(quantiles.value, quantiles.std_error, limits, *self._compute_rates(value))

    def _compute_rates(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """Return the true- and false-positive rates (m * r,) at `thresholds` (m, r) or (1, r)."""
        tpr, fpr = (
            special.ndtr((self.moments[:, [index]] - thresholds) * np.exp(-self.moments[:, [index + 1]]))
            for index in (0, 2)
        )
        return tpr.ravel(), fpr.ravel()

    def compute_cutoff_rates(self, cutoff: float) -> tuple[Floats, Floats]:
        """Return the rates (m,) at `cutoff`. A model of a transformed marker overrides this."""
        return self._compute_rates(np.array([[cutoff]]))

    def compute_thresholds(self, request: ThresholdRequest) -> ThresholdEstimates:
        """Return the thresholds for `request`. A model of a transformed marker overrides this."""
        return self.build_thresholds(self.estimate_quantiles(request), request.alpha)


@dataclass(frozen=True)
class BinormalCurveSet(ParametricCurveSet):
    model: BinormalModel

    def compute_cutoff_rates(self, cutoff: float) -> tuple[Floats, Floats]:
        return self.model.compute_cutoff_rates(cutoff)

    def compute_thresholds(self, request: ThresholdRequest) -> ThresholdEstimates:
        return self.model.compute_thresholds(request)
