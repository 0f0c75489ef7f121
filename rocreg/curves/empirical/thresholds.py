"""Thresholds of an empirical curve at given rates."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from rocreg.curves.control_thresholds import ThresholdTarget
from rocreg.curves.empirical import AdjustedCurve, AdjustedSource
from rocreg.curves.empirical.estimation import estimate_measure, evaluate_measure
from rocreg.curves.empirical.measures import FprAtTpr, PositiveRates
from rocreg.curves.empirical.series import Domain, MarkerSeries
from rocreg.curves.thresholds import ThresholdEstimates, ThresholdRequest
from rocreg.inference.empirical_intervals import (
    compute_quantile_error,
    compute_woodruff_range,
    get_group_estimates,
    set_unbounded_limits,
)
from rocreg.inference.intervals import compute_envelope
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import PROPORTION_TOLERANCE, EmpiricalDistribution, Ranking
from rocreg.placement.methods import ControlSample, CovariateProfile
from rocreg.placement.thresholds import clip_rates, find_extreme_rate


def estimate_pooled_thresholds(series: MarkerSeries, request: ThresholdRequest) -> ThresholdEstimates:
    """Return the observed values of `series` that meet `request`, with the rates that they attain."""
    (fpr, tpr), rates = series.build_curve().vertices, request.rates
    if request.criterion == "tpr":
        vertex = np.maximum(tpr.searchsorted(rates - PROPORTION_TOLERANCE), 1)
    else:
        vertex = fpr.searchsorted(rates + PROPORTION_TOLERANCE, "right") - 1
    # Where even the most extreme value has too many false positives, no subject is positive.
    value = np.where(vertex > 0, series.pooled.values[vertex - 1], np.inf)
    limits = np.array(compute_envelope(_compute_quantile_limits(series, request, vertex), (value, value)))
    std_error = compute_quantile_error(value, limits, -special.ndtri(request.alpha / 2))
    std_error[(rates == 0) | (rates == 1)] = np.nan  # a sample's extreme has no standard error
    return ThresholdEstimates(value, std_error, limits, tpr[vertex], fpr[vertex], is_observed=True)


def _compute_quantile_limits(series: MarkerSeries, request: ThresholdRequest, vertex: Ints) -> Floats:
    """Return Woodruff's limits (2, r): those of each positive rate, mapped through the group's quantiles."""
    design, group = series.domain.sample.design, int(request.criterion == "fpr")
    rows, size = (design.cases, design.controls)[group], design.effective_sizes[group]
    attained = estimate_measure([series], PositiveRates(np.maximum(vertex, 1)))[group::2]
    binomial = attained.value * (1 - attained.value)
    design_effect = np.divide(
        attained.std_error**2 * size, binomial, out=np.ones(len(vertex)), where=binomial > 1e-12
    )
    critical = get_group_estimates(attained, design, group).compute_critical_value(request.alpha)
    effective_size = size / np.maximum(design_effect, PROPORTION_TOLERANCE)
    rate_limits = compute_woodruff_range(request.rates, critical, effective_size)
    if series.is_heavily_tied or series.marker.levels:
        rates, values = series.build_curve().vertices[1 - group], series.pooled.values
        return values[(rates.searchsorted(rate_limits[::-1]) - 1 - group).clip(0, len(values) - 1)]
    ranking = Ranking.from_values(series.marker.values[rows])
    distribution = EmpiricalDistribution(ranking, design.total_weights[rows])
    return set_unbounded_limits(
        distribution.compute_upper_quantile(clip_rates(rate_limits[::-1])), rate_limits
    )


def estimate_adjusted_thresholds(
    series: MarkerSeries, request: ThresholdRequest, profile: CovariateProfile
) -> ThresholdEstimates:
    """Return thresholds with equal false-positive rates in all rows of `profile`; `tpr` is of all cases."""
    curve, rates, row_count = series.build_curve(), request.rates, len(profile)
    assert isinstance(curve, AdjustedCurve)
    fpr = rates.copy() if request.criterion == "fpr" else series.clip_fpr(curve.compute_fpr(rates))
    extreme_rates = {}
    if not series.is_heavily_tied:
        for index in np.flatnonzero((rates == 0) | (rates == 1)):
            fpr[index], extreme_rates[index] = _find_extreme_rule(
                series, curve, request.criterion, rates[index] == 1
            )
    profile = profile[np.arange(row_count).repeat(len(rates))]
    target = ThresholdTarget(request.criterion, profile, np.tile(fpr, row_count), curve.compute_tpr)
    if request.criterion == "tpr":
        statistic = partial(
            evaluate_measure, replace(series, domain=Domain(series.domain.sample)), FprAtTpr(rates)
        )
        jacobian = np.tile(np.eye(len(rates)), (row_count, 1))
        target = replace(target, statistic=statistic, jacobian=jacobian, tpr=np.tile(rates, row_count))
    thresholds = series.build_threshold_estimator().estimate_thresholds(target, request.alpha)
    for index, observed in extreme_rates.items():
        rows = slice(index, None, len(rates))
        thresholds.std_error[rows], thresholds.tpr[rows], thresholds.fpr[rows] = np.nan, *observed
    return thresholds


def _find_extreme_rule(
    series: MarkerSeries, curve: AdjustedCurve, criterion: str, all_positive: bool
) -> tuple[float, list[float]]:
    """Return the model's rate at which all or none of a group are positive, and the observed tpr and fpr."""
    assert series.adjusted is not None
    design, model = series.domain.sample.design, curve.control_model
    groups: list[AdjustedSource | ControlSample] = [series.adjusted, series.adjusted.controls]
    target = groups[criterion == "fpr"]
    rate = find_extreme_rate(model, target.marker, target.profile, all_positive)
    observed = []
    for group, rows in zip(groups, (design.cases, design.controls), strict=True):
        thresholds = model.compute_threshold(np.full(len(group.marker), rate), group.profile)
        observed.append(float(np.average(group.marker >= thresholds, weights=design.total_weights[rows])))
    return rate, observed
