"""Every plot shares one style, keeps users' labels as text, and does not change matplotlib's settings."""

import io
import itertools
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text

import rocreg
from rocreg import datasets
from rocreg.render import plots

# Each is invalid mathtext, and a legend omits labels that start with an underscore.
MARKER, SECOND_MARKER, AGE, SEX, LEVEL = "_a $^$", "_b $^$", "_age $^$", "_sex $^$", "_men $^$"
DATA = (
    datasets.screening(80, 160)
    .replace({"sex": {"Female": "_f", "Male": LEVEL}})
    .rename(columns={"Y1": MARKER, "Y2": SECOND_MARKER, "age": AGE, "sex": SEX})
)
MARKERS, COVARIATES = f"D ~ `{MARKER}` + `{SECOND_MARKER}`", f"`{MARKER}` ~ `{AGE}` + `{SEX}`"
AT = {AGE: [55, 70], SEX: LEVEL}

FITS = {
    "roc": lambda: rocreg.roc(MARKERS, DATA),
    "by": lambda: rocreg.roc(MARKERS, DATA, by=SEX),
    "adjusted": lambda: rocreg.roc(MARKERS, DATA, adjust=f"~ `{AGE}`"),
    "rocglm": lambda: rocreg.rocglm(COVARIATES, DATA),
    "aucreg": lambda: rocreg.aucreg(COVARIATES, DATA),
    "inducedroc": lambda: rocreg.inducedroc(COVARIATES, DATA),
    "correctedroc": lambda: rocreg.correctedroc(f"D ~ `{MARKER}`", DATA, icc=0.8),
    "maxauc": lambda: rocreg.maxauc(MARKERS, DATA),
    "pool": lambda: rocreg.pool([rocreg.roc(MARKERS, data) for data in (DATA, DATA.iloc[::-1])]),
}
# Each plot, and the labels that it must show.
PLOTS = [
    ("roc", "plot", [MARKER, SECOND_MARKER]),
    ("by", "plot", [MARKER, SEX, LEVEL]),
    ("adjusted", "plot", [MARKER, SECOND_MARKER]),
    ("rocglm", "plot", [AGE, SEX]),
    ("rocglm", "plot_auc", [AGE, SEX, LEVEL]),
    ("rocglm", "plot_coefficients", [AGE, SEX, LEVEL]),
    ("rocglm", "plot_diagnostics", [MARKER, AGE, SEX, LEVEL]),
    ("aucreg", "plot", [AGE, SEX, LEVEL]),
    ("inducedroc", "plot", [AGE, SEX]),
    ("inducedroc", "plot_diagnostics", [MARKER, AGE, LEVEL]),
    ("correctedroc", "plot", []),
    ("maxauc", "plot", [MARKER, SECOND_MARKER]),
    ("maxauc", "plot_boundary", [MARKER, SECOND_MARKER]),
    ("maxauc", "plot_profile", [MARKER, SECOND_MARKER]),
    ("maxauc", "plot_coefficients", [MARKER, SECOND_MARKER]),
    ("pool", "plot", [MARKER, SECOND_MARKER]),
]


def get_legend_labels(ax):
    return [" ".join(text.get_text().split()) for text in ax.get_legend().get_texts()]


def get_legend_handles(ax):
    return ax.get_legend_handles_labels()[0]


@pytest.mark.parametrize(("fit", "method", "labels"), PLOTS, ids=[f"{fit}.{name}" for fit, name, _ in PLOTS])
def test_labels_are_escaped_and_rcparams_unchanged(fit, method, labels):
    before = dict(matplotlib.rcParams)
    figure = getattr(FITS[fit](), method)().figure
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # a collapsed layout
        figure.savefig(io.BytesIO(), format="svg")
    figure_text = " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())
    assert [label for label in labels if label.replace("$", r"\$") not in figure_text] == []
    assert dict(matplotlib.rcParams) == before
    assert pyplot.get_fignums() == [figure.number]


@pytest.mark.parametrize("name", [name for name in FITS if name != "aucreg"])
def test_roc_plot_is_square_with_auc_in_legend(name):
    fit, query = FITS[name](), {"at": AT} if name in ("rocglm", "inducedroc") else {}
    ax = Figure(figsize=(9, 4)).subplots()
    assert fit.plot(ax=ax, alpha=0.1, **query) is ax
    assert pyplot.get_fignums() == []
    ax.figure.draw_without_rendering()
    width, height = ax.transData.transform((1, 1)) - ax.transData.transform((0, 0))
    assert width == pytest.approx(height)
    assert ax.bbox.width == pytest.approx(ax.bbox.height)
    areas = fit.auc(alpha=0.1, **query)
    for area, label in zip(areas.itertuples(), get_legend_labels(ax)[: len(areas)], strict=True):
        assert f"AUC {area.estimate:.3f}" in label
        assert f"{area.conf_low:.3f} to {area.conf_high:.3f}" in label


def test_twelve_curves_have_distinct_line_styles_and_transparent_bands():
    ax = rocreg.roc("D ~ score + Y1 + Y2 + Y3 + age + I(Y1 + Y2)", datasets.screening(), by="sex").plot(
        band="pointwise"
    )
    renderings = set()
    for line in get_legend_handles(ax):
        sample = Figure(figsize=(2, 0.3))
        copy = sample.add_axes((0, 0, 1, 1)).plot([0, 1], [0, 0])[0]
        copy.update_from(line)
        copy.set(color="black", transform=copy.axes.transData, clip_on=False)
        sample.savefig(pixels := io.BytesIO(), format="raw")
        renderings.add(pixels.getvalue())
    assert len(renderings) == len(ax.collections) == 12
    assert np.prod([1 - band.get_alpha() for band in ax.collections]) > 0.6


def test_colours_are_distinct_under_colour_blindness():
    """Without the long or the middle cones, the other two must distinguish each pair."""
    rgb = np.array([to_rgb(colour) for colour in plots.COLOURS]) ** 2.2
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    to_cones = np.array([[0.4002, 0.7076, -0.0808], [-0.2263, 1.1653, 0.0457], [0, 0, 0.9182]])
    cones = np.cbrt(rgb @ to_xyz.T @ to_cones.T)
    for missing in (0, 1):
        responses = np.delete(cones, missing, axis=1)
        assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(responses, 2)) > 0.08


@pytest.mark.parametrize(
    ("formula", "method"), [("score ~ 1", "plot"), ("score ~ age", "plot_auc"), ("score ~ sex", "plot_auc")]
)
def test_fits_on_shared_axes_have_distinct_styles(screening, formula, method):
    fit = rocreg.rocglm(formula, screening)
    ax = getattr(fit, method)()
    getattr(fit.update(link="logit"), method)(ax=ax)
    assert [line.get_color() for line in ax.lines if line.get_color() != plots.GREY] == [*plots.COLOURS[:2]]


def test_long_label_fits_inside_axes(screening):
    name = "Plasma concentration of the marker at the second visit, by the reference laboratory (ng/mL)"
    ax = rocreg.roc(f"D ~ `{name}`", screening.rename(columns={"score": name})).plot()
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().width < ax.bbox.width
    assert name in get_legend_labels(ax)[0]


def test_auc_plot_matches_auc_table(screening):
    fit = rocreg.aucreg("score ~ age + sex", screening)
    ax, table = fit.plot("sex", at={"age": [60]}), fit.auc(at={"age": 60, "sex": ["Female", "Male"]})
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["Female", "Male"]
    assert np.allclose(get_legend_handles(ax)[0].get_ydata(), table.estimate)
    assert np.allclose(np.array(ax.collections[0].get_segments())[..., 1], table[["conf_low", "conf_high"]])


@pytest.mark.parametrize("name", ["rocglm", "aucreg", "inducedroc"])
def test_forest_plot_matches_coefficient_table(name):
    fit = FITS[name]()
    ax = fit.plot_coefficients(alpha=0.1)
    terms = [tick.get_text().replace(r"\$", "$").strip() for tick in ax.get_yticklabels()]
    table = fit.tidy(alpha=0.1).set_index("term").loc[terms]
    assert np.allclose(ax.lines[1].get_xdata(), table.estimate)
    assert np.allclose(np.array(ax.collections[0].get_segments())[..., 0], table[["conf_low", "conf_high"]])
    assert ax.get_xlim()[0] < 0 < ax.get_xlim()[1]


def test_forest_plot_marks_unbounded_limits_and_contains_its_cells():
    values = np.array([[1, 0.5, 2], [-1, -np.inf, np.inf]])
    ax = plots.draw_forest(None, ["a", "b"], values, ["1.000 (0.500 to 2.000)", "-1 (unbounded)"], "Ratio")
    assert {line.get_marker(): [*line.get_ydata()] for line in ax.lines[2:]} == {"<": [1], ">": [1]}
    ax.figure.draw_without_rendering()
    assert max(text.get_window_extent().x1 for text in ax.texts) < ax.figure.bbox.x1


@pytest.mark.parametrize(("origin", "unit"), [(1950, 1), (0, 1e-6), (0, 1e6)])
def test_diagnostic_group_labels_are_correct_at_any_scale(screening, origin, unit):
    data = screening.assign(x=origin + unit * screening.age)
    labels = get_legend_labels(rocreg.rocglm("score ~ x", data).plot_diagnostics("x").axes[2])
    ends = np.array([label.split()[1::2] for label in labels], dtype=float)
    cases = data.x[data.D == 1]
    assert np.allclose(ends, cases.groupby(pd.qcut(cases, 3, labels=False)).agg(["min", "max"]), atol=0)


def test_legend_reports_omitted_levels():
    data = datasets.screening().assign(site=np.resize([*"ABCDEFGH"], 1200))
    fit = rocreg.rocglm("score ~ site + age", data)
    for ax in (fit.plot_diagnostics("site").axes[2], fit.plot_auc("age")):
        assert f"{len(get_legend_labels(ax))} of 8 levels" in ax.get_legend().get_title().get_text()


def test_correct_ordinal_model_has_flat_diagnostics():
    rng, is_case = np.random.default_rng(0), np.repeat([1, 0], [200, 20_000])
    x = rng.normal(size=len(is_case))
    rating = np.digitize(x + is_case + rng.normal(size=len(is_case)), [0.5, 1.5, 2.5])
    fit = rocreg.rocglm("rating ~ x", {"D": is_case, "x": x, "rating": rating}, control_model="~ x")
    quartiles = np.array([line.get_ydata() for line in fit.plot_diagnostics().axes[1].lines[-3:]])
    assert np.abs(quartiles.T - [0.25, 0.5, 0.75]).max() < 0.04
