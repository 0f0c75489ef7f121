"""The keywords `null` and `alternative`: one-sided intervals, and the p-values that agree with them."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, Self, get_args

import numpy as np

from rocreg.data.options import check_alpha, check_choice
from rocreg.errors import InputError, format_value
from rocreg.inference.inversion import MAX_LEVEL, MIN_P_VALUE, IntervalFunction, invert_interval
from rocreg.numerics.arrays import Floats

Alternative = Literal["two-sided", "greater", "less"]
type Bounds = tuple[float, float]  # of the values that a quantity can take


@dataclass(frozen=True)
class Hypothesis:
    """The value `null` of each estimated quantity, or None for no test, and the side of the `alternative`."""

    null: float | None = None
    alternative: str = "two-sided"

    def __post_init__(self) -> None:
        check_choice("alternative", self.alternative, get_args(Alternative))
        if self.null is not None and (isinstance(self.null, bool) or not isinstance(self.null, Real)):
            raise InputError(f"null must be one number, not {format_value(self.null)}.")

    def check_null(self, bounds: Bounds) -> None:
        """Raise InputError unless `null` is None or strictly inside `bounds`."""
        if self.null is not None and not bounds[0] < self.null < bounds[1]:
            raise InputError(
                f"null must be strictly between {bounds[0]:g} and {bounds[1]:g}, on the scale of the "
                f"estimate, not {format_value(self.null)}."
            )

    def normalize_null(self, intercept: float, slope: float) -> Self:
        """Return the hypothesis about a probability p, given this one about `intercept + slope * p`."""
        self.check_null((max(intercept, 0), intercept + slope))
        return self if self.null is None else replace(self, null=(self.null - intercept) / slope)

    def compute_two_sided_level(self, alpha: float) -> float:
        """Return the level of the two-sided interval that shares a limit with this one at `alpha`."""
        check_alpha(alpha)
        return alpha if self.alternative == "two-sided" else min(2 * alpha, MAX_LEVEL)

    def open_limits(self, low: Floats, high: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
        """Replace `high` (k,) under "greater", or `low` (k,) under "less", by that end of `bounds`."""
        if self.alternative == "greater":
            return low, np.where(np.isnan(high), np.nan, bounds[1])
        if self.alternative == "less":
            return np.where(np.isnan(low), np.nan, bounds[0]), high
        return low, high

    def compute_p_values(
        self, value: Floats, compute_interval: IntervalFunction, min_p_value: float = MIN_P_VALUE
    ) -> Floats:
        """Return the p-values (k,) of `null`, by inverting the two-sided intervals of `value` (k,)."""
        assert self.null is not None
        return self.convert_p_values(value, invert_interval(compute_interval, value, self.null, min_p_value))

    def convert_p_values(self, value: Floats, two_sided: Floats) -> Floats:
        """Return the p-values (k,) of this alternative, given the `two_sided` ones of `value` (k,)."""
        if self.alternative == "two-sided":
            return two_sided
        is_supported = (value > (self.null or 0)) == (self.alternative == "greater")
        return np.where(is_supported, two_sided / 2, 1 - two_sided / 2)


NO_HYPOTHESIS = Hypothesis()
