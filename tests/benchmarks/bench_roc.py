"""roc, with its formula and intervals, compared with scikit-learn's AUC alone and R's pROC and fbroc."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import rocreg
from tests.benchmarks.timing import BenchmarkRow, measure_seconds

R_SCRIPT = """
if (!suppressMessages(require({package}, quietly = TRUE))) quit()
d <- read.csv(commandArgs(TRUE)[1])
cat(median(replicate({repeat_count}, system.time({call})[["elapsed"]])))
"""
PROC_CALL = 'ci.auc(roc(d$D, d$y0, levels = 0:1, direction = "<", quiet = TRUE){})'
FBROC_JOBS = (
    ("the AUC", "D ~ y0", lambda fit: fit.auc(), 'perf(boot.roc(d$y0, d$D == 1, n.boot = 2000), "auc")'),
    (
        "a sensitivity",
        "D ~ y0",
        lambda fit: fit.roc(0.1),
        'perf(boot.roc(d$y0, d$D == 1, n.boot = 2000), "tpr", fpr = 0.1)',
    ),
    (
        "a paired difference",
        "D ~ y0 + y1",
        lambda fit: fit.compare(),
        'perf(boot.paired.roc(d$y0, d$y1, d$D == 1, n.boot = 2000), "auc")',
    ),
)


def simulate_study(row_count, marker_count, seed):
    rng = np.random.default_rng(seed)
    status = (rng.random(row_count) < 0.3).astype(int)
    return pd.DataFrame(
        {"D": status} | {f"y{k}": rng.normal(size=row_count) + status for k in range(marker_count)}
    )


def measure_r_seconds(package, call, data, repeat_count=3):
    """Time `call` inside R, without starting it or reading `data`. Return None if `package` is absent."""
    with tempfile.TemporaryDirectory() as directory:
        script, data_path = Path(directory, "job.R"), Path(directory, "study.csv")
        script.write_text(R_SCRIPT.format(package=package, call=call, repeat_count=repeat_count))
        data.to_csv(data_path, index=False)
        output = subprocess.check_output(["Rscript", script, data_path], stderr=subprocess.DEVNULL)
    return float(output) if output else None


def measure_proc_seconds(data, arguments=""):
    return measure_r_seconds("pROC", PROC_CALL.format(arguments), data)


def run_bootstrap(formula, data, build_table):
    return build_table(rocreg.roc(formula, data, se="bootstrap", n_boot=2000))


def run_benchmarks():
    large, small, wide = (
        simulate_study(1_000_000, 1, seed=21),
        simulate_study(2800, 2, seed=22),
        simulate_study(1000, 1000, seed=23),
    )
    job = "AUC and its interval, 1,000,000 rows"
    seconds = measure_seconds(lambda: rocreg.roc("D ~ y0", large).auc())
    yield BenchmarkRow(
        job,
        seconds,
        "scikit-learn roc_auc_score",
        measure_seconds(lambda: roc_auc_score(large.D, large.y0)),
        2,
    )
    yield BenchmarkRow(job, seconds, "pROC roc + ci.auc", measure_proc_seconds(large), 5)

    seconds = measure_seconds(lambda: rocreg.roc("D ~ y0", small, se="bootstrap", n_boot=2000).auc())
    peer_seconds = measure_proc_seconds(small, ', method = "bootstrap", boot.n = 2000, progress = "none"')
    yield BenchmarkRow(
        "2,000 bootstrap replicates of the AUC, 2,800 rows", seconds, "pROC ci.auc", peer_seconds, 30
    )
    for quantity, formula, build_table, call in FBROC_JOBS:
        if peer_seconds := measure_r_seconds("fbroc", call, small, 15):
            seconds = measure_seconds(partial(run_bootstrap, formula, small, build_table))
            job = f"2,000 bootstrap replicates of {quantity}, 2,800 rows"
            yield BenchmarkRow(job, seconds, "fbroc", peer_seconds, 2)

    status, columns = wide.D.to_numpy(), [wide[name].to_numpy() for name in wide.columns[1:]]
    seconds = measure_seconds(lambda: rocreg.roc("D ~ .", wide).auc())
    peer_seconds = measure_seconds(lambda: [roc_auc_score(status, column) for column in columns])
    yield BenchmarkRow("1,000 markers on 1,000 rows", seconds, "A loop over roc_auc_score", peer_seconds, 5)
