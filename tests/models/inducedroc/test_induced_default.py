"""The default model: normal scores, splines and empirical errors."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rocreg
from rocreg import inducedroc
from rocreg.curves.criteria import YOUDEN, CornerDistance, WeightedYouden
from rocreg.models.inducedroc.engine import measures
from rocreg.models.inducedroc.engine.empirical_fit import EmpiricalFit, Estimand
from rocreg.models.inducedroc.engine.histogram import Histogram
from rocreg.models.inducedroc.engine.projection import project_on_binormal
from tests.models.inducedroc.test_induced_estimates import (
    AT,
    ESTIMATE_COLUMNS,
    MODEL,
    collect_accuracy,
    collect_thresholds,
)
from tests.reference_estimators import compute_finite_differences
from tests.studies.scenarios import SLOPE, Scenario


def compute_reference_sample(data, scores, x):
    """Return one group's residuals, located and scaled at `x`, from statsmodels and patsy."""
    data = data.assign(score=scores)
    knots = np.quantile(data.x, [1 / 3, 2 / 3], method="averaged_inverted_cdf")
    spline = f"cr(x, knots={knots.tolist()})"
    mean = smf.ols(f"score ~ 0 + {spline}", data).fit()
    gamma = sm.families.Gamma(sm.families.links.Log())
    scale = smf.glm(f"size ~ 0 + {spline}", data.assign(size=mean.resid.abs()), family=gamma).fit()
    at = pd.DataFrame({"x": [x]})
    return (mean.predict(at).item() + scale.predict(at).item() * mean.resid / scale.fittedvalues).to_numpy()


def test_estimates_match_a_reference_implementation():
    data = Scenario(200, 250, marker="skewed", control="spread").simulate_data(np.random.default_rng(0))
    scores = pd.Series(special.ndtri((stats.rankdata(data.y) - 0.5) / len(data)))
    cases, controls = (compute_reference_sample(data[status == data.D], scores, 0.7) for status in (1, 0))
    fit, at = inducedroc("y ~ x", data), {"x": 0.7}
    placements = (controls > cases[:, None]).mean(axis=1)
    assert_allclose(fit.auc(at).estimate, 1 - placements.mean(), atol=1e-4)
    assert_allclose(fit.roc(0.1, at).estimate, np.mean(placements <= 0.1))
    threshold = np.interp(np.quantile(controls, 0.9, method="hazen"), np.sort(scores), np.sort(data.y))
    assert_allclose(fit.threshold(0.1, at).estimate, threshold, atol=1e-3)
    for prefix, status in (("case:", 1), ("control:", 0)):
        ols = smf.ols("score ~ x", data.assign(score=scores)[status == data.D]).fit()
        assert_allclose(fit.params[prefix + ols.params.index], ols.params)


@pytest.mark.parametrize("decimals", [0, 9])
def test_results_are_invariant_to_monotone_transformations(screening, decimals):
    data = screening.assign(score=screening.score.round(decimals))
    raw, transformed = inducedroc(MODEL, data), inducedroc("exp(score / 8) ~ age + sex", data[::-1])
    assert_allclose(collect_accuracy(transformed), collect_accuracy(raw), rtol=1e-6)
    for method in ("tidy", "curve_coefficients", "binormal"):
        assert_allclose(
            getattr(transformed, method)()[ESTIMATE_COLUMNS],
            getattr(raw, method)()[ESTIMATE_COLUMNS],
            rtol=1e-6,
        )
    assert_allclose(
        8 * np.log(collect_thresholds(transformed)[:, 0]), collect_thresholds(raw)[:, 0], atol=0.02
    )


def test_ties_count_one_half_with_noise_covariate():
    data = Scenario(10_000, 10_000, control="flat", effect=0).simulate_data(np.random.default_rng(1))
    data = data.assign(y=(1.5 * data.y).round())
    empirical = rocreg.roc("D ~ y", data)
    pooled = inducedroc("y ~ 1", data)
    assert_allclose(pooled.auc().estimate, empirical.auc().estimate, atol=1e-8)
    assert_allclose(pooled.auc().std_error, empirical.auc().std_error, rtol=0.03)
    assert_allclose(pooled.roc([0.1, 0.4]).estimate, empirical.roc([0.1, 0.4]).estimate, atol=1e-8)
    # Broken ties would move the AUC by 0.06 wherever the two fitted means cross.
    fit = inducedroc("y ~ x", data)
    aucs = fit.auc({"x": np.linspace(-1.5, 1.5, 301)}).estimate
    assert_allclose(aucs, empirical.auc().estimate.item(), atol=0.02)
    assert aucs.diff().abs().max() < 0.001
    assert not fit.checks().failed.any()


def test_histogram_is_the_mixture_of_its_points_and_intervals():
    rng = np.random.default_rng(2)
    lower, weights = rng.normal(size=50).round(1), rng.random(50)
    upper = lower + rng.random(50) * (rng.random(50) < 0.6)
    x = np.r_[lower, rng.normal(size=50)][:, None]
    interval_survival = np.clip((upper - x) / np.where(upper > lower, upper - lower, 1), 0, 1)
    expected = [
        np.where(upper > lower, interval_survival, is_above) @ weights / weights.sum()
        for is_above in (lower > x, lower >= x)
    ]
    histogram = Histogram.from_intervals(lower, upper, weights)
    assert_allclose(histogram.compute_survival_limits(x[:, 0], x[:, 0]), expected, atol=1e-7)


@pytest.mark.parametrize("decimals", [1, 9])
def test_influences_match_finite_differences(decimals):
    """Estimates are step functions of the weights, so the differences are along smooth, finite directions."""
    data = Scenario(10_000, 10_000, control="spread").simulate_data(np.random.default_rng(3))
    analysis = inducedroc("y ~ x", data.assign(y=data.y.round(decimals)))._induced
    fit = analysis.curve_fit
    profiles = analysis.curve_design.build_profiles(
        *[analysis.resolver.resolve_profiles({"x": [-1, 1]}).cases] * 2
    )
    rates, residuals = (
        np.array([0.2, 0.4]),
        np.r_[fit.cases.standardized_residuals, fit.controls.standardized_residuals],
    )
    directions = np.tanh(residuals) * np.where(data.D, 1, -1), np.tanh(residuals**2 - 1) * data.x.to_numpy()

    def compute_estimate(measure, weights):
        refitted = fit.model.fit_regressions(weights, fit.transformation)
        return EmpiricalFit(refitted, (10_000, 10_000)).compute_estimate(Estimand(measure, profiles))

    for measure in (
        partial(measures.compute_rate, rates, True),
        partial(measures.swap_groups, partial(measures.compute_rate, 1 - rates, False)),
        partial(measures.compute_mean_rate, 0.1, 0.5),
        partial(measures.compute_threshold, rates),
        partial(project_on_binormal, np.array([[1.0, -1], [1, 1]]), np.ones(2)),
        partial(measures.compute_best_threshold, YOUDEN, False),
        partial(measures.compute_best_threshold, YOUDEN, True),
        partial(measures.compute_best_threshold, CornerDistance(), False),
        partial(measures.compute_best_threshold, CornerDistance(), True),
        partial(measures.compute_best_threshold, WeightedYouden(1.5), False),
    ):
        influence = compute_estimate(measure, fit.weights).influence()
        for direction in directions:
            below, above = (
                compute_estimate(measure, fit.weights + step * direction).value for step in (-0.1, 0.1)
            )
            error = (above - below) / 0.2 - direction @ influence
            assert (
                np.abs(error) < 0.08 * np.linalg.norm(direction) * np.linalg.norm(influence, axis=0)
            ).all()


def simulate_strong_covariate():
    rng, status = np.random.default_rng(0), np.repeat([1, 0], 300)
    x = rng.normal(size=600)
    return pd.DataFrame({"D": status, "x": x, "y": rng.normal(status + 1.5 * x)})


@pytest.mark.parametrize("marker", ["y", "round(pmin(pmax(y, -3), 4), 1)"])
@pytest.mark.parametrize("survey_strata", [None, "region"])
def test_coefficient_influence_includes_normal_scores(marker, survey_strata):
    data = simulate_strong_covariate().assign(w=1 + np.arange(600) % 3, region=np.arange(600) % 2)
    fit = inducedroc(
        f"{marker} ~ x", data, weights="w", survey_strata=survey_strata, support="all"
    )._induced.fit
    is_case = data.D.to_numpy() == 1

    def estimate_coefficients(weights):
        if survey_strata is None:  # each group's total weight is fixed
            totals = [fit.weights[mask].sum() / weights[mask].sum() for mask in (is_case, ~is_case)]
            weights = weights * np.where(is_case, *totals)
        return fit.estimate_replicate(weights)

    rows = np.r_[0:600:40, fit.model.marker.argmin(), fit.model.marker.argmax()]
    expected = compute_finite_differences(estimate_coefficients, fit.weights, rows)
    assert_allclose(fit.estimate.influence()[rows], expected, atol=1e-7)


def test_coefficient_standard_errors_match_bootstrap():
    fit = inducedroc("y ~ x", simulate_strong_covariate())
    assert_allclose(fit.bse, fit.update(se="bootstrap", n_boot=400).bse, rtol=0.12)


def test_estimates_are_consistent_for_skewed_marker_with_nonlinear_mean():
    truth, at = Scenario(5000, 10_000, marker="skewed", control="curved"), {"x": [-1, 1], "g": 0}
    fit = inducedroc("y ~ x + g", truth.simulate_data(np.random.default_rng(4)))
    for table, expected in (
        (fit.auc(at), [truth.compute_area(x) for x in at["x"]]),
        (fit.roc(0.1, at), [truth.compute_tpr(0.1, x) for x in at["x"]]),
        (fit.threshold(0.1, at), [truth.compute_threshold(0.1, x) for x in at["x"]]),
        (fit.curve_coefficients(), [truth.intercept, SLOPE, truth.effect, 0]),
        (fit.binormal(at), [truth.intercept - truth.effect, SLOPE, truth.intercept + truth.effect, SLOPE]),
    ):
        assert (np.abs(table.estimate - expected) < 3 * table.std_error).all()
        assert table.std_error.max() < 0.1


def test_binormal_projection_preserves_auc_of_mixture_curve():
    rng, status = np.random.default_rng(5), np.repeat([1, 0], 2000)
    x = rng.normal(size=4000)
    fit = inducedroc(
        "y ~ x", {"D": status, "x": x, "y": rng.normal(0.5 * x) + 3 * status * (rng.random(4000) < 0.4)}
    )
    rates = (np.arange(20) + 0.5) / 20
    tpr, terms = fit.roc(rates, {"x": 0}).estimate.to_numpy(), np.array([np.ones(20), special.ndtri(rates)])
    expected = optimize.fsolve(lambda ab: terms @ (tpr - special.ndtr(ab @ terms)), [1, 1])
    a, b = fit.binormal({"x": 0}).estimate
    assert_allclose([a, b], expected, atol=0.005)
    assert special.ndtr(a / np.hypot(1, b)) == pytest.approx(fit.auc({"x": 0}).estimate.item(), abs=0.003)


def test_default_model_contains_the_typed_terms():
    rng, status = np.random.default_rng(6), np.repeat([1, 0], 40)
    x, g = rng.normal(size=80), np.arange(80) % 2
    fit = inducedroc("y ~ x * g", {"D": status, "x": x, "g": g, "y": rng.normal(status * (1 + x * g))})
    assert "y ~ x + g + x:g" in str(fit)
    assert fit.curve_coefficients().set_index("term").estimate["x:g"] > 0.5


@pytest.mark.parametrize(
    ("marker", "keywords"),
    [
        ("y", {}),
        ("round(y, 1)", {"freq": "n"}),
        ("y", {"transform": "boxcox", "errors": "empirical"}),
        ("y", {"cluster": "id", "weights": "w", "survey_strata": "region"}),
    ],
)
def test_variances_from_bins_equal_those_from_rows(marker, keywords):
    data = Scenario(600, 900, marker="skewed", cluster_size=4, weighted=True).simulate_data(
        np.random.default_rng(7)
    )
    fit = inducedroc(
        f"{marker} ~ x", data.assign(y=data.y + 4, region=data.id % 5, n=1 + data.index % 3), **keywords
    )
    x = np.linspace(-1.5, 1.5, 15)
    for method in (fit.auc, partial(fit.roc, tpr=0.8), partial(fit.threshold, 0.1)):
        from_bins, from_rows = method(at={"x": x}).iloc[::7], method(at={"x": x[::7]})
        assert_allclose(from_bins[ESTIMATE_COLUMNS[:2]], from_rows[ESTIMATE_COLUMNS[:2]], rtol=1e-6)
        assert_allclose(
            from_bins[ESTIMATE_COLUMNS[2:]],
            from_rows[ESTIMATE_COLUMNS[2:]],
            atol=0.1 * from_rows.std_error.min(),
        )


def test_pooled_imputations_keep_coefficients_in_the_typed_terms(screening):
    rng = np.random.default_rng(8)
    fits = [inducedroc(MODEL, screening.assign(score=rng.normal(screening.score, 0.5))) for _ in range(3)]
    pooled = rocreg.pool(fits)
    assert_allclose(pooled.params, np.mean([fit.params for fit in fits], axis=0))
    assert pooled.curve_coefficients().term.tolist() == ["Intercept", "qnorm(t)", "age", "sex[T.Male]"]
    assert_allclose(pooled.auc(AT).estimate, fits[0].auc(AT).estimate, atol=0.02)
