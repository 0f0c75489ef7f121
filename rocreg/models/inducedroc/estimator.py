"""The location-scale regressions in cases and in controls, on one transformation of the marker."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from rocreg.errors import FitError
from rocreg.models.inducedroc.engine.transformations import (
    BoxCox,
    IdentityTransformation,
    ScoreTransformation,
    Transformation,
)
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.location_scale import LocationScaleFit, fit_location_scale
from rocreg.numerics.newton import maximise_concave
from rocreg.numerics.normal_scores import NormalScores
from rocreg.numerics.rescaling import estimate_rescaling

_POWER_STEP = 0.02  # of central differences in power * log_sd
_POWER_TOLERANCE = 1e-4
_MIN_CURVATURE = 0.05  # of the mean log likelihood, which bounds a Newton step


class GroupMatrices(NamedTuple):
    """Design matrices for the mean and for the log standard deviation: scaled, intercept first."""

    location: Floats
    scale: Floats

    def select_rows(self, rows: slice | Ints) -> GroupMatrices:
        return GroupMatrices(self.location[rows], self.scale[rows])


@dataclass(frozen=True)
class Profiles:
    """Covariate values of cases, each paired with those of the controls that they are compared with."""

    cases: GroupMatrices
    controls: GroupMatrices

    def __len__(self) -> int:
        return len(self.cases.location)

    def select_rows(self, rows: slice | Ints) -> Self:
        return type(self)(self.cases.select_rows(rows), self.controls.select_rows(rows))


@dataclass(frozen=True)
class InducedModel:
    """The arrays of both regressions. They model the marker, its `boxcox` transform, or its normal scores."""

    marker: Floats  # cases first; higher values indicate disease
    cases: GroupMatrices
    controls: GroupMatrices
    counts: Floats  # the number of observations per row
    boxcox: BoxCox | None = None  # its power starts the search
    uses_scores: bool = False
    rescales_scores: bool = False  # so that the controls' residuals have one shape at every mean
    has_fixed_group_sizes: bool = True  # False in a survey or cohort, where the proportion of cases is random

    def fit(self, weights: Floats) -> InducedFit:
        """Estimate the transformation and both regressions, given the row `weights` (n,)."""
        if self.uses_scores:
            scores = NormalScores.from_sample(self.marker, weights, self.counts)
            fit = self.fit_regressions(weights, ScoreTransformation(scores))
            if self.rescales_scores and (rescaling := estimate_rescaling(fit.controls)):
                return self.fit_regressions(weights, ScoreTransformation(scores.rescale_scores(*rescaling)))
            return fit
        if self.boxcox:
            return self.fit_regressions(weights, self._estimate_power(weights, self.boxcox))
        return self.fit_regressions(weights, IdentityTransformation())

    def fit_regressions(self, weights: Floats, transformation: Transformation) -> InducedFit:
        marker, split = transformation.transform_marker(self.marker), len(self.cases.location)
        cases = fit_location_scale(marker[:split], *self.cases, weights[:split], self.counts[:split])
        controls = fit_location_scale(marker[split:], *self.controls, weights[split:], self.counts[split:])
        return InducedFit(self, weights, transformation, cases, controls)

    def _estimate_power(self, weights: Floats, start: BoxCox) -> BoxCox:
        """Maximise the normal likelihood of both groups."""

        def compute_newton_step(point: Floats) -> tuple[Floats, Floats]:
            powers = (point[0] + np.array([-1, 0, 1]) * _POWER_STEP) / start.log_sd
            below, centre, above = (
                self.fit_regressions(weights, replace(start, power=power)).log_likelihood / weights.sum()
                for power in powers
            )
            score = np.array([(above - below) / (2 * _POWER_STEP)])
            return score, score / max((2 * centre - above - below) / _POWER_STEP**2, _MIN_CURVATURE)

        self.fit_regressions(weights, start)  # raises any FitError of the regressions
        point = np.array([start.power * start.log_sd])
        try:
            point = maximise_concave(compute_newton_step, point, _POWER_TOLERANCE)
        except FitError:
            raise FitError("The marker's Box-Cox likelihood has no maximum. Leave out transform=.") from None
        return replace(start, power=point[0] / start.log_sd)


@dataclass(frozen=True)
class InducedFit:
    """The parameters are the cases' mean and log SD coefficients, the controls', then any Box-Cox power."""

    model: InducedModel
    weights: Floats
    transformation: Transformation
    cases: LocationScaleFit
    controls: LocationScaleFit

    @property
    def boxcox(self) -> BoxCox | None:
        return self.transformation if isinstance(self.transformation, BoxCox) else None

    @property
    def transformed_marker(self) -> Floats:
        return np.r_[self.cases.marker, self.controls.marker]

    @property
    def coefficients(self) -> Floats:
        return np.r_[self.cases.parameters, self.controls.parameters]

    @property
    def parameters(self) -> Floats:
        return np.r_[self.coefficients, self.boxcox.power] if self.boxcox else self.coefficients

    @cached_property
    def leverage(self) -> Floats:
        return np.r_[self.cases.leverage, self.controls.leverage]

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.parameters, self._compute_influence, lambda: self.leverage)

    def refit_model(self, weights: Floats) -> InducedFit:
        """Fit the model with the row `weights` (n,), starting from this fit's power."""
        return replace(self.model, boxcox=self.boxcox).fit(weights)

    def estimate_replicate(self, weights: Floats) -> Estimate:
        return self.refit_model(weights).estimate

    def compute_partial_influence(self) -> Floats:
        """Return the influence (n, p) on the coefficients at a fixed transformation, then on any power."""
        blocks = (fit.compute_influence(np.eye(len(fit.parameters))) for fit in (self.cases, self.controls))
        influence = linalg.block_diag(*blocks)
        return np.column_stack([influence, self.power_influence]) if self.boxcox else influence

    def _compute_influence(self) -> Floats:
        influence = self.compute_partial_influence()
        if self.boxcox:
            below, above = self._adjacent_fits
            change = above.parameters - below.parameters
            influence[:, :-1] += np.outer(self.power_influence, change[:-1] / change[-1])
        elif isinstance(self.transformation, ScoreTransformation):
            influence += self._compute_score_influence(self.transformation)
        return influence

    def _compute_score_influence(self, transformation: ScoreTransformation) -> Floats:
        """Return the influence (n, p) on the coefficients through the estimation of the normal scores."""
        assert not self.model.rescales_scores  # only the typed terms' fit, whose SDs are constant
        gradients = []
        for group in (self.cases, self.controls):
            errors = group.standardized_residuals
            by_mean = group.location @ group.whitening @ group.whitening.T
            by_log_sd = errors / (group.sd * (group.weights @ errors**2))
            gradients.append(np.column_stack([by_mean, by_log_sd]) * group.weights[:, None])
        by_scores = linalg.block_diag(*gradients)
        influence = transformation.pull_back_scores(self.model.marker, self.weights, by_scores)
        if self.model.has_fixed_group_sizes:
            for rows in (slice(len(self.cases.marker)), slice(len(self.cases.marker), None)):
                influence[rows] -= np.average(influence[rows], axis=0, weights=self.weights[rows])
        return influence

    def compute_moments(self, profiles: Profiles) -> tuple[Floats, Floats]:
        """Return the mean and log SD in cases, then in controls (m, 4), and their Jacobian (m, 4, p)."""
        jacobian, start = np.zeros((len(profiles), 4, len(self.parameters))), 0
        for moment, matrix in enumerate((*profiles.cases, *profiles.controls)):
            jacobian[:, moment, start : start + matrix.shape[1]] = matrix
            start += matrix.shape[1]
        return jacobian @ self.parameters, jacobian

    @cached_property
    def _log_densities(self) -> Floats:
        """Each row's log density without its squared residual, whose sum does not depend on the power."""
        assert self.boxcox is not None
        log_sd = np.log(np.r_[self.cases.sd, self.controls.sd])
        return self.boxcox.compute_log_jacobian(self.model.marker) - log_sd

    @property
    def log_likelihood(self) -> float:
        return float(self.weights @ self._log_densities)

    def _compute_likelihood_influence(self) -> Floats:
        log_sd_influences = []
        for group in (self.cases, self.controls):
            gradient = np.r_[np.zeros(len(group.mean)), group.weights @ group.scale]
            log_sd_influences.append(group.compute_influence(gradient[:, None])[:, 0])
        return self._log_densities - np.concatenate(log_sd_influences)

    def fit_adjacent_powers(self, step: float) -> list[InducedFit]:
        """Return the fits whose `power * log_sd` is lower by `step`, and higher by `step`."""
        assert self.boxcox is not None
        powers = self.boxcox.power + np.array([-step, step]) / self.boxcox.log_sd
        return [self.model.fit_regressions(self.weights, replace(self.boxcox, power=p)) for p in powers]

    @cached_property
    def _adjacent_fits(self) -> list[InducedFit]:
        return self.fit_adjacent_powers(_POWER_STEP)

    @cached_property
    def power_influence(self) -> Floats:
        below, above = self._adjacent_fits
        step = (above.parameters[-1] - below.parameters[-1]) / 2
        curvature = (2 * self.log_likelihood - above.log_likelihood - below.log_likelihood) / step**2
        change = above._compute_likelihood_influence() - below._compute_likelihood_influence()
        return change / (2 * step * curvature)
