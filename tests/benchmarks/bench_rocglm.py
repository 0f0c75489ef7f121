"""rocglm, with its formula and standard errors, compared with statsmodels' GLM on a prebuilt long table."""

import compileall
import subprocess
import sys
from functools import partial

import numpy as np
import statsmodels.api as sm
from scipy import special

import rocreg
from tests.benchmarks.timing import BenchmarkRow, measure_interleaved, measure_peak_megabytes

FORMULA = "score ~ age + sex"
PEER = "statsmodels GLM"


def simulate_study(row_count, seed):
    """A quarter are cases; ages are continuous, so no two rows share their covariates."""
    data = rocreg.datasets.screening(row_count // 4, row_count - row_count // 4, seed=seed)
    return data.assign(age=data.age + np.random.default_rng(seed).random(row_count))


def build_long_table_glm(data):
    t, placements = np.arange(1, 51) / 51, rocreg.rocglm(FORMULA, data).placements
    cases = data.loc[placements.index]
    responses = (placements.to_numpy()[:, None] <= t).ravel().astype(float)
    covariates = np.repeat(np.column_stack([cases.age, cases.sex == "Male"]), len(t), axis=0)
    design = np.column_stack([np.ones(len(responses)), np.tile(special.ndtri(t), len(cases)), covariates])
    return lambda: sm.GLM(responses, design, sm.families.Binomial(sm.families.links.Probit())).fit()


def measure_import_seconds(statement):
    code = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def run_benchmarks():
    small, large = simulate_study(2800, seed=11), simulate_study(200_000, seed=12)
    small_fit, large_fit = build_long_table_glm(small), build_long_table_glm(large)
    value, peer_value = measure_interleaved(partial(rocreg.rocglm, FORMULA, small), small_fit)
    yield BenchmarkRow("Fit, 2,800 rows", value, PEER, peer_value, 3)
    value, peer_value = measure_interleaved(partial(rocreg.rocglm, FORMULA, large), large_fit, 3)
    yield BenchmarkRow("Fit, 200,000 rows", value, PEER, peer_value, 40)
    value = measure_peak_megabytes(lambda: rocreg.rocglm(FORMULA, large))
    yield BenchmarkRow("Peak memory, 200,000 rows", value, PEER, measure_peak_megabytes(large_fit), 10, "MB")
    million = simulate_study(1_000_000, seed=13)
    value = measure_peak_megabytes(lambda: str(rocreg.rocglm(FORMULA, million)))
    job = "Peak memory of the fit and its summary, 1,000,000 rows"
    yield BenchmarkRow(job, value, "the limit", 250, 1, "MB")
    for n_jobs, cores, target in ((None, "1 core", None), (2, "2 cores", 40)):
        value, peer_value = measure_interleaved(
            partial(rocreg.rocglm, FORMULA, small, se="bootstrap", n_jobs=n_jobs), small_fit
        )
        job = f"1,000 bootstrap replicates, 2,800 rows, {cores}"
        yield BenchmarkRow(job, value, f"1,000 x {PEER}", 1000 * peer_value, target)
    compileall.compile_dir(rocreg.__path__[0], quiet=1)  # as pip does on installing
    statements = "import formulaic", "import rocreg", "from rocreg import rocglm"
    peer_value, *import_times = np.median(
        [[measure_import_seconds(statement) for statement in statements] for _ in range(9)], axis=0
    )
    for statement, seconds in zip(statements[1:], import_times, strict=True):
        yield BenchmarkRow(f"`{statement}`", seconds, "`import formulaic`", peer_value, 1 / 1.3)
