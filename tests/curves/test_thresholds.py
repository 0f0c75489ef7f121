"""The threshold table and the Youden search that all models share."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

from rocreg import FitError
from rocreg.curves.criteria import maximize_smooth_index
from rocreg.curves.thresholds import ThresholdEstimates, ThresholdRequest, build_threshold_table
from rocreg.data.marker import Marker

YOUDEN = ThresholdRequest.from_keywords(None, None, "youden", 0.05)


def build_table(request, marker, value, tpr, **keywords):
    """Tabulate two curves' thresholds at fpr 0.2, with limits from `value - 1` to `value + 2`."""
    value, ones = np.array(value, float), np.ones(len(value))
    limits = np.array([value - 1, value + 2])
    thresholds = ThresholdEstimates(value, ones, limits, np.array(tpr), 0.2 * ones, **keywords)
    curves = SimpleNamespace(rows=pd.DataFrame({"age": [50, 60]}), compute_thresholds=lambda _: thresholds)
    return build_threshold_table(curves, request, marker)


def test_lower_direction_reverses_limits_and_labels_levels():
    marker = Marker("grade", "lower", np.zeros(0), ("a", "b", "c"))
    request = ThresholdRequest.from_keywords(0.2, None, None, 0.05)
    table = build_table(request, marker, [-3, -1], [0.9, 0.6], is_observed=True)
    columns = ["age", "fpr", "estimate", "conf_low", "conf_high", "specificity", "level"]
    assert table[columns].to_numpy().tolist() == [[50, 0.2, 3, 1, 4, 0.8, "c"], [60, 0.2, 1, -1, 2, 0.8, "a"]]


def test_undefined_youden_rows_are_nan():
    marker = Marker("y", "higher", np.zeros(0))
    with pytest.warns(UserWarning, match="age 50.*does not rise above chance"):
        table = build_table(YOUDEN, marker, [4, 7], [0.2, 0.6])
    assert_allclose(table[["age", "estimate", "sensitivity"]], [[50, np.nan, np.nan], [60, 7, 0.6]])
    skipped = build_table(YOUDEN, marker, [7], [0.6], curve_indices=np.array([1]))
    pd.testing.assert_frame_equal(skipped, table)
    with pytest.raises(FitError, match="does not rise above chance"):
        build_table(YOUDEN, marker, [4, 7], [0.2, 0.2])


@pytest.mark.parametrize(("is_bounded", "expected"), [(True, [0.5, 1]), (False, [0.5, 1.02])])
def test_youden_search_finds_the_midpoint_of_two_normal_means(is_bounded, expected):
    def compute_index(grid):
        return special.ndtr(grid) - special.ndtr(grid - [1, 2.04])

    actual = maximize_smooth_index(compute_index, -np.ones(2), np.ones(2), [41] * 4, is_bounded=is_bounded)
    assert_allclose(actual, expected, atol=1e-5)
