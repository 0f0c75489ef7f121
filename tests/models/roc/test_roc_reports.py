"""The summaries, plots and error messages of roc()."""

import pickle

import numpy as np
import pandas as pd
import pytest

from rocreg import InputError, datasets, roc


def get_summary_text(fit):
    return " ".join(str(fit).split())


def test_summary_names_delong_and_suggests_direction(screening):
    text = get_summary_text(roc("D ~ Y1 + I(-Y2)", screening))
    assert "DeLong's paired test" in text
    assert "direction={'I(-Y2)': 'lower'}" in text


def test_summary_reports_missing_values_and_detection_limit():
    data = datasets.multicentre()
    fit, complete = roc("D ~ assay + antigen", data), data.dropna()
    assert (
        f"false-positive rate of {(complete.antigen[complete.D == 0] > 0.5).mean():.3f}"
        in get_summary_text(fit)
    )
    assert f"antigen in {len(data) - len(complete)} rows" in fit.methods_text()
    assert "No row was excluded" not in fit.methods_text()
    assert "detection limit" not in get_summary_text(roc("D ~ rating", datasets.lesions()))


def test_summary_has_adjusted_and_pooled_auc_in_one_row():
    fit = roc("D ~ assay", datasets.multicentre(), adjust="~ centre")
    adjusted, pooled = fit.auc().estimate[0], fit.pooled.auc().estimate[0]
    assert pooled - adjusted > 0.05
    assert any(f"{adjusted:.3f}" in line and f"{pooled:.3f}" in line for line in str(fit).splitlines())


def test_failed_control_model_check_is_reported(screening):
    fit = roc("D ~ I(Y1 + (age - 60)^2 / 100)", screening, control_model="~ age")
    assert fit.checks().failed.any()
    assert "Under the default control model" in get_summary_text(fit)
    assert fit.plot_diagnostics().axes


def test_summary_of_many_markers_is_truncated():
    data = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(40, 1000))).add_prefix("g").assign(D=[0, 1] * 20)
    )
    fit = roc("D ~ .", data)
    assert len(str(fit).splitlines()) < 40
    assert fit.auc().marker.tolist() == list(data.columns[:-1])
    assert len(fit.compare(reference="g7")) == 999
    for call in (fit.compare, fit.plot, fit.joint_test):
        with pytest.raises(InputError, match="at most"):
            call()


@pytest.mark.parametrize(
    ("keywords", "expected", "absent"),
    [
        ({}, "DeLong's paired test", "bootstrap replicates"),
        ({"se": "bootstrap", "n_boot": 20}, "20 bootstrap replicates", "DeLong"),
        ({"weights": "weight"}, "weighted Mann-Whitney", "DeLong's paired"),
        ({"cluster": "stratum"}, "within clusters", "DeLong's paired"),
        ({"survey_strata": "stratum"}, "Taylor linearisation", "DeLong"),
        ({"adjust": "~ age"}, "covariate-adjusted", "Mann-Whitney"),
        ({"interval": "wald"}, "plus and minus", "logit"),
    ],
)
def test_methods_text_matches_options(keywords, expected, absent):
    text = roc("D ~ bmi + waist", datasets.survey(6, 30), **keywords).methods_text()
    assert expected in text
    assert absent not in text


def test_plots_draw_the_curve_inside_its_bands(screening):
    fit = roc("D ~ Y1", screening)
    pointwise, simultaneous = (fit.plot(band=band) for band in ("pointwise", "simultaneous"))
    assert np.allclose(pointwise.lines[1].get_xydata(), fit.curve()[["fpr", "tpr"]])
    narrow, wide = (ax.collections[0].get_paths()[0] for ax in (pointwise, simultaneous))
    assert narrow.contains_point((0.3, fit.roc(0.3).estimate[0]))
    assert wide.contains_point((0.3, fit.roc(0.3).conf_low[0] - 0.02))
    assert len(fit.update(adjust="~ age").plot(band=None).get_legend().get_texts()) == 2


def test_result_pickles_and_data_is_unchanged(screening):
    original = screening.copy()
    fit = roc("D ~ Y1 + Y2", screening, adjust="~ age", by="sex")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).threshold(0.1), fit.threshold(0.1))
    pd.testing.assert_frame_equal(screening, original)


def test_dot_excludes_covariates_and_subgroup_column(screening):
    data = screening[["D", "age", "sex", "Y1", "Y2"]]
    assert roc("D ~ .", data, adjust="~ age", by="sex").auc().marker.unique().tolist() == ["Y1", "Y2"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: roc("score ~ age + sex", data), r'roc\("D ~ score", data, adjust="~ age \+ sex"\)'),
        (lambda data: roc("score ~ D", data), r'roc\("D ~ score", data\)'),
        (lambda data: roc("D ~ 1", data), "no marker"),
        (lambda data: roc("D ~ Y1 * sex", data), "interaction"),
        (lambda data: roc("D ~ sex", data), "no order"),
        (lambda data: roc("D ~ Y1", data.assign(Y1=1)), "constant"),
        (
            lambda data: roc("D ~ Y1 + Y2", data.assign(Y1=data.Y1.where(data.D == 0))),
            "'Y1' has 0 usable cases",
        ),
        (
            lambda data: roc("D ~ Y1 + Y2", data.assign(Y1=data.Y1.where(data.index > 0)), missing="raise"),
            "Y1",
        ),
        (lambda data: roc("D ~ Y1", data, direction={"Y2": "lower"}), "direction names 'Y2'"),
        (lambda data: roc("D ~ Y1", data, direction="auto"), "higher"),
        (lambda data: roc("D ~ Y1", data, by="stage"), "control"),
        (lambda data: roc("D ~ Y1", data, by="score"), "limit is 200"),
        (lambda data: roc("D ~ Y1", data, adjust="~ Y1"), "covariate too"),
        (lambda data: roc("D ~ Y1", data, placement="linear"), "adjust="),
        (lambda data: roc("D ~ Y1", data).compare(), "nothing to compare"),
        (lambda data: roc("D ~ Y1", data).auc(at={"age": 50}), "rocglm"),
        (lambda data: roc("D ~ Y1", data).threshold(0.1, {"age": 50}), "adjust="),
        (lambda data: roc("D ~ Y1", data).accuracy(5, prevalence=10), "proportion"),
        (lambda data: roc("D ~ Y1 + Y2", data).accuracy(5), "by name"),
    ],
)
def test_input_errors_name_the_cause(screening, call, message):
    with pytest.raises(InputError, match=message):
        call(screening)


def test_summary_lists_an_ordered_markers_levels():
    grades = pd.Categorical(
        ["low", "high", "mid", "low", "high", "mid"], ["low", "mid", "high"], ordered=True
    )
    assert "low < mid < high" in str(roc("D ~ grade", {"D": [0, 1, 1, 0, 1, 0], "grade": grades}))


def test_summary_tests_three_subgroups_jointly_for_each_marker(screening):
    fit = roc("D ~ Y1 + Y2", screening.assign(site=screening.index % 3), by="site")
    section = str(fit).split("Joint test that all subgroups of site")[1].split("Differences")[0]
    for row in fit.joint_test(between="subgroups").itertuples():
        assert f"{row.marker} {row.statistic:.2f}" in " ".join(section.split())
