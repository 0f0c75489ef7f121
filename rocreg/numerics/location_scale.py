"""Least squares for a marker's mean, with a log-linear model for its standard deviation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rocreg.errors import FitError
from rocreg.numerics.arrays import Floats, compute_linear_score
from rocreg.numerics.lazy_matrix import LazyMatrix, Matrix, iterate_row_blocks
from rocreg.numerics.linear_algebra import (
    MAX_LEVERAGE,
    compute_gram_matrix,
    compute_row_norms,
    regularize_residuals,
)
from rocreg.numerics.newton import maximise_concave, solve_newton_step

_SCALE_TOLERANCE = 1e-3  # leaves an error of about 1e-6 in the log standard deviation

type Product = Callable[[Matrix, Floats], Floats]


class _ColumnSums(NamedTuple):
    """Weighted sums over the rows of `location` and of `scale`; e is the standardised residual."""

    location: Floats  # (2 + q, p): times 1, e, and sign(e) * scale, each over the standard deviation
    scale: Floats  # (2 + q, q): times 1, e^2, and |e| * scale


@dataclass(frozen=True)
class LocationScaleFit:
    """`marker = location @ mean + exp(scale @ log_sd) * error`, on scaled designs with intercepts first."""

    marker: Floats
    location: Matrix
    scale: Matrix
    weights: Floats
    mean: Floats
    log_sd: Floats
    standardized_residuals: Floats
    sd: Floats
    counts: Floats  # row frequencies
    whitening: Floats  # its product with its transpose is the inverse Gram matrix of `location`
    multiply: Product  # of a design and its coefficients

    def refit_marker(self, marker: Floats) -> LocationScaleFit:
        """Fit the same terms to a similar `marker` (n,)."""
        start, weighted = self.log_sd.copy(), self.weights * np.abs(self.standardized_residuals)
        start[0] -= np.log(weighted @ self.sd / weighted.sum())  # `_fit_log_scale` takes a mean of one
        return _fit_from_start(
            marker, self.location, self.scale, self.weights, self.counts, self.whitening, start, self.multiply
        )

    @cached_property
    def observation_count(self) -> float:
        return float(self.counts.sum())

    @property
    def parameters(self) -> Floats:
        return np.r_[self.mean, self.log_sd]

    def predict_moments(self, location: Matrix, scale: Matrix) -> tuple[Floats, Floats]:
        """Return the mean and standard deviation (m,) at the designs `location` (m, p) and `scale` (m, q)."""
        sd = _compute_relative_sd(scale, self.log_sd, self.multiply) * np.exp(self.log_sd[0])
        return self.multiply(location, self.mean), sd

    @cached_property
    def leverage(self) -> Floats:
        return compute_row_norms(self.location, self.whitening)

    @cached_property
    def hat_values(self) -> Floats:
        """The leverage of one of each row's observations."""
        return np.minimum(self.leverage * self.weights / self.counts, MAX_LEVERAGE)

    def fits_some_rows_exactly(self) -> bool:
        """Return whether a combination of the mean's coefficients depends only on rows with zero residual."""
        meat = compute_gram_matrix(self.location, self.weights * self.standardized_residuals**2)
        return bool(linalg.eigvalsh(meat, compute_gram_matrix(self.location, self.weights))[0] < 1e-10)

    @cached_property
    def _column_sums(self) -> _ColumnSums:
        sums = _ColumnSums(
            *(np.zeros((2 + len(self.log_sd), len(each))) for each in (self.mean, self.log_sd))
        )
        for rows, scale in iterate_row_blocks(self.scale):
            errors, factors = self.standardized_residuals[rows], np.empty((len(sums.scale), len(scale)))
            factors[0], factors[1] = self.weights[rows], self.weights[rows] * errors
            np.multiply(scale.T, factors[0] * np.sign(errors), out=factors[2:])
            sums.location[:] += (factors / self.sd[rows]) @ self.location[rows]
            factors[1:] *= errors
            sums.scale[:] += factors @ scale
        return sums

    @property
    def mean_rows(self) -> tuple[Floats, Floats]:
        """The weighted mean rows of `location` over the standard deviation (p,), and of `scale` (q,)."""
        location, scale = self._column_sums
        return location[0] / scale[0, 0], scale[0] / scale[0, 0]

    def compute_influence(self, gradient: Floats) -> Floats:
        """Return the influence (n, k) of `weights` on `parameters @ gradient`, for `gradient` (p + q, k)."""
        return self.build_influence(gradient)[:]

    def build_influence(self, gradient: Floats) -> LazyMatrix:
        """Return the matrix (n, k) of `compute_influence` at `gradient` (p + q, k), without its rows."""
        sums, (by_mean, by_scale) = self._column_sums, np.split(gradient, [len(self.mean)])
        total, second_moment, absolute_moment = sums.scale[:3, 0]
        mean_absolute = absolute_moment / total
        # The three stages in reverse order: the overall variance, the scale's slopes, then the mean.
        by_level, by_slopes = by_scale[0] / second_moment, np.zeros_like(by_scale)
        by_mean = by_mean - np.outer(sums.location[1], by_level)
        if len(by_scale) > 1:
            by_slopes = by_scale - np.outer(sums.scale[1], by_level)
            by_slopes = np.linalg.solve(sums.scale[2:] / mean_absolute, by_slopes)
            by_mean -= sums.location[2:].T @ by_slopes / mean_absolute
        by_mean = self.whitening @ (self.whitening.T @ by_mean)

        def compute_rows(rows: slice) -> Floats:
            errors, residuals = self.standardized_residuals[rows], self._regularized_residuals[rows]
            block = by_mean.T @ self.location[rows].T * (residuals * self.sd[rows])
            block += by_slopes.T @ self.scale[rows].T * (np.abs(errors) / mean_absolute - 1)
            block += by_level[:, None] / 2 * (errors**2 - second_moment / total)
            return block.T

        return LazyMatrix((len(self.marker), len(by_level)), compute_rows)

    @cached_property
    def _regularized_residuals(self) -> Floats:
        return regularize_residuals(
            self.standardized_residuals, 1.0, self.hat_values, self.location, self.counts
        )


def _compute_relative_sd(scale: Matrix, log_sd: Floats, multiply: Product) -> Floats:
    """Return the standard deviation (n,) without the factor of the intercept, `log_sd[0]`."""
    score = multiply(scale, np.concatenate([[0.0], log_sd[1:]]))
    return np.exp(score, out=score)


def fit_location_scale(
    marker: Floats,
    location: Matrix,
    scale: Matrix,
    weights: Floats,
    counts: Floats,
    multiply: Product = compute_linear_score,
) -> LocationScaleFit:
    """Regress `marker` (n,) on `location` (n, p) and `scale` (n, q), with `weights` and `counts` (n,).

    The mean is fitted first, then the scale to the absolute residuals, then its intercept to their variance.
    `multiply` may be the faster `operator.matmul` if equal rows need not have bitwise equal residuals.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(compute_gram_matrix(location, weights))
    if not eigenvalues[0] > 1e-14 * eigenvalues[-1]:
        raise FitError("The terms of a regression of the marker are collinear. Drop a term or merge levels.")
    whitening = eigenvectors / np.sqrt(eigenvalues)
    return _fit_from_start(
        marker, location, scale, weights, counts, whitening, np.zeros(scale.shape[1]), multiply
    )


def _fit_from_start(
    marker: Floats,
    location: Matrix,
    scale: Matrix,
    weights: Floats,
    counts: Floats,
    whitening: Floats,
    start: Floats,
    multiply: Product,
) -> LocationScaleFit:
    proportions = weights / weights.sum()
    centre = proportions @ marker
    mean = whitening @ ((weights * (marker - centre)) @ location @ whitening)
    mean[0] += centre
    residuals = marker - multiply(location, mean)
    weighted_absolute = proportions * np.abs(residuals)
    if not (mean_absolute := weighted_absolute.sum()) > 1e-12 * (proportions @ np.abs(marker)):
        raise FitError(
            "The marker does not vary around its regression: it is constant in a group, or the covariates "
            "determine it. Check that it is not among the covariates."
        )
    log_sd = np.zeros(1)
    if len(start) > 1:
        log_sd = _fit_log_scale(weighted_absolute / mean_absolute, scale, proportions @ scale, start)
    sd, count = _compute_relative_sd(scale, log_sd, multiply), counts.sum()
    log_sd[0] = np.log(proportions @ (residuals / sd) ** 2 * count / (count - len(mean))) / 2
    sd *= np.exp(log_sd[0])  # as in `predict_moments`, so that equal rows stay tied
    residuals /= sd
    return LocationScaleFit(
        marker, location, scale, weights, mean, log_sd, residuals, sd, counts, whitening, multiply
    )


def _fit_log_scale(weighted_absolute: Floats, scale: Matrix, column_means: Floats, start: Floats) -> Floats:
    """Fit a log-link gamma regression of absolute residuals, which are more robust than squared ones."""

    def compute_derivatives(log_sd: Floats) -> tuple[Floats, Floats]:
        information = np.zeros((len(log_sd), len(log_sd)))
        for rows, block in iterate_row_blocks(scale):
            information += np.matvec(block.T * (weighted_absolute[rows] * np.exp(block @ -log_sd)), block.T)
        return solve_newton_step(information, information[0] - column_means)

    try:
        return maximise_concave(compute_derivatives, start, _SCALE_TOLERANCE)
    except FitError:
        raise FitError(
            "The scale model cannot be fitted: the marker does not vary at some covariate values. "
            "Use scale='~ 1', or merge rare levels."
        ) from None
