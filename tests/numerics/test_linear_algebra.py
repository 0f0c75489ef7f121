"""Blocked linear algebra against NumPy, on more rows than one block."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rocreg.numerics.arrays import CACHE_BLOCK_ROWS
from rocreg.numerics.linear_algebra import compute_gram_matrix, compute_row_leverage


@pytest.mark.parametrize("max_weight", [2, 5])
def test_gram_matrix_and_leverage_match_direct_formulas(max_weight):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(2 * CACHE_BLOCK_ROWS + 7, 3))
    weights = rng.uniform(2, max_weight, len(matrix))
    expected = matrix.T * weights @ matrix
    assert_allclose(compute_gram_matrix(matrix, weights), expected)
    assert_allclose(compute_gram_matrix(matrix, weights, matrix[:, :2]), expected[:, :2])
    assert_allclose(
        compute_row_leverage(matrix, weights), np.vecdot(matrix @ np.linalg.inv(expected), matrix)
    )
