"""Weighted empirical distributions within strata: survival functions, their influence, and quantiles."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.sorting import sort_with_indices

# Proportions this close are equal, so that rounding does not move a placement value across a grid point.
PROPORTION_TOLERANCE = 1e-11


class RankPosition(NamedTuple):
    """For each query, the index of the first sorted value at or above it, and of the first above it."""

    first_at_or_above: Ints
    first_above: Ints
    stratum: Ints | int


@dataclass(frozen=True)
class Ranking:
    """Values sorted within strata. It holds no weights, so bootstrap replicates share it."""

    order: Ints
    values: Floats
    bounds: Ints  # stratum s is values[bounds[s]:bounds[s + 1]]

    @classmethod
    def from_values(cls, values: Floats, stratum: Ints | None = None, stratum_count: int = 1) -> Self:
        """Sort `values` (n,) within each `stratum` (n,), an index below `stratum_count`."""
        order, sorted_values = sort_with_indices(values)
        if stratum is None or stratum_count == 1:
            return cls(order, sorted_values, np.array([0, len(values)]))
        # The narrowest integers get NumPy's radix sort.
        order = order[
            np.argsort(stratum.astype(np.min_scalar_type(stratum_count)).take(order), kind="stable")
        ]
        return cls(
            order, values.take(order), np.r_[0, np.cumsum(np.bincount(stratum, minlength=stratum_count))]
        )

    @property
    def stratum_count(self) -> int:
        return len(self.bounds) - 1

    def locate_values(self, values: Floats, stratum: Ints | None = None) -> RankPosition:
        """Return the positions of `values` (m,), each within its `stratum` (m,)."""
        return self.locate_ranked(Ranking.from_values(values, stratum, self.stratum_count), stratum)

    def locate_ranked(self, queries: Ranking, stratum: Ints | None = None, shift: float = 0) -> RankPosition:
        """Return the positions of `queries` plus `shift`. Sorted queries are several times faster."""
        at, above = np.empty((2, len(queries.order)), dtype=np.intp)
        for index in np.flatnonzero(np.diff(queries.bounds)):
            rows, start = slice(*queries.bounds[index : index + 2]), self.bounds[index]
            values, targets = self.values[start : self.bounds[index + 1]], queries.values[rows] + shift
            first = values.searchsorted(targets)
            at[queries.order[rows]] = first + start
            tied = np.flatnonzero(values.take(first, mode="clip") == targets) if len(values) else first[:0]
            first[tied] = values.searchsorted(targets[tied], "right")
            above[queries.order[rows]] = first + start
        return RankPosition(at, above, 0 if stratum is None or self.stratum_count == 1 else stratum)


@dataclass(frozen=True)
class EmpiricalDistribution:
    """The weighted distribution of ranked values; `weights` are in the values' original order."""

    ranking: Ranking
    weights: Floats

    @cached_property
    def cumulative_weights(self) -> Floats:
        cumulative = np.zeros(len(self.weights) + 1)
        np.cumsum(self.weights.take(self.ranking.order), out=cumulative[1:])
        return cumulative

    @cached_property
    def stratum_totals(self) -> Floats:
        return np.diff(self.cumulative_weights[self.ranking.bounds])

    @cached_property
    def _divisors(self) -> Floats:
        return np.where(self.stratum_totals > 0, self.stratum_totals, 1)

    def compute_survival_limits(self, position: RankPosition) -> tuple[Floats, Floats]:
        """Return the proportions (m,) of the stratum strictly above, and at or above, each `position`."""
        cumulative, total = self.cumulative_weights, self._divisors[position.stratum]
        end = cumulative[self.ranking.bounds[1:]][position.stratum]
        lo = (end - cumulative[position.first_above]) / total
        return lo, (end - cumulative[position.first_at_or_above]) / total

    def pull_back(self, position: RankPosition, by_lo: Floats, by_hi: Floats) -> Floats:
        """Return the influence (n, k), given derivatives (m, k) in the survival limits at `position`."""
        n, bounds = len(self.weights), self.ranking.bounds
        sizes, strata = np.diff(bounds), np.broadcast_to(position.stratum, len(position.first_at_or_above))
        lo, hi = self.compute_survival_limits(position)
        # A value above its whole stratum has proportions of zero for any weights.
        end = bounds[1:][position.stratum]
        at, above = (np.where(i < end, i, n) for i in (position.first_at_or_above, position.first_above))
        inverse_total = np.repeat(1 / self._divisors, sizes) if len(sizes) > 1 else 1 / self._divisors
        influence = np.empty((by_lo.shape[1], n))
        for column, d_lo, d_hi in zip(influence, by_lo.T, by_hi.T, strict=True):
            increments = np.bincount(above, d_lo, n + 1)
            increments += np.bincount(at, d_hi, n + 1)
            cumulative = np.cumsum(increments[:n], dtype=float)
            if len(sizes) == 1:
                cumulative -= d_lo @ lo + d_hi @ hi
            else:
                offsets = np.r_[0, np.where(bounds[1:-1] > 0, cumulative[bounds[1:-1] - 1], 0)]
                cumulative -= np.repeat(
                    offsets + np.bincount(strata, d_lo * lo + d_hi * hi, len(sizes)), sizes
                )
            cumulative *= inverse_total
            column[self.ranking.order] = cumulative
        return influence.T

    def list_distinct_values(self, stratum: int = 0) -> tuple[Floats, Floats, Floats]:
        """Return the ascending distinct values with positive weight in `stratum`, and survival limits."""
        start, end = self.ranking.bounds[stratum : stratum + 2]
        values = self.ranking.values[start:end]
        edges = np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1, len(values)]
        lo, hi = self.compute_survival_limits(RankPosition(start + edges[:-1], start + edges[1:], stratum))
        has_weight = hi > lo
        return values[edges[:-1][has_weight]], lo[has_weight], hi[has_weight]

    def compute_upper_quantile(self, proportion: Floats, stratum: int = 0) -> Floats:
        """Return the value with each `proportion` above it, interpolating mid-ranks on the probit scale."""
        values, lo, hi = self.list_distinct_values(stratum)
        return interpolate_linearly(-special.ndtri(proportion), -special.ndtri((lo + hi) / 2), values)

    def estimate_density(self, queries: Ranking, observation_count: float) -> Floats:
        """Return the box-kernel density (m,) of a single stratum at `queries`.

        The bandwidth for `observation_count` undersmooths, because a variance sums the density over cases.
        """
        cumulative, total = self.cumulative_weights, self.stratum_totals[0]
        quartiles = self.ranking.values[cumulative.searchsorted(total * np.array([0.2501, 0.7501])) - 1]
        spread = np.diff(quartiles)[0] / 1.35 or np.ptp(self.ranking.values) / 4 or 1.0
        half_width = 1.5 * spread * observation_count ** (-1 / 3)
        lower, upper = (
            self.ranking.locate_ranked(queries, shift=s * half_width).first_at_or_above for s in (-1, 1)
        )
        return (cumulative[upper] - cumulative[lower]) / (2 * half_width * total)


def interpolate_linearly(x: Floats, knots: Floats, values: Floats) -> Floats:
    """Interpolate `values` (k,) at `x`, and extrapolate along the chord of the outer unit of `knots`."""
    clipped = np.clip(x, knots[0], knots[-1])
    low, high = np.interp([knots[0] + 1, knots[-1] - 1], knots, values)
    slope = np.where(x < clipped, low - values[0], values[-1] - high)
    return np.interp(clipped, knots, values) + (x - clipped) * slope
