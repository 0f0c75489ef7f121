"""The variance of a difference in means under each design, against statsmodels and by hand."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import rocreg
from rocreg.errors import FitError
from rocreg.inference import EstimateWithCovariance, SurveyDesign, VarianceEstimator
from rocreg.numerics.estimate import Estimate

ROW_COUNT, CASE_COUNT = 120, 48
rng = np.random.default_rng(0)
Y, WEIGHTS, ONES = (
    rng.normal(size=ROW_COUNT) + np.repeat(rng.normal(size=ROW_COUNT // 4), 4),
    rng.uniform(0.5, 2, ROW_COUNT),
    np.ones(ROW_COUNT),
)
IS_CASE, CLUSTER = np.arange(ROW_COUNT) < CASE_COUNT, np.arange(ROW_COUNT) // 4


def estimate_mean_difference(weights, y=Y, is_case=IS_CASE):
    sign, total = np.where(is_case, 1, -1), np.where(is_case, weights[is_case].sum(), weights[~is_case].sum())
    mean = np.where(is_case, *(np.average(y[group], weights=weights[group]) for group in (is_case, ~is_case)))
    return Estimate(np.array([mean[0] - mean[-1]]), lambda: (sign * (y - mean) / total)[:, None])


def compute_std_error(design, **keywords):
    return VarianceEstimator(design, **keywords).estimate_variance(estimate_mean_difference).std_error[0]


def test_independent_rows_give_welch_standard_error():
    assert compute_std_error(SurveyDesign(CASE_COUNT, ONES, ONES)) == pytest.approx(
        np.hypot(stats.sem(Y[IS_CASE]), stats.sem(Y[~IS_CASE]))
    )


def test_weights_give_hc2():
    expected = sm.WLS(Y, sm.add_constant(IS_CASE * 1.0), WEIGHTS).fit(cov_type="HC2").bse[1]
    assert compute_std_error(SurveyDesign(CASE_COUNT, WEIGHTS, ONES)) == pytest.approx(expected)


def test_equal_clusters_give_standard_error_of_cluster_means():
    means = Y.reshape(-1, 4).mean(axis=1)
    assert compute_std_error(SurveyDesign(CASE_COUNT, ONES, ONES, CLUSTER)) == pytest.approx(
        np.hypot(stats.sem(means[:12]), stats.sem(means[12:]))
    )


def test_two_clusters_per_stratum_give_squared_differences():
    cluster = np.arange(ROW_COUNT) % 10
    design = SurveyDesign(CASE_COUNT, WEIGHTS, ONES, cluster, cluster // 2)
    totals = np.bincount(cluster, WEIGHTS * estimate_mean_difference(WEIGHTS).influence()[:, 0])
    assert compute_std_error(design) == pytest.approx(np.linalg.norm(totals[::2] - totals[1::2]))
    assert design.degrees_of_freedom == 5


@pytest.mark.parametrize("multiplier", [1, 30])
def test_counts_equal_repeated_rows(multiplier):
    counts = multiplier * (1 + np.arange(ROW_COUNT) % 3)
    y, is_case = np.repeat(Y, counts), np.repeat(IS_CASE, counts)
    counted = VarianceEstimator(SurveyDesign(CASE_COUNT, ONES, counts * 1.0)).estimate_variance(
        estimate_mean_difference
    )
    repeated = VarianceEstimator(
        SurveyDesign(is_case.sum(), np.ones(len(y)), np.ones(len(y)))
    ).estimate_variance(lambda w: estimate_mean_difference(w, y, is_case))
    assert_allclose(counted.compute_interval(0.05), repeated.compute_interval(0.05))


@pytest.mark.parametrize(
    "design",
    [
        SurveyDesign(CASE_COUNT, WEIGHTS, ONES),
        SurveyDesign(CASE_COUNT, ONES, 1.0 + np.arange(ROW_COUNT) % 3),
        SurveyDesign(CASE_COUNT, ONES, ONES, CLUSTER),
        SurveyDesign(CASE_COUNT, ONES, ONES, np.arange(ROW_COUNT) % 20),
        SurveyDesign(CASE_COUNT, WEIGHTS, ONES, np.arange(ROW_COUNT) % 10, np.arange(ROW_COUNT) % 10 // 2),
    ],
)
def test_bootstrap_matches_analytic_standard_error(design):
    assert compute_std_error(design, uses_bootstrap=True, n_boot=2000) == pytest.approx(
        compute_std_error(design), rel=0.06
    )


def test_bootstrap_depends_on_seed_and_not_on_n_jobs(screening, monkeypatch):
    monkeypatch.setattr("rocreg.inference.parallel._MIN_PARALLEL_SECONDS", 0)
    fits = [
        rocreg.aucreg("score ~ age", screening, se="bootstrap", n_boot=120, **k)
        for k in ({}, {"n_jobs": 2}, {"seed": 1})
    ]
    assert_allclose(fits[0].bse, fits[1].bse, rtol=1e-10)
    assert not np.allclose(fits[0].bse, fits[2].bse)


def test_failed_replicates_are_counted_then_rejected():
    def estimate_or_fail(required_count, weights):
        if not weights[:required_count].all():
            raise FitError
        return estimate_mean_difference(weights)

    estimator = VarianceEstimator(SurveyDesign(CASE_COUNT, ONES, ONES), uses_bootstrap=True, n_boot=200)
    with pytest.warns(rocreg.RocregWarning, match="could not be fitted"):
        assert 50 < estimator.estimate_variance(lambda w: estimate_or_fail(1, w)).failure_count < 100
    with pytest.raises(rocreg.RocregError, match="could not be fitted"):
        estimator.estimate_variance(lambda w: estimate_or_fail(5, w))


def test_joint_test_with_known_covariance_is_chi_squared():
    value, covariance = np.array([1.0, -2e-6]), np.array([[1, 3e-7], [3e-7, 1e-12]])
    test = EstimateWithCovariance.from_covariance(value, covariance).run_wald_test()
    assert test.p_value == pytest.approx(stats.chi2.sf(value @ np.linalg.solve(covariance, value), 2))


def test_concentrated_influence_reduces_degrees_of_freedom():
    deviations = np.random.default_rng(1).normal(size=(20_000, 2))
    deviations[5:, 1] = 0
    df = EstimateWithCovariance.from_units(np.zeros(2), deviations, np.ones(20_000), np.inf).df
    assert df[0] > 1000
    assert df[1] < 10


@pytest.mark.parametrize(
    ("transform_data", "keywords", "message"),
    [
        (
            lambda d: d.assign(w=d.Y3.where(d.index != 4)),
            {"weights": "w"},
            "missing values in 1 row, at index 4",
        ),
        (lambda d: d.assign(w=d.Y3.where(d.index != 4, -2)), {"weights": "w"}, r"negative values \(-2\)"),
        (lambda d: d, {"freq": "Y3"}, "weights="),
        (
            lambda d: d.assign(id=d.index % 9, s=d.index % 9 // 2),
            {"cluster": "id", "survey_strata": "s"},
            "one cluster in stratum 4",
        ),
        (lambda d: d.assign(id=d.index * (1 - d.D)), {"cluster": "id"}, "All the cases are in one cluster"),
        (lambda d: d.assign(age=d.age.where(d.index > 2)), {"missing": "raise"}, r"'age' \(3\)"),
    ],
)
def test_invalid_designs_are_rejected(screening, transform_data, keywords, message):
    with pytest.raises(rocreg.InputError, match=message):
        rocreg.rocglm("score ~ age", transform_data(screening), **keywords)
