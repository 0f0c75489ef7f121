"""R's operators and elementwise functions."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from rocreg.errors import InputError, format_count, format_value, format_values
from rocreg.formula.cleaning import clean_column
from rocreg.formula.columns import (
    CategoricalArray,
    find_level_indices,
    find_missing_rows,
    get_sort_key,
    is_column,
    to_categorical,
    to_floats,
    to_python_scalar,
)
from rocreg.limits import MAX_SEQUENCE_LENGTH


def apply_ufunc(function: np.ufunc, *operands: Any) -> Any:
    if len(operands) != function.nin:  # NumPy would treat an extra argument as `out`
        raise InputError(f"the function takes {format_count(function.nin, 'argument')}, not {len(operands)}.")
    return function(*map(to_floats, operands))


def _require_defined(values: Any) -> Any:
    """Return `values`, or raise InputError for NaN, which a condition would treat as false."""
    if find_missing_rows(values).any():
        raise InputError("a condition is undefined in some rows, as after the log of a negative number.")
    return values


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, CategoricalArray) and not value.is_boolean)


def _find_label_codes(labels: CategoricalArray, values: list[Any]) -> list[int]:
    """Return the codes of `values` in `labels`; a match that ignores letter case only is an error."""
    stripped = [value.strip() if isinstance(value, str) else value for value in values]
    codes = find_level_indices(stripped, labels.levels)
    by_casefold = {str(level).casefold(): level for level in labels.levels}
    for value, code in zip(values, codes, strict=True):
        if code < 0 and (similar := by_casefold.get(str(value).casefold())):
            raise InputError(
                f"{labels.name} has no label {format_value(value)}. Did you mean {format_value(similar)}?"
            )
    return codes


def compare_values(function: np.ufunc, left: Any, right: Any) -> Any:
    if not _is_text(left) and not _is_text(right):
        return function(_require_defined(to_floats(left)), _require_defined(to_floats(right)))
    sides = [side for side in (left, right) if isinstance(side, CategoricalArray)]
    for side in sides:
        _require_defined(side.require_unambiguous())
    is_ordering = function not in (np.equal, np.not_equal)
    if not sides or any(isinstance(side, np.ndarray) for side in (left, right)):
        raise InputError("it compares text with numbers. Write numbers without quotes.")
    labels = sides[0]
    if is_ordering and not all(side.ordered and side.levels == labels.levels for side in sides):
        raise InputError(
            f"{labels.name} holds labels ({format_values(labels.levels)}) that have no order. "
            "Use %in% c(...), or ordered(x, levels=c(...))."
        )

    def get_codes(side: Any) -> Any:
        if isinstance(side, CategoricalArray):
            return side.map_levels_to_rows(find_level_indices(side.levels, labels.levels), -1)
        [code] = _find_label_codes(labels, [side])
        if is_ordering and code < 0:
            raise InputError(
                f"{format_value(side)} is not a level of {labels.name} ({format_values(labels.levels)})."
            )
        return code

    return function(get_codes(left), get_codes(right))


def is_in(x: Any, table: Any) -> Any:
    if is_column(table):
        raise InputError("%in% takes a list of values on its right: stage %in% c(3, 4).")
    values = table if isinstance(table, list) else [table]
    if isinstance(x, CategoricalArray):
        return np.isin(_require_defined(x.require_unambiguous()).codes, _find_label_codes(x, values))
    return np.isin(_require_defined(to_floats(x)), to_floats(values))


def apply_logical_operator(function: np.ufunc, *operands: Any) -> Any:
    return function(*map(as_logical, operands))


def select_values(test: Any, yes: Any, no: Any) -> Any:
    condition = as_logical(test)
    for branch in (yes, no):
        if isinstance(branch, CategoricalArray) and branch.declared:
            raise InputError(
                f"{branch.name} is a factor, whose labels R's ifelse() replaces by 1, 2, ... Wrap it in "
                "as.character() for the labels, or in as.numeric() for those codes."
            )
    if _is_text(yes) or _is_text(no):
        return clean_column(np.where(condition, _to_objects(yes), _to_objects(no)), "the result of ifelse()")
    values = np.where(condition, to_floats(yes), to_floats(no))
    is_boolean = all(isinstance(x, CategoricalArray) or np.asarray(x).dtype == bool for x in (yes, no))
    return values != 0 if is_boolean else values


def _to_objects(values: Any) -> Any:
    if isinstance(values, CategoricalArray):
        return values.map_levels_to_rows(np.array(values.levels, object), None)
    return np.array(values, object)


def compute_log(x: Any, base: Any = None) -> Any:
    if base is None:
        return np.log(to_floats(x))
    exact = {2: np.log2, 10: np.log10}.get(base) if isinstance(base, int) else None
    return exact(to_floats(x)) if exact else np.log(to_floats(x)) / np.log(to_floats(base))


def compute_quantile(standard: np.ufunc, p: Any, mean: Any = 0, sd: Any = 1, lower_tail: bool = True) -> Any:
    return mean + (sd if lower_tail else -sd) * standard(to_floats(p))


def compute_cdf(standard: np.ufunc, q: Any, mean: Any = 0, sd: Any = 1, lower_tail: bool = True) -> Any:
    return standard((to_floats(q) - mean) / (sd if lower_tail else -sd))


def reduce_elementwise(function: np.ufunc, *operands: Any) -> Any:
    return reduce(function, map(to_floats, operands))


def round_values(x: Any, digits: int = 0) -> Any:
    """Round to the nearest decimal, as R 4 does. NumPy rounds 0.15 up, although the float is below 0.15."""
    x, unit = to_floats(x), 10.0 ** int(digits)
    steps = np.floor(x * unit)
    down, up = steps / unit, np.ceil(x * unit) / unit
    return np.where((x - down < up - x) | ((x - down == up - x) & (steps % 2 == 0)), down, up)


def return_unchanged(x: Any) -> Any:
    return x


def as_numeric(x: Any) -> Any:
    """Parse text as numbers, and convert a factor to its codes, as R does."""
    if not isinstance(x, CategoricalArray) or (x.is_boolean and not x.declared):
        return to_floats(x)
    ranks, parsed = np.arange(1.0, len(x.levels) + 1), x.parse_levels()
    if not x.declared:
        values = x.map_levels_to_rows(parsed, np.nan)
        if (is_unparsable := np.isnan(values)).any():
            texts = x[is_unparsable].drop_unused_levels().levels
            raise InputError(
                f"{x.name} holds text that is not a number: {format_values(texts)}. "
                "Replace it with numbers or missing values."
            )
        return values
    if not np.isnan(parsed).any() and not np.array_equal(parsed, ranks):
        raise InputError(
            f"{x.name} is a factor with the levels {format_values(x.levels)}, which R would number 1, 2, ... "
            "For the labels' own values, write as.numeric(as.character(x))."
        )
    return x.map_levels_to_rows(ranks, np.nan)


def as_integer(x: Any) -> Any:
    return np.trunc(as_numeric(x))


def as_logical(x: Any) -> Any:
    return _require_defined(to_floats(x)) != 0


def _format_like_r(value: Any) -> str:
    """Write a number with 15 significant digits, in scientific notation where that is shorter."""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return str(value)
    rounded = float(f"{value:.15g}")
    fixed = np.format_float_positional(rounded, trim="-")
    return min(fixed, np.format_float_scientific(rounded, trim="-", exp_digits=2), key=len)


def as_character(x: Any) -> CategoricalArray:
    """Convert to text, whose levels are in alphabetical order whatever order `x` had."""
    labels = to_categorical(x).drop_unused_levels().to_text()
    texts = list(map(_format_like_r, labels.levels))
    return labels.rename_levels(texts, sorted(set(texts), key=get_sort_key))


def stack_columns(*columns: Any) -> Any:
    return np.column_stack([to_floats(column) for column in columns])


def concatenate_constants(*items: Any) -> list[Any]:
    if any(map(is_column, items)):
        raise InputError("c() lists constants. To set columns side by side, use cbind().")
    return [each for item in items for each in (item if isinstance(item, list) else [item])]


def make_sequence(from_: Any = None, to: Any = None, by: Any = None, length_out: Any = None) -> list[Any]:
    """Implement seq() and the operator `from_:to`."""
    if any(np.ndim(each) or isinstance(each, CategoricalArray) for each in (from_, to)):
        raise InputError("inside a call, : makes a range such as 1:3. For a product, write I(a * b).")
    if length_out is None:
        if to is None and by is None:
            from_, to = 1, from_
        from_ = 1 if from_ is None else from_
        step = by if by is not None else (1 if to >= from_ else -1)
        count = math.floor((to - from_) / step + 1e-10) + 1 if step else 0
    else:
        count, step = math.ceil(length_out), 1 if by is None else by
        if from_ is None:
            from_ = 1 if to is None else to - step * (count - 1)
        elif to is not None:
            if by is not None:
                raise InputError("seq() takes at most three of from, to, by and length.out.")
            step = (to - from_) / max(count - 1, 1)
    if not 0 < count <= MAX_SEQUENCE_LENGTH:
        raise InputError(f"a range must hold from 1 to {MAX_SEQUENCE_LENGTH:,} numbers.")
    return [to_python_scalar(from_ + step * index) for index in range(count)]


_NUMPY_FUNCTION_NAMES = "abs sqrt exp exp2 expm1 log2 log10 log1p floor trunc sign sin cos tan tanh"
_UFUNCS = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power},
    **{"%%": np.mod, "%": np.mod, "%/%": np.floor_divide, "//": np.floor_divide, "ceiling": np.ceil},
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "asinh": np.arcsinh, "atanh": np.arctanh},
    **{"exp10": special.exp10, "logit": special.logit, "expit": special.expit},
    **{name: getattr(np, name) for name in _NUMPY_FUNCTION_NAMES.split()},
}
_COMPARISONS: dict[str, np.ufunc] = {
    **{"<": np.less, "<=": np.less_equal, "==": np.equal},
    **{">": np.greater, ">=": np.greater_equal, "!=": np.not_equal},
}
# Every argument of these is a column or a single value.
ELEMENTWISE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(apply_ufunc, function) for name, function in _UFUNCS.items()},
    **{name: partial(compare_values, function) for name, function in _COMPARISONS.items()},
    "&": partial(apply_logical_operator, np.logical_and),
    "|": partial(apply_logical_operator, np.logical_or),
    "!": partial(apply_logical_operator, np.logical_not),
    "qnorm": partial(compute_quantile, special.ndtri),
    "qlogis": partial(compute_quantile, special.logit),
    "pnorm": partial(compute_cdf, special.ndtr),
    "plogis": partial(compute_cdf, special.expit),
    "pmin": partial(reduce_elementwise, np.minimum),
    "pmax": partial(reduce_elementwise, np.maximum),
    **{"I": return_unchanged, "log": compute_log, "round": round_values, "ifelse": select_values},
    **{"as.numeric": as_numeric, "as.double": as_numeric, "as.integer": as_integer},
    **{"as.logical": as_logical, "as.character": as_character, "cbind": stack_columns},
}
LIST_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "%in%": is_in,
    "c": concatenate_constants,
    ":": make_sequence,
    "seq": make_sequence,
}
