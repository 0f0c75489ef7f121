from functools import partial

import numpy as np
from scipy import special

import rocreg
from tests.studies.calibration import Cell, extract_interval, format_cell_name
from tests.studies.scenarios import RATES, SLOPE, Scenario

X = 0.5
AT = {"x": [X], "g": [0]}
BINORMAL = ["1", "qnorm(t)"]
UNDETECTABLE = "90% of controls undetectable"


def run_study(scenario, keywords, rng):
    fit = rocreg.rocglm(
        "y ~ x + g", scenario.simulate_data(rng), link=scenario.link, **scenario.keywords, **keywords
    )
    table = fit.tidy().set_index("term")
    outcome = {
        "Coefficient": extract_interval(table.loc["x"], scenario.effect),
        "Intercept": extract_interval(table.iloc[0], scenario.intercept),
        "Slope": extract_interval(table.iloc[1], SLOPE),
        "AUC": extract_interval(fit.auc(AT), scenario.compute_area(X)),
        "Partial AUC": extract_interval(fit.pauc((0, 0.2), AT), scenario.compute_area(X, 0.2)),
        "Sensitivity": extract_interval(fit.roc(0.1, AT), scenario.compute_tpr(0.1, X)),
        "Difference": extract_interval(
            fit.compare({"x": [1, -1], "g": 0}), scenario.compute_area(1) - scenario.compute_area(-1)
        ),
        "Test size": fit.pvalues["g"],
    }
    if scenario.marker not in ("ratings", "ceiling", UNDETECTABLE) and not scenario.centres:
        outcome["Threshold"] = extract_interval(fit.threshold(0.1, AT), scenario.compute_threshold(0.1, X))
        if scenario.auc > 0.5 and "se" not in keywords:
            youden_fpr = RATES[np.argmax(scenario.compute_tpr(RATES, X) - RATES)]
            outcome["Youden threshold"] = extract_interval(
                fit.threshold(best="youden", at=AT), scenario.compute_threshold(youden_fpr, X)
            )
    if keywords.get("baseline") == "free":
        del outcome["Intercept"], outcome["Slope"]
    elif "baseline" in keywords:
        checks = fit.checks().set_index("check")
        if "baseline" in checks.index:
            outcome["Baseline test size"] = checks.p_value["baseline"]
    return outcome


def compute_mixture_tpr(fpr):
    """The marker is raised by 3 SDs in 40% of cases."""
    return 0.4 * special.ndtr(3 + special.ndtri(fpr)) + 0.6 * fpr


def compute_bilogistic_tpr(fpr):
    return special.expit(2.5 + special.logit(fpr))


def run_non_binormal(compute_baseline_tpr, case_count, control_count, rng):
    """probit ROC(t | x) = probit compute_baseline_tpr(t) + 0.3 x; g has no effect."""
    scenario, scores = Scenario(case_count, control_count), np.linspace(-7, 7, 1401)
    data = scenario.simulate_data(rng)
    quantiles = special.ndtr(rng.normal(-0.3 * data.x))
    case_values = -np.interp(quantiles, compute_baseline_tpr(special.ndtr(scores)), scores)
    latent = np.where(data.D == 1, case_values, rng.normal(size=len(data)))
    fit = rocreg.rocglm("y ~ x + g", data.assign(y=scenario.to_marker(latent, data.x, data.g)))

    def compute_tpr(fpr):
        return special.ndtr(special.ndtri(compute_baseline_tpr(fpr)) + 0.3 * X)

    youden_fpr = RATES[np.argmax(compute_tpr(RATES) - RATES)]
    return {
        "Coefficient": extract_interval(fit.tidy().set_index("term").loc["x"], 0.3),
        "AUC": extract_interval(fit.auc(AT), compute_tpr(RATES).mean()),
        "Partial AUC": extract_interval(fit.pauc((0, 0.2), AT), 0.2 * compute_tpr(0.2 * RATES).mean()),
        "Sensitivity": extract_interval(fit.roc(0.05, AT), compute_tpr(0.05)),
        "Test size": fit.pvalues["g"],
        "Youden threshold": extract_interval(
            fit.threshold(best="youden", at=AT), scenario.compute_threshold(youden_fpr, X)
        ),
    }


def run_log_link(rng):
    """Lehmann curves: ROC(t | x) = t ** (0.3 - 0.05 x)."""
    data = Scenario().simulate_data(rng)
    power = np.where(data.D == 1, 0.3 - 0.05 * data.x, 1)
    data["y"] = 0.5 * data.x - rng.random(len(data)) ** (1 / power) * 3.5
    fit = rocreg.rocglm("y ~ 1", data, link="log", slope="~ x + g")
    return {
        "Coefficient": extract_interval(fit.tidy().set_index("term").loc["log(t):x"], -0.05),
        "AUC": extract_interval(fit.auc(AT), 1 / (1.3 - 0.05 * X)),
        "Test size": fit.pvalues["log(t):g"],
    }


def run_rare_level(rng):
    """The rare level has 30 cases, 3 controls and the same curve as the reference level."""
    scenario = Scenario(control="flat", effect=0)
    data = scenario.simulate_data(rng).assign(rare=np.isin(np.arange(200), np.r_[:30, 100:103]))
    fit = rocreg.rocglm("y ~ rare", data)
    return {"AUC": extract_interval(fit.auc({"rare": True}), scenario.auc), "Test size": fit.pvalues.iloc[-1]}


def build_cell(scenario, **keywords):
    link_label = "" if scenario.link == "probit" else f"{scenario.link} link"
    name = format_cell_name(scenario, link_label, **keywords)
    return Cell(name, partial(run_study, scenario, keywords), is_small=scenario.cases < 100)


CELLS = [
    build_cell(Scenario()),
    build_cell(Scenario(30, 30)),
    build_cell(Scenario(500, 100)),
    build_cell(Scenario(auc=0.95)),
    build_cell(Scenario(marker="heavy-tailed")),
    build_cell(Scenario(marker="ratings")),
    build_cell(Scenario(marker="detection limit")),
    build_cell(Scenario(200, 200, marker=UNDETECTABLE)),
    build_cell(Scenario(marker="long-tailed")),
    Cell("100+100, a level with three controls", run_rare_level, is_small=True),
    build_cell(Scenario(150, 300, shift=1.25, control="curved")),
    build_cell(Scenario(1000, 2000, shift=1.25, control="curved")),
    build_cell(Scenario(1000, 2000, shift=1.25, marker="heavy-tailed")),
    build_cell(Scenario(300, 1000, control="spread")),
    build_cell(Scenario(200, 200, centres=20), control_model="~ x + g + factor(centre)"),
    build_cell(Scenario(15, 15, cluster_size=10)),
    build_cell(Scenario(weighted=True)),
    build_cell(Scenario(link="logit")),
    Cell("100+100, log link", run_log_link),
    build_cell(Scenario(), placement="quantile"),
    build_cell(Scenario(), slope="~ x"),
    Cell("300+300, raised in 40% of cases", partial(run_non_binormal, compute_mixture_tpr, 300, 300)),
    Cell("1,000+2,000, raised in 40% of cases", partial(run_non_binormal, compute_mixture_tpr, 1000, 2000)),
    Cell("1,000+2,000, bilogistic curve", partial(run_non_binormal, compute_bilogistic_tpr, 1000, 2000)),
    build_cell(Scenario(), control_model="~ x + g", baseline=BINORMAL),
    build_cell(Scenario(), baseline="free"),
    build_cell(Scenario(), se="bootstrap", n_boot=50),
]
