"""The keywords of ROC plots, the legend's position, and thresholds against a covariate."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import rocreg
from rocreg import InputError, datasets
from tests.render.test_plots import get_legend_handles, get_legend_labels

DATA = datasets.screening(100, 200).assign(level=lambda data: np.exp(data.Y1))
AT = {"age": [55, 70]}
FITS = {
    "roc": lambda: (rocreg.roc("D ~ Y1", DATA, by="sex"), {}),
    "rocglm": lambda: (rocreg.rocglm("Y1 ~ age", DATA), {"at": AT}),
    "inducedroc": lambda: (rocreg.inducedroc("Y1 ~ age", DATA), {"at": AT}),
    "boxcox": lambda: (
        rocreg.inducedroc("level ~ age", DATA, transform="boxcox", errors="normal"),
        {"at": AT},
    ),
    "correctedroc": lambda: (rocreg.correctedroc("D ~ Y1", DATA, icc=0.8), {"replicates": [np.inf, 1]}),
    "pool": lambda: (rocreg.pool([rocreg.rocglm("Y1 ~ age", DATA)] * 2), {"at": AT}),
}


def get_marked_points(ax):
    return np.array([annotation.xy for annotation in ax.texts])


@pytest.mark.parametrize("name", FITS)
def test_every_result_takes_the_journal_keywords(name):
    fit, query = FITS[name]()
    row = fit.threshold(0.2, **query).iloc[0]
    style = {"colors": ["navy", "#AA0000"], "labels": ["First $", "_Second"], "fpr_range": (0, 0.9)}
    ax = fit.plot(cutoffs=row.estimate, **style, **query)
    assert [to_hex(line.get_color()) for line in get_legend_handles(ax)] == ["#000080", "#aa0000"]
    assert [label.split(":")[0] for label in get_legend_labels(ax)] == [r"First \$", "_Second"]
    assert_allclose(ax.get_xlim(), (0, 0.9), atol=0.01)
    assert_allclose(get_marked_points(ax)[0], [1 - row.specificity, row.sensitivity], atol=0.012)


def test_marks_show_the_rule_in_the_column_s_units():
    fit = rocreg.roc("D ~ I(-log(level)) + Y2", DATA, direction={"I(-log(level))": "lower", "Y2": "higher"})
    ax = fit.plot(cutoffs={"I(-log(level))": -np.log(2), "Y2": [0.5, "youden"]})
    best = fit.threshold(best="youden").iloc[1]
    *texts, best_text = (text.get_text() for text in ax.texts)
    assert texts == ["level ≥ 2", "≥ 0.5"]
    assert (float(best_text[2:]) <= DATA.Y2).equals(best.estimate <= DATA.Y2)
    assert_allclose(get_marked_points(ax)[0], (DATA.level >= 2).groupby(DATA.D).mean())
    assert_allclose(get_marked_points(ax)[2], [1 - best.apparent_specificity, best.apparent_sensitivity])


def test_rounded_rule_keeps_the_same_subjects_positive():
    data = {"D": [0, 0, 0, 1, 1, 1], "y": [1, 2, 5.88861, 5.888654321, 7, 8]}
    assert rocreg.roc("D ~ y", data).plot(cutoffs="youden").texts[0].get_text() == "≥ 5.88865"


def test_dict_by_marker_styles_each_of_its_subgroups():
    ax = rocreg.roc("D ~ Y1 + Y2", DATA, by="sex").plot(colors={"Y2": "black"}, labels={"Y2": "CRP"})
    assert [line.get_color() == "black" for line in get_legend_handles(ax)] == [False, False, True, True]
    assert get_legend_labels(ax)[3].startswith("CRP, sex Male: AUC")


@pytest.mark.parametrize(("markers", "band_count"), [("Y1 + Y2", 2), ("Y1 + Y2 + Y3", 0)])
def test_default_bands_stop_at_two_curves(markers, band_count):
    assert len(rocreg.roc(f"D ~ {markers}", DATA).plot().collections) == band_count


def test_default_curves_are_the_profiles_of_the_summary():
    fit = rocreg.rocglm("score ~ age + sex", DATA)
    expected = [f"age {row.age:g}, sex {row.sex}" for row in fit.auc().itertuples()]
    assert [label.split(":")[0] for label in get_legend_labels(fit.plot())] == expected
    assert len(expected) == 6


@pytest.mark.parametrize("markers", ["Y1", "I(-Y1)", "Y1 + I(-Y1) + Y2 + I(-Y2) + age + Y3"])
def test_legend_covers_no_curve_and_stays_in_the_figure(markers):
    ax = rocreg.roc(f"D ~ {markers}", DATA, by="sex").plot()
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    for line in get_legend_handles(ax):
        assert not box.count_contains(ax.transData.transform(line.get_xydata()))
    assert not box.overlaps(ax.xaxis.label.get_window_extent())
    assert ax.figure.bbox.count_contains(box.corners()) == 4


def test_legends_do_not_collapse_narrow_panels():
    panels = Figure(figsize=(5.5, 3.6), layout="constrained").subplots(1, 2)
    for ax in panels:
        rocreg.roc("D ~ Y1 + Y2 + Y3", DATA).plot(ax=ax)
    panels[0].figure.draw_without_rendering()
    for ax in panels:
        assert ax.get_legend().get_window_extent().width < ax.bbox.width
        assert ax.bbox.width > 0.3 * ax.figure.bbox.width


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda: rocreg.roc("D ~ log(level)", DATA, adjust="~ age + sex"),
        lambda: rocreg.rocglm("log(level) ~ age + sex", DATA),
        lambda: rocreg.inducedroc("log(level) ~ age + sex", DATA),
    ],
    ids=["roc", "rocglm", "inducedroc"],
)
def test_threshold_plot_matches_the_table_in_original_units(fit_model):
    fit = fit_model()
    ax = fit.plot_threshold("age", fpr=[0.3, 0.2])
    assert get_legend_labels(ax)[3] == "80% specificity, sex Male"
    ages, thresholds = get_legend_handles(ax)[3].get_data()
    table = fit.threshold(0.2, {"age": ages, "sex": "Male"})
    assert_allclose(thresholds, table.original_estimate)
    band = ax.collections[3].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [table.original_conf_low.min(), table.original_conf_high.max()])
    assert ax.get_ylabel() == "Cut-off of level (95% CI)"


def test_each_subgroup_s_thresholds_span_its_own_covariate_range():
    fit = rocreg.roc("D ~ Y1", DATA.assign(old=DATA.age > 62), adjust="~ age", by="old")
    ax = fit.plot_threshold(fpr=0.2)
    younger, older = (line.get_xdata() for line in get_legend_handles(ax))
    assert max(younger) <= 62 < min(older)
    assert get_legend_labels(ax) == ["old False", "old True"]


def test_unbounded_threshold_band_reaches_the_edge():
    ax = rocreg.rocglm("Y1 ~ age", DATA).plot_threshold(fpr=0.005)
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == ax.get_ylim()[1]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"colors": ["red"]}, "1 value for 2 curves"),
        ({"colors": "nocolour"}, "not a matplotlib colour"),
        ({"labels": ["a", "b", "c"]}, "3 values for 2 curves"),
        ({"labels": {"Y3": "a"}}, "names 'Y3', but the curves are 'Y1', 'Y2'"),
        ({"cutoffs": 0.5}, "give cutoffs= by name"),
        ({"cutoffs": {"Y3": 1}}, "plotted markers are"),
        ({"cutoffs": {"Y1": "high"}}, "cut-off of Y1"),
        ({"fpr_range": (0.5, 0.1)}, "fpr_range takes a range"),
    ],
)
def test_invalid_plot_keyword_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        rocreg.roc("D ~ Y1 + Y2", DATA).plot(**keywords)


def test_threshold_plot_needs_covariates_and_one_marker():
    with pytest.raises(InputError, match="only with adjust="):
        rocreg.roc("D ~ Y1", DATA).plot_threshold()
    with pytest.raises(InputError, match="marker='Y1'"):
        rocreg.roc("D ~ Y1 + Y2", DATA, adjust="~ age").plot_threshold()
