"""The points that `plot(cutoffs=)` marks on curves."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rocreg.curves.criteria import FIXED_OBJECTIVES
from rocreg.curves.empirical.cutoffs import orient_cutoff
from rocreg.curves.thresholds import ModelThresholdSource, ThresholdRequest, build_threshold_table
from rocreg.data.marker import Marker
from rocreg.errors import InputError, format_value, format_values

_MAX_CUTOFFS = 20


class CutoffMark(NamedTuple):
    fpr: float
    tpr: float
    text: str


def list_cutoffs(cutoffs: object, marker: str, markers: Sequence[str]) -> list[object]:
    """Return the entries for `marker`, one of the plotted `markers`, in `cutoffs`: one, a list or a dict."""
    if isinstance(cutoffs, Mapping):
        if unknown := [name for name in cutoffs if name not in markers]:
            raise InputError(
                f"cutoffs= names {format_values(unknown)}, but the plotted markers are "
                f"{format_values(markers, 12)}."
            )
        return list_cutoffs(cutoffs.get(marker), marker, [marker])
    if cutoffs is None:
        return []
    entries = list(cutoffs) if pd.api.types.is_list_like(cutoffs) else [cutoffs]  # type: ignore[call-overload]
    if len(entries) > _MAX_CUTOFFS:
        raise InputError(f"cutoffs= takes at most {_MAX_CUTOFFS} values for a curve, not {len(entries):,}.")
    if len(markers) > 1 and (values := [entry for entry in entries if not is_criterion(entry)]):
        raise InputError(
            "Markers have their own units, so give cutoffs= by name, as in "
            f"{{{format_value(marker)}: {format_value(values[0])}}}."
        )
    return entries


def is_criterion(cutoff: object) -> bool:
    return isinstance(cutoff, str) and cutoff in FIXED_OBJECTIVES


def format_mark_text(marker: Marker, threshold: float, digits: int = 6, is_empirical: bool = False) -> str:
    """Format the rule for the oriented `threshold` of `marker`, in its column's units if those exist.

    It has that many significant `digits` or, if `is_empirical`, enough to keep the same rows positive.
    """
    (label,) = marker.build_level_column(np.array([threshold])).get("level", [None])
    name, sign, value, oriented = "", marker.sign, marker.sign * threshold + 0.0, marker.values
    if marker.transform and (inverse := marker.transform.inverse):
        name, sign = f"{marker.transform.column_name} ", inverse.sign
        value, digits = inverse.invert_thresholds(np.array([threshold]))[0], min(digits, 4)
        oriented = sign * marker.transform.column
    while label is None:
        text = np.format_float_positional(value, digits, fractional=False, trim="-")
        if not is_empirical or np.array_equal(oriented >= sign * float(text), oriented >= sign * value):
            label = text
        digits += 1
    return f"{name}{'\N{GREATER-THAN OR EQUAL TO}' if sign > 0 else '\N{LESS-THAN OR EQUAL TO}'} {label}"


def locate_model_cutoffs(
    curves: ModelThresholdSource, marker: Marker, cutoffs: object
) -> list[list[CutoffMark]]:
    """Return the marks on each of a model's `curves`, for `cutoffs` of `marker`: values or criteria."""
    marks: list[list[CutoffMark]] = [[] for _ in range(len(curves.rows))]
    for cutoff in list_cutoffs(cutoffs, marker.label, [marker.label]):
        if is_criterion(cutoff):
            request = ThresholdRequest.from_keywords(None, None, cutoff, 0.05)
            table = build_threshold_table(curves, request, marker)
            tpr, fpr = table.sensitivity.to_numpy(), 1 - table.specificity.to_numpy()
            texts = [format_mark_text(marker, marker.sign * value, 3) for value in table.estimate]
        else:
            threshold = orient_cutoff(marker, cutoff)
            (tpr, fpr), texts = curves.compute_cutoff_rates(threshold), [format_mark_text(marker, threshold)]
        for row, row_marks in enumerate(marks):
            row_marks.append(CutoffMark(fpr[row], tpr[row], texts[row % len(texts)]))
    return marks


def average_marks(by_fit: Sequence[list[list[CutoffMark]]]) -> list[list[CutoffMark]]:
    """Return the mean position of each curve's marks over several fits, which must agree on the cut-offs."""

    def average_mark(marks: tuple[CutoffMark, ...]) -> CutoffMark:
        if len({mark.text for mark in marks}) > 1:
            raise InputError(
                "The best cut-off differs between the data sets. Give cutoffs= the value from threshold()."
            )
        fpr, tpr = np.mean([mark[:2] for mark in marks], axis=0)
        return CutoffMark(fpr, tpr, marks[0].text)

    return [list(map(average_mark, zip(*curve, strict=True))) for curve in zip(*by_fit, strict=True)]
