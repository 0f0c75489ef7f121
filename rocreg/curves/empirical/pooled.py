"""The ordinary empirical curve: one sort, after which any weights cost linear time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from rocreg.curves.empirical.curve import EmpiricalCurve
from rocreg.curves.empirical.runs import Runs
from rocreg.errors import FitError
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.sorting import sort_with_indices


@dataclass(frozen=True)
class PooledSource:
    """A marker as *levels*: 0 for the rows with its highest value, 1 for the next, and so on."""

    level: Ints
    values: Floats  # of the levels, descending
    case_row_count: int

    @classmethod
    def from_marker(cls, marker: Floats, case_count: int) -> Self:
        """Rank `marker` (n,), whose first `case_count` rows are cases."""
        order, values = sort_with_indices(marker)
        order, values = order[::-1], values[::-1]
        level = np.empty(len(marker), dtype=np.intp)
        is_new = np.ones(len(marker), dtype=bool)
        np.not_equal(values[1:], values[:-1], out=is_new[1:])
        if is_new.all():
            level[order] = np.arange(len(marker))
            return cls(level, values, case_count)
        level[order] = is_new.cumsum() - 1
        return cls(level, values[is_new], case_count)

    def build_curve(self, weights: Floats) -> PooledCurve:
        return PooledCurve(self, weights)

    @cached_property
    def runs(self) -> Runs:
        return Runs.from_levels(self.level, self.case_row_count)


class PooledCurve(EmpiricalCurve):
    """Its atoms are the levels; vertex k + 1 is the rule "positive at or above level k"."""

    def __init__(self, source: PooledSource, weights: Floats) -> None:
        case_count, size = source.case_row_count, len(source.values)
        self._cases, self._controls = source.level[:case_count], source.level[case_count:]
        self.mass = cast(Floats, np.bincount(self._cases, weights[:case_count], size))
        self.control_mass = cast(Floats, np.bincount(self._controls, weights[case_count:], size))
        self._case_total, self._control_total = self.mass.sum(), self.control_mass.sum()
        if not (self._case_total > 0 and self._control_total > 0):
            raise FitError("A curve needs both cases and controls.")
        self.mass /= self._case_total
        self.control_mass /= self._control_total
        self._fpr = _compute_cumulative_proportions(self.control_mass)
        self.lo, self.hi = self._fpr[:-1], self._fpr[1:]

    @cached_property
    def vertices(self) -> tuple[Floats, Floats]:
        return self._fpr, _compute_cumulative_proportions(self.mass)

    def compute_case_influence(self, values: Floats) -> Floats:
        return _compute_mean_influence(values, self.mass, self._cases, self._case_total)

    def compute_control_influence(self, lo_gradient: Floats, hi_gradient: Floats) -> Floats:
        # A control raises both ends of every lower level, and the upper end of its own.
        gradient = (lo_gradient + hi_gradient)[::-1].cumsum()[::-1]
        gradient -= lo_gradient
        return self.compute_control_mean_influence(gradient)

    def compute_rate_influence(self, fpr: float, window: tuple[float, float]) -> Floats:
        return self.compute_control_mean_influence(self.compute_positive_proportions(fpr))

    def compute_control_mean_influence(self, values: Floats) -> Floats:
        """Return each control's influence on the controls' mean of `values` (levels,)."""
        return _compute_mean_influence(values, self.control_mass, self._controls, self._control_total)


def _compute_cumulative_proportions(mass: Floats) -> Floats:
    cumulative = np.zeros(len(mass) + 1)
    mass.cumsum(out=cumulative[1:])
    cumulative /= cumulative[-1]
    return cumulative


def _compute_mean_influence(values: Floats, mass: Floats, level: Ints, total: float) -> Floats:
    influence = values.take(level)
    influence -= mass @ values
    influence /= total
    return influence
