"""The direction with the largest empirical AUC: by branch and bound if affordable, else heuristically.

A direction that ties some pairs has the mean AUC of the two cells on either side of it, so the maximum
over all directions is always reached inside a cell, where only identical rows tie.
"""

from contextlib import suppress
from math import ceil
from typing import NamedTuple

import numpy as np

from rocreg.errors import FitError
from rocreg.models.maxauc.engine.boxes import prove_maximum
from rocreg.models.maxauc.engine.cells import SearchState
from rocreg.models.maxauc.engine.centre import find_cell_centre
from rocreg.models.maxauc.engine.logistic import fit_logistic
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.engine.points import Points, build_oblique_axes, normalise_rows
from rocreg.models.maxauc.engine.search import search_maximum, sort_by_objective
from rocreg.numerics.arrays import Floats

# By the number of markers: up to how many pairs of distinct rows an effort of one attempts a proof.
MAX_PROOF_PAIRS = {1: np.inf, 2: 4e10, 3: 400_000, 4: 6_400, 5: 500, 6: 100}
_PROOF_BUDGET = 4e9
_TWO_MARKER_PROOF_BUDGET = 1e11
_ROUND_COUNT = 2


class Maximum(NamedTuple):
    """Coefficients of the markers, a bound on any combination's AUC, and the effort that a proof needs."""

    coefficients: Floats
    upper_bound: float
    proof_effort: float


def maximise_auc(panel: Panel, points: Points, effort: float = 1.0) -> Maximum:
    """Maximise the AUC. `effort` scales a budget of operations, not of time, so results are reproducible."""
    dimension = points.dimension
    proof_effort = points.pair_count / MAX_PROOF_PAIRS[dimension] if dimension in MAX_PROOF_PAIRS else np.inf
    best, upper_bound = np.eye(dimension)[0], points.total_weight - points.tied_weight
    if proof_effort <= effort:
        budget = effort * (_PROOF_BUDGET if dimension > 2 else _TWO_MARKER_PROOF_BUDGET)
        best, upper_bound = _run_branch_and_bound(points, best, budget)
    baselines = []
    if points.compute_objective(best) < upper_bound - points.tolerance or not points.is_resolved:
        baselines = _fit_baselines(panel, points)
        directions = map(points.convert_to_direction, baselines)
        starts = np.vstack([best, *map(_perturb_direction, directions)])
        if dimension > 1:
            best = search_maximum(points, starts, ceil(_ROUND_COUNT * effort))
        else:
            best = sort_by_objective(points, starts)[0]
        if proof_effort > effort and dimension <= 4:  # this budget gives an upper bound, not a proof
            best, upper_bound = _run_branch_and_bound(points, best, effort * (2e7 + 1000 * len(points)))
    coefficients = points.to_markers @ find_cell_centre(points, best)
    if not points.is_resolved:
        return Maximum(max([coefficients, *baselines], key=panel.compute_auc), 1.0, np.inf)
    return Maximum(coefficients, points.convert_to_auc(upper_bound), proof_effort)


def _run_branch_and_bound(points: Points, start: Floats, budget: float) -> tuple[Floats, float]:
    state = SearchState(points.compute_objective(start), budget, points.tolerance)
    improved = prove_maximum(points, state)
    return start if improved is None else normalise_rows(improved), max(state.value, state.unexplored_bound)


def _fit_baselines(panel: Panel, points: Points) -> list[Floats]:
    """Return the coefficients of the best single marker and of logistic regression, as lower bounds."""
    columns = np.flatnonzero(points.to_markers.any(axis=1))
    gains = np.array([panel.estimate_concordance(panel.markers[:, k]).value[0] - 0.5 for k in columns])
    best = np.abs(gains).argmax()
    baselines = [np.copysign(np.arange(len(points.to_markers)) == columns[best], gains[best])]
    with suppress(FitError):
        estimate, divergence, _ = fit_logistic(panel, points)
        baselines += [beta for beta in (estimate.value, divergence) if beta is not None and beta.any()]
    return baselines


def _perturb_direction(direction: Floats) -> Floats:
    """Return two directions on either side of one that may tie pairs; one of them is at least as good."""
    return direction + 1e-9 * np.outer([1, -1], build_oblique_axes(direction)[:, -1])
