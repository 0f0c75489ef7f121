"""Plots of empirical curves."""

from dataclasses import replace

import numpy as np
lazy from matplotlib.axes import Axes

from rocreg.curves.criteria import FIXED_OBJECTIVES
from rocreg.curves.empirical.best_threshold import find_best_point
from rocreg.curves.empirical.curve_set import EmpiricalCurveSet
from rocreg.curves.empirical.cutoffs import orient_cutoff
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.errors import InputError
from rocreg.models.roc.collection import CurveCollection
from rocreg.render import plots
from rocreg.results.cutoff_marks import CutoffMark, format_mark_text, is_criterion, list_cutoffs
from rocreg.results.descriptions import join_with_and
from rocreg.results.plot_style import PlotStyle
from rocreg.results.roc_plot import (
    Band,
    PlottedCurve,
    build_plot_rates,
    compute_band_limits,
    compute_legend_areas,
    draw_roc_plot,
    resolve_band,
)

_RESOLUTION = 4000  # distinguishable positions per unit of either axis
_MAX_MARKED_VERTICES = 12


def plot_markers(
    collection: CurveCollection,
    indices: list[int],
    ax: Axes | None,
    band: Band,
    label: str,
    alpha: float,
    style: PlotStyle,
    cutoffs: object,
) -> Axes:
    """Draw the series of `collection` at `indices` on `ax`; with a single adjusted one, its pooled curve."""
    remedy = f"Choose some, as in plot({collection.labels[:1]}), or draw your own from curve()."
    plots.check_curve_count(len(indices), remedy)
    band, plotted = resolve_band(band, len(indices)), []
    markers = list(dict.fromkeys(collection.series[index].marker.label for index in indices))
    for index in indices:
        series, curves = collection.series[index], collection.build_curves([index])
        name, entries = collection.format_label(series), list_cutoffs(cutoffs, series.marker.label, markers)
        if not series.control:
            plotted.append(build_plotted_curve(curves, name, band, alpha, style, entries))
            continue
        if entries and len(indices) > 1:
            require_unadjusted(collection)
        covariates = join_with_and(series.control[1].variables) if len(indices) == 1 else ""
        adjusted_name = f"{name}, adjusted for {covariates}" if covariates else f"{name}, adjusted"
        plotted.append(build_plotted_curve(curves, adjusted_name, band, alpha, style, []))
        if len(indices) == 1:
            pooled = replace(curves, series=[series.drop_adjustment()])
            pooled_curve = build_plotted_curve(pooled, f"{name}, unadjusted", None, alpha, style, entries)
            plotted.append(pooled_curve._replace(shows_vertices=False))
    return draw_roc_plot(plotted, ax, (0, 1), label, alpha, style=style)


def require_unadjusted(collection: CurveCollection) -> None:
    if collection.is_adjusted:
        raise InputError(
            "An adjusted curve has a cut-off for each covariate value, so cutoffs= cannot be marked on it. "
            "Mark them on the curve without adjust=, or use plot_threshold()."
        )


def locate_series_cutoff(series: MarkerSeries, cutoff: object) -> CutoffMark:
    """Return the point of the unadjusted `series` at `cutoff`, a value or the name of a criterion."""
    curve, values = series.drop_adjustment().build_curve(), series.pooled.values
    if is_criterion(cutoff):
        threshold = values[find_best_point(curve, FIXED_OBJECTIVES[str(cutoff)])[0] - 1]
        text = format_mark_text(series.marker, threshold, 4, is_empirical=True)
    else:
        threshold = orient_cutoff(series.marker, cutoff)
        text = format_mark_text(series.marker, threshold, is_empirical=True)
    (fpr, tpr), vertex = curve.vertices, np.count_nonzero(values >= threshold)
    return CutoffMark(fpr[vertex], tpr[vertex], text)


def build_plotted_curve(
    curves: EmpiricalCurveSet, name: str, band: Band, alpha: float, style: PlotStyle, cutoffs: list[object]
) -> PlottedCurve:
    """Return the one series of `curves`, without the vertices too close to their neighbours to be visible."""
    series, area, limits = curves.series[0], compute_legend_areas(curves, alpha)[0], None
    if band is not None:
        seed, rates = series.domain.full_sample.options.seed, build_plot_rates(style.fpr_range)
        limits = compute_band_limits(curves.compute_tpr(rates), 1, band, alpha, seed)[0]
    (fpr, tpr), (low, high) = series.build_curve().vertices, style.fpr_range
    is_distinct = np.diff(np.floor((fpr + tpr + fpr.clip(low, high) / (high - low)) * _RESOLUTION)) > 0
    is_visible = np.r_[True, is_distinct] | np.r_[is_distinct, True]
    shows_vertices = not series.adjusted and int(is_visible.sum()) <= _MAX_MARKED_VERTICES
    marks = [locate_series_cutoff(series, cutoff) for cutoff in cutoffs]
    return PlottedCurve(
        name, area, fpr[is_visible], tpr[is_visible], limits, shows_vertices, marks, series.marker.label
    )
