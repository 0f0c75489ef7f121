import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.stats.anova import anova_lm

from rocreg import correctedroc, datasets

WIDE_FORMULA = "D ~ cbind(y1, y2, y3)"
ESTIMATE_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]


@pytest.fixture
def wide_data():
    return datasets.replicates(60, 80)


@pytest.fixture
def long_data():
    return datasets.replicates(60, 80, long=True)


def collect_estimates(fit):
    tables = [fit.components(), fit.auc(replicates=[1, np.inf]), fit.roc(0.1), fit.threshold(best="youden")]
    return pd.concat(tables)[ESTIMATE_COLUMNS].to_numpy()


def test_six_subjects_match_manual_calculation():
    """Subjects' means are 2, 6 and 10 in controls, so MSTR = 32, MSE = 2 and the true variance is 15."""
    first = np.array([1, 5, 9, 7, 11, 15])
    data = {"D": [0, 0, 0, 1, 1, 1], "a": first, "b": first + 2}
    fit = correctedroc("D ~ cbind(a, b)", data, transform="identity")
    assert_allclose(fit.anova_table.mean_sq, [32, 2, 32, 2])
    assert_allclose(fit.icc, 15 / 17)
    assert_allclose(fit.theta, np.sqrt(2 / 15))
    assert_allclose(fit.uncorrected_auc, special.ndtr(6 / np.sqrt(34)))
    assert_allclose(fit.auc(replicates=[2, np.inf]).estimate, special.ndtr(6 / np.sqrt([32, 30])))


def test_anova_matches_statsmodels_on_unbalanced_data(long_data):
    table = correctedroc("D ~ y", long_data, subject="id", transform="identity").anova_table
    expected = pd.concat(
        anova_lm(smf.ols("y ~ C(id)", long_data[status == long_data.D]).fit()) for status in (1, 0)
    )
    columns = ["df", "sum_sq", "mean_sq"]
    assert_allclose(table[columns], expected[columns])


@pytest.mark.parametrize("transform", [None, "identity"])
def test_wide_and_long_formats_agree_in_any_order_and_units(wide_data, long_data, transform):
    shuffled = long_data.sample(frac=1, random_state=0).assign(id=lambda d: "s" + d.id.astype(str))
    by_column = correctedroc(WIDE_FORMULA, wide_data, transform=transform)
    assert_allclose(
        collect_estimates(by_column), collect_estimates(by_column.update("D ~ y", shuffled, subject="id"))
    )
    for expression in ("1e-9 * y", "y + 1e8"):
        assert_allclose(
            by_column.update(f"D ~ I({expression})", long_data, subject="id").auc()[ESTIMATE_COLUMNS],
            by_column.auc()[ESTIMATE_COLUMNS],
            rtol=1e-6,
        )


@pytest.mark.parametrize("transform", [None, "identity"])
def test_counts_equal_repeated_rows(wide_data, long_data, transform):
    for data, formula, keywords in ((wide_data, WIDE_FORMULA, {}), (long_data, "D ~ y", {"subject": "id"})):
        data = data.assign(n=1 + data.index % 3)
        aggregated = correctedroc(formula, data, freq="n", transform=transform, **keywords)
        repeated = correctedroc(formula, data.loc[data.index.repeat(data.n)], transform=transform, **keywords)
        assert_allclose(collect_estimates(aggregated), collect_estimates(repeated))
        assert_allclose(aggregated.checks().p_value, repeated.checks().p_value)


def test_curve_matches_binormal_distribution_of_true_values(wide_data):
    fit = correctedroc(WIDE_FORMULA, wide_data, transform="identity")
    components = fit.components().set_index(["group", "quantity"]).estimate
    cases, controls = (
        stats.norm(components[g, "mean"], components[g, "true variance"] ** 0.5) for g in ("case", "control")
    )
    assert_allclose(fit.roc(0.1).estimate, cases.sf(controls.isf(0.1)))
    assert_allclose(fit.threshold(tpr=0.9).estimate, cases.isf(0.9))
    partial_areas = [fit.pauc(fpr_range).estimate.item() for fpr_range in ((0, 0.5), (0.5, 1))]
    assert_allclose(sum(partial_areas), fit.auc().estimate)
    assert_allclose(fit.compare().estimate, fit.auc().estimate - fit.uncorrected_auc)


def test_theta_icc_and_error_sd_are_equivalent(wide_data):
    sds = wide_data.groupby("D").y1.std()
    delta = wide_data.groupby("D").y1.mean().diff()[1] / np.hypot(*sds)
    error_sd = {"case": 0.6 * sds[1], "control": 0.6 * sds[0]}
    for keywords in (
        {"theta": 0.75},
        {"icc": 0.64},
        {"icc": pd.Series(0.64, ["case", "control"])},
        {"error_sd": error_sd},
    ):
        fit = correctedroc("D ~ y1", wide_data, transform="identity", **keywords)
        assert_allclose(fit.auc().estimate, special.ndtr(1.25 * delta))
        assert_allclose([*fit.icc, fit.theta], [0.64, 0.64, 0.75])


@pytest.mark.parametrize("transform", [None, "identity"])
def test_lower_direction_mirrors_the_marker(long_data, transform):
    higher = correctedroc("D ~ y", long_data, subject="id", transform=transform)
    lower = higher.update("D ~ I(-y)", direction="lower")
    assert_allclose(-lower.transformation[::-1], higher.transformation)
    assert_allclose(lower.auc()[ESTIMATE_COLUMNS], higher.auc()[ESTIMATE_COLUMNS])
    assert_allclose(-lower.threshold(0.1).conf_high, higher.threshold(0.1).conf_low)
    assert_allclose(-lower.components().estimate[0], higher.components().estimate[0])
    negated = higher.update("D ~ I(-y)").auc()
    assert_allclose(1 - negated[["conf_high", "conf_low"]], higher.auc()[["conf_low", "conf_high"]])


def test_influence_matches_finite_differences(wide_data):
    anova = correctedroc(WIDE_FORMULA, wide_data, transform="identity")._fit.measurements.anova
    weights = np.random.default_rng(0).uniform(0.5, 2, len(wide_data))
    steps = 1e-4 * np.eye(len(wide_data))
    slopes = (anova.compute_parameters(weights + steps) - anova.compute_parameters(weights - steps)) / 2e-4
    assert_allclose(anova.estimate_parameters(weights).influence(), slopes, atol=1e-6)


@pytest.mark.parametrize(("transform", "n_boot", "tolerance"), [(None, 300, 0.15), ("identity", 1000, 0.1)])
def test_variance_follows_the_design_and_matches_the_bootstrap(transform, n_boot, tolerance):
    data = datasets.replicates(300, 300, long=True).assign(
        w=lambda d: 1 + d.id % 3, region=lambda d: d.id % 2
    )
    duplicated = pd.concat([data, data.assign(id=-data.id)]).assign(family=lambda d: d.id.abs())
    design = {"subject": "id", "weights": "w", "survey_strata": "region", "transform": transform}
    single, doubled = (
        correctedroc("D ~ y", data, **design),
        correctedroc("D ~ y", duplicated, cluster="family", **design),
    )
    assert_allclose(doubled.auc().std_error, single.auc().std_error, rtol=0.01)
    design.pop("survey_strata")
    analytic = correctedroc("D ~ y", data, **design)
    resampled = analytic.update(se="bootstrap", n_boot=n_boot)
    assert_allclose(collect_estimates(resampled)[:, 1], collect_estimates(analytic)[:, 1], rtol=tolerance)


def test_correction_removes_attenuation_bias():
    fit = correctedroc(WIDE_FORMULA, datasets.replicates(50_000, 50_000), transform="identity")
    assert_allclose([fit.uncorrected_auc, fit.auc().estimate.item()], [0.773, 0.856], atol=0.004)
