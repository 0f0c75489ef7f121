"""For any formula and table, the result is a finite matrix or an InputError."""

import contextlib
import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rocreg.errors import InputError
from rocreg.formula import Table, compile_function, make_column_expression, parse_formula, to_marker_values
from rocreg.formula.binding import FUNCTIONS

pytestmark = pytest.mark.filterwarnings("ignore::rocreg.errors.RocregWarning")
seeded_settings = settings(max_examples=300, derandomize=True, deadline=None, database=None)
ROWS = np.arange(12)
DATA = pd.DataFrame(
    {"y": np.cos(ROWS), "t": 1.0 + ROWS, "k": ROWS % 3, "g": list("abc") * 4, "b": ROWS % 4 == 0}
).assign(o=lambda d: pd.Categorical(d.g, ordered=True))

CALLS = st.sampled_from(
    [*(name for name in FUNCTIONS if name[0].isalpha()), "np.log", "np.mean", "np.where", "t.clip", "Q"]
)
OPERATORS = st.sampled_from(["+", "-", "*", "/", ":", "^", "%in%", "==", ">", "&", "|"])
COLUMNS = st.sampled_from(list("tkgbo"))
ATOMS = COLUMNS | st.sampled_from(
    ["0", "1", "2", "-1", "0.5", "1e308", "'a'", "TRUE", "NA", "NULL", "c(1, 5)", "Sum", "np", "."]
)
KEYWORDS = st.sampled_from(["", "", "", "df=", "levels=", "labels=", "knots=", "x="])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("({} {} {})".format, inner, OPERATORS, inner)
        | st.builds("{}({})".format, CALLS, inner)
        | st.builds("{}({}, {}{})".format, CALLS, COLUMNS | inner, KEYWORDS, inner)
    ),
    max_leaves=5,
)
RANDOM_TOKENS = st.lists(
    ATOMS | OPERATORS | st.sampled_from(list("()[],~`'=")) | st.text(max_size=2), max_size=7
).map(" ".join)
CELLS = [
    st.floats(),
    st.integers(),
    st.booleans(),
    st.text(max_size=3),
    st.sampled_from(["a", "A", " a", "b", "", "1", "2", "1,5", "NA", "True"]),
    st.sampled_from([pd.NA, pd.NaT, datetime.date(2020, 1, 1), b"x", (1, 2), [1], 1j, 10**400]),
]
VALUES = st.sampled_from([*CELLS, st.one_of(CELLS)]).flatmap(
    lambda cell: st.lists(cell | st.none(), min_size=4, max_size=4)
)


def fit_formula(text, data):
    table = Table(data)
    formula = parse_formula(text, table)
    rows = np.arange(table.row_count)
    for name in (*formula.response.variables, *formula.terms.variables):
        rows = rows[~table.get_missing_mask(name)[rows]]
    assert np.isfinite(to_marker_values(formula.response.evaluate_column(table, rows), "y")).all()
    return table, rows, *formula.terms.fit_encoder(table, rows)


def check_formula(text, data):
    try:
        table, rows, encoder, matrix = fit_formula(text, data)
    except InputError:
        return None
    assert matrix.shape == (len(rows), len(encoder.column_names))
    assert np.isfinite(matrix).all()
    encoder = pickle.loads(pickle.dumps(encoder))
    np.testing.assert_allclose(encoder.build_matrix(table, rows[:1]), matrix[:1], atol=1e-9)
    assert parse_formula(f"y ~ {encoder.terms.text}", table).terms.text == encoder.terms.text
    return encoder


@seeded_settings
@given(EXPRESSIONS | RANDOM_TOKENS)
def test_arbitrary_formulas(code):
    for text in (f"y ~ {code}", f"y ~ g * I({code})", f"{code} ~ 1"):
        check_formula(text, DATA)
    with contextlib.suppress(InputError):
        assert compile_function(code, "t")(np.full((2, 1), 0.5)).shape == (2, 1)


@seeded_settings
@given(
    st.text(max_size=4),
    VALUES,
    VALUES,
    st.sampled_from(["{}", "factor({})", "as.numeric({})", "ns({}, 2)", "."]),
)
def test_arbitrary_tables(name, values, new, pattern):
    encoder = check_formula(
        "y ~ " + pattern.format(make_column_expression(name).formula_text), {name: values, "y": [1, 2, 3, 4]}
    )
    with contextlib.suppress(InputError):
        codes, labels = Table({name: values}).read_codes(name, "cluster=")
        assert set(codes) - {-1} == set(range(len(labels)))
    with contextlib.suppress(InputError):
        assert encoder is None or np.isfinite(encoder.build_matrix(Table({name: new}))).all()
