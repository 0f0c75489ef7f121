"""Monotone maps between the marker and the scale of the regressions.

Each takes and returns a marker that is oriented so that higher values indicate disease.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Floats, sum_by_group
from rocreg.numerics.links import compute_normal_density
from rocreg.numerics.normal_scores import NormalScores


class Transformation(Protocol):
    def transform_marker(self, marker: Floats) -> Floats: ...

    def invert_values(self, values: Floats) -> Floats: ...

    def invert_std_error(self, values: Floats, std_error: Floats) -> Floats:
        """Return the standard error of `invert_values(values)`, given that of `values`."""


@dataclass(frozen=True)
class IdentityTransformation:
    def transform_marker(self, marker: Floats) -> Floats:
        return marker

    def invert_values(self, values: Floats) -> Floats:
        return values

    def invert_std_error(self, values: Floats, std_error: Floats) -> Floats:
        return std_error


@dataclass(frozen=True)
class ScoreTransformation:
    """The marker's normal scores."""

    scores: NormalScores

    def transform_marker(self, marker: Floats) -> Floats:
        return self.scores.compute_scores(marker)

    def invert_values(self, values: Floats) -> Floats:
        return self.scores.compute_marker(values)

    def invert_std_error(self, values: Floats, std_error: Floats) -> Floats:
        """Sample quantiles are not smooth, so the slope is a secant over two standard errors each way."""
        return (self.invert_values(values + 2 * std_error) - self.invert_values(values - 2 * std_error)) / 4

    def compute_intervals(self, marker: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """Return each row's interval of scores. An unbounded one is made symmetric about its `scores`."""
        lower, upper = self.scores.compute_intervals(marker)
        return (
            np.where(np.isinf(lower), 2 * scores - upper, lower),
            np.where(np.isinf(upper), 2 * scores - lower, upper),
        )

    def pull_back_scores(self, marker: Floats, weights: Floats, by_scores: Floats) -> Floats:
        """Return each row's influence (n, k) through the scores, given derivatives `by_scores` (n, k).

        The scores must be those of `marker` (n,) and `weights` (n,), without rescaling.
        """
        index, scores, (lower, upper) = self.scores.find_index(marker), self.scores.scores, self.scores.limits
        masses = np.bincount(index, weights) / weights.sum()
        # A score's derivatives in the cumulative proportions below its value, and at or below it.
        slopes = np.tile(0.5 / compute_normal_density(scores), (2, 1))
        is_interval = (lower < upper) & (masses > 1e-6)
        np.divide([scores - lower, upper - scores], masses, out=slopes, where=is_interval)
        by_levels = sum_by_group(index, by_scores, len(scores))
        by_boundaries = by_levels[1:] * slopes[0, 1:, None] + by_levels[:-1] * slopes[1, :-1, None]
        by_masses = np.pad(-by_boundaries.cumsum(axis=0), ((1, 0), (0, 0)))
        return (by_masses - masses @ by_masses)[index] / weights.sum()


@dataclass(frozen=True)
class BoxCox:
    """`centre * (1 + ((y / centre)^power - 1) / power)`, which has value y and slope 1 at y = centre.

    Coefficients on this scale hardly depend on the power. The oriented marker is `sign * y`.
    """

    centre: float  # the geometric mean
    log_sd: float  # the standard deviation of log(y); power * log_sd is of order one
    sign: int
    power: float = 0.0

    @classmethod
    def from_sample(cls, marker: Floats, weights: Floats, sign: int) -> Self:
        logs = np.log(sign * marker)
        mean = np.average(logs, weights=weights)
        return cls(np.exp(mean), np.sqrt(np.average((logs - mean) ** 2, weights=weights)), sign)

    def transform_marker(self, marker: Floats) -> Floats:
        return self._transform_at(marker, self.power)

    def _transform_at(self, marker: Floats, power: float) -> Floats:
        return self.sign * self.centre * (1 + special.boxcox(self.sign * marker / self.centre, power))

    def invert_values(self, values: Floats) -> Floats:
        """Values outside the transformation's range give zero or infinity."""
        ratio = special.inv_boxcox(self.sign * values / self.centre - 1, self.power)
        return self.sign * self.centre * np.where(np.isnan(ratio), 0.0 if self.power > 0 else np.inf, ratio)

    def invert_std_error(self, values: Floats, std_error: Floats) -> Floats:
        return std_error * np.exp(-self.compute_log_jacobian(self.invert_values(values)))

    def compute_log_jacobian(self, marker: Floats) -> Floats:
        return (self.power - 1) * np.log(self.sign * marker / self.centre)

    def compute_power_derivative(self, marker: Floats) -> Floats:
        """Return the derivative of `transform_marker(marker)` in the power."""
        step = 1e-5 / self.log_sd
        below, above = (self._transform_at(marker, self.power + shift) for shift in (-step, step))
        return (above - below) / (2 * step)
