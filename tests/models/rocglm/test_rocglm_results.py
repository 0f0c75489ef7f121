"""The methods of a ROC-GLM result, and their error messages."""

import dataclasses
import inspect
import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import rocreg
from rocreg.curves.tables import ESTIMATE_COLUMNS
from rocreg.data.options import Options, SharedKeywords

MODEL = "score ~ age + sex"
AT = {"age": [50, 70], "sex": "Male"}


@pytest.fixture
def fit(screening):
    return rocreg.rocglm(MODEL, screening)


def test_tables_have_documented_columns(fit):
    assert list(fit.tidy()) == [
        "term",
        "estimate",
        "std_error",
        "statistic",
        "p_value",
        "conf_low",
        "conf_high",
        "df",
    ]
    assert list(fit.auc(AT)) == ["age", "sex", *ESTIMATE_COLUMNS]
    assert fit.roc([0.1, 0.2], AT)[["age", "fpr"]].to_numpy().tolist() == [
        [50, 0.1],
        [50, 0.2],
        [70, 0.1],
        [70, 0.2],
    ]
    assert len(fit.auc()) == 6


def test_tests_agree_with_coefficient_table(fit):
    assert fit.wald_test("age = 0").p_value == pytest.approx(fit.pvalues["age"])
    assert fit.wald_test("sex[T.Male] = 0, 2 * sex[T.Male] = 0").df == 1
    assert fit.wald_test(f"qnorm(t) = {fit.conf_int().loc['qnorm(t)', 0]}").p_value == pytest.approx(0.05)
    assert_allclose(fit.anova().p_value, fit.pvalues[2:])
    assert fit.update(". ~ . - age + ns(age, 3)").anova().df.tolist() == [1, 3]


def test_comparison_of_two_profiles(fit):
    assert_allclose(fit.compare(AT).estimate, -fit.auc(AT).estimate.diff()[1])
    assert_allclose(fit.compare(AT, fpr=0.1).estimate, -fit.roc(0.1, AT).estimate.diff()[1])
    assert_allclose(fit.compare(AT, fpr=(0, 0.2)).estimate, -fit.pauc((0, 0.2), AT).estimate.diff()[1])


def test_difference_p_value_matches_coefficient_p_value(fit):
    fit = fit.update(placement="normal")
    p_value = fit.pvalues["age"]
    assert_allclose(fit.compare(AT, fpr=0.1).p_value, p_value)
    assert fit.compare(AT, fpr=0.1, alpha=p_value).conf_high[0] == pytest.approx(0, abs=1e-9)
    same = fit.compare({"age": [60, 60], "sex": "Male"}).iloc[0]
    assert same[["estimate", "conf_low", "conf_high", "p_value"]].tolist() == pytest.approx([0, 0, 0, 1])


def test_difference_interval_matches_range_over_confidence_ellipsoid():
    data = rocreg.datasets.screening(4000, 4000)
    fit = rocreg.rocglm("score ~ age", data, baseline=["1", "qnorm(t)"], control_model="~ age")
    directions = np.random.default_rng(0).normal(size=(100_000, 3))
    directions *= 1.96 / np.linalg.norm(directions, axis=1, keepdims=True)
    intercept, slope, age = (fit.params.to_numpy() + directions @ np.linalg.cholesky(fit.cov_params()).T).T
    old, young = (special.ndtr(intercept + slope * special.ndtri(0.3) + age * x) for x in (80, 45))
    row = fit.compare({"age": [80, 45]}, fpr=0.3).iloc[0]
    assert_allclose([row.conf_low, row.conf_high], [(old - young).min(), (old - young).max()], atol=3e-4)


@pytest.mark.parametrize("keywords", [{}, {"placement": "normal"}, {"placement": "quantile"}])
def test_batched_thresholds_match_individual_thresholds(screening, keywords):
    fit, at = (
        rocreg.rocglm(MODEL, screening, **keywords),
        screening.query("50 < age < 80")[["age", "sex"]].head(300),
    )
    individual = pd.concat([fit.threshold([0.1, 0.3], at.iloc[[k]]) for k in (0, 150, 299)])
    batched = fit.threshold([0.1, 0.3], at).iloc[[0, 1, 300, 301, 598, 599]]
    assert_allclose(batched[ESTIMATE_COLUMNS], individual[ESTIMATE_COLUMNS])


def test_threshold_count_above_limit_raises():
    fit = rocreg.rocglm("score ~ age", rocreg.datasets.screening(30_000, 30_000))
    with pytest.raises(rocreg.InputError, match="at most 16,666 of these thresholds"):
        fit.threshold(tpr=0.8, at={"age": np.linspace(50, 70, 20_000)})


def test_update_keeps_other_arguments(screening):
    updated = rocreg.rocglm("score ~ age", screening, link="logit").update("log(.) ~ . * sex", grid=20)
    assert_allclose(
        updated.params, rocreg.rocglm("log(score) ~ age * sex", screening, link="logit", grid=20).params
    )


def test_case_only_covariate_is_excluded_from_control_model(screening):
    fit = rocreg.rocglm("score ~ age + stage", screening)
    assert fit.nobs == len(screening)
    assert fit.params["stage[T.late]"] > 0
    assert list(fit._control.model.variables) == ["age"]


def test_placements_are_on_users_index(screening):
    data = screening.set_index(screening.index.map("id{}".format))
    cases, controls = data.score[data.D == 1], data.score[data.D == 0]
    expected = cases.map(lambda value: (controls > value).mean() + (controls == value).mean() / 2)
    pd.testing.assert_series_equal(rocreg.rocglm("score ~ 1", data).placements, expected, check_names=False)


def test_summary_reports_sample_direction_and_variance(screening):
    screening.loc[screening.index[screening.D == 0][:7], "age"] = np.nan
    fit = rocreg.rocglm(MODEL, screening)
    text = " ".join(str(fit).split())
    for phrase in (
        "D = 1: 150 used, 0 dropped",
        "D = 0: 343 used, 7 dropped",
        "age (7)",
        "higher score",
        "sex = 'Female'",
        "<0.001",
        "analytic",
    ):
        assert phrase in text
    assert max(map(len, str(fit).splitlines())) <= 80
    assert "7 rows with missing values in age" in fit.methods_text()


def test_results_are_immutable_and_picklable(fit):
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.params = None
    params = fit.params
    params[:] = 0
    assert fit.params.ne(0).all()
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy) == str(fit)
    pd.testing.assert_frame_equal(copy.threshold(0.1), fit.threshold(0.1))


def test_extrapolation_is_marked(fit):
    with pytest.warns(rocreg.RocregWarning, match="beyond the data"):
        assert fit.auc({"age": [60, 110], "sex": "Male"}).extrapolated.tolist() == [False, True]


def test_cases_far_from_controls_are_reported(screening):
    data = screening[(screening.D == 1) | (screening.age < 65)]
    assert "Extrapolation" in str(rocreg.rocglm("score ~ age", data, support="all"))


def test_restricted_fit_gives_no_full_auc(screening):
    fit = rocreg.rocglm(MODEL, screening, fpr_range=(0, 0.3))
    assert "pAUC" in str(fit)
    for call in (fit.auc, lambda: fit.roc(0.5), lambda: fit.roc(tpr=0.99)):
        with pytest.raises(rocreg.RocregError, match="fitted for false-positive rates"):
            call()


def test_invalid_curve_warns_and_has_no_auc(screening):
    with pytest.warns(rocreg.RocregWarning, match="falls or leaves"):
        fit = rocreg.rocglm(
            "score ~ 1",
            screening,
            baseline=["1", "qnorm(t)", "qnorm(t)^3", "qnorm(t)^4"],
            grid=[0.3, 0.35, 0.4, 0.45, 0.5],
        )
    with pytest.raises(rocreg.RocregError, match="not a ROC curve"):
        fit.auc()
    assert "No AUC is given" in str(fit)


def test_plots_show_fit_and_preserve_rcparams(fit):
    before = dict(matplotlib.rcParams)
    ax = fit.plot(AT, band="simultaneous")
    assert f"AUC {fit.auc(AT).estimate[0]:.3f}" in ax.get_legend().get_texts()[0].get_text()
    assert len(ax.collections) == 2
    assert fit.plot_auc().get_xlabel() == "age"
    assert [label.get_text() for label in fit.plot_coefficients().get_yticklabels()] == ["age", "sex[T.Male]"]
    assert len(fit.plot_diagnostics().axes) == 6
    assert dict(matplotlib.rcParams) == before


def test_shared_keywords_show_in_help():
    names = [field.name for field in dataclasses.fields(Options)]
    assert names == list(SharedKeywords.__annotations__)
    for name in names:
        assert name in inspect.signature(rocreg.rocglm).parameters
        assert f"\n{name} : " in rocreg.rocglm.__doc__


@pytest.mark.parametrize(
    ("formula", "keywords", "pattern"),
    [
        ("D ~ score", {}, r"roc\("),
        ("score ~ D", {}, "status"),
        ("score ~ 0 + age", {}, "intercept"),
        ("score ~ age + I(2 * age)", {}, r"I\(2 \* age\)' is determined by 'age'"),
        ("score + 100 * D ~ age", {}, "separates"),
        ("score + 100 * D * (sex == 'Male') ~ sex", {}, r"separates.*sex\[T.Male\]"),
        ("score > 55 ~ 1", {}, "yes/no marker"),
        ("0 * score ~ 1", {}, "constant"),
        (MODEL, {"link": "log"}, "slope="),
        (MODEL, {"link": "identity"}, "link must be"),
        (MODEL, {"baseline": ["1", "t", "2 * t"]}, "collinear"),
        (MODEL, {"baseline": "qnorm(t)"}, "list of expressions"),
        (MODEL, {"baseline": "free", "slope": "~ sex"}, "slope="),
        (MODEL, {"grid": [0.1, 1]}, "neither 0 nor 1"),
        (MODEL, {"grid": 2.5}, "whole number"),
        (MODEL, {"fpr_range": (0, 20)}, "proportions"),
        (MODEL, {"placement": "stratified"}, "No controls have age ="),
        (MODEL, {"control_model": "~ stage"}, "stage"),
        (MODEL, {"clusters": "age"}, "cluster="),
        (MODEL, {"cluster": "sex"}, "all in one cluster"),
        (MODEL, {"n_boot": 10**9}, "n_boot"),
        (MODEL, {"case": 2}, "case=2"),
    ],
)
def test_invalid_call_error_names_cause(screening, formula, keywords, pattern):
    with pytest.raises(rocreg.RocregError, match=pattern):
        rocreg.rocglm(formula, screening, **keywords)


@pytest.mark.parametrize(
    ("at", "pattern"),
    [({"age": [50]}, "sex"), ({"age": [50], "sex": ["X"]}, "X"), ({"agee": [50], "sex": ["Male"]}, "agee")],
)
def test_error_names_invalid_covariate_values(fit, at, pattern):
    with pytest.raises(rocreg.RocregError, match=pattern):
        fit.auc(at)


def test_free_baseline_alone_is_empirical_curve(screening):
    fit = rocreg.rocglm("score ~ 1", screening, baseline="free", grid=[0.1, 0.3])
    assert_allclose(fit.roc([0.1, 0.3]).estimate, rocreg.roc("D ~ score", screening).roc([0.1, 0.3]).estimate)
    assert "Intercept[t=0.1]" in str(fit)


def test_summary_names_covariate_omitted_from_control_model(screening):
    fit = rocreg.rocglm("score ~ age + sex + stage", screening)
    assert "leaves out" not in str(fit)
    assert "Only cases had values of stage." in fit.methods_text()
    assert "The control model leaves out age." in str(fit.update(control_model="~ sex"))


def test_marker_as_covariate_raises(screening):
    with pytest.raises(rocreg.InputError, match="marker 'score' cannot be a covariate"):
        rocreg.rocglm(MODEL, screening, scale="~ score")


def test_batched_curves_match_subset_and_respect_limits(fit):
    at = pd.DataFrame({"age": np.linspace(50, 75, 30_000), "sex": "Male"})
    for call in (fit.auc, lambda at: fit.pauc(tpr=(0.8, 1), at=at)):
        assert_allclose(call(at)[ESTIMATE_COLUMNS][::9999], call(at[::9999])[ESTIMATE_COLUMNS])
    with pytest.raises(rocreg.InputError, match="at most 12 curves"):
        fit.plot(at)
    with pytest.raises(rocreg.InputError, match="limit of 2,000,000 estimates"):
        fit.roc(at=at)
