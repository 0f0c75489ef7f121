"""Cohorts under every study design, and `subset=` and `by=`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import rocreg
from rocreg import InputError, roc
from tests.cohorts.cohort_data import build_cohort

FORMULA = "Surv(time, status) ~ y + z"
SURVIVAL = {"case": 1, "horizon": [2, 3]}
COLUMNS = ["estimate", "std_error"]


@pytest.fixture
def cohort():
    return build_cohort()


def list_tables(fit):
    return [fit.auc(), fit.compare(), fit.estimate_concordance(), fit.compare(measure="concordance")]


def assert_same_estimates(actual, expected, rtol=1e-6):
    for first, second in zip(list_tables(actual), list_tables(expected), strict=True):
        assert_allclose(first.estimate, second.estimate, rtol=1e-6)
        assert_allclose(first.std_error, second.std_error, rtol=rtol)


def test_frequencies_equal_repeated_rows(cohort):
    repeated = cohort.loc[cohort.index.repeat(cohort.n)]
    keywords = SURVIVAL | {"censoring": "~ 1"}
    assert_same_estimates(roc(FORMULA, cohort, freq="n", **keywords), roc(FORMULA, repeated, **keywords))
    expected = roc(FORMULA, repeated, **SURVIVAL).auc()
    assert_frame_equal(roc(FORMULA, cohort, freq="n", **SURVIVAL).auc(), expected)


def test_duplicates_within_clusters_add_no_information(cohort):
    doubled, keywords = pd.concat([cohort, cohort]).reset_index(), SURVIVAL | {"censoring": "~ 1"}
    assert_same_estimates(
        roc(FORMULA, doubled, cluster="index", **keywords), roc(FORMULA, cohort, **keywords)
    )


def test_row_order_and_time_units_do_not_matter(cohort):
    shuffled = cohort.sample(frac=1, random_state=1).assign(time=lambda data: data.time * 4)
    actual, expected = roc(FORMULA, shuffled, case=1, horizon=[8, 12]), roc(FORMULA, cohort, **SURVIVAL)
    for first, second in zip(list_tables(actual), list_tables(expected), strict=True):
        assert_allclose(first[COLUMNS], second[COLUMNS], atol=2e-5)


@pytest.mark.parametrize(
    "design", [{}, {"cluster": "centre"}, {"weights": "w", "cluster": "centre", "survey_strata": "sex"}]
)
def test_bootstrap_agrees_with_influence_functions(cohort, design):
    keywords = {"case": 1, "horizon": 3, "censoring": "~ y"} | design
    analytic = roc(FORMULA, cohort, **keywords)
    resampled = roc(FORMULA, cohort, se="bootstrap", n_boot=200, **keywords)
    assert_allclose(resampled.auc().std_error, analytic.auc().std_error, rtol=0.2)
    assert_allclose(resampled.compare().std_error, analytic.compare().std_error, rtol=0.2)


def test_bootstrap_pairs_markers_with_their_own_weights(cohort):
    analytic = roc(FORMULA, cohort, case=1, horizon=3)
    resampled = analytic.update(se="bootstrap", n_boot=150)
    assert_allclose(resampled.compare()[COLUMNS], analytic.compare()[COLUMNS], rtol=0.2)
    assert "subjects of the whole cohort" in resampled.methods_text()


def test_bootstrap_of_the_concordance(cohort):
    analytic = roc("Surv(time, status) ~ y", cohort, case=1, horizon=3, censoring="~ 1")
    resampled = analytic.update(se="bootstrap", n_boot=150)
    assert_allclose(
        resampled.estimate_concordance()[COLUMNS], analytic.estimate_concordance()[COLUMNS], rtol=0.2
    )


def test_subgroups_have_their_own_censoring_models(cohort):
    fit = roc(FORMULA, cohort, by="sex", **SURVIVAL)
    women, men = (roc(FORMULA, cohort, subset=f"sex == '{sex}'", **SURVIVAL) for sex in "fm")
    assert_allclose(fit.auc().query("sex == 'f'")[COLUMNS], women.auc()[COLUMNS])
    assert_allclose(
        fit.estimate_concordance().query("sex == 'm'")[COLUMNS], men.estimate_concordance()[COLUMNS]
    )
    between = fit.compare(between="subgroups")
    assert between[["marker", "horizon"]].to_numpy().tolist() == [["y", 2], ["y", 3], ["z", 2], ["z", 3]]
    assert_allclose(between.std_error, np.hypot(women.auc().std_error, men.auc().std_error))


def test_pairs_are_reweighted_on_their_common_rows(cohort):
    data, keywords = cohort.assign(z=cohort.z.where(cohort.index % 5 > 0)), SURVIVAL | {"censoring": "~ age"}
    fit, complete = roc(FORMULA, data, **keywords), roc(FORMULA, data.dropna(), **keywords)
    assert_allclose(fit.auc()[COLUMNS][:2], roc(FORMULA, cohort, **keywords).auc()[COLUMNS][:2])
    assert_allclose(fit.compare()[COLUMNS], complete.compare()[COLUMNS], rtol=1e-5)
    actual, expected = (each.compare(measure="concordance") for each in (fit, complete))
    assert_allclose(actual[COLUMNS], expected[COLUMNS], rtol=1e-3)
    assert "values were missing for z in 48 rows" in fit.methods_text()


@pytest.mark.parametrize(
    "keywords", [{"case": 1, "horizon": 3, "censoring": "~ age"}, {"verification": "~ age"}]
)
def test_long_replicates_equal_wide_ones(cohort, keywords):
    wide = cohort.assign(
        y=(cohort.y + 2).where(cohort.index % 4 > 0), D=(cohort.time < 2).where(cohort.n > 1)
    )
    long = wide.reset_index().melt(["index", "time", "status", "age", "D"], ["y", "z"])
    status, keywords = (
        "Surv(time, status)" if "horizon" in keywords else "D",
        keywords | {"transform": "identity"},
    )
    expected = rocreg.correctedroc(f"{status} ~ cbind(y, z)", wide, **keywords)
    actual = rocreg.correctedroc(f"{status} ~ value", long, subject="index", **keywords)
    assert_frame_equal(actual.auc().iloc[:, 1:], expected.auc().iloc[:, 1:])
    assert actual.nobs == len(cohort)


def test_long_replicates_need_one_follow_up_for_each_subject(cohort):
    long = cohort.reset_index().melt(["index", "time", "status"], ["y", "z"])
    fit = rocreg.correctedroc("Surv(time, status) ~ value", long, subject="index", case=1, horizon=3)
    assert "normal scores of value" in fit.methods_text()
    long.loc[0, "time"] += 0.01
    with pytest.raises(InputError, match=r"'time' changes within 1 subject \(index = 0\)"):
        fit.update()


def test_results_keep_working(cohort):
    fit = pickle.loads(pickle.dumps(roc(FORMULA, cohort, n_boot=50, **SURVIVAL)))
    single = roc(FORMULA, cohort, n_boot=50, case=1, horizon=3)
    for call in ("pauc((0, 0.3))", "roc(0.2)", "threshold(0.2)", "threshold(best='youden')", "joint_test()"):
        actual, expected = (eval(f"fit.{call}", {"fit": each}) for each in (fit, single))
        assert_frame_equal(actual.query("horizon == 3").reset_index(drop=True), expected)
    assert fit.placements.columns.tolist() == ["y, horizon 2", "y, horizon 3", "z, horizon 2", "z, horizon 3"]
    assert_allclose(fit.placements["y, horizon 3"], single.placements.y)
    assert_allclose(rocreg.pool([fit, fit]).auc().estimate, fit.auc().estimate)
    assert "AUC of y, horizon" in rocreg.table(fit).as_text()


def test_auc_plot_has_a_line_and_a_band_for_each_marker(cohort):
    fit = roc(FORMULA, cohort, case=1, horizon=range(1, 5))
    ax = fit.plot_auc()
    lines = {line.get_label(): line for line in ax.lines}
    assert_allclose(lines["z"].get_xydata(), fit.auc().query("marker == 'z'")[["horizon", "estimate"]])
    assert (len(ax.collections), ax.get_xlabel()) == (2, "Horizon (time)")


def test_summary_counts_each_kind_of_subject(cohort):
    text = " ".join(str(roc(FORMULA, cohort, censoring="~ 1", **SURVIVAL)).split())
    for horizon in SURVIVAL["horizon"]:
        cases, competing = ((cohort.time[cohort.status == code] <= horizon).sum() for code in (1, 2))
        censored = (cohort.time[cohort.status == 0] < horizon).sum()
        assert f" {horizon} {cases} {len(cohort) - cases - censored} {competing} {censored} " in text
    assert "Kaplan-Meier" in text
    assert "Largest weight" in text


@pytest.mark.parametrize("subset", ["age >= 60 & sex == 'Male'", "is_selected", "mask"])
def test_subset_equals_the_selected_rows(screening, subset):
    mask = (screening.age >= 60) & (screening.sex == "Male")
    data = screening.assign(is_selected=mask, D=screening.D.where(mask, 7))
    fit = rocreg.rocglm("score ~ scale(age)", data, subset=mask if subset == "mask" else subset)
    assert_frame_equal(fit.tidy(), rocreg.rocglm("score ~ scale(age)", screening[mask]).tidy())
    assert f"({(~mask).sum()} rows outside it)" in str(fit)


def test_subset_reports_its_missing_values_and_no_others(screening):
    data = screening.assign(age=screening.age.where(screening.index > 2))
    data["Y1"] = data.Y1.mask(data.age < 60)
    assert "3 rows with missing values in age (3)" in str(roc("D ~ Y1", data, subset="age >= 60"))
    assert roc("D ~ Y1", data[3:], subset="age >= 60", missing="raise").nobs == (data.age >= 60).sum()


def test_subset_follows_the_logic_of_r(screening):
    data = screening.assign(
        age=screening.age.where(screening.index % 5 > 0), n=np.where(screening.age > 60, 5, 1)
    )
    is_male = data.sex == "Male"
    expected = {
        "sex == 'Male' | age > 60": is_male | (data.age > 60),
        "!(sex == 'Male' & age > 60)": ~is_male | (data.age <= 60),
        "!is.na(age)": data.age.notna(),
    }
    assert {text: roc("D ~ Y1", data, subset=text).nobs for text in expected} == {
        text: mask.sum() for text, mask in expected.items()
    }
    repeated = data.loc[data.index.repeat(data.n)]
    assert (
        roc("D ~ Y1", data, subset="age > median(age)", freq="n").nobs
        == (repeated.age > repeated.age.median()).sum()
    )


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ("age", "true or false"),
        ("age > 500", "no rows"),
        ([True], "each of the 500 rows"),
        ("agee > 1", "age"),
    ],
)
def test_invalid_subset(screening, subset, message):
    with pytest.raises(InputError, match=message):
        roc("D ~ Y1", screening, subset=subset)


def test_subgroups_of_several_columns(screening):
    data = screening.assign(old=screening.age > 60)
    fit = roc("D ~ Y1", data, by=["sex", "old"])
    expected = {key: roc("D ~ Y1", rows).auc().estimate[0] for key, rows in data.groupby(["sex", "old"])}
    assert fit.auc().set_index(["sex", "old"]).estimate.to_dict() == pytest.approx(expected)
    row = fit.compare(reference="Male, True").iloc[0]
    assert row["first"] == "Female, False"
    assert row.estimate == pytest.approx(expected["Female", False] - expected["Male", True])
