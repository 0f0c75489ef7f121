"""What `table` and `pool` derive from any result's metadata."""

from typing import Any

import pandas as pd

from rocreg.curves.tables import format_row_labels
from rocreg.errors import InputError
from rocreg.results.base import Result


def require_result(fit: object) -> None:
    """Raise InputError unless `fit` is the result of a model."""
    if not isinstance(fit, Result):
        raise InputError(
            f"A result of a rocreg function, such as rocglm(...), is needed, not a {type(fit).__name__}."
        )


def build_area_table(fit: Any, at: object, alpha: float) -> pd.DataFrame:
    """Return the AUCs of `fit` at the covariate values `at`; on a restricted range, its partial areas."""
    keywords, fpr_range = {} if at is None else {"at": at}, fit._metadata.fpr_range
    if fpr_range == (0, 1):
        return fit.auc(alpha=alpha, **keywords)
    table = fit.pauc(fpr_range, alpha=alpha, **keywords)
    return table.drop(columns=table.columns[table.columns.get_loc("estimate") - 1])  # the scale


def format_curve_labels(rows: pd.DataFrame, marker_column: str) -> list[str]:
    """Label each of the identifying `rows`, starting with the bare value of `marker_column`, if any."""
    if not marker_column:
        return format_row_labels(rows)
    pairs = zip(rows[marker_column], format_row_labels(rows.drop(columns=marker_column)), strict=True)
    return [f"{marker}, {group}" if group else marker for marker, group in pairs]
