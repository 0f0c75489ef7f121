"""Fit a table to a page whose width is counted in characters."""

import textwrap
from dataclasses import dataclass
from itertools import zip_longest

from rocreg.render.blocks import TableBlock, replace_unprintable

GAP = 2
_MIN_LABEL_WIDTH = 12

Rows = list[list[str]]


@dataclass(frozen=True)
class Panel:
    """Some of a table's columns, with their cells wrapped onto as many rows as they need."""

    header: Rows
    entries: list[Rows]
    widths: list[int]
    label_count: int


def wrap_text(text: str, width: int) -> list[str]:
    return textwrap.wrap(replace_unprintable(text), width, break_on_hyphens=False) or [""]


def split_into_panels(table: TableBlock, width: int) -> list[Panel]:
    """Wrap the labels and headers of `table` to `width`; columns that still overflow start a new panel."""
    header = [replace_unprintable(cell) for cell in table.header]
    entries = [[[replace_unprintable(cell) for cell in row] for row in entry] for entry in table.entries]
    body = [row for entry in entries for row in entry]
    max_widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    label_count, min_widths, panels = table.label_count, [], []
    for column, max_width in enumerate(max_widths):
        number_widths = [len(row[column]) for row in body if column >= label_count]
        min_widths.append(min(max_width, max([_MIN_LABEL_WIDTH, *number_widths]), width // 2))
    for columns in _group_columns(min_widths, label_count, width):
        widths = max_widths.copy()
        while _compute_total_width(widths, columns) > width:
            widths[max(columns, key=lambda k: (widths[k] > min_widths[k], widths[k]))] -= 1
        members = [entry for entry in entries if _belongs_to_panel(entry, columns, label_count)]
        head, *wrapped = (_wrap_entry(entry, columns, widths, label_count) for entry in [[header], *members])
        panels.append(
            Panel(head, wrapped, [widths[k] for k in columns], sum(k < label_count for k in columns))
        )
    return panels


def _group_columns(min_widths: list[int], label_count: int, width: int) -> list[list[int]]:
    """Each group starts with the labels, or with the first of them if all would leave no room."""
    labels, values = list(range(label_count)), list(range(label_count, len(min_widths)))
    value_width = max((min_widths[column] for column in values), default=0)
    if _compute_total_width(min_widths, labels) + GAP + value_width > width:
        labels, values = labels[:1], labels[1:] + values
    groups = [labels.copy()]
    for column in values:
        if len(groups[-1]) > len(labels) and _compute_total_width(min_widths, [*groups[-1], column]) > width:
            groups.append(labels.copy())
        groups[-1].append(column)
    return groups


def _compute_total_width(widths: list[int], columns: list[int]) -> int:
    return sum(widths[column] + GAP for column in columns) - GAP


def _belongs_to_panel(entry: Rows, columns: list[int], label_count: int) -> bool:
    """An entry with one label is left out of a panel when all of its values are in others."""
    filled = {column for row in entry for column, cell in enumerate(row) if cell and column >= label_count}
    return not filled or not filled.isdisjoint(columns) or label_count > 1


def _wrap_entry(entry: Rows, columns: list[int], widths: list[int], label_count: int) -> Rows:
    def wrap_column(column: int) -> list[str]:
        cells = [row[column] for row in (entry[:1] if column < label_count else entry)]
        width = widths[column]
        return [
            piece for cell in cells for piece in ([cell] if len(cell) <= width else wrap_text(cell, width))
        ]

    return [list(row) for row in zip_longest(*map(wrap_column, columns), fillvalue="")]
