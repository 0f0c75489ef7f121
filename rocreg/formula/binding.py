"""Resolve each name in an expression to a column, a built-in function or a name in the calling code."""

import builtins
import difflib
import inspect
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from rocreg.errors import InputError, format_value
from rocreg.formula import splines, summaries, transforms
from rocreg.formula.cleaning import normalize_text
from rocreg.formula.contrasts import CONTRASTS
from rocreg.formula.conversion import is_vector
from rocreg.formula.evaluation import (
    ColumnReference,
    Constant,
    ElementwiseCall,
    Evaluator,
    FunctionCall,
    StatefulTransform,
    SummaryCall,
    UserFunctionCall,
    call_method,
    to_constant,
)
from rocreg.formula.factors import FACTOR_FUNCTIONS, fit_cut
from rocreg.formula.operators import ELEMENTWISE_FUNCTIONS, LIST_FUNCTIONS, apply_ufunc
from rocreg.formula.scope import ABSENT
from rocreg.formula.syntax import RESERVED_WORDS, SURVIVAL_FUNCTIONS, Call, Literal, Name, Node
from rocreg.formula.table import Table

_STATEFUL_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **FACTOR_FUNCTIONS,
    "cut": fit_cut,
    "scale": transforms.fit_scale,
    "center": transforms.fit_center,
    "standardize": transforms.fit_standardize,
    "poly": transforms.fit_polynomial,
    "ns": splines.fit_natural_spline,
    "bs": splines.fit_b_spline,
    **{name: partial(splines.fit_cubic_regression_spline, name) for name in ("cr", "cc")},
}
FUNCTIONS: dict[str, tuple[type[FunctionCall], Callable[..., Any]]] = {
    **{name: (ElementwiseCall, function) for name, function in ELEMENTWISE_FUNCTIONS.items()},
    **{name: (FunctionCall, function) for name, function in (LIST_FUNCTIONS | CONTRASTS).items()},
    **{name: (SummaryCall, function) for name, function in summaries.SUMMARY_FUNCTIONS.items()},
    **{name: (StatefulTransform, function) for name, function in _STATEFUL_FUNCTIONS.items()},
}
_R_PACKAGE_PREFIX = re.compile(r"^(base|stats|splines)::")
_TEXT_CONVERTERS = {*FACTOR_FUNCTIONS, "as.numeric", "as.double", "as.integer", "as.character"}
_VERBATIM_FUNCTIONS = {"I", "factor", "as.factor", "C", "relevel"}  # their argument may have a code like 99
_UNSUPPORTED_FUNCTIONS = {
    "offset": "offsets are not supported. Enter the variable as a term, or subtract it from the marker.",
    **dict.fromkeys(["s", "te", "lo", "pspline", "rcs"], "write a smooth term as ns(x, df=3)."),
    **dict.fromkeys(["cluster", "Error"], "name the independent units with the cluster= option."),
    **dict.fromkeys(["strata", "interaction"], "cross categories with : or *, as in sex:site."),
    **dict.fromkeys(
        SURVIVAL_FUNCTIONS,
        'it is a status, as in roc("Surv(time, event) ~ marker", data, horizon=5) or rocglm("marker ~ age", '
        'data, status="Surv(time, event)", horizon=5).',
    ),
}
_MISSINGNESS_FUNCTION = re.compile(r"is\.na|(.*\.)?(isna|isnan|isnull|notna|notnull|fillna|nan_to_num|addNA)")

type BoundExpressions = dict[Node, tuple[Evaluator, tuple[str, ...]]]  # with the columns that each reads


def _expand_contrasts_name(node: Node) -> Node:
    """Rewrite R's C(f, sum) and C(f, "contr.sum") as C(f, contr.sum)."""
    match node:
        case Name(text, False) | Literal(str(text)):
            full_name = "contr." + _R_PACKAGE_PREFIX.sub("", text).removeprefix("contr.")
            return Name(full_name) if full_name in CONTRASTS else node
    return node


@cache
def _match_parameter(keyword: str, function_name: str) -> str:
    """Return the parameter that `keyword` names or, as in R, abbreviates: length for length.out."""
    keyword = keyword.replace(".", "_").lower()
    parameters = inspect.signature(FUNCTIONS[function_name][1]).parameters.values()
    names = (each.name for each in parameters if each.kind is not each.VAR_KEYWORD)
    matches = [name for name in names if name.startswith(keyword) and name != "counts"]
    return matches[0] if len(matches) == 1 else keyword


class Binder:
    """Converts one expression's syntax tree to evaluators, and records the columns that it reads."""

    def __init__(self, table: Table, role: str, bound: BoundExpressions | None = None) -> None:
        self.table, self.role, self.bound = table, role, bound
        self.variables: dict[str, None] = {}

    def bind_column(self, name: str) -> ColumnReference:
        self.table.require_column(name, self.role)
        self.variables[normalize_text(name)] = None
        return ColumnReference(normalize_text(name))

    def bind_node(self, node: Node) -> Evaluator:
        if isinstance(node, Literal):
            return Constant(node.value)
        if self.bound and node in self.bound:
            evaluator, variables = self.bound[node]
            self.variables |= dict.fromkeys(variables)
            return evaluator
        return self._bind_name(node) if isinstance(node, Name) else self._bind_call(node)

    def _bind_name(self, node: Name) -> Evaluator:
        name, table = node.text, self.table
        if table.has_data and name in table:
            return self.bind_column(name)
        if name in RESERVED_WORDS and not node.quoted:
            return Constant(RESERVED_WORDS[name])
        value: Any = CONTRASTS.get(name) or table.scope.find_value(name)
        if is_vector(value):
            has_row_length = len(value) == table.row_count
            # Without data, a vector of another length is a constant, such as a list of knots.
            is_variable = has_row_length or not self.variables
            if (has_row_length and len(value) > 10) if table.has_data else is_variable:
                return self.bind_column(name)
        return self.bind_column(name) if value is ABSENT or node.quoted else Constant(to_constant(value))

    def _bind_call(self, node: Call) -> Evaluator:
        name = _R_PACKAGE_PREFIX.sub("", node.function)
        if name == "C" and len(node.arguments) > 1:
            column, contrasts, *rest = node.arguments
            node = node._replace(arguments=(column, _expand_contrasts_name(contrasts), *rest))
        if _MISSINGNESS_FUNCTION.fullmatch(name):
            raise InputError(
                f"{name}() cannot be used in a formula, since rows with missing values are dropped first. "
                "Make the indicator or the filled-in column beforehand."
            )
        if name in ("min", "max") and len(node.arguments) > 1:
            raise InputError(f"{name}() summarises one column. To compare row by row, use p{name}().")
        if name == "Q":
            match node.arguments:
                case [Literal(str(column_name))]:
                    return self.bind_column(column_name)
            raise InputError("Q() takes the name of one column, in quotes: Q('blood sugar').")
        receiver, dot, method = name.rpartition(".")
        call_type: type[FunctionCall]
        function: Callable[..., Any]
        if dot and name not in FUNCTIONS and (not receiver or receiver in self.table):
            node = node._replace(arguments=(Name(receiver), *node.arguments)) if receiver else node
            call_type, function = UserFunctionCall, partial(call_method, method)
        else:
            call_type, function = self._resolve_function(name, node)
        arguments = tuple(map(self.bind_node, node.arguments))
        keywords = {key: self.bind_node(value) for key, value in node.keywords}
        if call_type is not UserFunctionCall:
            keywords.pop("na.rm", None)
            keywords = {_match_parameter(key, name): evaluator for key, evaluator in keywords.items()}
            if "x" in keywords:
                arguments = (keywords.pop("x"), *arguments)
        if arguments and isinstance(arguments[0], ColumnReference):
            if name in _TEXT_CONVERTERS:
                self.table.declared_categorical.add(arguments[0].name)
            if name in _VERBATIM_FUNCTIONS and "ordered" not in keywords:
                self.table.verbatim.add(arguments[0].name)
        evaluator = call_type(node.function, function, arguments, keywords)
        if isinstance(evaluator, UserFunctionCall):
            self.table.scope.captured.user_calls.append(evaluator)
        return evaluator

    def _resolve_function(self, name: str, node: Call) -> tuple[type[FunctionCall], Callable[..., Any]]:
        is_built_in = name in FUNCTIONS
        if is_built_in and (self.table.is_internal or name != node.function):
            return FUNCTIONS[name]
        user_function = self.table.scope.find_function(name, is_built_in)
        if is_built_in and user_function is ABSENT:
            return FUNCTIONS[name]
        if isinstance(user_function, np.ufunc) and not node.keywords:
            return ElementwiseCall, partial(apply_ufunc, user_function)
        if callable(user_function):
            return UserFunctionCall, user_function
        if name in ("len", "sum", "list", "sorted"):
            return UserFunctionCall, getattr(builtins, name)
        if name in _UNSUPPORTED_FUNCTIONS:
            raise InputError(f"{name}() cannot be used in {self.role}: {_UNSUPPORTED_FUNCTIONS[name]}")
        matches = difflib.get_close_matches(name, FUNCTIONS, 1)
        remedy = f"Did you mean {matches[0]}()?" if matches else "Define or import it in the calling code."
        raise InputError(f"The function {format_value(name)} in {self.role} is unknown. {remedy}")
