"""The outcome stage of a cohort: from a censored or partly verified status to weighted cases and controls."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rocreg.data.follow_up import FollowUp, classify_rows
from rocreg.data.options import Options
from rocreg.data.predictors import Predictors, build_varying_columns
from rocreg.data.selection import RequiredVariables, UsableRows, select_rows
from rocreg.data.status import Outcome
from rocreg.errors import FitError, InputError, format_count, format_value, format_values
from rocreg.formula import Table, Terms, parse_terms
from rocreg.inference import CohortDesign, SurveyDesign
from rocreg.inference.censoring import COMPETING_EVENT, EVENT, CensoringModel
from rocreg.inference.cohort_design import WeightModel
from rocreg.inference.verification import VerificationModel
from rocreg.limits import MAX_MODERATE_WEIGHT, MAX_UNREPRESENTED_PROPORTION, MAX_WEIGHT_PROPORTION
from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.numerics.sorting import sort_with_indices


@dataclass(frozen=True)
class WeightTerms:
    """The terms of a weight model, for display. Both are empty if it has no varying column."""

    scored_markers: tuple[str, ...] = ()  # which enter as normal scores
    terms_text: str = ""


@dataclass(frozen=True)
class Weighting:
    """The description of a sample's estimated weights. Counts are of observations."""

    horizon: float | None  # None under verification=
    time_label: str
    event_label: str
    competing_label: str  # empty without competing events
    includes_competing_events: bool  # among the controls
    terms: WeightTerms
    cohort_count: int
    competing_count: int  # by the horizon
    unobserved_count: int  # censored before the horizon, or not verified
    max_weight: float

    @property
    def has_competing_events(self) -> bool:
        return bool(self.competing_label)

    @property
    def unanalysed_count(self) -> int:
        return self.unobserved_count + (0 if self.includes_competing_events else self.competing_count)


@dataclass(frozen=True)
class Cohort:
    """The `rows` (N,) of `table` that inform a weight model, and their `design`."""

    table: Table
    outcome: Outcome
    selection: UsableRows
    terms: Terms | None  # of the weight model, unless it is the default
    rows: Ints
    design: SurveyDesign

    @classmethod
    def from_table(
        cls, table: Table, outcome: Outcome, options: Options, required: RequiredVariables
    ) -> Self:
        """Select the cohort of `outcome`. Under `Surv()` its rows are ordered as a `CensoringModel`'s."""
        terms = _read_weight_terms(table, outcome, options)
        selection = select_rows(
            table, outcome, options, required, [*required.cohort, *(terms.variables if terms else ())]
        )
        rows: Ints = np.flatnonzero(selection.is_in_cohort)
        if not len(rows):
            raise InputError(f"The data have no usable rows. {selection.dropped.format_causes()}")
        if outcome.follow_up:
            rows = _sort_by_follow_up(outcome.follow_up, rows)
        return cls(table, outcome, selection, terms, rows, selection.build_design(rows, len(rows)))

    def select_analysis(
        self,
        predictors: Predictors,
        is_member: Bools | None = None,
        is_complete: Bools | None = None,
        label: str = "The cohort",
    ) -> CohortAnalysis:
        """Return the analysis of the subgroup `is_member` (N,), in rows whose marker `is_complete` (N,).

        The default censoring model has the `predictors`. `label` names the analysis in errors.
        """
        is_analysable = self.selection.is_complete[self.rows]
        is_in_model = np.ones(len(self.rows), dtype=bool) if is_member is None else is_member
        if is_complete is not None:
            is_analysable &= is_complete
            if self.outcome.follow_up:
                is_in_model = is_in_model & is_complete
        if not len(indices := np.flatnonzero(is_in_model)):
            raise InputError(f"{label} has no usable rows. Leave it out.")
        rows, weights, counts = (
            self.rows[indices],
            self.design.total_weights[indices],
            self.design.counts[indices],
        )
        if self.terms is None:
            matrix, covariates = predictors.build_matrix(self.table, rows, weights, counts)
            markers = tuple(marker.label for marker in predictors.markers if marker not in covariates.factors)
            terms = WeightTerms(markers, covariates.text if covariates.terms else "")
        else:
            matrix, terms = (
                build_varying_columns(self.terms, self.table, rows, counts),
                WeightTerms((), self.terms.text),
            )
        matrix = standardize_columns(matrix, weights)
        return CohortAnalysis(
            self, indices, is_analysable[indices], matrix, terms if len(matrix) else WeightTerms(), label
        )


@dataclass(frozen=True)
class CohortAnalysis:
    """The m rows of a `cohort`, at `indices`, to which one weight model is fitted at each horizon."""

    cohort: Cohort
    indices: Ints
    is_analysable: Bools
    matrix: Floats  # (p, m)
    terms: WeightTerms
    label: str

    @cached_property
    def rows(self) -> Ints:
        """The indices (m,) in the table."""
        return self.cohort.rows[self.indices]

    @cached_property
    def _follow_up(self) -> tuple[Floats, Ints]:
        follow_up = self.cohort.outcome.follow_up
        assert follow_up is not None
        return follow_up.time[self.rows], follow_up.event_type[self.rows]

    def estimate_weights(self, horizon: float | None) -> tuple[CohortDesign, Weighting]:
        """Return the design of the cases and controls at `horizon`, which is None under `verification=`."""
        cohort, outcome, controls = self.cohort, self.cohort.outcome, self.cohort.selection.options.controls
        model: WeightModel
        counts, competing_count = cohort.design.counts[self.indices], 0.0
        if horizon is None:
            groups = outcome.is_case[self.rows], outcome.is_control[self.rows]
            model = VerificationModel(
                self.indices, groups[0] | groups[1], np.vstack([np.ones(len(counts)), self.matrix])
            )
        else:
            time, event_type = self._follow_up
            self._require_follow_up(horizon)
            groups = classify_rows(time, event_type, horizon, controls)
            model = CensoringModel(self.indices, time, event_type, self.matrix, horizon)
            competing_count = counts @ ((event_type == COMPETING_EVENT) & (time <= horizon))
        cases, control_rows = (np.flatnonzero(group & self.is_analysable) for group in groups)
        for name, group in (("case", cases), ("control", control_rows)):
            self._require_group(name, counts[group].sum(), horizon)
        keyword = "verification" if horizon is None else "censoring"
        try:
            fit = model.fit_weights(cohort.design.total_weights[self.indices])
        except FitError:
            raise FitError(f"The {keyword} model did not converge. Give fewer terms in {keyword}=.") from None
        design = CohortDesign.from_fit(cohort.design, fit, np.concatenate([cases, control_rows]), len(cases))
        self._require_moderate_weights(design, horizon)
        follow_up = outcome.follow_up
        return design, Weighting(
            horizon,
            follow_up.time_label if follow_up else "",
            follow_up.event_label if follow_up else "",
            follow_up.competing_label if follow_up else "",
            controls == "all",
            self.terms,
            int(counts.sum()),
            int(competing_count),
            int(counts[model.unobserved_rows].sum()),
            float(design.inverse_probabilities.max()),
        )

    def _require_follow_up(self, horizon: float) -> None:
        if horizon > (last_time := self._follow_up[0][-1]):
            raise InputError(
                f"horizon={format_value(horizon)} is past the end of follow-up. {self.label} has times up to "
                f"{last_time:.6g}; give an earlier horizon, in the same units."
            )

    def _require_group(self, name: str, count: float, horizon: float | None) -> None:
        if count >= 2:
            return
        remedy = self.cohort.selection.dropped.format_causes()
        if horizon is not None:
            time, event_type = self._follow_up
            event_times = time[event_type == EVENT]
            if name == "control":
                remedy = f"Follow-up ends at {time[-1]:.6g}; give an earlier horizon. {remedy}"
            elif len(event_times):
                first_times = format_values(event_times[:3].tolist())
                remedy = f"The first events are at {first_times}; give a later horizon. {remedy}"
        at_horizon = "" if horizon is None else f" by horizon={format_value(horizon)}"
        usable = format_count(count, f"usable {name}") if count else f"no {name}s"
        raise InputError(f"{self.label} has {usable}{at_horizon}; at least 2 are needed. {remedy}".strip())

    def _require_moderate_weights(self, design: CohortDesign, horizon: float | None) -> None:
        """Raise InputError if a few subjects stand for much of a group, or if none stands for some others."""
        if horizon is None:
            event, remedy = (
                "being verified",
                "Give fewer terms in verification=, or leave such subjects out with subset=.",
            )
        else:
            event = f"being followed to horizon={format_value(horizon)}"
            remedy = "Give an earlier horizon, or a simpler model in censoring=; '~ 1' has no terms."
        inverse_probabilities = design.inverse_probabilities
        for name, group in (("cases", design.cases), ("controls", design.controls)):
            # Sampling weights, which may be as unequal as the user likes, do not count here.
            largest = inverse_probabilities[group].max()
            proportion = largest / (inverse_probabilities[group] @ design.counts[group])
            if largest > MAX_MODERATE_WEIGHT and proportion > MAX_WEIGHT_PROPORTION:
                raise InputError(
                    f"{self.label} has extreme weights: one subject had a probability of {1 / largest:.2g} "
                    f"of {event}, and would stand for {proportion:.0%} of the {name}. {remedy}"
                )
        fit, counts = design.weight_fit, design.cohort.counts[self.indices]
        unobserved = fit.model.unobserved_rows
        count = counts[unobserved] @ (fit.log_weights[unobserved] > np.log(counts.sum()))
        if count > MAX_UNREPRESENTED_PROPORTION * counts.sum():
            raise InputError(
                f"{self.label} has {format_count(count, 'subject')} with almost no chance of {event}, so "
                f"no weights can make others stand for them. {remedy}"
            )


def _read_weight_terms(table: Table, outcome: Outcome, options: Options) -> Terms | None:
    keyword = "censoring" if outcome.follow_up else "verification"
    if (text := getattr(options, keyword)) is None:
        return None
    terms = parse_terms(text, table, keyword + "=", [*outcome.variables, *options.columns])
    if overlap := set(terms.variables) & set(outcome.variables):
        raise InputError(f"The status {format_values(overlap)} cannot be in {keyword}= too. Remove it there.")
    return terms


def _sort_by_follow_up(follow_up: FollowUp, rows: Ints) -> Ints:
    order, times = sort_with_indices(follow_up.time[rows])
    rows = rows[order]
    if (is_new := np.diff(times, prepend=-np.inf) > 0).all():
        return rows
    # Breaking the remaining ties by row makes the bootstrap's draws repeatable.
    keys = (is_new.cumsum() * 3 + follow_up.event_type[rows]) * len(follow_up.time) + rows
    return np.sort(keys) % len(follow_up.time)


def standardize_columns(matrix: Floats, weights: Floats) -> Floats:
    """Return the varying columns of `matrix` (p, m), with mean 0 and variance 1 under `weights` (m,)."""
    proportions = weights / weights.sum()
    centred = matrix[np.ptp(matrix, axis=1) > 1e-12 * np.abs(matrix).max(axis=1)]
    centred = np.ascontiguousarray(centred - (centred @ proportions)[:, None])
    return centred / np.sqrt(centred**2 @ proportions)[:, None]
