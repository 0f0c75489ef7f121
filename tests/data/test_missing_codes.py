"""A conventional missing-value code is an error; a long tail is not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rocreg
from rocreg import InputError
from rocreg.formula import Table, parse_terms
from tests.properties.analyses import simulate_study

rng = np.random.default_rng(4)
AGE, PSA = rng.integers(18, 91, 400), rng.lognormal(0, 1, 400)
CALLS = {
    "roc": ("D ~ {y}", {"adjust": "~ {age}"}),
    "rocglm": ("{y} ~ {age}", {}),
    "aucreg": ("{y} ~ {age}", {}),
    "inducedroc": ("{y} ~ 1", {"scale": "~ {age}"}),
    "correctedroc": ("D ~ cbind({y}, y2 + 0 * {age})", {}),
    "maxauc": ("D ~ {y} + {age}", {"method": "logistic"}),
}


def fit_model(name, data, y="y", age="age"):
    formula, options = CALLS[name]
    options = {key: text.format(age=age) for key, text in options.items()}
    return getattr(rocreg, name)(formula.format(y=y, age=age), data, **options)


def parse_column(values, text="x"):
    return parse_terms(text, Table({"x": values}), "the formula")


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("column", "code"), [("y", -99), ("age", 999)])
def test_every_function_rejects_a_code(name, column, code):
    data = simulate_study(2, 45, 65)
    data.loc[[3, 70], column] = code
    with pytest.raises(InputError, match=rf"{column} is {code} in 2 rows.*np\.nan.*I\({column}\)"):
        fit_model(name, data)
    assert fit_model(name, data.replace({column: {code: np.nan}})).nobs >= 108


@pytest.mark.parametrize("name", ["roc", "rocglm", "aucreg", "inducedroc", "maxauc"])
@pytest.mark.filterwarnings("ignore::rocreg.RocregWarning")
def test_wrapping_in_i_keeps_the_value(name):
    data = simulate_study(2, 45, 65).assign(age=lambda data: data.age / 3)
    data.loc[[3, 4, 70, 71], "age"] = 99
    fit = fit_model(name, data, age="I(age)")
    assert str(fit)
    assert fit.nobs == fit_model(name, data.assign(age=data.age + 0.5)).nobs


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGE, [998, 999]),
        (AGE, [999] * 40),
        (AGE, [-9]),
        (AGE, [-99, 9999]),
        (np.append(AGE, 99), [999]),
        (PSA, [-9]),
        (PSA, [9999]),
        (rng.normal(size=400), [-99]),
        (rng.normal(27, 4, 400), [99.9]),
        (rng.integers(1, 6, 400), [77, 99]),
        (rng.integers(0, 2, 400), [99]),
    ],
)
def test_codes_are_named(values, codes):
    with pytest.raises(
        InputError, match=f"x is {', '.join(map(str, sorted(set(codes))))} in {len(codes)} row"
    ):
        parse_column(np.r_[values, codes, np.nan], "sqrt(x + 100)")


def test_codes_are_found_in_text_and_ordered_categories():
    ratings = [1, 2, 3, 4, 5, 99]
    for values, text in [
        (list(map(str, ratings)), "as.numeric(x)"),
        (pd.Categorical(ratings, ordered=True), "x"),
        (ratings, "ordered(x)"),
    ]:
        with pytest.raises(InputError, match="x is 99"):
            parse_column(values, text)
    assert parse_column(ratings, "factor(x)").variables == ("x",)


@pytest.mark.parametrize(
    "values",
    [
        np.append(AGE, [97, 99]),
        np.minimum(rng.lognormal(4, 1.5, 400), 999),
        np.append(10 * PSA, 999),
        np.arange(1000),
        [0, 99],
        [997, 998, 999],
        [-1, 0, 0.5, 1],
        np.arange(-9, 30),
    ],
)
def test_real_values_are_accepted(values):
    assert parse_column(values).variables == ("x",)


@pytest.mark.parametrize("sigma", [0.5, 1, 2])
def test_long_tails_whose_maximum_equals_a_code_are_rarely_rejected(sigma):
    samples = np.random.default_rng(1).lognormal(0, sigma, (200, 200))
    rejected_count = 0
    for sample in samples:
        try:
            parse_column(np.round(sample / sample.max() * 999))
        except InputError:
            rejected_count += 1
    assert rejected_count <= 4


def test_weights_and_identifiers_may_be_999(screening):
    data = screening.assign(w=np.where(screening.index == 0, 999, 1 + screening.index % 3))
    data["id"] = np.where(data.index == 0, 9999, data.index // 2)
    assert rocreg.roc("D ~ score", data, weights="w", cluster="id").nobs == 500


@pytest.mark.parametrize("label", [".", "N/A"])
@pytest.mark.parametrize("keyword", ["cluster", "survey_strata", "by"])
def test_missing_label_is_rejected_as_identifier(screening, keyword, label):
    data = screening.assign(id=np.resize(["a", "b", "c", "d", label], 500))
    with pytest.raises(InputError, match=f"{keyword}='id' has the value '{label}'"):
        rocreg.roc("D ~ score", data, **{keyword: "id"})


def test_plus_and_minus_are_valid_labels(screening):
    signed = screening.assign(
        D=screening.D.map({1: "+", 0: "-"}), sex=screening.sex.map({"Male": "+", "Female": "-"})
    )
    actual = rocreg.aucreg("score ~ sex", signed, case="+")
    assert_allclose(actual.params, rocreg.aucreg("score ~ sex", screening).params)
    assert len(rocreg.roc("D ~ score", signed, case="+", by="sex").auc()) == 2
