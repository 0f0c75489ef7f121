"""Placements among the controls who have the same covariate values."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rocreg.errors import FitError
from rocreg.numerics.arrays import Floats
from rocreg.numerics.distribution import EmpiricalDistribution
from rocreg.placement.methods.protocol import (
    AttainedRates,
    ControlSample,
    CovariateProfile,
    FittedControlModel,
    PlacementMethod,
    PlacementValues,
)


@dataclass(frozen=True)
class StratifiedControlModel(FittedControlModel):
    controls: ControlSample
    distribution: EmpiricalDistribution

    def compute_placement_values(self, marker: Floats, profile: CovariateProfile) -> PlacementValues:
        self._require_controls(profile)
        position = self.distribution.ranking.locate_values(marker, profile.stratum)
        lo, hi = self.distribution.compute_survival_limits(position)
        return PlacementValues(lo, hi, partial(self.distribution.pull_back, position))

    def compute_threshold(self, fpr: Floats, profile: CovariateProfile) -> Floats:
        self._require_controls(profile)
        thresholds = np.empty(len(fpr))
        for stratum in np.unique(profile.stratum).tolist():
            rows = profile.stratum == stratum
            thresholds[rows] = self.distribution.compute_upper_quantile(fpr[rows], stratum)
        return thresholds

    def compute_leverage(self) -> Floats:
        return 1 / self.distribution.stratum_totals[self.controls.profile.stratum]

    def _require_controls(self, profile: CovariateProfile) -> None:
        is_empty = self.distribution.stratum_totals == 0
        if is_empty.any() and is_empty[profile.stratum].any():
            raise FitError("A stratum has no controls.")


def fit_stratified(controls: ControlSample, weights: Floats) -> StratifiedControlModel:
    return StratifiedControlModel(controls, EmpiricalDistribution(controls.ranking, weights))


STRATIFIED = PlacementMethod(
    name="stratified",
    description="among all controls",
    fit=fit_stratified,
    attained_rates=AttainedRates.BY_STRATUM,
    is_regression=False,
    has_scale_model=False,
    keeps_ties=True,
    is_rank_invariant=True,
)
