"""The summary and the methods paragraph."""

import numpy as np
import pandas as pd

from rocreg.curves.accuracy import build_auc_table
from rocreg.curves.tables import build_estimate_table
from rocreg.errors import FitError, format_count
from rocreg.models.correctedroc.checks import CONSTANT_ERROR, NORMALITY
from rocreg.models.correctedroc.curve_set import build_curves
from rocreg.models.correctedroc.data import Measurements
from rocreg.models.correctedroc.estimator import ERROR_VARIANCE
from rocreg.models.correctedroc.fit import CorrectedFit
from rocreg.models.correctedroc.tables import build_anova_table, build_component_table
from rocreg.render import numbers
from rocreg.render.blocks import Block, CodeBlock, FactsBlock, NoteBlock, TableBlock
from rocreg.results import descriptions
from rocreg.results.checks import (
    build_check_fact,
)
from rocreg.results.grids import build_probability_block

_PLANNED_REPLICATE_COUNTS = [2.0, 3.0, 5.0, 10.0]
_CHECK_FAILURES = {NORMALITY: "are not normal", CONSTANT_ERROR: "have an error that changes with the level"}
_SCALE_DEFINITION = "the controls' mean is 0 and the two groups' variances of one measurement average 1"


def _describe_scale(fit: CorrectedFit) -> str:
    return "on the transformed scale" if fit.transformation else "in the marker's units"


def _describe_direction(measurements: Measurements) -> str:
    return "higher" if measurements.sign > 0 else "lower"


def _describe_error_source(fit: CorrectedFit) -> str:
    measurements = fit.measurements
    if known_error := measurements.known_error:
        case, control = known_error.values
        values = (
            f"{case:g} in both groups"
            if case == control
            else f"{case:g} in cases and {control:g} in controls"
        )
        return f"taken as known ({known_error.keyword} = {values}) {_describe_scale(fit)}"
    sizes = measurements.anova.sizes
    total = format_count(float(sizes @ measurements.sample.design.counts), "measurement")
    size_range = f"{sizes.min():.0f} to {sizes.max():.0f}" if np.ptp(sizes) else f"{sizes.min():.0f}"
    details = f"{total}, {size_range} a subject"
    if measurements.missing_cell_count:
        details += f"; {format_count(measurements.missing_cell_count, 'cell')} missing"
    layout = f"rows of each {measurements.subject_column}" if measurements.subject_column else "columns"
    return f"estimated from replicates in {layout} ({details})"


def _describe_variance_sources(fit: CorrectedFit) -> str:
    if not fit.measurements.known_error:
        sources = (
            "transformation and the variance components" if fit.transformation else "variance components"
        )
        return f"includes the uncertainty of the {sources}"
    if fit.transformation:
        return "includes the uncertainty of the transformation and takes the error's size as exact"
    return "takes the error's size as exact"


def _build_facts(fit: CorrectedFit) -> FactsBlock:
    if fit.transformation:
        scale = "ranks transformed to make both groups normal; thresholds in the marker's units"
    else:
        scale = "the marker's units, untransformed"
    sandwich = f"a sandwich that {_describe_variance_sources(fit)}"
    return FactsBlock(
        [
            *descriptions.list_sample_facts(fit.measurements.sample, "subject"),
            ("Direction", f"{_describe_direction(fit.measurements)} values indicate disease"),
            ("Scale", scale),
            ("Model", "a normal true value plus an independent error, in each group"),
            ("Error", _describe_error_source(fit)),
            build_check_fact(fit.checks),
            descriptions.build_variance_fact(fit.variance_estimator, fit.components.parameters, sandwich),
        ]
    )


def _build_anova_block(fit: CorrectedFit) -> TableBlock:
    labels = {"between": "Between subjects (SSTR, MSTR)", "within": "Within subjects (SSE, MSE)"}
    rows = [
        [
            f"{row.group.capitalize()}s" if row.source == "between" else "",
            labels[row.source],
            f"{row.df:,.0f}",
            *map(numbers.format_number, (row.sum_sq, row.mean_sq)),
        ]
        for row in build_anova_table(fit).itertuples()
    ]
    case, control = fit.components.m0
    note = f"True variance = (MSTR - MSE) / m0; m0 is {case:.2f} in cases and {control:.2f} in controls."
    header = ["Group", "Source", "df", "Sum of squares", "Mean square"]
    return TableBlock(f"Analysis of variance, {_describe_scale(fit)}", header, rows, 2, note)


def _build_component_block(fit: CorrectedFit, alpha: float) -> TableBlock:
    labels = {"icc": "ICC", "theta": "theta"}
    rows = []
    for row in build_component_table(fit, alpha).itertuples():
        estimate, low, high = numbers.format_at_precision(
            [row.estimate, row.conf_low, row.conf_high], row.std_error
        )
        group = {"mean": f"{row.group.capitalize()}s", "theta": "Both"}.get(row.quantity, "")
        limits = numbers.format_interval(low, high) if row.std_error > 1e-9 * abs(row.estimate) else "fixed"
        rows.append([group, labels.get(row.quantity, row.quantity.capitalize()), estimate, limits])
    note = "theta^2 is the sum of the error variances over the sum of the true variances."
    if fit.transformation:
        note += f" On this scale, {_SCALE_DEFINITION}."
    header = ["Group", "", "Estimate", numbers.format_confidence_level(alpha)]
    return TableBlock(f"Variance components, {_describe_scale(fit)}", header, rows, 2, note)


def _build_auc_blocks(fit: CorrectedFit, alpha: float) -> list[TableBlock]:
    components, has_replicates = fit.components, fit.measurements.known_error is None
    aucs = {"A single measurement": components.estimate_auc(np.ones(1))}
    if has_replicates:
        aucs["The subjects' means, as observed"] = components.estimate_subject_mean_auc()
    notes, planning_blocks = [], []
    try:
        aucs["Corrected: no measurement error"] = components.estimate_auc(np.full(1, np.inf))
    except FitError as error:
        notes.append(str(error))
    else:
        table = build_auc_table(build_curves(fit, _PLANNED_REPLICATE_COUNTS), alpha)
        caption = f"AUC to expect from averaging replicates, {_describe_scale(fit)}"
        table = table.rename(columns={"replicates": "Replicates"})
        planning_blocks.append(build_probability_block(table, caption, "AUC", alpha))
        if components.has_nonpositive_variance:
            notes.append(components.describe_nonpositive_variances())
            notes.append("The AUC uses the two variances' sum; there is no corrected curve.")
    if has_replicates and not components.get_values(ERROR_VARIANCE).all():
        notes.append("A group's error variance is zero: check that its replicates are not copies.")
    table = pd.concat(
        [build_estimate_table(pd.DataFrame({"Marker": [name]}), auc, alpha) for name, auc in aucs.items()]
    )
    auc_block = build_probability_block(table, "Area under the binormal curve", "AUC", alpha, " ".join(notes))
    return [auc_block, *planning_blocks]


def _describe_failed_checks(fit: CorrectedFit) -> str:
    """Return an empty string if every check passed."""
    return " ".join(
        f"The {descriptions.join_with_and(groups)} {failure} {_describe_scale(fit)}."
        for name, failure in _CHECK_FAILURES.items()
        if (groups := [check.group for check in fit.checks if check.name == name and check.has_failed])
    )


def _build_check_advice(fit: CorrectedFit) -> list[Block]:
    if not (failures := _describe_failed_checks(fit)):
        return []
    if fit.transformation:
        return [
            NoteBlock(
                f"{failures} So no transformation gives both groups normal values with a constant error, and "
                "the estimates may be biased, sensitivities more than AUCs. Look for outliers or subgroups, "
                "and report roc() of the observed values too."
            )
        ]
    advice = f"{failures} The estimates assume otherwise, and may be biased."
    known_error = fit.measurements.known_error
    if known_error and not known_error.is_relative:
        return [
            NoteBlock(f"{advice} To estimate a transformation, the default, give icc= in place of error_sd=.")
        ]
    return [
        NoteBlock(f"{advice} The default estimates a transformation:"),
        CodeBlock(["fit.update(transform=None)"]),
    ]


def build_summary_blocks(fit: CorrectedFit, alpha: float) -> list[Block]:
    anova_blocks = [] if fit.measurements.known_error else [_build_anova_block(fit)]
    return [
        _build_facts(fit),
        *anova_blocks,
        _build_component_block(fit, alpha),
        *_build_auc_blocks(fit, alpha),
        *_build_check_advice(fit),
    ]


def build_methods_sentences(fit: CorrectedFit) -> list[str]:
    measurements = fit.measurements
    columns = [part.label for part in measurements.marker.parts]
    marker = (
        columns[0] if len(columns) == 1 else f"the marker measured as {descriptions.join_with_and(columns)}"
    )
    sentences = [
        f"We corrected the ROC curve of {marker} ({_describe_direction(measurements)} values indicating "
        "disease) for measurement error, taking each measurement as a normal true value plus an independent "
        f"error {'after a monotone transformation' if fit.transformation else _describe_scale(fit)}."
    ]
    if fit.transformation:
        sentences += [
            "The transformation was estimated by mapping the measurements' pooled ranks to the quantiles "
            "of a mixture of two normal distributions, whose means and variances matched those of the "
            "transformed cases and controls.",
            "Means, variance components and averages of replicates are on that scale, where "
            f"{_SCALE_DEFINITION}.",
            "Thresholds and their limits were transformed back to the marker's units (Woodruff's method).",
        ]
    method = (
        "" if measurements.known_error else ", by one-way random-effects analysis of variance in each group"
    )
    sandwich = f"a sandwich estimator that {_describe_variance_sources(fit)}"
    return [
        *sentences,
        f"The error was {_describe_error_source(fit)}{method}.",
        "The corrected curve is the binormal curve of the true values.",
        descriptions.describe_variance(fit.variance_estimator, fit.components.parameters, sandwich),
        "The AUC's interval combined those of the difference in means and of the variance (the method of "
        "variance estimates recovery).",
    ]
