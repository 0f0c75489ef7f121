"""Multiplicity corrections of a table of comparisons."""

import numpy as np
import pandas as pd
lazy from statsmodels.stats.multitest import multipletests

from rocreg.data.options import check_choice
from rocreg.numerics.arrays import Floats

_CORRECTIONS = {"bonferroni": "bonferroni", "fdr": "fdr_bh"}  # statsmodels' names


def add_adjusted_p_values(table: pd.DataFrame, correction: str | None) -> pd.DataFrame:
    """Insert `p_adjusted` into `table`, by the `correction` over all its rows, and return it."""
    if correction is not None:
        check_choice("correction", correction, ("holm", *_CORRECTIONS))
        if correction == "holm":
            adjusted = _adjust_by_holm(table.p_value.to_numpy())
        else:
            adjusted = multipletests(table.p_value, method=_CORRECTIONS[correction])[1]
        table.insert(table.columns.get_loc("p_value") + 1, "p_adjusted", adjusted)
    return table


def _adjust_by_holm(p_values: Floats) -> Floats:
    """Summaries use this correction, and importing statsmodels' would add over half a second to them."""
    order, adjusted = p_values.argsort(), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)
