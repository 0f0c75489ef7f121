"""Pool the corresponding tables of several imputed data sets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from rocreg.curves.tables import ESTIMATE_COLUMNS
from rocreg.errors import FitError, InputError
from rocreg.inference.intervals import compute_envelope
from rocreg.inference.rubin import RubinEstimate
from rocreg.numerics.arrays import Bools, Floats

_BOUNDARY_TOLERANCE = 1e-12
_MIN_P_VALUE = 1e-50


def get_identifier_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:, : table.columns.get_loc("estimate")].drop(columns="extrapolated", errors="ignore")


def _stack_tables(tables: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, Floats]:
    """Return the shared identifying columns, and the ESTIMATE_COLUMNS as (4, data sets, rows)."""
    rows = get_identifier_columns(tables[0])
    if any(
        not np.array_equal(get_identifier_columns(table).to_numpy(object), rows.to_numpy(object))
        for table in tables
    ):
        raise InputError("The fits have different markers or subgroups, so their tables cannot be pooled.")
    if masks := [table.extrapolated for table in tables if "extrapolated" in table]:
        rows = rows.assign(extrapolated=np.logical_or.reduce(masks))
    columns = np.array([table[ESTIMATE_COLUMNS].to_numpy(float) for table in tables]).transpose(2, 0, 1)
    if np.isinf(columns[:2]).any():
        raise FitError("An estimate or its error is infinite in some data set. Ask for a less extreme value.")
    return rows, columns


def extend_to_mean_margins(
    value: Floats, limits: Sequence[Floats], by_fit: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """Extend the `limits` of `value` (k,) to the mean margins of `by_fit`: values, lows and highs (m, k).

    This preserves the fits' small-sample corrections.
    """
    values, lows, highs = by_fit
    below, above = (values - lows).mean(axis=0), (highs - values).mean(axis=0)
    return compute_envelope(limits, (value - below, value + above))


def pool_estimate_tables(
    tables: Sequence[pd.DataFrame],
    df: float,
    alpha: float,
    is_probability: Bools | bool,
    is_ratio: Bools | bool = False,
) -> pd.DataFrame:
    """Pool probabilities as logits and ratios as logs, unless a data set puts one on its bound."""
    rows, (values, errors, lows, highs) = _stack_tables(tables)
    uses_logit = is_probability & np.all(
        (values > _BOUNDARY_TOLERANCE) & (values < 1 - _BOUNDARY_TOLERANCE), axis=0
    )
    uses_log = is_ratio & np.all(values > 0, axis=0)

    def compute_slope(x: Floats) -> Floats:
        return np.select([uses_logit, uses_log], [x * (1 - x), x], 1.0)

    def invert_link(x: Floats) -> Floats:
        return np.select([uses_logit, uses_log], [special.expit(x), np.exp(np.where(uses_log, x, 0))], x)

    transformed = np.select(
        [uses_logit, uses_log], [special.logit(values), np.log(np.where(uses_log, values, 1))], values
    )
    rubin = RubinEstimate(transformed, errors / compute_slope(values), df)
    value = invert_link(rubin.value)
    limits = [invert_link(limit) for limit in rubin.compute_interval(alpha)]
    bounds = np.where(is_probability | is_ratio, 0, -np.inf), np.where(is_probability, 1, np.inf)
    low, high = np.clip(extend_to_mean_margins(value, limits, (values, lows, highs)), *bounds)
    return _build_table(rows, (value, rubin.std_error * compute_slope(value), low, high), rubin)


def pool_mean_rate_limits(
    tables: Sequence[pd.DataFrame], name: str, df: float, alpha: float
) -> tuple[Floats, Floats]:
    """Return the limits of the mean of the column `name`, a rate with limits but no standard error."""
    columns = [name, f"{name}_conf_low", f"{name}_conf_high"]
    values, lows, highs = np.array([table[columns].to_numpy().T for table in tables]).swapaxes(0, 1)
    low, high = (
        RubinEstimate(values, np.abs(limits - values) / -special.ndtri(alpha / 2), df).compute_interval(alpha)
        for limits in (lows, highs)
    )
    return low[0].clip(0, 1), high[1].clip(0, 1)


def pool_test_tables(tables: Sequence[pd.DataFrame], df: float, alpha: float, bound: float) -> pd.DataFrame:
    """Pool `tables` of quantities that are tested against zero and lie within +-`bound`.

    The fits' own limits and tests need not be Wald's, so Rubin's depart from Wald's as far as theirs do.
    """
    rows, (values, errors, lows, highs) = _stack_tables(tables)
    rubin, p_values = RubinEstimate(values, errors, df), np.array([table.p_value for table in tables])
    value, margin, critical = rubin.value, rubin.compute_margin(alpha), -special.stdtrit(df, alpha / 2)
    below, above = (
        margin * _divide_totals(side, critical * errors) for side in (values - lows, highs - values)
    )
    low, high = extend_to_mean_margins(value, (value - below, value + above), (values, lows, highs))
    is_informative, statistics = (
        (p_values > _MIN_P_VALUE) & (errors > 0),
        -special.stdtrit(df, p_values.clip(_MIN_P_VALUE) / 2),
    )
    statistic_ratio = _divide_totals(is_informative * statistics * errors, is_informative * np.abs(values))
    # The margins toward zero of the interval and of the test. If their verdicts differ, the larger is used.
    interval_margin, test_margin = (
        np.where(value > 0, value - low, high - value),
        margin / statistic_ratio.clip(_BOUNDARY_TOLERANCE),
    )
    is_inconsistent = (interval_margin < np.abs(value)) != (test_margin < np.abs(value))
    min_margin = np.where(is_inconsistent, np.maximum(interval_margin, test_margin), 0)
    limits = compute_envelope(
        (low, high), (value - min_margin * (value > 0), value + min_margin * (value <= 0))
    )
    statistic = rubin.statistic * np.divide(margin, min_margin, out=statistic_ratio, where=is_inconsistent)
    p_value = np.where(rubin.std_error > 0, rubin.compute_p_value(statistic), p_values.max(axis=0))
    return _build_table(
        rows, (value, rubin.std_error, *np.clip(limits, -bound, bound)), rubin, p_value=p_value
    )


def _divide_totals(numerators: Floats, denominators: Floats) -> Floats:
    """Return the ratios (k,) of the sums over data sets (m, k), or 1 where the denominator is 0."""
    total = denominators.sum(axis=0)
    return np.divide(numerators.sum(axis=0), total, out=np.ones(len(total)), where=total > 0)


def _build_table(
    rows: pd.DataFrame, columns: Sequence[Floats], rubin: RubinEstimate, **extra_columns: Floats
) -> pd.DataFrame:
    estimates = dict(zip(ESTIMATE_COLUMNS, columns, strict=True))
    return rows.assign(**estimates, **extra_columns, missing_share=rubin.missing_proportion)
