"""rocglm(method="ml") against published values and a literal likelihood."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rocreg
from rocreg import FitError, InputError
from tests.reference_estimators import compute_finite_differences

# Hanley and McNeil (1982), Table 1.
CASE_COUNTS, CONTROL_COUNTS = [3, 2, 2, 11, 33], [33, 6, 6, 11, 2]
RATING_CUTS = [42, 50, 58, 66]


def build_table(case_counts, control_counts):
    size = len(case_counts)
    return pd.DataFrame(
        {
            "y": np.tile(np.arange(1, size + 1), 2),
            "D": np.repeat([1, 0], size),
            "n": case_counts + control_counts,
        }
    )


def fit_table(case_counts, control_counts, **keywords):
    return rocreg.rocglm("y ~ 1", build_table(case_counts, control_counts), freq="n", method="ml", **keywords)


@pytest.fixture(scope="module")
def hanley():
    return fit_table(CASE_COUNTS, CONTROL_COUNTS)


@pytest.fixture(scope="module")
def study():
    data = rocreg.datasets.screening(120, 180)
    return data.assign(
        x=(data.age - 60) / 10,
        rating=np.digitize(data.score, RATING_CUTS),
        grade=np.digitize(data.Y1, [4.5, 5.5, 6.5]),
        w=np.random.default_rng(0).uniform(0.5, 2, len(data)),
    )


def compute_log_likelihood(data, marker, curve, nuisance):
    """The curve is (a, b, shift of x, slope of x), and `nuisance` the mean and log SD of x, then the cuts."""
    x, level = data.x.to_numpy(), np.unique(data[marker], return_inverse=True)[1]
    cuts = np.r_[-np.inf, nuisance[2] + np.r_[0, np.exp(nuisance[3:])].cumsum(), np.inf]
    fpr = stats.norm.sf(cuts[[level, level + 1]], nuisance[0] * x, np.exp(nuisance[1] * x))
    tpr = special.ndtr(curve[0] + curve[2] * x + (curve[1] + curve[3] * x) * special.ndtri(fpr))
    at_or_above, above = np.where(data.D == 1, tpr, fpr)
    return data.w.to_numpy() @ np.log(np.maximum(at_or_above - above, 1e-300)) / data.w.mean()


def maximise_literal_likelihood(data, markers):
    """Each marker after the first adds to the intercept; return the coefficients and the maximum."""
    sizes = [data[marker].nunique() + 1 for marker in markers]

    def compute_loss(parameters):
        curve, shifts, *nuisances, _ = np.split(parameters, np.cumsum([4, len(markers) - 1, *sizes]))
        return -sum(
            compute_log_likelihood(data, marker, curve + np.r_[shift, 0, 0, 0], nuisance)
            for marker, shift, nuisance in zip(markers, [0, *shifts], nuisances, strict=True)
        )

    start = np.r_[
        1, 1, np.zeros(len(markers) + 1), *(np.r_[0, 0, -1, np.full(n - 3, np.log(3 / n))] for n in sizes)
    ]
    bounds = [(None, None), (0.5, 2), (None, None), (-0.19, 0.19)] + [(-6, 3)] * (len(start) - 4)
    result = optimize.minimize(compute_loss, start, bounds=bounds, options={"ftol": 1e-14})
    return result.x[: 3 + len(markers)], -result.fun


def test_ratings_reproduce_published_fit(hanley):
    assert_allclose(hanley.params, [1.656782, 0.713002], atol=1e-6)
    assert_allclose(hanley.llf, -123.64855, atol=1e-5)
    assert_allclose(hanley.auc().estimate, special.ndtr(1.656782 / np.hypot(1, 0.713002)), atol=1e-6)


def test_goodness_of_fit_is_pearsons_on_a_simple_table(hanley):
    (a, b), observed = hanley.params, np.array([CASE_COUNTS, CONTROL_COUNTS])

    def compute_probabilities(cuts):
        return np.diff(special.ndtr([b * cuts - a, cuts]), prepend=0, append=1)

    cuts = optimize.minimize(
        lambda cuts: -np.sum(observed * np.log(compute_probabilities(cuts))),
        [0.2, 0.5, 0.8, 1.8],
        method="Nelder-Mead",
        tol=1e-9,
    ).x
    expected = compute_probabilities(cuts) * observed.sum(axis=1, keepdims=True)
    reference, (check,) = (
        stats.chisquare(observed.ravel(), expected.ravel(), ddof=7),
        hanley.checks().itertuples(),
    )
    assert_allclose(
        [check.statistic * check.df, check.df, check.p_value],
        [reference.statistic, 2, reference.pvalue],
        1e-5,
    )
    assert "Pearson's chi-square 0.21" in str(hanley)


def test_three_categories_are_fitted_exactly_and_have_no_test():
    fit = fit_table([2, 5, 13], [12, 5, 3])
    assert_allclose(fit.roc([0.15, 0.4]).estimate, [0.65, 0.9])
    assert fit.checks().empty


@pytest.mark.parametrize("marker", ["rating", "score"])
def test_covariates_match_literal_likelihood(study, marker):
    data = study if marker == "rating" else study.assign(score=study.score // 2.5)
    fit = rocreg.rocglm(
        f"{marker} ~ x", data, method="ml", slope="~ x", control_model="~ x", scale="~ x", weights="w"
    )
    coefficients, maximum = maximise_literal_likelihood(data, [marker])
    assert list(fit.params.index) == ["Intercept", "qnorm(t)", "x", "qnorm(t):x"]
    assert_allclose(fit.params, coefficients, atol=2e-4)
    assert_allclose(fit.llf, maximum, atol=1e-5)


def test_two_markers_match_literal_composite_likelihood(study):
    keywords = {"slope": "~ x", "control_model": "~ x", "scale": "~ x", "weights": "w"}
    fit = rocreg.rocglm("cbind(rating, grade) ~ marker + x", study, method="ml", **keywords)
    coefficients, maximum = maximise_literal_likelihood(study, ["rating", "grade"])
    assert_allclose(fit.params.iloc[[0, 1, 3, 4, 2]], coefficients, atol=2e-4)
    assert_allclose(fit.llf, maximum, atol=1e-5)


@pytest.mark.parametrize("formula", ["score ~ x + sex", "cbind(rating, Y1) ~ marker * x"])
def test_influences_match_finite_differences(study, formula):
    fitted = rocreg.rocglm(formula, study, method="ml", slope="~ x")._fitted
    weights = np.linspace(0.5, 1.5, len(fitted.data.weights))
    rows = np.arange(3, len(weights), len(weights) // 5)
    for select in (lambda fit: fit.estimate, lambda fit: fit.estimate_table_residuals(0)[0]):
        expected = compute_finite_differences(lambda w, s=select: s(fitted.model.fit(w)), weights, rows, 1e-3)
        assert_allclose(select(fitted.model.fit(weights)).influence()[rows], expected, rtol=1e-3, atol=1e-5)


def test_fit_depends_on_ranks_alone(study):
    fit = rocreg.rocglm("Y3 ~ x", study, method="ml")
    transformed = fit.update("I(-log(Y3)) ~ .", direction="lower")
    pd.testing.assert_frame_equal(transformed.tidy(), fit.tidy())


def test_counts_equal_repeated_rows(hanley):
    table = build_table(CASE_COUNTS, CONTROL_COUNTS)
    repeated = hanley.update(data=table.loc[table.index.repeat(table.n)], freq=None)
    pd.testing.assert_frame_equal(repeated.tidy(), hanley.tidy())
    assert_allclose(repeated.llf, hanley.llf)


def test_bootstrap_agrees_with_sandwich(study):
    fit = rocreg.rocglm("score ~ x", study, method="ml", control_model="~ x")
    assert_allclose(fit.update(se="bootstrap", n_boot=200).bse, fit.bse, rtol=0.15)


def test_replicate_without_a_level_equals_fit_without_its_rows(study):
    fit = rocreg.rocglm("rating ~ x", study, method="ml", control_model="~ x")
    weights = (study.rating.to_numpy()[fit._sample.rows] != 2).astype(float)
    expected = fit.update(data=study[study.rating != 2]).params
    assert_allclose(fit._fitted.build_statistic()(weights).value, expected, atol=1e-3)


def test_goodness_of_fit_detects_a_mixture():
    rng = np.random.default_rng(1)
    status = np.arange(1500) % 2
    data = {"D": status, "y": rng.normal(3.0 * status * (rng.random(1500) < 0.4))}
    fit = rocreg.rocglm("y ~ 1", data, method="ml")
    assert fit.checks().failed.tolist() == [True]
    assert "does not fit" in str(fit)


def get_plotted_points(ax):
    return [
        line.get_xydata() for line in ax.lines if line.get_linestyle() == "None" and len(line.get_xdata())
    ]


def test_plot_shows_observed_operating_points(hanley, study):
    (points,) = get_plotted_points(hanley.plot())
    assert_allclose(points, np.array([[25, 48], [19, 46], [13, 44], [2, 33]]) / [58, 51])
    by_sex = rocreg.rocglm("rating ~ sex", study, method="ml")
    (points,), men = get_plotted_points(by_sex.plot({"sex": "Male"})), study[study.sex == "Male"]
    assert_allclose(points[-1], (men.rating == 4).groupby(men.D).mean())
    assert not get_plotted_points(by_sex.update(". ~ x").plot())


def test_reports_describe_the_method(hanley, study):
    assert "maximum likelihood under the latent binormal model" in hanley.methods_text()
    assert hanley.threshold(best="youden").estimate.item() == 4
    weighted = rocreg.rocglm("rating ~ sex", study, method="ml", weights="w")
    assert "pseudo-log-likelihood" in str(weighted)
    assert "Rao and Scott" in weighted.methods_text()
    assert_allclose(rocreg.pool([weighted, weighted]).params, weighted.params)
    assert "method='ml'" in rocreg.table(weighted, weighted.update(method="glm")).as_text()


@pytest.mark.parametrize(
    ("case_counts", "control_counts", "message"),
    [
        ([3, 9], [9, 3], "two values"),
        ([0, 0, 5, 9], [9, 5, 0, 0], "degenerate: no case"),
        ([1, 5, 9], [9, 5, 0], "degenerate: no case"),
        ([4, 0, 0, 9], [9, 5, 3, 1], "degenerate: no case"),
        ([0, 5, 9], [9, 5, 1], "degenerate: no control"),
    ],
)
def test_degenerate_table_is_refused(case_counts, control_counts, message):
    with pytest.raises(FitError, match=message):
        fit_table(case_counts, control_counts)


def test_divergence_names_its_cause(study):
    is_male_case = (study.sex == "Male") & (study.D == 1)
    with pytest.raises(FitError, match=r"separates .*sex\[T.Male\]"):
        rocreg.rocglm("rating ~ sex", study.assign(rating=study.rating.mask(is_male_case, 4)), method="ml")
    extreme = study.assign(rating=study.rating.mask(is_male_case, 4 * (study.rating > 1)))
    with pytest.raises(FitError, match=r"did not converge.*simplify slope="):
        rocreg.rocglm("rating ~ sex", extreme, method="ml", slope="~ sex")


@pytest.mark.parametrize(
    "keywords",
    [
        {"link": "logit"},
        {"baseline": "free"},
        {"grid": 9},
        {"fpr_range": (0, 0.5)},
        {"ties": "above"},
        {"placement": "linear"},
    ],
)
def test_keywords_of_the_glm_are_refused(hanley, keywords):
    with pytest.raises(InputError, match=f"Omit {next(iter(keywords))}=,"):
        hanley.update(**keywords)


def test_glm_has_no_log_likelihood(hanley):
    with pytest.raises(InputError, match="method='ml'"):
        _ = hanley.update(method="glm").llf
