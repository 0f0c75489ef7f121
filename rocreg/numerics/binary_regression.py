"""Weighted quasi-binomial regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocreg.numerics.arrays import Floats, iterate_blocks
from rocreg.numerics.linear_algebra import compute_gram_matrix
from rocreg.numerics.links import Link
from rocreg.numerics.newton import NEWTON_TOLERANCE, maximise_concave, solve_newton_step


@dataclass(frozen=True)
class BinaryFit:
    """A regression of responses in [0, 1] on a scaled design (`ColumnScaling`), intercept first."""

    design: Floats
    response: Floats
    weights: Floats
    link: Link
    coefficients: Floats

    @cached_property
    def _linearization(self) -> tuple[Floats, Floats, Floats]:
        """The linear predictor (n,), the scores (n,), and `design` times the inverse information (n, p)."""
        eta = self.design @ self.coefficients
        score, curvature = self.link.compute_score(eta, self.response)
        bread = np.linalg.inv(compute_gram_matrix(self.design, self.weights * curvature))
        return eta, score, (bread @ self.design.T).T

    def compute_influence(self) -> Floats:
        """Return the derivatives (n, p) of the coefficients with respect to each row's weight."""
        _, score, by_score = self._linearization
        return by_score * score[:, None]

    def compute_response_influence(self) -> Floats:
        """Return the derivatives (n, p) of the coefficients with respect to each row's response."""
        eta, _, by_score = self._linearization
        return by_score * (self.weights * self.link.compute_score_difference(eta))[:, None]


def fit_binary_regression(
    design: Floats,
    response: Floats,
    weights: Floats,
    link: Link,
    start: Floats | None = None,
    tolerance: float = NEWTON_TOLERANCE,
) -> BinaryFit:
    """Regress `response` (n,) on `design` (n, p) with `weights` (n,), from the coefficients `start` (p,).

    Raises `SeparationError` if the binomial quasi-likelihood has no maximum.
    """
    proportions = weights / weights.sum()
    column_count = design.shape[1]

    def compute_derivatives(coefficients: Floats) -> tuple[Floats, Floats]:
        total_score, information = np.zeros(column_count), np.zeros((column_count, column_count))
        for rows in iterate_blocks(len(design), column_count, 1 << 16):
            score, curvature = link.compute_score(design[rows] @ coefficients, response[rows])
            total_score += (proportions[rows] * score) @ design[rows]
            information += compute_gram_matrix(design[rows], proportions[rows] * curvature)
        return solve_newton_step(information, total_score)

    if start is None:
        start = np.zeros(column_count)
        start[0] = link.forward(np.clip(proportions @ response, 0.01, 0.99))
    return BinaryFit(design, response, weights, link, maximise_concave(compute_derivatives, start, tolerance))
