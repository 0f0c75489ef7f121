"""Descriptions of the analysis sample and the variance, for summaries and methods paragraphs."""

from collections.abc import Callable, Iterable
from importlib import metadata

from rocreg.data.marker import Marker
from rocreg.data.sample import AnalysisSample
from rocreg.data.support import BOUNDARY_RANK
from rocreg.errors import format_count, format_value
from rocreg.formula import Encoder
from rocreg.formula.syntax import quote_name
from rocreg.inference import EstimateWithCovariance, VarianceEstimator
from rocreg.numerics.rescaling import MIN_BAND_SIZE, MIN_BANDS
from rocreg.render.blocks import Block, NoteBlock
from rocreg.results.weighting import (
    describe_weighting,
    describe_weighting_counts,
    label_survival_groups,
    list_weighting_facts,
)

Fact = tuple[str, str]

AT_TYPICAL_VALUES = " at typical covariate values of the cases"
PLACEMENT_VARIANCE = "a sandwich that includes the uncertainty of the control model and the placement values"
POSITIVE_COEFFICIENT = "A positive coefficient raises the curve: the marker discriminates better."
T_INTERVALS = (
    "Intervals and two-sided tests used the t distribution; intervals for probabilities were formed on a "
    "transformed scale."
)


def join_with_and(items: Iterable[str]) -> str:
    """Join `items` as 'a', 'a and b' or 'a, b and c'."""
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def list_sample_facts(sample: AnalysisSample, unit: str = "") -> list[Fact]:
    """Describe the groups, dropped rows and design of `sample`; `unit` names what the groups count."""
    dropped, survey_design = sample.dropped, sample.design
    case_label, control_label = label_groups(sample)
    groups = (
        ("Cases", case_label, sample.case_count, dropped.case_count, survey_design.cases),
        ("Controls", control_label, sample.control_count, dropped.control_count, survey_design.controls),
    )
    facts = []
    for name, label, used_count, dropped_count, group in groups:
        within = f" in {format_count(len(sample.rows[group]), 'row')}" if sample.options.freq else ""
        if survey_design.cluster is not None:
            within += f" in {format_count((survey_design.sum_cluster_weights(group) > 0).sum(), 'cluster')}"
        used = format_count(used_count, unit) if unit else f"{used_count:,}"
        omitted = format_count(dropped_count, "row") if unit or sample.options.freq else f"{dropped_count:,}"
        text = f"{label}: {used} used{within}, {omitted} dropped"
        if group == survey_design.cases and sample.supports:
            text += f", {sum(support.excluded_count for support in sample.supports.values()):,} excluded"
        facts.append((name, text))
    if sample.weighting:
        facts += list_weighting_facts(sample.weighting)
    return facts + list_selection_facts(sample)


def label_groups(
    sample: AnalysisSample, format_status: Callable[[object], str] = format_value
) -> tuple[str, str]:
    """Define the cases and the controls of `sample`; `format_status` formats a value of the status."""
    status = sample.status
    if sample.weighting and sample.weighting.horizon is not None:
        return label_survival_groups(sample.weighting, f"time {format_value(sample.weighting.horizon)}")
    return (
        f"{status.label} = {format_status(status.case)}",
        f"{status.label} = {format_status(status.control)}",
    )


def list_selection_facts(sample: AnalysisSample) -> list[Fact]:
    """Describe the rows that `sample` leaves out, and its design."""
    dropped, facts = sample.dropped, []
    if dropped.subset_label:
        facts.append(
            (
                "Subset",
                f"{dropped.subset_label} ({format_count(dropped.outside_subset_count, 'row')} outside it)",
            )
        )
    if sample.supports:
        facts.append(("Excluded", f"{_format_supports(sample)} (support='all' keeps them)"))
    if reasons := _describe_exclusions(sample):
        facts.append(("Dropped", "; ".join(reasons)))
    if names := dropped.status_predictors:
        facts.append(
            (
                "Caution",
                f"whether the status is missing depends on {join_with_and(names[:3])}, so dropping those "
                f"rows can bias the results; verification='~ {quote_name(names[0])}' corrects that",
            )
        )
    if design := _describe_design(sample):
        facts.append(("Design", ", ".join(design.values())))
    return facts


def describe_normal_scores(control_count: int) -> str:
    """Return the methods paragraph's sentence on the scores of a model with `control_count` controls."""
    text = "A tied value was treated as an interval of scores"
    if control_count >= MIN_BANDS * MIN_BAND_SIZE:
        text += ", and the scores were rescaled so that the residuals' shape did not change with their mean"
    return f"{text}."


def _format_supports(sample: AnalysisSample) -> str:
    phrases = (
        f"{format_count(support.excluded_count, 'case')} with {support.format_ranges()}"
        + (f" in the subgroup {subgroup}" if subgroup else "")
        for subgroup, support in sample.supports.items()
    )
    return f"{join_with_and(phrases)}, where there are under {BOUNDARY_RANK} controls to compare them with"


def _describe_exclusions(sample: AnalysisSample, in_prose: bool = False) -> list[str]:
    dropped, reasons = sample.dropped, []
    if dropped.incomplete_count:
        shows_counts = len(dropped.missing_counts) > 1 or not in_prose
        columns = join_with_and(
            f"{name} ({count:,})" if shows_counts else name for name, count in dropped.missing_counts.items()
        )
        reasons.append(f"{format_count(dropped.incomplete_count, 'row')} with missing values in {columns}")
    if dropped.zero_weight_count:
        reasons.append(f"{format_count(dropped.zero_weight_count, 'row')} with a weight or count of zero")
    return reasons


def _describe_design(sample: AnalysisSample) -> dict[str, str]:
    """Return a phrase for each keyword of the sampling design that was given."""
    options, design, phrases = sample.options, sample.design, {}
    if options.cluster:
        phrases["cluster"] = f"{format_count(design.unit_counts.sum(), 'cluster')} ({options.cluster})"
    if design.stratum is not None:
        phrases["survey_strata"] = f"{design.stratum.max() + 1:,} survey strata ({options.survey_strata})"
    if options.weights:
        phrases["weights"] = f"sampling weights ({options.weights})"
    if options.freq:
        phrases["freq"] = f"counts ({options.freq})"
    return phrases


def describe_marker(marker: Marker) -> str:
    """Return the label and the direction of `marker`, for a methods paragraph."""
    return f"{marker.label} ({marker.direction} values indicating disease)"


def build_direction_fact(marker: Marker) -> Fact:
    """State which values of `marker` indicate disease."""
    levels = f" ({' < '.join(map(str, marker.levels))})" if marker.levels else ""
    return "Direction", f"{marker.direction} {marker.label} indicates disease{levels}"


def build_direction_notes(
    marker: Marker, auc: float, suffix: str = "", keyword: object = None
) -> list[Block]:
    """Warn if `auc` is below 0.5. `suffix` names the curves; `keyword` is the `direction=` to suggest."""
    opposite = "lower" if marker.sign > 0 else "higher"
    text = (
        f"The AUC is below 0.5{suffix}, and is reported as it is. If you know in advance that {opposite} "
        f"values indicate disease, use direction={keyword or opposite!r}; "
        "choosing it from these data would flatter the marker."
    )
    return [NoteBlock(text)] if auc < 0.5 else []


def list_reference_facts(*encoders: Encoder) -> list[Fact]:
    """Name the reference levels of the categorical factors in `encoders`, if any."""
    levels = {label: level for encoder in encoders for label, level in encoder.reference_levels.items()}
    text = ", ".join(f"{label} = {format_value(level)}" for label, level in levels.items())
    return [("Reference", text)] if levels else []


def build_variance_fact(
    estimator: VarianceEstimator, estimates: EstimateWithCovariance, analytic: str
) -> Fact:
    """Describe the variance of `estimates` by `estimator`; `analytic` names the analytic method."""
    if not estimator.uses_bootstrap:
        return "Variance", f"analytic: {analytic}"
    failed = f"; {estimates.failure_count:,} failed" if estimates.failure_count else ""
    return "Variance", (
        f"bootstrap of every stage: {estimator.n_boot:,} replicates of "
        f"{_describe_resampled_units(estimator)} (seed {estimator.seed}){failed}"
    )


def _describe_resampled_units(estimator: VarianceEstimator) -> str:
    design = estimator.design
    units = "subjects" if design.cluster is None else "clusters"
    if design.stratum is not None:
        return f"{units} within survey strata"
    if not design.has_fixed_group_sizes:
        return f"{units} of the whole cohort"
    if design.cluster is not None:
        cases, controls = (design.sum_cluster_weights(group) for group in (design.cases, design.controls))
        if (cases * controls).any():
            return "whole clusters"
    return f"{units} within cases and controls"


def describe_variance(
    estimator: VarianceEstimator,
    estimates: EstimateWithCovariance,
    analytic: str,
    subject: str = "Standard errors",
) -> str:
    """Return '`subject` came from ...', ending in `analytic` unless `estimator` resampled `estimates`."""
    if estimator.uses_bootstrap:
        failed = (
            f", of which {estimates.failure_count:,} could not be fitted" if estimates.failure_count else ""
        )
        analytic = (
            f"{estimator.n_boot:,} bootstrap replicates (Rao and Wu's rescaling; seed {estimator.seed})"
            f"{failed}, resampling {_describe_resampled_units(estimator)} and refitting every stage"
        )
    return f"{subject} came from {analytic}."


def describe_sample(sample: AnalysisSample, is_complete: bool = True) -> list[str]:
    """Return sentences on the sizes, exclusions and design of `sample` and on the software, as STARD asks.

    `is_complete` is False if some estimates use fewer rows than `sample` has.
    """
    # A survey's clusters hold subjects; other clusters may be subjects themselves.
    unit = " observations" if sample.options.cluster and not sample.options.survey_strata else "s"
    case_label, control_label = label_groups(sample, _format_status)
    sentences = [
        f"The analysis included {sample.case_count:,} case{unit} ({case_label}) and "
        f"{sample.control_count:,} control{unit} ({control_label})."
    ]
    if sample.weighting:
        sentences += [describe_weighting_counts(sample.weighting), *describe_weighting(sample.weighting)]
    return sentences + describe_selection(sample, is_complete)


def describe_selection(sample: AnalysisSample, is_complete: bool = True) -> list[str]:
    """Return the sentences of `describe_sample` that follow the sizes."""
    dropped, sentences = sample.dropped, []
    if dropped.subset_label:
        domain = ", as a domain of the survey" if sample.options.survey_strata else ""
        sentences.append(f"The analysis was restricted to {dropped.subset_label}{domain}.")
    design = _describe_design(sample)
    if "weights" in design:
        sentences.append(f"These numbers are unweighted; all estimates used {design['weights']}.")
    if "freq" in design:
        sentences.append(f"Rows stood for as many observations as their {design['freq']}.")
    if units := [design[keyword] for keyword in ("cluster", "survey_strata") if keyword in design]:
        sentences.append(f"Variances allowed for {' within '.join(units)}.")
    if reasons := _describe_exclusions(sample, in_prose=True):
        sentences.append(f"We excluded {', and '.join(reasons)}.")
    if sample.supports:
        sentences.append(f"We excluded {_format_supports(sample)}.")
    if dropped.incomplete_count:
        sources = {
            "cases": dropped.case_count,
            "controls": dropped.control_count,
            "subjects of unknown status": dropped.unknown_status_count,
        }
        origins = join_with_and(f"{name} ({count:,})" for name, count in sources.items() if count)
        sentences.append(f"The incomplete rows came from {origins}.")
    elif is_complete:
        sentences.append("No row was excluded for missing values.")
    return [*sentences, f"Analyses used rocreg {metadata.version('rocreg')} for Python."]


def _format_status(value: object) -> str:
    return value if isinstance(value, str) else format_value(value)
