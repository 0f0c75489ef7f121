"""An empirical ROC curve is the distribution of the cases' placement values.

Each *atom* of that distribution is a proportion of the cases, uniform over false-positive rates from `lo`
to `hi`. So ties become straight lines, and the area is the Mann-Whitney statistic.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import PROPORTION_TOLERANCE


class EmpiricalCurve(ABC):
    """One marker under one set of row weights, cases first."""

    lo: Floats
    hi: Floats
    mass: Floats  # each atom's proportion of the cases
    leverage: Callable[[], Floats] | None = None  # as in `Estimate`

    @property
    @abstractmethod
    def vertices(self) -> tuple[Floats, Floats]:
        """False- and true-positive rates, from (0, 0) to (1, 1)."""

    @abstractmethod
    def compute_case_influence(self, values: Floats) -> Floats:
        """Return each case's influence on the mean of `values` (atoms,)."""

    @abstractmethod
    def compute_control_influence(self, lo_gradient: Floats, hi_gradient: Floats) -> Floats:
        """Return each control's influence, given a statistic's gradients (atoms,) in `lo` and `hi`."""

    @abstractmethod
    def compute_rate_influence(self, fpr: float, window: tuple[float, float]) -> Floats:
        """Return each control's influence on the false-positive rate of the thresholds that give `fpr`.

        Covariate-specific thresholds are those of the cases with placement values inside `window`.
        """

    def compute_tpr(self, fpr: Floats) -> Floats:
        """Return the highest true-positive rate at each `fpr` (r,)."""
        x, y = self.vertices
        left = np.minimum(x.searchsorted(fpr + PROPORTION_TOLERANCE, "right"), len(x) - 1) - 1
        return np.where(fpr >= 1 - PROPORTION_TOLERANCE, 1.0, _interpolate_segments(x, y, left, fpr))

    def compute_fpr(self, tpr: Floats) -> Floats:
        """Return the lowest false-positive rate that reaches each `tpr` (r,)."""
        x, y = self.vertices
        return _interpolate_segments(y, x, np.maximum(y.searchsorted(tpr - PROPORTION_TOLERANCE), 1) - 1, tpr)

    def compute_positive_proportions(self, fpr: float, tpr: float | None = None) -> Floats:
        """Return each atom's positive proportion at `fpr`; `tpr` selects a point on a vertical segment."""
        distance, width = fpr - self.lo, self.hi - self.lo
        has_width = width > PROPORTION_TOLERANCE
        is_reached = distance >= -PROPORTION_TOLERANCE
        proportions = np.divide(distance, width, out=is_reached.astype(float), where=has_width).clip(0, 1)
        if tpr is not None:
            at_fpr = np.flatnonzero(~has_width & (np.abs(distance) <= PROPORTION_TOLERANCE))
            if (jump := self.mass[at_fpr].sum()) > 0:
                proportions[at_fpr] = np.clip(1 - (self.mass @ proportions - tpr) / jump, 0, 1)
        return proportions


def _interpolate_segments(x: Floats, y: Floats, left: Ints, at: Floats) -> Floats:
    """Interpolate on the segments that start at the vertices `left`."""
    width = x[left + 1] - x[left]
    fraction = np.divide(at - x[left], width, out=np.zeros(len(at)), where=width > 0).clip(0, 1)
    return y[left] + fraction * (y[left + 1] - y[left])
