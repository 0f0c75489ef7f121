"""Figures 1-3 of Pepe, Cai and Longton, from their simulation models."""

import numpy as np
from matplotlib.figure import Figure
from scipy import special, stats

from rocreg.datasets.paper import PAPER_RISKS, paper_study
from rocreg.render import plots

GROUP_SIZE = 200_000
MODEL_LABELS = {
    "logistic": "1: logistic",
    "link1": "2: link H1",
    "link2": "3: link H2",
    "interaction": "4: interaction",
}
FPR_MAX, TPR_MIN = 0.3, 0.4


def simulate_scores(model, score):
    data = paper_study(model, GROUP_SIZE, GROUP_SIZE)
    return np.split(score(data.Y1.to_numpy(), data.Y2.to_numpy()), 2)


def compute_tpr(cases, controls, fpr):
    return 1 - np.sort(cases).searchsorted(np.quantile(controls, 1 - fpr)) / len(cases)


def draw_risk_curves(figure):
    ax, fpr = plots.prepare_roc_axes(figure.subplots()), np.linspace(0, 1, 501)
    for model, name in MODEL_LABELS.items():
        cases, controls = simulate_scores(model, PAPER_RISKS[model])
        auc = stats.mannwhitneyu(cases, controls).statistic / GROUP_SIZE**2
        plots.draw_curve(
            ax, np.r_[0, fpr], np.r_[0, compute_tpr(cases, controls, fpr)], f"{name}, AUC {auc:.3f}"
        )
    plots.add_legend(ax)


def draw_links(figure):
    for ax, model in zip(figure.subplots(1, 2), ("link1", "link2"), strict=True):
        controls = simulate_scores(model, lambda y1, y2: y1 + y2 / 2 - 6)[1]
        x = np.linspace(*np.quantile(controls, [0.01, 0.99]), 300)
        plots.prepare_axes(ax, "x = -6 + Y1 + 0.5 Y2", f"logit L({MODEL_LABELS[model][-2:]}(x))")
        plots.draw_curve(ax, x, special.logit(PAPER_RISKS[model](x + 6, 0)), model)


def draw_region(figure):
    cases, controls = simulate_scores("logistic", lambda y1, y2: y1 + y2 / 2)
    left, right = figure.subplots(1, 2)
    fpr, fill_style = np.linspace(0, 1, 501), {"color": plots.GREY, "alpha": 0.25, "linewidth": 0}
    plots.draw_curve(plots.prepare_roc_axes(left), fpr, compute_tpr(cases, controls, fpr), "curve")
    left.fill_between([0, FPR_MAX], TPR_MIN, 1, **fill_style)
    left.set_title(f"A: fpr_max={FPR_MAX}, tpr_min={TPR_MIN}", loc="left")
    plots.prepare_axes(right, "Score", "Density").set_title("B: the scores in that region", loc="left")
    x = np.linspace(2, 13, 200)
    for name, scores in (("Controls", controls), ("Cases", cases)):
        plots.draw_curve(right, x, stats.gaussian_kde(scores[:50_000])(x), name)
    right.axvspan(np.quantile(controls, 1 - FPR_MAX), np.quantile(cases, 1 - TPR_MIN), **fill_style)
    plots.add_legend(right, "upper right")


def draw_figures(output_directory):
    output_directory.mkdir(exist_ok=True)
    for number, (draw, size) in enumerate(
        [(draw_risk_curves, (5, 5)), (draw_links, (8, 3.5)), (draw_region, (9, 4.2))], 1
    ):
        figure = Figure(figsize=size, layout="constrained")
        draw(figure)
        figure.savefig(output_directory / f"figure{number}.png", dpi=100)
