"""One style for every plot: square axes, colours that are safe for the colour-blind, legible in grey.

Nothing here touches matplotlib's global settings.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes
lazy from matplotlib.legend import Legend
lazy from matplotlib.ticker import LogLocator
lazy from matplotlib.transforms import ScaledTranslation

from rocreg.errors import InputError
from rocreg.limits import MAX_PLOTTED_CURVES
from rocreg.numerics.arrays import Floats
from rocreg.render.blocks import replace_unprintable
from rocreg.render.overlap import count_overlaps

# Okabe and Ito's palette; the dashes, and then the widths, distinguish the curves in print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)))
_WIDTHS = (1.8, 1.1)
GREY = "#8C8C8C"
_LABEL_WIDTH, _LEGEND_WIDTH = 60, 68  # characters
_MAX_UNFADED_BANDS = 3
_LEGEND_CORNERS = ("lower right", "upper left", "upper right", "lower left")
_LEGEND_STYLE: dict[str, Any] = {
    "edgecolor": "none",
    "framealpha": 1,
    "fancybox": False,
    "handlelength": 3.2,
    "alignment": "left",
}
_OWN_AXES_LABEL = "_rocreg"  # marks axes whose figure may be resized
_MIN_FONT_SIZE = 5  # points
_AXIS_HEIGHT = 0.55  # inches, of the tick labels and the label of the horizontal axis


def escape_label(text: str) -> str:
    """Escape `text`, so that it is neither parsed as mathematics nor hidden by a leading underscore."""
    escaped = replace_unprintable(text).replace("$", r"\$")
    return f" {escaped}" if text.startswith("_") else escaped


def format_legend_label(text: str, width: int = _LEGEND_WIDTH) -> str:
    """Escape `text` and wrap it at `width` characters, to fit inside the axes."""
    return "\n".join(map(escape_label, textwrap.wrap(text, width, break_on_hyphens=False)))


def check_curve_count(count: int, remedy: str) -> None:
    if count > MAX_PLOTTED_CURVES:
        raise InputError(f"A plot takes at most {MAX_PLOTTED_CURVES} curves, not {count:,}. {remedy}")


def get_line_style(series: int, color: object = None) -> dict[str, Any]:
    return {
        "color": COLOURS[series % len(COLOURS)] if color is None else color,
        "linestyle": _DASHES[series % len(_DASHES)],
        "linewidth": _WIDTHS[series // len(_DASHES) % len(_WIDTHS)],
    }


def format_optional_label(label: object) -> str:
    return "" if label is None else str(label)


def prepare_axes(ax: Axes | None, xlabel: str, ylabel: str, size: tuple[float, float] = (5.5, 4.2)) -> Axes:
    """Return `ax`, or the axes of a new figure of `size` inches, with `xlabel` and `ylabel`."""
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="constrained", subplot_kw={"label": _OWN_AXES_LABEL})[1]
    elif not isinstance(ax, Axes):
        raise InputError(f"ax= takes one matplotlib Axes, such as axes[0], not a {type(ax).__name__}.")
    ax.set(xlabel=escape_label(xlabel), ylabel=format_legend_label(ylabel, _LABEL_WIDTH))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def prepare_roc_axes(ax: Axes | None, fpr_range: tuple[float, float] = (0, 1)) -> Axes:
    """Return `ax`, or new axes, as a square over `fpr_range` with the chance line."""
    ax = prepare_axes(
        ax, "False-positive rate (1 - specificity)", "True-positive rate (sensitivity)", (5.5, 5.5)
    )
    low, high = fpr_range
    ax.set(xlim=(low - 0.01 * (high - low), high + 0.01 * (high - low)), ylim=(-0.01, 1.01), box_aspect=1)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.7, zorder=0)
    return ax


def set_level_ticks(ax: Axes, levels: Sequence[str]) -> None:
    """Label the x positions 0, 1, ... of `ax` with `levels`, rotated if they would overlap."""
    is_crowded = len(levels) * max(map(len, levels)) > _LABEL_WIDTH / 2
    ax.set_xticks(
        range(len(levels)), [escape_label(level) for level in levels], rotation=90 if is_crowded else 0
    )
    ax.set_xlim(-0.5, len(levels) - 0.5)


def set_log_axis(ax: Axes) -> None:
    """Give `ax` a logarithmic vertical axis with plain numbers."""
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 3), numticks=12))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")


def get_next_style_index(ax: Axes) -> int:
    """Return the index of the first line style that `ax` does not use yet."""
    return sum(line.get_linewidth() in _WIDTHS for line in ax.lines)


def draw_curve(
    ax: Axes,
    x: Floats,
    y: Floats,
    label: str,
    band: tuple[Floats, Floats] | None = None,
    color: object = None,
) -> dict[str, Any]:
    """Draw `y` (n,) against `x` (n,) with `label` and the limits `band`, and return the line's style."""
    style = get_line_style(get_next_style_index(ax), color)
    ax.plot(x, y, label=format_legend_label(label), **style)
    if band is not None:
        draw_band(ax, x, band, style)
    return style


def draw_band(ax: Axes, x: Floats, band: tuple[Floats, Floats], style: dict[str, Any]) -> None:
    """Fill between the limits `band` (n,) along `x` (n,). Opacity falls with the number of bands."""
    ax.fill_between(x, *band, facecolor=style["color"], linewidth=0, label="_band")
    bands = [collection for collection in ax.collections if collection.get_label() == "_band"]
    for collection in bands:
        collection.set_alpha(0.13 * min(1, _MAX_UNFADED_BANDS / len(bands)))


def draw_forest(
    ax: Axes | None, terms: Sequence[str], values: Floats, cells: Sequence[str], xlabel: str
) -> Axes:
    """Draw each term's estimate, lower and upper limit (a row of `values`), with its cell at the right.

    The cells keep a term legible when another's units dwarf it. An unbounded limit ends in an arrow.
    """
    width = 3.6 + 0.085 * (max(map(len, terms)) + max(map(len, cells)))
    ax = prepare_axes(ax, xlabel, "", (width, 1 + 0.4 * len(terms)))
    ax.axvline(0, color=GREY, linewidth=0.7, zorder=0)
    rows, limit = np.arange(len(terms)), 1.2 * np.abs(values[np.isfinite(values)]).max()
    estimates, low, high = values.clip(-limit, limit).T
    ax.hlines(rows, low, high, color=COLOURS[0], linewidth=_WIDTHS[0])
    ax.plot(estimates, rows, "s", color=COLOURS[0], markersize=5)
    for ends, arrow in ((low, "<"), (high, ">")):
        is_unbounded = np.abs(ends) == limit
        ax.plot(ends[is_unbounded], rows[is_unbounded], arrow, color=COLOURS[0])
    ax.set_yticks(rows, [escape_label(term) for term in terms])
    ax.set_ylim(len(terms) - 0.5, -0.5)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    for row, cell in enumerate(cells):
        ax.text(1.03, row, escape_label(cell), transform=ax.get_yaxis_transform(), verticalalignment="center")
    return ax


def add_legend(ax: Axes, location: str = "lower right", title: str | None = None) -> None:
    """Add the legend in the first corner of `ax`, from `location`, where it covers no curve, band or text.

    Failing that it goes below the axes, if the figure has a layout engine that makes room for it. Its font
    shrinks to fit narrow axes.
    """
    if not ax.get_legend_handles_labels()[0]:
        return
    figure, title = ax.get_figure(root=True), title and escape_label(title)
    assert figure is not None
    legend, engine = _create_legend(ax, title, "small"), figure.get_layout_engine()
    if _move_to_free_corner(ax, legend, location):
        return
    if engine is not None:
        engine.execute(figure)  # slow, but it usually enlarges the axes
        ax.apply_aspect()
    if (ratio := 0.95 * ax.bbox.width / legend.get_window_extent().width) < 1:
        legend = _create_legend(ax, title, max(_MIN_FONT_SIZE, ratio * legend.prop.get_size_in_points()))
    if _move_to_free_corner(ax, legend, location):
        return
    if engine is None or legend.get_window_extent().width > ax.bbox.width:
        legend.set_loc("best")
        legend.get_frame().set_alpha(0.8)
        return
    legend.set(loc="upper left", in_layout=True)
    offset = ScaledTranslation(0, -_AXIS_HEIGHT, figure.dpi_scale_trans)
    legend.set_bbox_to_anchor((0, 0), ax.transAxes + offset)
    ax.set_anchor("S")  # spare height below square axes would mislead the layout engine
    if ax.get_label() == _OWN_AXES_LABEL:
        ax.set_label("")  # so that the figure grows only once
        figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi + 0.1)


def _create_legend(ax: Axes, title: str | None, font_size: float | str) -> Legend:
    legend = ax.legend(
        loc="lower right", title=title, fontsize=font_size, title_fontsize=font_size, **_LEGEND_STYLE
    )
    legend.set_in_layout(False)
    return legend


def _move_to_free_corner(ax: Axes, legend: Legend, first_corner: str) -> bool:
    """Move `legend` to a corner of `ax` where it covers nothing, and return whether there is one."""
    ax.apply_aspect()
    for corner in sorted(_LEGEND_CORNERS, key=lambda corner: corner != first_corner):
        legend.set(loc=corner)
        if not count_overlaps(ax, legend.get_window_extent()):
            return True
    return False
