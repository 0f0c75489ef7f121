"""The assignment of rows to cross-validation folds."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.engine.points import Points
from rocreg.numerics.arrays import Floats, Ints, compute_linear_score, find_distinct_rows

_MAX_FOLDS = 10
_MAX_REPEATS = 5
_MIN_HELD_OUT_UNITS = 500
_MAX_SHUFFLED_UNITS = 5_000_000


@dataclass(frozen=True)
class Folds:
    """For each repeat and fold, the held-out proportion of each row, whose copies are assigned separately."""

    panel: Panel
    held_out: Floats  # repeats x folds x rows
    duplicate_group: Ints  # equal for identical rows
    counts: Floats  # of each row's copies

    @classmethod
    def assign_folds(cls, panel: Panel, counts: Floats, cluster: Ints | None, seed: int) -> Folds:
        """Assign units round-robin, stratified by status, in a permutation invariant to row order."""
        is_case = np.arange(len(counts)) < panel.case_row_count
        discriminant = compute_linear_score(panel.markers, Points.from_panel(panel).to_markers[:, 0])
        keys: list[Floats | Ints] = [
            panel.stratum,
            is_case.astype(np.intp),
            discriminant,
            panel.weights / counts,
        ]
        duplicate_group = find_distinct_rows(keys, len(counts))[1]
        order = np.argsort(duplicate_group, kind="stable")
        unit_of_row: Ints
        status: Ints  # of each unit: 1 for controls, 2 for cases, 3 for both
        if cluster is None:
            unit_of_row, copies = np.argsort(order), counts[order].astype(np.intp)
            status, stratum = 1 + is_case[order], panel.stratum[order]
        else:
            unit_of_row, status, stratum = _sort_clusters(panel, cluster, duplicate_group, counts)
            copies = np.ones(len(status), dtype=np.intp)
        fold_count = min(_MAX_FOLDS, int(copies[status != 1].sum()), int(copies[status != 2].sum()))
        repeat_count = min(_MAX_REPEATS, ceil(_MIN_HELD_OUT_UNITS / copies.sum()))
        # One shuffle for all data would put the same ranks in the same folds every time, and bias the AUC.
        # Values that differ by rounding alone count once, or the folds would depend on the platform.
        distinct = np.unique((discriminant - discriminant.min()).round(9))
        fingerprint = np.rint(1000 * np.minimum(distinct, 1e9)).sum()
        rng = np.random.default_rng([seed, int(fingerprint)])
        assigned = [_assign_copies(copies, status, stratum, fold_count, rng) for _ in range(repeat_count)]
        return cls(panel, (np.array(assigned) / copies)[:, :, unit_of_row], duplicate_group, counts)

    @property
    def held_out_by_fit(self) -> Floats:
        """`held_out` with one row for each fit."""
        return self.held_out.reshape(-1, self.held_out.shape[2])

    @property
    def fold_count(self) -> int:
        return self.held_out.shape[1]

    def gather_influences(self, influences: Floats) -> Floats:
        """Return each row's mean (n,) of `influences` (fits, n) over the fits that hold it out, centred."""
        panel, influence = self.panel, (self.held_out_by_fit * influences).sum(axis=0) / len(self.held_out)
        sums = np.bincount(self.duplicate_group, panel.weights * influence)
        means = sums / np.bincount(self.duplicate_group, panel.weights)
        return panel.centre_influence(means[self.duplicate_group])


def _sort_clusters(panel: Panel, cluster: Ints, duplicate_group: Ints, counts: Floats) -> tuple[Ints, ...]:
    """Renumber clusters by content; also return their status codes and their strata."""
    order = np.lexsort([np.bincount(cluster, counts * (duplicate_group + 1.0) ** power) for power in (2, 1)])
    cluster = np.argsort(order)[cluster]
    status, strata = np.zeros((2, len(order)), dtype=np.intp)
    np.bitwise_or.at(status, cluster, 1 + (np.arange(len(cluster)) < panel.case_row_count))
    np.maximum.at(strata, cluster, panel.stratum)
    return cluster, status, strata


def _assign_copies(
    copies: Ints, status: Ints, stratum: Ints, fold_count: int, rng: np.random.Generator
) -> Ints:
    """Return the number of copies of each unit in each fold (folds x units)."""
    min_copies = copies // fold_count if copies.sum() > _MAX_SHUFFLED_UNITS else np.zeros_like(copies)
    units = np.repeat(np.arange(len(copies)), copies - min_copies * fold_count)
    block = (3 * stratum + status - 1)[units]
    order = np.lexsort([rng.random(len(units)), block])
    units, block = units[order], block[order]
    sizes = np.bincount(block, minlength=3 * stratum.max() + 3).reshape(-1, 3)
    # A stratum's cases and controls start at the same fold, so that even a matched pair is held out together.
    paired = sizes[:, 2] + sizes[:, :2].min(axis=1)
    first_fold = (np.cumsum(paired) - paired)[:, None] + np.outer(sizes[:, 2], [1, 1, 0])
    fold = (first_fold.ravel()[block] + np.arange(len(units)) - block.searchsorted(block)) % fold_count
    assigned = np.bincount(fold * len(copies) + units, minlength=fold_count * len(copies))
    return min_copies + assigned.reshape(fold_count, -1)
