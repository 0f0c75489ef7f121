"""Matrices equal R's, which r_matrices.R stored, on the fitted rows and on new ones."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rocreg.formula import Table, parse_terms

R = json.loads(Path(__file__).with_name("r_matrices.json").read_text())
STUDY = pd.DataFrame(R["study"])
ROWS = np.arange(len(STUDY))


def fit_encoder(text, data=STUDY, counts=None):
    table = Table(data)
    return parse_terms(text, table, "the formula").fit_encoder(table, np.arange(len(data)), counts)


@pytest.mark.parametrize("text", R["formulas"])
def test_matrix_equals_that_of_r(text):
    expected = np.array(R["formulas"][text]["columns"]).T
    encoder, matrix = fit_encoder(text)
    assert matrix.flags.f_contiguous
    if len(expected) > len(STUDY):
        matrix = np.vstack([matrix, pickle.loads(pickle.dumps(encoder)).build_matrix(Table(R["new"]))])
    np.testing.assert_allclose(matrix, expected, rtol=1e-9, atol=1e-10)
    levels = [
        str(level) for group in encoder.levels.values() for level in group if not isinstance(level, bool)
    ]
    assert sorted(levels) == sorted(level.replace(" ", "") for level in R["formulas"][text]["levels"])


@pytest.mark.parametrize("text", R["formulas"])
def test_single_row_encoding_matches_fit(text):
    encoder, matrix = fit_encoder(text)
    np.testing.assert_allclose(encoder.build_matrix(Table(STUDY.iloc[[4]])), matrix[[4]], atol=1e-12)
    np.testing.assert_array_equal(fit_encoder(encoder.terms.text)[1], matrix)


@pytest.mark.parametrize(
    "text", [*R["formulas"], "cr(age, df=3, constraints='center')", "standardize(x)", "I(x - np.mean(x))"]
)
def test_counts_equal_repeated_rows(text):
    counts = 1 + ROWS**2 % 5
    _, from_counts = fit_encoder(text, counts=counts.astype(float))
    _, repeated = fit_encoder(text, STUDY.loc[ROWS.repeat(counts)])
    np.testing.assert_allclose(from_counts.repeat(counts, axis=0), repeated, atol=1e-11)
