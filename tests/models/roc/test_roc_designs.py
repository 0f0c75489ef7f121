"""Variances under clusters, weights, frequencies, strata and subgroups, against independent formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rocreg import InputError, datasets, roc

SURVEY = {"weights": "weight", "cluster": "psu", "survey_strata": "stratum"}


def compute_concordance_matrix(data, marker):
    cases, controls = (data[marker][status == data.D].to_numpy() for status in (1, 0))
    return (np.sign(cases[:, None] - controls) + 1) / 2


def compute_weighted_auc(data, marker, weights):
    cases, controls = (np.asarray(weights)[status == data.D] for status in (1, 0))
    return cases @ compute_concordance_matrix(data, marker) @ controls / (cases.sum() * controls.sum())


def test_equal_clusters_match_obuchowski_variance():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"id": np.repeat(np.arange(12), 5), "D": [1, 1, 0, 0, 0] * 12})
    data["y"] = rng.normal(size=12)[data.id] + rng.normal(size=60) + data.D
    table = compute_concordance_matrix(data, "y")
    cases, controls = ((table.mean(axis) - table.mean()).reshape(12, -1).sum(axis=1) for axis in (1, 0))
    s10, s01, s11 = (
        cases @ cases * 12 / (11 * 24),
        controls @ controls * 12 / (11 * 36),
        cases @ controls * 12 / 11,
    )
    variance = s10 / 24 + s01 / 36 + 2 * s11 / (24 * 36)
    assert_allclose(roc("D ~ y", data, cluster="id").auc().std_error, np.sqrt(variance))


def test_mixed_clusters_agree_with_a_jackknife():
    data = datasets.lesions(80)
    jackknife_aucs = np.array(
        [compute_weighted_auc(data, "uptake", 1.0 * (data.patient != patient)) for patient in range(1, 81)]
    )
    assert_allclose(
        roc("D ~ uptake", data, cluster="patient").auc().std_error,
        np.sqrt(79 * jackknife_aucs.var()),
        rtol=0.02,
    )


def test_duplicates_within_clusters_leave_auc_unchanged(screening):
    original = screening.reset_index()
    replicated = roc("D ~ Y1", pd.concat([original] * 3), cluster="index")
    assert_allclose(replicated.auc().iloc[:, 1:], roc("D ~ Y1", original).auc().iloc[:, 1:])


def test_small_cluster_count_uses_t_interval():
    row = roc("D ~ uptake + diffusion", datasets.lesions(8, seed=1), cluster="patient").compare().iloc[0]
    assert (row.estimate - row.conf_low) / row.std_error >= 2.364  # t with 7 degrees of freedom


def test_survey_domains_match_stratified_jackknife():
    data = datasets.survey(10, 40)
    data = data[(data.sex == "Male") | (data.stratum > 3) | (data.psu == 1)]  # some clusters have no women

    def compute_estimates(weights):
        women, men = (
            compute_weighted_auc(data, "bmi", weights * (data.sex == sex)) for sex in ("Female", "Male")
        )
        return np.array([compute_weighted_auc(data, "bmi", weights), women, men, women - men])

    expected = compute_estimates(data.weight)
    replicates = [
        compute_estimates(data.weight * np.where(data.stratum == stratum, 2 * (data.psu == psu), 1))
        for stratum in range(1, 11)
        for psu in (1, 2)
    ]
    by_sex = roc("D ~ bmi", data, by="sex", **SURVEY)
    actual = pd.concat([roc("D ~ bmi", data, **SURVEY).auc(), by_sex.auc(), by_sex.compare()])
    assert_allclose(actual.estimate, expected)
    assert_allclose(actual.std_error, np.sqrt(np.square(replicates - expected).sum(axis=0) / 2), rtol=0.04)


def test_independent_subgroups_match_separate_fits(screening):
    fit = roc("D ~ Y1 + Y2", screening, by="sex")
    separate = pd.concat(
        roc(f"D ~ {y}", subgroup).auc() for y in ("Y1", "Y2") for _, subgroup in screening.groupby("sex")
    )
    assert_allclose(fit.auc()[["estimate", "std_error"]], separate[["estimate", "std_error"]])
    assert_allclose(fit.compare(between="subgroups").std_error[0], np.hypot(*separate.std_error[:2]))
    assert fit.compare().sex.tolist() == ["Female", "Male"]


@pytest.mark.parametrize("keywords", [{}, {"adjust": "~ age + sex"}, {"by": "sex"}])
def test_frequencies_equal_repeated_rows(screening, keywords):
    data = screening.assign(n=1 + screening.index % 3)
    with_frequencies = roc("D ~ Y1 + Y2", data, freq="n", **keywords)
    repeated = roc("D ~ Y1 + Y2", data.loc[data.index.repeat(data.n)], **keywords)
    for call in ("auc()", "pauc((0, 0.2))", "roc(0.1)", "roc(tpr=0.8)", "compare()", "threshold(0.1)"):
        pd.testing.assert_frame_equal(
            *(eval("fit." + call, {"fit": fit}) for fit in (with_frequencies, repeated))
        )


@pytest.mark.parametrize(
    ("formula", "data", "keywords"),
    [
        ("D ~ Y1 + Y2", datasets.screening(), {}),
        ("D ~ Y1 + Y2", datasets.screening().assign(n=2), {"freq": "n", "by": "sex"}),
        ("D ~ uptake + rating", datasets.lesions(300), {"cluster": "patient"}),
        ("D ~ bmi + waist", datasets.survey(), {"weights": "weight"}),
        ("D ~ bmi + waist", datasets.survey(30, 40), SURVEY),
        ("D ~ assay + antigen", datasets.multicentre(), {"adjust": "~ centre"}),
    ],
)
def test_bootstrap_matches_analytic_variance(formula, data, keywords):
    analytic, resampled = (
        roc(formula, data, se=se, n_boot=400, **keywords) for se in ("analytic", "bootstrap")
    )
    assert_allclose(resampled.auc().std_error, analytic.auc().std_error, rtol=0.12)
    assert_allclose(resampled.compare().std_error, analytic.compare().std_error, rtol=0.12)
    assert_allclose(resampled.roc(0.2).std_error, analytic.roc(0.2).std_error, rtol=0.3)


def test_vectorised_replicates_equal_brute_force():
    data = datasets.lesions(20).sort_values("D", ascending=False, kind="stable")
    weights = np.random.default_rng(0).poisson(1, (3, len(data))).astype(float)
    actual = roc("D ~ uptake", data)._collection.series[0].pooled.runs.compute_aucs(weights)[:, 0]
    assert_allclose(actual, [compute_weighted_auc(data, "uptake", row) for row in weights])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[(data.stratum != 2) | (data.psu == 1)], "only one cluster in stratum 2"),
        (lambda data: data.assign(weight=-data.weight), "negative"),
        (lambda data: data.assign(weight=data.weight.where(data.index > 0)), "missing"),
    ],
)
def test_invalid_design_raises(change, message):
    with pytest.raises(InputError, match=message):
        roc("D ~ bmi", change(datasets.survey(3, 30)), **SURVEY)


def test_subgroup_column_is_dropped_from_adjustment():
    data = datasets.screening()
    both, age = (roc("D ~ score", data, by="sex", adjust=terms) for terms in ("~ age * sex", "~ age"))
    pd.testing.assert_frame_equal(both.auc(), age.auc())
