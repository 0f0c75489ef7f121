"""Case-control pairs within strata and calipers: found by sorting, and generated in blocks."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.numerics.distribution import Ranking

_BLOCK_PAIRS = 60_000  # so that a block fits in the CPU cache
_MAX_CACHED_PAIRS = 1 << 21  # retained between passes, at five bytes each


class Caliper(NamedTuple):
    cases: Floats
    controls: Floats
    width: float


@dataclass(frozen=True)
class Block:
    """The pairs of some cases with a run of the sorted controls, in compressed-row form."""

    cases: Ints
    controls: slice
    starts: Ints
    control: Ints  # counted from the start of `controls`
    higher: Bools
    tied: Ints

    @cached_property
    def _patterns(self) -> tuple[sparse.csr_array, sparse.csc_array]:
        shape = len(self.cases), self.controls.stop - self.controls.start
        pattern = sparse.csr_array((self.higher, self.control, self.starts), shape)
        return pattern, pattern.T

    def build_matrices(self, values: Floats) -> tuple[sparse.csr_array, sparse.csc_array]:
        """Return `values` (pairs,) as a sparse cases-by-controls matrix, and its transpose."""
        # Copies skip the constructor's checks, which cost as much as a product.
        by_case, by_control = map(copy, self._patterns)
        by_case.data = by_control.data = values
        return by_case, by_control


@dataclass(frozen=True)
class Pairing:
    """Each case may pair with the sorted controls from `first` up to `last` that meet the other calipers."""

    case_marker: Floats
    control_marker: Floats  # sorted, as are the calipers' controls
    order: Ints  # of the controls
    first: Ints
    last: Ints
    other_calipers: Sequence[Caliper]

    @classmethod
    def from_arrays(cls, marker: Floats, stratum: Ints, case_count: int, calipers: Sequence[Caliper]) -> Self:
        """Pair the rows of `marker` and `stratum` (n,), cases first, sorting on the narrowest caliper."""
        case_stratum, control_stratum = np.split(stratum, [case_count])
        stratum_count = int(stratum.max()) + 1
        candidates = []
        for caliper in calipers or [Caliper(np.zeros(case_count), np.zeros(len(control_stratum)), 0)]:
            controls = Ranking.from_values(caliper.controls, control_stratum, stratum_count)
            cases = Ranking.from_values(caliper.cases, case_stratum, stratum_count)
            first = controls.locate_ranked(cases, shift=-caliper.width).first_at_or_above
            last = controls.locate_ranked(cases, shift=caliper.width).first_above
            other_calipers = [
                c._replace(controls=c.controls[controls.order]) for c in calipers if c is not caliper
            ]
            control_marker = marker[case_count:][controls.order]
            candidates.append(
                cls(marker[:case_count], control_marker, controls.order, first, last, other_calipers)
            )
        return min(candidates, key=lambda candidate: candidate.candidate_count)

    @property
    def candidate_count(self) -> int:
        return int((self.last - self.first).sum())

    @cached_property
    def _cached_blocks(self) -> list[Block]:
        return list(self._generate_blocks())

    def iterate_blocks(self) -> Iterator[Block]:
        return (
            iter(self._cached_blocks)
            if self.candidate_count <= _MAX_CACHED_PAIRS
            else self._generate_blocks()
        )

    def _generate_blocks(self) -> Iterator[Block]:
        cases = np.flatnonzero(self.last > self.first)
        cases = cases[np.argsort(self.first[cases], kind="stable")]
        cumulative_pairs = np.cumsum((self.last - self.first)[cases])
        for block_cases in (
            np.split(cases, np.flatnonzero(np.diff((cumulative_pairs - 1) // _BLOCK_PAIRS)) + 1)
            if len(cases)
            else []
        ):
            yield self._build_block(block_cases)

    def _build_block(self, cases: Ints) -> Block:
        first, sizes = self.first[cases], (self.last - self.first)[cases]
        controls = slice(first[0], self.last[cases].max())
        starts = np.r_[0, np.cumsum(sizes)].astype(np.int32)
        offsets = (first - first[0] - starts[:-1]).astype(np.int32)
        control = np.arange(starts[-1], dtype=np.int32) + np.repeat(offsets, sizes)
        for caliper in self.other_calipers:
            difference = np.repeat(caliper.cases[cases], sizes) - caliper.controls[controls].take(control)
            is_within = np.abs(difference) <= caliper.width
            control, starts = control[is_within], np.r_[0, np.cumsum(is_within)][starts].astype(np.int32)
            sizes = np.diff(starts)
        case_values, control_values = (
            np.repeat(self.case_marker[cases], sizes),
            self.control_marker[controls].take(control),
        )
        return Block(
            cases,
            controls,
            starts,
            control,
            case_values > control_values,
            np.flatnonzero(case_values == control_values),
        )

    def count_partners(self, control_counts: Floats) -> Floats:
        """Return each case's number of partners (m,), given the controls' frequencies `control_counts`."""
        counts = control_counts[self.order]
        if not self.other_calipers:
            cumulative = np.r_[0, np.cumsum(counts)]
            return cumulative[self.last] - cumulative[self.first]
        partners = np.zeros(len(self.first))
        for block in self.iterate_blocks():
            cumulative = np.r_[0, np.cumsum(counts[block.controls][block.control])]
            partners[block.cases] = np.diff(cumulative[block.starts])
        return partners
