"""Inverse-probability-of-verification weights, by logistic regression."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.numerics.newton import maximise_concave_batch

# On standardised coefficients. It keeps them finite if, as is usual, every positive result was verified.
_RIDGE_PENALTY = 1e-6
_MAX_LOG_ODDS = 700  # the exponential overflows at 710


@dataclass(frozen=True, eq=False)
class VerificationModel:
    """A `WeightModel` of whether each row `is_verified`."""

    rows: Ints
    is_verified: Bools
    matrix: Floats  # (p, m), standardised after the intercept

    def select_rows(self, mask: Bools) -> Self:
        """Return the model itself, since it does not need the analysis's variables."""
        return self

    @cached_property
    def unobserved_rows(self) -> Ints:
        return np.flatnonzero(~self.is_verified)

    def fit_weights(self, weights: Floats, start: Floats | None = None) -> VerificationFit:
        coefficients = maximise_concave_batch(
            lambda point: VerificationFit(self, weights, point).compute_derivatives(),
            np.zeros(len(self.matrix)) if start is None else start,
        )
        return VerificationFit(self, weights, coefficients)


class VerificationFit:
    """A `WeightFit`."""

    def __init__(self, model: VerificationModel, weights: Floats, coefficients: Floats) -> None:
        self.model, self.weights, self.coefficients = model, weights, coefficients
        self._log_odds = coefficients @ model.matrix
        odds = np.exp(self._log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS))
        self._complement = 1 / (1 + odds)
        self._probability = odds * self._complement

    @cached_property
    def log_weights(self) -> Floats:
        return -special.log_expit(self._log_odds)

    @cached_property
    def _residuals(self) -> Floats:
        return np.where(self.model.is_verified, self._complement, -self._probability)

    @cached_property
    def _information(self) -> Floats:
        matrix, variance = self.model.matrix, self.weights * self._probability * self._complement
        return (matrix * variance[..., None, :]) @ matrix.T + _RIDGE_PENALTY * np.eye(len(matrix))

    def compute_derivatives(self) -> tuple[Floats, Floats]:
        """Return the likelihood's score (..., p) and information (..., p, p)."""
        score = (self.weights * self._residuals) @ self.model.matrix.T
        return score - _RIDGE_PENALTY * self.coefficients, self._information

    def pull_back(self, gradient: Floats) -> Floats:
        matrix = self.model.matrix
        by_score = np.linalg.solve(self._information, matrix @ (gradient * -self._complement).T)
        return by_score.T @ matrix * self._residuals
