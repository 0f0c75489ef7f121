"""Best cut-offs on an adjusted curve, compared with refitting the curve in each bootstrap replicate."""

import rocreg
from rocreg import datasets
from tests.benchmarks.timing import BenchmarkRow, measure_seconds


def run_benchmarks():
    data = datasets.screening(1600, 9400)

    def fit_curve(**keywords):
        return rocreg.roc("D ~ score", data, adjust="~ age + sex", **keywords)

    fit = fit_curve()
    refit_seconds = measure_seconds(lambda: fit_curve(se="bootstrap").auc())
    for best in ("youden", "closest"):
        job = f'`threshold(best="{best}")` on an adjusted curve, 11,000 rows'
        seconds = measure_seconds(lambda best=best: fit.threshold(best=best))
        yield BenchmarkRow(job, seconds, "1,000 refits, by `se='bootstrap'`", refit_seconds, 5)
    yield BenchmarkRow(job, seconds, "The fit and its AUC", measure_seconds(lambda: fit_curve().auc()))
