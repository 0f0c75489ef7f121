"""Every calibration table still runs."""

import importlib

import pytest

from tests.studies.calibration import FUNCTIONS, run_cell


@pytest.mark.parametrize("function", FUNCTIONS)
def test_last_cell_gives_outcomes(function):
    cell = importlib.import_module(f"tests.studies.cells_{function}").CELLS[-1]
    texts, rejected_count = run_cell(cell, 1, None)
    assert texts
    assert rejected_count == 0
