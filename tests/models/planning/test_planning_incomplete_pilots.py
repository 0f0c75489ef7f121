"""Pilots in which a marker is partly missing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rocreg
from rocreg import compute_power, compute_sample_size
from tests.studies import power as study

AUCS = (0.8, 0.75)


@pytest.fixture(scope="module")
def subjects():
    rng = np.random.default_rng(7)
    data = study.simulate_subjects(rng, 2000, AUCS, 0.5)
    event_time, censoring_time = rng.uniform(0, 5, 2000) + 5 * (1 - data.D), rng.exponential(15, 2000)
    return data.assign(
        z=data.z.where(rng.random(2000) < np.where(data.D, 0.4, 0.6)),
        age=rng.uniform(-1, 1, 2000),
        weight=rng.choice([1, 2], 2000),
        site=rng.integers(100, size=2000),
        time=np.minimum(event_time, censoring_time),
        event=event_time <= censoring_time,
        verified_status=data.D.where(rng.random(2000) < 0.7),
    )


parametrize_designs = pytest.mark.parametrize(
    ("status", "keywords"),
    [
        ("D", {}),
        ("D", {"adjust": "~ age"}),
        ("D", {"weights": "weight"}),
        ("D", {"freq": "weight"}),
        ("D", {"cluster": "site"}),
        ("Surv(time, event)", {"horizon": 5}),
        ("verified_status", {"verification": "~ age"}),
    ],
    ids=str,
)


@parametrize_designs
def test_a_paired_plan_uses_the_common_rows_and_enrols_for_the_others(subjects, status, keywords):
    fits = [
        rocreg.roc(f"{status} ~ y + z", data, **keywords) for data in (subjects, subjects.dropna(subset="z"))
    ]
    plan, expected = (compute_sample_size(pilot=fit, auc=AUCS).iloc[0] for fit in fits)
    columns = ["correlation", "design_effect", "ratio", "n_cases"]
    assert_allclose(plan[columns].astype(float), expected[columns].astype(float), rtol=0.02)
    assert plan.n_total / fits[0].nobs == pytest.approx(expected.n_total / fits[1].nobs, rel=0.02)
    assert compute_power(pilot=fits[0], auc=AUCS, n_total=plan.n_total).n_cases[0] == plan.n_cases


@parametrize_designs
def test_n_total_of_one_marker_counts_the_observations_used(subjects, status, keywords):
    fit = rocreg.roc(f"{status} ~ z", subjects, **keywords)
    # Under verification=, rows without the marker remain in the cohort of the weight model.
    used_rows = subjects if "verification" in keywords else subjects.dropna(subset="z")
    expected = used_rows.weight.sum() if "freq" in keywords else len(used_rows)
    assert compute_power(pilot=fit, n_cases=fit.n_cases).n_total[0] == expected


def test_a_pool_of_incomplete_fits_plans_like_one(subjects):
    fit = rocreg.roc("D ~ y + z", subjects)
    single, pooled = (compute_sample_size(pilot=each, auc=AUCS) for each in (fit, rocreg.pool([fit, fit])))
    columns = ["correlation", "design_effect", "n_total"]
    assert_allclose(pooled[columns], single[columns], rtol=0.02)
