"""ROC curves of the form link(ROC(t)) = coefficients @ baseline(t), and their derivatives.

Methods return values (m, r) for m curves and r arguments, and gradients (m, r, k) in each curve's k
coefficients. The ROC-GLM, the induced binormal curve and the corrected curve are all of this form.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, wraps
from typing import cast

import numpy as np
from scipy import special

from rocreg.curves.criteria import Objective, maximize_smooth_index
from rocreg.curves.parametric.baseline import (
    Baseline,
    FreeBaseline,
    ParametricBaseline,
    compute_baseline_slope,
)
from rocreg.numerics.arrays import Bools, Floats, iterate_blocks
from rocreg.numerics.links import PROBIT, Link, compute_normal_density

_MAX_SCORE = 7.0  # rates are handled as normal scores within this distance of zero
_VALIDITY_TOLERANCE = 1e-3  # the largest decrease, or excess over 1, of a valid curve
_KERNEL_NODES = np.linspace(-3, 3, 13)  # quadrature of a normal kernel, in bandwidths
BINORMAL = ParametricBaseline((np.ones_like, special.ndtri), 0)


@cache
def _build_quadrature() -> tuple[Floats, Floats]:
    """Return the nodes and weights of 20 eight-point Gauss-Legendre panels on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    return (np.arange(20)[:, None] + (nodes + 1) / 2).ravel() / 20, np.tile(weights, 20) / 40


def _compute_normal_score(rate: float | Floats) -> Floats:
    return np.clip(special.ndtri(rate), -_MAX_SCORE, _MAX_SCORE)


def _evaluate_in_blocks[Method: Callable](method: Method) -> Method:
    """Bound the memory of a `method` that evaluates each curve at 100 or more rates."""

    @wraps(method)
    def call_in_blocks(curves: ParametricCurves, *arguments: Floats) -> object:
        curve_count, width = curves.coefficients.shape
        results = [
            method(
                replace(curves, coefficients=curves.coefficients[rows]),
                *(argument[rows] if len(argument) > 1 else argument for argument in arguments),
            )
            for rows in iterate_blocks(curve_count, 100 * width)
        ]
        if isinstance(results[0], tuple):
            return tuple(map(np.concatenate, zip(*results, strict=True)))
        return np.concatenate(results)

    return cast(Method, call_in_blocks)


@dataclass(frozen=True)
class ParametricCurves:
    coefficients: Floats  # (m, k)
    link: Link = PROBIT
    baseline: Baseline = BINORMAL
    fpr_range: tuple[float, float] = (0.0, 1.0)

    def _compute_predictor(self, t: Floats) -> tuple[Floats, Floats]:
        """Return the linear predictor and the basis at `t` (m, r) or (1, r)."""
        basis = self.baseline(t)
        return (basis @ self.coefficients[..., None])[..., 0] + self.baseline.compute_offset(t), basis

    def _clip_rates(self, t: Floats) -> Floats:
        return np.clip(t, *special.ndtr([-_MAX_SCORE, _MAX_SCORE]))

    def compute_tpr(self, fpr: Floats) -> tuple[Floats, Floats]:
        """Return the true-positive rates at `fpr` (m, r) or (1, r), and their gradients."""
        eta, basis = self._compute_predictor(self._clip_rates(fpr))
        is_corner = (fpr == 0) | (fpr == 1)
        tpr = np.where(is_corner, fpr, np.minimum(self.link.inverse(eta), 1))
        return tpr, np.where(is_corner, 0, self.link.density(eta))[..., None] * basis

    def compute_predictor_slope(self, fpr: Floats) -> Floats:
        """Return the derivative (m, r) of the linear predictor at `fpr` (m, r) or (1, r)."""
        basis, offset = compute_baseline_slope(self.baseline, self._clip_rates(fpr))
        return (basis @ self.coefficients[..., None])[..., 0] + offset

    def compute_fpr(self, tpr: Floats) -> tuple[Floats, Floats]:
        """Return the lowest false-positive rates in `fpr_range` that reach `tpr` (1, r), and gradients."""
        shape = len(self.coefficients), tpr.shape[1]
        ends = _compute_normal_score(np.array(self.fpr_range))
        low, high = np.full(shape, ends[0]), np.full(shape, ends[1])
        for _ in range(48):
            middle = (low + high) / 2
            is_reached = self.link.inverse(self._compute_predictor(special.ndtr(middle))[0]) >= tpr
            low, high = np.where(is_reached, low, middle), np.where(is_reached, middle, high)
        at_start, at_end = (low == ends[0]) | (tpr == 0), (high == ends[1]) | (tpr == 1)
        t = special.ndtr(high)
        slope = np.where(at_start | at_end, np.inf, np.maximum(self.compute_predictor_slope(t), 1e-12))
        fpr = np.where(at_start, self.fpr_range[0], np.where(at_end, self.fpr_range[1], t))
        return fpr, -self.baseline(t) / slope[..., None]

    @_evaluate_in_blocks
    def compute_area(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Return the area (m, 1) between the false-positive rates `low` and `high`, each (m, 1) or (1, 1)."""
        (nodes, weights), start = _build_quadrature(), _compute_normal_score(low)
        scores = start + (_compute_normal_score(high) - start) * nodes
        weights = weights * compute_normal_density(scores)
        weights *= (high - low) / weights.sum(axis=-1, keepdims=True)
        tpr, gradient = self.compute_tpr(np.atleast_2d(special.ndtr(scores)))
        return (tpr * weights).sum(axis=1)[:, None], (gradient * weights[..., None]).sum(axis=1)[:, None]

    def compute_right_area(self, low: float, high: float) -> tuple[Floats, Floats]:
        """Return the area (m, 1) right of each curve between the true-positive rates `low` and `high`."""
        left, right = np.hsplit(self.compute_fpr(np.array([[low, high]]))[0], 2)
        area, gradient = self.compute_area(left, right)
        return area - low * (right - left) + (high - low) * (1 - right), gradient

    def _compute_index(self, objective: Objective, scores: Floats) -> tuple[Floats, Floats]:
        """Return the index of `objective` and its gradient, at the normal `scores` (m, r) of fpr.

        A free baseline is smoothed first: a maximum at a knot would have no standard error.
        """
        offsets, weights = self._get_kernel()
        index, gradient = np.zeros(1), np.zeros(1)
        for offset, weight in zip(offsets, weights, strict=True):
            t = special.ndtr(scores + offset).clip(*self.fpr_range)
            tpr, tpr_gradient = self.compute_tpr(t)
            index = index + weight * objective.compute_index(tpr, t)
            gradient = gradient + weight * objective.compute_gradient(tpr, t)[0][..., None] * tpr_gradient
        return index, gradient

    def _get_kernel(self) -> tuple[Floats, Floats]:
        """Return the offsets in normal scores, and the weights, that smooth an index."""
        if not isinstance(self.baseline, FreeBaseline):
            return np.zeros(1), np.ones(1)
        weights = compute_normal_density(_KERNEL_NODES)
        return self.baseline.bandwidth * _KERNEL_NODES, weights / weights.sum()

    def find_best_fpr(self, objective: Objective) -> tuple[Floats, Floats]:
        """Return each curve's false-positive rate (m, 1) that maximises `objective`, and its gradient."""
        return _evaluate_in_blocks(lambda curves: curves._maximize_index(objective))(self)

    def _maximize_index(self, objective: Objective) -> tuple[Floats, Floats]:
        ends = _compute_normal_score(np.array(self.fpr_range)).clip(-5, 5)
        low, high = np.tile(ends, (len(self.coefficients), 1)).T
        best = maximize_smooth_index(
            lambda grid: self._compute_index(objective, grid.T)[0].T, low, high, [41] * 5, is_bounded=True
        )[:, None]
        # Implicit differentiation of the first-order condition, by central differences.
        offsets = self._get_kernel()[0]
        step = offsets[1] - offsets[0] if len(offsets) > 1 else 0.01
        (upper, upper_gradient), (maximum, _), (lower, lower_gradient) = (
            self._compute_index(objective, best + sign * step) for sign in (1, 0, -1)
        )
        curvature = np.minimum((upper - 2 * maximum + lower) / step**2, -1e-9)
        factor = compute_normal_density(best) / (2 * step * curvature)
        return special.ndtr(best), (lower_gradient - upper_gradient) * factor[..., None]

    @_evaluate_in_blocks
    def find_invalid_curves(self) -> Bools:
        """Return a mask (m,) of the curves that decrease, or leave [0, 1], within `fpr_range`."""
        low, high = _compute_normal_score(np.array(self.fpr_range)).clip(-4.5, 4.5)
        t = special.ndtr(np.linspace(low, high, 101))
        tpr = self.link.inverse(self._compute_predictor(t[None])[0])
        decrease = (np.maximum.accumulate(tpr, axis=1) - tpr).max(axis=1)
        return ~((decrease < _VALIDITY_TOLERANCE) & (tpr.max(axis=1) < 1 + _VALIDITY_TOLERANCE))
