"""`null=` and `alternative=`: each p-value is the level at which the interval reaches the null value."""

from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import rocreg
from rocreg import InputError, aucreg, correctedroc, inducedroc, pool, roc, rocglm
from rocreg.inference.inversion import MIN_P_VALUE, invert_interval
from tests.reporting.imputation import simulate_imputations

IMPUTED = simulate_imputations(0, m=2, n=150)
DATA = IMPUTED[0].assign(id=lambda data: np.arange(len(data)) % 25, w=lambda data: 1 + data.g)
AT = {"x": [-0.5, 1]}
MODELS = {
    "roc": (lambda: roc("D ~ y + z", DATA), {}),
    "wald": (lambda: roc("D ~ y + z", DATA, interval="wald"), {}),
    "clusters": (lambda: roc("D ~ y + z", DATA, cluster="id", weights="w"), {}),
    "bootstrap": (lambda: roc("D ~ y + z", DATA, se="bootstrap", n_boot=20), {}),
    "strata": (lambda: roc("D ~ y + z", DATA, adjust="~ I(x > 0)"), {}),
    "rocglm": (lambda: rocglm("y ~ x", DATA), {"at": AT}),
    "aucreg": (lambda: aucreg("y ~ x", DATA), {"at": AT}),
    "inducedroc": (lambda: inducedroc("y ~ x", DATA), {"at": AT}),
    "correctedroc": (lambda: correctedroc("D ~ y", DATA, icc=0.7), {"replicates": [1, np.inf]}),
    "pool": (lambda: pool(roc("D ~ y + z", data) for data in IMPUTED), {}),
}
QUERIES = [
    ("auc", {}),
    ("compare", {}),
    ("roc", {"fpr": [0.1, 0.3]}),
    ("roc", {"tpr": 0.8}),
    ("pauc", {"fpr": (0, 0.3), "scale": "mcclish"}),
    ("compare", {"fpr": (0, 0.3)}),
]


@cache
def fit_model(name):
    return MODELS[name][0]()


@pytest.mark.parametrize(
    ("model", "method", "keywords"),
    [
        (model, *query)
        for model in MODELS
        for query in QUERIES
        if not (model == "aucreg" and query[1])
        and not (model == "pool" and query[1].get("fpr") == [0.1, 0.3])
    ],
    ids=str,
)
def test_p_value_is_the_level_of_the_limit(model, method, keywords):
    query = partial(getattr(fit_model(model), method), **MODELS[model][1], **keywords)
    expected = query(alpha=0.2)
    two_sided = query(null=expected.conf_low.iloc[-1])
    assert_allclose(two_sided.p_value.iloc[-1], 0.2, atol=1e-6)
    less = query(null=expected.conf_high[0], alternative="less", alpha=0.1)
    assert_allclose(less.p_value[0], 0.1, atol=1e-6)
    assert_allclose(less.conf_high, expected.conf_high)
    assert (less.conf_low < expected.conf_low).all()


@pytest.mark.parametrize("model", [name for name in MODELS if name != "pool"])
def test_default_comparison_equals_the_inverted_interval(model):
    compare = partial(fit_model(model).compare, **MODELS[model][1])
    assert_allclose(compare(null=1e-13).p_value, compare().p_value, rtol=1e-5)


def test_inversion_reproduces_the_t_test():
    value, df = np.array([-2.5, 0, 0.01, 1, 9, 1e60, np.nan]), 7

    def compute_interval(alpha):
        return value + np.outer([1, -1], stats.t.ppf(alpha / 2, df))

    expected = np.maximum(2 * stats.t.sf(np.abs(value), df), MIN_P_VALUE)
    assert_allclose(invert_interval(compute_interval, value, 0), expected, rtol=1e-6)


def test_wald_tests_match_the_normal_distribution():
    fit = fit_model("wald")
    auc, difference = fit.auc(), fit.compare()
    z = (auc.estimate - 0.7) / auc.std_error
    assert_allclose(fit.auc(null=0.7, alternative="greater").p_value, special.ndtr(-z), atol=1e-8)
    assert_allclose(fit.auc(null=0.7, alternative="less").p_value, special.ndtr(z), atol=1e-8)
    z = (difference.estimate + 0.05) / difference.std_error
    assert_allclose(fit.compare(null=-0.05, alternative="greater").p_value, special.ndtr(-z), rtol=1e-6)
    z = difference.estimate / difference.std_error
    assert_allclose(fit.compare(alternative="less").p_value, special.ndtr(z))


@pytest.mark.parametrize("model", ["roc", "pool"])
def test_one_sided_intervals_extend_to_the_bound(model):
    fit = fit_model(model)
    assert fit.auc(alternative="greater").conf_high.tolist() == [1, 1]
    assert "p_value" not in fit.auc(alternative="greater")
    assert_allclose(fit.pauc((0, 0.2), alternative="greater").conf_high, 0.2)
    assert_allclose(fit.compare(fpr=(0, 0.2), alternative="less").conf_low, -0.2)
    table = fit.compare(alternative="greater", alpha=0.5)
    assert_allclose(table.conf_low, table.estimate, atol=1e-6)
    assert_allclose(table.p_value, fit.compare().p_value / 2, rtol=0.2)


def test_a_perfect_marker_has_a_positive_p_value():
    # Wilson's limit for 2 * 10 trials without a failure is 0.8 at z**2 = 20 * 0.2 / 0.8.
    fit = roc("D ~ a + b", {"D": [0] * 10 + [1] * 10, "a": range(20), "b": [0] * 20})
    assert_allclose(fit.auc(null=0.8).p_value[0], 2 * special.ndtr(-np.sqrt(5)), rtol=1e-6)
    p_value = fit.compare().p_value[0]
    assert_allclose(fit.compare(alpha=p_value).conf_low, 0, atol=1e-6)


@pytest.mark.parametrize("model", ["roc", "pool"])
@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda fit: fit.auc(null=70), "between 0 and 1"),
        (lambda fit: fit.auc(null=np.nan), "between 0 and 1"),
        (lambda fit: fit.auc(null=[0.5, 0.6]), "one number"),
        (lambda fit: fit.auc(null=0.5, alternative="larger"), "'greater'"),
        (lambda fit: fit.pauc((0, 0.2), null=0.5), "between 0 and 0.2"),
        (lambda fit: fit.compare(null=-5), "between -1 and 1"),
    ],
)
def test_invalid_hypotheses_are_rejected(model, query, message):
    with pytest.raises(InputError, match=message):
        query(fit_model(model))


def test_pooled_tests_have_a_size_limit():
    with pytest.raises(rocreg.InputError, match="at most 50"):
        fit_model("pool").roc(null=0.5)
