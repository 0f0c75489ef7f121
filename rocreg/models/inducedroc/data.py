"""The design matrices of the two regressions of `inducedroc`: as typed, and the default's."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy import linalg

from rocreg.data.covariate_design import build_covariate_design
from rocreg.data.covariates import find_covariates
from rocreg.data.marker import Marker
from rocreg.data.marker_model import MarkerModelData
from rocreg.data.marker_shape import MarkerShape
from rocreg.data.sample import AnalysisSample
from rocreg.errors import FitError, InputError, format_count, format_value, format_values
from rocreg.formula import NO_TERMS, Column, Encoder, Formula, Table, Terms, require_safe_magnitude
from rocreg.models.inducedroc.engine.transformations import BoxCox
from rocreg.models.inducedroc.estimator import GroupMatrices, InducedModel, Profiles
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.linear_algebra import ColumnScaling, compute_gram_matrix, find_collinear_columns
from rocreg.placement.default_terms import ROWS_PER_COEFFICIENT, DefaultDesign, build_default_terms

GROUPS = ("cases", "controls")
_MIN_GROUP_SIZE = 4


@dataclass(frozen=True)
class GroupTerms:
    """One group's terms for the mean and for the log standard deviation."""

    location: Terms
    scale: Terms

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.location.variables + self.scale.variables))


def read_group_terms(call: MarkerModelData) -> tuple[GroupTerms, GroupTerms]:
    """Return the cases' terms and the controls', each without the variables that only the other group has."""
    formula, scale = call.formula.terms, call.keyword_terms.get("scale", NO_TERMS)
    case_rows = call.sample.rows[call.sample.design.cases]
    control_only = [name for name in scale.variables if call.table.get_missing_mask(name)[case_rows].all()]
    control_model = call.keyword_terms.get("control_model", formula.drop_variables(call.case_only_variables))
    return (
        GroupTerms(formula, scale.drop_variables(control_only)),
        GroupTerms(control_model, scale.drop_variables(call.case_only_variables)),
    )


class GroupEncoder(Protocol):
    """Builds one group's design matrices for other covariate values."""

    def build_matrices(self, table: Table) -> GroupMatrices: ...

    def format_terms(self) -> tuple[str, str | None]:
        """Return the terms of the mean, and those of the log SD unless it is constant."""


@dataclass(frozen=True)
class TypedEncoder:
    """One group's terms as typed. Each pair is for the mean, then for the log standard deviation."""

    encoders: tuple[Encoder, Encoder]
    scalings: tuple[ColumnScaling, ColumnScaling]

    @classmethod
    def from_terms(
        cls, terms: GroupTerms, table: Table, sample: AnalysisSample, group: str
    ) -> tuple[Self, GroupMatrices]:
        size = sample.design.counts[getattr(sample.design, group)].sum()
        if size < _MIN_GROUP_SIZE:
            raise FitError(
                f"{size:.0f} {group} cannot support a regression; at least {_MIN_GROUP_SIZE} are needed."
            )
        role = "the formula" if group == "cases" else "control_model="
        location = build_covariate_design(terms.location, table, sample, group, role)
        scale = build_covariate_design(terms.scale, table, sample, group, "scale=")
        scalings = ColumnScaling.from_matrix(location.matrix), ColumnScaling.from_matrix(scale.matrix)
        matrices = GroupMatrices(scalings[0](location.matrix), scalings[1](scale.matrix))
        return cls((location.encoder, scale.encoder), scalings), matrices

    @property
    def terms(self) -> GroupTerms:
        return GroupTerms(self.encoders[0].terms, self.encoders[1].terms)

    @property
    def has_scale_terms(self) -> bool:
        return bool(self.encoders[1].column_names)

    @property
    def coefficient_names(self) -> list[str]:
        location, scale = self.encoders
        scale_names = [f"log(sd):{name}" for name in scale.column_names]
        return ["Intercept", *location.column_names, "log(sd)", *scale_names]

    @property
    def term_columns(self) -> dict[str, list[int]]:
        location, scale = self.encoders
        blocks = ("", 1, location), ("log(sd):", 2 + len(location.column_names), scale)
        return {
            prefix + term: [start + column for column in columns]
            for prefix, start, encoder in blocks
            for term, columns in encoder.term_columns.items()
        }

    def build_matrices(self, table: Table) -> GroupMatrices:
        pairs = zip(self.encoders, self.scalings, strict=True)
        return GroupMatrices(*(scaling(encoder.build_matrix(table)) for encoder, scaling in pairs))

    def format_terms(self) -> tuple[str, str | None]:
        return self.terms.location.text, self.terms.scale.text if self.has_scale_terms else None

    def build_unscaling_matrix(self, sign: int) -> Floats:
        """Return the matrix that gives coefficients in the covariates' units and the marker's direction."""
        return linalg.block_diag(sign * self.scalings[0].unscaling_matrix, self.scalings[1].unscaling_matrix)


@dataclass(frozen=True)
class DefaultEncoder:
    """One group's default terms, and the columns of its `typed` mean that those do not span."""

    location: DefaultDesign
    scale: DefaultDesign | None
    typed: TypedEncoder
    typed_columns: list[int]

    @classmethod
    def from_typed(
        cls, typed: TypedEncoder, typed_matrix: Floats, table: Table, sample: AnalysisSample, group: str
    ) -> tuple[Self, GroupMatrices]:
        group_rows = getattr(sample.design, group)
        rows, counts = sample.rows[group_rows], sample.design.counts[group_rows]
        covariates = find_covariates([typed.terms.location], table, rows, counts)
        # Typed interactions and transformations count against the limit on the number of coefficients.
        main_effect_count = sum(covariate.column_count for covariate in covariates)
        extra_count = max(typed_matrix.shape[1] - 1 - main_effect_count, 0)
        size = max(counts.sum() - ROWS_PER_COEFFICIENT * extra_count, 1)
        default = build_default_terms(covariates, table, rows, counts, slice(None), group, size)
        matrix, width = np.hstack([default.location_matrix, typed_matrix]), default.location_matrix.shape[1]
        redundant = find_collinear_columns(compute_gram_matrix(matrix, counts))
        columns = [column for column in range(typed_matrix.shape[1]) if width + column not in redundant]
        location = np.asfortranarray(np.hstack([default.location_matrix, typed_matrix[:, columns]]))
        scale = default.scale if default.scale_matrix.shape[1] > 1 else None
        return cls(default.location, scale, typed, columns), GroupMatrices(location, default.scale_matrix)

    def build_matrices(self, table: Table) -> GroupMatrices:
        location = self.location.build_matrix(table)
        if self.typed_columns:
            location = np.hstack([location, self.typed.build_matrices(table).location[:, self.typed_columns]])
        scale = self.scale.build_matrix(table) if self.scale else np.ones((table.row_count, 1))
        return GroupMatrices(location, scale)

    def format_terms(self) -> tuple[str, str | None]:
        typed_columns = set(self.typed_columns)
        terms = [term for term, columns in self.typed.term_columns.items() if typed_columns & set(columns)]
        return " + ".join([self.location.text, *terms]), self.scale.text if self.scale else None


@dataclass(frozen=True)
class InducedDesign[E: GroupEncoder]:
    cases: E
    controls: E
    model: InducedModel

    def build_profiles(self, cases: Table, controls: Table) -> Profiles:
        """Return the profiles of two tables. A single row of one is paired with every row of the other."""
        rows = np.arange(max(cases.row_count, controls.row_count))
        return Profiles(
            self.cases.build_matrices(cases).select_rows(rows % cases.row_count),
            self.controls.build_matrices(controls).select_rows(rows % controls.row_count),
        )


def build_typed_design(
    call: MarkerModelData, uses_scores: bool, uses_boxcox: bool
) -> InducedDesign[TypedEncoder]:
    """Return the design of the terms as typed, for the marker, its normal scores or its Box-Cox transform."""
    sample, marker = call.sample, call.marker
    if not uses_scores:
        require_safe_magnitude(marker.label, marker.values)
    (cases, case_matrices), (controls, control_matrices) = (
        TypedEncoder.from_terms(terms, call.table, sample, group)
        for terms, group in zip(read_group_terms(call), GROUPS, strict=True)
    )
    _require_controls_at_each_level(cases.encoders[0], controls.encoders[0])
    boxcox = _build_boxcox(marker, sample) if uses_boxcox else None
    counts = sample.design.counts
    model = InducedModel(marker.values, case_matrices, control_matrices, counts, boxcox, uses_scores)
    return InducedDesign(
        cases, controls, replace(model, has_fixed_group_sizes=sample.design.has_fixed_group_sizes)
    )


def build_default_design(
    call: MarkerModelData, typed: InducedDesign[TypedEncoder]
) -> InducedDesign[DefaultEncoder]:
    """Return the default model of each group, which contains that group's `typed` terms."""
    _require_overlap(call.marker, call.sample)
    (cases, case_matrices), (controls, control_matrices) = (
        DefaultEncoder.from_typed(
            getattr(typed, group), getattr(typed.model, group).location, call.table, call.sample, group
        )
        for group in GROUPS
    )
    model = replace(typed.model, cases=case_matrices, controls=control_matrices, rescales_scores=True)
    return InducedDesign(cases, controls, model)


def _require_overlap(marker: Marker, sample: AnalysisSample) -> None:
    if MarkerShape(marker.values, sample).is_separated:
        raise FitError(
            f"{format_value(marker.label)} separates the cases from the controls perfectly, so its ranks do "
            "not show how far apart the groups are. Use roc(), which reports an AUC of 1 with an interval, "
            "or model the marker's own values with errors='normal'."
        )


def _require_controls_at_each_level(cases: Encoder, controls: Encoder) -> None:
    for label, levels in controls.levels.items():
        if missing_levels := [level for level in cases.levels.get(label, ()) if level not in levels]:
            raise FitError(
                f"No controls have {format_value(label)} = {format_values(missing_levels)}, so those cases "
                "have no curve. Merge levels, or leave the term out of control_model=."
            )


def _build_boxcox(marker: Marker, sample: AnalysisSample) -> BoxCox:
    values = marker.sign * marker.values
    if values.min() <= 0:
        raise InputError(
            f"transform='boxcox' needs a positive marker, and {format_value(marker.label)} is zero or "
            f"negative in {format_count((values <= 0).sum(), 'row')} (down to {values.min():.4g}). Add a "
            "constant in the formula, or leave out transform=."
        )
    return BoxCox.from_sample(marker.values, sample.design.total_weights, marker.sign)


@dataclass(frozen=True)
class SampleCopy:
    """A copy of a call's analysed rows, so that checks and plots do not read the user's table again."""

    columns: dict[str, Column]
    sample: AnalysisSample  # whose rows are those of `columns`
    formula: Formula
    marker: Marker
    case_only_variables: tuple[str, ...]

    @classmethod
    def from_call(cls, call: MarkerModelData) -> Self:
        rows, names = call.sample.rows, [name for terms in read_group_terms(call) for name in terms.variables]
        columns = {name: call.table.get_column(name)[rows] for name in names}
        sample = replace(call.sample, rows=np.arange(len(rows)))
        return cls(columns, sample, call.formula, call.marker, call.case_only_variables)

    def build_table(self, rows: slice | Ints = slice(None)) -> Table:
        columns = self.columns or {"row": self.sample.rows}
        table = Table({name: column[rows] for name, column in columns.items()})
        table.declared_categorical.update(self.columns)
        return table

    def build_default_call(self) -> MarkerModelData:
        """Return the call on these rows without `control_model=` and `scale=`."""
        table = self.build_table()
        return MarkerModelData(table, self.sample, self.formula, self.marker, {}, self.case_only_variables)
