"""Convert raw columns to floats or categories. Text is factorised once; only distinct labels are parsed."""

import datetime
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rocreg.errors import InputError, format_values
from rocreg.formula.columns import NUMBER_PATTERN, CategoricalArray, get_sort_key, to_python_scalar
from rocreg.formula.missing_codes import find_missing_labels
from rocreg.formula.syntax import quote_name
from rocreg.limits import MAX_LEVELS
from rocreg.numerics.arrays import Floats

_PADDING = re.compile(r"^[\s\ufeff\u200b]+|[\s\ufeff\u200b]+$")
# 45, 4,5, 1 200, $3, 12% and 4.5 mg/L, but not the labels 3a, 40-60, <40 or 10 mg.
_FORMATTED_NUMBER = re.compile(
    r"[$€£+\u2212-]?(\d[\d.,'\s]*|[.,]\d+)([eE][+-]?\d+)?%?|[+-]?\d+[.,]\d+ ?[^\W\d]\S*"
)
_NUMERIC_OBJECT_TYPES = ("floating", "integer", "mixed-integer-float")
_DATE_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64, pd.Period)


def normalize_text(text: str) -> str:
    """Return `text` without surrounding whitespace or byte-order marks, in Unicode NFC form."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", _PADDING.sub("", text))


def clean_column(raw: Any, name: str) -> Floats | CategoricalArray:
    """Convert the NumPy or pandas array `raw`, of shape (rows,), to floats or categories."""
    if raw.dtype.kind in "fiu":
        is_numpy = isinstance(raw, np.ndarray)
        values = raw.astype(float, copy=False) if is_numpy else raw.to_numpy(float, na_value=np.nan)
        return widen_float32(values) if is_float32(raw) else values
    if raw.dtype == object and pd.api.types.infer_dtype(raw) in _NUMERIC_OBJECT_TYPES:
        is_missing = pd.isna(raw)
        values = _convert_to_floats(np.where(is_missing, np.nan, raw), name)
        return widen_float32(values) if isinstance(raw[is_missing.argmin()], np.float32) else values
    labels = sort_text_levels(factorize_column(raw, name))
    if labels.declared:
        return replace(labels, ambiguity=_describe_partial_value_labels(labels.drop_unused_levels()))
    types = set(map(type, labels.levels))
    if types == {bool}:
        return labels.recode_to_levels((False, True))
    if any(issubclass(each, _DATE_TYPES) for each in types):
        dates = format_values((level for level in labels.levels if isinstance(level, _DATE_TYPES)), 2)
        remedy = "Convert them to numbers, such as days since entry."
        return replace(labels, ambiguity=f"{name} holds dates or times ({dates}). {remedy}")
    if all(issubclass(each, Real | Decimal) for each in types):
        return labels.map_levels_to_rows(_convert_to_floats(labels.levels, name), np.nan)
    supported_types = str | Real | Decimal | pd.Interval
    if unsupported := [level for level in labels.levels if not isinstance(level, supported_types)]:
        raise InputError(
            f"{name} holds {format_values(unsupported, 2)}. Each cell must be one real number or one label."
        )
    # SPSS writes a missing number as a space, which makes pandas read the whole column as text.
    if labels.has_numeric_levels and _has_whitespace_cell(raw[labels.codes < 0]):
        return labels.map_levels_to_rows(labels.parse_levels(), np.nan)
    ambiguity = _describe_numeric_text(labels) or describe_case_conflict(labels)
    return replace(labels, ambiguity=ambiguity or _describe_missing_labels(labels))


def is_float32(raw: Any) -> bool:
    """Return whether the NumPy or pandas array `raw` holds single-precision floats."""
    return raw.dtype.kind == "f" and raw.dtype.itemsize == 4


def widen_float32(values: ArrayLike) -> Floats:
    """Convert float32 `values` (a scalar, or any shape) to the float64 decimals that they represent.

    Single precision, Stata's default, stores 0.22 as 0.2199999988, which is below a cut-off of 0.22.
    Elements that are not exactly a float32, or that need over 7 digits, are unchanged.
    """
    widened = exact = np.asarray(values, float)
    with np.errstate(all="ignore"):
        magnitude = 10 ** np.floor(np.log10(np.abs(exact)))
        for digit_count in (7, 6):
            multiplier = np.round(10.0 ** (digit_count - 1) / magnitude)
            decimals = np.round(exact * multiplier) / multiplier
            widened = np.where(decimals.astype(np.float32) == exact, decimals, widened)
    return widened


def _has_whitespace_cell(cells: Any) -> bool:
    return any(isinstance(cell, str) and cell.isspace() for cell in pd.unique(cells))


def _convert_to_floats(numbers: Any, name: str) -> Floats:
    try:
        return np.array(numbers, float)
    except OverflowError:
        raise InputError(f"{name} holds a number too large to compute with. Rescale it.") from None


def factorize_column(raw: Any, name: str) -> CategoricalArray:
    """Factorise `raw`: text is normalised, blanks are missing, and undeclared levels are sorted."""
    is_string = isinstance(raw.dtype, pd.StringDtype)
    if isinstance(raw, pd.Categorical):
        categories = widen_float32(raw.categories) if is_float32(raw.categories) else raw.categories
        levels = categories.tolist()
        factorized = CategoricalArray(raw.codes, tuple(levels), name, bool(raw.ordered), declared=True)
    else:
        try:
            codes, values = pd.factorize(raw, sort=is_string)
        except TypeError, NotImplementedError:
            raise InputError(
                f"{name} holds lists or similar. Each cell must be one number or label."
            ) from None
        levels = pd.Index(values) if raw.dtype.kind in "mM" else values.tolist()
        factorized = CategoricalArray(codes, tuple(levels), name)
    normalized = [
        normalize_text(level) if isinstance(level, str) else to_python_scalar(level)
        for level in factorized.levels
    ]
    if is_string and tuple(normalized) == factorized.levels and "" not in normalized[:1]:
        return factorized  # already normalised and sorted, which saves seconds on a million identifiers
    levels = [level for level in dict.fromkeys(normalized) if level != ""]
    if not factorized.declared:
        try:
            levels.sort()
        except TypeError:
            levels.sort(key=get_sort_key)
    # A spreadsheet may hold the same label as 7 in one cell and as '7' in another.
    if str in (types := set(map(type, levels))) and len(types) > 1:
        numbers = {str(level): level for level in levels if not isinstance(level, str)}
        normalized = [numbers.get(level, level) for level in normalized]
        levels = [level for level in levels if level not in numbers]
    return factorized.rename_levels(normalized, levels)


def sort_text_levels(labels: CategoricalArray) -> CategoricalArray:
    """Sort undeclared text levels as R does, unless there are too many for a factor."""
    if labels.declared or len(labels.levels) > MAX_LEVELS or str not in map(type, labels.levels):
        return labels
    return labels.recode_to_levels(sorted(labels.levels, key=get_sort_key))


def describe_case_conflict(labels: CategoricalArray) -> str:
    """Describe labels that differ only in letter case, spacing or a final period, if there are any."""
    text = [level for level in labels.levels if isinstance(level, str)]
    normalized = (unicodedata.normalize("NFKC", level).replace("\0", " ").casefold() for level in text)
    folded = [" ".join(level.split()).removesuffix(".") for level in normalized]
    if labels.declared or len(set(folded)) == len(text):
        return ""
    occurrences = Counter(folded)
    conflicts = [level for key, level in sorted(zip(folded, text, strict=True)) if occurrences[key] > 1]
    return (
        f"{labels.name} has labels that differ only in letter case, spacing or a final period: "
        f"{format_values(conflicts, 6)}. Spell them identically or, if they do differ, give the column a "
        "categorical dtype."
    )


def _describe_numeric_text(labels: CategoricalArray) -> str:
    """Describe a column in which half the rows, or half the distinct labels, are written as numbers."""
    texts = list(map(str, labels.levels))
    is_number = [bool(_FORMATTED_NUMBER.fullmatch(text)) for text in texts]
    if not any(is_number):
        return ""
    numeric_row_count = labels.map_levels_to_rows(is_number, False).sum()
    if 2 * sum(is_number) < len(is_number) and 2 * numeric_row_count < (labels.codes >= 0).sum():
        return ""
    name, code = labels.name, quote_name(labels.name)
    if non_numeric := [text for text in texts if not NUMBER_PATTERN.fullmatch(text)]:
        remedy = "Replace the text with numbers or missing values"
        if all(map(_FORMATTED_NUMBER.fullmatch, non_numeric)) and "," in "".join(non_numeric):
            remedy = (
                "Read the file again with decimal=',' if 1,250 means 1.25, or thousands=',' if it means 1250"
            )
        return (
            f"{name} looks numeric but holds text: {format_values(non_numeric)}. {remedy}. If these are "
            f"categories, write factor({code})."
        )
    return (
        f"{name} holds numbers stored as text: {format_values(texts)}. Convert the column with "
        f"pd.to_numeric, or write as.numeric({code}) for numbers or factor({code}) for categories."
    )


def _describe_partial_value_labels(labels: CategoricalArray) -> str:
    """Describe a Stata or SPSS variable in which only some numbers, such as 999, have value labels."""
    text = [level for level in labels.levels if isinstance(level, str)]
    numbers = [level for level in labels.levels if isinstance(level, Real)]
    if not text or len(numbers) < 2:
        return ""
    return (
        f"{labels.name} mixes numbers ({format_values(numbers, 3)}) with value labels "
        f"({format_values(text)}). If the labels mean missing, convert the column with pd.to_numeric(column, "
        f"errors='coerce'). If all are categories, write factor({quote_name(labels.name)})."
    )


def _describe_missing_labels(labels: CategoricalArray) -> str:
    if not (matches := find_missing_labels(labels.levels)):
        return ""
    return (
        f"{labels.name} has the label {format_values(matches)}, which may mean a missing value. Replace it "
        f"with None or, if it is a category, write factor({quote_name(labels.name)})."
    )
