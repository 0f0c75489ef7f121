"""Matrices that are computed in blocks of rows, and the fits that use them on large samples."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rocreg
from rocreg.inference import EstimateWithCovariance
from rocreg.numerics import lazy_matrix
from rocreg.numerics.lazy_matrix import LazyMatrix, scale_rows, select_rows, stack_columns, stack_rows

ARRAY = np.random.default_rng(0).standard_t(3, size=(20_000, 3))
LAZY = LazyMatrix(ARRAY.shape, ARRAY.__getitem__)


@pytest.mark.parametrize("rows", [slice(None), slice(5, 9), slice(100, 19_000), slice(15_000, None)])
def test_operations_match_numpy(rows, monkeypatch):
    monkeypatch.setattr(lazy_matrix, "MAX_STORED_ROWS", 10)
    assert_array_equal(select_rows(LAZY, slice(7, None))[rows], ARRAY[7:][rows])
    assert_array_equal(stack_rows(ARRAY[:9000], LAZY)[rows], np.vstack([ARRAY[:9000], ARRAY])[rows])
    assert_array_equal(stack_columns(LAZY, -ARRAY)[rows], np.hstack([ARRAY, -ARRAY])[rows])
    assert_array_equal(scale_rows(LAZY, ARRAY[:, 0])[rows], (ARRAY * ARRAY[:, :1])[rows])


def test_products_match_numpy():
    assert_allclose(ARRAY.T @ LAZY, ARRAY.T @ ARRAY)
    assert_allclose(LAZY @ ARRAY[0], ARRAY @ ARRAY[0])


def test_one_pass_keeps_the_influential_units():
    deviations = np.random.default_rng(1).standard_t(2.5, size=(300_000, 3))
    lazy = LazyMatrix(deviations.shape, deviations.__getitem__)
    estimates = EstimateWithCovariance.from_units(np.zeros(3), lazy, np.ones(300_000), np.inf)
    leverage = np.square(np.linalg.qr(deviations)[0]).sum(axis=1)
    assert_array_equal(estimates.deviations[:-3], deviations[leverage > 3 / 1000])
    assert_allclose(estimates.covariance, deviations.T @ deviations)


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        ("score ~ age + sex", {}),
        ("round(score) ~ age + sex", {"weights": "w"}),
        ("score ~ age", {"cluster": "id", "placement": "linear"}),
    ],
)
def test_lazy_fit_equals_stored_fit(formula, keywords, monkeypatch):
    data = rocreg.datasets.screening(1500, 9000, seed=3)
    data = data.assign(w=1 + data.index % 3, id=data.index // 2)

    def summarize_fit(fit):
        return np.r_[fit.params, fit.bse, fit.auc().std_error, fit.checks().statistic]

    expected = summarize_fit(rocreg.rocglm(formula, data, **keywords))
    monkeypatch.setattr(lazy_matrix, "MAX_STORED_ROWS", 100)
    fit = pickle.loads(pickle.dumps(rocreg.rocglm(formula, data, **keywords)))
    assert isinstance(fit._control.model.profile.lazy_location, LazyMatrix)
    assert_allclose(summarize_fit(fit), expected, rtol=1e-6)
