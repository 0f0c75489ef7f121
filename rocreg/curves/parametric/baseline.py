"""The part of the ROC-GLM's predictor that depends on the false-positive rate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rocreg.numerics.arrays import Floats
from rocreg.numerics.links import Link


@dataclass(frozen=True)
class ParametricBaseline:
    """Fixed functions of t; `constant_index` is the index of the intercept among them."""

    functions: tuple[Callable[[Floats], Floats], ...]
    constant_index: int | None

    def __len__(self) -> int:
        return len(self.functions)

    def __call__(self, t: Floats) -> Floats:
        return np.stack([function(t) for function in self.functions], axis=-1)

    def compute_offset(self, t: Floats) -> Floats:
        return np.zeros_like(t)

    def tabulate_functions(self, t: Floats) -> ParametricBaseline:
        """Return the baseline at the rates `t` (r,) only, as arrays that pickle without the user's code."""
        functions: list[Any] = [partial(np.interp, xp=t, fp=values) for values in self(t).T]
        return ParametricBaseline(tuple(functions), self.constant_index)

    @property
    def varying_indices(self) -> list[int]:
        return [column for column in range(len(self)) if column != self.constant_index]

    @property
    def unit_coefficients(self) -> Floats:
        """The coefficients that make the baseline equal to one."""
        return (np.arange(len(self)) == self.constant_index).astype(float)


@dataclass(frozen=True)
class SplineBaseline:
    """The functions of `base`, then the nonlinear terms of a quadratic spline in x = link(t).

    The spline's derivative in x is linear between `knots` and constant beyond them. Its terms are
    residuals from `base`, so the coefficients of `base` are those of the curve's best-fitting `base` part.
    """

    base: ParametricBaseline
    link: Link
    knots: Floats  # values of x
    projection: Floats  # the regression of the nonlinear terms on `base`
    is_monotone: bool  # whether the fit is constrained; requires `base` to be (1, x)

    def __len__(self) -> int:
        return len(self.base) + len(self.knots) - 1

    def __call__(self, t: Floats) -> Floats:
        base, widths = self.base(t), np.diff(self.knots)
        # Term j has derivative 1 up to knot j, and is 0 from knot j + 1 on.
        distance = np.maximum(self.knots[1:] - self.link.forward(t)[..., None], 0)
        clipped = np.minimum(distance, widths)
        terms = clipped - distance - clipped**2 / (2 * widths)
        return np.concatenate([base, terms - base @ self.projection], axis=-1)

    def compute_offset(self, t: Floats) -> Floats:
        return np.zeros_like(t)

    def tabulate_functions(self, t: Floats) -> SplineBaseline:
        return replace(self, base=self.base.tabulate_functions(t))

    def compute_knot_slopes(self) -> Floats:
        """Return each function's derivative in x at each knot (knots x functions), for `base` = (1, x)."""
        count = len(self.knots)
        terms = np.triu(np.ones((count, count - 1))) - self.projection[1]
        return np.column_stack([np.zeros(count), np.ones(count), terms])

    @property
    def constant_index(self) -> int | None:
        return self.base.constant_index

    @property
    def varying_indices(self) -> list[int]:
        return self.base.varying_indices

    @property
    def unit_coefficients(self) -> Floats:
        return np.pad(self.base.unit_coefficients, (0, len(self.knots) - 1))


@dataclass(frozen=True)
class FreeBaseline:
    """One intercept for each rate in `knots`, joined linearly on the link's scale.

    Beyond the knots the curve runs parallel to the chance line on that scale, and so reaches its corners.
    """

    knots: Floats
    link: Link
    sample_size: float  # of the smaller group
    constant_index = None

    def __len__(self) -> int:
        return len(self.knots)

    def __call__(self, t: Floats) -> Floats:
        x, knots = self.link.forward(t), self.link.forward(self.knots)
        return np.stack([np.interp(x, knots, indicator) for indicator in np.eye(len(self))], axis=-1)

    def compute_offset(self, t: Floats) -> Floats:
        return self.link.forward(t) - self.link.forward(np.clip(t, self.knots[0], self.knots[-1]))

    @property
    def varying_indices(self) -> list[int]:
        return []

    @property
    def unit_coefficients(self) -> Floats:
        return np.ones(len(self))

    @property
    def bandwidth(self) -> float:
        """Silverman's (1986) rule of thumb for smoothing the curve over the normal scores of t."""
        return 0.9 * self.sample_size**-0.2


Baseline = ParametricBaseline | SplineBaseline | FreeBaseline


def compute_baseline_slope(baseline: Baseline, t: Floats) -> tuple[Floats, Floats]:
    """Return the derivatives at `t` of the functions (..., k) of `baseline`, and of its offset."""
    step = 1e-4 * np.minimum(t, 1 - t)
    upper, lower = t + step, t - step
    width = upper - lower
    offset_slope = (baseline.compute_offset(upper) - baseline.compute_offset(lower)) / width
    return (baseline(upper) - baseline(lower)) / width[..., None], offset_slope
