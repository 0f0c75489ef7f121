"""Regression of each case's complementary placement value on its covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rocreg.numerics.arrays import Floats, sum_by_group
from rocreg.numerics.binary_regression import fit_binary_regression
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.linear_algebra import ColumnScaling, compute_row_leverage
from rocreg.numerics.links import Link
from rocreg.numerics.newton import NEWTON_TOLERANCE, REPLICATE_TOLERANCE
from rocreg.numerics.row_selection import list_consecutive_slices
from rocreg.placement.methods import ControlSample, CovariateProfile, fit_control_model


class PlacedMarker(NamedTuple):
    """One marker's `controls`, and its cases' `values` and `profile`."""

    controls: ControlSample
    values: Floats
    profile: CovariateProfile


@dataclass(frozen=True)
class PlacementRegression:
    """The rows are the cases of each of `markers` in turn, which `covariates` has, and then their controls.

    With `by_pairs`, a case is weighted by its stratum's controls, as in a regression on matched pairs. There
    is then one entry in `markers`.
    """

    link: Link
    markers: Sequence[PlacedMarker]
    covariates: Floats
    by_pairs: bool = False

    @cached_property
    def scaling(self) -> ColumnScaling:
        return ColumnScaling.from_matrix(self.covariates)

    @cached_property
    def design(self) -> Floats:
        return self.scaling(self.covariates)

    def fit(self, weights: Floats, start: Floats | None = None) -> Estimate:
        """Return the coefficients at the row `weights` (n,); from an earlier fit `start`, as a replicate."""
        case_weights, control_weights = np.split(weights, [len(self.covariates)])
        markers, unscaling = self.markers, self.scaling.unscaling_matrix
        control_rows = list_consecutive_slices(len(each.controls.marker) for each in markers)
        control_models = [
            fit_control_model(each.controls, control_weights[rows])
            for each, rows in zip(markers, control_rows, strict=True)
        ]
        placements = [
            model.compute_placement_values(each.values, each.profile)
            for each, model in zip(markers, control_models, strict=True)
        ]
        stratum, control_stratum = markers[0].profile.stratum, markers[0].controls.profile.stratum
        partners = np.bincount(control_stratum, control_weights)[stratum] if self.by_pairs else 1.0
        scaled = None if start is None else np.linalg.solve(unscaling, start)
        tolerance = NEWTON_TOLERANCE if start is None else REPLICATE_TOLERANCE
        response = 1 - np.concatenate([each.midpoints for each in placements])
        regression_weights = case_weights * partners
        fit = fit_binary_regression(self.design, response, regression_weights, self.link, scaled, tolerance)

        def compute_influence() -> Floats:
            case_influence, by_placement = fit.compute_influence(), fit.compute_response_influence() / -2
            case_rows = list_consecutive_slices(len(each.values) for each in markers)
            control_influences = [
                each.pull_back(by_placement[rows], by_placement[rows])
                for each, rows in zip(placements, case_rows, strict=True)
            ]
            if self.by_pairs:
                stratum_count = markers[0].controls.stratum_count
                sums = sum_by_group(stratum, case_influence * case_weights[:, None], stratum_count)
                control_influences[0] += sums[control_stratum]
            controls = (unscaling @ influence.T for influence in control_influences)
            return np.hstack([(unscaling @ case_influence.T) * partners, *controls]).T

        def compute_leverage() -> Floats:
            case_leverage = compute_row_leverage(self.design, regression_weights) * partners
            return np.concatenate([case_leverage, *(model.compute_leverage() for model in control_models)])

        return Estimate(unscaling @ fit.coefficients, compute_influence, compute_leverage)
