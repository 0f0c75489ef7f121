"""The combination estimator, by either method, on all rows or in a restricted region."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rocreg.errors import FitError
from rocreg.limits import MAX_REGION_STEPS
from rocreg.models.maxauc.engine.approximate import find_approximate_maximum
from rocreg.models.maxauc.engine.influence import Sandwich
from rocreg.models.maxauc.engine.logistic import fit_logistic
from rocreg.models.maxauc.engine.maximum import maximise_auc
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.engine.points import Points
from rocreg.models.maxauc.engine.region import Region
from rocreg.numerics.arrays import Bools, Floats
from rocreg.numerics.estimate import Estimate


@dataclass(frozen=True)
class Combination:
    """Coefficients of the markers, to any positive scale, and the optimiser's diagnostics."""

    coefficients: Floats
    upper_bound: float = 1.0
    proof_effort: float = np.inf
    separation_direction: Floats | None = None  # in which logistic coefficients diverge
    intercept: float = np.nan  # of logistic regression
    step: int = 1  # 1 is the fit to all rows
    step_count: int = 1

    def get_upper_bound(self, apparent_auc: float) -> float:
        """Return the upper bound, which is exactly `apparent_auc` if that reaches it up to rounding."""
        return apparent_auc if apparent_auc >= min(self.upper_bound, 1) - 1e-11 else float(self.upper_bound)


@dataclass(frozen=True)
class CombinationEstimator:
    """The settings of a fit, which each fold and each bootstrap replicate repeats."""

    method: str = "auc"
    effort: float = 1.0
    region: Region = Region()  # noqa: RUF009 (it is frozen)
    steps: int | None = None
    is_approximate: bool = False  # whether a good maximum is sufficient, as in folds and replicates

    def fit(self, panel: Panel, points: Points | None = None) -> Combination:
        """Return the combination of `panel`, refitted in any restricted region; `points` are the panel's."""
        points = points or Points.from_panel(panel)
        start = self._fit_once(panel, points)
        if not self.region.is_restricted:
            return start
        path = self._refit_in_region(panel, points, start)
        index = len(path) - 1
        if self.steps is None:
            scores = (panel.compute_score(combination.coefficients) for combination in path)
            areas = [self.region.compute_rescaled_pauc(panel, score) for score in scores]
            index = int(np.argmax(np.array(areas) >= max(areas) - 1e-10))
        return replace(path[index], upper_bound=start.upper_bound, step=index + 1, step_count=len(path))

    def fit_resample(self, panel: Panel, points: Points | None = None) -> Combination:
        """Return the combination of a fold's or a replicate's `panel`, whose maximum needs no proof."""
        return replace(self, is_approximate=True).fit(panel, points)

    def _fit_once(self, panel: Panel, points: Points) -> Combination:
        if self.method == "auc" and self.is_approximate:
            return Combination(find_approximate_maximum(points))
        if self.method == "auc":
            return Combination(*maximise_auc(panel, points, self.effort))
        estimate, separation_direction, intercept = fit_logistic(panel, points)
        return Combination(estimate.value, separation_direction=separation_direction, intercept=intercept)

    def _fit_inside(self, panel: Panel, points: Points, mask: Bools, last: Combination) -> Combination:
        """Fit to the rows of `panel` in `mask` (n,). An approximate search continues from the `last` fit."""
        if self.method == "auc" and self.is_approximate:
            inside, start = points.select_rows(panel, mask), points.convert_to_direction(last.coefficients)
            return Combination(find_approximate_maximum(inside, start))
        panel = panel.with_weights(panel.weights * mask)
        return self._fit_once(panel, Points.from_panel(panel))

    def _refit_in_region(self, panel: Panel, points: Points, start: Combination) -> list[Combination]:
        """Refit inside the last fit's region, until a region recurs or its fit fails."""
        path, visited_masks = [start], set()
        while len(path) < (self.steps or MAX_REGION_STEPS):
            mask = self.region.compute_mask(panel, panel.compute_score(path[-1].coefficients))
            if self.steps is None and mask.tobytes() in visited_masks:
                break
            visited_masks.add(mask.tobytes())
            try:
                path.append(self._fit_inside(panel, points, mask, path[-1]))
            except FitError:
                break
        return path

    def compute_estimate(
        self, panel: Panel, combination: Combination
    ) -> tuple[Estimate, Callable[[], Floats]]:
        """Return the coefficients on a near-normal scale, and a function for their second-order deviations.

        A fit in a restricted region has no valid influence, and must be resampled.
        """
        points = Points.from_panel(panel)
        if self.method == "logistic" and not self.region.is_restricted:
            return fit_logistic(panel, points).estimate, lambda: np.zeros((0, panel.markers.shape[1]))
        sandwich = Sandwich(panel, points, combination.coefficients)
        return sandwich.compute_estimate(), sandwich.compute_second_order_deviations

    def compute_replicate(self, panel: Panel, weights: Floats) -> Estimate:
        """Refit with the row `weights`, and return the estimate of `compute_estimate`."""
        panel = panel.with_weights(weights)
        points = Points.from_panel(panel)
        if self.method == "logistic" and not self.region.is_restricted:
            return fit_logistic(panel, points).estimate
        return Sandwich(panel, points, self.fit_resample(panel, points).coefficients).compute_estimate()
