"""Cut-offs that the user gives, as decision rules on a marker series, and their 2x2 tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from rocreg.curves.empirical import PooledSource
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.data.marker import Marker
from rocreg.errors import InputError, format_count, format_value, format_values, issue_warning
from rocreg.formula import Table, widen_float32
from rocreg.limits import MAX_CUTOFFS
from rocreg.numerics.arrays import Bools, Floats, Ints

COUNT_COLUMNS = ["tp", "fp", "fn", "tn"]  # true and false positives, false and true negatives


def read_cutoffs(cutoff: object, markers: list[str], keyword: str = "cutoff") -> dict[str, Any]:
    """Return `cutoff`, the argument `keyword`, as a dict by the labels in `markers`."""
    if not isinstance(cutoff, Mapping):
        if len(markers) > 1:
            raise InputError(
                "Markers have their own units, so give cut-offs by name, "
                f"as in {{{format_value(markers[0])}: {format_value(cutoff)}}}."
            )
        return {markers[0]: cutoff}
    if not cutoff or set(cutoff) - set(markers):
        raise InputError(
            f"{keyword} names {format_values(cutoff) or 'no marker'}, but the markers are "
            f"{format_values(markers, 12)}."
        )
    return dict(cutoff)


def find_binary_cutoff(family: Sequence[MarkerSeries]) -> object:
    """Return the positive value of the marker of all series in `family`; None unless it has two values."""
    values = np.unique(np.concatenate([series.pooled.values[:3] for series in family]))
    if len(values) != 2:
        return None
    marker = family[0].marker
    return (
        marker.build_level_column(values)["level"][1] if marker.levels else marker.sign * float(values[1]) + 0
    )


def orient_cutoff(marker: Marker, cutoff: object) -> float:
    """Return `cutoff` on the scale of `marker.values`."""
    if marker.levels:
        if np.ndim(np.asarray(cutoff, dtype=object)) or pd.isna(cutoff) or cutoff not in marker.levels:
            raise InputError(
                f"The cut-off of {marker.label} must be one of its levels, "
                f"{format_values(marker.levels, 12)}, not {format_value(cutoff)}."
            )
        return marker.sign * (marker.levels.index(cutoff) + 1)
    if not isinstance(cutoff, Real | np.bool_) or np.isnan(float(cutoff)):
        raise InputError(f"The cut-off of {marker.label} must be one number, not {format_value(cutoff)}.")
    # Float32 columns are read as short decimals, so a cut-off taken from one needs the same conversion.
    exact, widened = marker.sign * float(cutoff), marker.sign * float(widen_float32(float(cutoff)))
    return widened if widened != exact and exact not in marker.values and widened in marker.values else exact


def warn_if_out_of_range(marker: Marker, threshold: float | Floats, label: str) -> None:
    """Warn if the oriented `threshold`, one or (n,), is beyond every value. `label` names it."""
    if not marker.levels and ((marker.values < threshold).all() or (marker.values > threshold).all()):
        low, high = np.sort(marker.sign * np.array([marker.values.min(), marker.values.max()])) + 0
        issue_warning(
            f"{label} is outside the values of {marker.label} ({low:.4g} to {high:.4g}), so all results "
            "are the same. Cut-offs are in the marker's units, after any transformation in the formula."
        )


def dichotomize_series(series: MarkerSeries, is_positive: Bools) -> MarkerSeries:
    """Return the binary test `is_positive` (n,) on the rows of `series`. It is its curve's vertex 1."""
    pooled = PooledSource((~is_positive).astype(np.intp), np.array([1.0, 0.0]), series.pooled.case_row_count)
    marker = Marker(series.marker.label, "higher", is_positive.astype(float))
    return replace(series.drop_adjustment(), marker=marker, pooled=pooled)


def format_rule(cutoff: object, direction: str, is_positive: bool = True) -> str:
    """Format the results that are positive, or negative, at `cutoff`, such as '>= 4'."""
    operators = (">=", "<") if direction == "higher" else ("<=", ">")
    return f"{operators[not is_positive]} {cutoff if isinstance(cutoff, str) else format_value(cutoff)}"


@dataclass(frozen=True)
class DecisionRules:
    """The rules "positive at or above each of `thresholds`" (c,) on an unadjusted `series`."""

    series: MarkerSeries
    cutoffs: list[object]  # as the user gave them
    thresholds: Floats

    @classmethod
    def from_cutoffs(cls, series: MarkerSeries, cutoff: Any) -> Self:
        """Return the rules of `cutoff`, one value in the marker's units or a list of them."""
        cutoffs = list(cutoff) if pd.api.types.is_list_like(cutoff, allow_sets=False) else [cutoff]
        if not 1 <= len(cutoffs) <= MAX_CUTOFFS or isinstance(cutoff, Mapping):
            raise InputError(
                f"{series.marker.label} takes one cut-off or a list of up to {MAX_CUTOFFS:,}, not "
                f"{format_value(cutoff)}. For every operating point, use curve()."
            )
        thresholds = np.array([orient_cutoff(series.marker, each) for each in cutoffs], float)
        for index in {thresholds.argmin(), thresholds.argmax()}:
            warn_if_out_of_range(
                series.marker, thresholds[index], f"The cut-off {format_value(cutoffs[index])}"
            )
        return cls(series.drop_adjustment(), cutoffs, thresholds)

    @classmethod
    def from_column(cls, series: MarkerSeries, table: Table, name: str) -> Self:
        """Return the one rule whose cut-off for each row of `table` is in the column `name`."""
        marker, rows, role = series.marker, series.domain.sample.rows, "cutoff_column="
        table.require_column(name, role)
        if (is_missing := table.get_missing_mask(name)[rows]).any():
            raise InputError(
                f"{role}{format_value(name)} is missing in {format_count(is_missing.sum(), 'analysed row')}, "
                f"at index {format_values(table.index[rows[is_missing]])}. Complete or remove those rows."
            )
        if marker.levels:
            codes, labels = table.read_codes(name, role, is_identifier=False)
            used, inverse = np.unique(codes[rows], return_inverse=True)
            by_level = [orient_cutoff(marker, labels[code]) for code in used.tolist()]
            thresholds = np.array(by_level, np.float64)[inverse]
        else:
            thresholds = marker.sign * table.read_floats(name, role)[rows]
        warn_if_out_of_range(marker, thresholds, f"{role}{format_value(name)}")
        return cls(dichotomize_series(series, marker.values >= thresholds), [name], np.ones(1))

    def __getitem__(self, block: slice) -> Self:
        return replace(self, cutoffs=self.cutoffs[block], thresholds=self.thresholds[block])

    @property
    def vertices(self) -> Ints:
        """The index (c,) of each rule among the vertices of the series' curve."""
        return len(self.series.pooled.values) - self.series.pooled.values[::-1].searchsorted(self.thresholds)

    def classify_rows(self) -> Bools:
        """Return whether each row is positive under each rule, (c, n)."""
        return self.series.marker.values >= self.thresholds[:, None]

    def count_results(self) -> Ints:
        """Return the COUNT_COLUMNS (4, c): numbers of observations, without sampling weights."""
        design, is_positive = self.series.domain.sample.design, self.classify_rows()
        groups = design.cases, design.controls
        positives = np.array([is_positive[:, group] @ design.counts[group] for group in groups])
        totals = np.array([[design.counts[group].sum()] for group in groups])
        return np.vstack([positives, totals - positives]).astype(np.int64)


def build_two_by_two_table(series: MarkerSeries, cutoff: object) -> pd.DataFrame:
    """Count the observations of `series` on each side of `cutoff`, without sampling weights."""
    rules = DecisionRules(series, [cutoff], np.array([orient_cutoff(series.marker, cutoff)]))
    cases, controls = rules.count_results().reshape(2, 2).T
    texts = [format_rule(cutoff, series.marker.direction, is_positive) for is_positive in (True, False)]
    return pd.DataFrame(
        {"result": ["positive", "negative"], "rule": texts, "cases": cases, "controls": controls}
    )
