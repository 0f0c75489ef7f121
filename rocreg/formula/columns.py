"""The column types of formula evaluation: float arrays, boolean arrays and CategoricalArray."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rocreg.errors import InputError, format_value, format_values
from rocreg.formula.missing_codes import find_missing_labels
from rocreg.limits import MAX_MAGNITUDE
from rocreg.numerics.arrays import Bools, Floats, Ints

type Column = Floats | pd.Categorical
NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Valid levels of a covariate, but not of an ordered marker.
_NON_GRADE_LABELS = {"unknown", "missing", "refused", "don't know", "not known", "not done", "not applicable"}
_MAX_NUMERIC_GRADES = 20
# ICU's order of symbols, which R uses in an English locale. All of them precede the digits.
_SYMBOL_ORDER = " _-\u2013\u2014,;:!?.'\"()[]{}@*/\\&#%`^+±<=>|~\u2212≤≥$£€"
_COLLATION = {ord(symbol): rank for rank, symbol in enumerate(_SYMBOL_ORDER)}
_EMBEDDED_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+\.?\d*(?:e[+-]\d+)?")


@dataclass(frozen=True, eq=False)
class CategoricalArray:
    """A named categorical column, which is much faster to construct than pandas.Categorical."""

    codes: Ints  # -1 where missing
    levels: tuple[Any, ...]
    name: str = "its argument"
    ordered: bool = False
    declared: bool = False  # by a categorical dtype or factor(); False for plain text
    ambiguity: str = ""  # the error to raise if undeclared text is used as categories
    contrasts: Any = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> CategoricalArray:
        return replace(self, codes=self.codes[rows])

    @property
    def is_boolean(self) -> bool:
        return bool(self.levels) and all(isinstance(level, bool) for level in self.levels)

    @property
    def has_numeric_levels(self) -> bool:
        return all(NUMBER_PATTERN.fullmatch(str(level)) for level in self.levels)

    def parse_levels(self) -> Floats:
        """Return the number that each level spells, or NaN, with shape (levels,)."""
        texts = map(str, self.levels)
        return np.array([float(text) if NUMBER_PATTERN.fullmatch(text) else np.nan for text in texts])

    def require_unambiguous(self) -> CategoricalArray:
        if self.ambiguity:
            raise InputError(self.ambiguity)
        return self

    def to_text(self) -> CategoricalArray:
        """Return the same values without the attributes of a factor."""
        return replace(self, declared=False, ordered=False, ambiguity="")

    def map_levels_to_rows(self, by_level: Any, missing: object) -> Any:
        """Return each row's element of `by_level` (levels,), or `missing` where its code is -1."""
        return np.append(by_level, np.array([missing]))[self.codes]

    def remap_codes(self, new_codes: Sequence[int] | Ints, levels: Sequence[Any]) -> CategoricalArray:
        """Map level i to index `new_codes[i]` of `levels`; -1 makes it missing."""
        codes = self.map_levels_to_rows(np.asarray(new_codes, np.intp), -1)
        return replace(self, codes=codes, levels=tuple(levels))

    def rename_levels(self, names: Sequence[Any], levels: Sequence[Any]) -> CategoricalArray:
        """Rename level i to `names[i]`, one of the new `levels`; any other name makes it missing."""
        code_by_level = {level: code for code, level in enumerate(levels)}
        return self.remap_codes([code_by_level.get(name, -1) for name in names], levels)

    def drop_unused_levels(self) -> CategoricalArray:
        """Drop the levels that no row has."""
        is_present = np.zeros(len(self.levels) + 1, bool)
        for codes in (self.codes[:1000], self.codes):  # the first rows usually have every level
            is_present[codes] = True
            if is_present[:-1].all():
                return self
        used_codes = np.flatnonzero(is_present[:-1])
        return self.remap_codes(np.cumsum(is_present[:-1]) - 1, [self.levels[code] for code in used_codes])

    def recode_to_levels(self, levels: Sequence[Any]) -> CategoricalArray:
        """Recode to `levels`, matched by `find_level_indices`; any other used level is an error."""
        if self.levels == tuple(levels):
            return self
        used = self.drop_unused_levels()
        codes = find_level_indices(used.levels, levels)
        if unknown := [level for level, code in zip(used.levels, codes, strict=True) if code < 0]:
            raise InputError(
                f"{self.name} has {format_values(unknown)}, which is not among its levels "
                f"({format_values(levels, 10)}). Use one of those."
            )
        return used.remap_codes(codes, levels)


def is_column(value: object) -> bool:
    return isinstance(value, np.ndarray | CategoricalArray)


def find_missing_rows(values: Floats | CategoricalArray) -> Bools:
    return values.codes < 0 if isinstance(values, CategoricalArray) else np.isnan(values)


def get_sort_key(level: object) -> tuple[int, Any]:
    """Order numbers before text, and text by symbols, digits, upper case and lower case: <40, 40-59."""
    if isinstance(level, str):
        return 1, level.translate(_COLLATION)
    return (0, level) if isinstance(level, Real) else (1, str(level))


def require_unambiguous_order(levels: Sequence[Any], name: str) -> None:
    """Raise InputError if `levels` are text in alphabetical order that contradicts the numbers in them."""
    if not all(isinstance(level, str) for level in levels):
        return
    if list(levels) not in (sorted(levels), sorted(levels, key=get_sort_key)):
        return
    previous: dict[str, tuple[list[float], str]] = {}  # by the letters before the first number
    for level in levels:
        if numbers := list(map(float, _EMBEDDED_NUMBER.findall(level))):
            prefix = "".join(filter(str.isalpha, _EMBEDDED_NUMBER.split(level)[0]))
            if prefix in previous and numbers < previous[prefix][0]:
                raise InputError(
                    f"{name} holds text, in whose alphabetical order {format_value(previous[prefix][1])} is "
                    f"below {format_value(level)}. Convert the column with pd.to_numeric, or list the levels "
                    "from lowest to highest: ordered(x, levels=c(...))."
                )
            previous[prefix] = numbers, level


def find_level_indices(values: Sequence[Any], levels: Sequence[Any]) -> list[int]:
    """Return the index in `levels` of each of `values`, or -1. 2, 2.0 and '2' match each other."""
    exact = {level: code for code, level in enumerate(levels)}
    equivalent = {_normalize_label(level): code for code, level in enumerate(levels)}
    return [exact.get(value, equivalent.get(_normalize_label(value), -1)) for value in values]


def _normalize_label(label: object) -> object:
    text = str(label)
    return float(text) if NUMBER_PATTERN.fullmatch(text) else {"true": 1, "false": 0}.get(text.lower(), text)


def to_python_scalar(label: Any) -> Any:
    """Return `label` as a Python scalar, with 2.0 as 2."""
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    return int(label) if isinstance(label, float) and label.is_integer() and abs(label) < 2**53 else label


def to_categorical(values: Any, name: str = "its argument") -> CategoricalArray:
    """Return `values` (rows,) with one level for each distinct value."""
    if isinstance(values, CategoricalArray):
        return values
    if values.dtype == bool:
        return CategoricalArray(values.astype(np.intp), (False, True), name)
    codes, levels = pd.factorize(values, sort=True)
    return CategoricalArray(codes, tuple(map(to_python_scalar, levels.tolist())), name)


def to_floats(values: Any) -> Any:
    """Return `values` as floats. A CategoricalArray must be boolean."""
    if isinstance(values, CategoricalArray):
        if not values.is_boolean:
            raise InputError(
                values.ambiguity
                or f"{values.name} holds labels ({format_values(values.levels)}) where numbers are needed. "
                "Use a numeric column, or recode the labels as numbers."
            )
        return values.map_levels_to_rows(np.array(values.levels, float), np.nan)
    array = np.asarray(values)
    if array.dtype.kind in "US":
        raise InputError(f"{format_values(array.ravel().tolist())} is text, where a number is needed.")
    return array.astype(float, copy=False)


@lru_cache(maxsize=64, typed=True)
def _get_categorical_dtype(ordered: bool, *levels: object) -> pd.CategoricalDtype:
    """Return a cached dtype; constructing one takes longer than reading a small column."""
    return pd.CategoricalDtype(list(levels), ordered)


def to_column(values: Floats | CategoricalArray) -> Column:
    """Convert `values` to a type that other packages use: floats or pandas.Categorical."""
    if isinstance(values, CategoricalArray):
        levels = list(values.levels)
        if any(isinstance(level, str) for level in levels):  # mixed types would be ambiguous if read again
            levels = list(map(str, levels))
        dtype = _get_categorical_dtype(values.ordered, *levels)
        return pd.Categorical.from_codes(values.codes, dtype=dtype, validate=False)
    return values


def to_marker_values(column: Column, label: str) -> Floats:
    """Return the marker `column` (rows,) as floats: booleans as 0 and 1, ordered levels as ranks from 1.

    `label` names the marker in errors.
    """
    if not isinstance(column, pd.Categorical):
        return column
    labels = CategoricalArray(column.codes, tuple(column.categories.tolist()))
    if labels.is_boolean:
        return to_floats(labels)
    if len(labels.levels) > _MAX_NUMERIC_GRADES and column.categories.dtype.kind in "if":
        raise InputError(
            f"The marker {label} holds numbers stored as {len(labels.levels):,} categories, as a Stata or "
            "SPSS variable with value labels is. Convert the column with .astype(float)."
        )
    if not column.ordered:
        raise InputError(
            f"The marker {label} holds labels ({format_values(labels.levels)}) that have no order. Use "
            f"numbers, or list the labels from lowest to highest: ordered({label}, levels=c(...))."
        )
    if labels.has_numeric_levels:
        require_unambiguous_order(labels.levels, label)
    for end in {*labels.levels[:1], *labels.levels[-1:]}:
        if str(end).lower() in _NON_GRADE_LABELS or end in find_missing_labels(labels.levels):
            raise InputError(
                f"The marker {label} has {format_value(end)} at one end of its scale, where it would count "
                "as an extreme value. Replace it with a missing value or, if it is a grade, rename it."
            )
    return labels.map_levels_to_rows(np.arange(1.0, len(labels.levels) + 1), np.nan)


def require_safe_magnitude(label: str, values: Floats) -> None:
    """Raise InputError, naming `label`, if powers of `values` (rows,) would overflow or underflow."""
    magnitude = max(values.max(initial=0), -values.min(initial=0))
    if magnitude and not 1 / MAX_MAGNITUDE < magnitude < MAX_MAGNITUDE:
        raise InputError(
            f"The values of {format_value(label)} reach {magnitude:.3g} in size, and the limits are "
            f"{1 / MAX_MAGNITUDE:g} and {MAX_MAGNITUDE:g}. Change units, or take logarithms."
        )
