"""Explicit enumeration of subsets of the case-control pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rocreg.models.maxauc.engine.points import Points
from rocreg.numerics.arrays import Bools, Floats, Ints

_TIE_TOLERANCE = 1e-14  # scores this close are treated as tied


@dataclass(frozen=True)
class Pairs:
    """Case-minus-control differences. A pair is concordant if its product with a direction is positive."""

    differences: Floats  # axes x pairs
    weights: Floats
    error: Floats  # of each product, from rounding

    @classmethod
    def from_indices(
        cls, points: Points, case: Ints, control: Ints, coordinates: Floats | None = None
    ) -> Self:
        """Pair the point indices `case` and `control`; `coordinates` overrides `points.coordinates`."""
        if len(points.shared_indices):
            case, control = case[case != control], control[case != control]
        coordinates = points.coordinates if coordinates is None else coordinates
        return cls(
            coordinates.take(case, axis=1) - coordinates.take(control, axis=1),
            points.case_weight[case] * points.control_weight[control],
            points.error[case] + points.error[control],
        )

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, selection: Ints | Bools) -> Self:
        index = np.flatnonzero(selection) if selection.dtype == bool else selection
        return type(self)(self.differences.take(index, axis=1), self.weights[index], self.error[index])

    def rescale_differences(self, sizes: Floats) -> Self:
        return type(self)(self.differences / sizes, self.weights, self.error / np.abs(sizes))

    def normalise_differences(self) -> Self:
        return self.rescale_differences(np.sqrt(np.einsum("ij,ij->j", self.differences, self.differences)))


def expand_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Return every (k, m) with `starts[k] <= m < stops[k]`."""
    lengths = stops - starts
    range_index = np.repeat(np.arange(len(starts)), lengths)
    return range_index, np.arange(len(range_index)) + (stops - np.cumsum(lengths))[range_index]


def sample_ranges(starts: Ints, stops: Ints, size: int) -> tuple[Ints, Ints]:
    """Return `size` evenly spaced elements of `expand_ranges(starts, stops)`."""
    ends = np.cumsum(stops - starts)
    sampled = np.arange(size) * ends[-1] // size
    range_index = ends.searchsorted(sampled, "right")
    return range_index, (stops - ends)[range_index] + sampled


def find_nearest_pairs(points: Points, direction: Floats, max_pairs: int) -> Pairs:
    """Return up to `max_pairs` pairs with the closest scores, which a small rotation can reorder."""
    score = direction @ points.coordinates
    max_gap = np.ptp(score) + 1.0 if points.pair_count <= max_pairs else 8.0
    order, position = points.compress_scores(score, 2 * max_gap)
    while True:
        is_case, is_control = points.case_weight[order] > 0, points.control_weight[order] > 0
        cases, controls = position[is_case], position[is_control]
        starts, stops = controls.searchsorted(cases - max_gap), controls.searchsorted(cases + max_gap)
        count = (stops - starts).sum() - np.count_nonzero(is_case & is_control)
        if count <= max_pairs:
            case, control = expand_ranges(starts, stops)
            break
        if max_gap < _TIE_TOLERANCE:
            case, control = sample_ranges(starts, stops, max_pairs)
            break
        max_gap *= 0.9 * max_pairs / count
        gaps = np.minimum(np.diff(position, prepend=-np.inf, append=np.inf), 2 * max_gap)
        is_near = np.minimum(gaps[:-1], gaps[1:]) < max_gap
        order, position = order[is_near], np.cumsum(gaps[:-1][is_near])
    return Pairs.from_indices(points, order[is_case][case], order[is_control][control])
