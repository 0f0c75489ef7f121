"""The summary and the methods paragraph of `rocglm`."""

from functools import partial

import numpy as np

from rocreg.curves.parametric.baseline import FreeBaseline, ParametricBaseline, SplineBaseline
from rocreg.errors import FitError, format_count
from rocreg.models.rocglm.engine.grids import FixedGrid, Grid
from rocreg.models.rocglm.fitted import SLOPE_CHECK, FittedCurves
from rocreg.models.rocglm.glm import BASELINE_CHECK, FittedGlm
from rocreg.models.rocglm.likelihood import FIT_CHECK, FittedBinormal
from rocreg.numerics.arrays import Floats
from rocreg.numerics.links import LOG
from rocreg.placement.control_model import ControlModel
from rocreg.placement.regression_data import ModelledMarker
from rocreg.render import numbers
from rocreg.render.blocks import Block, FactsBlock, NoteBlock
from rocreg.results import descriptions
from rocreg.results.checks import CheckFact
from rocreg.results.descriptions import PLACEMENT_VARIANCE, POSITIVE_COEFFICIENT, Fact, join_with_and
from rocreg.results.grids import build_probability_block
lazy from rocreg.models.rocglm.result import RocGlmResult

_INTERPRETATIONS = {
    "logit": "A coefficient is a log odds ratio of detecting a case at a fixed false-positive rate.",
    "log": "ROC(t) is t to a power, so a negative slope term means better discrimination.",
}
_LIKELIHOOD_VARIANCE = "a sandwich that includes the uncertainty of the cuts and the control model"


def build_summary_blocks(fit: RocGlmResult, alpha: float) -> list[Block]:
    """Return the summary of `fit`, with intervals at level 1 - `alpha`."""
    report, estimates, fitted = fit._report, fit._coefficients, fit._fitted
    if isinstance(fitted, FittedBinormal):
        method_facts = _list_likelihood_facts(fitted)
    else:
        method_facts = [("Fitted at", f"{_describe_rates(fit)}; ties {_describe_ties(fit)}")]
    facts = [
        ("Model", _describe_equation(fit)),
        *descriptions.list_sample_facts(fit._sample),
        *report.list_marker_facts(),
        *report.list_control_facts(fit._curve_checks, has_placements=isinstance(fitted, FittedGlm)),
        *method_facts,
        descriptions.build_variance_fact(fitted.variance_estimator, estimates, _describe_variance(fit)),
        *descriptions.list_reference_facts(fit._covariates, fit._slopes),
    ]
    notes = [_INTERPRETATIONS.get(fit._specification.link.name, POSITIVE_COEFFICIENT)] if fit._terms else []
    notes += _describe_spline(fit)
    if hidden_count := fit._metadata.hidden_coefficient_count:
        notes.append(f"The baseline's {format_count(hidden_count, 'intercept')} are in params.")
    start = _count_free_intercepts(fitted)
    return [
        FactsBlock(facts),
        fit._build_coefficient_block(alpha, "Coefficients", " ".join(notes)),
        *_build_area_blocks(fit, alpha),
        *report.build_direction_notes([control.adjusted_auc for control in report.controls]),
        *report.build_warning_blocks(
            fit._names[start:],
            estimates.value[start:],
            estimates.std_error[start:],
            partial(_refit_coefficients, fitted),
        ),
        *_build_curve_notes(fit),
    ]


def build_methods_sentences(fit: RocGlmResult) -> list[str]:
    """Return the sentences on the estimator and the variance of `fit`."""
    report, fitted = fit._report, fit._fitted
    if isinstance(fitted, FittedBinormal):
        method = "maximum likelihood under the latent binormal model (Dorfman and Alf 1969)"
        details = _describe_likelihood(fit, fitted)
    else:
        method = "ROC-GLM regression (Alonzo and Pepe 2002; Pepe and Cai 2004)"
        details = [
            *_describe_spline(fit),
            report.describe_placements(),
            f"The model was fitted at {_describe_rates(fit)}, with ties {_describe_ties(fit)}.",
        ]
    return [
        f"We modelled the ROC curve{'s' if report.has_several_markers else ''} of "
        f"{report.describe_markers()} by {method}, in which the {_describe_equation(fit)}, where t is the "
        "false-positive rate.",
        *report.describe_stacking(),
        *details,
        *(
            ["The curve and its area are those of a latent continuous marker."]
            if _list_latent_markers(fit)
            else []
        ),
        descriptions.describe_variance(fitted.variance_estimator, fit._coefficients, _describe_variance(fit)),
        descriptions.T_INTERVALS,
    ]


def _count_free_intercepts(fitted: FittedCurves) -> int:
    return len(fitted.baseline) if isinstance(fitted.baseline, FreeBaseline) else 0


def _refit_coefficients(fitted: FittedCurves, marker_index: int, control_model: ControlModel) -> Floats:
    # A free baseline may keep other rates under another control model, so its intercepts are omitted.
    refit = fitted.refit_control_model(marker_index, control_model)
    return refit.coefficients.value[_count_free_intercepts(refit) :]


def _describe_variance(fit: RocGlmResult) -> str:
    return _LIKELIHOOD_VARIANCE if isinstance(fit._fitted, FittedBinormal) else PLACEMENT_VARIANCE


def _name_likelihood(fitted: FittedBinormal) -> str:
    is_full = fitted.data.sample.design.is_simple and len(fitted.data.markers) == 1
    return "log-likelihood" if is_full else "pseudo-log-likelihood"


def _list_likelihood_facts(fitted: FittedBinormal) -> list[Fact]:
    cuts = format_count(sum(map(len, fitted.start.scores)), "cut")
    facts = [
        (
            "Likelihood",
            f"{_name_likelihood(fitted)} {fitted.log_likelihood:.3f}, with {cuts}",
        )
    ]
    for label, result in fitted.goodness_of_fit.items():
        subject, test = f"for {label}, " if len(fitted.data.markers) > 1 else "", result.test
        reference = (
            f"F({test.df}, {test.df_denominator:.0f}) = {test.statistic:.2f} by Rao and Scott"
            if result.is_corrected
            else f"{test.df} df"
        )
        text = (
            f"Pearson's chi-square {result.chi_square:.2f} in {result.category_count} categories; {reference}"
        )
        facts.append(
            CheckFact("Goodness of fit", f"{subject}{text}, {numbers.format_p_phrase(test.p_value)}")
        )
    return facts


def _describe_likelihood(fit: RocGlmResult, fitted: FittedBinormal) -> list[str]:
    controls = fit._report.controls
    regressions = "; ".join(control.formula for control in controls if control.model.variables)
    sentences = [
        "The marker was taken as an unknown nondecreasing function of a latent value, with a cut between "
        "each two observed values, so only its ranks were used."
    ]
    if regressions:
        sentences.append(
            f"In controls the latent value followed a normal regression ({regressions}), fitted "
            "jointly with the curve."
        )
    if len(controls) > 1:
        sentences.append("The markers' likelihoods were multiplied, as a composite likelihood.")
    if tests := fitted.goodness_of_fit.values():
        correction = (
            ", with Rao and Scott's (1984) correction" if any(test.is_corrected for test in tests) else ""
        )
        sentences.append(
            f"Goodness of fit was tested by Pearson's chi-square on the table of status "
            f"by category{correction}."
        )
    return sentences


def _describe_equation(fit: RocGlmResult) -> str:
    curve, terms, baseline = (
        f"{fit._specification.link.name} of ROC(t)",
        list(fit._terms),
        fit._fitted.baseline,
    )
    names = [name for name in fit._specification.names if name != "Intercept"]
    if isinstance(baseline, ParametricBaseline):
        return f"{curve} is linear in {join_with_and(names + terms)}"
    if isinstance(baseline, SplineBaseline):
        knots = join_with_and(f"{t:.2g}" for t in baseline.link.inverse(baseline.knots))
        curve += f" is a monotone quadratic spline in {names[0]} (knots at t = {knots}; linear tails)"
    else:
        curve += " has an intercept for each rate"
    return f"{curve} and is linear in {join_with_and(terms)}" if terms else curve


def _describe_spline(fit: RocGlmResult) -> list[str]:
    if not isinstance(fit._fitted.baseline, SplineBaseline):
        return []
    return [
        f"The coefficients Intercept and {fit._specification.names[1]} are the spline's least-squares "
        "line; areas, rates and thresholds use the spline itself."
    ]


def _build_curve_notes(fit: RocGlmResult) -> list[Block]:
    """Explain each failed check of the curve."""
    failures, notes = {check.name for check in fit._curve_checks if check.has_failed}, []
    consequence = "which biases sensitivities, partial areas and the thresholds that depend on them."
    if SLOPE_CHECK in failures:
        notes.append(
            f"The markers' curves differ in shape but share a slope, {consequence} Add "
            "marker to slope=, as in slope='~ marker'."
        )
    if FIT_CHECK in failures:
        notes.append(
            "The latent binormal model does not fit the observed values, which biases every estimate. "
            "method='glm' does not assume the curve's shape."
        )
    if BASELINE_CHECK in failures:
        if fit._specification.link is LOG:
            remedy = "Use another link with its default baseline, a spline."
        elif fit._specification.is_default:
            remedy = "There are too few rates or subjects for a spline; roc() gives the empirical curve."
        else:
            remedy = "Omit baseline= to fit a spline."
        notes.append(f"The baseline does not fit the shape of the curve, {consequence} {remedy}")
    return list(map(NoteBlock, notes))


def _describe_rates(fit: RocGlmResult) -> str:
    assert isinstance(fit._fitted, FittedGlm)
    texts = [_describe_grid(model.grid, *model.fpr_range) for model in fit._fitted.models]
    if len(set(texts)) == 1:
        return texts[0]
    return ", and ".join(f"{text} for {label}" for text, label in zip(texts, fit._report.labels, strict=True))


def _describe_grid(grid: Grid, low: float, high: float) -> str:
    if isinstance(grid, FixedGrid):
        return (
            f"{format_count(grid.rate_count, 'false-positive rate')} from {grid.t[0]:.3g} to {grid.t[-1]:.3g}"
        )
    bounds = f" between {low:g} and {high:g}" if (low, high) != (0, 1) else ""
    return f"the false-positive rates that each case's controls attain{bounds} (up to {grid.rate_count:,})"


def _list_latent_markers(fit: RocGlmResult) -> list[ModelledMarker]:
    """Return the heavily tied markers whose fitted curves are not their empirical ones."""
    fitted = fit._fitted
    return [
        marker
        for index, marker in enumerate(fitted.data.markers)
        if marker.is_heavily_tied
        and not (isinstance(fitted, FittedGlm) and isinstance(fitted.models[index].grid, FixedGrid))
    ]


def _describe_ties(fit: RocGlmResult) -> str:
    return "joined by straight lines" if fit._specification.split_ties else "counted against the case"


def _build_area_blocks(fit: RocGlmResult, alpha: float) -> list[Block]:
    (low, high), report = fit._specification.fpr_range, fit._report
    suffix = descriptions.AT_TYPICAL_VALUES if report.has_covariates(fit._variables) else ""
    try:
        if (low, high) == (0, 1):
            table, compare = fit.auc(alpha=alpha), partial(fit.compare, alpha=alpha)
            note = " ".join(
                _describe_latent_curve(each, report.has_several_markers) for each in _list_latent_markers(fit)
            )
            block = build_probability_block(table, f"Area under the curve{suffix}", "AUC", alpha, note)
        else:
            table = fit.pauc((low, high), alpha=alpha).drop(columns="scale")
            compare = partial(fit.compare, fpr=(low, high), alpha=alpha)
            caption = f"Partial area for false-positive rates from {low:g} to {high:g}{suffix}"
            block = build_probability_block(
                table, caption, "pAUC", alpha, f"A perfect marker has {high - low:g}."
            )
    except FitError as error:
        return [NoteBlock(f"No AUC is given. {error}")]
    return [block, *report.build_difference_blocks(table, compare, alpha)]


def _describe_latent_curve(marker: ModelledMarker, is_named: bool) -> str:
    subject, possessive = (marker.marker.label, "Its") if is_named else ("The marker", "These")
    text = (
        f"{subject} is coarse. {possessive} AUCs are of a smooth curve through its cut-offs, not "
        "empirical ones."
    )
    # With most controls under a detection limit, most of the curve is unobserved.
    design = marker.sample.design
    controls = marker.marker.values[design.controls]
    max_fpr = np.average(controls > controls.min(), weights=design.total_weights[design.controls])
    if max_fpr >= 0.5:
        return text
    return (
        f"{text} Beyond a false-positive rate of about {max_fpr:.2g} that curve is extrapolated; see pauc()."
    )
