"""The default control model: normal scores, tied values, and the covariates' common support."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import rocreg
from rocreg.data.support import BOUNDARY_RANK
from tests.studies.cells_plasmode import draw_sample, load_population
from tests.studies.scenarios import Scenario


def simulate_study(marker="normal", size=300, **fields):
    return Scenario(size, size, marker=marker, **fields).simulate_data(np.random.default_rng(1))


def simulate_null_study(compute_marker, size, shift=0.0, seed=0):
    """The marker has no accuracy at any x; the cases' x is higher by `shift`."""
    rng, status = np.random.default_rng(seed), np.arange(3 * size) < size
    x = rng.normal(shift * status)
    return pd.DataFrame({"D": status, "x": x, "y": compute_marker(x, rng)})


def fit_adjusted_curve(formula, data, **keywords):
    marker, covariates = formula.split("~")
    return rocreg.roc(f"D ~ {marker}", data, adjust=f"~ {covariates}", **keywords)


MODELS = [rocreg.rocglm, rocreg.aucreg, fit_adjusted_curve]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("decimals", [1, 12])
def test_results_are_rank_invariant(model, decimals):
    data = simulate_study(size=400).assign(y=lambda data: np.exp(2 * data.y.round(decimals)))
    pd.testing.assert_frame_equal(*(model(f"{y} ~ x + g", data).auc().iloc[:, -4:] for y in ("y", "log(y)")))


def test_thresholds_are_in_markers_units():
    scenario = Scenario(2000, 4000, marker="lognormal with a log SD of 2")
    fit = rocreg.rocglm("y ~ x + g", scenario.simulate_data(np.random.default_rng(0)))
    table = fit.threshold(0.1, {"x": [-1, 1], "g": 0})
    expected = np.array([scenario.compute_threshold(0.1, x) for x in (-1, 1)])
    assert ((table.conf_low < expected) & (expected < table.conf_high)).all()
    assert_allclose(np.log(table.estimate), np.log(expected), atol=0.3)


def test_noise_covariate_does_not_break_ties():
    """The placements stay those among all controls, as in the Mann-Whitney statistic."""
    data = simulate_study(size=5000, control="flat", effect=0).assign(y=lambda data: (data.y * 4).round())
    fit = fit_adjusted_curve("y ~ x", data)
    assert "scores" in str(fit)
    assert np.abs(fit.placements - fit.pooled.placements).mean() < 0.01
    assert rocreg.rocglm("y ~ x", data).pvalues["x"] > 0.05


@pytest.mark.parametrize(
    "compute_marker",
    [
        lambda x, rng: 1.5 * x + rng.standard_t(3, len(x)),
        lambda x, rng: 0.5 * x + np.exp(rng.normal(size=len(x))),
        lambda x, rng: np.exp(0.3 * x**2 + np.exp(0.2 * x) * rng.normal(size=len(x))).round(1),
        lambda x, rng: np.digitize(0.5 * x + np.exp(0.3 * x) * rng.normal(size=len(x)), [-1, 0, 1, 2]),
    ],
    ids=["additive t", "additive lognormal", "curved and rounded", "ratings of changing spread"],
)
def test_null_effects_are_unbiased_in_large_sample(compute_marker):
    fit = rocreg.rocglm("y ~ x", simulate_null_study(compute_marker, 8000, shift=1))
    assert (np.abs(fit.params - [0, 1, 0]) < 3 * fit.bse).all()


def test_coefficients_are_robust_to_one_outlying_control():
    data = simulate_study()
    fit = rocreg.rocglm("y ~ x + g", data)
    changed = fit.update(data=data.assign(y=data.y.mask(data.index == 599, 8765)))
    assert (np.abs(changed.params - fit.params) < 0.5 * fit.bse).all()


def test_default_model_preserves_complete_separation():
    data = simulate_study().assign(y=lambda data: data.y + 3 * data.x + 100 * data.D)
    assert fit_adjusted_curve("y ~ x", data).auc().estimate[0] == 1
    with pytest.raises(rocreg.FitError, match="separat"):
        rocreg.rocglm("y ~ x", data)


def test_detection_limit_reduces_default_terms():
    fit = rocreg.rocglm("y ~ x + g", simulate_study("90% of controls undetectable", 200))
    assert fit._control.model.location.text == "x + g"


def test_six_covariates_respect_coefficient_limit():
    rng = np.random.default_rng(0)
    data = simulate_study().assign(
        a=rng.normal(size=600), b=rng.gamma(2, size=600), c=rng.integers(2, size=600)
    )
    fit = rocreg.rocglm("y ~ x + g + a + b + c + d", data.assign(d=rng.choice(list("pqr"), 600)))
    profile = fit._control.model.profile
    assert profile.location.shape[1] + profile.scale.shape[1] - 1 <= 30
    assert (np.abs(fit.params.iloc[2:] - np.eye(7)[0] * 0.3) < 3 * fit.bse.iloc[2:]).all()


@pytest.mark.parametrize("model", MODELS)
def test_cases_beyond_controls_are_excluded_and_counted(model):
    data = simulate_null_study(lambda x, rng: rng.normal(x), 150, shift=1.5)
    boundary = np.sort(data.x[~data.D])[-BOUNDARY_RANK]
    is_excluded = data.D & (data.x > boundary)
    fit = model("y ~ x", data)
    assert fit.n_cases == 150 - is_excluded.sum()
    for text in (str(fit), fit.methods_text()):
        assert f"{is_excluded.sum()} cases with x above {boundary:.6g}" in " ".join(text.split())
    pd.testing.assert_frame_equal(fit.auc(), model("y ~ x", data[~is_excluded], support="all").auc())
    assert model("y ~ x", data, support="all").n_cases == 150
    assert model("y ~ x", data, control_model="~ x").n_cases == 150
    assert model("y ~ x", data, control_model="~ x", support="common").n_cases == fit.n_cases


def test_support_follows_precedence_test():
    """Exclusion starts at the first count of cases whose hypergeometric probability is under 2.5%."""
    counts = np.arange(60)
    p_values = stats.hypergeom.cdf(BOUNDARY_RANK - 1, 160, 100, counts + BOUNDARY_RANK - 1)
    critical = counts[p_values < 0.025][0]
    for count, expected in ((critical - 1, 60), (critical, 60 - critical)):
        x = np.r_[np.linspace(0.05, 0.9, 60 - count), np.full(count, 0.99), np.linspace(0, 1, 100)]
        data = {"D": np.arange(160) < 60, "x": x, "y": np.random.default_rng(0).normal(size=160)}
        assert rocreg.aucreg("y ~ x", data).n_cases == expected


def test_support_is_computed_per_subgroup():
    shifted, equal = (simulate_null_study(lambda x, rng: rng.normal(x), 150, shift) for shift in (1.5, 0))
    data = pd.concat([shifted.assign(site="a"), equal.assign(site="b", x=equal.x * 3)])
    fit = fit_adjusted_curve("y ~ x", data, by="site")
    assert_allclose(fit.auc().estimate[0], fit_adjusted_curve("y ~ x", shifted).auc().estimate[0])
    assert "in the subgroup site = 'a'" in fit.methods_text()


def test_disjoint_covariate_ranges_raise():
    with pytest.raises(rocreg.InputError, match=r"hardly overlap.*x above"):
        rocreg.rocglm("y ~ x", simulate_null_study(lambda x, rng: rng.normal(x), 100, shift=20))


@pytest.mark.filterwarnings("ignore:The marker is heavily tied")
def test_quantile_placements_at_a_floor_do_not_depend_on_row_order():
    rng, status = np.random.default_rng(1), np.arange(4500) % 3 == 0
    age = rng.normal(60, 10, 4500)
    y = np.exp(rng.normal(size=4500) + status + 0.02 * (age - 60))
    data = pd.DataFrame({"D": status, "age": age, "y": np.maximum(y, np.quantile(y, 0.3))})
    fit = rocreg.roc("D ~ y", data, adjust="~ age", placement="quantile")
    assert_allclose(fit.update(data=data.sort_values("y")).auc().estimate, fit.auc().estimate, atol=0.005)
    assert_allclose(fit.auc().estimate, special.ndtr(np.sqrt(0.5)), atol=0.025)


def test_pool_reports_mixed_placement_methods():
    data = simulate_study()
    fits = [rocreg.aucreg("y ~ x", data.assign(y=data.y.clip(floor))) for floor in (-9, 0)]
    assert "ordinal or scores" in rocreg.pool(fits).methods_text()
    assert "ordinal" not in rocreg.pool(fits[:1] * 2).methods_text()


def test_a_dominant_interior_value_is_not_rounding():
    data = simulate_study().assign(y=lambda data: data.y.mask(data.y.between(-2, 0.5), 0))
    assert "ordinal" in str(rocreg.rocglm("y ~ x", data))
    with pytest.raises(rocreg.InputError, match=r"heavily tied.*of the controls have 0"):
        rocreg.inducedroc("y ~ x", data)


def test_markers_are_compared_when_a_level_has_no_common_rows():
    data = simulate_study().assign(site=np.arange(600) % 3, z=lambda data: data.y + np.sin(np.arange(600)))
    data.loc[data.site == 0, "z"] = np.nan
    fit = rocreg.roc("D ~ y + z", data, control_model="~ x + factor(site)")
    actual, expected = (
        each.compare()[["estimate", "std_error"]] for each in (fit, fit.update(data=data.dropna()))
    )
    pd.testing.assert_frame_equal(actual, expected)


def test_a_table_counts_excluded_cases():
    fit = rocreg.aucreg("y ~ x", simulate_null_study(lambda x, rng: rng.normal(x), 150, shift=1.5))
    cells = rocreg.table(fit, fit.update(support="all")).as_frame()
    assert cells.loc["Cases excluded"].tolist() == [str(150 - fit.n_cases), "0"]


@pytest.mark.parametrize("model", [rocreg.rocglm, rocreg.inducedroc, fit_adjusted_curve])
@pytest.mark.parametrize("terms", ["scale(x)", "x + I(w > median(w))"])
def test_summaries_in_terms_follow_the_counts(model, terms):
    data = simulate_study(size=150).assign(
        n=lambda data: 1 + 3 * (data.x > 0), w=lambda data: data.x + np.sin(np.arange(300))
    )
    counted, repeated = (
        model(f"y ~ {terms}", data, freq="n"),
        model(f"y ~ {terms}", data.loc[data.index.repeat(data.n)]),
    )
    at = data[[name for name in ("x", "w") if name in terms]].head(4)
    assert_allclose(counted.threshold(0.1, at).estimate, repeated.threshold(0.1, at).estimate, rtol=1e-5)


def test_extrapolated_ordinal_rates_do_not_distort_a_level():
    """Cases with chemotherapy are often older than all the controls who had it."""
    population = load_population("Progesterone receptor (20% zeros)")
    fits = (
        rocreg.rocglm("y ~ age + g", draw_sample(population, 150, np.random.default_rng(seed)))
        for seed in range(40)
    )
    assert max(abs(fit.params.iloc[-1]) for fit in fits) < 2
