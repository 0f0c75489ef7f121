"""Tests that each group's measurements are a normal true value plus an error of constant variance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from rocreg.data import normality
from rocreg.inference import JointTest, SurveyDesign, VarianceEstimator
from rocreg.models.correctedroc.engine.transformation import Transformation
from rocreg.models.correctedroc.estimator import ERROR_VARIANCE, TRUE_VARIANCE, AnovaEstimator, GroupEstimator
from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Estimate
from rocreg.results.checks import (
    ModelCheck,
    judge_tests,
)

NORMALITY, CONSTANT_ERROR = "normality", "constant error"


@dataclass(frozen=True)
class _Scores:
    """Subjects' scores, whose means are zero under the model. Each array has shape (scores, rows)."""

    values: Floats
    by_mean: Floats
    by_sum_of_squares: Floats


def run_checks(
    anova: AnovaEstimator, transformation: Transformation | None, design: SurveyDesign
) -> Iterator[ModelCheck]:
    """Test the model on the scale of `anova`, allowing for the estimation of `transformation`, if any."""
    for name, group in zip(("cases", "controls"), anova.groups, strict=True):
        z, mean_sds = _standardize_means(group, design.total_weights)
        if transformation is None:
            test = normality.run_normality_test(z, design, group.rows)
        else:
            size = normality.compute_effective_size(design, group.rows)
            values, by_z = normality.compute_normality_scores(z, size)
            scores = _Scores(values, by_z / mean_sds, np.zeros_like(values))
            test = _run_wald_test(scores, transformation, design, group.rows)
        yield from judge_tests({NORMALITY: test}, name)
        if group.sums_of_squares.any():
            scores = _compute_trend_scores(group, z, mean_sds, design.total_weights[group.rows])
            if transformation is None:
                test = _run_score_test(scores.values[0], design, group.rows)
            else:
                test = _run_wald_test(scores, transformation, design, group.rows)
            yield from judge_tests({CONSTANT_ERROR: test}, name)


def _standardize_means(group: GroupEstimator, weights: Floats) -> tuple[Floats, Floats]:
    """Return the subjects' standardized means, and the SDs that divide them."""
    group_weights, sds = weights[group.rows], np.ones(len(group.means))
    if group.sums_of_squares.any():
        parameters = group.compute_parameters(weights)
        sds = np.sqrt(max(parameters[TRUE_VARIANCE], 0) + parameters[ERROR_VARIANCE] / group.sizes)
    errors = (group.means - np.average(group.means, weights=group_weights)) / sds
    error_sd = np.sqrt(np.cov(errors, aweights=group_weights, ddof=0))
    return normality.standardize_values(errors, group_weights), sds * error_sd


def _compute_trend_scores(group: GroupEstimator, z: Floats, mean_sds: Floats, weights: Floats) -> _Scores:
    """Under the model, the SD of a subject's replicates is independent of their standardized mean `z`."""
    df, sums_of_squares = group.sizes - 1, group.sums_of_squares
    half_df = np.maximum(df, 1) / 2
    # The gamma ratio makes each SD unbiased, whatever its degrees of freedom.
    sds = np.sqrt(sums_of_squares / 2) * np.exp(special.gammaln(half_df) - special.gammaln(half_df + 0.5))
    deviations = df * (sds - np.average(sds, weights=weights * df))
    by_sum_of_squares = df * z * sds / (2 * np.where(sums_of_squares > 0, sums_of_squares, np.inf))
    return _Scores((deviations * z)[None], (deviations / mean_sds)[None], by_sum_of_squares[None])


def _run_score_test(scores: Floats, design: SurveyDesign, rows: slice) -> JointTest:
    weights = design.total_weights[rows]
    variance = (weights * design.weights[rows]) @ scores**2
    variance *= normality.compute_design_effect(scores, design, rows)
    chi_square = float((weights @ scores) ** 2 / variance) if variance > 0 else 0.0
    return JointTest(chi_square, 1, np.inf, float(special.chdtrc(1, chi_square)))


def _run_wald_test(
    scores: _Scores, transformation: Transformation, design: SurveyDesign, rows: slice
) -> JointTest:
    weights = design.total_weights[rows]
    sums = scores.values @ weights
    influence = np.column_stack(
        [
            transformation.pull_back_moments(rows, weights * by_mean, weights * by_sum_of_squares)
            for by_mean, by_sum_of_squares in zip(scores.by_mean, scores.by_sum_of_squares, strict=True)
        ]
    )
    influence[rows] += scores.values.T - sums / weights.sum()
    return (
        VarianceEstimator(design)
        .estimate_variance(lambda _: Estimate(sums, lambda: influence))
        .run_wald_test()
    )
