"""The interface of a set of ROC curves."""

from typing import Protocol

from rocreg.curves.thresholds import ThresholdSource
from rocreg.inference.intervals import IntervalEstimate
from rocreg.numerics.arrays import Floats

RateRange = tuple[float, float]


class CurveSet(ThresholdSource, Protocol):
    """The m ROC curves identified by `rows`. Estimates at r rates are ordered by curve, then by rate."""

    @property
    def fpr_range(self) -> RateRange:
        """The false-positive rates between which the curves are defined."""

    def compute_tpr(self, fpr: Floats) -> IntervalEstimate:
        """Return the true-positive rates (m * r,) at `fpr` (r,)."""

    def compute_fpr(self, tpr: Floats) -> IntervalEstimate:
        """Return the false-positive rates (m * r,) at `tpr` (r,)."""

    def compute_normalized_pauc(self, low: float, high: float) -> IntervalEstimate:
        """Return the areas (m,) between the false-positive rates `low` and `high`, over `high - low`."""

    def compute_mean_specificity(self, low: float, high: float) -> IntervalEstimate:
        """Return the areas (m,) between the true-positive rates `low` and `high`, over `high - low`."""
