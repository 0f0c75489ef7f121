"""Thresholds in the units of the column behind a transformed marker."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rocreg

COLUMNS = ["estimate", "conf_low", "conf_high"]
ORIGINAL_COLUMNS = [f"original_{name}" for name in COLUMNS]
RNG = np.random.default_rng(3)
STATUS, AGE = np.arange(200) % 2, RNG.uniform(40, 80, 200)
DATA = pd.DataFrame({"D": STATUS, "age": AGE, "psa": np.exp(RNG.normal(STATUS + AGE / 60))})
MEAN, SD = DATA.psa.mean(), DATA.psa.std()


def compute_scalar_logs(values):
    """Raises ValueError outside its domain."""
    return np.array([math.log(value) for value in values])


def divide_by_maximum(values):
    return values / values.max()


INVERSES = {
    "log(psa)": ("higher", np.exp),
    "log10(psa + 1)": ("higher", lambda y: 10**y - 1),
    "sqrt(psa)": ("higher", np.square),
    "scale(psa)": ("higher", lambda y: MEAN + SD * y),
    "I(psa / mean(psa))": ("higher", lambda y: MEAN * y),
    "compute_scalar_logs(psa)": ("higher", np.exp),
    "I(-psa)": ("lower", np.negative),
    "I(1 / psa)": ("lower", np.reciprocal),
}


@pytest.mark.parametrize("marker", INVERSES)
def test_model_threshold_matches_the_known_inverse(marker):
    direction, invert = INVERSES[marker]
    table = rocreg.rocglm(f"{marker} ~ age", DATA, direction=direction).threshold([0.2, 0.5])
    expected = invert(table[COLUMNS].to_numpy())
    expected[:, 1:].sort()
    assert_allclose(table[ORIGINAL_COLUMNS], expected)
    assert set(table.get("original_direction", [])) == ({"higher"} if direction == "lower" else set())


@pytest.mark.parametrize("marker", INVERSES)
def test_empirical_threshold_is_exactly_that_of_the_column(marker):
    keywords = {"best": "youden"}
    expected = rocreg.roc("D ~ psa", DATA, n_boot=50).threshold(**keywords)
    actual = rocreg.roc(f"D ~ {marker}", DATA, direction=INVERSES[marker][0], n_boot=50).threshold(**keywords)
    assert_array_equal(actual[ORIGINAL_COLUMNS], expected[COLUMNS])


@pytest.mark.parametrize(
    ("marker", "direction", "lowest"),
    [
        ("log(psa)", "higher", 0),
        ("log(psa + 2)", "higher", -2),
        ("sqrt(psa)", "higher", 0),
        ("I(psa^2)", "higher", 0),
        ("I(1 / psa)", "lower", 0),
        ("I(-psa)", "lower", -np.inf),
        ("compute_scalar_logs(psa)", "higher", 0),
    ],
)
def test_infinite_limits_map_to_the_ends_of_the_monotone_range(marker, direction, lowest):
    table = rocreg.roc(f"D ~ {marker}", DATA, direction=direction).threshold([0.01, 0.99])
    assert_allclose([table.original_conf_high[0], table.original_conf_low[1]], [np.inf, lowest], atol=1e-12)


def test_floored_marker_gives_the_lowest_equivalent_value():
    row = rocreg.roc("D ~ floor(psa)", DATA).threshold(0.3).iloc[0]
    assert_array_equal(DATA.psa >= row.original_estimate, np.floor(DATA.psa) >= row.estimate)


@pytest.mark.parametrize(
    "marker",
    ["psa", "I(psa / age)", "abs(psa - 3)", "I(1 / (psa - 3))", "I(psa > 4)", "divide_by_maximum(psa)"],
)
def test_columns_are_absent_without_an_inverse(marker):
    assert "original_estimate" not in rocreg.roc(f"D ~ {marker}", DATA).threshold(0.3)


def test_columns_are_absent_once_the_function_has_changed():
    offsets = [0]

    def shift_values(values):
        return values + offsets[0]

    fit = rocreg.roc("D ~ shift_values(psa)", DATA)
    offsets[0] = 5
    assert "original_estimate" not in fit.threshold(0.3)


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda: rocreg.roc("D ~ log(psa)", DATA, adjust="~ age"),
        lambda: rocreg.roc("D ~ log(psa)", DATA.assign(old=AGE > 60), by="old"),
        lambda: rocreg.inducedroc("log(psa) ~ age", DATA),
        lambda: rocreg.correctedroc("D ~ log(psa)", DATA, icc=0.8),
        lambda: rocreg.pool([rocreg.roc("D ~ log(psa)", DATA.assign(psa=DATA.psa * k)) for k in (1, 1.1)]),
    ],
    ids=["adjusted", "subgroups", "inducedroc", "correctedroc", "pool"],
)
def test_every_result_inverts_the_logarithm(fit_model):
    fit = fit_model()
    table = fit.threshold(0.2)
    assert_allclose(table[ORIGINAL_COLUMNS], np.exp(table[COLUMNS]))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).threshold(0.2), table)


def test_pool_omits_the_columns_if_the_transform_differs_between_data_sets():
    fits = [rocreg.roc("D ~ scale(psa)", DATA.assign(psa=DATA.psa * k)) for k in (1, 1.1)]
    assert "original_estimate" not in rocreg.pool(fits).threshold(0.2)
