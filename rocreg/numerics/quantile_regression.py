"""Weighted quantile regressions at many levels at once, by Frisch and Newton's interior-point method.

statsmodels' QuantReg takes one level at a time, has no weights, and stops on an absolute tolerance.
"""

import numpy as np
from scipy import special

from rocreg.errors import FitError
from rocreg.numerics.arrays import Floats, iterate_blocks
from rocreg.numerics.distribution import EmpiricalDistribution, Ranking
from rocreg.numerics.linear_algebra import compute_row_leverage
from rocreg.numerics.links import compute_normal_density

_MEHROTRA_ITERATIONS, _MAX_ITERATIONS = 60, 1000
_GAP_TOLERANCE, _MAX_DRIFT = 1e-10, 1e-6
_MAX_DIRECT_ROWS = 2500
_RESIDUAL_TOLERANCE = 1e-8
_MIN_WIDTH = 1e-6  # of the response's unit


def compute_quantile_bandwidth(scores: Floats, observation_count: float, chi_squared: float) -> Floats:
    """Return Hall and Sheather's (1988) bandwidth at normal `scores`, for the quantile `chi_squared`."""
    ratio = 1.5 * compute_normal_density(scores) ** 2 / (2 * scores**2 + 1)
    return np.cbrt(chi_squared * ratio / observation_count)


def fit_quantiles(response: Floats, design: Floats, weights: Floats, levels: Floats) -> Floats:
    """Return the coefficients (k, p) at the ascending `levels` (k,) of `response` on `design` (n, p).

    `response` (n,) must be of order one, and `weights` (n,) positive.
    """
    proportions = weights / weights.sum()
    if len(response) <= _MAX_DIRECT_ROWS:
        return _solve_from_cold_start(response, design, proportions, levels)
    coefficients, scores, middle = (
        np.empty((len(levels), design.shape[1])),
        special.ndtri(levels),
        len(levels) // 2,
    )
    fitted_se = np.sqrt(compute_row_leverage(design, proportions))

    def solve_from_initial(level: float, initial: Floats, slope: Floats, initial_row_count: int) -> Floats:
        try:
            return _solve_reduced(
                response, design, proportions, fitted_se, level, initial, slope, initial_row_count
            )
        except FitError, np.linalg.LinAlgError:  # the rows near the initial estimate may all be tied
            return _solve_from_cold_start(response, design, proportions, np.array([level]))[0]

    subset = np.arange(0, len(response), round(len(response) ** (1 / 3) / 3))
    central_levels = special.ndtr(scores[middle] + np.array([-0.5, 0, 0.5]))
    low, initial, high = _solve_from_cold_start(
        response[subset], design[subset], proportions[subset] / proportions[subset].sum(), central_levels
    )
    coefficients[middle] = solve_from_initial(levels[middle], initial, high - low, len(subset))
    # Outward from the middle, each initial estimate extrapolates the previous fits.
    for step, stop in ((1, len(levels)), (-1, -1)):
        slope = high - low
        for k in range(middle + step, stop, step):
            previous, score_step = coefficients[k - step], scores[k] - scores[k - step]
            coefficients[k] = solve_from_initial(
                levels[k], previous + slope * score_step, slope, len(response)
            )
            slope = (slope + (coefficients[k] - previous) / score_step) / 2
    return coefficients


def _solve_from_cold_start(response: Floats, design: Floats, proportions: Floats, levels: Floats) -> Floats:
    """Start each level at the response's marginal quantile, scaled by the local quantile spacing."""
    above = special.ndtr(-special.ndtri(levels) - np.array([[-0.2], [0], [0.2]]))
    distribution = EmpiricalDistribution(Ranking.from_values(response), proportions)
    low, start, high = distribution.compute_upper_quantile(above)[..., None]
    width = np.maximum(2 * (high - low), _MIN_WIDTH)
    blocks = [
        _solve_interior_point((response - start[rows]) / width[rows], design, proportions, levels[rows, None])
        for rows in iterate_blocks(len(levels), len(response), 1 << 14)
    ]
    return np.vstack(blocks) * width + start * np.eye(design.shape[1])[0]


def _solve_reduced(
    response: Floats,
    design: Floats,
    proportions: Floats,
    fitted_se: Floats,
    level: float,
    initial: Floats,
    slope: Floats,
    initial_row_count: int,
) -> Floats:
    """Merge the rows far below the `initial` fit, and those far above (Portnoy and Koenker 1997).

    If no merged row changes side, the reduced problem has the same solution. Distance is relative to
    `fitted_se` and to the row's spread, which is its quantile's `slope` in the level's normal score.
    """
    residual, spread = response - design @ initial, np.abs(design @ slope)
    mean_spread = max(float(proportions @ spread), _MIN_WIDTH)
    distance = residual / ((spread + mean_spread / 4) * fitted_se)
    near_count = int(2.5 * len(response) * np.sqrt(design.shape[1] / initial_row_count))
    while True:
        magnitude = np.abs(distance)
        radius = np.partition(magnitude, near_count)[near_count] if near_count < len(magnitude) else np.inf
        sides = np.array([distance < -radius, distance > radius])
        for _ in range(3):
            near, merged = np.flatnonzero(~(sides[0] | sides[1])), sides[sides.any(axis=1)] * proportions
            totals, width = (
                merged.sum(axis=1),
                max(np.abs(residual[near]).mean() * 4, _MIN_WIDTH * mean_spread),
            )
            (update,) = width * _solve_interior_point(
                np.r_[residual[near], merged @ residual / totals][None] / width,
                np.vstack([design[near], merged @ design / totals[:, None]]),
                np.r_[proportions[near], totals],
                np.array([[level]]),
            )
            updated, tolerance = residual - design @ update, _RESIDUAL_TOLERANCE * mean_spread
            crossed = sides & [updated > tolerance, updated < -tolerance]
            if not crossed.any():
                return initial + update
            if crossed.sum() > len(near):
                break
            sides &= ~crossed
        near_count *= 2


@np.errstate(all="ignore")  # a numerical failure raises a FitError
def _solve_interior_point(responses: Floats, design: Floats, proportions: Floats, levels: Floats) -> Floats:
    """Mehrotra's predictor and corrector on the dual; `rank` in [0, 1] is 1 for rows above the fit.

    Each level has its own row of `responses`, whose fit should be within about one of zero.
    """
    # Start on the central path, rank * negative = slack * positive = 1/2, so outliers do not shorten steps.
    offset = 0.5 + 0.5 / (np.hypot(responses, 1) + np.abs(responses))
    positive, negative = offset + np.maximum(responses, 0), offset + np.maximum(-responses, 0)
    rank, slack = 0.5 / negative, 0.5 / positive
    coefficients, weighted = np.zeros((len(levels), design.shape[1])), design * proportions[:, None]
    columns, target = np.ascontiguousarray(design.T), (1 - levels) * weighted.sum(axis=0)
    ridge = 1e-14 * np.eye(design.shape[1])
    for iteration in range(_MAX_ITERATIONS):
        gap, infeasibility = (rank * negative + slack * positive) @ proportions, target - rank @ weighted
        # Where ties leave the fit undetermined, rounding can make it inconsistent with its residuals.
        drift = responses - coefficients @ columns - positive + negative
        has_drifted = np.abs(drift) @ proportions > _MAX_DRIFT * ((positive + negative) @ proportions + 1)
        active = (has_drifted | (np.maximum(gap, 1e-2 * np.abs(infeasibility).max(axis=1)) > _GAP_TOLERANCE))[
            :, None
        ]
        if not np.isfinite(gap + coefficients.sum(axis=1)).all():
            break
        if not active.any():
            return coefficients
        by_rank, by_slack = negative / rank, positive / slack
        row_weights = 1 / (by_rank + by_slack)
        information = (columns * row_weights[:, None]) @ weighted
        information += ridge * information[:, :1, :1]
        rhs_negative, rhs_positive = -negative, -positive
        for is_corrector in (False, True):
            rhs = rhs_negative - rhs_positive + drift
            update = np.linalg.solve(
                information, ((row_weights * rhs) @ weighted - infeasibility)[..., None]
            )[..., 0]
            d_rank = row_weights * (rhs - update @ columns)
            d_negative, d_positive = rhs_negative - by_rank * d_rank, rhs_positive + by_slack * d_rank
            primal = active * _compute_step_length(np.maximum(-d_rank / rank, d_rank / slack))
            dual = active * _compute_step_length(-np.minimum(d_negative / negative, d_positive / positive))
            step = primal * d_rank
            candidate = rank + step, slack - step, negative + dual * d_negative, positive + dual * d_positive
            if not is_corrector:
                predicted_gap = (candidate[0] * candidate[2] + candidate[1] * candidate[3]) @ proportions
                # Mehrotra's steps can cycle. Plain centring steps are slower but converge.
                centring, d_second = (
                    ((predicted_gap / gap) ** 3, d_rank) if iteration < _MEHROTRA_ITERATIONS else (0.3, 0.0)
                )
                centre = (gap * centring / 2)[:, None]
                rhs_negative = (centre - d_second * d_negative) / rank - negative
                rhs_positive = (centre + d_second * d_positive) / slack - positive
        rank, slack, negative, positive = candidate
        coefficients += dual * update
    raise FitError("A quantile regression of the controls did not converge. Give a simpler control_model=.")


def _compute_step_length(shrinkage: Floats) -> Floats:
    """Return almost the longest step, up to one, that keeps every variable positive."""
    return 0.9995 / np.maximum(shrinkage.max(axis=1, keepdims=True), 0.9995)
