"""Curves and thresholds of the error-free marker, or of a mean of several measurements."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rocreg.curves.parametric.binormal import BinormalModel
from rocreg.curves.protocol import RateRange
from rocreg.curves.thresholds import ThresholdEstimates, ThresholdRequest
from rocreg.errors import FitError, InputError, format_value
from rocreg.inference import EstimateWithCovariance
from rocreg.inference.intervals import IntervalEstimate
from rocreg.inference.variance import check_influence_count
from rocreg.models.correctedroc.engine.transformation import Transformation
from rocreg.models.correctedroc.estimator import PARAMETER_COUNT
from rocreg.models.correctedroc.fit import CorrectedFit
from rocreg.numerics.arrays import Floats


def build_curves(fit: CorrectedFit, replicates: ArrayLike | None) -> CorrectedCurves:
    """Validate `replicates`, one number of measurements or several; None stands for infinity."""
    if replicates is None:
        return CorrectedCurves(
            pd.DataFrame({"marker": [fit.measurements.marker.label]}), fit, np.full(1, np.inf)
        )
    message = "replicates= takes numbers of measurements, each at least 1, not {}."
    try:
        counts = np.atleast_1d(np.asarray(replicates, dtype=float))
    except TypeError, ValueError:
        raise InputError(message.format(format_value(replicates))) from None
    if counts.ndim != 1 or not len(counts) or not np.all(counts >= 1):
        raise InputError(message.format(format_value(replicates)))
    return CorrectedCurves(pd.DataFrame({"replicates": counts}), fit, counts)


@dataclass(frozen=True)
class CorrectedCurves:
    """A `CurveSet` of binormal curves, whose AUC may exist when a group's true variance is not positive."""

    rows: pd.DataFrame
    fit: CorrectedFit
    replicate_counts: Floats
    fpr_range: RateRange = (0.0, 1.0)

    @property
    def labels(self) -> list[str]:
        special_labels = {1: "Single measurement", np.inf: "Corrected"}
        return [special_labels.get(count, f"Mean of {count:g}") for count in self.replicate_counts]

    @cached_property
    def _binormal(self) -> BinormalModel:
        return self.fit.components.build_binormal(self.rows, self.replicate_counts)

    def compute_tpr(self, fpr: Floats) -> IntervalEstimate:
        return self._binormal.curves.compute_tpr(fpr)

    def compute_fpr(self, tpr: Floats) -> IntervalEstimate:
        return self._binormal.curves.compute_fpr(tpr)

    def compute_normalized_pauc(self, low: float, high: float) -> IntervalEstimate:
        if high - low == 1:
            return self.fit.components.estimate_auc(self.replicate_counts)
        return self._binormal.curves.compute_normalized_pauc(low, high)

    def compute_mean_specificity(self, low: float, high: float) -> IntervalEstimate:
        if high - low == 1:
            return self.fit.components.estimate_auc(self.replicate_counts)
        return self._binormal.curves.compute_mean_specificity(low, high)

    def compute_cutoff_rates(self, cutoff: float) -> tuple[Floats, Floats]:
        if (transformation := self.fit.transformation) is not None:
            levels, scores = transformation.estimator.levels, transformation.scores
            cutoff = float(np.interp(cutoff, levels, scores, left=-np.inf, right=np.inf))
        return self._binormal.compute_cutoff_rates(cutoff)

    def compute_thresholds(self, request: ThresholdRequest) -> ThresholdEstimates:
        if (transformation := self.fit.transformation) is None:
            return self._binormal.compute_thresholds(request)
        # Woodruff's method: form the interval on the transformed scale, and invert the transformation.
        quantiles = self._add_transformation_variance(
            self._binormal.estimate_quantiles(request), transformation
        )
        scores = self._binormal.build_thresholds(quantiles, request.alpha)
        clipped_limits = scores.limits.clip(*transformation.scores[[0, -1]])
        limits = transformation.invert_scores(scores.limits)
        slopes = np.diff(limits, axis=0)[0] / np.diff(clipped_limits, axis=0)[0]
        limits = np.where(scores.limits == clipped_limits, limits, [[-np.inf], [np.inf]])
        value = transformation.invert_scores(scores.value)
        return replace(scores, value=value, std_error=slopes * scores.std_error, limits=limits)

    def _add_transformation_variance(
        self, thresholds: EstimateWithCovariance, transformation: Transformation
    ) -> EstimateWithCovariance:
        """Give each of `thresholds` the variance of its distance from the score of a fixed marker value."""
        variance_estimator, threshold_count = self.fit.variance_estimator, len(thresholds.value)
        if np.any(thresholds.value != thresholds.value.clip(*transformation.scores[[0, -1]])):
            low, high = np.sort(self.fit.measurements.sign * transformation.estimator.levels[[0, -1]])
            raise FitError(
                f"A threshold is outside the range of the measurements ({format_value(low)} to "
                f"{format_value(high)}), where the transformation is not estimated. Ask for a less extreme "
                'fpr= or tpr=, or extrapolate with transform="identity" on a scale where the marker is '
                "normal."
            )
        check_influence_count(threshold_count, len(variance_estimator.design.counts), "thresholds")
        marker_values = transformation.invert_scores(thresholds.value)
        joint = variance_estimator.estimate_variance(
            partial(transformation.estimator.estimate_parameters, marker_values=marker_values),
            transformation.estimate_parameters(marker_values),
        )
        assert thresholds.jacobian is not None
        assert thresholds.jacobian.shape[1] == PARAMETER_COUNT
        return joint.apply_delta_method(
            thresholds.value, np.hstack([thresholds.jacobian, -np.eye(threshold_count)])
        )
