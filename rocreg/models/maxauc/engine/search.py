"""A deterministic heuristic for the maximum, for any number of markers.

Newton steps find local maxima of the smoothed AUC. Particle swarms then maximise the empirical AUC on the
nearest pairs, with a decreasing bandwidth; the best particles initialise the next stage.
"""

from math import ceil

import numpy as np

from rocreg.models.maxauc.engine.pairs import find_nearest_pairs
from rocreg.models.maxauc.engine.points import Points, normalise_rows
from rocreg.models.maxauc.engine.smooth import SmoothedAuc
from rocreg.numerics.arrays import Floats

_STAGES = ((16_000, 1), (6_000, 4), (2_000, 8), (600, 8), (200, 2))  # (max_pairs, swarm_count)
_PARTICLE_COUNT = 16
_MAX_POINTS_FOR_ALL_SWARMS = 25_000  # each evaluation sorts them, and with more the AUC is nearly smooth
# Relative to the margins of the swarm's pairs.
_BANDWIDTHS = np.geomspace(0.3, 0.03, 30).tolist()
_INITIAL_SPREAD = 0.5
# Relative to the bandwidth, or to a step.
_STEP, _MOMENTUM, _JITTER = 0.4, 0.6, 0.5
_MAX_RANDOM_STARTS = 8
_MAX_COSINE = 0.95  # the largest cosine between distinct local maxima


def search_maximum(points: Points, starts: Floats, round_count: int) -> Floats:
    """Return a direction at least as good as every row of `starts`."""
    rng = np.random.default_rng(0)
    starts = sort_by_objective(points, starts)
    local_maxima = _find_local_maxima(points, starts[0], rng)
    best = sort_by_objective(points, np.vstack([local_maxima[0], starts[0]]))[0]
    swarm_proportion = min(1, _MAX_POINTS_FOR_ALL_SWARMS / len(points))
    for round_index in range(round_count + len(local_maxima) - 1):
        if points.compute_objective(best) >= points.total_weight - points.tied_weight - points.tolerance:
            break
        beam = np.array([local_maxima[round_index] if round_index < len(local_maxima) else best])
        for max_pairs, swarm_count in _STAGES:
            if max_pairs <= max(3 * points.pair_count, 600):
                origins = beam[: ceil(swarm_proportion * swarm_count)]
                elite_count = ceil(swarm_proportion * max(4, _PARTICLE_COUNT // len(origins)))
                particles = _run_swarms(points, origins, max_pairs, elite_count, rng)
                beam = sort_by_objective(points, np.vstack([origins, particles]))
        best = sort_by_objective(points, np.vstack([best, beam[0]]))[0]
    return best


def sort_by_objective(points: Points, directions: Floats) -> Floats:
    """Return `directions` in stable descending order of the objective."""
    values = np.array([points.compute_objective(direction) for direction in directions])
    return directions[np.argsort(-np.rint(values / points.tolerance + 0.37), kind="stable")]


def maximise_smoothed_auc(points: Points, direction: Floats) -> Floats:
    """Take Newton steps from `direction` while the bandwidth decreases to twice `points.noise_scale`."""
    min_bandwidth = 2 * min(points.noise_scale, 0.2)
    for bandwidth in np.geomspace(0.5, min_bandwidth, 2 + int(2 * np.log(0.5 / min_bandwidth))):
        smoothed = SmoothedAuc(points, direction, bandwidth)
        # A narrow kernel still gives a good gradient, but its curvature is noise.
        wide = smoothed if bandwidth > 0.2 else SmoothedAuc(points, direction, 0.2)
        eigenvalues, axes = np.linalg.eigh(wide.compute_curvature())
        curvatures = np.maximum(eigenvalues, 0.3 * np.abs(eigenvalues).mean() + 1e-9)
        step = axes @ (smoothed.compute_gradient() @ axes / curvatures)
        rotation = step @ smoothed.tangent / max(1, np.linalg.norm(step) / bandwidth)
        direction = normalise_rows(direction + rotation)
    return direction


def _find_local_maxima(points: Points, start: Floats, rng: np.random.Generator) -> Floats:
    """Return the smoothed AUC's distinct local maxima that are near the best one, best first."""
    noise_scale, first_axis = points.noise_scale, np.eye(points.dimension)[0]
    perturbations = normalise_rows(rng.standard_normal((_MAX_RANDOM_STARTS, points.dimension)))
    random_starts = normalise_rows(first_axis + 2 * perturbations)[: int(2e5 / points.coordinates.size)]
    starts = first_axis, start, *random_starts
    maxima = np.array([maximise_smoothed_auc(points, direction) for direction in starts])
    maxima = sort_by_objective(points, maxima)
    cutoff = points.compute_objective(maxima[0]) - points.total_weight * noise_scale**2 * points.dimension
    distinct = [maxima[0]]
    for maximum in maxima[1:]:
        if (np.array(distinct) @ maximum).max() < _MAX_COSINE and points.compute_objective(maximum) >= cutoff:
            distinct.append(maximum)
    return np.array(distinct[:3])


def _run_swarms(
    points: Points, origins: Floats, max_pairs: int, elite_count: int, rng: np.random.Generator
) -> Floats:
    """Run a swarm from each of `origins`; return the best positions of its `elite_count` best particles."""
    differences, weights, margin_scale = _collect_nearest_pairs(points, origins, max_pairs)
    gradients = np.ascontiguousarray((differences * weights.transpose(0, 2, 1)).transpose(0, 2, 1))
    shape, unit_norm = (
        (len(origins), _PARTICLE_COUNT, points.dimension),
        np.float32(np.sqrt(points.dimension)),
    )
    draws = normalise_rows(rng.standard_normal((len(_BANDWIDTHS) + 1, *shape), dtype=np.float32))
    positions = _quantise_values(origins[:, None], margin_scale)
    displacements = _project_on_tangent(draws[-1], positions) * margin_scale * unit_norm * _INITIAL_SPREAD
    positions = normalise_rows(positions + displacements)
    best, velocity = positions.copy(), np.zeros_like(positions)
    best_values = np.full((*shape[:2], 1), -1, np.float32)
    for bandwidth, draw in zip(_BANDWIDTHS, draws, strict=False):
        margins = positions @ differences
        values = (margins > 0).astype(np.float32) @ weights
        np.copyto(best, positions, where=values > best_values)
        best_values = np.maximum(best_values, values)
        kernel = np.subtract(bandwidth * margin_scale, np.abs(margins, out=margins), out=margins)
        np.maximum(kernel, 0, out=kernel)
        velocity = _MOMENTUM * velocity + _project_on_tangent(kernel @ gradients, positions) + _JITTER * draw
        positions = normalise_rows(positions + velocity * (bandwidth * _STEP * margin_scale * unit_norm))
    elite_indices = np.argsort(-best_values, axis=1, kind="stable")[:, :elite_count]
    return np.take_along_axis(best, elite_indices, axis=1).reshape(-1, points.dimension).astype(float)


def _collect_nearest_pairs(points: Points, origins: Floats, max_pairs: int) -> tuple[Floats, Floats, Floats]:
    """Return each origin's nearest pairs and their weights, padded to one length, and their margin scale."""
    pair_sets = [find_nearest_pairs(points, origin, max_pairs).normalise_differences() for origin in origins]
    length = max(1, *map(len, pair_sets))
    differences = np.zeros((len(pair_sets), points.dimension, length))
    weights, margin_scale = np.zeros((len(pair_sets), length, 1)), np.full((len(pair_sets), 1, 1), 1e-6)
    for k, (origin, pairs) in enumerate(zip(origins, pair_sets, strict=True)):
        if len(pairs):
            differences[k, :, : len(pairs)] = pairs.differences
            weights[k, : len(pairs), 0] = pairs.weights / pairs.weights.max()
            margin_scale[k] += 2 * np.abs(origin @ pairs.differences).mean()
    margin_scale = _quantise_values(margin_scale, margin_scale)
    return _quantise_values(differences, margin_scale), weights.astype(np.float32), margin_scale


def _quantise_values(values: Floats, scale: Floats) -> Floats:
    """Drop the digits that a change of units can disturb: a swarm is chaotic, and would amplify them."""
    grid = np.exp2(np.floor(np.log2(scale.astype(float))) - 12)
    return (np.rint(values / grid) * grid).astype(np.float32)


def _project_on_tangent(vectors: Floats, positions: Floats) -> Floats:
    """Project `vectors` on the sphere's tangent spaces at `positions`, and normalise them."""
    return normalise_rows(vectors - (vectors * positions).sum(axis=-1, keepdims=True) * positions)
