"""A good maximum without a proof, for validation folds and bootstrap replicates.

By default it starts from its own points' discriminant, so a fold's fit cannot depend on a held-out row.
"""

from functools import cache

import numpy as np

from rocreg.models.maxauc.engine.points import Points, normalise_rows
from rocreg.models.maxauc.engine.search import maximise_smoothed_auc
from rocreg.models.maxauc.engine.sweep import find_first_maximum
from rocreg.numerics.arrays import Floats

_ROUND_COUNT, _CANDIDATE_COUNT = 6, 24
_INITIAL_RADIUS = 0.7
_MAX_RANDOM_SEARCH_POINTS = 2000  # with more, the empirical AUC is nearly smooth
_MAX_RANDOM_SEARCH_DIMENSION = 3  # with more, random candidates rarely improve without a gradient


def find_approximate_maximum(points: Points, start: Floats | None = None) -> Floats:
    """Return coefficients whose AUC on `points` is nearly maximal, searching from the direction `start`."""
    direction = np.eye(points.dimension)[0] if start is None else start
    if points.dimension == 1:
        return points.to_markers @ _select_best_direction(points, np.array([direction, -direction]))
    is_small = len(points) <= _MAX_RANDOM_SEARCH_POINTS
    if not is_small or points.dimension > _MAX_RANDOM_SEARCH_DIMENSION:
        direction = maximise_smoothed_auc(points, direction)
    if is_small:
        shrinkage = (points.noise_scale / 2 / _INITIAL_RADIUS) ** (1 / (_ROUND_COUNT - 1))
        for index, offsets in enumerate(_draw_offsets(points.dimension)):
            direction = _select_best_direction(points, direction + shrinkage**index * offsets)
    return points.to_markers @ direction


def _select_best_direction(points: Points, candidates: Floats) -> Floats:
    best = find_first_maximum(points.compute_objectives(candidates), points.tolerance)
    return normalise_rows(candidates[best])


@cache
def _draw_offsets(dimension: int) -> Floats:
    """Return fixed random offsets (rounds, candidates, dimension) of mixed lengths; each first one is 0."""
    lengths = np.r_[0, np.geomspace(0.3, 2, _CANDIDATE_COUNT - 1)] * _INITIAL_RADIUS / np.sqrt(dimension - 1)
    draws = np.random.default_rng(0).standard_normal((_ROUND_COUNT, _CANDIDATE_COUNT, dimension))
    return draws * lengths[:, None]
