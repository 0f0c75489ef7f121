"""The bootstrap on integer counts: its draws, and the measures that take all replicates at once."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rocreg import roc
from rocreg.curves.empirical import PooledSource
from rocreg.inference.multinomial import fill_multinomial_counts


def draw_counts(row_count, column_count):
    counts = np.zeros((row_count, column_count), np.min_scalar_type(2 * row_count))
    fill_multinomial_counts(np.random.default_rng(row_count), row_count - 1, counts)
    return counts


@pytest.mark.parametrize("row_count", [2, 3, 10, 127, 1000])
def test_counts_are_multinomial(row_count):
    counts = draw_counts(row_count, 2_000_000 // (row_count + 20))
    assert (counts.sum(axis=0) == row_count - 1).all()
    # The sum of any rows is binomial, which tests the dependence between rows too.
    for size in (1, row_count // 2):
        distribution = stats.binom(row_count - 1, size / row_count)
        edges = np.unique(distribution.ppf([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]).clip(max=row_count - 2))
        for sums in (counts[:size].sum(axis=0), counts[-size:].sum(axis=0)):
            observed = np.bincount(edges.searchsorted(sums), minlength=len(edges) + 1)
            expected = np.diff(np.r_[0, distribution.cdf(edges), 1]) * len(sums)
            assert stats.chisquare(observed, expected).pvalue > 0.001
    assert_allclose(counts.var(), (1 - 1 / row_count) ** 2, rtol=0.01)


@pytest.mark.parametrize("value_count", [1, 3, 12, 1000])
@pytest.mark.parametrize("shift", [-2, 0, 0.3, 2])
@pytest.mark.parametrize(("dtype", "replicate_count"), [(float, 40), (np.uint8, 300)])
def test_measures_match_each_replicates_curve(value_count, shift, dtype, replicate_count):
    rng, is_case = np.random.default_rng(value_count), np.arange(30) < 12
    pooled = PooledSource.from_marker(np.floor((rng.random(30) + shift * is_case) * value_count), 12)
    weights, rates = rng.poisson(1, (replicate_count, 30)).astype(dtype), np.arange(21) / 20
    weights = weights * rng.random(30) if dtype is float else weights
    actual = np.hstack(
        [
            pooled.runs.compute_aucs(weights),
            pooled.runs.compute_tprs(rates, weights),
            pooled.runs.compute_fprs(rates, weights),
        ]
    )
    for row, values in zip(weights[:40].astype(float), actual, strict=False):
        curve = pooled.build_curve(row)
        expected = np.r_[
            np.trapezoid(*curve.vertices[::-1]), curve.compute_tpr(rates), curve.compute_fpr(rates)
        ]
        assert_allclose(values, expected, atol=1e-9)


def test_rates_of_replicate_with_empty_group_are_nan():
    runs = PooledSource.from_marker(np.array([3.0, 1, 2, 0]), 2).runs
    weights, rates = np.array([[0.0, 0, 1, 1], [1, 1, 0, 0]]), np.array([0, 0.5, 1])
    assert np.isnan([runs.compute_tprs(rates, weights), runs.compute_fprs(rates, weights)]).all()


def test_errors_match_the_bootstrap_of_row_weights():
    rng, is_case = np.random.default_rng(0), np.arange(300) < 100
    first, second = rng.normal(size=(2, 300)) + is_case
    data = pd.DataFrame({"D": is_case, "a": first, "b": (first + second).round(), "id": np.arange(300)})
    data.loc[::7, "b"] = np.nan

    def compute_errors(**keywords):
        fit = roc("D ~ a + b", data, se="bootstrap", n_boot=6000, **keywords)
        return np.concatenate(
            [table.std_error for table in (fit.auc(), fit.roc(0.1), fit.roc(tpr=0.8), fit.compare())]
        )

    assert_allclose(compute_errors(), compute_errors(cluster="id"), rtol=0.05)
