"""`roc` with `se="bootstrap"`, on the markers of cells_roc.py."""

from functools import partial

import numpy as np

import rocreg
from tests.studies.calibration import Cell, extract_interval, format_cell_name
from tests.studies.cells_roc import build_weaker_scenario, compute_true_curve, simulate_markers
from tests.studies.scenarios import RATES, Scenario


def run_study(scenario, rng):
    data, curve = simulate_markers(scenario, "", rng), compute_true_curve(scenario)
    keywords = {"se": "bootstrap", "n_boot": 400, "seed": int(rng.integers(2**31))}
    fit = rocreg.roc("D ~ y + twin + weaker", data, **keywords)
    weaker_curve, differences = compute_true_curve(build_weaker_scenario(scenario)), fit.compare()
    return {
        "AUC": extract_interval(fit.auc(), curve.mean()),
        "Difference": extract_interval(differences.iloc[1], curve.mean() - weaker_curve.mean()),
        "Difference in sensitivity": extract_interval(
            fit.compare(fpr=0.1).iloc[1], np.interp(0.1, RATES, curve - weaker_curve)
        ),
        "Sensitivity": extract_interval(fit.roc(0.1), np.interp(0.1, RATES, curve)),
        "Test size": differences.p_value[0],
    }


def build_cell(*sizes, **fields):
    scenario = Scenario(*sizes, effect=0, control="flat", **fields)
    cell_name = format_cell_name(scenario, se="bootstrap")
    return Cell(cell_name, partial(run_study, scenario), is_small=scenario.cases < 100)


CELLS = [build_cell(), build_cell(30, 30), build_cell(marker="ratings"), build_cell(840, 1960)]
