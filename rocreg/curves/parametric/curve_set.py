"""A model's parametric curves, with the covariance of its parameters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rocreg.curves.parametric.curve import ParametricCurves
from rocreg.curves.protocol import RateRange
from rocreg.curves.tables import format_profiles
from rocreg.curves.thresholds import ThresholdEstimates, ThresholdRequest
from rocreg.errors import FitError, InputError, format_values
from rocreg.inference import EstimateWithCovariance
from rocreg.inference.intervals import IntervalEstimate, LinkScaleInterval
from rocreg.numerics.arrays import Floats
from rocreg.numerics.links import LOG, PROBIT


@dataclass(frozen=True)
class ParametricCurveSet(ABC):
    """A `CurveSet` whose coefficients are smooth functions of a model's `parameters`."""

    rows: pd.DataFrame
    curves: ParametricCurves
    parameters: EstimateWithCovariance
    jacobian: Floats  # (curves, coefficients, parameters)

    def __post_init__(self) -> None:
        if (is_invalid := self.curves.find_invalid_curves()).any():
            raise FitError(
                f"The fitted curve{format_profiles(self.rows[is_invalid])} falls or leaves [0, 1], so it is "
                "not a ROC curve. Use a simpler baseline or slope, a narrower fpr_range, or other covariate "
                "values."
            )

    @abstractmethod
    def compute_thresholds(self, request: ThresholdRequest) -> ThresholdEstimates:
        """Return the thresholds for `request`. They need a model of the marker, which a curve lacks."""

    @property
    def fpr_range(self) -> RateRange:
        return self.curves.fpr_range

    def propagate_covariance(self, value: Floats, gradient: Floats) -> EstimateWithCovariance:
        """Return `value` (m, r) with its covariance, given its `gradient` (m, r, coefficients)."""
        jacobian = (gradient @ self.jacobian).reshape(value.size, -1)
        return self.parameters.apply_delta_method(value.ravel(), jacobian)

    def _check_range(self, is_outside: bool | np.bool_, description: str) -> None:
        if is_outside:
            low, high = self.fpr_range
            raise InputError(
                f"The curve was fitted for false-positive rates from {low:g} to {high:g}, and {description} "
                f"lies beyond them. Use pauc(fpr=({low:g}, {high:g})) or roc() in that range, or widen "
                "fpr_range."
            )

    def _check_fpr_range(self, fpr: Floats, description: str) -> None:
        self._check_range(fpr.min() < self.fpr_range[0] or fpr.max() > self.fpr_range[1], description)

    def _check_tpr_range(self, tpr: Floats) -> None:
        low, high = self.curves.compute_tpr(np.array([self.fpr_range]))[0].T
        self._check_range(
            tpr.min() < low.max() or tpr.max() > high.min(), f"a sensitivity of {format_values(tpr)}"
        )

    def compute_tpr(self, fpr: Floats) -> IntervalEstimate:
        self._check_fpr_range(fpr, f"fpr={format_values(fpr)}")
        link = PROBIT if self.curves.link is LOG else self.curves.link
        return LinkScaleInterval(self.propagate_covariance(*self.curves.compute_tpr(fpr[None])), link)

    def compute_fpr(self, tpr: Floats) -> IntervalEstimate:
        self._check_tpr_range(tpr)
        return LinkScaleInterval(self.propagate_covariance(*self.curves.compute_fpr(tpr[None])))

    def compute_normalized_pauc(self, low: float, high: float) -> IntervalEstimate:
        self._check_fpr_range(np.array([low, high]), "the full AUC" if high - low == 1 else "that area")
        area, gradient = self.curves.compute_area(np.array([[low]]), np.array([[high]]))
        return LinkScaleInterval(self.propagate_covariance(area / (high - low), gradient / (high - low)))

    def compute_mean_specificity(self, low: float, high: float) -> IntervalEstimate:
        self._check_tpr_range(np.array([low, high]))
        area, gradient = self.curves.compute_right_area(low, high)
        return LinkScaleInterval(self.propagate_covariance(area / (high - low), gradient / (high - low)))
