"""Logistic regression on the markers, with an intercept for each stratum."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rocreg.errors import FitError
from rocreg.limits import MAX_LOGISTIC_STRATA
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.engine.points import Points
from rocreg.numerics.arrays import Floats
from rocreg.numerics.binary_regression import BinaryFit, fit_binary_regression
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.linear_algebra import compute_row_leverage
from rocreg.numerics.links import LOGIT
from rocreg.numerics.newton import SeparationError

_LABEL_SMOOTHING = 1e-7


class LogisticFit(NamedTuple):
    """The markers' coefficients. Under separation they diverge along `separation_direction`."""

    estimate: Estimate
    separation_direction: Floats | None
    intercept: float  # of the first stratum


def fit_logistic(panel: Panel, points: Points) -> LogisticFit:
    """Fit on the points' axes, which are well conditioned and omit columns that a resample made collinear."""
    rows, paired = np.flatnonzero(panel.weights * panel.opposite_weight), panel.select_paired_rows()
    if paired.stratum_count > MAX_LOGISTIC_STRATA:
        raise FitError(
            f"Logistic regression takes at most {MAX_LOGISTIC_STRATA} strata, and there are "
            f"{paired.stratum_count:,}. Use method='auc', which needs no intercepts."
        )
    centre = np.median(paired.markers, axis=0)
    coordinates = (paired.markers - centre) @ points.to_markers
    stratum_indicators = paired.stratum[:, None] == np.arange(1, paired.stratum_count)
    design = np.column_stack([np.ones(len(rows)), stratum_indicators, coordinates])
    response = (rows < panel.case_row_count).astype(float)
    slopes, separation_direction = slice(paired.stratum_count, None), None
    fit: BinaryFit | None = None
    try:
        fit = fit_binary_regression(design, response, paired.weights, LOGIT)
    except SeparationError as separation:
        coefficients = separation.direction
        separation_direction = points.to_markers @ coefficients[slopes]
        # Label smoothing keeps diverging coefficients finite, and leaves the others unchanged.
        smoothed_response = np.clip(response, _LABEL_SMOOTHING, 1 - _LABEL_SMOOTHING)
        with suppress(FitError):
            fit = fit_binary_regression(design, smoothed_response, paired.weights, LOGIT)
    if fit is not None:
        coefficients = fit.coefficients

    def expand_to_all_rows(values: Floats) -> Floats:
        expanded = np.zeros((len(panel.weights), *values.shape[1:]))
        expanded[rows] = values
        return expanded

    def compute_leverage() -> Floats:
        curvature = LOGIT.density(design @ coefficients)
        return expand_to_all_rows(curvature * compute_row_leverage(design, paired.weights * curvature))

    def compute_influence() -> Floats:
        assert fit is not None
        return expand_to_all_rows(fit.compute_influence()[:, slopes] @ points.to_markers.T)

    estimate = Estimate(points.to_markers @ coefficients[slopes], compute_influence, compute_leverage)
    return LogisticFit(estimate, separation_direction, float(coefficients[0] - centre @ estimate.value))
