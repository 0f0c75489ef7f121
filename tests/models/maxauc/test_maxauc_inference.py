"""Coefficients, the restricted region and the validated AUC, against reference implementations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special
from sklearn.metrics import roc_auc_score, roc_curve

from rocreg import FitError, datasets, maxauc
from rocreg.models.maxauc.engine.folds import Folds
from rocreg.models.maxauc.engine.points import Points, normalise_rows
from rocreg.models.maxauc.engine.smooth import SmoothedAuc
from tests.models.maxauc.brute_force import build_panel, enumerate_pairs

FORMULA = "D ~ Y1 + Y2"


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    data = datasets.paper_study("mixture", 110, 150)
    return data.assign(
        site=rng.choice(list("abc"), len(data)),
        n=rng.integers(1, 4, len(data)),
        Y3=rng.normal(size=len(data)),
    )


@pytest.fixture(scope="module")
def fit(study):
    return maxauc(FORMULA, study)


def test_logistic_with_stratum_intercepts_agrees_with_statsmodels(study):
    actual = maxauc(FORMULA, study, method="logistic", adjust="~ site")
    expected = smf.logit(FORMULA + " + site", study).fit(disp=0, cov_type="HC0")
    assert_allclose(actual.params, expected.params[["Y1", "Y2"]] / expected.params["Y1"], rtol=1e-7)
    assert_allclose(actual.tvalues, expected.tvalues[["Y1", "Y2"]], rtol=0.03)


def test_adjusted_auc_is_invariant_to_stratum_shifts(study):
    shifted = study.assign(Y1=study.Y1 + study.site.map({"a": 0, "b": 5, "c": -9}))
    fit = maxauc(FORMULA, shifted, adjust="~ site")
    groups = shifted.assign(score=fit.predict(shifted)).groupby("site")
    aucs, pairs = np.transpose(
        [(roc_auc_score(g.D, g.score), g.D.sum() * (1 - g.D).sum()) for _, g in groups]
    )
    assert_allclose(fit.apparent_auc, np.average(aucs, weights=pairs))
    assert_allclose(fit.apparent_auc, maxauc(FORMULA, study, adjust="~ site").apparent_auc)


def test_smoothed_derivatives_agree_with_differences_over_all_pairs(study):
    data = study[["Y1", "Y2", "Y3"]]
    panel = build_panel(data, study.D, study.n, pd.factorize(study.site)[0])
    points, (case, control, weights) = Points.from_panel(panel), enumerate_pairs(panel)
    smoothed = SmoothedAuc(points, normalise_rows(np.array([1, 0.3, -0.2])), 0.6)
    differences = (panel.markers[case] - panel.markers[control]) @ points.to_markers

    def compute_auc(rotation):
        direction = normalise_rows(smoothed.direction + rotation @ smoothed.tangent)
        return np.average(special.ndtr(differences @ direction / 0.6), weights=weights)

    steps = 1e-3 * np.eye(2)
    assert_allclose(
        smoothed.compute_gradient(), [(compute_auc(h) - compute_auc(-h)) / 2e-3 for h in steps], rtol=0.02
    )  # scores are binned
    hessian = [
        [
            (compute_auc(h + k) - compute_auc(h - k) - compute_auc(k - h) + compute_auc(-h - k)) / 4e-6
            for h in steps
        ]
        for k in steps
    ]
    assert_allclose(-smoothed.compute_curvature(), hessian, atol=4e-3)
    for contributions, group_weights in zip(
        smoothed.compute_gradient_contributions(), (points.case_weight, points.control_weight), strict=True
    ):
        assert_allclose(group_weights @ contributions, smoothed.compute_gradient())


def test_standard_errors_match_sampling_sd():
    fits = [maxauc(FORMULA, datasets.paper_study("logistic", 150, 150, seed=seed)) for seed in range(150)]
    estimates, errors = np.transpose([(fit.params["Y2"], fit.bse["Y2"]) for fit in fits])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(estimates.std(), rel=0.2)


def test_fieller_limits_invert_wald_test(fit):
    for limit in fit.conf_int(0.1).loc["Y2"]:
        assert fit.wald_test(f"Y2 = {limit}").p_value == pytest.approx(0.1, abs=2e-3)
    assert fit.conf_int().loc["Y1"].tolist() == [1, 1]


def test_tests_and_scores_do_not_depend_on_the_anchor(study, fit):
    reanchored = maxauc("D ~ Y1 + I(-Y2)", study, anchor="I(-Y2)")
    assert_allclose(reanchored.params, [1 / fit.params["Y2"], -1])
    assert_allclose(reanchored.pvalues, fit.pvalues)
    assert_allclose(reanchored.anova().p_value, fit.pvalues, rtol=1e-6)
    assert_allclose(reanchored.conf_int().iloc[0], 1 / fit.conf_int().iloc[1, ::-1])
    assert_allclose(
        np.abs(reanchored.standardized), normalise_rows((fit.params * study[["Y1", "Y2"]].std()).to_numpy())
    )


@pytest.mark.parametrize("method", ["auc", "logistic"])
def test_counts_equal_repeated_rows_in_any_order(study, method):
    aggregated = maxauc(FORMULA, study, freq="n", method=method)
    repeated = maxauc(
        FORMULA, study.loc[study.index.repeat(study.n)].sample(frac=1, random_state=0), method=method
    )
    pd.testing.assert_frame_equal(aggregated.tidy(), repeated.tidy())
    pd.testing.assert_frame_equal(aggregated.alternatives(), repeated.alternatives())


def test_binary_markers_are_tested_by_logistic_regression():
    table = {
        "D": [1] * 4 + [0] * 4,
        "a": [0, 0, 1, 1] * 2,
        "b": [0, 1] * 4,
        "n": [10, 20, 30, 60, 70, 25, 20, 8],
    }
    fit, logistic = (maxauc("D ~ a + b", table, freq="n", method=method) for method in ("auc", "logistic"))
    assert_allclose(fit.pvalues, logistic.pvalues)
    assert fit.pvalues["b"] < 1e-4
    assert 0 < fit.conf_int().loc["b", 0] <= fit.params["b"] < 1
    assert "take few values" in fit.methods_text()


def test_tie_breaking_noise_marker_is_not_significant():
    rng, status, p_values = np.random.default_rng(3), np.arange(300) < 150, []
    for _ in range(20):
        data = {"D": status, "test": rng.random(300) < 0.25 + 0.45 * status, "noise": rng.normal(size=300)}
        p_values.append(maxauc("D ~ test + noise", data).pvalues["noise"])
    assert np.sum(np.less(p_values, 0.05)) <= 4


def test_score_without_near_ties_has_nonzero_standard_errors():
    rng, status = np.random.default_rng(5), np.arange(200) < 100
    marker = 20 * status + rng.normal(size=200)
    marker[:2] = -20
    fit = maxauc(FORMULA, {"D": status, "Y1": marker, "Y2": rng.normal(size=200)})
    assert fit.pvalues["Y2"] > 0.01


def test_estimates_are_robust_to_outlier(study, fit):
    contaminated = maxauc(FORMULA, study.assign(Y2=study.Y2.where(study.index > 0, 1e15)))
    assert_allclose(
        contaminated.tidy().iloc[1, 1:3].astype(float), fit.tidy().iloc[1, 1:3].astype(float), rtol=0.15
    )


def test_duplicates_within_clusters_preserve_standard_errors(study, fit):
    copies = study.assign(id=study.index).loc[study.index.repeat(3)]
    clustered = maxauc(FORMULA, copies, cluster="id")
    assert_allclose(clustered.bse, fit.bse, rtol=1e-6)
    assert_allclose(clustered.auc().std_error, fit.auc().std_error, rtol=0.05)


def test_counts_within_clusters_are_assigned_like_repeated_rows(study):
    data = study.assign(id=study.index // 2)
    aggregated = maxauc(FORMULA, data, freq="n", cluster="id", method="logistic")
    repeated = maxauc(FORMULA, data.loc[data.index.repeat(data.n)], cluster="id", method="logistic")
    pd.testing.assert_frame_equal(aggregated.auc(), repeated.auc())


def test_skewed_marker_does_not_inflate_standard_errors():
    rng, status, statistics = np.random.default_rng(4), np.arange(200) < 100, []
    for _ in range(200):
        first, noise = np.exp(rng.normal([status, 0 * status]))
        statistics.append(maxauc(FORMULA, {"D": status, "Y1": first, "Y2": noise}).tvalues["Y2"])
    assert np.std(statistics) == pytest.approx(1, abs=0.15)


def test_results_are_invariant_to_weight_scale(study):
    first, second = (
        maxauc(FORMULA, study.assign(w=study.n * c), weights="w", survey_strata="site") for c in (1, 0.013)
    )
    pd.testing.assert_frame_equal(first.tidy(), second.tidy())
    assert_allclose(first.apparent_auc, roc_auc_score(study.D, first.predict(), sample_weight=study.n))


def test_bootstrap_matches_sandwich_and_is_reproducible(study, fit):
    first, second = (maxauc(FORMULA, study, se="bootstrap", n_boot=60) for _ in range(2))
    assert first.bse["Y2"] == second.bse["Y2"] == pytest.approx(fit.bse["Y2"], rel=0.4)


@pytest.mark.parametrize("method", ["auc", "logistic"])
def test_two_steps_refit_between_the_quantiles(study, method):
    score = maxauc(FORMULA, study, method=method).predict()
    low = np.quantile(score[study.D == 0], 0.7, method="inverted_cdf")
    high = np.quantile(score[study.D == 1], 0.8, method="inverted_cdf")
    fit = maxauc(FORMULA, study, method=method, fpr_max=0.3, tpr_min=0.2, steps=2)
    assert_allclose(fit.params, maxauc(FORMULA, study[(score > low) & (score < high)], method=method).params)
    assert_allclose(fit.apparent_auc, roc_auc_score(study.D, fit.predict()))
    assert not fit.certified


def test_rescaled_pauc_matches_numerical_integral(study):
    rounded = study.round(0)
    fits = [maxauc(FORMULA, rounded, fpr_max=0.3, tpr_min=0.2, steps=steps) for steps in (None, 1, 2, 3)]
    t = np.linspace(0, 0.3, 300_001)
    tpr = np.interp(t, *roc_curve(rounded.D, fits[0].predict())[:2])
    assert_allclose(fits[0].rescaled_pauc, np.mean(tpr[tpr >= 0.2] - 0.2) / 0.8, atol=1e-5)
    assert fits[0].rescaled_pauc >= max(fit.rescaled_pauc for fit in fits) - 1e-12


def test_validated_auc_refits_without_each_fold(study):
    fit = maxauc(FORMULA, study, method="logistic")
    ordered, aucs = study.iloc[fit._sample.rows], []
    assert np.all(fit._accuracy.validation.folds.held_out.sum(axis=1) == 1)
    for held_out in fit._accuracy.validation.folds.held_out_by_fit == 1:
        test = ordered[held_out]
        assert test.D.value_counts().to_dict() == {0: 15, 1: 11}
        aucs.append(roc_auc_score(test.D, smf.logit(FORMULA, ordered[~held_out]).fit(disp=0).predict(test)))
    assert_allclose(fit.auc().estimate, np.mean(aucs))


def test_folds_do_not_split_clusters_or_matched_pairs():
    rng, status = np.random.default_rng(1), np.arange(80) < 40
    markers, pair, cluster = rng.normal(size=(80, 2)), np.arange(80) % 40, rng.permutation(80) // 4
    for stratum, cluster_argument, unit in ((pair, None, pair), (None, cluster, cluster)):
        folds = Folds.assign_folds(
            build_panel(markers, status, None, stratum), np.ones(80), cluster_argument, seed=0
        )
        assert pd.DataFrame(folds.held_out_by_fit.T).groupby(unit).nunique().eq(1).all(axis=None)
        assert folds.held_out_by_fit.any(axis=1).all()


def test_validated_auc_of_noise_is_one_half():
    rng, validated, apparent = np.random.default_rng(2), [], []
    for _ in range(40):
        noise = pd.DataFrame(rng.normal(size=(500, 6)), columns=list("uvwxyz")).assign(D=[0, 1] * 250)
        fit = maxauc("D ~ .", noise, method="logistic")
        validated.append(fit.auc().estimate[0])
        apparent.append(fit.apparent_auc)
    assert np.mean(validated) == pytest.approx(0.5, abs=0.017)
    assert np.mean(apparent) > 0.55


def test_marker_with_insufficient_precision_raises():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"D": np.arange(80) % 2, "Y2": 1e13 + rng.permutation(80) / 10})
    data["Y1"] = rng.normal(data.D).round()
    with pytest.raises(FitError, match="far from zero"):
        maxauc(FORMULA, data)


def test_folds_are_invariant_to_rounding_errors():
    rng, status = np.random.default_rng(1), np.arange(400) < 150
    exact = rng.normal(20 + status[:, None], 2, (400, 2)).round()
    perturbed = exact * (1 + 4e-16 * rng.integers(2, size=exact.shape))
    first, second = (
        Folds.assign_folds(build_panel(markers, status), np.ones(400), None, 0)
        for markers in (exact, perturbed)
    )
    assert_allclose(first.held_out_by_fit @ exact, second.held_out_by_fit @ exact)
