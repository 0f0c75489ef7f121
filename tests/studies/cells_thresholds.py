"""Best cut-offs by each criterion, and the corrected accuracy of the selected cut-off in new subjects."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import rocreg
from tests.studies.calibration import Cell, extract_interval, format_cell_name
from tests.studies.scenarios import RATES, RATING_CUTS, Scenario

REPLICATE_COUNT = 200
X = 0.5
CRITERIA = {
    "Youden": {"best": "youden"},
    "Closest": {"best": "closest"},
    "Cost": {"best": "cost", "cost_ratio": 6, "prevalence": 0.2},
}
# The first row is the profile of the tested cut-off; the others are a midpoint rule for the population.
POPULATION = pd.DataFrame(
    [(X, 0), *((x, g) for x in np.sqrt(3) * np.arange(-7, 8, 2) / 8 for g in (0, 1))], columns=["x", "g"]
)


def find_true_fpr(criterion, tpr, fpr=RATES):
    losses = {
        "Youden": 1 - tpr + fpr,
        "Closest": np.hypot(1 - tpr, fpr),
        "Cost": 6 * 0.2 * (1 - tpr) + 0.8 * fpr,
    }
    return fpr[losses[criterion].argmin()]


def compute_true_accuracy(scenario, thresholds, profiles):
    """Return the sensitivity and specificity of `thresholds` at `profiles`, averaged over those."""
    latent = np.linspace(-8, 8, 1601)
    fpr = np.array(
        [
            special.ndtr(-np.interp(threshold, scenario.to_marker(latent, x, g), latent))
            for threshold, x, g in zip(thresholds, profiles.x, profiles.g, strict=True)
        ]
    )
    return scenario.compute_tpr(fpr).mean(), 1 - fpr.mean()


def extract_accuracy(criterion, row, truths):
    return {
        f"{criterion}: {name}": (row[name], row[f"{name}_conf_low"], row[f"{name}_conf_high"], truth)
        for name, truth in zip(("sensitivity", "specificity"), truths, strict=True)
    }


def run_empirical(scenario, criteria, keywords, rng):
    fit = rocreg.roc("D ~ y", scenario.simulate_data(rng), n_boot=REPLICATE_COUNT, **keywords)
    is_adjusted, outcome = "adjust" in keywords, {}
    covariates = [name for name in POPULATION if name in keywords.get("adjust", "")]
    for criterion in criteria:
        table = fit.threshold(at=POPULATION[covariates] if is_adjusted else None, **CRITERIA[criterion])
        rows = slice(int(is_adjusted), len(table))
        truths = compute_true_accuracy(scenario, table.estimate[rows], POPULATION[rows])
        threshold = scenario.compute_threshold(find_true_fpr(criterion, scenario.compute_tpr(RATES)), X)
        outcome[criterion] = extract_interval(table, threshold)
        outcome |= extract_accuracy(criterion, table.iloc[0], truths)
    return outcome


def run_ratings(scenario, criteria, keywords, rng):
    """Covariates do not affect the ratings, so each profile has the same operating points."""
    fit = rocreg.roc("D ~ y", scenario.simulate_data(rng), n_boot=REPLICATE_COUNT, **keywords)
    fpr, outcome = np.r_[1, special.ndtr(-RATING_CUTS), 0], {}
    for criterion in criteria:
        table = fit.threshold(at={"g": [0, 1]} if keywords else None, **CRITERIA[criterion])
        selected = fpr[table.estimate.clip(upper=len(fpr)).astype(int) - 1]
        truths = scenario.compute_tpr(selected).mean(), 1 - selected[0]
        outcome |= extract_accuracy(criterion, table.iloc[0], truths)
    return outcome


def run_cohort(criteria, rng):
    """Exponential survival with a log hazard ratio of 1 per SD, and censoring that depends on the marker."""
    y, grid = rng.normal(size=600), special.ndtri(RATES)
    event, censoring = rng.exponential(np.exp(1 - y)), rng.exponential(np.exp(1 - 0.4 * y))
    data = pd.DataFrame({"time": np.minimum(event, censoring), "event": event <= censoring, "y": y})
    fit = rocreg.roc("Surv(time, event) ~ y", data, horizon=1, n_boot=REPLICATE_COUNT // 2)
    risk, outcome = 1 - np.exp(-np.exp(grid - 1)), {}
    tpr, fpr = (1 - mass.cumsum() / mass.sum() for mass in (risk, 1 - risk))
    for criterion in criteria:
        row = fit.threshold(**CRITERIA[criterion]).iloc[0]
        outcome[criterion] = extract_interval(row, grid[fpr == find_true_fpr(criterion, tpr, fpr)][0])
        truths = np.interp(row.estimate, grid, tpr), 1 - np.interp(row.estimate, grid, fpr)
        outcome |= extract_accuracy(criterion, row, truths)
    return outcome


def run_model(scenario, function, keywords, rng):
    fit, outcome = function("y ~ x + g", scenario.simulate_data(rng), **keywords), {}
    for criterion in ("Closest", "Cost"):
        threshold = scenario.compute_threshold(find_true_fpr(criterion, scenario.compute_tpr(RATES, X)), X)
        outcome[criterion] = extract_interval(
            fit.threshold(at=POPULATION[:1], **CRITERIA[criterion]), threshold
        )
    return outcome


def run_corrected(scenario, rng):
    data = scenario.simulate_data(rng)
    replicates = {name: data.y + rng.normal(0, 0.6, len(data)) for name in ("first", "second")}
    fit = rocreg.correctedroc("D ~ cbind(first, second)", data.assign(**replicates))
    return {
        criterion: extract_interval(
            fit.threshold(**CRITERIA[criterion]),
            scenario.compute_threshold(find_true_fpr(criterion, scenario.compute_tpr(RATES))),
        )
        for criterion in ("Closest", "Cost")
    }


def build_empirical_cell(*sizes, criteria=tuple(CRITERIA), options=None, **fields):
    options = options or {}
    control = "linear" if "x" in options.get("adjust", "") else "flat"
    scenario = Scenario(*sizes, effect=0, control=control, **fields)
    run = run_ratings if scenario.marker == "ratings" else run_empirical
    return Cell(
        format_cell_name("`roc`", scenario, **options),
        partial(run, scenario, criteria, scenario.keywords | options),
        is_small=scenario.cases < 100,
    )


def build_model_cell(function, **options):
    scenario = Scenario(200, 200)
    name = format_cell_name(f"`{function.__name__}`", scenario, **options)
    return Cell(name, partial(run_model, scenario, function, options))


CELLS = [
    build_empirical_cell(),
    build_empirical_cell(30, 30),
    build_empirical_cell(100, 1000, auc=0.95, marker="skewed"),
    build_empirical_cell(3000, 3000, criteria=["Closest"]),
    build_empirical_cell(cluster_size=3, weighted=True),
    build_empirical_cell(marker="ratings"),
    build_empirical_cell(marker="ratings", criteria=["Youden"], options={"adjust": "~ g"}),
    build_empirical_cell(marker="skewed", options={"adjust": "~ x + g"}),
    build_empirical_cell(criteria=["Youden"], options={"adjust": "~ g"}),
    build_empirical_cell(criteria=["Youden"], options={"adjust": "~ x + g", "placement": "normal"}),
    Cell("`roc`, a cohort of 600 with marker-dependent censoring", partial(run_cohort, ["Closest"])),
    build_model_cell(rocreg.rocglm),
    build_model_cell(rocreg.inducedroc),
    build_model_cell(rocreg.inducedroc, errors="normal"),
    Cell(
        "`correctedroc`, 200+200, two replicates",
        partial(run_corrected, Scenario(200, 200, control="flat", effect=0)),
    ),
]
