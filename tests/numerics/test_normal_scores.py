"""Normal scores and the distribution of interval residuals, against SciPy and literal sums."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import special, stats

from rocreg.numerics.estimate import Estimate
from rocreg.numerics.interval_distribution import IntervalDistribution, pull_back_to_grid
from rocreg.numerics.normal_scores import NormalScores
from tests.reference_estimators import compute_finite_differences

RNG = np.random.default_rng(0)
LOWER = np.r_[-np.inf, RNG.normal(size=39)]
UPPER = np.r_[-1, LOWER[1:-1] + RNG.choice([0, 0.3, 1], 38), np.inf]
WEIGHTS = RNG.uniform(0.5, 2, 40)


def test_untied_scores_are_normal_quantiles_of_mid_ranks():
    marker = RNG.lognormal(size=50)
    scores = NormalScores.from_sample(marker, np.ones(50), np.ones(50))
    expected = special.ndtri((stats.rankdata(marker) - 0.5) / 50)
    assert_allclose(scores.compute_intervals(marker), [expected, expected])


def test_tied_value_has_rank_interval_and_its_mean_score():
    scores = NormalScores.from_sample(np.array([7.0, 3, 5]), np.array([1.0, 2, 7]), np.array([1.0, 2, 7]))
    limits = special.ndtri([[0, 0.2, 0.95], [0.2, 0.9, 0.95]])
    assert_allclose(scores.compute_intervals(np.array([3.0, 5, 7])), limits)
    assert_allclose(scores.scores[:2], stats.truncnorm.mean(*limits[:, :2]))


def test_marker_and_scores_are_inverses_under_extrapolation():
    scores = NormalScores.from_sample(RNG.lognormal(size=50), np.ones(50), np.ones(50))
    grid = np.linspace(-5, 5, 41)
    assert_allclose(scores.compute_scores(scores.compute_marker(grid)), grid, atol=1e-9)


def test_survival_is_a_mixture_of_truncated_logistics():
    queries, cdf = np.linspace(-3, 3, 193), stats.logistic(scale=np.sqrt(3) / np.pi).cdf
    start, end = cdf(LOWER - 1 / 256), cdf(UPPER + 1 / 256)
    expected = ((end - cdf(queries)[:, None]) / (end - start)).clip(0, 1) @ WEIGHTS / WEIGHTS.sum()
    assert_allclose(
        IntervalDistribution(LOWER, UPPER, WEIGHTS).compute_survival(queries), expected, atol=1e-7
    )


def test_quantiles_of_exact_residuals_are_interpolated_between_mid_ranks():
    points = np.array([-1.5, -0.2, 0.4, 2.0])
    distribution = IntervalDistribution(points, points, np.ones(4))
    assert_allclose(distribution.compute_upper_quantile(np.array([7, 5, 3, 1]) / 8), points, atol=1e-3)


def test_influence_matches_finite_differences():
    queries, gradient = RNG.normal(size=25), RNG.normal(size=(25, 2))

    def estimate_sums(weights):
        distribution = IntervalDistribution(LOWER, UPPER, weights)
        value = distribution.compute_survival(queries) @ gradient
        influence = distribution.build_influence(pull_back_to_grid(queries, gradient))[:]
        return Estimate(value, lambda: influence)

    expected = compute_finite_differences(estimate_sums, WEIGHTS, np.arange(40))
    assert_allclose(estimate_sums(WEIGHTS).influence(), expected, atol=1e-7)
