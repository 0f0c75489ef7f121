"""Fitting a ROC-GLM to one or more markers.

The markers' `models` share their coefficients, and their estimating equations are summed. Each case counts
once for each of its markers, whatever their numbers of rates. Weights and influences have the rows of each
marker in turn, cases first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
lazy from scipy import optimize

from rocreg.curves.parametric.baseline import FreeBaseline
from rocreg.models.rocglm.engine.equations import MarkerFit, QuasiLikelihood, Responses, compute_responses
from rocreg.models.rocglm.engine.grids import FixedGrid
from rocreg.models.rocglm.engine.model import RocGlm
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.estimate import Estimate, LazyInfluence, Statistic
from rocreg.numerics.lazy_matrix import Matrix, stack_rows
from rocreg.numerics.links import LOG
from rocreg.numerics.newton import maximise_concave, solve_newton_step
from rocreg.numerics.row_selection import list_consecutive_slices

_TOLERANCE = 1e-4  # of the last Newton step, which leaves an error below that of the interpolated sums
_REPLICATE_TOLERANCE = 0.15  # moves bootstrap errors by under 0.5%, less than their Monte Carlo error


@dataclass(frozen=True)
class RocGlmFit:
    markers: Sequence[MarkerFit]

    @property
    def models(self) -> list[RocGlm]:
        return [marker.model for marker in self.markers]

    @property
    def scaled(self) -> Floats:
        """The coefficients of the scaled features."""
        return self.markers[0].scaled

    @property
    def estimate(self) -> Estimate:
        """Not cached, since the cycle would keep every replicate's arrays until the collector ran."""
        return self.select_estimate(slice(None))

    def select_estimate(self, terms: Ints | slice) -> Estimate:
        """Return the coefficients at the indices `terms`; the influence's cost is linear in their number."""
        transform = self.markers[0].model.unscaling_matrix[terms]
        influence = LazyInfluence(partial(self._build_influence, transform))
        return Estimate(transform @ self.scaled, influence, self._compute_leverage)

    def _compute_leverage(self) -> Floats:
        return np.concatenate([marker.compute_leverage() for marker in self.markers])

    def _build_influence(self, transform: Floats) -> Matrix:
        """Return the influence (n, k) on `transform @ scaled`. Monotonicity constraints count as inactive."""
        informations, scores = zip(*(marker.compute_scores() for marker in self.markers), strict=True)
        bread = transform @ np.linalg.inv(sum(informations))
        influences = [
            marker.build_influence(bread, each) for marker, each in zip(self.markers, scores, strict=True)
        ]
        return reduce(stack_rows, influences)


def _project_on_cone(point: Floats, information: Floats, constraints: Floats) -> Floats:
    """Return the nearest point with `constraints @ point >= 0`, in the metric of `information`."""
    if not (constraints @ point < 0).any():
        return point
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    if eigenvalues[0] <= 0:
        return np.full_like(point, np.nan)
    inverse_root = eigenvectors / np.sqrt(eigenvalues)
    dual = (constraints @ inverse_root).T
    multipliers = optimize.nnls(dual, -np.sqrt(eigenvalues) * (point @ eigenvectors))[0]
    return point + inverse_root @ (dual @ multipliers)


def _solve_equations(likelihoods: Sequence[QuasiLikelihood], start: Floats | None) -> Floats:
    model, totals = likelihoods[0].model, np.array([each.weights.sum() for each in likelihoods])
    proportions, fixed_indices = totals / totals.sum(), np.zeros(0, dtype=np.intp)
    if isinstance(model.baseline, FreeBaseline):
        # A replicate may detect all its cases, or none, at a rate: that intercept keeps its start value.
        detected = proportions @ [each.compute_pooled_tpr() for each in likelihoods]
        fixed_indices = np.flatnonzero(np.minimum(detected, 1 - detected) < 1e-12)
    constraints = (
        np.vstack([each.model.slope_constraints for each in likelihoods]) if model.is_monotone else None
    )

    def compute_derivatives(coefficients: Floats) -> tuple[Floats, Floats]:
        informations, scores = zip(
            *(each.compute_equations(coefficients) for each in likelihoods), strict=True
        )
        information = np.transpose(informations) @ proportions
        information[fixed_indices, fixed_indices] += 1e9
        score, step = solve_newton_step(information, proportions @ scores)
        if constraints is not None:
            step = _project_on_cone(coefficients + step, information, constraints) - coefficients
        return score, step

    if start is None or model.link is LOG:
        start = proportions @ [each.compute_start() for each in likelihoods]
        return maximise_concave(compute_derivatives, start, _TOLERANCE)
    return maximise_concave(compute_derivatives, start, _REPLICATE_TOLERANCE)


def list_responses(models: Sequence[RocGlm], weights: Floats) -> list[Responses]:
    """Return the first stage of each of `models` at the row `weights` (n,)."""
    slices = list_consecutive_slices(len(model.marker) + len(model.controls.marker) for model in models)
    return [compute_responses(model, weights[rows]) for model, rows in zip(models, slices, strict=True)]


def fit_responses(
    models: Sequence[RocGlm], responses: Sequence[Responses], start: Floats | None = None
) -> RocGlmFit:
    """Fit the second stage. With `start`, the scaled coefficients of an earlier fit, as a replicate."""
    likelihoods = [
        QuasiLikelihood(model, each.rates, each.steps, each.weights[: len(model.marker)])
        for model, each in zip(models, responses, strict=True)
    ]
    scaled = _solve_equations(likelihoods, start)
    return RocGlmFit(
        [MarkerFit(*parts, scaled) for parts in zip(models, responses, likelihoods, strict=True)]
    )


def fit_rocglm(models: Sequence[RocGlm], weights: Floats, start: Floats | None = None) -> RocGlmFit:
    """Fit both stages of `models` at the row `weights` (n,), from the scaled coefficients `start`."""
    return fit_responses(models, list_responses(models, weights), start)


def _estimate_replicate(models: Sequence[RocGlm], start: Floats, weights: Floats) -> Estimate:
    return fit_rocglm(models, weights, start).estimate


def _tabulate_baseline(model: RocGlm) -> RocGlm:
    if isinstance(model.grid, FixedGrid) and not isinstance(model.baseline, FreeBaseline):
        return replace(model, baseline=model.baseline.tabulate_functions(model.grid.t))
    return model


def build_replicate_statistic(models: Sequence[RocGlm], start: Floats) -> Statistic:
    """Return the coefficients of `models` as a function of the weights, from the scaled ones `start`."""
    return partial(_estimate_replicate, list(map(_tabulate_baseline, models)), start)
