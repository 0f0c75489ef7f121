"""Three markers correlated 0.5: y and its twin have the same curve, and `weaker` has a lower one."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import special

import rocreg
from tests.studies.calibration import Cell, extract_interval, format_cell_name
from tests.studies.scenarios import RATES, RATING_CUTS, SLOPE, Scenario

AT = {"x": [0.5], "g": [0]}
YOUDEN_REPLICATES = 200


@cache
def build_weaker_scenario(scenario):
    return replace(scenario, auc=scenario.auc - 0.05)


def simulate_markers(scenario, design, rng):
    data = scenario.simulate_data(rng)
    if design == "mixed clusters":  # each contains cases and controls
        data["id"] %= scenario.cases
    if design == "survey":  # two clusters in each stratum
        data["id"] %= scenario.cases
        data["stratum"] = data.id // 2
        data["w"] = np.exp(rng.normal(0, 0.4, len(data)) + 0.4 * (data.stratum % 3))
    cluster, is_case, x, g = (data[marker_name].to_numpy() for marker_name in ("id", "D", "x", "g"))
    noise = rng.normal(size=(4, len(data)))
    if scenario.cluster_size > 1:
        noise = (noise + rng.normal(size=(4, cluster.max() + 1))[:, cluster]) / np.sqrt(2)
    shift = rng.normal(0, 0.5, scenario.centres)[data.centre] if scenario.centres else 0.0
    markers = {}
    for marker_name, marker_noise, model in zip(
        ("y", "twin", "weaker"), noise, (scenario, scenario, build_weaker_scenario(scenario)), strict=False
    ):
        latent = (marker_noise + noise[3]) / np.sqrt(2)
        markers[marker_name] = model.to_marker(
            np.where(is_case, (latent + model.intercept) / SLOPE, latent), x, g, shift
        )
    return pd.concat([data.drop(columns="y"), pd.DataFrame(markers)], axis=1)


@cache
def compute_true_curve(scenario):
    """Return the TPR at RATES, interpolated linearly across ties and averaged over the covariates."""
    if scenario.marker not in ("ratings", "detection limit"):
        return scenario.compute_tpr(RATES)
    curves, continuous = [], replace(scenario, marker="normal")
    for x in (RATES[100::200] - 0.5) * np.sqrt(12):
        for g in (0, 1):
            mean = continuous.to_marker(0.0, x, g)
            if scenario.marker == "ratings":
                knots = special.ndtr(mean - RATING_CUTS[::-1])
            else:
                knots = RATES[special.ndtr(mean + 0.4) > RATES]
            curves.append(np.interp(RATES, np.r_[0, knots, 1], np.r_[0, scenario.compute_tpr(knots), 1]))
    return np.mean(curves, axis=0)


def build_design_keywords(scenario, design):
    return scenario.keywords | ({"weights": "w", "survey_strata": "stratum"} if design == "survey" else {})


def run_study(scenario, design, keywords, rng):
    data, keywords = (
        simulate_markers(scenario, design, rng),
        build_design_keywords(scenario, design) | keywords,
    )
    curve, is_adjusted = compute_true_curve(scenario), "adjust" in keywords
    fit = rocreg.roc("D ~ y", data, **keywords)
    differences = rocreg.roc("D ~ y + twin + weaker", data, **keywords).compare()
    outcome = {
        "AUC": extract_interval(fit.auc(), curve.mean()),
        "Partial AUC": extract_interval(fit.pauc((0, 0.2)), curve[RATES < 0.2].mean() * 0.2),
        "Sensitivity": extract_interval(fit.roc(0.1), np.interp(0.1, RATES, curve)),
        "In the tail": extract_interval(fit.roc(0.04), np.interp(0.04, RATES, curve)),
        "Specificity": extract_interval(fit.roc(tpr=0.9), np.interp(0.9, curve, RATES)),
        "Difference": extract_interval(
            differences.iloc[1], curve.mean() - compute_true_curve(build_weaker_scenario(scenario)).mean()
        ),
        "Test size": differences.p_value[0],
    }
    if scenario.marker != "ratings" and not scenario.centres:
        thresholds = fit.threshold(0.1, AT if is_adjusted else None)
        outcome["Threshold"] = extract_interval(thresholds, scenario.compute_threshold(0.1, 0.5))
    return outcome


def run_youden(scenario, keywords, rng):
    """Also estimate a likelihood ratio at a prespecified threshold, and test between subgroups."""
    data, keywords = simulate_markers(scenario, "", rng), scenario.keywords | keywords
    fit = rocreg.roc("D ~ y", data, n_boot=YOUDEN_REPLICATES, **keywords)
    youden_fpr, is_adjusted = RATES[np.argmax(scenario.compute_tpr(RATES) - RATES)], "adjust" in keywords
    thresholds = fit.threshold(best="youden", at=AT if is_adjusted else None)
    outcome = {
        "Youden": extract_interval(thresholds, scenario.compute_threshold(youden_fpr, 0.5)),
        "Test size": rocreg.roc("D ~ y", data, by="g", **keywords).compare().p_value[0],
    }
    if not is_adjusted:
        ratio = fit.accuracy(scenario.compute_threshold(0.2)).iloc[2]
        outcome["Likelihood ratio"] = extract_interval(ratio, scenario.compute_tpr(0.2) / 0.2)
    return outcome


def build_cell(*sizes, design="", options=None, **fields):
    """Without `adjust` in `options`, the covariates have no effect on the marker."""
    options = options or {}
    default_fields = {} if "adjust" in options else {"control": "flat"}
    scenario = Scenario(*sizes, effect=0, **default_fields | fields)
    cell_name = format_cell_name(scenario, design, **options)
    return Cell(cell_name, partial(run_study, scenario, design, options), is_small=scenario.cases < 100)


def build_adjusted_cell(*sizes, options=None, **fields):
    return build_cell(*sizes, options={"adjust": "~ x + g"} | (options or {}), **fields)


def build_youden_cell(*sizes, options=None, **fields):
    options = options or {}
    scenario = Scenario(*sizes, effect=0, control="linear" if options else "flat", **fields)
    cell_name = format_cell_name(scenario, "Youden and subgroups", **options)
    return Cell(cell_name, partial(run_youden, scenario, options), is_small=scenario.cases < 100)


CELLS = [
    build_cell(),
    build_cell(30, 30),
    build_cell(100, 1000, marker="skewed"),
    build_cell(500, 100, marker="heavy-tailed"),
    build_cell(auc=0.5),
    build_cell(auc=0.95),
    build_cell(30, 30, auc=0.95),
    build_cell(marker="ratings"),
    build_cell(marker="detection limit"),
    build_cell(15, 15, cluster_size=10),
    build_cell(12, 12, cluster_size=10, design="mixed clusters"),
    build_cell(30, 30, cluster_size=10, design="survey"),
    build_cell(weighted=True),
    build_adjusted_cell(30, 30),
    build_adjusted_cell(control="curved"),
    build_adjusted_cell(150, 300, shift=1.25),
    build_adjusted_cell(marker="ratings"),
    build_adjusted_cell(marker="long-tailed"),
    build_adjusted_cell(200, 200, centres=20, options={"adjust": "~ factor(centre)"}, control="flat"),
    build_adjusted_cell(cluster_size=3, weighted=True),
    build_adjusted_cell(options={"placement": "quantile"}),
    build_youden_cell(),
    build_youden_cell(30, 30),
    build_youden_cell(auc=0.95),
    build_youden_cell(marker="skewed", options={"adjust": "~ x + g"}),
]
