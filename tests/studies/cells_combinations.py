"""Added value, validated partial areas and odds ratios of `maxauc`, in case-control studies and cohorts.

The truth for a validated area is the population area of the score that was fitted, and for a gain it is the
difference between two of those.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import special

import rocreg
from rocreg.datasets import paper_study
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.engine.region import Region
from tests.studies.calibration import Cell, extract_interval, format_cell_name
from tests.studies.cells_maxauc import extract_coefficient, simulate_normal_study

FPR_MAX = 0.2
RATES = (np.arange(2000) + 0.5) / 2000
COHORT_SIZE, COHORT_SHIFTS = 800, (1, 0.5)


def compute_normal_area(fit, shifts, fpr_max=1):
    """Return the population area up to `fpr_max`, for independent normal markers that disease shifts."""
    separation = fit.params @ np.array(shifts[: len(fit.params)]) / np.linalg.norm(fit.params)
    return fpr_max * special.ndtr(separation + special.ndtri(RATES * fpr_max)).mean()


def extract_added_value(full, shifts, has_partial_areas=False):
    """The base has the first marker alone."""
    base = full.update(". ~ Y1")
    gain, auc = full.compare(base), compute_normal_area(full, shifts)
    outcome = {
        "Gain": extract_interval(gain, auc - compute_normal_area(base, shifts)),
        "Validated AUC": extract_interval(full.auc(), auc),
    }
    if not any(shifts[1:]):
        outcome["Test size"] = gain.p_value[0]
    if full._fitted.estimator.method == "logistic":
        outcome["Odds ratio"] = extract_interval(full.odds_ratios().iloc[1], np.exp(shifts[1]))
    else:
        outcome["Coefficient"] = extract_coefficient(full, shifts[1] / shifts[0])
    if has_partial_areas:
        areas, fpr = [compute_normal_area(fit, shifts, FPR_MAX) for fit in (full, base)], (0, FPR_MAX)
        outcome["Partial AUC"] = extract_interval(full.pauc(fpr, basis="validated"), areas[0])
        outcome["Partial gain"] = extract_interval(full.compare(base, fpr=fpr), areas[0] - areas[1])
    return outcome


def run_case_control(size, shifts, has_partial_areas, keywords, rng):
    data = simulate_normal_study(rng, size, shifts, None)[0]
    return extract_added_value(rocreg.maxauc("D ~ .", data, **keywords), shifts, has_partial_areas)


def simulate_cohort(rng):
    """A third are cases, with an event before time 1. The others are followed to time 2."""
    status = rng.random(COHORT_SIZE) < 1 / 3
    markers = rng.normal(size=(COHORT_SIZE, 2)) + np.outer(status, COHORT_SHIFTS)
    time = np.where(status, rng.random(COHORT_SIZE), 2)
    return pd.DataFrame(markers, columns=["Y1", "Y2"]).assign(time=time, event=status.astype(int))


def run_censored(log_hazard_ratio, has_competing_events, keywords, rng):
    data = simulate_cohort(rng)
    censoring = rng.exponential(2 * np.exp(-log_hazard_ratio * (data.Y1 - data.Y1.mean())))
    if has_competing_events:
        competes = (data.event == 0) & (rng.random(COHORT_SIZE) < 0.3)
        data.loc[competes, ["time", "event"]] = np.c_[rng.random(competes.sum()), np.full(competes.sum(), 2)]
        data["time"], censoring = np.ceil(10 * data.time) / 10, np.ceil(10 * censoring) / 10
    data = data.assign(event=data.event * (data.time <= censoring), time=np.minimum(data.time, censoring))
    full = rocreg.maxauc("Surv(time, event) ~ Y1 + Y2", data, horizon=1, case=1, **keywords)
    return extract_added_value(full, COHORT_SHIFTS)


def run_partly_verified(keywords, rng):
    data = simulate_cohort(rng)
    data["D"] = data.event.where(rng.random(COHORT_SIZE) < special.expit(0.7 + data.Y1))
    return extract_added_value(rocreg.maxauc("D ~ Y1 + Y2", data, **keywords), COHORT_SHIFTS)


@cache
def compute_mixture_areas():
    """Return a grid of the second coefficient, and the population's partial AUC at each."""
    size, coefficients = 300_000, np.r_[-1, -0.5, np.linspace(-0.2, 0.6, 33), 1, 2]
    markers = paper_study("mixture", size, size)[["Y1", "Y2"]].to_numpy()
    panel = Panel(markers, size, np.ones(2 * size), np.zeros(2 * size, dtype=int))
    areas = [Region(FPR_MAX).compute_rescaled_pauc(panel, markers @ [1, value]) for value in coefficients]
    return coefficients, FPR_MAX * np.array(areas)


def run_restricted(size, keywords, rng):
    data = paper_study("mixture", *size, seed=int(rng.integers(2**62)))
    fit, (coefficients, areas) = rocreg.maxauc("D ~ Y1 + Y2", data, **keywords), compute_mixture_areas()
    return {
        "Partial AUC": extract_interval(fit.pauc(), np.interp(fit.params["Y2"], coefficients, areas)),
        "Coefficient": extract_coefficient(fit, coefficients[areas.argmax()]),
    }


def build_cell(name, run_study, *arguments, **keywords):
    return Cell(format_cell_name(name, **keywords), partial(run_study, *arguments, keywords))


# From 500 subjects, cross-validation is not repeated, which makes a cell a third as costly.
CELLS = [
    build_cell("a useless marker added, 250+250", run_case_control, (250, 250), (1, 0), False),
    build_cell("censoring that depends on a marker, 800 subjects", run_censored, 0.5, False),
    build_cell("partial verification, 800 subjects", run_partly_verified, verification="~ Y1"),
    build_cell("competing events and tied times, 800 subjects", run_censored, 0.5, True, method="logistic"),
    build_cell("the paper's mixture model, 200+400", run_restricted, (200, 400), fpr_max=FPR_MAX, n_boot=20),
    build_cell("a useful marker added, 250+250", run_case_control, (250, 250), (1, 0.5), True),
    build_cell(
        "three useless markers added, 100+100",
        run_case_control,
        (100, 100),
        (1, 0, 0, 0),
        False,
        method="logistic",
    ),
    build_cell("independent censoring, 800 subjects", run_censored, 0, False, censoring="~ 1"),
]
