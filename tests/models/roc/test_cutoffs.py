"""Accuracy and comparisons at given cut-offs, against counts, statsmodels and R's survey package."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from statsmodels.duration.survfunc import CumIncidenceRight
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import rocreg
from rocreg import InputError, datasets, pool, roc, table

LIMITS, COUNTS = ["conf_low", "conf_high"], ["tp", "fp", "fn", "tn"]
INDEX = np.arange(60)
DATA = pd.DataFrame(
    {"D": INDEX * 7 % 5 < 2, "id": INDEX // 5, "stratum": INDEX // 15, "w": 1 + INDEX % 4}
).assign(
    a=lambda data: INDEX * 11 % 13 + 4 * data.D,
    b=lambda data: INDEX * 5 % 17 + 3 * data.D,
    limit=6 + INDEX % 3,
    g=INDEX % 2,
)
CUTOFFS = {"a": 8, "b": 9}


def count_results(is_positive, is_case=DATA.D):
    return [np.sum((is_positive == result) & (is_case == status)) for result in (1, 0) for status in (1, 0)]


def build_pairs(first_only, second_only, concordant):
    """Two binary tests, with these counts in both cases and controls."""
    counts = [first_only, second_only, concordant, 2]
    return {"D": [1] * 4 + [0] * 4, "a": [1, 0, 1, 0] * 2, "b": [0, 1, 1, 0] * 2, "n": counts * 2}


@pytest.mark.parametrize(
    "keywords", [{}, {"cluster": "id", "weights": "w"}, {"se": "bootstrap", "n_boot": 20}]
)
@pytest.mark.filterwarnings("ignore:The cut-off")
def test_a_list_equals_each_cutoff_alone(keywords):
    fit, cutoffs = roc("D ~ a", DATA, **keywords), np.linspace(20, -1, 53)
    actual = fit.accuracy(cutoffs, prevalence="sample")
    for cutoff in cutoffs[[0, 25, 30, 52]]:
        rows = actual[actual.cutoff == cutoff].reset_index(drop=True)
        pd.testing.assert_frame_equal(rows, fit.accuracy(cutoff, prevalence="sample"))
        assert rows[COUNTS].iloc[0].tolist() == count_results(DATA.a >= cutoff)


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_cutoff_column_equals_the_binary_test(direction):
    data = DATA.sample(frac=1, random_state=0).assign(a=lambda data: data.a.where(data.index % 9 > 0))
    is_positive = data.a >= data.limit if direction == "higher" else data.a <= data.limit
    data["test"] = is_positive.astype(float).where(data.a.notna())
    keywords = {"by": "g", "cluster": "id", "weights": "w"}
    actual = roc("D ~ a", data, direction=direction, **keywords).accuracy(cutoff_column="limit")
    expected = roc("D ~ test", data, **keywords).accuracy()
    assert set(actual.cutoff) == {"limit"}
    pd.testing.assert_frame_equal(actual.iloc[:, 3:], expected.iloc[:, 3:])


def test_cutoff_column_of_levels_may_be_added_after_the_fit():
    data = datasets.lesions()
    fit = roc("D ~ rating", data)
    data["limit"] = "suspicious"
    assert_allclose(fit.accuracy(cutoff_column="limit").estimate, fit.accuracy("suspicious").estimate)


def test_cutoff_column_is_refused_after_the_rows_were_reordered():
    data = DATA.copy()
    fit = roc("D ~ a", data)
    data[:] = data.sort_values("b", ignore_index=True)
    with pytest.raises(InputError, match="changed since the fit"):
        fit.accuracy(cutoff_column="limit")


@pytest.mark.parametrize("se", ["analytic", "bootstrap"])
def test_sample_predictive_values_have_wilson_limits(se):
    tp, fp, fn, tn = count_results(DATA.a >= 8)
    aggregated = DATA.groupby(["D", "a"], as_index=False).size()
    actual = roc("D ~ a", aggregated, freq="size", se=se, n_boot=20).accuracy(8, prevalence="sample")[4:]
    events, totals = np.array([tp, tn, tp + fn]), np.array([tp + fp, tn + fn, 60])
    assert_allclose(actual.estimate, events / totals)
    assert_allclose(actual[LIMITS].T, proportion_confint(events, totals, method="wilson"))
    assert_allclose(actual.std_error, np.sqrt(events * (totals - events) / totals**3), rtol=0.03)


def test_survey_estimates_match_r():
    # survey 4.1: svymean(~D, subset(design, a >= 8)), and likewise for the other three.
    fit = roc("D ~ a + b", DATA, cluster="id", weights="w", survey_strata="stratum")
    tables = fit.accuracy({"a": 8}, prevalence="sample")[4:], fit.compare(cutoff=CUTOFFS)[:1]
    expected = [[0.5, 0.0632746775], [8 / 11, 0.0458907197], [0.4, 0.0315524255], [1 / 15, 0.0931081941]]
    assert_allclose(pd.concat(tables)[["estimate", "std_error"]], expected, rtol=1e-7)


def test_censored_prevalence_is_the_cumulative_incidence():
    rng = np.random.default_rng(0)
    data = {"time": rng.exponential(size=400), "event": rng.integers(3, size=400), "y": rng.normal(size=400)}
    fit = roc("Surv(time, event) ~ y", data, case=1, horizon=1, censoring="~ 1")
    incidence = CumIncidenceRight(data["time"], data["event"])
    index = incidence.times.searchsorted(1) - 1
    row = fit.accuracy(0, prevalence="sample").iloc[-1]
    assert_allclose(row.estimate, incidence.cinc[0][index])
    assert_allclose(row.std_error, incidence.cinc_se[0][index], rtol=0.02)
    with pytest.raises(InputError, match="competing events"):
        fit.update(controls="event_free").accuracy(0, prevalence="sample")


def compute_score_statistic(counts, null):
    """Tango's statistic, with the constrained maximum likelihood estimate found numerically."""

    def compute_deviance(second_only):
        return -special.xlogy(counts, [second_only + null, second_only, 1 - 2 * second_only - null]).sum()

    bounds, size = (max(0, -null), (1 - null) / 2), sum(counts)
    second_only = optimize.minimize_scalar(compute_deviance, bounds=bounds, options={"xatol": 1e-12}).x
    return (counts[0] - counts[1] - size * null) / np.sqrt(size * (2 * second_only + null * (1 - null)))


@pytest.mark.parametrize("counts", [(0, 0, 20), (1, 0, 30), (2, 9, 14), (40, 25, 300)])
def test_paired_rates_have_tango_limits_and_mcnemar_test(counts):
    fit = roc("D ~ a + b", build_pairs(*counts), freq="n")
    differences = fit.compare().set_index("measure")
    row, cells = differences.loc["sensitivity"], np.add(counts, [0, 0, 2])
    assert_allclose(
        [compute_score_statistic(cells, limit) for limit in row[LIMITS]], [1.96, -1.96], atol=1e-4
    )
    expected = mcnemar([[0, counts[0]], [counts[1], 0]], False, False).pvalue if any(counts[:2]) else 1
    assert_allclose(row.p_value, expected)
    assert_allclose(differences.loc["specificity", LIMITS].tolist(), [-row.conf_high, -row.conf_low])
    test = fit.compare(measure="sensitivity", null=-0.1, alternative="greater")
    assert_allclose(test.p_value, stats.norm.sf(compute_score_statistic(cells, -0.1)), rtol=1e-5)


def test_copies_of_a_subject_add_no_information():
    copies = pd.concat([DATA.assign(id=INDEX)] * 4)
    row = roc("D ~ a + b", copies, cluster="id").compare(cutoff=CUTOFFS).iloc[0]
    differences = ((DATA.a >= 8) * 1 - (DATA.b >= 9))[DATA.D]
    # The variance of a mean of 24 clusters has the divisor 23, and so 23 degrees of freedom.
    cells = [23 * np.mean(differences == value) for value in (1, -1, 0)]
    statistics = [compute_score_statistic(cells, limit) for limit in row[LIMITS]]
    assert_allclose(statistics, stats.t.ppf([0.975, 0.025], 23), atol=1e-4)


def test_pairs_use_common_rows_and_binary_tests_need_no_cutoff():
    data = DATA.assign(b=DATA.b.where(INDEX % 7 > 0), test=DATA.a < 8)
    fit = roc("D ~ test + a + b", data, direction={"test": "lower"})
    actual, complete = fit.compare(cutoff={"b": 9}), data.dropna()
    differences = (complete.a >= 8) * 1 - (complete.b >= 9)
    assert actual[["first", "second"]].drop_duplicates().to_numpy().tolist() == [["test", "b"]]
    assert_allclose(actual.estimate, [differences[complete.D].mean(), -differences[~complete.D].mean()])
    assert "measure" not in fit.compare()


def test_subgroups_have_newcombe_limits():
    fit = roc("D ~ a", DATA, by="g")
    (tp, _, fn, _), (other_tp, _, other_fn, _) = (
        count_results(group.a >= 8, group.D) for _, group in DATA.groupby("g")
    )
    row = fit.compare(cutoff=8).iloc[0]
    expected = confint_proportions_2indep(tp, tp + fn, other_tp, other_tp + other_fn, method="newcomb")
    assert_allclose(row[LIMITS].tolist(), expected)
    reversed_row = fit.compare(cutoff=8, reference=0, null=-row.conf_low).iloc[0]
    assert_allclose([reversed_row.estimate, reversed_row.p_value], [-row.estimate, 0.05], atol=1e-7)


def test_identical_data_sets_reproduce_the_fit_when_pooled():
    fit, columns = roc("D ~ a + b", DATA), ["estimate", *LIMITS]
    pooled = pool([fit] * 3)
    actual, expected = (each.compare(cutoff=CUTOFFS)[[*columns, "p_value"]] for each in (pooled, fit))
    assert_allclose(actual, expected, atol=2e-3)
    actual, expected = (each.accuracy({"a": [8, 14]}, prevalence="sample") for each in (pooled, fit))
    is_finite = np.isfinite(expected.estimate)
    assert actual.estimate[~is_finite].isna().tolist() == [True]
    assert_allclose(actual[["estimate", *COUNTS]][is_finite], expected[["estimate", *COUNTS]][is_finite])


@pytest.mark.filterwarnings("ignore:The cut-off")
def test_journal_table_has_a_row_for_each_cutoff():
    fit = roc("D ~ a + b", DATA.assign(g=np.where(DATA.g, "=x", "y")), by="g", direction={"b": "lower"})
    cutoffs = {"a": [8, 99], "b": 9}
    journal = table(fit, cutoffs=cutoffs, prevalence=0.1)
    frame, group = journal.as_frame(), DATA[DATA.g == 1]
    assert frame.index.tolist()[::2] == [("a", "'=x", ">= 8"), ("a", "y", ">= 8"), ("b", "'=x", "<= 9")]
    tp, _, fn, _ = counts = count_results(group.a >= 8, group.D)
    low, high = proportion_confint(tp, tp + fn, method="wilson")
    assert frame.iloc[0, :5].tolist() == [
        *map(str, counts),
        f"{tp / (tp + fn):.3f} ({low:.3f} to {high:.3f})",
    ]
    assert frame.PPV.iloc[1] == "undefined"
    assert journal.tidy().drop(columns="model").equals(fit.accuracy(cutoffs, prevalence=0.1))
    assert max(map(len, journal.as_text().splitlines())) <= 80
    both = table({"All": roc("D ~ a", DATA), "By g": roc("D ~ a", DATA, by="g")}, cutoffs=8).as_frame()
    assert both.index.names == ["Model", "Marker", "g", "Cut-off"]


def test_summary_gives_the_joint_test_before_adjusted_pairs():
    fit = roc("D ~ a + b + limit", DATA)
    text, pairs = str(fit), fit.compare(correction="holm")
    assert_allclose(pairs.p_adjusted, multipletests(pairs.p_value, method="holm")[1])
    joint, pairwise = text.split("Joint test")[1].split("Differences")
    assert f"{fit.joint_test().statistic[0]:.2f}" in joint
    assert f"{pairs.p_value[0]:.3f}   {pairs.p_adjusted[0]:.3f}" in pairwise
    assert "Holm" in fit.methods_text()
    two_markers = fit.update("D ~ a + b")
    assert "Joint" not in str(two_markers)
    assert "Holm" not in str(two_markers) + two_markers.methods_text()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.accuracy(), "Give a cut-off for 'a', 'b'"),
        (lambda fit: fit.accuracy({"a": []}), "one cut-off or a list"),
        (lambda fit: fit.accuracy({"a": range(1001)}), "up to 1,000"),
        (lambda fit: fit.accuracy({"a": [1, "limit"]}), "one number"),
        (lambda fit: fit.accuracy(CUTOFFS, prevalence="cohort"), "sample"),
        (lambda fit: fit.accuracy(CUTOFFS, cutoff_column="limit"), "not both"),
        (lambda fit: fit.accuracy(cutoff_column="limit"), "by name"),
        (lambda fit: fit.accuracy(cutoff_column={"a": "limits"}), "Did you mean"),
        (
            lambda fit: fit.accuracy(cutoff_column={"a": "incomplete"}),
            "missing in 1 analysed row, at index 3",
        ),
        (lambda fit: fit.update(adjust="~ x").accuracy(CUTOFFS, prevalence="sample"), "adjust= excluded"),
        (lambda fit: fit.compare(cutoff={"a": 8}), "has none for 'b'"),
        (lambda fit: fit.compare(cutoff={"a": [8, 9], "b": 9}), "one number"),
        (lambda fit: fit.compare(cutoff=CUTOFFS, fpr=0.1), "do not go with"),
        (lambda fit: fit.compare(cutoff=CUTOFFS, measure="auc"), "not measure='auc'"),
        (lambda fit: table(fit, names={"a": "A"}), "takes a list"),
        (lambda fit: table(fit, prevalence=0.1), "Give cutoffs="),
        (lambda fit: table(fit, cutoffs=CUTOFFS, p_values=True), "do not go with"),
    ],
)
def test_invalid_calls_are_rejected(call, message):
    data = DATA.assign(incomplete=DATA.limit.where(INDEX != 3), x=INDEX % 11 + 12 * (DATA.D & (INDEX < 35)))
    with pytest.raises(InputError, match=message):
        call(roc("D ~ a + b", data))


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.accuracy({"log(a + 1)": [2, 8]}),
        lambda fit: fit.accuracy(cutoff_column={"log(a + 1)": "limit"}),
        lambda fit: fit.compare(cutoff={"log(a + 1)": 8, "b": 9}),
    ],
)
def test_cutoffs_in_other_units_give_a_warning(call):
    with pytest.warns(rocreg.RocregWarning, match=r"outside the values of log\(a \+ 1\) \(0 to 2.833\)"):
        call(roc("D ~ log(a + 1) + b", DATA))


def test_reference_page_examples_run():
    page = (Path(__file__).parents[3] / "vignettes/reference/cutoffs.md").read_text("utf-8")
    namespace = {"rocreg": rocreg}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, namespace)
    assert len(namespace["journal"].as_frame()) == 3
