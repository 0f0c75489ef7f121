"""Variance components of a marker measured with error: one-way random-effects ANOVA in each group.

Every estimate is a function of seven weighted means over the subjects, so that influences and bootstrap
replicates each cost one matrix product.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.estimate import Estimate

# Indices of a group's parameters. The cases' four come first, then the controls'.
MEAN, TRUE_VARIANCE, ERROR_VARIANCE, SUBJECT_MEAN_VARIANCE = range(4)
GROUP_PARAMETER_COUNT = 4
PARAMETER_COUNT = 2 * GROUP_PARAMETER_COUNT
_COMPLEX_STEP = 1e-30


class KnownErrorVariance(NamedTuple):
    """An error variance that equals `proportion` times the observed variance, plus `constant`."""

    proportion: float
    constant: float


class Anova(NamedTuple):
    mean: Floats  # of the subjects' means
    between_df: float
    within_df: Floats
    sstr: Floats
    sse: Floats
    m0: Floats  # the effective number of replicates
    subject_mean_variance: Floats


@dataclass(frozen=True)
class GroupEstimator:
    """The ANOVA of one group. Each array has one element for each of its subject rows."""

    rows: slice  # among the subject rows of both groups
    sizes: Floats  # numbers of measurements
    means: Floats
    sums_of_squares: Floats  # about the subject's mean
    subject_count: float
    known_error: KnownErrorVariance | None

    @cached_property
    def _centre(self) -> float:
        return float(self.means.mean())

    @cached_property
    def _features(self) -> Floats:
        m, d = self.sizes, self.means - self._centre
        return np.array([d, d * d, m - 1, m * m, m * d, m * d * d, self.sums_of_squares])

    def _average_features(self, weights: Floats) -> Floats:
        group_weights = weights[..., self.rows]
        return self._features @ group_weights.T / group_weights.sum(axis=-1)

    def _build_anova(self, feature_means: Floats) -> Anova:
        k, (d, dd, within_df, mm, md, mdd, sum_of_squares) = self.subject_count, feature_means
        m = within_df + 1
        sstr, m0 = k * (mdd - md * md / m), (k * m - mm / m) / (k - 1)
        variance = (dd - d * d) * k / (k - 1)
        return Anova(self._centre + d, k - 1, k * within_df, sstr, k * sum_of_squares, m0, variance)

    def _solve_parameters(self, feature_means: np.ndarray) -> Floats:
        anova, known_error = self._build_anova(feature_means), self.known_error
        if known_error is None:
            error_variance = anova.sse / anova.within_df
        else:
            error_variance = known_error.proportion * anova.subject_mean_variance + known_error.constant
        true_variance = (anova.sstr / anova.between_df - error_variance) / anova.m0
        return np.array([anova.mean, true_variance, error_variance, anova.subject_mean_variance])

    def _compute_jacobian(self, feature_means: Floats) -> Floats:
        """The complex step gives a rational function's derivatives to full precision."""
        steps = _COMPLEX_STEP * np.maximum(np.abs(self._features).max(axis=1), 1e-200)
        return self._solve_parameters(feature_means[:, None] + 1j * np.diag(steps)).imag / steps

    def compute_anova(self, weights: Floats) -> Anova:
        """`weights` (subjects,) are relative: the degrees of freedom come from `subject_count`."""
        return self._build_anova(self._average_features(weights))

    def compute_parameters(self, weights: Floats) -> Floats:
        """Map `weights` (..., subjects) to parameters (..., 4), which are NaN if no replicate has weight."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._solve_parameters(self._average_features(weights)).T

    def compute_influence(self, weights: Floats) -> Floats:
        """Return the parameters' derivatives in the weights of `rows`, with shape (rows, 4)."""
        feature_means = self._average_features(weights)
        changes = self._compute_jacobian(feature_means) @ (self._features - feature_means[:, None])
        return changes.T / weights[self.rows].sum()

    def iterate_gradients(self, weights: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield each parameter's derivatives in `means` and in `sums_of_squares`."""
        m, d = self.sizes, self.means - self._centre
        proportions = weights[self.rows] / weights[self.rows].sum()
        jacobian = self._compute_jacobian(self._average_features(weights))
        for by_d, by_dd, _, _, by_md, by_mdd, by_sum_of_squares in jacobian:
            by_mean = by_d + 2 * d * by_dd + m * (by_md + 2 * d * by_mdd)
            yield proportions * by_mean, proportions * by_sum_of_squares


@dataclass(frozen=True)
class AnovaEstimator:
    """Both groups' parameters, on the scale of `values`. Subject rows are ordered cases first.

    `values`, `subject_index` and `repeat_counts` have shape (measurements,). `subject_counts` and
    `known_errors` contain the cases' entry, then the controls'.
    """

    values: Floats
    subject_index: Ints
    repeat_counts: Floats
    case_row_count: int
    subject_counts: tuple[float, float]
    known_errors: tuple[KnownErrorVariance | None, ...]

    @cached_property
    def sizes(self) -> Floats:
        return self.sum_by_subject(1.0)

    @cached_property
    def means(self) -> Floats:
        # Subtracting one of the subject's values gives equal replicates a spread of exactly zero.
        origins = np.empty(len(self.sizes))
        origins[self.subject_index] = self.values
        return origins + self.sum_by_subject(self.values - origins[self.subject_index]) / self.sizes

    @cached_property
    def residuals(self) -> Floats:
        return self.values - self.means[self.subject_index]

    @cached_property
    def groups(self) -> list[GroupEstimator]:
        sums_of_squares = self.sum_by_subject(self.residuals**2)
        group_rows = slice(0, self.case_row_count), slice(self.case_row_count, None)
        return [
            GroupEstimator(rows, self.sizes[rows], self.means[rows], sums_of_squares[rows], count, error)
            for rows, count, error in zip(group_rows, self.subject_counts, self.known_errors, strict=True)
        ]

    def sum_by_subject(self, terms: Floats | float) -> Floats:
        """Map `terms` (measurements,) to their sums (subjects,), counting repeats."""
        return np.bincount(self.subject_index, self.repeat_counts * terms).astype(float, copy=False)

    def compute_value_gradient(self, rows: slice, by_mean: Floats, by_sum_of_squares: Floats) -> Floats:
        """Chain derivatives in the means and sums of squares of subject `rows` to derivatives in `values`."""
        intercepts, slopes = np.zeros((2, len(self.sizes)))
        intercepts[rows], slopes[rows] = by_mean / self.sizes[rows], 2 * by_sum_of_squares
        index = self.subject_index
        return self.repeat_counts * (intercepts[index] + slopes[index] * self.residuals)

    def compute_parameters(self, weights: Floats) -> Floats:
        """Map `weights` (..., subjects) to parameters (..., 8)."""
        return np.hstack([group.compute_parameters(weights) for group in self.groups])

    def estimate_parameters(self, weights: Floats) -> Estimate:
        """Return the 8 parameters at `weights` (subjects,), with their influences."""
        return Estimate(
            self.compute_parameters(weights),
            lambda: linalg.block_diag(*(group.compute_influence(weights) for group in self.groups)),
        )
