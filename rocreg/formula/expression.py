"""A factor, left-hand side or baseline entry whose names are resolved."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from rocreg.errors import InputError, format_count, format_values
from rocreg.formula.binding import Binder
from rocreg.formula.cleaning import normalize_text
from rocreg.formula.columns import CategoricalArray, Column, is_column, to_categorical, to_column, to_floats
from rocreg.formula.evaluation import ColumnReference, EvaluationContext, Evaluator
from rocreg.formula.syntax import (
    SURVIVAL_FUNCTIONS,
    Call,
    Name,
    Node,
    SourceExpression,
    parse_expression,
    quote_name,
)
from rocreg.formula.table import Table
from rocreg.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Expression:
    """A column, or a function of columns. Expressions that differ only in spacing are equal."""

    label: str = field(compare=False)  # as typed, for display
    formula_text: str = field(compare=False, repr=False)  # text that parses as this one factor
    variables: tuple[str, ...] = field(compare=False, repr=False)  # the data columns that it reads
    _tree: Node = field(repr=False)
    _evaluator: Evaluator = field(compare=False, repr=False)
    _parts: tuple[Expression, ...] = field(default=(), compare=False, repr=False)
    survival_arguments: tuple[Expression, ...] = field(default=(), compare=False, repr=False)  # time, event

    @property
    def parts(self) -> tuple[Expression, ...]:
        """The arguments of a top-level cbind(), or else the expression itself."""
        return self._parts or (self,)

    def evaluate_column(self, table: Table, rows: Ints, counts: Floats | None = None) -> Column:
        """Return one column (rows,) at the indices `rows` of `table`, which are complete in `variables`.

        `counts` (rows,) weight summaries such as `median(x)`.
        """
        columns = {name: table.read_column(name) for name in self.variables}
        if isinstance(self._evaluator, ColumnReference):
            if isinstance(column := columns[self._evaluator.name], np.ndarray):
                return column[rows]  # finite already, and a panel may have thousands of markers
            columns[self._evaluator.name] = column.drop_unused_levels()  # an unused level gets no rank
        columns = {name: column[rows] for name, column in columns.items()}
        values = self.require_one_column(self.compute_values(EvaluationContext(columns, counts=counts)))
        if isinstance(values, CategoricalArray) and not (values.ordered or values.is_boolean):
            values = values.drop_unused_levels()
        return to_column(values)

    def fit_elementwise_function(self, column: Floats, counts: Floats | None) -> Callable[[Floats], Floats]:
        """Return this expression of one `column` (n,) as a function, with its summaries of `column` fixed.

        The function may return NaN or infinity. InputError is raised if a value depends on other rows.
        """
        (name,) = self.variables
        fitted = EvaluationContext({name: column}, counts=counts, require_elementwise=True, is_after_fit=True)
        self.compute_values(fitted)

        def compute_function(points: Floats) -> Floats:
            context = EvaluationContext({name: points}, fitted.state)
            return to_floats(_run_evaluator(self._evaluator, context, self.label)).ravel()

        return compute_function

    def require_one_column(self, values: Floats | CategoricalArray) -> Floats | CategoricalArray:
        if isinstance(values, CategoricalArray) or values.ndim == 1:
            return values
        if values.shape[1] > 1:
            raise InputError(f"{self.label} gives {values.shape[1]} columns, where one is needed.")
        return values[:, 0]

    def compute_values(self, context: EvaluationContext) -> Floats | CategoricalArray:
        """Return categories, or finite floats of shape (rows,) or (rows, columns)."""
        values = _run_evaluator(self._evaluator, context, self.label)
        row_count = len(context.columns[self.variables[0]])
        if not is_column(values) or np.shape(getattr(values, "codes", values))[:1] != (row_count,):
            raise InputError(f"{self.label} does not give one value for each row.")
        if isinstance(values, CategoricalArray) or values.dtype == bool:
            if isinstance(values, np.ndarray):
                values = to_categorical(self.require_one_column(values))
            values = replace(values.require_unambiguous(), name=self.label)
            is_undefined = values.codes < 0
        else:
            values = to_floats(values)
            if values.ndim > 2 or not all(values.shape[1:]):
                raise InputError(f"{self.label} does not give columns of numbers.")
            if np.isfinite(values).all():
                return values
            is_undefined = ~np.isfinite(values).reshape(row_count, -1).all(axis=1)
        if is_undefined.any():
            causes = " and ".join(
                f"{name} is {_format_distinct_values(context.columns[name][is_undefined])}"
                for name in self.variables[:3]
            )
            raise InputError(
                f"{self.label} is infinite or undefined in {format_count(is_undefined.sum(), 'row')}, where "
                f"{causes}. Correct or remove those rows, or use a transform that is defined there."
            )
        return values


def _format_distinct_values(values: Floats | CategoricalArray) -> str:
    return format_values(to_categorical(values).drop_unused_levels().levels) or "missing"


def _run_evaluator(evaluator: Evaluator, context: EvaluationContext, label: str) -> Any:
    if isinstance(evaluator, ColumnReference):
        return evaluator(context)
    try:
        with np.errstate(all="ignore"):
            return evaluator(context)
    except InputError as error:
        raise InputError(f"Cannot compute {label}: {error}") from None
    except Exception as error:  # a formula is code, and may fail in any way
        raise InputError(f"Cannot compute {label}: {error}. Check its arguments.") from error


def make_column_expression(name: str) -> Expression:
    """Return the expression for the column `name`, which may contain any characters."""
    name = normalize_text(name)
    return Expression(name, quote_name(name), (name,), Name(name), ColumnReference(name))


def bind_expression(
    source: SourceExpression, table: Table, role: str, bound_factors: Collection[Expression] = ()
) -> Expression:
    """Resolve the names in `source` against `table` and the calling code; `role` is for errors.

    Subexpressions in `bound_factors` keep the constants and functions that they were bound to.
    """
    text, tree, parts = source
    if isinstance(tree, Name):
        table.require_column(tree.text, role)
        return make_column_expression(tree.text)
    binder = Binder(table, role, {each._tree: (each._evaluator, each.variables) for each in bound_factors})
    evaluator = binder.bind_node(tree)
    if not binder.variables:
        raise InputError(f"{text}, in {role}, uses no column of the data.")
    is_call = isinstance(tree, Call) and text.startswith(f"{tree.function}(")
    bound_parts = tuple(bind_expression(part, table, role, bound_factors) for part in parts)
    formula_text = text if is_call else f"I({text})"
    return Expression(text, formula_text, tuple(binder.variables), tree, evaluator, bound_parts)


def bind_status(source: SourceExpression, table: Table, role: str) -> Expression:
    """Bind `source` as `bind_expression` does, except that it may be `Surv(time, event)`."""
    text, tree, parts = source
    if not (isinstance(tree, Call) and tree.function in SURVIVAL_FUNCTIONS and parts):
        return bind_expression(source, table, role)
    keywords = [name for name, _ in tree.keywords]
    if (len(parts) == 3 and "type" not in keywords) or "time2" in keywords:
        raise InputError(
            f"{text} has delayed entry or intervals, which are not supported. Give each subject one row, and "
            "measure time from the marker's measurement: Surv(stop - start, event)."
        )
    if len(parts) != 2 or not set(keywords) <= {"time", "event"}:
        raise InputError(f"{text} must have two arguments and no others: Surv(time, event).")
    named = dict(tree.keywords)
    trees = iter(tree.arguments)
    by_tree = {part.tree: bind_expression(part, table, role) for part in parts}
    time, event = (by_tree[named[name] if name in named else next(trees)] for name in ("time", "event"))
    variables = tuple(dict.fromkeys(time.variables + event.variables))
    return Expression(text, text, variables, tree, event._evaluator, survival_arguments=(time, event))


def parse_status(text: str, table: Table, role: str) -> Expression:
    """Return `text`, which may be `Surv(time, event)`, bound to `table`; `role` is for errors."""
    return bind_status(parse_expression(text), table, role)


def _evaluate_compiled(evaluator: Evaluator, text: str, argument: str, at: Floats) -> Floats:
    at = np.asarray(at, float)
    context, values = EvaluationContext({argument: at.ravel()}, is_after_fit=True), np.empty(at.size)
    values[:] = to_floats(_run_evaluator(evaluator, context, text))
    return values.reshape(at.shape)


def compile_function(text: str, argument: str, is_user_specified: bool = True) -> Callable[[Floats], Floats]:
    """Compile `text`, an expression in `argument`, into a picklable function of arrays of any shape.

    `is_user_specified` is whether the user wrote `text`; if so, their functions override built-in ones.
    Infinite values, such as that of qnorm(t) at 0, are returned with no warning.
    """
    if not isinstance(text, str):
        raise InputError(
            f"An expression in {argument} must be text, such as 'log({argument})', not {text!r}."
        )
    probe = EvaluationContext({argument: np.linspace(0.05, 0.95, 19)}, require_elementwise=True)
    table = Table(probe.columns) if is_user_specified else Table(probe.columns).make_internal_view()
    evaluator = Binder(table, f"{text!r}, an expression in {argument}").bind_node(parse_expression(text).tree)
    values = _run_evaluator(evaluator, probe, text)
    if probe.state:
        raise InputError(
            f"{text} would compute knots, levels or a centre from the values of {argument}. "
            f"Use fixed functions, such as qnorm({argument}) or {argument}^2."
        )
    is_boolean = isinstance(values, CategoricalArray) and values.is_boolean
    if not (is_boolean or isinstance(values, int | float) or getattr(values, "shape", None) == (19,)):
        raise InputError(f"{text} must give one number for each value of {argument}.")
    return partial(_evaluate_compiled, evaluator, text, argument)
