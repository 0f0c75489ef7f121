"""The default terms of a regression of the marker. They depend on the covariates and the sample size."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, combinations, pairwise
from textwrap import shorten

import numpy as np
import pandas as pd
lazy from scipy.interpolate import CubicSpline

from rocreg.data.covariate_design import describe_collinearity
from rocreg.data.covariates import Covariate, get_additive_terms
from rocreg.errors import FitError, format_count
from rocreg.formula import Column, Encoder, Table
from rocreg.numerics.arrays import Floats, Ints, compute_sorted_quantiles, iterate_cache_blocks
from rocreg.numerics.lazy_matrix import Matrix, build_matrix, select_rows
from rocreg.numerics.linear_algebra import compute_gram_matrix, find_collinear_columns
from rocreg.numerics.sorting import sort_with_indices
from rocreg.placement.methods import CovariateProfile

ROWS_PER_COEFFICIENT = 10
MAX_COEFFICIENTS = 150
MAX_SPLINE_DF = 8
SCALE_SPLINE_DF = 3
_RANK_SAMPLE_SIZE = 2000
_KNOT_TOLERANCE = 1e-7  # of the range; closer knots are one value

# A product of covariates, each given by its index and its spline's degrees of freedom (1 for no spline).
type Term = tuple[tuple[int, int], ...]
type Basis = _IndicatorBasis | _SplineBasis


@dataclass(frozen=True)
class _IndicatorBasis:
    levels: list[object]  # all but the first

    def __len__(self) -> int:
        return len(self.levels)

    def evaluate_into(self, column: Column, rows: slice, out: Floats) -> Floats:
        assert isinstance(column, pd.Categorical)
        code_by_level = {level: code for code, level in enumerate(column.categories.tolist())}
        codes = np.array([code_by_level.get(level, -1) for level in self.levels], dtype=column.codes.dtype)
        out[:] = column.codes[rows] == codes[:, None]
        return out


@dataclass(frozen=True)
class _SplineBasis:
    """The natural cubic splines that are 1 at one of `knots` but the first, and 0 at the others."""

    knots: Floats

    def __len__(self) -> int:
        return len(self.knots) - 1

    @cached_property
    def _truncated_powers(self) -> tuple[Floats, Floats]:
        """The origins (knots + 1, 1) of cubes and a last linear term, and their coefficients in each spline.

        As truncated powers the splines are one matrix product, and are linear beyond the end knots.
        """
        knots = (self.knots - self.knots[0]) / np.ptp(self.knots)
        pieces = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural").c
        coefficients = np.vstack([np.diff(pieces[0], axis=0, prepend=0, append=0), pieces[2, :1]]).T
        return np.r_[knots, 0][:, None], coefficients

    def evaluate_into(self, column: Column, rows: slice, out: Floats) -> Floats:
        start, length = self.knots[0], self.knots[-1] - self.knots[0] or 1.0
        x = np.divide(np.asarray(column)[rows] - start, length, out=out[0])
        if len(self) == 1:
            return out
        origins, coefficients = self._truncated_powers
        for block in iterate_cache_blocks(len(x)):
            powers = x[block] - origins
            truncated = powers[:-1].clip(0, np.inf, out=powers[:-1])
            truncated *= np.square(truncated)
            np.matmul(coefficients, powers, out=out[:, block])
        return out


@dataclass(frozen=True)
class TermBuilder:
    """Lists terms in `covariates` and builds their matrices.

    `counts` (n,) are the row frequencies. Knots are quantiles of all the rows, and the model is
    fitted to those in `group`.
    """

    covariates: Sequence[Covariate]
    counts: Floats
    group: slice
    _bases: dict[tuple[int, int], Basis] = field(default_factory=dict)
    _sorted: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)

    def get_basis(self, index: int, df: int) -> Basis:
        if (index, df) not in self._bases:
            self._bases[index, df] = self._build_basis(index, df)
        return self._bases[index, df]

    def _build_basis(self, index: int, df: int) -> Basis:
        column = self.covariates[index].column
        if isinstance(column, pd.Categorical):
            levels = column.categories.tolist()
            return _IndicatorBasis([levels[code] for code in np.flatnonzero(np.bincount(column.codes))[1:]])
        knots = np.array([column.min(), column.max()])
        if df > 1:
            if index not in self._sorted:
                order, values = (
                    sort_with_indices(column) if np.ptp(self.counts) else (slice(None), np.sort(column))
                )
                self._sorted[index] = values, self.counts[order]
            inner_knots = compute_sorted_quantiles(*self._sorted[index], np.arange(1, df) / df)
            spacing = np.minimum(np.diff(inner_knots, prepend=knots[0]), knots[1] - inner_knots)
            knots = np.r_[knots[0], inner_knots[spacing > _KNOT_TOLERANCE * np.ptp(knots)], knots[1]]
        return _SplineBasis(knots)

    def count_columns(self, terms: Iterable[Term]) -> int:
        """Return an upper bound on the columns of `terms`, without the intercept."""
        widths = [covariate.column_count for covariate in self.covariates]
        return sum(math.prod(widths[index] * df for index, df in term) for term in terms)

    @cached_property
    def _min_level_sizes(self) -> list[float]:
        """For each covariate, the group's observations at its rarest level."""
        counts = self.counts[self.group]
        return [
            np.bincount(covariate.level_codes[self.group], counts, covariate.column_count + 1).min()
            if covariate.is_categorical
            else counts.sum()
            for covariate in self.covariates
        ]

    def list_main_effects(self, df: int, min_level_size: float = 0) -> list[Term]:
        """Return main effects with `df`, for covariates whose levels have `min_level_size` observations."""
        return [
            ((index, 1 if covariate.is_categorical else df),)
            for index, covariate in enumerate(self.covariates)
            if self._min_level_sizes[index] >= min_level_size
        ]

    def list_scale_terms(self, df: int) -> list[Term]:
        """Return the main effects whose every level has enough observations for a mean and a variance."""
        return self.list_main_effects(df, 2 * ROWS_PER_COEFFICIENT)

    def list_interactions(self, df: int) -> list[Term]:
        """Return the two-way interactions. A level has its own spline, or slope, if it has enough rows."""
        terms: list[Term] = []
        for ((first, _),), ((second, _),) in combinations(self.list_scale_terms(1), 2):
            if self.covariates[first].is_categorical:
                first, second = second, first
            is_mixed = self.covariates[second].is_categorical and not self.covariates[first].is_categorical
            has_spline = is_mixed and self._min_level_sizes[second] >= (df + 1) * ROWS_PER_COEFFICIENT
            terms.append(((first, df if has_spline else 1), (second, 1)))
        return terms

    def build_matrix(
        self, terms: Sequence[Term], rows: slice = slice(None), kept_columns: slice | list[int] = slice(None)
    ) -> Matrix:
        """Return the `kept_columns` of the matrix of `terms`, intercept first, on consecutive `rows`."""
        bases = {key: self.get_basis(*key) for term in terms for key in term}
        columns = [covariate.column[rows] for covariate in self.covariates]
        width = len(np.arange(_find_term_ends(terms, bases)[-1])[kept_columns])
        compute_rows = partial(_compute_rows, terms, bases, columns, kept_columns)
        return build_matrix((len(self.counts[rows]), width), compute_rows)

    def format_terms(self, terms: Sequence[Term]) -> str:
        def format_factor(index: int, df: int) -> str:
            text, basis = self.covariates[index].formula_text, self.get_basis(index, df)
            return f"ns({text}, df={len(basis)})" if df > 1 and len(basis) > 1 else text

        return " + ".join(":".join(format_factor(*key) for key in term) for term in terms) or "1"


def _find_term_ends(terms: Sequence[Term], bases: dict[tuple[int, int], Basis]) -> list[int]:
    """Return the index after the intercept's column, and after each term's."""
    return list(accumulate((math.prod(len(bases[key]) for key in term) for term in terms), initial=1))


def _compute_rows(
    terms: Sequence[Term],
    bases: dict[tuple[int, int], Basis],
    columns: Sequence[Column],
    kept_columns: slice | list[int],
    rows: slice,
) -> Floats:
    ends, row_count = _find_term_ends(terms, bases), rows.stop - rows.start
    matrix = np.empty((ends[-1], row_count))
    matrix[0] = 1
    blocks = {term: matrix[start:end] for term, (start, end) in zip(terms, pairwise(ends), strict=True)}
    values = {}
    for key, basis in bases.items():
        out = blocks[key,] if (key,) in blocks else np.empty((len(basis), row_count))
        values[key] = basis.evaluate_into(columns[key[0]], rows, out)
    for term, block in blocks.items():
        if len(term) == 2:
            first, second = (values[key] for key in term)
            np.multiply(first[:, None], second, out=block.reshape(len(first), len(second), row_count))
    return matrix[kept_columns].T


@dataclass(frozen=True)
class DefaultDesign:
    """The default terms for the mean or for the log standard deviation; `text` is their formula."""

    encoder: Encoder  # of the covariates' main effects
    text: str
    _terms: Sequence[Term]
    _bases: dict[tuple[int, int], Basis]
    _kept_columns: list[int]

    def build_matrix(self, table: Table) -> Floats:
        """Return the matrix (table rows, p), intercept first."""
        columns = [self.encoder.evaluate_factor(factor.label, table) for factor in self.encoder.terms.factors]
        return _compute_rows(self._terms, self._bases, columns, self._kept_columns, slice(0, table.row_count))


@dataclass(frozen=True)
class DefaultTerms:
    """The two designs, and their `profile` on the analysed rows. The scale's may be the intercept."""

    location: DefaultDesign
    scale: DefaultDesign
    profile: CovariateProfile

    @property
    def location_matrix(self) -> Floats:
        return self.profile.location

    @property
    def scale_matrix(self) -> Floats:
        return self.profile.scale


def compute_spline_df(observation_count: float) -> int:
    """Return the default degrees of freedom of a spline in `observation_count` observations."""
    return min(round(observation_count**0.2), MAX_SPLINE_DF)


def require_enough_rows(size: float, coefficient_count: int, group_name: str, text: str) -> None:
    """Raise FitError unless `size` observations can fit the `coefficient_count` coefficients of `text`."""
    if size < coefficient_count + 3:
        raise FitError(
            f"{format_count(size, group_name.removesuffix('s'))} cannot support the {coefficient_count:,} "
            f"coefficients of their model (~ {shorten(text, 200)}). Give a simpler control_model=."
        )


def _list_candidates(builder: TermBuilder, size: float) -> Iterator[tuple[list[Term], list[Term]]]:
    """Yield the terms of the mean and of the log SD, from the full model down to the additive one."""
    df, limit = compute_spline_df(size), min(size / ROWS_PER_COEFFICIENT, MAX_COEFFICIENTS)
    if builder.count_columns(builder.list_main_effects(1)) < limit:
        main, scale = builder.list_main_effects(df), builder.list_scale_terms(1)
        interactions, curved_scale = builder.list_interactions(df), builder.list_scale_terms(SCALE_SPLINE_DF)
        candidates = [
            (main + interactions, curved_scale + builder.list_interactions(1)),
            (main + interactions, curved_scale),
            (main + interactions, scale),
            (main + builder.list_interactions(1), scale),
            *((builder.list_main_effects(lower), scale) for lower in range(df, 0, -1)),
        ]
        yield from (pair for pair in candidates if 1 + sum(map(builder.count_columns, pair)) <= limit)
    yield builder.list_main_effects(1), []


def build_default_terms(
    covariates: Sequence[Covariate],
    table: Table,
    rows: Ints,
    counts: Floats,
    group: slice,
    group_name: str = "controls",
    informative_count: float | None = None,
    fitted_encoder: Encoder | None = None,
) -> DefaultTerms:
    """Return the largest default model that the group can support.

    Parameters
    ----------
    covariates : from `find_covariates`, on the table's `rows` (n,), each counted `counts` (n,) times.
    group, group_name : the slice of `rows` to which the model is fitted, and their name in errors.
    informative_count : the sample size that sets the model's size, if less than the group's.
    fitted_encoder : an encoder fitted on `rows`, which is reused if it has the covariates' main effects.
    """
    builder, size = TermBuilder(covariates, counts, group), counts[group].sum()
    additive_terms, is_weighted = get_additive_terms(covariates), counts.max() > 1
    if fitted_encoder and fitted_encoder.terms == additive_terms and not is_weighted:
        encoder = fitted_encoder
    else:
        encoder = additive_terms.fit_encoder(table, rows, counts if is_weighted else None)[0]

    def build_design(terms: list[Term]) -> tuple[DefaultDesign, Matrix]:
        text = builder.format_terms(terms)
        require_enough_rows(size, 1 + builder.count_columns(terms), group_name, text)
        matrix = builder.build_matrix(terms)
        group_matrix = select_rows(matrix, group)
        # If a subset of the rows has full rank, all of them do.
        subset = group_matrix[:_RANK_SAMPLE_SIZE]
        redundant = find_collinear_columns(subset.T @ subset)
        if redundant:
            redundant = find_collinear_columns(compute_gram_matrix(group_matrix, counts[group]))
        if (
            redundant
            and redundant.keys() != find_collinear_columns(compute_gram_matrix(matrix, counts)).keys()
        ):
            is_additive = len(encoder.column_names) == matrix.shape[1] - 1
            names = encoder.column_names if is_additive else (text,) * matrix.shape[1]
            raise FitError(
                f"The model of the {group_name} (~ {text}) cannot be fitted, because among them "
                f"{describe_collinearity(names, redundant)}. Every level needs both cases and controls. "
                "Merge levels or give a simpler control_model=; if only cases have a covariate, set it to "
                "missing for the controls."
            )
        kept_columns = [column for column in range(matrix.shape[1]) if column not in redundant]
        if redundant:
            matrix = builder.build_matrix(terms, kept_columns=kept_columns)
        bases = {key: builder.get_basis(*key) for term in terms for key in term}
        return DefaultDesign(encoder, text, terms, bases, kept_columns), matrix

    def build_designs(terms: tuple[list[Term], list[Term]]) -> DefaultTerms:
        (location, location_matrix), (scale, scale_matrix) = map(build_design, terms)
        return DefaultTerms(
            location, scale, CovariateProfile.from_arrays(len(rows), location_matrix, scale_matrix)
        )

    *larger_models, additive = _list_candidates(builder, informative_count or size)
    for terms in larger_models:
        with suppress(FitError):
            return build_designs(terms)
    return build_designs(additive)
