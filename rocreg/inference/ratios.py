"""Inference for estimates that are divided by the magnitude of one of them, the anchor."""

import numpy as np

from rocreg.inference.covariance import EstimateWithCovariance
from rocreg.numerics.arrays import Floats


def divide_by_anchor(estimates: EstimateWithCovariance, anchor_index: int) -> EstimateWithCovariance:
    """Return `estimates` (k,) over the magnitude of the one at `anchor_index`, by the delta method."""
    scale, identity = abs(estimates.value[anchor_index]), np.eye(len(estimates.value))
    ratios = estimates.value / scale
    radial = np.outer(ratios, identity[anchor_index]) * ratios[anchor_index]
    return estimates.apply_delta_method(ratios, (identity - radial) / scale)


def compute_fieller_limits(estimates: EstimateWithCovariance, anchor_index: int, alpha: float) -> Floats:
    """Return Fieller's limits (2, k) for `divide_by_anchor`; they are infinite if the anchor may be zero."""
    anchored, scale = divide_by_anchor(estimates, anchor_index), abs(estimates.value[anchor_index])
    ratios, critical = anchored.value, anchored.compute_critical_value(alpha)
    # Each pair of limits solves quadratic * x^2 - 2 * linear * x + constant = 0.
    covariance = critical[:, None] ** 2 * estimates.covariance / scale**2
    quadratic = 1 - critical**2 * (estimates.std_error[anchor_index] / scale) ** 2
    linear = ratios - ratios[anchor_index] * covariance[:, anchor_index]
    constant = ratios**2 - np.diag(covariance)
    root = np.sqrt(np.maximum(linear**2 - quadratic * constant, 0))
    unbounded = np.outer([-np.inf, np.inf], np.ones(len(ratios)))
    return np.divide([linear - root, linear + root], quadratic, out=unbounded, where=quadratic > 0)
