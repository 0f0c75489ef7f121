"""Selection of the control model's terms and placement method."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rocreg.data.covariates import Covariate, find_covariates, get_additive_terms
from rocreg.data.marker_model import MarkerModelData
from rocreg.data.marker_shape import MarkerShape
from rocreg.data.options import check_choice
from rocreg.data.sample import AnalysisSample
from rocreg.data.support import SupportOption, find_support, uses_common_support
from rocreg.errors import InputError, format_value, issue_warning
from rocreg.formula import Encoder, Table, Terms, make_column_expression
from rocreg.numerics.arrays import Bools, Floats
from rocreg.placement.control_model import ControlModel, SpecifiedDesign, Strata
from rocreg.placement.default_terms import build_default_terms
from rocreg.placement.methods import (
    LINEAR,
    ORDINAL,
    PLACEMENT_METHODS,
    SCORES,
    STRATIFIED,
    CovariateProfile,
    PlacementMethod,
)
from rocreg.placement.reference_groups import check_reference_groups

CONTROLS_PER_STRATUM = 20


@dataclass(frozen=True)
class ControlOptions:
    """The control model's keywords, and the `formulas` whose covariates the default model takes."""

    formulas: Sequence[Terms]
    control_model: Terms | None = None
    placement: str | None = None
    scale: Terms | None = None
    support: SupportOption = None
    case_only_variables: Collection[str] = ()  # variables that no control has

    def __post_init__(self) -> None:
        if self.placement is not None:
            check_choice("placement", self.placement, PLACEMENT_METHODS)
        if self.has_scale_terms and self.method and not self.method.has_scale_model:
            raise InputError(
                f"scale= does not apply to placement={format_value(self.placement)}. Omit one of them."
            )

    @property
    def method(self) -> PlacementMethod | None:
        return None if self.placement is None else PLACEMENT_METHODS[self.placement]

    @property
    def has_scale_terms(self) -> bool:
        return bool(self.scale and self.scale.terms)

    @classmethod
    def from_call(cls, call: MarkerModelData, placement: str | None, support: SupportOption) -> Self:
        """Return the options of `call`, with the `placement` and `support` keywords."""
        formulas = [terms for terms in (call.formula.terms, call.keyword_terms.get("slope")) if terms]
        control_model, scale = call.keyword_terms.get("control_model"), call.keyword_terms.get("scale")
        return cls(formulas, control_model, placement, scale, support, call.case_only_variables)

    def find_covariates(self, table: Table, sample: AnalysisSample) -> list[Covariate]:
        if self.control_model:
            return find_covariates([self.control_model], table, sample.rows, sample.design.counts)
        return find_covariates(
            self.formulas, table, sample.rows, sample.design.counts, self.case_only_variables
        )

    def restrict_to_support(
        self, table: Table, sample: AnalysisSample, subgroups: Mapping[str, Bools] | None = None
    ) -> AnalysisSample:
        """Return `sample` without its cases outside the controls' covariate support, if that applies.

        Each of `subgroups`, a mask of the analysed rows by its label, has a separate support.
        """
        return self._select_support(table, sample, subgroups)[0]

    def restrict_call_to_support(self, call: MarkerModelData) -> MarkerModelData:
        """Return `call` without the cases outside the controls' covariate support."""
        sample, is_kept = self._select_support(call.table, call.sample)
        return replace(call, sample=sample, marker=replace(call.marker, values=call.marker.values[is_kept]))

    def _select_support(
        self, table: Table, sample: AnalysisSample, subgroups: Mapping[str, Bools] | None = None
    ) -> tuple[AnalysisSample, Bools]:
        is_kept, supports = np.ones(len(sample.rows), dtype=bool), {}
        if not uses_common_support(self.support, self.control_model is None):
            return sample, is_kept
        for label, mask in (subgroups or {"": is_kept.copy()}).items():
            subgroup = sample.select_rows(mask, f"The subgroup {label}") if subgroups else sample
            support, is_kept[mask] = find_support(self.find_covariates(table, subgroup), subgroup.design)
            if support:
                supports[label] = support
        return replace(sample.select_rows(is_kept, "The common support"), supports=supports), is_kept


def build_control_model(
    table: Table,
    shape: MarkerShape,
    options: ControlOptions,
    has_curve_effects: bool = True,
    encoder: Encoder | None = None,
) -> ControlModel:
    """Return the control model that `options` select for the marker in `shape`.

    `has_curve_effects` is whether covariates have curve coefficients. An `encoder` already fitted on the
    sample is reused if it has the same terms.
    """
    sample, covariates = shape.sample, options.find_covariates(table, shape.sample)
    effects = {factor.formula_text for terms in options.formulas for factor in terms.factors}
    for covariate in covariates:
        if covariate.is_categorical:
            has_effect = has_curve_effects and covariate.formula_text in effects
            check_reference_groups(covariate.level_codes, covariate.format_level, sample, has_effect)
    if stratified := _build_stratified_model(table, sample, covariates, options):
        return stratified
    if options.method:
        method = options.method
    elif options.control_model:
        method = ORDINAL if shape.is_heavily_tied else LINEAR
    else:
        method = ORDINAL if shape.is_ordinal or shape.is_separated else SCORES
    if shape.is_heavily_tied and not method.keeps_ties and covariates:
        issue_warning(
            f"The marker is heavily tied, and {format_value(method.name)} placements break its ties by the "
            "covariates, which can bias the covariate effects. Omit placement= to keep the ties."
        )
    if options.control_model:
        return build_specified_control_model(table, sample, method.name, options.control_model, options.scale)
    design = sample.design
    default = build_default_terms(
        covariates,
        table,
        sample.rows,
        design.counts,
        design.controls,
        "controls",
        shape.informative_count,
        encoder,
    )
    profile = CovariateProfile.from_arrays(len(sample.rows), default.profile.lazy_location)
    model = ControlModel(
        method.name, get_additive_terms(covariates), True, covariates, profile, default.location
    )
    if options.scale is None and method.has_scale_model and default.profile.lazy_scale.shape[1] > 1:
        return replace(model, profile=default.profile, scale=default.scale)
    return _add_specified_scale(model, options.scale, table, sample)


def build_default_alternative(model: ControlModel, sample: AnalysisSample, marker: Floats) -> ControlModel:
    """Return the default model of `marker` (n,) in the covariates of `model`, valid only on `sample`."""
    table = Table({covariate.formula_text: covariate.column for covariate in model.covariates})
    table.declared_categorical.update(table.column_names)
    covariates = [
        replace(covariate, expression=make_column_expression(covariate.formula_text))
        for covariate in model.covariates
    ]
    shape = MarkerShape(marker, replace(sample, rows=np.arange(len(sample.rows))))
    return build_control_model(table, shape, ControlOptions([get_additive_terms(covariates)]), False)


def _build_stratified_model(
    table: Table, sample: AnalysisSample, covariates: list[Covariate], options: ControlOptions
) -> ControlModel | None:
    """Return the stratified model if requested, or if all covariates are categorical with large strata."""
    is_eligible = all(covariate.is_categorical for covariate in covariates) and not options.has_scale_terms
    method = options.method or (STRATIFIED if is_eligible else None)
    if method is None or method.is_regression:
        return None
    terms = options.control_model or get_additive_terms(covariates)
    encoder = terms.fit_encoder(table, sample.rows, sample.counts)[0]
    strata, stratum = Strata.from_factors(encoder, [factor.label for factor in terms.factors], table, sample)
    min_count = strata.control_counts[strata.case_counts > 0].min()
    if options.placement is None and len(strata.keys) > 1 and min_count < CONTROLS_PER_STRATUM:
        return None
    strata.require_controls(strata.keys_with_cases, "Merge levels, exclude those cases, or omit placement=.")
    check_reference_groups(stratum, strata.format_stratum, sample, has_effect=False)
    profile = CovariateProfile.from_arrays(len(stratum), stratum=stratum)
    return ControlModel(method.name, terms, not options.control_model, covariates, profile, strata=strata)


def build_specified_control_model(
    table: Table, sample: AnalysisSample, method: str, terms: Terms, scale: Terms | None
) -> ControlModel:
    """Return the regression of placement `method` with exactly the mean `terms` and log SD `scale`."""
    location, design = SpecifiedDesign.from_terms(terms, table, sample, "control_model=")
    covariates = find_covariates([terms], table, sample.rows, sample.design.counts)
    profile = CovariateProfile.from_arrays(len(design), design)
    model = ControlModel(method, terms, False, covariates, profile, location)
    return _add_specified_scale(model, scale, table, sample)


def _add_specified_scale(
    model: ControlModel, scale: Terms | None, table: Table, sample: AnalysisSample
) -> ControlModel:
    if not (scale and scale.terms):
        return model
    scale_design, design = SpecifiedDesign.from_terms(scale, table, sample, "scale=")
    return replace(model, profile=replace(model.profile, lazy_scale=design), scale=scale_design)
