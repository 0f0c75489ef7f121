"""Column-by-column access to the user's data, in any supported storage."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
lazy import narwhals

from rocreg.errors import InputError, format_count, format_value, format_values
from rocreg.formula.cleaning import (
    clean_column,
    describe_case_conflict,
    factorize_column,
    is_float32,
    normalize_text,
    sort_text_levels,
)
from rocreg.formula.columns import (
    CategoricalArray,
    Column,
    find_missing_rows,
    to_column,
    to_floats,
    to_python_scalar,
)
from rocreg.formula.conversion import is_vector, to_array
from rocreg.formula.missing_codes import find_missing_labels, require_no_numeric_codes
from rocreg.formula.scope import Scope
from rocreg.formula.suggestions import diagnose_misread_file, suggest_column
from rocreg.numerics.arrays import Bools, Floats, Ints


class Table:
    """The columns of a pandas, polars or pyarrow table, a dict, or the caller's scope.

    A column is converted and cleaned on first use, once. The user's data is never changed.
    """

    def __init__(self, data: Any) -> None:
        self.scope = Scope()
        self.has_data = data is not None
        self.declared_categorical: set[str] = set()  # text columns that a formula converts, as with factor()
        self.verbatim: set[str] = set()  # columns whose values cannot be missing-value codes, as in I(x)
        self.is_internal = False
        self._cleaned: dict[str, Floats | CategoricalArray] = {}
        self._length: tuple[str, int] | None = None  # with the column that set it
        self._index: pd.Index | None = None
        self._data, keys = self._open_data(data)
        self._keys: dict[str, list[Any]] = {}
        for key in keys:
            self._keys.setdefault(normalize_text(str(key)), []).append(key)
        self.column_names = tuple(self._keys)

    def make_internal_view(self) -> Self:
        """Return a view for generated formulas: built-in functions, and no check for missing-value codes."""
        table = copy(self)
        table.is_internal = True
        return table

    def _open_data(self, data: Any) -> tuple[Any, list[Any]]:
        if data is None:
            return None, []
        if isinstance(data, pd.DataFrame):
            self._length, self._index = ("the table", len(data)), data.index
            return data, data.columns.tolist()
        if isinstance(data, Mapping):
            for key, values in data.items():
                if is_vector(values):
                    self._require_aligned(str(key), values)
            self._length = self._length or ("the table", 1 if data else 0)
            return data, list(data)
        try:
            frame = narwhals.from_native(data, eager_only=True)
        except Exception as error:
            raise InputError(
                "data must be a pandas, polars or pyarrow table with distinct column names, or a dict of "
                f"columns; this is a {type(data).__name__}. Read a file, or collect a lazy table, first."
            ) from error
        self._length = ("the table", len(frame))
        return frame, frame.columns

    def _require_aligned(self, name: str, values: Any) -> None:
        """Raise InputError unless `values` has the length and index of the columns read so far."""
        first, length = self._length = self._length or (name, len(values))
        if len(values) != length:
            raise InputError(
                f"{name} has {format_count(len(values), 'value')} but {first} has {length:,}. "
                "Give every column one value for each row."
            )
        if isinstance(values, pd.Series):
            if self._index is not None and not values.index.equals(self._index):
                raise InputError(
                    f"{name} has a different index from the other columns, so their rows may not match. "
                    "Put the columns in one DataFrame, and pass that as data."
                )
            self._index = values.index

    @property
    def row_count(self) -> int:
        return self._length[1] if self._length else 0

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.row_count) if self._index is None else self._index

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        return normalize_text(name) in self._keys if self.has_data else is_vector(self.scope.find_value(name))

    def require_column(self, name: str, role: str) -> None:
        """Raise InputError, with the probable cause, unless `name` is a column; `role` names the option."""
        if not isinstance(name, str):
            raise InputError(f"{role} takes the name of a column, not a {type(name).__name__}.")
        if name not in self:
            where = "a column of the data" if self.has_data else "a variable in the calling code"
            raise InputError(
                f"{format_value(name)}, needed by {role}, is not {where}. {self._suggest_remedy(name)}"
            )
        if not self.has_data:
            self._require_aligned(name, self.scope.find_value(name))

    def _suggest_remedy(self, name: str) -> str:
        if not self.has_data:
            visible = self.scope.global_names | self.scope.local_names
            vector_names = [each for each, value in visible.items() if is_vector(value)]
            return suggest_column(name, vector_names) or "Pass the table as data."
        if self._index is not None and name in self._index.names:
            return "It is the table's index; call reset_index() to make it a column."
        suggestion = diagnose_misread_file(name, self.column_names, self._data)
        suggestion = suggestion or suggest_column(name, self.column_names)
        if not suggestion and is_vector(self.scope.find_value(name)):
            return "With data, only functions and constants come from the calling code; add it as a column."
        return suggestion or f"The columns are {format_values(self.column_names, 12) or 'none'}."

    def _get_raw_column(self, name: str, role: str) -> Any:
        """Return the column `name` as a NumPy or pandas array."""
        self.require_column(name, role)
        if not self.has_data:
            return to_array(self.scope.find_value(name), name)
        key, *duplicates = self._keys[normalize_text(name)]
        if duplicates:
            raise InputError(
                f"The data has {len(duplicates) + 1} columns named {format_value(name)}. Rename or drop one."
            )
        values = self._data[key]
        if isinstance(self._data, Mapping) and pd.api.types.is_scalar(values):
            values = [values] * self.row_count
        return to_array(values, name)

    def read_column(self, name: str, role: str = "the formula") -> Floats | CategoricalArray:
        """Return the cleaned column `name`, of shape (rows,), without raising for ambiguous text."""
        if not isinstance(name, str) or name not in self._cleaned:
            values = clean_column(self._get_raw_column(name, role), name)
            if isinstance(values, np.ndarray):
                if np.count_nonzero(is_infinite := np.isinf(values)):
                    raise InputError(
                        f"{name} is infinite in {format_count(is_infinite.sum(), 'row')} (at the index "
                        f"{format_values(self.index[is_infinite])}). Replace inf with a number or a missing "
                        "value."
                    )
                values = values.view()
                values.setflags(write=False)  # it may share memory with the user's array
            self._cleaned[name] = values
        return self._cleaned[name]

    def get_column(self, name: str, role: str = "the formula") -> Column:
        """Return the column `name` (rows,): floats with NaN for missing, or a Categorical.

        Text and booleans are categorical. `role` names the option in errors.
        """
        values = self.read_column(name, role)
        if isinstance(values, CategoricalArray):
            if name not in self.declared_categorical:
                values.require_unambiguous()
            values = values.drop_unused_levels()
        return to_column(values)

    def require_no_missing_codes(self, name: str) -> None:
        """Raise InputError if the marker or covariate `name` has a code such as 999 far from its values."""
        if self.is_internal or name in self.verbatim:
            return
        values = self.read_column(name)
        if not isinstance(values, CategoricalArray):
            require_no_numeric_codes(name, values)
        elif values.ordered or name in self.declared_categorical:
            require_no_numeric_codes(name, values.map_levels_to_rows(values.parse_levels(), np.nan))

    def read_floats(self, name: str, role: str) -> Floats:
        """Return the numeric or boolean column `name` as floats (rows,); `role` is for errors."""
        values = self.read_column(name, role)
        try:
            return to_floats(values)
        except InputError as error:
            raise InputError(f"{role} needs numbers. {error}") from None

    def read_codes(self, name: str, role: str, is_identifier: bool = True) -> tuple[Ints, Sequence[object]]:
        """Return the column `name` as (rows,) codes, -1 for missing, and the sorted label of each code.

        `role` names the option in errors. Unless `is_identifier`, text is ordered as a factor's levels are.
        """
        raw = self._get_raw_column(name, role)
        if raw.dtype.kind in "iuf":  # converting to floats would merge long identifiers
            codes, values = pd.factorize(raw, sort=True)
            numbers = values.tolist()
            return codes, list(map(to_python_scalar, numbers)) if raw.dtype.kind == "f" else numbers
        labels = factorize_column(raw, name).drop_unused_levels()
        if not is_identifier:
            labels = sort_text_levels(labels)
        if (is_identifier or not labels.declared) and (matches := find_missing_labels(labels.levels)):
            raise InputError(
                f"{role}{format_value(name)} has the value {format_values(matches)}, which may mean a "
                "missing value and would put unrelated rows in one group. Replace it with None to drop those "
                "rows or, if it names a real group, rename it."
            )
        if conflict := describe_case_conflict(labels):
            raise InputError(conflict)
        return labels.codes, labels.levels

    def is_float32(self, name: str) -> bool:
        """Return whether the column `name` is stored in single precision; see `widen_float32`."""
        return is_float32(self._get_raw_column(name, "the formula"))

    def get_missing_mask(self, name: str) -> Bools:
        """Return a (rows,) mask of the rows in which the column `name` is missing or blank."""
        return find_missing_rows(self.read_column(name))
