"""AUC regression against statsmodels on listed pairs, and against its other forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import rocreg
from rocreg.models.aucreg.engine import pairing
from tests.reference_estimators import compute_finite_differences, compute_placement_values, fit_binary_glm

MODEL = "score ~ age + sex"


def build_pair_table(data, calipers):
    pairs = data[data.D == 1].merge(data[data.D == 0], on="sex", suffixes=("", "_0"))
    for name, width in calipers.items():
        pairs = pairs[(pairs[name] - pairs[name + "_0"]).abs().round(9) <= width]
    return pairs.assign(
        one=1.0,
        male=pairs.sex.eq("Male") * 1.0,
        gap=pairs.age - pairs.age_0,
        y=(np.sign(pairs.score - pairs.score_0) + 1) / 2,
    )


@pytest.mark.parametrize("link", ["logit", "probit", "identity"])
def test_placement_method_matches_statsmodels(screening, link):
    is_case, z = screening.D == 1, np.column_stack([screening.age, screening.sex == "Male"]).astype(float)
    response = 1 - np.mean(compute_placement_values(screening.score, is_case, z), axis=0)
    expected = fit_binary_glm(response, np.column_stack([np.ones(150), z[is_case]]), link, start=[0.7, 0, 0])
    assert_allclose(
        rocreg.aucreg(MODEL, screening, link=link, control_model="~ age + sex").params, expected, atol=1e-6
    )


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("calipers", [{}, {"age": 2}, {"age": 5, "Y1": 0.7}])
def test_pairs_match_statsmodels(screening, link, calipers, monkeypatch):
    monkeypatch.setattr(pairing, "_BLOCK_PAIRS", 1000)
    data = screening.assign(w=1 + screening.index % 3)
    pairs = build_pair_table(data, calipers)
    fit = rocreg.aucreg(MODEL, data, link=link, method="pairs", caliper=calipers, weights="w")
    assert_allclose(
        fit.params,
        fit_binary_glm(pairs.y, pairs[["one", "age", "male", "gap"]], link, pairs.w * pairs.w_0),
        atol=1e-6,
    )
    assert f"{len(pairs):,} case-control pairs" in str(fit)


def test_caliper_below_resolution_matches_exactly(screening):
    pairs, fit = (
        build_pair_table(screening, {"age": 0}),
        rocreg.aucreg(MODEL, screening, method="pairs", caliper={"age": 0.5}),
    )
    assert_allclose(fit.params, fit_binary_glm(pairs.y, pairs[["one", "age", "male"]], "logit"), atol=1e-6)
    assert "had no such control" in " ".join(str(fit).split())


def test_categorical_pairs_match_statsmodels(screening):
    pairs = build_pair_table(screening, {})
    design = pairs[["one", "male"]].assign(late=pairs.stage.eq("late") * 1.0)
    assert_allclose(
        rocreg.aucreg("score ~ sex + stage", screening, method="pairs").params,
        fit_binary_glm(pairs.y, design, "logit"),
        atol=1e-7,
    )


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        (MODEL, {"method": "pairs", "caliper": {"age": 4}}),
        ("score ~ sex + stage", {"method": "pairs", "link": "probit"}),
        (MODEL, {"placement": "normal"}),
        ("score ~ sex", {}),
    ],
)
def test_influence_matches_finite_differences(screening, formula, keywords):
    model, weights = (
        rocreg.aucreg(formula, screening, **keywords)._model,
        np.linspace(0.5, 1.5, len(screening)),
    )
    rows = np.arange(0, len(screening), 40)
    assert_allclose(
        model.fit(weights).influence()[rows],
        compute_finite_differences(model.fit, weights, rows, 1e-2),
        rtol=1e-3,
        atol=1e-5,
    )


@pytest.mark.parametrize("method", ["placement", "pairs"])
def test_no_covariates_gives_mann_whitney_and_delong(screening, method):
    cases, controls = (screening.score[status == screening.D].to_numpy() for status in (1, 0))
    concordance = (np.sign(cases[:, None] - controls) + 1) / 2
    row = rocreg.aucreg("score ~ 1", screening, method=method).auc().iloc[0]
    assert row.estimate == pytest.approx(stats.mannwhitneyu(cases, controls).statistic / concordance.size)
    assert row.std_error == pytest.approx(
        np.hypot(stats.sem(concordance.mean(axis=1)), stats.sem(concordance.mean(axis=0)))
    )


def test_three_approaches_agree_on_binormal_data():
    data, at = (
        rocreg.datasets.screening(20_000, 20_000, seed=4),
        pd.DataFrame({"age": [52, 72], "sex": ["Female", "Male"]}),
    )
    expected = special.ndtr((1.2 + 0.025 * (at.age - 60) - 0.3 * at.sex.eq("Male")) / np.hypot(1, 0.8))
    fits = [
        rocreg.rocglm(MODEL, data),
        rocreg.aucreg(MODEL, data, link="probit"),
        rocreg.aucreg(MODEL, data, link="probit", method="pairs", caliper={"age": 0}),
        rocreg.inducedroc("score ~ age + I(age^2) + sex", data),
    ]
    tables = [fit.auc(at) for fit in fits]
    for table in tables:
        assert np.all(np.abs(table.estimate - expected) < 3 * table.std_error)
        assert_allclose(table.estimate, tables[0].estimate, atol=0.012)


def test_odds_ratios_and_plot(screening):
    fit = rocreg.aucreg(MODEL, screening)
    assert_allclose(fit.odds_ratios().estimate, np.exp(fit.params[1:]))
    assert "outranks a comparable control" in " ".join(str(fit).split())
    ages, areas = fit.plot().get_lines()[-1].get_data()
    assert_allclose(areas, fit.auc({"age": ages, "sex": "Male"}).estimate)
    assert [label.get_text() for label in fit.plot("sex").get_xticklabels()] == ["Female", "Male"]


@pytest.mark.parametrize(
    ("formula", "keywords", "pattern"),
    [
        (MODEL, {"caliper": {"age": 2}}, "method='pairs'"),
        (MODEL, {"method": "pairs", "caliper": 2}, "caliper takes"),
        (MODEL, {"method": "pairs", "caliper": {"agee": 2}}, "agee"),
        (MODEL, {"method": "pairs", "control_model": "~ age"}, "no control model"),
        ("score + 100 * D ~ age", {}, "separates"),
        ("score + 100 * D ~ age", {"method": "pairs"}, "separates"),
    ],
)
def test_invalid_call_error_names_cause(screening, formula, keywords, pattern):
    with pytest.raises(rocreg.RocregError, match=pattern):
        rocreg.aucreg(formula, screening, **keywords)


def test_pair_count_above_limit_raises():
    with pytest.raises(rocreg.RocregError, match=r"caliper.*method='placement'"):
        rocreg.aucreg("score ~ age", rocreg.datasets.screening(20_000, 20_000), method="pairs")
