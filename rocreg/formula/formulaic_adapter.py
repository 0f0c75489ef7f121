"""Every call into formulaic: term algebra, contrasts, cubic regression splines and model matrices.

formulaic receives evaluated factors under the aliases f0, f1, ..., so it never parses a column's name.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial, reduce
from operator import mul
from typing import Any, NamedTuple, override

import numpy as np
from formulaic import FactorValues, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.materializers import PandasMaterializer
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Factor, Operator, OrderedSet, Term
from formulaic.transforms import TRANSFORMS
from formulaic.transforms import contrasts as formulaic_contrasts

from rocreg.errors import InputError, format_values
from rocreg.formula.columns import CategoricalArray
from rocreg.formula.matrix_size import require_matrix_size
from rocreg.limits import MAX_TERMS
from rocreg.numerics.arrays import Floats

type TermIndices = tuple[tuple[int, ...], ...]  # for each term, the indices of its factors

_PLAIN_SUM = re.compile(r"f\d+( \+ f\d+)*")
CONTRAST_CLASSES = {
    name: getattr(formulaic_contrasts, f"{name}Contrasts")
    for name in ("Treatment", "Sum", "Helmert", "Poly", "Diff", "SAS")
}


def _get_factor_index(factor: Any) -> int:
    return int(factor.expr[1:])


def _limit_expansion(expand: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def expand_within_limit(left: Any, right: Any) -> Any:
        if not left or not right:
            raise InputError("One side of an interaction has no terms left. Check the minus signs.")
        if len(left) * len(right) > MAX_TERMS:
            raise InputError(f"The formula expands to over {MAX_TERMS:,} terms. Cross fewer variables.")
        return expand(left, right)

    return expand_within_limit


class _ROperatorResolver(DefaultOperatorResolver):
    """formulaic's operators with a size limit, R's %in%, and a ^ whose cost is that of its result."""

    @property
    def operators(self) -> list[Operator]:
        defaults: list[Any] = super().operators
        by_symbol = {operator.symbol: operator for operator in defaults}
        cross_terms = _limit_expansion(by_symbol[":"].to_terms)

        def expand_power(terms: Any, exponent: Any) -> Any:
            return reduce(cross_terms, [terms] * int(str(next(iter(exponent)))))

        def expand_nesting(terms: Any, outer: Any) -> Any:
            return cross_terms(terms, OrderedSet([reduce(mul, outer)]))

        def make_operator(symbol: str, precedence: int, expand: Callable[[Any, Any], Any]) -> Operator:
            return Operator(symbol, arity=2, precedence=precedence, associativity="left", to_terms=expand)

        return [
            *(operator for operator in defaults if operator.symbol in "+-."),
            *(
                make_operator(operator.symbol, operator.precedence, _limit_expansion(operator.to_terms))
                for operator in map(by_symbol.__getitem__, "*/:")
            ),
            make_operator("in", 250, _limit_expansion(expand_nesting)),
            make_operator("^", 500, expand_power),
        ]


@cache
def _get_parser() -> DefaultFormulaParser:
    return DefaultFormulaParser(operator_resolver=_ROperatorResolver())


@lru_cache(maxsize=256)
def expand_terms(aliased_text: str, dot_indices: tuple[int, ...]) -> tuple[TermIndices, bool]:
    """Return the terms of `aliased_text`, lowest order first, and whether it has an intercept.

    A dot expands to the factors at `dot_indices`.
    """
    if _PLAIN_SUM.fullmatch(aliased_text):  # formulaic's time is quadratic in the length of a sum
        return tuple((int(alias[1:]),) for alias in dict.fromkeys(aliased_text.split(" + "))), True
    try:
        context = {"__formulaic_variables_available__": [f"f{index}" for index in dot_indices]}
        parsed: Any = _get_parser().get_terms(aliased_text, context=context)
    except (FormulaicError, RecursionError) as error:
        raise InputError("Cannot expand the formula's terms. Check its operators and brackets.") from error
    terms = [tuple(_get_factor_index(each) for each in term.factors if each != "1") for term in parsed.root]
    return tuple(sorted(filter(None, terms), key=len)), () in terms


def evaluate_cubic_spline(name: str, state: dict[str, Any], x: Floats, *args: Any, **options: Any) -> Floats:
    """Return the (rows, df) basis of the transform `name`, "cr" or "cc". An empty `state` is filled."""
    return np.array(list(TRANSFORMS[name](x, *args, **options, _state=state).values())).T


def _get_coding(labels: CategoricalArray, is_reduced: bool) -> tuple[list[str], Floats]:
    """Return the names of a categorical factor's columns, and their (columns, levels) values."""
    contrasts, levels = labels.contrasts, labels.levels
    coder = contrasts.coder if contrasts else formulaic_contrasts.TreatmentContrasts()
    if not is_reduced and contrasts and contrasts.constant_name:
        names, coding = _get_coding(labels, True)
        constant_name = f"{labels.name}[{contrasts.constant_name}]"
        return [constant_name, *names], np.vstack([np.ones(len(levels)), coding])
    try:
        fields = coder.get_coding_column_names(levels, is_reduced)
        # The public method wraps this array in a DataFrame, which doubles the time for a small matrix.
        coding = np.array(coder._get_coding_matrix(levels, is_reduced), float).T
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The contrasts of {labels.name} do not fit its levels in the rows used "
            f"({format_values(levels)})."
        ) from error
    template = coder.get_factor_format(levels, is_reduced)
    return [template.format(name=labels.name, field=field) for field in fields], coding


class ModelMatrix(NamedTuple):
    """A model matrix without the intercept's column."""

    values: Floats  # (rows, columns), in Fortran order
    column_names: tuple[str, ...]
    term_widths: list[int]
    references: dict[int, object]  # the reference level of each treatment-coded factor, by factor index


class _RMaterializer(PandasMaterializer):
    """Builds the matrix of evaluated factors with R's column space, after checking its size."""

    def __init__(self, factors: Sequence[Floats | CategoricalArray], factor_labels: Sequence[str]) -> None:
        self.factors, self.factor_labels = factors, factor_labels
        self.column_labels: list[str] = []  # formulaic names a column by indices into this, as in "0:3"
        self.references: dict[int, object] = {}
        data = {}
        for index, factor in enumerate(factors):
            has_levels, encoder = isinstance(factor, CategoricalArray), partial(self._encode_factor, index)
            kind = "categorical" if has_levels else "numerical"
            data[f"f{index}"] = FactorValues(index, kind=kind, spans_intercept=has_levels, encoder=encoder)
        super().__init__(data)

    @override
    def _init(self) -> None:
        """Keep `data` a dict; the base class would copy it into a DataFrame."""

    @property
    @override
    def nrows(self) -> int:
        return len(self.factors[0])

    def _encode_factor(self, index: int, _values: Any, reduced_rank: bool, **_: Any) -> Any:
        factor, label = self.factors[index], self.factor_labels[index]
        if isinstance(factor, CategoricalArray):
            names, coding = _get_coding(factor, reduced_rank)
            columns = coding.take(factor.codes, axis=1)
            if reduced_rank and (not factor.contrasts or factor.contrasts.has_reference):
                self.references[index] = factor.levels[coding.any(axis=0).argmin()]
        else:
            columns = np.atleast_2d(factor.T)
            names = [f"{label}[{k + 1}]" for k in range(len(columns))] if len(columns) > 1 else [label]
        start = len(self.column_labels)
        self.column_labels += names
        return FactorValues(dict(enumerate(columns, start)), format="{field}")

    @override
    def _get_scoped_terms(self, terms: Iterable[Term], ensure_full_rank: bool = True) -> Any:
        """Return each term with the products of factors that extend the column space as it does in R.

        R gives a factor contrasts if an earlier term contains the rest of its term, even among other
        numeric factors. So in age:bmi + age:sex the first sex has no slope, which formulaic would add.
        """
        scoped_terms, column_count, spans_intercept = [], 0, False
        earlier_terms: list[set[str]] = []
        spanned: set[Any] = set()
        for term in terms:
            aliases = {factor.expr for factor in term.factors}
            factors = [self.factor_cache[factor.expr] for factor in term.factors]
            categorical = [factor.expr for factor in factors if factor.metadata.spans_intercept]
            # Without an intercept, the first categorical factor keeps all its levels.
            with_contrasts = {
                alias
                for alias in (categorical if spans_intercept else categorical[1:])
                if any(aliases - {alias} <= earlier for earlier in earlier_terms)
            }
            new_products = [
                product
                for product in self._get_scoped_terms_spanned_by_evaled_factors(factors)
                if product not in spanned and with_contrasts <= {each.factor.expr for each in product.factors}
            ]
            products = self._simplify_scoped_terms(new_products)
            column_count += sum(
                math.prod(map(self._count_columns, each.factors)) for each in products if each.factors
            )
            scoped_terms.append((term, products))
            spanned.update(new_products)
            earlier_terms.append(aliases)
            spans_intercept = spans_intercept or bool(categorical) or aliases == {"1"}
        require_matrix_size(self.nrows, column_count)
        return scoped_terms

    def _count_columns(self, scoped_factor: Any) -> int:
        factor = self.factors[_get_factor_index(scoped_factor.factor)]
        if isinstance(factor, CategoricalArray):
            return len(factor.levels) - 1 if scoped_factor.reduced else len(factor.levels)
        return math.prod(factor.shape[1:])

    @override
    def _get_columns_for_term(self, factors: list[dict[str, Any]], spec: Any, scale: float = 1) -> Any:
        """Return a main effect's columns directly; the base class would copy each of them twice."""
        return factors[0] if len(factors) == 1 else super()._get_columns_for_term(factors, spec, scale)

    @override
    def _combine_columns(self, cols: Sequence[tuple[str, Any]], spec: Any, drop_rows: Any) -> Floats:
        return np.array([column for name, column in cols if name != "Intercept"]).T


@lru_cache(maxsize=256)
def _make_formula(terms: TermIndices, has_intercept: bool) -> SimpleFormula:
    intercept = [Term([Factor("1", eval_method="literal")])] if has_intercept else []
    products = (Term(Factor(f"f{index}", eval_method="lookup") for index in term) for term in terms)
    return SimpleFormula([*intercept, *products], _ordering="none")


def build_model_matrix(
    terms: TermIndices,
    has_intercept: bool,
    factors: Sequence[Floats | CategoricalArray],
    factor_labels: Sequence[str],
) -> ModelMatrix:
    """Return the matrix of one or more `terms`, whose `factors` have shape (rows,) or (rows, columns)."""
    materializer = _RMaterializer(factors, factor_labels)
    spec = ModelSpec(_make_formula(terms, has_intercept), output="numpy", na_action="ignore")
    with np.errstate(all="ignore"):
        matrix: Any = materializer.get_model_matrix(spec)
    term_columns = [
        [name for name in term.columns if name != "Intercept"]
        for term in matrix.model_spec.structure[1 if has_intercept else 0 :]
    ]
    labels, names = materializer.column_labels, itertools.chain.from_iterable(term_columns)
    column_names = tuple(":".join(labels[int(index)] for index in name.split(":")) for name in names)
    term_widths = list(map(len, term_columns))
    result = ModelMatrix(matrix.__wrapped__, column_names, term_widths, materializer.references)
    materializer.__dict__.clear()  # its reference cycles would keep the columns until the collector ran
    return result
