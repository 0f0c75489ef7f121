"""Validate the arguments of built-in formula functions."""

from typing import Any

import numpy as np

from rocreg.errors import InputError
from rocreg.formula.columns import to_floats
from rocreg.limits import MAX_EXPANDED_ROWS, MAX_FUNCTION_COLUMNS
from rocreg.numerics.arrays import Floats, Ints


def require_vector(x: Any) -> Floats:
    """Return `x` as finite floats of shape (rows,), or raise InputError."""
    values = to_floats(x)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError("its argument must be one column of finite numbers; look for a log of zero or less.")
    return values


def require_integer(value: Any, name: str, minimum: int, maximum: int = MAX_FUNCTION_COLUMNS) -> int:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or value not in range(minimum, maximum + 1):
        raise InputError(f"{name} must be a whole number from {minimum} to {maximum}.")
    return int(value)


def expand_counts(counts: Floats, remedy: str) -> Ints:
    """Return each row's index repeated `counts` (rows,) times; `remedy` is for the size limit's error."""
    if counts.sum() > MAX_EXPANDED_ROWS:
        raise InputError(f"it takes counts that total at most {MAX_EXPANDED_ROWS // 10**6} million. {remedy}")
    return np.repeat(np.arange(len(counts)), np.rint(counts).astype(int))
