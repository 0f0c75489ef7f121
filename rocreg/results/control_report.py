"""The description, checks and placement values of a result's control model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker import Marker
from rocreg.data.sample import AnalysisSample
from rocreg.errors import RocregError, format_count
from rocreg.numerics.arrays import Floats
from rocreg.placement.checks import check_control_model
from rocreg.placement.control_model import ControlModel
from rocreg.placement.methods import FittedControlModel, fit_control_model
from rocreg.placement.selection import build_default_alternative
from rocreg.render.blocks import Block, CodeBlock, NoteBlock
from rocreg.results.checks import (
    CHECK_ALPHA,
    CheckFact,
    ModelCheck,
    build_check_fact,
    build_sensitivity_block,
    format_verdict,
    judge_tests,
    list_failures,
)
from rocreg.results.descriptions import Fact, describe_normal_scores, join_with_and

_MISSPECIFICATIONS = {"curvature": "curvature", "interaction": "interaction", "spread": "changing spread"}


@dataclass(frozen=True)
class ControlReport:
    """One marker's control model."""

    model: ControlModel
    sample: AnalysisSample
    marker: Marker
    space: CovariateSpace
    case_only_variables: tuple[str, ...] = ()  # covariates that no control has
    check_alpha: float = CHECK_ALPHA

    @cached_property
    def _fitted_model(self) -> FittedControlModel:
        design = self.sample.design
        return fit_control_model(
            self.model.build_control_sample(self.marker.values, self.sample),
            design.total_weights[design.controls],
        )

    @cached_property
    def placement_limits(self) -> tuple[Floats, Floats]:
        """The lower and upper placement values (n,) of all analysed rows, controls included."""
        placements = self._fitted_model.compute_placement_values(self.marker.values, self.model.profile)
        return placements.lo, placements.hi

    @property
    def residuals(self) -> Floats:
        """Each control's marker less its fitted median, in the marker's direction."""
        controls = self.model.build_control_sample(self.marker.values, self.sample)
        median = self._fitted_model.compute_threshold(np.full(len(controls.marker), 0.5), controls.profile)
        return self.marker.sign * (controls.marker - median)

    @property
    def adjusted_auc(self) -> float:
        """The covariate-adjusted AUC."""
        cases, (lo, hi) = self.sample.design.cases, self.placement_limits
        return 1 - float(np.average((lo + hi)[cases], weights=self.sample.design.total_weights[cases])) / 2

    def build_placement_series(self) -> pd.Series:
        """Return the cases' placement values, on the data's index."""
        cases, (lo, hi) = self.sample.design.cases, self.placement_limits
        return self.sample.build_indexed_series((lo + hi)[cases] / 2, cases, "placement")

    @cached_property
    def checks(self) -> list[ModelCheck]:
        return judge_tests(
            check_control_model(self.model, self.sample, self.marker.values), alpha=self.check_alpha
        )

    def _format_method(self) -> str:
        model = self.model
        if model.placement_method.is_regression or not model.terms.terms:
            return model.placement_method.description
        return f"among controls with the same {join_with_and(factor.label for factor in model.terms.factors)}"

    def _format_terms(self) -> str:
        model = self.model
        scale = f", with log SD ~ {model.scale.text}" if model.scale else ""
        return f"~ {(model.location or model.terms).text}{scale}"

    def list_facts(self, is_brief: bool = False) -> list[Fact]:
        """Describe the model, its placements and its checks.

        `is_brief` omits the marker and the p-values, so that several markers can share a line.
        """
        return [
            self.build_model_fact(is_brief),
            self.build_placement_fact(),
            *self.list_check_facts((), is_brief),
        ]

    def build_model_fact(self, is_brief: bool = False) -> Fact:
        formula = self._format_terms() if is_brief else self.formula
        return "Control model", f"{formula} (the default)" if self.model.is_default else formula

    def build_placement_fact(self) -> Fact:
        return "Placements", f"{self.model.method}: {self._format_method()}"

    @property
    def formula(self) -> str:
        return f"{self.marker.label} {self._format_terms()}"

    def list_check_facts(self, other_checks: Sequence[ModelCheck], is_brief: bool = False) -> list[Fact]:
        """Return the verdict on the model's checks followed by `other_checks`, if there is any to give."""
        model, checks, facts = self.model, [*self.checks, *other_checks], list[Fact]()
        has_terms = model.placement_method.is_regression and model.covariates
        tested = {check.name for check in checks}
        if checks and is_brief:
            facts.append(CheckFact("Model checks", format_verdict(checks)))
        elif checks:
            untested = " or ".join(name for name in _MISSPECIFICATIONS if has_terms and name not in tested)
            facts.append(build_check_fact(checks, remark=f"; no test of {untested}" if untested else ""))
        elif has_terms:
            facts.append(CheckFact("Model checks", "none, for want of controls or clusters"))
        return facts

    def describe_method(self) -> str:
        """Return the phrase that completes "The placement value was found"."""
        formula = f" ({self.formula})" if self.model.placement_method.is_regression else ""
        return f"{self._format_method()}{formula}"

    def describe_placements(self, method: str = "") -> str:
        """Return the methods paragraph's text on the placement values, found by `method` if given."""
        text = (
            "Each case's placement value, the share of comparable controls with a more extreme result, was "
            f"found {method or self.describe_method()}."
        )
        if self.model.placement_method.uses_normal_scores:
            text += f" {describe_normal_scores(self.sample.control_count)}"
        if self.case_only_variables:
            text += f" Only cases had values of {join_with_and(self.case_only_variables)}."
        return text

    def build_warning_blocks(
        self,
        names: Sequence[str],
        values: Floats,
        errors: Floats,
        refit: Callable[[ControlModel], Floats],
        subject: str = "",
    ) -> list[Block]:
        """Report extrapolation, omitted covariates and failed checks.

        After a failed check, `values` (k,) with `names` and standard `errors` (k,) are compared with those
        that `refit` returns for the default control model. `subject` names the marker, as in " of psa".
        """
        blocks, used = (
            build_extrapolation_notes(self.space),
            {*self.model.variables, *self.case_only_variables},
        )
        if omitted := join_with_and(name for name in self.space.variables if name not in used):
            note = (
                f"The control model leaves out {omitted}. If the controls' values depend on that, the "
                "coefficients mix it up with accuracy; the default control model would not."
            )
            blocks.append(NoteBlock(note))
        if not (failures := join_with_and(_MISSPECIFICATIONS[name] for name in list_failures(self.checks))):
            return blocks
        finding = (
            f"The controls show {failures} that the control model{subject} lacks, which can invent or hide "
            "covariate effects."
        )
        if self.model.is_default:
            advice = (
                "Give control_model= and scale= those terms, with "
                f"placement={self.model.method!r}, and compare."
            )
            return [*blocks, NoteBlock(f"{finding} {advice}")]
        try:
            defaults = refit(build_default_alternative(self.model, self.sample, self.marker.values))
        except RocregError:
            return [*blocks, NoteBlock(f"{finding} Consider placement='stratified' on grouped covariates.")]
        is_stable = np.all(np.abs(defaults - values) < 0.75 * errors)
        advice = "The estimates hardly depend on it." if is_stable else "Prefer the default model."
        caption = f"Under the default control model{subject}"
        return [
            *blocks,
            NoteBlock(finding),
            build_sensitivity_block(caption, names, values, defaults, errors, f"{advice} To fit it:"),
            CodeBlock(["fit.update(control_model=None, placement=None, scale=None)"]),
        ]


def build_extrapolation_notes(space: CovariateSpace) -> list[Block]:
    """Return a note for each covariate of `space` that has cases far outside the controls' range."""
    return [
        NoteBlock(
            f"Extrapolation: for {format_count(count, 'case')}, {name} is far outside the controls' range "
            f"({low:.4g} to {high:.4g}), where the control model cannot be checked."
        )
        for name, count, low, high in space.list_extrapolated_covariates()
    ]


class PlacementMethods:
    """The members of a result that is based on one marker's placement values."""

    _control: ControlReport

    @property
    def placements(self) -> pd.Series:
        """Each analysed case's placement value, on the data's own index; ties count one half."""
        return self._control.build_placement_series()
