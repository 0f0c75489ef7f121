"""The distinct rows of a panel, in coordinates that are invariant to order, units and signs."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from rocreg.errors import FitError
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.numerics.arrays import Bools, Floats, Ints, find_distinct_rows, sum_by_group
from rocreg.numerics.distribution import Ranking
from rocreg.numerics.sorting import sort_with_indices

# Rounding error is bounded by these proportions of a value's magnitude and of its marker's spread.
_RELATIVE_ERROR = 2.0**-50
_SPREAD_ERROR = 2.0**-44
_EQUALITY_TOLERANCE = 16  # values within this many rounding errors are equal
_MAX_MERGED_VALUES = 8
_COLLINEARITY_TOLERANCE = 1e-9
_OUTLIER_DISTANCE = 4.0
_MIN_PACKED_SORT_SIZE = 20_000


@dataclass(frozen=True)
class Points:
    """Distinct rows as uncorrelated coordinates, sorted by stratum and then along the first axis.

    The first axis is close to the discriminant direction. A direction's objective is the weight of
    its concordant pairs. A point that is both a case and a control is a tied pair in every direction.
    """

    coordinates: Floats  # axes x points
    error: Floats  # a bound on each point's rounding error
    stratum: Ints
    case_weight: Floats
    control_weight: Floats
    point_of_row: Ints  # the point index of each of the panel's paired rows
    to_markers: Floats  # maps a direction to coefficients of the markers
    is_resolved: bool  # False when a marker spans so many orders of magnitude that distinct values merged

    @classmethod
    def from_panel(cls, panel: Panel) -> Self:
        panel = panel.select_paired_rows()
        centre, spread = compute_centre_and_spread(panel.markers)
        error = _RELATIVE_ERROR * np.abs(panel.markers) / spread + _SPREAD_ERROR
        levels, is_resolved = _encode_levels(panel.markers, error * spread)
        rows, point_of_row = find_distinct_rows([panel.stratum, *levels[::-1]], len(panel.stratum))
        weights, groups = panel.weights / panel.weights.min(), (panel.cases, panel.controls)
        case, control = (_sum_weights(point_of_row[group], weights[group], len(rows)) for group in groups)
        stratum, levels = panel.stratum[rows], levels[:, rows]
        is_varying = (np.diff(levels)[:, stratum[1:] == stratum[:-1]] != 0).any(axis=1)
        if not is_varying.any():
            raise FitError("No marker varies among the rows that are compared.")
        standardised = (panel.markers[rows] - centre) / spread
        transform = _compute_canonical_axes(standardised, is_varying, stratum, case, control)
        coordinates = transform.T @ standardised.T
        # Near-optimal directions nearly preserve this order, which makes sorts and gathers cache-local.
        order = _argsort_within_strata(coordinates[0], stratum)
        error = error[rows[order]] @ np.linalg.norm(transform, axis=1)
        return cls(
            coordinates.take(order, axis=1),
            error,
            stratum,
            case[order],
            control[order],
            np.argsort(order)[point_of_row],
            transform / spread[:, None],
            is_resolved,
        )

    def select_rows(self, panel: Panel, mask: Bools) -> Self:
        """Return the points of the rows in `mask` (n,) of their `panel`, on the same axes."""
        rows = mask[panel.weights * panel.opposite_weight > 0]
        kept, point_of_row = np.unique(self.point_of_row[rows], return_inverse=True)
        arrays = self.error[kept], self.stratum[kept], self.case_weight[kept], self.control_weight[kept]
        points = type(self)(
            self.coordinates[:, kept], *arrays, point_of_row, self.to_markers, self.is_resolved
        )
        if not len(kept) or points.total_weight == points.tied_weight:
            raise FitError("No case and control differ among the rows that are compared.")
        return points

    @property
    def dimension(self) -> int:
        return len(self.coordinates)

    def __len__(self) -> int:
        return len(self.error)

    @cached_property
    def cases(self) -> Ints:
        return np.flatnonzero(self.case_weight)

    @cached_property
    def controls(self) -> Ints:
        return np.flatnonzero(self.control_weight)

    @cached_property
    def shared_indices(self) -> Ints:
        """The points that are both a case and a control."""
        return np.flatnonzero(self.case_weight * self.control_weight)

    @cached_property
    def _stratum_totals(self) -> tuple[Floats, Floats]:
        return _sum_weights(self.stratum, self.case_weight), _sum_weights(self.stratum, self.control_weight)

    @cached_property
    def total_weight(self) -> float:
        return float(np.dot(*self._stratum_totals))

    @cached_property
    def tied_weight(self) -> float:
        return float(self.case_weight @ self.control_weight)

    @cached_property
    def cross_strata_weight(self) -> float:
        """The weight of cases with controls of earlier strata, which `sort_by_score` ranks below them."""
        cases, controls = self._stratum_totals
        return float(cases[1:] @ np.cumsum(controls)[:-1])

    @cached_property
    def pair_count(self) -> float:
        """The unweighted number of case-control pairs of points."""
        stratum_count, groups = self.stratum[-1] + 1, (self.cases, self.controls)
        cases, controls = (np.bincount(self.stratum[group], minlength=stratum_count) for group in groups)
        return float(cases @ controls)

    @property
    def noise_scale(self) -> float:
        """The order of the rotations within which the AUC's steps, not its curvature, decide the maximum."""
        return float(self.pair_count ** (-1 / 3))

    @property
    def tolerance(self) -> float:
        """The absolute tolerance for comparing objectives."""
        return 1e-12 * self.total_weight

    def sort_by_score(self, score: Floats) -> Ints:
        """Return the point indices sorted by stratum, then by `score`."""
        return _argsort_within_strata(score, self.stratum)

    def compress_scores(self, score: Floats, max_gap: float) -> tuple[Ints, Floats]:
        """Return the sorted indices, and their scores with gaps capped at `max_gap`, also between strata."""
        order = self.sort_by_score(score)
        gaps = np.minimum(np.diff(score[order]), max_gap)
        gaps[self.stratum[1:] != self.stratum[:-1]] = max_gap
        return order, np.concatenate([[0], np.cumsum(gaps)])

    def compute_objective(self, direction: Floats) -> float:
        order = self.sort_by_score(direction @ self.coordinates)
        below = np.cumsum(self.control_weight[order])
        return float(self.case_weight[order[1:]] @ below[:-1]) - self.cross_strata_weight

    def compute_objectives(self, directions: Floats) -> Floats:
        """Return the objective of each row of `directions`. On few points it is faster than a loop."""
        order = (directions @ self.coordinates).argsort(axis=1)
        if self.stratum[-1] > 0:
            order = np.take_along_axis(order, self.stratum.take(order).argsort(axis=1, kind="stable"), axis=1)
        at_or_below = self.control_weight.take(order).cumsum(axis=1)
        return (
            np.vecdot(self.case_weight.take(order), at_or_below) - self.tied_weight - self.cross_strata_weight
        )

    def convert_to_auc(self, value: float) -> float:
        return (value + self.tied_weight / 2) / self.total_weight

    def convert_to_direction(self, coefficients: Floats) -> Floats:
        """Return the unit direction that corresponds to the markers' `coefficients`."""
        columns = np.flatnonzero(self.to_markers.any(axis=1))
        norms = np.linalg.norm(self.to_markers[columns], axis=1)
        scaled_transform = self.to_markers[columns] / norms[:, None]
        return normalise_rows(np.linalg.solve(scaled_transform, coefficients[columns] / norms))


def normalise_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale a vector, or each row, to length one."""
    return vectors / np.maximum(np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True)), 1e-30)


def _sum_weights(group: Ints, weights: Floats, size: int = 0) -> Floats:
    return np.bincount(group, weights, size).astype(float, copy=False)


def _argsort_within_strata(score: Floats, stratum: Ints) -> Ints:
    if stratum[-1] > 0:
        return Ranking.from_values(score, stratum, stratum[-1] + 1).order
    return np.argsort(score) if len(score) < _MIN_PACKED_SORT_SIZE else sort_with_indices(score)[0]


@cache
def _build_fixed_random_matrix(size: int) -> Floats:
    return np.random.default_rng(size).standard_normal((size, size))


def build_oblique_axes(first: Floats) -> Floats:
    """Return orthonormal columns, the first near `first`, oblique to any lattice that the data lie on."""
    columns = _build_fixed_random_matrix(len(first)).copy()
    columns[:, 0] = normalise_rows(first) + 0.01 * normalise_rows(columns[:, 0])
    axes, triangle = np.linalg.qr(columns)
    return axes * np.sign(np.diag(triangle))


def compute_centre_and_spread(markers: Floats) -> tuple[Floats, Floats]:
    """Return the median and the median absolute deviation of each marker's distinct values."""
    centre, spread = np.empty((2, markers.shape[1]))
    for k, column in enumerate(markers.T):
        values = np.sort(column)
        values = values[np.concatenate([[True], np.diff(values) > 1e-12 * np.abs(values[1:])])]
        middle = [(len(values) - 1) // 2, len(values) // 2]
        centre[k] = values[middle].sum() / 2
        spread[k] = np.sort(np.abs(values - centre[k]))[middle].sum() / 2 or abs(centre[k]) or 1.0
    return centre, spread


def _encode_levels(markers: Floats, error: Floats) -> tuple[Ints, bool]:
    """Return integer codes that merge values equal up to rounding, and whether few distinct ones merged."""
    levels, is_resolved = np.zeros(markers.shape[::-1], dtype=np.intp), True
    for level, column, tolerance in zip(levels, markers.T, error.T, strict=True):
        order = np.argsort(column)
        values = column[order]
        gaps = np.diff(values)
        is_distinct = gaps > _EQUALITY_TOLERANCE * tolerance[order[1:]]
        level[order[1:]] = np.cumsum(is_distinct)
        merged_count = int(np.count_nonzero(~is_distinct & (gaps > 1e-6 * np.abs(values[1:]))))
        is_resolved &= merged_count <= _MAX_MERGED_VALUES
    return levels, is_resolved


def _compute_canonical_axes(
    standardised: Floats, is_varying: Bools, stratum: Ints, case: Floats, control: Floats
) -> Floats:
    """Sign and order the markers by their marginal effects, decorrelate them, and rotate to the discriminant.

    Outliers are downweighted throughout. Constant and collinear markers get no weight: a fold or a
    resample can make them so.
    """
    distance = np.square(standardised).mean(axis=1)
    robust_weights = 1 / np.maximum(1, distance / _OUTLIER_DISTANCE**2)
    sizes = np.bincount(stratum, robust_weights)
    stratum_means = sum_by_group(stratum, standardised * robust_weights[:, None], len(sizes)) / sizes[:, None]
    centred = standardised - stratum_means[stratum]
    contrast = case * np.bincount(stratum, control)[stratum] - control * np.bincount(stratum, case)[stratum]
    tie_breaker = 1e-4 * case / case.sum() / (1 + distance)  # orients a marker with no marginal effect
    effect = (contrast / np.abs(contrast).sum().clip(1) + tie_breaker) @ np.tanh(centred)
    columns = [k for k in np.argsort(-np.abs(effect).round(12), kind="stable") if is_varying[k]]
    signs = np.where(effect < -1e-13, -1.0, 1.0)
    weighted = centred * signs * np.sqrt(robust_weights / len(robust_weights))[:, None]
    while True:
        triangle = np.asarray(np.linalg.qr(weighted[:, columns], mode="r"))
        sizes = np.linalg.norm(triangle[:, : len(triangle)], axis=0)
        collinear = np.flatnonzero(np.abs(np.diag(triangle)) <= _COLLINEARITY_TOLERANCE * sizes)
        if len(collinear) == 0:
            break
        del columns[collinear[0]]
    whitening = np.zeros((len(signs), len(columns)))
    whitening[columns] = np.linalg.inv(triangle) * np.sign(np.diag(triangle)) * signs[columns, None]
    discriminant = (contrast * np.sqrt(robust_weights)) @ centred @ whitening / np.abs(contrast).sum().clip(1)
    return whitening @ build_oblique_axes(discriminant + 1e-6)
