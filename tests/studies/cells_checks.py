"""The false-alarm rate of the checks of a correct control model. The target is at most about 5%."""

from functools import partial

import rocreg
from tests.studies.calibration import Cell, format_cell_name
from tests.studies.scenarios import Scenario

ADDITIVE = {"control_model": "~ x + g"}


def run_study(scenario, keywords, rng):
    fit = rocreg.aucreg("y ~ x + g", scenario.simulate_data(rng), **scenario.keywords, **keywords)
    return {"False alarms": bool(fit.checks().failed.any())}


def build_cell(scenario, **keywords):
    return Cell(format_cell_name(scenario, **keywords), partial(run_study, scenario, keywords))


CELLS = [
    build_cell(Scenario()),
    build_cell(Scenario(30, 30)),
    build_cell(Scenario(100, 1000, marker="skewed", control="spread")),
    build_cell(Scenario(), **ADDITIVE),
    build_cell(Scenario(100, 1000, marker="skewed"), **ADDITIVE),
    build_cell(Scenario(marker="ratings"), **ADDITIVE),
    build_cell(Scenario(cluster_size=3, weighted=True), **ADDITIVE),
    build_cell(Scenario(), **ADDITIVE, placement="quantile"),
]
