"""aucreg, with its formula and standard errors, compared with statsmodels on explicit pairs and sklearn."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

import rocreg
from tests.benchmarks.bench_rocglm import FORMULA, PEER, simulate_study
from tests.benchmarks.timing import BenchmarkRow, measure_interleaved


def build_pair_glm(data, caliper):
    columns = data[["D", "age", "sex", "score"]]
    pairs = columns[data.D == 1].merge(columns[data.D == 0], on="sex", suffixes=("", "_0"))
    pairs = pairs[(pairs.age - pairs.age_0).abs() <= caliper]
    design = np.column_stack([np.ones(len(pairs)), pairs.age, pairs.sex == "Male", pairs.age - pairs.age_0])
    response = (np.sign(pairs.score - pairs.score_0).to_numpy() + 1) / 2
    return len(pairs), lambda: sm.GLM(response, design, sm.families.Binomial()).fit()


def run_benchmarks():
    for row_count, caliper in ((740, np.inf), (2800, 1.2), (2400, np.inf), (7400, np.inf)):
        data = simulate_study(row_count, seed=row_count)
        pair_count, fit_peer = build_pair_glm(data, caliper)
        job, calipers = f"{pair_count:,} pairs", None
        if caliper < np.inf:
            job, calipers = f"{job} in a caliper", {"age": caliper}
        fit_pairs = partial(rocreg.aucreg, FORMULA, data, method="pairs", caliper=calipers)
        seconds, peer_seconds = measure_interleaved(fit_pairs, fit_peer, 7 if pair_count < 1e6 else 1)
        yield BenchmarkRow(job, seconds, PEER, peer_seconds, 5)
    data = simulate_study(1_000_000, seed=13)
    seconds, peer_seconds = measure_interleaved(
        partial(rocreg.aucreg, FORMULA, data), partial(roc_auc_score, data.D, data.score)
    )
    job = "Placements, 1,000,000 rows, default control model"
    yield BenchmarkRow(job, seconds, "roc_auc_score", peer_seconds, 1 / 3)
