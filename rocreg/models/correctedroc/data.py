"""Validation of a call to `correctedroc`: measurements in columns or rows, grouped by subject."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from rocreg.data.marker import read_marker
from rocreg.data.marker_transform import MarkerTransform
from rocreg.data.normality import require_continuous
from rocreg.data.options import Options, check_column_name
from rocreg.data.predictors import Predictors
from rocreg.data.sample import AnalysisSample, select_sample
from rocreg.data.selection import RequiredVariables
from rocreg.data.status import get_complete_mask, read_status
from rocreg.errors import FitError, InputError, format_count, format_value, format_values
from rocreg.formula import Expression, Formula, Table, parse_formula, require_safe_magnitude
from rocreg.models.correctedroc.estimator import AnovaEstimator, KnownErrorVariance
from rocreg.models.correctedroc.subjects import MeasuredRows, Subjects

GROUP_NAMES = ("case", "control")
_MIN_SUBJECT_COUNT = 3
_FORMULA_USAGE = (
    'correctedroc() takes status ~ one marker: "D ~ cbind(y1, y2)" for replicates in columns, "D ~ y" with '
    'subject="id" for replicates in rows, or "D ~ y" with theta=, icc= or error_sd=.'
)
_VALID_RANGES = {"theta": "0 or more", "icc": "above 0 and at most 1", "error_sd": "0 or more"}


@dataclass(frozen=True)
class KnownError:
    """The measurement error that the user specified by `keyword`, for cases and for controls."""

    keyword: str
    values: tuple[float, float]

    @property
    def is_relative(self) -> bool:
        """Whether the error variance is a proportion of the observed variance, and so has no units."""
        return self.keyword != "error_sd"

    def convert_to_variances(self) -> tuple[KnownErrorVariance, ...]:
        if not self.is_relative:
            return tuple(KnownErrorVariance(0.0, sd * sd) for sd in self.values)
        iccs = self.values if self.keyword == "icc" else [1 / (1 + theta * theta) for theta in self.values]
        return tuple(KnownErrorVariance(1 - icc, 0.0) for icc in iccs)


def read_known_error(**keywords: object) -> KnownError | None:
    """Validate `theta=`, `icc=` and `error_sd=`, of which at most one is not None."""
    specified = {name: value for name, value in keywords.items() if value is not None}
    if len(specified) > 1:
        raise InputError(f"Give only one of {' and '.join(name + '=' for name in specified)}.")
    if not specified:
        return None
    keyword, value = specified.popitem()
    by_group: Any = dict(value.items()) if hasattr(value, "items") else dict.fromkeys(GROUP_NAMES, value)
    if set(by_group) != set(GROUP_NAMES) or not all(_is_in_range(keyword, x) for x in by_group.values()):
        raise InputError(
            f"{keyword}= takes a number that is {_VALID_RANGES[keyword]}, or one for each group as in "
            f"{{'case': 0.6, 'control': 0.5}}, not {format_value(value)}."
        )
    return KnownError(keyword, (float(by_group["case"]), float(by_group["control"])))


def _is_in_range(keyword: str, value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    if keyword == "icc":
        return 1e-12 < float(value) <= 1
    return 0 <= float(value) < (1e6 if keyword == "theta" else 1e150)


@dataclass(frozen=True)
class Measurements:
    """The validated data. The values of `anova` are the marker times `sign`, so higher indicates disease."""

    sample: AnalysisSample  # one row for each subject
    marker: Expression
    sign: int
    subject_column: str | None
    known_error: KnownError | None
    anova: AnovaEstimator
    missing_cell_count: int
    marker_transform: MarkerTransform | None = None  # as in `Marker`; None for several columns


def read_measurements(
    formula: str,
    data: object,
    options: Options,
    subject: str | None,
    direction: str,
    known_error: KnownError | None,
) -> Measurements:
    """Evaluate `formula` in `data`. With `subject`, rows are replicates and `freq=` repeats a measurement."""
    reserved_columns = list(options.columns)
    if subject is not None:
        check_column_name("subject", subject)
        reserved_columns.append(subject)
    table = Table(data)
    parsed = parse_formula(formula, table, reserved_columns)
    outcome = read_status(parsed.response, table, options, _FORMULA_USAGE)
    marker = _get_single_marker(parsed)
    observed_masks = [get_complete_mask(table, column.variables) for column in marker.parts]
    missing_masks = {marker.label: ~np.logical_or.reduce(observed_masks)}
    predictors = Predictors(marker.parts)
    if subject is None:
        sample = select_sample(
            table, outcome, options, RequiredVariables((), missing_masks=missing_masks), predictors
        )
        measured = MeasuredRows(sample, sample.rows, sample.design.counts, np.arange(len(sample.rows)))
    else:
        subjects = Subjects(subject, *table.read_codes(subject, "subject="), options)
        measured = subjects.select_rows(table, outcome, missing_masks, predictors)
    sample, counts = measured.sample, measured.counts if options.freq else None
    rows_by_column = [np.flatnonzero(mask[measured.rows]) for mask in observed_masks]
    columns = [
        read_marker(column, table, measured.rows[rows], direction, None if counts is None else counts[rows])
        for column, rows in zip(marker.parts, rows_by_column, strict=True)
        if len(rows)
    ]
    values = np.concatenate([column.values for column in columns])
    transform = columns[0].transform if len(columns) == 1 else None
    require_safe_magnitude(marker.label, values)
    row_index, sign = np.concatenate(rows_by_column), 1 if direction == "higher" else -1
    missing_cell_count = len(measured.rows) * len(marker.parts) - len(values)
    subject_index, first_values = measured.subject_index[row_index], np.empty(len(sample.rows))
    first_values[subject_index[::-1]] = values[::-1]
    remedy = "The correction needs a continuous marker; use roc()."
    require_continuous(marker.label, first_values, sign, sample, remedy)

    repeat_counts = np.ones(len(values)) if subject is None else measured.counts[row_index]
    subject_counts, case_row_count = (sample.case_count, sample.control_count), sample.design.case_row_count
    known_errors = known_error.convert_to_variances() if known_error else (None, None)
    anova = AnovaEstimator(values, subject_index, repeat_counts, case_row_count, subject_counts, known_errors)
    measurements = Measurements(
        sample, marker, sign, subject, known_error, anova, missing_cell_count, transform
    )
    _require_estimable_components(measurements)
    return measurements


def _get_single_marker(formula: Formula) -> Expression:
    factors = formula.terms.factors
    if len(factors) > 1:
        columns = ", ".join(factor.formula_text for factor in factors[:6])
        raise InputError(
            f"{_FORMULA_USAGE} If these are replicates of one marker, write "
            f'"{formula.response.label} ~ cbind({columns})".'
        )
    if len(formula.terms.terms) != 1 or not factors:
        raise InputError(_FORMULA_USAGE)
    marker = factors[0]
    if shared_variables := set(formula.response.variables) & set(marker.variables):
        raise InputError(
            f"The status {format_values(shared_variables)} cannot be a measurement too. Remove it there."
        )
    if len(set(marker.parts)) < len(marker.parts):
        raise InputError(
            f"{marker.label} names a column twice, which understates the error variance. Name each once."
        )
    if len(marker.parts) == 1 and "cbind(" in marker.formula_text and len(marker.variables) > 1:
        raise InputError(f"In {marker.label}, transform each replicate itself: cbind(log(y1), log(y2)).")
    return marker


def _require_estimable_components(measurements: Measurements) -> None:
    """Reject data that cannot separate the true variance from the error variance."""
    counts, label = measurements.sample.design.counts, measurements.marker.label
    groups, known_error = measurements.anova.groups, measurements.known_error
    replicated_counts = [counts[group.rows] @ (group.sizes > 1) for group in groups]
    if known_error and any(replicated_counts):
        raise InputError(
            f"The data have replicates, from which the error is estimated. Leave out {known_error.keyword}=, "
            "or give one measurement of each subject."
        )
    if not known_error and not any(replicated_counts):
        raise InputError(
            f"No subject has replicates of {label}, so its error cannot be estimated. {_FORMULA_USAGE}"
        )
    for name, group, replicated_count in zip(GROUP_NAMES, groups, replicated_counts, strict=True):
        if group.subject_count < _MIN_SUBJECT_COUNT:
            group_size = format_count(group.subject_count, name)
            raise InputError(f"The data have {group_size}; the minimum is {_MIN_SUBJECT_COUNT}.")
        if not known_error and replicated_count < _MIN_SUBJECT_COUNT:
            raise InputError(
                f"Of the {name}s, {replicated_count:.0f} have replicates; at least {_MIN_SUBJECT_COUNT} are "
                "needed to estimate their error. To assume the other group's, give one measurement per "
                "subject and icc= or error_sd=."
            )
        if np.ptp(group.means) <= 1e-12 * np.abs(group.means).max():
            raise FitError(
                f"{format_value(label)} is constant across the {name}s, so it has no normal distribution."
            )
