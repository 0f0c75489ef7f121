"""inducedroc with intervals at 50 covariate values, compared with statsmodels' formula OLS."""

import numpy as np
import statsmodels.formula.api as smf

import rocreg
from tests.benchmarks.bench_rocglm import FORMULA, simulate_study
from tests.benchmarks.timing import BenchmarkRow, measure_seconds

AT = {"age": np.linspace(50, 75, 50), "sex": "Male"}
PEER = "statsmodels OLS"


def build_job(data, **keywords):
    def run_analysis():
        fit = rocreg.inducedroc(FORMULA, data, **keywords)
        return fit.auc(AT), fit.roc(0.1, AT), fit.threshold(0.1, AT)

    return run_analysis


def run_benchmarks():
    job = "Fit, then AUC, sensitivity and threshold at 50 ages"
    small, large = simulate_study(2800, seed=21), simulate_study(1_000_000, seed=22)
    ols_seconds = measure_seconds(lambda: smf.ols(FORMULA, small).fit())
    for keywords in ({}, {"errors": "normal"}, {"transform": "boxcox"}, {"errors": "empirical"}):
        options = "".join(f", `{key}={value!r}`" for key, value in keywords.items())
        yield BenchmarkRow(
            f"{job}, 2,800 rows{options}",
            measure_seconds(build_job(small, **keywords)),
            f"20 x {PEER}",
            20 * ols_seconds,
            1,
        )
    ols_seconds = measure_seconds(lambda: smf.ols(FORMULA, large).fit())
    yield BenchmarkRow(
        f"{job}, a million rows", measure_seconds(build_job(large)), f"20 x {PEER}", 20 * ols_seconds, 1
    )
