"""Measure how heavily a marker is tied."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocreg.data.sample import AnalysisSample
from rocreg.numerics.arrays import Floats

_POINT_MASS_PROPORTION, _MIN_POINT_MASS_COUNT = 0.1, 5
_MAX_RATINGS = 10
_MAX_ROUNDING_PROPORTION = 1 / 3  # a tie of over so many controls is more than rounding


def is_point_mass(count: float, total: float) -> bool:
    """Return whether `count` tied values among `total` are a point mass."""
    return bool(count > _POINT_MASS_PROPORTION * total and count >= _MIN_POINT_MASS_COUNT)


@dataclass(frozen=True, eq=False)
class MarkerShape:
    """The ties and the overlap of a marker's `values` (n,) on the rows of `sample`."""

    values: Floats
    sample: AnalysisSample

    @cached_property
    def _max_control_tie_count(self) -> float:
        values, counts = self.sample.sort_group_values(self.values, self.sample.design.controls)
        starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
        return float((counts if len(starts) == len(counts) else np.add.reduceat(counts, starts)).max())

    def _has_boundary_mass(self, group: slice) -> bool:
        """Return whether `group` has a point mass at the marker's minimum or maximum."""
        is_boundary = self.values[group] == [[self.values.min()], [self.values.max()]]
        counts = self.sample.design.counts[group]
        return is_point_mass((is_boundary @ counts).max(), counts.sum())

    @cached_property
    def is_heavily_tied(self) -> bool:
        """Whether the controls have a point mass, or the cases have one at the minimum or maximum."""
        has_control_mass = is_point_mass(self._max_control_tie_count, self.sample.control_count)
        return has_control_mass or self._has_boundary_mass(self.sample.design.cases)

    @cached_property
    def is_ordinal(self) -> bool:
        """Whether the marker is a rating, or has a dominant value or a point mass at a limit."""
        groups = self.sample.design.cases, self.sample.design.controls
        return self.is_heavily_tied and (
            self._max_control_tie_count > _MAX_ROUNDING_PROPORTION * self.sample.control_count
            or len(np.unique(self.values)) <= _MAX_RATINGS
            or any(map(self._has_boundary_mass, groups))
        )

    @cached_property
    def is_separated(self) -> bool:
        """Whether the groups' ranges are disjoint. Normal scores would close the gap between them."""
        cases, controls = np.split(self.values, [self.sample.design.case_row_count])
        return bool(cases.min() > controls.max() or cases.max() < controls.min())

    @property
    def informative_count(self) -> float:
        """The number of controls, but at most twice the number outside their largest tie."""
        count = self.sample.control_count
        return max(min(count, 2 * (count - self._max_control_tie_count)), 1)
