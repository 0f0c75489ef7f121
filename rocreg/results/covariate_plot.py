"""Estimates with their intervals against a covariate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from rocreg.curves.tables import format_cell
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.options import check_choice
from rocreg.numerics.arrays import Floats
from rocreg.render import plots
from rocreg.results.plot_style import CurveName, PlotStyle

_MAX_LINES = 6
_POINT_COUNT = 60
_POINT_SYMBOLS = "osD^vP"
INTERVAL_COLUMNS = ["estimate", "conf_low", "conf_high"]


class CovariateGrid(NamedTuple):
    """The `values` of the covariate `x`, for each of `lines`: rows of the other covariates."""

    x: str
    values: Sequence[object]
    is_continuous: bool
    lines: pd.DataFrame
    note: str | None

    @property
    def profiles(self) -> pd.DataFrame:
        """All the covariates, value by value within each line."""
        repeated = self.lines.iloc[np.arange(len(self.lines)).repeat(len(self.values))]
        return repeated.reset_index(drop=True).assign(**{self.x: list(self.values) * len(self.lines)})


class CovariateLine(NamedTuple):
    name: str
    values: Sequence[object]  # of the covariate
    intervals: Floats  # (values, 3): the estimate and its limits


def build_covariate_grid(
    space: CovariateSpace, names: list[str], x: str | None, at: object, is_within_controls: bool = False
) -> CovariateGrid:
    """Span `x`, one of the covariates `names` in `space`, for each row of the other covariates `at`.

    The values span the cases' range, cut to the controls' if `is_within_controls`.
    """
    if x is None:
        x = next((name for name in names if space.variables[name].is_continuous), names[0])
    check_choice("x", x, names)
    variable, fixed_names, note = space.variables[x], [name for name in names if name != x], None
    if at is None:
        varied = [name for name in fixed_names if not space.variables[name].is_continuous][:1]
        levels = space.select_representative_profiles(varied)
        at = levels.head(_MAX_LINES).assign(
            **{name: space.variables[name].typical_value for name in fixed_names if name not in varied}
        )
        if len(levels) > _MAX_LINES:
            note = f"{_MAX_LINES} of {len(levels)} levels"
    lines = space.resolve_profiles(at, fixed_names)[0][fixed_names]
    plots.check_curve_count(len(lines), "Give fewer rows of at=.")
    if not variable.is_continuous:
        return CovariateGrid(x, variable.representative_values, False, lines, note)
    low, high = variable.range
    if is_within_controls and variable.control_range:
        low, high = np.clip(variable.range, *variable.control_range)
    values = np.linspace(*((low, high) if low < high else variable.range), _POINT_COUNT)
    return CovariateGrid(x, list(values), True, lines, note)


def draw_covariate_lines(
    ax: Axes, grid: CovariateGrid, names: list[str], intervals: Floats, style: PlotStyle
) -> None:
    """Draw the estimates and limits `intervals` (lines * values, 3) along `grid`, one line per name."""
    by_line = intervals.reshape(len(names), -1, 3)
    lines = [CovariateLine(name, grid.values, values) for name, values in zip(names, by_line, strict=True)]
    draw_lines(ax, lines, grid.is_continuous, style)


def draw_lines(ax: Axes, lines: Sequence[CovariateLine], is_continuous: bool, style: PlotStyle) -> None:
    """Draw `lines` with bands if the covariate `is_continuous`, else as points with error bars."""
    names = [CurveName(line.name) for line in lines]
    labels, colors = style.resolve_labels(names), style.resolve_colors(names)
    levels = [] if is_continuous else list(dict.fromkeys(value for line in lines for value in line.values))
    for index, line in enumerate(lines):
        estimate, low, high = line.intervals.T
        if is_continuous:
            plots.draw_curve(ax, np.array(line.values), estimate, labels[index], (low, high), colors[index])
            continue
        positions = np.array([*map(levels.index, line.values)]) + 0.4 * ((index + 0.5) / len(lines) - 0.5)
        style_index = plots.get_next_style_index(ax)
        line_style = plots.get_line_style(style_index, colors[index])
        line_style.update(linestyle="none", marker=_POINT_SYMBOLS[style_index % len(_POINT_SYMBOLS)])
        ax.vlines(positions, low, high, color=line_style["color"])
        ax.plot(positions, estimate, label=plots.format_legend_label(labels[index]), **line_style)
        plots.set_level_ticks(ax, [format_cell(level) for level in levels])
