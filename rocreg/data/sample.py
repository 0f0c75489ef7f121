"""The analysed cases and controls, with their design."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from rocreg.data.cohort import Cohort, CohortAnalysis, Weighting
from rocreg.data.options import Options
from rocreg.data.predictors import NO_PREDICTORS, Predictors, find_status_predictors
from rocreg.data.selection import DroppedRows, RequiredVariables, select_rows
from rocreg.data.status import Outcome, Status
from rocreg.data.support import Support
from rocreg.errors import InputError, format_count, format_value
from rocreg.formula import Table
from rocreg.inference import SurveyDesign, VarianceEstimator
from rocreg.limits import MIN_EFFECTIVE_CLUSTERS, MIN_SURVEY_VARIANCE_RATIO
from rocreg.numerics.arrays import Bools, Floats, Ints

_CLUSTER_REMEDY = "cluster= names the independent units, such as subjects."


@dataclass(frozen=True)
class AnalysisSample:
    options: Options
    status: Status
    index: pd.Index  # the user's, for all of the table's rows
    rows: Ints  # the analysed rows' indices in the table, cases first
    design: SurveyDesign
    dropped: DroppedRows
    supports: Mapping[str, Support] = field(default_factory=dict)  # that excluded cases, by subgroup
    weighting: Weighting | None = None  # under Surv() or verification=

    @cached_property
    def case_count(self) -> int:
        return int(self.design.counts[self.design.cases].sum())

    @cached_property
    def control_count(self) -> int:
        return int(self.design.counts[self.design.controls].sum())

    @property
    def subject_count(self) -> int:
        """The number of observations used, with those that only inform a weight model."""
        return (
            self.case_count + self.control_count + (self.weighting.unanalysed_count if self.weighting else 0)
        )

    @property
    def counts(self) -> Floats | None:
        """The rows' frequencies (n,) for `Terms.fit_encoder`; None without freq=."""
        return self.design.counts if self.options.freq else None

    def build_variance_estimator(self, is_analytic_valid: bool = True) -> VarianceEstimator:
        """Return the estimator that se= selects; "auto" is the bootstrap unless `is_analytic_valid`."""
        options = self.options
        uses_bootstrap = options.se == "bootstrap" or (options.se == "auto" and not is_analytic_valid)
        return VarianceEstimator(self.design, uses_bootstrap, options.n_boot, options.seed, options.n_jobs)

    def select_rows(self, mask: Bools, label: str = "The selection of rows") -> AnalysisSample:
        """Return the domain of the analysed rows in `mask` (n,); a survey keeps its sampled units.

        `label` names the domain in the error for too few cases, controls or clusters.
        """
        if mask.all():
            return self
        design = self.design
        for name, group in (("case", design.cases), ("control", design.controls)):
            if (count := float(design.counts[group] @ mask[group])) < 2:
                raise InputError(
                    f"{label} has {format_count(count, 'usable ' + name)}; at least 2 are needed. "
                    "Merge it or leave it out."
                )
        domain = replace(self, rows=self.rows[mask], design=design.select_rows(mask))
        _require_effective_clusters(domain, f"{label} has too few clusters: merge it or leave it out.")
        return domain

    def sort_group_values(self, values: Floats, group: slice) -> tuple[Floats, Floats]:
        """Return the elements of `values` (n,) in `group`, sorted, and their frequencies."""
        values, counts = values[group], self.design.counts[group]
        if self.counts is None:
            return np.sort(values), counts
        order = values.argsort()
        return values[order], counts[order]

    def build_indexed_series(self, values: Floats, group: slice, name: str) -> pd.Series:
        """Return `values`, one per row of `group`, as the Series `name` in the table's order and index."""
        order = np.argsort(self.rows[group])
        return pd.Series(values[order], self.index[self.rows[group][order]], name=name)


def select_sample(
    table: Table,
    outcome: Outcome,
    options: Options,
    variables: Iterable[str] | RequiredVariables,
    predictors: Predictors = NO_PREDICTORS,
) -> AnalysisSample:
    """Select the cases and controls of `table` that have all `variables`; `outcome` is from `read_status`.

    `predictors` are the analysis's markers and covariates, on which an unobserved status may depend.
    """
    required = variables if isinstance(variables, RequiredVariables) else RequiredVariables(variables)
    if options.has_estimated_weights:
        horizon, cohort = options.get_single_horizon(), Cohort.from_table(table, outcome, options, required)
        return build_cohort_sample(cohort.select_analysis(predictors), horizon)
    selection = select_rows(table, outcome, options, required)
    cases, controls = (
        np.flatnonzero(group & selection.is_complete) for group in (outcome.is_case, outcome.is_control)
    )
    for name, group in (("case", cases), ("control", controls)):
        if len(group) < 2 and (count := selection.counts[group].sum()) < 2:
            usable, causes = format_count(count, f"usable {name}"), selection.dropped.format_causes()
            raise InputError(f"The data have {usable}; at least 2 are needed. {causes}".strip())
    rows = np.concatenate([cases, controls])
    design = selection.build_design(rows, len(cases))
    status_predictors = find_status_predictors(table, outcome, predictors, selection.counts)
    dropped = replace(selection.dropped, status_predictors=status_predictors)
    sample = AnalysisSample(options, outcome.status, table.index, rows, design, dropped)
    _require_effective_clusters(sample, _CLUSTER_REMEDY)
    return sample


def build_cohort_sample(analysis: CohortAnalysis, horizon: float | None) -> AnalysisSample:
    """Return the weighted cases and controls of `analysis` at `horizon`, which is None without `Surv()`."""
    cohort, (design, weighting) = analysis.cohort, analysis.estimate_weights(horizon)
    selection, rows = cohort.selection, cohort.rows[design.cohort_rows]
    sample = AnalysisSample(
        selection.options,
        cohort.outcome.status,
        cohort.table.index,
        rows,
        design,
        selection.dropped,
        weighting=weighting,
    )
    _require_effective_clusters(sample, _CLUSTER_REMEDY)
    return sample


def _require_effective_clusters(sample: AnalysisSample, remedy: str) -> None:
    design, column = sample.design, format_value(sample.options.cluster)
    if design.cluster is None:
        return
    groups = ("cases", design.cases), ("controls", design.controls)
    for (name, group), size in zip(groups, design.effective_unit_counts, strict=True):
        totals = design.sum_cluster_weights(group)
        if np.count_nonzero(totals) == 1:
            raise InputError(
                f"All the {name} are in one cluster of {column}, so no variance can be estimated. {remedy}"
            )
        problem = f"{totals.max() / totals.sum():.0%} of the {name} are in one cluster of {column}"
        if round(size, 1) < MIN_EFFECTIVE_CLUSTERS:
            raise InputError(
                f"{problem}, which leaves {size:.1f} effective clusters; a variance needs at least "
                f"{MIN_EFFECTIVE_CLUSTERS}. {remedy}"
            )
        ratio = 1.0 if design.stratum is None else _compute_variance_ratio(totals)
        if ratio < MIN_SURVEY_VARIANCE_RATIO:
            raise InputError(
                f"{problem}, so the survey variance may be only {ratio:.0%} of the true one. Without "
                f"survey_strata=, it is corrected for such a cluster. {remedy}"
            )


def _compute_variance_ratio(totals: Floats) -> float:
    """Return a mean's expected linearization variance over its true one, if clusters vary equally."""
    proportions = totals[totals > 0] / totals.sum()
    squares, count = proportions**2, len(proportions)
    return float(squares @ (1 - 2 * proportions + squares.sum()) / squares.sum() * count / (count - 1))
