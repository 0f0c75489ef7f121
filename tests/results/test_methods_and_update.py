"""Methods paragraphs against counts made from the data; `update` against R; differences between profiles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import rocreg
from rocreg import InputError, RocregWarning, datasets

CALLS = {
    "roc": ("D ~ bmi", {"direction": "lower"}),
    "rocglm": ("bmi ~ sex", {"direction": "lower"}),
    "aucreg": ("bmi ~ sex", {"direction": "lower"}),
    "inducedroc": ("bmi ~ sex", {"direction": "lower"}),
    "correctedroc": ("D ~ bmi", {"direction": "lower", "icc": 0.8}),
    "maxauc": ("D ~ waist + bmi", {"method": "logistic"}),
}


@pytest.mark.parametrize("name", CALLS)
def test_paragraph_states_the_numbers_the_design_and_the_variance(name):
    (formula, model_options), function, data = CALLS[name], getattr(rocreg, name), datasets.survey(5, 40)
    default_text = function(formula, data, **model_options).methods_text()
    assert f"{data.D.sum()} cases (D = 1) and {400 - data.D.sum()} controls (D = 0)" in default_text
    assert "No row was excluded" in default_text
    assert not any(word in default_text for word in ("bootstrap", "cluster", "survey", "sampling weights"))
    assert ("lower values" in default_text) == ("direction" in model_options)

    dropped_status, used_status = data.D[:30], data.D[30:-2]
    data.loc[:29, "bmi"], data.loc[398:, "weight"] = np.nan, 0
    design = {"cluster": "psu", "survey_strata": "stratum", "weights": "weight"}
    text = function(
        formula, data, **model_options, **design, se="bootstrap", n_boot=20, seed=7
    ).methods_text()
    for phrase in (
        f"{used_status.sum()} cases (D = 1)",
        "unweighted; all estimates used sampling weights (weight)",
        "10 clusters (psu) within 5 survey strata (stratum)",
        "30 rows with missing values in bmi, and 2 rows with a weight or count of zero",
        f"came from cases ({dropped_status.sum()}) and controls ({30 - dropped_status.sum()}).",
        "20 bootstrap replicates",
        "seed 7",
        "clusters within survey strata",
    ):
        assert phrase in text


def test_paragraph_states_whether_clusters_are_resampled_within_groups():
    data, keywords = datasets.lesions(), {"se": "bootstrap", "n_boot": 20}
    assert "whole clusters" in rocreg.roc("D ~ uptake", data, cluster="patient", **keywords).methods_text()
    separate_clusters = rocreg.roc(
        "D ~ uptake", data.assign(k=2 * data.patient + data.D), cluster="k", **keywords
    )
    assert "clusters within cases and controls" in separate_clusters.methods_text()


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("score ~ age", ". ~ . + sex", "score ~ age + sex"),
        ("score ~ age", "~ . + log(Y3 + 0.5)", "score ~ age + log(Y3 + 0.5)"),
        ("score ~ age + sex", ". ~ . - age", "score ~ sex"),
        ("score ~ age", ". ~ . - age", "score ~ 1"),
        ("score ~ age * sex", ". ~ . - age:sex", "score ~ age + sex"),
        ("score ~ I(age - 60) + sex", ". ~ . - sex", "score ~ I(age - 60)"),
        ("score ~ age + Y1", "log(.) ~ . * sex", "log(score) ~ (age + Y1) * sex"),
        ("score ~ age + Y1", ". ~ . + .:sex", "score ~ (age + Y1) + (age + Y1):sex"),
        ("`a ~ .` ~ age", ". ~ . + sex", "`a ~ .` ~ age + sex"),
        ("Y1 - Y2 ~ age", "-. ~ .", "-(Y1 - Y2) ~ age"),
        ("Y1 + Y2 ~ age", "exp(.) / 2 - 2 * . ~ .", "exp(Y1 + Y2) / 2 - 2 * (Y1 + Y2) ~ age"),
        ("-Y1 ~ age", ".^3 ~ .", "(-Y1)^3 ~ age"),
        ("exp(Y1) ~ age + Y2", "-. ~ I(2 * .)", "-exp(Y1) ~ I(2 * (age + Y2))"),
        ("score ~ 1", ". ~ sex + .", "score ~ sex + 1"),
        ("score ~ age", "Y1 ~ sex", "Y1 ~ sex"),
    ],
)
def test_update_substitutes_dots(screening, old, change, new):
    data = screening.assign(**{"a ~ .": screening.score})
    updated = rocreg.aucreg(old, data, link="probit").update(change)
    assert updated.formula == new
    assert updated.params.equals(rocreg.aucreg(new, data, link="probit").params)


def test_update_restores_rows_of_a_removed_term_and_removes_keywords(screening):
    data = screening.assign(age=screening.age.mask(screening.index < 9), w=1 + screening.index % 3)
    fit = rocreg.aucreg("score ~ age + sex", data, weights="w")
    assert fit.update(". ~ . - age", weights=None).params.equals(rocreg.aucreg("score ~ sex", data).params)
    assert (fit.nobs, fit.update(data=data[100:]).nobs) == (491, 400)


def test_update_reports_invalid_arguments(screening):
    fit = rocreg.aucreg("score ~ age", screening)
    with pytest.warns(RocregWarning, match="removes nothing"):
        fit.update(". ~ . - sex")
    with pytest.raises(InputError, match="data="):
        fit.update(screening)
    with pytest.raises(InputError, match="Did you mean link="):
        fit.update(lnk="probit")


def test_differences_between_profiles_follow_the_delta_method(screening):
    fit = rocreg.rocglm("score ~ age + sex", screening, baseline=["1", "qnorm(t)"])
    at, design = {"age": [70, 50], "sex": ["Female", "Male"]}, np.array([[1, 0, 70, 0], [1, 0, 50, 1]])
    measures = {
        None: lambda b: special.ndtr(design @ b / np.hypot(1, b[1])),
        0.1: lambda b: special.ndtr(design @ b + b[1] * special.ndtri(0.1)),
    }
    for fpr, measure in measures.items():
        centre, steps = fit.params.to_numpy(), 1e-6 * np.eye(4)
        gradient = np.array([(measure(centre + h) - measure(centre - h)) @ [1, -1] / 2e-6 for h in steps])
        expected = measure(centre) @ [1, -1], np.sqrt(gradient @ fit.cov_params().to_numpy() @ gradient)
        actual = fit.compare(at, fpr=fpr).iloc[0]
        assert_allclose([actual.estimate, actual.std_error], expected, rtol=1e-5)
        assert (actual["first"], actual["second"]) == ("age 70, sex Female", "age 50, sex Male")
