"""The summary and the methods paragraph of a combination."""

from contextlib import suppress
from dataclasses import replace
from math import ceil

import numpy as np

from rocreg.errors import FitError, RocregError, format_count
from rocreg.limits import MAX_EFFORT
from rocreg.models.maxauc.accuracy import PartialArea, ValidatedAccuracy
from rocreg.models.maxauc.coefficients import CoefficientInference
from rocreg.models.maxauc.data import MarkerData
from rocreg.models.maxauc.engine.region import Region
from rocreg.models.maxauc.fitted import SEPARATION_MESSAGE, FittedCombination
from rocreg.models.maxauc.risk import estimate_log_odds_ratios, tabulate_odds_ratios
from rocreg.render import numbers
from rocreg.render.blocks import Block, FactsBlock, NoteBlock, TableBlock
from rocreg.results import descriptions
from rocreg.results.coefficients import build_coefficient_block, build_coefficient_table
from rocreg.results.grids import format_probability_cells

_MAX_LISTED_MARKERS = 30
_PLATEAU_NOTE = (
    "A range of coefficients gives much the same AUC, as happens with markers that take few values. "
    "So the tests and intervals are those of logistic regression, extended to contain the estimates."
)
_REGION_NOTE = " These areas are of the whole curve, some of which a fit in a region gives up."
_STRATA_NOTE = " Strata are weighted by their pairs here, and by their cases in roc(), pauc() and plot()."
_VARIANCE_NAMES = {
    "auc": "Sherman's sandwich with kernel-smoothed derivatives and a second-order Chernoff term",
    "logistic": "the sandwich of the logistic likelihood",
}


def build_summary_blocks(
    inference: CoefficientInference, accuracy: ValidatedAccuracy, alpha: float
) -> list[Block]:
    """Return the summary of the fit of `inference` and `accuracy`, with intervals at level 1 - `alpha`."""
    fitted = inference.fitted
    facts = [
        ("Model", f"linear score that maximises {_format_objective(fitted)}"),
        *descriptions.list_sample_facts(fitted.data.sample),
        ("Direction", "a higher score indicates disease"),
        *_build_strata_facts(fitted.data),
        *_build_region_facts(fitted),
        *build_maximum_facts(fitted),
        ("Validation", _format_validation(accuracy)),
    ]
    if not fitted.is_separated:
        variance_name = _VARIANCE_NAMES[inference.tested_estimator.method]
        facts.append(
            descriptions.build_variance_fact(inference.variance_estimator, inference.direction, variance_name)
        )
    facts += descriptions.list_reference_facts(fitted.data.encoder)
    return [
        FactsBlock(facts),
        *_build_coefficient_blocks(inference, alpha),
        *_build_odds_ratio_blocks(inference, alpha),
        *_build_area_blocks(accuracy, alpha),
    ]


def build_methods_sentences(inference: CoefficientInference, accuracy: ValidatedAccuracy) -> list[str]:
    """Return the sentences on the estimator and the variances of `inference` and `accuracy`."""
    fitted = inference.fitted
    estimator, is_restricted = fitted.estimator, fitted.estimator.region.is_restricted
    citation = " (Pepe, Cai and Longton 2006)" if estimator.method == "auc" or is_restricted else ""
    verb = "combined" if len(fitted.coefficients) > 1 else "used"
    sentences = [
        f"We {verb} {descriptions.join_with_and(fitted.data.encoder.term_columns)} in the linear score "
        f"that maximises {_format_objective(fitted)}{citation}, "
        f"with the coefficient of {fitted.anchor_name} fixed at {fitted.anchor_sign:.0f}."
    ]
    if fitted.data.adjust:
        sentences.append(
            f"For every AUC, cases were compared with controls within {_format_strata(fitted.data)}."
        )
    if is_restricted:
        sentences.append(
            f"The score was refitted among subjects in the region of {_format_region(estimator.region)}; "
            f"we report {_format_steps(fitted)}."
        )
    elif estimator.method == "auc" and not fitted.is_separated and len(fitted.coefficients) > 1:
        sentences.append(
            "The global maximum was proved by branch and bound."
            if fitted.is_certified
            else "The maximum was sought by a deterministic search, and is not proved to be global."
        )
    return [
        *sentences,
        *_build_coefficient_sentences(inference),
        f"The AUC was estimated by stratified {_format_validation(accuracy)}, "
        "comparing cases with controls only within a fold.",
        *_build_fold_sentences(fitted),
        "Its interval was Wilson's, from the influence function's variance, with terms for the pairing "
        "within folds and, by the jackknife, for the covariance between folds.",
        "Validated curves and partial areas pooled the folds, with each held-out subject scored by its "
        "placement value; thresholds and points on the curve are apparent.",
        _describe_comparisons(fitted),
    ]


def _describe_comparisons(fitted: FittedCombination) -> str:
    test = "; added markers were tested by the Wald test of their coefficients"
    return (
        "Any two scores were compared by the difference of their validated areas on common rows and folds, "
        f"with a t interval{'' if fitted.estimator.region.is_restricted else test}."
    )


def _build_fold_sentences(fitted: FittedCombination) -> list[str]:
    sentences = []
    if weighting := fitted.data.sample.weighting:
        model = "verification" if weighting.horizon is None else "censoring"
        sentences.append(f"The {model} model was refitted to each fold's training rows.")
    if fitted.estimator.method == "auc" and len(fitted.coefficients) > 1:
        sentences.append("Each fold's maximum was approximated by a local search on its training rows.")
    return sentences


def _format_objective(fitted: FittedCombination) -> str:
    if fitted.estimator.method == "logistic":
        intercepts = ", with an intercept for each stratum" if fitted.data.adjust else ""
        return f"the logistic likelihood{intercepts}"
    return f"the empirical AUC{' within strata' if fitted.data.adjust else ''}, ties counting one half"


def _format_strata(data: MarkerData) -> str:
    assert data.adjust is not None
    count = data.panel.stratum_count
    covariates = descriptions.join_with_and(factor.label for factor in data.adjust.factors)
    return f"{count:,} {'stratum' if count == 1 else 'strata'} of {covariates}"


def _build_strata_facts(data: MarkerData) -> list[descriptions.Fact]:
    if data.adjust is None:
        return []
    text = f"cases are compared with controls within {_format_strata(data)}"
    if unpaired_count := float(data.sample.design.counts[data.panel.opposite_weight == 0].sum()):
        text += f"; strata without both groups leave {format_count(unpaired_count, 'observation')} unused"
    return [("Adjusted", text)]


def _format_region(region: Region) -> str:
    limits = []
    if region.fpr_max < 1:
        limits.append(f"false-positive rates up to {region.fpr_max:g}")
    if region.tpr_min > 0:
        limits.append(f"true-positive rates from {region.tpr_min:g}")
    return descriptions.join_with_and(limits)


def _format_steps(fitted: FittedCombination) -> str:
    combination, requested_steps = fitted.combination, fitted.estimator.steps
    if requested_steps is None:
        selected = "the first, to all rows" if combination.step == 1 else f"refit {combination.step - 1}"
        return (
            f"the best of {format_count(combination.step_count, 'fit')} by rescaled partial AUC ({selected})"
        )
    early_stop = "; the next region could not be fitted" if combination.step < requested_steps else ""
    return f"a fit to all rows and {format_count(combination.step - 1, 'refit')} in the region{early_stop}"


def _build_region_facts(fitted: FittedCombination) -> list[descriptions.Fact]:
    if not fitted.estimator.region.is_restricted:
        return []
    pauc = numbers.format_probability(fitted.rescaled_pauc)
    return [
        ("Region", _format_region(fitted.estimator.region)),
        ("Steps", _format_steps(fitted)),
        ("Partial AUC", f"{pauc} (apparent, rescaled to the region)"),
    ]


def build_maximum_facts(fitted: FittedCombination) -> list[descriptions.Fact]:
    """Return whether the maximum of `fitted` is proved, if its estimator maximises the whole AUC."""
    if fitted.estimator.method == "logistic" or fitted.estimator.region.is_restricted:
        return []
    if fitted.is_certified:
        return [("Maximum", "proved: no linear combination has a larger apparent AUC")]
    bound, proof_effort = ceil(1000 * fitted.upper_bound) / 1000, fitted.combination.proof_effort
    parts = ["not proved: the best that the search found"]
    if bound < 1:
        parts.append(f"no combination exceeds {bound:.3f}")
    if fitted.estimator.effort < proof_effort <= MAX_EFFORT / 10:
        parts.append(f"effort={ceil(proof_effort)} attempts a proof")
    return [("Maximum", "; ".join(parts))]


def _format_validation(accuracy: ValidatedAccuracy) -> str:
    options, (repeat_count, fold_count) = (
        accuracy.fitted.data.sample.options,
        accuracy.validation.folds.held_out.shape[:2],
    )
    repeats = f", repeated {repeat_count} times" if repeat_count > 1 else ""
    clusters = ", with clusters kept whole" if options.cluster else ""
    return f"{fold_count}-fold cross-validation of the entire fit{repeats}{clusters} (seed {options.seed})"


def _build_coefficient_blocks(inference: CoefficientInference, alpha: float) -> list[Block]:
    fitted, names = inference.fitted, inference.fitted.data.encoder.column_names
    if fitted.is_separated:
        rows = [
            [name, numbers.format_number(value)]
            for name, value in zip(names, fitted.coefficients, strict=True)
        ]
        return [TableBlock("Coefficients", ["Term", "Estimate"], rows), NoteBlock(SEPARATION_MESSAGE)]
    low, high = inference.compute_interval(alpha)
    table = build_coefficient_table(names, inference.direction, alpha).assign(
        estimate=fitted.coefficients, std_error=inference.anchored.std_error, conf_low=low, conf_high=high
    )
    note = (
        f"The coefficient of {fitted.anchor_name} is fixed at {fitted.anchor_sign:.0f}. "
        "Intervals are Fieller's; each test is of the marker adding nothing, whichever is the anchor."
    )
    if len(names) == 1:
        note = "With one marker, only its sign is estimated. The test is of no association with the status."
    block = build_coefficient_block(table, alpha, "Coefficients", note)
    rows = [list(row) for row in block.rows]
    for row in np.flatnonzero(np.isinf(high)):
        rows[row][3] = "unbounded"
    rows[fitted.anchor_index][1:4] = f"{fitted.anchor_sign:.0f}", "", "anchor"
    blocks: list[Block] = [replace(block, rows=rows)]
    if inference.tested_estimator != fitted.estimator:
        blocks.append(NoteBlock(_PLATEAU_NOTE))
    if warning := inference.format_anchor_warning(alpha):
        blocks.append(NoteBlock(warning))
    return blocks


def _build_odds_ratio_blocks(inference: CoefficientInference, alpha: float) -> list[Block]:
    try:
        table = tabulate_odds_ratios(inference, alpha)
    except RocregError:  # the fit has no valid odds ratios
        return []
    rows = []
    for term, *values in table[["term", "estimate", "conf_low", "conf_high"]].to_numpy():
        estimate, *limits = numbers.format_at_precision(values, (values[0] - values[1]) / 2)
        rows.append([term, estimate, numbers.format_interval(*limits)])
    header = ["Term", "Odds ratio", numbers.format_confidence_level(alpha)]
    return [TableBlock("Odds ratios for one unit of each marker", header, rows)]


def _build_area_blocks(accuracy: ValidatedAccuracy, alpha: float) -> list[Block]:
    fitted = accuracy.fitted
    try:
        blocks = [_build_auc_block(accuracy, alpha)]
    except FitError as error:
        return [NoteBlock(f"The apparent AUC is {numbers.format_probability(fitted.apparent_auc)}. {error}")]
    rows = []
    for fpr, tpr in fitted.estimator.region.list_ranges():
        area = PartialArea.from_keywords(fpr, tpr, "mean")
        row, measure = accuracy.tabulate_pauc(area, alpha).iloc[0], area.measure
        name = "sensitivity at false" if fpr else "specificity at true"
        label = f"Mean {name}-positive rates of {measure.low:g} to {measure.high:g}"
        rows.append([label, *format_probability_cells(row.estimate, row.conf_low, row.conf_high)])
    header = ["Measure", "Validated", numbers.format_confidence_level(alpha)]
    return [*blocks, TableBlock("Partial area, over its width", header, rows)] if rows else blocks


def _build_auc_block(accuracy: ValidatedAccuracy, alpha: float) -> Block:
    fitted, table = accuracy.fitted, accuracy.tabulate_alternatives(alpha)
    markers = table[table.basis == "apparent"]
    omitted = markers.index.difference(markers.nlargest(_MAX_LISTED_MARKERS, "estimate").index)
    rows = []
    for row in table.drop(omitted).itertuples():
        apparent = numbers.format_probability(row.apparent_auc)
        estimate, limits = format_probability_cells(row.estimate, row.conf_low, row.conf_high)
        if row.basis == "validated":
            rows.append([row.score.capitalize(), apparent, estimate, limits])
        else:
            suffix = " (lower)" if row.direction == "lower" else ""
            rows.append([f"{row.score} alone{suffix}", apparent, "", limits])
    caption = "Area under the curve"
    note = "A combination's apparent AUC is optimistic; its interval is for the validated AUC."
    if fitted.estimator.region.is_restricted:
        note += _REGION_NOTE
    if fitted.data.adjust:
        caption += " within strata"
        note += _STRATA_NOTE
    if len(omitted):
        note += f" The {len(omitted):,} weakest markers are in alternatives()."
    return TableBlock(
        caption, ["Score", "Apparent", "Validated", numbers.format_confidence_level(alpha)], rows, note=note
    )


def _build_coefficient_sentences(inference: CoefficientInference) -> list[str]:
    if inference.fitted.is_separated:
        return [SEPARATION_MESSAGE]
    variance_name = _VARIANCE_NAMES[inference.tested_estimator.method]
    subject = "The coefficients' standard errors"
    sentences = [
        descriptions.describe_variance(
            inference.variance_estimator, inference.direction, variance_name, subject
        ),
        "Coefficients have Fieller intervals, and were tested on the unanchored direction.",
    ]
    if inference.tested_estimator != inference.fitted.estimator:
        sentences.append(_PLATEAU_NOTE)
    with suppress(RocregError):  # the fit has no valid odds ratios
        estimate_log_odds_ratios(inference)
        sentences.append("Odds ratios, for one unit of each marker, have t intervals on the log scale.")
    return sentences
