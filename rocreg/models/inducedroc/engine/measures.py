"""Accuracy from two groups' conditional distributions, for each profile, with its gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from rocreg.curves.criteria import Objective, maximize_smooth_index
from rocreg.models.inducedroc.engine.histogram import Histogram
from rocreg.models.inducedroc.engine.residuals import ConditionalDistribution
from rocreg.numerics.arrays import Floats
from rocreg.numerics.distribution import PROPORTION_TOLERANCE
from rocreg.numerics.links import compute_normal_density

_KERNEL_SCORES = special.ndtri((np.arange(200) + 0.5) / 200)


class Measurement(NamedTuple):
    """Estimates (k,), and a function for their gradients in the two groups, in the order of the arguments."""

    value: Floats
    compute_gradients: Callable[[], tuple[Floats, Floats]]


type Measure = Callable[[ConditionalDistribution, ConditionalDistribution], Measurement]


def swap_groups(
    measure: Measure, cases: ConditionalDistribution, controls: ConditionalDistribution
) -> Measurement:
    """Evaluate `measure` with the controls as its target and the cases as its reference."""
    measurement = measure(controls, cases)
    return Measurement(measurement.value, lambda: measurement.compute_gradients()[::-1])


def compute_rate(
    rate: Floats, is_largest: bool, target: ConditionalDistribution, reference: ConditionalDistribution
) -> Measurement:
    """Return the proportion of `target` above the threshold that has `rate` (m,) of `reference` above it.

    Ties are joined by straight lines. Where several thresholds have that rate, `is_largest` chooses the
    largest proportion, else the smallest.
    """
    cells = reference.residuals.histogram
    tolerance = PROPORTION_TOLERANCE if is_largest else -PROPORTION_TOLERANCE
    index = (-cells.survival[:-1]).searchsorted(-rate - tolerance)
    fraction = np.clip((rate - cells.survival[index]) / cells.proportions[index], 0, 1)
    reference_residuals = cells.upper[index] - fraction * (cells.upper[index] - cells.lower[index])
    target_residuals = target.to_residuals(reference.to_marker(reference_residuals))
    above, at_or_above = target.residuals.histogram.compute_survival_limits(
        target_residuals, target_residuals
    )
    is_interior = (rate > 0) & (rate < 1)

    def compute_gradients() -> tuple[Floats, Floats]:
        slope = target.compute_density_ratio(target_residuals, reference, reference_residuals)
        return (
            target.compute_survival_gradient(target_residuals, is_quantile=False) * is_interior,
            reference.compute_survival_gradient(reference_residuals, is_quantile=True)
            * (-slope * is_interior),
        )

    target_rate = above + (at_or_above - above) * fraction
    return Measurement(np.where(is_interior, target_rate, rate), compute_gradients)


def _compute_area_to(rate: float, lo: Floats, hi: Floats) -> Floats:
    """Return each cell's contribution to the area from 0 to `rate`, given its placement limits."""
    if rate in (0, 1):
        return rate * (1 - (lo + hi) / 2)
    partial = np.maximum(rate - lo, 0) ** 2 / (2 * np.maximum(hi - lo, 1e-300))
    return np.where(hi <= rate, rate - (lo + hi) / 2, partial)


def _compute_fraction_between(low: float, high: float, lo: Floats, hi: Floats) -> Floats:
    """Return the fraction of each placement interval that lies between two rates."""
    is_inside = (lo >= low - PROPORTION_TOLERANCE) & (lo <= high + PROPORTION_TOLERANCE)
    overlap = hi.clip(low, high) - lo.clip(low, high)
    return np.divide(overlap, hi - lo, out=is_inside.astype(float), where=hi - lo > PROPORTION_TOLERANCE)


def _compute_placements(
    target: ConditionalDistribution, cells: Histogram, reference: ConditionalDistribution
) -> tuple[Floats, Floats]:
    """Return the placement limits (cells, m) in `reference` of `cells` of the residuals of `target`."""
    ends = (reference.to_residuals(target.to_marker(end[:, None])) for end in (cells.lower, cells.upper))
    return reference.residuals.histogram.compute_survival_limits(*ends)


def compute_mean_rate(
    low: float, high: float, target: ConditionalDistribution, reference: ConditionalDistribution
) -> Measurement:
    """Return the mean of `compute_rate` from `low` to `high`: the partial area over its width."""

    def compute_areas(lo: Floats, hi: Floats) -> Floats:
        return (_compute_area_to(high, lo, hi) - _compute_area_to(low, lo, hi)) / (high - low)

    cells = target.residuals.summed_cells
    placements = _compute_placements(target, cells, reference)

    def compute_gradients() -> tuple[Floats, Floats]:
        target_scores = compute_areas(*_compute_placements(target, target.residuals.bins, reference))
        # Only the mass of `target` with placement values between `low` and `high` changes the area.
        mass_in_range = cells.proportions[:, None] * _compute_fraction_between(low, high, *placements)
        survival = np.mean(_compute_placements(reference, reference.residuals.bins, target), axis=0)
        above_range = cells.proportions @ (1 - _compute_fraction_between(low, 1, *placements))
        reference_scores = (survival - above_range).clip(0, mass_in_range.sum(axis=0)) / (high - low)
        reference_residuals = reference.to_residuals(target.to_marker(cells.centres[:, None]))
        weighted_density = (
            mass_in_range * reference.residuals.compute_density(reference_residuals) / (high - low)
        )
        by_shift, sd_ratio = weighted_density.sum(axis=0), target.sd / reference.sd
        return (
            target.compute_gradient(
                target_scores, sd_ratio * by_shift, sd_ratio * (cells.centres @ weighted_density)
            ),
            reference.compute_gradient(
                reference_scores, -by_shift, -(weighted_density * reference_residuals).sum(axis=0)
            ),
        )

    return Measurement(np.clip(cells.proportions @ compute_areas(*placements), 0, 1), compute_gradients)


def compute_threshold(
    rate: Floats, target: ConditionalDistribution, reference: ConditionalDistribution
) -> Measurement:
    """Return the value on the regressions' scale that has `rate` (m,) of `reference` above it."""
    score = -special.ndtri(rate)
    residuals = reference.residuals.compute_quantile(score)

    def compute_gradients() -> tuple[Floats, Floats]:
        density = reference.residuals.compute_density(residuals) / reference.sd
        return (
            np.zeros((target.residuals.gradient_size, len(rate))),
            reference.compute_survival_gradient(residuals, is_quantile=True) / density,
        )

    return Measurement(reference.to_marker(residuals), compute_gradients)


class _KernelEstimates(NamedTuple):
    survival: Floats
    density: Floats
    density_slope: Floats
    survival_gradient: Floats
    density_gradient: Floats


@dataclass(frozen=True)
class _KernelSmoother:
    """A conditional distribution with a normal kernel on each residual."""

    distribution: ConditionalDistribution

    @cached_property
    def quantiles(self) -> Floats:
        return self.distribution.residuals.compute_quantile(_KERNEL_SCORES)

    def _compute_bandwidth(self, order: int) -> float:
        """Return the normal reference bandwidth for the density's derivative of that `order`."""
        robust_sd = min(1.0, (self.quantiles[150] - self.quantiles[49]) / 1.35) or 1.0
        constant = 1.06 if order == 0 else 0.97
        return float(constant * robust_sd * self.distribution.residuals.size ** (-1 / (2 * order + 5)))

    def compute_survival(self, threshold: Floats) -> Floats:
        distance = self.quantiles - self.distribution.to_residuals(threshold)[..., None]
        return special.ndtr(distance / self._compute_bandwidth(0)).mean(axis=-1)

    def estimate_at_threshold(self, threshold: Floats, is_corrected: bool) -> _KernelEstimates:
        """Return the distribution's properties at each profile's `threshold` (m,).

        If `is_corrected`, the kernel K is replaced by 2 K - K * K, whose bias is of fourth order.
        """
        distribution, bins = self.distribution, self.distribution.residuals.bins
        residuals, (narrow, wide) = distribution.to_residuals(threshold), map(self._compute_bandwidth, (0, 1))
        distance = residuals - bins.centres[:, None]

        def compute_kernels(bandwidth: float) -> Floats:
            scores = distance / bandwidth
            density = compute_normal_density(scores) / (bandwidth * distribution.sd)
            return np.array([special.ndtr(-scores), density])

        kernels = compute_kernels(narrow)
        if is_corrected:
            kernels = 2 * kernels - compute_kernels(np.sqrt(2) * narrow)
        survival, density = bins.proportions @ kernels
        slope = -bins.proportions @ (distance * compute_kernels(wide)[1]) / wide**2
        by_shift = density * distribution.sd
        return _KernelEstimates(
            survival,
            density,
            slope / distribution.sd,
            distribution.compute_gradient(kernels[0], by_shift, residuals * by_shift),
            distribution.compute_gradient(kernels[1], -slope, -density - residuals * slope),
        )


def compute_best_threshold(
    objective: Objective,
    is_corrected: bool,
    cases: ConditionalDistribution,
    controls: ConditionalDistribution,
) -> Measurement:
    """Return the threshold that maximises `objective`, from kernel-smoothed distributions.

    The best observed threshold converges at the cube root of n, and has no valid standard error. If
    `is_corrected`, one Newton step removes the kernels' bias.
    """
    groups = _KernelSmoother(cases), _KernelSmoother(controls)
    low = np.minimum(*(group.distribution.to_marker(group.quantiles[1]) for group in groups))
    high = np.maximum(*(group.distribution.to_marker(group.quantiles[-2]) for group in groups))
    min_curvature = 1e-9 / (high - low) ** 2  # the fallback where the index has no local maximum

    def compute_index(grid: Floats) -> Floats:
        return objective.compute_index(*(group.compute_survival(grid) for group in groups))

    # Between groups that are far apart the index is constant, so `tolerance` selects the midpoint.
    best = maximize_smooth_index(compute_index, low, high, (41, 9, 9, 9, 9, 9), tolerance=1e-13)
    estimates = [group.estimate_at_threshold(best, is_corrected) for group in groups]
    by_rates = objective.compute_gradient(*(group.survival for group in estimates))
    # `descent` is minus the index's derivative in the threshold, and `curvature` is its derivative.
    descent, curvature, gradients = np.zeros(len(best)), np.zeros(len(best)), []
    for by_rate, group in zip(by_rates, estimates, strict=True):
        by_survival = objective.curvature * group.density
        descent += by_rate * group.density
        curvature += by_rate * group.density_slope - by_survival * group.density
        gradients.append(by_rate * group.density_gradient + by_survival * group.survival_gradient)
    curvature = np.where(curvature > 0, curvature, min_curvature)
    if is_corrected:
        best = best - descent / curvature
    return Measurement(best, lambda: (-gradients[0] / curvature, -gradients[1] / curvature))
