"""The latent binormal model, by maximum likelihood.

The marker is a nondecreasing function of a latent value that is normal in controls, and
probit ROC(t | z) = a + b qnorm(t) + beta'z. Several markers have their own cuts and control coefficients, and
their likelihoods are multiplied.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, special

from rocreg.errors import FitError
from rocreg.numerics.arrays import Bools, Floats, Ints, find_distinct_rows
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.linear_algebra import ColumnScaling, compute_row_leverage
from rocreg.numerics.newton import NEWTON_TOLERANCE, REPLICATE_TOLERANCE, SeparationError
from rocreg.numerics.ordinal_likelihood import LatentTerms, OrdinalLikelihood
from rocreg.numerics.row_selection import list_consecutive_slices
from rocreg.placement.methods import CovariateProfile

MAX_CATEGORIES = 10


class DegenerateTableError(FitError):
    """For the marker at `marker_index`, no row of `group` lies strictly inside the other group's range."""

    def __init__(self, marker_index: int, group: str) -> None:
        super().__init__(f"No {group} lies strictly inside the other group's range of the marker.")
        self.marker_index, self.group = marker_index, group


@dataclass(frozen=True)
class RankedMarker:
    """One marker's dense ranks `level` (n,), cases first, and the control model's `profile` of those rows."""

    level: Ints
    case_count: int
    profile: CovariateProfile

    @classmethod
    def from_values(cls, values: Floats, case_count: int, profile: CovariateProfile) -> Self:
        return cls(find_distinct_rows([values], len(values))[1], case_count, profile)

    def tabulate_levels(self, weights: Floats) -> Floats:
        """Return the total of `weights` (n,) at each level, in cases and in controls: (2, levels)."""
        groups, level_count = (slice(self.case_count), slice(self.case_count, None)), self.level.max() + 1
        return np.array([np.bincount(self.level[rows], weights[rows], level_count) for rows in groups])


@dataclass(frozen=True)
class LatentBinormal:
    """The rows are those of each of `markers` in turn. `covariates` and `slopes` have their cases' rows."""

    markers: Sequence[RankedMarker]
    covariates: Floats
    slopes: Floats

    @cached_property
    def marker_rows(self) -> list[slice]:
        return list_consecutive_slices(len(marker.level) for marker in self.markers)

    @cached_property
    def is_case(self) -> Bools:
        return np.concatenate([np.arange(len(marker.level)) < marker.case_count for marker in self.markers])

    @cached_property
    def _scalings(self) -> tuple[ColumnScaling, ColumnScaling]:
        return ColumnScaling.from_matrix(self.slopes), ColumnScaling.from_matrix(self.covariates)

    @cached_property
    def designs(self) -> LatentTerms[Floats]:
        designs = [
            linalg.block_diag(*(marker.profile.location[:, 1:] for marker in self.markers)),
            linalg.block_diag(*(marker.profile.scale[:, 1:] for marker in self.markers)),
        ]
        for scaling, matrix in zip(self._scalings, (self.slopes, self.covariates), strict=True):
            designs.append(np.zeros((len(self.is_case), 1 + matrix.shape[1])))
            designs[-1][self.is_case] = scaling(matrix)
        return LatentTerms(*map(np.asfortranarray, designs))

    @cached_property
    def coefficient_order(self) -> Ints:
        """The indices of a, b - 1, the covariates and the slope terms, among the last parameters."""
        shift = 1 + self.slopes.shape[1]
        return np.r_[shift, 0, shift + 1 + np.arange(self.covariates.shape[1]), 1:shift]

    @cached_property
    def unscaling_matrix(self) -> Floats:
        """Maps the last parameters to the coefficients of the original columns, in `coefficient_order`."""
        return linalg.block_diag(*(each.unscaling_matrix for each in self._scalings))[self.coefficient_order]

    def compute_curve_jacobian(self, covariates: Floats, slopes: Floats) -> Floats:
        """Return the Jacobian (m, 2, p) of each curve's intercept and slope in the coefficients."""
        jacobian, end = np.zeros((len(covariates), 2, len(self.unscaling_matrix))), 2 + covariates.shape[1]
        jacobian[:, :, :2], jacobian[:, 0, 2:end], jacobian[:, 1, end:] = np.eye(2), covariates, slopes
        return jacobian

    def fit(self, weights: Floats, start: StartValues | None = None) -> BinormalFit:
        """Fit the model at the row `weights` (n,); from an earlier fit's `start`, as a replicate.

        There is a cut between each two consecutive levels of positive weight.
        """
        intervals, scores, cut_count = [], [], 0
        for index, (marker, rows) in enumerate(zip(self.markers, self.marker_rows, strict=True)):
            table = marker.tabulate_levels(weights[rows])
            _require_overlap(table, index)
            is_used = table.any(axis=0)
            cumulative = table.sum(axis=0)[is_used].cumsum()
            scores.append(special.ndtri(cumulative[:-1] / cumulative[-1]))
            # -1 stands for the last index, that of plus infinity, until the cuts are counted.
            bounds = np.r_[0, cut_count + np.arange(1, len(cumulative)), -1]
            rank = np.maximum(is_used.cumsum() - 1, 0)[marker.level]
            intervals.append(bounds[np.add(rank, [[0], [1]])])
            cut_count += len(cumulative) - 1
        coefficient_count = sum(design.shape[1] for design in self.designs)
        likelihood = OrdinalLikelihood(
            np.hstack(intervals) % (cut_count + 2),
            self.designs,
            weights / weights.sum(),
            np.zeros((coefficient_count,) * 2),
            start.build_parameters(scores)
            if start
            else np.concatenate([*scores, np.zeros(coefficient_count)]),
        )
        try:
            likelihood = likelihood.find_maximum(REPLICATE_TOLERANCE if start else NEWTON_TOLERANCE)
        except SeparationError as error:
            # The curve's coefficients are finite if only the control model's diverge.
            direction = error.direction[-len(self.unscaling_matrix) :]
            if np.abs(direction).max() < 0.1 * np.abs(error.direction).max():
                raise FitError("The control model's coefficients are infinite.") from None
            raise SeparationError(direction[self.coefficient_order]) from None
        return BinormalFit(self, weights, likelihood, scores)

    def estimate_replicate(self, start: StartValues, weights: Floats) -> Estimate:
        return self.fit(weights, start).estimate


def find_category_ends(table: Floats) -> Ints:
    """Return the last level of each category but the highest, given each group's totals (2, levels).

    A category is a level. More than MAX_CATEGORIES levels are grouped at the quantiles of an equal mixture of
    the two groups.
    """
    if table.shape[1] <= MAX_CATEGORIES:
        return np.arange(table.shape[1] - 1)
    mixture = (table / table.sum(axis=1, keepdims=True)).mean(axis=0).cumsum()
    # The offset decides exact ties of the cumulative weights independently of rounding errors.
    ends = mixture.searchsorted(np.arange(1, MAX_CATEGORIES) / MAX_CATEGORIES - 1e-9)
    return np.unique(np.minimum(ends, table.shape[1] - 2))


def _require_overlap(table: Floats, marker_index: int) -> None:
    """Raise DegenerateTableError if the estimate of b from `table` (2, levels) is zero or infinite."""
    for group, (own, other) in (("case", table), ("control", table[::-1])):
        levels = np.flatnonzero(other)
        if not len(levels) or not own[levels[0] + 1 : levels[-1]].any():
            raise DegenerateTableError(marker_index, group)


@dataclass(frozen=True)
class StartValues:
    """A fit's `parameters`, and each marker's normal `scores` of the proportion of rows below its cuts."""

    parameters: Floats
    scores: list[Floats]

    def build_parameters(self, scores: list[Floats]) -> Floats:
        """Return the parameters for other weights, whose cuts have the normal `scores`."""
        *cuts, coefficients = np.split(self.parameters, np.cumsum(list(map(len, self.scores))))
        # Adding the scores back keeps the cuts increasing beyond the fitted ones.
        return np.concatenate(
            [
                new + np.interp(new, old, fitted - old)
                for new, old, fitted in zip(scores, self.scores, cuts, strict=True)
            ]
            + [coefficients]
        )


@dataclass(frozen=True)
class BinormalFit:
    model: LatentBinormal
    weights: Floats
    likelihood: OrdinalLikelihood
    scores: list[Floats]  # as in `StartValues`

    @property
    def start_values(self) -> StartValues:
        return StartValues(self.likelihood.parameters, self.scores)

    @property
    def log_likelihood(self) -> float:
        return self.likelihood.value * float(self.weights.sum())

    @property
    def estimate(self) -> Estimate:
        """The coefficients: a, b, covariates, then slope terms."""
        transform, parameters = self.model.unscaling_matrix, self.likelihood.parameters
        value = transform @ parameters[-len(transform) :] + (np.arange(len(transform)) == 1)
        padding = (len(parameters) - len(transform), 0), (0, 0)
        return Estimate(value, lambda: self._pull_back(np.pad(transform.T, padding)), self._compute_leverage)

    def _pull_back(self, gradient: Floats) -> Floats:
        """Return the influence (n, k) on statistics with `gradient` (parameters, k)."""
        likelihood = self.likelihood
        return likelihood.project_scores(likelihood.solve_information(gradient / self.weights.sum()))

    def _compute_leverage(self) -> Floats:
        leverages = []
        for marker, rows in zip(self.model.markers, self.model.marker_rows, strict=True):
            case_count, weights = marker.case_count, self.weights[rows]
            leverages += [
                compute_row_leverage(self.model.designs.shift[rows][:case_count], weights[:case_count]),
                compute_row_leverage(marker.profile.location[case_count:], weights[case_count:]),
            ]
        return np.concatenate(leverages)

    def estimate_table_residuals(self, marker_index: int) -> tuple[Estimate, Floats]:
        """Return one marker's observed minus expected totals, and the expected ones.

        Both are (categories * 2,), with each category's cases and then its controls.
        """
        model, rows = self.model, self.model.marker_rows[marker_index]
        table = model.markers[marker_index].tabulate_levels(self.weights[rows])
        first_cut = 1 + sum(map(len, self.scores[:marker_index]))
        cuts = np.r_[0, first_cut + find_category_ends(table), len(self.likelihood.cuts) - 1]
        groups = np.zeros((2, len(self.weights)))
        groups[:, rows] = model.is_case[rows], ~model.is_case[rows]
        weights = groups * self.weights
        below, gradients = zip(
            *(self.likelihood.compute_distribution(cut, weights) for cut in cuts), strict=True
        )
        probabilities = np.diff(below, axis=0)
        residuals = np.diff(self.likelihood.intervals[1] <= cuts[:, None], axis=0) - probabilities

        def compute_influence() -> Floats:
            direct = (residuals[:, None] * groups).reshape(-1, len(self.weights)).T
            return direct - self._pull_back(np.hstack(list(np.diff(gradients, axis=0))))

        return Estimate((residuals @ weights.T).ravel(), compute_influence), (
            probabilities @ weights.T
        ).ravel()
