"""Markers, status, weights and strata, and the AUC of a score on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rocreg.curves.criteria import YOUDEN
from rocreg.errors import FitError
from rocreg.numerics.arrays import Floats, Ints, compute_linear_score
from rocreg.numerics.distribution import EmpiricalDistribution, Ranking
from rocreg.numerics.estimate import Estimate


@dataclass(frozen=True)
class Panel:
    """Markers (rows x columns) with row weights, cases first. Pairs are formed only within a stratum."""

    markers: Floats
    case_row_count: int
    weights: Floats
    stratum: Ints  # 0, 1, ...; all zero without adjustment

    @property
    def cases(self) -> slice:
        return slice(0, self.case_row_count)

    @property
    def controls(self) -> slice:
        return slice(self.case_row_count, None)

    @cached_property
    def stratum_count(self) -> int:
        return int(self.stratum.max()) + 1

    @cached_property
    def totals(self) -> Floats:
        """The weight of the cases (row 0) and of the controls (row 1) in each stratum."""
        groups = (self.cases, self.controls)
        return np.array([np.bincount(self.stratum[g], self.weights[g], self.stratum_count) for g in groups])

    @cached_property
    def opposite_weight(self) -> Floats:
        """For each row, the total weight of the opposite group in its stratum."""
        case_totals, control_totals = self.totals
        return np.r_[control_totals[self.stratum[self.cases]], case_totals[self.stratum[self.controls]]]

    @property
    def pair_weight(self) -> float:
        return float(self.totals[0] @ self.totals[1])

    def with_weights(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def select_paired_rows(self) -> Self:
        """Return the panel of the rows that are in a pair of positive weight."""
        rows = np.flatnonzero(self.weights * self.opposite_weight)
        if len(rows) == len(self.weights):
            return self
        if len(rows) == 0:
            raise FitError("No stratum has both a case and a control with positive weight.")
        stratum = self.stratum[rows]
        if self.stratum_count > 1:
            stratum = np.unique(stratum, return_inverse=True)[1]
        case_row_count = int(rows.searchsorted(self.case_row_count))
        return type(self)(self.markers[rows], case_row_count, self.weights[rows], stratum)

    def compute_score(self, coefficients: Floats) -> Floats:
        """Return the score (n,) of `coefficients` (markers,)."""
        return compute_linear_score(self.markers, coefficients)

    def compute_placement_values(self, score: Floats, rows: slice, reference: slice) -> tuple[Floats, Floats]:
        """Return the proportions of `reference` above, and at or above, each of `rows` in its stratum."""
        ranking = Ranking.from_values(score[reference], self.stratum[reference], self.stratum_count)
        distribution = EmpiricalDistribution(ranking, self.weights[reference])
        return distribution.compute_survival_limits(ranking.locate_values(score[rows], self.stratum[rows]))

    def estimate_concordance(self, score: Floats) -> Estimate:
        """Return the weighted proportion of pairs whose case has the higher `score`; ties count one half."""
        case_concordance = 1 - sum(self.compute_placement_values(score, self.cases, self.controls)) / 2
        case_weights = (self.weights * self.opposite_weight)[self.cases]
        auc = (case_weights * case_concordance).sum() / case_weights.sum()

        def compute_influence() -> Floats:
            control_concordance = sum(self.compute_placement_values(score, self.controls, self.cases)) / 2
            deviations = np.concatenate([case_concordance, control_concordance]) - auc
            return (deviations * self.opposite_weight / self.pair_weight)[:, None]

        return Estimate(np.array([auc]), compute_influence)

    def centre_influence(self, influence: Floats) -> Floats:
        """Return `influence` (n,) with a weighted sum of zero in cases and in controls, as an area's has."""
        sums = [self.weights[group] @ influence[group] for group in (self.cases, self.controls)]
        group_sums = np.repeat(sums, [self.case_row_count, len(influence) - self.case_row_count])
        return influence - group_sums * self.opposite_weight / self.pair_weight

    def compute_auc(self, coefficients: Floats) -> float:
        """Return the empirical AUC of the score of `coefficients` (markers,)."""
        return float(self.estimate_concordance(self.compute_score(coefficients)).value[0])

    def standardise_coefficients(self, coefficients: Floats) -> Floats:
        """Return the unit-length coefficients of the markers in standard deviations."""
        mean = np.average(self.markers, axis=0, weights=self.weights)
        terms = (self.markers - mean) * coefficients
        scaled = np.sign(coefficients) * np.sqrt(np.average(terms**2, axis=0, weights=self.weights))
        return scaled / np.linalg.norm(scaled)

    def find_youden_cutoff(self, score: Floats) -> float:
        """Return the cut-off that maximises Youden's index, midway between two values of `score` (n,)."""
        values, rank = np.unique(-score, return_inverse=True)
        proportions = self.weights * self.opposite_weight / self.pair_weight
        tpr, fpr = (
            np.r_[0, np.bincount(rank[group], proportions[group], len(values)).cumsum()]
            for group in (self.cases, self.controls)
        )
        vertex = max(int(YOUDEN.find_best_vertex(tpr, fpr)), 1)
        return -float(values[vertex - 1 : vertex + 1].mean())
