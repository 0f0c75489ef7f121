"""The sampling distribution of the score interval for a sensitivity at a false-positive rate."""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special
lazy from scipy.optimize.elementwise import find_root

from rocreg.inference.covariance import MAX_DF
from rocreg.inference.intervals import BOUNDARY_TOLERANCE, compute_binomial_quantile
from rocreg.models.planning.engine.protocol import MIN_GROUP_SIZE, STUDY_COUNT, Goal, Outcomes, Sizes
from rocreg.numerics.arrays import Floats, Ints

_DEVIATES = np.linspace(-8, 8, 321)
_RANK_STEP = 0.6  # of the trapezoidal rule, in standard deviations of the number of false positives
_MIN_RANK_PROBABILITY = 1e-3


class _Curves(NamedTuple):
    """Simulated sensitivities (STUDY_COUNT, r) at the r ranks of controls over which `ScoreBand` averages."""

    ordinates: Floats
    weights: Floats  # (r,)
    errors: Floats  # as in `Outcomes`


@dataclass(frozen=True)
class Sensitivity:
    """The interval of `roc().roc(fpr)`. Cases have `sd_ratio` times the controls' standard deviation."""

    estimand: float
    fpr: float
    sd_ratio: float = 1.0
    label: ClassVar = "sensitivity"
    is_difference: ClassVar = False
    min_group_size: ClassVar = MIN_GROUP_SIZE

    @property
    def slope(self) -> float:
        """The slope of the ROC curve at `fpr`."""
        return np.exp((special.ndtri(self.fpr) ** 2 - special.ndtri(self.estimand) ** 2) / 2) / self.sd_ratio

    def compute_tpr(self, fpr: Floats) -> Floats:
        """Return the population's sensitivity at each `fpr`."""
        shift = (special.ndtri(fpr) - special.ndtri(self.fpr)) / self.sd_ratio
        return special.ndtr(special.ndtri(self.estimand) + shift)

    def compute_variance(self, case_count: float, control_count: float) -> float:
        tpr, fpr = self.estimand, self.fpr
        return tpr * (1 - tpr) / case_count + self.slope**2 * fpr * (1 - fpr) / control_count

    def compute_outcomes(self, sizes: Sizes, goal: Goal) -> Outcomes:
        critical = -special.ndtri(goal.level / 2)
        reduction = (critical / special.stdtrit(min(sizes.max_df, MAX_DF), goal.level / 2)) ** 2
        curves = _simulate_curves(self, sizes.cases, sizes.controls, round(reduction, 6))
        ordinates, size = curves.ordinates, reduction * sizes.cases
        if goal.null is not None:
            # One evaluation of the score test replaces the search for its limits.
            statistic = _compute_statistic(ordinates, curves.weights, np.array(goal.null), size)
            margins = goal.select_margins(statistic - critical, -statistic - critical)
            return Outcomes(margins / np.sqrt(sizes.cases), curves.errors)
        low, complement = (
            _find_lower_limits(y, curves.weights, size, critical) for y in (ordinates, 1 - ordinates)
        )
        return Outcomes(goal.compute_margins(low, 1 - complement), curves.errors)


def _compute_statistic(ordinates: Floats, weights: Floats, null: Floats, size: float) -> Floats:
    """Return the normal deviate (k,) of the mean p-value of `ordinates` (k, r) in `size` cases at `null`."""
    null = null[..., None]
    p_value = special.ndtr((null - ordinates) * np.sqrt(size / (null * (1 - null)))) @ weights
    return -special.ndtri(p_value.clip(1e-15, 1 - 1e-15))


def _find_lower_limits(ordinates: Floats, weights: Floats, size: float, critical: float) -> Floats:
    """Return the proportions (k,) at which `_compute_statistic` equals `critical`; 0 if it is always less."""

    def compute_excess(null: Floats, indices: Ints) -> Floats:
        return _compute_statistic(ordinates[indices], weights, null, size) - critical

    bracket = (
        BOUNDARY_TOLERANCE,
        np.maximum(ordinates.max(axis=1) - BOUNDARY_TOLERANCE, 2 * BOUNDARY_TOLERANCE),
    )
    root = find_root(compute_excess, bracket, args=(np.arange(len(ordinates)),), tolerances={"fatol": 1e-3})
    return np.where(root.success, root.x, 0)


@lru_cache(maxsize=32)
def _simulate_curves(analysis: Sensitivity, case_count: int, control_count: int, reduction: float) -> _Curves:
    """Draw the controls' order statistics and the case counts between them, at a cost independent of size.

    `reduction` multiplies `control_count` in the distribution of the number of false positives.
    """
    fpr, rng = analysis.fpr, np.random.default_rng(0)
    counts = control_count * compute_binomial_quantile(np.array(fpr), _DEVIATES, reduction * control_count)
    step = max(round(_RANK_STEP * np.sqrt(control_count * fpr * (1 - fpr) / reduction)), 1)
    # The threshold that admits k false positives is the control of rank k + 1; rank 0 admits no case.
    ranks = np.arange(max(int(counts[0]), 0), min(counts[-1], control_count) + 2, step)
    lower, upper = np.interp([ranks - 1, ranks], counts, _DEVIATES)
    weights = special.ndtr(np.where(ranks > control_count, np.inf, upper)) - special.ndtr(
        np.where(ranks, lower, -np.inf)
    )
    is_kept = weights > _MIN_RANK_PROBABILITY * weights.sum()
    ranks, weights = ranks[is_kept], weights[is_kept] / weights[is_kept].sum()

    gaps = np.diff(ranks, prepend=0, append=control_count + 1)
    totals = rng.standard_gamma(gaps, (STUDY_COUNT, len(gaps))).cumsum(axis=1)
    true_fpr = totals[:, :-1] / totals[:, -1:]
    true_tpr = analysis.compute_tpr(true_fpr)
    masses = np.maximum(np.diff(true_tpr, prepend=0, append=1), 0)
    ordinates = rng.multinomial(case_count, masses).cumsum(axis=1)[:, :-1] / case_count
    errors = ordinates - true_tpr + analysis.slope * (true_fpr - ranks / (control_count + 1))
    return _Curves(ordinates, weights, errors @ weights)
