"""The ROC plot of every model, with its bands and legend."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
lazy from matplotlib.axes import Axes

from rocreg.curves.accuracy import build_auc_table, build_pauc_table, estimate_points
from rocreg.curves.protocol import CurveSet, RateRange
from rocreg.curves.tables import format_row_labels
from rocreg.data.covariate_space import CovariateSpace
from rocreg.errors import InputError, format_value, issue_warning
from rocreg.inference.intervals import IntervalEstimate
from rocreg.numerics.arrays import Floats
from rocreg.render import numbers, plots
from rocreg.render.overlap import annotate_point
from rocreg.results.cutoff_marks import CutoffMark
from rocreg.results.grids import format_probability_cells
from rocreg.results.plot_style import CurveName, PlotStyle

Band = Literal["auto", "pointwise", "simultaneous"] | None
_BANDS = ("auto", "pointwise", "simultaneous", None, True, False)
_MAX_DEFAULT_CURVES = 7
_MAX_BANDED_CURVES = 2
_DEFAULT_STYLE = PlotStyle()


class PlottedCurve(NamedTuple):
    name: str
    area: Floats  # the estimate, the lower limit and the upper limit
    fpr: Floats
    tpr: Floats
    band: tuple[Floats, Floats] | None = None  # at `build_plot_rates` of the visible range
    shows_vertices: bool = False
    marks: Sequence[CutoffMark] = ()
    marker: str = ""  # the start of `name`, by which `colors=` and `labels=` can select several curves
    observed_points: tuple[Floats, Floats] | None = None  # fpr and tpr of the data behind a fitted curve


def draw_roc_plot(
    curves: Sequence[PlottedCurve],
    ax: Axes | None,
    fpr_range: RateRange,
    label: str,
    alpha: float,
    *,
    area_label: str | None = None,
    style: PlotStyle = _DEFAULT_STYLE,
    title: str | None = None,
) -> Axes:
    """Draw `curves` on `ax`. Each legend entry has `label`, the name, and the area over `fpr_range`."""
    names = [CurveName(curve.name, curve.marker) for curve in curves]
    labels, colors = style.resolve_labels(names), style.resolve_colors(names)
    band_rates = build_plot_rates(style.clip_range(fpr_range))
    ax, is_whole = plots.prepare_roc_axes(ax, style.fpr_range), fpr_range == (0, 1)
    area_label, drawn_colors = area_label or ("AUC" if is_whole else "partial AUC"), []
    for curve, curve_label, color in zip(curves, labels, colors, strict=True):
        name = ", ".join(filter(None, (plots.format_optional_label(label), curve_label)))
        estimate, limits = format_probability_cells(*curve.area)
        entry = ": ".join(filter(None, (name, f"{area_label} {estimate} ({limits})")))
        line_style = plots.draw_curve(ax, curve.fpr, curve.tpr, entry, color=color)
        drawn_colors.append(line_style["color"])
        if curve.band is not None:
            plots.draw_band(ax, band_rates, curve.band, line_style)
        if curve.shows_vertices:
            ax.plot(curve.fpr[1:-1], curve.tpr[1:-1], "o", color=line_style["color"], markersize=4)
    _draw_points(ax, curves, drawn_colors, style.fpr_range)
    rates = "" if is_whole else f" at false-positive rates of {fpr_range[0]:g} to {fpr_range[1]:g}"
    area = "Area under the whole curve" if is_whole and style.fpr_range != (0, 1) else "Area under the curve"
    plots.add_legend(ax, title=title or f"{area}{rates} ({numbers.format_confidence_level(alpha)})")
    return ax


def _draw_points(ax: Axes, curves: Sequence[PlottedCurve], colors: list[object], view: RateRange) -> None:
    """Draw the observed points of `curves`, and their cut-offs with false-positive rates in `view`."""
    point_label, annotations = "Observed operating points", []
    for curve, color in zip(curves, colors, strict=True):
        if curve.observed_points is not None:
            ax.plot(*curve.observed_points, "o", color=color, markersize=5, label=point_label)
            point_label = ""
        for mark in curve.marks:
            if view[0] <= mark.fpr <= view[1]:
                ax.plot(*mark[:2], "o", color=color, markerfacecolor="white", markersize=6.5, zorder=3)
                annotations.append((*mark[:2], plots.escape_label(mark.text), color))
    ax.apply_aspect()
    for annotation in annotations:  # after all points, so that no text covers a later one
        annotate_point(ax, *annotation)


def resolve_band(band: Band, curve_count: int) -> Band:
    """Validate `band`. "auto" is pointwise for one or two curves, and none for more, whose bands overlap."""
    if not isinstance(band, str | bool | np.bool_ | None) or band not in _BANDS:
        raise InputError(
            f"band must be 'auto', 'pointwise', 'simultaneous' or None, not {format_value(band)}."
        )
    if band == "auto":
        return "pointwise" if curve_count <= _MAX_BANDED_CURVES else None
    return band or None


def compute_legend_areas(curves: CurveSet, alpha: float) -> Floats:
    """Return the estimate and limits (m, 3) of the area under each of `curves`, over its whole range."""
    if curves.fpr_range == (0, 1):
        table = build_auc_table(curves, alpha)
    else:
        table = build_pauc_table(curves, curves.fpr_range, None, "raw", alpha)
    return table[["estimate", "conf_low", "conf_high"]].to_numpy()


def build_plot_rates(fpr_range: RateRange) -> Floats:
    """Return 101 rates over `fpr_range`, densest at its ends, where curves are steepest."""
    low, high = fpr_range
    return np.r_[low, low + (high - low) * special.ndtr(np.linspace(-3.3, 3.3, 99)), high]


def compute_band_limits(
    tpr: IntervalEstimate, curve_count: int, band: Band, alpha: float, seed: int
) -> list[tuple[Floats, Floats] | None]:
    """Return the limits (r,) of each curve's `band`, from `tpr` (curve_count * r,) at common rates."""
    if not (band := resolve_band(band, curve_count)):
        return [None] * curve_count
    indices = np.arange(len(tpr.estimates.value)).reshape(curve_count, -1)
    alphas = [alpha] * curve_count
    if band == "simultaneous":
        alphas = [tpr.estimates[rows].compute_simultaneous_alpha(alpha, seed) for rows in indices]
    limits = {level: tpr.compute_interval(level) for level in set(alphas)}
    return [
        (limits[level][0][rows], limits[level][1][rows]) for rows, level in zip(indices, alphas, strict=True)
    ]


def select_plotted_profiles(space: CovariateSpace, names: Iterable[str]) -> pd.DataFrame:
    """Return the summary's values of the covariates `names` in `space`, or as many of them as are legible."""
    profiles = space.select_representative_profiles(names, _MAX_DEFAULT_CURVES)
    if len(profiles) > _MAX_DEFAULT_CURVES:
        issue_warning(
            f"The plot shows the first {_MAX_DEFAULT_CURVES} of {len(profiles)} curves. Choose others with "
            "at=."
        )
    return profiles.head(_MAX_DEFAULT_CURVES)


def format_curve_names(rows: pd.DataFrame) -> list[str]:
    """Return a name for each of `rows`. A leading `marker` column gives its value alone, as in `roc`."""
    prefix = "marker " if list(rows.columns[:1]) == ["marker"] else ""
    return [label.removeprefix(prefix) for label in format_row_labels(rows)]


def add_typical_values(profiles: pd.DataFrame, space: CovariateSpace) -> pd.DataFrame:
    """Return `profiles` with the median or the most frequent level of each other covariate in `space`."""
    absent = {name: variable for name, variable in space.variables.items() if name not in profiles}
    return profiles.assign(**{name: variable.typical_value for name, variable in absent.items()})


def plot_curves(
    curves: CurveSet,
    names: list[str],
    ax: Axes | None,
    band: Band,
    label: str,
    alpha: float,
    seed: int,
    style: PlotStyle = _DEFAULT_STYLE,
    marks: Sequence[Sequence[CutoffMark]] | None = None,
    observed_points: Sequence[tuple[Floats, Floats] | None] | None = None,
) -> Axes:
    """Draw smooth `curves`, one per entry of `names`, on `ax`. `seed` is that of a simultaneous `band`.

    `marks` and `observed_points` have an entry for each curve, as in `PlottedCurve`.
    """
    plots.check_curve_count(len(names), "Give fewer rows of at=.")
    areas, fpr = compute_legend_areas(curves, alpha), build_plot_rates(style.clip_range(curves.fpr_range))
    points = estimate_points(curves, "fpr", fpr)
    tpr = points.estimates.value.reshape(len(names), -1)
    bands = compute_band_limits(points, len(names), band, alpha, seed)
    plotted = [
        PlottedCurve(
            name,
            areas[row],
            fpr,
            tpr[row],
            bands[row],
            marks=marks[row] if marks else (),
            observed_points=observed_points[row] if observed_points else None,
        )
        for row, name in enumerate(names)
    ]
    return draw_roc_plot(plotted, ax, curves.fpr_range, label, alpha, style=style)
