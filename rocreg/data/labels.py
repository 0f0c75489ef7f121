"""Match and list the values of a status or event column."""

from collections.abc import Sequence

import numpy as np

from rocreg.errors import format_value
from rocreg.numerics.arrays import Ints

_MAX_LISTED_VALUES = 6


def find_label_index(values: Sequence[object], expected: object) -> int | None:
    """Return the index of the first of `values` that equals `expected`; 1 matches 1.0, True and '1'."""
    return next((index for index, value in enumerate(values) if _is_same_label(value, expected)), None)


def _is_same_label(value: object, expected: object) -> bool:
    texts = [item.strip() if isinstance(item, str) else format_value(item) for item in (value, expected)]
    return texts[0] == texts[1] or (value == expected) is True or (value == expected) is np.True_


def format_value_counts(values: Sequence[object], codes: Ints) -> str:
    """List the most frequent of `values` with their row counts; `codes` (n,) index them."""
    row_counts = np.bincount(codes)
    most_frequent = np.argsort(-row_counts, kind="stable")[:_MAX_LISTED_VALUES].tolist()
    text = ", ".join(f"{format_value(values[k])} ({row_counts[k]:,})" for k in most_frequent)
    return f"{text} ..." if len(values) > _MAX_LISTED_VALUES else text
