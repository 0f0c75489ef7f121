"""The false-positive rates that a ROC-GLM is fitted at, and the cases' responses there.

A case's response rises from 0 to 1 along the grid. It is stored as *steps*: the first grid point at which
the case is detected. A tied case is a mixture of several steps.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Bools, Floats, Ints, iterate_blocks
from rocreg.numerics.distribution import PROPORTION_TOLERANCE
from rocreg.numerics.linear_algebra import ColumnScaling, solve_least_squares
from rocreg.numerics.links import compute_normal_density
from rocreg.numerics.quantile_regression import compute_quantile_bandwidth
from rocreg.placement.methods import CovariateProfile, FittedControlModel, PlacementValues
from rocreg.placement.methods.protocol import ProbitControlModel
from rocreg.placement.steps import DetectionSteps, compute_detection_steps

# A rate this near 0 or 1 is an artefact of a control model, and would dominate the baseline.
_MIN_RATE = 1e-6

# Blocks of distinct groups, each with k statistics' derivatives (k, groups, rates).
ByRate = Iterable[tuple[Ints, Floats]]


class Rates(NamedTuple):
    """One row of rates for each group of cases, and a mask of those in the fit."""

    t: Floats
    used: Bools
    group: Ints


@dataclass(frozen=True)
class FixedGrid:
    """The same rates for every case."""

    t: Floats
    split_ties: bool

    def compute_rates(self, control_model: FittedControlModel, case_count: int) -> Rates:
        return Rates(self.t[None], np.ones((1, len(self.t)), dtype=bool), np.zeros(case_count, dtype=np.intp))

    @property
    def rate_count(self) -> int:
        return len(self.t)

    def get_placement_limits(self, placements: PlacementValues) -> tuple[Floats, Floats]:
        return placements.lo if self.split_ties else placements.hi, placements.hi

    def compute_steps(self, placements: PlacementValues, rates: Rates) -> DetectionSteps:
        return compute_detection_steps(*self.get_placement_limits(placements), self.t)

    def compute_windows(self, observation_count: float) -> Floats:
        """Return the window (rates, 2) around each rate over which the variance smooths its step.

        It extends by Hall and Sheather's bandwidth, but at most halfway to the next rate, 0 or 1.
        """
        t, limits = self.t, np.diff(np.r_[0, self.t, 1]) / 2
        width = compute_quantile_bandwidth(special.ndtri(t), observation_count, special.ndtri(0.975) ** 2)
        return np.column_stack([t - np.minimum(limits[:-1], width), t + np.minimum(limits[1:], width)])


@dataclass(frozen=True)
class AttainedGrid(ABC):
    """The rates that each group's controls attain at descending `thresholds`."""

    thresholds: Floats
    profile: CovariateProfile  # of each group
    group: Ints  # of each case
    fpr_range: tuple[float, float]

    @property
    def rate_count(self) -> int:
        return self.thresholds.shape[-1]

    def compute_rates(self, control_model: FittedControlModel, case_count: int) -> Rates:
        t = self._compute_attained_rates(control_model)
        low, high = max(self.fpr_range[0], _MIN_RATE), min(self.fpr_range[1], 1 - _MIN_RATE)
        used = (t > low + PROPORTION_TOLERANCE) & (t < high - PROPORTION_TOLERANCE)
        # A bootstrap replicate can lose a value, and then two thresholds share a rate.
        used[:, 1:] &= t[:, 1:] > t[:, :-1]
        return Rates(t, used, self.group)

    @abstractmethod
    def _compute_attained_rates(self, control_model: FittedControlModel) -> Floats: ...

    @abstractmethod
    def compute_steps(self, placements: PlacementValues, rates: Rates) -> DetectionSteps: ...

    @abstractmethod
    def pull_back(self, control_model: FittedControlModel, by_rate: ByRate) -> Floats:
        """Return the controls' influence (n, k), given the derivatives `by_rate`."""


@dataclass(frozen=True)
class StratifiedGrid(AttainedGrid):
    """Each stratum has a row of thresholds, which may be padded with minus infinity."""

    def _iterate_placements(
        self, control_model: FittedControlModel
    ) -> Iterator[tuple[slice, PlacementValues]]:
        for groups in iterate_blocks(len(self.thresholds), self.rate_count, 1 << 20):
            rows = np.repeat(np.arange(groups.start, groups.stop), self.rate_count)
            yield (
                groups,
                control_model.compute_placement_values(self.thresholds[groups].ravel(), self.profile[rows]),
            )

    def _compute_attained_rates(self, control_model: FittedControlModel) -> Floats:
        blocks = [placements.hi for _, placements in self._iterate_placements(control_model)]
        return np.concatenate(blocks).reshape(-1, self.rate_count)

    def compute_steps(self, placements: PlacementValues, rates: Rates) -> DetectionSteps:
        step = np.empty(len(self.group), dtype=np.intp)
        for rows in iterate_blocks(len(step), self.rate_count):
            step[rows] = (rates.t[self.group[rows]] < placements.hi[rows, None] - PROPORTION_TOLERANCE).sum(
                axis=1
            )
        return DetectionSteps(np.arange(len(step)), step, np.ones(len(step)))

    def pull_back(self, control_model: FittedControlModel, by_rate: ByRate) -> Floats:
        total = None
        for groups, derivatives in by_rate:
            if total is None:
                total = np.zeros((len(derivatives), *self.thresholds.shape))
            total[:, groups] += derivatives
        assert total is not None
        influence = np.zeros(())
        for block, placements in self._iterate_placements(control_model):
            by_hi = total[:, block].reshape(len(total), -1).T
            influence = influence + placements.pull_back(np.zeros_like(by_hi), by_hi)
        return influence


@dataclass(frozen=True)
class OrdinalGrid(AttainedGrid):
    """All groups share the thresholds. With a continuous covariate, each case is a group."""

    case_steps: Ints
    shrinkage: float = 1.0  # of the probits, to undo the control model's overfitting

    def _compute_attained_rates(self, control_model: FittedControlModel) -> Floats:
        probits = cast(ProbitControlModel, control_model).compute_probits(self.thresholds, self.profile)
        return special.ndtr(self.shrinkage * probits)

    def compute_steps(self, placements: PlacementValues, rates: Rates) -> DetectionSteps:
        return DetectionSteps(np.arange(len(self.group)), self.case_steps, np.ones(len(self.group)))

    def compute_control_function(
        self, control_model: FittedControlModel, covariates: Floats, weights: Floats
    ) -> Floats:
        """Return the part (cases, 1) of each case's probit rate that is not linear in its `covariates`.

        Under a flexible control model that part is mostly estimation error, and a noisy regressor flattens
        the curve. As a further covariate it absorbs the error. There is no column if nothing is left.
        """
        all_probits = cast(ProbitControlModel, control_model).compute_probits(self.thresholds, self.profile)
        # Extreme rates carry next to no information. Unless the residuals are orthogonal to the covariates
        # under that of all the thresholds, the curve at a residual of zero describes other cases.
        information = compute_normal_density(all_probits)
        best = (np.bincount(self.group, weights, len(information)) @ information).argmax()
        probits, weights = all_probits[self.group, best, None], weights * information.sum(axis=1)[self.group]
        design = ColumnScaling.from_matrix(covariates)(covariates)
        residuals = probits - design @ solve_least_squares(design, probits[:, 0], weights)[:, None]
        return residuals if np.ptp(residuals) > 1e-6 else residuals[:, :0]

    def pull_back(self, control_model: FittedControlModel, by_rate: ByRate) -> Floats:
        control_model = cast(ProbitControlModel, control_model)

        def chain_rates(groups: Ints, derivatives: Floats) -> tuple[CovariateProfile, Floats]:
            profile = self.profile[groups]
            probits = self.shrinkage * control_model.compute_probits(self.thresholds, profile)
            return profile, derivatives * (self.shrinkage * compute_normal_density(probits))

        return control_model.pull_back_probits(self.thresholds, starmap(chain_rates, by_rate))


Grid = FixedGrid | AttainedGrid
