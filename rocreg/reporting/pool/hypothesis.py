"""One-sided intervals and tests for pooled tables."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from rocreg.curves.hypothesis import Bounds, Hypothesis
from rocreg.errors import InputError
from rocreg.limits import MAX_POOLED_TESTS, MIN_ALPHA
from rocreg.numerics.arrays import Floats


def apply_hypothesis(
    pool_table: Callable[[float], pd.DataFrame], alpha: float, hypothesis: Hypothesis, bounds: Bounds
) -> pd.DataFrame:
    """Return the table at level `alpha` under `hypothesis`, for a quantity within `bounds`.

    `pool_table` maps a two-sided level to the pooled table, in which any `p_value` tests zero.
    """
    hypothesis.check_null(bounds)
    table = pool_table(hypothesis.compute_two_sided_level(alpha))
    value, low, high = table[["estimate", "conf_low", "conf_high"]].to_numpy().T
    table["conf_low"], table["conf_high"] = hypothesis.open_limits(low, high, bounds)
    if not hypothesis.null:
        if "p_value" in table:
            table["p_value"] = hypothesis.convert_p_values(value, table.p_value.to_numpy())
        return table
    if len(table) > MAX_POOLED_TESTS:
        raise InputError(
            f"null= tests at most {MAX_POOLED_TESTS} pooled estimates in one call, not {len(table):,}. "
            "Request fewer rates, markers or rows of at=."
        )

    @cache
    def compute_limits(level: float) -> Floats:
        return pool_table(level)[["conf_low", "conf_high"]].to_numpy()

    def compute_interval(levels: Floats) -> Floats:
        return np.array([compute_limits(level)[row] for row, level in enumerate(levels)]).T

    table = table.drop(columns="p_value", errors="ignore")
    p_value = hypothesis.compute_p_values(value, compute_interval, MIN_ALPHA)
    table.insert(table.columns.get_loc("conf_high") + 1, "p_value", p_value)
    return table
