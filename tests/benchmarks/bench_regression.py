"""Maximum likelihood and several markers in rocglm, each with its formula and standard errors."""

from functools import partial

import numpy as np
from statsmodels.miscmodels.ordinal_model import OrderedModel

import rocreg
from tests.benchmarks.bench_rocglm import simulate_study
from tests.benchmarks.timing import BenchmarkRow, measure_interleaved

# The peer has no slope parameter, so its model has one coefficient fewer.
PEER = "statsmodels OrderedModel"


def fit_ordered_model(ratings, design):
    return OrderedModel(ratings, design).fit(method="bfgs", disp=False).bse


def iterate_rating_rows():
    data = simulate_study(2000, seed=13)
    data["rating"] = np.digitize(data.score, [42, 50, 58, 66])
    status, covariates = data[["D"]].to_numpy(float), np.c_[(data.age - 60) / 10, data.sex == "Male"]
    jobs = {
        "": ("rating ~ 1", "~ 1", status),
        ", two covariates": (
            "rating ~ age + sex",
            "~ age + sex",
            np.c_[status, covariates, status * covariates],
        ),
    }
    for suffix, (formula, control_model, design) in jobs.items():
        value, peer_value = measure_interleaved(
            partial(rocreg.rocglm, formula, data, method="ml", control_model=control_model),
            partial(fit_ordered_model, data.rating.to_numpy(), design),
        )
        yield BenchmarkRow(f"Likelihood, 2,000 ratings{suffix}", value, PEER, peer_value, 5)


def simulate_untied_study(row_count):
    data = simulate_study(row_count, seed=14)
    return data.assign(score=data.score + np.random.default_rng(0).uniform(-0.05, 0.05, row_count))


def run_benchmarks():
    yield from iterate_rating_rows()
    fit = partial(rocreg.rocglm, "score ~ age + sex", method="ml", control_model="~ age + sex")
    value, small_value = measure_interleaved(
        partial(fit, simulate_untied_study(100_000)), partial(fit, simulate_untied_study(10_000)), 3
    )
    yield BenchmarkRow(
        "Likelihood, 100,000 distinct values", value, "10 x 10,000 values", 10 * small_value, 1 / 1.5
    )
    for row_count in (2800, 200_000):
        data = simulate_study(row_count, seed=15)
        value, single_value = measure_interleaved(
            partial(rocreg.rocglm, "cbind(score, Y1) ~ marker * (age + sex)", data),
            partial(rocreg.rocglm, "score ~ age + sex", data),
        )
        yield BenchmarkRow(f"Two markers, {row_count:,} rows", value, "One marker", single_value, 1 / 2.5)
