"""Convert formulas and tables to named model matrices, with R's semantics, on formulaic."""

from rocreg.formula.cleaning import widen_float32
from rocreg.formula.columns import Column, require_safe_magnitude, to_marker_values
from rocreg.formula.encoder import Encoder
from rocreg.formula.expression import (
    Expression,
    compile_function,
    make_column_expression,
    parse_status,
)
from rocreg.formula.syntax import is_survival_text
from rocreg.formula.table import Table
from rocreg.formula.terms import NO_TERMS, Formula, Terms, parse_formula, parse_terms

__all__ = [
    "NO_TERMS",
    "Column",
    "Encoder",
    "Expression",
    "Formula",
    "Table",
    "Terms",
    "compile_function",
    "is_survival_text",
    "make_column_expression",
    "parse_formula",
    "parse_status",
    "parse_terms",
    "require_safe_magnitude",
    "to_marker_values",
    "widen_float32",
]
