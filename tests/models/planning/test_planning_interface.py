"""The planning functions' tables, pilots and errors."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rocreg
from rocreg import InputError, compute_power, compute_sample_size
from tests.publish import REFERENCE
from tests.studies import power as study


@pytest.fixture(scope="module")
def subjects():
    return study.simulate_subjects(np.random.default_rng(4), 6000, (0.8, 0.75), 1 / 3)


def test_lists_give_every_combination():
    table = compute_sample_size(auc=np.array([0.8, 0.85]), null=0.7, ratio=(1, 2.5), power=pd.Series([0.9]))
    assert table[["auc", "ratio"]].values.tolist() == [[0.8, 1], [0.8, 2.5], [0.85, 1], [0.85, 2.5]]
    assert table.n_controls.tolist() == np.ceil(table.n_cases * table.ratio).tolist()
    assert table.iloc[3].equals(compute_sample_size(auc=0.85, null=0.7, ratio=2.5, power=0.9).iloc[0])


def test_a_tuple_is_a_pair_and_unpaired_totals_count_both_groups():
    table = compute_sample_size(auc=[(0.85, 0.7), (0.9, 0.7)])
    assert table.auc_first.tolist() == [0.85, 0.9]
    assert not table.paired.any()
    assert table.n_total.tolist() == (4 * table.n_cases).tolist()
    paired = compute_sample_size(auc=(0.85, 0.7), correlation=[0.2, 0.7])
    assert table.n_cases[0] > paired.n_cases[0] > paired.n_cases[1]


def test_fewer_controls_than_cases_mirror_the_opposite_ratio():
    table = compute_power(auc=0.8, null=0.7, n_cases=[50, 200], n_controls=[200, 50])
    assert table.power[0] == pytest.approx(table.power[3], abs=1e-3)


def test_a_binormal_pilot_recovers_its_population(subjects):
    plan = compute_sample_size(pilot=rocreg.roc("D ~ y + z", subjects), auc=(0.8, 0.75)).iloc[0]
    assert_allclose([plan.ratio, plan.design_effect, plan.correlation], [2, 1, 0.6], atol=0.03)
    expected = compute_sample_size(auc=(0.8, 0.75), correlation=0.6, ratio=2).n_cases[0]
    assert plan.n_cases == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("keywords", [{"null": 0.75}, {"fpr": 0.2, "null": 0.55}])
def test_clusters_of_copies_count_once(subjects, keywords):
    plain = compute_sample_size(pilot=rocreg.roc("D ~ y", subjects), **keywords).iloc[0]
    pilot = rocreg.roc("D ~ y", pd.concat([subjects] * 3), cluster="id")
    plan = compute_sample_size(pilot=pilot, **keywords).iloc[0]
    tolerance = 0.1 if "fpr" in keywords else 0.01  # the slope's window depends on the number of rows
    assert plan.design_effect == pytest.approx(3 * plain.design_effect, rel=tolerance)
    assert plan.n_clusters == pytest.approx(plain.n_total, rel=tolerance)
    assert plan.n_total == pytest.approx(3 * plan.n_clusters, abs=3)
    assert compute_power(pilot=pilot, n_clusters=plan.n_clusters, **keywords).power[0] == plan.power


@pytest.mark.parametrize(
    "fit_design", [study.fit_weighted, study.fit_adjusted, study.fit_censored, study.fit_verified]
)
def test_the_plan_for_a_pilots_own_width_is_its_own_size(fit_design):
    pilot = fit_design(np.random.default_rng(5), 3000, (0.8,), 0.25)
    width = (pilot.auc().conf_high - pilot.auc().conf_low)[0]
    plan = compute_sample_size(pilot=pilot, width=width).iloc[0]
    assert plan.n_total == pytest.approx(pilot.nobs, rel=0.01)
    assert plan.n_total == pytest.approx(3000, rel=0.02)


def test_a_pool_of_identical_fits_plans_like_one(subjects):
    fit = rocreg.roc("D ~ y", subjects[::10])
    single, pooled = (compute_sample_size(pilot=each, null=0.7) for each in (fit, rocreg.pool([fit, fit])))
    assert pooled.n_cases[0] == pytest.approx(single.n_cases[0], abs=1)


def test_a_pilots_frequencies_equal_repeated_rows(subjects):
    rows = subjects[::20]
    counted = compute_sample_size(pilot=rocreg.roc("D ~ y", rows.assign(n=2), freq="n"), null=0.7)
    pd.testing.assert_frame_equal(
        counted, compute_sample_size(pilot=rocreg.roc("D ~ y", pd.concat([rows] * 2)), null=0.7)
    )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "Give the expected auc="),
        ({"auc": 80}, "0.8, not 80"),
        ({"auc": float("nan")}, "auc must be a number"),
        ({"auc": "0.8"}, "auc must be a number"),
        ({"auc": []}, "empty list"),
        ({"auc": (0.8, 0.7, 0.6)}, "a tuple of two"),
        ({"auc": [0.8, (0.8, 0.7)]}, "a tuple of two"),
        ({"auc": 0.7, "null": 0.7}, "no sample size"),
        ({"auc": 0.7, "null": 0.8, "alternative": "greater"}, "AUC is 0.7 and null=0.8"),
        ({"auc": (0.8, 0.75), "null": 0.05}, "difference of the AUCs is 0.05 and null=0.05"),
        ({"auc": 0.70001, "null": 0.7}, "more than 10,000,000"),
        ({"auc": 0.8, "null": 0}, "strictly between 0 and 1"),
        ({"auc": 0.8, "null": [None]}, "null must be a number"),
        ({"auc": (0.8, 0.7), "null": 0.5}, "null is their difference"),
        ({"auc": 0.8, "power": 0.05}, "must exceed alpha"),
        ({"auc": 0.8, "power": 1}, "power must be"),
        ({"auc": 0.8, "null": 0.7, "width": 0.1}, "not both"),
        ({"auc": 0.8, "width": 0.1, "alternative": "less"}, "two-sided interval"),
        ({"auc": 0.8, "alternative": "one-sided"}, "alternative must be one of"),
        ({"auc": [0.8, 0.7], "correlation": 0.5}, "two markers on the same subjects"),
        ({"sensitivity": 0.8, "null": 0.6}, "needs fpr="),
        ({"sensitivity": 0.8, "fpr": 0.1}, "needs null="),
        ({"auc": np.linspace(0.6, 0.9, 200), "ratio": range(1, 100)}, "19,800 combinations"),
        ({"pilot": "fit"}, "takes a result of roc"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_impossible_plans_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        compute_sample_size(**keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "Give n_cases="),
        ({"n_controls": 50}, "Give n_cases="),
        ({"n_cases": 50.5}, "whole number"),
        ({"n_cases": 50, "n_controls": 50, "ratio": 2}, "not both"),
        ({"n_total": 100}, "needs pilot="),
        ({"n_cases": 5, "design_effect": 10}, "design effect of 10.*at least 100 cases"),
    ],
)
def test_impossible_sizes_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        compute_power(auc=0.8, **keywords)


def test_unusable_pilots_are_refused(subjects):
    rows = subjects[::30].assign(site=lambda data: data.id % 60 == 0)
    one, two = rocreg.roc("D ~ y", rows), rocreg.roc("D ~ y + z", rows)
    for keywords, message in [
        ({"pilot": rocreg.rocglm("y ~ 1", rows)}, "takes a result of roc"),
        ({"pilot": one.update(by="site")}, "has 2 curves"),
        ({"pilot": two, "fpr": 0.1, "null": 0.2}, "one curve with fpr="),
        ({"pilot": two, "auc": 0.8}, "a tuple of two"),
        ({"pilot": one, "ratio": 3}, "pilot= determines ratio="),
        ({"pilot": one.update(data=rows.assign(y=rows.D))}, "standard error of 0"),
        ({"pilot": rocreg.roc("D ~ y + exp(y)", rows)}, "standard error of 0"),
    ]:
        with pytest.raises(InputError, match=message):
            compute_sample_size(**keywords)
    with pytest.raises(InputError, match="fitted with cluster="):
        compute_power(pilot=one, n_clusters=50)


def test_reference_page_examples_run():
    namespace, page = {}, (REFERENCE / "planning.md").read_text("utf-8")
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, namespace)
    plan = compute_sample_size(auc=0.8, null=0.7, power=0.9, ratio=2).iloc[0]
    assert page.count(f"{plan.n_cases} cases and {plan.n_controls} controls") == 2
