"""Power as a function of the number of cases, and its inverse."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from rocreg.models.planning.engine.protocol import MIN_GROUP_SIZE, STUDY_COUNT, Analysis, Goal, Sizes
from rocreg.numerics.arrays import Floats
from rocreg.numerics.links import PROBIT

# The effective sizes of the smaller group at which studies are evaluated: 10, 11, 16, 23, 32, ...
_KNOTS = np.r_[MIN_GROUP_SIZE, np.round(2 ** np.arange(3.5, 24.5, 0.5))]
_LEVELS = (np.arange(STUDY_COUNT) + 0.5) / STUDY_COUNT


@dataclass(frozen=True)
class PowerCurve:
    """The probability that `analysis` reaches `goal`, with `ratio` controls for each case.

    The quantiles of the studies' margins are interpolated between `_KNOTS`, linearly in 1 / sqrt(size). So a
    sample size needs about three evaluations, and `compute_power` is its exact inverse.
    """

    analysis: Analysis
    goal: Goal
    ratio: float
    design_effect: float = 1.0
    df_per_case: float = np.inf
    _quantiles: dict[int, Floats] = field(default_factory=dict, init=False, repr=False)

    @property
    def _size_per_case(self) -> float:
        """The effective size of the smaller group, for each case."""
        return min(self.ratio, 1) / self.design_effect

    @property
    def min_case_count(self) -> int:
        """The number of cases at which each group's actual and effective sizes reach `min_group_size`."""
        size = self.analysis.min_group_size * max(self.design_effect, 1)
        return math.ceil(round(size / min(self.ratio, 1), 6))

    def compute_power(self, case_count: int) -> float:
        """Return the power with `case_count` cases, which is at least `min_case_count`."""
        size = case_count * self._size_per_case
        index = _find_interval(size)
        start, end = _KNOTS[index : index + 2] ** -0.5
        fraction = (size**-0.5 - start) / (end - start)
        quantiles = (1 - fraction) * self._get_quantiles(index) + fraction * self._get_quantiles(index + 1)
        return 1 - float(np.interp(0, quantiles, _LEVELS))

    def find_case_count(self, power: float) -> int | None:
        """Return the smallest number of cases from which the power stays at `power`; None past the knots.

        Power is not monotone in small studies, because separated samples become rarer. So the search ascends
        until the failure probability is half of `1 - power`, and then descends to the last crossing.
        """

        def compute_margin(index: int, failure_probability: float = 1 - power) -> float:
            return float(np.interp(failure_probability, _LEVELS, self._get_quantiles(index)))

        first = _find_interval(self.min_case_count * self._size_per_case)
        index = max(_find_interval(self._approximate_size(power)), first)
        while index < len(_KNOTS) - 2 and compute_margin(index + 1, (1 - power) / 2) <= 0:
            index += 1
        if compute_margin(index + 1) <= 0:
            return None
        while index > first and compute_margin(index) > 0:
            index -= 1
        left, right = compute_margin(index), compute_margin(index + 1)
        start, end = _KNOTS[index : index + 2] ** -0.5
        root = start if left > 0 else start + (end - start) * left / (left - right)
        return max(math.ceil(round(root**-2 / self._size_per_case, 6)), self.min_case_count)

    def _approximate_size(self, power: float) -> float:
        """Return the smaller group's size for a Wald interval to have `power`, as a starting value."""
        goal, size = self.goal, 100 / min(self.ratio, 1)
        unit_variance = 100 * self.analysis.compute_variance(size, size * self.ratio)
        critical = -special.ndtri(goal.level / 2)
        if goal.width is not None:
            return unit_variance * (2 * critical / goal.width) ** 2
        assert goal.null is not None
        estimand = self.analysis.estimand
        effect = estimand - goal.null
        if not self.analysis.is_difference:
            eta = PROBIT.forward(np.array([estimand, goal.null]))
            effect = (eta[0] - eta[1]) * PROBIT.density(eta)[0]
        return unit_variance * ((critical + special.ndtri(power)) / effect) ** 2

    def _get_quantiles(self, index: int) -> Floats:
        """Return the sorted margins (STUDY_COUNT,) at the knot `index`, which are computed once."""
        if index not in self._quantiles:
            cases = _KNOTS[index] / min(self.ratio, 1)
            max_df = max(self.df_per_case * cases * self.design_effect, 1)
            sizes = Sizes(round(cases), round(cases * self.ratio), max_df)
            margins, errors = self.analysis.compute_outcomes(sizes, self.goal)
            centred = errors - errors.mean()
            slope = margins @ centred / max(centred @ centred, 1e-300)
            self._quantiles[index] = np.sort(margins - slope * errors.mean())
        return self._quantiles[index]


def _find_interval(size: float) -> int:
    """Return the index of the last knot at or below `size`, limited to the knots that start an interval."""
    return min(max(int(_KNOTS.searchsorted(size, "right")) - 1, 0), len(_KNOTS) - 2)
