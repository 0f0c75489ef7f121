"""Detect conventional codes for a missing value, which would otherwise be analysed as data."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from rocreg.errors import InputError, format_count, format_values
from rocreg.formula.syntax import quote_name
from rocreg.numerics.arrays import Floats

_MISSING_LABELS = {".", "?", "-", "--", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null"}
_POSITIVE_RESULT = re.compile(r"\++|\+/-|±")
# 99, 998, 9997, 999.9, 777, 88 and the like, with either sign; and -1, -7, -8, -9.
_NUMERIC_CODE = re.compile(r"-?(9+[789]|9{2,}\.9+|7{2,}|8{2,})|-[1789]")
_MIN_GAP = 5  # so that -1 is an ordinary value in -1, 0, 0.5, 1
_GAP_MULTIPLIERS = 2, 20  # of the tail's length: for a short tail, and for the longest


def find_missing_labels(levels: Iterable[object]) -> list[str]:
    """Return the `levels` that conventionally mean a missing value. Beside "+", "-" is a test result."""
    texts = [level for level in levels if isinstance(level, str)]
    matches = [text for text in texts if text.lower() in _MISSING_LABELS]
    if "-" in matches and any(map(_POSITIVE_RESULT.fullmatch, texts)):
        matches = [text for text in matches if text not in ("-", "--")]
    return matches


def _is_numeric_code(value: float) -> bool:
    return bool(_NUMERIC_CODE.fullmatch(f"{value:.15g}"))


def _is_outlying(code: float, observed: Floats, values: Floats) -> bool:
    """Return whether `code` is far beyond the sorted distinct `observed` of the column `values`."""
    if code < 0 <= observed[0]:  # the sign is evidence too, so a smaller gap suffices
        return observed[0] - code > max(_MIN_GAP, np.quantile(observed, 0.25, method="higher") - observed[0])
    if code < observed[0]:
        code, observed, values = -code, -observed[::-1], -values
    gap, tail_length = code - observed[-1], observed[-1] - observed[(len(observed) - 1) // 2]
    if gap <= _MIN_GAP:
        return False
    positive = values[(values > 0) & (values <= observed[-1])]
    tail_ratio = observed[-1] / np.median(positive) if len(positive) else 1
    return gap > tail_length * np.clip(tail_ratio, *_GAP_MULTIPLIERS)


def find_numeric_codes(values: Floats) -> list[float]:
    """Return the conventional codes in `values` (rows,) that are far from all its other values."""
    if not len(values) or not any(_is_numeric_code(float(end.reduce(values))) for end in (np.fmin, np.fmax)):
        return []
    distinct = pd.unique(values)
    distinct = np.sort(distinct[~np.isnan(distinct)])
    start, stop = 0, len(distinct)
    while stop > start and distinct[stop - 1] > 0 and _is_numeric_code(distinct[stop - 1]):
        stop -= 1
    while start < stop and distinct[start] < 0 and _is_numeric_code(distinct[start]):
        start += 1
    if stop - start < 2:
        return []
    # A candidate that is near the other values is one of them when the next candidate is tested.
    while stop < len(distinct) and not _is_outlying(distinct[stop], distinct[start:stop], values):
        stop += 1
    while start > 0 and not _is_outlying(distinct[start - 1], distinct[start:stop], values):
        start -= 1
    return [*distinct[:start].tolist(), *distinct[stop:].tolist()]


def require_no_numeric_codes(name: str, values: Floats) -> None:
    """Raise InputError if the column `name`, with `values` (rows,), has a numeric missing-value code."""
    if codes := find_numeric_codes(values):
        is_code = np.isin(values, codes)
        observed = values[~is_code]
        raise InputError(
            f"{name} is {format_values(codes)} in {format_count(is_code.sum(), 'row')}, far from its other "
            f"values ({np.nanmin(observed):.4g} to {np.nanmax(observed):.4g}), which looks like a code for a "
            "missing value. To drop those rows, set them to NaN: "
            f"data[{name!r}].replace([{format_values(codes, 20)}], np.nan). If the values are real, write "
            f"I({quote_name(name)}) instead of {quote_name(name)}."
        )
