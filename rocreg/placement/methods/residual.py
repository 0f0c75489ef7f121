"""Placements from a regression in controls: among its residuals, or under the normal distribution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Floats
from rocreg.numerics.distribution import EmpiricalDistribution, Ranking
from rocreg.numerics.lazy_matrix import LazyMatrix
from rocreg.numerics.links import compute_normal_density
from rocreg.numerics.location_scale import LocationScaleFit, fit_location_scale
from rocreg.placement.methods.protocol import (
    AttainedRates,
    ControlSample,
    CovariateProfile,
    FittedControlModel,
    PlacementMethod,
    PlacementValues,
)


@dataclass(frozen=True)
class _LocationScaleControlModel(FittedControlModel):
    regression: LocationScaleFit

    def compute_influence_features(self, profile: CovariateProfile) -> Floats:
        fit = self.regression
        sd = fit.predict_moments(profile.location, profile.scale)[1]
        return np.hstack([profile.location * (np.exp(fit.log_sd[0]) / sd)[:, None], profile.scale])


@dataclass(frozen=True)
class NormalControlModel(_LocationScaleControlModel):
    def compute_placement_values(self, marker: Floats, profile: CovariateProfile) -> PlacementValues:
        mean, sd = self.regression.predict_moments(profile.location, profile.scale)
        errors = (marker - mean) / sd

        def pull_back(by_lo: Floats, by_hi: Floats) -> Floats:
            by_error = (by_lo + by_hi) * compute_normal_density(errors)[:, None]
            by_mean, by_scale = (profile.location.T / sd) @ by_error, (profile.scale.T * errors) @ by_error
            return self.regression.compute_influence(np.vstack([by_mean, by_scale]))

        survival = special.ndtr(-errors)
        return PlacementValues(survival, survival, pull_back)

    def compute_threshold(self, fpr: Floats, profile: CovariateProfile) -> Floats:
        mean, sd = self.regression.predict_moments(profile.location, profile.scale)
        return mean - sd * special.ndtri(fpr)

    def compute_leverage(self) -> Floats:
        return self.regression.leverage


@dataclass(frozen=True)
class LinearControlModel(_LocationScaleControlModel):
    @cached_property
    def distribution(self) -> EmpiricalDistribution:
        fit = self.regression
        return EmpiricalDistribution(Ranking.from_values(fit.standardized_residuals), fit.weights)

    def compute_placement_values(self, marker: Floats, profile: CovariateProfile) -> PlacementValues:
        fit, distribution = self.regression, self.distribution
        mean, sd = fit.predict_moments(profile.location, profile.scale)
        errors = (marker - mean) / sd
        ranked = Ranking.from_values(errors)
        position = distribution.ranking.locate_ranked(ranked)

        def pull_back(by_lo: Floats, by_hi: Floats) -> Floats:
            by_error = (by_lo + by_hi) * distribution.estimate_density(ranked, fit.observation_count)[:, None]
            gradient = self.compute_gradient(profile, sd, by_error, by_error * errors[:, None])
            influence = self.build_regression_influence(gradient)[:]
            influence += distribution.pull_back(position, by_lo, by_hi)
            return influence

        return PlacementValues(*distribution.compute_survival_limits(position), pull_back)

    def compute_gradient(
        self, profile: CovariateProfile, sd: Floats, by_shift: Floats, by_scale: Floats
    ) -> Floats:
        """Return k statistics' derivatives (p + q, k) in the regression's coefficients.

        `by_shift` and `by_scale` (m, k) are their derivatives in the m rows' standardised means and log SDs.
        Only the difference between `profile` and the controls' mean design contributes.
        """
        mean_location, mean_scale = self.regression.mean_rows
        location = profile.location.T @ (by_shift / sd[:, None]) - np.outer(
            mean_location, by_shift.sum(axis=0)
        )
        return np.vstack([location, profile.scale.T @ by_scale - np.outer(mean_scale, by_scale.sum(axis=0))])

    def build_regression_influence(self, gradient: Floats) -> LazyMatrix:
        """Return the controls' influence (n, k) through the regression, for `gradient` (p + q, k)."""
        fit = self.regression
        influence = fit.build_influence(gradient)

        def compute_rows(rows: slice) -> Floats:
            # The HC2 factor, less that of a mean, which the variance estimator applies.
            factors = np.sqrt((1 - 1 / fit.observation_count) / (1 - fit.hat_values[rows]))
            return influence[rows] * factors[:, None]

        return LazyMatrix(influence.shape, compute_rows)

    def compute_threshold(self, fpr: Floats, profile: CovariateProfile) -> Floats:
        mean, sd = self.regression.predict_moments(profile.location, profile.scale)
        return mean + sd * self.distribution.compute_upper_quantile(fpr)

    def compute_leverage(self) -> Floats:
        # Overfitting shrinks residuals but not their ranks, so only the regression's part is corrected.
        weights = self.regression.weights
        return np.full(len(weights), 1 / weights.sum())


def fit_control_regression(controls: ControlSample, weights: Floats) -> LocationScaleFit:
    profile = controls.profile
    return fit_location_scale(controls.marker, profile.location, profile.scale, weights, controls.counts)


LINEAR = PlacementMethod(
    name="linear",
    description="among the residuals of a linear regression in controls",
    fit=lambda controls, weights: LinearControlModel(fit_control_regression(controls, weights)),
    attained_rates=AttainedRates.SHARED,
)
NORMAL = PlacementMethod(
    name="normal",
    description="from a linear regression in controls with normal errors",
    fit=lambda controls, weights: NormalControlModel(fit_control_regression(controls, weights)),
    attained_rates=AttainedRates.CONTINUOUS,
    has_parametric_errors=True,
)
