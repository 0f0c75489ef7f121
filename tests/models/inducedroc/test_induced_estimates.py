import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rocreg
from rocreg import inducedroc
from rocreg.models.inducedroc import curve_set
from tests.studies.scenarios import SLOPE, Scenario

MODEL = "score ~ age + sex"
AT = {"age": [50, 72], "sex": ["Male", "Female"]}
VARIANTS = [
    {},
    {"errors": "normal"},
    {"errors": "empirical", "scale": "~ age"},
    {"transform": "boxcox", "scale": "~ sex"},
    {"transform": "boxcox", "errors": "empirical"},
]
ESTIMATE_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]


def fit_regressions(data, formula=MODEL):
    return [smf.ols(formula, data[status == data.D]).fit() for status in (1, 0)]


def collect_accuracy(fit):
    tables = [
        fit.auc(AT),
        fit.roc(0.1, AT),
        fit.roc(tpr=0.8, at=AT),
        fit.pauc((0.1, 0.3), AT),
        fit.pauc(tpr=(0.8, 1), at=AT),
        fit.compare(AT),
    ]
    return pd.concat(tables)[ESTIMATE_COLUMNS].to_numpy()


def collect_thresholds(fit):
    requests = {"fpr": 0.1, "tpr": 0.9, "best": "youden"}
    return pd.concat(fit.threshold(at=AT, **{key: value}) for key, value in requests.items())[
        ESTIMATE_COLUMNS
    ].to_numpy()


def test_regressions_match_ols_with_hc2_errors(screening):
    fit = inducedroc(MODEL, screening, errors="normal")
    for prefix, ols in zip(("case:", "control:"), fit_regressions(screening), strict=True):
        names = [prefix + name for name in ols.params.index]
        assert_allclose(fit.params[names], ols.params)
        assert_allclose(fit.bse[names], ols.HC2_se)
        assert_allclose(np.exp(2 * fit.params[prefix + "log(sd)"]), ols.scale)


def test_normal_curves_and_thresholds_match_closed_forms(screening):
    at_control = {"age": [60], "sex": ["Male"]}
    fit, (case_fit, control_fit) = inducedroc(MODEL, screening, errors="normal"), fit_regressions(screening)
    cases = stats.norm(case_fit.predict(pd.DataFrame(AT)).to_numpy(), np.sqrt(case_fit.scale))
    controls = stats.norm(control_fit.predict(pd.DataFrame(at_control)).item(), np.sqrt(control_fit.scale))
    profiles = {"at": AT, "at_control": at_control}
    auc = special.ndtr((cases.mean() - controls.mean()) / np.sqrt(case_fit.scale + control_fit.scale))
    assert_allclose(fit.auc(**profiles).estimate, auc)
    assert_allclose(fit.compare(**profiles).estimate, auc[0] - auc[1])
    assert_allclose(fit.pauc((0, 1), **profiles).estimate, auc)
    assert_allclose(fit.roc(0.2, **profiles).estimate, cases.sf(controls.isf(0.2)))
    assert_allclose(fit.threshold(tpr=0.9, **profiles).estimate, cases.isf(0.9))
    assert_allclose(fit.threshold(0.1, **profiles).sensitivity, cases.sf(controls.isf(0.1)))
    best = fit.threshold(best="youden", **profiles).estimate
    assert_allclose(cases.pdf(best), controls.pdf(best), rtol=1e-4)
    assert fit.auc(**profiles).control_age.tolist() == [60, 60]


def test_empirical_errors_match_pairwise_comparisons(screening):
    fit, (case_fit, control_fit) = (
        inducedroc(MODEL, screening, errors="empirical"),
        fit_regressions(screening),
    )
    for row, mean_difference in enumerate(
        case_fit.predict(pd.DataFrame(AT)) - control_fit.predict(pd.DataFrame(AT))
    ):
        is_discordant = control_fit.resid.to_numpy() > mean_difference + case_fit.resid.to_numpy()[:, None]
        placement = is_discordant.mean(axis=1)
        assert_allclose(fit.auc(AT).estimate[row], 1 - is_discordant.mean())
        assert_allclose(fit.roc(0.1, AT).estimate[row], np.mean(placement <= 0.1 + 1e-12))
        assert_allclose(fit.pauc((0, 0.25), AT).estimate[row], np.maximum(0.25 - placement, 0).mean())
        control_placement = is_discordant.mean(axis=0)
        assert_allclose(
            fit.pauc(tpr=(0.8, 1), at=AT).estimate[row], np.maximum(0.2 - control_placement, 0).mean()
        )


def test_intercept_only_auc_equals_mann_whitney_with_ties(screening):
    data = screening.assign(score=screening.score.round() / 10)
    cases, controls = (data.score[status == data.D] for status in (1, 0))
    actual = inducedroc("score ~ 1", data, errors="empirical").auc()
    concordance = (np.sign(cases.to_numpy()[:, None] - controls.to_numpy()) + 1) / 2
    delong = sum(concordance.mean(axis=axis).var(ddof=1) / concordance.shape[1 - axis] for axis in (0, 1))
    assert_allclose(actual[["estimate", "std_error"]].iloc[0], [concordance.mean(), np.sqrt(delong)])


def test_boxcox_power_maximises_the_likelihood(screening):
    def compute_deviance(power):
        fits = fit_regressions(screening.assign(score=special.boxcox(screening.score, power)))
        return -sum(fit.llf for fit in fits) - (power - 1) * np.log(screening.score).sum()

    power = optimize.minimize_scalar(compute_deviance, (0, 2), tol=1e-5).x
    fit = inducedroc(MODEL, screening, transform="boxcox")
    assert_allclose(fit.params["power"], power, atol=2e-3)
    fixed = inducedroc(
        MODEL, screening.assign(score=special.boxcox(screening.score, fit.params["power"])), errors="normal"
    )
    assert_allclose(fit.auc(AT).estimate, fixed.auc(AT).estimate)
    assert_allclose(
        collect_thresholds(fit)[:, 0],
        special.inv_boxcox(collect_thresholds(fixed)[:, 0], fit.params["power"]),
    )


def test_influence_matches_finite_differences(screening):
    fit = inducedroc(MODEL, screening, transform="boxcox")._induced.fit
    influence = fit.estimate.influence()
    for row in (3, 400):
        step = 0.05 * (np.arange(len(fit.weights)) == row)
        below, above = (fit.refit_model(fit.weights + sign * step).parameters for sign in (-1, 1))
        assert_allclose((above - below) / 0.1, influence[row], atol=0.01 * np.abs(influence[row]).max())


@pytest.mark.parametrize("keywords", [{}, VARIANTS[2], {"transform": "boxcox"}])
def test_analytic_errors_agree_with_the_bootstrap(keywords):
    fit = inducedroc(MODEL, rocreg.datasets.screening(300, 400, seed=1), **keywords)
    resampled = fit.update(se="bootstrap", n_boot=100)
    for get_table in (lambda f: f.auc(AT), lambda f: f.threshold(0.2, AT), lambda f: f.roc(tpr=0.7, at=AT)):
        assert_allclose(get_table(fit).std_error, get_table(resampled).std_error, rtol=0.3)


@pytest.mark.parametrize("keywords", VARIANTS)
def test_counts_equal_repeated_rows_in_any_order_and_units(screening, keywords):
    data = screening.assign(n=1 + screening.index % 3)
    aggregated = inducedroc(MODEL, data, freq="n", **keywords)
    rows = data.loc[data.index.repeat(data.n)].sample(frac=1, random_state=0)
    repeated = inducedroc(MODEL, rows.assign(score=rows.score * 1e-6), **keywords)
    assert_allclose(collect_accuracy(aggregated), collect_accuracy(repeated), rtol=1e-4)
    assert_allclose(collect_thresholds(aggregated), 1e6 * collect_thresholds(repeated), rtol=1e-4)
    assert_allclose(aggregated.checks().p_value, repeated.checks().p_value, rtol=1e-3)


@pytest.mark.parametrize("keywords", VARIANTS[:3])
def test_lower_direction_mirrors_the_marker(screening, keywords):
    higher = inducedroc(MODEL, screening, **keywords)
    lower = inducedroc(MODEL, screening.assign(score=-screening.score), direction="lower", **keywords)
    assert_allclose(collect_accuracy(lower), collect_accuracy(higher))
    assert_allclose(collect_thresholds(lower)[:, [0, 1, 3, 2]] * [-1, 1, -1, -1], collect_thresholds(higher))
    assert_allclose(lower.params, higher.params * np.where(lower.params.index.str.contains("sd"), 1, -1))


def test_boxcox_of_a_reciprocal_negates_the_power(screening):
    higher = inducedroc(MODEL, screening, transform="boxcox")
    lower = inducedroc("I(1 / score) ~ age + sex", screening, transform="boxcox", direction="lower")
    assert_allclose(lower.params["power"], -higher.params["power"], rtol=1e-5)
    assert_allclose(collect_accuracy(lower), collect_accuracy(higher), rtol=1e-4)
    assert_allclose(
        1 / collect_thresholds(lower)[:, [0, 3, 2]], collect_thresholds(higher)[:, [0, 2, 3]], rtol=1e-4
    )


def test_block_size_does_not_affect_estimates(screening, monkeypatch):
    fit = inducedroc(MODEL, screening, errors="empirical")
    expected = fit.roc([0, 0.1, 0.5, 1], AT)
    monkeypatch.setattr(curve_set, "_BLOCK_INFLUENCES", 1500)
    pd.testing.assert_frame_equal(fit.roc([0, 0.1, 0.5, 1], AT), expected)
    monkeypatch.setattr(curve_set, "MAX_JOINT_INFLUENCES", 600)
    with pytest.raises(rocreg.InputError, match="at most 1 "):
        fit.compare(AT)


def test_binormal_data_recover_the_true_curve():
    truth = Scenario(20_000, 20_000)
    data, at = truth.simulate_data(np.random.default_rng(1)), {"x": [-1, 1], "g": 0}
    induced, direct = inducedroc("y ~ x + g", data, errors="normal"), rocreg.rocglm("y ~ x + g", data)
    curve = induced.curve_coefficients().set_index("term")
    assert (np.abs(curve.estimate - [truth.intercept, SLOPE, truth.effect, 0]) < 3 * curve.std_error).all()
    assert (np.abs(curve.estimate - direct.params) < 2 * direct.bse).all()
    for fit in (induced, induced.update(errors="empirical"), direct):
        assert_allclose(fit.auc(at).estimate, [truth.compute_area(-1), truth.compute_area(1)], atol=0.01)
    at_zero = induced.binormal({"x": 0, "g": 0})
    assert_allclose(at_zero[ESTIMATE_COLUMNS], curve[ESTIMATE_COLUMNS][:2])


def test_binned_covariance_gives_the_band_and_comparison_of_the_exact_covariance(monkeypatch):
    fit = inducedroc(MODEL, rocreg.datasets.screening(4000, 8000, seed=3))

    def compute_outputs():
        axes = fit.plot(at=AT, band="simultaneous", ax=Figure().subplots())
        return [band.get_paths()[0].vertices for band in axes.collections], fit.compare(AT).std_error

    expected_bands, expected_error = compute_outputs()
    monkeypatch.setattr(curve_set, "MAX_JOINT_INFLUENCES", 1)
    bands, std_error = compute_outputs()
    assert len(bands) == 2
    assert_allclose(bands, expected_bands, atol=0.003)
    assert_allclose(std_error, expected_error, rtol=0.01)
