"""Select the rows, and in a cohort estimate the weights, of each series of `roc`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rocreg.curves.empirical.series import Domain, MarkerSeries
from rocreg.data.cohort import Cohort
from rocreg.data.marker import Marker, read_marker
from rocreg.data.options import Options
from rocreg.data.predictors import NO_PREDICTORS, Predictors
from rocreg.data.sample import AnalysisSample, build_cohort_sample, select_sample
from rocreg.data.selection import RequiredVariables
from rocreg.data.status import Outcome
from rocreg.errors import format_value
from rocreg.formula import Expression, Table, Terms
from rocreg.inference import CohortDesign
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.subgroups import Subgroup, list_subgroups
from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.placement.selection import ControlOptions


@dataclass(frozen=True)
class MarkerColumn:
    expression: Expression
    direction: str
    is_complete: Bools  # (rows,) of the table

    @cached_property
    def pattern(self) -> bytes:
        return self.is_complete.tobytes()

    def describe_rows(self, subgroup: Subgroup) -> str:
        within = f" in the subgroup {subgroup.description}" if subgroup.values else ""
        return f"The marker {format_value(self.expression.label)}{within}"


def list_adjustment_terms(adjustment: ControlOptions | None) -> list[Terms]:
    formulas = (*adjustment.formulas, adjustment.control_model, adjustment.scale) if adjustment else ()
    return [terms for terms in formulas if terms]


@dataclass(frozen=True)
class SeriesRequest:
    """The `markers` in each subgroup of `subgroup_columns`, on rows that have the `required` variables."""

    table: Table
    outcome: Outcome
    options: Options
    required: list[str]
    markers: list[MarkerColumn]
    subgroup_columns: list[str]
    adjustment: ControlOptions | None

    def build_collection(self) -> CurveCollection:
        """Return the unadjusted series."""
        if self.options.has_estimated_weights:
            return self._build_cohort_collection()
        predictors = Predictors([marker.expression for marker in self.markers])
        sample = select_sample(self.table, self.outcome, self.options, self.required, predictors)
        sample = self._restrict_to_support(sample, self.subgroup_columns)
        subgroups, series = list_subgroups(self.table, sample.rows, self.subgroup_columns), []
        domains: dict[tuple[bytes, object], Domain] = {}
        for column in self.markers:
            marker, is_present = None, column.is_complete[sample.rows]
            for subgroup in subgroups:
                mask = is_present if subgroup.is_member is None else is_present & subgroup.is_member
                if (key := (column.pattern, subgroup.key)) not in domains:
                    domains[key] = Domain.from_mask(sample, mask, column.describe_rows(subgroup))
                marker = marker or self._read_marker(column, sample.rows, sample.design.counts, is_present)
                values = marker.values if subgroup.is_member is None else marker.values[mask[is_present]]
                series.append(
                    MarkerSeries.from_marker(replace(marker, values=values), domains[key], subgroup.key)
                )
        return self._assemble_collection(series, subgroups, sample.rows, sample.design.counts)

    def _build_cohort_collection(self) -> CurveCollection:
        """Fit a weight model in each subgroup at each horizon; by default, each marker has its own."""
        required = RequiredVariables(self.required, cohort=self.subgroup_columns)
        cohort = Cohort.from_table(self.table, self.outcome, self.options, required)
        subgroups, series = list_subgroups(self.table, cohort.rows, self.subgroup_columns), []
        horizons = self.options.horizons if self.outcome.follow_up else [None]
        has_status = (cohort.selection.is_complete & self.outcome.is_complete)[cohort.rows]
        is_whole = not self.subgroup_columns and len({column.pattern for column in self.markers}) == 1
        domains: dict[tuple[object, object], list[Domain]] = {}
        for column in self.markers:
            marker, is_present = None, column.is_complete[cohort.rows] & has_status
            predictors = Predictors([column.expression], list_adjustment_terms(self.adjustment))
            cohort_values = np.full(len(cohort.rows), np.nan)
            if is_present.any():
                marker = self._read_marker(column, cohort.rows, cohort.design.counts, is_present)
                cohort_values[is_present] = marker.values
            for subgroup in subgroups:
                if (
                    key := (column.pattern if cohort.terms else column.expression, subgroup.key)
                ) not in domains:
                    label = "The cohort" if is_whole else column.describe_rows(subgroup)
                    analysis = cohort.select_analysis(predictors, subgroup.is_member, is_present, label)
                    samples = (build_cohort_sample(analysis, horizon) for horizon in horizons)
                    domains[key] = [Domain(self._restrict_to_support(sample, [])) for sample in samples]
                for domain in domains[key]:
                    design = domain.sample.design
                    assert marker is not None
                    assert isinstance(design, CohortDesign)
                    analysed = replace(marker, values=cohort_values[design.cohort_rows])
                    member = MarkerSeries.from_marker(analysed, domain, subgroup.key)
                    series.append(replace(member, cohort_values=cohort_values))
        sample = series[-1].domain.sample
        if not is_whole:  # only its counts are used, so it needs no covariates in its weights
            sample = build_cohort_sample(
                replace(cohort, terms=None).select_analysis(NO_PREDICTORS), horizons[-1]
            )
            sample = self._restrict_to_support(sample, self.subgroup_columns)
        rows, counts = cohort.rows[has_status], cohort.design.counts[has_status]
        return replace(self._assemble_collection(series, subgroups, rows, counts), cohort_sample=sample)

    def _read_marker(self, column: MarkerColumn, rows: Ints, counts: Floats, is_present: Bools) -> Marker:
        """Evaluate a marker where it `is_present` (n,), so that scale() and the like span all subgroups."""
        if not is_present.all():
            rows, counts = rows[is_present], counts[is_present]
        return read_marker(
            column.expression, self.table, rows, column.direction, counts if self.options.freq else None
        )

    def _restrict_to_support(self, sample: AnalysisSample, subgroup_columns: list[str]) -> AnalysisSample:
        if self.adjustment is None:
            return sample
        subgroups = list_subgroups(self.table, sample.rows, subgroup_columns)
        masks = {each.description: each.is_member for each in subgroups if each.is_member is not None}
        return self.adjustment.restrict_to_support(self.table, sample, masks or None)

    def _assemble_collection(
        self, series: list[MarkerSeries], subgroups: list[Subgroup], rows: Ints, counts: Floats
    ) -> CurveCollection:
        """Collect `series`, whose markers may be missing at `rows` (n,) with frequencies `counts`."""
        patterns = {column.pattern: column.is_complete for column in self.markers}
        by_pattern = {key: 0 if mask.all() else int(counts @ ~mask[rows]) for key, mask in patterns.items()}
        missing_counts = {each.expression.label: by_pattern[each.pattern] for each in self.markers}
        return CurveCollection(
            series,
            ", ".join(self.subgroup_columns) or None,
            False,
            {subgroup.key: subgroup.values for subgroup in subgroups},
            {label: count for label, count in missing_counts.items() if count},
        )
