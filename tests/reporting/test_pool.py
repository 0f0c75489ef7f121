"""Rubin's rules against hand calculations and a simulation."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import rocreg
from rocreg import InputError, aucreg, correctedroc, inducedroc, maxauc, pool, roc, rocglm
from rocreg.inference import EstimateWithCovariance
from rocreg.inference.rubin import RubinEstimate, run_pooled_wald_test
from tests.reporting.imputation import POOLED_AUC, simulate_imputations

DATA = simulate_imputations(0, n=150)
AT = {"x": [-0.5, 1]}
LIMITS = ["conf_low", "conf_high"]


def apply_rubin_rules(values, errors):
    """The pooled estimate, its standard error, and the proportion of its variance between data sets."""
    values, errors = np.array(values), np.array(errors)
    between = (1 + 1 / len(values)) * values.var(axis=0, ddof=1)
    total = (errors**2).mean(axis=0) + between
    return values.mean(axis=0), np.sqrt(total), between / total


def test_rubin_estimate_matches_hand_calculation():
    # Within 2, between 1: the total is 2 + 4/3, the proportion 0.4, and Rubin's df 2 / 0.4^2 = 12.5.
    values, errors = np.array([[1.0], [2], [3]]), np.sqrt([[1.0], [2], [3]])
    large, small = RubinEstimate(values, errors, np.inf), RubinEstimate(values, errors, 20)
    assert_allclose(np.ravel([large.value, large.std_error**2, large.missing_proportion]), [2, 10 / 3, 0.4])
    assert_allclose(large.df, 12.5)
    df = 1 / (1 / 12.5 + 1 / (21 / 23 * 20 * 0.6))
    assert_allclose(small.df, df)
    assert_allclose(np.ravel(small.compute_interval(0.1)), stats.t.interval(0.9, df, 2, np.sqrt(10 / 3)))
    assert_allclose(small.p_value, 2 * stats.t.sf(2 / np.sqrt(10 / 3), df))


@pytest.mark.parametrize("m", [3, 6])
def test_joint_test_is_d1(m):
    rng = np.random.default_rng(m)
    values, covariances = rng.normal(1, 0.5, (m, 2)), stats.wishart.rvs(9, np.eye(2) / 9, m, random_state=rng)
    mean, inverse = values.mean(axis=0), np.linalg.inv(covariances.mean(axis=0))
    r, t = (1 + 1 / m) * np.trace(np.cov(values.T) @ inverse) / 2, 2 * (m - 1)
    df = 4 + (t - 4) * (1 + (1 - 2 / t) / r) ** 2 if t > 4 else t * 1.5 * (1 + 1 / r) ** 2 / 2
    d1 = mean @ inverse @ mean / (2 * (1 + r))
    actual = run_pooled_wald_test(
        list(map(EstimateWithCovariance.from_covariance, values, covariances, strict=True))
    )
    assert_allclose(actual, [d1, 2, df, stats.f.sf(d1, 2, df)], rtol=1e-6)


@pytest.mark.parametrize("function", [rocglm, aucreg, inducedroc])
def test_coefficients_are_pooled_untransformed(function):
    fits = [function("y ~ x", data) for data in DATA]
    pooled = pool(fits)
    tidy = pooled.tidy()
    expected = apply_rubin_rules([fit.params for fit in fits], [fit.bse for fit in fits])
    assert_allclose(tidy[["estimate", "std_error", "missing_share"]].T, expected)
    assert_allclose(tidy.p_value, 2 * stats.t.sf(abs(tidy.statistic), tidy.df))
    within = np.mean([fit.cov_params() for fit in fits], axis=0)
    assert_allclose(pooled.cov_params(), within + 1.25 * np.cov([fit.params for fit in fits], rowvar=False))
    assert_allclose(pooled.anova().p_value, pooled.pvalues[pooled.anova().term], rtol=1e-6)


@pytest.mark.parametrize(
    ("fit", "query"),
    [
        (lambda data: roc("D ~ y + z", data, by="g"), lambda fit: fit.auc()),
        (lambda data: roc("D ~ y", data, adjust="~ x"), lambda fit: fit.roc([0.1, 0.3])),
        (lambda data: rocglm("y ~ x", data), lambda fit: fit.pauc((0, 0.2), AT, scale="mean")),
        (lambda data: aucreg("y ~ x", data, method="pairs"), lambda fit: fit.auc(AT)),
        (lambda data: inducedroc("y ~ x", data), lambda fit: fit.roc(tpr=0.8, at=AT, at_control={"x": 0})),
        (lambda data: correctedroc("D ~ y", data, icc=0.7), lambda fit: fit.auc(replicates=[1, 3])),
        (lambda data: maxauc("D ~ y + z", data, method="logistic"), lambda fit: fit.auc()),
    ],
)
def test_probabilities_are_pooled_as_logits(fit, query):
    fits = [fit(data) for data in DATA]
    pooled, tables = pool(fits), [query(member) for member in fits]
    estimates, errors = (np.array([table[name] for table in tables]) for name in ("estimate", "std_error"))
    logit, error, proportion = apply_rubin_rules(
        special.logit(estimates), errors / (estimates * (1 - estimates))
    )
    actual, value = query(pooled), special.expit(logit)
    assert_allclose(actual[["estimate", "std_error"]].T, [value, error * value * (1 - value)])
    assert_allclose(actual.missing_share, proportion, atol=1e-12)
    assert (actual.conf_low < special.expit(logit - 1.96 * error)).all()
    assert (actual.conf_high > special.expit(logit + 1.96 * error)).all()

    assert "pooled over 4 imputations" in str(pooled)
    assert pooled.methods_text().endswith(fits[0].methods_text())
    assert query(pickle.loads(pickle.dumps(pooled))).equals(actual)


@pytest.mark.parametrize(
    "query",
    [
        lambda fit: fit.compare(AT, fpr=0.2),
        lambda fit: fit.threshold(0.1, AT),
        lambda fit: fit.curve_coefficients(),
    ],
)
def test_differences_thresholds_and_curve_coefficients_are_pooled_untransformed(query):
    fits = [inducedroc("y ~ x", data) for data in DATA]
    expected = apply_rubin_rules(
        [query(fit).estimate for fit in fits], [query(fit).std_error for fit in fits]
    )
    assert_allclose(query(pool(fits))[["estimate", "std_error", "missing_share"]].T, expected)


def test_likelihood_ratios_are_pooled_as_logs():
    fits = [roc("D ~ y", data) for data in DATA]
    ratios = [fit.accuracy(0.5).estimate[2:] for fit in fits]
    assert_allclose(pool(fits).accuracy(0.5).estimate[2:], stats.gmean(ratios))


def test_partial_areas_agree_across_scales():
    pooled = pool(roc("D ~ y", data) for data in DATA)
    raw, mean = (pooled.pauc((0, 0.2), scale=scale)[["estimate", *LIMITS]] for scale in ("raw", "mean"))
    assert_allclose(raw, 0.2 * mean)


def test_identical_data_sets_reproduce_the_fit():
    fit = rocglm("y ~ x", DATA[0])
    pooled = pool([fit] * 3)
    assert_allclose(pooled.bse, fit.bse)
    assert_allclose(pooled.conf_int(), fit.conf_int(), atol=2e-3)
    assert_allclose(pooled.auc().estimate, fit.auc().estimate)
    assert not pooled.tidy().missing_share.any()


COMPARABLE_MODELS = [
    lambda data: rocglm("y ~ x", data.assign(y=data.y + 0.7 * data.D)),
    lambda data: inducedroc("y ~ x", data.assign(y=np.exp(data.y))),
    lambda data: roc("D ~ y", data, by="g"),
]


def compare_curves(fit, **keywords):
    at = {"at": {"x": [1.5, 0, -1]}} if fit.formula == "y ~ x" else {}
    return fit.compare(**at, **keywords)


@pytest.mark.filterwarnings("ignore:The .* far from normal")
@pytest.mark.parametrize("fit_model", COMPARABLE_MODELS)
def test_identical_data_sets_reproduce_the_comparison(fit_model):
    fit, tests = fit_model(DATA[0]), ["estimate", *LIMITS, "p_value"]
    assert_allclose(compare_curves(pool([fit] * 3))[tests], compare_curves(fit)[tests], atol=1e-4)


@pytest.mark.filterwarnings("ignore:The .* far from normal")
@pytest.mark.parametrize("fit_model", COMPARABLE_MODELS)
def test_difference_is_significant_iff_interval_excludes_zero(fit_model):
    pooled = pool(map(fit_model, DATA))
    for alpha in np.geomspace(0.001, 0.5, 25):
        table = compare_curves(pooled, alpha=alpha)
        assert ((table.p_value < alpha) == (table.conf_low * table.conf_high > 0)).all()


def test_an_auc_of_one_keeps_its_interval():
    fits = [roc("D ~ y", data.assign(y=data.y + 50 * data.D)) for data in DATA]
    assert_allclose(pool(fits).auc()[["estimate", *LIMITS]], fits[0].auc()[["estimate", *LIMITS]])


def test_imputed_covariate_is_evaluated_at_common_values():
    fits = [rocglm("z ~ y", data) for data in DATA]
    assert fits[0].auc().y.tolist() != fits[1].auc().y.tolist()
    pooled, at = pool(fits), fits[0].auc()[["y"]]
    assert pooled.auc().equals(pooled.auc(at))
    counts = [fit.n_cases for fit in fits]  # they differ, by member data set's common support
    assert f"from {min(counts)} to {max(counts)} cases" in " ".join(str(pooled).split())
    assert pooled.threshold(0.1).equals(pooled.threshold(0.1, at))


def test_a_combination_keeps_its_anchor():
    fits = [maxauc("D ~ y + z", data) for data in DATA]
    pooled = pool(fits)
    assert_allclose(pooled.params, np.mean([fit.params for fit in fits], axis=0))
    assert pooled.conf_int().loc["y"].tolist() == [1, 1]
    assert_allclose(pooled.anova().p_value, pooled.pvalues, rtol=1e-6)
    assert 0 < pooled.pvalues["y"] < 0.01
    with pytest.raises(rocreg.FitError, match="sign of the anchor 'g'"):
        pool(maxauc("D ~ g + y", data, method="logistic") for data in DATA)


def test_update_refits_every_data_set():
    updated = pool(aucreg("y ~ 1", data) for data in DATA).update(". ~ . + x")
    ratios = stats.gmean([aucreg("y ~ x", data).odds_ratios().estimate for data in DATA])
    assert_allclose(updated.odds_ratios().estimate, ratios)


def test_plots_show_the_pooled_numbers():
    restricted = pool(rocglm("y ~ x", data, fpr_range=(0, 0.3)) for data in DATA)
    line = restricted.plot({"x": 0}).get_legend_handles_labels()[0][0]
    assert_allclose(line.get_ydata(), restricted.roc(line.get_xdata(), {"x": 0}).estimate)
    assert f"{restricted.pauc((0, 0.3), {'x': 0}).estimate.item():.3f}" in line.get_label()
    pooled = pool(aucreg("y ~ x", data) for data in DATA)
    x, auc = max(pooled.plot_auc().get_lines(), key=lambda line: len(line.get_xdata())).get_data()
    assert_allclose(auc, pooled.auc({"x": x}).estimate)


def test_summary_reports_failed_checks():
    pooled = pool(rocglm("I(y + x^2) ~ x", data, control_model="~ x") for data in DATA)
    assert "failed in 4 of them" in str(pooled)


@pytest.mark.parametrize(
    ("fits", "message"),
    [
        (lambda a, b: roc("D ~ y", a), "two or more"),
        (lambda a, b: [a, b], "not a DataFrame"),
        (lambda a, b: [roc("D ~ y", a), roc("D ~ z", b)], "the formula"),
        (lambda a, b: [rocglm("y ~ x", a), aucreg("y ~ x", b)], "the function"),
        (lambda a, b: [rocglm("y ~ x", a), rocglm("y ~ x", b, link="logit")], "link="),
        (lambda a, b: [roc("D ~ y", a), roc("D ~ y", b, case=0)], "case="),
        (lambda a, b: [roc("D ~ y", a), roc("D ~ y", b[1:])], "number of observations"),
        (lambda a, b: [(fit := roc("D ~ y", a, adjust="~ x")).pooled, fit], "differ in"),
        (lambda a, b: [aucreg("z ~ ns(y, 2)", data) for data in (a, b)], "knots"),
        (lambda a, b: [aucreg("y ~ factor(g)", data) for data in (a, b.replace({"g": {2: 1}}))], "levels"),
        (lambda a, b: [pool([roc("D ~ y", a)] * 2)] * 2, "pooled already"),
    ],
)
def test_incompatible_fits_are_rejected(fits, message):
    with pytest.raises(InputError, match=message):
        pool(fits(*DATA[:2]))


def test_pooling_restores_nominal_coverage():
    covered = []
    for seed in range(200):
        pooled = pool(roc("D ~ y", data) for data in simulate_imputations(seed, m=3))
        tables = pooled.auc(), pooled.fits[0].auc()
        covered.append([table.conf_low[0] < POOLED_AUC < table.conf_high[0] for table in tables])
    pooled_coverage, single_coverage = np.mean(covered, axis=0)
    assert 0.92 <= pooled_coverage <= 0.985
    assert single_coverage < 0.87


def test_undefined_youden_threshold_affects_only_its_row():
    rng, status = np.random.default_rng(0), np.arange(600) % 2
    age = rng.uniform(30, 80, 600)
    marker = rng.normal(size=600) + status * 0.08 * (age - 50)
    fits = [
        rocreg.rocglm(
            "y ~ age",
            {"D": status, "age": age, "y": marker + rng.normal(0, 0.1, 600)},
            baseline=["1", "qnorm(t)"],
        )
        for _ in range(2)
    ]
    keywords = {"best": "youden", "at": {"age": [33, 75]}}
    with pytest.warns(rocreg.RocregWarning):
        pooled, *estimates = (fit.threshold(**keywords).estimate for fit in (rocreg.pool(fits), *fits))
    assert pooled.isna().tolist() == [True, False]
    assert pooled[1] == pytest.approx((estimates[0][1] + estimates[1][1]) / 2)


@pytest.mark.parametrize("axis", ["fpr", "tpr"])
def test_pooled_limits_are_monotone(axis):
    fits = [rocreg.roc("D ~ Y1 + Y2", rocreg.datasets.screening(40, 60, seed=seed)) for seed in range(3)]
    table = rocreg.pool(fits).roc(**{axis: np.linspace(0, 1, 81)})
    low, estimate, high = table[["conf_low", "estimate", "conf_high"]].to_numpy().T.reshape(3, 2, -1)
    assert (np.diff([low, high]) >= -1e-12).all()
    assert ((low <= estimate) & (estimate <= high)).all()
