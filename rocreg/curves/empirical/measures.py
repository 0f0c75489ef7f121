"""Areas under an empirical curve and points on it, each with its influence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rocreg.curves.empirical.curve import EmpiricalCurve
from rocreg.curves.empirical.pooled import PooledCurve
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import PROPORTION_TOLERANCE
from rocreg.numerics.estimate import Estimate

# A slope is the chord over this many standard errors on each side of a rate.
_WINDOW = 1.96


class Measure(Protocol):
    def __call__(self, curve: EmpiricalCurve, sizes: tuple[float, float]) -> Estimate:
        """Return the measure of `curve`; `sizes` are the effective numbers of cases and of controls."""


@dataclass(frozen=True)
class NormalizedPauc:
    """The area between two false-positive rates, over its width."""

    low: float
    high: float

    def __call__(self, curve: EmpiricalCurve, sizes: tuple[float, float]) -> Estimate:
        if self.high - self.low < 1:
            area, influence = _compute_area(curve, (self.low, None), (self.high, None))
            return _build_normalized_estimate(curve, area, influence, self.high - self.low)
        negative_placements = curve.lo + curve.hi
        negative_placements *= -0.5

        def compute_full_influence() -> Floats:
            gradient = -0.5 * curve.mass
            cases = curve.compute_case_influence(negative_placements)
            return np.concatenate([cases, curve.compute_control_influence(gradient, gradient)])

        area = 1 + float(curve.mass @ negative_placements)
        return _build_normalized_estimate(curve, area, compute_full_influence, 1)


@dataclass(frozen=True)
class MeanSpecificity:
    """The area between two true-positive rates, over its height."""

    low: float
    high: float

    def __call__(self, curve: EmpiricalCurve, sizes: tuple[float, float]) -> Estimate:
        start, end = curve.compute_fpr(np.array([self.low, self.high]))
        # The ends move too, but to first order that changes nothing.
        area_below, influence = _compute_area(curve, (start, self.low), (end, self.high))
        height = self.high - self.low
        area = area_below - self.low * (end - start) + height * (1 - end)
        return _build_normalized_estimate(curve, area, influence, height)


@dataclass(frozen=True)
class TprAtFpr:
    """The true-positive rate at each false-positive rate. Controls count through the threshold."""

    fpr: Floats

    def __call__(self, curve: EmpiricalCurve, sizes: tuple[float, float]) -> Estimate:
        def compute_influence() -> Floats:
            windows = _compute_arcsine_range(self.fpr, sizes[1])
            slopes, columns = compute_slopes(curve, self.fpr, sizes[1]), []
            for fpr, slope, low, high in zip(self.fpr, slopes, *windows, strict=True):
                cases, controls = _compute_point_influences(curve, fpr, None, (low, high))
                columns.append(np.concatenate([cases, -slope * controls]))
            return np.array(columns).T

        return Estimate(curve.compute_tpr(self.fpr), compute_influence, curve.leverage)


@dataclass(frozen=True)
class FprAtTpr:
    """The false-positive rate at each true-positive rate."""

    tpr: Floats

    def __call__(self, curve: EmpiricalCurve, sizes: tuple[float, float]) -> Estimate:
        fpr = curve.compute_fpr(self.tpr)

        def compute_influence() -> Floats:
            low, high = _compute_arcsine_range(self.tpr, sizes[0])
            left, right = curve.compute_fpr(low), curve.compute_fpr(high)
            columns = []
            for index, slope in enumerate((right - left) / (high - low)):
                window = left[index], right[index]
                cases, controls = _compute_point_influences(curve, fpr[index], self.tpr[index], window)
                columns.append(np.concatenate([-slope * cases, controls]))
            return np.array(columns).T

        return Estimate(fpr, compute_influence, curve.leverage)


@dataclass(frozen=True)
class PositiveRates:
    """The true- and then the false-positive rate of each of a pooled curve's `vertices`, as fixed rules."""

    vertices: Ints

    def __call__(self, curve: EmpiricalCurve, sizes: tuple[float, float]) -> Estimate:
        assert isinstance(curve, PooledCurve)

        def compute_influence() -> Floats:
            columns = []
            for vertex in self.vertices:
                positive = (np.arange(len(curve.mass)) < vertex).astype(float)
                cases = curve.compute_case_influence(positive)
                controls = curve.compute_control_mean_influence(positive)
                columns += [np.r_[cases, 0 * controls], np.r_[0 * cases, controls]]
            return np.array(columns).T

        fpr, tpr = curve.vertices
        return Estimate(np.column_stack([tpr[self.vertices], fpr[self.vertices]]).ravel(), compute_influence)


def compute_slopes(curve: EmpiricalCurve, fpr: Floats, control_size: float) -> Floats:
    """Return the slope of the chord of `curve` across a 95% range of each `fpr` (r,)."""
    low, high = _compute_arcsine_range(fpr, control_size)
    return (curve.compute_tpr(high) - curve.compute_tpr(low)) / (high - low)


def compute_vertex_rates(curve: EmpiricalCurve, sizes: tuple[float, float]) -> Estimate:
    """Return the true- and then the false-positive rate of the thresholds at the deciles of their mean."""
    fpr, tpr = curve.vertices
    deciles = np.arange(1, 10) / 5 - PROPORTION_TOLERANCE
    vertices = (fpr + tpr).searchsorted(deciles).clip(1, max(len(fpr) - 2, 1))
    fpr, tpr = fpr[vertices], tpr[vertices]
    if not isinstance(curve, PooledCurve):
        tpr = curve.compute_tpr(fpr)  # rounding error can split an adjusted curve's vertical segment

    def compute_influence() -> Floats:
        columns = []
        for index, window in enumerate(zip(*_compute_arcsine_range(fpr, sizes[1]), strict=True)):
            cases, controls = _compute_point_influences(curve, fpr[index], tpr[index], window)
            columns += [np.r_[cases, 0 * controls], np.r_[0 * cases, controls]]
        return np.array(columns).T

    return Estimate(np.column_stack([tpr, fpr]).ravel(), compute_influence, curve.leverage)


AUC = NormalizedPauc(0.0, 1.0)


def _compute_arcsine_range(rate: Floats, size: float) -> tuple[Floats, Floats]:
    """Return the 95% range of each `rate` (r,) among `size` trials, on the variance-stabilising scale."""
    angle, margin = np.arcsin(np.sqrt(rate)), _WINDOW / (2 * np.sqrt(size))
    return np.sin(np.maximum(angle - margin, 0)) ** 2, np.sin(np.minimum(angle + margin, np.pi / 2)) ** 2


def _compute_point_influences(
    curve: EmpiricalCurve, fpr: float, tpr: float | None, window: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Return the cases' influence on tpr and the controls' on fpr, at the fixed thresholds of a point."""
    cases = curve.compute_case_influence(curve.compute_positive_proportions(fpr, tpr))
    return cases, curve.compute_rate_influence(fpr, window)


def _compute_area(
    curve: EmpiricalCurve, start: tuple[float, float | None], end: tuple[float, float | None]
) -> tuple[float, Callable[[], Floats]]:
    """Return the area between the points `start` and `end`, each (fpr, tpr), and its influence."""
    before, after = curve.compute_positive_proportions(*start), curve.compute_positive_proportions(*end)
    ramp = (after**2 - before**2) / 2
    areas = ramp * (curve.hi - curve.lo) + (end[0] - np.clip(curve.hi, start[0], end[0]))

    def compute_influence() -> Floats:
        controls = curve.compute_control_influence(curve.mass * (ramp - after + before), -curve.mass * ramp)
        return np.concatenate([curve.compute_case_influence(areas), controls])

    return float(curve.mass @ areas), compute_influence


def _build_normalized_estimate(
    curve: EmpiricalCurve, area: float, influence: Callable[[], Floats], width: float
) -> Estimate:
    value = np.array([min(max(area / width, 0.0), 1.0)])
    return Estimate(
        value, lambda: (influence() if width == 1 else influence() / width)[:, None], curve.leverage
    )
