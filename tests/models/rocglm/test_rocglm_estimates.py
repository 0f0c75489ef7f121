"""The ROC-GLM against statsmodels on the long table, and its curves against numerical integration."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special
from statsmodels.miscmodels.ordinal_model import OrderedModel

import rocreg
from rocreg.models.rocglm.data import DEFAULT_BASELINES
from rocreg.models.rocglm.estimator import fit_rocglm
from tests.reference_estimators import (
    compute_finite_differences,
    compute_placement_values,
    compute_responses,
    fit_binary_glm,
)

GRID = np.arange(1, 51) / 51
ADDITIVE = {"control_model": "~ age + sex"}
BINORMAL = ["1", "qnorm(t)"]
AT = {"age": [50, 70], "sex": ["Female", "Male"]}


def build_covariates(data):
    return np.column_stack([data.age, data.sex == "Male"]).astype(float)


def fit_long_table(response, basis, additive, link="probit", slopes=None, weights=None, start=None):
    """`basis` is rates x terms, or cases x rates x terms."""
    n, k = response.shape
    basis = np.broadcast_to(basis, (n, k, basis.shape[-1]))
    blocks = [basis, np.repeat(additive[:, None], k, axis=1)]
    blocks += [] if slopes is None else [basis[..., -1:] * slopes[:, None]]
    weights = None if weights is None else np.repeat(weights, k)
    return fit_binary_glm(
        response.ravel(), np.concatenate(blocks, axis=-1).reshape(n * k, -1), link, weights, start
    )


def prepend_intercept(values):
    return np.stack([np.ones_like(values), values], axis=-1)


@pytest.mark.parametrize(
    ("link", "function"),
    [("probit", special.ndtri), ("logit", special.logit), ("cloglog", lambda t: np.log(-np.log(1 - t)))],
)
@pytest.mark.parametrize("slope", [None, "sex", "age"])
def test_coefficients_match_long_table(link, function, slope):
    data = rocreg.datasets.screening(400, 300, seed=1)
    is_case, z = data.D == 1, build_covariates(data)
    slopes = None if slope is None else z[is_case][:, [int(slope == "sex")]]
    expected = fit_long_table(
        compute_responses(*compute_placement_values(data.score, is_case, z), GRID),
        prepend_intercept(function(GRID)),
        z[is_case],
        link,
        slopes,
    )
    fit = rocreg.rocglm(
        "score ~ age + sex", data, link=link, baseline=DEFAULT_BASELINES[link], slope=slope, **ADDITIVE
    )
    assert_allclose(fit.params, expected, rtol=1e-5, atol=1e-6)


def test_log_link_with_weights(screening):
    data = screening.assign(w=1 + screening.index % 4)
    is_case, male = data.D == 1, build_covariates(data)[:, 1:]
    response = compute_responses(
        *compute_placement_values(data.score, is_case, stratum=data.sex, weights=data.w), GRID
    )
    expected = fit_long_table(
        response, np.log(GRID)[:, None], male[is_case, :0], "log", male[is_case], data.w[is_case], [0.3, 0]
    )
    assert_allclose(
        rocreg.rocglm("score ~ 1", data, link="log", slope="~ sex", weights="w").params, expected, atol=1e-6
    )


@pytest.mark.parametrize("ties", ["split", "above"])
def test_ties_on_an_even_grid(screening, ties):
    data = screening.assign(rating=screening.score // 10)
    lo, hi = compute_placement_values(data.rating, data.D)
    expected = fit_long_table(
        compute_responses(lo if ties == "split" else hi, hi, GRID),
        prepend_intercept(special.ndtri(GRID)),
        np.empty((150, 0)),
    )
    assert_allclose(
        rocreg.rocglm("rating ~ 1", data, baseline=BINORMAL, grid=50, ties=ties, n_boot=20).params,
        expected,
        atol=1e-6,
    )


def test_tied_marker_uses_stratum_specific_rates(screening):
    data = screening.assign(rating=np.digitize(screening.score, [42, 50, 58]))
    cases, controls = data[data.D == 1], data[data.D == 0]
    rates = np.array(
        [[(controls.rating[controls.sex == sex] >= cut).mean() for cut in (1, 2, 3)] for sex in cases.sex]
    )
    response = (cases.rating.to_numpy()[:, None] >= [1, 2, 3]).astype(float)
    expected = fit_long_table(
        response, prepend_intercept(special.ndtri(rates)), build_covariates(cases)[:, 1:]
    )
    assert_allclose(rocreg.rocglm("rating ~ sex", data, baseline=BINORMAL).params, expected, atol=1e-6)


@pytest.mark.parametrize("fpr_max", [1, 0.5])
def test_ordinal_model_uses_case_specific_rates(fpr_max):
    data = rocreg.datasets.screening(900, 600, seed=3)
    rating, z, is_case = np.digitize(data.score, [42, 46, 50, 54, 58]), build_covariates(data), data.D == 1
    ordered = OrderedModel(rating[~is_case], z[~is_case]).fit(method="newton", disp=False)
    rates = 1 - ordered.predict(z[is_case]).cumsum(axis=1)[:, :-1]
    response = rating[is_case, None] >= np.arange(1, 6)
    fit = rocreg.rocglm(
        "rating ~ age + sex",
        data.assign(rating=rating),
        baseline=BINORMAL,
        fpr_range=(0, fpr_max),
        grid="observed",
        **ADDITIVE,
    )
    design = np.dstack([prepend_intercept(special.ndtri(rates)), np.repeat(z[is_case, None], 5, axis=1)])
    used = rates < fpr_max
    assert_allclose(fit.params, fit_binary_glm(response[used] * 1.0, design[used], "probit"), atol=1e-5)


@pytest.mark.parametrize("keywords", [{}, {"link": "logit", "slope": "~ age"}, {"control_model": "~ sex"}])
def test_influence_under_a_detection_limit_matches_finite_differences(keywords):
    """There are enough cases to be taken in several blocks."""
    data = rocreg.datasets.screening(2000, 1500, seed=4)
    data["score"] = data.score.clip(lower=45)
    models = rocreg.rocglm("score ~ age + sex", data, placement="ordinal", **keywords)._fitted.models
    weights, rows = np.linspace(0.5, 1.5, len(data)), np.arange(0, len(data), 400)
    expected = compute_finite_differences(lambda w: fit_rocglm(models, w).estimate, weights, rows, 1e-2)
    assert_allclose(fit_rocglm(models, weights).estimate.influence()[rows], expected, rtol=1e-3, atol=1e-7)


def test_free_baseline_drops_uninformative_rates(screening):
    data = screening.assign(score=screening.score + 8 * screening.D)
    is_case, z, t = data.D == 1, build_covariates(data), np.arange(1, 10) / 10
    response = compute_responses(*compute_placement_values(data.score, is_case, z), t)
    is_informative = response.std(axis=0) > 0
    fit = rocreg.rocglm("score ~ age + sex", data, baseline="free", grid=9, **ADDITIVE)
    assert not is_informative.all()
    assert_allclose(
        fit.params,
        fit_long_table(response[:, is_informative], np.eye(is_informative.sum()), z[is_case]),
        atol=1e-5,
    )
    assert fit.auc(AT).estimate.between(0.85, 1).all()


@pytest.mark.parametrize(
    ("marker", "keywords"),
    [("rating", {}), ("rating", {"control_model": "~ sex", "slope": "~ sex"}), ("rating", {"link": "logit"})],
)
def test_influence_matches_finite_differences_where_fit_is_smooth(screening, marker, keywords):
    data = screening.assign(rating=np.digitize(screening.score, [42, 50, 58]))
    models, weights = (
        rocreg.rocglm(f"{marker} ~ age + sex", data, **keywords)._fitted.models,
        np.linspace(0.5, 1.5, len(data)),
    )
    rows = np.arange(0, len(data), 45)
    expected = compute_finite_differences(lambda w: fit_rocglm(models, w).estimate, weights, rows, 1e-2)
    assert_allclose(fit_rocglm(models, weights).estimate.influence()[rows], expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"placement": "normal"},
        {"baseline": "free", "grid": 9},
        {"fpr_range": (0, 0.4)},
        {"grid": "observed"},
    ],
)
def test_analytic_errors_agree_with_bootstrap(keywords):
    data = rocreg.datasets.screening(300, 300, seed=2)
    analytic = rocreg.rocglm("score ~ age + sex", data, **keywords)
    assert_allclose(analytic.bse[-3:], analytic.update(se="bootstrap", n_boot=250).bse[-3:], rtol=0.2)


def test_areas_and_inverse_match_numerical_integration(screening):
    fit = rocreg.rocglm(
        "score ~ age + sex", screening, link="logit", baseline=["1", "qlogis(t)"], slope="~ sex"
    )
    a, b, age, male, male_slope = fit.params
    at = {"age": [55], "sex": ["Male"]}

    def compute_tpr(t):
        return special.expit(a + 55 * age + male + (b + male_slope) * special.logit(t))

    def compute_fpr(s):
        return optimize.brentq(lambda t: compute_tpr(t) - s, 1e-15, 1 - 1e-15)

    partial_area = integrate.quad(compute_tpr, 0.1, 0.3)[0]
    assert_allclose(fit.auc(at).estimate, integrate.quad(compute_tpr, 0, 1)[0], rtol=1e-7)
    assert_allclose(fit.pauc((0.1, 0.3), at).estimate, partial_area)
    assert_allclose(fit.pauc((0.1, 0.3), at, scale="mean").estimate, partial_area / 0.2)
    assert_allclose(
        fit.pauc((0.1, 0.3), at, scale="mcclish").estimate, (1 + (partial_area - 0.04) / 0.16) / 2
    )
    assert_allclose(
        fit.pauc(tpr=(0.7, 0.9), at=at).estimate, integrate.quad(lambda s: 1 - compute_fpr(s), 0.7, 0.9)[0]
    )
    assert_allclose(fit.roc(tpr=0.8, at=at).estimate, compute_fpr(0.8))
    assert_allclose(fit.roc([0, 0.2, 1], at).estimate, [0, compute_tpr(0.2), 1])


def test_auc_error_is_delta_method(screening):
    fit = rocreg.rocglm("score ~ 1", screening, baseline=BINORMAL)
    (a, b), root = fit.params, np.hypot(1, fit.params.iloc[1])
    gradient = np.exp(-0.5 * (a / root) ** 2) / np.sqrt(2 * np.pi) * np.array([1 / root, -a * b / root**3])
    assert_allclose(fit.auc().std_error, np.sqrt(gradient @ fit.cov_params() @ gradient), rtol=1e-6)


def test_large_study_recovers_true_curve_and_thresholds():
    fit = rocreg.rocglm("score ~ age + sex", rocreg.datasets.screening(20_000, 40_000))
    assert np.all(np.abs(fit.params - [-0.3, 0.8, 0.025, -0.3]) < 3.5 * fit.bse)
    at, control_mean, intercept = {"age": [70], "sex": ["Male"]}, 48 + 3.5 + 0.4 + 3, 1.15
    youden = optimize.minimize_scalar(
        lambda z: special.ndtr(z) - special.ndtr(intercept + 0.8 * z), (-2, 0)
    ).x
    requests = [
        ({"fpr": 0.1}, special.ndtri(0.1)),
        ({"tpr": 0.9}, (special.ndtri(0.9) - intercept) / 0.8),
        ({"best": "youden"}, youden),
    ]
    for request, z in requests:
        row = fit.threshold(at=at, **request).iloc[0]
        assert abs(row.estimate - (control_mean - 8 * z)) < 3.5 * row.std_error < 1
        assert_allclose(
            [row.specificity, row.sensitivity], special.ndtr([-z, intercept + 0.8 * z]), atol=0.02
        )


def test_lower_direction_mirrors_thresholds(screening):
    higher = rocreg.rocglm("score ~ age + sex", screening).threshold(0.2, AT)
    lower = rocreg.rocglm("-score ~ age + sex", screening, direction="lower").threshold(0.2, AT)
    assert_allclose(
        lower[["estimate", "conf_high", "conf_low"]], -higher[["estimate", "conf_low", "conf_high"]]
    )


def test_thresholds_of_ratings_are_ratings(screening):
    labels = ["normal", "doubtful", "suspect", "abnormal"]
    data = screening.assign(rating=pd.cut(screening.score, [0, 42, 50, 58, 200], labels=labels))
    fit, controls = rocreg.rocglm("rating ~ 1", data), data.rating[data.D == 0]
    row = fit.threshold(0.3).iloc[0]
    assert (row.level, row.specificity) == ("abnormal", pytest.approx((controls < "abnormal").mean()))
    assert fit.threshold(tpr=0.85).sensitivity[0] >= 0.85
    with pytest.raises(rocreg.RocregError, match="No cut-off"):
        fit.threshold(0.01)


def test_default_curve_of_a_count_that_rises_steeply_with_age():
    """Young subjects inform only the lowest thresholds, and accuracy is not linear in age."""
    rng = np.random.default_rng(3)
    age, is_case = 21 + rng.exponential(10, 6000), rng.random(6000) < 0.4
    mean = (0.7 + 5 * (1 - np.exp(-(age - 21) / 12))) * np.exp(is_case * np.where(age < 28, -0.5, 0.2))
    data = {"D": is_case, "age": age, "y": rng.poisson(mean)}
    fit = rocreg.rocglm("y ~ age", data)
    expected = fit.update(control_model="~ ns(age, 6)", scale="~ ns(age, 3)").auc({"age": [25, 40]}).estimate
    assert_allclose(fit.auc({"age": [25, 40]}).estimate, expected, atol=0.015)
