"""The inverse of a marker that is a monotone function of one column, such as log(psa)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocreg.errors import InputError
from rocreg.formula import Expression
from rocreg.numerics.arrays import Floats

_PROBE_DISTANCES = np.r_[2.0 ** np.arange(-30, 60, 0.25), 2.0 ** np.arange(60, 1024, 8), np.inf]
_REFINEMENT_COUNT, _REFINEMENT_POINTS = 14, 33
_MAX_BISECTIONS = 1100  # halves any interval of floats down to adjacent ones


@dataclass(frozen=True)
class MonotoneInverse:
    """The inverse of a nondecreasing `function` of `sign` times a column, which has `values` at `knots`."""

    function: Callable[[Floats], Floats]
    sign: int
    knots: Floats  # ascending; the outer ones bound the interval on which `function` is monotone
    values: Floats
    observed: slice  # the knots that are in the data

    def invert_thresholds(self, thresholds: Floats) -> Floats:
        """Return the column's values (k,) at or beyond which `function` reaches `thresholds` (k,).

        A value in the data is returned exactly. A threshold that is never reached is infinite.
        """
        index = self.values.searchsorted(thresholds)
        low, high = np.r_[self.knots[0], self.knots][index], np.r_[self.knots, np.inf][index]
        rows = np.flatnonzero(np.isfinite(low) & np.isfinite(high) & np.isfinite(thresholds))
        for _ in range(_MAX_BISECTIONS):
            middle = low[rows] / 2 + high[rows] / 2
            is_open = (low[rows] < middle) & (middle < high[rows])
            rows, middle = rows[is_open], middle[is_open]
            if not len(rows):
                break
            is_reached = self.function(middle) >= thresholds[rows]
            high[rows[is_reached]], low[rows[~is_reached]] = middle[is_reached], middle[~is_reached]
        high[(thresholds == np.inf) & (self.values[-1] == np.inf)] = self.knots[-1]
        knots, values = self.knots[self.observed], self.values[self.observed]
        nearest = values[:-1].searchsorted(thresholds)
        inverse = np.where(values[nearest] == thresholds, knots[nearest], high)
        return np.where(np.isnan(thresholds), np.nan, self.sign * inverse + 0.0)


@dataclass(frozen=True, eq=False)
class MarkerTransform:
    """An `expression` of one `column` (n,) with frequencies `counts`, and the oriented `marker` (n,)."""

    expression: Expression
    column: Floats
    counts: Floats | None
    marker: Floats
    marker_sign: int

    @property
    def column_name(self) -> str:
        return self.expression.variables[0]

    def __reduce__(self) -> tuple[object, ...]:
        """Omit the cached inverse, which holds a closure."""
        return type(self), (self.expression, self.column, self.counts, self.marker, self.marker_sign)

    @cached_property
    def inverse(self) -> MonotoneInverse | None:
        """The inverse; None unless the marker is an elementwise function that is monotone over the data."""
        distinct, first_rows = np.unique(self.column, return_index=True)
        values = self.marker[first_rows]
        sign = 1 if values[-1] > values[0] else -1
        knots, values = sign * distinct[::sign], values[::sign]
        if values[0] == values[-1] or (np.diff(values) < 0).any():
            return None
        try:
            compute_marker = self.expression.fit_elementwise_function(self.column, self.counts)

            def compute_oriented(points: Floats) -> Floats:
                return self.marker_sign * compute_marker(sign * points + 0.0)

            if not np.allclose(compute_oriented(sign * self.column), self.marker, rtol=1e-12, atol=0):
                return None
        except InputError:
            return None
        scale = knots[-1] - knots[0]
        below = -_extend_monotone_range(lambda points: -compute_oriented(-points), -knots[0], scale)[:, ::-1]
        above = _extend_monotone_range(compute_oriented, knots[-1], scale)
        observed = slice(below.shape[1], below.shape[1] + len(knots))
        knots, values = np.hstack([below, [knots, values], above])
        return MonotoneInverse(compute_oriented, sign, knots, values, observed)


def _extend_monotone_range(function: Callable[[Floats], Floats], start: float, scale: float) -> Floats:
    """Return points above `start` and their values (2, k), as far as `function` is defined and rises."""
    with np.errstate(over="ignore"):
        points = start + np.r_[0, scale * _PROBE_DISTANCES]
    accepted = []
    for _ in range(_REFINEMENT_COUNT):
        # Zero is where most functions end, and no grid would contain it exactly.
        points = np.union1d(points, np.clip(0.0, points[0], points[-1]))
        values = _evaluate_where_defined(function, points)
        is_rising = values[1:] >= values[:-1]
        count = len(points) if is_rising.all() else 1 + int(is_rising.argmin())
        if count == len(points) or np.isinf(points[count]):
            break
        # The last rising point may be just past a maximum.
        first = max(count - 2, 0)
        accepted.append([points[:first], values[:first]])
        refined = np.linspace(points[first], points[count], _REFINEMENT_POINTS)
        points, last = refined, [points[first:count], values[first:count]]
    else:
        return np.hstack([*accepted, last])[:, 1:]
    return np.hstack([*accepted, [points[:count], values[:count]]])[:, 1:]


def _evaluate_where_defined(function: Callable[[Floats], Floats], points: Floats) -> Floats:
    """Return `function(points)`. A user's function may raise outside its domain, which gives NaN there."""
    try:
        return function(points)
    except InputError:
        if len(points) == 1:
            return np.full(1, np.nan)
    first, second = np.array_split(points, 2)
    values = _evaluate_where_defined(function, first)
    rest = np.full(len(second), np.nan) if np.isnan(values[-1]) else _evaluate_where_defined(function, second)
    return np.r_[values, rest]
