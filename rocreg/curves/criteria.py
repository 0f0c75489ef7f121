"""The criteria for a best threshold, and the searches for their maxima, on arrays only."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import PROPORTION_TOLERANCE


class Objective(Protocol):
    """An index of a rule's true- and false-positive rates, which the best threshold maximises."""

    @property
    def description(self) -> str:
        """Completes "The cut-off ..."."""

    @property
    def curvature(self) -> float:
        """The second derivative of the index in either rate. The mixed derivative is zero."""

    def compute_index(self, tpr: Floats, fpr: Floats) -> Floats: ...

    def compute_gradient(self, tpr: Floats, fpr: Floats) -> tuple[Floats, Floats]:
        """Return the derivatives of the index in `tpr` and in `fpr`."""

    def compute_gain(self, tpr: Floats, fpr: Floats) -> Floats:
        """Return the improvement on a rule that ignores the marker: 0 for none, 1 for a perfect rule."""
        return tpr - fpr

    def find_best_vertex(self, tpr: Floats, fpr: Floats) -> Ints:
        """Return the argmax along axis 0 of an empirical curve's rates, which start at (0, 0).

        Among equals it has the fewest false positives. It is 0 only if that vertex is strictly the best.
        """
        index = self.compute_index(tpr, fpr)
        maximum = index[1:].max(axis=0)
        vertex = 1 + np.argmax(index[1:] >= maximum - PROPORTION_TOLERANCE, axis=0)
        return np.where(index[0] > maximum + PROPORTION_TOLERANCE, 0, vertex)


@dataclass(frozen=True)
class WeightedYouden(Objective):
    """`tpr - slope * fpr`, which falls linearly with the expected cost. A smooth curve has `slope` there."""

    slope: float = 1.0
    description: str = "by Youden's index"
    curvature = 0.0

    @classmethod
    def from_costs(cls, cost_ratio: float, prevalence: float) -> Self:
        """`cost_ratio` is the cost of a false negative over that of a false positive."""
        return cls((1 - prevalence) / (cost_ratio * prevalence), "of least expected cost")

    def compute_index(self, tpr: Floats, fpr: Floats) -> Floats:
        return tpr - self.slope * fpr

    def compute_gradient(self, tpr: Floats, fpr: Floats) -> tuple[Floats, Floats]:
        return np.ones_like(tpr), np.full_like(fpr, -self.slope)

    def compute_gain(self, tpr: Floats, fpr: Floats) -> Floats:
        return (self.compute_index(tpr, fpr) - max(0, 1 - self.slope)) / min(1, self.slope)


@dataclass(frozen=True)
class CornerDistance(Objective):
    """Minus the squared distance to the corner where `tpr` is 1 and `fpr` is 0."""

    description = "closest to the corner"
    curvature = -2.0

    def compute_index(self, tpr: Floats, fpr: Floats) -> Floats:
        return -((1 - tpr) ** 2 + fpr**2)

    def compute_gradient(self, tpr: Floats, fpr: Floats) -> tuple[Floats, Floats]:
        return 2 * (1 - tpr), -2 * fpr


YOUDEN = WeightedYouden()
FIXED_OBJECTIVES: dict[str, Objective] = {"youden": YOUDEN, "closest": CornerDistance()}


def maximize_smooth_index(
    compute_index: Callable[[Floats], Floats],
    low: Floats,
    high: Floats,
    point_counts: Iterable[int],
    *,
    tolerance: float = 0.0,
    is_bounded: bool = False,
) -> Floats:
    """Return each curve's argmax (m,) of `compute_index`, which maps a grid (points, m) to its indices.

    The first grid spans `low` (m,) to `high` (m,), and each later one the neighbours of the last maximum,
    inside the last grid if `is_bounded`. Points within `tolerance` of the maximum are averaged.
    """
    for point_count in point_counts:
        grid = np.linspace(low, high, point_count)
        index = compute_index(grid)
        is_maximum = index >= index.max(axis=0) - tolerance
        best, step = (grid * is_maximum).sum(axis=0) / is_maximum.sum(axis=0), grid[1] - grid[0]
        neighbours = np.array([best - step, best + step])
        low, high = neighbours.clip(low, high) if is_bounded else neighbours
    return best
