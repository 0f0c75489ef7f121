"""Group the rows of long data, one for each measurement, into a sample with one row for each subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rocreg.data.cohort import Cohort
from rocreg.data.covariates import to_comparable_array
from rocreg.data.options import Options
from rocreg.data.predictors import Predictors
from rocreg.data.sample import AnalysisSample, build_cohort_sample, select_sample
from rocreg.data.selection import RequiredVariables
from rocreg.data.status import Outcome
from rocreg.errors import InputError, format_count, format_value, format_values
from rocreg.formula import Table, Terms
from rocreg.inference import SurveyDesign
from rocreg.numerics.arrays import Bools, Floats, Ints, find_distinct_rows


class MeasuredRows(NamedTuple):
    """The table's `rows` (r,) that hold measurements, their `counts`, and their subjects in `sample`."""

    sample: AnalysisSample
    rows: Ints
    counts: Floats
    subject_index: Ints


@dataclass(frozen=True, kw_only=True)
class _SubjectPredictors(Predictors):
    """Gives each subject the mean normal score of the measurements at `rows`, which occur `counts` times."""

    rows: Ints
    counts: Floats
    subject_index: Ints

    def build_matrix(self, table: Table, rows: Ints, weights: Floats, counts: Floats) -> tuple[Floats, Terms]:
        index = self.subject_index
        matrix, terms = super().build_matrix(table, self.rows, weights[index] * self.counts, self.counts)
        sums = [np.bincount(index, column * self.counts) for column in matrix]
        return np.array(sums) / np.bincount(index, self.counts), terms


@dataclass(frozen=True)
class Subjects:
    """The column `name` of subjects, as `codes` (rows,) into `labels`."""

    name: str
    codes: Ints
    labels: Sequence[object]
    options: Options

    def select_rows(
        self, table: Table, outcome: Outcome, missing_masks: Mapping[str, Bools], predictors: Predictors
    ) -> MeasuredRows:
        """Select the measurements of `table` that have an `outcome` and are in none of `missing_masks`."""
        self._require_constant_status(outcome)
        missing_masks = {**missing_masks, self.name: self.codes < 0}
        required = RequiredVariables((), missing_masks=missing_masks, cohort=[self.name])
        if self.options.has_estimated_weights:
            return self._select_cohort_rows(
                Cohort.from_table(table, outcome, self.options, required), predictors
            )
        sample = select_sample(table, outcome, self.options, required, predictors)
        design, codes = sample.design, self.codes[sample.rows]
        representatives, index = find_distinct_rows([(~design.is_case).astype(np.intp), codes], len(codes))
        subject_design = self._build_design(design, sample.rows, representatives, index)
        subjects = replace(sample, rows=sample.rows[representatives], design=subject_design)
        return MeasuredRows(subjects, sample.rows, design.counts, index)

    def _select_cohort_rows(self, cohort: Cohort, predictors: Predictors) -> MeasuredRows:
        """Fit the weight model to subjects, so that their numbers of measurements do not weight it."""
        rows, outcome, horizon = cohort.rows, cohort.outcome, self.options.get_single_horizon()
        is_measured = cohort.selection.is_complete[rows]
        order = np.argsort(is_measured, kind="stable")  # the last row of a subject represents it
        representatives = np.sort(order[find_distinct_rows([self.codes[rows[order]]], len(rows))[0]])
        index_by_code = np.full(len(self.labels), -1)
        index_by_code[self.codes[rows[representatives]]] = np.arange(len(representatives))
        index = index_by_code[self.codes[rows]]
        for name in (*outcome.variables, *(cohort.terms.variables if cohort.terms else ())):
            values = cohort.table.read_column(name)[rows]
            self._require_constant(
                format_value(name), to_comparable_array(values), rows, representatives[index]
            )
        design = self._build_design(cohort.design, rows, representatives, index)
        means = _SubjectPredictors(
            predictors.markers, rows=rows, counts=cohort.design.counts, subject_index=index
        )
        sample = build_cohort_sample(
            replace(cohort, rows=rows[representatives], design=design).select_analysis(means), horizon
        )
        index_by_code[:] = -1
        index_by_code[self.codes[sample.rows]] = np.arange(len(sample.rows))
        index = index_by_code[self.codes[rows]]
        is_used = is_measured & (index >= 0)
        return MeasuredRows(sample, rows[is_used], cohort.design.counts[is_used], index[is_used])

    def _format_subjects(self, codes: Ints) -> str:
        examples = format_values(self.labels[code] for code in codes)
        return f"{format_count(len(codes), 'subject')} ({self.name} = {examples})"

    def _require_constant_status(self, outcome: Outcome) -> None:
        mixed_codes = np.intersect1d(self.codes[outcome.is_case], self.codes[outcome.is_control])
        if len(mixed_codes := mixed_codes[mixed_codes >= 0]):
            raise InputError(
                f"The status changes within {self._format_subjects(mixed_codes)}. Replicates measure one "
                "true value, so each subject must be a case or a control throughout. Keep the rows of one "
                "period, or, if cases and controls are numbered separately, make the identifiers distinct."
            )

    def _require_constant(self, label: str, values: Floats | Ints, rows: Ints, representative: Ints) -> None:
        """Raise InputError unless the `values` (r,) at `rows` equal those at each one's `representative`."""
        is_equal = np.isclose(values, values[representative], rtol=0, atol=0, equal_nan=True)
        if len(codes := np.unique(self.codes[rows[~is_equal]])):
            raise InputError(
                f"{label} changes within {self._format_subjects(codes)}. Give each subject one value, or, if "
                "these are different people, make their identifiers distinct."
            )

    def _build_design(
        self, design: SurveyDesign, rows: Ints, representatives: Ints, index: Ints
    ) -> SurveyDesign:
        """Return the `design` of `rows` (r,) for their subjects `index` (r,), who have `representatives`."""
        columns = {"weights": design.weights, "survey_strata": design.stratum, "cluster": design.cluster}
        for keyword, column in columns.items():
            if column is not None:
                label = f"{keyword}={format_value(getattr(self.options, keyword))}"
                self._require_constant(label, column, rows, representatives[index])
        cluster = None if design.cluster is None else design.cluster[representatives]
        stratum = None if design.stratum is None else design.stratum[representatives]
        if stratum is not None and cluster is None and np.bincount(stratum).min() < 2:
            raise InputError(
                f"survey_strata={format_value(self.options.survey_strata)} has a stratum with only one "
                "subject, so its variance cannot be estimated. Merge each such stratum with a similar one."
            )
        weights, case_count = design.weights[representatives], int(design.is_case[representatives].sum())
        counts = np.ones(len(weights))
        return SurveyDesign(
            case_count, weights / weights.mean(), counts, cluster, stratum, design.empty_unit_counts
        )
