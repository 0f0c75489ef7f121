"""Build the design matrix of the cases or the controls, and check that its coefficients are estimable."""

from dataclasses import dataclass

import numpy as np

from rocreg.data.covariates import is_categorical, to_comparable_array
from rocreg.data.sample import AnalysisSample
from rocreg.errors import FitError, InputError, format_value, format_values
from rocreg.formula import Encoder, Table, Terms
from rocreg.numerics.arrays import Floats, Ints, find_distinct_rows
from rocreg.numerics.linear_algebra import (
    ColumnScaling,
    compute_gram_matrix,
    compute_row_leverage,
    find_collinear_columns,
)


@dataclass(frozen=True)
class CovariateDesign:
    """One group's design matrix, without the intercept's column."""

    encoder: Encoder
    matrix: Floats
    shared_encoder: Encoder  # of the variables that both groups have, fitted on all analysed rows


def require_intercept(terms: Terms, role: str) -> None:
    """Raise InputError, naming the argument `role`, if `terms` has no intercept."""
    if not terms.has_intercept:
        raise InputError(f"In {role}, remove '0 +' or '- 1': the model supplies its own intercept.")


def build_covariate_design(
    terms: Terms, table: Table, sample: AnalysisSample, group: str, role: str = "the formula"
) -> CovariateDesign:
    """Return the design of `terms` for the `group` ("cases" or "controls") of `sample`; `role` is for errors.

    Variables that both groups have get their knots and centres from all analysed rows. So do their levels,
    unless `group` lacks some of them.
    """
    require_intercept(terms, role)
    design, counts = sample.design, sample.counts
    group_slice = getattr(design, group)
    rows = sample.rows[group_slice]
    group_only = [name for name in terms.variables if table.get_missing_mask(name)[sample.rows].any()]
    shared_terms = terms.drop_variables(group_only) if group_only else terms
    shared, matrix = shared_terms.fit_encoder(table, sample.rows, counts, encoded=group_slice)
    encoder = shared
    if group_only or (encoder.levels and _is_collinear(matrix)):
        group_counts = None if counts is None else counts[group_slice]
        encoder, matrix = terms.fit_encoder(table, rows, group_counts, base_encoder=encoder)
    require_estimable(encoder.column_names, matrix, design.counts[group_slice], group)
    if design.cluster is not None:
        _require_two_clusters_per_level(encoder, table, rows, design.cluster[group_slice], group)
    return CovariateDesign(encoder, matrix, shared)


def _is_collinear(matrix: Floats) -> bool:
    scaled = ColumnScaling.from_matrix(matrix)(matrix)
    return bool(find_collinear_columns(compute_gram_matrix(scaled, np.ones(len(matrix)))))


def describe_collinearity(names: tuple[str, ...], collinear: dict[int, list[int]]) -> str:
    """Describe `collinear`, from `find_collinear_columns` on an intercept and then the columns `names`."""
    descriptions = []
    for column, predictors in list(collinear.items())[:4]:
        predictor_names = format_values(names[index - 1] for index in predictors if index)
        cause = f"determined by {predictor_names}" if predictor_names else "constant"
        descriptions.append(f"{format_value(names[column - 1])} is {cause}")
    return "; ".join(descriptions)


def require_estimable(names: tuple[str, ...], matrix: Floats, counts: Floats, group: str) -> None:
    """Raise FitError if the columns `names` of `matrix` (n, k) are collinear or a row has a leverage of 1.

    `counts` (n,) are the rows' frequencies, and `group` names the rows in errors.
    """
    if not names:
        return
    if counts.sum() <= len(names) + 2:
        raise FitError(
            f"{counts.sum():,.0f} {group} cannot support {len(names) + 1:,} coefficients. Drop terms or "
            "merge levels."
        )
    design = ColumnScaling.from_matrix(matrix)(matrix)
    gram = compute_gram_matrix(design, counts)
    if collinear := find_collinear_columns(gram):
        raise FitError(
            f"The terms are collinear among the {group}: {describe_collinearity(names, collinear)}. "
            "Drop a term, merge levels, or centre a variable before taking its powers."
        )
    saturated_rows = np.flatnonzero(compute_row_leverage(design, counts) > 1 - 1e-8)
    if len(saturated_rows):
        influence = np.abs(np.linalg.solve(gram, design[saturated_rows[0]])[1:])
        columns = np.flatnonzero(influence > 1e-4 * influence.max())
        qualifier = "" if matrix[saturated_rows[0], columns].any() else ", alone at the reference level,"
        raise FitError(
            f"A single one of the {group}{qualifier} decides the coefficient of "
            f"{format_values(names[k] for k in columns)}, so it can have no standard error. Merge the rare "
            "level with another, or leave that row out."
        )


def _require_two_clusters_per_level(
    encoder: Encoder, table: Table, rows: Ints, cluster: Ints, group: str
) -> None:
    single_columns = [label for label, count in encoder.column_counts.items() if count == 1]
    for label in (*encoder.levels, *single_columns):
        column = encoder.evaluate_factor(label, table, rows)
        if not is_categorical(column):
            continue
        example_rows, codes = find_distinct_rows([to_comparable_array(column)], len(rows))
        has_one_cluster = np.bincount(codes[find_distinct_rows([codes, cluster], len(rows))[0]]) < 2
        if has_one_cluster.any():
            levels = format_values(column[example_rows[has_one_cluster]])
            raise FitError(
                f"The {group} with {format_value(label)} = {levels} are all in one cluster, so that effect "
                "can have no standard error. Merge levels, or drop either the term or cluster=."
            )


def build_separation_error(
    marker: str, names: tuple[str, ...], baseline_count: int, direction: Floats
) -> FitError:
    """Return the error for a `marker` whose coefficients `names` diverge along `direction` (k,).

    The first `baseline_count` coefficients belong to no covariate.
    """
    is_diverging = np.abs(direction) > 0.1 * np.abs(direction).max()
    diverging = [names[index] for index in np.flatnonzero(is_diverging) if index >= baseline_count]
    location = f" at some values of {format_values(diverging)}" if diverging else ""
    remedy = "Merge levels or drop the term" if diverging else "Check the marker"
    return FitError(
        f"{format_value(marker)} separates the cases from the controls perfectly, or almost perfectly"
        f"{location}, so the coefficients are infinite. {remedy}, or use roc(), which reports an AUC of 1 "
        "with an interval."
    )
