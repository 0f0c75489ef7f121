"""The control model: its terms and placement method, and the arrays that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rocreg.data.covariate_design import describe_collinearity, require_intercept
from rocreg.data.covariates import Covariate, to_comparable_array
from rocreg.data.sample import AnalysisSample
from rocreg.errors import FitError, InputError, format_count, format_value
from rocreg.formula import Encoder, Table, Terms, require_safe_magnitude
from rocreg.numerics.arrays import Floats, Ints, find_distinct_rows
from rocreg.numerics.linear_algebra import ColumnScaling, compute_gram_matrix, find_collinear_columns
from rocreg.numerics.normal_scores import NormalScores
from rocreg.placement.default_terms import DefaultDesign, require_enough_rows
from rocreg.placement.methods import PLACEMENT_METHODS, ControlSample, CovariateProfile, PlacementMethod


@dataclass(frozen=True)
class SpecifiedDesign:
    """One of a control model's designs: intercept first, scaled, less any redundant columns."""

    encoder: Encoder
    scaling: ColumnScaling
    kept_columns: list[int]

    @classmethod
    def from_terms(cls, terms: Terms, table: Table, sample: AnalysisSample, role: str) -> tuple[Self, Floats]:
        """Return the design of `terms` and its matrix (n, p) on `sample`; `role` names the keyword.

        Columns that are redundant in all rows are dropped, as R does with `ns(age, 3) + age:sex`. Collinear
        main effects are probably a mistake, and raise FitError.
        """
        require_intercept(terms, role)
        encoder, matrix = terms.fit_encoder(table, sample.rows, sample.counts)
        require_enough_rows(sample.control_count, 1 + matrix.shape[1], "controls", terms.text)
        scaling, controls, counts = (
            ColumnScaling.from_matrix(matrix),
            sample.design.controls,
            sample.design.counts,
        )
        design = scaling(matrix)
        redundant = find_collinear_columns(compute_gram_matrix(design[controls], counts[controls]))
        term_columns = zip(terms.terms, encoder.term_columns.values(), strict=True)
        main_count = sum(len(columns) for term, columns in term_columns if len(term) == 1)
        if redundant and (
            min(redundant) <= main_count
            or redundant != find_collinear_columns(compute_gram_matrix(design, counts))
        ):
            raise FitError(
                f"The control model (~ {terms.text}) cannot be fitted, because among the controls "
                f"{describe_collinearity(encoder.column_names, redundant)}. Every level that has cases needs "
                "controls too. Merge levels or give a simpler control_model=; if only cases have a "
                "covariate, set it to missing for the controls."
            )
        kept = [column for column in range(design.shape[1]) if column not in redundant]
        return cls(encoder, scaling, kept), design[:, kept] if redundant else design

    @property
    def text(self) -> str:
        return self.encoder.terms.text

    def build_matrix(self, table: Table) -> Floats:
        return self.scaling(self.encoder.build_matrix(table))[:, self.kept_columns]


@dataclass(frozen=True)
class Strata:
    """The combinations of some factors' values that occur in the sample."""

    encoder: Encoder
    labels: Sequence[str]  # of the factors
    keys: list[tuple[object, ...]]
    control_counts: Floats
    case_counts: Floats

    @classmethod
    def from_factors(
        cls, encoder: Encoder, labels: Sequence[str], table: Table, sample: AnalysisSample
    ) -> tuple[Self, Ints]:
        """Return the strata of the factors of `encoder` named in `labels`, and each row's index (n,)."""
        columns = [encoder.evaluate_factor(label, table, sample.rows) for label in labels]
        representative, stratum = find_distinct_rows(map(to_comparable_array, columns), len(sample.rows))
        keys = list(
            zip(*(np.asarray(column[representative]).tolist() for column in columns), strict=True)
        ) or [()]
        design = sample.design
        sizes = (
            np.bincount(stratum[rows], design.counts[rows], len(keys)).astype(float)
            for rows in (design.controls, design.cases)
        )
        return cls(encoder, labels, keys, *sizes), stratum

    @property
    def keys_with_cases(self) -> list[tuple[object, ...]]:
        return [key for key, size in zip(self.keys, self.case_counts, strict=True) if size]

    def format_key(self, key: tuple[object, ...]) -> str:
        return ", ".join(
            f"{label} = {format_value(value)}" for label, value in zip(self.labels, key, strict=True)
        )

    def format_stratum(self, stratum: int) -> str:
        return self.format_key(self.keys[stratum])

    def require_controls(self, keys: Sequence[tuple[object, ...]], remedy: str) -> None:
        """Raise InputError, ending in `remedy`, if any stratum in `keys` has no controls."""
        keys_with_controls = {key for key, size in zip(self.keys, self.control_counts, strict=True) if size}
        if empty := [key for key in keys if key not in keys_with_controls]:
            suffix = f" (and {format_count(len(empty) - 3, 'more combination')})" if len(empty) > 3 else ""
            raise InputError(
                f"No controls have {'; '.join(map(self.format_key, empty[:3]))}{suffix}. {remedy}"
            )

    def find_stratum_indices(self, table: Table) -> Ints:
        columns = [self.encoder.evaluate_factor(label, table) for label in self.labels]
        keys = list(zip(*columns, strict=True)) or [()] * table.row_count
        self.require_controls(keys, "Choose covariate values that controls have.")
        index_by_key = {key: index for index, key in enumerate(self.keys)}
        return np.array([index_by_key[key] for key in keys])


@dataclass(frozen=True)
class ControlModel:
    """The placement method, its terms, and their `profile` on the analysed rows."""

    method: str  # a key of PLACEMENT_METHODS
    terms: Terms  # as specified, or the main effects of the default
    is_default: bool
    covariates: list[Covariate]
    profile: CovariateProfile
    location: SpecifiedDesign | DefaultDesign | None = None
    scale: SpecifiedDesign | DefaultDesign | None = None
    strata: Strata | None = None

    @property
    def placement_method(self) -> PlacementMethod:
        return PLACEMENT_METHODS[self.method]

    @property
    def encoders(self) -> list[Encoder]:
        return [design.encoder for design in (self.location, self.scale, self.strata) if design]

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for encoder in self.encoders for name in encoder.terms.variables))

    def build_control_sample(self, marker: Floats, sample: AnalysisSample) -> ControlSample:
        """Return the controls' arrays for `marker` (n,) on the rows of `sample`."""
        if not self.placement_method.is_rank_invariant:
            require_safe_magnitude("marker", marker)
        design, stratum_count = sample.design, len(self.strata.keys) if self.strata else 1
        rows, scores = design.controls, None
        if self.placement_method.uses_normal_scores:
            scores = NormalScores.from_sample(marker, design.total_weights, design.counts)
        return ControlSample(
            self.method, marker[rows], self.profile[rows], design.counts[rows], stratum_count, scores
        )

    def build_profile(self, table: Table) -> CovariateProfile:
        """Return the profile of the rows of `table`."""
        location, scale = (
            design.build_matrix(table) if design else None for design in (self.location, self.scale)
        )
        stratum = self.strata.find_stratum_indices(table) if self.strata else None
        return CovariateProfile.from_arrays(table.row_count, location, scale, stratum)
