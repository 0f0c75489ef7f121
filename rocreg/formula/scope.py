"""Resolve names in the calling code, and capture their values so that update() refits the same model."""

import inspect
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from functools import reduce
from types import CodeType, FrameType, LazyImportType
from typing import Any

import numpy as np
import pandas as pd

from rocreg.errors import InputError, find_caller_frame
from rocreg.formula.evaluation import UserFunctionCall, make_picklable

ABSENT = sentinel("ABSENT")
_DEFAULTS = {"np": np, "pi": np.pi, "T": True, "F": False} | {t.__name__: t for t in (int, float, str, bool)}
_MUTABLE_TYPES = (list, set, dict, np.ndarray, pd.Series)


@dataclass
class CapturedNames:
    """The values that the formulas of one call resolved in the calling code."""

    values: dict[tuple[str, str], Any] = field(default_factory=dict)  # by kind and name
    user_calls: list[UserFunctionCall] = field(default_factory=list)

    def __reduce__(self) -> tuple[Any, ...]:
        return CapturedNames, (make_picklable(self.values), self.user_calls)


@dataclass(frozen=True)
class _Inheritance:
    """The captures of an earlier fit, and the names in the text that update() retains and is given."""

    values: dict[tuple[str, str], Any]
    retained_names: Set[str]
    new_names: Set[str]


_NO_INHERITANCE = _Inheritance({}, frozenset(), frozenset())
_pending_inheritance = ContextVar("pending_inheritance", default=_NO_INHERITANCE)
_active_call: ContextVar[tuple[CapturedNames, _Inheritance]] = ContextVar("active_call")


@contextmanager
def capture_names() -> Iterator[CapturedNames]:
    """Record every name that formulas resolve in the calling code, for the duration of one model call."""
    captured = CapturedNames()
    with _active_call.set((captured, _pending_inheritance.get())), _pending_inheritance.set(_NO_INHERITANCE):
        yield captured


@contextmanager
def inherit_names(captured: CapturedNames, retained_names: Set[str], new_names: Set[str]) -> Iterator[None]:
    """Make the next model call resolve `retained_names` from `captured`, and `new_names` in its caller."""
    for user_call in captured.user_calls:
        if user_call.name in retained_names:
            user_call.require_reproducible()
    with _pending_inheritance.set(_Inheritance(captured.values, retained_names, new_names)):
        yield


def _is_same_value(first: Any, second: Any) -> bool:
    if isinstance(first, _MUTABLE_TYPES) or isinstance(second, _MUTABLE_TYPES):
        return pd.Series(list(np.ravel(first))).equals(pd.Series(list(np.ravel(second))))
    return first is second or bool(np.all(first == second))


def _get_nested_attribute(owner: Any, names: list[str]) -> Any:
    return reduce(lambda value, name: getattr(value, name, ABSENT), names, owner)


def _find_enclosing_code(outer: CodeType, inner: CodeType) -> list[CodeType]:
    """Return the code objects from `outer` down to the one that defines `inner`; empty if none does."""
    for constant in outer.co_consts:
        if constant is inner:
            return [outer]
        if isinstance(constant, CodeType) and (path := _find_enclosing_code(constant, inner)):
            return [outer, *path]
    return []


def _find_enclosing_functions(frame: FrameType) -> list[CodeType]:
    """Return the functions in whose bodies the code of `frame` is defined, running or not."""
    code = frame.f_code
    outermost_name, separator, _ = code.co_qualname.partition(".<locals>.")
    if not separator:
        return []
    head, *attributes = outermost_name.split(".")
    outermost = _get_nested_attribute(frame.f_globals.get(head), attributes)
    candidates = [getattr(inspect.unwrap(outermost), "__code__", code)]
    while frame.f_back:
        frame = frame.f_back
        if frame.f_code.co_filename == code.co_filename:
            candidates.append(frame.f_code)
    path = max((_find_enclosing_code(candidate, code) for candidate in candidates), key=len)
    return [each for each in path if each.co_flags & inspect.CO_NEWLOCALS]


class Scope:
    """The names that are visible at the user's calling line."""

    def __init__(self) -> None:
        frame, _ = find_caller_frame()
        self.local_names, self.global_names = dict(frame.f_locals), frame.f_globals
        self._enclosing_functions = _find_enclosing_functions(frame)
        self.captured, self._inheritance = _active_call.get((CapturedNames(), _NO_INHERITANCE))

    def find_value(self, name: str) -> Any:
        """Return the constant or vector `name`, such as `cutoff` or `np.pi`; ABSENT if there is none."""
        return self.resolve_name("value", name, lambda: self._look_up(name))

    def find_function(self, name: str, is_built_in: bool) -> Any:
        """Return the function `name`, or ABSENT. Only the caller's own definition overrides a built-in."""

        def look_up_function() -> Any:
            function = self._look_up(name, definitions_only=is_built_in)
            is_imported = getattr(function, "__module__", "") != self.global_names.get("__name__")
            return ABSENT if not callable(function) or (is_built_in and is_imported) else function

        return self.resolve_name("function", name, look_up_function)

    def resolve_name(self, kind: str, name: str, look_up: Callable[[], Any]) -> Any:
        """Return and capture the value of `name`: an earlier fit's in update(), or else `look_up()`."""
        key, inheritance = (kind, name), self._inheritance
        if key not in inheritance.values:
            value = look_up()
        elif name not in inheritance.new_names or (value := look_up()) is ABSENT:
            value = inheritance.values[key]
        elif name in inheritance.retained_names and not _is_same_value(value, inheritance.values[key]):
            raise InputError(
                f"{name} is in the original call and in the arguments of update(), and its value has changed "
                "since the fit. Use another name for the new value, or write the whole call again."
            )
        self.captured.values[key] = deepcopy(value) if isinstance(value, _MUTABLE_TYPES) else value
        return value

    def _look_up(self, name: str, definitions_only: bool = False) -> Any:
        head, *attributes = name.split(".")
        if head in self.local_names:
            value = self.local_names[head]
        else:
            value = self.global_names.get(head, _DEFAULTS.get(head, ABSENT))
            if value is not np:
                self._require_not_enclosed(head, definitions_only)
        if isinstance(value, LazyImportType):
            value = value.resolve()
        return _get_nested_attribute(value, attributes)

    def _require_not_enclosed(self, name: str, definitions_only: bool) -> None:
        """Python passes a variable to an inner function only if its code, not a string, refers to it."""
        for code in self._enclosing_functions:
            definitions = [each.co_name for each in code.co_consts if isinstance(each, CodeType)]
            if name in (definitions if definitions_only else code.co_varnames + code.co_cellvars):
                raise InputError(
                    f"{name} is a variable of the enclosing function {code.co_name}(), which a formula in an "
                    f"inner function cannot read. Make it a parameter of the inner function, as in "
                    f"lambda {name}={name}: ..., or write its value into the formula."
                )
