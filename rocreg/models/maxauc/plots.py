"""Plots of a combination: its curves and, for two markers, its boundary and its profile."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from rocreg.curves.empirical.measures import AUC
from rocreg.errors import FitError, InputError, format_value
from rocreg.inference.intervals import IntervalEstimate
from rocreg.models.maxauc.accuracy import ValidatedAccuracy
from rocreg.models.maxauc.curves import build_training_curves
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.engine.points import compute_centre_and_spread
from rocreg.models.maxauc.estimator import CombinationEstimator
from rocreg.models.maxauc.fitted import FittedCombination
from rocreg.models.roc.plots import build_plotted_curve as build_plotted_curve
from rocreg.models.roc.plots import require_unadjusted
from rocreg.numerics.arrays import Floats, compute_linear_score, sum_by_group
from rocreg.render import numbers, plots
from rocreg.results.cutoff_marks import list_cutoffs
from rocreg.results.plot_style import PlotStyle
from rocreg.results.roc_plot import PlottedCurve, draw_roc_plot

_REGION_STYLE: dict[str, Any] = {"color": plots.GREY, "alpha": 0.18, "linewidth": 0, "zorder": 0}
_REGION_LABEL = "Restricted region"
_SCORE_NAME = "Combination"
_MAX_PLOTTED_MARKERS = 5
_MAX_PROFILE_SCORES = 4_000_000


def draw_curves(
    accuracy: ValidatedAccuracy,
    basis: str | None,
    shows_markers: bool,
    ax: Axes | None,
    style: PlotStyle,
    cutoffs: object,
    alpha: float,
) -> Axes:
    """Draw the curve of the score of `accuracy` on `ax`, with the keywords of `MaxAucResult.plot`."""
    fitted, region = accuracy.fitted, accuracy.fitted.estimator.region
    scores = {_SCORE_NAME: fitted.score} | (_select_strongest_markers(fitted) if shows_markers else {})
    if cutoffs is not None and not isinstance(cutoffs, Mapping):
        cutoffs = {_SCORE_NAME: cutoffs}
    collection, curves = build_training_curves(fitted.data, scores)._collection, []
    for index, name in enumerate(scores):
        if entries := list_cutoffs(cutoffs, name, list(scores)):
            require_unadjusted(collection)
        curves.append(
            build_plotted_curve(collection.build_curves([index]), name, None, alpha, style, entries)
        )
    basis = basis or ("apparent" if curves[0].marks else "validated")
    if basis == "validated":
        curves[0] = _build_validated_curve(accuracy, curves[0], alpha)
    curves[0] = curves[0]._replace(name=f"{_SCORE_NAME}, {basis}")
    weighting = "\nStrata are weighted by their cases" if fitted.data.adjust else ""
    curve = "curve" if style.fpr_range == (0, 1) else "whole curve"
    title = f"Area under the {curve} ({numbers.format_confidence_level(alpha)}){weighting}"
    ax = draw_roc_plot(curves, ax, (0, 1), "", alpha, style=style, title=title)
    if region.is_restricted:
        ax.fill_between([0, region.fpr_max], region.tpr_min, 1, label=_REGION_LABEL, **_REGION_STYLE)
        plots.add_legend(ax, title=title)
    return ax


def _select_strongest_markers(fitted: FittedCombination) -> dict[str, Floats]:
    """Return the values of the single markers with the best AUCs, oriented and named by their direction."""
    aucs, selected = fitted.marker_aucs, dict[str, Floats]()
    strongest = sorted(aucs, key=lambda name: -abs(aucs[name] - 0.5))[:_MAX_PLOTTED_MARKERS]
    for name, values in fitted.data.single_markers.items():
        if name in strongest and len(fitted.coefficients) > 1:
            selected |= {f"{name} (lower)": -values} if aucs[name] < 0.5 else {name: values}
    return selected


def _build_validated_curve(accuracy: ValidatedAccuracy, apparent: PlottedCurve, alpha: float) -> PlottedCurve:
    if apparent.marks:
        raise InputError(
            "Each validation fold has a score of its own, so cutoffs= cannot be marked on the validated "
            "curve. Use basis='apparent', or evaluate(new).plot(cutoffs=...)."
        )
    area: IntervalEstimate = accuracy.auc
    if accuracy.fitted.data.adjust:  # the curve weights strata by their cases, and `auc` by their pairs
        area = accuracy.validation.estimate_area(accuracy.scores, AUC)
    fpr, tpr = accuracy.scores.curve.vertices
    limits = np.concatenate([area.estimates.value, *area.compute_interval(alpha)])
    return apparent._replace(area=limits, fpr=fpr, tpr=tpr, shows_vertices=False)


def draw_boundary(fitted: FittedCombination, threshold: float | None, ax: Axes | None) -> Axes:
    """Draw the two markers of `fitted` on `ax`, and the line where its score equals `threshold`."""
    data, coefficients, region = fitted.data, fitted.coefficients, fitted.estimator.region
    if threshold is not None and not (isinstance(threshold, Real) and np.isfinite(threshold)):
        raise InputError(f"threshold takes one value of the score, not {format_value(threshold)}.")
    panel = _centre_on_stratum_controls(data.panel.select_paired_rows()) if data.adjust else data.panel
    score = panel.compute_score(coefficients)
    limits = region.compute_score_limits(panel, score)
    if threshold is None:
        threshold = limits[0] if region.fpr_max < 1 else panel.find_youden_cutoff(score)
    suffix = ", less its stratum's mean in controls" if data.adjust else ""
    x_label, y_label = (name + suffix for name in data.encoder.column_names)
    ax = plots.prepare_axes(ax, x_label, y_label, (5.5, 4.8))
    size = float(np.clip(8000 / len(score), 1, 18))
    style: dict[str, Any] = {"s": size, "linewidths": 0.7, "alpha": 0.7, "rasterized": len(score) > 5000}
    cases, controls = panel.markers[panel.cases].T, panel.markers[panel.controls].T
    ax.scatter(*controls, label="Controls", facecolors="none", edgecolors=plots.COLOURS[0], **style)
    ax.scatter(*cases, label="Cases", marker="^", color=plots.COLOURS[1], **style)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    # The score is a plane, so its contours over the corners of the axes are exact.
    x, y = np.meshgrid(ax.get_xlim(), ax.get_ylim())
    corners = x * coefficients[0] + y * coefficients[1]
    ax.contour(x, y, corners, [threshold], colors="black", linewidths=1.5, linestyles="solid")
    ax.plot([], [], color="black", linewidth=1.5, label=f"Score = {numbers.format_number(threshold)}")
    low, high = np.clip(limits, corners.min(), corners.max())
    if region.is_restricted and low < high:
        ax.contourf(x, y, corners, [low, high], colors=plots.GREY, alpha=_REGION_STYLE["alpha"], zorder=0)
        ax.fill_between([], [], label=_REGION_LABEL, **_REGION_STYLE)
    layout: dict[str, Any] = {"ncols": 4, "columnspacing": 1, "handletextpad": 0.4}
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False, fontsize="small", **layout)
    return ax


def _centre_on_stratum_controls(panel: Panel) -> Panel:
    """Return an unstratified panel, with each marker centred on the mean of its stratum's controls."""
    weighted = panel.markers[panel.controls] * panel.weights[panel.controls, None]
    sums = sum_by_group(panel.stratum[panel.controls], weighted, panel.stratum_count)
    centred = panel.markers - (sums / panel.totals[1, :, None])[panel.stratum]
    return Panel(centred, panel.case_row_count, panel.weights, np.zeros_like(panel.stratum))


def draw_profile(fitted: FittedCombination, ax: Axes | None) -> Axes:
    """Draw the apparent AUC of `fitted` against its one free coefficient, on `ax`."""
    panel, names, coefficients = fitted.data.panel, fitted.data.encoder.column_names, fitted.coefficients
    anchor, free, region = fitted.anchor_index, 1 - fitted.anchor_index, fitted.estimator.region
    highlighted = {"This fit": coefficients[free]}
    if fitted.estimator.method == "auc":
        with suppress(FitError):
            logistic = CombinationEstimator("logistic").fit(panel).coefficients
            if logistic[anchor] * coefficients[anchor] > 0:
                highlighted["Logistic regression"] = logistic[free] / abs(logistic[anchor])
    spreads = compute_centre_and_spread(panel.markers)[1]
    half_width = 2 * max(spreads[anchor] / spreads[free], *np.abs(list(highlighted.values())))
    grid_size = int(np.clip(_MAX_PROFILE_SCORES / len(panel.weights), 41, 401))
    grid = coefficients[free] + np.linspace(-half_width, half_width, grid_size)
    grid = np.union1d(grid, list(highlighted.values()))

    def compute_area(value: float) -> float:
        score = compute_linear_score(panel.markers, np.where(np.arange(2) == free, value, coefficients))
        return region.compute_rescaled_pauc(panel, score)

    measure = "rescaled partial AUC" if region.is_restricted else "AUC"
    label = f"Coefficient of {names[free]}, with that of {names[anchor]} at {coefficients[anchor]:.0f}"
    ax = plots.prepare_axes(ax, label, f"Apparent {measure}")
    ax.plot(grid, [compute_area(value) for value in grid], color=plots.COLOURS[0], linewidth=1.5)
    for (name, value), marker, colour in zip(highlighted.items(), "os", plots.COLOURS[1:], strict=False):
        area, fill = compute_area(value), "full" if marker == "o" else "none"
        label = f"{name}: {numbers.format_number(value)}, area {numbers.format_probability(area)}"
        ax.plot(value, area, marker, color=colour, fillstyle=fill, markersize=7, label=label)
    plots.add_legend(ax, "best")
    return ax
