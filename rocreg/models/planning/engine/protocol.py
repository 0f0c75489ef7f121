"""What the search for a sample size needs to know of an analysis."""

from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from rocreg.numerics.arrays import Floats

STUDY_COUNT = 1597  # a Fibonacci number, as the lattice in `studies` requires
MIN_GROUP_SIZE = 10  # independent subjects; in smaller groups the type I error can far exceed alpha


class Goal(NamedTuple):
    """Success is an interval that excludes `null` on the side `alternative`, or is at most `width` wide."""

    level: float  # two-sided
    alternative: str = "two-sided"
    null: float | None = None
    width: float | None = None

    def select_margins(self, above: Floats, below: Floats) -> Floats:
        """Return the margins for `alternative`, given those for "greater" (`above`) and "less" (`below`)."""
        if self.alternative == "two-sided":
            return np.maximum(above, below)
        return above if self.alternative == "greater" else below

    def compute_margins(self, low: Floats, high: Floats) -> Floats:
        """Return how far the intervals from `low` to `high` (k,) exceed the goal; negative for a failure."""
        if self.width is not None:
            return self.width - (high - low)
        assert self.null is not None
        return self.select_margins(low - self.null, self.null - high)


class Sizes(NamedTuple):
    """The numbers of independent cases and controls, and the design's bound on degrees of freedom."""

    cases: int
    controls: int
    max_df: float = np.inf


class Outcomes(NamedTuple):
    """The results (STUDY_COUNT,) of equally likely studies of one size."""

    margins: Floats  # positive for a success; their quantiles are nearly linear in 1 / sqrt(size)
    errors: Floats  # of the estimates; their expectation is zero, so they serve as a control variate


class Analysis(Protocol):
    """An estimator and its default interval, in a binormal population."""

    label: ClassVar[str]  # of the estimand, for messages
    is_difference: ClassVar[bool]  # else the estimand is a probability
    min_group_size: ClassVar[int]  # from which the test holds its level

    @property
    def estimand(self) -> float: ...

    def compute_variance(self, case_count: float, control_count: float) -> float:
        """Return the expected squared standard error with `case_count` cases and `control_count` controls."""

    def compute_outcomes(self, sizes: Sizes, goal: Goal) -> Outcomes:
        """Return the outcomes for `goal` of studies with `sizes`."""
