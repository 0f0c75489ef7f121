import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rocreg
from rocreg import correctedroc, datasets
from tests.reference_estimators import compute_finite_differences

WIDE_FORMULA = "D ~ cbind(y1, y2, y3)"
ESTIMATE_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]


def simulate_data(case_count, control_count, transform_latent=np.exp, shift=2.0, case_sd=1.6, seed=0):
    rng, status = np.random.default_rng(seed), np.repeat([1, 0], [case_count, control_count])
    true_values = rng.normal(shift * status, np.where(status, case_sd, 1))
    return pd.DataFrame(
        {"D": status} | {f"y{k}": transform_latent(rng.normal(true_values, 0.8)) for k in (1, 2, 3)}
    )


def compute_reference_scores(data):
    """Iterate the definition to its fixed point, with one scalar root search for each quantile."""
    is_case, values = data.D.to_numpy() == 1, np.sort(data.y.unique())
    weights = (data.w / data.groupby("id").y.transform("size")).to_numpy()
    case_proportion = data.groupby("id").D.first().mean()
    weights = np.where(
        is_case,
        case_proportion * weights / weights[is_case].sum(),
        (1 - case_proportion) * weights / weights[~is_case].sum(),
    )
    ranks = [weights[data.y <= value].sum() for value in values[:-1]]
    ranks = [ranks[0] / 4, *ranks, 1 - (1 - ranks[-1]) / 4]

    def compute_cdf_residual(z, rank, means, sds):
        return np.dot([case_proportion, 1 - case_proportion], special.ndtr((z - means) / sds)) - rank

    means, sds = np.zeros(2), np.ones(2)
    for _ in range(60):
        quantiles = np.array(
            [optimize.brentq(compute_cdf_residual, -50, 50, (rank, means, sds)) for rank in ranks]
        )
        scores = (quantiles[:-1] + quantiles[1:]) / 2
        z = scores[values.searchsorted(data.y)]
        means = np.array([np.average(z[rows], weights=weights[rows]) for rows in (is_case, ~is_case)])
        variances = np.array(
            [np.cov(z[rows], aweights=weights[rows], ddof=0) for rows in (is_case, ~is_case)]
        )
        unit = np.sqrt(variances.mean())
        scores, means, sds = (scores - means[1]) / unit, (means - means[1]) / unit, np.sqrt(variances) / unit
    return pd.Series(scores, values)


def test_default_is_the_anova_of_the_reference_scores():
    data = datasets.replicates(25, 40, long=True).assign(
        y=lambda d: (d.y / 3).round(), w=lambda d: 1 + d.id % 3
    )
    expected_scores = compute_reference_scores(data)
    fit = correctedroc("D ~ y", data, subject="id", weights="w")
    assert_allclose(fit.transformation, expected_scores.reset_index(), atol=1e-6)
    expected = fit.update(data=data.assign(y=data.y.map(expected_scores)), transform="identity")
    assert_allclose(fit.components().estimate, expected.components().estimate, atol=1e-6)
    assert_allclose(fit.anova_table.sum_sq, expected.anova_table.sum_sq, rtol=1e-6)
    threshold = np.interp(expected.threshold(0.2).estimate, expected_scores, expected_scores.index)
    assert_allclose(fit.threshold(0.2).estimate, threshold, rtol=1e-6)


@pytest.mark.parametrize(("formula", "keywords"), [(WIDE_FORMULA, {}), ("D ~ y1", {"icc": 0.7})])
def test_influence_equals_finite_differences(formula, keywords):
    data = datasets.replicates(20, 30).round()
    estimator = correctedroc(formula, data, **keywords)._fit.transformation.estimator
    weights = np.random.default_rng(0).uniform(0.5, 2, len(data))

    def estimate_parameters(weights):
        return estimator.estimate_parameters(weights, np.array([95.3, 120.0]))

    expected = compute_finite_differences(estimate_parameters, weights, np.arange(len(data)))
    assert_allclose(estimate_parameters(weights).influence(), expected, atol=1e-6)


def test_results_are_invariant_to_monotone_transformations():
    raw = correctedroc(WIDE_FORMULA, simulate_data(60, 80))
    logged = raw.update("D ~ cbind(log(y1), log(y2), log(y3))")
    for method in ("auc", "components", "compare"):
        pd.testing.assert_frame_equal(
            getattr(raw, method)()[ESTIMATE_COLUMNS], getattr(logged, method)()[ESTIMATE_COLUMNS]
        )
    pd.testing.assert_frame_equal(raw.checks(), logged.checks())
    columns = ["estimate", "conf_low", "conf_high"]
    assert_allclose(np.log(raw.threshold(0.1)[columns]), logged.threshold(0.1)[columns], atol=2e-3)


def test_auc_is_invariant_to_swapping_groups_and_direction():
    fit = correctedroc(WIDE_FORMULA, simulate_data(40, 90))
    swapped = fit.update(case=0, direction="lower")
    assert_allclose(swapped.auc()[ESTIMATE_COLUMNS], fit.auc()[ESTIMATE_COLUMNS], rtol=1e-6)


def test_auc_is_invariant_to_rescaling_weights_of_one_group():
    data = simulate_data(40, 90).assign(w=lambda d: np.where(d.D, 1, 500))
    fit = correctedroc(WIDE_FORMULA, data)
    assert_allclose(fit.update(weights="w").auc()[ESTIMATE_COLUMNS], fit.auc()[ESTIMATE_COLUMNS], rtol=1e-6)


@pytest.mark.parametrize(
    "transform_latent",
    [np.exp, lambda latent: np.round(10 * np.exp(0.3 * latent))],
    ids=["lognormal", "rounded"],
)
def test_known_curve_is_recovered(transform_latent):
    fit = correctedroc(WIDE_FORMULA, simulate_data(20_000, 40_000, transform_latent))
    assert_allclose(fit.auc().estimate, special.ndtr(2 / np.hypot(1, 1.6)), atol=0.004)
    assert_allclose(fit.roc(0.1).estimate, stats.norm.sf(special.ndtri(0.9), 2, 1.6), atol=0.008)
    assert_allclose(fit.threshold(0.1).estimate, transform_latent(special.ndtri(0.9)), rtol=0.03)


def test_bootstrap_refits_the_transformation_for_thresholds():
    analytic = correctedroc(WIDE_FORMULA, simulate_data(200, 300))
    resampled = analytic.update(se="bootstrap", n_boot=200)
    assert_allclose(
        resampled.threshold([0.1, 0.5]).std_error, analytic.threshold([0.1, 0.5]).std_error, rtol=0.2
    )


def test_thresholds_are_not_extrapolated():
    fit = correctedroc(WIDE_FORMULA, simulate_data(30, 30, shift=0.5, case_sd=1))
    assert fit.threshold(0.01, replicates=1).conf_high.item() == np.inf
    with pytest.raises(rocreg.FitError, match="outside the range of the measurements"):
        fit.threshold(1e-9)


@pytest.mark.parametrize(("shift", "case_sd"), [(1000, 1), (0, 1e-9)], ids=["above", "between two controls"])
def test_separated_groups_are_rejected(shift, case_sd):
    rng, status = np.random.default_rng(0), np.repeat([1, 0], 30)
    data = {"D": status, "y": rng.normal(shift * status, np.where(status, case_sd, 1))}
    with pytest.raises(rocreg.FitError, match=r'separated.*transform="identity"'):
        correctedroc("D ~ y", data, icc=0.8)
    assert correctedroc("D ~ y", data, icc=0.8, transform="identity").nobs == 60


def test_checks_fail_when_no_transformation_fits():
    rng, status = np.random.default_rng(0), np.repeat([1, 0], 1000)
    true_values = rng.gamma(np.where(status, 4, 2))
    data = {f"y{k}": true_values * rng.lognormal(0, 0.4, len(status)) for k in (1, 2, 3)}
    fit = correctedroc(WIDE_FORMULA, data | {"D": status})
    assert "no transformation gives both groups normal values" in " ".join(str(fit).split())


def test_checks_detect_a_curve_that_is_not_binormal_without_replicates():
    rng, status = np.random.default_rng(0), np.repeat([1, 0], 1000)
    data = {"D": status, "y": rng.normal(3 * status * (rng.random(len(status)) < 0.4))}
    assert correctedroc("D ~ y", data, icc=0.8).checks().failed.any()


def test_pool_and_table_report_the_transformed_fit():
    fit = correctedroc(WIDE_FORMULA, simulate_data(60, 80))
    pooled = rocreg.pool([fit, fit])
    assert_allclose(pooled.auc().estimate, fit.auc().estimate)
    assert_allclose(pooled.threshold(0.1).estimate, fit.threshold(0.1).estimate)
    textbook = fit.update(transform="identity")
    table = str(rocreg.table({"default": fit, "textbook": textbook}))
    assert all(f"{model.auc().estimate.item():.3f}" in table for model in (fit, textbook))
    with pytest.raises(rocreg.InputError, match="transform="):
        rocreg.pool([fit, textbook])
