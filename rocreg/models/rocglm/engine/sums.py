"""Sums over the grid, for each step, of the binomial score and curvature times functions of t.

The predictor is a row part (the additive covariates) plus a column part (the baseline and slopes), and the
sums are smooth in the row part. So where rows share few column parts, the sums are tabulated on a lattice
of row parts and interpolated: six look-ups per case replace one evaluation per grid point.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.numerics.links import LOG, Link

_SPACING = 1 / 8  # interpolates to about 1e-8
_NODES = np.arange(-2, 4)
_LAGRANGE = np.linalg.inv(np.vander(_NODES.astype(float), increasing=True)).T
_MAX_TABLE_SIZE = 1 << 23


@dataclass(frozen=True)
class _DirectSums:
    """The sums of a block of steps, with shape (steps, columns): scores first, then curvatures."""

    matrix: Floats

    def get_columns(self, columns: slice) -> Floats:
        return self.matrix[:, columns]

    def sum_rows(self, weights: Floats) -> Floats:
        return weights @ self.matrix


@dataclass(frozen=True)
class _Lattice:
    """The terms of the sums, for every pattern, rate and node of the row part.

    A step's sum has failures before it and successes from it on: all the successes, plus the cumulative
    differences. Both arrays have shape (2, patterns, rates, nodes), for the score and the curvature.
    """

    successes: Floats
    differences: Floats  # a failure's term less a success's
    multipliers: Floats  # (patterns, rates, columns)
    score_count: int  # of the columns; the others multiply the curvature
    _tables: dict[tuple[int, int], Floats] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of patterns, steps and nodes."""
        _, pattern_count, rate_count, node_count = self.successes.shape
        return pattern_count, rate_count + 1, node_count

    def get_table(self, columns: slice) -> Floats:
        """Return the sums in `columns`, which are all scores or all curvatures, for each cell of `shape`."""
        start, stop, _ = columns.indices(self.multipliers.shape[2])
        if (start, stop) not in self._tables:
            kind, values = int(start >= self.score_count), self.multipliers[..., columns].transpose(2, 0, 1)
            table = np.empty((stop - start, *self.shape))
            table[:, :, :1] = values[:, :, None] @ self.successes[kind]
            np.multiply(values[..., None], self.differences[kind], out=table[:, :, 1:])
            self._tables[start, stop] = np.cumsum(table, axis=2, out=table).reshape(len(table), -1)
        return self._tables[start, stop]

    def sum_cells(self, weights: Floats) -> Floats:
        """Return the sums (j, columns) over cells with `weights` (j, *shape), without tabulating them."""
        tails = weights[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
        by_rate = np.einsum("jpkn,spkn->sjpk", tails[:, :, 1:], self.differences)
        by_rate += np.einsum("jpn,spkn->sjpk", tails[:, :, 0], self.successes)
        scores, curvatures = by_rate.reshape(2, len(weights), -1) @ self.multipliers.reshape(
            -1, self.multipliers.shape[2]
        )
        return np.hstack([scores[:, : self.score_count], curvatures[:, self.score_count :]])


@dataclass(frozen=True)
class _InterpolatedSums:
    """The same matrix as `_DirectSums`, from `lagrange` weights on the `lattice` cells `index` (6, steps)."""

    lattice: _Lattice
    index: Ints
    lagrange: Floats

    def get_columns(self, columns: slice) -> Floats:
        return np.einsum(
            "cni,ni->ci", self.lattice.get_table(columns).take(self.index, axis=1), self.lagrange
        ).T

    def sum_rows(self, weights: Floats) -> Floats:
        """Return `weights @ matrix`; the cost per step does not depend on the number of columns."""
        shape, index = self.lattice.shape, self.index.ravel()
        by_cell = [np.bincount(index, (self.lagrange * row).ravel(), math.prod(shape)) for row in weights]
        return self.lattice.sum_cells(np.reshape(by_cell, (-1, *shape)))


type BlockSums = _DirectSums | _InterpolatedSums
Sums = Callable[[slice], BlockSums]


def compute_predictor(curve_coefficients: Floats, functions: Floats) -> Floats:
    """Return predictors (m, rates) from `curve_coefficients` (m, f) and `functions` (f, m, rates)."""
    return np.einsum("if,fik->ik", curve_coefficients, functions)


@dataclass(frozen=True)
class Cells:
    """The cases-by-grid table, in factored form.

    A *pattern* is a distinct column part. Each function multiplies the score, and each of the `pairs` of
    them the curvature.
    """

    link: Link
    step: Ints
    pattern: Ints
    pattern_group: Ints
    functions: Floats  # functions x groups x grid
    used: Bools  # groups x grid
    pairs: Ints

    def prepare_sums(self, row_part: Floats, curve_coefficients: Floats) -> tuple[Sums, int]:
        """Return a function from a block of steps to their sums, and its memory in cells per step.

        `curve_coefficients` holds each pattern's coefficients of the functions.
        """
        rate_count, width = self.used.shape[1], len(self.functions) + len(self.pairs)
        node_count = np.ptp(row_part) / _SPACING + len(_NODES) + 1
        max_nodes = min(len(row_part) / 3, _MAX_TABLE_SIZE / (rate_count * width))
        # The log link's score has a pole, so it cannot be interpolated.
        if self.link is not LOG and len(curve_coefficients) * node_count < max_nodes:
            return self.prepare_interpolated_sums(row_part, curve_coefficients), 32
        if len(self.used) == 1:
            return self.prepare_shared_rate_sums(row_part, curve_coefficients), 8 * rate_count
        return self.prepare_group_rate_sums(row_part, curve_coefficients), 16 * rate_count

    @cached_property
    def _columns(self) -> tuple[Floats, Floats]:
        """The multipliers (groups, rates, columns) of the score and of the curvature; 0 at unused rates."""
        used = (self.functions * self.used).transpose(1, 2, 0)
        return used, used[..., self.pairs[:, 0]] * used[..., self.pairs[:, 1]]

    @cached_property
    def _table_rows(self) -> Ints:
        """The flat index of each step's pattern and grid point."""
        return self.pattern * (self.used.shape[1] + 1) + self.step

    def _compute_scores(self, rows: slice, eta: Floats) -> tuple[Floats, Floats]:
        return self.link.compute_binary_score(eta, np.arange(eta.shape[1]) >= self.step[rows, None])

    def prepare_shared_rate_sums(self, row_part: Floats, curve_coefficients: Floats) -> Sums:
        def sum_block(rows: slice) -> BlockSums:
            eta = row_part[rows, None] + curve_coefficients[self.pattern[rows]] @ self.functions[:, 0]
            parts = zip(self._compute_scores(rows, eta), self._columns, strict=True)
            return _DirectSums(np.hstack([cells @ columns[0] for cells, columns in parts]))

        return sum_block

    def prepare_group_rate_sums(self, row_part: Floats, curve_coefficients: Floats) -> Sums:
        """There may be as many groups as cases, so the functions' products are not stored."""

        def sum_block(rows: slice) -> BlockSums:
            pattern = self.pattern[rows]
            group = self.pattern_group[pattern]
            values = self.functions.take(group, axis=1)
            eta = row_part[rows, None] + compute_predictor(curve_coefficients[pattern], values)
            score, curvature = self._compute_scores(rows, eta)
            values *= self.used[group]
            weighted = values * curvature
            by_pair = [np.einsum("ik,ik->i", weighted[a], values[b]) for a, b in self.pairs]
            return _DirectSums(np.vstack([np.einsum("fik,ik->fi", values, score), *by_pair]).T)

        return sum_block

    def prepare_interpolated_sums(self, row_part: Floats, curve_coefficients: Floats) -> Sums:
        lowest, highest = np.floor(np.array([row_part.min(), row_part.max()]) / _SPACING)
        nodes = np.arange(lowest + _NODES[0], highest + _NODES[-1] + 1)
        eta = (
            compute_predictor(curve_coefficients, self.functions[:, self.pattern_group])[:, :, None]
            + nodes * _SPACING
        )
        successes, multipliers = np.array(self.link.compute_success_score(eta)), np.dstack(self._columns)
        differences = self.link.compute_failure_score(eta) - successes
        lattice = _Lattice(successes, differences, multipliers[self.pattern_group], len(self.functions))

        def sum_block(rows: slice) -> BlockSums:
            first = self._table_rows[rows] * len(nodes)
            if not row_part[rows].any():  # as at the start of a fit: every step is on a node
                return _InterpolatedSums(
                    lattice, first[None] + nodes.searchsorted(0), np.ones((1, len(first)))
                )
            position = row_part[rows] / _SPACING
            cell = np.floor(position)
            powers = np.empty((len(_NODES), len(cell)))
            powers[0], powers[1] = 1, position - cell
            for degree in range(2, len(_NODES)):
                np.multiply(powers[degree - 1], powers[1], out=powers[degree])
            first += (cell - lowest).astype(np.intp)
            return _InterpolatedSums(lattice, first + np.arange(len(_NODES))[:, None], _LAGRANGE @ powers)

        return sum_block
