"""Tables of 100 plans, compared with a loop over pROC's closed-form `power.roc.test`."""

import subprocess
from functools import partial

import numpy as np

import rocreg
from rocreg.models.planning.engine import studies
from tests.benchmarks.timing import BenchmarkRow, measure_seconds

PROC_SCRIPT = """
suppressMessages(library(pROC))
job <- function() for (auc in seq({low}, {high}, length.out = 100)) power.roc.test(auc = auc, power = 0.9)
cat(median(replicate(5, system.time(for (k in 1:10) job())[["elapsed"]])) / 10)
"""


def plan_without_cache(aucs):
    studies.simulate_studies.cache_clear()
    rocreg.compute_sample_size(auc=aucs, power=0.9)


def run_benchmarks():
    for low, high, note in (0.55, 0.7, "large studies"), (0.8, 0.95, "small studies, simulated"):
        seconds = measure_seconds(partial(plan_without_cache, np.linspace(low, high, 100)))
        peer_seconds = float(
            subprocess.check_output(["Rscript", "-e", PROC_SCRIPT.format(low=low, high=high)])
        )
        job = f"100 sample sizes for AUCs from {low} to {high}"
        yield BenchmarkRow(job, seconds, "pROC power.roc.test", peer_seconds, 2, note=note)
