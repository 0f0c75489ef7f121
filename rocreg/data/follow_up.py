"""Read `Surv(time, event)`, and classify its rows at a horizon."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rocreg.data.labels import find_label_index, format_value_counts
from rocreg.data.options import Options
from rocreg.errors import InputError, format_count, format_value, format_values
from rocreg.formula import Column, Expression, Table
from rocreg.formula.missing_codes import find_missing_labels
from rocreg.inference.censoring import CENSORED, COMPETING_EVENT, EVENT
from rocreg.limits import MAX_EVENT_CODES
from rocreg.numerics.arrays import Bools, Floats, Ints

_NO_EVENT_PATTERN = re.compile(r"unknown|missing|censor|\blost\b|withdr|alive", re.IGNORECASE)


@dataclass(frozen=True)
class FollowUp:
    """Times and event types (rows,), which are NaN and -1 in rows that lack either."""

    time: Floats
    event_type: Ints
    time_label: str
    event_label: str  # such as "status = 2"
    event_code: object
    competing_label: str  # empty without competing events


def classify_rows(time: Floats, event_type: Ints, horizon: float, controls: str) -> tuple[Bools, Bools]:
    """Return masks of the cases and the controls at `horizon`; `controls` is "all" or "event_free"."""
    has_ended = time <= horizon
    is_control = (time > horizon) | ((time == horizon) & (event_type == CENSORED))
    if controls == "all":
        is_control |= event_type == COMPETING_EVENT
    return has_ended & (event_type == EVENT), is_control


def read_follow_up(surv: Expression, table: Table, rows: Ints, events: Column, options: Options) -> FollowUp:
    """Read `surv` at its complete `rows` (n,) of `table`, where its event argument is `events` (n,)."""
    time_argument, event_argument = surv.survival_arguments
    codes, distinct = pd.factorize(events, sort=True)
    values = distinct.tolist()
    if len(values) > MAX_EVENT_CODES:
        raise InputError(
            f"The event {format_value(event_argument.label)} of {surv.label} has {len(values):,} values: "
            f"{format_value_counts(values, codes)}. Write Surv(time, event), with the time first."
        )
    times = _read_times(time_argument, table, rows)
    if options.horizon is None:
        raise InputError(
            f"{surv.label} needs horizon=, the time by which an event makes a case, in the units of "
            f"{time_argument.label}. Follow-up runs from {times.min():.6g} to {times.max():.6g}."
        )
    event_index, censored_index = _find_code_indices(event_argument.label, values, codes, options)
    types = np.full(len(values), COMPETING_EVENT, dtype=np.int8)
    types[event_index] = EVENT
    if censored_index is not None:
        types[censored_index] = CENSORED
    time, event_type = np.full(table.row_count, np.nan), np.full(table.row_count, -1, dtype=np.int8)
    time[rows], event_type[rows] = times, types[codes]
    code, label = values[event_index], event_argument.label
    if code is not True or event_argument.variables == (label,):
        label += f" = {format_value(code)}"
    competing_codes = [values[index] for index in np.flatnonzero(types == COMPETING_EVENT)]
    _require_event_labels(event_argument.label, competing_codes)
    competing_label = (
        f"{event_argument.label} = {format_values(competing_codes, MAX_EVENT_CODES)}"
        if competing_codes
        else ""
    )
    return FollowUp(time, event_type, time_argument.label, label, code, competing_label)


def _require_event_labels(label: str, competing_codes: list[object]) -> None:
    """Raise InputError if one of `competing_codes` is text that probably names no event."""
    missing_labels = find_missing_labels(competing_codes)
    if matches := [
        code for code in competing_codes if code in missing_labels or _NO_EVENT_PATTERN.search(str(code))
    ]:
        raise InputError(
            f"The event {format_value(label)} has the value {format_values(matches)}, which would count as a "
            "competing event. Replace it with the censoring value or a missing value or, if it is an event, "
            "rename it."
        )


def _read_times(argument: Expression, table: Table, rows: Ints) -> Floats:
    try:
        times = argument.evaluate_column(table, rows)
    except InputError as error:
        raise InputError(
            f"The time of Surv() must be the length of follow-up as a number, such as (exit - entry).dt.days "
            f"computed beforehand. {error}"
        ) from None
    label = format_value(argument.label)
    if not isinstance(times, np.ndarray):
        raise InputError(
            f"The time {label} of Surv() holds {format_values(times.categories.tolist())}, not numbers. "
            "Write Surv(time, event), with the length of follow-up first."
        )
    if (is_negative := times < 0).any():
        raise InputError(
            f"The time {label} is negative in {format_count(is_negative.sum(), 'row')} "
            f"({format_values(np.unique(times[is_negative]))}), at index "
            f"{format_values(table.index[rows[is_negative]])}. Correct or remove those rows."
        )
    return times


def _find_code_indices(
    label: str, values: list[object], codes: Ints, options: Options
) -> tuple[int, int | None]:
    """Return the indices in `values` of the event, and of censoring if any row is censored."""

    def describe_values() -> str:
        return f"The event {format_value(label)} has the values {format_value_counts(values, codes)}."

    censored = find_label_index(values, 0 if options.censored is None else options.censored)
    if censored is None and options.censored is None and len(values) > 1:
        raise InputError(
            f"{describe_values()} Say which one means censored, as in censored={format_value(values[0])}; "
            "if none does, give censored=0."
        )
    if censored is None and options.censored not in (None, 0):
        raise InputError(f"{describe_values()} censored={format_value(options.censored)} is not one of them.")
    candidates = [index for index in range(len(values)) if index != censored]
    if not candidates:
        raise InputError(f"There are no cases: {format_value(label)} means censored in every row.")
    if options.case is None:
        if len(candidates) > 1:
            raise InputError(
                f"{describe_values()} Say which one is the event of interest, as in "
                f"case={format_value(values[candidates[0]])}. The other events are then competing events."
            )
        return candidates[0], censored
    if (event := find_label_index(values, options.case)) is None:
        raise InputError(f"{describe_values()} case={format_value(options.case)} is not one of them.")
    if event == censored:
        raise InputError(
            f"{describe_values()} case={format_value(options.case)} is also the censoring value; name that "
            "with censored=."
        )
    return event, censored
