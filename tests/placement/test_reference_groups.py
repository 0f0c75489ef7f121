"""Levels with few controls, rates beyond the data, and groups that are almost perfectly separated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rocreg
from rocreg.numerics.location_scale import fit_location_scale
from tests.studies.scenarios import Scenario

FLAT = Scenario(control="flat", effect=0)


def simulate_rare_level(case_count, control_count):
    data = FLAT.simulate_data(np.random.default_rng(1))
    return data.assign(rare=np.isin(data.index, np.r_[:case_count, 100 : 100 + control_count]))


CALLS = {
    "rocglm": lambda data, **keywords: rocreg.rocglm("y ~ rare", data, **keywords),
    "aucreg": lambda data, **keywords: rocreg.aucreg("y ~ rare + x", data, **keywords),
    "pairs": lambda data, **keywords: rocreg.aucreg("y ~ rare", data, method="pairs", **keywords),
    "roc": lambda data, **keywords: rocreg.roc("D ~ y", data, adjust="~ rare", **keywords),
}


@pytest.mark.parametrize("call", CALLS)
def test_single_reference_control_raises(call):
    with pytest.raises(rocreg.FitError, match=r"30 cases with rare = .*single control"):
        CALLS[call](simulate_rare_level(30, 1))


@pytest.mark.parametrize("call", CALLS)
def test_single_reference_cluster_raises(call):
    data = simulate_rare_level(30, 25)
    data.loc[100:124, "id"] = 100
    with pytest.raises(rocreg.FitError, match="controls of one cluster"):
        CALLS[call](data, cluster="id")


def test_adjusted_curve_allows_few_cases_with_single_control():
    data = simulate_rare_level(2, 1)
    without = rocreg.roc("D ~ y", data[~data.rare]).auc()
    assert_allclose(CALLS["roc"](data).auc().std_error, without.std_error, rtol=0.1)


@pytest.mark.parametrize("placement", ["linear", "normal", "ordinal"])
def test_variance_of_level_with_two_similar_controls_is_regularized(placement):
    data = simulate_rare_level(50, 2)
    data.loc[100:101, "y"] = [0.0, 0.01]
    similar = CALLS["rocglm"](data, placement=placement).bse.iloc[-1]
    data.loc[100:101, "y"] = [-np.sqrt(0.5), np.sqrt(0.5)]  # as far apart as the errors' variance implies
    typical = CALLS["rocglm"](data, placement=placement).bse.iloc[-1]
    assert 0.5 * typical**2 < similar**2 < typical**2


def test_leverage_with_counts_matches_repeated_rows():
    rng, counts = np.random.default_rng(2), np.tile([1, 2], 10)
    design, marker = np.column_stack([np.ones(20), rng.normal(size=20)]), rng.normal(size=20)
    weights = rng.uniform(1, 3, 20)
    fit = fit_location_scale(marker, design, design[:, :1], weights * counts, counts.astype(float))
    scaled = (design * np.sqrt(weights)[:, None]).repeat(counts, axis=0)
    assert_allclose(fit.hat_values.repeat(counts), np.diag(scaled @ np.linalg.pinv(scaled)))


@pytest.mark.parametrize("keywords", [{}, {"adjust": "~ x"}])
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_threshold_beyond_data_has_one_infinite_limit(keywords, direction):
    data = FLAT.simulate_data(np.random.default_rng(3))
    data["y"] *= 1 if direction == "higher" else -1
    fit, at = rocreg.roc("D ~ y", data, direction=direction, **keywords), {"x": 0} if keywords else None
    outer, inner = ["conf_high", "conf_low"][:: 1 if direction == "higher" else -1]
    specific, sensitive = fit.threshold([0.02, 0.1], at), fit.threshold(tpr=[0.98, 0.9], at=at)
    assert np.isinf(specific[outer]).tolist() == np.isinf(sensitive[inner]).tolist() == [True, False]
    assert np.isfinite([specific[inner], sensitive[outer], specific.std_error]).all()


def test_small_separated_subgroup_does_not_differ_significantly():
    rng, is_case = np.random.default_rng(4), np.r_[np.ones(200), np.zeros(200)]
    large = pd.DataFrame({"D": is_case, "y": rng.normal(2.3 * is_case), "group": "large"})
    small = pd.DataFrame({"D": [1] * 5 + [0] * 5, "y": -np.arange(10.0), "group": "small"})
    fit = rocreg.roc("D ~ y", pd.concat([large, small], ignore_index=True), by="group")
    # At the large group's AUC, five cases often all outrank five controls.
    draws = rng.normal(size=(2, 4000, 5))
    assert np.mean(draws[0].min(axis=1) + 2.3 > draws[1].max(axis=1)) > 0.4
    assert fit.compare().p_value[0] > 0.4
    assert fit.joint_test().p_value[0] > 0.4


def test_validated_auc_of_one_has_wilson_lower_limit():
    rng, is_case = np.random.default_rng(5), np.arange(30) < 15
    data = pd.DataFrame({"D": is_case, "a": rng.normal(20 * is_case), "b": rng.normal(size=30)})
    with pytest.warns(rocreg.RocregWarning, match="perfectly"):
        validated = rocreg.maxauc("D ~ a + b", data).auc().iloc[0]
    assert validated.estimate == 1
    assert validated.conf_low <= stats.binomtest(30, 30).proportion_ci(method="wilson").low + 1e-9


@pytest.mark.parametrize("placement", ["linear", "ordinal", "quantile"])
def test_threshold_beyond_all_controls_has_positive_std_error(placement):
    fit = rocreg.roc("D ~ y", FLAT.simulate_data(np.random.default_rng(6)), adjust="~ x", placement=placement)
    row = fit.threshold(0.001, {"x": 0}).iloc[0]
    assert row.conf_low < row.estimate < row.conf_high == np.inf
    assert row.std_error > 0.1


def test_extreme_threshold_is_bounded_only_with_normal_errors():
    fit = rocreg.inducedroc("y ~ x", FLAT.simulate_data(np.random.default_rng(6)), errors="normal")
    table = fit.update(errors="empirical").threshold([0.01, 0.1], {"x": [0, 1]})
    assert (np.isinf(table.conf_high) == (table.fpr == 0.01)).all()
    assert np.isfinite(fit.threshold(0.01, {"x": 0}).conf_high).all()


def test_error_for_matched_sets_suggests_cluster():
    data = FLAT.simulate_data(np.random.default_rng(7))[:150].assign(id=lambda d: d.id % 50)
    keywords = {"adjust": "~ factor(id)", "placement": "stratified"}
    with pytest.raises(rocreg.FitError, match="cluster="):
        rocreg.roc("D ~ y", data, **keywords)
    assert rocreg.roc("D ~ y", data, cluster="id", **keywords).auc().std_error[0] > 0.03


def test_minimal_tpr_selects_highest_rating():
    data = pd.DataFrame({"D": [0] * 30 + [1] * 30, "y": [1, 2, 3] * 10 + [1, 2, 2, 3, 3, 3] * 5})
    table = rocreg.rocglm("y ~ 1", data).threshold(tpr=1e-12)
    assert table[["estimate", "conf_high"]].to_numpy().tolist() == [[3, 3]]
