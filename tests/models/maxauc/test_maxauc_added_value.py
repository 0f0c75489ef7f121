"""Comparisons of fits, validated curves, odds ratios, risks and cohorts, against direct computations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.metrics import roc_auc_score

import rocreg
from rocreg import InputError, maxauc
from rocreg.models.maxauc.engine.approximate import find_approximate_maximum
from rocreg.models.maxauc.engine.maximum import maximise_auc
from rocreg.models.maxauc.engine.points import Points
from tests.models.maxauc.brute_force import build_panel

COLUMNS = ["estimate", "std_error", "conf_low", "conf_high", "p_value"]


def simulate_study(row_count, seed=0):
    """Disease shifts `a` and `b`. Cases have an event before time 1, and censoring depends on `a`."""
    rng = np.random.default_rng(seed)
    status = (rng.random(row_count) < 0.4).astype(int)
    a, b, noise = rng.normal(np.outer([1, 0.7, 0], status))
    time, censoring = np.where(status, rng.random(row_count), 2), rng.exponential(2 * np.exp(-a / 2))
    follow_up = {"time": np.minimum(time, censoring), "event": status * (time <= censoring)}
    design = {"site": rng.choice(list("xy"), row_count), "n": rng.integers(1, 3, row_count)}
    return pd.DataFrame({"D": status, "a": a, "b": b, "noise": noise, **follow_up, **design})


STUDY = simulate_study(500)


@pytest.fixture(scope="module")
def full():
    return maxauc("D ~ a + b + noise", STUDY, method="logistic")


def list_held_out_rows(fit):
    """Return the analysed rows, and a mask of each fold's held-out rows."""
    return STUDY.iloc[fit._sample.rows], fit._accuracy.validation.folds.held_out_by_fit == 1


def test_gain_is_the_difference_of_refits_on_common_folds(full):
    (rows, masks), aucs, pair_counts = list_held_out_rows(full), [], []
    for mask in masks:
        test, models = rows[mask], [smf.logit(f, rows[~mask]).fit(disp=0) for f in (full.formula, "D ~ a")]
        aucs.append([roc_auc_score(test.D, model.predict(test)) for model in models])
        pair_counts.append(test.D.sum() * (1 - test.D).sum())
    expected, row = np.average(aucs, 0, pair_counts), full.compare(full.update(". ~ a")).iloc[0]
    assert_allclose([row.first_area, row.second_area, row.estimate], [*expected, expected[0] - expected[1]])
    assert row.first_area == full.auc().estimate[0]
    assert 0 < row.conf_low < row.estimate < row.conf_high


@pytest.mark.parametrize(
    ("base", "hypothesis"),
    [("a", "b = 0, noise = 0"), ("a + b", "noise = 0"), ("I(a + 2 * b) + noise", "2 * a = b")],
)
def test_nested_p_value_tests_the_added_coefficients(full, base, hypothesis):
    row = full.compare(full.update(f". ~ {base}")).iloc[0]
    assert row.test == "added terms"
    assert row.p_value == pytest.approx(full.wald_test(hypothesis).p_value)


@pytest.mark.parametrize("formulas", [("a + b", "a"), ("a + b", "b + noise")])
def test_reversed_comparison_is_the_negative(formulas):
    first, second = (maxauc(f"D ~ {terms}", STUDY) for terms in formulas)
    forward, backward = first.compare(second).iloc[0], second.compare(first).iloc[0]
    expected = [-forward.estimate, forward.std_error, -forward.conf_high, -forward.conf_low, forward.p_value]
    assert_allclose(backward[COLUMNS].astype(float), expected)


def test_other_p_values_agree_with_the_interval(full):
    other, base = full.update(". ~ b + I(a^2)"), full.update(". ~ a + b")
    row = full.compare(other, null=full.compare(other).conf_low[0]).iloc[0]
    assert (row.test, row.p_value) == ("difference", pytest.approx(0.05))
    limit = base.compare(full, alternative="greater").conf_low[0]
    assert base.compare(full, null=limit, alternative="greater").p_value[0] == pytest.approx(0.05)
    assert full.auc(null=full.auc().conf_low[0]).p_value[0] == pytest.approx(0.05)


def test_useless_marker_leaves_a_positive_variance_at_a_coefficient_of_zero():
    # The residual of a noise marker has a logistic coefficient of exactly zero.
    base = smf.logit("D ~ a", STUDY).fit(disp=0)
    residuals = STUDY.D - base.predict()
    data = STUDY.assign(noise=STUDY.noise - residuals * (residuals @ STUDY.noise) / (residuals @ residuals))
    fit = maxauc("D ~ a + noise", data, method="logistic")
    row = fit.compare(fit.update(". ~ a")).iloc[0]
    assert row.p_value == pytest.approx(1)
    assert row.conf_low < 0 < row.conf_high
    assert row.std_error > 1e-3


def test_pair_residuals_have_the_variance_of_pairing_within_folds():
    # A fixed score's validated AUC varies between seeds only through the pairs that its folds keep.
    data, rng = simulate_study(1000), np.random.default_rng(0)
    cases, controls = (data.a[status == data.D].to_numpy() for status in (1, 0))

    def draw_folded_auc():
        folds = zip(*(np.array_split(rng.permutation(group), 10) for group in (cases, controls)), strict=True)
        return np.concatenate([np.greater.outer(*fold).ravel() for fold in folds]).mean()

    residuals = maxauc("D ~ a", data)._accuracy.scores.auc.pair_residuals
    expected = np.std([draw_folded_auc() for _ in range(400)])
    assert np.sqrt(residuals @ residuals / 2) == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("terms", [("a + b", "a"), ("a + b", "a + noise")])
def test_fits_with_different_missing_values_are_compared_on_common_rows(terms):
    data = STUDY.assign(b=STUDY.b.mask(STUDY.index % 9 == 0), noise=STUDY.noise.mask(STUDY.index % 7 == 0))
    complete = data.dropna(subset=[name for term in terms for name in term.split(" + ")])
    actual, expected = (
        maxauc(f"D ~ {terms[0]}", table).compare(maxauc(f"D ~ {terms[1]}", table))
        for table in (data, complete)
    )
    pd.testing.assert_frame_equal(actual, expected)
    assert actual.n_cases[0] + actual.n_controls[0] == len(complete)


def test_splines_stay_nested_when_the_added_marker_has_missing_values():
    fit = maxauc("D ~ ns(a, 3) + b", STUDY.assign(b=STUDY.b.mask(STUDY.index < 50)), method="logistic")
    assert fit.compare(fit.update(". ~ . - b")).p_value[0] == pytest.approx(fit.pvalues["b"])


def test_counts_equal_repeated_rows_in_gains_and_partial_areas():
    repeated = STUDY.loc[STUDY.index.repeat(STUDY.n)].sample(frac=1, random_state=0)
    fits = maxauc("D ~ a + b", STUDY, freq="n", adjust="site"), maxauc("D ~ a + b", repeated, adjust="site")
    pd.testing.assert_frame_equal(*(fit.compare(fit.update(". ~ a")) for fit in fits))
    pd.testing.assert_frame_equal(*(fit.pauc((0, 0.3), basis="validated") for fit in fits))


@pytest.mark.parametrize(
    ("build_other", "message"),
    [
        (lambda: rocreg.roc("D ~ a", STUDY), "another maxauc.*RocResult"),
        (lambda: maxauc("D ~ a", STUDY, weights="n"), "differ in weights="),
        (lambda: maxauc("D ~ a", STUDY, adjust="site"), "differ in adjust="),
        (lambda: maxauc("event ~ a", STUDY), "differ in the status"),
        (lambda: maxauc("D ~ a", simulate_study(500, seed=1)), "not of the same subjects"),
        (lambda: maxauc("D ~ a", STUDY.assign(a=STUDY.b.mask(STUDY.index == 3))), "disagree on 'a' in 499"),
        (lambda: maxauc("D ~ n", STUDY.copy()), "share no variable"),
        (lambda: maxauc("D ~ a", STUDY.set_axis(STUDY.index + 500)), "no rows in common"),
        (lambda: maxauc("D ~ a", STUDY.set_axis([0] * 500)), "repeated index labels"),
    ],
)
def test_incomparable_fits_raise(full, build_other, message):
    with pytest.raises(InputError, match=message):
        full.compare(build_other())


def test_tables_in_different_orders_within_status_raise():
    first, second = (STUDY.sort_values(keys, ignore_index=True) for keys in (["D"], ["D", "noise"]))
    with pytest.raises(InputError, match="disagree on 'a'"):
        maxauc("D ~ a + b", first).compare(maxauc("D ~ a", second))


def test_restricted_p_value_agrees_with_the_interval():
    fit = maxauc("D ~ a + b", STUDY, fpr_max=0.3)
    base = fit.update(". ~ a")
    row = fit.compare(base).iloc[0]
    assert row.test == "difference"
    assert fit.compare(base, alpha=row.p_value).conf_low[0] == pytest.approx(0, abs=1e-9)


def test_difference_of_separating_scores_has_positive_width():
    data = STUDY.groupby("D").head(10).assign(a=lambda rows: rows.a + 50 * rows.D)
    with pytest.warns(rocreg.RocregWarning):
        full, base = (maxauc(f"D ~ {terms}", data) for terms in ("a + b", "a"))
    row = full.compare(base, null=-0.01).iloc[0]
    # Wilson's lower limit for 20 trials without a failure is 0.839.
    assert row.conf_low < -0.16 < row.estimate == 0 < 0.16 < row.conf_high
    assert row.p_value > 0.5


def test_methods_text_describes_odds_ratios_and_comparisons(full):
    assert "Odds ratios" in full.methods_text()
    assert "Wald test of their coefficients" in full.methods_text()
    assert "Odds ratios" not in maxauc("D ~ a + b", STUDY).methods_text()


def test_one_marker_fit_estimates_only_the_sign():
    fit = maxauc("D ~ I(-a)", STUDY)
    assert fit.params.tolist() == [-1]
    assert fit.apparent_auc == pytest.approx(roc_auc_score(STUDY.D, STUDY.a))
    assert fit.certified
    assert fit.pvalues.iloc[0] < 1e-10
    assert "only its sign" in str(fit)


@pytest.mark.parametrize("keywords", [{}, {"adjust": "site", "weights": "n"}])
@pytest.mark.parametrize("limits", [{"fpr": (0, 0.2)}, {"tpr": (0.8, 1)}])
def test_validated_pauc_of_a_fixed_score_is_that_of_roc(keywords, limits):
    data = STUDY.assign(a=STUDY.a.round(1))
    actual = maxauc("D ~ a", data, **keywords).pauc(**limits, basis="validated", scale="mcclish")
    expected = rocreg.roc("D ~ a", data, **keywords).pauc(**limits, scale="mcclish")
    assert_allclose(actual.estimate, expected.estimate)
    # roc corrects the variance for each stratum's size, and cross-validation for the whole group's.
    assert_allclose(actual[COLUMNS[1:4]], expected[COLUMNS[1:4]], rtol=3e-3)


def test_validated_curve_pools_placement_values_of_refits(full):
    rows, masks = list_held_out_rows(full)
    placements = np.empty(len(rows))
    for mask in masks:
        score = smf.logit(full.formula, rows[~mask]).fit(disp=0).predict(rows).to_numpy()
        placements[mask] = np.sign(score[mask, None] - score[rows.D == 0]).mean(axis=1)
    actual = full.pauc((0, 0.2), basis="validated", scale="mcclish").estimate[0]
    assert actual == pytest.approx(roc_auc_score(rows.D, placements, max_fpr=0.2))
    line = next(line for line in full.plot(ax=Figure().subplots()).lines if "validated" in line.get_label())
    assert np.trapezoid(line.get_ydata(), line.get_xdata()) == pytest.approx(
        roc_auc_score(rows.D, placements)
    )
    assert f"{full.auc().estimate[0]:.3f}" in line.get_label()


def test_restricted_fit_reports_the_validated_area_of_its_region():
    fit = maxauc("D ~ a + b", STUDY, fpr_max=0.2, n_boot=20)
    pd.testing.assert_frame_equal(fit.pauc(), fit.pauc((0, 0.2), basis="validated"))
    assert fit.pauc(basis="apparent", scale="mean").estimate[0] == pytest.approx(fit.rescaled_pauc)
    assert f"{fit.pauc(scale='mean').estimate[0]:.3f}" in str(fit)


def test_cutoffs_are_marked_on_the_apparent_curve(full):
    labels = full.plot(ax=Figure().subplots(), cutoffs="youden").get_legend_handles_labels()[1]
    assert labels[0].startswith(f"Combination, apparent: AUC {full.apparent_auc:.3f}")
    with pytest.raises(InputError, match="basis='apparent'"):
        full.plot(ax=Figure().subplots(), cutoffs="youden", basis="validated")


@pytest.mark.parametrize("keywords", [{}, {"fpr_max": 0.3}, {"method": "logistic"}])
def test_fold_coefficients_ignore_held_out_rows(keywords):
    accuracy = maxauc("D ~ a + b + noise", STUDY, effort=0.01, **keywords)._accuracy
    panel, is_held_out = accuracy.scores.panel, accuracy.validation.folds.held_out_by_fit[0] == 1
    markers = np.where(is_held_out[:, None], 5 - 30 * panel.markers, panel.markers)
    changed = build_panel(markers, np.arange(len(markers)) < panel.case_row_count)
    coefficients = accuracy.validation.fit_folds(accuracy.fitted.estimator, changed).coefficients
    assert_array_equal(coefficients[0], accuracy.scores.coefficients[0])
    assert not np.allclose(coefficients[1], accuracy.scores.coefficients[1])


@pytest.mark.parametrize(("row_count", "shortfall"), [(300, 3e-3), (3000, 1e-3)])
@pytest.mark.parametrize("transform", [np.positive, lambda x: np.exp(2 * x), np.rint])
def test_approximate_maximum_is_near_the_proved_one(row_count, shortfall, transform):
    data = simulate_study(row_count, seed=2)
    panel = build_panel(transform(data[["a", "b"]]), data.D, data.n, pd.factorize(data.site)[0])
    points = Points.from_panel(panel)
    assert (
        0
        <= maximise_auc(panel, points).upper_bound
        + 1e-12
        - panel.compute_auc(find_approximate_maximum(points))
        < shortfall
    )


def test_odds_ratios_and_risks_agree_with_statsmodels(full):
    expected, table = smf.logit(full.formula, STUDY).fit(disp=0, cov_type="HC0"), full.odds_ratios()
    assert_allclose(table.estimate, np.exp(expected.params[1:]))
    assert_allclose(table[["conf_low", "conf_high"]], np.exp(expected.conf_int()[1:]), rtol=0.01)
    assert_allclose(full.predict(type="risk", prevalence="sample"), expected.predict())
    assert f"{table.estimate[0]:.3f}" in str(full)


def test_risks_at_a_prevalence_follow_bayes_rule():
    # Cases are positive at a rate of 0.8, and controls at 0.1.
    table = {"D": [1, 1, 0, 0], "test": [1, 0, 1, 0], "n": [80, 20, 30, 270]}
    fit = maxauc("D ~ test", table, freq="n", method="logistic")
    risks = fit.predict({"test": [1, 0, None]}, type="risk", prevalence=0.02)
    assert_allclose(risks, [0.016 / (0.016 + 0.098), 0.004 / (0.004 + 0.882), np.nan])
    assert fit.odds_ratios().estimate[0] == pytest.approx(36)


@pytest.mark.parametrize(
    ("keywords", "prevalence", "message"),
    [
        ({}, None, "needs prevalence="),
        ({}, 10, r"0\.1, not 10"),
        ({"method": "auc", "effort": 0.01}, 0.1, "method='logistic'"),
        ({"fpr_max": 0.5}, 0.1, "restricted region"),
        ({"adjust": "site"}, 0.1, "own intercept"),
    ],
)
def test_invalid_risk_requests_raise(full, keywords, prevalence, message):
    with pytest.raises(InputError, match=message):
        full.update(**keywords).predict(type="risk", prevalence=prevalence)


def test_odds_ratios_of_matched_pairs_raise():
    data = STUDY.assign(pair=STUDY.groupby("D").cumcount())
    with pytest.raises(InputError, match="conditional logistic"):
        maxauc("D ~ a + b", data, method="logistic", adjust="pair").odds_ratios()


def test_pooled_odds_ratios_and_gains_follow_rubins_rules():
    rng = np.random.default_rng(0)
    tables = [STUDY.assign(b=STUDY.b.mask(STUDY.index < 80, rng.normal(size=500))) for _ in range(2)]
    fits = [maxauc("D ~ a + b", table, method="logistic") for table in tables]
    pooled, logs = rocreg.pool(fits), [np.log(fit.odds_ratios().estimate) for fit in fits]
    assert_allclose(pooled.odds_ratios().estimate, np.exp(np.mean(logs, axis=0)))
    gains = pd.concat([fit.compare(fit.update(". ~ a")) for fit in fits])
    row = pooled.compare(pooled.update(". ~ a")).iloc[0]
    assert row.estimate == pytest.approx(gains.estimate.mean())
    assert row.std_error**2 == pytest.approx((gains.std_error**2).mean() + 1.5 * gains.estimate.var())


def test_censored_fit_recovers_the_accuracy_of_complete_follow_up():
    data, new = simulate_study(6000, seed=3), simulate_study(6000, seed=4)
    censored = maxauc("Surv(time, event) ~ a + b", data, horizon=1, method="logistic", subset="site == 'x'")
    complete = maxauc("D ~ a + b", data, method="logistic", subset="site == 'x'")
    assert censored.auc().estimate[0] == pytest.approx(complete.auc().estimate[0], abs=0.012)
    gains = [fit.compare(fit.update(". ~ a")).iloc[0] for fit in (censored, complete)]
    assert gains[0].estimate == pytest.approx(gains[1].estimate, abs=0.012)
    assert gains[0].n_cases == censored.n_cases < gains[1].n_cases
    evaluated = censored.evaluate(new)
    assert evaluated.nobs == 6000
    assert "Cox model in the normal scores of a, b" in evaluated.methods_text()
    expected = rocreg.roc(
        "Surv(time, event) ~ score", new.assign(score=censored.predict(new)), horizon=1, censoring="~ a"
    )
    pd.testing.assert_frame_equal(censored.evaluate(new, censoring="~ a").auc(), expected.auc())
    with pytest.raises(InputError, match="same censoring="):
        censored.compare(censored.update(". ~ a + noise"))


def test_verification_weights_are_refitted_without_each_fold():
    is_verified = np.random.default_rng(1).random(500) < special.expit(1 + STUDY.a)
    data = STUDY.assign(D=STUDY.D.where(is_verified), is_positive=STUDY.a > 0.3)
    fit = maxauc("D ~ a + b", data, verification="~ is_positive")
    validation = fit._accuracy.validation
    group, is_retained = data.is_positive.iloc[fit._sample.rows], validation.folds.held_out_by_fit[0] == 0
    unverified_counts = 0.9 * data.is_positive[~is_verified].value_counts()
    expected = group.map(1 + unverified_counts / group[is_retained].value_counts()) * is_retained
    weights = validation._training_weights[0]
    assert_allclose(weights / weights.sum(), expected / expected.sum(), rtol=1e-6)
    assert "verification model was refitted" in fit.methods_text()
