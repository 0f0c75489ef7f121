"""Invalid follow-up and verification data get an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rocreg
from rocreg import InputError, roc
from tests.cohorts.cohort_data import build_cohort


@pytest.fixture
def cohort():
    data = build_cohort()
    return data.assign(
        event=data.status == 1,
        r_code=1 + (data.status == 1),
        label=data.status.map({0: "alive", 1: " relapse", 2: "dead"}),
        date=pd.Timestamp("2020-01-01") + pd.to_timedelta(data.time, "D"),
        duration=pd.to_timedelta(data.time, "D"),
    )


@pytest.mark.parametrize(
    ("status", "keywords", "message"),
    [
        ("Surv(time, event)", {"horizon": None}, "needs horizon=.* from 0.2 to 6.6"),
        ("Surv(time, event)", {"horizon": 365}, "past the end of follow-up.* up to 6.6"),
        ("Surv(time, event)", {"horizon": 0.1}, "no cases by horizon=0.1.* first events are at 0.2"),
        ("Surv(time, event)", {"horizon": 6.6}, "control.* earlier horizon"),
        ("Surv(time, event)", {"horizon": 6.3}, "extreme weights"),
        ("Surv(time, event)", {"horizon": -1}, "positive length"),
        ("Surv(time, event)", {"horizon": "5"}, "as a number"),
        ("Surv(time, event)", {"horizon": np.timedelta64(3, "D")}, "as a number"),
        ("Surv(time - 1, event)", {}, "negative in 51 rows"),
        ("Surv(date, event)", {}, "length of follow-up.* holds dates"),
        ("Surv(duration, event)", {}, "length of follow-up.* holds dates"),
        ("Surv(event, time)", {}, "with the time first"),
        ("Surv(0 * time, time, event)", {}, "delayed entry"),
        ("Surv(time)", {}, "two arguments"),
        ("Surv(time, r_code)", {}, "censored=1"),
        ("Surv(time, r_code)", {"case": 2}, "censored=1"),
        ("Surv(time, status)", {}, "case=1.* competing"),
        ("Surv(time, status)", {"case": 3}, "case=3 is not one"),
        ("Surv(time, status)", {"case": 0}, "also the censoring value"),
        ("Surv(time, label)", {"case": "relapse", "censored": "Alive"}, "censored='Alive' is not one"),
        (
            "Surv(time, label)",
            {"case": "relapse", "censored": 0},
            "'alive', which would count as a competing",
        ),
        ("Surv(time, status == 5)", {}, "no cases"),
        ("Surv(time, event)", {"censoring": "~ time"}, "cannot be in censoring="),
        ("Surv(time, event)", {"verification": "~ y"}, "use censoring="),
        ("Surv(time, event)", {"controls": "free"}, "event_free"),
        ("event", {}, "horizon= applies to .*Surv"),
    ],
)
def test_invalid_follow_up(cohort, status, keywords, message):
    with pytest.raises(InputError, match=message):
        roc(f"{status} ~ y", cohort, **{"horizon": 3} | keywords)


@pytest.mark.parametrize(
    ("status", "keywords"),
    [
        ("Surv(time, r_code)", {"censored": 1}),
        ("Surv(event=status == 1, time=time)", {}),
        ("survival::Surv(time, label == 'relapse')", {}),
    ],
)
def test_equivalent_event_codes(cohort, status, keywords):
    expected = roc("Surv(time, event) ~ y", cohort, horizon=3).auc().estimate
    assert_allclose(roc(f"{status} ~ y", cohort, horizon=3, **keywords).auc().estimate, expected)


def test_labelled_competing_events(cohort):
    actual = roc("Surv(time, label) ~ y", cohort, horizon=3, case="relapse", censored="alive").auc()
    assert_allclose(actual.estimate, roc("Surv(time, status) ~ y", cohort, horizon=3, case=1).auc().estimate)


def test_misplaced_survival_status(cohort):
    with pytest.raises(InputError, match=r'status="Surv\(time, event\)"'):
        rocreg.rocglm("Surv(time, event) ~ y", cohort, horizon=3)
    with pytest.raises(InputError, match="it is a status"):
        roc("y ~ Surv(time, event)", cohort, horizon=3)
    with pytest.raises(InputError, match=r"Only roc\(\) takes several horizons"):
        rocreg.rocglm("y ~ age", cohort, status="Surv(time, event)", horizon=[2, 3])


def test_follow_up_methods_need_a_survival_status(cohort):
    fit = roc("event ~ y + z", cohort)
    for call in (fit.plot_auc, fit.estimate_concordance, lambda: fit.compare(measure="concordance")):
        with pytest.raises(InputError, match="Surv"):
            call()


def test_incomplete_follow_up_is_reported(cohort):
    data = cohort.assign(time=cohort.time.where(cohort.index > 1), age=cohort.age.where(cohort.index != 5))
    fit = roc("Surv(time, event) ~ y", data, horizon=3, censoring="~ age")
    assert fit.nobs == len(cohort) - 3
    assert "3 rows with missing values in Surv(time, event) (2) and age (1)" in " ".join(str(fit).split())


@pytest.mark.parametrize("censored_count", [0, 1, 2])
def test_cox_model_with_almost_no_censoring(cohort, censored_count):
    """The partial likelihood has no maximum if the subjects with the highest marker are the censored ones."""
    is_lost = cohort.z.rank(ascending=False) <= censored_count
    data = cohort.assign(event=~is_lost, time=cohort.time.where(~is_lost, 0.05))
    expected = roc("I(time <= 2) ~ z", data[~is_lost]).auc().estimate
    assert_allclose(roc("Surv(time, event) ~ z", data, horizon=2).auc().estimate, expected, atol=2e-3)


def test_subjects_who_could_not_be_observed_are_refused(cohort):
    with pytest.raises(InputError, match="almost no chance of being verified"):
        roc("D ~ y", cohort.assign(D=cohort.event.where(cohort.y > 1)), verification="~ y")
    is_late = cohort.index % 4 == 0
    data = cohort.assign(late=is_late, time=np.where(is_late, cohort.time / 50, cohort.time + 1))
    with pytest.raises(InputError, match="almost no chance of being followed"):
        roc("Surv(time, event) ~ y", data, horizon=3, censoring="~ late")


@pytest.mark.parametrize(
    "keywords", [{"by": "grade"}, {"verification": "~ y + grade"}, {"subset": "grade > 1"}]
)
def test_unverified_rows_cannot_be_dropped_for_a_second_phase_column(cohort, keywords):
    data = cohort.assign(D=cohort.event.where(cohort.n > 1), grade=cohort.n.where(cohort.n > 1))
    with pytest.raises(InputError, match="'grade' is missing in 80 of the 80 rows without a status"):
        roc("D ~ y", data, **{"verification": "~ y"} | keywords)


def test_summary_says_when_a_missing_status_depends_on_the_marker(cohort):
    dependent = cohort.assign(D=cohort.event.where((cohort.y > 2) | (cohort.n > 1)))
    for fit in (roc("D ~ y", dependent), rocreg.rocglm("y ~ age", dependent)):
        assert "verification='~ y'" in " ".join(str(fit).split())
    assert "verification" not in str(roc("D ~ y", cohort.assign(D=cohort.event.where(cohort.n > 1))))
