"""Formulas and their right-hand sides."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from rocreg.errors import InputError, issue_warning
from rocreg.formula.aliasing import alias_factors, describe_formula, format_terms, split_formula
from rocreg.formula.cleaning import normalize_text
from rocreg.formula.encoder import Encoder, fit_encoder
from rocreg.formula.expression import Expression, bind_expression, bind_status, make_column_expression
from rocreg.formula.formulaic_adapter import TermIndices, expand_terms
from rocreg.formula.syntax import parse_expression
from rocreg.formula.table import Table
from rocreg.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Terms:
    """A right-hand side: its terms, each a product of factors, with main effects first as in R."""

    terms: tuple[tuple[Expression, ...], ...]
    has_intercept: bool

    @cached_property
    def factors(self) -> tuple[Expression, ...]:
        return tuple(dict.fromkeys(factor for term in self.terms for factor in term))

    @cached_property
    def indices(self) -> TermIndices:
        """Each term as indices into `factors`."""
        index_by_factor = {factor: index for index, factor in enumerate(self.factors)}
        return tuple(tuple(index_by_factor[factor] for factor in term) for term in self.terms)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.variables))

    @cached_property
    def text(self) -> str:
        """The expanded terms, as text that parses to the same terms."""
        texts = ([factor.formula_text for factor in term] for term in self.terms)
        return format_terms(texts, self.has_intercept)

    def drop_variables(self, variables: Collection[str]) -> Terms:
        """Return the terms without the factors that read any of `variables`: `stage:age` becomes `age`."""
        excluded, kept = set(variables), dict[frozenset[Expression], tuple[Expression, ...]]()
        for term in self.terms:
            if remaining := tuple(factor for factor in term if excluded.isdisjoint(factor.variables)):
                kept.setdefault(frozenset(remaining), remaining)
        return Terms(tuple(sorted(kept.values(), key=len)), self.has_intercept)

    def fit_encoder(
        self,
        table: Table,
        rows: Ints,
        counts: Floats | None = None,
        base_encoder: Encoder | None = None,
        encoded: slice = slice(None),
    ) -> tuple[Encoder, Floats]:
        """Fit levels, knots and centres at the complete `rows` (n,) of `table`, with frequencies `counts`.

        Return the encoder and its finite matrix (n, columns), in Fortran order and without the intercept. The
        knots and centres of `base_encoder` are reused. The matrix has only the slice `encoded` of the rows.
        """
        return fit_encoder(self, table, rows, counts, base_encoder, encoded)


@dataclass(frozen=True)
class Formula:
    """A two-sided formula; `text` is as typed."""

    text: str
    response: Expression
    terms: Terms


def parse_formula(text: str, table: Table, exclude: Collection[str] = ()) -> Formula:
    """Parse the two-sided formula `text` against `table`.

    A dot stands for every column except the left side's and those in `exclude`.
    """
    left, right = split_formula(text) if isinstance(text, str) else (None, "")
    if not left or not right:
        actual = describe_formula(text)
        raise InputError(
            f"The formula must be text with two sides, such as 'y ~ a + b' or 'y ~ 1', not {actual}."
        )
    response = bind_status(parse_expression(left), table, "the formula")
    terms = _parse_right_side(right, table, "the formula", {*exclude, *response.variables})
    if response in terms.factors:
        raise InputError(f"{response.label} is on both sides of the formula. Remove it from one.")
    for name in response.variables:
        table.require_no_missing_codes(name)
    return Formula(text.strip(), response, terms)


def parse_terms(
    text: str,
    table: Table,
    role: str,
    exclude: Collection[str] = (),
    bound_factors: Collection[Expression] = (),
) -> Terms:
    """Parse the one-sided formula `text`, with or without its ~, against `table`.

    `role` names the option in errors. A dot stands for every column not in `exclude`. Factors in
    `bound_factors` keep the constants and functions that they were bound to.
    """
    left, right = split_formula(text) if isinstance(text, str) else (None, "")
    if left or not right:
        actual = describe_formula(text)
        raise InputError(f"{role} takes a one-sided formula, such as '~ age + sex' or '~ 1', not {actual}.")
    return _parse_right_side(right, table, role, set(exclude), bound_factors)


def _parse_right_side(
    text: str, table: Table, role: str, exclude: set[str], bound_factors: Collection[Expression] = ()
) -> Terms:
    aliased = alias_factors(text)
    factors = [bind_expression(source, table, role, bound_factors) for source in aliased.factors]
    dot_indices = []
    if aliased.has_dot:
        if not table.has_data:
            raise InputError(f"The . in {role} stands for the other columns of the data, so pass data.")
        index_by_factor = {factor: index for index, factor in enumerate(factors)}
        excluded = {normalize_text(str(name)) for name in exclude if name is not None}
        available = [name for name in table.column_names if name not in excluded]
        names = table.scope.resolve_name("dot", role, lambda: available)
        for column in (make_column_expression(name) for name in names if name not in excluded):
            dot_indices.append(index_by_factor.get(column, len(factors)))
            if dot_indices[-1] == len(factors):
                factors.append(column)
    products, has_intercept = expand_terms(aliased.aliased_text, tuple(dot_indices))
    terms = Terms(tuple(tuple(factors[index] for index in product) for product in products), has_intercept)
    if any(factor.label == "Intercept" for factor in terms.factors):
        raise InputError(
            "A column named 'Intercept' would be confused with the model's own. Rename or drop it."
        )
    for factor in factors[len(aliased.factors) :]:
        if (not factor.label or factor.label.startswith("Unnamed: ")) and factor in terms.factors:
            raise InputError(
                f"The . in {role} includes a column with no name, which is usually the row number. "
                f"Drop it, or write . - {factor.formula_text}."
            )
    for name in terms.variables:
        table.require_no_missing_codes(name)
    for name in aliased.powered_factors:
        issue_warning(
            f"In a formula, {name}^2 means just {name}, as does any power. For a power, write I({name}^2)."
        )
    for factor in (factors[index] for index in aliased.subtracted_indices if not aliased.has_dot):
        if factor not in terms.factors:
            issue_warning(f"'- {factor.label}' in {role} removes nothing. For a difference, write I(a - b).")
    return terms


NO_TERMS = Terms((), True)
