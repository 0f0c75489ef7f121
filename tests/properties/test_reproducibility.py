"""Pickling, update() and worker processes change no table and no summary, for every function and keyword."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest

import rocreg
from rocreg.inference import bootstrap, parallel
from tests.properties.analyses import FUNCTIONS, QUERIES_BY_NAME, simulate_study

pytestmark = pytest.mark.filterwarnings("ignore::rocreg.RocregWarning")
cutoff = 40  # A global with the name of the local that fit_model() passes to the formulas.
SURVEY = {"weights": "w", "cluster": "id", "survey_strata": "area"}
SHARED_OPTIONS = {"case": 1, "freq": "n", "missing": "raise", "seed": 3}
SURVIVAL = {"horizon": 4, "censored": 0, "controls": "event_free", "censoring": "age", "case": 1}
SURV = "Surv(time, event)"
VERIFIED = {"verification": "~ y + I(age > cutoff)", "subset": "age < cutoff + 12"}
CONTROL_MODELS = [
    {"support": "all", "direction": "lower", **SURVEY},
    {"control_model": "I(age > cutoff)", "placement": "stratified", **SHARED_OPTIONS},
    {"control_model": "age", "placement": "normal", "scale": "sex"},
]
CALLS = [
    ("roc", "D ~ y + I(z + (age > cutoff))", {"interval": "wald"}),
    ("roc", "D ~ y", {"by": "sex"}),
    *(("roc", "D ~ y", {"adjust": "age", **keywords}) for keywords in CONTROL_MODELS),
    *(("rocglm", "y ~ age", keywords) for keywords in CONTROL_MODELS),
    ("rocglm", "y ~ 1", {"link": "log", "slope": "I(age > cutoff)", "status": "D"}),
    ("rocglm", "y ~ C(site, Sum)", {"link": "logit", "baseline": "free", "grid": 5, "placement": "linear"}),
    ("rocglm", "y ~ square(age)", {"link": "cloglog", "fpr_range": (0, 0.6), "placement": "quantile"}),
    ("rocglm", "round(y) ~ age", {"baseline": ["1", "qnorm(t)"], "ties": "above", "placement": "ordinal"}),
    *(("aucreg", "y ~ age", keywords) for keywords in CONTROL_MODELS),
    ("aucreg", "y ~ I(age > cutoff)", {"link": "identity", "status": "D"}),
    ("aucreg", "y ~ age", {"link": "probit", "method": "pairs", "caliper": {"age": 5}}),
    ("aucreg", "y ~ sex", {"link": "identity", "method": "pairs"}),
    ("inducedroc", "y ~ I(age > cutoff)", {"status": "D", "direction": "lower", **SURVEY}),
    ("inducedroc", "y ~ ns(age, 2)", {"errors": "normal", "control_model": "age", **SHARED_OPTIONS}),
    ("inducedroc", "y ~ age", {"errors": "empirical", "scale": "sex"}),
    ("inducedroc", "y ~ age", {"transform": "boxcox"}),
    ("inducedroc", "y ~ age + sex", {"support": "all"}),
    ("correctedroc", "D ~ cbind(y, y2, y3)", SURVEY),
    ("correctedroc", "D ~ y", {"subject": "person", "transform": "identity"}),
    ("correctedroc", "D ~ I(y + (age > cutoff))", {"icc": 0.8, **SHARED_OPTIONS}),
    ("correctedroc", "D ~ y", {"theta": 0.2, "direction": "lower"}),
    ("correctedroc", "D ~ y", {"error_sd": 0.3}),
    ("maxauc", "D ~ z + y", {"anchor": "y", "effort": 2, "adjust": "I(age > cutoff)", **SHARED_OPTIONS}),
    ("maxauc", "D ~ y + z + sex", {"method": "logistic", **SURVEY}),
    ("maxauc", "D ~ y + z", {"method": "logistic", "fpr_max": 0.7, "tpr_min": 0.1, "steps": 2}),
    ("rocglm", "round(y) ~ sex", {"method": "ml"}),
    ("rocglm", "cbind(y, z) ~ marker", {}),
    *(
        call
        for status, keywords in ((SURV, SURVIVAL), ("verified", VERIFIED))
        for call in (
            ("roc", f"{status} ~ y + z", keywords),
            ("correctedroc", f"{status} ~ cbind(y, y2)", keywords | {"transform": "identity"}),
            ("maxauc", f"{status} ~ y + z", keywords | {"method": "logistic"}),
            *(
                (name, "y ~ sex", keywords | {"status": status})
                for name in ("rocglm", "aucreg", "inducedroc")
            ),
        )
    ),
]
QUERIES = QUERIES_BY_NAME | {name: (name, {}) for name in ("tidy", "odds_ratios", "summary", "methods_text")}
parametrize_calls = pytest.mark.parametrize(("function", "formula", "keywords"), CALLS)


def fit_model(function, formula, keywords, noise_sd=0, cutoff=55, square=lambda x: x**2):
    """`cutoff` and `square` are for the formulas, which read this scope."""
    data = simulate_study(7, 60, 90)
    data["y"] += np.random.default_rng(0).normal(0, noise_sd, len(data))
    data["person"] = data.sort_values("y2").groupby("D").cumcount() // 2 * 2 + data.D
    data["verified"] = data.D.where(data.index % 5 > 0)
    data["time"] = np.where(data.D, 1, 3) + data.index % 7 / 2
    data["event"] = np.where(data.index % 6 > 0, 2 - data.D, 0)
    return getattr(rocreg, function)(formula, data, **keywords, n_boot=20)


def collect_outputs(fit):
    """Return each query's table, text or error message."""
    outputs = {}
    for name, (method, keywords) in QUERIES.items():
        if hasattr(fit, method):
            try:
                output = getattr(fit, method)(**keywords)
            except rocreg.RocregError as error:
                output = error
            outputs[name] = output if isinstance(output, pd.DataFrame) else str(output)
    assert isinstance(outputs["auc"], pd.DataFrame) or "fpr_range" in outputs["auc"]
    return outputs


def assert_outputs_equal(actual, expected):
    assert actual.keys() == expected.keys()
    for name, output in expected.items():
        if isinstance(output, pd.DataFrame):
            pd.testing.assert_frame_equal(actual[name], output, rtol=1e-10, atol=1e-13, obj=name)
        else:
            assert actual[name] == output


def assert_reproducible(fit):
    unevaluated_pickle = pickle.dumps(fit)
    expected = collect_outputs(fit)
    for copy in (pickle.loads(unevaluated_pickle), pickle.loads(pickle.dumps(fit)), fit.update()):
        assert_outputs_equal(collect_outputs(copy), expected)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_calls_cover_every_keyword(function):
    covered = {keyword for name, _, keywords in CALLS if name == function for keyword in keywords}
    parameters = inspect.signature(getattr(rocreg, function)).parameters
    assert parameters.keys() - covered == {"formula", "data", "se", "n_boot", "n_jobs"}


@parametrize_calls
def test_pickle_and_update_reproduce_a_fit(function, formula, keywords):
    assert_reproducible(fit_model(function, formula, keywords))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_pickle_and_update_reproduce_a_pooled_fit(function):
    call = next(call for call in CALLS if call[0] == function and "cutoff" in str(call))
    assert_reproducible(rocreg.pool(fit_model(*call, noise_sd) for noise_sd in (0, 0.1)))


@parametrize_calls
def test_workers_reproduce_a_bootstrap(function, formula, keywords, monkeypatch):
    monkeypatch.setattr(parallel, "_MIN_PARALLEL_SECONDS", 0)  # start workers even for a short job
    monkeypatch.setattr(bootstrap, "_MAX_BATCH_SIZE", 7)
    serial, distributed = (
        collect_outputs(fit_model(function, formula, keywords | {"se": "bootstrap", "n_jobs": n_jobs}))
        for n_jobs in (1, 2)
    )
    assert_outputs_equal(distributed, serial)
