"""Binormal populations, and the large-sample moments of DeLong's estimate and variance in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Floats

# The trapezoidal rule for a standard normal variable, and the midpoint rule for its cumulative integrals.
_NODES = np.linspace(-6, 6, 49)
_WEIGHTS = special.softmax(-(_NODES**2) / 2)
_EDGES = np.linspace(-6, 6, 241)
_MIDPOINTS, _MASSES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(special.ndtr(_EDGES))


class Moments(NamedTuple):
    """Cumulants of an estimate and of its estimated variance."""

    variance: float
    third_cumulant: float
    expected_variance: float  # the mean of the estimated variance
    covariance: float  # of the estimate and the estimated variance
    variance_of_variance: float
    fourth_power_sum: float  # of the subjects' deviations, for Satterthwaite's degrees of freedom

    def subtract_independent(self, other: Moments) -> Moments:
        """Return the moments of this estimate minus that of `other`, which is from an independent sample."""
        return Moments(*(np.array(self) + np.array(other) * [1, -1, 1, -1, 1, 1]))


@dataclass(frozen=True)
class BinormalPopulation:
    """One marker, or two with a within-group `correlation`. The estimand is the AUC, or first minus second.

    Controls are standard normal, and cases have the standard deviation `sd_ratio`.
    """

    aucs: tuple[float, ...]
    sd_ratio: float = 1.0
    correlation: float = 0.0

    @cached_property
    def case_means(self) -> Floats:
        return special.ndtri(self.aucs) * np.hypot(1, self.sd_ratio)

    @property
    def estimand(self) -> float:
        return self.aucs[0] - sum(self.aucs[1:])

    def compute_moments(self, case_count: float, control_count: float) -> Moments:
        """Return the moments in samples of `case_count` cases and `control_count` controls."""
        cases, controls = self._group_covariances
        residual = (self._pair_variance - cases[0, 0] - controls[0, 0]) / (case_count * control_count)
        moments = np.array([residual, 0, 2 * residual, 0, 0, 0])
        for group, size, other_size in (
            (cases, case_count, control_count),
            (controls, control_count, case_count),
        ):
            # A subject changes the estimated variance through its own square and the other group's squares.
            loadings = np.array([0, 1 / size, 2 / other_size])
            contributions = [
                group[0, 0],
                group[0, 1] / size + 3 * group[0, 2] / other_size,
                group[0, 0],
                group[0] @ loadings,
                loadings @ group @ loadings,
                (group[1, 1] + group[0, 0] ** 2) / size**2,
            ]
            moments += np.divide(contributions, size)
        return Moments(*moments)

    @cached_property
    def _pair_variance(self) -> float:
        """The variance of the estimate from one case and one control."""
        variance = sum(auc * (1 - auc) for auc in self.aucs)
        if len(self.aucs) == 1:
            return variance
        first, second = special.ndtri(self.aucs)
        conditional = special.ndtr(
            (second - self.correlation * _MIDPOINTS) / np.sqrt(1 - self.correlation**2)
        )
        both = np.interp(first, _EDGES, np.cumulative_sum(conditional * _MASSES, include_initial=True))
        return variance - 2 * (both - self.aucs[0] * self.aucs[1])

    @cached_property
    def _group_covariances(self) -> tuple[Floats, Floats]:
        """The results of `_compute_covariance` for cases and for controls, whose scores are negated."""
        cases, controls = (
            (self.case_means, self.sd_ratio),
            (self.case_means / self.sd_ratio, 1 / self.sd_ratio),
        )
        return self._compute_covariance(*cases, *controls), self._compute_covariance(*controls, *cases)

    def _compute_covariance(
        self, intercepts: Floats, slope: float, other_intercepts: Floats, other_slope: float
    ) -> Floats:
        """Return the covariance (3, 3) of a subject's influence, its square, and its cross term.

        A subject with standard scores z has the concordances `ndtr(intercepts + slope * z)`. Its cross term
        is the mean of the other group's influences times the indicator that the pair is concordant.
        """
        marker_count, correlation = len(self.aucs), self.correlation
        signs = np.array([1.0, -1.0][:marker_count])
        scores, weights = _NODES[None], _WEIGHTS
        if marker_count == 2:
            first, residual = np.reshape(np.meshgrid(_NODES, _NODES), (2, -1))
            scores = np.array([first, correlation * first + np.sqrt(1 - correlation**2) * residual])
            weights = np.outer(_WEIGHTS, _WEIGHTS).ravel()
        estimand, bounds = self.estimand, intercepts[:, None] + slope * scores
        influence, cross_term = signs @ special.ndtr(bounds) - estimand, np.zeros(len(weights))
        for marker, sign in enumerate(signs):
            # The other group's mean influence, given minus its standard score on this marker.
            loadings = other_slope * np.where(np.arange(marker_count) == marker, 1, correlation)[:, None]
            deviates = (other_intercepts[:, None] - loadings * _MIDPOINTS) / np.sqrt(
                1 + other_slope**2 - loadings**2
            )
            density = (signs @ special.ndtr(deviates) - estimand) * _MASSES
            cross_term += sign * np.interp(
                bounds[marker], _EDGES, np.cumulative_sum(density, include_initial=True)
            )
        centred = np.array([influence, influence**2, cross_term])
        centred -= (centred @ weights)[:, None]
        return (centred * weights) @ centred.T
