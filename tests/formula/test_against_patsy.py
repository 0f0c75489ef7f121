"""Formulas in patsy's dialect give patsy's columns."""

import numpy as np
import pandas as pd
import patsy
import pytest

from rocreg.formula import Table, parse_terms

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": rng.lognormal(size=60),
        "z": rng.normal(size=60),
        "blood sugar": rng.normal(size=60),
        "a": np.resize(["p", "q", "r"], 60).astype(object),
        "b": rng.choice(["u", "v"], 60).astype(object),
        "k": rng.integers(1, 5, 60),
        "flag": rng.random(60) < 0.5,
    }
)
CUTOFF, KNOTS = 0.8, np.array([0.7, 1.4])


def double_values(values):
    return 2 * values


def sort_columns(matrix):
    return matrix[:, np.argsort(np.cos(np.arange(len(matrix))) @ matrix)]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "x + a",
            "0 + a + b",
            "a:b",
            "a:b - 1",
            "a*b*x",
            "a/b",
            "a/x",
            "(a + b)/x",
            "(a + b + x)**2",
            "x:a:b",
        ),
        *("x + x:a", "flag:x + flag", "a + b + a:b - a", "Q('blood sugar') * a", "np.log(Q('x'))", "C(k)"),
        *(
            "C(a, Treatment('q'))",
            "C(a, Treatment(reference='r')) * x",
            "C(a, Treatment(1))",
            "C(k, Treatment(3))",
        ),
        *("C(a, Sum)", "C(a, Sum) * C(b, Sum)", "0 + C(a, Sum)", "C(k, Poly)", "C(k, Helmert)", "C(k, Diff)"),
        *("0 + C(k, Poly)", "0 + C(k, Helmert)", "0 + C(k, Diff)", "C(a, Treatment)"),
        *("C(a, levels=['r', 'p', 'q'])", "C(x > 1)", "center(x) + standardize(z)", "standardize(x, ddof=1)"),
        *("standardize(x, center=False)", "bs(x, df=5)", "bs(x, 4, degree=2, include_intercept=True)"),
        *(
            "bs(x, knots=KNOTS, lower_bound=0, upper_bound=30)",
            "cr(x, df=4)",
            "cr(x, df=3, constraints='center')",
        ),
        *(
            "cc(z, df=4)",
            "cr(x, knots=KNOTS)",
            "np.log(x) + np.power(z, 2)",
            "I(x**2) + I(-x**2) + I(3 * k // 2)",
        ),
        *(
            "I((x > CUTOFF) & ~(z > 0))",
            "np.where(a == 'p', x, 0)",
            "double_values(x)",
            "I(x - x.mean()) + I(z / np.std(z))",
        ),
        *("a.isin(['p', 'q'])", "np.clip(x, 0.5, 2)", "I((x > 1).astype(int))", "np.digitize(x, KNOTS)"),
        "pd.cut(x, [0, 1, 100])",
    ],
)
def test_columns_equal_those_of_patsy(text):
    table = Table(DATA)
    encoder, matrix = parse_terms(text, table, "the formula").fit_encoder(table, np.arange(60))
    patsy_matrix = patsy.dmatrix(text, DATA)
    expected = np.asarray(patsy_matrix)[:, encoder.terms.has_intercept :]
    np.testing.assert_allclose(sort_columns(matrix), sort_columns(expected), atol=1e-10)
    np.testing.assert_allclose(encoder.build_matrix(Table(DATA.tail(2))), matrix[-2:], atol=1e-12)
