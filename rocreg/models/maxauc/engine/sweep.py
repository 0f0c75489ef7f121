"""Exact maximisation on an interval, by sorting the breakpoints where pairs change order."""

import numpy as np

from rocreg.numerics.arrays import Floats


def find_first_maximum(values: Floats, tolerance: float) -> int:
    """Return the index of the first value within `tolerance` of the maximum."""
    return int(np.argmax(values >= values.max() - tolerance))


def maximise_cumulative_gain(
    breakpoints: Floats, gains: Floats, error: Floats, threshold: float, tolerance: float
) -> tuple[float, float] | None:
    """Return the maximum cumulative sum of `gains` on (-1, 1) and its position, if it exceeds `threshold`.

    Each gain occurs at its breakpoint, which is known to within `error`. Closer breakpoints are merged:
    on a lattice they coincide, and the interval between them is rounding error.
    """
    order = np.argsort(breakpoints)
    breakpoints, error = breakpoints[order], error[order]
    totals = np.concatenate([[0], np.cumsum(gains[order])])
    starts = np.maximum.accumulate(np.concatenate([[-1], breakpoints + error]))
    stops = np.minimum.accumulate(np.concatenate([breakpoints - error, [1]])[::-1])[::-1]
    totals[starts >= stops] = -np.inf
    best = find_first_maximum(totals, tolerance)
    return (totals[best], (starts[best] + stops[best]) / 2) if totals[best] > threshold else None


def compute_binned_gains(offsets: Floats, slopes: Floats, weights: Floats | None, bin_count: int) -> Floats:
    """Return the pairs' gains and losses in equal bins of (-1, 1), the gains of each bin before its losses.

    Their cumulative sum bounds the exact one without a sort. The outer bins hold out-of-range breakpoints.
    """
    with np.errstate(over="ignore"):
        position = offsets * (-bin_count / 2) / (slopes + 1e-300) + (bin_count / 2 + 1)
    index = position.clip(0, bin_count + 1, out=position).astype(np.intp) << 1 | (slopes < 0)
    gains = np.bincount(index, weights, 2 * bin_count + 4).astype(float, copy=False)
    gains[1::2] *= -1
    return gains
