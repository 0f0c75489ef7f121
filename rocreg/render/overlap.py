"""Positions for legends and annotations that leave the data visible."""

from collections.abc import Iterable

import numpy as np
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import LineCollection, PolyCollection
lazy from matplotlib.lines import AxLine
lazy from matplotlib.transforms import Bbox

_PADDING_POINTS = 2
_OUTSIDE_PENALTY = 10


def count_overlaps(ax: Axes, box: Bbox, ignored: Iterable[Artist] = (), includes_bands: bool = True) -> int:
    """Count the lines, points, texts and bands of `ax` that meet `box`, which is in display coordinates.

    The chance line and the `ignored` artists do not count. Leaving the axes counts as several overlaps.
    """
    box = box.padded(_PADDING_POINTS * ax.figure.dpi / 72)
    count = 0 if ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) else _OUTSIDE_PENALTY
    for line in ax.lines:
        if line in ignored or isinstance(line, AxLine):
            continue
        path = line.get_transform().transform_path(line.get_path())
        is_scatter = line.get_linestyle() == "None"
        count += bool(box.count_contains(path.vertices)) if is_scatter else path.intersects_bbox(box, False)
    for collection in ax.collections:
        is_band = isinstance(collection, PolyCollection) and includes_bands and collection.get_zorder() > 0
        if is_band or isinstance(collection, LineCollection):
            paths = map(collection.get_transform().transform_path, collection.get_paths())
            count += any(path.intersects_bbox(box, is_band) for path in paths)
    return count + sum(box.overlaps(text.get_window_extent()) for text in ax.texts if text not in ignored)


def annotate_point(ax: Axes, x: float, y: float, text: str, color: object) -> None:
    """Write `text` in `color` beside the point (`x`, `y`), on the side where it covers the least."""
    annotation = ax.annotate(text, (x, y), (0, 0), textcoords="offset points", color=color, fontsize="small")
    annotation.set(in_layout=False, bbox={"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.75})
    sides = [(1, -1), (-1, 1), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (-1, -1)]

    def move_to_side(side: tuple[int, int]) -> int:
        annotation.set_position(tuple(7 * np.array(side) / np.hypot(*side)))
        annotation.set(ha=("center", "left", "right")[side[0]], va=("center", "bottom", "top")[side[1]])
        return count_overlaps(ax, annotation.get_window_extent(), [annotation], includes_bands=False)

    move_to_side(min(sides, key=move_to_side))
