"""The package's exceptions and warnings, and formatting for their messages."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import SupportsFloat

_MAX_VALUE_LENGTH = 200


class RocregError(Exception):
    """Base class of every error that rocreg raises."""


class InputError(RocregError, ValueError):
    """The formula, the data or an option cannot be used as given."""


class FitError(RocregError, ValueError):
    """The data do not determine the model: separation, collinearity or no convergence."""


class RocregWarning(UserWarning):
    """Base class of every warning that rocreg issues."""


def find_caller_frame() -> tuple[FrameType, int]:
    """Return the nearest frame outside the package, and its `stacklevel` relative to the calling function."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "rocreg":
        frame, level = frame.f_back, level + 1
    return frame, level


def issue_warning(message: str) -> None:
    """Issue a RocregWarning with `message`, attributed to the user's calling line."""
    warnings.warn(message, RocregWarning, stacklevel=find_caller_frame()[1])


def format_value(value: object) -> str:
    """Format `value` as a user would type it: 'Yes', 2, 2.5, True."""
    if isinstance(value, str):
        return repr(str(value))
    text = f"{value:.10g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _MAX_VALUE_LENGTH else text[:_MAX_VALUE_LENGTH] + " ..."


def format_values(values: Iterable[object], max_count: int = 5) -> str:
    """Format the first `max_count` of `values`, and the count of the rest."""
    items = list(values)
    text = ", ".join(format_value(value) for value in items[:max_count])
    return text if len(items) <= max_count else f"{text} and {len(items) - max_count:,} more"


def format_count(count: SupportsFloat, noun: str) -> str:
    """Format `count` with `noun`: '1 case' or '1,200 cases'."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
