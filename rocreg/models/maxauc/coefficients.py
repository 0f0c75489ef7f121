"""Inference for anchored coefficients. They are ratios, so tests use the unanchored direction."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from rocreg.errors import FitError, format_value
from rocreg.inference import EstimateWithCovariance, VarianceEstimator
from rocreg.inference.intervals import compute_envelope
from rocreg.inference.ratios import compute_fieller_limits, divide_by_anchor
from rocreg.models.maxauc.engine.influence import Sandwich, has_dominant_discrete_marker
from rocreg.models.maxauc.engine.points import Points
from rocreg.models.maxauc.estimator import CombinationEstimator
from rocreg.models.maxauc.fitted import SEPARATION_MESSAGE, FittedCombination
from rocreg.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class CoefficientInference:
    """Standard errors, tests and intervals of `fitted`, each computed on first use."""

    fitted: FittedCombination

    @property
    def variance_estimator(self) -> VarianceEstimator:
        # The sandwich ignores the dependence of a restricted region on the fit.
        is_restricted = self.fitted.estimator.region.is_restricted
        return self.fitted.data.sample.build_variance_estimator(is_analytic_valid=not is_restricted)

    @cached_property
    def has_objective_plateau(self) -> bool:
        """Whether the AUC is flat near its maximum, so that its steps dominate the direction's variance."""
        fitted = self.fitted
        if fitted.estimator.method == "logistic" or len(fitted.coefficients) == 1:
            return False
        panel, design = fitted.data.panel, fitted.data.sample.design
        points = Points.from_panel(panel)
        sandwich = Sandwich(panel, points, fitted.combination.coefficients)
        if has_dominant_discrete_marker(panel, fitted.coefficients) or not sandwich.has_near_ties:
            return True
        if 2 * len(points) > design.counts[panel.opposite_weight > 0].sum():
            return False
        first_order = VarianceEstimator(design).estimate_variance(lambda _: sandwich.compute_estimate())
        second_order_variances = np.square(sandwich.compute_second_order_deviations()).sum(axis=0)
        return bool((second_order_variances > first_order.std_error**2).any())

    @cached_property
    def tested_estimator(self) -> CombinationEstimator:
        """The fit's estimator; on a plateau, whose maximiser is arbitrary, logistic regression."""
        fitted, logistic = self.fitted, CombinationEstimator("logistic")
        if self.has_objective_plateau and not fitted.estimator.region.is_restricted:
            with suppress(FitError):
                combination = logistic.fit(fitted.data.panel)
                if combination.separation_direction is None and combination.coefficients[fitted.anchor_index]:
                    return logistic
        return fitted.estimator

    @cached_property
    def direction(self) -> EstimateWithCovariance:
        """The coefficients of `tested_estimator` before anchoring."""
        if self.fitted.is_separated:
            raise FitError(SEPARATION_MESSAGE)
        panel, estimator = self.fitted.data.panel, self.tested_estimator
        estimate, compute_second_order_deviations = estimator.compute_estimate(panel, self.fitted.combination)
        statistic = partial(estimator.compute_replicate, panel)
        direction = self.variance_estimator.estimate_variance(statistic, estimate)
        if self.variance_estimator.uses_bootstrap and not self.has_objective_plateau:
            return direction
        return direction.add_variance(compute_second_order_deviations())

    @cached_property
    def anchored(self) -> EstimateWithCovariance:
        """The fit's coefficients, with the covariance of the anchored `direction`."""
        ratios = divide_by_anchor(self.direction, self.fitted.anchor_index)
        return replace(ratios, value=self.fitted.coefficients)

    def convert_hypothesis(self, matrix: Floats, constants: Floats) -> Floats:
        """Convert `matrix @ coefficients = constants` to the matrix of a zero hypothesis on `direction`."""
        matrix = matrix.astype(float)
        matrix[:, self.fitted.anchor_index] -= constants * self.fitted.anchor_sign
        return matrix

    def compute_interval(self, alpha: float) -> tuple[Floats, Floats]:
        """Return Fieller's limits, extended to contain the fit's coefficients."""
        fitted = self.fitted
        limits = compute_fieller_limits(self.direction, fitted.anchor_index, alpha)
        if self.format_anchor_warning(alpha):
            limits[0], limits[1] = -np.inf, np.inf
        limits[:, fitted.anchor_index] = fitted.anchor_sign
        return compute_envelope(limits, (fitted.coefficients, fitted.coefficients))

    def format_anchor_warning(self, alpha: float) -> str:
        """Return the warning for an anchor whose sign is undetermined at `alpha`, or an empty string."""
        fitted, p_values = self.fitted, self.direction.p_value
        has_same_sign = np.sign(self.direction.value[fitted.anchor_index]) == fitted.anchor_sign
        if has_same_sign and p_values[fitted.anchor_index] < alpha:
            return ""
        problem = (
            f"The sign of the anchor {format_value(fitted.anchor_name)} is undetermined at alpha={alpha:g}"
        )
        if len(p_values) == 1:
            return f"{problem}."
        remedy = "No other marker's sign is determined either."
        if p_values.min() < alpha:
            remedy = f"Use anchor={format_value(fitted.data.encoder.column_names[p_values.argmin()])}."
        return (
            f"{problem}, so the other coefficients' intervals are unbounded. The score and the p-values "
            f"are not affected. {remedy}"
        )
