"""The default spline baseline, the test of a parametric baseline, and Youden tables with undefined rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, interpolate, optimize, special

import rocreg
from rocreg.models.rocglm.estimator import fit_rocglm
from tests.reference_estimators import (
    compute_finite_differences,
    compute_placement_values,
    compute_responses,
    fit_binary_glm,
)

GRID = np.arange(1, 51) / 51
BINORMAL = ["1", "qnorm(t)"]


def compute_mixture_tpr(fpr):
    return 0.4 * special.ndtr(3 + special.ndtri(fpr)) + 0.6 * fpr


def simulate_mixture(count, seed=0):
    """probit ROC(t | x) = probit compute_mixture_tpr(t) + 0.3 x."""
    rng, scores = np.random.default_rng(seed), np.linspace(-7, 7, 2001)
    status, x, noise = np.repeat([1, 0], count), rng.uniform(-2, 2, 2 * count), rng.normal(size=2 * count)
    cases = -np.interp(special.ndtr(noise - 0.3 * x), compute_mixture_tpr(special.ndtr(scores)), scores)
    return pd.DataFrame({"D": status, "x": x, "y": 0.5 * x + np.where(status, cases, noise)})


def compute_integrated_splines(knots, x):
    """An intercept and the integrals of linear B-splines, whose coefficients are the slopes at `knots`."""
    nodes = np.r_[-10, knots, 10]
    values = np.pad(np.eye(len(knots)), ((1, 1), (0, 0)), mode="edge")
    integrals = interpolate.make_interp_spline(nodes, values, k=1).antiderivative()
    return np.column_stack([np.ones(len(x)), integrals(x) - integrals(0)])


@pytest.mark.parametrize(("link", "function"), [("probit", special.ndtri), ("logit", special.logit)])
@pytest.mark.parametrize("count", [60, 700])
def test_spline_matches_statsmodels_on_long_table(link, function, count):
    data = simulate_mixture(count, seed=2)
    fit = rocreg.rocglm("y ~ x", data, link=link, control_model="~ x")
    response = compute_responses(*compute_placement_values(data.y, data.D == 1, data[["x"]].to_numpy()), GRID)
    basis = compute_integrated_splines(fit._fitted.baseline.knots, function(GRID))
    design = np.column_stack([np.tile(basis, (count, 1)), np.repeat(data.x[:count], len(GRID))])
    expected = fit_binary_glm(response.ravel(), design, link)
    assert_allclose(fit.params["x"], expected[-1], atol=1e-5)
    assert_allclose(function(fit.roc(GRID, {"x": 0}).estimate), basis @ expected[:-1], atol=1e-5)


def test_params_are_least_squares_line_of_spline():
    data = simulate_mixture(300)
    fit = rocreg.rocglm("y ~ 1", data)
    counts = np.diff(compute_responses(*compute_placement_values(data.y, data.D), GRID).sum(axis=0))
    weights = np.r_[counts, 0] + np.r_[0, counts]
    probits = special.ndtri(fit.roc(GRID).estimate)
    assert list(fit.params.index) == ["Intercept", "qnorm(t)"]
    assert_allclose(fit.params, np.polyfit(special.ndtri(GRID), probits, 1, w=np.sqrt(weights))[::-1])


def test_constrained_fit_matches_a_bounded_optimizer():
    """Hardly any case lies within the controls' central range, so the unconstrained spline falls there."""
    rng = np.random.default_rng(0)
    cases = rng.normal(np.repeat([1.3, -1.3], [550, 250]), 0.15)
    data = pd.DataFrame({"D": np.repeat([1, 0], 800), "y": np.r_[cases, rng.normal(size=800)]})
    fit = rocreg.rocglm("y ~ 1", data)
    basis = compute_integrated_splines(fit._fitted.baseline.knots, special.ndtri(GRID))
    tpr = compute_responses(*compute_placement_values(data.y, data.D), GRID).mean(axis=0)
    assert fit_binary_glm(tpr, basis, "probit")[1:].min() < 0

    def compute_loss(coefficients):
        eta = basis @ coefficients
        return -(tpr @ special.log_ndtr(eta) + (1 - tpr) @ special.log_ndtr(-eta))

    bounds = [(None, None)] + [(0, None)] * (basis.shape[1] - 1)
    expected = optimize.minimize(compute_loss, np.ones(len(bounds)), bounds=bounds, tol=1e-14).x
    assert_allclose(fit.roc(GRID).estimate, special.ndtr(basis @ expected), atol=1e-4)
    assert np.diff(fit.roc().estimate).min() > -1e-10


@pytest.mark.parametrize("keywords", [{}, {"slope": "~ x"}, {"link": "cloglog"}, {"fpr_range": (0, 0.5)}])
@pytest.mark.filterwarnings("ignore:at= goes beyond")
def test_small_samples_give_nondecreasing_curves(keywords):
    for seed in range(15):
        data = simulate_mixture(30, seed)
        fit = rocreg.rocglm("y ~ x", data, control_model="~ x", **keywords)
        curves = fit._build_curves({"x": data.x[:30]}).curves
        assert np.diff(curves.compute_tpr(np.linspace(*curves.fpr_range, 200)[None])[0]).min() > -1e-10


def test_large_sample_recovers_a_non_binormal_curve():
    fit, at = rocreg.rocglm("y ~ x", simulate_mixture(20_000), control_model="~ x"), {"x": 0}
    rates = np.array([0.02, 0.05, 0.1, 0.3, 0.7])
    comparisons = [
        (fit.tidy().iloc[[2]], 0.3),
        (fit.roc(rates, at), compute_mixture_tpr(rates)),
        (fit.roc(tpr=compute_mixture_tpr(0.2), at=at), 0.2),
        (fit.auc(at), 0.4 * special.ndtr(3 / np.sqrt(2)) + 0.3),
        (fit.pauc((0, 0.1), at), integrate.quad(compute_mixture_tpr, 0, 0.1)[0]),
        (fit.threshold(best="youden", at=at), 1.5),
    ]
    for table, expected in comparisons:
        assert (abs(table.estimate - expected) < 3.5 * table.std_error).all()
        assert (table.std_error < 0.06).all()


@pytest.mark.parametrize("keywords", [{}, {"slope": "~ x"}])
def test_spline_influence_matches_finite_differences(keywords):
    data = simulate_mixture(400)
    data["y"] = np.digitize(data.y, np.linspace(-1.5, 2, 8))
    models = rocreg.rocglm("y ~ x", data, control_model="~ x", placement="ordinal", **keywords)._fitted.models
    weights, rows = np.linspace(0.5, 1.5, len(data)), np.arange(0, len(data), 100)
    expected = compute_finite_differences(lambda w: fit_rocglm(models, w).estimate, weights, rows, 1e-2)
    assert len(models[0].spline_terms) == 2
    assert_allclose(fit_rocglm(models, weights).estimate.influence()[rows], expected, rtol=1e-3, atol=1e-5)


def test_spline_errors_agree_with_bootstrap():
    analytic = rocreg.rocglm("y ~ x", simulate_mixture(400), control_model="~ x")
    resampled = pickle.loads(pickle.dumps(analytic.update(se="bootstrap", n_boot=200)))
    assert_allclose(analytic.bse, resampled.bse, rtol=0.2)
    assert_allclose(*(fit.roc([0.05, 0.3], {"x": 1}).std_error for fit in (analytic, resampled)), rtol=0.2)


def test_three_operating_points_reduce_to_binormal_curve():
    data = simulate_mixture(200)
    fit = rocreg.rocglm("y ~ 1", data.assign(y=np.digitize(data.y, [-0.5, 0.5, 1.5])))
    assert_allclose(fit.params, fit.update(baseline=BINORMAL).params)
    assert "is linear in qnorm(t)" in fit.methods_text()
    assert fit.checks().set_index("check").df["baseline"] == 1


def test_summary_names_spline_and_reports_a_failed_baseline_test():
    default = rocreg.rocglm("y ~ x", simulate_mixture(1000), control_model="~ x")
    assert "monotone quadratic spline in qnorm(t)" in default.methods_text()
    assert "monotone quadratic spline in qnorm(t)" in " ".join(str(default).split())
    assert "baseline" not in default.checks().check.tolist()
    binormal = default.update(baseline=BINORMAL)
    assert binormal.checks().set_index("check").failed["baseline"]
    assert "passed" not in str(binormal)
    assert "Omit baseline=" in " ".join(str(binormal).split())


def test_baseline_test_accepts_correct_baselines():
    rng, status = np.random.default_rng(0), np.repeat([1, 0], 1000)
    data = {"D": status, "y": rng.exponential(1 + 2 * status), "normal": rng.normal(status)}
    for fit in (
        rocreg.rocglm("y ~ 1", data, link="log"),
        rocreg.rocglm("normal ~ 1", data, baseline=BINORMAL),
    ):
        assert fit.checks().check.tolist() == ["baseline"]
        assert "passed (baseline" in str(fit)


@pytest.mark.parametrize(
    ("function", "keywords"),
    [(rocreg.rocglm, {"baseline": BINORMAL}), (rocreg.inducedroc, {"errors": "normal"})],
)
def test_youden_table_keeps_rows_above_chance(function, keywords):
    rng, status = np.random.default_rng(0), np.repeat([1, 0], 500)
    x = rng.uniform(-2, 2, 1000)
    fit = function("y ~ x", {"D": status, "x": x, "y": rng.normal(status * x)}, **keywords)
    with pytest.warns(rocreg.RocregWarning, match="x -1.5.* does not rise above chance"):
        table = fit.threshold(best="youden", at={"x": [1, -1.5, 1.5]})
    assert table.iloc[1].drop("x").isna().all()
    assert_allclose(table.iloc[[0, 2]], fit.threshold(best="youden", at={"x": [1, 1.5]}))
    with pytest.raises(rocreg.FitError, match="does not rise above chance"):
        fit.threshold(best="youden", at={"x": -1.5})
