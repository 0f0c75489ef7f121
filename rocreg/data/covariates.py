"""The distinct covariates of formulas, and whether each is categorical."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rocreg.errors import format_value
from rocreg.formula import Column, Expression, Table, Terms, make_column_expression
from rocreg.formula.columns import CategoricalArray
from rocreg.numerics.arrays import Floats, Ints, find_distinct_rows


def to_comparable_array(column: Column | CategoricalArray) -> Floats | Ints:
    """Return `column` (n,) as numbers that are equal exactly where its values are."""
    return column.codes if isinstance(column, pd.Categorical | CategoricalArray) else column


def is_categorical(column: Column) -> bool:
    """Return whether `column` (n,) is categorical, or numeric with at most two values."""
    if isinstance(column, pd.Categorical):
        return True
    return bool(np.all((column == column.min()) | (column == column.max())))


@dataclass(frozen=True)
class Covariate:
    """One covariate, and its `column` on the analysed rows."""

    expression: Expression
    column: Column
    is_categorical: bool

    @property
    def formula_text(self) -> str:

        return self.expression.formula_text

    @cached_property
    def _levels(self) -> tuple[Ints, Ints]:
        return find_distinct_rows([to_comparable_array(self.column)], len(self.column))

    @property
    def level_codes(self) -> Ints:
        return self._levels[1]

    @property
    def column_count(self) -> int:
        """The number of columns of its main effect, without a spline."""
        return len(self._levels[0]) - 1 if isinstance(self.column, pd.Categorical) else 1

    def format_level(self, code: int) -> str:
        """Format the level with index `code`, as in "sex = 'Male'"."""
        return f"{self.formula_text} = {format_value(self.column[self._levels[0][code]])}"


def find_covariates(
    formulas: Iterable[Terms], table: Table, rows: Ints, counts: Floats, excluded: Collection[str] = ()
) -> list[Covariate]:
    """Return the distinct covariates of `formulas` on the table's `rows`, except the `excluded` variables.

    Each row stands for `counts` (rows,) observations. `age + I(age^2)` and
    `ns(age, 4)` both have just `age`.
    """
    factors = dict.fromkeys(factor for terms in formulas for factor in terms.factors)
    covariates: dict[str, Covariate] = {}
    continuous: set[str] = set()
    # Untransformed columns come first, so that their transformations are skipped.
    for factor in sorted(factors, key=lambda factor: factor.variables != (factor.label,)):
        names = tuple(name for name in factor.variables if name not in excluded)
        if continuous.issuperset(names):
            continue
        keeps_factor = names == factor.variables and _has_one_column(factor, table, rows)
        for expression in [factor] if keeps_factor else map(make_column_expression, names):
            column = expression.evaluate_column(table, rows, counts if counts.max() > 1 else None)
            covariate = Covariate(expression, column, is_categorical(column))
            covariates[expression.formula_text] = covariate
            if not covariate.is_categorical and len(expression.variables) == 1:
                continuous.update(expression.variables)
    return list(covariates.values())


def _has_one_column(factor: Expression, table: Table, rows: Ints) -> bool:
    if factor.variables == (factor.label,):
        return True
    return Terms(((factor,),), True).fit_encoder(table, rows)[0].column_counts.get(factor.label, 1) == 1


def get_additive_terms(covariates: Iterable[Covariate]) -> Terms:
    """Return the terms with an intercept and a main effect of each of `covariates`."""
    return Terms(tuple((covariate.expression,) for covariate in covariates), True)
