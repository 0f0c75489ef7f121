"""Censoring and verification weights, against R, literal definitions and finite differences."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import rocreg
from rocreg.curves.empirical.concordance import estimate_concordance
from rocreg.curves.empirical.estimation import evaluate_measure
from rocreg.curves.empirical.measures import AUC
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.ordered_pairs import sum_ordered_pairs
from tests.cohorts.cohort_data import build_cohort
from tests.reference_estimators import compute_finite_differences, fit_binary_glm

SURVIVAL = {"case": 1, "horizon": 3}
FORMULA = "Surv(time, status) ~ y"


@pytest.fixture
def cohort():
    return build_cohort()


@pytest.fixture
def screened(cohort):
    is_verified = np.arange(len(cohort)) * 113 % 241 / 241 < special.expit(cohort.y - 1.5)
    return cohort.assign(D=(cohort.time < 2).where(is_verified).astype(float))


def fit_censoring_model(cohort, horizon, columns, weights=None):
    """Return the censoring times, and a complementary log-log regression with an intercept for each."""
    times = np.unique(cohort.time[(cohort.status == 0) & (cohort.time < horizon)])
    exit_time = (cohort.time - 0.01 * (cohort.status > 0)).to_numpy()
    rows, periods = np.nonzero(exit_time[:, None] >= times)
    design = np.column_stack([np.eye(len(times))[periods], *(column.to_numpy()[rows] for column in columns)])
    weights = None if weights is None else weights.to_numpy()[rows]
    return times, fit_binary_glm(exit_time[rows] == times[periods], design, "cloglog", weights)


def build_survival_function(cohort, horizon, columns):
    """Return G(t) (rows,): each subject's probability of being uncensored just before t."""
    times, parameters = fit_censoring_model(cohort, horizon, columns)
    hazard, coefficients = np.exp(parameters[: len(times)]), parameters[len(times) :]
    risk = np.exp(sum(map(np.multiply, columns, coefficients, strict=True), np.zeros(len(cohort))))
    return lambda time: np.exp(-risk * ((times < np.reshape(time, (-1, 1))) @ hazard))


def compute_literal_weights(cohort, horizon, columns):
    survival = build_survival_function(cohort, horizon, columns)(cohort.time.clip(upper=horizon))
    is_lost = (cohort.status == 0) & (cohort.time < horizon)
    return cohort.assign(D=(cohort.status == 1) & (cohort.time <= horizon), ipw=~is_lost / survival)


def test_kaplan_meier_weights_agree_with_risk_regression(cohort):
    fit = rocreg.roc("Surv(time, status) ~ y + z", cohort, case=1, horizon=[3.05, 1.55], censoring="~ 1")
    aucs, differences = fit.auc(), fit.compare()
    assert aucs[["marker", "horizon"]].to_numpy().tolist() == [
        ["y", 1.55],
        ["y", 3.05],
        ["z", 1.55],
        ["z", 3.05],
    ]
    assert_allclose(aucs.estimate, [0.7302180227, 0.7813882812, 0.6518291801, 0.6935030792], atol=1e-9)
    assert_allclose(aucs.std_error, [0.049415928, 0.038935526, 0.048364403, 0.041234830], rtol=0.01)
    assert_allclose(differences.estimate, [0.07838884268, 0.08788520197], atol=1e-9)
    assert_allclose(differences.std_error, [0.035579475, 0.033932271], rtol=0.01)


def test_concordance_agrees_with_survival(cohort):
    row = rocreg.roc(
        "Surv(time, status == 1) ~ y", cohort, horizon=3.05, censoring="~ 1"
    ).estimate_concordance()
    assert_allclose(row.estimate, 0.73533589459, atol=1e-9)
    assert_allclose(row.std_error, 0.03229815413, rtol=0.01)


def test_weighted_cox_coefficients_agree_with_a_person_period_regression(cohort):
    fit = rocreg.roc(FORMULA, cohort, case=1, horizon=3.05, censoring="~ y + age", weights="w")
    sds = np.sqrt(np.diag(np.cov(cohort[["y", "age"]].T, aweights=cohort.w, ddof=0)))
    actual = fit._sample.design.weight_fit.coefficients / sds
    assert_allclose(
        actual, fit_censoring_model(cohort, 3.05, [cohort.y, cohort.age], cohort.w)[1][-2:], rtol=1e-4
    )


def test_default_weights_are_unbiased_when_many_are_censored_at_once():
    rng = np.random.default_rng(0)
    y = rng.normal(size=40_000)
    time, is_lost = (
        rng.exponential(8 * np.exp(-0.9 * y)),
        rng.random(len(y)) < 1 - np.exp(-0.7 * np.exp(0.4 * y)),
    )
    data = {"y": y, "event": ~is_lost | (time <= 2), "time": np.where(is_lost, np.minimum(time, 2), time)}
    table = (
        rocreg.roc("Surv(time, event) ~ y", data, horizon=5)
        .accuracy(0, prevalence="sample")
        .set_index("measure")
    )
    expected = [(time <= 5).mean(), (y[time <= 5] >= 0).mean()]
    assert_allclose(table.estimate[["prevalence", "sensitivity"]], expected, atol=0.006)


@pytest.mark.parametrize("function", [rocreg.rocglm, rocreg.aucreg, rocreg.inducedroc])
def test_stage_recorded_after_the_horizon_belongs_to_cases_only(cohort, function):
    data, keywords = (
        cohort.assign(stage=cohort.n.where(cohort.status == 1)),
        {"status": "Surv(time, status)", **SURVIVAL},
    )
    fit = function("z ~ stage", data, **keywords)
    expected = function("z ~ stage", data.assign(stage=data.stage.where(data.time <= 3)), **keywords)
    assert fit.nobs == len(cohort)
    pd.testing.assert_frame_equal(fit.auc(), expected.auc())


def test_induced_errors_do_not_depend_on_the_number_of_rates(cohort):
    data = pd.concat([cohort] * 32, ignore_index=True).assign(n=lambda rows: np.where(rows.status == 1, 1, 5))
    fit = rocreg.inducedroc(
        "z ~ 1", data, status="Surv(time, status)", freq="n", errors="empirical", **SURVIVAL
    )
    rates = np.linspace(0.1, 0.7, 13)
    assert_allclose(fit.roc(rates).std_error[:3], fit.roc(rates[:3]).std_error)


@pytest.mark.parametrize("controls", ["all", "event_free"])
@pytest.mark.parametrize("names", [[], ["y", "age"]])
def test_auc_equals_its_definition_at_a_tied_horizon(cohort, names, controls):
    assert {0, 1} <= set(cohort.status[cohort.time == 3])
    weighted = compute_literal_weights(cohort, 3, [cohort[name] for name in names])
    if controls == "event_free":
        weighted = weighted.query("status != 2 or time > 3")
    censoring = " + ".join(["~ 1", *names])
    actual = rocreg.roc(FORMULA, cohort, **SURVIVAL, censoring=censoring, controls=controls).auc().estimate
    assert_allclose(actual, roc_auc_score(weighted.D, weighted.y, sample_weight=weighted.ipw), atol=1e-6)


def test_default_model_has_each_marker_and_the_covariates(cohort):
    data = cohort.assign(y=cohort.y + np.arange(len(cohort)) / 1e4)
    data["score"] = special.ndtri((stats.rankdata(data.y) - 0.5) / len(data))
    default = rocreg.roc("Surv(time, status) ~ exp(y) + z", data, **SURVIVAL).auc()
    assert_allclose(
        default.estimate[0], rocreg.roc(FORMULA, data, **SURVIVAL, censoring="~ score").auc().estimate
    )
    keywords = {"status": "Surv(time, status)", **SURVIVAL}
    typed = rocreg.rocglm("y ~ age * sex", data, censoring="~ score + age + sex", **keywords)
    assert_allclose(rocreg.rocglm("y ~ age * sex", data, **keywords).params, typed.params, rtol=1e-6)


MODELS = {
    "roc": lambda status, data, **keywords: rocreg.roc(f"{status} ~ y", data, adjust="~ age", **keywords),
    "rocglm": lambda status, data, **keywords: rocreg.rocglm("y ~ age", data, status=status, **keywords),
    "aucreg": lambda status, data, **keywords: rocreg.aucreg(
        "y ~ sex", data, status=status, method="pairs", **keywords
    ),
    "inducedroc": lambda status, data, **keywords: rocreg.inducedroc(
        "z ~ age", data, status=status, **keywords
    ),
    "correctedroc": lambda status, data, **keywords: rocreg.correctedroc(
        f"{status} ~ cbind(z, I(y + 2))", data, transform="identity", **keywords
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_model_is_its_weighted_analysis(cohort, screened, name):
    weighted = compute_literal_weights(cohort, 3, [cohort.y, cohort.age])
    actual = MODELS[name]("Surv(time, status)", cohort, censoring="~ y + age", **SURVIVAL)
    assert_allclose(
        actual.auc().estimate, MODELS[name]("D", weighted, weights="ipw").auc().estimate, atol=1e-5
    )
    assert actual.nobs == len(cohort)
    assert "a Cox model in y + age" in " ".join(str(actual).split())
    assert "a Cox model in y + age" in actual.methods_text()

    probability = smf.logit("V ~ y", screened.assign(V=screened.D.notna() * 1)).fit(disp=0).predict()
    expected = MODELS[name]("D", screened.assign(ipw=1 / probability), weights="ipw")
    actual = MODELS[name]("D", screened, verification="~ y")
    assert_allclose(actual.auc().estimate, expected.auc().estimate, atol=1e-6)
    assert "verification bias" in actual.methods_text()


@pytest.mark.parametrize(
    "keywords", [SURVIVAL, SURVIVAL | {"censoring": "~ 1"}, {"verification": "~ y + sex"}]
)
def test_influence_includes_the_weight_model(screened, keywords):
    fit = rocreg.roc(FORMULA if "horizon" in keywords else "D ~ y", screened, weights="w", **keywords)
    series, design = fit._collection.series[0], fit._sample.design

    def compute_auc(weights):
        return evaluate_measure(series, AUC, design.convert_resampled_weights(weights))

    estimate = evaluate_measure(series, AUC, design.total_weights)
    uncorrected = Estimate(estimate.value, estimate.influence, lambda: np.zeros(len(design.weights)))
    expected = compute_finite_differences(compute_auc, design.cohort.total_weights, range(len(screened)))
    assert_allclose(
        design.compute_deviations(uncorrected), expected * design.cohort.weights[:, None], atol=1e-7
    )


@pytest.mark.parametrize("controls", ["all", "event_free"])
@pytest.mark.parametrize(("names", "tolerance"), [([], 1e-9), (["y", "age"], 1e-4)])
def test_concordance_equals_its_definition(cohort, names, tolerance, controls):
    compute_survival = build_survival_function(cohort, 3, [cohort[name] for name in names])
    own_survival, concordant, total = compute_survival(cohort.time), 0, 0
    for case in cohort.query("status == 1 and time <= 3").itertuples():
        is_later = (cohort.time > case.time) | ((cohort.time == case.time) & (cohort.status != 1))
        is_earlier = (cohort.time < case.time) & (cohort.status == 2) & (controls == "all")
        weights = (is_later / compute_survival(case.time) + is_earlier / own_survival) / own_survival[
            case.Index
        ]
        concordant += weights @ (1 + np.sign(case.y - cohort.y)) / 2
        total += weights.sum()
    fit = rocreg.roc(FORMULA, cohort, **SURVIVAL, censoring=" + ".join(["~ 1", *names]), controls=controls)
    assert_allclose(fit.estimate_concordance().estimate, concordant / total, atol=tolerance)


@pytest.mark.parametrize("censoring", ["~ 1", "~ y + age"])
def test_concordance_influence(cohort, censoring):
    series = rocreg.roc(FORMULA, cohort, **SURVIVAL, censoring=censoring, weights="w")._collection.series[0]
    design, level = series.domain.design, stats.rankdata(series.cohort_values, "dense").astype(int)

    def compute_concordance(weights):
        return estimate_concordance(design.refit_weights(weights), level, True)

    expected = compute_finite_differences(
        compute_concordance, design.cohort.weights, range(0, len(cohort), 7)
    )
    assert_allclose(compute_concordance(design.cohort.weights).influence()[::7], expected, atol=1e-6)


@pytest.mark.parametrize("count", [1, 2, 16, 17, 100, 515])
def test_ordered_pair_sums_equal_brute_force(count):
    rng = np.random.default_rng(count)
    group, level = np.sort(rng.integers(3, size=count)), rng.integers(count // 3 + 1, size=count)
    first, second = rng.random((2, count))
    pairs = np.triu(np.outer(first, second), 1) * (group[:, None] == group)
    sums = np.array([pairs * (1 + np.sign(level[:, None] - level)) / 2, pairs])
    assert_allclose(
        sum_ordered_pairs(group, level, first, second), [sums.sum(axis=2), sums.sum(axis=1)], atol=1e-10
    )


def test_saturated_verification_is_begg_and_greenes_correction():
    data = {"test": [1, 1, 0, 0, 0], "D": [1, 0, 1, 0, None], "n": [80, 120, 4, 196, 600]}
    rates = rocreg.roc("D ~ test", data, freq="n", verification="~ test").accuracy(1).estimate[:2]
    assert_allclose(rates, [80 / (80 + 4 * 4), 4 * 196 / (4 * 196 + 120)], atol=1e-6)


def test_unverified_rows_need_no_marker(screened):
    complete = rocreg.roc("D ~ z", screened, verification="~ y").auc()
    second_phase = screened.assign(z=screened.z.where(screened.D.notna()))
    pd.testing.assert_frame_equal(rocreg.roc("D ~ z", second_phase, verification="~ y").auc(), complete)


def test_complete_follow_up_gives_the_binary_analysis(cohort):
    """Survivors of a 28-day study are all censored at the horizon."""
    data = cohort.assign(D=cohort.time <= 2, day=np.where(cohort.time <= 2, 14 * cohort.time, 28))
    actual = rocreg.roc("Surv(day, D) ~ y", data, horizon=28).auc()
    pd.testing.assert_frame_equal(actual.drop(columns="horizon"), rocreg.roc("D ~ y", data).auc())


def test_predictive_values_use_the_cumulative_incidence(cohort):
    weighted = compute_literal_weights(cohort, 3, []).query("y >= 2")
    table = rocreg.roc(FORMULA, cohort, **SURVIVAL, censoring="~ 1").accuracy(2, prevalence="sample")
    actual = table.set_index("measure").estimate["positive predictive value"]
    assert_allclose(actual, np.average(weighted.D, weights=weighted.ipw))
