"""Cohorts with a horizon of 1, by which 35% are cases, and the true curves of `scenarios.py`.

A case's event comes earlier the higher its marker. About a third of the subjects are censored before the
horizon, at a log hazard ratio per SD of the marker that the row states. Under partial verification about half
are verified, with a log odds ratio of 1 per SD. Every analysis uses the default model for its weights.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import special

import rocreg
from tests.studies import cells_aucreg, cells_inducedroc, cells_rocglm
from tests.studies.calibration import Cell, extract_interval, format_cell_name
from tests.studies.cells_correctedroc import Design
from tests.studies.scenarios import SLOPE, Scenario

INCIDENCE, CENSORING_HAZARD, CUTOFF = 0.35, 0.5, 1.0
STATUS = "Surv(time, event)"
KEYS = ("Coefficient", "AUC", "Partial AUC", "Sensitivity", "Threshold", "Difference", "Test size")


@dataclass(frozen=True)
class Observation:
    """How a cohort of `size` subjects is observed."""

    size: int = 400
    log_hazard_ratio: float = 0.0
    has_competing_events: bool = False  # in 20% of the controls, with all times rounded up to a quarter
    is_verified_in_part: bool = False
    censoring_hazard: float = CENSORING_HAZARD

    def __str__(self):
        if self.is_verified_in_part:
            return f"{self.size:,}, partly verified"
        censoring = (
            f"censoring {self.log_hazard_ratio:+g}" if self.log_hazard_ratio else "independent censoring"
        )
        competing = ", competing events, tied times" if self.has_competing_events else ""
        return f"{self.size:,}, {censoring}{competing}"

    @property
    def status(self):
        return "D" if self.is_verified_in_part else STATUS

    @property
    def keywords(self):
        return {"verification": "~ y"} if self.is_verified_in_part else {"case": 1, "horizon": 1}

    def draw_group_sizes(self, rng):
        case_count = rng.binomial(self.size, INCIDENCE)
        return case_count, self.size - case_count

    def hide_status(self, data, rng, marker=None):
        """Return `data` with a follow-up, or with a partly missing `D`; these depend on `marker` or `y`."""
        marker, count = np.asarray(data.y if marker is None else marker), len(data)
        score, is_case = (marker - marker.mean()) / marker.std(), data.D.to_numpy() == 1
        if self.is_verified_in_part:
            return data.assign(D=np.where(rng.random(count) < special.expit(0.2 + score), is_case, np.nan))
        is_competing = ~is_case & (rng.random(count) < 0.2 * self.has_competing_events)
        time = np.where(
            is_case | is_competing, rng.random(count) ** np.exp(0.4 * score), 1 + rng.exponential(size=count)
        )
        censoring_time = rng.exponential(np.exp(-self.log_hazard_ratio * score) / self.censoring_hazard)
        if self.has_competing_events:
            time, censoring_time = np.ceil(4 * time) / 4, np.ceil(4 * censoring_time) / 4
        event = np.where(time <= censoring_time, 1 + is_competing, 0)
        return data.drop(columns="D").assign(time=np.minimum(time, censoring_time), event=event)


def resize_scenario(scenario, case_count, control_count):
    resized = replace(scenario, cases=case_count, controls=control_count)
    vars(resized)["intercept"] = scenario.intercept  # solving for it again would take longer than the fit
    return resized


@dataclass(frozen=True)
class Cohort(Scenario):
    """A scenario that the other functions' studies can analyse."""

    observation: Observation = Observation()

    @property
    def keywords(self):
        return super().keywords | self.observation.keywords | {"status": self.observation.status}

    def simulate_data(self, rng):
        scenario = resize_scenario(self, *self.observation.draw_group_sizes(rng))
        return self.observation.hide_status(Scenario.simulate_data(scenario, rng), rng)


def select_outcomes(run_study, rng):
    outcomes = run_study(rng)
    outcomes.setdefault("Test size", outcomes.get("Size"))
    return {key: outcomes[key] for key in KEYS if key in outcomes}


POOLED = Scenario(control="flat", effect=0)
ADJUSTED = Scenario(effect=0)


def simulate_roc_cohort(scenario, observation, rng):
    resized = resize_scenario(scenario, *observation.draw_group_sizes(rng))
    data = resized.simulate_data(rng)
    # The twin has the same curve, and a correlation of 0.5 with y within each group.
    mean = scenario.to_marker(data.D * scenario.intercept / SLOPE, data.x, data.g)
    noise = rng.normal(size=len(data)) / np.where(data.D, SLOPE, 1)
    data["twin"] = mean + 0.5 * (data.y - mean) + np.sqrt(0.75) * noise
    return observation.hide_status(data, rng)


@cache
def compute_true_concordance(has_competing_events):
    """Count the concordant pairs among random pairs of a large uncensored cohort."""
    rng = np.random.default_rng(0)
    observation = Observation(1_000_000, 0, has_competing_events, censoring_hazard=1e-12)
    data = simulate_roc_cohort(POOLED, observation, rng)
    time, event, marker = (data[name].to_numpy() for name in ("time", "event", "y"))
    first = np.flatnonzero((event == 1) & (time <= 1)).repeat(10)
    second = rng.integers(len(time), size=len(first))
    is_comparable = (time[second] > time[first]) | (event[second] == 2)
    return (marker[first] > marker[second])[is_comparable].mean()


def run_roc(scenario, observation, keywords, rng):
    data = simulate_roc_cohort(scenario, observation, rng)
    fit = rocreg.roc(
        f"{observation.status} ~ y + twin", data, **scenario.keywords, **observation.keywords, **keywords
    )
    outcome = {"AUC": extract_interval(fit.auc(), scenario.auc), "Test size": fit.compare().p_value[0]}
    if "se" in keywords:
        return outcome
    outcome["Partial AUC"] = extract_interval(fit.pauc((0, 0.2)), scenario.compute_area(0, 0.2))
    outcome["Sensitivity"] = extract_interval(fit.roc(0.1), scenario.compute_tpr(0.1))
    if "adjust" in keywords:
        return outcome
    fpr = special.ndtr(-CUTOFF)
    true_positives = INCIDENCE * scenario.compute_tpr(fpr)
    accuracy = fit.accuracy({"y": CUTOFF}, prevalence="sample").set_index("measure")
    outcome["Threshold"] = extract_interval(fit.threshold(0.1), scenario.compute_threshold(0.1))
    outcome["Predictive value"] = extract_interval(
        accuracy.loc["positive predictive value"], true_positives / (true_positives + (1 - INCIDENCE) * fpr)
    )
    if not observation.is_verified_in_part:
        truth = compute_true_concordance(observation.has_competing_events)
        outcome["Concordance"] = extract_interval(fit.estimate_concordance(), truth)
    return outcome


def run_correctedroc(observation, rng):
    design = Design(0.6, "", *observation.draw_group_sizes(rng), marker="normal")
    long = design.simulate_data(rng)
    replicates = long["y"].reshape(-1, 2)
    data = pd.DataFrame({"D": long["D"][::2], "y": replicates.mean(axis=1)})
    data = observation.hide_status(data, rng).assign(y1=np.exp(replicates[:, 0]), y2=np.exp(replicates[:, 1]))
    fit = rocreg.correctedroc(f"{observation.status} ~ cbind(y1, y2)", data, **observation.keywords)
    tpr = special.ndtr((design.mean_difference + special.ndtri(0.1)) / design.case_sd)
    return {
        "AUC": extract_interval(fit.auc(), design.auc),
        "Sensitivity": extract_interval(fit.roc(0.1), tpr),
    }


def build_roc_cell(observation, scenario=POOLED, label="", **keywords):
    name = format_cell_name(f"roc: {observation}", label, **keywords)
    return Cell(name, partial(run_roc, scenario, observation, keywords), is_small=observation.size < 200)


def build_model_cell(function, module, observation):
    scenario = Cohort(observation=observation)
    arguments = (cells_inducedroc.compute_truth(scenario), (), {}) if module is cells_inducedroc else ({},)
    run_study = partial(module.run_study, scenario, *arguments)
    return Cell(f"{function}: {observation}", partial(select_outcomes, run_study))


INDEPENDENT, DEPENDENT = Observation(), Observation(log_hazard_ratio=0.5)
COMPETING, VERIFIED = Observation(400, -0.5, True), Observation(is_verified_in_part=True)
OBSERVATIONS = (INDEPENDENT, DEPENDENT, COMPETING, VERIFIED)
LARGE = Observation(3000, -0.5)
CELLS = [
    *map(build_roc_cell, OBSERVATIONS),
    build_roc_cell(Observation(120)),
    build_roc_cell(LARGE),
    build_roc_cell(replace(VERIFIED, size=3000)),
    build_roc_cell(DEPENDENT, ADJUSTED, adjust="~ x + g"),
    build_roc_cell(
        Observation(150, 0.5), replace(POOLED, cluster_size=3, weighted=True), "weighted clusters of 3"
    ),
    *(
        build_model_cell(function, module, observation)
        for function, module in (
            ("rocglm", cells_rocglm),
            ("aucreg", cells_aucreg),
            ("inducedroc", cells_inducedroc),
        )
        for observation in OBSERVATIONS
    ),
    build_model_cell("rocglm", cells_rocglm, LARGE),
    *(
        Cell(f"correctedroc: {observation}", partial(run_correctedroc, observation))
        for observation in OBSERVATIONS
    ),
]
