"""Read the status, and classify rows as cases, controls and rows whose status is not observed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rocreg.data.follow_up import FollowUp, classify_rows, read_follow_up
from rocreg.data.labels import find_label_index, format_value_counts
from rocreg.data.options import Options
from rocreg.data.subset import Subset, read_subset
from rocreg.errors import InputError, format_value, format_values
from rocreg.formula import Column, Expression, Table
from rocreg.inference.censoring import EVENT
from rocreg.numerics.arrays import Bools, Floats, Ints

_MAX_PLAUSIBLE_STATUS_VALUES = 10


@dataclass(frozen=True)
class Status:
    """The status variable, and its values for cases and for controls; the latter is None for `Surv()`."""

    label: str
    case: object
    control: object


@dataclass(frozen=True)
class Outcome:
    """A status on all the rows of a table. The masks (rows,) are false outside the subset."""

    status: Status
    variables: tuple[str, ...]
    subset: Subset
    is_complete: Bools  # in the status's variables
    is_case: Bools  # at the last horizon, for `Surv()`
    is_control: Bools
    follow_up: FollowUp | None = None

    @property
    def is_lasting_control(self) -> Bools:
        """The controls who never become cases, if any; only the others have a variable such as the stage."""
        if self.follow_up is None:
            return self.is_control
        is_lasting = self.is_control & (self.follow_up.event_type != EVENT)
        return is_lasting if is_lasting.any() else self.is_control


def get_complete_mask(table: Table, variables: tuple[str, ...]) -> Bools:
    """Return a (rows,) mask of the rows of `table` in which none of `variables` is missing."""
    is_complete = np.ones(table.row_count, dtype=bool)
    for name in variables:
        is_complete &= ~table.get_missing_mask(name)
    return is_complete


def read_status(expression: Expression, table: Table, options: Options, marker_hint: str = "") -> Outcome:
    """Evaluate `expression`, which has two values or is `Surv()`, on the subset of `table` in `options`.

    `options.case` is the value that means diseased, or None for 1. `marker_hint` replaces the remedy in the
    error for a status with so many values that it is probably a marker.
    """
    _require_matching_keywords(expression, options)
    # select_sample refuses missing and negative counts in the analysed rows.
    counts = None if options.freq is None else np.fmax(table.read_floats(options.freq, "freq="), 0)
    subset = read_subset(options.subset, table, counts)
    is_complete = get_complete_mask(table, expression.variables) & subset.is_selected
    label, rows = expression.label, np.flatnonzero(is_complete)
    if not len(rows):
        raise InputError(
            f"The status {format_value(label)} has no values, so there are no cases and no controls."
        )
    if expression.survival_arguments:
        events = _read_status_column(expression.survival_arguments[1], table, rows, counts)
        follow_up = read_follow_up(expression, table, rows, events, options)
        groups = classify_rows(follow_up.time, follow_up.event_type, options.horizons[-1], options.controls)
        status = Status(label, follow_up.event_code, None)
        return Outcome(status, expression.variables, subset, is_complete, *groups, follow_up)
    codes, distinct = pd.factorize(_read_status_column(expression, table, rows, counts))
    order = distinct.argsort()  # sorting the codes too would cost another pass
    values = distinct[order].tolist()
    if len(values) > 2:
        remedy = "Recode it to one value for cases and one for controls, and set unknown status to missing."
        if marker_hint and len(values) > _MAX_PLAUSIBLE_STATUS_VALUES:
            remedy = marker_hint
        raise InputError(
            f"The status {format_value(label)} must have two values, but has {len(values):,}: "
            f"{format_value_counts(values, order.argsort()[codes])}. {remedy}"
        )
    index = _find_case_index(label, values, options.case)
    if index is None or len(values) == 1:
        raise InputError(
            f"There are no {'cases' if index is None else 'controls'}: the status {format_value(label)} is "
            f"{format_value(values[0])} in every row{' of the subset' if subset.label else ''}. ROC analysis "
            "needs both cases and controls."
        )
    is_case = np.zeros(table.row_count, dtype=bool)
    is_case[rows] = codes == order[index]
    status = Status(label, values[index], values[1 - index])
    return Outcome(status, expression.variables, subset, is_complete, is_case, is_complete & ~is_case)


def _require_matching_keywords(expression: Expression, options: Options) -> None:
    if expression.survival_arguments:
        if options.verification is not None:
            raise InputError(
                f"verification= applies to a status with two values, not to {expression.label}. For "
                "incomplete follow-up, use censoring=."
            )
    elif keywords := options.list_survival_keywords():
        raise InputError(
            f"{keywords[0]}= applies to a status of the form Surv(time, event), and the status is "
            f"{format_value(expression.label)}. Give the follow-up time too, or leave {keywords[0]}= out."
        )


def _read_status_column(expression: Expression, table: Table, rows: Ints, counts: Floats | None) -> Column:
    """Evaluate the status, with the frequencies `counts` (rows,) in summaries such as `median(x)`.

    Digits stored as text, ambiguous in a covariate, are accepted here.
    """
    if expression.variables == (name := expression.label,):
        levels = getattr(table.read_column(name), "levels", ())
        if levels and all(str(level).isdigit() for level in levels):
            table.declared_categorical.add(name)
            return table.get_column(name)[rows]
    return expression.evaluate_column(table, rows, None if counts is None else counts[rows])


def _find_case_index(label: str, values: list[object], case: object) -> int | None:
    if case is None and len(values) == 2 and None in (find_label_index(values, code) for code in (0, 1)):
        raise InputError(
            f"The status {format_value(label)} has the values {format_values(values)}. Say which one "
            f"means diseased, as in case={format_value(values[1])}."
        )
    index = find_label_index(values, 1 if case is None else case)
    if index is None and len(values) == 2:
        raise InputError(
            f"case={format_value(case)} is not a value of {format_value(label)}, which has "
            f"{format_values(values)}."
        )
    return index
