"""The default control model, and the checks on any control model."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rocreg
from rocreg.placement.methods import PLACEMENT_METHODS
from tests.studies.scenarios import Scenario


def describe_control_model(formula, data, **keywords):
    model = rocreg.rocglm(formula, data, **keywords)._control.model
    return model.method, (model.location or model.terms).text, model.scale.text if model.scale else "1"


FULL = "ns(age, df=3) + sex + ns(age, df=3):sex"


@pytest.mark.parametrize(
    ("formula", "control_count", "expected"),
    [
        ("score ~ age + sex", 300, ("scores", FULL, "ns(age, df=3) + sex + age:sex")),
        ("score ~ age + sex", 110, ("scores", FULL, "age + sex")),
        ("score ~ age + sex", 75, ("scores", "ns(age, df=2) + sex + age:sex", "age + sex")),
        ("score ~ age + sex", 30, ("scores", "age + sex", "1")),
        ("score ~ age", 3200, ("scores", "ns(age, df=5)", "ns(age, df=3)")),
        ("score ~ age + I(age^2)", 100, ("scores", "ns(age, df=3)", "ns(age, df=3)")),
        ("score ~ poly(age, 2)", 100, ("scores", "ns(age, df=3)", "ns(age, df=3)")),
        ("score ~ log(age)", 100, ("scores", "ns(log(age), df=3)", "ns(log(age), df=3)")),
        ("score ~ sex", 100, ("stratified", "sex", "1")),
        ("score ~ I(age > 60)", 100, ("stratified", "I(age > 60)", "1")),
        ("score ~ sex", 30, ("scores", "sex", "1")),
        ("round(score / 10) ~ age", 100, ("ordinal", "ns(age, df=3)", "ns(age, df=3)")),
        ("score ~ 1", 10, ("stratified", "1", "1")),
    ],
)
def test_default_terms_depend_on_control_count(formula, control_count, expected):
    assert describe_control_model(formula, rocreg.datasets.screening(100, control_count)) == expected


def test_default_is_invariant_to_term_order(screening):
    first, second = (
        rocreg.rocglm(f"score ~ {terms}", screening).params
        for terms in ("age + Y1 + Y3 + sex", "sex + Y3 + Y1 + age")
    )
    assert_allclose(first, second[first.index], atol=1e-7)


def test_zero_inflated_covariate_has_fewer_knots(screening):
    data = screening.assign(packs=np.maximum(screening.Y3 - 3.2, 0))
    assert describe_control_model("score ~ packs", data)[1] == "ns(packs, df=2)"


def test_printed_default_formula_reproduces_fit(screening):
    fit = rocreg.rocglm("score ~ age + sex", screening)
    _, terms, scale = describe_control_model("score ~ age + sex", screening)
    assert_allclose(fit.update(control_model=terms, scale=scale, placement="scores").params, fit.params)


def test_error_names_level_without_controls(screening):
    data = screening[(screening.D == 1) | (screening.sex == "Female")]
    with pytest.raises(rocreg.RocregError, match="Male"):
        rocreg.rocglm("score ~ age + sex", data)


def test_level_with_one_case_raises(screening):
    data = screening.assign(site=np.where(screening.index % 2, "a", "b"))
    data.loc[[data.index[data.D == 1][0], *data.index[data.D == 0][:30]], "site"] = "rare"
    with pytest.raises(rocreg.RocregError, match=r"single one of the cases.*rare"):
        rocreg.rocglm("score ~ site", data)


@pytest.mark.parametrize(
    ("control", "failed"), [("linear", []), ("curved", ["curvature", "interaction"]), ("spread", ["spread"])]
)
@pytest.mark.parametrize("function", ["rocglm", "aucreg"])
def test_failed_checks_suggest_a_call_that_passes(control, failed, function):
    data = Scenario(200, 600, control=control).simulate_data(np.random.default_rng(1))
    fit = getattr(rocreg, function)("y ~ x + g", data, control_model="~ x + g")
    checks, text = fit.checks(), " ".join(str(fit).split())
    assert checks.check[checks.failed].tolist() == failed
    assert ("failed" in text) == bool(failed)
    if failed:
        refit = eval(re.search(r"To fit it:\s*(.*\))", str(fit))[1], {"fit": fit})
        assert not refit.checks().failed.any()
        assert f"{refit.params['x']:.3f}" in text


def test_method_that_breaks_heavy_ties_warns(screening):
    with pytest.warns(rocreg.RocregWarning, match="heavily tied"):
        rocreg.rocglm("round(score / 10) ~ age", screening, placement="linear")


def test_level_without_cases_has_no_curve_coefficient(screening):
    data = screening.assign(site=np.where(screening.D == 1, 1 + screening.index % 2, screening.index % 3))
    fit = rocreg.rocglm("score ~ factor(site)", data)
    assert list(fit.params.index[2:]) == ["factor(site)[T.2]"]
    assert_allclose(fit.params, rocreg.rocglm("score ~ factor(site)", data[data.site > 0]).params)


def test_caller_functions_shadow_builtins_only_in_user_formulas():
    data = Scenario(150, 300, shift=1.25, link="cloglog").simulate_data(np.random.default_rng(1))

    def run_analysis():
        fit = rocreg.rocglm("y ~ tanh_x", data.assign(tanh_x=np.tanh(data.x / 3)), link="cloglog")
        return fit.params.to_numpy(), fit.checks()

    expected = run_analysis()

    def log(values):
        return np.tanh(values / 3)

    c = ns = log  # noqa: F841
    fit = rocreg.rocglm("y ~ log(x)", data, link="cloglog")
    assert_allclose(fit.params, expected[0])
    assert_allclose(fit.checks().p_value, expected[1].p_value)


def test_registered_method_needs_no_other_change(screening, monkeypatch):
    method = replace(PLACEMENT_METHODS["linear"], name="custom", description="by a custom method")
    monkeypatch.setitem(PLACEMENT_METHODS, method.name, method)
    fit = rocreg.rocglm("score ~ age + sex", screening, placement="custom", grid="observed")
    expected = fit.update(placement="linear")
    assert_allclose(fit.bse, expected.bse)
    assert_allclose(fit.threshold(0.1).conf_low, expected.threshold(0.1).conf_low)
    assert fit.checks().equals(expected.checks())
    assert method.description in fit.methods_text()
