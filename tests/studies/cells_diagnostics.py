"""Cohorts with three normal markers: y and its twin have the same curve, and `weaker` has a lower one."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import rocreg
from tests.reporting.imputation import EFFECT, POOLED_AUC, SHIFT, simulate_imputations
from tests.studies.calibration import Cell, extract_interval

SHIFTS = {"y": 1.3, "twin": 1.3, "weaker": 1.1}
AUCS = {name: special.ndtr(shift / np.sqrt(2)) for name, shift in SHIFTS.items()}
CUTOFFS = {"y": 0.7, "twin": 0.7, "weaker": 0.8}
DESIGN_KEYWORDS = {
    "independent": {},
    "clusters": {"cluster": "id"},
    "survey": {"cluster": "id", "weights": "w", "survey_strata": "stratum"},
    "censored": {"horizon": 1, "case": 1},
    "censored by the marker": {"horizon": 1, "case": 1, "censoring": "~ y"},
    "verified by the marker": {"verification": "~ y"},
}


def simulate_cohort(rng, size, design, prevalence, correlation, cluster_count):
    cluster, noise = np.arange(size) % cluster_count, rng.normal(size=(5, size))
    if "cluster" in DESIGN_KEYWORDS[design]:
        noise = np.sqrt(0.7) * noise + np.sqrt(0.3) * rng.normal(size=(5, cluster_count))[:, cluster]
    is_case = noise[4] < special.ndtri(prevalence)
    data = pd.DataFrame(
        {"D": is_case * 1.0, "id": cluster, "stratum": cluster // 2, "g": rng.integers(2, size=size)}
    )
    data["w"] = np.exp(rng.normal(0, 0.4, size) + 0.4 * (data.stratum % 3))
    for (name, shift), own in zip(SHIFTS.items(), noise, strict=False):
        data[name] = shift * is_case + np.sqrt(correlation) * noise[3] + np.sqrt(1 - correlation) * own
    if design.startswith("censored"):  # a fifth of the controls have a competing event by the horizon
        is_competing = ~is_case & (rng.random(size) < 0.2)
        time = np.where(is_case | is_competing, rng.random(size), 2)
        censoring = rng.exponential(2, size) / np.exp(0.4 * data.y * (design != "censored"))
        data["time"] = np.minimum(time, censoring)
        data["event"] = (is_case + 2 * is_competing) * (time <= censoring) * (time < 2)
    if design.startswith("verified"):
        data["D"] = data.D.where(rng.random(size) < special.expit(data.y))
    return data


def run_cohort(size, design, prevalence, correlation, cluster_count, rng):
    data = simulate_cohort(rng, size, design, prevalence, correlation, cluster_count)
    status, keywords = "Surv(time, event)" if "time" in data else "D", DESIGN_KEYWORDS[design]
    fit = rocreg.roc(f"{status} ~ y + twin + weaker", data, **keywords)
    tpr, fpr = ({name: special.ndtr(SHIFTS[name] * d - CUTOFFS[name]) for name in SHIFTS} for d in (1, 0))
    positive_rate = prevalence * tpr["y"] + (1 - prevalence) * fpr["y"]
    accuracy = fit.accuracy({"y": CUTOFFS["y"]}, prevalence="sample")
    paired = fit.compare(cutoff=CUTOFFS, reference="y")
    single = rocreg.roc(f"{status} ~ y", data, **keywords)
    margin = AUCS["weaker"] - AUCS["y"]
    outcome = {
        "PPV": extract_interval(accuracy.iloc[4], prevalence * tpr["y"] / positive_rate),
        "NPV": extract_interval(accuracy.iloc[5], (1 - prevalence) * (1 - fpr["y"]) / (1 - positive_rate)),
        "Paired sensitivities": extract_interval(paired.iloc[1], tpr["weaker"] - tpr["y"]),
        "Paired specificities": extract_interval(paired.iloc[3], fpr["y"] - fpr["weaker"]),
        "McNemar size": paired.p_value[0],
        "AUC size, one-sided": single.auc(null=AUCS["y"], alternative="greater").p_value[0],
        "Non-inferiority size": fit.compare(reference="y", null=margin, alternative="greater").p_value[1],
    }
    if size >= 300:
        subgroups = single.update(by="g").compare(cutoff=CUTOFFS["y"], measure="sensitivity")
        outcome["Unpaired sensitivities"] = extract_interval(subgroups, 0)
    return outcome


def run_joint_tests(size, marker_count, rng):
    """All markers have the same AUC in all three subgroups."""
    is_case, noise = np.arange(size) % 2, rng.normal(size=(marker_count + 1, size))
    markers = {f"y{k}": 1.3 * is_case + (noise[k] + noise[-1]) / np.sqrt(2) for k in range(marker_count)}
    data = {"D": is_case, "g": np.arange(size) % 3, **markers}
    fit = rocreg.roc(f"D ~ {' + '.join(markers)}", data)
    return {
        "Joint size": fit.joint_test().p_value[0],
        "Holm size": fit.compare(correction="holm").p_adjusted.min(),
        "Subgroups' joint size": rocreg.roc("D ~ y0", data, by="g").joint_test().p_value[0],
        "Sensitivity size, one-sided": fit.update("D ~ y0")
        .roc(0.1, null=special.ndtr(1.3 + special.ndtri(0.1)), alternative="greater")
        .p_value[0],
    }


def run_imputed(rng):
    fit = rocreg.pool(rocreg.roc("D ~ y + z", data) for data in simulate_imputations(rng, 5))
    tpr, fpr = special.ndtr((SHIFT - 0.5) / np.hypot(1, 0.5 + EFFECT)), special.ndtr(-0.5 / np.hypot(1, 0.5))
    paired = fit.compare(cutoff={"y": 0.5, "z": 0.5})
    return {
        "Paired sensitivities": extract_interval(paired.iloc[0], tpr - 0.5),
        "Paired specificities": extract_interval(paired.iloc[1], special.ndtr(-0.5) - fpr),
        # The test rejects exactly when the limit is above the null value, which is faster to check.
        "AUC size, one-sided": bool(fit.auc(alternative="greater").conf_low[0] > POOLED_AUC),
    }


def build_cell(size, design="independent", prevalence=0.3, correlation=0.5, cluster_count=30):
    units = f"{cluster_count} clusters" if "cluster" in DESIGN_KEYWORDS[design] else ""
    labels = f"{size:,} subjects", f"prevalence {prevalence}", f"correlation {correlation}", units
    name = ", ".join(filter(None, (*labels, "" if design == "clusters" else design)))
    run = partial(run_cohort, size, design, prevalence, correlation, cluster_count)
    return Cell(name, run, is_small=size * prevalence <= 30)


CELLS = [
    build_cell(300),
    build_cell(100, correlation=0.97),
    build_cell(1000, prevalence=0.05),
    build_cell(400, "clusters", cluster_count=20),
    build_cell(300, "clusters", correlation=0.97, cluster_count=50),
    build_cell(600, "survey"),
    build_cell(400, "censored", correlation=0.9),
    build_cell(400, "censored by the marker"),
    build_cell(600, "verified by the marker"),
    Cell("30+30, 4 markers", partial(run_joint_tests, 60, 4), is_small=True),
    Cell("150+150, 5 markers", partial(run_joint_tests, 300, 5)),
    Cell("40% missing, 5 imputations", run_imputed),
]
