"""P-values by inversion of confidence intervals, so that a test cannot contradict its interval."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special
lazy from scipy.optimize.elementwise import find_root

from rocreg.numerics.arrays import Floats, Ints

# Maps two-sided levels (k,) to the lower and upper limits (k,). The intervals are nested.
type IntervalFunction = Callable[[Floats], Sequence[Floats] | Floats]

MIN_P_VALUE = 1e-100  # the square of its t quantile is finite at one degree of freedom
MAX_LEVEL = 1 - 1e-9  # at 1, the ratio of the normal and t quantiles is undefined
_DEVIATE_TOLERANCE = 1e-8


def invert_interval(
    compute_interval: IntervalFunction, value: Floats, null: float, min_p_value: float = MIN_P_VALUE
) -> Floats:
    """Return the two-sided p-values (k,): the levels at which the intervals of `value` (k,) reach `null`.

    A p-value is `min_p_value` if the interval of that level excludes `null`, and NaN if `value` is.
    """
    is_above = value > null

    def compute_distance(deviates: Floats, indices: Ints) -> Floats:
        """Return the distance from `null` to the nearer limit, which is negative inside the interval."""
        levels = np.clip(2 * special.ndtr(-deviates), min_p_value, MAX_LEVEL)
        alpha = np.full(len(value), levels[0])
        alpha[indices] = levels
        with np.errstate(over="ignore"):
            low, high = compute_interval(alpha)
        distance = np.where(is_above, low - null, null - high)[indices]
        return np.where(distance == 0, -1e-300, distance)  # a limit can equal `null` over a range of levels

    # Limits are nearly linear in the normal deviate, so the search takes few steps.
    bracket, tolerances = (0.0, -special.ndtri(min_p_value / 2)), {"xatol": _DEVIATE_TOLERANCE, "fatol": 0}
    root = find_root(compute_distance, bracket, args=(np.arange(len(value)),), tolerances=tolerances)
    left, right = root.f_bracket
    conditions = [root.success, left < 0, right > 0]
    return np.select(conditions, [2 * special.ndtr(-root.x), 1.0, min_p_value], np.nan)
