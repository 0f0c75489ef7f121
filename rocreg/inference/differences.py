"""Differences between a model's probabilities."""

from typing import NamedTuple, Self

import numpy as np

from rocreg.inference.covariance import EstimateWithCovariance
from rocreg.inference.intervals import (
    IntervalEstimate,
    LinkScaleInterval,
    WilsonInterval,
    compute_envelope,
    compute_zero_failure_errors,
    is_interior,
)
from rocreg.inference.inversion import IntervalFunction
from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.numerics.links import IDENTITY, PROBIT, Link

_ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)[:, None]


class Differences(NamedTuple):
    """Differences (m,) within +-`bound`. `p_value` tests zero, and equals the inverted interval's."""

    value: Floats
    std_error: Floats
    compute_interval: IntervalFunction
    p_value: Floats
    bound: float = 1.0


def compute_differences(
    probabilities: IntervalEstimate, first: Ints, second: Ints, factor: float = 1.0
) -> Differences:
    """Return `probabilities` at the indices `first` (m,) minus those at `second` (m,), times `factor`.

    The test is on the link's scale, since a Wald test has little power near 0 and 1, unless a probability is
    0 or 1.
    """
    estimates = probabilities.estimates
    link = probabilities.link if isinstance(probabilities, LinkScaleInterval) else PROBIT
    size = probabilities.size if isinstance(probabilities, WilsonInterval) else np.inf
    added_errors = compute_zero_failure_errors(estimates, size)
    identity, is_inside = np.eye(len(estimates.value)), is_interior(estimates.value)
    contrasts = identity[first] - identity[second]
    eta = link.forward(np.where(is_inside, estimates.value, 0.5))
    transformed = estimates.apply_delta_method(eta, np.diag(1 / link.density(eta)))
    ellipses: list[tuple[slice | Bools, _Ellipses]] = [
        (slice(None), _Ellipses.from_estimates(transformed, link, contrasts, second))
    ]
    is_inside &= added_errors == 0
    if (is_boundary := ~(is_inside[first] & is_inside[second])).any():
        inflated = estimates.add_variance(np.diag(added_errors))
        on_boundary = _Ellipses.from_estimates(
            inflated, IDENTITY, contrasts[is_boundary], second[is_boundary]
        )
        ellipses.append((is_boundary, on_boundary))
    differences, p_value = estimates.apply_linear_map(contrasts), np.empty(len(first))
    for pairs, each in ellipses:
        p_value[pairs] = each.deltas.p_value

    def compute_interval(alpha: Floats) -> Floats:
        limits = np.empty((2, len(first)))
        for pairs, each in ellipses:
            limits[:, pairs] = each.compute_range(alpha[pairs])
        return factor * np.array(compute_envelope(limits, (differences.value, differences.value)))

    return Differences(
        factor * differences.value, factor * differences.std_error, compute_interval, p_value, factor
    )


def combine_margins(first: Floats, second: Floats, correlation: float | Floats = 0.0) -> Floats:
    """Return the offsets (2, m) of the limits of differences, by Zou and Donner's (2008) method.

    `first` and `second` (2, m) are the distances from each of two estimates to its lower and upper limits.
    """
    opposite = second[::-1]
    return np.sqrt(np.maximum(first**2 + opposite**2 - 2 * correlation * first * opposite, 0)) * [[-1], [1]]


class _Ellipses(NamedTuple):
    """The confidence ellipses of m pairs on the scale of `link`, as each difference and second member."""

    deltas: EstimateWithCovariance
    second: Floats
    directions: Floats  # (angles, m): the second member's offset on the ellipse of one standard error
    link: Link

    @classmethod
    def from_estimates(cls, eta: EstimateWithCovariance, link: Link, contrasts: Floats, second: Ints) -> Self:
        deltas = eta.apply_linear_map(contrasts)
        covariance, error = np.einsum("ij,ij->i", contrasts, eta.covariance[second]), deltas.std_error
        parallel = np.divide(covariance, error, out=np.zeros(len(second)), where=error > 0)
        orthogonal = np.sqrt(np.maximum(eta.std_error[second] ** 2 - parallel**2, 0))
        return cls(deltas, eta.value[second], parallel * np.cos(_ANGLES) + orthogonal * np.sin(_ANGLES), link)

    def compute_range(self, alpha: Floats) -> Floats:
        """Return the range (2, m) of each difference of probabilities over its ellipse at `alpha` (m,)."""
        critical = self.deltas.compute_critical_value(alpha)
        base = self.second + critical * self.directions
        offset = self.deltas.value + np.cos(_ANGLES) * (critical * self.deltas.std_error)
        boundary = self.link.inverse(base + offset) - self.link.inverse(base)
        return np.array([boundary.min(axis=0), boundary.max(axis=0)])
