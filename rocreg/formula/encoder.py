"""Evaluate a right-hand side's factors on the fitted rows and on new data, for formulaic to encode."""

import itertools
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
lazy import joblib

from rocreg.errors import InputError, format_count, format_value
from rocreg.formula.columns import (
    CategoricalArray,
    Column,
    find_missing_rows,
    require_safe_magnitude,
    to_categorical,
    to_column,
)
from rocreg.formula.evaluation import EvaluationContext
from rocreg.formula.expression import Expression
from rocreg.formula.factors import require_level_count
from rocreg.formula.formulaic_adapter import ModelMatrix, build_model_matrix
from rocreg.formula.matrix_size import require_matrix_size
from rocreg.formula.operators import as_numeric
from rocreg.formula.table import Table
from rocreg.limits import MAX_CROSSED_FACTORS, MAX_TERMS_WITH_FEWER_ROWS
from rocreg.numerics.arrays import Floats, Ints
lazy from rocreg.formula.terms import Terms

_NO_ROWS = np.zeros(0, np.intp)


def fit_encoder(
    terms: Terms,
    table: Table,
    rows: Ints,
    counts: Floats | None,
    base_encoder: Encoder | None,
    encoded: slice,
) -> tuple[Encoder, Floats]:
    """Implement `Terms.fit_encoder`."""
    if counts is not None and not counts.all():
        encoder, _ = fit_encoder(
            terms, table, rows[counts > 0], counts[counts > 0], base_encoder, slice(None)
        )
        return encoder, encoder.build_matrix(table, rows[encoded])
    if terms.factors and not len(rows):
        raise InputError(
            f"No complete rows are left for {terms.text}. Look for a column that is all missing."
        )
    if len(terms.terms) > max(len(rows), MAX_TERMS_WITH_FEWER_ROWS):
        raise InputError(
            f"The formula has {len(terms.terms):,} terms, which {format_count(len(rows), 'row')} cannot "
            "support. Choose fewer variables; roc() can screen many markers one at a time."
        )
    require_matrix_size(len(rows), len(terms.terms))
    columns = {name: table.read_column(name)[rows] for name in terms.variables}
    state = dict(base_encoder._state) if base_encoder else {}
    context = EvaluationContext(columns, state, counts, require_elementwise=True)
    subject_count = len(rows) if counts is None else counts.sum()
    factor_values = [_validate_levels(each.compute_values(context), subject_count) for each in terms.factors]
    matrix = _build_matrix(terms, [values[encoded] for values in factor_values], len(rows[encoded]))
    for name, column in zip(matrix.column_names, matrix.values.T, strict=True):
        require_safe_magnitude(name, column)
    return Encoder(terms, context, factor_values, matrix), matrix.values


def _validate_levels(values: Floats | CategoricalArray, subject_count: float) -> Floats | CategoricalArray:
    """Drop a categorical factor's unused levels, and check the number that remain."""
    if not isinstance(values, CategoricalArray):
        return values
    labels = values.drop_unused_levels()
    if len(labels.levels) == 1:
        level = format_value(labels.levels[0])
        raise InputError(f"{labels.name} is {level} in every row used. Remove the term.")
    require_level_count(labels, max(20, subject_count / 2))
    return labels


def _build_matrix(
    terms: Terms, factor_values: list[Floats | CategoricalArray], row_count: int
) -> ModelMatrix:
    if not terms.terms:
        return ModelMatrix(np.empty((row_count, 0), order="F"), (), [], {})
    is_categorical = [isinstance(values, CategoricalArray) for values in factor_values]
    if any(sum(is_categorical[index] for index in term) > MAX_CROSSED_FACTORS for term in terms.indices):
        raise InputError(
            f"A term may cross at most {MAX_CROSSED_FACTORS} categorical factors. Use fewer interactions."
        )
    labels = [factor.label for factor in terms.factors]
    matrix = build_model_matrix(terms.indices, terms.has_intercept, factor_values, labels)
    if len(terms.terms[-1]) > 1 and not (is_finite := np.isfinite(matrix.values).all(axis=0)).all():
        name = matrix.column_names[is_finite.argmin()]
        raise InputError(f"{name} is too large to compute. Rescale its variables.")
    return matrix


class Encoder:
    """The levels, knots and centres that a right-hand side was fitted with. It is picklable.

    `column_names` names the matrix's columns, and `term_columns` has their indices by term label. By factor
    label, `levels` has a categorical factor's levels, `reference_levels` its reference under treatment
    coding, and `column_counts` a numeric factor's number of columns.
    """

    def __init__(
        self,
        terms: Terms,
        context: EvaluationContext,
        factor_values: list[Floats | CategoricalArray],
        matrix: ModelMatrix,
    ) -> None:
        factor_labels = [factor.label for factor in terms.factors]
        term_labels = [":".join(factor.label for factor in term) for term in terms.terms]
        for names in (matrix.column_names, factor_labels, term_labels):
            if len(set(names)) < len(names):
                duplicate = Counter(names).most_common(1)[0][0]
                raise InputError(
                    f"Two terms would both be named {format_value(duplicate)}. Rename the column or level."
                )
        self.terms, self.column_names = terms, matrix.column_names
        bounds = itertools.pairwise([0, *itertools.accumulate(matrix.term_widths)])
        self.term_columns = dict(zip(term_labels, (list(range(*ends)) for ends in bounds), strict=True))
        self.reference_levels = {factor_labels[index]: level for index, level in matrix.references.items()}
        self.levels: dict[str, tuple[object, ...]] = {}
        self.column_counts: dict[str, int] = {}
        for label, values in zip(factor_labels, factor_values, strict=True):
            if isinstance(values, CategoricalArray):
                self.levels[label] = values.levels
            else:
                self.column_counts[label] = math.prod(values.shape[1:])
        self._state = context.state

        self._variable_types = {name: _get_type(column) for name, column in context.columns.items()}
        self._factor_types = dict(zip(factor_labels, map(_get_type, factor_values), strict=True))

    def compute_hash(self) -> str:
        """Return a hash that is equal for encoders of the same terms, levels, knots and centres."""
        return joblib.hash([self.column_names, repr(self.levels), *map(joblib.hash, self._state.values())])

    def build_matrix(self, table: Table, rows: Ints | None = None) -> Floats:
        """Return the (rows, columns) matrix of `table`, at the indices `rows` or else at all its rows."""
        context = self._read_variables(self.terms.variables, table, rows)
        factor_values = [self._evaluate_factor(factor, context) for factor in self.terms.factors]
        return _build_matrix(self.terms, factor_values, table.row_count if rows is None else len(rows)).values

    def evaluate_factor(self, label: str, table: Table, rows: Ints | None = None) -> Column:
        """Return the one-column factor `label` (rows,), for `table` and `rows` as in `build_matrix`."""
        factor = next(factor for factor in self.terms.factors if factor.label == label)
        context = self._read_variables(factor.variables, table, rows)
        return to_column(factor.require_one_column(self._evaluate_factor(factor, context)))

    def _read_variables(self, names: tuple[str, ...], table: Table, rows: Ints | None) -> EvaluationContext:
        columns = {}
        for name in names:
            values = table.read_column(name, "the model")[slice(None) if rows is None else rows]
            if count := np.count_nonzero(find_missing_rows(values)):
                row_text = format_count(count, "row")
                raise InputError(f"{name} is missing in {row_text}. Give it a value in each.")
            columns[name] = _cast_column(values, self._variable_types[name], name)
        return EvaluationContext(columns, dict(self._state), is_after_fit=True)

    def _evaluate_factor(self, factor: Expression, context: EvaluationContext) -> Floats | CategoricalArray:
        values = _cast_column(factor.compute_values(context), self._factor_types[factor.label], factor.label)
        if isinstance(values, np.ndarray) and math.prod(values.shape[1:]) != self.column_counts[factor.label]:
            raise InputError(f"{factor.label} has a different number of columns on the new data.")
        return values


def _get_type(values: Floats | CategoricalArray) -> CategoricalArray | None:
    """Return a column without its rows: None for numbers, and no levels for numbers stored as text."""
    if not isinstance(values, CategoricalArray):
        return None
    is_numeric_text = values.ambiguity and values.drop_unused_levels().has_numeric_levels
    return replace(values, codes=_NO_ROWS, levels=() if is_numeric_text else values.levels, ambiguity="")


def _cast_column(values: Any, fitted_type: CategoricalArray | None, name: str) -> Floats | CategoricalArray:
    """Convert the column `name` to `fitted_type`, a result of `_get_type`."""
    if fitted_type is None:
        return as_numeric(values.to_text()) if isinstance(values, CategoricalArray) else values
    labels = to_categorical(values, name)
    if not fitted_type.levels:
        return labels.to_text()
    return replace(fitted_type, codes=labels.recode_to_levels(fitted_type.levels).codes)
