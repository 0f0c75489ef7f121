"""Array types and operations that several layers use."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

lazy from rocreg.numerics.lazy_matrix import Matrix

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

CACHE_BLOCK_ROWS = 8192  # rows of a design matrix whose temporaries fit in the CPU cache


def iterate_blocks(row_count: int, width: int, cell_count: int = 1 << 18) -> Iterator[slice]:
    """Yield slices of about `cell_count` cells that cover `row_count` rows of `width` cells."""
    step = max(1, cell_count // max(1, width))
    return (slice(start, min(start + step, row_count)) for start in range(0, row_count, step))


def iterate_cache_blocks(row_count: int) -> Iterator[slice]:
    """Yield slices of `CACHE_BLOCK_ROWS` rows that cover `row_count` rows."""
    return iterate_blocks(row_count, 1, CACHE_BLOCK_ROWS)


def compute_linear_score(matrix: Matrix, coefficients: Floats) -> Floats:
    """Return `matrix` (n, p) @ `coefficients` (p,), bitwise equal for equal rows, unlike BLAS."""
    score, negated = np.empty(len(matrix)), -coefficients[:, None]
    for rows in iterate_cache_blocks(len(matrix)):
        # NumPy reorders a sum according to the array's shape, but never a difference.
        np.subtract.reduce(np.multiply(matrix[rows].T, negated, order="C"), initial=0.0, out=score[rows])
    return score


def sum_by_group(group: Ints, values: Floats, group_count: int) -> Floats:
    """Return the sums (group_count, k) of `values` (n, k) by the index in `group` (n,)."""
    sums = np.empty((values.shape[1], group_count))
    for total, column in zip(sums, values.T, strict=True):
        total[:] = np.bincount(group, column, group_count)
    return sums.T


def find_distinct_rows(columns: Iterable[Floats | Ints], row_count: int) -> tuple[Ints, Ints]:
    """Return a row index (g,) for each distinct row of `columns`, sorted, and each row's group (n,)."""
    group: Ints = np.zeros(row_count, dtype=np.intp)
    group_count = 1
    for column in columns:
        code, code_count = _encode_densely(column)
        group, group_count = (
            _encode_densely(group * code_count + code) if group_count > 1 else (code, code_count)
        )
    representative = np.empty(group_count, dtype=np.intp)
    representative[group] = np.arange(row_count)
    return representative, group


def _encode_densely(values: NDArray[Any]) -> tuple[Ints, int]:
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() <= len(values):
        rank = np.cumsum(np.bincount(values) > 0)
        return (rank - 1).take(values), int(rank[-1])
    levels, codes = np.unique(values, return_inverse=True)
    return codes, len(levels)


def compute_sorted_quantiles(values: Floats, counts: Floats, levels: Floats) -> Floats:
    """Return the quantiles at `levels` (k,) of the sorted `values` (n,) with frequencies `counts` (n,).

    This is R's type 2, which is equivariant to negation and equal for counts and repeated rows.
    """
    cumulative = counts.cumsum()
    return values[cumulative.searchsorted(levels * cumulative[-1] + [[-1e-6], [1e-6]])].mean(axis=0)
