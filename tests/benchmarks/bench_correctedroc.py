"""correctedroc with its interval, compared with the variance components from statsmodels and from pandas."""

import statsmodels.formula.api as smf

import rocreg
from tests.benchmarks.timing import BenchmarkRow, measure_seconds


def time_correctedroc(data, transform=None):
    return measure_seconds(
        lambda: rocreg.correctedroc("D ~ y", data, subject="id", transform=transform).auc()
    )


def fit_mixed_models(data):
    return [smf.mixedlm("y ~ 1", group, groups="id").fit() for _, group in data.groupby("D")]


def run_benchmarks():
    small = rocreg.datasets.replicates(300, 700, long=True, seed=31)
    peer_seconds = measure_seconds(lambda: fit_mixed_models(small))
    yield BenchmarkRow(
        "Corrected AUC, 2,800 rows",
        time_correctedroc(small),
        "statsmodels MixedLM in each group",
        peer_seconds,
        2,
    )
    large = rocreg.datasets.replicates(107_000, 250_000, long=True, seed=32)
    peer_seconds = measure_seconds(lambda: large.groupby(["D", "id"]).y.agg(["size", "mean", "var"]))
    yield BenchmarkRow(
        "Corrected AUC, a million rows",
        time_correctedroc(large),
        "pandas groupby: subjects' moments only",
        peer_seconds,
    )
    identity_seconds = time_correctedroc(large, "identity")
    yield BenchmarkRow('The same with `transform="identity"`', identity_seconds, "The same", peer_seconds)
