"""The accuracy of the folds' scores on their held-out rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rocreg.curves.empirical.adjusted import AdjustedCurve, AdjustedSource
from rocreg.curves.empirical.curve import EmpiricalCurve
from rocreg.curves.empirical.measures import MeanSpecificity, NormalizedPauc
from rocreg.curves.empirical.pooled import PooledSource
from rocreg.errors import FitError
from rocreg.models.maxauc.engine.folds import Folds
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.numerics.arrays import Floats
from rocreg.placement.methods import ControlSample, CovariateProfile

type AreaMeasure = NormalizedPauc | MeanSpecificity

_PLACEMENT_DECIMALS = 11
_SIZES = (np.inf, np.inf)  # a measure takes the group sizes, but areas do not depend on them


@dataclass(frozen=True)
class HeldOutArea:
    """A validated area (1,), and each row's influence (fits, n) on the area of each fold's score."""

    value: Floats
    influences: Floats
    pair_residuals: Floats  # (n,), the further influence that comes from pairing rows only within a fold

    def __sub__(self, other: Self) -> Self:
        residuals = self.pair_residuals - other.pair_residuals
        return type(self)(self.value - other.value, self.influences - other.influences, residuals)


@dataclass(frozen=True)
class HeldOutScores:
    """The `coefficients` (fits, markers) of `panel`, each fitted without one of `folds`."""

    folds: Folds
    panel: Panel
    coefficients: Floats

    @cached_property
    def auc(self) -> HeldOutArea:
        """The proportion of concordant pairs among those that are held out together."""
        panel, held_out_by_fit = self.panel, self.folds.held_out_by_fit
        aucs, pair_weights = np.zeros((2, len(held_out_by_fit)))
        influences, within_fold, expected = np.zeros((3, *held_out_by_fit.shape))
        for index, score in enumerate(map(panel.compute_score, self.coefficients)):
            influences[index] = panel.estimate_concordance(score).influence()[:, 0]
            fold = panel.with_weights(panel.weights * held_out_by_fit[index])
            if len(rows := np.flatnonzero(fold.weights * fold.opposite_weight)):
                fold = fold.select_paired_rows()
                auc = fold.estimate_concordance(score[rows])
                aucs[index], pair_weights[index] = auc.value[0], fold.pair_weight
                within_fold[index, rows] = fold.pair_weight * auc.influence()[:, 0]
                expected[index, rows] = fold.centre_influence(influences[index, rows])
        if not pair_weights.any():
            raise FitError(
                "No fold has both a case and a control of one stratum, so the validated AUC is undefined."
            )
        within_fold *= len(self.folds.held_out) / pair_weights.sum()
        value = np.average(aucs, weights=pair_weights, keepdims=True)
        return HeldOutArea(value, influences, self.folds.gather_influences(within_fold - expected))

    @cached_property
    def curve(self) -> EmpiricalCurve:
        """The curve of all held-out rows, each scored by its placement value under its own fold's score.

        Placement values give the folds one scale, on which a fixed score keeps its ties and its curve.
        """
        panel, all_rows = self.panel, slice(None)
        rows, fits = np.nonzero(self.folds.held_out_by_fit.T * panel.opposite_weight[:, None])
        placements = np.empty(len(rows))
        for index, score in enumerate(map(panel.compute_score, self.coefficients)):
            is_in_fit = fits == index
            lo, hi = panel.compute_placement_values(score, all_rows, panel.controls)
            placements[is_in_fit] = (lo + hi)[rows[is_in_fit]] / 2
        proportions = self.folds.held_out_by_fit[fits, rows] / len(self.folds.held_out)
        case_row_count = int(rows.searchsorted(panel.case_row_count))
        # Each score sums the weights in its own order, and the rounding errors must not break ties.
        scores = -placements.round(_PLACEMENT_DECIMALS)[:, None]
        stacked = Panel(scores, case_row_count, panel.weights[rows] * proportions, panel.stratum[rows])
        return _build_curve(stacked, scores[:, 0], self.folds.counts[rows] * proportions)

    def estimate_area(self, measure: AreaMeasure) -> HeldOutArea:
        """Return `measure` of `curve`."""
        paired, is_paired = self.panel.select_paired_rows(), self.panel.opposite_weight > 0
        influences = np.zeros_like(self.folds.held_out_by_fit)
        influences[:, is_paired] = [
            measure(_build_curve(paired, score, self.folds.counts[is_paired]), _SIZES).influence()[:, 0]
            for score in map(paired.compute_score, self.coefficients)
        ]
        return HeldOutArea(measure(self.curve, _SIZES).value, influences, np.zeros(len(is_paired)))

    def compute_corrected_area(self, measure: AreaMeasure) -> Floats | None:
        """Return `measure` (1,) corrected for the steps of strata's curves, or None if they cause no bias."""
        if not isinstance(self.curve, AdjustedCurve) or measure.high - measure.low == 1:
            return None
        return measure(self.curve.correct_continuity(), _SIZES).value


def _build_curve(panel: Panel, score: Floats, counts: Floats) -> EmpiricalCurve:
    """Return the curve of `score` (n,) with frequencies `counts` (n,), placing cases within their strata."""
    if panel.stratum_count == 1:
        return PooledSource.from_marker(score, panel.case_row_count).build_curve(panel.weights)
    profile, rows = CovariateProfile.from_arrays(len(score), stratum=panel.stratum), panel.controls
    controls = ControlSample("stratified", score[rows], profile[rows], counts[rows], panel.stratum_count)
    return AdjustedSource(controls, score[panel.cases], profile[panel.cases]).build_curve(panel.weights)
