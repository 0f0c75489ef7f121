"""A fit with empirical errors: any measure of its two distributions, with the influence of every row."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from rocreg.models.inducedroc.engine.measures import Measure
from rocreg.models.inducedroc.engine.residuals import ConditionalDistribution, ResidualDistribution
from rocreg.models.inducedroc.engine.transformations import ScoreTransformation
from rocreg.models.inducedroc.estimator import InducedFit, Profiles
from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Estimate


@dataclass(frozen=True)
class Estimand:
    """A `measure` at some `profiles`. A threshold is on the regressions' scale, which differs among fits."""

    measure: Measure
    profiles: Profiles
    is_threshold: bool = False


@dataclass(frozen=True)
class EmpiricalFit:
    fit: InducedFit
    sizes: tuple[float, float]  # the effective numbers of cases and of controls

    @cached_property
    def _residuals(self) -> list[ResidualDistribution]:
        fit, case_count = self.fit, len(self.fit.cases.marker)
        limits: list[Floats | None] = [None, None]
        if isinstance(fit.transformation, ScoreTransformation) and fit.transformation.scores.is_tied.any():
            intervals = fit.transformation.compute_intervals(fit.model.marker, fit.transformed_marker)
            limits = [*np.split(np.array(intervals), [case_count], axis=1)]
        return list(map(ResidualDistribution, (fit.cases, fit.controls), self.sizes, limits, strict=True))

    def build_distributions(self, profiles: Profiles) -> tuple[ConditionalDistribution, ...]:
        """Return the cases' distributions at `profiles`, and the controls'."""
        groups = profiles.cases, profiles.controls
        return tuple(map(ConditionalDistribution, self._residuals, groups, strict=True))

    def _evaluate_on(self, refit: EmpiricalFit, estimand: Estimand) -> Floats:
        """Return the estimate from `refit`, with a threshold converted to this fit's scale."""
        value = estimand.measure(*refit.build_distributions(estimand.profiles)).value
        if estimand.is_threshold:
            return self.fit.transformation.transform_marker(refit.fit.transformation.invert_values(value))
        return value

    def estimate_replicate(self, estimand: Estimand, weights: Floats) -> Estimate:
        """Return the value of `estimand` at the row `weights` (n,), without an influence."""
        refit = replace(self, fit=self.fit.refit_model(weights))
        return Estimate(self._evaluate_on(refit, estimand), lambda: np.empty(0))

    @cached_property
    def _adjacent_fits(self) -> list[EmpiricalFit]:
        return [replace(self, fit=fit) for fit in self.fit.fit_adjacent_powers(2 / np.sqrt(sum(self.sizes)))]

    def _compute_power_derivative(self, estimand: Estimand) -> Floats:
        """Estimates are step functions of the power, so this is a secant over the power's sampling range."""
        below, above = self._adjacent_fits
        change = self._evaluate_on(above, estimand) - self._evaluate_on(below, estimand)
        return change / (above.fit.parameters[-1] - below.fit.parameters[-1])

    def compute_estimate(self, estimand: Estimand) -> Estimate:
        """Return the value (k,) of `estimand`, with its influence (n, k)."""
        measurement = estimand.measure(*self.build_distributions(estimand.profiles))

        def compute_influence() -> Floats:
            gradients = zip(self._residuals, measurement.compute_gradients(), strict=True)
            influence = np.vstack([group.compute_influence(gradient) for group, gradient in gradients])
            if self.fit.boxcox:
                influence += np.outer(self.fit.power_influence, self._compute_power_derivative(estimand))
            return influence

        return Estimate(measurement.value, compute_influence, lambda: self.fit.leverage)

    def build_membership(self) -> sparse.csr_array:
        """Return the proportion (rows, bins) of each row in each bin: the cases' bins, then the controls'."""
        return sparse.block_diag([group.membership for group in self._residuals], format="csr")

    def compute_gradients(self, estimand: Estimand) -> tuple[Floats, Floats, Floats]:
        """Return the estimates (k,), and their gradients in the bins (bins, k) and the parameters (p, k)."""
        measurement = estimand.measure(*self.build_distributions(estimand.profiles))
        gradients = zip(self._residuals, measurement.compute_gradients(), strict=True)
        by_bins, by_parameters = zip(*(np.split(g, [len(group.bins)]) for group, g in gradients), strict=True)
        if self.fit.boxcox:
            by_parameters += (self._compute_power_derivative(estimand),)
        return measurement.value, np.vstack(by_bins), np.vstack(by_parameters)
