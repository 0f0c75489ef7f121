"""Evaluate a condition on all the rows of a table, with R's logic for missing values."""

import numpy as np
import pandas as pd

from rocreg.errors import InputError, format_value, format_values, issue_warning
from rocreg.formula.columns import CategoricalArray, find_level_indices
from rocreg.formula.expression import bind_expression
from rocreg.formula.missing_codes import find_numeric_codes
from rocreg.formula.syntax import Call, Literal, Name, Node, SourceExpression, parse_expression
from rocreg.formula.table import Table
from rocreg.numerics.arrays import Bools, Floats

# Between false (0) and true (1), so that "and" is a minimum and "or" a maximum.
UNDECIDED = 0.5
_ORDERING_OPERATORS = ("<", "<=", ">", ">=")


def evaluate_condition(text: str, table: Table, role: str, counts: Floats | None) -> tuple[Floats, list[str]]:
    """Return the truth (rows,) of `text`, as 0, UNDECIDED or 1, and the columns that it reads.

    `text` may be the name of a column. `counts` (rows,) weight summaries such as `median(x)`; `role` is for
    errors.
    """
    variables: dict[str, None] = {}
    ordered_variables: dict[str, None] = {}

    def evaluate_node(node: Node) -> Floats:
        match node:
            case Call("|" | "&" as operator, (left, right), ()):
                return (np.maximum if operator == "|" else np.minimum)(
                    evaluate_node(left), evaluate_node(right)
                )
            case Call("!", (operand,), ()):
                return 1 - evaluate_node(operand)
            case Call("is.na", (Name(name),), ()):
                table.require_column(name, role)
                return table.get_missing_mask(name).astype(float)
        expression = bind_expression(SourceExpression(text, node), table, role)
        variables.update(dict.fromkeys(expression.variables))
        rows = np.flatnonzero(
            ~np.logical_or.reduce([table.get_missing_mask(name) for name in expression.variables])
        )
        codes, values = pd.factorize(
            expression.evaluate_column(table, rows, None if counts is None else counts[rows])
        )
        _warn_of_absent_labels(node, table, role)
        if isinstance(node, Call) and node.function in _ORDERING_OPERATORS:
            ordered_variables.update(dict.fromkeys(expression.variables))
        if others := [value for value in values.tolist() if value not in (0, 1)]:
            noun = "text" if isinstance(others[0], str) else "value"
            raise InputError(
                f"{role} must be true or false in each row, but {text} has the {noun} "
                f"{format_value(others[0])}. Write a condition, as in {role}'age >= 75'."
            )
        truth = np.full(table.row_count, UNDECIDED)
        truth[rows] = np.array(values.tolist(), dtype=float)[codes]
        return truth

    truth = evaluate_node(Name(text) if text in table else parse_expression(text).tree)
    for name in ordered_variables:
        _require_no_selected_codes(name, table, truth == 1)
    return truth, list(variables)


def _require_no_selected_codes(name: str, table: Table, is_selected: Bools) -> None:
    """Raise InputError if a row in `is_selected` (rows,) has a code such as 999 in the column `name`."""
    values = table.read_column(name)
    if isinstance(values, np.ndarray) and np.isin(values[is_selected], find_numeric_codes(values)).any():
        table.require_no_missing_codes(name)


def _warn_of_absent_labels(node: Node, table: Table, role: str) -> None:
    """Warn if `node` compares a text column with a label that it lacks, which is probably misspelt."""
    match node:
        case Call("==" | "!=" | "%in%", (Name(name), other) | (other, Name(name)), ()) if name in table:
            items = other.arguments if isinstance(other, Call) and other.function == "c" else (other,)
            labels = [
                item.value.strip()
                for item in items
                if isinstance(item, Literal) and isinstance(item.value, str)
            ]
            if isinstance(column := table.read_column(name), CategoricalArray):
                indices = find_level_indices(labels, column.levels)
                if absent := [label for label, index in zip(labels, indices, strict=True) if index < 0]:
                    issue_warning(
                        f"{role} compares {name} with {format_values(absent)}, which no row has. Its labels "
                        f"are {format_values(column.levels, 12)}."
                    )
