"""Detect several markers that were stacked in one column, and so share one control model."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from rocreg.data.covariates import to_comparable_array
from rocreg.formula import Column
from rocreg.inference import JointTest, SurveyDesign, VarianceEstimator
from rocreg.numerics.arrays import Floats, Ints, find_distinct_rows
from rocreg.numerics.estimate import Estimate

_BALANCE_ALPHA = 1e-6
_MAX_STACKED_LEVELS = 20


def check_stacked_factors(
    columns: Mapping[str, Column], factors: list[str], marker: Floats, design: SurveyDesign
) -> dict[str, JointTest]:
    """For each of `factors` whose levels repeat the subjects, test that their controls' `marker` is alike.

    `columns` has every covariate (n,) of both groups, by name. `marker` is (n,).
    """
    codes, tests = {name: to_comparable_array(column) for name, column in columns.items()}, {}
    for name in factors:
        examples, level = find_distinct_rows([codes[name]], len(marker))
        if len(examples) > _MAX_STACKED_LEVELS or np.ptp(level[design.controls]) == 0:
            continue
        keys = [design.is_case.astype(np.intp), *(codes[other] for other in codes if other != name)]
        if design.cluster is not None:
            keys.append(design.cluster)
        if _repeats_subjects(find_distinct_rows(keys, len(marker))[1], level, design.counts):
            tests[name] = _test_equal_distributions(marker, level, design)
    return tests


def _repeats_subjects(profile: Ints, level: Ints, counts: Floats) -> bool:
    """Return whether the levels have more nearly the same profiles than separate subjects could.

    That is the lower tail of Pearson's test of `profile` (n,) against `level` (n,), under `counts`.
    """
    examples, cell = find_distinct_rows([profile, level], len(counts))
    by_profile, by_level = np.bincount(profile, counts), np.bincount(level, counts)
    ratios = np.bincount(cell, counts) ** 2 / (by_profile[profile[examples]] * by_level[level[examples]])
    statistic, df = counts.sum() * (ratios.sum() - 1), (len(by_profile) - 1) * (len(by_level) - 1)
    # Adding one keeps a small table that is balanced by design from having a probability of zero.
    return bool(special.chdtr(df, statistic + 1) < _BALANCE_ALPHA)


def _test_equal_distributions(marker: Floats, level: Ints, design: SurveyDesign) -> JointTest:
    """Test the controls' Wilcoxon and Mood scores for a difference between levels."""
    weights, level = design.total_weights[design.controls], level[design.controls]
    rank = find_distinct_rows([marker[design.controls]], len(weights))[1]
    mass = np.bincount(rank, weights) / weights.sum()
    scores = (mass.cumsum() - mass / 2 - 0.5)[rank, None] ** [1, 2]
    indicators = level[:, None] == np.unique(level)[1:]
    scores, indicators = (values - weights @ values / weights.sum() for values in (scores, indicators))
    products = (indicators[:, :, None] * scores[:, None]).reshape(len(weights), -1)
    estimate = Estimate(weights @ products, lambda: np.pad(products, ((design.case_row_count, 0), (0, 0))))
    return VarianceEstimator(design).estimate_variance(lambda _: estimate).run_wald_test()
