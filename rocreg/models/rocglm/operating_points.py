"""The observed operating points that `plot` draws with a curve fitted by maximum likelihood."""

from collections.abc import Mapping

import numpy as np

from rocreg.formula import Column
from rocreg.models.rocglm.engine.binormal import RankedMarker, find_category_ends
from rocreg.numerics.arrays import Floats
from rocreg.results.control_report import ControlReport


def compute_operating_points(
    marker: RankedMarker, control: ControlReport, columns: Mapping[str, Column], row: Mapping[str, object]
) -> tuple[Floats, Floats] | None:
    """Return the fpr and tpr between the categories of `marker`, in the subjects with the covariates `row`.

    `columns` are the table's covariates that both groups have. There are no such subjects, and the result is
    None, if a covariate of `control` is continuous or is not in `row`.
    """
    sample = control.sample
    weights = sample.design.total_weights.copy()
    for name, variable in control.space.variables.items():
        if variable.is_continuous or name not in row:
            return None
        values = columns[name][sample.rows] if name in columns else variable.cases
        weights[: len(values)] *= np.asarray(values) == row[name]
    table = marker.tabulate_levels(weights)
    if not table.any(axis=1).all():
        return None
    table = table[:, table.any(axis=0)]
    tpr, fpr = 1 - table.cumsum(axis=1)[:, find_category_ends(table)] / table.sum(axis=1, keepdims=True)
    return fpr, tpr
