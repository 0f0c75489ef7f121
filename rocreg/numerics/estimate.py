"""The result of every estimator: a value, and each row's influence on it."""

from collections.abc import Callable
from dataclasses import dataclass

from rocreg.numerics.arrays import Floats
from rocreg.numerics.lazy_matrix import Matrix


@dataclass(frozen=True)
class Estimate:
    """A vector of k estimates from n weighted rows, cases first.

    `influence()` is the n x k derivative of `value` with respect to each row's weight. It is a function
    because bootstrap replicates never need it. `leverage()`, for estimates that come from regressions,
    is each row's leverage per unit of weight; inference uses it for its small-sample correction.
    """

    value: Floats
    influence: Callable[[], Floats]
    leverage: Callable[[], Floats] | None = None


@dataclass(frozen=True)
class LazyInfluence:
    """An `Estimate.influence` whose rows a variance can sum in blocks, without storing them."""

    build_matrix: Callable[[], Matrix]

    def __call__(self) -> Floats:
        return self.build_matrix()[:]


# Sampling weights, counts and bootstrap replicates all reach an engine as row weights.
Statistic = Callable[[Floats], Estimate]
