"""The order and numbering of levels. Expected values are R's, in an English locale."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from rocreg.errors import InputError
from rocreg.formula import Table, parse_formula, parse_terms, to_marker_values

GRADES = pd.Categorical(["low", "high", "top"], ["low", "medium", "high", "top"], ordered=True)


def fit_encoder(text, values):
    table = Table({"x": values})
    return parse_terms(text, table, "the formula").fit_encoder(table, np.arange(len(values)))


def get_marker_ranks(text, values):
    table = Table({"x": values})
    response = parse_formula(f"{text} ~ 1", table).response
    return to_marker_values(response.evaluate_column(table, np.arange(len(values))), text)


@pytest.mark.parametrize(
    "levels", [["<40", "40-59", "60+"], ["-", "+", "++"], ["<=5", ">5"], ["(1", "[1", "≥60", "0", "1-2", "a"]]
)
@pytest.mark.parametrize("storage", [list, lambda values: pl.Series(values, dtype=pl.Categorical)])
def test_symbols_sort_before_digits(levels, storage):
    encoder, _ = fit_encoder("factor(x)", storage(levels[::-1]))
    assert list(encoder.levels["factor(x)"]) == levels


def test_unused_levels_are_numbered():
    encoder, matrix = fit_encoder("as.numeric(x) + as.numeric(factor(x)) + I(x >= 'medium')", GRADES)
    assert_array_equal(matrix.T, [[1, 3, 4], [1, 2, 3], [0, 1, 1]])
    assert_array_equal(fit_encoder("as.integer(x)", GRADES)[0].build_matrix(Table({"x": ["medium"]})), [[2]])
    for text in (
        "relevel(x, ref=3)",
        "C(x, base=3)",
        "C(x, contr.treatment(4, base=3))",
        "C(x, Treatment(2))",
    ):
        encoder, matrix = fit_encoder(text, GRADES)
        assert (encoder.reference_levels, matrix.shape) == ({text: "high"}, (3, 2))
    with pytest.raises(InputError, match="'medium' is not among the levels in the rows used"):
        fit_encoder("relevel(x, ref=2)", GRADES)


@pytest.mark.parametrize(
    "levels", [["1", "2", "10"], ["-2", "-1", "0"], ["5-9", "10-14"], ["T2", "T10"], ["1:20", "1:160"]]
)
@pytest.mark.parametrize("storage", [list, pd.Categorical])
def test_alphabetical_order_of_numbers_is_rejected(levels, storage):
    for text in ("ordered(x)", "as.ordered(x)", "factor(x, ordered=TRUE)"):
        with pytest.raises(InputError, match=r"alphabetical order.*levels="):
            get_marker_ranks(text, storage(levels))
    assert_array_equal(get_marker_ranks(f"ordered(x, levels={levels})", storage(levels))[:2], [1, 2])


def test_ordered_dtype_of_alphabetically_sorted_numbers_is_rejected():
    with pytest.raises(InputError, match="'10' is below '2'"):
        get_marker_ranks("x", pd.Categorical(["1", "2", "10"], ordered=True))


@pytest.mark.parametrize("levels", [["1", "2", "3"], ["A1", "A2", "B1"], ["-", "+", "++"], ["<10", "10-20"]])
def test_unambiguous_text_order_is_accepted(levels):
    assert_array_equal(get_marker_ranks("ordered(x)", levels[::-1]), np.arange(len(levels), 0, -1))
