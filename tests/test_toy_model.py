"""A model that is defined in this module alone gets every shared feature.

The model is a linear regression of the marker in each group, with normal errors.
"""

import pickle
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg, stats

import rocreg
from rocreg.curves.parametric.binormal import BinormalModel
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker import Marker
from rocreg.data.marker_model import read_marker_model
from rocreg.data.normality import run_normality_test
from rocreg.data.options import Options
from rocreg.formula import Encoder
from rocreg.inference import EstimateWithCovariance
from rocreg.numerics.estimate import Estimate
from rocreg.render.blocks import FactsBlock
from rocreg.results import descriptions
from rocreg.results.accuracy import CovariateCurveMethods
from rocreg.results.checks import build_check_fact, judge_tests
from rocreg.results.coefficients import CoefficientResult
from rocreg.results.decorator import decorate_model_function
from rocreg.results.grids import build_probability_block
from rocreg.results.metadata import ModelMetadata

GROUPS = ("cases", "controls")


def estimate_regressions(matrix, marker, groups, weights):
    """Return each group's coefficients and log SD, with every row's influence on them."""
    values, influences = [], []
    for group in groups:
        x, y, w = matrix[group], marker[group], weights[group]
        bread = np.linalg.inv(x.T * w @ x)
        coefficients = bread @ (x.T @ (w * y))
        residuals = y - x @ coefficients
        variance = np.average(residuals**2, weights=w)
        values += [*coefficients, np.log(variance) / 2]
        influences.append(
            np.c_[x @ bread * residuals[:, None], (residuals**2 / variance - 1) / (2 * w.sum())]
        )
    return Estimate(np.array(values), lambda: linalg.block_diag(*influences))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ToyResult(CovariateCurveMethods, CoefficientResult):
    _marker: Marker
    _encoder: Encoder
    _space: CovariateSpace
    _matrix: np.ndarray
    _estimates: EstimateWithCovariance

    @property
    def _coefficients(self):
        return self._estimates

    @property
    def _metadata(self):
        return ModelMetadata(
            "toyroc",
            coefficient_scale="the marker",
            encoders=[self._encoder],
            covariates=self._space.variables,
            threshold_covariates=list(self._space.variables),
        )

    def _build_curves(self, at):
        rows, table = self._space.resolve_profiles(at, self._space.variables)
        profiles = np.c_[np.ones(len(rows)), self._encoder.build_matrix(table)]
        jacobian = np.array([linalg.block_diag(profile, 1, profile, 1) for profile in profiles])
        return BinormalModel(rows, jacobian @ self._estimates.value, jacobian, self._estimates).curves

    def _list_checks(self):
        design, checks = self._sample.design, []
        parameters = self._estimates.value.reshape(2, -1)
        for name, group, values in zip(GROUPS, (design.cases, design.controls), parameters, strict=True):
            residuals = self._marker.values[group] - self._matrix[group] @ values[:-1]
            checks += judge_tests({"normality": run_normality_test(residuals, design, group)}, name)
        return checks

    def _get_title(self):
        return f"Toy model: {self.formula}"

    def _build_blocks(self, alpha):
        facts = [*descriptions.list_sample_facts(self._sample), build_check_fact(self._list_checks())]
        return [
            FactsBlock(facts),
            self._build_coefficient_block(alpha, "Coefficients"),
            build_probability_block(self.auc(alpha=alpha), "Area under the curve", "AUC", alpha),
        ]

    def _describe_methods(self):
        estimator = self._sample.build_variance_estimator()
        return [descriptions.describe_variance(estimator, self._estimates, "a sandwich")]


@decorate_model_function
def toyroc(formula, data, *, status="D", direction="higher", **shared):
    call = read_marker_model(formula, data, Options(**shared), status, direction)
    sample, design = call.sample, call.sample.design
    encoder, columns = call.formula.terms.fit_encoder(call.table, sample.rows, design.counts)
    matrix = np.c_[np.ones(len(columns)), columns]
    statistic = partial(estimate_regressions, matrix, call.marker.values, (design.cases, design.controls))
    names = [
        f"{group}:{name}" for group in GROUPS for name in ("Intercept", *encoder.column_names, "log(sd)")
    ]
    return ToyResult(
        _sample=sample,
        _names=tuple(names),
        _terms={},
        _marker=call.marker,
        _encoder=encoder,
        _space=CovariateSpace.from_sample(call.table, sample, [encoder]),
        _matrix=matrix,
        _estimates=sample.build_variance_estimator().estimate_variance(statistic),
    )


def simulate_data(seed):
    """Return 120 cases and 120 controls, in clusters of three with a shared effect."""
    rng, status, cluster = np.random.default_rng(seed), np.repeat([1, 0], 120), np.arange(240) // 3
    x, errors = rng.uniform(-2, 2, 240), rng.normal(size=80)[cluster] + rng.normal(size=240)
    y = x + status * (2 + x / 2) + (1 + status / 3) * errors
    return pd.DataFrame({"D": status, "x": x, "y": y, "cluster": cluster})


def fit_least_squares(data):
    return [smf.ols("y ~ x", data[status == data.D]).fit() for status in (1, 0)]


def compute_distributions(data):
    """Return the marker's normal distributions at AT, in cases and in controls."""
    return [
        stats.norm(fit.predict(AT).to_numpy(), np.sqrt(fit.ssr / fit.nobs)) for fit in fit_least_squares(data)
    ]


def compute_aucs(data):
    cases, controls = compute_distributions(data)
    return stats.norm.cdf((cases.mean() - controls.mean()) / np.hypot(cases.std(), controls.std()))


DATA = simulate_data(1)
AT = pd.DataFrame({"x": [-1.0, 1.0]})
MEAN_INDICES = [0, 1, 3, 4]


def test_coefficients_match_least_squares():
    fit, references = toyroc("y ~ x", DATA), fit_least_squares(DATA)
    assert_allclose(fit.params.iloc[MEAN_INDICES], np.ravel([ols.params for ols in references]))
    errors = np.ravel([ols.HC0_se for ols in references]) * np.sqrt(120 / 119)
    assert_allclose(fit.bse.iloc[MEAN_INDICES], errors)


def test_clusters_give_the_cluster_robust_variance():
    errors = [
        ols.get_robustcov_results("cluster", groups=np.arange(120) // 3, use_correction=False).bse
        for ols in fit_least_squares(DATA)
    ]
    actual = toyroc("y ~ x", DATA, cluster="cluster").bse.iloc[MEAN_INDICES]
    assert_allclose(actual, np.ravel(errors) * np.sqrt(40 / 39))


@pytest.mark.parametrize("cluster", [None, "cluster"])
def test_bootstrap_agrees_with_the_sandwich(cluster):
    analytic = toyroc("y ~ x", DATA, cluster=cluster)
    resampled = analytic.update(se="bootstrap", n_boot=500)
    assert_allclose(resampled.auc(AT).std_error, analytic.auc(AT).std_error, rtol=0.12)
    assert not np.allclose(resampled.bse, analytic.bse)
    assert "500 bootstrap replicates" in resampled.methods_text()


def test_accuracy_matches_the_binormal_formulas():
    fit, (cases, controls), aucs = toyroc("y ~ x", DATA), compute_distributions(DATA), compute_aucs(DATA)
    assert_allclose(fit.auc(AT).estimate, aucs)
    assert_allclose(fit.compare(AT).estimate, aucs[0] - aucs[1])
    assert_allclose(fit.roc(0.1, AT).estimate, cases.sf(controls.isf(0.1)))
    midpoints = (np.arange(2000)[:, None] + 0.5) / 10_000
    paucs = 0.2 * cases.sf(controls.isf(midpoints)).mean(axis=0)
    assert_allclose(fit.pauc((0, 0.2), AT).estimate, paucs, rtol=1e-4)


def test_auc_error_matches_the_delta_method():
    fit = toyroc("y ~ x", DATA)

    def compute_auc(b):
        return stats.norm.cdf((b[0] + b[1] - b[3] - b[4]) / np.hypot(np.exp(b[2]), np.exp(b[5])))

    b = fit.params.to_numpy()
    gradient = np.array([compute_auc(b + step) - compute_auc(b - step) for step in 1e-6 * np.eye(6)]) / 2e-6
    expected = np.sqrt(gradient @ fit.cov_params() @ gradient)
    assert_allclose(fit.auc({"x": 1}).std_error, expected, rtol=1e-6)


def test_thresholds_match_the_normal_quantiles():
    fit, (cases, controls) = toyroc("y ~ x", DATA), compute_distributions(DATA)
    assert_allclose(fit.threshold(0.1, AT).estimate, controls.isf(0.1))
    assert_allclose(fit.threshold(tpr=0.8, at=AT).estimate, cases.isf(0.8))
    youden = fit.threshold(best="youden", at=AT).estimate
    assert_allclose(cases.pdf(youden), controls.pdf(youden), rtol=1e-5)
    mirrored = toyroc("y ~ x", DATA.assign(y=-DATA.y), direction="lower")
    assert_allclose(mirrored.threshold(0.1, AT).estimate, -controls.isf(0.1))


def test_summary_has_every_format_and_survives_pickling():
    fit = toyroc("y ~ x", DATA, cluster="cluster")
    summary = pickle.loads(pickle.dumps(fit)).summary()
    for text in (summary.as_text(), summary.as_html(), summary.as_latex(), summary.as_markdown()):
        assert "passed (normality in cases" in text
        assert all(f"{auc:.3f}" in text for auc in fit.auc().estimate)
    assert "Variances allowed for 80 clusters" in fit.methods_text()


def test_plots_show_the_binormal_curves():
    fit, (cases, controls) = toyroc("y ~ x", DATA), compute_distributions(DATA)
    for result in (fit, rocreg.pool([fit, fit])):
        lines, labels = result.plot(AT).get_legend_handles_labels()
        expected = cases.sf(controls.isf(lines[0].get_xdata()[:, None]))
        assert_allclose([line.get_ydata() for line in lines], expected.T, atol=1e-9)
        assert f"AUC {compute_aucs(DATA)[1]:.3f}" in labels[1]
    assert len(fit.plot().get_legend().get_texts()) == 3  # the quartiles of x
    assert len(fit.plot_coefficients().get_yticklabels()) == 6


def test_table_shows_it_beside_other_models():
    fit = toyroc("y ~ x", DATA, cluster="cluster")
    skewed = fit.update("exp(.) ~ .")
    table = rocreg.table({"Toy": fit, "Skewed": skewed, "GLM": rocreg.rocglm("y ~ x", DATA)}, at=AT)
    assert_allclose(table.tidy().query("model == 'Toy'").estimate, [*fit.params, *compute_aucs(DATA)])
    text = " ".join(table.as_text().split())
    assert "toyroc('y ~ x', cluster='cluster')" in text
    assert "Skewed failed a model check" in text
    assert "Toy failed" not in text


def test_pool_applies_rubins_rules():
    data_sets = [DATA.assign(y=DATA.y.where(DATA.index % 4 > 0, DATA.y + shift)) for shift in (-0.5, 0, 1)]
    fits = [toyroc("y ~ x", data) for data in data_sets]
    pooled, params = rocreg.pool(fits), np.array([fit.params for fit in fits])
    variance = np.mean([fit.bse**2 for fit in fits], axis=0) + 4 / 3 * params.var(axis=0, ddof=1)
    assert_allclose([pooled.params, pooled.bse], [params.mean(axis=0), np.sqrt(variance)])
    logits = stats.logistic.ppf([compute_aucs(data) for data in data_sets])
    assert_allclose(pooled.auc(AT).estimate, stats.logistic.cdf(logits.mean(axis=0)))
    thresholds = [compute_distributions(data)[1].isf(0.1) for data in data_sets]
    assert_allclose(pooled.threshold(0.1, AT).estimate, np.mean(thresholds, axis=0))
    assert "Toy model: y ~ x, pooled over 3 imputations" in str(pooled)
