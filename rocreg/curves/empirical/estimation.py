"""Measures of marker series, with their joint covariance under the survey design."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rocreg.curves.empirical.measures import Measure
from rocreg.curves.empirical.replicates import build_replicate_function
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.inference import EstimateWithCovariance
from rocreg.inference.bootstrap import evaluate_cohort_replicates, evaluate_replicates
from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Estimate


def evaluate_measure(series: MarkerSeries, measure: Measure, weights: Floats) -> Estimate:
    """Return `measure` of `series`, as a statistic of the full sample's row `weights` (n,)."""
    domain = series.domain
    curve = series.source.build_curve(domain.gather_rows(weights))
    estimate = measure(curve, domain.sample.design.effective_sizes)
    leverage = estimate.leverage
    return Estimate(
        estimate.value,
        lambda: domain.scatter_rows(estimate.influence()),
        leverage and (lambda: domain.scatter_rows(leverage())),
    )


def _evaluate_jointly(members: Sequence[MarkerSeries], measure: Measure, weights: Floats) -> Estimate:
    return concatenate_estimates([evaluate_measure(series, measure, weights) for series in members])


def _evaluate_in_cohort(
    members: Sequence[MarkerSeries], measure: Measure, value_count: int, weights: Floats
) -> Floats:
    """Return `value_count` values of each of `members`, which refit their weights to `weights` (B, N)."""
    columns = []
    for series in members:
        replicates = build_replicate_function([series], measure) or partial(
            evaluate_replicates, partial(evaluate_measure, series, measure), value_count
        )
        columns.append(evaluate_cohort_replicates(series.domain.full_sample.design, replicates, weights))
    return np.hstack(columns)


def concatenate_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """Join `estimates` from the same rows."""
    if len(estimates) == 1:
        return estimates[0]
    value = np.concatenate([estimate.value for estimate in estimates])
    return Estimate(value, lambda: np.vstack([estimate.influence().T for estimate in estimates]).T)


def estimate_measure(members: Sequence[MarkerSeries], measure: Measure) -> EstimateWithCovariance:
    """Return `measure` of each of `members`, which are series of one sample or cohort, jointly."""
    estimator, is_pooled = members[0].domain.full_sample.build_variance_estimator(), not members[0].adjusted
    statistic = partial(_evaluate_jointly, members, measure)
    designs = [series.domain.design for series in members]
    df = min(design.degrees_of_freedom for design in designs)
    if estimator.uses_bootstrap and any(
        series.domain.full_sample.design is not estimator.design for series in members
    ):
        estimator = replace(estimator, design=estimator.design.resampled_design)
        estimate = concatenate_estimates(
            [evaluate_measure(series, measure, series.domain.design.total_weights) for series in members]
        )
        in_cohort = partial(_evaluate_in_cohort, members, measure, len(estimate.value) // len(members))
        return replace(estimator.estimate_variance(statistic, estimate, in_cohort), max_df=df)
    if estimator.uses_bootstrap:
        replicates = build_replicate_function(members, measure)
        return replace(estimator.estimate_variance(statistic, replicates=replicates), max_df=df)
    if len(members) == 1 or (is_pooled and all(design is designs[0] for design in designs)):
        return replace(estimator, design=designs[0]).estimate_variance(statistic)
    # The small-sample correction differs between domains and between control models.
    values, deviations = [], []
    for series, design in zip(members, designs, strict=True):
        estimate = evaluate_measure(series, measure, design.total_weights)
        values.append(estimate.value)
        deviations.append(design.compute_deviations(estimate))
    return EstimateWithCovariance.from_units(
        np.concatenate(values), np.hstack(deviations), estimator.design.unit_counts, df
    )
