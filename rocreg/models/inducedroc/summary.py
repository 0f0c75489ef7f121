"""The summary and the methods paragraph of `inducedroc`."""

from dataclasses import dataclass

import numpy as np

from rocreg.curves.tables import build_estimate_table, format_row_labels
from rocreg.errors import FitError, RocregError
from rocreg.inference import EstimateWithCovariance
from rocreg.models.inducedroc.analysis import InducedAnalysis
from rocreg.models.inducedroc.checks import InducedChecks
from rocreg.models.inducedroc.data import GROUPS
from rocreg.models.inducedroc.engine.projection import RATE_COUNT
from rocreg.models.inducedroc.profiles import ProfileTables
from rocreg.render import numbers
from rocreg.render.blocks import Block, CodeBlock, FactsBlock, NoteBlock, TableBlock
from rocreg.results import descriptions
from rocreg.results.checks import (
    build_check_fact,
    build_sensitivity_block,
    list_failures,
)
from rocreg.results.coefficients import build_coefficient_block, build_coefficient_table
from rocreg.results.control_report import build_extrapolation_notes
from rocreg.results.grids import build_probability_block

_GROUP_LABELS = {"cases": "Case", "controls": "Control"}
_MISSPECIFICATIONS = {"curvature": "curvature", "interaction": "an interaction", "spread": "changing spread"}


@dataclass(frozen=True)
class InducedSummary:
    analysis: InducedAnalysis
    checks: InducedChecks

    @property
    def coefficient_scale(self) -> str:
        """What the regressions' coefficients act on."""
        if self.analysis.options.is_default:
            return "the marker's normal scores"
        return "the Box-Cox marker" if self.analysis.fit.boxcox else "the marker"

    def build_blocks(self, alpha: float) -> list[Block]:
        analysis, at = self.analysis, self.analysis.resolver.resolve_profiles()
        aucs, caption = analysis.build_curves(at).compute_normalized_pauc(0.0, 1.0), "Area under the curve"
        if analysis.resolver.space.variables:
            caption += descriptions.AT_TYPICAL_VALUES
        return [
            self._build_facts(alpha),
            *(self._build_regression_block(group, alpha) for group in GROUPS),
            *self._build_curve_blocks(at, alpha),
            build_probability_block(build_estimate_table(at.rows, aucs, alpha), caption, "AUC", alpha),
            *descriptions.build_direction_notes(analysis.sample_copy.marker, aucs.estimates.value.max()),
            *build_extrapolation_notes(analysis.resolver.space),
            *self._build_failure_blocks(at, aucs.estimates),
        ]

    def _format_model(self, group: str) -> str:
        location, scale = getattr(self.analysis.curve_design, group).format_terms()
        equation = f"{self.analysis.sample_copy.marker.label} ~ {location}"
        return f"{equation}, with log SD ~ {scale}" if scale else equation

    def _format_power(self, alpha: float) -> str:
        power = self.analysis.coefficients[-1:]
        (low,), (high,) = power.compute_interval(alpha)
        return f"{power.value[0]:z.2f} ({numbers.format_confidence_level(alpha)} {low:z.2f} to {high:z.2f})"

    def _build_facts(self, alpha: float) -> FactsBlock:
        analysis, sandwich = self.analysis, "sandwich, over both regressions"
        facts = [
            *descriptions.list_sample_facts(analysis.sample_copy.sample),
            descriptions.build_direction_fact(analysis.sample_copy.marker),
        ]
        if analysis.options.is_default:
            scores = "normal scores of the ranks in both groups together (the default)"
            facts.append(("Transformation", scores))
        elif boxcox := analysis.fit.boxcox:
            units = f"coefficients are in the marker's units at its geometric mean, {boxcox.centre:.4g}"
            facts.append(("Transformation", f"Box-Cox, power {self._format_power(alpha)}; {units}"))
            sandwich += " and the power"
        facts += [(f"{label} model", self._format_model(group)) for group, label in _GROUP_LABELS.items()]
        errors = "normal" if analysis.options.has_normal_errors else "empirical: each group's own residuals"
        facts.append(("Errors", errors))
        for group, label in _GROUP_LABELS.items():
            if checks := [check for check in self.checks.results if check.group == group]:
                facts.append(build_check_fact(checks, f"{label} checks"))
        facts.append(
            descriptions.build_variance_fact(analysis.variance_estimator, analysis.parameters, sandwich)
        )
        design = analysis.design
        return FactsBlock(
            [*facts, *descriptions.list_reference_facts(*design.controls.encoders, *design.cases.encoders)]
        )

    def _build_regression_block(self, group: str, alpha: float) -> TableBlock:
        analysis, encoder, notes = self.analysis, getattr(self.analysis.design, group), []
        start = 0 if group == "cases" else len(analysis.fit.cases.parameters)
        names = encoder.coefficient_names
        table = build_coefficient_table(names, analysis.coefficients[start : start + len(names)], alpha)
        if not encoder.has_scale_terms:
            sd, low, high = map(
                numbers.format_number,
                np.exp([table.estimate.iat[-1], table.conf_low.iat[-1], table.conf_high.iat[-1]]),
            )
            table = table.iloc[:-1]
            notes.append(f"Residual SD {sd} ({numbers.format_confidence_level(alpha)} {low} to {high}).")
        if analysis.options.is_default and group == "controls":
            notes.append(
                "Both tables are in normal scores (SD 1 in all subjects), not in the marker's units. They "
                "summarise the two models above in the formula's terms."
            )
        return build_coefficient_block(
            table, alpha, f"Regression of {self.coefficient_scale} in {group}", " ".join(notes)
        )

    def _build_curve_blocks(self, at: ProfileTables, alpha: float) -> list[Block]:
        analysis = self.analysis
        if analysis.has_curve_coefficients:
            try:
                table = build_coefficient_table(*analysis.estimate_curve_coefficients(at), alpha)
            except FitError as error:
                return [NoteBlock(str(error))]
            curve = "Closest binormal curve" if analysis.options.is_default else "Induced binormal curve"
            note = descriptions.POSITIVE_COEFFICIENT if len(table) > 2 else ""
            caption = f"{curve}: the coefficients of qnorm(ROC(t))"
            return [build_coefficient_block(table, alpha, caption, note)]
        if not analysis.options.has_normal_errors:
            return []
        parameters = analysis.estimate_binormal_parameters(at)
        cells = [
            f"{value:z.2f} ({low:z.2f} to {high:z.2f})"
            for value, low, high in zip(parameters.value, *parameters.compute_interval(alpha), strict=True)
        ]
        rows = list(zip(format_row_labels(at.rows), cells[::2], cells[1::2], strict=True))
        header = ["", *(f"{name} ({numbers.format_confidence_level(alpha)})" for name in "ab")]
        return [TableBlock("Induced binormal curves: ROC(t) = pnorm(a + b qnorm(t))", header, rows)]

    def _list_findings(self) -> list[str]:
        findings = []
        for group in GROUPS:
            failures = list_failures(self.checks.results, group)
            if missing := [_MISSPECIFICATIONS[name] for name in failures if name in _MISSPECIFICATIONS]:
                findings.append(
                    f"The {group} show {descriptions.join_with_and(missing)} that their regression lacks."
                )
            if "normality" in failures:
                findings.append(f"The {group}' errors are not normal ({self.checks.format_shape(group)}).")
        return findings

    def _build_failure_blocks(self, at: ProfileTables, aucs: EstimateWithCovariance) -> list[Block]:
        """After a failed check: the findings, the AUCs under the default model, and the call that fits it."""
        if not (findings := self._list_findings()):
            return []
        finding = " ".join([*findings, "The curves and their intervals may be biased."])
        if self.analysis.options.is_default:
            return [NoteBlock(f"{finding} Add the missing terms to the formula, or compare with rocglm().")]
        try:
            defaults = self.analysis.fit_default_model().build_curves(at).compute_normalized_pauc(0.0, 1.0)
        except RocregError:
            advice = "The default model cannot be fitted to these rows; rocglm() assumes less."
            return [NoteBlock(f"{finding} {advice}")]
        comparison = build_sensitivity_block(
            "AUC under the default model",
            [label or "AUC" for label in format_row_labels(at.rows)],
            aucs.value,
            defaults.estimates.value,
            aucs.std_error,
            "Sensitivities and thresholds can differ more than the AUC. To fit the default model:",
            lambda pair, _: map(numbers.format_probability, pair),
        )
        keywords = ", ".join(f"{name}=None" for name in self.analysis.options.typed_keywords)
        return [NoteBlock(finding), comparison, CodeBlock([f"fit.update({keywords})"])]

    def list_method_sentences(self) -> list[str]:
        analysis, marker = self.analysis, self.analysis.sample_copy.marker
        response = descriptions.describe_marker(marker)
        sandwich = "a sandwich estimator that does not assume normal errors"
        if analysis.options.is_default:
            response = f"the normal scores of {response}, from its ranks in both groups together,"
        sentences = [
            f"We modelled {response} by least squares in cases ({self._format_model('cases')}) and in "
            f"controls ({self._format_model('controls')})."
        ]
        if analysis.options.is_default:
            sentences.append(descriptions.describe_normal_scores(analysis.sample_copy.sample.control_count))
        if any(getattr(analysis.curve_fit, group).scale.shape[1] > 1 for group in GROUPS):
            sentences.append("The log SD was fitted by gamma regression of the absolute residuals.")
        if analysis.fit.boxcox:
            sentences.append(
                "Both groups shared one Box-Cox transformation, whose power, by the normal likelihood, was "
                f"{self._format_power(0.05)}."
            )
            sandwich += " and includes the uncertainty of the power"
        errors = (
            "each group's standardised residuals as its error distribution, "
            "with ties counted one half (Pepe 1998)"
        )
        if analysis.options.has_normal_errors:
            errors = "normal errors, which gives binormal curves (Faraggi 2003)"
        sentences.append(
            f"Covariate-specific ROC curves were induced from the two regressions, using {errors}."
        )
        if analysis.options.is_default:
            sentences += [
                "Thresholds were converted to the marker's units through its quantiles.",
                f"Regression coefficients are on the scale of {self.coefficient_scale}, from least squares "
                "on the formula's terms. Curve coefficients are on the probit scale, from the binormal "
                f"ROC-GLM that matched the cases' induced curves at {RATE_COUNT} evenly spaced "
                "false-positive rates.",
            ]
        else:
            sentences.append(f"Regression coefficients are on the scale of {self.coefficient_scale}.")
        return [
            *sentences,
            descriptions.describe_variance(analysis.variance_estimator, analysis.parameters, sandwich),
            descriptions.T_INTERVALS,
        ]
