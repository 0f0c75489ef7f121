"""The default placements: among the residuals of a location-scale regression of the normal scores."""

from dataclasses import dataclass
from functools import cached_property, partial
from operator import matmul

import numpy as np

from rocreg.numerics.arrays import Floats, Ints, iterate_cache_blocks
from rocreg.numerics.interval_distribution import IntervalDistribution, pull_back_to_grid
from rocreg.numerics.lazy_matrix import LazyMatrix
from rocreg.numerics.location_scale import fit_location_scale
from rocreg.numerics.normal_scores import NormalScores
from rocreg.numerics.rescaling import estimate_rescaling
from rocreg.placement.methods.protocol import (
    AttainedRates,
    BlockPullback,
    ControlSample,
    CovariateProfile,
    DerivativeFunction,
    PlacementMethod,
    PlacementValues,
)
from rocreg.placement.methods.residual import LinearControlModel


@dataclass(frozen=True)
class ScoresControlModel(LinearControlModel):
    """A tied value is an interval of `scores`, so covariates shift a tie and do not break it.

    `control_index` (n,) holds each control's index in `scores.values`.
    """

    scores: NormalScores
    control_index: Ints

    @cached_property
    def _intervals(self) -> IntervalDistribution:
        fit = self.regression
        # The controls' residuals are shrunk by the fit and the cases' are not, so rescale to unit variance.
        inflation = np.sqrt(fit.observation_count / (fit.observation_count - len(fit.mean)))
        limits = self.scores.distinct_limits.take(self.control_index, axis=1) - fit.marker
        limits /= fit.sd
        limits += fit.standardized_residuals * inflation
        return IntervalDistribution(limits[0], limits[-1], fit.weights)

    def compute_placement_values(self, marker: Floats, profile: CovariateProfile) -> PlacementValues:
        mean, sd = self.regression.predict_moments(profile.lazy_location, profile.lazy_scale)
        errors = ((self.scores.compute_distinct_limits(marker)[::-1] - mean) / sd).clip(-40, 40)
        limits = self._intervals.compute_survival(errors)
        pull_back = BlockPullback(partial(self._build_influence, profile, sd, errors))
        return PlacementValues(limits[0], limits[-1], pull_back)

    def _build_influence(
        self, profile: CovariateProfile, sd: Floats, errors: Floats, compute_derivatives: DerivativeFunction
    ) -> LazyMatrix:
        """`errors` has the values' upper and lower residuals, or a single row if the marker has no ties."""
        distribution, gradient, by_grid = self._intervals, np.zeros(()), np.zeros(())
        density = distribution.compute_density(errors, 1.5 * self.regression.observation_count ** (-1 / 3))
        for rows in iterate_cache_blocks(len(sd)):
            (by_lo, by_hi), block = compute_derivatives(rows), errors[:, rows]
            by_limit = np.array([by_lo.T, by_hi.T]) if len(errors) == 2 else (by_lo + by_hi).T[None]
            by_shift, by_scale = (
                np.einsum("lki,li->ki", by_limit, slopes).T
                for slopes in (density[:, rows], density[:, rows] * block)
            )
            gradient = gradient + self.compute_gradient(profile[rows], sd[rows], by_shift, by_scale)
            by_grid = by_grid + sum(map(pull_back_to_grid, block, by_limit.mT, strict=True))
        regression, direct = self.build_regression_influence(gradient), distribution.build_influence(by_grid)
        return LazyMatrix(direct.shape, lambda rows: regression[rows] + direct[rows])

    def compute_threshold(self, fpr: Floats, profile: CovariateProfile) -> Floats:
        mean, sd = self.regression.predict_moments(profile.location, profile.scale)
        return self.scores.compute_marker(mean + sd * self._intervals.compute_upper_quantile(fpr))


def fit_scores(controls: ControlSample, weights: Floats) -> ScoresControlModel:
    scores, profile, index = controls.normal_scores, controls.profile, controls.score_index
    assert scores is not None
    regression = fit_location_scale(
        scores.scores[index], profile.lazy_location, profile.lazy_scale, weights, controls.counts, matmul
    )
    if rescaling := estimate_rescaling(regression):
        scores = scores.rescale_scores(*rescaling)
        regression = regression.refit_marker(scores.scores[index])
    return ScoresControlModel(regression, scores, index)


SCORES = PlacementMethod(
    name="scores",
    description="among the residuals of a regression of the marker's normal scores in controls",
    fit=fit_scores,
    attained_rates=AttainedRates.SHARED,
    keeps_ties=True,
    is_rank_invariant=True,
    uses_normal_scores=True,
)
