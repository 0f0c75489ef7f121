"""cbind(a, b) ~ marker * x in rocglm and aucreg."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import rocreg
from rocreg import FitError, InputError
from rocreg.models.rocglm.estimator import fit_rocglm
from tests.reference_estimators import (
    compute_finite_differences,
    compute_placement_values,
    compute_responses,
    fit_binary_glm,
)

BINORMAL = ["1", "qnorm(t)"]
FORMULA = "cbind(a, b) ~ marker * x"
AT = {"x": [-1, 0.5]}
TYPED = {"control_model": "~ x", "placement": "linear"}
MODELS = {
    "glm": rocreg.rocglm,
    "ml": partial(rocreg.rocglm, method="ml"),
    "aucreg": rocreg.aucreg,
    "pairs": partial(rocreg.aucreg, method="pairs"),
}
# With these, every coefficient belongs to one marker, so the joint fit equals the separate ones.
SATURATING_KEYWORDS = {
    "glm": {"slope": "~ marker", "baseline": BINORMAL, "support": "all"},
    "ml": {"slope": "~ marker", "support": "all"},
    "aucreg": {"support": "all"},
    "pairs": {},
}


@pytest.fixture(scope="module")
def study():
    data, rng = rocreg.datasets.screening(100, 140), np.random.default_rng(0)
    size = len(data)
    return data.assign(
        x=(data.age - 60 + rng.random(size)) / 10,
        a=(data.Y1 + rng.random(size) / 100).where(rng.random(size) > 0.15),
        b=(data.Y2 + rng.random(size) / 10).where(rng.random(size) > 0.25),
        rating=np.digitize(data.score, [42, 50, 58]),
        w=rng.uniform(0.5, 2, size),
        id=rng.integers(60, size=size),
        n=rng.integers(1, 3, size),
    )


@pytest.fixture(scope="module")
def fit(study):
    return rocreg.rocglm(FORMULA, study)


def stack_placements(data):
    """Return the cases' placement limits and their design (Intercept, marker, x, marker:x)."""
    limits, designs = [], []
    for index, name in enumerate("ab"):
        rows = data.dropna(subset=name)
        limits.append(compute_placement_values(rows[name], rows.D, rows.x))
        x = rows.x[rows.D == 1]
        designs.append(np.c_[np.ones(len(x)), np.full(len(x), index), x, index * x])
    return np.hstack(limits), np.vstack(designs)


def test_rocglm_equals_glm_on_stacked_placements(study):
    ((lo, hi), design), t = stack_placements(study), np.arange(1, 11) / 11
    long = np.insert(design.repeat(len(t), axis=0), 1, np.tile(special.ndtri(t), len(design)), axis=1)
    fit = rocreg.rocglm(FORMULA, study, baseline=BINORMAL, grid=10, **TYPED)
    assert list(fit.params.index) == ["Intercept", "qnorm(t)", "marker[T.b]", "x", "marker[T.b]:x"]
    assert_allclose(
        fit.params, fit_binary_glm(compute_responses(lo, hi, t).ravel(), long, "probit"), atol=1e-6
    )


def test_aucreg_equals_glm_on_stacked_placements(study):
    limits, design = stack_placements(study)
    expected = fit_binary_glm(1 - limits.mean(axis=0), design, "logit")
    assert_allclose(rocreg.aucreg(FORMULA, study, **TYPED).params, expected, atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("second", ["b", "rating"])
def test_saturated_model_equals_separate_fits(study, name, second):
    keywords = SATURATING_KEYWORDS[name] | {"weights": "w"}
    joint = MODELS[name](f"cbind(a, {second}) ~ marker * x", study, **keywords)
    separate = pd.concat(
        MODELS[name](f"{y} ~ x", study, **keywords | ({"slope": None} if "slope" in keywords else {})).auc(AT)
        for y in ("a", second)
    )
    assert_allclose(joint.auc(AT).estimate, separate.estimate, atol=1e-5)
    assert_allclose(joint.auc(AT).std_error, separate.std_error, rtol=0.03)


@pytest.mark.parametrize("name", MODELS)
def test_fit_does_not_depend_on_units_or_direction(study, name):
    changed = study.assign(b=-1000 * np.exp(study.b / 4))
    actual = MODELS[name](FORMULA, changed, direction={"b": "lower"})
    pd.testing.assert_frame_equal(actual.tidy(), MODELS[name](FORMULA, study).tidy())


def test_difference_has_the_paired_variance_of_delong(study):
    expected = rocreg.roc("D ~ Y1 + Y2", study).compare()
    actual = rocreg.aucreg("cbind(Y1, Y2) ~ marker", study, link="identity").compare()
    assert_allclose(actual[["estimate", "std_error"]], expected[["estimate", "std_error"]], rtol=1e-6)


def test_influence_on_ratings_matches_finite_differences(study):
    data = study.assign(grade=(study.b // 4).clip(4, 7))
    fitted = rocreg.rocglm("cbind(rating, grade) ~ marker + x", data)._fitted
    terms = fitted.models[0].named_terms
    statistic = fitted.data.rows.scatter_statistic(
        lambda w: fit_rocglm(fitted.models, w).select_estimate(terms)
    )
    weights = np.linspace(0.5, 1.5, len(data))
    rows = np.arange(0, len(data), 40)
    expected = compute_finite_differences(statistic, weights, rows, 1e-2)
    assert_allclose(statistic(weights).influence()[rows], expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", ["glm", "aucreg"])
def test_bootstrap_of_clusters_agrees_with_sandwich(study, name):
    fit = MODELS[name](FORMULA, study, cluster="id", **TYPED)
    assert_allclose(fit.update(se="bootstrap", n_boot=150).bse, fit.bse, rtol=0.25)


@pytest.mark.parametrize("name", MODELS)
def test_counts_equal_repeated_rows(study, name):
    repeated = MODELS[name](FORMULA, study.loc[study.index.repeat(study.n)])
    pd.testing.assert_frame_equal(MODELS[name](FORMULA, study, freq="n").tidy(), repeated.tidy(), rtol=1e-4)


@pytest.mark.parametrize("name", ["glm", "ml", "aucreg"])
def test_verification_equals_inverse_probability_weights(study, name):
    is_verified = np.random.default_rng(1).random(len(study)) < np.where(study.sex == "Male", 0.6, 0.9)
    data = study.assign(
        D=study.D.where(is_verified), w=1 / pd.Series(is_verified).groupby(study.sex).transform("mean")
    )
    actual, weighted = (
        MODELS[name](FORMULA, data, **k) for k in ({"verification": "~ sex"}, {"weights": "w"})
    )
    assert_allclose(actual.params, weighted.params, atol=1e-5)


@pytest.mark.parametrize("name", ["glm", "ml", "aucreg"])
def test_uncensored_follow_up_equals_binary_status(study, name):
    data = study.assign(time=2.0 - study.D)
    actual = MODELS[name](FORMULA, data, status="Surv(time, D)", horizon=1.5)
    assert_allclose(actual.params, MODELS[name](FORMULA, data).params, atol=1e-5)


def test_rows_without_any_marker_are_reported(study, fit):
    has_none = study.a.isna() & study.b.isna()
    assert fit.nobs == len(study) - has_none.sum()
    assert f"every marker ({has_none.sum()})" in " ".join(str(fit).split())
    assert f"b in {study.b[study.D == 1].count()} cases" in fit.methods_text()
    pd.testing.assert_frame_equal(
        fit.placements.isna(), study.loc[~has_none & (study.D == 1), ["a", "b"]].isna()
    )
    with pytest.raises(InputError, match="missing in 'a'"):
        fit.update(missing="raise")


@pytest.mark.parametrize("target", [{"fpr": [0.1, 0.3]}, {"tpr": 0.7}, {"best": "youden"}])
def test_thresholds_are_those_of_each_marker(study, target):
    data, keywords = study.assign(b=-study.b), {"baseline": BINORMAL, "support": "all"}
    joint = rocreg.rocglm(FORMULA, data, direction={"b": "lower"}, slope="~ marker", **keywords)
    actual = joint.threshold(at={"marker": ["b", "a", "b"], "x": [0, 0, 1]}, **target)
    expected = pd.concat(
        rocreg.rocglm(f"{name} ~ x", data, direction=direction, **keywords).threshold(at={"x": x}, **target)
        for name, direction, x in (("b", "lower", 0), ("a", "higher", 0), ("b", "lower", 1))
    )
    assert_allclose(actual[["estimate", "sensitivity"]], expected[["estimate", "sensitivity"]], rtol=1e-4)
    assert_allclose(actual.std_error, expected.std_error, rtol=0.05)


def test_compare_pairs_markers_at_equal_covariates(fit):
    aucs = fit.auc(AT).estimate.to_numpy()
    assert_allclose(fit.compare(AT).estimate, aucs[:2] - aucs[2:])
    assert_allclose(fit.compare(AT | {"marker": "b"}).estimate, aucs[2] - aucs[3])


def test_common_slope_is_checked():
    rng, status = np.random.default_rng(2), np.arange(600) % 2
    data = {"D": status, "a": rng.normal(status), "b": rng.normal(status, 1 + 1.5 * status)}
    for method in ("glm", "ml"):
        fit = rocreg.rocglm("cbind(a, b) ~ marker", data, method=method)
        assert fit.checks().set_index("check").failed["common slope"]
        assert "slope='~ marker'" in " ".join(str(fit).split())
        assert "common slope" not in fit.update(slope="~ marker").checks().check.tolist()


def test_results_plot_pool_and_pickle(fit):
    assert len(fit.plot(cutoffs={"b": 22}).get_legend().get_texts()) == 2
    assert len(fit.plot_auc().get_legend().get_texts()) == 2
    assert "Cut-off of b" in fit.plot_threshold("x", {"marker": "b"}).get_ylabel()
    assert len(fit.plot_diagnostics(marker="b").axes) == 3
    assert_allclose(rocreg.pool([fit, fit]).compare().estimate, fit.compare().estimate)
    assert "b is missing for" in " ".join(rocreg.table(fit).as_text().split())
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)
    for call in (fit.plot_threshold, fit.plot_diagnostics):
        with pytest.raises(InputError, match=r"(?i)choose one"):
            call()


def test_variables_come_from_the_calling_scope(study, fit):
    a, b, x, D = study.a, study.b, study.x, study.D  # noqa: F841
    assert_allclose(rocreg.rocglm(FORMULA).params, fit.params)


@pytest.mark.parametrize("function", [rocreg.rocglm, rocreg.aucreg])
def test_markers_stacked_by_hand_fail_a_check(study, function):
    long = study.melt(["D", "x"], ["a", "b"], "assay", "y")
    fit = function("y ~ assay * x", long)
    assert fit.checks().set_index("check").failed["units by assay"]
    assert "cbind(a, b)" in " ".join(str(fit).split())


def test_subgroups_and_repeated_visits_are_not_taken_for_markers(study):
    assert not rocreg.rocglm("score ~ sex * age", study).checks().check.str.startswith("units").any()
    noise = np.random.default_rng(3).normal(0, 0.3, len(study))
    visits = study.assign(second=study.Y1 + noise).melt(["D", "x"], ["Y1", "second"], "visit", "y")
    assert not rocreg.rocglm("y ~ visit * x", visits).checks().set_index("check").failed["units by visit"]


@pytest.mark.parametrize("function", [rocreg.rocglm, rocreg.aucreg])
def test_sum_of_markers_points_to_cbind(study, function):
    fit = function("Y1 + Y2 ~ x", study)
    explicit = fit.update("I(Y1 + Y2) ~ .")
    assert_allclose(fit.params, explicit.params)
    assert "the sum. To compare the markers, write cbind(Y1, Y2)" in " ".join(str(fit).split())
    assert "cbind" not in str(explicit)


@pytest.mark.parametrize(
    ("formula", "keywords", "error", "message"),
    [
        ("cbind(a, b) ~ x", {}, InputError, r"lacks the factor marker.*~ marker \* x"),
        ("cbind(a, a) ~ marker", {}, InputError, "twice"),
        ("cbind(a, x) ~ marker * x", {}, InputError, "'x' cannot be a covariate"),
        (FORMULA, {"direction": {"c": "lower"}}, InputError, "the markers are 'a', 'b'"),
        ("cbind(a, I(0 * b)) ~ marker", {}, InputError, "constant"),
        ("cbind(a, I(b > 22)) ~ marker", {}, FitError, r"For the marker 'I\(b > 22\)'"),
        ("cbind(a, I(100 * D + b)) ~ marker", {}, FitError, r"separates .*marker\[T"),
        (f"cbind({', '.join(f'I(a + {k})' for k in range(21))}) ~ marker", {}, InputError, "limit is 20"),
    ],
)
def test_invalid_call_names_its_cause(study, formula, keywords, error, message):
    with pytest.raises(error, match=message):
        rocreg.rocglm(formula, study, **keywords)


def test_column_named_marker_is_refused(study):
    with pytest.raises(InputError, match="Rename"):
        rocreg.rocglm(FORMULA, study.assign(marker=1))


def test_named_markers_are_refused(screening):
    with pytest.raises(rocreg.InputError, match="cannot be named"):
        rocreg.rocglm("cbind(first=Y1, second=Y2) ~ marker", screening)
