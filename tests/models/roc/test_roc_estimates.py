"""Curves, areas, thresholds and cut-offs against pROC's numbers, hand-worked cases and brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from statsmodels.stats.multitest import multipletests

from rocreg import datasets, roc
from rocreg.curves.empirical import PooledSource
from rocreg.curves.empirical.measures import AUC, MeanSpecificity, NormalizedPauc
from rocreg.models.roc.result import RocResult
from tests.reference_estimators import compute_finite_differences, compute_placement_values, compute_responses

SMALL_DATA = pd.DataFrame(
    {
        "D": [1] * 9 + [0] * 11,
        "a": [3, 5, 5, 7, 8, 2, 9, 6, 6, 1, 2, 2, 5, 4, 3, 6, 1, 0, 4, 7],
        "b": [1.2, 3.4, 0.7, 2.9, 2.2, 1.9, 0.4, 3.1, 1.5, 1, 2.5, 0.3, 1.7, 0.9, 3, 0.2, 1.4, 0.8, 2, 0.1],
    }
)
LIMITS = ["conf_low", "conf_high"]


def simulate_binormal(row_count, seed=0, shift=1.2):
    status = np.arange(row_count) % 2
    return pd.DataFrame(
        {"D": status, "y": np.random.default_rng(seed).normal(size=row_count) + shift * status}
    )


def test_agrees_with_proc():
    # r <- roc(D, y, levels = 0:1, direction = "<"); var(r); ci.auc(r); auc(r, partial.auc = c(.9, .6));
    # auc(r, partial.auc = c(1, .7), partial.auc.focus = "se", partial.auc.correct = TRUE); roc.test(ra, rb)
    fit = roc("D ~ a + b", SMALL_DATA, interval="wald")
    assert_allclose(
        fit.auc()[["estimate", "std_error", *LIMITS]],
        [
            [0.787878787879, 0.103523034497, 0.584977368693, 0.990780207064],
            [0.686868686869, 0.12426705841, 0.44330972792, 0.930427645818],
        ],
    )
    assert_allclose(fit.pauc((0.1, 0.4)).estimate, [0.196868686869, 0.142424242424])
    assert_allclose(fit.pauc(tpr=(0.7, 1), scale="mcclish").estimate, [0.713260051495, 0.613784907903])
    default = roc("D ~ a + b", SMALL_DATA)
    assert_allclose(
        default.compare()[["p_value", *LIMITS]], [[0.55954192037, -0.238267842943, 0.440288044963]]
    )
    assert_allclose(default.joint_test().p_value, 0.55954192037)


def test_levels_distinguish_values_that_differ_in_last_bits():
    rng = np.random.default_rng(0)
    adjacent = 1 + rng.integers(0, 900, 600) * 2.0**-52
    values = rng.permutation(np.r_[adjacent, -adjacent, 0.0, -0.0, 5e-324, 1.7e308, rng.normal(size=99)])
    pooled = PooledSource.from_marker(values, 5)
    assert np.array_equal(pooled.values, np.unique(values)[::-1])
    assert np.array_equal(pooled.values[pooled.level], values)


@pytest.mark.parametrize("decimals", [0, 8])
@pytest.mark.parametrize("measure", [AUC, NormalizedPauc(0.13, 0.41), MeanSpecificity(0.52, 0.93)])
def test_influence_is_the_derivative_in_each_weight(measure, decimals):
    rng = np.random.default_rng(1)
    source = PooledSource.from_marker((rng.normal(size=50) + (np.arange(50) < 20)).round(decimals), 20)
    weights = rng.uniform(0.5, 2, 50)

    def compute_estimate(weights):
        return measure(source.build_curve(weights), (20, 30))

    expected = compute_finite_differences(compute_estimate, weights, np.arange(50), 1e-6)
    assert_allclose(compute_estimate(weights).influence(), expected, atol=1e-7)


def test_ties_are_interpolated_linearly():
    fit = roc("D ~ y", {"D": [1, 1, 1, 1, 0, 0, 0, 0], "y": [3, 2, 2, 1, 2, 2, 1, 0]})
    assert fit.curve()[["threshold", "fpr", "tpr"]].to_numpy().tolist() == [
        [np.inf, 0, 0],
        [3, 0, 0.25],
        [2, 0.5, 0.75],
        [1, 0.75, 1],
        [0, 1, 1],
    ]
    assert_allclose(fit.roc([0, 0.25, 0.5, 1]).estimate, [0.25, 0.5, 0.75, 1])
    assert_allclose(fit.roc(tpr=[0.1, 0.5, 1]).estimate, [0, 0.25, 0.75])
    assert_allclose(fit.placements, [0, 0.25, 0.25, 0.625])


def test_sensitivity_includes_the_uncertainty_of_the_threshold():
    actual, threshold = roc("D ~ y", simulate_binormal(200_000)).roc(0.1), norm.isf(0.1)
    sensitivity, slope = norm.sf(threshold - 1.2), norm.pdf(threshold - 1.2) / norm.pdf(threshold)
    assert_allclose(
        actual.std_error, np.sqrt((sensitivity * (1 - sensitivity) + slope**2 * 0.09) / 1e5), rtol=0.06
    )


def test_binned_standard_errors_match_unbinned():
    fit = roc("D ~ y", simulate_binormal(30_000).assign(w=lambda frame: 1 + frame.index % 3), weights="w")
    gridded, direct = fit.roc().set_index("fpr").loc[[0.02, 0.3, 0.9]], fit.roc([0.02, 0.3, 0.9])
    assert_allclose(gridded.estimate, direct.estimate)
    assert_allclose(gridded.std_error, direct.std_error, rtol=0.04)


def test_perfect_separation_has_intervals_of_positive_width():
    fit = roc("D ~ y + I(2 * y)", simulate_binormal(60, shift=20))
    for table in (fit.auc(), fit.pauc((0, 0.2), scale="mean"), fit.roc(0.1)):
        assert_allclose(table[["estimate", "conf_high"]], 1)
        assert table.conf_low.between(0.7, 0.96).all()
    difference = fit.compare().iloc[0]
    assert difference.conf_low < -0.04 < 0.04 < difference.conf_high
    assert difference.p_value == 1


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_thresholds_attain_reported_rates(direction):
    sign = 1 if direction == "higher" else -1
    data = simulate_binormal(150).assign(y=lambda frame: sign * frame.y.round(1))
    fit = roc("D ~ y", data, direction=direction, n_boot=100)
    rates = {threshold: (sign * data.y >= sign * threshold).groupby(data.D).mean() for threshold in data.y}
    best = fit.threshold(best="youden")
    assert_allclose(
        best.apparent_sensitivity + best.apparent_specificity - 1,
        max(rate[1] - rate[0] for rate in rates.values()),
    )
    by_fpr, by_tpr = fit.threshold(fpr=0.2).iloc[0], fit.threshold(tpr=0.9).iloc[0]
    assert by_fpr.sensitivity == pytest.approx(max(rate[1] for rate in rates.values() if rate[0] <= 0.2))
    assert 1 - by_tpr.specificity == pytest.approx(min(rate[0] for rate in rates.values() if rate[1] >= 0.9))
    for row in (by_fpr, by_tpr):
        assert_allclose(rates[row.estimate], [1 - row.specificity, row.sensitivity])
        assert row.conf_low < row.estimate < row.conf_high


def test_youden_accuracy_is_corrected_for_optimism():
    actual = pd.concat(
        roc("D ~ y", simulate_binormal(80, seed), n_boot=50).threshold(best="youden") for seed in range(100)
    )
    expected = (norm.sf(actual.estimate - 1.2) + norm.cdf(actual.estimate)).mean()
    assert (actual.apparent_sensitivity + actual.apparent_specificity).mean() - expected > 0.06
    assert abs((actual.sensitivity + actual.specificity).mean() - expected) < 0.03


def test_fixed_cutoff_matches_hand_calculation():
    data = {"D": [1, 1, 0, 0], "test": [True, False, True, False], "n": [80, 20, 30, 270]}
    fit = roc("D ~ test", data, freq="n")
    assert fit.two_by_two(True)[["cases", "controls"]].to_numpy().tolist() == [[80, 30], [20, 270]]
    table = fit.accuracy(1, prevalence=0.2)
    assert_allclose(table.estimate, [0.8, 0.9, 8, 2 / 9, 2 / 3, 0.72 / 0.76])
    # Wilson's limits, and Simel's for the positive likelihood ratio.
    assert_allclose(table[LIMITS][:2], [[0.7112, 0.8666], [0.8608, 0.9291]], atol=0.002)
    assert_allclose(
        table[LIMITS].iloc[2], 8 * np.exp(1.96 * np.sqrt(0.2 / 80 + 0.9 / 30) * np.array([-1, 1])), rtol=0.01
    )


def test_cutoff_without_false_positives_has_infinite_ratio():
    table = roc("D ~ a", SMALL_DATA).accuracy(8, prevalence=0.1).set_index("measure")
    assert table.estimate["positive likelihood ratio"] == np.inf
    assert 0 < table.conf_low["positive predictive value"] < table.estimate["positive predictive value"] == 1
    assert not table.isna().any(axis=None)


def test_ordered_categories_and_directions_by_marker():
    data = datasets.lesions()
    fit = roc("D ~ diffusion + rating", data, direction={"diffusion": "lower"})
    equivalent = roc("D ~ I(-diffusion) + code", data.assign(code=data.rating.cat.codes))
    assert_allclose(fit.auc().iloc[:, 1:], equivalent.auc().iloc[:, 1:])
    assert (
        fit.two_by_two({"rating": "suspicious"}).cases[0] == (data.rating[data.D == 1] >= "suspicious").sum()
    )
    row = fit.threshold(fpr=0.2).iloc[1]
    assert 1 - row.specificity == pytest.approx((data.rating[data.D == 0] >= row.level).mean())


@pytest.mark.parametrize("placement", ["stratified", "linear"])
def test_adjusted_curve_equals_mean_response(placement):
    data = datasets.multicentre(60).assign(
        assay=lambda frame: (frame.assay / 5).round() if placement == "stratified" else frame.assay
    )
    terms = "~ centre" if placement == "stratified" else "~ age"
    fit = roc("D ~ assay", data, adjust=terms, control_model=terms, placement=placement)
    covariates = {"stratum": data.centre.to_numpy()} if placement == "stratified" else {"design": data.age}
    lo, hi = compute_placement_values(data.assay.to_numpy(), data.D.to_numpy() == 1, **covariates)
    t = (np.arange(4000) + 0.5) / 4000
    curve = compute_responses(lo, hi, t).mean(axis=0)
    assert_allclose(fit.auc().estimate, 1 - (lo + hi).mean() / 2)
    assert_allclose(fit.roc(t[::800]).estimate, curve[::800])
    assert_allclose(fit.pauc((0.1, 0.3)).estimate, curve[400:1200].sum() / 4000, atol=1e-4)
    assert_allclose(fit.pauc(tpr=(0.6, 0.9)).estimate, (curve.clip(0.6, 0.9) - 0.6).mean(), atol=1e-4)
    assert_allclose(fit.pooled.auc().estimate, roc("D ~ assay", data).auc().estimate)


def test_intercept_only_adjustment_equals_pooled_curve():
    pooled, adjusted = (
        roc("D ~ a + b", SMALL_DATA, **keywords)
        for keywords in ({}, {"control_model": "~ 1", "placement": "stratified"})
    )
    for call in (RocResult.auc, lambda fit: fit.pauc(tpr=(0.5, 0.95))):
        pd.testing.assert_frame_equal(call(adjusted), call(pooled))


def test_covariate_specific_thresholds():
    rng = np.random.default_rng(2)
    data = simulate_binormal(20_000).assign(x=rng.uniform(0, 4, 20_000)).eval("y = y + x")
    fit, at = roc("D ~ y", data, adjust="~ x", control_model="~ x", n_boot=20), {"x": [1, 3]}
    assert_allclose(fit.threshold(0.1, at).estimate, [2.2816, 4.2816], atol=0.06)
    assert_allclose(fit.threshold(tpr=0.5, at=at).estimate, [2.2, 4.2], atol=0.06)
    assert_allclose(fit.threshold(best="youden", at=at).estimate, [1.6, 3.6], atol=0.2)


def test_markers_use_available_rows_and_pairs_use_common_rows(screening):
    data = screening.assign(
        Y1=screening.Y1.where(screening.index % 5 > 0), Y3=screening.Y3.where(screening.index % 7 > 0)
    )
    for keywords in ({}, {"control_model": "~ age"}):
        fit = roc("D ~ Y1 + Y2 + Y3", data, **keywords)
        for index, name in enumerate(["Y1", "Y2", "Y3"]):
            assert_allclose(
                fit.auc().iloc[index, 1:3].tolist(),
                roc(f"D ~ {name}", data, **keywords).auc().iloc[0, 1:3].tolist(),
            )
        for row in fit.compare().itertuples():
            pair = [row.first, row.second]
            expected = roc("D ~ " + "+".join(pair), data.dropna(subset=pair), **keywords).compare().iloc[0]
            assert_allclose(
                [row.estimate, row.std_error, row.n_cases],
                [expected.estimate, expected.std_error, expected.n_cases],
            )


def test_compare_with_correction_and_reference(screening):
    fit = roc("D ~ Y1 + Y2 + Y3 + score", screening)
    table = fit.compare(correction="holm")
    assert_allclose(table.p_adjusted, multipletests(table.p_value, method="holm")[1])
    versus_reference = fit.compare(reference="Y1")
    assert versus_reference["first"].tolist() == ["Y2", "Y3", "score"]
    assert_allclose(versus_reference.estimate, -table.estimate[:3])
    assert fit.joint_test().df[0] == 3
