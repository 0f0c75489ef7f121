"""Covariate-specific thresholds against a covariate."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from rocreg.curves.tables import format_cell, format_row_labels
from rocreg.curves.thresholds import ThresholdRequest
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker import Marker
from rocreg.errors import InputError
from rocreg.numerics.arrays import Floats
from rocreg.render import numbers, plots
from rocreg.results.covariate_plot import INTERVAL_COLUMNS, CovariateLine, build_covariate_grid, draw_lines
from rocreg.results.plot_style import PlotStyle

DEFAULT_THRESHOLD_FPR = 0.1
_MIN_LOG_AXIS_RATIO = 20


class PlottedModel(NamedTuple):
    """The model of one subgroup or horizon. `build_table` maps values from `space` to its threshold table."""

    name: str
    space: CovariateSpace
    build_table: Callable[[pd.DataFrame], pd.DataFrame]


def plot_threshold(
    models: Sequence[PlottedModel],
    request: ThresholdRequest,
    marker: Marker,
    x: str | None,
    at: object,
    ax: Axes | None,
    style: PlotStyle,
) -> Axes:
    """Draw the thresholds of `marker` for `request` against `x`, in its column's units if those exist.

    There is a line for each of `models`, rate, and row of the other covariates `at`.
    """
    if not models[0].space.variables:
        raise InputError("The thresholds do not depend on covariates. See threshold().")
    grids = []
    for model in models:
        grids.append(build_covariate_grid(model.space, list(model.space.variables), x, at, True))
        x = grids[0].x
    rate_names = [_describe_target(request, rate) for rate in request.rates]
    line_count = len(rate_names) * sum(len(grid.lines) for grid in grids)
    plots.check_curve_count(line_count, "Give fewer rates, or fewer rows of at=.")
    tables = [model.build_table(grid.profiles) for model, grid in zip(models, grids, strict=True)]
    label, columns = marker.label, INTERVAL_COLUMNS
    if marker.transform and all("original_estimate" in table for table in tables):
        label, columns = marker.transform.column_name, [f"original_{name}" for name in columns]
    if len(rate_names) == 1:
        label, rate_names = f"{label} {'' if request.is_best else 'at '}{rate_names[0]}", [""]
    lines = []
    for model, grid, table in zip(models, grids, tables, strict=True):
        intervals = table[columns].to_numpy(float).reshape(len(grid.lines), -1, len(rate_names), 3)
        for rate, rate_name in enumerate(rate_names):
            for row, row_name in enumerate(format_row_labels(grid.lines)):
                name = ", ".join(filter(None, (model.name, rate_name, row_name)))
                lines.append(CovariateLine(name, grid.values, intervals[row, :, rate]))
    level = numbers.format_confidence_level(request.alpha)
    ax = plots.prepare_axes(ax, grids[0].x, f"Cut-off of {label} ({level})")
    low, high = _scale_vertical_axis(ax, np.vstack([line.intervals for line in lines]))
    bounds = [-np.inf, low, low], [np.inf, high, high]
    clipped = [line._replace(intervals=line.intervals.clip(*bounds)) for line in lines]
    draw_lines(ax, clipped, grids[0].is_continuous, style)
    if marker.levels:
        ranks = range(1, len(marker.levels) + 1)
        ax.set_yticks(ranks, [plots.escape_label(format_cell(level)) for level in marker.levels])
    plots.add_legend(ax, "best", grids[0].note)
    return ax


def _scale_vertical_axis(ax: Axes, values: Floats) -> Floats:
    """Fit `ax` to `values`, on a log scale if they vary widely. Return the heights (2,) of infinite ones."""
    finite = values[np.isfinite(values)]
    positive = finite[finite > 0]
    if len(positive) and finite.min() >= 0 and positive.max() > _MIN_LOG_AXIS_RATIO * positive.min():
        plots.set_log_axis(ax)
        finite = positive
    if len(finite) in (0, np.count_nonzero(~np.isnan(values))):
        return np.array([-np.inf, np.inf])
    scale = ax.yaxis.get_transform()
    ends = scale.transform(np.array([finite.min(), finite.max()]))
    return np.array(
        ax.set_ylim(*scale.inverted().transform(ends + np.array([-0.1, 0.1]) * (np.ptp(ends) or 1)))
    )


def _describe_target(request: ThresholdRequest, rate: float) -> str:
    if request.is_best:
        return request.objective.description
    return (
        f"{100 * (1 - rate):g}% specificity" if request.criterion == "fpr" else f"{100 * rate:g}% sensitivity"
    )
