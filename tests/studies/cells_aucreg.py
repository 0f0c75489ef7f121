from functools import partial

import numpy as np
from scipy import special

import rocreg
from tests.studies.calibration import Cell, extract_interval, format_cell_name
from tests.studies.scenarios import RATING_CUTS, SLOPE, Scenario

X = 0.5
AT = {"x": [X], "g": [0]}


def run_study(scenario, keywords, rng):
    """The binormal AUC is linear in x under the probit link; other links are used where x has no effect."""
    data = scenario.simulate_data(rng)
    fit = rocreg.aucreg("y ~ x + g", data, **scenario.keywords, **{"link": "probit"} | keywords)
    is_tied = scenario.marker in ("ratings", "detection limit")
    compute_auc = partial(compute_tied_auc, scenario) if is_tied else scenario.compute_area
    return {
        "Coefficient": extract_interval(fit.tidy().iloc[1], scenario.effect / np.hypot(1, SLOPE)),
        "AUC": extract_interval(fit.auc(AT), compute_auc(X)),
        "Difference": extract_interval(fit.compare({"x": [1, -1], "g": 0}), compute_auc(1) - compute_auc(-1)),
        "Test size": fit.pvalues["g"],
    }


def compute_tied_auc(scenario, x):
    """Return the AUC at `x` with ties counted as 1/2, by the trapezoidal rule on the attainable rates."""
    if scenario.marker == "ratings":
        fpr = special.ndtr(-RATING_CUTS[::-1])
    else:
        fpr = np.linspace(0, special.ndtr(0.4), 4000)[1:]
    fpr, tpr = np.r_[0, fpr, 1], np.r_[0, scenario.compute_tpr(fpr, x), 1]
    return np.diff(fpr) @ (tpr[1:] + tpr[:-1]) / 2


def build_cell(scenario, **keywords):
    name = format_cell_name(scenario, **keywords)
    return Cell(name, partial(run_study, scenario, keywords), is_small=scenario.cases < 100)


PAIRS = {"method": "pairs"}
CELLS = [
    build_cell(Scenario()),
    build_cell(Scenario(30, 30)),
    build_cell(Scenario(500, 100)),
    build_cell(Scenario(auc=0.95)),
    build_cell(Scenario(marker="skewed")),
    build_cell(Scenario(marker="ratings", control="flat", effect=0)),
    build_cell(Scenario(marker="detection limit", control="flat", effect=0)),
    build_cell(Scenario(150, 300, shift=1.25)),
    build_cell(Scenario(1000, 2000, shift=1.25, control="curved")),
    build_cell(Scenario(control="spread")),
    build_cell(Scenario(200, 200, centres=20), control_model="~ x + g + factor(centre)"),
    build_cell(Scenario(15, 15, cluster_size=10)),
    build_cell(Scenario(weighted=True)),
    build_cell(Scenario(effect=0), link="logit"),
    build_cell(Scenario(), placement="quantile"),
    build_cell(Scenario(), **PAIRS),
    build_cell(Scenario(30, 30), **PAIRS),
    build_cell(Scenario(150, 300, shift=1.25), **PAIRS),
    build_cell(Scenario(marker="ratings", control="flat", effect=0), **PAIRS),
    build_cell(Scenario(cluster_size=3, weighted=True), **PAIRS),
    build_cell(Scenario(control="curved", marker="skewed"), **PAIRS, caliper={"x": 0.3}),
]
