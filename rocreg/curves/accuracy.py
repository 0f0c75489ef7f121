"""Tables of the areas, rates and differences of any `CurveSet`."""

from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rocreg.curves.hypothesis import NO_HYPOTHESIS, Hypothesis
from rocreg.curves.protocol import CurveSet, RateRange
from rocreg.curves.tables import ESTIMATE_COLUMNS, build_difference_table, build_estimate_table, cross_join
from rocreg.data.options import check_choice, read_rate_range, read_rates, require_one_keyword
from rocreg.inference.empirical_intervals import WaldInterval
from rocreg.inference.intervals import IntervalEstimate, WilsonInterval
from rocreg.inference.monotone import MonotonePoints, build_rate_grid
from rocreg.inference.score_band import CurvePoints
from rocreg.numerics.arrays import Floats

AreaScale = Literal["raw", "mean", "mcclish"]
_AREA_SCALES = get_args(AreaScale)


def build_auc_table(curves: CurveSet, alpha: float, hypothesis: Hypothesis = NO_HYPOTHESIS) -> pd.DataFrame:
    """Tabulate the AUC of each of `curves`, with limits of level 1 - `alpha` and any test of `hypothesis`."""
    return build_estimate_table(curves.rows, curves.compute_normalized_pauc(0.0, 1.0), alpha, hypothesis)


def read_axis_rates(fpr: object, tpr: object, fpr_range: RateRange = (0, 1)) -> tuple[str, Floats]:
    """Return which of `fpr` and `tpr` is given, and its rates; by default, 101 rates over `fpr_range`."""
    if fpr is None and tpr is None:
        return "fpr", np.linspace(*fpr_range, 101).round(12)
    axis = require_one_keyword(fpr=fpr, tpr=tpr)
    return axis, read_rates(axis, fpr if axis == "fpr" else tpr)


def estimate_points(curves: CurveSet, axis: str, rates: Floats) -> IntervalEstimate:
    """Return the points (m * r,) of `curves` at `rates` (r,) on `axis`, with monotone limits."""
    compute_points = curves.compute_tpr if axis == "fpr" else curves.compute_fpr
    points, (low, high) = compute_points(rates), curves.fpr_range
    if isinstance(points, CurvePoints | WaldInterval):  # monotone by construction, or requested by name
        return points
    if axis == "tpr" and not isinstance(points, WilsonInterval):
        ends = curves.compute_tpr(np.array([low, high])).estimates.value
        low, high = ends[::2].max(), ends[1::2].min()
    grid = build_rate_grid(low, high)
    return MonotonePoints(points, rates, compute_points(grid), grid)


def build_roc_table(
    curves: CurveSet,
    fpr: ArrayLike | None,
    tpr: ArrayLike | None,
    alpha: float,
    hypothesis: Hypothesis = NO_HYPOTHESIS,
) -> pd.DataFrame:
    """Tabulate the points of `curves` at each `fpr` or `tpr`, or along their whole range."""
    axis, rates = read_axis_rates(fpr, tpr, curves.fpr_range)
    rows = cross_join(curves.rows, axis, rates)
    return build_estimate_table(rows, estimate_points(curves, axis, rates), alpha, hypothesis)


def read_area_scale(
    fpr: RateRange | None, tpr: RateRange | None, scale: str
) -> tuple[RateRange, float, float]:
    """Return the range `fpr` or `tpr`, and the intercept and slope from a normalised area to `scale`."""
    check_choice("scale", scale, _AREA_SCALES)
    axis = require_one_keyword(fpr=fpr, tpr=tpr)
    low, high = read_rate_range(axis, fpr if axis == "fpr" else tpr)
    if scale != "mcclish":
        return (low, high), 0.0, high - low if scale == "raw" else 1.0
    chance = (low + high) / 2 if axis == "fpr" else 1 - (low + high) / 2
    slope = 0.5 / (1 - chance)
    return (low, high), 1 - slope, slope


def _estimate_pauc(
    curves: CurveSet, fpr: RateRange | None, tpr: RateRange | None, scale: str
) -> tuple[IntervalEstimate, float, float]:
    """Return the normalised partial areas, and the intercept and slope that map them to `scale`."""
    limits, intercept, slope = read_area_scale(fpr, tpr, scale)
    compute_areas = curves.compute_normalized_pauc if tpr is None else curves.compute_mean_specificity
    return compute_areas(*limits), intercept, slope


def rescale_area_table(table: pd.DataFrame, intercept: float, slope: float) -> pd.DataFrame:
    """Map a `table` of normalised areas through `intercept` and `slope`, in place, and return it."""
    table[ESTIMATE_COLUMNS] = table[ESTIMATE_COLUMNS] * slope + [intercept, 0, intercept, intercept]
    table["conf_low"] = np.maximum(table.conf_low, np.minimum(table.estimate, 0))
    return table


def build_pauc_table(
    curves: CurveSet,
    fpr: RateRange | None,
    tpr: RateRange | None,
    scale: str,
    alpha: float,
    hypothesis: Hypothesis = NO_HYPOTHESIS,
) -> pd.DataFrame:
    """Tabulate the partial areas of `curves` over the range `fpr` or `tpr`, on `scale`."""
    areas, intercept, slope = _estimate_pauc(curves, fpr, tpr, scale)
    rows = curves.rows.assign(**{"scale_" if "scale" in curves.rows else "scale": scale})
    table = build_estimate_table(rows, areas, alpha, hypothesis.normalize_null(intercept, slope))
    return rescale_area_table(table, intercept, slope)


def estimate_compared_quantity(
    curves: CurveSet, fpr: Any, tpr: Any, scale: str
) -> tuple[IntervalEstimate, float]:
    """Return the probabilities (m,) to compare, and the factor that puts their differences on `scale`.

    They are the AUCs; if `fpr` or `tpr` is one rate, the points there; if a range, the partial areas.
    """
    check_choice("scale", scale, _AREA_SCALES)
    if fpr is None and tpr is None:
        return curves.compute_normalized_pauc(0.0, 1.0), 1.0
    axis, rates = read_axis_rates(fpr, tpr)
    if len(rates) == 1:
        return (curves.compute_tpr if axis == "fpr" else curves.compute_fpr)(rates), 1.0
    areas, _, slope = _estimate_pauc(curves, fpr, tpr, scale)
    return areas, slope


def get_difference_bound(fpr: Any, tpr: Any, scale: str) -> float:
    """Return the largest possible difference in the quantity of `estimate_compared_quantity`, on `scale`."""
    return read_area_scale(fpr, tpr, scale)[2] if np.size(tpr if fpr is None else fpr) > 1 else 1.0


def build_comparison_table(
    curves: CurveSet,
    labels: list[str],
    fpr: object,
    tpr: object,
    scale: str,
    alpha: float,
    hypothesis: Hypothesis = NO_HYPOTHESIS,
) -> pd.DataFrame:
    """Tabulate each pair of `curves`, named by `labels`, on the quantity of `estimate_compared_quantity`."""
    probabilities, factor = estimate_compared_quantity(curves, fpr, tpr, scale)
    return build_difference_table(labels, probabilities, alpha, factor, hypothesis)
