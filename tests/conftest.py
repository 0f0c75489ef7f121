import matplotlib
import pytest
from matplotlib import pyplot

import rocreg

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def screening():
    return rocreg.datasets.screening(150, 350, seed=3)
