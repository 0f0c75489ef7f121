"""Matrices whose rows are computed on demand, so that a large sample needs no memory for them.

Both kinds of `Matrix` give an array for a slice of rows, so `matrix[:]` is the whole of either.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from rocreg.numerics.arrays import CACHE_BLOCK_ROWS, Floats, iterate_cache_blocks

MAX_STORED_ROWS = 1 << 18


@dataclass(frozen=True)
class LazyMatrix:
    """A matrix of `shape`. `compute_rows` returns the rows in a slice that has a start and a stop."""

    shape: tuple[int, int]
    compute_rows: Callable[[slice], Floats]

    __array_ufunc__ = None  # makes `array @ matrix` call `__rmatmul__`

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Floats:
        start, stop, _ = rows.indices(len(self))
        if stop - start <= CACHE_BLOCK_ROWS:
            return self.compute_rows(slice(start, stop))
        array = np.empty((stop - start, self.shape[1]), order="F")
        for block in iterate_cache_blocks(len(array)):
            array[block] = _compute_shifted_rows(self, start, block)
        return array

    def __matmul__(self, right: Floats) -> Floats:
        return np.concatenate([block @ right for _, block in iterate_row_blocks(self)])

    def __rmatmul__(self, left: Floats) -> Floats:
        return np.sum([left[..., rows] @ block for rows, block in iterate_row_blocks(self)], axis=0)


type Matrix = Floats | LazyMatrix


def build_matrix(shape: tuple[int, int], compute_rows: Callable[[slice], Floats]) -> Matrix:
    """Return the matrix of `shape` with `compute_rows`, as an array unless it has over MAX_STORED_ROWS."""
    return LazyMatrix(shape, compute_rows) if shape[0] > MAX_STORED_ROWS else compute_rows(slice(0, shape[0]))


def iterate_row_blocks(matrix: Matrix) -> Iterator[tuple[slice, Floats]]:
    """Yield slices that cover the rows of `matrix` (n, p), each with its array."""
    return ((rows, matrix[rows]) for rows in iterate_cache_blocks(len(matrix)))


def _compute_shifted_rows(matrix: LazyMatrix, offset: int, rows: slice) -> Floats:
    return matrix.compute_rows(slice(rows.start + offset, rows.stop + offset))


def select_rows(matrix: Matrix, rows: slice) -> Matrix:
    """Return the consecutive `rows` of `matrix` (n, p) without computing or copying them."""
    if not isinstance(matrix, LazyMatrix):
        return matrix[rows]
    start, stop, _ = rows.indices(len(matrix))
    return LazyMatrix((stop - start, matrix.shape[1]), partial(_compute_shifted_rows, matrix, start))


def stack_columns(left: Matrix, right: Matrix) -> Matrix:
    """Return `left` (n, p) beside `right` (n, q)."""
    shape = len(left), left.shape[1] + right.shape[1]
    return build_matrix(shape, lambda rows: np.vstack([left[rows].T, right[rows].T]).T)


def stack_rows(top: Matrix, bottom: Matrix) -> LazyMatrix:
    """Return `top` (m, k) above `bottom` (n, k)."""
    split = len(top)

    def compute_rows(rows: slice) -> Floats:
        if rows.stop <= split:
            return top[rows]
        lower = bottom[max(rows.start - split, 0) : rows.stop - split]
        return lower if rows.start >= split else np.hstack([top[rows].T, lower.T]).T

    return LazyMatrix((split + len(bottom), top.shape[1]), compute_rows)


def scale_rows(matrix: Matrix, factors: Floats) -> LazyMatrix:
    """Return `matrix` (n, k) with its rows multiplied by `factors` (n,)."""
    return LazyMatrix((len(matrix), matrix.shape[1]), lambda rows: matrix[rows] * factors[rows, None])
