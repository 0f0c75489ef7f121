"""Summaries in a marker or a status count each row `freq=` times."""

import numpy as np
import pandas as pd
import pytest

import rocreg

ANALYSES = {
    "status": lambda **keywords: rocreg.roc("I(age > median(age)) ~ score", **keywords).auc(),
    "maxauc status": lambda **keywords: rocreg.maxauc("I(age > mean(age)) ~ score + sex", **keywords).tidy(),
    "marker": lambda **keywords: rocreg.roc("D ~ abs(age - median(age))", **keywords).auc(),
    "subgroups": lambda **keywords: rocreg.roc("D ~ abs(age - mean(age))", by="sex", **keywords).auc(),
    "response": lambda **keywords: rocreg.inducedroc("scale(score) ~ age", **keywords).threshold(
        0.1, {"age": 60}
    ),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_counts_equal_repeated_rows(name):
    data = rocreg.datasets.screening(80, 160, seed=5)
    data["count"] = np.where(data.age > data.age.median(), 4, 1)
    expected = ANALYSES[name](data=data.loc[data.index.repeat(data["count"])].reset_index(drop=True))
    pd.testing.assert_frame_equal(ANALYSES[name](data=data, freq="count"), expected)
