"""The public interface: scores, summaries, plots and errors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import rocreg
from rocreg import datasets, maxauc
from rocreg.models.maxauc.summary import build_maximum_facts

FORMULA = "D ~ Y1 + Y2"


@pytest.fixture(scope="module")
def study():
    return datasets.screening(150, 350)


@pytest.fixture(scope="module")
def fit(study):
    return maxauc(FORMULA, study)


def create_axes():
    return Figure().subplots()


@pytest.mark.parametrize("formula", [FORMULA, "D ~ Y1 * sex", "D ~ ns(Y1, 3) + log(Y2) + cut(age, 3)"])
def test_predicted_scores_reproduce_apparent_auc(study, formula):
    fit = maxauc(formula, study)
    assert roc_auc_score(study.D, fit.predict(study)) == pytest.approx(fit.apparent_auc, abs=1e-13)
    pd.testing.assert_series_equal(fit.predict(), fit.predict(study), check_index_type=False)
    assert fit.upper_bound >= fit.apparent_auc >= maxauc(formula, study, method="logistic").apparent_auc
    assert list(fit.anova().df) == [len(columns) for columns in fit._terms.values()]


def test_predict_returns_nan_for_missing_marker(fit):
    scores = fit.predict({"Y1": [1, None], "Y2": [2, 3]})
    np.testing.assert_array_equal(scores, [1 + 2 * fit.params["Y2"], np.nan])


@pytest.mark.parametrize("method", ["predict", "evaluate"])
@pytest.mark.parametrize("formula", [FORMULA, "D ~ log(Y1) + Y2"])
def test_missing_value_code_in_new_data_raises(study, formula, method):
    new_data = study.assign(Y1=study.Y1.mask(study.index == 0, 999))
    with pytest.raises(rocreg.InputError, match="Y1 is 999 in 1 row"):
        getattr(maxauc(formula, study), method)(new_data)


def test_missing_value_code_is_relative_to_training_values(study):
    fit = maxauc("D ~ Y1 + age", study)
    with pytest.raises(rocreg.InputError, match="age is 999 in 1 row"):
        fit.predict({"Y1": [5], "age": [999]})
    ages = np.array([50, 51, 88])
    np.testing.assert_allclose(fit.predict({"Y1": [5] * 3, "age": ages}), 5 + fit.params["age"] * ages)


def test_missing_value_code_in_new_stratum_raises(study):
    data = study.assign(site=study.index % 3)
    with pytest.raises(rocreg.InputError, match="site is 999"):
        maxauc(FORMULA, data, adjust="~ site").evaluate(data.assign(site=data.site.replace(2, 999)))


def test_verbatim_marker_accepts_999_in_new_data(study):
    fit, new_data = maxauc("D ~ I(Y1) + Y2", study), study.assign(Y1=study.Y1.mask(study.index == 0, 999))
    score = new_data[["Y1", "Y2"]].to_numpy() @ fit.params.to_numpy()
    np.testing.assert_allclose(fit.predict(new_data), score)
    assert fit.evaluate(new_data).auc().estimate.item() == pytest.approx(roc_auc_score(study.D, score))


@pytest.mark.parametrize("adjust", [None, "~ sex"])
def test_evaluate_equals_roc_of_predicted_score(study, adjust):
    fit, new_data = maxauc(FORMULA, study, adjust=adjust), datasets.screening(100, 200, seed=1)
    expected = rocreg.roc("D ~ score", new_data.assign(score=fit.predict(new_data)), adjust=adjust)
    pd.testing.assert_frame_equal(fit.evaluate(new_data).auc(), expected.auc())
    training = fit.evaluate(study)
    for actual, reference in (
        (fit.roc(0.1), training.roc(0.1)),
        (fit.pauc((0, 0.2)), training.pauc((0, 0.2))),
        (fit.threshold(0.1), training.threshold(0.1)),
    ):
        assert set(actual.basis) == {"apparent"}
        pd.testing.assert_frame_equal(actual.drop(columns="basis"), reference.drop(columns="marker"))


def test_summary_lists_combination_and_alternatives(fit):
    text, table = str(fit), fit.alternatives()
    assert list(table.score) == ["combination", "logistic regression", "Y1", "Y2"]
    assert fit.auc().basis[0] == "validated"
    aucs = f"{fit.apparent_auc:.3f}", f"{table.estimate[0]:.3f}"
    for expected in ("proved: no linear", "10-fold", "Y2 alone", *aucs):
        assert expected in text
    assert max(map(len, text.splitlines())) <= 80
    assert "branch and bound" in fit.methods_text()
    assert str(pickle.loads(pickle.dumps(fit))) == text


def test_only_single_column_main_effects_are_listed_as_markers(study):
    fit = maxauc("D ~ Y1 * sex + ns(Y2, 2) + cut(age, 3)", study, method="logistic")
    markers = fit.alternatives().query("basis == 'apparent'")
    assert markers.score.tolist() == ["Y1", "sex"]
    aucs = np.array([roc_auc_score(study.D, study.Y1), roc_auc_score(study.D, study.sex == "Male")])
    np.testing.assert_allclose(markers.estimate, np.maximum(aucs, 1 - aucs))
    assert str(fit).count(" alone") == 2
    assert len(fit.plot(ax=create_axes()).get_legend_handles_labels()[1]) == 3


@pytest.mark.parametrize("step", [1, 0.5])
def test_numeric_identifiers_of_many_matched_pairs_are_strata(step):
    rng, status, pair = np.random.default_rng(0), np.repeat([1, 0], 600), np.tile(np.arange(600), 2)
    markers = rng.normal(status[:, None] * [1, 0.5]) + rng.normal(0, 3, (600, 2))[pair]
    fit = maxauc(
        FORMULA, {"D": status, "Y1": markers[:, 0], "Y2": markers[:, 1], "pair": step * pair}, adjust="pair"
    )
    assert fit.apparent_auc == pytest.approx(np.mean((markers[:600] - markers[600:]) @ fit.params > 0))
    assert "600 strata of pair" in " ".join(str(fit).split())


def test_uncertified_maximum_reports_required_effort(study):
    fit = maxauc("D ~ Y1 + Y2 + Y3 + score", study, effort=0.1)
    assert not fit.certified
    assert "effort=9 attempts a proof" in dict(build_maximum_facts(fit._fitted))["Maximum"]


def test_fitting_computes_no_inference(study):
    assert not {"_coefficient_inference", "_accuracy"} & vars(maxauc(FORMULA, study)).keys()


@pytest.mark.parametrize("method", ["auc", "logistic"])
@pytest.mark.parametrize("formula", [FORMULA, FORMULA + " + Y3 + score + age"])
def test_separation_gives_unit_auc_without_standard_errors(study, formula, method):
    data = study.assign(Y1=study.Y2 + 0.01 * study.Y3 + 0.2 * study.D).head(60)
    with pytest.warns(rocreg.RocregWarning, match="separates"):
        fit = maxauc(formula, data, method=method)
    assert fit.apparent_auc == roc_auc_score(data.D, fit.predict()) == 1
    assert fit.certified
    with pytest.raises(rocreg.FitError, match="no standard errors"):
        fit.tidy()
    if formula == FORMULA:
        assert "no standard errors" in " ".join(str(fit).split())
        assert fit.auc().conf_low[0] < 1


def test_weak_anchor_gives_unbounded_intervals_and_valid_p_values(study):
    fit = maxauc("D ~ Y3 + Y1", study)
    with pytest.warns(rocreg.RocregWarning, match="anchor='Y1'"):
        assert fit.conf_int().loc["Y1"].tolist() == [-np.inf, np.inf]
    assert fit.pvalues["Y1"] < 1e-8
    assert "unbounded" in str(fit)


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("D ~ 1", {}, "Name a marker"),
        ("score ~ age + sex", {}, "rocglm"),
        ("D ~ Y1 + I(0 * Y2)", {}, "constant"),
        ("D ~ Y1 + Y2 + I(Y1 - Y2)", {}, "determined by 'Y1', 'Y2'"),
        ("D ~ Y1 + sex", {"adjust": "~ sex"}, "within the strata"),
        ("D ~ Y1 + I(D + Y2)", {}, "status"),
        ("D ~ Y1 + I(Y1 > 7.3)", {"method": "logistic"}, "infinite"),
        (FORMULA, {"adjust": "~ Y3"}, r"without a pair.*cut\(Y3"),
        (FORMULA, {"adjust": "~ stage"}, "control"),
        (FORMULA, {"anchor": "Y3"}, "anchor must be one of"),
        (FORMULA, {"fpr_max": 0.05, "tpr_min": 0.9}, r"empty.*sensitivity of 0\.\d"),
        (FORMULA, {"fpr_max": 0}, "empty"),
        (FORMULA, {"fpr_max": 30}, "proportions"),
        (FORMULA, {"fpr_max": 0.3, "se": "analytic"}, "bootstrap"),
        ("D ~ Y1 + I(1e-200 * Y2)", {}, "Change units"),
        (FORMULA, {"steps": 2}, "fpr_max"),
        (FORMULA, {"effort": "high"}, "effort"),
        (FORMULA, {"direction": "lower"}, "direction"),
    ],
)
def test_invalid_calls_raise_specific_errors(study, formula, keywords, message):
    data = study.assign(Y1=study.Y1.where(study.D == 1, study.Y1.clip(upper=7)))
    with pytest.raises(rocreg.RocregError, match=message):
        maxauc(formula, data, **keywords)


def test_too_many_markers_raise_or_warn():
    noise = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(24, 30)))
        .add_prefix("m")
        .assign(D=[0] * 20 + [1] * 4)
    )
    with pytest.raises(rocreg.FitError, match="cannot support 30 marker columns"):
        maxauc("D ~ .", noise)
    with pytest.warns(rocreg.RocregWarning) as records:
        maxauc("D ~ m0 + m1 + m2 + m3 + m4", noise)
    assert "too few to support 5 marker columns" in str(records[0].message)


def test_zero_anchor_coefficient_raises():
    data = {"D": [1, 1, 0, 0] * 3, "noise": [-1, 1] * 6, "Y": [2, 2, 0, 0] * 2 + [0, 0, 2, 2]}
    with pytest.raises(rocreg.FitError, match=r"undetermined.*anchor='Y'"):
        maxauc("D ~ noise + Y", data, method="logistic")
    assert maxauc("D ~ noise + Y", data, anchor="Y").apparent_auc == pytest.approx(2 / 3)


@pytest.mark.parametrize("keywords", [{}, {"fpr_max": 0.3, "tpr_min": 0.1}, {"adjust": "~ sex"}])
def test_plots_show_curves_region_and_profile(study, keywords):
    fit = maxauc(FORMULA, study, **keywords)
    curves, boundary = fit.plot(ax=create_axes()), fit.plot_boundary(ax=create_axes())
    for ax in (curves, boundary):
        assert ("Restricted region" in ax.get_legend_handles_labels()[1]) == ("fpr_max" in keywords)
    labels = curves.get_legend_handles_labels()[1][:3]
    assert [label.split(":")[0].split(",")[0] for label in labels] == ["Combination", "Y1", "Y2"]
    x, y = fit.plot_profile(ax=create_axes()).lines[0].get_data()
    assert y[x == fit.params["Y2"]] == pytest.approx(fit.rescaled_pauc)
    assert "fpr_max" in keywords or y.max() == pytest.approx(fit.apparent_auc)


def test_boundary_is_score_contour_at_threshold(fit):
    line = fit.plot_boundary(8, ax=create_axes()).collections[-1].get_paths()[0].vertices
    np.testing.assert_allclose(line @ fit.params, 8)


@pytest.mark.parametrize(
    ("model", "auc"), [("logistic", 0.808), ("link1", 0.933), ("link2", 0.937), ("mixture", 0.897)]
)
def test_paper_models_match_published_aucs(model, auc):
    data = datasets.paper_study(model, 30_000, 30_000)
    assert roc_auc_score(data.D, data.Y1 + data.Y2 / 2) == pytest.approx(auc, abs=0.005)
