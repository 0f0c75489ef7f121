"""Placements from quantile regressions in controls, rearranged so that they do not cross."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Floats, compute_linear_score, iterate_blocks
from rocreg.numerics.distribution import EmpiricalDistribution, Ranking
from rocreg.numerics.linear_algebra import compute_row_leverage
from rocreg.numerics.links import compute_normal_density
from rocreg.numerics.quantile_regression import compute_quantile_bandwidth, fit_quantiles
from rocreg.placement.methods.protocol import (
    AttainedRates,
    ControlSample,
    CovariateProfile,
    FittedControlModel,
    PlacementMethod,
    PlacementValues,
)
from rocreg.placement.methods.residual import fit_control_regression

_MIN_LEVELS, _MAX_LEVELS = 9, 49
_MAX_HALVINGS = 5
_TAIL_WIDTH = 0.7  # in normal scores
_RESIDUAL_TOLERANCE, _MAX_RESIDUAL = 1e-6, 1e6  # in units of `spread`


@dataclass(frozen=True)
class QuantileControlModel(FittedControlModel):
    controls: ControlSample
    weights: Floats
    levels: Floats
    coefficients: Floats  # one row per level
    spread: float  # a residual standard deviation

    @cached_property
    def scores(self) -> Floats:
        return special.ndtri(self.levels)

    def _iterate_blocks(self, profile: CovariateProfile) -> Iterator[slice]:
        return iterate_blocks(len(profile), max(len(self.levels), profile.location.shape[1] ** 2), 1 << 16)

    def _rearrange_quantiles(self, fitted: Floats) -> Floats:
        # The tiny ramp keeps each row strictly increasing.
        return np.sort(fitted, axis=1) + 1e-9 * self.spread * self.scores

    def _predict_quantiles(self, location: Floats) -> Floats:
        """Return the quantiles (m, levels), bitwise equal for equal rows of `location`, unlike BLAS."""
        products = map(np.multiply.outer, location.T, self.coefficients.T, strict=True)
        return self._rearrange_quantiles(sum(products, np.zeros(())))

    @cached_property
    def _difference_matrix(self) -> Floats:
        """Maps quantiles to their slope in the normal score, over Hall and Sheather's bandwidth."""
        scores, levels = self.scores, self.levels
        width = compute_quantile_bandwidth(scores, self.controls.observation_count, 3.84)
        below = np.maximum(levels.searchsorted(levels - width, "right") - 1, 0)
        above, identity = (
            np.minimum(levels.searchsorted(levels + width), len(levels) - 1),
            np.eye(len(levels)),
        )
        return (identity[:, above] - identity[:, below]) / (scores[above] - scores[below])

    def _compute_sparsity(self, location: Floats) -> Floats:
        return self._rearrange_quantiles(location @ self.coefficients.T) @ self._difference_matrix

    @cached_property
    def _min_sparsity(self) -> Floats:
        controls, proportions = self.controls.profile, self.weights / self.weights.sum()
        blocks = self._iterate_blocks(controls)
        return 0.2 * np.sum(
            [proportions[rows] @ self._compute_sparsity(controls.location[rows]) for rows in blocks], 0
        )

    def _compute_bounded_sparsity(self, location: Floats) -> Floats:
        return np.maximum(self._compute_sparsity(location), self._min_sparsity)

    @cached_property
    def _information(self) -> Floats:
        """For each level, the cross-product of the controls' design, weighted by their density there."""
        controls, width = self.controls.profile, self.coefficients.shape[1]
        total = np.zeros((len(self.levels), width * width))
        for rows in self._iterate_blocks(controls):
            location = controls.location[rows]
            density = self.weights[rows, None] / self._compute_bounded_sparsity(location)
            total += density.T @ _compute_row_products(location, location)
        return (total * compute_normal_density(self.scores)[:, None]).reshape(-1, width, width)

    @cached_property
    def _tail_slope_ratios(self) -> Floats:
        """The ratio of the residual quantiles' slope beyond each outermost level to that within it."""
        controls, scores = self.controls, self.scores
        median = compute_linear_score(controls.profile.location, self.coefficients[len(scores) // 2])
        residuals = EmpiricalDistribution(Ranking.from_values(controls.marker - median), self.weights)
        quarter = (len(scores) - 1) // 4
        probe_scores = np.array([[scores[quarter]], [scores[0]], [scores[0] - _TAIL_WIDTH]]) * [1, -1]
        quantiles = residuals.compute_upper_quantile(special.ndtr(-probe_scores))
        within, beyond = np.diff(quantiles, axis=0) / np.diff(probe_scores, axis=0)
        return np.maximum(beyond / np.maximum(within, _RESIDUAL_TOLERANCE * self.spread), 1)

    def compute_placement_values(self, marker: Floats, profile: CovariateProfile) -> PlacementValues:
        z = np.empty(len(marker))
        for rows in self._iterate_blocks(profile):
            quantiles = self._predict_quantiles(profile.location[rows])
            z[rows] = _interpolate_rows(
                marker[rows], quantiles, self.scores[None], 1 / self._tail_slope_ratios
            )

        def pull_back(by_lo: Floats, by_hi: Floats) -> Floats:
            by_z = (by_lo + by_hi) * compute_normal_density(z)[:, None]
            return self._compute_influence(self._pull_back_to_coefficients(z, profile, by_z))

        survival = special.ndtr(-z)
        return PlacementValues(survival, survival, pull_back)

    def _pull_back_to_coefficients(self, z: Floats, profile: CovariateProfile, by_z: Floats) -> Floats:
        """Return the gradient (levels, p, k). Each row depends on the two levels around its score `z`."""
        index, total = np.arange(len(self.levels)), np.zeros((*self.coefficients.shape, by_z.shape[1]))
        position = np.interp(z, self.scores, index)[:, None]
        for rows in self._iterate_blocks(profile):
            location = profile.location[rows]
            level_weights = np.maximum(1 - np.abs(position[rows] - index), 0)
            level_weights /= self._compute_bounded_sparsity(location)
            total += (level_weights.T @ _compute_row_products(location, by_z[rows])).reshape(total.shape)
        return total

    def _compute_influence(self, by_coefficients: Floats) -> Floats:
        """Return the influence (n, k) for `by_coefficients` (levels, p, k), by each level's sandwich."""
        controls, solved = self.controls.profile, np.linalg.solve(self._information, by_coefficients)
        influence = np.empty((len(controls), solved.shape[2]))
        # A fit passes through some controls. Their indicator is fractional, and over 1/2 in the tails.
        tolerance, tied_indicator = _RESIDUAL_TOLERANCE * self.spread, 0.75 - self.levels / 2
        for rows in self._iterate_blocks(controls):
            location = controls.location[rows]
            residuals = self.controls.marker[rows, None] - location @ self.coefficients.T
            below = np.where(np.abs(residuals) <= tolerance, tied_indicator, residuals < 0)
            increments = (self.levels - below) @ solved.reshape(len(solved), -1)
            influence[rows] = np.einsum("ij,ijk->ik", location, increments.reshape(-1, *solved.shape[1:]))
        return influence

    def compute_threshold(self, fpr: Floats, profile: CovariateProfile) -> Floats:
        quantiles = self._predict_quantiles(profile.location)
        return _interpolate_rows(-special.ndtri(fpr), self.scores[None], quantiles, self._tail_slope_ratios)

    def smooth_threshold_limits(
        self, limits: Floats, limit_rates: Floats, threshold: Floats, fpr: Floats, profile: CovariateProfile
    ) -> Floats:
        """Average each row's quantile spacing, which is noisy, with that at the controls' mean design."""
        return (limits + threshold + self._compute_mean_spacing(limit_rates, fpr, profile)) / 2

    def _compute_mean_spacing(self, rates: Floats, start: Floats, profile: CovariateProfile) -> Floats:
        """Return the change in threshold from rate `start` (m,) to `rates` (j, m) at the mean design.

        Each change is scaled to the interquartile range at the row of `profile`.
        """
        row_count, mean = len(profile), np.average(self.controls.profile.location, 0, self.weights)
        mean_profile = CovariateProfile.from_arrays(row_count, np.tile(mean, (row_count, 1)))
        quartiles = np.outer([0.25, 0.75], np.ones(row_count))
        row_upper, row_lower = (self.compute_threshold(rate, profile) for rate in quartiles)
        upper, lower, first, *thresholds = (
            self.compute_threshold(rate, mean_profile) for rate in (*quartiles, start, *rates)
        )
        return (thresholds - first) * (row_upper - row_lower) / (upper - lower)

    def compute_leverage(self) -> Floats:
        return compute_row_leverage(self.controls.profile.location, self.weights)


def _interpolate_rows(x: Floats, knots: Floats, values: Floats, factors: Floats) -> Floats:
    """Interpolate each `x` in its row; extrapolate at `factors` times the outer quarters' slopes."""
    knots, values = np.broadcast_arrays(knots, values)
    last, rows = knots.shape[1] - 1, np.arange(len(x))
    below_count = (knots < x[:, None]).sum(axis=1)
    left = np.where(below_count > last, last - last // 4, np.maximum(below_count - 1, 0))
    right = np.where(below_count == 0, last // 4, np.minimum(below_count, last))
    fraction = (x - knots[rows, left]) / (knots[rows, right] - knots[rows, left])
    clipped = fraction.clip(0, 1)
    fraction = clipped + (fraction - clipped) * np.where(fraction < 0, *factors)
    return values[rows, left] + fraction * (values[rows, right] - values[rows, left])


def _compute_row_products(first: Floats, second: Floats) -> Floats:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _choose_levels(per_coefficient: float) -> Floats:
    """Return evenly spaced levels, and halve the tails while two controls per coefficient lie beyond."""
    level_count = int(np.clip(per_coefficient // 1 - 1, _MIN_LEVELS, _MAX_LEVELS))
    tails = 0.5 ** np.arange(_MAX_HALVINGS, 0, -1) / (level_count + 1)
    tails = tails[tails * per_coefficient >= 2]
    return np.r_[tails, np.arange(1, level_count + 1) / (level_count + 1), 1 - tails[::-1]]


def fit_quantile(controls: ControlSample, weights: Floats) -> QuantileControlModel:
    design, has_weight = controls.profile.location, weights > 0
    levels = _choose_levels(controls.observation_count / design.shape[1])
    # Quantile regression is equivariant to taking residuals. Their unit must not depend on outliers.
    distribution = EmpiricalDistribution(controls.ranking, weights)
    lowest, highest = distribution.compute_upper_quantile(np.array([0.95, 0.05]))
    winsorized = (
        replace(controls, marker=controls.marker.clip(lowest, highest)) if lowest < highest else controls
    )
    start = fit_control_regression(winsorized, weights)
    mean, spread = start.predict_moments(design, controls.profile.scale)[0], float(np.exp(start.log_sd[0]))
    response = ((controls.marker - mean) / spread).clip(-_MAX_RESIDUAL, _MAX_RESIDUAL)
    coefficients = (
        fit_quantiles(response[has_weight], design[has_weight], weights[has_weight], levels) * spread
        + start.mean
    )
    return QuantileControlModel(controls, weights, levels, coefficients, spread)


QUANTILE = PlacementMethod(
    name="quantile",
    description="from quantile regressions in controls",
    fit=fit_quantile,
    attained_rates=AttainedRates.CONTINUOUS,
    has_scale_model=False,
)
