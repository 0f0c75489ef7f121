"""The truth for the validated AUC is the population AUC of the score that was fitted."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import special

import rocreg
from rocreg.datasets import paper_study
from rocreg.models.maxauc.engine.panel import Panel
from tests.studies.calibration import Cell, extract_interval, format_cell_name


@cache
def compute_population_aucs(model):
    """Return a grid of coefficient angles, and the population AUC at each."""
    size = 300_000
    angles = np.r_[np.linspace(-np.pi, -0.3, 10), np.linspace(-0.1, 1.2, 40), np.linspace(1.4, np.pi, 7)]
    markers = paper_study(model, size, size)[["Y1", "Y2"]].to_numpy()
    panel = Panel(markers, size, np.ones(2 * size), np.zeros(2 * size, dtype=int))
    return angles, [panel.compute_auc(np.array([np.cos(angle), np.sin(angle)])) for angle in angles]


def extract_coefficient(fit, truth):
    """Clip the estimate to ±10, since a ratio has no mean."""
    estimate, *limits_and_truth = extract_interval(fit.tidy().iloc[1], truth)
    return np.clip(estimate, -10, 10), *limits_and_truth


def run_paper(model, size, validate, keywords, rng):
    fit = rocreg.maxauc("D ~ Y1 + Y2", paper_study(model, *size, seed=int(rng.integers(2**62))), **keywords)
    outcome = {"Coefficient": extract_coefficient(fit, 0.445 if model == "mixture" else 0.5)}
    if validate:
        truth = np.interp(np.arctan2(fit.params["Y2"], fit.params["Y1"]), *compute_population_aucs(model))
        outcome["Validated AUC"] = extract_interval(fit.auc(), truth)
    return outcome


def simulate_normal_study(rng, size, shifts, design):
    """Independent standard normal markers, which disease shifts, sampled by some design."""
    cluster_size = 3 if design == "cluster" else 1
    status, marker_count = np.repeat([1, 0], [cluster_size * size[0], cluster_size * size[1]]), len(shifts)
    noise = rng.normal(size=(len(status), marker_count))
    data, keywords = pd.DataFrame({"D": status}), {}
    if design == "cluster":
        data["id"], keywords = np.arange(len(status)) // cluster_size, {"cluster": "id"}
        noise = np.sqrt(0.4) * noise + np.sqrt(0.6) * rng.normal(size=(sum(size), marker_count))[data.id]
    elif design == "weights":  # people with a high second marker are three times as likely to be sampled
        is_high = rng.random(len(status)) < 0.75
        noise[:, 1] = np.abs(noise[:, 1]) * np.where(is_high, 1, -1)
        data["w"], keywords = np.where(is_high, 1, 3), {"weights": "w"}
    elif design == "adjust":  # later centres have more cases, and measure the second marker higher
        data["centre"], keywords = rng.binomial(3, 0.35 + 0.3 * status), {"adjust": "~ centre"}
        noise[:, 1] += data.centre
    elif design == "matched":  # each stratum has two cases and two controls
        data["set"], keywords = np.arange(len(status)) % (size[0] // 2), {"adjust": "~ factor(set)"}
        noise += rng.normal(size=(size[0] // 2, marker_count))[data.set]
    data[[f"Y{k + 1}" for k in range(marker_count)]] = noise + np.outer(status, shifts)
    return data, keywords


def run_normal(size, shifts, design, validate, keywords, rng):
    data, design_keywords = simulate_normal_study(rng, size, shifts, design)
    fit, outcome = rocreg.maxauc("D ~ .", data, **design_keywords, **keywords), {}
    if shifts[0]:
        outcome["Coefficient"] = extract_coefficient(fit, shifts[1] / shifts[0])
    if not shifts[-1]:
        outcome["Test size"] = fit.pvalues.iloc[-1]
    if validate:
        truth = special.ndtr(fit.params @ np.array(shifts) / np.linalg.norm(fit.params) / np.sqrt(2))
        outcome["Validated AUC"] = extract_interval(fit.auc(), truth)
    return outcome


def simulate_rating(level_count, rng, status):
    return rng.binomial(level_count - 1, 0.3 + 0.35 * status), rng.normal(size=len(status))


def simulate_detection_limit(rng, status):
    return np.maximum(rng.normal(status), 0), rng.normal(size=len(status))


def simulate_skewed(rng, status):
    return np.exp(rng.normal([status, 0 * status]))


def simulate_heavy_tailed(degrees, rng, status):
    """Student's t, with degrees of freedom for each marker."""
    return rng.standard_t(degrees, (len(status), 2)).T + np.array([1.2 * status, 0 * status])


def simulate_unequal_variance(rng, status):
    return rng.normal(3 * status, 1 + 4 * status), rng.normal(size=len(status))


def run_with_noise(simulate_markers, rng):
    """The second marker's true coefficient is 0."""
    status = np.repeat([1, 0], 100)
    first, second = simulate_markers(rng, status)
    fit = rocreg.maxauc("D ~ Y1 + Y2", {"D": status, "Y1": first, "Y2": second})
    return {"Coefficient": extract_coefficient(fit, 0), "Test size": fit.pvalues["Y2"]}


def build_cell(name, size, run_replicate, keywords):
    name = format_cell_name(name, f"{size[0]:,}+{size[1]:,}", **keywords)
    return Cell(name, run_replicate, is_small=size[0] < 100)


def build_paper_cell(model, size, validate=False, **keywords):
    run_replicate = partial(run_paper, model, size, validate, keywords)
    return build_cell(f"the paper's {model} model", size, run_replicate, keywords)


def build_normal_cell(name, size, shifts, design=None, validate=False, **keywords):
    return build_cell(name, size, partial(run_normal, size, shifts, design, validate, keywords), keywords)


def build_noise_cell(name, simulate_markers):
    return build_cell(f"{name} and noise", (100, 100), partial(run_with_noise, simulate_markers), {})


CELLS = [
    build_paper_cell("logistic", (100, 100), validate=True),
    build_paper_cell("logistic", (100, 1000)),
    build_paper_cell("logistic", (500, 100)),
    build_paper_cell("logistic", (30, 30)),
    build_paper_cell("logistic", (30, 30), validate=True, method="logistic"),
    build_paper_cell("logistic", (100, 100), fpr_max=0.3, steps=2, n_boot=20),
    build_paper_cell("mixture", (100, 100)),
    build_normal_cell("pure noise", (100, 100), (0, 0)),
    build_normal_cell("pure noise", (100, 100), (0, 0), validate=True, method="logistic"),
    build_normal_cell("weak markers", (100, 100), (0.4, 0.2), validate=True),
    build_normal_cell("strong markers (AUC 0.95)", (100, 100), (2, 1.2)),
    build_normal_cell("six markers", (100, 100), (1, 0.6, 0.3, 0.3, 0, 0), effort=0.5),
    build_noise_cell("a binary marker", partial(simulate_rating, 2)),
    build_noise_cell("a five-point rating", partial(simulate_rating, 5)),
    build_noise_cell("a detection limit", simulate_detection_limit),
    build_noise_cell("a skewed marker", simulate_skewed),
    build_noise_cell("a heavy-tailed marker", partial(simulate_heavy_tailed, (3, 3))),
    build_noise_cell("a marker with five times the SD in cases", simulate_unequal_variance),
    build_normal_cell("clusters of three", (100, 100), (1, 0), "cluster"),
    build_normal_cell("clusters of three", (100, 100), (1, 0), "cluster", validate=True, method="logistic"),
    build_normal_cell("sampling weights", (100, 100), (1, 0.6), "weights"),
    build_normal_cell("four confounding centres", (100, 100), (1, 0), "adjust"),
    build_normal_cell("50 strata of four", (100, 100), (1, 0), "matched"),
]
