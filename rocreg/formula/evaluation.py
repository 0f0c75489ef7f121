"""Evaluators for expressions. State that is computed from the fitted rows is reused on new data."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from inspect import isfunction
from typing import Any

import numpy as np
import pandas as pd
lazy from joblib import wrap_non_picklable_objects

from rocreg.errors import InputError
from rocreg.formula.arguments import expand_counts
from rocreg.formula.cleaning import clean_column
from rocreg.formula.columns import CategoricalArray, is_column, to_column
from rocreg.numerics.arrays import Floats

Evaluator = Callable[["EvaluationContext"], Any]


@dataclass
class EvaluationContext:
    """The rows to evaluate. Columns are arrays or CategoricalArray; constants are scalars and lists."""

    columns: Mapping[str, Any]
    state: dict[FunctionCall, Any] = field(default_factory=dict)
    counts: Floats | None = None
    require_elementwise: bool = False  # whether to check that a row's value is independent of other rows
    is_after_fit: bool = False  # whether a user's function must first reproduce its values in the fit


def make_picklable(value: Any) -> Any:
    """Wrap `value`, which may be or hold a lambda, so that it unpickles as itself."""
    return wrap_non_picklable_objects(value, keep_wrapper=False)


def to_constant(value: Any) -> Any:
    if isinstance(value, tuple | range | set | frozenset | list):
        return [to_constant(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


@dataclass(frozen=True)
class ColumnReference:
    name: str

    def __call__(self, context: EvaluationContext) -> Any:
        return context.columns[self.name]


@dataclass(frozen=True, eq=False)
class Constant:
    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return Constant, (make_picklable(self.value) if isfunction(self.value) else self.value,)

    def __call__(self, context: EvaluationContext) -> Any:
        return self.value


@dataclass(frozen=True, eq=False)
class FunctionCall:
    """Call a stateless function."""

    name: str  # as typed
    function: Callable[..., Any]
    arguments: tuple[Evaluator, ...]
    keywords: dict[str, Evaluator]

    def evaluate_operands(
        self, context: EvaluationContext, start: int = 0
    ) -> tuple[list[Any], dict[str, Any]]:
        arguments = [evaluator(context) for evaluator in self.arguments[start:]]
        return arguments, {key: evaluator(context) for key, evaluator in self.keywords.items()}

    def call_function(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Call the built-in `function`; an error names it as typed, and no internal function or type."""
        try:
            return self.function(*arguments, **keywords)
        except (TypeError, AttributeError) as error:
            if mismatch := re.match(r"[\w.<>]+\(\) ((?:got|missing) .*)", str(error)):
                raise InputError(f"{self.name}() {mismatch[1].partition('. ')[0]}.") from None
            raise InputError(f"{self.name}() has the wrong number or type of arguments.") from error

    def __call__(self, context: EvaluationContext) -> Any:
        arguments, keywords = self.evaluate_operands(context)
        return self.call_function(*arguments, **keywords)


class ElementwiseCall(FunctionCall):
    """Call an elementwise function or operator. Unlike R, it never recycles a list along the rows."""

    def __call__(self, context: EvaluationContext) -> Any:
        arguments, keywords = self.evaluate_operands(context)
        operands = [*arguments, *keywords.values()]
        if not any(map(is_column, operands)):
            return to_constant(self.call_function(*arguments, **keywords))
        if any(isinstance(each, list) for each in operands):
            raise InputError(
                "it pairs a column with a list of values. To test for any of them use %in%; "
                "if the list is a variable, make it a column of the data."
            )
        if len({each.ndim for each in arguments if isinstance(each, np.ndarray)}) > 1:
            arguments = [x[:, None] if is_column(x) and np.ndim(x) == 1 else x for x in arguments]
        return self.call_function(*arguments, **keywords)


class SummaryCall(FunctionCall):
    """Call a summary such as mean(), on the fitted rows only."""

    def __call__(self, context: EvaluationContext) -> Any:
        if self not in context.state:
            arguments, keywords = self.evaluate_operands(context)
            counts = context.counts if any(map(is_column, arguments)) else None
            context.state[self] = to_constant(self.call_function(counts, *arguments, **keywords))
        return context.state[self]


class StatefulTransform(FunctionCall):
    """Fit a transform such as ns() once, and apply it to the first argument."""

    def __call__(self, context: EvaluationContext) -> Any:
        x = self.arguments[0](context) if self.arguments else None
        if not is_column(x) or (isinstance(x, np.ndarray) and x.ndim > 1):
            raise InputError("its first argument must be one column.")
        if self not in context.state:
            options, keywords = self.evaluate_operands(context, start=1)
            if any(map(is_column, [*options, *keywords.values()])):
                raise InputError("only its first argument can be a column.")
            context.state[self] = self.call_function(context.counts, x, *options, **keywords)
        return context.state[self](x)


@dataclass(frozen=True, eq=False)
class UserFunctionCall(FunctionCall):
    """Call the user's or a library's function, on Series as patsy would."""

    first_call: dict[str, Any] = field(default_factory=dict)  # its arguments, keywords and result

    def __reduce__(self) -> tuple[Any, ...]:
        function, first_call = make_picklable(self.function), make_picklable(self.first_call)
        return UserFunctionCall, (self.name, function, self.arguments, self.keywords, first_call)

    def _call_on_rows(self, arguments: list[Any], keywords: dict[str, Any], rows: Any = slice(None)) -> Any:
        options = {key: _to_pandas(value, rows) for key, value in keywords.items()}
        return self.function(*(_to_pandas(value, rows) for value in arguments), **options)

    def require_reproducible(self) -> None:
        """Raise InputError unless the function still returns what it returned in the fit."""
        if not self.first_call:
            return
        message = (
            f"{self.name}() no longer returns the values that it returned in the fit; a variable that it "
            "reads may have changed. Restore that variable, or fit the model again."
        )
        try:
            with np.errstate(all="ignore"):
                result = self._call_on_rows(self.first_call["arguments"], self.first_call["keywords"])
        except Exception as error:  # a user's function may raise anything
            raise InputError(message) from error
        if not _are_close(np.asarray(result), self.first_call["result"], tolerance=1e-12):
            raise InputError(message)

    def __call__(self, context: EvaluationContext) -> Any:
        if self in context.state:
            return context.state[self]
        if context.is_after_fit:
            self.require_reproducible()
        arguments, keywords = self.evaluate_operands(context)
        call = partial(self._call_on_rows, arguments, keywords)
        result = call()
        if not self.first_call:
            self.first_call.update(arguments=arguments, keywords=keywords, result=np.array(result))
        row_count = next((len(each) for each in (*arguments, *keywords.values()) if is_column(each)), None)
        if row_count is None:
            return to_constant(result)
        has_row_shape = np.shape(result)[:1] == (row_count,)
        if context.require_elementwise or not has_row_shape:
            # A summary such as np.mean() has the same shape whatever the number of rows.
            rows = np.linspace(row_count - 1, 0, min(50, (row_count + 1) // 2)).astype(int)
            subset_result = call(rows)
            if np.shape(subset_result) == np.shape(result) and (row_count > 1 or not np.ndim(result)):
                if context.counts is not None:
                    result = call(expand_counts(context.counts, "Summarise by mean(), sd() or quantile()."))
                context.state[self] = to_constant(result)
                return context.state[self]
            if not has_row_shape or not _are_close(np.asarray(result)[rows], np.asarray(subset_result)):
                raise InputError(
                    "a row's value depends on the other rows, so it could not be computed for new data. "
                    "Make it a column beforehand, or use scale(), cut() or quantile()."
                )
        is_categorical = isinstance(getattr(result, "dtype", None), pd.CategoricalDtype)
        values = pd.Categorical(result) if is_categorical else np.asarray(result)
        return values.astype(float) if values.ndim > 1 else clean_column(values, "the result")


def _to_pandas(value: Any, indices: Any) -> Any:
    if isinstance(value, CategoricalArray):
        column = pd.Series(to_column(value.require_unambiguous()[indices]))
        return column if value.declared else column.astype(bool if value.is_boolean else object)
    if isinstance(value, np.ndarray):
        return pd.Series(value[indices], copy=True) if value.ndim == 1 else value[indices].copy()
    return value


def _are_close(first: Any, second: Any, tolerance: float = 1e-6) -> bool:
    if first.shape == second.shape and first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, rtol=tolerance, atol=0, equal_nan=True)
    return np.array_equal(first, second) or np.array_equal(first.astype(str), second.astype(str))


def call_method(name: str, receiver: Any, /, *arguments: Any, **keywords: Any) -> Any:
    return getattr(receiver, name)(*arguments, **keywords)
