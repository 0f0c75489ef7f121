import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import rocreg
from rocreg import inducedroc
from rocreg.render.blocks import CodeBlock
from tests.studies.scenarios import Scenario

MODEL = "score ~ age + sex"


def run_suggested_call(fit):
    (code,) = (block for block in fit.summary().blocks if isinstance(block, CodeBlock))
    return eval("\n".join(code.lines), {"fit": fit})


def test_group_specific_covariates_are_supported(screening):
    data = screening.assign(parity=screening.Y3.where(screening.D == 0))
    fit = inducedroc("score ~ age + stage", data, control_model="~ age + parity", scale="~ stage + parity")
    assert fit.nobs == len(data)
    assert fit.anova().term.tolist() == [
        *("case:age", "case:stage", "case:log(sd):stage"),
        *("control:age", "control:parity", "control:log(sd):parity"),
    ]
    actual = fit.auc({"age": 60, "stage": "late"}, at_control={"age": 60, "parity": 3})
    assert_allclose(actual.estimate, fit.auc({"age": 60, "stage": "late", "parity": 3}).estimate)
    assert "parity" in str(fit)
    with pytest.raises(rocreg.InputError, match="parity"):
        _ = fit.placements


def test_default_control_model_omits_case_only_covariates(screening):
    fit = inducedroc("score ~ age * stage", screening)
    assert [name for name in fit.params.index if name.startswith("control")] == [
        *("control:Intercept", "control:age", "control:log(sd)")
    ]


def test_placements_use_control_regression(screening):
    fit, cases = inducedroc("score ~ age", screening, errors="normal"), screening[screening.D == 1]
    intercept, slope, log_sd = fit.params.iloc[3:]
    expected = special.ndtr((intercept + slope * cases.age - cases.score) / np.exp(log_sd))
    pd.testing.assert_series_equal(fit.placements, expected, check_names=False)


@pytest.mark.parametrize(
    ("scenario", "check"),
    [
        ({"control": "curved"}, "curvature"),
        ({"control": "spread"}, "spread"),
        ({"marker": "skewed"}, "normality"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*far from normal")
def test_failed_check_shows_the_default_model_and_its_call(scenario, check):
    truth = Scenario(1000, 1000, **scenario)
    data = truth.simulate_data(np.random.default_rng(2))
    fit = inducedroc("y ~ x + g", data, errors="normal", control_model="~ x + g")
    assert check in set(fit.checks().query("failed and group == 'controls'").check)
    default = run_suggested_call(fit)
    assert not default.checks().failed.any()
    assert all(f"{auc:.3f}" in str(fit) for auc in default.auc().estimate)
    threshold = default.threshold(0.1, {"x": 0.5, "g": 0}).iloc[0]
    assert abs(threshold.estimate - truth.compute_threshold(0.1, 0.5)) < 3 * threshold.std_error


def test_normal_errors_warn_on_a_lognormal_marker():
    data = Scenario(300, 300, control="flat", effect=0).simulate_data(np.random.default_rng(3))
    assert "failed" not in str(inducedroc("y ~ x", data, errors="normal"))
    with pytest.warns(UserWarning, match="far from normal"):
        fit = inducedroc("exp(y / 2) ~ x", data, errors="normal")
    boxcox = fit.update(transform="boxcox")
    assert boxcox.params["power"] == pytest.approx(0, abs=0.2)
    assert not boxcox.checks().failed.any()


@pytest.mark.parametrize(
    ("keywords", "scale"),
    [
        ({}, "the marker's normal scores"),
        ({"errors": "normal"}, "the marker"),
        ({"transform": "boxcox"}, "the Box-Cox marker"),
    ],
)
def test_reports_name_the_scale_of_the_coefficients(screening, keywords, scale):
    fit = inducedroc(MODEL, screening, **keywords)
    assert f"Regression of {scale} in cases" in str(fit)
    assert f"coefficients are on the scale of {scale}" in fit.methods_text()


def test_cases_outside_common_support_are_excluded_and_counted(screening):
    data = screening.query("D == 1 or age < 65")
    boundary = data.query("D == 0").age.nlargest(5).min()
    excluded_count = ((data.D == 1) & (data.age > boundary)).sum()
    fit = inducedroc("score ~ age + stage", data)
    assert fit.n_cases == data.D.sum() - excluded_count
    assert all(f"{excluded_count} cases with age above" in text for text in (str(fit), fit.methods_text()))
    assert fit.update(support="all").n_cases == fit.update(errors="normal").n_cases == data.D.sum()
    assert fit.update(errors="normal", support="common").n_cases == fit.n_cases


def test_complete_separation_requires_typed_model(screening):
    data = screening.assign(score=screening.score + 200 * screening.D)
    with pytest.raises(rocreg.FitError, match="separates the cases"):
        inducedroc(MODEL, data)
    assert_allclose(inducedroc(MODEL, data, errors="normal").auc().estimate, 1)


@pytest.mark.parametrize("keywords", [{}, {"transform": "boxcox"}, {"errors": "empirical", "scale": "~ age"}])
def test_survey_fit_supports_pickle_summary_and_plots(screening, keywords):
    index = screening.index
    data = screening.assign(psu=index % 40, region=index % 4, w=1 + index % 3, sex=screening.sex + "<&>")
    fit = inducedroc(MODEL, data, cluster="psu", survey_strata="region", weights="w", **keywords)
    summary = fit.summary()
    assert pickle.loads(pickle.dumps(fit)).summary().as_text() == summary.as_text()
    assert max(map(len, summary.as_text().splitlines())) <= 80
    assert "Male&lt;&amp;&gt;" in summary.as_html()
    assert "survey strata" in fit.methods_text()
    ax = fit.plot({"age": [50, 70], "sex": "Male<&>"}, band="simultaneous")
    assert len(ax.get_legend().texts) == 2
    assert len(fit.plot_diagnostics(["sex"]).axes) == 3


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("D ~ score", {}, "status="),
        (MODEL, {"errors": "t"}, "empirical"),
        (MODEL, {"transform": "log"}, "boxcox"),
        (MODEL, {"support": "none"}, "common"),
        ("I(score - 50) ~ age", {"transform": "boxcox"}, "positive"),
        ("pmax(score, 48) ~ age", {}, "heavily tied.*rocglm"),
        ("round(score / 15) ~ age", {}, "heavily tied"),
        ("score ~ age + I(2 * age)", {}, "collinear"),
        ("score ~ site", {}, "No controls have 'site' = 'c'"),
    ],
)
def test_errors_name_the_cause(screening, formula, keywords, message):
    site = np.array(list("abc"))[screening.index % (2 + screening.D)]
    with pytest.raises(rocreg.RocregError, match=message):
        inducedroc(formula, screening.assign(site=site), **keywords)


def test_undefined_requests_raise_errors(screening):
    fit = inducedroc("score ~ age", screening)
    with pytest.raises(rocreg.InputError, match="equal numbers"):
        fit.auc({"age": [50, 60]}, at_control={"age": [50, 60, 70]})
    with pytest.raises(rocreg.InputError, match="binormal"):
        fit.update(scale="~ age").curve_coefficients()
    shifted = screening.assign(score=screening.score - 30 * screening.D)
    for errors in (None, "normal", "empirical"):
        with pytest.raises(rocreg.FitError, match="direction"):
            inducedroc("score ~ age", shifted, errors=errors).threshold(best="youden")
