"""The restricted region: false-positive rates up to one limit, and true-positive rates from another."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from rocreg.models.maxauc.engine.panel import Panel
from rocreg.numerics.arrays import Bools, Floats
from rocreg.numerics.distribution import PROPORTION_TOLERANCE

_FPR_GRID_SIZE = 2**44  # of the unit interval: a resolution below 1e-13


@dataclass(frozen=True)
class Region:
    fpr_max: float = 1.0
    tpr_min: float = 0.0

    @property
    def is_restricted(self) -> bool:
        return self.fpr_max < 1 or self.tpr_min > 0

    def list_ranges(self) -> list[tuple[tuple[float, float] | None, tuple[float, float] | None]]:
        """Return the arguments `fpr` and `tpr` of the partial area within each of the region's limits."""
        ranges = {
            ((0.0, self.fpr_max), None): self.fpr_max < 1,
            (None, (self.tpr_min, 1.0)): self.tpr_min > 0,
        }
        return [arguments for arguments, is_limited in ranges.items() if is_limited]

    def compute_mask(self, panel: Panel, score: Floats) -> Bools:
        """Return whether `score` (n,) is strictly between its stratum's control and case type 1 quantiles."""
        all_rows, is_inside = slice(None), panel.weights > 0
        if self.fpr_max < 1:
            fpr = panel.compute_placement_values(score, all_rows, panel.controls)[1]
            is_inside &= fpr <= self.fpr_max + PROPORTION_TOLERANCE
        if self.tpr_min > 0:
            tpr = panel.compute_placement_values(score, all_rows, panel.cases)[0]
            is_inside &= tpr > self.tpr_min + PROPORTION_TOLERANCE
        return is_inside

    def compute_score_limits(self, panel: Panel, score: Floats) -> tuple[float, float]:
        """Return the two quantiles of `score` (n,) that bound the region, for a `panel` without strata."""
        low = score[~Region(fpr_max=self.fpr_max).compute_mask(panel, score)].max(initial=-np.inf)
        return low, score[~Region(tpr_min=self.tpr_min).compute_mask(panel, score)].min(initial=np.inf)

    def compute_sensitivity(self, panel: Panel, score: Floats) -> float:
        """Return the true-positive rate of `score` (n,) at `fpr_max`."""
        return _Curve.from_score(panel, score).compute_tpr(self.fpr_max)

    def compute_rescaled_pauc(self, panel: Panel, score: Floats) -> float:
        """Return the area of `score` (n,) in the region, over the rectangle's from the curve's entry."""
        curve = _Curve.from_score(panel, score)
        entry = curve.find_fpr(self.tpr_min)
        width = self.fpr_max - entry
        if width <= PROPORTION_TOLERANCE:
            return 0.0
        area = curve.compute_pauc(self.fpr_max) - curve.compute_pauc(entry) - self.tpr_min * width
        return float(np.clip(area / (width * (1 - self.tpr_min)), 0, 1))


@dataclass(frozen=True)
class _Curve:
    """The ROC curve of the pairs, from each case's placement values and its proportion of the pairs."""

    lo: Floats
    hi: Floats
    proportions: Floats

    @classmethod
    def from_score(cls, panel: Panel, score: Floats) -> _Curve:
        proportions = (panel.weights * panel.opposite_weight)[panel.cases] / panel.pair_weight
        return cls(*panel.compute_placement_values(score, panel.cases, panel.controls), proportions)

    def _compute_detected_proportions(self, fpr: float) -> Floats:
        width = np.maximum(self.hi - self.lo, 1e-300)
        return np.where(self.hi <= fpr + PROPORTION_TOLERANCE, 1, np.clip(fpr - self.lo, 0, width) / width)

    def compute_tpr(self, fpr: float) -> float:
        return float(self.proportions @ self._compute_detected_proportions(fpr))

    def compute_pauc(self, fpr: float) -> float:
        triangles = self._compute_detected_proportions(fpr) ** 2 * (self.hi - self.lo) / 2
        return float(self.proportions @ (triangles + np.maximum(fpr - self.hi, 0)))

    def find_fpr(self, tpr: float) -> float:
        """Return the smallest false-positive rate that reaches `tpr`."""
        if tpr == 0:
            return 0.0
        grid, target = range(_FPR_GRID_SIZE), tpr - PROPORTION_TOLERANCE
        return bisect_left(grid, target, key=lambda index: self.compute_tpr(index / len(grid))) / len(grid)
