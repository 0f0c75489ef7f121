"""The best threshold of an empirical curve, with its interval and its optimism-corrected accuracy.

It converges at the cube-root rate and has no influence function, so both come from the bootstrap.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from rocreg.curves.control_thresholds import ControlThresholdEstimator, ThresholdTarget, shift_proportions
from rocreg.curves.criteria import Objective, WeightedYouden
from rocreg.curves.empirical import AdjustedCurve, EmpiricalCurve
from rocreg.curves.empirical.estimation import estimate_measure
from rocreg.curves.empirical.measures import PositiveRates
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.curves.thresholds import ThresholdEstimates, ThresholdRequest, describe_missing_optimum
from rocreg.errors import issue_warning
from rocreg.inference.bootstrap import ReplicateFunction, draw_replicates, evaluate_replicates
from rocreg.inference.empirical_intervals import compute_proportion_limits, compute_quantile_error
from rocreg.inference.intervals import compute_envelope
from rocreg.numerics.arrays import Floats, Ints, sum_by_group
from rocreg.numerics.distribution import PROPORTION_TOLERANCE
from rocreg.numerics.estimate import Estimate
from rocreg.placement.methods import PLACEMENT_METHODS, CovariateProfile
from rocreg.placement.methods.protocol import AttainedRates
from rocreg.placement.thresholds import find_attained_threshold

# A replicate's curve has twice the sample's variance around the truth, half of it from resampling. Under
# cube-root asymptotics it therefore shows 2^(2/3) / 2 of the optimism.
_OPTIMISM_FACTOR = 2 ** (1 / 3)


def describe_best_threshold(series: Sequence[MarkerSeries]) -> str:
    """Return the sentence of a methods text on best thresholds of `series`."""
    replicates = f"{series[0].domain.full_sample.options.n_boot:,} resamples"
    if any(member.adjusted and not member.is_heavily_tied for member in series):
        replicates += " of the placement values"
    return (
        "Where an optimal cut-off was selected from the data, its sensitivity and specificity were corrected "
        f"for optimism in {replicates}, and given Wilson intervals."
    )


def find_best_point(curve: EmpiricalCurve, objective: Objective) -> tuple[int, Floats]:
    """Return the vertex of `curve` that maximises `objective`, and its tpr and fpr (2, 1)."""
    fpr, tpr = curve.vertices
    vertex = int(objective.find_best_vertex(tpr, fpr))
    return vertex, np.array([tpr[[vertex]], fpr[[vertex]]])


def estimate_best_thresholds(
    series: MarkerSeries, request: ThresholdRequest, profile: CovariateProfile | None
) -> ThresholdEstimates:
    """Return the best threshold of `series` by `request`; if it is adjusted, one per row of `profile`."""
    curve, objective = series.build_curve(), request.objective
    vertex, apparent = find_best_point(curve, objective)
    is_cost = isinstance(objective, WeightedYouden) and objective.slope != 1
    if is_cost and objective.compute_gain(*apparent)[0] < PROPORTION_TOLERANCE:
        issue_warning(describe_missing_optimum(objective, f" of {series.marker.label}"))
    if profile is None:
        return _estimate_pooled_threshold(series, request, vertex, apparent)
    assert isinstance(curve, AdjustedCurve)
    assert series.adjusted is not None
    rates = series.clip_fpr(apparent[1]).repeat(len(profile))
    target = ThresholdTarget("best", profile, rates, curve.compute_tpr, objective=objective)
    # The curve steps up at a control, whereas a threshold lies between two, so the cases are counted.
    cases, estimator = series.adjusted, series.build_threshold_estimator()
    at_cases = replace(target, profile=cases.profile, fpr=rates[:1].repeat(len(cases.marker)))
    apparent[0] = curve.mass @ (cases.marker >= estimator.find_thresholds(at_cases)[0])
    estimate = _estimate_tied_thresholds if series.is_heavily_tied else _estimate_adjusted_thresholds
    return estimate(series, curve, estimator, target, request.alpha, apparent)


def _estimate_pooled_threshold(
    series: MarkerSeries, request: ThresholdRequest, vertex: int, apparent: Floats
) -> ThresholdEstimates:
    value = np.array([series.pooled.values[vertex - 1] if vertex else np.inf])
    optimism, ends = _draw_pooled_thresholds(series, request.objective, series.is_heavily_tied, False)
    std_error, limits = _summarize_draws(value, ends, request.alpha)
    corrected = (apparent - optimism).clip(0, 1)
    rate_limits = _compute_rate_limits(series, value[0], corrected, request.alpha)
    return _build_estimates(value, std_error, limits, corrected, apparent, rate_limits)


def _estimate_adjusted_thresholds(
    series: MarkerSeries,
    curve: AdjustedCurve,
    estimator: ControlThresholdEstimator,
    target: ThresholdTarget,
    alpha: float,
    apparent: Floats,
) -> ThresholdEstimates:
    """Bootstrap the placement values as a pooled marker, and add the control model's error.

    The best rate depends on the rows near it and the control model's quantile on all controls, so the two
    errors are asymptotically independent, and their margins add in quadrature (Zou and Donner 2008).
    """
    assert series.adjusted is not None
    placements = _build_placement_series(series, curve)
    is_smooth = PLACEMENT_METHODS[series.adjusted.controls.method].attained_rates is AttainedRates.CONTINUOUS
    optimism, ends = _draw_pooled_thresholds(placements, target.objective, False, is_smooth)
    rate_range = series.clip_fpr(-_summarize_draws(-target.fpr[:1], ends, alpha)[1][:, 0])
    at_fixed_rate = estimator.estimate_thresholds(target, alpha)
    value = at_fixed_rate.value
    by_rate = [
        estimator.find_thresholds(replace(target, fpr=np.full(len(value), rate)))[0] for rate in rate_range
    ]
    limits = value + np.array([[-1], [1]]) * np.hypot(by_rate - value, at_fixed_rate.limits - value)
    std_error = compute_quantile_error(value, limits, -special.ndtri(alpha / 2))
    corrected = (apparent - optimism).clip(0, 1)
    rate_limits = _compute_rate_limits(placements, -apparent[1, 0] - PROPORTION_TOLERANCE, corrected, alpha)
    return _build_estimates(value, std_error, limits, corrected, apparent, rate_limits)


def _estimate_tied_thresholds(
    series: MarkerSeries,
    curve: AdjustedCurve,
    estimator: ControlThresholdEstimator,
    target: ThresholdTarget,
    alpha: float,
    apparent: Floats,
) -> ThresholdEstimates:
    """Refit the control model in each replicate. Each row attains its own false-positive rate."""
    (value, fpr), profile = estimator.find_thresholds(target), target.profile
    tpr = apparent[0].repeat(len(profile))
    statistic = partial(_compute_tied_replicate, series, target.objective, profile)
    draws = _draw_series_replicates(series, partial(evaluate_replicates, statistic, 2 + len(profile)))
    corrected = np.clip([tpr, fpr] - _OPTIMISM_FACTOR * draws[:, :2].mean(axis=0)[:, None], 0, 1)
    placements, cutoff = _build_placement_series(series, curve), -apparent[1, 0] - PROPORTION_TOLERANCE
    rate_limits = (
        _compute_rate_limits(placements, cutoff, corrected[:, :1], alpha)[0],
        estimator.compute_attained_limits(value, profile, corrected[1], alpha),
    )
    std_error, limits = _summarize_draws(value, draws[:, 2:], alpha)
    return _build_estimates(value, std_error, limits, corrected, np.array([tpr, fpr]), rate_limits)


def _build_estimates(
    value: Floats,
    std_error: Floats,
    limits: Floats,
    corrected: Floats,
    apparent: Floats,
    rate_limits: tuple[Floats, Floats],
) -> ThresholdEstimates:
    """Broadcast the tpr and fpr, `corrected` and `apparent`, and their limits, to the thresholds (m,)."""
    corrected, apparent, tpr_limits, fpr_limits = (
        np.broadcast_to(rates, limits.shape).copy() for rates in (corrected, apparent, *rate_limits)
    )
    apparent_rates, rate_limits = (apparent[0], apparent[1]), (tpr_limits, fpr_limits)
    return ThresholdEstimates(
        value, std_error, limits, corrected[0], corrected[1], True, apparent_rates, rate_limits
    )


def _build_placement_series(series: MarkerSeries, curve: AdjustedCurve) -> MarkerSeries:
    """Return minus the placement values of all rows, as a pooled series whose curve is `curve`."""
    assert series.adjusted is not None
    controls, design = series.adjusted.controls, series.domain.sample.design
    in_sample = curve.control_model.compute_placement_values(controls.marker, controls.profile).midpoints
    # The controls' own values are only nearly uniform, so they are replaced by their mid-ranks.
    level = np.unique(in_sample, return_inverse=True)[1]
    mass = np.bincount(level, design.total_weights[design.controls])
    values = np.r_[(curve.lo + curve.hi) / 2, ((mass.cumsum() - mass / 2) / mass.sum())[level]]
    return MarkerSeries.from_marker(replace(series.marker, values=-values), series.domain)


def _summarize_draws(value: Floats, draws: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Return the standard error (m,) and percentile limits (2, m) of `value` (m,), from `draws` (B, m)."""
    low = np.quantile(draws, alpha / 2, axis=0, method="lower")
    high = np.quantile(draws, 1 - alpha / 2, axis=0, method="higher")
    finite = draws.clip(max=draws[np.isfinite(draws)].max(initial=draws.min()))
    scale = np.abs(finite).max() or 1.0  # the square of a marker may overflow
    with np.errstate(invalid="ignore"):
        std_error = np.where(np.isfinite(value), (finite / scale).std(axis=0) * scale, np.nan)
    return std_error, np.array(compute_envelope((low, high), (value, value)))


def _compute_rate_limits(
    series: MarkerSeries, cutoff: float, corrected: Floats, alpha: float
) -> tuple[Floats, Floats]:
    """Return Wilson's limits (2, 1) of the `corrected` tpr and fpr (2, 1), with `cutoff`'s design effects."""
    vertex, design = np.count_nonzero(series.pooled.values >= cutoff), series.domain.sample.design
    observed = estimate_measure([series], PositiveRates(np.array([vertex])))
    tpr_limits, fpr_limits = (
        compute_proportion_limits(shift_proportions(observed[[group]], rates), design, group, alpha)
        for group, rates in enumerate(corrected)
    )
    return tpr_limits, fpr_limits


def _draw_series_replicates(series: MarkerSeries, replicates: ReplicateFunction) -> Floats:
    estimator = series.domain.full_sample.build_variance_estimator()
    return draw_replicates(replicates, estimator.design, estimator.n_boot, estimator.seed, estimator.n_jobs)


def _draw_pooled_thresholds(
    series: MarkerSeries, objective: Objective, is_heavily_tied: bool, has_fixed_controls: bool
) -> tuple[Floats, Floats]:
    """Return the optimism (2, 1) of tpr and fpr, and both ends (2 B, 1) of each replicate's optimal range."""
    binned = series.bin_rows(objective)
    pooled, (fpr, tpr) = binned.pooled, binned.build_curve().vertices
    cell = 1 + pooled.level + len(fpr) * (np.arange(len(pooled.level)) >= pooled.case_row_count)
    fixed_fpr = fpr if has_fixed_controls else None
    draws = _draw_series_replicates(
        binned, partial(_find_replicate_rules, binned, cell, objective, fixed_fpr)
    )
    vertex, next_vertex = draws[:, 2:].T.astype(np.intp)
    optimism = (draws[:, :2].T - [tpr[vertex], fpr[vertex]]).mean(axis=1, keepdims=True)
    ends = np.r_[vertex, vertex]
    if not is_heavily_tied:
        # Every threshold down to a replicate's next control has the same index. Where one group is sparse,
        # the optimum sticks to its values, so the range covers half the gap to their neighbours too.
        next_case, last_control = tpr.searchsorted(tpr[vertex], "right"), fpr.searchsorted(fpr[vertex])
        ends = np.r_[
            np.minimum(vertex, (last_control + next_vertex + 1) // 2).clip(np.minimum(vertex, 1)),
            np.maximum(next_vertex, (vertex + next_case) // 2),
        ]
    return _OPTIMISM_FACTOR * optimism, np.r_[np.inf, pooled.values][ends, None]


def _find_replicate_rules(
    series: MarkerSeries, cell: Ints, objective: Objective, fixed_fpr: Floats | None, weights: Floats
) -> Floats:
    """Return the best rule (B, 4) under `weights` (B, n): its tpr, fpr and vertex, and the next control's.

    `cell` (n,) is the vertex at which each row becomes positive; the controls' follow the cases'.
    """
    vertex_count, replicates = len(series.pooled.values) + 1, np.arange(len(weights))
    rates = sum_by_group(cell, series.domain.gather_rows(weights).T, 2 * vertex_count)
    rates = rates.reshape(2, vertex_count, -1)
    np.cumsum(rates, axis=1, out=rates)
    with np.errstate(invalid="ignore"):  # a group without weight gives NaN, which marks a failed replicate
        rates /= rates[:, -1:].copy()
    if fixed_fpr is not None:
        rates[1] = fixed_fpr[:, None]
    vertex = objective.find_best_vertex(*rates)
    tpr, fpr = rates[:, vertex, replicates]
    next_vertex = np.minimum(np.count_nonzero(rates[1] <= fpr, axis=0), vertex_count - 1)
    return np.column_stack([tpr, fpr, vertex, next_vertex])


def _compute_tied_replicate(
    series: MarkerSeries, objective: Objective, profile: CovariateProfile, weights: Floats
) -> Estimate:
    """Return the optimism of tpr and fpr under `weights` (n,), then the threshold per row of `profile`."""
    design, weights, values = (
        series.domain.sample.design,
        series.domain.gather_rows(weights),
        series.pooled.values,
    )
    assert series.adjusted is not None
    curve, controls = series.adjusted.build_curve(weights), series.adjusted.controls
    fpr, model = find_best_point(curve, objective)[1][1], curve.control_model
    thresholds = find_attained_threshold(model, values[::-1], fpr.repeat(len(profile)), profile)
    placements = np.r_[curve.hi, model.compute_placement_values(controls.marker, controls.profile).hi]
    is_positive = placements <= fpr + PROPORTION_TOLERANCE
    optimism = [
        np.average(is_positive[rows], weights=weights[rows])
        - np.average(is_positive[rows], weights=design.total_weights[rows])
        for rows in (design.cases, design.controls)
    ]
    return Estimate(np.r_[optimism, thresholds.clip(max=values[0])], NotImplemented)
