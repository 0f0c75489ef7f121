"""Rows without a keyword use the default model, whose results are the same for any monotone transformation.

Ratings and detection limits have no row, because inducedroc rejects them. The "Coefficient" is that of x in
the curve, or the Box-Cox power. "Size" is that of the comparison of AUCs between the levels of g.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

import rocreg
from tests.studies.calibration import Cell, extract_interval, format_cell_name
from tests.studies.scenarios import RATES, SHAPES, SLOPE, Scenario

X = 0.5
AT = {"x": [X], "g": [0]}
COMPARED = {"x": [1, -1, 1], "g": [0, 0, 1]}
NOISE_COVARIATES = ["u1", "u2", "u3", "u4"]


@dataclass(frozen=True)
class LocationShift(Scenario):
    """Both groups' errors have the marker's shape, so that each group is a mean plus an error."""

    def compute_shift(self, x):
        return (self.intercept + self.effect * x) / SLOPE

    @cached_property
    def error_quantiles(self):
        scores = np.linspace(-7, 7, 4001)
        return SHAPES[self.marker](scores), scores

    def compute_tpr(self, t, x=0.0):
        errors = (SHAPES[self.marker](-special.ndtri(t)) - self.compute_shift(x)) * SLOPE
        return special.ndtr(-np.interp(errors, *self.error_quantiles))

    def simulate_data(self, rng):
        data = Scenario(self.cases, self.controls).simulate_data(rng)
        error = SHAPES[self.marker](rng.normal(size=len(data)))
        shifted = np.where(data.D, self.compute_shift(data.x) + error / SLOPE, error)
        return data.assign(y=0.5 * data.x + 0.3 * data.g + shifted)


@dataclass(frozen=True)
class StrongCovariate(Scenario):
    """x explains 80% of the controls' variance."""

    def to_marker(self, latent, x, g, shift=0.0):
        return super().to_marker(latent, x, g, shift) + 1.5 * x


@dataclass(frozen=True)
class Rounded(Scenario):
    """The marker is recorded in steps of a quarter of the errors' SD; the truth is that before rounding."""

    def simulate_data(self, rng):
        data = super().simulate_data(rng)
        return data.assign(y=(4 * data.y).round() / 4)


@dataclass(frozen=True)
class Lognormal(Scenario):
    def to_marker(self, latent, x, g, shift=0.0):
        return np.exp(0.5 * super().to_marker(latent, x, g, shift))


def compute_truth(scenario):
    youden_fpr = RATES[np.argmax(scenario.compute_tpr(RATES, X) - RATES)]
    return {
        "AUC": scenario.compute_area(X),
        "Partial AUC": scenario.compute_area(X, 0.2),
        "Sensitivity": scenario.compute_tpr(0.1, X),
        "Threshold": scenario.compute_threshold(0.1, X),
        "Youden threshold": scenario.compute_threshold(youden_fpr, X),
        "Difference": scenario.compute_area(1) - scenario.compute_area(-1),
    }


def run_study(scenario, truth, extra_covariates, keywords, rng):
    data = scenario.simulate_data(rng)
    data = data.assign(**{name: rng.normal(size=len(data)) for name in extra_covariates})
    formula, extra_values = " + ".join(["y ~ x + g", *extra_covariates]), dict.fromkeys(extra_covariates, 0)
    fit = rocreg.inducedroc(formula, data, **scenario.keywords, **keywords)
    at, differences = AT | extra_values, fit.compare(COMPARED | extra_values)
    tables = {
        "AUC": fit.auc(at),
        "Partial AUC": fit.pauc((0, 0.2), at),
        "Sensitivity": fit.roc(0.1, at),
        "Difference": differences,
        "Threshold": fit.threshold(0.1, at),
        "Youden threshold": fit.threshold(best="youden", at=at),
    }
    outcome = {name: extract_interval(table, truth[name]) for name, table in tables.items()}
    if "transform" in keywords:
        outcome["Coefficient"] = extract_interval(fit.tidy().iloc[-1], 0)
    elif keywords.get("errors") != "empirical":
        outcome["Coefficient"] = extract_interval(
            fit.curve_coefficients().set_index("term").loc["x"], scenario.effect
        )
    return outcome | {"Size": differences.p_value[1]}


def run_checks(rng):
    checks = rocreg.inducedroc("y ~ x + g", Scenario().simulate_data(rng), errors="normal").checks()
    return {"False alarms": bool(checks.failed.any())}


def build_cell(scenario, label="", extra_covariates=(), **keywords):
    run_replicate = partial(run_study, scenario, compute_truth(scenario), extra_covariates, keywords)
    return Cell(format_cell_name(scenario, label, **keywords), run_replicate, is_small=scenario.cases < 100)


CELLS = [
    build_cell(Scenario(30, 30)),
    build_cell(Scenario(auc=0.95)),
    build_cell(Scenario(200, 200), "six covariates", NOISE_COVARIATES),
    build_cell(Scenario(control="curved", cluster_size=3, weighted=True)),
    build_cell(Scenario(300, 300, marker="skewed", control="spread", shift=1.25)),
    build_cell(StrongCovariate(300, 300), "x explains 80% of the variance"),
    build_cell(Rounded(1000, 2000, marker="heavy-tailed"), "rounded"),
    build_cell(Scenario(30, 30), errors="normal"),
    build_cell(Scenario(15, 15, cluster_size=10), errors="normal"),
    build_cell(Lognormal(30, 30), "lognormal", transform="boxcox"),
    build_cell(LocationShift(marker="skewed"), errors="empirical"),
    Cell("100+100, model checks, `errors='normal'`", run_checks),
]
