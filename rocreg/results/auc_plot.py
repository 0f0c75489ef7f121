"""The AUC against a covariate or the horizon."""

from collections.abc import Callable

import pandas as pd
lazy from matplotlib.axes import Axes

from rocreg.curves.tables import format_row_labels
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.options import check_alpha
from rocreg.errors import InputError
from rocreg.numerics.arrays import Floats
from rocreg.render import numbers, plots
from rocreg.results.covariate_plot import (
    INTERVAL_COLUMNS,
    CovariateGrid,
    build_covariate_grid,
    draw_covariate_lines,
)
from rocreg.results.plot_style import Colors, Labels, PlotStyle


def plot_auc(
    compute_auc: Callable[..., pd.DataFrame],
    space: CovariateSpace,
    names: list[str],
    x: str | None,
    at: object,
    ax: Axes | None,
    alpha: float,
    colors: Colors = None,
    labels: Labels = None,
) -> Axes:
    """Draw `compute_auc(at, alpha=)` along `x`, one of `names`, per row of the other covariates `at`."""
    check_alpha(alpha)
    if not names:
        raise InputError("The model has no covariates to plot the AUC against. See auc().")
    grid = build_covariate_grid(space, names, x, at)
    intervals = compute_auc(grid.profiles, alpha=alpha)[INTERVAL_COLUMNS].to_numpy()
    return draw_auc_lines(
        ax, grid, format_row_labels(grid.lines), intervals, PlotStyle(colors, labels), alpha
    )


def draw_auc_lines(
    ax: Axes | None, grid: CovariateGrid, names: list[str], intervals: Floats, style: PlotStyle, alpha: float
) -> Axes:
    """Draw the AUCs and limits `intervals` (lines * values, 3) at level `alpha`, one line per name."""
    ax = plots.prepare_axes(ax, grid.x, f"AUC ({numbers.format_confidence_level(alpha)})")
    ax.axhline(0.5, color=plots.GREY, linewidth=0.7, zorder=0)
    draw_covariate_lines(ax, grid, names, intervals, style)
    ax.set_ylim(min(0.45, ax.dataLim.y0 - 0.02), max(1, ax.dataLim.y1))
    plots.add_legend(ax, "best", grid.note)
    return ax
