"""Properties of every curve, standard error and maximum, tested through the public functions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, reject
from hypothesis import strategies as st

import rocreg
from tests.models.maxauc.brute_force import build_panel, compute_largest_auc
from tests.properties.analyses import (
    FUNCTIONS,
    MODELS,
    PROFILES,
    Analysis,
    build_analysis_strategy,
    build_seeded_settings,
    simulate_study,
)

pytestmark = pytest.mark.filterwarnings("ignore::rocreg.RocregWarning")
RATES = np.linspace(0, 1, 201)


@pytest.mark.parametrize("function", [name for name in FUNCTIONS if name != "aucreg"])
@build_seeded_settings(8)
@given(st.data())
def test_curves_are_monotone_bounded_and_consistent_with_areas(function, data):
    analysis = data.draw(build_analysis_strategy(function))
    at = analysis.get_at_keyword("roc")
    try:
        fit = analysis.fit()
        curves, inverses = fit.roc(RATES, **at), fit.roc(tpr=RATES, **at)
    except rocreg.RocregError:
        reject()
    for table in (curves, inverses):
        bounds = np.column_stack([np.zeros(len(table)), table.conf_low, table.estimate, table.conf_high])
        assert (np.diff(bounds, append=1) >= -1e-12).all()
        assert (np.diff(table.estimate.to_numpy().reshape(-1, len(RATES))) >= -1e-12).all()
    # An increasing curve's area lies between its lower and upper Riemann sums.
    tpr = curves.estimate.to_numpy().reshape(-1, len(RATES))
    full_area, left_area, right_area = (
        fit.pauc(fpr_range, **at).estimate.to_numpy() for fpr_range in [(0, 1), (0, 0.3), (0.3, 1)]
    )
    assert (tpr[:, :-1].mean(axis=1) - 1e-6 <= full_area).all()
    assert (full_area <= tpr[:, 1:].mean(axis=1) + 1e-6).all()
    has_kinks = analysis.model.keywords.get("baseline") == "free"  # so quadrature is less accurate
    np.testing.assert_allclose(left_area + right_area, full_area, atol=1e-4 if has_kinks else 1e-5)
    # maxauc's auc() is validated, whereas its curve is that of the score on the fitted rows.
    evaluated = fit.evaluate(analysis.data) if function == "maxauc" else fit
    np.testing.assert_allclose(full_area, evaluated.auc(**at).estimate, atol=1e-5)


def is_smooth(model):
    """Whether the estimate is differentiable in the weights; a step in a placement value is not."""
    keywords = model.keywords
    return {
        "roc": keywords.get("placement") == "stratified" or "adjust" not in keywords,
        "rocglm": False,
        "aucreg": bool(keywords),
        "inducedroc": keywords.get("errors") == "normal" or "transform" in keywords,
        "correctedroc": True,
        "maxauc": keywords.get("method") == "logistic",
    }[model.function]


@pytest.mark.parametrize("model", list(filter(is_smooth, MODELS)), ids=lambda model: model.function)
@build_seeded_settings(2)
@given(st.integers(0, 10_000))
def test_survey_standard_errors_match_finite_differences(model, seed):
    cluster_count, step = 6, 1e-3
    data = simulate_study(seed, 70, 90).assign(id=lambda d: d.id % cluster_count, area=0)
    design = {"weights": "w", "cluster": "id", "survey_strata": "area"}
    analysis = Analysis(model, (seed, 70, 90), design, data, PROFILES)

    def compute_table(cluster=None, perturbation=0.0):
        fit = replace(analysis, data=data.assign(w=data.w * (1 + perturbation * (data.id == cluster)))).fit()
        return fit.tidy() if model.function == "maxauc" else fit.auc(**analysis.get_at_keyword("auc"))

    derivatives = [
        (compute_table(k, step).estimate - compute_table(k, -step).estimate) / (2 * step)
        for k in range(cluster_count)
    ]
    expected = np.sqrt(cluster_count * np.var(derivatives, axis=0, ddof=1))
    np.testing.assert_allclose(compute_table().std_error, expected, rtol=2e-3, atol=1e-9)


SUBJECTS = st.lists(st.tuples(*[st.integers(0, 4)] * 3, st.integers(1, 3)), min_size=4, max_size=7)


@build_seeded_settings(40)
@given(SUBJECTS, SUBJECTS, st.sampled_from([["a", "b"], ["a", "b", "c"]]))
def test_maxauc_reaches_the_maximum_of_exhaustive_search(cases, controls, markers):
    data = pd.DataFrame(cases + controls, columns=["a", "b", "c", "n"])
    data["D"] = data.index < len(cases)
    assume(np.linalg.matrix_rank(data[markers] - data[markers].mean()) == len(markers))
    fit = rocreg.maxauc("D ~ " + " + ".join(markers), data, freq="n")
    max_auc = compute_largest_auc(build_panel(data[markers], data.D, data.n))
    assert fit.certified
    assert fit.apparent_auc == pytest.approx(max_auc, abs=1e-12)
    assert fit.evaluate(data, freq="n").auc().estimate.item() == pytest.approx(max_auc, abs=1e-12)
