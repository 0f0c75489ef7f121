"""R's summary statistics. `counts` (rows,) is the frequency of each row, or None."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rocreg.errors import InputError
from rocreg.formula.arguments import require_vector
from rocreg.formula.columns import to_floats
from rocreg.numerics.arrays import Floats


def sum_counts(x: Floats, counts: Floats | None) -> float:
    return len(x) if counts is None else counts.sum()


def compute_mean(counts: Floats | None, x: Any) -> Any:
    return np.average(require_vector(x), weights=counts)


def compute_variance(counts: Floats | None, x: Any) -> Any:
    total_count = sum_counts(x, counts)
    mean_square = compute_mean(counts, (require_vector(x) - compute_mean(counts, x)) ** 2)
    return mean_square * total_count / (total_count - 1)


def compute_sd(counts: Floats | None, x: Any) -> Any:
    return np.sqrt(compute_variance(counts, x))


def compute_quantiles(counts: Floats | None, x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1)) -> Any:
    """Return the quantiles of `x` at `probs`, by R's default (type 7)."""
    x, probs = require_vector(x), to_floats(probs)
    if not ((probs >= 0) & (probs <= 1)).all():
        raise InputError("quantile() takes probabilities from 0 to 1.")
    fractional_rank = probs * (sum_counts(x, counts) - 1)
    ranks = np.array([np.floor(fractional_rank), np.ceil(fractional_rank)], np.intp)
    if counts is None:
        below, above = np.sort(x)[ranks]
    else:
        order = np.argsort(x)
        below, above = x[order[np.searchsorted(np.cumsum(counts[order])[:-1], ranks, "right")]]
    fraction = fractional_rank - ranks[0]
    return np.where(below == above, below, (1 - fraction) * below + fraction * above)


def _compute_iqr(counts: Floats | None, x: Any) -> Any:
    return np.ptp(compute_quantiles(counts, x, [0.25, 0.75]))


SUMMARY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"mean": compute_mean, "var": compute_variance, "sd": compute_sd},
    **{"quantile": compute_quantiles, "IQR": _compute_iqr, "range": partial(compute_quantiles, probs=(0, 1))},
    **{name: partial(compute_quantiles, probs=p) for name, p in (("min", 0), ("median", 0.5), ("max", 1))},
}
