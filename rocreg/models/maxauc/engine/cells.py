"""Branch and bound inside one box, on the enumerated pairs that the box leaves undecided.

The box is (-1, 1) on each axis. A pair's first coordinate is its score difference at the centre and the
others are its slopes, so it is a plane that cuts the box. A cell's upper bound counts every pair that is
concordant at some point of the cell; a cell whose bound does not exceed the best value is pruned.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple, Self

import numpy as np

from rocreg.models.maxauc.engine.pairs import Pairs
from rocreg.models.maxauc.engine.points import build_oblique_axes
from rocreg.models.maxauc.engine.sweep import find_first_maximum, maximise_cumulative_gain
from rocreg.numerics.arrays import Bools, Floats, Ints

_BATCH_SIZE = 1 << 18  # planes times children, handled at once
_MIN_RADIUS = 1e-13
_MAX_FALSE_POSITIVES = 4
_CALL_COST = 10_000  # the fixed cost of a step's small NumPy operations


@dataclass
class SearchState:
    """The best value so far, and the remaining budget, in units of one plane checked against one cell."""

    value: float
    budget: float
    tolerance: float
    unexplored_bound: float = -np.inf  # the largest upper bound of an unexplored cell

    @property
    def improvement_threshold(self) -> float:
        """The objective that a candidate must exceed to be an improvement."""
        return self.value + self.tolerance

    def record_unexplored(self, upper_bound: float) -> None:
        self.unexplored_bound = max(self.unexplored_bound, upper_bound)


class _Cells(NamedTuple):
    """Cells of one size, each with its run of the planes that cut it."""

    radius: float
    centres: Floats
    upper_bounds: Floats
    sizes: Ints
    plane: Ints
    offset: Floats  # the plane's value at its cell's centre, in radii: between -1 and 1

    def select_cells(self, cells: slice | Bools, planes: slice | Bools) -> Self:
        """Return the subset `cells`, whose runs of planes are `planes`."""
        cell_fields = self.centres[cells], self.upper_bounds[cells], self.sizes[cells]
        return type(self)(self.radius, *cell_fields, self.plane[planes], self.offset[planes])


def maximise_in_box(pairs: Pairs, upper_bound: float, state: SearchState) -> Floats | None:
    """Update `state` to the maximum in the box; return its position, or None if it is no improvement.

    `upper_bound` is the objective if all of `pairs` were concordant.
    """
    state.budget -= 10 * (len(pairs) + _CALL_COST)
    offsets, max_change = pairs.differences[0], np.abs(pairs.differences[1:]).sum(axis=0)
    upper_bound -= pairs.weights @ (offsets <= -max_change)
    if upper_bound <= state.improvement_threshold:
        return None
    cutting = np.flatnonzero(np.abs(offsets) < max_change)
    if len(cutting) == 0:
        state.value = upper_bound
        return np.zeros(len(pairs.differences) - 1)
    if len(pairs.differences) == 2:
        return _maximise_on_line(pairs[cutting], upper_bound, state)
    planes, cancelled = _merge_coincident(pairs[cutting].rescale_differences(max_change[cutting]))
    return _BranchAndBound(planes, state).find_maximum(upper_bound - cancelled)


def build_cube_faces(size: int) -> list[Floats]:
    """Return the faces of a cube, which cover all directions, as rows: the centre, then the axes."""
    return [sign * np.roll(np.eye(size), -axis, axis=0) for axis in range(size) for sign in (1, -1)]


def _maximise_on_line(pairs: Pairs, upper_bound: float, state: SearchState) -> Floats | None:
    offsets, slopes = pairs.differences
    start = upper_bound - pairs.weights @ (slopes > 0)
    gains, error = np.copysign(pairs.weights, slopes), pairs.error / np.abs(slopes)
    min_gain = state.improvement_threshold - start
    maximum = maximise_cumulative_gain(-offsets / slopes, gains, error, min_gain, state.tolerance)
    if maximum is None:
        return None
    gain, position = maximum
    state.value = start + gain
    return np.array([position])


def _merge_coincident(planes: Pairs) -> tuple[Pairs, float]:
    """Merge pairs that share a plane. Also return the weight that opposite orientations cancel."""
    projection = np.cos(np.arange(len(planes.differences))) @ planes.differences
    order = np.argsort(np.abs(projection))
    error = planes.error[order]
    error = len(planes.differences) * (error[1:] + error[:-1])
    close = np.flatnonzero(np.diff(np.abs(projection[order])) <= error)
    signs = np.where(projection < 0, -1.0, 1.0)
    first, second = (
        planes.differences.take(rows, axis=1) * signs[rows] for rows in (order[close], order[close + 1])
    )
    duplicates = close[(np.abs(first - second) <= error[close]).all(axis=0)]
    if len(duplicates) == 0:
        return planes, 0.0
    starts = np.delete(np.arange(len(order)), duplicates + 1)
    net_weights = np.add.reduceat((planes.weights * signs)[order], starts)
    indices, net_weights = order[starts[net_weights != 0]], net_weights[net_weights != 0]
    differences = planes.differences.take(indices, axis=1) * (signs[indices] * np.sign(net_weights))
    merged = Pairs(differences, np.abs(net_weights), planes.error[indices])
    return merged, (planes.weights.sum() - merged.weights.sum()) / 2


@cache
def build_cube_corners(size: int) -> Floats:
    return np.array(list(product((-1.0, 1.0), repeat=size)))


class _BranchAndBound:
    """Splits many cells in each step, depth first over batches so that memory stays small."""

    def __init__(self, planes: Pairs, state: SearchState) -> None:
        self.planes, self.state = planes, state
        self.slopes = planes.differences[1:]
        self.shifts = build_cube_corners(len(self.slopes)) / 2
        self.best: Floats | None = None

    def find_maximum(self, upper_bound: float) -> Floats | None:
        size, centre = len(self.planes), np.zeros((1, len(self.slopes)))
        if size == 0:
            self._update_best(upper_bound, centre[0])
            return self.best
        offsets = self.planes.differences[0]
        stack = [_Cells(1.0, centre, np.array([upper_bound]), np.array([size]), np.arange(size), offsets)]
        while stack:
            cells = stack.pop()
            if cells.upper_bounds.max() <= self.state.improvement_threshold:
                continue
            if self.state.budget < 0 or cells.radius < _MIN_RADIUS:
                self.state.record_unexplored(cells.upper_bounds.max())
            else:
                stack += self._build_batches(self._split_cells(cells))
        return self.best

    def _update_best(self, value: float, position: Floats) -> None:
        if value > self.state.improvement_threshold:
            self.state.value, self.best = value, position

    def _split_cells(self, cells: _Cells) -> _Cells:
        self.state.budget -= len(cells.plane) * (len(self.shifts) + 10) + 5 * _CALL_COST
        offsets = self.shifts @ self.slopes.take(cells.plane, axis=1)
        offsets += cells.offset
        is_discordant = offsets <= -0.5
        starts = np.cumsum(cells.sizes) - cells.sizes
        losses = np.add.reduceat(is_discordant * self.planes.weights[cells.plane], starts, axis=1)
        upper_bounds = cells.upper_bounds - losses
        is_active = upper_bounds > self.state.improvement_threshold
        cutting = np.flatnonzero((offsets < 0.5) & ~is_discordant & np.repeat(is_active, cells.sizes, axis=1))
        child, parent = np.nonzero(is_active)
        first = cutting.searchsorted(child * len(cells.plane) + starts[parent])
        sizes = np.diff(first, append=len(cutting))
        children = _Cells(
            cells.radius / 2,
            cells.centres[parent] + cells.radius * self.shifts[child],
            upper_bounds[is_active],
            sizes,
            cells.plane[cutting - np.repeat(child * len(cells.plane), sizes)],
            offsets.ravel()[cutting] * 2,
        )
        if len(sizes):
            self._evaluate_centres(children, first)
        # A split that decides no pair suggests that the planes share a point, which no split resolves.
        stalled = np.flatnonzero(sizes == cells.sizes[parent])
        # Nearly parallel planes give false positives. On two axes an intersection can be deferred.
        remaining_attempts = _MAX_FALSE_POSITIVES if len(self.slopes) == 2 else len(stalled)
        for cell in stalled[np.argsort(-sizes[stalled], kind="stable")].tolist():
            if remaining_attempts == 0 or self.state.budget <= 0:
                break
            if children.upper_bounds[cell] > self.state.improvement_threshold:
                run = slice(first[cell], first[cell] + sizes[cell])
                remaining_attempts += 1 if self._solve_intersection(children, cell, run) else -1
        return children

    def _evaluate_centres(self, cells: _Cells, first: Ints) -> None:
        is_not_concordant = cells.offset * cells.radius <= self.planes.error[cells.plane]
        cumulative = np.concatenate([[0], np.cumsum(self.planes.weights[cells.plane] * is_not_concordant)])
        values = cells.upper_bounds - (cumulative[first + cells.sizes] - cumulative[first])
        best = find_first_maximum(values, self.state.tolerance)
        self._update_best(values[best], cells.centres[best])

    def _solve_intersection(self, cells: _Cells, cell: int, run: slice) -> bool:
        """If all of a cell's planes share a point, recurse on the directions from that point."""
        self.state.budget -= 5 * _CALL_COST
        planes, offsets = self.planes[cells.plane[run]], cells.offset[run]
        slopes = planes.differences[1:]
        left, singular_values, right = np.linalg.svd(slopes, full_matrices=False)
        rank = int(np.count_nonzero(singular_values > 4 * np.linalg.norm(planes.error)))
        intersection = -left[:, :rank] @ (right[:rank] @ offsets / singular_values[:rank])
        tolerance = 8 * (planes.error + planes.error.mean()) / cells.radius
        margin = 1 - np.abs(intersection).max()
        if rank == 0 or margin <= 0 or (np.abs(offsets + intersection @ slopes) > tolerance).any():
            return False
        span = left[:, :rank] @ left[:, :rank].T
        axes = _build_range_basis(span, rank)
        for face in build_cube_faces(rank):
            projected = Pairs(face @ axes @ slopes, planes.weights, 4 * planes.error)
            position = maximise_in_box(projected, cells.upper_bounds[cell], self.state)
            if position is not None:
                direction = (face[0] + position @ face[1:]) @ axes
                displacement = intersection + direction * margin / (2 * np.abs(direction).max())
                self.best = cells.centres[cell] + cells.radius * displacement
        cells.upper_bounds[cell] = -np.inf
        return True

    def _build_batches(self, cells: _Cells) -> list[_Cells]:
        """Return the cells that are not pruned, in batches."""
        is_active = (cells.upper_bounds > self.state.improvement_threshold) & (cells.sizes > 0)
        if not is_active.all():
            cells = cells.select_cells(is_active, np.repeat(is_active, cells.sizes))
        ends = np.concatenate([[0], np.cumsum(cells.sizes)])
        starts = ends.searchsorted(np.arange(0, ends[-1], _BATCH_SIZE // len(self.shifts)))
        edges = pairwise(np.unique([*starts, len(cells.sizes)]))
        return [cells.select_cells(slice(low, high), slice(ends[low], ends[high])) for low, high in edges]


def _build_range_basis(projection: Floats, rank: int) -> Floats:
    """Return orthonormal rows that span the range of `projection` and depend on that range only."""
    axes, triangle = np.linalg.qr(projection @ build_oblique_axes(np.zeros(len(projection)))[:, :rank])
    return (axes * np.sign(np.diag(triangle))).T
