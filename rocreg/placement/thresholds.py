"""Covariate-specific thresholds, and the false-positive rates that they attain."""

import numpy as np
from scipy import linalg, special

from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import PROPORTION_TOLERANCE
from rocreg.numerics.estimate import Estimate
from rocreg.placement.methods import ControlSample, CovariateProfile, FittedControlModel, fit_control_model

# Moves a rate just off any control's mid-rank, where its threshold would tie with that control.
KNOT_OFFSET_FACTOR = 1 - 1e-6
_MIN_RATE = 1e-9


def clip_rates(rates: Floats) -> Floats:
    """Return `rates` strictly inside (0, 1), where thresholds are finite."""
    return rates.clip(_MIN_RATE, 1 - _MIN_RATE)


def find_attained_threshold(
    model: FittedControlModel, values: Floats, fpr: Floats, profile: CovariateProfile
) -> Floats:
    """Return, per row of `profile`, the lowest of the sorted `values` with a rate of at most `fpr` (m,).

    The threshold is infinite where there is none.
    """
    low, high = np.zeros(len(fpr), dtype=np.intp), np.full(len(fpr), len(values))
    values = np.r_[values, np.inf]
    while (low < high).any():
        middle = (low + high) // 2
        is_attained = model.compute_placement_values(values[middle], profile).hi <= fpr + PROPORTION_TOLERANCE
        low, high = np.where(is_attained, low, middle + 1), np.where(is_attained, middle, high)
    return values[high]


def find_extreme_rate(
    model: FittedControlModel, marker: Floats, profile: CovariateProfile, all_positive: bool
) -> float:
    """Return the lowest rate at which all of `marker` (n,) is positive, or the highest at which none is."""
    low, high = special.ndtri([_MIN_RATE, 1 - _MIN_RATE])
    while high - low > _MIN_RATE:
        middle = (low + high) / 2
        positive = marker >= model.compute_threshold(np.full(len(marker), special.ndtr(middle)), profile)
        low, high = (low, middle) if (positive.all() if all_positive else positive.any()) else (middle, high)
    return float(special.ndtr(high if all_positive else low))


def find_basis_rows(features: Floats) -> tuple[Ints, Floats]:
    """Return r rows that span `features` (m, j), and each row's coefficients (m, r) in that basis."""
    triangle, order = linalg.qr(features.T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > 1e-9 * abs(triangle[0, 0]))
    # SciPy's triangular solver starts its own BLAS threads, which then compete with NumPy's.
    coefficients = np.linalg.solve(triangle[:rank, :rank], triangle[:rank])
    return order[:rank], coefficients.T[order.argsort()]


def estimate_threshold_fpr(
    controls: ControlSample,
    thresholds: Floats,
    profile: CovariateProfile,
    is_inclusive: bool,
    weights: Floats,
) -> Estimate:
    """Return the false-positive rates at `thresholds` (m,) and `profile`, under the row `weights` (n,).

    Controls at a threshold count one half, or fully if `is_inclusive`.
    """
    case_count = len(weights) - len(controls.marker)
    model = fit_control_model(controls, weights[case_count:])
    placements, tie_weight = model.compute_placement_values(thresholds, profile), 1.0 if is_inclusive else 0.5

    def compute_influence() -> Floats:
        identity = np.eye(len(thresholds))
        influence = placements.pull_back((1 - tie_weight) * identity, tie_weight * identity)
        return np.pad(influence, ((case_count, 0), (0, 0)))

    def compute_leverage() -> Floats:
        return np.r_[np.full(case_count, 1 / weights[:case_count].sum()), model.compute_leverage()]

    fpr = placements.lo + tie_weight * (placements.hi - placements.lo)
    return Estimate(fpr, compute_influence, compute_leverage)
