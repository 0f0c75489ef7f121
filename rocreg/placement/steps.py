"""The step of a grid of false-positive rates at which each case is detected."""

from typing import NamedTuple

import numpy as np

from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import PROPORTION_TOLERANCE


class DetectionSteps(NamedTuple):
    """One entry for each bin `step` in which a `case` has positive `mass`."""

    case: Ints
    step: Ints
    mass: Floats


def compute_detection_steps(lo: Floats, hi: Floats, edges: Floats) -> DetectionSteps:
    """Distribute each case, uniform on [`lo`, `hi`] (m,), among the bins (`edges[k - 1]`, `edges[k]`]."""
    bounds, last = np.r_[-np.inf, edges, np.inf], edges.searchsorted(hi - PROPORTION_TOLERANCE)
    split = np.flatnonzero(lo + PROPORTION_TOLERANCE <= bounds.take(last))  # the cases in several bins
    if not len(split):
        return DetectionSteps(np.arange(len(lo)), last, np.ones(len(lo)))
    lengths = np.ones(len(lo), dtype=np.intp)
    lengths[split] += last[split] - edges.searchsorted(lo[split] + PROPORTION_TOLERANCE)
    case = np.repeat(np.arange(len(lo)), lengths)
    step = np.arange(len(case)) - (np.cumsum(lengths) - 1 - last).take(case)
    mass, split = np.ones(len(case)), np.flatnonzero((lengths > 1).take(case))
    lo, hi = lo[case[split]], hi[case[split]]
    mass[split] = (np.minimum(hi, bounds[step[split] + 1]) - np.maximum(lo, bounds[step[split]])) / (hi - lo)
    return DetectionSteps(case, step, mass)
