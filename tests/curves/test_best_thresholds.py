"""Best thresholds by each criterion, against brute force, and the intervals of their corrected accuracy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from statsmodels.stats.proportion import proportion_confint

import rocreg
from rocreg import FitError, InputError, RocregWarning

CRITERIA = {
    "youden": ({"best": "youden"}, lambda tpr, fpr: 1 - tpr + fpr),
    "closest": ({"best": "closest"}, lambda tpr, fpr: np.hypot(1 - tpr, fpr)),
    "cost": (
        {"best": "cost", "cost_ratio": 8, "prevalence": 0.2},
        lambda tpr, fpr: 8 * 0.2 * (1 - tpr) + 0.8 * fpr,
    ),
}
EACH_CRITERION = pytest.mark.parametrize(("keywords", "compute_loss"), CRITERIA.values(), ids=CRITERIA)
LIMITS = [f"{name}_conf_{side}" for name in ("sensitivity", "specificity") for side in ("low", "high")]


def simulate_study(row_count=300, effect=0.0, seed=0):
    """Controls are N(effect x, 1) and cases N(1.5 + effect x, 1.3)."""
    rng, status = np.random.default_rng(seed), np.arange(row_count) % 2
    x = rng.uniform(-1, 1, row_count)
    y = rng.normal(1.5 * status + effect * x, 1 + 0.3 * status)
    return pd.DataFrame({"D": status, "y": y, "x": x, "w": rng.uniform(1, 3, row_count)})


def find_true_threshold(compute_loss):
    def compute_true_loss(cutoff):
        return compute_loss(stats.norm.sf(cutoff, 1.5, 1.3), stats.norm.sf(cutoff))

    return optimize.minimize_scalar(compute_true_loss, bounds=(-1, 2)).x


@EACH_CRITERION
@pytest.mark.parametrize("sign", [1, -1])
def test_pooled_threshold_matches_brute_force(keywords, compute_loss, sign):
    data = simulate_study().round({"y": 1})
    cutoffs = np.unique(data.y)
    tpr, fpr = (
        np.average(group.y.to_numpy() >= cutoffs[:, None], 1, group.w)
        for group in (data[data.D == 1], data[data.D == 0])
    )
    best, direction = compute_loss(tpr, fpr).argmin(), "higher" if sign > 0 else "lower"
    fit = rocreg.roc("D ~ y", data.assign(y=sign * data.y), weights="w", direction=direction, n_boot=50)
    row = fit.threshold(**keywords).iloc[0]
    actual = [row.estimate, row.apparent_sensitivity, row.apparent_specificity]
    assert_allclose(actual, [sign * cutoffs[best], tpr[best], 1 - fpr[best]])


@EACH_CRITERION
@pytest.mark.parametrize(
    "fit_model",
    [
        lambda data: rocreg.roc("D ~ y", data, adjust="~ x", n_boot=200),
        lambda data: rocreg.rocglm("y ~ x", data),
        lambda data: rocreg.inducedroc("y ~ x", data),
        lambda data: rocreg.inducedroc("y ~ x", data, errors="normal"),
    ],
    ids=["roc", "rocglm", "inducedroc", "normal inducedroc"],
)
def test_covariate_specific_threshold_is_near_the_truth(fit_model, keywords, compute_loss):
    table = fit_model(simulate_study(6000, effect=1)).threshold(at={"x": [-0.5, 0.5]}, **keywords)
    expected = find_true_threshold(compute_loss) + table.x
    assert (abs(table.estimate - expected) < 3 * table.std_error).all()
    assert (table.std_error < 0.15).all()


@EACH_CRITERION
def test_parametric_threshold_minimises_the_fitted_loss(keywords, compute_loss):
    fit = rocreg.correctedroc("D ~ y", simulate_study(), icc=0.8, transform="identity")
    row, grid = fit.threshold(**keywords).iloc[0], fit.threshold(np.linspace(0.01, 0.99, 981))
    expected = grid.estimate[compute_loss(grid.sensitivity, 1 - grid.specificity).idxmin()]
    assert_allclose(row.estimate, expected, atol=0.005)


def test_corrected_rates_have_wilson_intervals():
    row = rocreg.roc("D ~ y", simulate_study(), n_boot=200).threshold(best="closest").iloc[0]
    assert row.sensitivity < row.apparent_sensitivity
    assert row.specificity < row.apparent_specificity
    expected = [
        proportion_confint(150 * rate, 150, method="wilson") for rate in (row.sensitivity, row.specificity)
    ]
    assert_allclose(row[LIMITS].astype(float), np.ravel(expected))


@pytest.mark.parametrize("adjust", [None, "~ x"])
def test_duplicating_rows_within_clusters_keeps_the_intervals(adjust):
    data = simulate_study(effect=1).assign(id=range(300))
    at, model = {"x": [0]} if adjust else None, {"adjust": adjust, "placement": adjust and "linear"}
    single, tripled = (
        rocreg.roc("D ~ y", rows, cluster="id", n_boot=200, **model).threshold(best="youden", at=at)
        for rows in (data, pd.concat([data] * 3))
    )
    assert_allclose(single[LIMITS], tripled[LIMITS], atol=0.005)


@pytest.mark.parametrize("is_rating", [False, True])
def test_adjusted_apparent_sensitivity_counts_cases_at_their_own_cutoffs(is_rating):
    data = simulate_study(400, effect=1).assign(group=lambda rows: rows.x > 0)
    data = data.assign(y=data.y.round().clip(-1, 3)) if is_rating else data
    table = rocreg.roc("D ~ y", data, adjust="~ group", n_boot=100).threshold(best="youden")
    cases = data[data.D == 1]
    expected = (cases.y >= table.estimate.to_numpy()[cases.group.astype(int)]).mean()
    assert_allclose(table.apparent_sensitivity, expected)
    assert (table.apparent_sensitivity - table.sensitivity).between(0, 0.04).all()
    assert table.specificity.between(table.specificity_conf_low, table.specificity_conf_high).all()


def test_sample_prevalence_is_each_subgroup_s_own():
    data = simulate_study(600).assign(site=lambda rows: (rows.x > 0.5 * rows.D).astype(int))
    keywords = {"best": "cost", "cost_ratio": 2}
    actual = rocreg.roc("D ~ y", data, by="site", n_boot=50).threshold(prevalence="sample", **keywords)
    for site, rows in data.groupby("site"):
        expected = rocreg.roc("D ~ y", rows, n_boot=50).threshold(prevalence=rows.D.mean(), **keywords)
        assert actual.estimate[site] == expected.estimate[0]


def test_costs_that_favour_ignoring_the_marker_are_reported():
    data = pd.DataFrame({"D": [0, 1, 1, 0, 1, 0, 0, 1] * 5, "y": [8, 7, 6, 5, 4, 3, 2, 1] * 5})
    fit = rocreg.roc("D ~ y", data, n_boot=50)
    with pytest.warns(RocregWarning, match="calling every subject negative"):
        row = fit.threshold(best="cost", cost_ratio=1, prevalence=0.01).iloc[0]
    assert (row.estimate, row.sensitivity, row.specificity) == (np.inf, 0, 1)
    with pytest.warns(RocregWarning, match="calling every subject positive"):
        assert fit.threshold(best="cost", cost_ratio=100, prevalence=0.5).estimate[0] == 1
    with pytest.raises(FitError, match="calling every subject positive"):
        rocreg.rocglm("y ~ 1", simulate_study()).threshold(best="cost", cost_ratio=1000, prevalence=0.5)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"best": "cost", "prevalence": 0.1}, "needs cost_ratio="),
        ({"best": "cost", "cost_ratio": -1, "prevalence": 0.1}, "needs cost_ratio=.*not -1"),
        ({"best": "cost", "cost_ratio": 2}, "needs prevalence="),
        ({"best": "cost", "cost_ratio": 2, "prevalence": 10}, "needs prevalence=.*not 10"),
        ({"best": "youden", "prevalence": 0.1}, 'only to best="cost"'),
        ({"fpr": 0.1, "cost_ratio": 2}, 'only to best="cost"'),
        ({"best": "topleft"}, "'youden', 'closest', 'cost'"),
    ],
)
def test_invalid_criterion_names_its_keyword(keywords, message):
    with pytest.raises(InputError, match=message):
        rocreg.roc("D ~ y", simulate_study()).threshold(**keywords)


def test_methods_text_states_the_correction():
    assert "corrected for optimism" in rocreg.roc("D ~ y", simulate_study()).methods_text()
