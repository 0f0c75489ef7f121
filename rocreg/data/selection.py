"""Select the complete rows of a table, count the dropped ones, and build the survey design."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rocreg.data.options import Options
from rocreg.data.status import Outcome, get_complete_mask
from rocreg.errors import InputError, format_count, format_value, format_values
from rocreg.formula import Table, require_safe_magnitude
from rocreg.inference import SurveyDesign
from rocreg.limits import MAX_TOTAL_FREQUENCY
from rocreg.numerics.arrays import Bools, Floats, Ints, find_distinct_rows


@dataclass(frozen=True)
class DroppedRows:
    """Counts of incomplete rows, by group and by column, and of rows with a zero weight or frequency."""

    case_count: int
    control_count: int
    unknown_status_count: int
    missing_counts: dict[str, int]
    zero_weight_count: int
    subset_label: str = ""
    outside_subset_count: int = 0
    status_predictors: tuple[str, ...] = ()  # the markers on which a missing status depends

    @property
    def incomplete_count(self) -> int:
        return self.case_count + self.control_count + self.unknown_status_count

    def format_causes(self) -> str:
        """Return sentences on the dropped rows, for an error message."""
        missing = ", ".join(
            f"{format_value(name)} ({count:,})" for name, count in self.missing_counts.items()
        )
        sentences = [f"Values are missing in {missing}."] if missing else []
        if self.zero_weight_count:
            sentences.append(f"The weight or count is zero in {format_count(self.zero_weight_count, 'row')}.")
        if self.outside_subset_count:
            sentences.append(f"subset= leaves out {format_count(self.outside_subset_count, 'row')}.")
        return " ".join(sentences)


@dataclass(frozen=True)
class UsableRows:
    """The usable rows of a table, and the columns (rows,) of its sampling design."""

    options: Options
    is_in_cohort: Bools  # has all that the design and any weight model need
    is_complete: Bools  # has all that the analysis needs too
    weights: Floats
    counts: Floats
    clusters: Ints | None
    strata: Ints | None
    stratum_labels: Sequence[object]
    dropped: DroppedRows

    def build_design(self, rows: Ints, case_row_count: int) -> SurveyDesign:
        """Return the design of the table's `rows` (n,), whose first `case_row_count` are cases."""
        strata, clusters = self.strata, self.clusters
        identifiers = [codes[rows] for codes in (strata, clusters) if codes is not None]
        design = SurveyDesign.from_weights(
            case_row_count,
            self.weights[rows],
            self.counts[rows],
            None if clusters is None else find_distinct_rows(identifiers, len(rows))[1],
            None if strata is None else find_distinct_rows(identifiers[:1], len(rows))[1],
        )
        if strata is None:
            return design
        used_strata = np.unique(strata[rows])
        design = design.embed_in_survey(_count_sampled_units(strata, clusters, self.counts)[used_strata])
        labels = [self.stratum_labels[code] for code in used_strata.tolist()]
        _require_two_units_per_stratum(design, self.options, labels)
        return design


@dataclass(frozen=True)
class RequiredVariables:
    """The columns that a row must have."""

    shared: Iterable[str]
    case: Iterable[str] = ()
    control: Iterable[str] = ()
    missing_masks: Mapping[str, Bools] | None = None  # (rows,), of further incomplete rows, by column name
    cohort: Iterable[str] = ()  # which an unverified row needs too, such as its subgroup


def select_rows(
    table: Table,
    outcome: Outcome,
    options: Options,
    required: RequiredVariables,
    weight_variables: Iterable[str] = (),
) -> UsableRows:
    """Select the rows of `table` that have an `outcome`, the `required` variables and the `weight_variables`.

    Under `verification=`, a row informs the weight model whether or not it has the first two.
    """
    subset, has_status, is_verified_only = (
        outcome.subset,
        outcome.is_complete,
        options.verification is not None,
    )
    is_eligible = subset.is_selected if is_verified_only else has_status
    status_masks = {} if is_verified_only else {outcome.status.label: subset.is_selected & ~has_status}
    group_masks = [
        {name: table.get_missing_mask(name) & is_member for name in names}
        for names, is_member in ((required.case, outcome.is_case), (required.control, outcome.is_control))
    ]
    shared_masks = [
        {name: table.get_missing_mask(name) & has_status for name in required.shared},
        {name: mask & has_status for name, mask in (required.missing_masks or {}).items()},
    ]
    design_masks = {name: table.get_missing_mask(name) & is_eligible for name in weight_variables}
    clusters = strata = None
    stratum_labels: Sequence[object] = ()
    if options.cluster is not None:
        clusters, _ = table.read_codes(options.cluster, "cluster=")
        design_masks[options.cluster] = (clusters < 0) & is_eligible
    if options.survey_strata is not None:
        strata, stratum_labels = table.read_codes(options.survey_strata, "survey_strata=")
        design_masks[options.survey_strata] = (strata < 0) & is_eligible
    if is_verified_only:
        _require_unverified_rows(
            subset.is_candidate & ~get_complete_mask(table, outcome.variables),
            subset.missing_masks | design_masks,
        )
    masks: dict[str, Bools] = {}
    for group in (subset.missing_masks, status_masks, *group_masks, *shared_masks, design_masks):
        masks |= {name: mask | masks.get(name, False) for name, mask in group.items() if mask.any()}
    is_incomplete = _combine_masks([masks], table.row_count)
    cohort_masks = [design_masks] if is_verified_only else [design_masks, *shared_masks]
    is_in_cohort = is_eligible & ~(
        _combine_masks(cohort_masks, table.row_count) if options.has_estimated_weights else is_incomplete
    )

    case_count, control_count, unknown_count = (
        int(np.count_nonzero(group & is_incomplete))
        for group in (outcome.is_case, outcome.is_control, ~(outcome.is_case | outcome.is_control))
    )
    missing_counts = {name: int(mask.sum()) for name, mask in masks.items()}
    dropped = DroppedRows(case_count, control_count, unknown_count, missing_counts, 0)
    if missing_counts and options.missing == "raise":
        raise InputError(f"{dropped.format_causes()} Complete or remove those rows, or use missing='drop'.")
    weights = _read_weights(table, options.weights, "weights", is_in_cohort)
    counts = _read_weights(table, options.freq, "freq", is_in_cohort)
    has_weight = (weights != 0) & (counts != 0)
    dropped = replace(
        dropped,
        zero_weight_count=int(np.count_nonzero(is_in_cohort & ~is_incomplete & ~has_weight)),
        subset_label=subset.label,
        outside_subset_count=int(np.count_nonzero(~subset.is_candidate)),
    )
    is_in_cohort &= has_weight
    is_complete = is_in_cohort & ~is_incomplete
    return UsableRows(
        options, is_in_cohort, is_complete, weights, counts, clusters, strata, stratum_labels, dropped
    )


def _require_unverified_rows(is_unverified: Bools, missing_masks: Mapping[str, Bools]) -> None:
    """Raise InputError if one of `missing_masks` would drop most of the rows `is_unverified`."""
    total = np.count_nonzero(is_unverified)
    for name, mask in missing_masks.items():
        if 2 * (count := np.count_nonzero(mask & is_unverified)) > total:
            raise InputError(
                f"{format_value(name)} is missing in {count:,} of the {format_count(total, 'row')} without a "
                "status, which verification= needs for its correction. Use only columns that are known for "
                "everyone in verification=, subset=, by= and the sampling design."
            )


def _combine_masks(groups: Iterable[Mapping[str, Bools]], row_count: int) -> Bools:
    combined = np.zeros(row_count, dtype=bool)
    for masks in groups:
        for mask in masks.values():
            combined |= mask
    return combined


def _count_sampled_units(strata: Ints, clusters: Ints | None, counts: Floats) -> Floats:
    """Count each stratum's units, including those whose rows are incomplete or have a weight of zero."""
    if clusters is None:
        is_sampled = (strata >= 0) & (counts > 0)
        return np.bincount(strata[is_sampled], counts[is_sampled].round()).astype(float)
    is_sampled = (strata >= 0) & (clusters >= 0) & (counts != 0)
    strata, clusters = strata[is_sampled], clusters[is_sampled]
    return np.bincount(strata[find_distinct_rows([strata, clusters], len(strata))[0]]).astype(float)


def _read_weights(table: Table, name: str | None, keyword: str, is_complete: Bools) -> Floats:
    if name is None:
        return np.ones(table.row_count)
    values = table.read_floats(name, keyword + "=")
    invalid_masks = {"missing": np.isnan(values), "negative": values < 0}
    if keyword == "freq":
        invalid_masks["fractional"] = values != np.round(values)
    for problem, is_invalid in invalid_masks.items():
        if (is_invalid := is_invalid & is_complete).any():
            examples = "" if problem == "missing" else f" ({format_values(np.unique(values[is_invalid]))})"
            remedy = "Correct them, or remove those rows."
            if problem == "fractional":
                remedy = "Counts are whole numbers; sampling weights go in weights=."
            raise InputError(
                f"{keyword}={format_value(name)} has {problem} values{examples} in "
                f"{format_count(is_invalid.sum(), 'row')}, at index "
                f"{format_values(table.index[is_invalid])}. {remedy}"
            )
    require_safe_magnitude(name, values[is_complete])
    if keyword == "freq" and (total := values[is_complete].sum()) > MAX_TOTAL_FREQUENCY:
        raise InputError(
            f"freq={format_value(name)} adds up to {total:.3g} subjects, and the limit is "
            f"{MAX_TOTAL_FREQUENCY:.0e}. Check that the column holds counts; sampling weights go in weights=."
        )
    return values


def _require_two_units_per_stratum(design: SurveyDesign, options: Options, labels: list[object]) -> None:
    if singletons := [labels[code] for code in np.flatnonzero(design.stratum_sizes < 2)]:
        raise InputError(
            f"survey_strata={format_value(options.survey_strata)} has only one "
            f"{'cluster' if options.cluster else 'row'} in stratum {format_values(singletons)}, so its "
            "variance cannot be estimated. Merge each such stratum with a similar one."
        )
