"""Maximum likelihood in rocglm, and several markers in rocglm and aucreg."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special, stats

import rocreg
from tests.studies.calibration import Cell, extract_interval, format_cell_name
from tests.studies.scenarios import RATES, SLOPE, Scenario

X = 0.5
SURVIVAL_KEYWORDS = {"status": "Surv(time, event)", "horizon": 1}


def censor_follow_up(data, rng):
    """Cases have their event before time 1. The hazard of censoring rises with the normal score of y."""
    score = special.ndtri(stats.rankdata(data.y) / (len(data) + 1))
    event_time, censoring_time = (
        rng.random(len(data)) + 1 - data.D,
        rng.exponential(2.5 * np.exp(-0.5 * score)),
    )
    return data.assign(time=np.minimum(event_time, censoring_time), event=event_time <= censoring_time)


def draw_group_sizes(scenario, rng):
    """A cohort's number of cases is random."""
    size = scenario.cases + scenario.controls
    case_count = rng.binomial(size, scenario.cases / size)
    return replace(scenario, cases=case_count, controls=size - case_count)


def run_likelihood(scenario, formula, is_censored, keywords, rng):
    if is_censored:
        data = censor_follow_up(draw_group_sizes(scenario, rng).simulate_data(rng), rng)
        keywords = keywords | SURVIVAL_KEYWORDS
    else:
        data = scenario.simulate_data(rng)
    fit = rocreg.rocglm(formula, data, method="ml", **scenario.keywords, **keywords)
    table, p_values = fit.tidy().set_index("term"), fit.checks().set_index("check").p_value
    at = {"x": [X], "g": 0} if "x" in table.index else None
    outcome = {
        "Intercept": extract_interval(table.iloc[0], scenario.intercept),
        "Slope": extract_interval(table.iloc[1], SLOPE),
        "AUC": extract_interval(fit.auc(at), scenario.compute_area(X)),
        "Sensitivity": extract_interval(fit.roc(0.1, at), scenario.compute_tpr(0.1, X)),
    }
    if at:
        outcome |= {
            "Coefficient": extract_interval(table.loc["x"], scenario.effect),
            "Test size": fit.pvalues["g"],
        }
    if "goodness of fit" in p_values:
        outcome["Check's size"] = p_values["goodness of fit"]
    if at and scenario.marker != "ratings":
        outcome["Youden threshold"] = extract_youden_threshold(fit, scenario, at)
    return outcome


def extract_youden_threshold(fit, scenario, at):
    fpr = RATES[np.argmax(scenario.compute_tpr(RATES, X) - RATES)]
    return extract_interval(fit.threshold(best="youden", at=at), scenario.compute_threshold(fpr, X))


def simulate_markers(first, second, rng):
    """The markers y and z follow `first` and `second`, with latent errors that correlate 0.6."""
    data = first.simulate_data(rng)
    errors = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], len(data)).T
    if first.cluster_size > 1:
        errors = (
            errors + rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], len(data)).T[:, data.id]
        ) / np.sqrt(2)
    for name, scenario, error in zip("yz", (first, second), errors, strict=True):
        latent = np.where(data.D == 1, (error + scenario.intercept + scenario.effect * data.x) / SLOPE, error)
        data[name] = scenario.to_marker(latent, data.x, data.g)
    return data


def run_markers(first, second, variant, keywords, rng):
    """Both markers have the same effect of x, so the interaction is zero."""
    data = simulate_markers(draw_group_sizes(first, rng) if variant == "censored" else first, second, rng)
    if variant == "censored":
        data, keywords = censor_follow_up(data, rng), keywords | SURVIVAL_KEYWORDS
    elif variant:
        data = data.assign(
            y=data.y.where(rng.random(len(data)) > 0.2), z=data.z.where(rng.random(len(data)) > 0.3)
        )
    keywords, at = first.keywords | keywords, {"x": [X], "g": 0}
    function = getattr(rocreg, keywords.pop("function", "rocglm"))
    fit = function("cbind(y, z) ~ marker * x + g", data, **keywords)
    outcome = {
        "AUC": extract_interval(fit.auc(at | {"marker": "z"}), second.compute_area(X)),
        "Difference": extract_interval(fit.compare(at), first.compute_area(X) - second.compute_area(X)),
        "Test size": fit.pvalues["marker[T.z]:x"],
    }
    if function is rocreg.aucreg:
        return outcome
    contrast = fit.tidy().set_index("term").loc["marker[T.z]"]
    outcome["Coefficient"] = extract_interval(contrast, second.intercept - first.intercept)
    outcome["Sensitivity"] = extract_interval(fit.roc(0.1, at | {"marker": "z"}), second.compute_tpr(0.1, X))
    if variant and variant != "censored":
        outcome["Youden threshold"] = extract_youden_threshold(fit, second, at | {"marker": "z"})
        outcome["Check's size"] = fit.checks().set_index("check").p_value["common slope"]
    return outcome


def build_likelihood_cell(scenario, formula="y ~ x + g", is_censored=False, **keywords):
    labels = "no covariates" if formula == "y ~ 1" else "", "censored" if is_censored else ""
    name = format_cell_name(scenario, *labels, method="ml", **keywords)
    return Cell(name, partial(run_likelihood, scenario, formula, is_censored, keywords), scenario.cases < 100)


def build_markers_cell(first, second_marker, variant="", **keywords):
    second = replace(first, marker=second_marker, auc=0.7)
    labels = keywords.get("function"), first, f"with a {second_marker} marker", variant
    name = format_cell_name(*labels, **{key: value for key, value in keywords.items() if key != "function"})
    return Cell(name, partial(run_markers, first, second, variant, keywords), first.cases < 100)


RATINGS = partial(Scenario, marker="ratings")
MISSING = "20% and 30% missing"
CELLS = [
    build_likelihood_cell(RATINGS(50, 50, control="flat", effect=0), "y ~ 1"),
    build_likelihood_cell(RATINGS()),
    build_likelihood_cell(RATINGS(30, 30)),
    build_likelihood_cell(RATINGS(200, 200, weighted=True), slope="~ x"),
    build_likelihood_cell(RATINGS(20, 20, cluster_size=10)),
    build_likelihood_cell(Scenario(100, 300, control="spread")),
    build_likelihood_cell(RATINGS(200, 400), is_censored=True),
    build_markers_cell(Scenario(150, 150), "skewed", MISSING),
    build_markers_cell(Scenario(20, 20, cluster_size=5), "skewed"),
    build_markers_cell(Scenario(), "ratings"),
    build_markers_cell(RATINGS(), "ratings", method="ml"),
    build_markers_cell(Scenario(200, 400), "skewed", "censored"),
    build_markers_cell(Scenario(150, 150), "normal", MISSING, function="aucreg", link="probit"),
    build_markers_cell(Scenario(), "normal", function="aucreg", link="probit", method="pairs"),
]
