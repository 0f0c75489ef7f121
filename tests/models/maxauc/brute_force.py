"""Brute-force reference implementations for the maximum AUC, in integer arithmetic."""

from itertools import combinations

import numpy as np

from rocreg.models.maxauc.engine.panel import Panel


def build_panel(markers, status, weights=None, stratum=None):
    status = np.asarray(status, dtype=bool)
    order = np.argsort(~status, kind="stable")
    weights = np.ones(len(status)) if weights is None else np.asarray(weights, dtype=float)
    stratum = np.zeros(len(status), dtype=int) if stratum is None else np.asarray(stratum)
    return Panel(np.asarray(markers, dtype=float)[order], int(status.sum()), weights[order], stratum[order])


def enumerate_pairs(panel):
    case, control = np.nonzero(panel.stratum[panel.cases, None] == panel.stratum[panel.controls])
    control += panel.case_row_count
    return case, control, panel.weights[case] * panel.weights[control]


def compute_pairwise_auc(panel, score):
    case, control, weights = enumerate_pairs(panel)
    return np.average((np.sign(score[case] - score[control]) + 1) / 2, weights=weights)


def compute_largest_auc(panel):
    """Return the maximum over all directions, for markers that are small integers."""
    case, control, weights = enumerate_pairs(panel)
    differences = (panel.markers[case] - panel.markers[control]).astype(np.int64)
    is_tied = ~differences.any(axis=1)
    return (
        compute_max_concordant_weight(differences[~is_tied], weights[~is_tied]) + weights[is_tied].sum() / 2
    ) / weights.sum()


def compute_max_concordant_weight(differences, weights):
    """Every cell touches a ray where planes intersect: enumerate the rays, and recurse on their ties."""
    columns = []
    for column in range(differences.shape[1] if len(weights) else 0):
        if np.linalg.matrix_rank(differences[:, [*columns, column]]) > len(columns):
            columns.append(column)
    differences, rank = differences[:, columns], len(columns)
    if rank <= 1:
        return max(weights[differences.ravel() > 0].sum(), weights[differences.ravel() < 0].sum())
    planes = np.unique(differences, axis=0)
    subsets = planes[np.array(list(combinations(range(len(planes)), rank - 1)))]
    minors = [(-1) ** k * np.linalg.det(np.delete(subsets, k, axis=2)) for k in range(rank)]
    rays = np.rint(np.column_stack(minors)).astype(np.int64)
    rays = rays[rays.any(axis=1)]
    rays //= np.gcd.reduce(rays, axis=1)[:, None]
    margins = np.unique(np.vstack([rays, -rays]), axis=0) @ differences.T
    concordant, upper_bound, best = (margins > 0) @ weights, (margins >= 0) @ weights, 0
    for ray in np.argsort(-upper_bound):
        if upper_bound[ray] > best:
            is_tied = margins[ray] == 0
            best = max(
                best, concordant[ray] + compute_max_concordant_weight(differences[is_tied], weights[is_tied])
            )
    return best


def simulate_integer_panel(rng, marker_count, row_count):
    """Return integer markers with few or many levels, randomly collinear, weighted or stratified."""
    status = np.arange(row_count) < rng.integers(2, row_count - 1)
    levels = rng.choice([2, 3, 5, 40], marker_count)
    markers = rng.integers(0, levels, (row_count, marker_count)) + status[:, None] * rng.integers(
        0, 2, marker_count
    )
    markers[:2] = [[0], [1]]
    if marker_count > 2 and rng.random() < 0.15:
        markers[:, -1] = markers[:, 0] - 2 * markers[:, 1]
    weights = [None, rng.integers(1, 5, row_count), rng.uniform(0.2, 3, row_count)][rng.integers(3)]
    stratum = rng.integers(0, 2, row_count) * (rng.random() < 0.3)
    stratum[[0, 1, -1]] = 0
    return build_panel(markers, status, weights, stratum)
