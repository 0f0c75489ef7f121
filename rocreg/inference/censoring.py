"""Inverse-probability-of-censoring weights at a horizon, by Kaplan-Meier's estimator or a Cox model.

The model is Prentice and Gloeckler's: a subject at risk at censoring time k stays uncensored with probability
exp(-risk * a_k), and the likelihood is maximised in every a_k. So tied times are exact, and without
covariates the estimate is Kaplan-Meier's.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
from scipy import special

from rocreg.errors import FitError
from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.numerics.newton import maximise_concave_batch

# Event types, in their order at a tied time.
EVENT, COMPETING_EVENT, CENSORED = range(3)

# On standardised coefficients. It keeps them finite if, for example, a level has no censored subject.
_RIDGE_PENALTY = 1e-3
_MAX_LINEAR_PREDICTOR = 100
_MAX_BASELINE_STEPS, _BASELINE_TOLERANCE = 100, 1e-9
_TINY = 1e-100


@dataclass(frozen=True, eq=False)
class CensoringModel:
    """A `WeightModel` of the censorings before `horizon`, on rows sorted by `time` and then `event_type`."""

    rows: Ints
    time: Floats
    event_type: Ints
    matrix: Floats  # (p, m), standardised; with p = 0 the model is Kaplan-Meier's
    horizon: float

    def select_rows(self, mask: Bools) -> Self:
        rows, time, event_type = self.rows[mask], self.time[mask], self.event_type[mask]
        return replace(self, rows=rows, time=time, event_type=event_type, matrix=self.matrix[:, mask])

    @cached_property
    def unobserved_rows(self) -> Ints:
        """The indices of the rows censored before the horizon."""
        return np.flatnonzero(self.event_type[: self.time.searchsorted(self.horizon)] == CENSORED)

    @cached_property
    def censoring_index(self) -> Ints:
        """The index of each unobserved row's time among the distinct censoring times."""
        return np.cumsum(np.diff(self.time[self.unobserved_rows], prepend=-np.inf) > 0) - 1

    @cached_property
    def _survivor_starts(self) -> Ints:
        """The index of the first row that remains uncensored after each censoring time."""
        starts = self.unobserved_rows[np.diff(self.censoring_index, append=-1) != 0] + 1
        if len(self.rows) in starts[-1:]:
            raise FitError("No subject is followed to the horizon. Give an earlier one.")
        return starts

    @cached_property
    def _run_lengths(self) -> Ints:
        return np.diff(self._survivor_starts, prepend=0, append=len(self.rows))

    def sum_censored(self, values: Floats) -> Floats:
        """Return the sums (..., times) of `values` (..., unobserved rows) at each censoring time."""
        shape = *values.shape[:-1], len(self._survivor_starts)
        cell = self.censoring_index + shape[-1] * np.arange(prod(shape[:-1]))[:, None]
        return np.bincount(cell.ravel(), values.ravel()).astype(float, copy=False).reshape(shape)

    def sum_survivors(self, values: Floats) -> Floats:
        """Return the sums (..., times) of `values` (..., m) over the survivors of each censoring time."""
        sums = np.add.reduceat(values, self._survivor_starts, axis=-1)
        return sums[..., ::-1].cumsum(axis=-1)[..., ::-1]

    def sum_survived_times(self, values: Floats) -> Floats:
        """Return the sums (..., m) of `values` (..., times) over the times that each row survives."""
        sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
        values.cumsum(axis=-1, out=sums[..., 1:])
        return sums.repeat(self._run_lengths, axis=-1)

    def fit_weights(self, weights: Floats, start: Floats | None = None) -> CensoringFit:
        coefficients = np.zeros(len(self.matrix)) if start is None else start
        if coefficients.size:
            coefficients = maximise_concave_batch(
                lambda point: CensoringFit(self, weights, point).compute_derivatives(), coefficients
            )
        return CensoringFit(self, weights, coefficients)


class CensoringFit:
    """A `WeightFit`. A row stays uncensored with probability exp(-`risk` * `cumulative_hazard`).

    The cumulative hazard is that just before the row's own time, or the horizon. The baseline is the one that
    maximises the likelihood at the given coefficients. `weights` and `coefficients` may have a leading axis
    of replicates, except for the pullbacks.
    """

    def __init__(self, model: CensoringModel, weights: Floats, coefficients: Floats) -> None:
        self.model, self.weights, self.coefficients = model, weights, coefficients
        self.risk = np.exp((coefficients @ model.matrix).clip(-_MAX_LINEAR_PREDICTOR, _MAX_LINEAR_PREDICTOR))
        self._censored_weights, censored_risk = (
            weights.take(model.unobserved_rows, axis=-1),
            self.risk.take(model.unobserved_rows, axis=-1),
        )
        # A bootstrap replicate can give a time no censored subject, or no survivor.
        survivor_risk = np.maximum(model.sum_survivors(weights * self.risk), _TINY)
        total_risk = np.maximum(model.sum_censored(self._censored_weights * censored_risk), _TINY**2)
        # This is the maximum wherever the subjects censored at one time have the same risk.
        self._hazard = (
            np.log1p(total_risk / survivor_risk) / total_risk * model.sum_censored(self._censored_weights)
        )
        for _ in range(_MAX_BASELINE_STEPS):
            intensity, expected = (
                censored_risk * self._hazard.take(model.censoring_index, axis=-1),
                self._hazard * survivor_risk,
            )
            # The derivative of a censored row's log-likelihood in its linear predictor, and minus the second.
            self._score = 1 / special.exprel(intensity)
            self._curvature = self._score * (self._score + intensity - 1)
            self._baseline_information = np.maximum(
                model.sum_censored(self._censored_weights * self._curvature) + expected, _TINY
            )
            step = (
                model.sum_censored(self._censored_weights * self._score) - expected
            ) / self._baseline_information
            if not np.abs(step).max(initial=0) > _BASELINE_TOLERANCE:
                break
            self._hazard = self._hazard * np.exp(step.clip(-1, 1))
        self.cumulative_hazard = model.sum_survived_times(self._hazard)

    @cached_property
    def log_weights(self) -> Floats:
        log_weights = self.risk * self.cumulative_hazard
        unobserved = self.model.unobserved_rows
        log_weights[..., unobserved] = self.risk[..., unobserved] * self.cumulative_hazard[..., -1:]
        return log_weights

    @cached_property
    def _censored_matrix(self) -> Floats:
        return self.model.matrix[:, self.model.unobserved_rows]

    @cached_property
    def _means(self) -> Floats:
        """Minus the derivatives (..., p, times) of the log baseline hazard in the coefficients."""
        model, weighted_risk = self.model, self.weights * self.risk
        sums = model.sum_survivors(model.matrix * weighted_risk[..., None, :]) * self._hazard[..., None, :]
        sums += model.sum_censored(self._weighted_curvature)
        return sums / self._baseline_information[..., None, :]

    @cached_property
    def _weighted_curvature(self) -> Floats:
        return self._censored_matrix * (self._censored_weights * self._curvature)[..., None, :]

    @cached_property
    def _exposure(self) -> Floats:
        return self.model.matrix * (self.weights * self.risk * self.cumulative_hazard)[..., None, :]

    @cached_property
    def _information(self) -> Floats:
        censored, means = self._censored_matrix, self._means
        information = self._exposure @ self.model.matrix.T + self._weighted_curvature @ censored.T
        information -= (means * self._baseline_information[..., None, :]) @ means.mT
        return information + _RIDGE_PENALTY * np.eye(len(censored))

    def compute_derivatives(self) -> tuple[Floats, Floats]:
        """Return the profile likelihood's score (..., p) and information (..., p, p)."""
        score = (self._censored_weights * self._score) @ self._censored_matrix.T - self._exposure.sum(axis=-1)
        return score - _RIDGE_PENALTY * self.coefficients, self._information

    @cached_property
    def _score_residuals(self) -> Floats:
        model, means = self.model, self._means
        residuals = model.sum_survived_times(means * self._hazard) - model.matrix * self.cumulative_hazard
        residuals *= self.risk
        residuals[:, model.unobserved_rows] += (
            self._censored_matrix - means[:, model.censoring_index]
        ) * self._score
        return residuals

    def pull_back(self, gradient: Floats) -> Floats:
        by_hazard = gradient * self.risk
        return self.pull_back_hazards(by_hazard, by_hazard * self.cumulative_hazard)

    def pull_back_hazards(self, by_hazard: Floats, by_log_risk: Floats) -> Floats:
        """Return the rows' influence (k, m) from gradients (k, m) in `cumulative_hazard` and log `risk`."""
        model = self.model
        by_log_baseline = model.sum_survivors(by_hazard) * self._hazard
        by_baseline_score = by_log_baseline / self._baseline_information
        influence = model.sum_survived_times(by_baseline_score * -self._hazard)
        if len(self.coefficients):
            influence *= self.risk
            gradient = by_log_risk @ model.matrix.T - by_log_baseline @ self._means.T
            influence += np.linalg.solve(self._information, gradient.T).T @ self._score_residuals
        influence[:, model.unobserved_rows] += by_baseline_score[:, model.censoring_index] * self._score
        return influence
