"""Placements from a location-scale cumulative probit model in controls, which keeps a marker's ties.

P(marker >= levels[k]) = Phi((mean - cuts[k]) / sd) (McCullagh 1980).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rocreg.errors import FitError
from rocreg.numerics.arrays import Floats, Ints, compute_linear_score, sum_by_group
from rocreg.numerics.distribution import EmpiricalDistribution, interpolate_linearly
from rocreg.numerics.linear_algebra import compute_gram_matrix, compute_row_leverage, regularize_residuals
from rocreg.numerics.links import compute_normal_density
from rocreg.numerics.ordinal_likelihood import MAX_PROBIT, LatentTerms, OrdinalLikelihood
from rocreg.placement.methods.protocol import (
    AttainedRates,
    ControlSample,
    CovariateProfile,
    PlacementMethod,
    PlacementValues,
    ProbitControlModel,
)

# Keeps a coefficient finite where a group's controls all share the lowest, or the highest, value.
_LOCATION_RIDGE = 1e-9


@dataclass(frozen=True)
class OrdinalControlModel(ProbitControlModel):
    controls: ControlSample
    weights: Floats
    levels: Floats
    likelihood: OrdinalLikelihood

    def _predict_moments(self, profile: CovariateProfile) -> tuple[Floats, Floats]:
        """Return the latent mean and SD (m,) of each row of `profile`."""
        parameters, indices = self.likelihood.parameters, self.likelihood.term_indices
        mean = compute_linear_score(profile.location[:, 1:], parameters[indices.mean])
        return mean, np.exp(compute_linear_score(profile.scale[:, 1:], parameters[indices.log_sd]))

    def _standardize_cuts(self, cut: Ints, profile: CovariateProfile) -> tuple[Floats, Floats]:
        """Return the probit of each row's rate at each `cut` ((rows, j) or (j,)), and the rows' SDs."""
        mean, sd = self._predict_moments(profile)
        return ((mean[:, None] - self.likelihood.cuts[cut]) / sd[:, None]).clip(-MAX_PROBIT, MAX_PROBIT), sd

    def compute_placement_values(self, marker: Floats, profile: CovariateProfile) -> PlacementValues:
        cut = np.column_stack([self.levels.searchsorted(marker, "right"), self.levels.searchsorted(marker)])
        latent, sd = self._standardize_cuts(cut, profile)

        def pull_back(by_lo: Floats, by_hi: Floats) -> Floats:
            by_probit = np.stack([by_lo.T, by_hi.T], axis=2) * compute_normal_density(latent)
            by_mean, by_coefficient = _chain_probits(by_probit, latent, sd, profile)
            return self._compute_influence(cut.ravel(), by_mean.reshape(len(by_mean), -1), by_coefficient)

        lo, hi = special.ndtr(latent.T)
        return PlacementValues(lo, hi, pull_back)

    def compute_probits(self, thresholds: Floats, profile: CovariateProfile) -> Floats:
        return self._standardize_cuts(self.levels.searchsorted(thresholds), profile)[0]

    def pull_back_probits(
        self, thresholds: Floats, blocks: Iterable[tuple[CovariateProfile, Floats]]
    ) -> Floats:
        cut = self.levels.searchsorted(thresholds)
        by_cut = by_coefficient = np.zeros(())
        for profile, by_probit in blocks:
            by_mean, increment = _chain_probits(by_probit, *self._standardize_cuts(cut, profile), profile)
            by_cut, by_coefficient = by_cut + by_mean.sum(axis=1), by_coefficient + increment
        return self._compute_influence(cut, by_cut, by_coefficient)

    def _compute_influence(self, cut: Ints, by_mean: Floats, by_coefficient: Floats) -> Floats:
        """Return the influence (n, k), given derivatives in the means at each `cut` and the coefficients."""
        likelihood, proportions = self.likelihood, self.likelihood.proportions
        by_cut = -sum_by_group(cut, by_mean.T, len(likelihood.cuts))[1:-1]
        directions = likelihood.solve_information(np.vstack([by_cut, by_coefficient.T]) / self.weights.sum())
        influence = likelihood.project_scores(directions)
        if (residual_change := self._residuals - likelihood.residuals).any():
            # The regularisation must not depend on the origin of the latent mean or of its log SD.
            (mean, sd), indices = self._predict_moments(self.controls.profile), likelihood.term_indices
            shift = likelihood.designs.mean @ directions[indices.mean]
            shift -= np.outer(mean, proportions @ likelihood.designs.log_sd @ directions[indices.log_sd])
            influence += (residual_change / sd)[:, None] * (shift - proportions @ shift)
        return influence - proportions @ influence

    @cached_property
    def _residuals(self) -> Floats:
        residuals, counts = self.likelihood.residuals, self.controls.counts
        hat, variance = (
            self._leverage * self.weights / counts,
            float(self.likelihood.proportions @ residuals**2),
        )
        return regularize_residuals(residuals, variance, hat, self.controls.profile.location, counts)

    def compute_threshold(self, fpr: Floats, profile: CovariateProfile) -> Floats:
        # Interpolating ranks first keeps a threshold between the same two levels on any scale of the marker.
        (mean, sd), ranks = self._predict_moments(profile), np.arange(len(self.levels), dtype=float)
        rank = interpolate_linearly(
            mean - sd * special.ndtri(fpr), self.likelihood.cuts[1:-1], ranks[1:] - 0.5
        )
        return interpolate_linearly(rank, ranks, self.levels)

    @cached_property
    def _leverage(self) -> Floats:
        return compute_row_leverage(self.controls.profile.location, self.weights)

    def compute_leverage(self) -> Floats:
        return self._leverage


def _chain_probits(
    by_probit: Floats, probits: Floats, sd: Floats, profile: CovariateProfile
) -> tuple[Floats, Floats]:
    """Turn derivatives in `probits` (k, rows, j) into those in the latent means, and in the coefficients."""
    by_scale = -np.einsum("kij,ij->ki", by_probit, probits) @ profile.scale[:, 1:]
    by_mean = by_probit / sd[:, None]
    return by_mean, np.hstack([by_mean.sum(axis=2) @ profile.location[:, 1:], by_scale])


def fit_ordinal(controls: ControlSample, weights: Floats) -> OrdinalControlModel:
    levels, _, at_or_above = EmpiricalDistribution(controls.ranking, weights).list_distinct_values()
    if len(levels) < 2:
        raise FitError("The marker has one value in controls, so no control model can be fitted.")
    level = np.empty(len(weights), dtype=np.intp)
    level[controls.ranking.order] = np.minimum(levels.searchsorted(controls.ranking.values), len(levels) - 1)
    location, scale = controls.profile.location[:, 1:], controls.profile.scale[:, 1:]
    proportions = weights / weights.sum()
    # A group whose controls all share one value would have an SD of zero, so the log SD has a weak prior:
    # Zellner's, with one observation's worth of information.
    scale_penalty = compute_gram_matrix(scale - proportions @ scale, proportions) / controls.observation_count
    penalty = np.pad(scale_penalty, (location.shape[1], 0))
    penalty[np.diag_indices(location.shape[1])] = _LOCATION_RIDGE
    designs = LatentTerms(location, scale, location[:, :0], location[:, :0])
    start = np.r_[-special.ndtri(at_or_above[1:]), np.zeros(len(penalty))]
    try:
        likelihood = OrdinalLikelihood(
            np.add(level, [[0], [1]]), designs, proportions, penalty, start
        ).find_maximum()
    except FitError:
        raise FitError(
            "The ordinal control model did not converge: the covariates almost determine the marker in "
            "controls. Give a simpler control_model=."
        ) from None
    return OrdinalControlModel(controls, weights, levels, likelihood)


ORDINAL = PlacementMethod(
    name="ordinal",
    description="from a cumulative probit regression in controls",
    fit=fit_ordinal,
    attained_rates=AttainedRates.BY_PROFILE,
    keeps_ties=True,
    is_rank_invariant=True,
)
