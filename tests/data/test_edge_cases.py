"""Data sets in which a naive analysis would return a plausible but wrong estimate."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rocreg import FitError, InputError, RocregWarning, aucreg, datasets, inducedroc, roc, rocglm


def simulate_study(row_count=600, seed=0):
    """The curve does not depend on age. Only cases have a stage."""
    rng = np.random.default_rng(seed)
    is_case, age = np.arange(row_count) < row_count // 3, rng.uniform(40, 80, row_count)
    y = 0.03 * (age - 60) + 2 * is_case + rng.normal(size=row_count)
    return pd.DataFrame(
        {
            "D": is_case,
            "age": age,
            "y": y,
            "stage": np.where(is_case, rng.choice(["I", "II"], row_count), None),
        }
    )


def test_upper_limit_ties_create_no_covariate_effect():
    data = simulate_study(30_000).eval("y = y.clip(upper=1.7)")
    fit = rocglm("y ~ age", data)
    assert abs(fit.params["age"]) < 2.5 * fit.bse["age"] < 0.006
    with pytest.raises(InputError, match=r"of the cases have 1\.7"):
        inducedroc("y ~ age", data)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
def test_float32_marker_has_the_same_thresholds_as_float64(dtype):
    data = simulate_study().assign(y=lambda d: d.y.round(2))
    exact, single = (
        roc("D ~ y", each) for each in (data, data.astype({"y": "float32"}).astype({"y": dtype}))
    )
    pd.testing.assert_frame_equal(single.curve(), exact.curve(), check_exact=True)


@pytest.mark.parametrize(
    ("function", "keywords"), [(inducedroc, {}), (aucreg, {"method": "pairs"}), (rocglm, {})]
)
def test_covariate_nested_in_case_only_covariate_is_adjusted_for(function, keywords):
    at = {"age": [45, 75], "stage": "I"}
    nested, crossed = (function(f"y ~ stage {op} age", simulate_study(), **keywords).auc(at) for op in "/*")
    assert_allclose(nested.estimate, crossed.estimate, atol=1e-5)


def test_default_control_model_omits_case_only_variables_of_a_term():
    data = simulate_study().assign(onset=lambda d: np.where(d.D, np.sqrt(d.age), np.nan))
    assert "y ~ ns(age, df=3)" in str(rocglm("y ~ I(age - onset)", data))


def test_pairs_reject_case_only_covariate_coded_zero_in_controls():
    data = simulate_study().assign(size=lambda d: d.D * np.sqrt(d.age))
    with pytest.raises(InputError, match="set it to missing for the controls"):
        aucreg("y ~ size", data, method="pairs")


def test_groups_share_centring_with_case_only_covariate():
    scaled, unscaled = (
        inducedroc(f"y ~ {age} + stage", simulate_study()).curve_coefficients()
        for age in ("scale(age)", "age")
    )
    assert scaled.term.tolist() == ["Intercept", "qnorm(t)", "scale(age)", "stage[T.II]"]
    assert_allclose(scaled.p_value[2], unscaled.p_value[2])


def test_values_outside_control_range_are_marked_extrapolated():
    data = simulate_study(3000).query("D or age < 60")
    fit = rocglm("y ~ age", data, support="all")
    assert_allclose(fit.params["age"], fit.update(data=data.eval("age = -12 * age")).params["age"] * -12)
    with pytest.warns(RocregWarning, match="the controls' 'age' runs from 40"):
        assert fit.threshold(0.1, {"age": [50, 75]}).extrapolated.tolist() == [False, True]
    separate = inducedroc("y ~ age", data, errors="normal").auc({"age": 75}, at_control={"age": 50})
    assert "extrapolated" not in separate


@pytest.mark.parametrize("se", ["analytic", "bootstrap"])
def test_domain_variance_includes_empty_clusters(se):
    data = simulate_study(1600).assign(psu=lambda d: d.index % 32, stratum=lambda d: d.index % 4)
    data["inside"], design = data.psu < 8, {"cluster": "psu", "survey_strata": "stratum", "se": se}
    data["y"] += data.D * (data.stratum - 2) * data.inside
    domain = roc("D ~ y", data, by="inside", **design).auc().iloc[1]
    weighted = roc("D ~ y", data.eval("w = 1 * inside"), weights="w", **design).auc().iloc[0]
    missing = roc("D ~ y", data.assign(y=data.y.where(data.inside)), **design).auc().iloc[0]
    assert_allclose(
        [weighted.std_error, missing.std_error], domain.std_error, rtol=0.1 if se == "bootstrap" else 1e-9
    )


def test_summary_counts_all_survey_clusters():
    data = (
        simulate_study()
        .assign(psu=lambda d: d.index % 32, stratum=lambda d: d.index % 4)
        .eval("w = 1 * (psu < 8)")
    )
    text = str(roc("D ~ y", data, weights="w", cluster="psu", survey_strata="stratum"))
    assert "used in 8 clusters" in text
    assert "32 clusters (psu)" in text


def test_adjusted_thresholds_allow_subgroup_with_singleton_stratum():
    data = (
        simulate_study(1600)
        .assign(psu=lambda d: d.index % 32, stratum=lambda d: d.index % 4)
        .eval("inside = psu < 7")
    )
    fit = roc("D ~ y", data, by="inside", adjust="~ age", cluster="psu", survey_strata="stratum")
    weighted = roc(
        "D ~ y",
        data.eval("w = 1 * inside"),
        adjust="~ age",
        weights="w",
        cluster="psu",
        survey_strata="stratum",
    )
    assert_allclose(
        fit.threshold(0.2, {"age": 60}).std_error[1], weighted.threshold(0.2, {"age": 60}).std_error[0]
    )


def test_numeric_ordered_levels_give_thresholds_in_level_units():
    data = simulate_study().assign(grade=lambda d: pd.cut(d.y, 5, labels=[0, 1, 2, 4, 8]))
    numeric = roc("D ~ grade", data.astype({"grade": float}))
    pd.testing.assert_frame_equal(roc("D ~ grade", data).threshold(0.2), numeric.threshold(0.2))
    assert roc("D ~ rating", datasets.lesions()).curve().level[1] == "malignant"


def test_rates_outside_fitted_grid_are_rejected():
    fit = rocglm("y ~ 1", simulate_study(), grid=[0.02, 0.05, 0.1])
    with pytest.raises(InputError, match=r"from 0 to 0\.1"):
        fit.auc()
    with pytest.raises(FitError, match="best cut-off lies beyond"):
        fit.threshold(best="youden")


@pytest.mark.parametrize("function", [rocglm, aucreg, inducedroc])
def test_wrong_direction_gives_hint_and_no_youden_threshold(function):
    fit = function("y ~ age", simulate_study(), direction="lower")
    assert "direction='higher'" in str(fit)
    assert "direction=" not in str(fit.update(direction="higher"))
    if function is not aucreg:
        with pytest.raises(FitError, match="does not rise above chance"):
            fit.threshold(best="youden")


def test_level_with_constant_case_values_is_rejected():
    data = simulate_study()
    data.loc[[0, 1], ["stage", "y"]] = "III", 2.5
    with pytest.raises(FitError, match="all the cases have the same value"):
        inducedroc("y ~ stage", data)


def test_intervals_contain_extreme_differences_and_ratios():
    data = simulate_study(90).eval("reversed = -y")
    difference = roc("D ~ y + reversed", data).compare(fpr=(0.9, 1), scale="mcclish").iloc[0]
    assert 1 < difference.estimate < difference.conf_high
    table = roc("D ~ y", data, interval="wald").accuracy(data.y[~data.D].max(), prevalence=0.1)
    assert ((table.conf_low <= table.estimate) & (table.estimate <= table.conf_high)).all()


def test_zero_wald_likelihood_ratio_is_unbounded_if_denominator_may_be_zero():
    data = {"D": [1] * 5 + [0] * 7, "y": [1, 2, 3, 4, 5, 0, 1, 1, 2, 2, 3, 9]}
    ratio = roc("D ~ y", data, interval="wald").accuracy(8).iloc[2]
    assert (ratio.estimate, ratio.conf_low, ratio.conf_high) == (0, 0, np.inf)


@pytest.mark.parametrize(
    ("level", "message"),
    [("a", r"cases, alone at the reference level, decides"), ("z", r"cases decides .*T\.z")],
)
def test_single_case_error_names_its_level(level, message):
    data = simulate_study().assign(site=lambda d: np.where(d.index % 2, "m", "n"))
    data.loc[[0, *range(500, 600)], "site"] = level
    with pytest.raises(FitError, match=message):
        inducedroc("y ~ site", data)
