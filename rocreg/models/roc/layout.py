"""The tables of the summary of `roc`, as rows of (heading, cell) pairs."""

from collections.abc import Mapping
from typing import Any

from rocreg.render import numbers
from rocreg.render.blocks import TableBlock
from rocreg.results.grids import format_probability_cells

MAX_LISTED_CURVES = 30


def build_table_block(
    caption: str, rows: list[list[tuple[str, str]]], label_count: int, notes: list[str]
) -> TableBlock:
    """Build a table from `rows` of (heading, cell) pairs."""
    header, cells = [heading for heading, _ in rows[0]], [[cell for _, cell in row] for row in rows]
    return TableBlock(caption, header, cells, label_count, " ".join(notes))


def format_estimate(heading: str, row: Mapping[Any, float], alpha: float) -> list[tuple[str, str]]:
    estimate, interval = format_probability_cells(row["estimate"], row["conf_low"], row["conf_high"])
    return [(heading, estimate), (numbers.format_confidence_level(alpha), interval)]
