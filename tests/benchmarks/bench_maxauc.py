"""maxauc, with its formula, compared with differential evolution on scikit-learn's AUC."""

import time

import numpy as np
from scipy.optimize import differential_evolution
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.metrics import roc_auc_score

import rocreg
from tests.benchmarks.timing import BenchmarkRow, measure_interleaved, measure_peak_megabytes, measure_seconds

PEER = "differential evolution"


def simulate_markers(row_count, marker_count, seed):
    """Correlated markers, of which the second is skewed and the third recorded in whole numbers."""
    rng, status = np.random.default_rng(seed), np.arange(row_count) < 0.4 * row_count
    shifts = 0.9 / np.sqrt(np.arange(1, marker_count + 1))
    markers = (
        rng.normal(size=(row_count, marker_count))
        + 0.6 * rng.normal(size=(row_count, 1))
        + np.outer(status, shifts)
    )
    markers[:, 1] = np.exp(0.6 * markers[:, 1])
    markers[:, 2:3] = np.rint(3 * markers[:, 2:3])
    return markers, status


def iterate_studies():
    tumours, diabetes = load_breast_cancer(), load_diabetes()
    yield "breast cancer, 569 rows", tumours.data[:, [1, 4, 5, 8, 9, 11, 14]], tumours.target == 0
    yield "diabetes, 442 rows", diabetes.data[:, [2, 3, 6, 0, 1, 4, 9]], diabetes.target > 140
    yield "simulated, 500 rows", *simulate_markers(500, 7, seed=21)


def fit_maxauc(markers, status, **keywords):
    data = {"D": status} | {f"Y{k}": column for k, column in enumerate(markers.T)}
    return rocreg.maxauc("D ~ .", data, **keywords)


def measure_fit_and_summary(markers, status):
    """Return the time of a fit, and the further time of its summary."""
    start, result = time.perf_counter(), fit_maxauc(markers, status)
    fit_seconds = time.perf_counter() - start
    str(result)
    return fit_seconds, time.perf_counter() - start - fit_seconds


def run_differential_evolution(markers, status):
    """Return the peer's time and AUC, on standardised `markers` and with `polish=False`."""
    standardized, start = markers / markers.std(axis=0), time.perf_counter()
    optimum = differential_evolution(
        lambda b: -roc_auc_score(status, standardized @ b),
        [(-1, 1)] * markers.shape[1],
        tol=1e-4,
        seed=0,
        polish=False,
    )
    return time.perf_counter() - start, -optimum.fun


def compare_with_peer(name, markers, status):
    (peer_seconds, peer_auc), result = (
        run_differential_evolution(markers, status),
        fit_maxauc(markers, status),
    )
    assert result.apparent_auc >= peer_auc - 1e-12, f"{name}: the peer found a larger AUC"
    certificate = ", proved," if result.certified else ""
    note = f"AUC {result.apparent_auc:.5f}{certificate} against {peer_auc:.5f}"
    job = f"{markers.shape[1]} markers, {name}"
    yield BenchmarkRow(
        job, measure_seconds(lambda: fit_maxauc(markers, status)), PEER, peer_seconds, 10, note=note
    )
    if markers.shape[1] == 3:
        for label, keywords, target in (("", {}, 5), (", `fpr_max=0.2`", {"fpr_max": 0.2}, 1)):
            seconds = measure_seconds(lambda: str(fit_maxauc(markers, status, **keywords)), 3)  # noqa: B023
            yield BenchmarkRow(f"Fit and summary, {job}{label}", seconds, PEER, peer_seconds, target)


def run_benchmarks():
    for name, markers, status in iterate_studies():
        for marker_count in (2, 3, 7):
            yield from compare_with_peer(name, markers[:, :marker_count], status)
    small, large = simulate_markers(10_000, 2, seed=22), simulate_markers(100_000, 2, seed=23)
    assert fit_maxauc(*large).certified
    job = "2 markers, 100,000 rows, proved"
    large_seconds, small_seconds = measure_interleaved(lambda: fit_maxauc(*large), lambda: fit_maxauc(*small))
    yield BenchmarkRow(job, large_seconds, "30 x rocreg on 10,000 rows", 30 * small_seconds, 1)
    fit_seconds, summary_seconds = measure_fit_and_summary(*large)
    yield BenchmarkRow(f"Summary, {job}", summary_seconds, "1.5 x the plain fit", 1.5 * fit_seconds, 1)
    yield BenchmarkRow(
        f"Peak memory, {job}", measure_peak_megabytes(lambda: fit_maxauc(*large)), "the limit", 1000, 1, "MB"
    )
    markers, status = simulate_markers(100_000, 10, seed=24)
    generation_seconds = 150 * measure_seconds(lambda: roc_auc_score(status, markers @ np.ones(10)))
    yield BenchmarkRow(
        "10 markers, 100,000 rows",
        measure_seconds(lambda: fit_maxauc(markers, status)),
        f"one generation of {PEER}",
        generation_seconds,
    )
