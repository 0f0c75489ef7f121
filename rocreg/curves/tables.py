"""The layout of every table of estimates: identifying columns, then `ESTIMATE_COLUMNS`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rocreg.curves.hypothesis import NO_HYPOTHESIS, Bounds, Hypothesis
from rocreg.errors import InputError, format_value, format_values
from rocreg.inference.differences import Differences, compute_differences
from rocreg.inference.intervals import IntervalEstimate
from rocreg.limits import MAX_COMPARED_CURVES, MAX_TABLE_ROWS
from rocreg.numerics.arrays import Floats, Ints

ESTIMATE_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]


def append_columns(rows: pd.DataFrame, columns: dict[str, object]) -> pd.DataFrame:
    """Return `rows` followed by `columns`. A name in both gets a trailing underscore in `rows`."""
    renamed = {f"{name}_" if name in columns else name: values.to_numpy() for name, values in rows.items()}
    return pd.DataFrame(renamed | columns)


def cross_join(rows: pd.DataFrame, name: str, values: Floats) -> pd.DataFrame:
    """Repeat each of `rows` for each of `values` (r,), which become the column `name`."""
    if len(rows) * len(values) > MAX_TABLE_ROWS:
        raise InputError(
            f"{len(rows):,} curves at {len(values):,} values of {name} are past the limit of "
            f"{MAX_TABLE_ROWS:,} estimates in one table. Ask for fewer."
        )
    repeated = rows.iloc[np.arange(len(rows)).repeat(len(values))]
    return append_columns(repeated, {name: np.tile(values, len(rows))})


def build_estimate_table(
    rows: pd.DataFrame,
    interval: IntervalEstimate,
    alpha: float,
    hypothesis: Hypothesis = NO_HYPOTHESIS,
    bounds: Bounds = (0, 1),
) -> pd.DataFrame:
    """Return `rows` with one estimate of `interval` per row, and its limits of level 1 - `alpha`.

    The null value of `hypothesis`, if any, adds `p_value`. A one-sided interval extends to one of `bounds`.
    """
    hypothesis.check_null(bounds)
    low, high = interval.compute_interval(hypothesis.compute_two_sided_level(alpha))
    estimates = interval.estimates
    values = estimates.value, estimates.std_error, *hypothesis.open_limits(low, high, bounds)
    columns: dict[str, object] = dict(zip(ESTIMATE_COLUMNS, values, strict=True))
    if hypothesis.null is not None:
        columns["p_value"] = hypothesis.compute_p_values(estimates.value, interval.compute_interval)
    return append_columns(rows, columns)


def tabulate_differences(
    labels: Sequence[object],
    first: Ints,
    second: Ints,
    differences: Differences,
    alpha: float,
    hypothesis: Hypothesis = NO_HYPOTHESIS,
) -> pd.DataFrame:
    """Tabulate `differences` (p,) between the `labels` at `first` and `second` (p,).

    The limits have level 1 - `alpha`. The null value of `hypothesis` is zero by default.
    """
    value, std_error, compute_interval, p_value, bound = differences
    hypothesis.check_null((-bound, bound))
    levels = np.full(len(value), hypothesis.compute_two_sided_level(alpha))
    low, high = np.clip(compute_interval(levels), -bound, bound)
    if hypothesis.null:
        p_value = hypothesis.compute_p_values(value, compute_interval)
    else:
        p_value = hypothesis.convert_p_values(value, p_value)
    pairs = {"first": [labels[index] for index in first], "second": [labels[index] for index in second]}
    values = value, std_error, *hypothesis.open_limits(low, high, (-bound, bound))
    return pd.DataFrame({**pairs, **dict(zip(ESTIMATE_COLUMNS, values, strict=True)), "p_value": p_value})


def build_difference_table(
    labels: list[str],
    probabilities: IntervalEstimate,
    alpha: float,
    factor: float = 1.0,
    hypothesis: Hypothesis = NO_HYPOTHESIS,
) -> pd.DataFrame:
    """Tabulate the difference, times `factor`, of each pair of a model's `probabilities`, one per label."""
    if not 2 <= len(labels) <= MAX_COMPARED_CURVES:
        raise InputError(f"A comparison takes from 2 to {MAX_COMPARED_CURVES} rows, not {len(labels):,}.")
    first, second = np.triu_indices(len(labels), 1)
    differences = compute_differences(probabilities, first, second, factor)
    return tabulate_differences(labels, first, second, differences, alpha, hypothesis)


def format_cell(value: object) -> str:
    """Format `value`, an entry of an identifying column."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else format_value(value)


def format_row_labels(rows: pd.DataFrame) -> list[str]:
    """Return a label for each of `rows`, such as 'age 50, sex Male'."""
    names, labels = [name for name in rows if name != "extrapolated"], []
    for row in rows.to_dict("records") or [{}] * len(rows):
        label = ", ".join(f"{name} {format_cell(row[name])}" for name in names)
        labels.append(f"{label} (extrapolated)" if row.get("extrapolated") else label)
    return labels


def format_profiles(rows: pd.DataFrame) -> str:
    """Return " at " and the labels of `rows` for a message, or "" if they have no columns."""
    labels = format_values(label for label in format_row_labels(rows) if label)
    return f" at {labels}" if labels else ""
