"""Seeded properties of every model's confidence limits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rocreg

LIMITS = ["conf_low", "conf_high"]
RATES = np.r_[0.0003, 0.004, np.linspace(0.007, 0.993, 58), 0.998, 0.9999]
AT = {"at": {"x": [-1.0, 0.8]}}
MODELS = {
    "pooled": (rocreg.roc, "D ~ y", {}, {}),
    "ratings": (rocreg.roc, "D ~ round(y)", {}, {}),
    "clustered": (rocreg.roc, "D ~ y", {"cluster": "id", "weights": "w"}, {}),
    "adjusted": (rocreg.roc, "D ~ y", {"adjust": "~ x", "cluster": "id"}, {}),
    "stratified": (rocreg.roc, "D ~ y", {"adjust": "~ factor(g)", "placement": "stratified"}, {}),
    "rocglm": (rocreg.rocglm, "y ~ x", {}, AT),
    "rocglm with a slope": (rocreg.rocglm, "y ~ x", {"slope": "~ x", "link": "logit"}, AT),
    "inducedroc": (rocreg.inducedroc, "y ~ x", {}, AT),
    "inducedroc, normal": (rocreg.inducedroc, "y ~ x", {"errors": "normal"}, AT),
    "inducedroc, empirical": (rocreg.inducedroc, "y ~ x", {"errors": "empirical"}, AT),
    "correctedroc": (rocreg.correctedroc, "D ~ cbind(y, y2)", {}, {}),
    "maxauc": (rocreg.maxauc, "D ~ y + x", {}, {}),
}


def simulate_study(seed, row_count=90):
    rng, index = np.random.default_rng(seed), np.arange(row_count)
    status, x = index < row_count // 3, rng.uniform(-1.5, 1.5, row_count)
    latent = rng.normal(1.2 * status + 0.4 * x, 1 + 0.5 * status)
    y, y2 = latent + rng.normal(0, 0.4, (2, row_count))
    columns = {"D": status, "y": y, "y2": y2, "x": x, "g": index % 3, "id": index // 2}
    return pd.DataFrame(columns | {"w": rng.uniform(1, 3, row_count)})


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MODELS)
def test_limits_are_monotone_and_contain_the_estimate(name, seed):
    function, formula, keywords, query = MODELS[name]
    fit = function(formula, simulate_study(seed), **keywords)
    for axis in ("fpr", "tpr"):
        table = fit.roc(**{axis: RATES}, **query)
        low, estimate, high = (
            table[column].to_numpy().reshape(-1, len(RATES))
            for column in ("conf_low", "estimate", "conf_high")
        )
        assert np.diff([low, estimate, high]).min() >= -1e-9
        assert (low <= estimate).all()
        assert (estimate <= high).all()
        single = fit.roc(**{axis: RATES[9]}, **query)
        assert_allclose(single[LIMITS], table[LIMITS][9 :: len(RATES)], atol=1e-8)


@pytest.mark.parametrize("band", ["pointwise", "simultaneous"])
@pytest.mark.parametrize("name", ["adjusted", "rocglm with a slope", "inducedroc, empirical"])
def test_plotted_bands_are_monotone(name, band):
    function, formula, keywords, query = MODELS[name]
    axes = function(formula, simulate_study(0), **keywords).plot(band=band, **query)
    assert axes.collections
    for polygon in axes.collections:
        limits = pd.DataFrame(polygon.get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
        assert limits.diff().min().min() >= -1e-9
