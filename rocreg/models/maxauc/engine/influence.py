"""Variance of the maximum-AUC direction: Sherman's sandwich plus a second-order term from Chernoff's law.

A unit direction is arbitrary when the markers are weak, so inference uses the direction times the probit
of its AUC. That vector is close to normal even under the null, and its ratios are the anchored coefficients.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.engine.points import Points
from rocreg.models.maxauc.engine.smooth import SmoothedAuc
from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.links import compute_normal_density

# The variance of the maximiser of W(t) - t^2, for a Brownian motion W (Groeneboom and Wellner 2001).
_CHERNOFF_VARIANCE = 0.2636
_MAX_DISCRETE_LEVELS = 20
_MIN_EIGENVALUE = 1e-9  # prevents division by zero


def has_dominant_discrete_marker(panel: Panel, coefficients: Floats) -> bool:
    """Whether a discrete marker's median step exceeds the SD of a pair's difference in the rest of the score.

    The AUC then has a plateau, where the sandwich assumes a quadratic maximum.
    """
    score = panel.compute_score(coefficients)
    for contribution in (panel.markers * coefficients).T:
        levels = np.unique(contribution)
        if 1 < len(levels) <= _MAX_DISCRETE_LEVELS:
            difference_sd = np.sqrt(2 * np.cov(score - contribution, aweights=panel.weights, ddof=0))
            if np.median(np.diff(levels)) > difference_sd:
                return True
    return False


@dataclass(frozen=True)
class Sandwich:
    """The sandwich estimator at `coefficients`, which maximise the AUC of `panel`."""

    panel: Panel
    points: Points
    coefficients: Floats

    @cached_property
    def _direction(self) -> Floats:
        return self.points.convert_to_direction(self.coefficients)

    @cached_property
    def _auc(self) -> Estimate:
        return self.panel.estimate_concordance(self.panel.compute_score(self.coefficients))

    @cached_property
    def _probit_auc(self) -> float:
        return float(special.ndtri(np.clip(self._auc.value[0], 0.5 + 1e-6, 1 - 1e-6)))

    @cached_property
    def _effective_size(self) -> float:
        """1 + z^2, where z tests the mean shift of normal scores with this AUC. It grows as n."""
        groups = self.points.case_weight, self.points.control_weight
        return 1 + 2 * self._probit_auc**2 / sum(weights @ weights / weights.sum() ** 2 for weights in groups)

    @property
    def _hessian_bandwidth(self) -> float:
        """The bandwidth over `_score_scale`, at the optimal rate for the slope of a density."""
        return self._effective_size ** (-1 / 7)

    @property
    def _density_bandwidth(self) -> float:
        """The bandwidth for products of densities: the density of near-ties, and the gradient's variance."""
        return self._effective_size ** (-1 / 3)

    def _compute_normal_tie_density(self, bandwidth: float) -> float:
        """The smoothed density at zero of a pair's difference, for unit normal scores with this AUC."""
        difference_sd = np.sqrt(2 + bandwidth**2)
        return float(compute_normal_density(np.sqrt(2) * self._probit_auc / difference_sd) / difference_sd)

    @cached_property
    def _score_scale(self) -> float:
        """The SD of normal scores with this AUC and this density of near-ties, by two plug-in steps.

        The steps start from the score's within-group SD, which long tails inflate, and only lower it.
        """
        case_proportion = len(self.points.cases) / (len(self.points.cases) + len(self.points.controls))
        scale = (1 + 2 * self._probit_auc**2 * case_proportion * (1 - case_proportion)) ** -0.5
        expected = self._compute_normal_tie_density(self._density_bandwidth)
        for _ in range(2):
            smoothed = SmoothedAuc(self.points, self._direction, self._density_bandwidth * scale)
            scale = expected / max(smoothed.compute_tie_density(), expected / scale)
        return scale

    @cached_property
    def _smoothed(self) -> SmoothedAuc:
        return SmoothedAuc(self.points, self._direction, self._hessian_bandwidth * self._score_scale)

    @property
    def has_near_ties(self) -> bool:
        """Whether any case and control are within the kernel's support; otherwise the AUC is locally flat."""
        return self._smoothed.compute_tie_density() > 0

    @cached_property
    def _smoothing_bias(self) -> float:
        """The factor by which smoothing scales the Hessian and the tie density of normal scores."""
        return self._compute_normal_tie_density(self._hessian_bandwidth) / self._compute_normal_tie_density(0)

    @cached_property
    def _curvature(self) -> tuple[Floats, Floats]:
        """The Hessian's absolute eigenvalues, and its eigenvectors as columns."""
        eigenvalues, eigenvectors = np.linalg.eigh(self._smoothed.compute_curvature() / self._smoothing_bias)
        return np.maximum(np.abs(eigenvalues), _MIN_EIGENVALUE), eigenvectors

    def _convert_to_coefficients(self, rotations: Floats) -> Floats:
        """Convert rows of rotations along the Hessian's eigenvectors to changes in the coefficients."""
        basis = self._curvature[1].T @ self._smoothed.tangent @ self.points.to_markers.T
        return self._probit_auc * rotations @ basis

    def compute_estimate(self) -> Estimate:
        """Return the direction times the probit of its AUC, as coefficients of the markers."""
        return Estimate(self._probit_auc * self.points.to_markers @ self._direction, self._compute_influence)

    def _compute_influence(self) -> Floats:
        panel, points, (eigenvalues, eigenvectors) = self.panel, self.points, self._curvature
        is_paired = panel.weights * panel.opposite_weight > 0
        smoothed = SmoothedAuc(points, self._direction, self._density_bandwidth * self._score_scale)
        as_case, as_control = smoothed.compute_gradient_contributions()
        case_points, control_points = np.split(points.point_of_row, [is_paired[panel.cases].sum()])
        gradients = np.zeros((len(is_paired), len(eigenvalues)))
        gradients[is_paired] = np.vstack([as_case[case_points], as_control[control_points]])
        gradients /= panel.weights[is_paired].min()
        gradients -= np.outer(panel.opposite_weight / panel.pair_weight, smoothed.compute_gradient())
        rotations = gradients @ eigenvectors / eigenvalues
        radial = self._auc.influence() / compute_normal_density(self._probit_auc)
        return self._convert_to_coefficients(rotations) + radial * (points.to_markers @ self._direction)

    def compute_second_order_deviations(self) -> Floats:
        """Return rows whose cross-product is the O(n^(-4/3)) variance that the AUC's steps add.

        Along an eigenvector, the empirical AUC is a parabola plus a Brownian motion from the pairs that
        change order, so its maximiser has a scaled Chernoff distribution.
        """
        eigenvalues, eigenvectors = self._curvature
        moment_matrix = self._smoothed.compute_near_tie_moments()
        moments = np.einsum("ij,ik,kj->j", eigenvectors, moment_matrix, eigenvectors)
        diffusion = np.sqrt(2 / np.pi * np.maximum(moments, 0)) / self._smoothing_bias
        variances = _CHERNOFF_VARIANCE * (4 * diffusion / eigenvalues**2) ** (2 / 3)
        return self._convert_to_coefficients(np.diag(np.sqrt(variances)))
