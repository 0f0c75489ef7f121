"""The covariate-adjusted curve (Janes and Pepe 2009), from covariate-specific placement values."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from rocreg.curves.empirical.curve import EmpiricalCurve
from rocreg.errors import FitError
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import PROPORTION_TOLERANCE
from rocreg.numerics.linear_algebra import find_collinear_columns
from rocreg.placement.methods import ControlSample, CovariateProfile, FittedControlModel, fit_control_model
from rocreg.placement.thresholds import KNOT_OFFSET_FACTOR

_MIN_RAMP_WIDTH = 1e-9


@dataclass(frozen=True)
class AdjustedSource:
    controls: ControlSample
    marker: Floats  # of the cases
    profile: CovariateProfile

    @property
    def case_row_count(self) -> int:
        return len(self.marker)

    def build_curve(self, weights: Floats) -> AdjustedCurve:
        return AdjustedCurve(self, weights)

    def select_rows(self, cases: Ints, controls: Ints) -> Self:
        """Return the same model on the rows with the within-group indices `cases` and `controls`."""
        full = self.controls
        profiles = full.profile[controls], self.profile[cases]
        # A level may have no rows left.
        location, scale = (
            np.delete(matrix, list(find_collinear_columns(matrix.T @ matrix)), axis=1)
            for matrix in (
                np.vstack([each.location for each in profiles]),
                np.vstack([each.scale for each in profiles]),
            )
        )
        joined = CovariateProfile(location, scale, np.concatenate([each.stratum for each in profiles]))
        profile, case_profile = joined[: len(controls)], joined[len(controls) :]
        subset = replace(full, marker=full.marker[controls], profile=profile, counts=full.counts[controls])
        return type(self)(subset, self.marker[cases], case_profile)


class AdjustedCurve(EmpiricalCurve):
    """Its atoms are the cases."""

    def __init__(self, source: AdjustedSource, weights: Floats) -> None:
        case_count = source.case_row_count
        self._source, self._total = source, weights[:case_count].sum()
        if not (self._total > 0 and weights[case_count:].any()):
            raise FitError("A curve needs both cases and controls.")
        self.control_model = fit_control_model(source.controls, weights[case_count:])
        self._placements = self.control_model.compute_placement_values(source.marker, source.profile)
        self.lo, self.hi, self.mass = (
            self._placements.lo,
            self._placements.hi,
            weights[:case_count] / self._total,
        )
        self.leverage = partial(_compute_leverage, self.control_model, case_count, self._total)

    @cached_property
    def vertices(self) -> tuple[Floats, Floats]:
        width = self.hi - self.lo
        ramps = np.flatnonzero(width > _MIN_RAMP_WIDTH)
        knots, knot = np.unique(np.r_[self.lo, self.hi[ramps], 0, 1].clip(0, 1), return_inverse=True)
        starts, ends, slopes = knot[: len(width)], knot[len(width) : -2], self.mass[ramps] / width[ramps]
        slope_changes = np.bincount(starts[ramps], slopes, len(knots)) - np.bincount(ends, slopes, len(knots))
        # The curve rises to each knot along the ramps, then jumps by the untied cases there.
        rises = np.r_[0, np.maximum(slope_changes.cumsum()[:-1], 0) * np.diff(knots)]
        jumps = np.bincount(starts, self.mass * (width <= _MIN_RAMP_WIDTH), len(knots))
        tpr = np.column_stack([rises, jumps]).cumsum()
        return np.repeat(knots, 2), tpr / tpr[-1]

    def compute_case_influence(self, values: Floats) -> Floats:
        return (values - self.mass @ values) / self._total

    def compute_control_influence(self, lo_gradient: Floats, hi_gradient: Floats) -> Floats:
        return self._placements.pull_back(lo_gradient[:, None], hi_gradient[:, None])[:, 0]

    def compute_rate_influence(self, fpr: float, window: tuple[float, float]) -> Floats:
        influence: Floats = np.zeros(len(self._source.controls.marker))
        if not PROPORTION_TOLERANCE < fpr < 1 - PROPORTION_TOLERANCE:
            return influence
        before = self.compute_positive_proportions(window[0] - 2 * PROPORTION_TOLERANCE)
        after = self.compute_positive_proportions(window[1])
        window_mass = self.mass * (after - before)
        weights = window_mass / window_mass.sum() if window_mass.any() else self.mass
        # A tied block moves with its two ends; any other case represents the threshold at its covariates.
        is_tied = self.hi - self.lo > (window[1] - window[0]) / 2
        if (tied_weights := weights * is_tied).any():
            middle = (before + after) / 2
            influence += self.compute_control_influence(tied_weights * (1 - middle), tied_weights * middle)
        if len(rows := np.flatnonzero(weights * ~is_tied)):
            profile, half = self._source.profile[rows], weights[rows, None] / 2
            model, rates = self.control_model, np.full(len(rows), fpr * KNOT_OFFSET_FACTOR)
            placements = model.compute_placement_values(model.compute_threshold(rates, profile), profile)
            influence += placements.pull_back(half, half)[:, 0]
        return influence

    def correct_continuity(self) -> EmpiricalCurve:
        """Return the curve with each untied placement spread over half a control's weight on each side.

        A stratum's curve is a step function, and round rates fall on the upper corners of its steps. Only the
        values of the returned curve are valid, not its influences.
        """
        controls = self._source.controls
        sizes = np.bincount(controls.profile.stratum, controls.counts, controls.stratum_count)
        half = np.where(self.hi > self.lo, 0, 0.5 / sizes[self._source.profile.stratum])
        corrected = copy(self)
        corrected.lo, corrected.hi = (self.lo - half).clip(0, 1), (self.hi + half).clip(0, 1)
        vars(corrected).pop("vertices", None)
        return corrected


def _compute_leverage(model: FittedControlModel, case_count: int, case_total: float) -> Floats:
    return np.r_[np.full(case_count, 1 / case_total), model.compute_leverage()]
