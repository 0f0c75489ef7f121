"""The tables of sums of squares, variance components and the transformation."""

import numpy as np
import pandas as pd

from rocreg.curves.tables import build_estimate_table
from rocreg.inference.intervals import IntervalEstimate
from rocreg.models.correctedroc.data import GROUP_NAMES
from rocreg.models.correctedroc.fit import CorrectedFit


def _append_scale(table: pd.DataFrame, fit: CorrectedFit) -> pd.DataFrame:
    return table.assign(scale="transformed" if fit.transformation else "marker")


def build_anova_table(fit: CorrectedFit) -> pd.DataFrame:
    """Return the between- and within-subject sums of squares of each group of `fit`."""
    rows = [
        (group, source, round(float(df), 8), float(sum_of_squares), float(sum_of_squares / df))
        for group, anova in zip(GROUP_NAMES, fit.anovas, strict=True)
        for source, df, sum_of_squares in (
            ("between", anova.between_df, anova.sstr),
            ("within", anova.within_df, anova.sse),
        )
        if df > 0
    ]
    return _append_scale(pd.DataFrame(rows, columns=["group", "source", "df", "sum_sq", "mean_sq"]), fit)


def build_component_table(fit: CorrectedFit, alpha: float) -> pd.DataFrame:
    """Return the means, variances, ICCs and theta of `fit`, with intervals at level 1 - `alpha`."""
    components = fit.components
    estimates: dict[str, IntervalEstimate] = {
        "mean": components.estimate_means(fit.measurements.sign),
        "true variance": components.estimate_true_variances(),
        "error variance": components.estimate_error_variances(),
        "icc": components.estimate_iccs(),
    }
    tables = [
        build_estimate_table(pd.DataFrame({"group": GROUP_NAMES, "quantity": quantity}), estimate, alpha)
        for quantity, estimate in estimates.items()
    ]
    if np.isfinite(components.compute_theta()):
        row = pd.DataFrame({"group": ["pooled"], "quantity": "theta"})
        tables.append(build_estimate_table(row, components.estimate_theta(), alpha))
    table = pd.concat(tables).sort_values("group", kind="stable", ignore_index=True)
    is_truncated = (table.quantity != "mean") & (table.estimate > 0) & (table.conf_low < 0)
    return _append_scale(table.assign(conf_low=table.conf_low.mask(is_truncated, 0.0)), fit)


def build_transformation_table(fit: CorrectedFit) -> pd.DataFrame:
    if fit.transformation:
        values, scores = fit.transformation.estimator.levels, fit.transformation.scores
    else:
        values = scores = np.unique(fit.measurements.anova.values)
    sign = fit.measurements.sign
    return pd.DataFrame({"value": sign * values[::sign], "score": sign * scores[::sign]})
