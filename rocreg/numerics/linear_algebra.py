"""Linear algebra on design matrices: scaling, leverage and collinearity."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rocreg.numerics.arrays import CACHE_BLOCK_ROWS, Floats
from rocreg.numerics.lazy_matrix import Matrix, iterate_row_blocks

# A column is redundant when the earlier ones leave less than this proportion of its variance.
_COLLINEARITY_TOLERANCE = 1e-11
# Caps the HC2 factor, since a row with leverage 1 has a residual of 0.
MAX_LEVERAGE = 0.9
_MIN_REGULARIZED_LEVERAGE = 0.15


@dataclass(frozen=True)
class ColumnScaling:
    """Prepends an intercept and maps each column to [-1, 1], so that no fit depends on units."""

    centre: Floats
    spread: Floats

    @classmethod
    def from_matrix(cls, matrix: Floats) -> Self:
        """Return the scaling of the columns of `matrix` (n, p)."""
        centre = matrix.mean(axis=0)
        spread = np.maximum(matrix.max(axis=0) - centre, centre - matrix.min(axis=0))
        # The spread of a constant column is rounding error; an infinite one maps the column to 0.
        return cls(centre, np.where(spread > 1e-13 * np.abs(centre), spread, np.inf))

    def __call__(self, matrix: Floats) -> Floats:
        scaled = np.empty((len(matrix), matrix.shape[1] + 1), order="F")
        scaled[:, 0] = 1
        np.subtract(matrix, self.centre, out=scaled[:, 1:])
        scaled[:, 1:] /= self.spread
        return scaled

    @property
    def unscaling_matrix(self) -> Floats:
        """The matrix that turns coefficients of the scaled columns into those of the original ones."""
        transform = np.diag(np.concatenate([[1.0], 1 / self.spread]))
        transform[0, 1:] = -self.centre / self.spread
        return transform


def compute_gram_matrix(matrix: Matrix, weights: Floats, right_matrix: Floats | None = None) -> Floats:
    """Return `matrix.T` (p, n) @ diag(`weights`) @ `right_matrix` (n, q), which defaults to `matrix`."""
    total = np.zeros((matrix.shape[1], (matrix if right_matrix is None else right_matrix).shape[1]))
    is_constant = len(weights) > CACHE_BLOCK_ROWS and weights.min() == weights.max()
    for rows, block in iterate_row_blocks(matrix):
        right = block if right_matrix is None else right_matrix[rows]
        total += block.T @ right * weights[0] if is_constant else (block.T * weights[rows]) @ right
    return total


def solve_least_squares(design: Floats, response: Floats, weights: Floats) -> Floats:
    """Return the minimum-norm coefficients (p,) of `response` (n,) on `design` (n, p) with `weights` (n,)."""
    return np.linalg.lstsq(compute_gram_matrix(design, weights), (weights * response) @ design)[0]


def compute_row_leverage(matrix: Matrix, weights: Floats) -> Floats:
    """Return the leverage (n,) per unit of weight in least squares on `matrix` (n, p) with `weights`."""
    eigenvalues, eigenvectors = np.linalg.eigh(compute_gram_matrix(matrix, weights))
    is_positive = eigenvalues > 1e-15 * eigenvalues[-1]
    return compute_row_norms(matrix, eigenvectors[:, is_positive] / np.sqrt(eigenvalues[is_positive]))


def compute_row_norms(matrix: Matrix, whitening: Floats) -> Floats:
    """Return the squared norm (n,) of each row of `matrix` (n, p) @ `whitening` (p, q)."""
    norms = np.empty(len(matrix))
    for rows, block in iterate_row_blocks(matrix):
        product = whitening.T @ block.T
        np.einsum("ij,ij->j", product, product, out=norms[rows])
    return norms


def regularize_residuals(
    residuals: Floats, variance: float, hat: Floats, design: Matrix, counts: Floats
) -> Floats:
    """Shrink the squares of `residuals` (n,) toward `variance` where `hat` (n,) is large.

    The few residuals of a small level of `design` (n, p), with frequencies `counts`, can all be near 0.
    """
    if hat.max() <= _MIN_REGULARIZED_LEVERAGE:
        return residuals
    # Leverage that is due to a sampling weight does not indicate a small level.
    hat = np.minimum(hat, compute_row_leverage(design, counts)).clip(max=MAX_LEVERAGE)
    excess = np.maximum(hat - _MIN_REGULARIZED_LEVERAGE, 0)
    shrinkage = np.sqrt(excess / (MAX_LEVERAGE - _MIN_REGULARIZED_LEVERAGE))
    squares = (1 - shrinkage) * residuals**2 + shrinkage * (1 - hat) * variance
    return np.where(residuals < -1e-8, -1, 1) * np.sqrt(squares)


def find_collinear_columns(gram_matrix: Floats) -> dict[int, list[int]]:
    """Map each column that earlier ones determine to those columns, given `gram_matrix` (p, p)."""
    norms = np.sqrt(np.diag(gram_matrix))
    norms[norms == 0] = 1
    correlation = gram_matrix / np.outer(norms, norms)
    if np.linalg.eigvalsh(correlation).min(initial=1) > _COLLINEARITY_TOLERANCE:
        return {}
    collinear = {}
    # Gauss-Jordan elimination leaves in each column its regression on the earlier ones that were kept.
    for column, pivot in enumerate(correlation):
        if pivot[column] > _COLLINEARITY_TOLERANCE:
            unit = pivot / pivot[column]
            correlation -= correlation[:, column, None] * unit
            pivot[:] = unit
        else:
            collinear[column] = np.flatnonzero(np.abs(correlation[:column, column]) > 1e-5).tolist()
            pivot[:] = 0
    return collinear
