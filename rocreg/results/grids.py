"""Format tables of probabilities for summaries and legends."""

import pandas as pd

from rocreg.curves.tables import format_cell
from rocreg.render import numbers
from rocreg.render.blocks import TableBlock


def format_probability_cells(estimate: float, low: float, high: float) -> list[str]:
    """Format a probability `estimate` and its interval from `low` to `high`, as two cells."""
    interval = numbers.format_interval(numbers.format_limit(low), numbers.format_limit(high))
    return [numbers.format_probability(estimate), interval]


def build_probability_block(
    table: pd.DataFrame, caption: str, heading: str, alpha: float, note: str = ""
) -> TableBlock:
    """Format a `table` of probabilities for a summary; `heading` names its column of estimates."""
    identifiers = list(table.columns[: table.columns.get_loc("estimate")])
    rows = [
        [
            *(format_cell(row[name]) for name in identifiers),
            *format_probability_cells(row["estimate"], row["conf_low"], row["conf_high"]),
        ]
        for row in table.to_dict("records")
    ]
    header = [*identifiers, heading, numbers.format_confidence_level(alpha)]
    return TableBlock(caption, header, rows, len(identifiers), note)
