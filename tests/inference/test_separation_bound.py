"""The interval and p-value of an AUC when very small groups are completely separated."""

import numpy as np
import pytest
from scipy import stats

import rocreg


def fit_separated(case_count, control_count, sign=1):
    status = [1] * case_count + [0] * control_count
    return rocreg.roc("D ~ y", {"D": status, "y": -sign * np.arange(len(status))})


@pytest.mark.parametrize("sizes", [(2, 2), (2, 3), (3, 3), (5, 2), (4, 4), (5, 5), (10, 10)])
@pytest.mark.parametrize("sign", [1, -1])
def test_p_value_equals_the_exact_mann_whitney_test(sizes, sign):
    cases, controls = np.split(np.arange(sum(sizes)), sizes[:1])
    expected = stats.mannwhitneyu(cases, controls, method="exact").pvalue
    assert fit_separated(*sizes, sign).auc(null=0.5).p_value[0] == pytest.approx(expected, rel=1e-5)


def test_separation_has_probability_alpha_over_two_at_the_lower_limit():
    limit, rng = fit_separated(3, 5).auc(alpha=0.1).conf_low[0], np.random.default_rng(0)
    # Exponential scores satisfy Lehmann's alternative, and their AUC is scale / (1 + scale).
    cases, controls = rng.exponential(limit / (1 - limit), (3, 200_000)), rng.exponential(1, (5, 200_000))
    assert np.mean(cases.min(axis=0) > controls.max(axis=0)) == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize("sizes", [(10, 10), (3, 10), (40, 12), (500, 500)])
@pytest.mark.parametrize("alpha", [0.001, 0.05, 0.1])
def test_larger_groups_keep_wilsons_limit(sizes, alpha):
    trial_count = 2 * min(sizes)
    expected = stats.binomtest(trial_count, trial_count).proportion_ci(1 - alpha, "wilson").low
    assert fit_separated(*sizes).auc(alpha=alpha).conf_low[0] == pytest.approx(expected)


def test_each_subgroup_has_its_own_bound():
    data = {"D": [1, 0] * 22, "y": np.tile([50, 0], 22) + np.arange(44), "site": ["a"] * 4 + ["b"] * 40}
    expected = [fit_separated(size, size).auc(null=0.5).p_value[0] for size in (2, 20)]
    assert rocreg.roc("D ~ y", data, by="site").auc(null=0.5).p_value.tolist() == pytest.approx(expected)
