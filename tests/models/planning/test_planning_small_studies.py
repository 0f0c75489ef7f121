"""The minimum group sizes, and plans where power is not monotone."""

import numpy as np
import pytest

from rocreg import InputError, compute_power, compute_sample_size
from tests.studies import power as study

PAIRED = {"auc": (0.99, 0.6), "correlation": 0.6}


@pytest.mark.parametrize(
    ("keywords", "sizes"),
    [
        ({"auc": 0.98}, (10, 10)),
        ({"auc": 0.99, "ratio": 5}, (10, 50)),
        ({"auc": 0.99, "ratio": 1 / 3}, (30, 10)),
        ({"auc": 0.99, "design_effect": 2.5}, (25, 25)),
        ({"auc": 0.99, "design_effect": 0.2}, (10, 10)),
        ({"auc": 0.8, "width": 0.9}, (10, 10)),
        ({"auc": (0.99, 0.5), "power": 0.5}, (10, 10)),
        ({"sensitivity": 0.99, "fpr": 0.3, "null": 0.2}, (10, 10)),
        (PAIRED, (16, 16)),
    ],
    ids=str,
)
def test_large_effects_get_the_minimum_size(keywords, sizes):
    plan = compute_sample_size(**keywords).iloc[0]
    assert (plan.n_cases, plan.n_controls) == sizes
    assumptions = {name: value for name, value in keywords.items() if name != "power"}
    assert compute_power(**assumptions, n_cases=sizes[0]).power[0] == plan.power
    with pytest.raises(InputError, match=f"at least {sizes[0]} cases and {sizes[1]} controls"):
        compute_power(**assumptions, n_cases=sizes[0] - 1)


def test_too_few_controls_are_refused():
    assert compute_power(auc=0.8, n_cases=range(100, 130), n_controls=10).n_controls.eq(10).all()
    with pytest.raises(InputError, match=r"100 cases and 9 controls, .* 10 subjects in each group"):
        compute_power(auc=0.8, n_cases=100, n_controls=9)


@pytest.mark.parametrize(
    ("keywords", "size"), [({"auc": 0.5}, 10), ({"auc": (0.7, 0.7), "correlation": 0.6}, 16)], ids=str
)
def test_type_one_error_at_the_minimum_size_is_near_alpha(keywords, size):
    plan = study.PlanRow(compute_power(**keywords, n_cases=size, ratio=3).iloc[0])
    assert max(plan.power, study.simulate_power(plan, 1000, np.random.default_rng(6))) < 0.075


@pytest.mark.parametrize(
    ("keywords", "power", "min_size"),
    [
        ({"auc": 0.99, "null": 0.8}, 0.6, 10),
        ({"auc": 0.98, "width": 0.2}, 0.42, 10),
        ({"auc": (0.98, 0.95), "correlation": 0.6, "width": 0.05}, 0.075, 16),
    ],
    ids=str,
)
def test_power_stays_at_the_goal_from_the_planned_size(keywords, power, min_size):
    table = compute_power(**keywords, n_cases=range(min_size, 64))
    assert table.power[0] >= power
    expected = table.n_cases[table.power < power].max() + 1
    assert compute_sample_size(**keywords, power=power).n_cases[0] == expected
