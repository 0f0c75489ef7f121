"""Convert a column from any supported library to a NumPy or pandas array."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals

from rocreg.errors import InputError
from rocreg.formula.columns import get_sort_key


def is_vector(value: object) -> bool:
    if isinstance(value, str | bytes | Mapping | set | frozenset | type):
        return False
    return hasattr(value, "__len__") and len(getattr(value, "shape", [0])) == 1


def to_array(values: Any, name: str) -> Any:
    if isinstance(values, pd.Series | pd.Index):
        values = values.values
    if not is_vector(values):
        raise InputError(f"{name} is a {type(values).__name__}, not a column. Give one value for each row.")
    if isinstance(values, np.ma.MaskedArray):
        values = values.filled(np.nan) if values.dtype.kind == "f" else values.tolist()
    if isinstance(values, Sequence):
        return np.fromiter(values, object, len(values))
    if isinstance(values, np.ndarray):
        return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))
    if isinstance(values, pd.arrays.SparseArray):
        return values.to_dense() if values.dtype.kind == "f" else np.asarray(values)
    if isinstance(values, pd.arrays.ArrowExtensionArray) and values.dtype.name.startswith("dictionary"):
        return _convert_series(values.__arrow_array__(), name)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values
    return _convert_series(values, name)


def _convert_series(values: Any, name: str) -> Any:
    """Convert a pyarrow or polars column, keeping level order and long integers. polars needs no pyarrow."""
    native = narwhals.to_native(values, pass_through=True)
    if hasattr(native, "to_pylist"):
        return to_array(native.to_pandas(integer_object_nulls=True), name)
    series = narwhals.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, narwhals.Series):
        return to_array(list(values), name)
    if isinstance(series.dtype, narwhals.Enum):
        return pd.Categorical(series.to_numpy(), list(series.dtype.categories), ordered=True)
    if series.dtype in (narwhals.String, narwhals.Categorical) and len(series):
        text = series.cast(narwhals.String).fill_null("")
        labels = text.unique().to_list()  # one Python string for each label, not for each row
        codes = text.replace_strict(labels, list(range(len(labels))), return_dtype=narwhals.Int64).to_numpy()
        cells = np.array(labels, object)[codes]
        is_string = series.dtype == narwhals.String
        return cells if is_string else pd.Categorical(cells, sorted(labels, key=get_sort_key))
    # NumPy has no 128-bit integers, and converts integers with nulls to floats.
    needs_objects = series.dtype.is_nested() or series.dtype in (narwhals.Int128, narwhals.UInt128)
    needs_objects = needs_objects or (series.dtype.is_integer() and series.null_count() > 0)
    return to_array(series.to_list(), name) if needs_objects else series.to_numpy()
