"""Planned powers against closed forms, brute force and simulated studies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import rocreg
from rocreg import compute_power, compute_sample_size
from rocreg.models.planning.engine import studies
from rocreg.models.planning.engine.binormal import BinormalPopulation
from tests.studies import power as study

KINDS = [
    {"auc": 0.95, "null": 0.85},
    {"auc": 0.6, "null": 0.7, "alternative": "less", "sd_ratio": 2},
    {"auc": (0.9, 0.75), "correlation": 0.6},
    {"auc": (0.95, 0.8)},
    {"sensitivity": 0.8, "fpr": 0.2, "null": 0.6},
    {"auc": 0.8, "width": 0.15},
    {"sensitivity": 0.8, "fpr": 0.2, "width": 0.25},
]


def build_plan(**keywords):
    return study.PlanRow(compute_sample_size(**keywords).iloc[0])


def compute_delong_statistics(markers, case_count):
    """Return the first AUC minus any second, and the sums of squared and fourth-power deviations."""
    pairs = (markers[:, :case_count, None] > markers[:, None, case_count:]).astype(float)
    kernel = pairs[0] - pairs[1:].sum(axis=0)
    squares = np.concatenate(
        [
            (means - kernel.mean()) ** 2 / (len(means) * (len(means) - 1))
            for means in (kernel.mean(1), kernel.mean(0))
        ]
    )
    return kernel.mean(), squares.sum(), squares @ squares


@pytest.mark.parametrize("marker_count", [1, 2])
def test_statistics_from_ranks_equal_those_of_all_pairs(marker_count):
    markers = np.random.default_rng(1).normal(size=(marker_count, 5, 19)) + (np.arange(19) < 7)
    compute = [studies.compute_single_statistics, studies.compute_paired_statistics][marker_count - 1]
    expected = [compute_delong_statistics(markers[:, index], 7) for index in range(5)]
    assert_allclose(np.transpose(compute(list(markers.argsort(axis=2)), 7)), expected, rtol=1e-4, atol=1e-7)


def test_variance_at_chance_is_mann_and_whitneys():
    moments = BinormalPopulation((0.5,)).compute_moments(7, 12)
    assert moments.variance == pytest.approx((7 + 12 + 1) / (12 * 7 * 12), rel=1e-6)


@pytest.mark.parametrize(
    "population", [BinormalPopulation((0.85,), 1.5), BinormalPopulation((0.85, 0.7), 0.7, 0.6)]
)
def test_moments_agree_with_simulation(population):
    simulated = [studies.simulate_studies(population, 60, 120, stream) for stream in range(0, 16, 2)]
    value, variance, fourth_power_sum = np.hstack(simulated)
    moments, covariance = population.compute_moments(60, 120), np.cov(value, variance)
    assert value.mean() == pytest.approx(population.estimand, abs=0.001)
    assert moments.variance == pytest.approx(covariance[0, 0], rel=0.04)
    assert moments.expected_variance == pytest.approx(variance.mean(), rel=0.01)
    assert moments.covariance == pytest.approx(covariance[0, 1], rel=0.08)
    assert moments.variance_of_variance == pytest.approx(covariance[1, 1], rel=0.08)
    assert moments.fourth_power_sum == pytest.approx(fourth_power_sum.mean(), rel=0.08)
    assert moments.third_cumulant / moments.variance**1.5 == pytest.approx(stats.skew(value), abs=0.07)


def compute_placement_variance(auc):
    shift = np.sqrt(2) * stats.norm.ppf(auc)
    return integrate.quad(lambda z: stats.norm.cdf(z + shift) ** 2 * stats.norm.pdf(z), -9, 9)[0] - auc**2


def test_large_plans_equal_the_wald_formulas():
    factor = (stats.norm.ppf(0.975) + stats.norm.ppf(0.9)) ** 2 / 0.002**2
    variance = compute_placement_variance(0.8) * (1 + 1 / 3)
    large = {"power": 0.9, "ratio": 3}
    assert build_plan(auc=0.8, null=0.798, **large).n_cases == pytest.approx(factor * variance, rel=0.015)
    for correlation in (None, 0):
        plan = build_plan(auc=(0.8, 0.8), null=-0.002, correlation=correlation, **large)
        assert plan.n_cases == pytest.approx(2 * factor * variance, rel=0.015)
    expected = variance * (2 * stats.norm.ppf(0.975) / 0.005) ** 2
    assert build_plan(auc=0.8, width=0.005, ratio=3).n_cases == pytest.approx(expected, rel=0.002)
    slope = stats.norm.pdf(stats.norm.ppf(0.8)) / stats.norm.pdf(stats.norm.ppf(0.1)) / 2
    plan = build_plan(sensitivity=0.8, fpr=0.1, null=0.798, sd_ratio=2, **large)
    assert plan.n_cases == pytest.approx(factor * (0.8 * 0.2 + slope**2 * 0.1 * 0.9 / 3), rel=0.06)


@pytest.mark.parametrize("keywords", KINDS, ids=str)
def test_simulated_studies_have_the_planned_power(keywords):
    plan = build_plan(**keywords, ratio=2, power=0.8)
    study_count = 600 if plan.get("paired", True) and "fpr" not in plan else 200
    achieved = study.simulate_power(plan, study_count, np.random.default_rng(2))
    assert achieved == pytest.approx(plan.power, abs=3 * np.sqrt(0.16 / study_count))


@pytest.mark.parametrize("keywords", KINDS[:5], ids=str)
def test_the_study_uses_the_public_intervals(keywords):
    plan = build_plan(**keywords, ratio=2)
    markers = study.simulate_markers(plan, np.random.default_rng(3))
    assert_allclose(study.compute_limits(plan, markers), study.compute_limits_by_formula(plan, markers))


@pytest.mark.parametrize("keywords", KINDS, ids=str)
def test_sample_size_is_the_smallest_with_the_power(keywords):
    plan = build_plan(**keywords, ratio=3, power=0.85)
    below, at = compute_power(**keywords, ratio=3, n_cases=[plan.n_cases - 1, plan.n_cases]).power
    assert below < 0.85 <= at == plan.power


def test_power_at_the_null_is_alpha():
    table = compute_power(auc=0.7, null=0.7, n_cases=2000, alternative=["two-sided", "greater", "less"])
    assert_allclose(table.power, 0.05, atol=0.004)


def test_one_sided_plan_equals_the_two_sided_one_at_twice_alpha():
    one_sided = build_plan(auc=0.8, null=0.7, alternative="greater", alpha=0.025)
    assert one_sided.n_cases == build_plan(auc=0.8, null=0.7).n_cases


def test_design_effect_multiplies_the_size():
    single, triple = compute_sample_size(auc=0.8, null=0.7, design_effect=[1, 3]).n_cases
    assert 3 * (single - 1) < triple <= 3 * single


def test_a_null_beyond_the_limit_of_a_perfect_sample_has_no_power():
    perfect = rocreg.roc("D ~ y", {"D": [1] * 16 + [0] * 16, "y": range(32, 0, -1)})
    assert perfect.auc().conf_low[0] < 0.9
    assert compute_power(auc=0.99, null=0.9, n_cases=16, alternative="greater", alpha=0.025).power[0] < 0.001
