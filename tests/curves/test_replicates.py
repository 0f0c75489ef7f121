"""Vectorised bootstrap replicates, against the definitions applied to each replicate."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from rocreg import roc
from rocreg.curves.empirical import PooledSource


@pytest.mark.parametrize("value_count", [1, 3, 12, 1000])
@pytest.mark.parametrize("shift", [-0.5, 0, 0.3, 2])
def test_aucs_match_definition(value_count, shift):
    rng, is_case = np.random.default_rng(value_count), np.arange(30) < 12
    marker = np.floor((rng.random(30) + shift * is_case) * value_count)
    weights, pooled = rng.poisson(1, (40, 30)).astype(float), PooledSource.from_marker(marker, 12)
    for row, area in zip(weights, pooled.runs.compute_aucs(weights), strict=True):
        assert_allclose(area, roc_auc_score(is_case, marker, sample_weight=row), atol=1e-14)


def test_replicate_with_empty_group_is_nan():
    pooled, weights = (
        PooledSource.from_marker(np.array([3.0, 1, 2, 0]), 2),
        np.array([[0.0, 0, 1, 1], [1, 1, 0, 0]]),
    )
    assert np.isnan(pooled.runs.compute_aucs(weights)).all()


@pytest.mark.parametrize("shifts", [[1.2], [0, 3.5]], ids=["unique maximum", "plateau"])
def test_binned_youden_matches_unbinned_bootstrap(shifts):
    rng, is_case = np.random.default_rng(5), np.arange(20_000) < 6000
    marker, weights = (
        rng.normal(size=20_000) + is_case * rng.choice(shifts, 20_000),
        rng.uniform(1, 3, 20_000),
    )
    thresholds, descending = [], np.argsort(-marker)
    groups = np.array([is_case, ~is_case])[:, descending] * weights[descending]
    for _ in range(6000):  # the optimal thresholds are discrete, so their percentiles converge slowly
        cases, controls = groups * rng.poisson(1, 20_000)
        thresholds.append(
            marker[descending[np.cumsum(cases / cases.sum() - controls / controls.sum()).argmax()]]
        )
    data = pd.DataFrame({"D": is_case, "y": marker, "w": weights})
    actual = roc("D ~ y", data, weights="w", n_boot=6000).threshold(best="youden").iloc[0]
    assert_allclose(actual.std_error, np.std(thresholds), rtol=0.15)
    limits = np.quantile(thresholds, [0.025, 0.975])
    assert_allclose([actual.conf_low, actual.conf_high], limits, atol=0.5 * actual.std_error)
