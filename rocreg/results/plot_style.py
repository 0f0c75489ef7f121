"""The keywords `colors=`, `labels=` and `fpr_range=` of plots."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd
lazy from matplotlib.colors import is_color_like

from rocreg.data.options import read_rate_range
from rocreg.errors import InputError, format_count, format_value, format_values

type Color = str | tuple[float, ...]
type Colors = Color | Sequence[Color] | Mapping[str, Color] | None
type Labels = str | Sequence[str] | Mapping[str, str] | None


class CurveName(NamedTuple):
    text: str
    marker: str = ""  # the start of `text`, if it names a marker with several curves


@dataclass(frozen=True)
class PlotStyle:
    """`colors` and `labels` hold an entry for each curve in order, or a mapping by default name or marker."""

    colors: Any = None
    labels: Any = None
    fpr_range: tuple[float, float] = (0.0, 1.0)  # of the horizontal axis

    @classmethod
    def from_keywords(cls, colors: Colors, labels: Labels, fpr_range: object = None) -> Self:
        return cls(colors, labels, (0, 1) if fpr_range is None else read_rate_range("fpr_range", fpr_range))

    def resolve_colors(self, names: Sequence[CurveName]) -> list[Color | None]:
        """Return the colour of each of `names`, or None for the default. One colour applies to all."""
        is_single = isinstance(self.colors, str | tuple) and is_color_like(self.colors)
        colors = [self.colors] * len(names) if is_single else self.colors
        resolved = [color for color, _ in _match_entries("colors", colors, names)]
        for color in resolved:
            if color is not None and not is_color_like(color):
                raise InputError(
                    f"colors= has {format_value(color)}, which is not a matplotlib colour such as 'navy' or "
                    "'#0072B2'."
                )
        return resolved

    def resolve_labels(self, names: Sequence[CurveName]) -> list[str]:
        """Return the label of each of `names`. A marker's label replaces only that part of a name."""
        return [
            name.text if label is None else f"{label}{name.text.removeprefix(key)}"
            for name, (label, key) in zip(names, _match_entries("labels", self.labels, names), strict=True)
        ]

    def clip_range(self, fitted_range: tuple[float, float]) -> tuple[float, float]:
        """Return the visible part of `fitted_range`, the false-positive rates at which curves are defined."""
        low, high = max(self.fpr_range[0], fitted_range[0]), min(self.fpr_range[1], fitted_range[1])
        if low >= high:
            raise InputError(
                f"fpr_range={self.fpr_range} is outside the false-positive rates that the curve was fitted "
                f"for, {fitted_range[0]:g} to {fitted_range[1]:g}."
            )
        return low, high


def _match_entries(keyword: str, entries: object, names: Sequence[CurveName]) -> list[tuple[Any, str]]:
    """Return each name's entry in `entries`, the argument `keyword`, or None, with the key that matched."""
    if entries is None or isinstance(entries, Mapping):
        mapping = entries or {}
        known = dict.fromkeys(key for name in names for key in (name.marker, name.text) if key)
        if unknown := [key for key in mapping if key not in known]:
            raise InputError(
                f"{keyword}= names {format_values(unknown)}, but the curves are "
                f"{format_values(known, 12) or 'unnamed'}. A list in the curves' order works too."
            )
        keys = [name.text if name.text in mapping else name.marker for name in names]
        return [(mapping.get(key), key) for key in keys]
    values = (
        list(entries) if isinstance(entries, Iterable) and pd.api.types.is_list_like(entries) else [entries]
    )
    # A palette may be longer than the plot needs.
    if len(values) < len(names) or (keyword == "labels" and len(values) > len(names)):
        if keyword == "colors" and len(values) == 1 and not is_color_like(values[0]):
            return [(values[0], "")] * len(names)
        raise InputError(
            f"{keyword}= has {format_count(len(values), 'value')} for {format_count(len(names), 'curve')}. "
            "Give one for each curve, or a dict by name."
        )
    return [(value, name.text) for value, name in zip(values, names, strict=False)]
