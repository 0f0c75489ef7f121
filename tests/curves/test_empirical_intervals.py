"""Intervals for points on a curve, for fixed cut-offs and for thresholds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rocreg
from rocreg.inference.empirical_intervals import compute_woodruff_range
from tests.studies.cells_roc import compute_true_curve, simulate_markers
from tests.studies.scenarios import RATES, Scenario

LIMITS = ["conf_low", "conf_high"]
RATINGS = Scenario(effect=0, control="flat", marker="ratings")


def simulate_binormal(case_count, control_count, shift=1.2, seed=0):
    rng, status = np.random.default_rng(seed), np.repeat([1, 0], [case_count, control_count])
    x = rng.normal(size=len(status))
    return pd.DataFrame({"D": status, "y": rng.normal(shift * status + 0.5 * x), "x": x})


def compute_wilson(successes, trials, alpha=0.05):
    return stats.binomtest(successes, trials).proportion_ci(1 - alpha, method="wilson")


@pytest.mark.parametrize(("true_positives", "case_count"), [(2, 4), (7, 7), (0, 9), (51, 60)])
@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_fixed_cutoff_has_textbook_wilson_limits(true_positives, case_count, alpha):
    counts = [true_positives, case_count - true_positives, 6, 31]
    data = pd.DataFrame({"D": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": counts, "site": "a"})
    rows = data.loc[data.index.repeat(data.n)]
    two_sites = pd.concat([rows, simulate_binormal(5, 5).assign(site="b")])
    expected = [compute_wilson(true_positives, case_count, alpha), compute_wilson(31, 37, alpha)]
    for table, keywords in ((data, {"freq": "n"}), (rows, {}), (two_sites, {"by": "site"})):
        actual = rocreg.roc("D ~ y", table, **keywords).accuracy(1, alpha=alpha)
        assert_allclose(actual[LIMITS][:2], expected, atol=1e-12)


def test_flat_part_of_curve_has_wilson_limits():
    marker = np.r_[np.full(12, 2.0), np.full(8, -1.0), np.linspace(0, 1, 500)]
    fit = rocreg.roc("D ~ y", {"D": np.arange(520) < 20, "y": marker})
    assert_allclose(fit.roc(0.5)[LIMITS].iloc[0], compute_wilson(12, 20), atol=1e-8)


def test_curve_limits_match_a_sum_over_the_binomial_distribution():
    data = simulate_binormal(80, 400)
    cases, controls = data.y[data.D == 1].to_numpy(), np.sort(data.y[data.D == 0])[::-1]
    tpr = np.r_[0, (cases > controls[:, None]).mean(axis=1), 1]
    masses = stats.binom.pmf(np.arange(401), 400, 0.15)
    weights = (np.r_[masses, 0] + np.r_[0, masses]) / 2  # the cut-off lies between two controls

    def compute_excess(limit, target):
        return weights @ stats.norm.cdf(limit, tpr, np.sqrt(limit * (1 - limit) / 80)) - target

    expected = [optimize.brentq(compute_excess, 0.01, 0.99, args=(target,)) for target in (0.025, 0.975)]
    assert_allclose(rocreg.roc("D ~ y", data).roc(0.15)[LIMITS].iloc[0], expected, atol=0.002)


def test_limits_at_a_tpr_mirror_those_of_the_exchanged_groups():
    data = simulate_binormal(40, 90)
    direct = rocreg.roc("D ~ y", data).roc(tpr=[0.33, 0.87])[LIMITS].to_numpy()
    exchanged = rocreg.roc("D ~ y", data.assign(D=1 - data.D), direction="lower").roc([0.67, 0.13])
    assert_allclose(direct, 1 - exchanged[LIMITS[::-1]].to_numpy(), atol=1e-8)


@pytest.mark.parametrize("fpr", [0.02, 0.03])
def test_sensitivity_on_the_first_chord_of_ratings_is_covered(fpr):
    truth = np.interp(fpr, RATES, compute_true_curve(RATINGS))
    studies = (simulate_markers(RATINGS, "", np.random.default_rng(seed)) for seed in range(200))
    rows = [rocreg.roc("D ~ y", data).roc(fpr).iloc[0] for data in studies]
    assert np.mean([row.conf_low <= truth <= row.conf_high for row in rows]) > 0.93


@pytest.mark.parametrize(("rate", "size"), [(0.1, 30), (0.05, 200), (0.5, 25), (0.9, 100)])
def test_woodruff_range_approximates_exact_order_statistics(rate, size):
    def compute_excess(count, target):
        return stats.beta.sf(rate, count + 0.5, size - count + 0.5) - target

    expected = [optimize.brentq(compute_excess, 0, size, args=(target,)) for target in (0.025, 0.975)]
    actual = compute_woodruff_range(np.array([rate]), stats.norm.isf(0.025), size)
    assert_allclose(size * actual.ravel(), expected, atol=0.25)  # in observations


@pytest.mark.parametrize("keywords", [{}, {"adjust": "~ x", "control_model": "~ x"}])
def test_too_few_controls_leave_the_threshold_and_the_sensitivity_unbounded(keywords):
    fit = rocreg.roc("D ~ y", simulate_binormal(100, 100), **keywords)
    table = fit.threshold([0.01, 0.1], {"x": [0]} if keywords else None)
    assert np.isinf(table.conf_high).tolist() == [True, False]
    assert np.isfinite(table.std_error).all()
    assert (fit.roc([0.01, 0.1]).conf_low < 0.01).tolist() == [True, False]


@pytest.mark.parametrize("sign", [1, -1])
def test_rule_out_and_rule_in_cutoffs_are_observed_values(sign):
    data = simulate_binormal(30, 30, shift=2)
    cases, controls = data.y[data.D == 1], data.y[data.D == 0]
    fit = rocreg.roc("D ~ y", data.assign(y=sign * data.y), direction="higher" if sign > 0 else "lower")
    rule_out, rule_in = fit.threshold(tpr=1).iloc[0], fit.threshold(fpr=0).iloc[0]
    assert (sign * rule_out.estimate, rule_out.sensitivity) == (cases.min(), 1)
    assert (sign * rule_in.estimate, rule_in.specificity) == (cases[cases > controls.max()].min(), 1)
    assert np.isnan([rule_out.std_error, rule_in.std_error]).all()
    assert -sign * np.inf in rule_out[LIMITS].tolist()
    assert sign * np.inf in rule_in[LIMITS].tolist()


@pytest.mark.filterwarnings("ignore:at= goes beyond")
@pytest.mark.parametrize("keywords", [{}, {"control_model": "~ x"}, {"placement": "normal"}])
def test_adjusted_rule_out_and_rule_in_cutoffs_classify_a_whole_group(keywords):
    data = simulate_binormal(40, 60)
    fit = rocreg.roc("D ~ y", data, adjust="~ x", **keywords)
    cases, controls = data[data.D == 1], data[data.D == 0]
    rule_out, rule_in = fit.threshold(tpr=1, at=cases[["x"]]), fit.threshold(fpr=0, at=controls[["x"]])
    assert 0 <= (cases.y.to_numpy() - rule_out.estimate).min() < 1e-6
    assert 0 < (rule_in.estimate - controls.y.to_numpy()).min() < 1e-6
    assert (rule_out.sensitivity.min(), rule_in.specificity.min()) == (1, 1)


def test_models_reject_endpoint_thresholds_with_a_remedy():
    with pytest.raises(rocreg.InputError, match=r"no finite cut-off at tpr=1.*roc\("):
        rocreg.rocglm("y ~ x", simulate_binormal(40, 60)).threshold(tpr=1)


@pytest.mark.parametrize("marker", [np.arange(40.0), np.arange(40) // 10])
def test_infinite_threshold_has_no_standard_error(marker):
    row = rocreg.roc("D ~ y", {"D": np.arange(40) % 2 == 0, "y": marker}).threshold(0.01).iloc[0]
    assert row.estimate == row.conf_high == np.inf
    assert np.isnan(row.std_error)


@pytest.mark.filterwarnings("ignore:The cut-off")
def test_undefined_accuracy_rows_are_nan():
    table = rocreg.roc("D ~ y", simulate_binormal(20, 20)).accuracy(50, prevalence=0.2).set_index("measure")
    assert len(table) == 6
    assert table.index[table.estimate.isna()].tolist() == [
        "positive likelihood ratio",
        "positive predictive value",
    ]
    assert table.estimate["negative predictive value"] == pytest.approx(0.8)


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("convert", [float, lambda value: value])
def test_cutoff_taken_from_a_float32_column_includes_its_ties(direction, dtype, convert):
    marker = np.float32([0.1, 0.22, 0.7, 0.22, 0.1, 0.7, 0.3, 0.3]).astype(dtype)
    fit = rocreg.roc("D ~ y", {"D": [1, 1, 1, 1, 0, 0, 0, 0], "y": marker}, direction=direction)
    for cutoff in np.unique(marker):
        is_positive = marker >= cutoff if direction == "higher" else marker <= cutoff
        actual = fit.two_by_two(convert(cutoff)).iloc[0]
        assert (actual.cases, actual.controls) == (is_positive[:4].sum(), is_positive[4:].sum())


def test_summary_prints_each_note_once():
    data = simulate_binormal(60, 120).eval("z = y + x")
    data.loc[:2, "x"] = 6
    text = str(rocreg.roc("D ~ y + z", data, adjust="~ x", control_model="~ x"))
    assert text.count("Extrapolation") == 1
