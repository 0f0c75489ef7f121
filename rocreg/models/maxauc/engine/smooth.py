"""Derivatives of the AUC smoothed by a normal kernel, from one sort and short convolutions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocreg.models.maxauc.engine.points import Points
from rocreg.numerics.arrays import Floats, Ints, sum_by_group
from rocreg.numerics.linear_algebra import compute_gram_matrix
from rocreg.numerics.links import compute_normal_density

_BINS_PER_BANDWIDTH = 6
_GRID = np.arange(-4 * _BINS_PER_BANDWIDTH, 4 * _BINS_PER_BANDWIDTH + 1) / _BINS_PER_BANDWIDTH
_KERNEL = compute_normal_density(_GRID)
_SLOPE = -_GRID * _KERNEL


@dataclass(frozen=True)
class SmoothedAuc:
    """The smoothed AUC near a unit direction, as a function of rotations along the rows of `tangent`."""

    points: Points
    direction: Floats
    bandwidth: float

    @cached_property
    def tangent(self) -> Floats:
        return np.linalg.qr(self.direction[:, None], mode="complete")[0][:, 1:].T

    @cached_property
    def _bins(self) -> Ints:
        score = self.direction @ self.points.coordinates
        order, position = self.points.compress_scores(score, 4.4 * self.bandwidth)
        bins = np.empty(len(order), dtype=np.intp)
        bins[order] = position * (_BINS_PER_BANDWIDTH / self.bandwidth) + 0.5
        return bins

    @cached_property
    def _tangent_coordinates(self) -> Floats:
        """Each point's coordinates on the tangent."""
        return (self.tangent @ self.points.coordinates).T

    def _sum_coordinates_by_bin(self, weights: Floats) -> Floats:
        """Return the weighted sums of the tangent coordinates in each bin."""
        return sum_by_group(self._bins, self._tangent_coordinates * weights[:, None], self._bins.max() + 1)

    def _convolve_bins(self, binned: Floats, kernel: Floats = _KERNEL) -> Floats:
        inner = slice(len(kernel) // 2, len(kernel) // 2 + len(binned))
        convolved = np.empty(binned.shape)  # one marker has no tangent, and so no columns
        for target, column in zip(convolved.T, binned.T, strict=True):
            target[:] = np.convolve(column, kernel)[inner]
        return convolved / self.bandwidth

    def _smooth_weights(self, weights: Floats, kernel: Floats = _KERNEL) -> Floats:
        """Return the kernel-weighted sum of `weights` at each point."""
        binned = sum_by_group(self._bins, weights[:, None], self._bins.max() + 1)
        return self._convolve_bins(binned, kernel)[:, 0].take(self._bins)

    def compute_tie_density(self) -> float:
        """Return the density at zero of the case-minus-control score difference."""
        points = self.points
        return float(points.case_weight @ self._smooth_weights(points.control_weight)) / points.total_weight

    def compute_tie_slope(self) -> float:
        """Return the slope of that density at zero, to which the AUC's curvature is proportional."""
        points = self.points
        slope_sum = points.case_weight @ self._smooth_weights(points.control_weight, _SLOPE)
        return -float(slope_sum) / (self.bandwidth * points.total_weight)

    def compute_gradient(self) -> Floats:
        points, case, control = self.points, self.points.case_weight, self.points.control_weight
        net_weights = case * self._smooth_weights(control) - control * self._smooth_weights(case)
        return self.tangent @ (points.coordinates @ net_weights) / points.total_weight

    def compute_gradient_contributions(self) -> tuple[Floats, Floats]:
        """Return the gradient's derivatives (points x tangent) in each point's case and control weight."""
        as_case, as_control = (
            self._tangent_coordinates * self._smooth_weights(opposite_weights)[:, None]
            - self._convolve_bins(self._sum_coordinates_by_bin(opposite_weights))[self._bins]
            for opposite_weights in (self.points.control_weight, self.points.case_weight)
        )
        return as_case / self.points.total_weight, -as_control / self.points.total_weight

    def _compute_second_moment(self, case: Floats, control: Floats, kernel: Floats) -> Floats:
        """Return the sum over pairs of weight x kernel x the outer product of the pair's difference."""
        point_weights = case * self._smooth_weights(control, kernel)
        point_weights += control * self._smooth_weights(case, kernel[::-1])
        case_sums, control_sums = map(self._sum_coordinates_by_bin, (case, control))
        cross = case_sums.T @ self._convolve_bins(control_sums, kernel)
        return compute_gram_matrix(self._tangent_coordinates, point_weights) - cross - cross.T

    def compute_curvature(self) -> Floats:
        """Return the negative Hessian, with the bandwidth proportional to the norm of the direction."""
        points = self.points
        moment = self._compute_second_moment(points.case_weight, points.control_weight, _SLOPE)
        hessian = moment / self.bandwidth / points.total_weight
        return self.compute_tie_slope() * self.bandwidth**2 * np.eye(len(hessian)) - hessian

    def compute_near_tie_moments(self) -> Floats:
        """Return the second moments of near-tied pairs times their density, both with squared weights."""
        points = self.points
        case, control = points.case_weight**2, points.control_weight**2
        density = case @ self._smooth_weights(control)
        return self._compute_second_moment(case, control, _KERNEL) * density / points.total_weight**4
