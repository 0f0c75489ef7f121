"""Domains of a survey, against R's survey package, and designs with a dominant cluster."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rocreg

COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]
DESIGNS = [
    {"cluster": "psu", "survey_strata": "stratum"},
    {"survey_strata": "stratum"},
    {"cluster": "psu"},
    {},
]
# From survey_domain.R: the sensitivity, its standard error, and degf().
R_VALUES = [(0.574850299401, 0.125082598374, 9), (0.574850299401, 0.0851048183878, 103)]
MODELS = [
    (rocreg.rocglm, "y ~ x"),
    (rocreg.aucreg, "y ~ x"),
    (rocreg.inducedroc, "y ~ x"),
    (rocreg.correctedroc, "D ~ cbind(y, y2)"),
    (rocreg.maxauc, "D ~ y + x"),
]


@pytest.fixture
def survey():
    index = np.arange(240)
    data = pd.DataFrame(
        {
            "stratum": index % 6,
            "psu": index % 24,
            "w": 1 + index % 7,
            "D": index % 5 < 2,
            "x": np.cos(3 * index),
        }
    )
    data["y"] = np.sin(index) + data.D
    data["y2"] = data.y + 0.5 * np.sin(index**2)
    return data.assign(inside=(data.stratum < 4) & (data.psu > 2) & (index % 11 > 1))


def fit_domain(data, mechanism, **keywords):
    """Return a fit, and a function that selects the domain's rows from its tables."""
    if mechanism == "by":
        return rocreg.roc("D ~ y", data, weights="w", by="inside", **keywords), lambda table: table[
            table.inside
        ]
    if mechanism == "weights":
        return rocreg.roc(
            "D ~ y", data.assign(w=data.w * data.inside), weights="w", **keywords
        ), lambda table: table
    formula = "D ~ y" if mechanism == "incomplete" else "D ~ y + y2"
    fit = rocreg.roc(formula, data.assign(y=data.y.where(data.inside)), weights="w", **keywords)
    return fit, lambda table: table[table.marker == "y"]


@pytest.mark.parametrize("mechanism", ["by", "weights", "incomplete", "per marker"])
@pytest.mark.parametrize(("design", "expected"), list(zip(DESIGNS, R_VALUES, strict=False)))
def test_domain_equals_r_subset(survey, mechanism, design, expected):
    fit, select = fit_domain(survey, mechanism, **design)
    row = select(fit.accuracy({"y": 0.4})).iloc[0]
    domain = fit._collection.series[int(mechanism == "by")].domain
    assert_allclose([row.estimate, row.std_error, domain.design.degrees_of_freedom], expected, rtol=1e-9)
    assert domain.sample.design.degrees_of_freedom == expected[2]


@pytest.mark.parametrize("adjustment", [{}, {"adjust": "~ x", "control_model": "~ x"}])
@pytest.mark.parametrize("design", DESIGNS)
def test_all_domain_mechanisms_agree(survey, design, adjustment):
    def compute_tables(mechanism):
        fit, select = fit_domain(survey, mechanism, **design, **adjustment)
        at = {"x": [0]} if adjustment else None
        tables = fit.auc(), fit.pauc((0, 0.3)), fit.roc(0.2), fit.roc(tpr=0.7), fit.threshold(0.3, at)
        return np.vstack([select(table)[COLUMNS] for table in tables])

    expected = compute_tables("weights")
    for mechanism in ("by", "incomplete", "per marker"):
        assert_allclose(compute_tables(mechanism), expected, rtol=1e-6)


@pytest.mark.parametrize("design", DESIGNS[:2])
@pytest.mark.parametrize(("function", "formula"), MODELS)
def test_models_keep_units_outside_the_domain(survey, function, formula, design):
    """Rows outside a domain stay in the design, whether they are incomplete or have a weight of zero."""
    zeroed = function(formula, survey.assign(w=survey.w * survey.inside), weights="w", **design)
    incomplete = survey.assign(y=survey.y.where(survey.inside), y2=survey.y2.where(survey.inside))
    expected = function(formula, incomplete, weights="w", **design).auc()[COLUMNS]
    assert_allclose(zeroed.auc()[COLUMNS], expected)
    removed = function(formula, survey[survey.inside], weights="w", **design)
    assert not np.allclose(removed.auc().std_error, expected.std_error, rtol=1e-6)


@pytest.mark.parametrize(("function", "formula"), [(rocreg.roc, "D ~ y"), *MODELS])
def test_dominant_cluster_is_rejected(survey, function, formula):
    with pytest.raises(
        rocreg.InputError, match=r"9\d% of the cases are in one cluster of 'site'.*1\.\d effective"
    ):
        function(formula, survey.assign(site=np.maximum(survey.index - 225, 0)), cluster="site")


def test_dominant_cluster_of_a_subgroup_is_rejected(survey):
    data = survey.assign(site=np.maximum(survey.index - 110, 0), late=survey.index >= 120)
    with pytest.raises(rocreg.InputError, match=r"effective clusters.*late = False"):
        rocreg.roc("D ~ y", data, cluster="site", by="late")


@pytest.mark.parametrize(("function", "formula"), [(rocreg.roc, "D ~ y"), *MODELS])
def test_large_cluster_is_rejected_only_where_the_variance_is_uncorrected(survey, function, formula):
    data = survey.assign(site=np.maximum(survey.index - 140, 0), stratum=0)
    with pytest.raises(rocreg.InputError, match="survey variance may be only"):
        function(formula, data, cluster="site", survey_strata="stratum")
    assert rocreg.roc("D ~ y", data, cluster="site").auc().std_error[0] > 0
