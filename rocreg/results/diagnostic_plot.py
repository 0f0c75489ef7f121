"""The diagnostic plot of a control model and of the curve that is based on it."""

from collections.abc import Callable

import numpy as np
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from rocreg.curves.tables import format_cell
from rocreg.data.covariates import is_categorical, to_comparable_array
from rocreg.errors import InputError, format_values
from rocreg.formula import Column
from rocreg.numerics.arrays import Floats, Ints, find_distinct_rows
from rocreg.placement.steps import compute_detection_steps
from rocreg.render import plots
lazy from rocreg.results.control_report import ControlReport

# From indices of cases to the false- and true-positive rates of their mean fitted curve.
MeanCurveFunction = Callable[[Ints], tuple[Floats, Floats]]

_MAX_COVARIATES = 5
_MAX_POINTS = 2000
_MAX_GROUPS = 6
_RATES = np.linspace(0, 1, 401)


def plot_diagnostics(
    report: ControlReport, mean_curve: MeanCurveFunction | None, covariates: list[str] | None
) -> Figure:
    """Draw the residuals and placements of `report`, and grouped curves, for each of `covariates`.

    `mean_curve` adds the fitted curves to the empirical ones.
    """
    design = report.sample.design
    control_columns = {c.formula_text.strip("`"): c.column for c in report.model.covariates}
    case_columns = {name: column[design.cases] for name, column in control_columns.items()}
    case_columns |= {
        name: variable.cases
        for name, variable in report.space.variables.items()
        if name not in report.model.variables
    }
    names = list(case_columns)[:_MAX_COVARIATES] if covariates is None else np.ravel(covariates).tolist()
    if not all(isinstance(name, str) and name in case_columns for name in names):
        raise InputError(f"covariates= takes a list from {format_values(case_columns, 20)}.")
    row_count = max(len(names), 1)
    figure, panels = pyplot.subplots(
        row_count, 3, figsize=(11.5, 3.7 * row_count), layout="constrained", squeeze=False
    )
    (lo, hi), residuals = report.placement_limits, report.residuals
    # A tied control is randomised within its tie, so that ratings too are uniform under a correct model.
    placements = (lo + (hi - lo) * np.random.default_rng(0).random(len(lo)))[design.controls]
    for name, (left, middle, right) in zip(names or [""], panels, strict=True):
        if name in control_columns:
            column, weights = control_columns[name][design.controls], design.total_weights[design.controls]
            plots.prepare_axes(left, name, f"Control's {report.marker.label} less its fitted median")
            _draw_scatter(left, column, residuals, weights, [0])
            plots.prepare_axes(middle, name, "Control's placement value")
            _draw_scatter(middle, column, placements, weights, [0.25, 0.5, 0.75])
        else:
            left.set_axis_off()
            middle.set_axis_off()
        plots.prepare_roc_axes(right)
        groups = (
            _group_rows(case_columns[name], 3) if name else {"All cases": np.arange(design.case_row_count)}
        )
        for label, cases in list(groups.items())[:_MAX_GROUPS]:
            steps = compute_detection_steps(lo[cases], hi[cases], _RATES)
            step_weights = design.total_weights[cases][steps.case] * steps.mass
            detected = np.r_[0, np.cumsum(np.bincount(steps.step, step_weights, len(_RATES)))]
            style = plots.draw_curve(
                right, np.r_[0, _RATES], detected / detected[-1], f"{name} {label}".strip()
            )
            if mean_curve:
                right.plot(*mean_curve(cases), **style | {"linewidth": 0.8})
        title = "Empirical (thin lines: fitted)" if mean_curve else "Empirical"
        if len(groups) > _MAX_GROUPS:
            title += f", {_MAX_GROUPS} of {len(groups)} levels"
        plots.add_legend(right, title=title)
    return figure


def _group_rows(column: Column, bin_count: int) -> dict[str, Ints]:
    """Return the row indices of each level of `column`, or of each of `bin_count` quantile bins."""
    if is_categorical(column):
        first_rows, group = find_distinct_rows([to_comparable_array(column)], len(column))
        return {
            format_cell(column[row]): np.flatnonzero(group == level) for level, row in enumerate(first_rows)
        }
    bins = np.quantile(column, np.arange(1, bin_count) / bin_count).searchsorted(column)
    members = [np.flatnonzero(bins == number) for number in np.unique(bins)]
    ends = np.array([[column[rows].min(), column[rows].max()] for rows in members])
    # Enough decimals to show the narrowest step between bins, whatever the units or the origin.
    step = np.diff(ends[:, 0]).min(initial=np.ptp(ends)) or 1
    rounded = ends.round(2 - int(np.floor(np.log10(step))))
    return {f"{low:.12g} to {high:.12g}": rows for (low, high), rows in zip(rounded, members, strict=True)}


def _draw_scatter(ax: Axes, column: Column, values: Floats, weights: Floats, expected: list[float]) -> None:
    """Draw `values` and their binned quartiles, which are constant under a correct control model."""
    groups, has_levels = _group_rows(column, int(np.clip(len(values) // 50, 3, 10))), is_categorical(column)
    x = np.zeros(len(values)) if has_levels else np.asarray(column)
    if has_levels:
        for level, rows in enumerate(groups.values()):
            x[rows] = level + np.random.default_rng(level).uniform(-0.25, 0.25, len(rows))
        plots.set_level_ticks(ax, list(groups))
    subsample = slice(None, None, 1 + len(values) // _MAX_POINTS)
    ax.plot(x[subsample], values[subsample], ".", color=plots.GREY, alpha=0.35, markersize=4)
    for height in expected:
        ax.axhline(height, color="black", linewidth=0.6)
    quartiles = [_compute_quartiles(values[rows], weights[rows]) for rows in groups.values()]
    centres = range(len(groups)) if has_levels else [np.median(x[rows]) for rows in groups.values()]
    ax.plot(centres, quartiles, "o" if has_levels else "o-", color=plots.COLOURS[1], markersize=4)


def _compute_quartiles(values: Floats, weights: Floats) -> Floats:
    order = np.argsort(values)
    return values[order][np.cumsum(weights[order]).searchsorted(weights.sum() * np.array([0.25, 0.5, 0.75]))]
