import pickle

import numpy as np
import pytest

import rocreg
from rocreg import correctedroc, datasets

WIDE_FORMULA = "D ~ cbind(y1, y2, y3)"


@pytest.fixture
def wide_data():
    return datasets.replicates()


def test_summary_is_complete_after_pickle_round_trip(wide_data):
    wide_data.loc[0, ["y1", "y2", "y3"]] = np.nan
    fit = pickle.loads(pickle.dumps(correctedroc(WIDE_FORMULA, wide_data)))
    text = str(fit)
    components = ["SSTR", "MSE", "ICC", "theta"]
    for expected in [*components, "single", "subjects' means", "Corrected", "1 row dropped", "passed"]:
        assert expected in text
    assert max(map(len, text.splitlines())) <= 80
    assert "149 cases" in fit.methods_text()
    assert [label.get_text()[:6] for label in fit.plot().get_legend().texts] == ["Correc", "Single"]


def test_failed_checks_under_identity_recommend_default_transform(wide_data):
    skewed = wide_data.assign(**{name: np.exp(wide_data[name] / 20) for name in ("y1", "y2", "y3")})
    fit = correctedroc(WIDE_FORMULA, skewed, transform="identity")
    assert fit.checks().failed.sum() >= 3
    assert "fit.update(transform=None)" in str(fit)
    assert not fit.update(transform=None).checks().failed.any()
    assert "give icc= in place of error_sd=" in " ".join(str(fit.update("D ~ y1", error_sd=50)).split())


@pytest.mark.parametrize(
    ("keywords", "scale", "phrase"),
    [
        ({"icc": 0.5}, "transformed", "on the transformed scale"),
        ({"icc": 0.5, "transform": "identity"}, "marker", "in the marker's units"),
        ({"error_sd": 5}, "marker", "in the marker's units"),
    ],
)
def test_every_output_names_its_scale(wide_data, keywords, scale, phrase):
    fit = correctedroc("D ~ y1", wide_data, **keywords)
    assert {*fit.components().scale, *fit.anova_table.scale} == {scale}
    assert f"Variance components, {phrase}" in str(fit)
    assert phrase in fit.methods_text()


@pytest.mark.parametrize("transform", [None, "identity"])
def test_negative_variances_warn_and_make_auc_raise(wide_data, transform):
    data = wide_data.assign(y2=200 + 30 * wide_data.D - wide_data.y1 + wide_data.id % 3)
    with pytest.warns(rocreg.RocregWarning, match="at or below zero"):
        fit = correctedroc("D ~ cbind(y1, y2)", data, transform=transform)
    assert (fit.icc < 0).all()
    assert fit.theta == np.inf
    assert "cannot be estimated" in " ".join(str(fit).split())
    assert 0.5 < fit.uncorrected_auc < 0.9
    for method in (fit.auc, fit.roc, fit.plot):
        with pytest.raises(rocreg.FitError, match="at or below zero"):
            method()


def test_one_negative_variance_allows_auc_but_not_roc(wide_data):
    with pytest.warns(rocreg.RocregWarning, match="zero in cases"):
        fit = correctedroc(
            "D ~ y1", wide_data, error_sd={"case": 1.01 * wide_data.y1[wide_data.D == 1].std(), "control": 1}
        )
    assert 0.7 < fit.auc().estimate.item() < 0.95
    with pytest.raises(rocreg.FitError, match="curve"):
        fit.roc(0.1)


@pytest.mark.parametrize("transform", [None, "identity"])
def test_copied_replicates_are_reported(wide_data, transform):
    fit = correctedroc("D ~ cbind(y1, y2)", wide_data.assign(y2=wide_data.y1), transform=transform)
    assert fit.theta == 0
    assert "copies" in str(fit)
    assert not fit.components().isna().any(axis=None)


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("y ~ visit", {}, "status ~ one marker"),
        ("D ~ y + visit", {}, r"cbind\(y, visit\)"),
        ("D ~ 1", {}, "one marker"),
        ("D ~ cbind(y, y)", {}, "twice"),
        ("D ~ log(cbind(y, visit))", {}, "each replicate"),
        ("D ~ y", {}, "No subject has replicates"),
        ("D ~ y", {"subject": "row"}, "No subject has replicates"),
        ("D ~ y", {"subject": "visit"}, "status changes within 3 subjects"),
        ("D ~ y", {"subject": "half"}, "Of the cases, 0 have replicates"),
        ("D ~ y", {"subject": "idd"}, "idd"),
        ("D ~ y", {"subject": "id", "cluster": "visit"}, "cluster='visit' changes within"),
        ("D ~ y", {"subject": "id", "weights": "visit"}, "weights='visit' changes within"),
        ("D ~ y", {"subject": "id", "icc": 0.5}, "Leave out icc="),
        ("D ~ y", {"icc": 0.5, "theta": 1}, "only one"),
        ("D ~ y", {"icc": 50}, "at most 1"),
        ("D ~ y", {"error_sd": {"case": 1}}, "control"),
        ("D ~ y", {"subject": "id", "transform": "log"}, "transform must be None"),
        ("D ~ pmax(y, 100)", {"subject": "id"}, "heavily tied"),
    ],
)
def test_input_errors_name_the_cause(formula, keywords, message):
    data = datasets.replicates(long=True)
    data = data.assign(row=data.index, half=np.where(data.D, -data.index, data.id))
    with pytest.raises(rocreg.InputError, match=message):
        correctedroc(formula, data, **keywords)
