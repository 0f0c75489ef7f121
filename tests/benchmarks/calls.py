"""Time every public call and option against its job's default fit.

python -m tests.benchmarks.calls [JOB ...] [--publish]
"""

import argparse
import re
import subprocess
import sys
import time
import warnings
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import pyplot

import rocreg
from tests.benchmarks.jobs import DEFAULT_CALLS, build_namespace
from tests.benchmarks.timing import format_number, format_quantity, measure_seconds
from tests.publish import format_markdown_table, publish_section

ROW_COUNTS = (1000, 100_000)
AT = pd.DataFrame({"age": np.linspace(31, 79, 1000), "sex": "M"})
JOBS = DEFAULT_CALLS | {
    "pool": 'pool([rocglm("y ~ age + sex", df.assign(y=df[y])) for y in ("y1", "y2", "y3")])'
}
WEIGHTS_CALL = 'fit.update(cluster="id", weights="w")'
DESIGN_CALLS = [WEIGHTS_CALL, 'fit.update(se="bootstrap", n_boot=100).auc()']
SURVIVAL_CALL = 'fit.update(status="Surv(years, event)", horizon=5)'
TIED_BEST_CALL = 'fit.update("D ~ rating", adjust="~ age + sex").threshold(best="youden")'
RESTRICTED_SUMMARY_CALL = "str(fit.update(fpr_max=0.2))"
COMBINATION_BOOTSTRAP_CALL = 'fit.update(se="bootstrap", n_boot=100).tidy()'
# Each refits a model in every replicate, which takes minutes on the larger study.
SMALL_STUDY_CALLS = {TIED_BEST_CALL, RESTRICTED_SUMMARY_CALL, COMBINATION_BOOTSTRAP_CALL}
CURVE_CALLS = [
    "fit.auc(at)",
    "fit.roc(0.1, at)",
    "fit.pauc((0, 0.2), at)",
    "fit.threshold(0.1, at)",
    'fit.threshold(best="youden")',
    'fit.threshold(best="youden", at=at)',
    'fit.plot_threshold("age", fpr=0.1)',
]
BAND_CALL = 'fit.plot(band="simultaneous")'
CALLS = {
    "roc": [
        "fit.compare()",
        "fit.pauc((0, 0.2))",
        "fit.roc([0.1, 0.2])",
        "fit.threshold(0.1)",
        'fit.threshold(best="youden")',
        'fit.threshold(best="cost", cost_ratio=4, prevalence=0.1)',
        "fit.auc(null=0.7)",
        "fit.roc(0.1, null=0.3)",
        'fit.accuracy({"y1": 15})',
        'fit.accuracy({"y1": [10, 15, 20]}, prevalence="sample")',
        'fit.accuracy({"y1": [12 + k / 20 for k in range(100)]})',
        'str(table(fit, cutoffs={"y1": [13, 14, 15, 16]}, prevalence="sample"))',
        'fit.compare(cutoff={"y1": 15, "y2": 15})',
        BAND_CALL,
        'fit.update(by="sex").auc()',
        'fit.update(subset="age >= 50").auc()',
        'fit.update("verified ~ .", verification="~ y1 + age").auc()',
        'fit.update(adjust="~ age + sex").auc()',
        'fit.update(adjust="~ age + sex").roc()',
        'fit.update(adjust="~ age + sex").threshold(best="youden")',
        TIED_BEST_CALL,
        "compute_sample_size(pilot=fit, null=0.05, power=0.9)",
        *DESIGN_CALLS,
    ],
    "cohort": [
        "fit.compare()",
        "fit.estimate_concordance()",
        "fit.plot_auc()",
        'fit.threshold(best="youden")',
        'fit.update(censoring="~ 1")',
        'fit.update(adjust="~ age + sex")',
        *DESIGN_CALLS,
    ],
    "rocglm": [
        *CURVE_CALLS,
        BAND_CALL,
        "fit.plot_diagnostics()",
        'fit.update(slope="~ age")',
        'fit.update(baseline="free")',
        'fit.update(link="cloglog")',
        'fit.update(placement="ordinal")',
        'fit.update(placement="quantile")',
        'fit.update("exp(1.5 * y1) ~ .")',
        'fit.update("rating ~ .")',
        'fit.update("censored ~ .")',
        'fit.update(method="ml")',
        'fit.update("rating ~ .", method="ml")',
        'fit.update("cbind(y1, y2) ~ marker * age + sex")',
        SURVIVAL_CALL,
        *DESIGN_CALLS,
    ],
    "aucreg": ["fit.auc(at)", 'fit.update(method="pairs", caliper={"age": 0.05})', *DESIGN_CALLS],
    "inducedroc": [
        *CURVE_CALLS,
        BAND_CALL,
        'fit.update(errors="empirical").auc(at)',
        'fit.update(scale="~ age")',
        'fit.update(transform="boxcox")',
        SURVIVAL_CALL,
        *DESIGN_CALLS,
    ],
    "correctedroc": ["fit.threshold(0.1)", BAND_CALL, *DESIGN_CALLS],
    "maxauc": [
        "fit.tidy()",
        "fit.auc()",
        'fit.pauc((0, 0.2), basis="validated")',
        'fit.compare(fit.update(". ~ y1"))',
        "fit.predict(df)",
        "fit.evaluate(df).auc()",
        "fit.threshold(0.1)",
        "fit.plot_profile()",
        'fit.update(". ~ . + age")',
        'fit.update(method="logistic").odds_ratios()',
        "fit.update(fpr_max=0.2)",
        RESTRICTED_SUMMARY_CALL,
        'fit.update(adjust="~ sex")',
        WEIGHTS_CALL,
        COMBINATION_BOOTSTRAP_CALL,
    ],
    "pool": ["fit.auc()", "fit.auc(null=0.75)", "fit.threshold(0.1)"],
}


def measure_first_call(default_call, call, namespace):
    """Return the median time of `call`, on a new fit in each repeat so that no cached value is reused."""
    times, deadline = [], time.perf_counter() + 0.6
    while not times or (len(times) < 5 and time.perf_counter() < deadline):
        scope = namespace | {"fit": eval(default_call, namespace)}
        start = time.perf_counter()
        eval(call, scope)
        for number in pyplot.get_fignums():
            pyplot.figure(number).canvas.draw()
        times.append(time.perf_counter() - start)
        pyplot.close("all")
    return sorted(times)[(len(times) - 1) // 2]


def measure_cold_start(default_call):
    code = (
        "from tests.benchmarks.jobs import simulate_study; "
        f"from rocreg import {', '.join(set(re.findall(r'(\w+)\(', default_call)) & set(rocreg.__all__))}; "
        f"df = simulate_study(1000); str({default_call})"
    )
    return measure_seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True), max_repeats=3)


def format_call_time(default_call, call, namespace, fit_seconds):
    if call in SMALL_STUDY_CALLS and len(namespace["df"]) > ROW_COUNTS[0]:
        return ""
    seconds = measure_first_call(default_call, call, namespace)
    return f"{format_quantity(seconds, 's')} ({format_number(seconds / fit_seconds)}x)"


def run_benchmarks(name):
    default_call = JOBS[name]
    scopes = [build_namespace(row_count) | {"at": AT} for row_count in ROW_COUNTS]
    # roc computes on first use, so its default job includes the AUCs.
    job = f"{default_call}.auc()" if default_call.startswith("roc(") else default_call
    fit_times = [measure_seconds(lambda namespace=namespace: eval(job, namespace), 1) for namespace in scopes]
    yield [f"**`{job}`**", *(format_quantity(seconds, "s") for seconds in fit_times)]
    for call in ["str(fit)", "fit.plot()", *CALLS[name]]:
        yield [
            f"`{call}`",
            *map(partial(format_call_time, default_call, call), scopes, fit_times, strict=True),
        ]
    cold_start = format_quantity(measure_cold_start(default_call), "s")
    yield ["A new Python process, to the printed summary", cold_start, ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), metavar="JOB")
    parser.add_argument("--publish", action="store_true", help="write the table into performance.md")
    arguments = parser.parse_args()
    matplotlib.use("Agg")
    warnings.simplefilter("ignore", rocreg.RocregWarning)
    table = []
    for row in (row for name in arguments.jobs for row in run_benchmarks(name)):
        print(*row, sep=" | ", flush=True)
        table.append(row)
    if arguments.publish:
        header = ["Call", *(f"{row_count:,} rows" for row_count in ROW_COUNTS)]
        publish_section("performance.md", "calls", format_markdown_table(header, table))
