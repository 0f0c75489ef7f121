"""A large sample as counts in narrow bins of the marker."""

import numpy as np

from rocreg.curves.criteria import Objective
from rocreg.curves.empirical.pooled import PooledSource
from rocreg.numerics.arrays import Bools, Floats

_TAIL = np.geomspace(1e-6, 0.02, 100)
_RATES = np.r_[_TAIL, np.linspace(0.02, 0.98, 600), 1 - _TAIL]
_MAX_DEFICIT = 5  # standard errors below the maximum; exceeded in one resample of three million


def bin_levels(
    source: PooledSource, weights: Floats, counts: Floats, objective: Objective | None
) -> tuple[Floats, int, Floats, Floats]:
    """Return the bins' lowest values, how many bins are of cases, and their weights and counts.

    Each bin keeps its total weight and, up to rounding, its sum of squared weights. A heavily tied value has
    a separate bin. With an `objective`, bins far from its maximum are merged.
    """
    total, case_count = weights * counts, source.case_row_count
    crossings = np.concatenate([rates.searchsorted(_RATES) for rates in source.build_curve(total).vertices])
    ends = np.unique(np.r_[crossings - 1, crossings, len(source.values)].clip(1, None))
    cell = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))[source.level]
    cell[case_count:] += len(ends)
    sums, squares = (
        np.bincount(cell, summands, 2 * len(ends)).astype(float).reshape(2, -1)
        for summands in (total, total * weights)
    )
    if objective:
        retained = np.flatnonzero(_find_candidate_bins(sums, squares, objective))
        starts = np.r_[0, retained[:-1] + 1]
        ends, sums, squares = (
            ends[retained],
            np.add.reduceat(sums, starts, 1),
            np.add.reduceat(squares, starts, 1),
        )
    occupied = np.flatnonzero(sums)
    sizes = np.round(sums.flat[occupied] ** 2 / squares.flat[occupied])
    values = source.values[ends - 1][occupied % len(ends)]
    return values, int(occupied.searchsorted(len(ends))), sums.flat[occupied] / sizes, sizes


def _find_candidate_bins(sums: Floats, squares: Floats, objective: Objective) -> Bools:
    """Mask the bins where a resample could have its maximum `objective`, their neighbours, and the last."""
    totals = sums.sum(axis=1, keepdims=True)
    rates, variances = np.cumsum(sums / totals, axis=1), np.cumsum(squares / totals**2, axis=1)
    index = objective.compute_index(*rates)
    best = index.argmax()
    # The difference of two indices depends on the rows between them and, if it is curved, on all rows.
    gradient = np.array(objective.compute_gradient(*rates))
    variance = gradient**2 * np.abs(variances - variances[:, [best]])
    variance += (gradient - gradient[:, [best]]) ** 2 * variances[:, [best]]
    is_candidate = index[best] - index <= _MAX_DEFICIT * np.sqrt(variance.sum(axis=0))
    retained = is_candidate | np.r_[is_candidate[1:], True]
    retained[1:] |= is_candidate[:-1]
    return retained
