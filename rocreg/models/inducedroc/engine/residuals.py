"""A group's distribution at given covariate values, with its standardised residuals as the errors.

Estimates use every residual. Their *gradients* have one row for the total weight in each bin of the
residuals, then one for each parameter of the regression, so their size is bounded.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from rocreg.models.inducedroc.engine.histogram import TIE_TOLERANCE, Histogram
from rocreg.models.inducedroc.estimator import GroupMatrices
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import interpolate_linearly
from rocreg.numerics.links import compute_normal_density
from rocreg.numerics.location_scale import LocationScaleFit

MAX_BIN_COUNT = 300
MAX_SUMMED_CELLS = 2000  # an area is a sum over one group's cells
_SCORE_GRID = np.linspace(-6, 6, 241)
_INTERVAL_NODES = (np.arange(4) + 0.5) / 4  # the midpoint rule that distributes a tied row over bins


@dataclass(frozen=True)
class ResidualDistribution:
    """The standardised residuals of a `regression` on `size` effective observations.

    `limits` (2, n) contains each row's interval on the regression's scale; None means that all are points.
    """

    regression: LocationScaleFit
    size: float
    limits: Floats | None = None

    @cached_property
    def _intervals(self) -> tuple[Floats, Floats]:
        fit = self.regression
        if self.limits is None:
            return fit.standardized_residuals, fit.standardized_residuals
        lower, upper = fit.standardized_residuals + (self.limits - fit.marker) / fit.sd
        return lower, upper

    @cached_property
    def histogram(self) -> Histogram:
        return Histogram.from_intervals(*self._intervals, self.regression.weights)

    @cached_property
    def summed_cells(self) -> Histogram:
        return self.histogram.merge_cells(MAX_SUMMED_CELLS)

    @cached_property
    def bins(self) -> Histogram:
        return self.histogram.merge_cells(MAX_BIN_COUNT)

    @cached_property
    def membership(self) -> sparse.csr_array:
        """The proportion (rows, bins) of each row that lies in each bin."""
        lower, upper = self._intervals
        nodes = lower[:, None]
        if self.limits is not None:
            nodes = nodes + np.outer(upper - lower, _INTERVAL_NODES)
        columns, node_count = self.bins.lower[1:].searchsorted(nodes.ravel(), "right"), nodes.shape[1]
        values, row_starts = np.full(nodes.size, 1 / node_count), np.arange(0, nodes.size + 1, node_count)
        membership = sparse.csr_array((values, columns, row_starts), (len(nodes), len(self.bins)))
        membership.sum_duplicates()
        return membership

    @cached_property
    def bin_proportions(self) -> Floats:
        return self.regression.weights @ self.membership / self.regression.weights.sum()

    @property
    def gradient_size(self) -> int:
        return len(self.bins) + len(self.regression.parameters)

    def compute_influence(self, gradient: Floats) -> Floats:
        """Return each row's influence (n, k) on k statistics, given their `gradient`."""
        influence = self.regression.compute_influence(gradient[len(self.bins) :])
        influence += self.membership @ gradient[: len(self.bins)]
        return influence

    def compute_quantile(self, score: Floats) -> Floats:
        """Return the residual at each normal `score`, interpolated between mid-ranks."""
        return interpolate_linearly(score, self.histogram.normal_scores, self.histogram.centres)

    def compute_quantile_slope(self, score: Floats) -> Floats:
        """Return a secant of `compute_quantile`, which is nearly linear in normal scores."""
        bandwidth = 1.5 * self.size**-0.2
        increment = self.compute_quantile(score + bandwidth) - self.compute_quantile(score - bandwidth)
        return np.maximum(increment, TIE_TOLERANCE) / (2 * bandwidth)

    @cached_property
    def _grid_quantiles(self) -> Floats:
        return self.compute_quantile(_SCORE_GRID)

    @cached_property
    def _grid_densities(self) -> Floats:
        return compute_normal_density(_SCORE_GRID) / self.compute_quantile_slope(_SCORE_GRID)

    def compute_density(self, residuals: Floats) -> Floats:
        return np.interp(residuals, self._grid_quantiles, self._grid_densities)

    def compute_score(self, residuals: Floats) -> Floats:
        """Return the inverse of `compute_quantile`."""
        return np.interp(residuals, self._grid_quantiles, _SCORE_GRID)

    def clip_to_bins(self, residuals: Floats) -> Floats:
        return residuals.clip(self.bins.centres[0], self.bins.centres[-1])

    def find_first_bin_above(self, residuals: Floats) -> Ints:
        """A bin centred on one of `residuals` belongs to the nearer tail, which is then never empty."""
        return self.bins.centres.searchsorted(residuals - np.copysign(TIE_TOLERANCE, residuals))

    @cached_property
    def mean_row(self) -> GroupMatrices:
        fit = self.regression
        proportions = fit.weights / fit.weights.sum()
        return GroupMatrices((proportions / fit.sd) @ fit.location, proportions @ fit.scale)


@dataclass(frozen=True)
class ConditionalDistribution:
    """The distributions `mean + sd * residual` of one group, at m `profiles` of covariate values."""

    residuals: ResidualDistribution
    profiles: GroupMatrices

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self.residuals.regression.predict_moments(*self.profiles)

    @property
    def sd(self) -> Floats:
        return self._moments[1]

    def to_marker(self, residuals: Floats) -> Floats:
        """The last axis of `residuals` runs over the profiles, here and in `to_residuals`."""
        return self._moments[0] + self.sd * residuals

    def to_residuals(self, marker: Floats) -> Floats:
        return (marker - self._moments[0]) / self.sd

    def compute_survival(self, marker: Floats) -> Floats:
        """Return the proportion at or above each profile's value of `marker`."""
        residuals = self.to_residuals(marker)
        return self.residuals.histogram.compute_survival_limits(residuals, residuals)[1]

    def compute_density_ratio(
        self, residuals: Floats, reference: Self, reference_residuals: Floats
    ) -> Floats:
        """Return this density over that of `reference` at a threshold, given as a residual of each."""
        density = self.residuals.compute_density(residuals) / self.sd
        return density * reference.sd / reference.residuals.compute_density(reference_residuals)

    @cached_property
    def _contrasts(self) -> GroupMatrices:
        """New coefficients also move the residuals, so gradients use each profile minus the mean row."""
        (location, scale), mean_row = self.profiles, self.residuals.mean_row
        return GroupMatrices(location / self.sd[:, None] - mean_row.location, scale - mean_row.scale)

    def _compute_bin_gradient(self, bin_scores: Floats) -> Floats:
        residuals = self.residuals
        return (bin_scores - residuals.bin_proportions @ bin_scores) / residuals.regression.weights.sum()

    def compute_gradient(self, bin_scores: Floats, by_shift: Floats, by_dilation: Floats) -> Floats:
        """Return the gradient of one statistic for each profile.

        With the residuals fixed, a statistic varies as the mean of its column of `bin_scores` (bins, m).
        `by_shift` and `by_dilation` (m,) are its derivatives as each residual e becomes
        `e + shift + dilation * e`.
        """
        (location, scale), by_bins = self._contrasts, self._compute_bin_gradient(bin_scores)
        return np.vstack([by_bins, location.T * by_shift, scale.T * by_dilation])

    def compute_survival_gradient(self, residuals: Floats, is_quantile: bool) -> Floats:
        """Return the gradient of the proportion above a fixed threshold, given as `residuals` (m,).

        A quantile of this group has sampling error even beyond its most extreme residual.
        """
        errors, density = self.residuals, self.residuals.compute_density(residuals)
        first_bin = errors.find_first_bin_above(errors.clip_to_bins(residuals) if is_quantile else residuals)
        is_above = np.arange(len(errors.bins))[:, None] >= first_bin
        return self.compute_gradient(is_above.astype(float), density, density * residuals)

    def pull_back_survival(
        self, residuals: Floats, factors: Floats, by_threshold: Floats, by_profile: Floats
    ) -> Floats:
        """Return the gradient of k weighted sums of the proportions above thresholds.

        `residuals` and `factors` are (t, m). Sum j has the weights
        `factors * outer(by_threshold[j], by_profile[j])`, where those arrays are (k, t) and (k, m).
        """
        errors, (location, scale) = self.residuals, self._contrasts
        first_bin = errors.find_first_bin_above(residuals).ravel()
        by_shift = factors * errors.compute_density(residuals)
        steps = [
            np.bincount(first_bin, (factors * np.outer(*pair)).ravel(), len(errors.bins) + 1)[:-1]
            for pair in zip(by_threshold, by_profile, strict=True)
        ]
        by_location = location.T @ (by_threshold @ by_shift * by_profile).T
        by_scale = scale.T @ (by_threshold @ (by_shift * residuals) * by_profile).T
        return np.vstack([self._compute_bin_gradient(np.cumsum(steps, axis=1).T), by_location, by_scale])
