"""Conditions in `subset=` that would select other rows than the user means."""

import warnings

import pytest

from rocreg import InputError, RocregWarning, datasets, roc


@pytest.fixture
def study():
    study = datasets.screening()
    return study.assign(site=["Leeds", "York", "Saint Albans"] * (len(study) // 3))


@pytest.fixture
def coded_study(study):
    return study.assign(age=study.age.where(study.index > 0, 999))


@pytest.mark.parametrize("subset", ["age >= 60", "!(age < 60)", "60 < age & site != 'York'"])
def test_selected_missing_code_is_refused(coded_study, subset):
    with pytest.raises(InputError, match="age is 999 in 1 row"):
        roc("D ~ Y1", coded_study, subset=subset)


@pytest.mark.parametrize(
    ("subset", "query"),
    [("age >= 60 & age < 900", "60 <= age < 900"), ("age != 999", "age != 999"), ("I(age) > 60", "age > 60")],
)
def test_excluded_or_declared_code_is_accepted(coded_study, subset, query):
    assert roc("D ~ Y1", coded_study, subset=subset).nobs == len(coded_study.query(query))


@pytest.mark.parametrize(
    "subset", ["site != 'St Albans'", "'St Albans' != site", "site %in% c('Leeds', 'St Albans')"]
)
def test_absent_label_gives_a_warning(study, subset):
    with pytest.warns(RocregWarning, match="compares site with 'St Albans', which no row has"):
        roc("D ~ Y1", study, subset=subset)


def test_present_label_gives_no_warning(study):
    with warnings.catch_warnings(action="error"):
        assert roc("D ~ Y1", study, subset="site != 'Saint Albans'").nobs == 800


def test_errors_name_text_and_an_empty_table(study):
    with pytest.raises(InputError, match="eligible has the text 'True'"):
        roc("D ~ Y1", study.assign(eligible=" True"), subset="eligible")
    with pytest.raises(InputError, match="no rows"):
        roc("D ~ Y1", study[:0], subset="site == 'York'")
