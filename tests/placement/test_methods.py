"""Control models against statsmodels, linear programming and finite differences."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special
from statsmodels.miscmodels.ordinal_model import OrderedModel

from rocreg.numerics.distribution import EmpiricalDistribution, Ranking
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.links import LINKS
from rocreg.numerics.location_scale import fit_location_scale
from rocreg.numerics.quantile_regression import fit_quantiles
from rocreg.placement.methods import ControlSample, CovariateProfile, fit_control_model
from tests.reference_estimators import compute_finite_differences

ROW_COUNT = 160
rng = np.random.default_rng(1)
DESIGN = np.column_stack([np.ones(ROW_COUNT), rng.uniform(-1, 1, ROW_COUNT), rng.integers(2, size=ROW_COUNT)])
MARKER = DESIGN @ [0, 0.8, 0.4] + rng.normal(size=ROW_COUNT) * np.exp(0.3 * DESIGN[:, 1])
WEIGHTS = rng.uniform(0.5, 2, ROW_COUNT)


def test_survival_limits_match_manual_calculation():
    ranking = Ranking.from_values(np.array([3.0, 1, 2, 2, 9]), np.array([0, 0, 0, 0, 1]), 2)
    position = ranking.locate_values(np.array([2.0, 0, 4, 4]), np.array([0, 0, 0, 1]))
    lo, hi = EmpiricalDistribution(ranking, np.array([1.0, 2, 3, 4, 5])).compute_survival_limits(position)
    assert_allclose(lo, [0.1, 1, 0, 1])
    assert_allclose(hi, [0.8, 1, 0, 1])


@pytest.mark.parametrize("link", LINKS)
def test_link_scores_are_derivatives_of_log_likelihood(link):
    link, step = LINKS[link], 1e-4
    eta = link.forward(np.array([0.02, 0.3, 0.9]))
    for score, probability in (
        (link.compute_success_score, link.inverse),
        (link.compute_failure_score, lambda x: 1 - link.inverse(x)),
    ):
        up, center, down = (np.log(probability(eta + offset)) for offset in (step, 0, -step))
        assert_allclose(score(eta)[0], (up - down) / (2 * step), rtol=1e-4)
        assert_allclose(score(eta)[1], (2 * center - up - down) / step**2, rtol=1e-3, atol=1e-6)


def test_quantile_regression_solves_its_linear_programme():
    levels = np.array([0.05, 0.5, 0.8])
    for level, fitted in zip(levels, fit_quantiles(MARKER, DESIGN, WEIGHTS, levels), strict=True):
        cost = np.r_[0, 0, 0, level * WEIGHTS, (1 - level) * WEIGHTS]
        equations, bounds = (
            np.hstack([DESIGN, np.eye(ROW_COUNT), -np.eye(ROW_COUNT)]),
            [(None, None)] * 3 + [(0, None)] * 2 * ROW_COUNT,
        )
        assert_allclose(
            fitted, optimize.linprog(cost, A_eq=equations, b_eq=MARKER, bounds=bounds).x[:3], atol=1e-4
        )


def test_quantile_regression_is_invariant_to_row_replication():
    levels, copies = np.array([0.05, 0.5, 0.8]), np.repeat(np.arange(ROW_COUNT), 50)
    replicated = fit_quantiles(MARKER[copies], DESIGN[copies], WEIGHTS[copies], levels)
    assert_allclose(replicated, fit_quantiles(MARKER, DESIGN, WEIGHTS, levels), atol=1e-4)


@pytest.mark.parametrize("n", [400, 4000])
def test_quantile_regression_minimizes_loss_on_skewed_response(n):
    rng, levels = np.random.default_rng(4), np.array([0.01, 0.3, 0.5, 0.9, 0.99])
    design = np.column_stack([np.ones(n), rng.normal(size=n)])
    response = np.exp(3 * (0.5 * design[:, 1] + rng.normal(size=n)))
    for level, fitted in zip(levels, fit_quantiles(response, design, np.ones(n), levels), strict=True):
        dual = optimize.linprog(-response, A_eq=design.T, b_eq=[0, 0], bounds=(level - 1, level))
        residuals = response - design @ fitted
        assert residuals @ (level - (residuals < 0)) == pytest.approx(-dual.fun, rel=1e-6)


def test_quantile_regression_converges_without_mehrotras_steps(monkeypatch):
    levels = np.array([0.05, 0.5, 0.8])
    expected = fit_quantiles(MARKER, DESIGN, WEIGHTS, levels)
    monkeypatch.setattr("rocreg.numerics.quantile_regression._MEHROTRA_ITERATIONS", 3)
    assert_allclose(fit_quantiles(MARKER, DESIGN, WEIGHTS, levels), expected, atol=1e-4)


def test_quantile_placements_invert_thresholds_beyond_outermost_levels():
    controls = ControlSample(
        "quantile", np.exp(2 * MARKER), CovariateProfile.from_arrays(ROW_COUNT, DESIGN), np.ones(ROW_COUNT)
    )
    reference, fpr = fit_control_model(controls, WEIGHTS), np.array([0.001, 0.01, 0.4, 0.999])
    profile = controls.profile[:4]
    assert_allclose(
        reference.compute_placement_values(reference.compute_threshold(fpr, profile), profile).lo, fpr
    )


def test_scale_model_is_a_gamma_regression_of_absolute_residuals():
    fit = fit_location_scale(MARKER, DESIGN, DESIGN, WEIGHTS, np.ones(ROW_COUNT))
    mean = sm.WLS(MARKER, DESIGN, WEIGHTS).fit()
    gamma = sm.GLM(
        np.abs(mean.resid), DESIGN, sm.families.Gamma(sm.families.links.Log()), var_weights=WEIGHTS
    )
    assert_allclose(fit.mean, mean.params)
    assert_allclose(fit.log_sd[1:], gamma.fit(tol=1e-12).params[1:], atol=1e-5)
    assert np.average(fit.standardized_residuals**2, weights=WEIGHTS) == pytest.approx(
        (ROW_COUNT - 3) / ROW_COUNT
    )


def test_ordinal_placements_are_those_of_an_ordered_probit():
    rating = np.digitize(MARKER, [-0.7, 0.1, 0.9]).astype(float)
    controls = ControlSample(
        "ordinal", rating, CovariateProfile.from_arrays(ROW_COUNT, DESIGN), np.ones(ROW_COUNT)
    )
    placements = fit_control_model(controls, np.ones(ROW_COUNT)).compute_placement_values(
        rating, controls.profile
    )
    probabilities = OrderedModel(rating, DESIGN[:, 1:]).fit(method="newton", disp=False).predict()
    assert_allclose(placements.hi, (probabilities * (np.arange(4) >= rating[:, None])).sum(axis=1), atol=1e-5)
    assert_allclose(placements.lo, (probabilities * (np.arange(4) > rating[:, None])).sum(axis=1), atol=1e-5)


@pytest.mark.parametrize(
    ("method", "scale"),
    [("stratified", None), ("normal", None), ("normal", DESIGN), ("ordinal", None), ("ordinal", DESIGN)],
)
def test_influence_matches_finite_differences(method, scale):
    marker = MARKER if method == "normal" else np.round(MARKER * 2)
    stratum, stratum_count = (DESIGN[:, 2].astype(int), 2) if method == "stratified" else (None, 1)
    controls = ControlSample(
        method,
        marker,
        CovariateProfile.from_arrays(ROW_COUNT, DESIGN, scale, stratum),
        np.ones(ROW_COUNT),
        stratum_count,
    )
    by_lo, by_hi = np.random.default_rng(2).normal(size=(2, 30, 2))

    def estimate_sums(weights):
        placements = fit_control_model(controls, weights).compute_placement_values(
            marker[:30] + np.arange(30) % 3 / 2, controls.profile[:30]
        )
        return Estimate(
            placements.lo @ by_lo + placements.hi @ by_hi, lambda: placements.pull_back(by_lo, by_hi)
        )

    rows = np.arange(0, ROW_COUNT, 9)
    assert_allclose(
        estimate_sums(WEIGHTS).influence()[rows],
        compute_finite_differences(estimate_sums, WEIGHTS, rows),
        atol=2e-5,
    )


@pytest.mark.parametrize("method", ["linear", "normal", "ordinal", "quantile"])
def test_thresholds_and_placements_are_consistent(method):
    rng, n = np.random.default_rng(3), 4000
    design = np.column_stack([np.ones(n), rng.uniform(-1, 1, n)])
    reference = fit_control_model(
        ControlSample(
            method, design[:, 1] + rng.normal(size=n), CovariateProfile.from_arrays(n, design), np.ones(n)
        ),
        np.ones(n),
    )
    profile, fpr = CovariateProfile.from_arrays(2, np.array([[1, -0.5], [1, 0.5]])), np.array([0.1, 0.6])
    expected = np.array([-0.5, 0.5]) - special.ndtri(fpr)
    assert_allclose(reference.compute_threshold(fpr, profile), expected, atol=0.08)
    assert_allclose(reference.compute_placement_values(expected, profile).midpoints, fpr, atol=0.025)


@pytest.mark.parametrize("seed", range(12))
def test_quantile_placements_minimize_loss_with_heavy_ties(seed):
    rng, n = np.random.default_rng(seed), 300
    design = np.vander(rng.normal(size=n), 3, increasing=True)
    marker = np.exp(np.maximum(rng.normal(0.2 * design[:, 1]), 1.3))
    fit = fit_control_model(
        ControlSample("quantile", marker, CovariateProfile.from_arrays(n, design), np.ones(n)), np.ones(n)
    )
    for level, fitted in zip(fit.levels[::-6], fit.coefficients[::-6], strict=True):
        dual = optimize.linprog(-marker, A_eq=design.T, b_eq=np.zeros(3), bounds=(level - 1, level))
        residuals = marker - design @ fitted
        assert residuals @ (level - (residuals < 0)) == pytest.approx(-dual.fun, rel=1e-5)
