from functools import partial

import numpy as np
from scipy import special

import rocreg
from tests.reporting.imputation import EFFECT, POOLED_AUC, SHIFT, simulate_imputations
from tests.studies.calibration import Cell, extract_interval

AT, COMPARED = {"x": [0.5], "g": [0]}, {"x": [1, -1], "g": 0}


def compute_auc(x):
    return special.ndtr((SHIFT + EFFECT * x) / np.sqrt(2))


def run_empirical(rng):
    fit = rocreg.pool(rocreg.roc("D ~ y + z", data) for data in simulate_imputations(rng, 5))
    threshold, case_sd = special.ndtri(0.9) * np.hypot(1, 0.5), np.hypot(1, 0.5 + EFFECT)
    return {
        "AUC": extract_interval(fit.auc(), POOLED_AUC),
        "Sensitivity": extract_interval(fit.roc(0.1), special.ndtr((SHIFT - threshold) / case_sd)),
        "Threshold": extract_interval(fit.threshold(0.1), threshold),
        "Difference": extract_interval(fit.compare(), POOLED_AUC - special.ndtr(0.5 / np.sqrt(2))),
    }


def run_regression(function, x_index, slope, rng):
    """inducedroc's model equals the imputation model; rocglm makes fewer assumptions."""
    fit = rocreg.pool(function("y ~ x + factor(g)", data) for data in simulate_imputations(rng, 5))
    return {
        "AUC": extract_interval(fit.auc(AT), compute_auc(0.5)),
        "Sensitivity": extract_interval(
            fit.roc(0.1, AT), special.ndtr(SHIFT + EFFECT / 2 + special.ndtri(0.1))
        ),
        "Threshold": extract_interval(fit.threshold(0.1, AT), 0.25 + special.ndtri(0.9)),
        "Difference": extract_interval(fit.compare(COMPARED), compute_auc(1) - compute_auc(-1)),
        "Coefficient": extract_interval(fit.tidy().iloc[x_index], slope),
        "Test size": fit.anova().p_value[1],
    }


CELLS = [
    Cell("roc, 40% missing, 5 imputations", run_empirical),
    Cell("rocglm, the same", partial(run_regression, rocreg.rocglm, 2, EFFECT)),
    Cell(
        "inducedroc, the same",
        partial(run_regression, partial(rocreg.inducedroc, errors="normal"), 1, 0.5 + EFFECT),
    ),
]
