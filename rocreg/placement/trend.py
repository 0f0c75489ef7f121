"""Trends in the controls' placement values, which are uniform at all covariates under a correct model."""

import numpy as np

from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Estimate, LazyInfluence
from rocreg.numerics.lazy_matrix import LazyMatrix, Matrix, build_matrix, stack_columns, stack_rows
from rocreg.numerics.linear_algebra import compute_gram_matrix, find_collinear_columns
from rocreg.placement.methods.protocol import PlacementValues


def residualize_columns(fitted: Matrix, extra: Matrix, weights: Floats) -> Matrix:
    """Return the weighted residuals of `extra` (n, q) on `fitted` (n, p), without redundant columns."""
    fitted_count = fitted.shape[1]
    gram_matrix = compute_gram_matrix(stack_columns(fitted, extra), weights)
    redundant = find_collinear_columns(gram_matrix)
    kept_columns = [column for column in range(extra.shape[1]) if fitted_count + column not in redundant]
    coefficients = np.linalg.solve(
        gram_matrix[:fitted_count, :fitted_count], gram_matrix[:fitted_count, fitted_count:][:, kept_columns]
    )
    return build_matrix(
        (len(fitted), len(kept_columns)),
        # The pullback processes one column at a time, which is faster in column-major order.
        lambda rows: (extra[rows].T[kept_columns] - coefficients.T @ fitted[rows].T).T,
    )


def estimate_placement_trend(
    placements: PlacementValues, directions: Matrix, weights: Floats, is_spread: bool, case_row_count: int = 0
) -> Estimate:
    """Estimate the covariance of `directions` (n, k) with Wilcoxon's score, or Mood's if `is_spread`.

    `placements` and `weights` (n,) are the controls'. A tied value takes the score's mean over its interval.
    The influence starts with `case_row_count` rows of zeros.
    """
    lo, hi = placements.lo, placements.hi
    # Mood's score is the mean of (u - 1/2)^2 between the limits, and Wilcoxon's that of u.
    score = (lo * lo + lo * hi + hi * hi) / 3 - placements.midpoints if is_spread else placements.midpoints
    score = score - weights @ score / weights.sum()
    value = (weights * score) @ directions

    def compute_derivatives(rows: slice) -> tuple[Floats, Floats]:
        weighted = directions[rows] * weights[rows, None]
        if not is_spread:
            return (weighted / 2,) * 2
        low, high = lo[rows, None], hi[rows, None]
        return weighted * ((2 * low + high) / 3 - 0.5), weighted * ((low + 2 * high) / 3 - 0.5)

    def build_influence() -> Matrix:
        model_influence = placements.build_influence(compute_derivatives)
        controls = LazyMatrix(
            (len(score), len(value)),
            lambda rows: directions[rows] * score[rows, None] + model_influence[rows],
        )
        return stack_rows(np.broadcast_to(0.0, (case_row_count, len(value))), controls)

    return Estimate(value, LazyInfluence(build_influence))
