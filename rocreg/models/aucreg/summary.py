"""The summary and the methods paragraph of `aucreg`."""

from dataclasses import replace
from functools import partial

from rocreg.errors import FitError, format_count
from rocreg.models.aucreg.data import PairMetadata, place_marker
from rocreg.models.aucreg.estimator import PlacementRegression
from rocreg.numerics.arrays import Floats
from rocreg.numerics.links import IDENTITY, LOGIT
from rocreg.placement.control_model import ControlModel
from rocreg.placement.regression_data import ModelledMarker
from rocreg.render import numbers
from rocreg.render.blocks import Block, FactsBlock, NoteBlock, TableBlock
from rocreg.results import descriptions
from rocreg.results.descriptions import join_with_and
from rocreg.results.grids import build_probability_block
lazy from rocreg.models.aucreg.result import AucRegResult

_ODDS_NOTE = (
    "The odds are those that a case outranks a comparable control, AUC / (1 - AUC); they are not odds of "
    "disease. A ratio above 1 means that the marker discriminates better."
)
_DIFFERENCE_NOTE = (
    "diff() terms adjust for a pair's case-minus-control difference; they are zero in the AUCs."
)


def build_summary_blocks(fit: AucRegResult, alpha: float) -> list[Block]:
    """Return the summary of `fit`, with intervals at level 1 - `alpha`."""
    report, pairs, estimates = fit._report, fit._pairs, fit._estimates
    comparison_facts = [("Pairs", _describe_pairing(pairs))] if pairs else report.list_control_facts()
    note = _DIFFERENCE_NOTE if pairs and pairs.names else ""
    warnings = report.build_warning_blocks(
        fit._names, estimates.value, estimates.std_error, partial(_refit_coefficients, fit)
    )
    facts = [
        ("Model", f"{_describe_equation(fit)}; ties count one half"),
        *descriptions.list_sample_facts(fit._sample),
        *report.list_marker_facts(),
        *comparison_facts,
        descriptions.build_variance_fact(fit._variance_estimator, estimates, _describe_variance(fit)),
        *descriptions.list_reference_facts(fit._covariates),
    ]
    blocks: list[Block] = [FactsBlock(facts), fit._build_coefficient_block(alpha, "Coefficients", note)]
    if fit._model.link is LOGIT and fit._terms:
        blocks.append(_build_odds_ratio_block(fit, alpha))
    try:
        aucs = fit.auc(alpha=alpha)
    except FitError as error:
        return [*blocks, NoteBlock(str(error)), *warnings]
    suffix = descriptions.AT_TYPICAL_VALUES if report.has_covariates(fit._variables) else ""
    highest = [aucs.estimate.iloc[rows].max() for rows in report.group_by_marker(aucs).values()]
    return [
        *blocks,
        build_probability_block(aucs, f"Area under the curve{suffix}", "AUC", alpha),
        *report.build_difference_blocks(aucs, partial(fit.compare, alpha=alpha), alpha),
        *report.build_direction_notes(highest),
        *warnings,
    ]


def build_methods_sentences(fit: AucRegResult) -> list[str]:
    """Return the sentences on the estimator and the variance of `fit`."""
    if pairs := fit._pairs:
        suffix = ", adjusting for the pair's differences in continuous covariates" if pairs.names else ""
        response = (
            "The response was whether the case outranked the control, over "
            f"{_describe_pairing(pairs)}{suffix} (Dodd and Pepe 2003)."
        )
    else:
        response = (
            f"{fit._report.describe_placements()} One minus the placement value was regressed on the case's "
            "covariates by binomial quasi-likelihood."
        )
    return [
        f"We modelled the area under the ROC curve (AUC) of {fit._report.describe_markers()} by a "
        f"regression in which the {_describe_equation(fit)}.",
        *fit._report.describe_stacking(),
        response,
        "Ties counted one half.",
        descriptions.describe_variance(fit._variance_estimator, fit._estimates, _describe_variance(fit)),
        descriptions.T_INTERVALS,
    ]


def _build_odds_ratio_block(fit: AucRegResult, alpha: float) -> TableBlock:
    rows = []
    for row in fit.odds_ratios(alpha).itertuples():
        estimate, low, high = map(numbers.format_number, (row.estimate, row.conf_low, row.conf_high))
        rows.append([row.term, estimate, numbers.format_interval(low, high)])
    header = ["Term", "Odds ratio", numbers.format_confidence_level(alpha)]
    return TableBlock("Odds ratios", header, rows, note=_ODDS_NOTE)


def _refit_coefficients(fit: AucRegResult, marker_index: int, control_model: ControlModel) -> Floats:
    assert isinstance(fit._model, PlacementRegression)
    control, markers = fit._report.controls[marker_index], list(fit._model.markers)
    markers[marker_index] = place_marker(ModelledMarker(control.marker, control.sample, control_model))
    weights = fit._rows.gather_rows(fit._sample.design.total_weights)
    return replace(fit._model, markers=markers).fit(weights).value


def _describe_equation(fit: AucRegResult) -> str:
    scale = "AUC" if fit._model.link is IDENTITY else f"{fit._model.link.name} of the AUC"
    return f"{scale} is linear in {join_with_and(fit._terms)}" if fit._terms else f"{scale} is constant"


def _describe_pairing(pairs: PairMetadata) -> str:
    rules = [f"with the same {join_with_and(pairs.matched)}"] if pairs.matched else []
    rules += [f"within {width:g} in {name}" for name, width in pairs.calipers.items()]
    text = f"all {format_count(pairs.pair_count, 'case-control pair')} {join_with_and(rules)}".strip()
    if pairs.unpaired_count:
        text += f" ({format_count(pairs.unpaired_count, 'case')} had no such control)"
    return text


def _describe_variance(fit: AucRegResult) -> str:
    if fit._pairs:
        return "the variance of a two-sample U-statistic"
    return descriptions.PLACEMENT_VARIANCE
