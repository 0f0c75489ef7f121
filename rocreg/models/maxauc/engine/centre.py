"""The analytic centre of a cell, which is a set of directions that order all pairs identically."""

import numpy as np

from rocreg.models.maxauc.engine.pairs import expand_ranges
from rocreg.models.maxauc.engine.points import Points, normalise_rows
from rocreg.numerics.arrays import Floats, Ints

_MAX_RUN_LENGTH = 200
_MAX_ITERATIONS = 80


def find_cell_centre(points: Points, direction: Floats) -> Floats:
    """Return the analytic centre of the direction's cell, which is the same from anywhere in the cell."""
    direction = normalise_rows(direction)
    lower, upper = _find_adjacent_pairs(points, direction)
    normals = normalise_rows((points.coordinates[:, upper] - points.coordinates[:, lower]).T)
    normals = normals[normals @ direction > 0]
    if len(normals) == 0:
        return direction
    centre, value = _compute_analytic_centre(normals, direction), points.compute_objective(direction)
    # Long runs are truncated, so a constraint can be missing: backtrack until the objective is restored.
    for _ in range(40):
        if points.compute_objective(centre) >= value - points.tolerance:
            return centre
        centre = normalise_rows(centre + direction)
    return direction


def _find_adjacent_pairs(points: Points, direction: Floats) -> tuple[Ints, Ints]:
    """Return the pairs between adjacent runs of cases or controls; they imply all other constraints."""
    order = points.sort_by_score(direction @ points.coordinates)
    status = np.sign(points.case_weight[order]) - np.sign(points.control_weight[order])
    is_new_stratum = points.stratum[1:] != points.stratum[:-1]
    is_boundary = (status[1:] != status[:-1]) | (status[1:] == 0) | is_new_stratum
    edges = np.flatnonzero(np.concatenate([[True], is_boundary, [True]]))
    runs = np.flatnonzero(~is_new_stratum[edges[1:-1] - 1])
    boundaries = edges[runs + 1]
    starts = np.maximum(edges[runs], boundaries - _MAX_RUN_LENGTH)
    stops = np.minimum(edges[runs + 2], boundaries + _MAX_RUN_LENGTH)
    run, lower = expand_ranges(starts, boundaries)
    row, upper = expand_ranges(boundaries[run], stops[run])
    return order[lower[row]], order[upper]


def _compute_analytic_centre(normals: Floats, iterate: Floats) -> Floats:
    """Maximise the mean log distance to the hyperplanes of `normals`, minus half the squared norm."""
    norm_weight = np.sqrt(len(normals))
    # Least squares instead of the normal equations, which a cell 1e-9 wide would make singular.
    system = np.vstack([normals, norm_weight * np.eye(len(iterate))])
    target = np.ones(len(system))
    for _ in range(_MAX_ITERATIONS):
        distances = normals @ iterate
        system[: len(normals)], target[len(normals) :] = normals / distances[:, None], -norm_weight * iterate
        step = np.linalg.lstsq(system, target, rcond=1e-15)[0]
        change = normals @ step / distances
        decrement = np.sqrt(change @ change + len(normals) * (step @ step))
        lengths = np.ones(1)
        if decrement > 0.25:
            lengths = np.array([0.25, 0.5, 1, 2, 4]) * min(1, 0.24 / max(-change.min(), 1e-9))
        penalties = lengths * (iterate @ step + lengths * (step @ step) / 2)
        gains = np.log1p(np.outer(lengths, change)).mean(axis=1) - penalties
        iterate = iterate + lengths[gains.argmax()] * step
        if decrement < 1e-4:
            break
    return normalise_rows(iterate)
