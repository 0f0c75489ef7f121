"""The optimiser against exhaustive search in integer arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from rocreg.models.maxauc.engine import boxes, maximum, points
from rocreg.models.maxauc.engine.pairs import find_nearest_pairs
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.estimator import CombinationEstimator
from tests.models.maxauc.brute_force import (
    build_panel,
    compute_largest_auc,
    compute_pairwise_auc,
    enumerate_pairs,
    simulate_integer_panel,
)


def fit_panel(panel, **settings):
    combination = CombinationEstimator(**settings).fit(panel)
    return compute_pairwise_auc(panel, panel.compute_score(combination.coefficients)), combination


def reparametrise_panel(panel, rng):
    """Permute rows and columns, and rescale markers and weights; return the panel and the row order."""
    row_count, marker_count = panel.markers.shape
    rows = np.r_[
        rng.permutation(panel.case_row_count),
        panel.case_row_count + rng.permutation(row_count - panel.case_row_count),
    ]
    units = rng.choice([-0.1, 0.1], marker_count) * 10 ** rng.uniform(-6, 6, marker_count)
    markers = ((panel.markers + rng.integers(0, 100, marker_count)) * units)[:, rng.permutation(marker_count)]
    return Panel(markers[rows], panel.case_row_count, 0.37 * panel.weights[rows], panel.stratum[rows]), rows


def simulate_normal_panel(rng, row_count, marker_count, shift=1.2):
    status = np.arange(row_count) < row_count // 2
    return build_panel(
        rng.normal(size=(row_count, marker_count)) + status[:, None] * shift / marker_count**0.5, status
    )


def assert_same_score(first, second):
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("marker_count", "row_count", "panel_count"),
    [(1, 9, 10), (2, 10, 40), (2, 160, 6), (3, 8, 40), (3, 20, 15), (4, 10, 20), (5, 8, 8)],
)
def test_maximum_is_certified_under_reparametrisation(marker_count, row_count, panel_count):
    rng = np.random.default_rng([marker_count, row_count])
    for _ in range(panel_count):
        panel = simulate_integer_panel(rng, marker_count, row_count)
        (variant, rows), expected = reparametrise_panel(panel, rng), compute_largest_auc(panel)
        (auc, fit), (variant_auc, variant_fit) = fit_panel(panel), fit_panel(variant)
        assert [auc, fit.upper_bound, variant_auc, variant_fit.upper_bound] == pytest.approx(
            [expected] * 4, abs=1e-11
        )
        is_paired = variant.opposite_weight > 0  # unpaired rows do not affect the AUC
        assert_same_score(
            panel.compute_score(fit.coefficients)[rows][is_paired],
            variant.compute_score(variant_fit.coefficients)[is_paired],
        )


@pytest.mark.parametrize(("marker_count", "row_count"), [(2, 60), (3, 16)])
def test_rank_bounds_do_not_prune_maximum(marker_count, row_count, monkeypatch):
    monkeypatch.setattr(boxes, "_get_enumeration_limit", lambda _: 40)
    monkeypatch.setattr(boxes, "_BIN_COUNT", 1)
    rng = np.random.default_rng(marker_count)
    for _ in range(15):
        panel = simulate_integer_panel(rng, marker_count, row_count)
        auc, fit = fit_panel(panel)
        assert [auc, fit.upper_bound] == pytest.approx([compute_largest_auc(panel)] * 2, abs=1e-11)


@pytest.mark.parametrize("budget", [1e4, 3e5, 1e6])
def test_upper_bound_is_valid_after_budget_exhaustion(budget, monkeypatch):
    monkeypatch.setattr(maximum, "_PROOF_BUDGET", budget)
    rng, optimality_gaps = np.random.default_rng(int(budget)), []
    for _ in range(6):
        panel = simulate_integer_panel(rng, 4, 12)
        (auc, fit), expected = fit_panel(panel), compute_largest_auc(panel)
        assert auc - 1e-11 <= expected <= fit.upper_bound + 1e-11
        optimality_gaps.append(fit.upper_bound - auc)
    assert max(optimality_gaps) > 1e-3


def test_two_markers_agree_with_a_sweep_over_all_pairs():
    panel = simulate_normal_panel(np.random.default_rng(1), 1200, 2, shift=0.5)
    case, control, _ = enumerate_pairs(panel)
    differences = panel.markers[case] - panel.markers[control]
    angles = np.sort(np.arctan2(*differences.T))
    # A direction's concordant pairs fill a half circle.
    max_concordant = (
        np.r_[angles, angles + 2 * np.pi].searchsorted(angles + np.pi) - np.arange(len(angles))
    ).max()
    auc, fit = fit_panel(panel)
    assert [auc, fit.upper_bound] == pytest.approx([max_concordant / len(case)] * 2, abs=1e-12)


@pytest.mark.parametrize("noise_weight", [0, 1])
def test_binary_marker_with_millions_of_tied_pairs_is_certified(noise_weight):
    rng = np.random.default_rng(2)
    status = np.arange(8000) < 4000
    binary, noise = rng.random(8000) < 0.1 + 0.8 * status, np.rint(2**30 * rng.normal(size=8000)) / 2**30
    panel = build_panel(np.column_stack([binary + noise_weight * noise, noise]), status)
    # The noise can only break the ties, with either sign.
    expected = max(roc_auc_score(status, binary + slope * noise) for slope in (-0.01, 0.01))
    fit = CombinationEstimator().fit(panel)
    assert [panel.compute_auc(fit.coefficients), fit.upper_bound] == pytest.approx([expected] * 2, abs=1e-12)


def test_splitting_line_at_ties_does_not_prune_maximum(monkeypatch):
    monkeypatch.setattr(boxes, "_get_enumeration_limit", lambda _: 5)
    monkeypatch.setattr(boxes, "_MAX_ENUMERATED_PAIRS", 5)
    rng = np.random.default_rng(6)
    for _ in range(40):
        panel = simulate_integer_panel(rng, 2, 80)
        auc, fit = fit_panel(reparametrise_panel(panel, rng)[0])
        assert [auc, fit.upper_bound] == pytest.approx([compute_largest_auc(panel)] * 2, abs=1e-11)


def test_nearest_pairs_are_subsampled_when_ties_exceed_limit():
    grid = np.indices((2, 100)).reshape(2, -1).T
    panel = build_panel(grid, grid[:, 1] % 2)
    distinct = points.Points.from_panel(panel)
    unrotated = replace(distinct, coordinates=panel.markers[np.argsort(distinct.point_of_row)].T)
    assert find_nearest_pairs(unrotated, np.array([1.0, 0]), 200).differences[0].tolist() == [0] * 200


def test_heuristic_search_matches_certified_maximum():
    panel = simulate_normal_panel(np.random.default_rng(3), 200, 4)
    (heuristic_auc, heuristic_fit), (certified_auc, certified_fit) = (
        fit_panel(panel),
        fit_panel(panel, effort=2),
    )
    assert (
        heuristic_fit.upper_bound
        > heuristic_auc
        == certified_auc
        == pytest.approx(certified_fit.upper_bound, abs=1e-12)
    )


@pytest.mark.parametrize("marker_count", [7, 30])
def test_search_is_invariant_and_exceeds_baselines(marker_count):
    rng = np.random.default_rng(marker_count)
    panel = simulate_normal_panel(rng, 150, marker_count)
    panel.markers[:, 0], panel.markers[:, 1] = np.exp(2 * panel.markers[:, 0]), panel.markers[:, 1] > 0
    (auc, fit), (variant, rows) = fit_panel(panel), reparametrise_panel(panel, rng)
    assert_same_score(
        panel.compute_score(fit.coefficients)[rows], variant.compute_score(fit_panel(variant)[1].coefficients)
    )
    assert auc > fit_panel(panel, method="logistic")[0]
    assert auc > max(
        compute_pairwise_auc(panel, sign * marker) for marker in panel.markers.T for sign in (1, -1)
    )


@pytest.mark.parametrize("marker_count", [2, 3, 7])
def test_counts_including_zero_equal_repeated_rows(marker_count):
    rng = np.random.default_rng(marker_count)
    panel, counts = simulate_normal_panel(rng, 70, marker_count), rng.integers(0, 4, 70)
    repeated = build_panel(np.repeat(panel.markers, counts, axis=0), np.repeat(np.arange(70) < 35, counts))
    first, second = (
        CombinationEstimator().fit(sample).coefficients
        for sample in (panel.with_weights(1.0 * counts), repeated)
    )
    np.testing.assert_allclose(first, second, rtol=1e-9)


def test_direction_is_analytic_centre_of_cell():
    # Exactly the directions between (1, 0) and (0, 1) make both pairs concordant, and the data are symmetric.
    coefficients = CombinationEstimator().fit(build_panel([[1, 0], [0, 1], [0, 0]], [1, 1, 0])).coefficients
    assert coefficients[1] / coefficients[0] == pytest.approx(1, abs=1e-6)


def test_marker_beyond_double_precision_is_not_certified():
    rng = np.random.default_rng(4)
    status = np.arange(200) < 100
    p_values = 10.0 ** -np.where(status, rng.uniform(100, 300, 200), rng.uniform(0, 120, 200))
    panel = build_panel(
        np.column_stack([np.r_[p_values[:130], rng.random(70)], rng.normal(size=200)]), status
    )
    auc, fit = fit_panel(panel)
    assert auc >= compute_pairwise_auc(panel, -panel.markers[:, 0])
    assert fit.upper_bound == 1
