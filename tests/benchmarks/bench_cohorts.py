"""Time-dependent AUCs and Uno's concordance, with standard errors, beside riskRegression and survival."""

from functools import partial

import numpy as np
import pandas as pd

import rocreg
from tests.benchmarks.bench_roc import measure_r_seconds
from tests.benchmarks.timing import BenchmarkRow, measure_seconds

FORMULA, HORIZONS = "Surv(time, event) ~ y", [0.5, 1, 2]
SCORE = (
    'Score(list(d$y), Hist(time, event) ~ 1, d, times = c(0.5, 1, 2), metrics = "auc", null.model = FALSE)'
)
CONCORDANCE = 'concordance(Surv(time, event) ~ y, d, reverse = TRUE, timewt = "n/G2", ymax = 2)'
CENSORING_MODELS = {"Kaplan-Meier": "~ 1", "Cox": None}


def simulate_cohort(row_count, seed):
    rng = np.random.default_rng(seed)
    marker = rng.normal(size=row_count)
    event_time, censoring_time = rng.exponential([3 * np.exp(-0.8 * marker), 4 * np.exp(-0.3 * marker)])
    time = np.minimum(event_time, censoring_time)
    return pd.DataFrame({"time": time, "event": (event_time <= censoring_time).astype(int), "y": marker})


def compute_aucs(data, censoring):
    return rocreg.roc(FORMULA, data, horizon=HORIZONS, censoring=censoring).auc()


def compute_concordance(data, censoring):
    return rocreg.roc(FORMULA, data, horizon=2, censoring=censoring).estimate_concordance()


def run_benchmarks():
    for row_count, targets, repeat_count in ((2000, (3, 3), 15), (200_000, (8, 3), 3)):
        data = simulate_cohort(row_count, seed=31)
        peer_seconds = measure_r_seconds(
            "riskRegression", f"{{library(survival); {SCORE}}}", data, repeat_count
        )
        for (name, censoring), target in zip(CENSORING_MODELS.items(), targets, strict=True):
            job = f"AUCs at three horizons, {name} weights, {row_count:,} rows"
            seconds = measure_seconds(partial(compute_aucs, data, censoring))
            yield BenchmarkRow(job, seconds, "riskRegression Score, Kaplan-Meier", peer_seconds, target)
    peer_seconds = measure_r_seconds("survival", CONCORDANCE, data)
    for name, censoring in CENSORING_MODELS.items():
        job = f"Fit and concordance, {name} weights, {len(data):,} rows"
        seconds = measure_seconds(partial(compute_concordance, data, censoring))
        yield BenchmarkRow(job, seconds, "survival concordance, Kaplan-Meier", peer_seconds, 2)
