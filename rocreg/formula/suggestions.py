"""Suggestions for the error that a column is not in the data."""

import difflib
from collections.abc import Sequence

import pandas as pd

from rocreg.errors import format_value, format_values
from rocreg.formula.columns import NUMBER_PATTERN
from rocreg.formula.syntax import quote_name

_SEPARATORS = {";": "semicolons", "\t": "tabs", ",": "commas", "|": "bars"}


def diagnose_misread_file(name: str, columns: Sequence[str], data: object) -> str:
    """Return a remedy if `columns` suggest a wrong separator, header row or sheet, and otherwise ''."""
    if not columns:
        return ""
    for separator, separator_name in _SEPARATORS.items():
        fields = [field.strip("\"' ") for field in columns[0].split(separator)]
        if len(columns) <= 2 and (len(fields) > 2 or name in fields):
            return (
                f"The table looks like a single column of names joined by {separator_name}, "
                f"{format_value(columns[0])}. Read the file again with sep={separator!r}."
            )
    unnamed = [each for each in columns if each.startswith("Unnamed: ") or NUMBER_PATTERN.fullmatch(each)]
    first_rows = data.head(5) if isinstance(data, pd.DataFrame) else pd.DataFrame()
    # Under a short title, pandas puts the surplus columns in the index.
    cells = [*first_rows.to_numpy(object).flat, *first_rows.index.to_frame().to_numpy(object).flat]
    has_name_in_cells = any(isinstance(cell, str) and cell.strip() == name for cell in cells)
    if 2 * len(unnamed) > len(columns) or has_name_in_cells:
        return (
            f"The columns are {format_values(columns)}: a title row or a data row may have been taken as the "
            "header. Read the file again with skiprows= or header=."
        )
    if len(columns) == 1 and isinstance(data, pd.DataFrame) and not suggest_column(name, columns):
        return (
            f"The table's only column is {format_value(columns[0])}. If the data are on another sheet, read "
            "the file again with sheet_name=."
        )
    return ""


def suggest_column(name: str, columns: Sequence[str]) -> str:
    """Return a suggestion of the element of `columns` that is most similar to `name`, or ''."""
    by_casefold = {column.casefold(): column for column in columns}
    for match in difflib.get_close_matches(name.casefold(), by_casefold, 1):
        column = by_casefold[match]
        quoted = quote_name(column)
        suggestion = f"Did you mean {format_value(column)}?"
        return suggestion if quoted == column else f"{suggestion} A formula writes it {quoted}."
    return ""
