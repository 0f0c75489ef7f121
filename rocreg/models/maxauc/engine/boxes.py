"""Branch and bound over all directions, with bounds from ranks that need no enumeration of pairs.

Every direction passes through a face of a cube, and the faces are cut into boxes. A pair is concordant
somewhere in a box only if it is at a corner, and so only if the case's highest rank over the corners exceeds
the control's lowest. Once few pairs are undecided, they are enumerated and passed to `cells`.

One direction can tie too many pairs to enumerate, as a binary marker's does. Close to it rounding decides the
ranks, so a line is cut exactly there, and each half takes the ranks on that side.
"""

import heapq
from functools import lru_cache, reduce
from itertools import count
from typing import NamedTuple

import numpy as np

from rocreg.models.maxauc.engine import cells
from rocreg.models.maxauc.engine.pairs import Pairs, expand_ranges, sample_ranges
from rocreg.models.maxauc.engine.points import Points
from rocreg.models.maxauc.engine.sweep import compute_binned_gains
from rocreg.numerics.arrays import Floats, Ints, iterate_blocks

_MAX_ENUMERATED_PAIRS = 2_000_000
_BIN_COUNT = 512
_BREAKPOINT_SAMPLE_SIZE = 1000
_MAX_CACHED_RANKS = 50_000_000
_MIN_RADIUS = 2.0**-44
_MIN_STALLED_RADIUS = 2.0**-12  # closer to a direction that ties pairs, rounding may decide their ranks


class _Box(NamedTuple):
    frame: Floats  # rows: the centre, then the half-widths along each axis
    radius: float
    upper_bound: float
    parent_undecided: float


class _Overlaps(NamedTuple):
    """The cases, or the controls, by lowest rank; each is undecided with a run of the other group."""

    members: Ints
    starts: Ints
    stops: Ints


def prove_maximum(points: Points, state: cells.SearchState) -> Floats | None:
    """Update `state` to the global maximum; return its direction, or None if `state` was optimal.

    If the budget is exhausted first, `state.unexplored_bound` bounds the unexplored boxes.
    """
    return _BoxSearch(points, state).find_maximum()


def _get_enumeration_limit(points: Points) -> int:
    """Return the number of undecided pairs below which enumeration is faster than branching."""
    return max(4000, 10 * len(points)) if points.dimension == 2 else max(30_000, 16 * len(points))


def _rotate_anticlockwise(direction: tuple[float, ...]) -> Floats:
    """Return the anticlockwise tangent of a two-dimensional `direction`."""
    return np.array([-direction[1], direction[0]])


class _BoxSearch:
    def __init__(self, points: Points, state: cells.SearchState) -> None:
        self.points, self.state = points, state
        self.corners = cells.build_cube_corners(points.dimension)[2 ** (points.dimension - 1) :]
        self.case_weights = points.case_weight[points.cases]
        self.control_weights = points.control_weight[points.controls]
        self.tie_tolerance = 2 * points.error.max()
        self.ranks = lru_cache(_MAX_CACHED_RANKS // len(points))(self._compute_ranks)
        self.queue: list[tuple[float, int, _Box]] = []
        self.sequence_numbers = count()

    def find_maximum(self) -> Floats | None:
        best = None
        for face in cells.build_cube_faces(self.points.dimension):
            self._enqueue_box(face, 1.0, np.inf)
        while self.queue:
            box = heapq.heappop(self.queue)[2]
            if box.upper_bound <= self.state.improvement_threshold:
                break
            if self.state.budget < 0:
                self.state.record_unexplored(box.upper_bound)
                break
            low, high = self._compute_rank_range(box.frame)
            undecided = self._count_undecided(low, high)
            # Bisection cannot separate the pairs that one direction ties.
            is_stalled = box.radius < 0.1 and undecided > 0.75 * box.parent_undecided
            is_small = undecided <= _get_enumeration_limit(self.points)
            if is_small or (is_stalled and undecided <= _MAX_ENUMERATED_PAIRS):
                position = self._solve_box(box, low, high, int(undecided))
                if position is not None:
                    best = box.frame[0] + position @ box.frame[1:]
            elif is_stalled and self.points.dimension == 2:
                self._split_line(box, self._find_median_breakpoint(box, low, high))
            elif box.radius > (_MIN_STALLED_RADIUS if is_stalled else _MIN_RADIUS):
                for corner in self.corners:
                    frame = box.frame / 2
                    frame[0] += corner @ frame
                    self._enqueue_box(frame, box.radius / 2, undecided)
            elif self.points.dimension > 2:  # on a line, adjacent boxes cover it up to rounding
                self.state.record_unexplored(box.upper_bound)
        del self.ranks  # it refers back to self, and would keep the points alive
        return best

    def _compute_ranks(self, direction: tuple[float, ...]) -> tuple[Ints, Ints]:
        """Return the ranks just before and just after the direction, which differ only on a line."""
        points = self.points
        self.state.budget -= 20 * len(points)
        score = direction @ points.coordinates
        order, before = points.sort_by_score(score), np.empty(len(points), dtype=np.int32)
        before[order] = np.arange(len(order))
        if points.dimension != 2:
            return before, before
        gaps = np.diff(score.take(order))
        close = np.flatnonzero(gaps <= self.tie_tolerance)
        close = close[gaps[close] <= 2 * points.error[order[close]]]
        close = close[points.stratum[close] == points.stratum[close + 1]]
        if len(close) == 0:
            return before, before
        positions = np.union1d(close, close + 1)
        run, members, after = np.cumsum(~np.isin(positions, close + 1)), order[positions], before.copy()
        tangent_score = _rotate_anticlockwise(direction) @ points.coordinates[:, members]
        before[members[np.lexsort([-tangent_score, run])]] = positions
        after[members[np.lexsort([tangent_score, run])]] = positions
        return before, after

    def _compute_rank_range(self, frame: Floats) -> tuple[Ints, Ints]:
        self.state.budget -= len(self.corners) * (len(self.points) + 1000) + 10 * len(self.points) + 20_000
        ranks = []
        for corner in map(tuple, (self.corners @ frame).tolist()):
            is_after = len(corner) == 2 and _rotate_anticlockwise(corner) @ (frame[0] - corner) > 0
            ranks.append(self.ranks(corner)[int(is_after)])
        return reduce(np.minimum, ranks), reduce(np.maximum, ranks)

    def _find_median_breakpoint(self, box: _Box, low: Ints, high: Ints) -> float:
        """Return the median breakpoint of the undecided pairs on a line, from a systematic sample."""
        overlaps, differences = self._find_overlaps(low, high), []
        counts = np.array([(group.stops - group.starts).sum() for group in overlaps])
        sample_sizes = _BREAKPOINT_SAMPLE_SIZE * counts // counts.sum()
        for group, opposite, size in zip(overlaps, overlaps[::-1], sample_sizes, strict=True):
            range_index, opposite_index = sample_ranges(group.starts, group.stops, size)
            first, second = group.members[range_index], opposite.members[opposite_index]
            differences.append(self.points.coordinates[:, first] - self.points.coordinates[:, second])
        offsets, slopes = box.frame @ np.hstack(differences)
        is_inside = np.abs(offsets) < np.abs(slopes)
        return float(np.median(-offsets[is_inside] / slopes[is_inside])) if is_inside.any() else 0.0

    def _split_line(self, box: _Box, position: float) -> None:
        for end in (-1, 1):
            proportion = abs(end - position) / 2
            frame = np.array([[1, (end + position) / 2], [0, proportion]]) @ box.frame
            self._enqueue_box(frame, proportion * box.radius, np.inf)

    def _enqueue_box(self, frame: Floats, radius: float, parent_undecided: float) -> None:
        points = self.points
        low, high = self._compute_rank_range(frame)
        below = self._sum_below_rank(low[points.controls], self.control_weights)
        upper_bound = self.case_weights @ below.take(high[points.cases]) - points.cross_strata_weight
        reordered = points.shared_indices[high[points.shared_indices] > low[points.shared_indices]]
        upper_bound -= points.case_weight[reordered] @ points.control_weight[reordered]
        if upper_bound > self.state.improvement_threshold:
            priority = -round(upper_bound / self.state.tolerance + 0.37)
            box = _Box(frame, radius, upper_bound, parent_undecided)
            heapq.heappush(self.queue, (priority, next(self.sequence_numbers), box))

    def _sum_below_rank(self, ranks: Ints, weights: Floats | None = None) -> np.ndarray:
        """Return the total of `weights`, or the count, of `ranks` below each rank."""
        return np.cumsum(np.bincount(ranks + 1, weights, len(self.points) + 1))

    def _count_undecided(self, low: Ints, high: Ints) -> float:
        cases, controls = self.points.cases, self.points.controls
        possible = self._sum_below_rank(low[controls]).take(high[cases]).sum()
        return float(possible - self._sum_below_rank(high[controls]).take(low[cases]).sum())

    def _solve_box(self, box: _Box, low: Ints, high: Ints, undecided: int) -> Floats | None:
        coordinates = box.frame @ self.points.coordinates
        cases, controls = groups = self._find_overlaps(low, high)
        if self.points.dimension == 2 and undecided > 16 * _BIN_COUNT:
            self.state.budget -= 8 * undecided
            if self._can_prune_line(box.upper_bound - self.state.improvement_threshold, coordinates, groups):
                return None
        early_case, late_control = expand_ranges(cases.starts, cases.stops)
        early_control, late_case = expand_ranges(controls.starts, controls.stops)
        case = cases.members[np.concatenate([early_case, late_case])]
        control = controls.members[np.concatenate([late_control, early_control])]
        pairs = Pairs.from_indices(self.points, case, control, coordinates)
        return cells.maximise_in_box(pairs, box.upper_bound, self.state)

    def _find_overlaps(self, low: Ints, high: Ints) -> tuple[_Overlaps, _Overlaps]:
        """In each undecided pair, one range of ranks starts inside the other."""
        # Sorting rank and index packed together is several times faster than an argsort.
        cases, controls = (
            np.sort(low[group].astype(np.int64) << 32 | group) & 0xFFFFFFFF
            for group in (self.points.cases, self.points.controls)
        )
        controls_below = self._sum_below_rank(low[controls])
        cases_up_to = self._sum_below_rank(low[cases])[1:]
        return (
            _Overlaps(cases, controls_below.take(low[cases]), controls_below.take(high[cases])),
            _Overlaps(controls, cases_up_to.take(low[controls]), cases_up_to.take(high[controls])),
        )

    def _can_prune_line(self, weight: float, coordinates: Floats, overlaps: tuple[_Overlaps, ...]) -> bool:
        """Whether every position on a line loses at least `weight`; most lines then need no sort."""
        points, (cases, controls) = self.points, overlaps
        # With the controls negated, a pair's difference is a sum, whichever of the two comes first.
        signed = [coordinates.take(cases.members, axis=1), -coordinates.take(controls.members, axis=1)]
        masses = [points.case_weight[cases.members], points.control_weight[controls.members]]
        is_weighted = any((mass != 1).any() for mass in masses)
        gains = np.zeros(2 * _BIN_COUNT + 4)
        for group, (_, starts, stops) in enumerate(overlaps):
            for rows in iterate_blocks(len(starts), int(np.mean(stops - starts)) + 1, 1 << 15):
                range_index, opposite_index = expand_ranges(starts[rows], stops[rows])
                offsets, slopes = (
                    first[rows].take(range_index) + second.take(opposite_index)
                    for first, second in zip(signed[group], signed[1 - group], strict=True)
                )
                weights = None
                if is_weighted:
                    weights = masses[group][rows].take(range_index) * masses[1 - group].take(opposite_index)
                if len(points.shared_indices):
                    weights = ((offsets != 0) | (slopes != 0)) * (1.0 if weights is None else weights)
                gains += compute_binned_gains(offsets, slopes, weights, _BIN_COUNT)
                if gains[::2].sum() - np.cumsum(gains)[1:-2].max() >= weight:
                    return True
        return False
