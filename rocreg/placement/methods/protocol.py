"""The interface of placement methods, and the arrays that they take and return."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from operator import getitem
from typing import Protocol, Self

import numpy as np

from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.distribution import EmpiricalDistribution, Ranking
from rocreg.numerics.lazy_matrix import Matrix, select_rows
from rocreg.numerics.normal_scores import NormalScores


@dataclass(frozen=True)
class CovariateProfile:
    """Scaled designs `location` (m, p) and `scale` (m, q), intercept first, and `stratum` indices (m,).

    A method that processes rows in blocks reads `lazy_location` and `lazy_scale`, which may not be stored.
    """

    lazy_location: Matrix
    lazy_scale: Matrix
    stratum: Ints
    _view_of: tuple[CovariateProfile, slice] | None = None

    @classmethod
    def from_arrays(
        cls,
        row_count: int,
        location: Matrix | None = None,
        scale: Matrix | None = None,
        stratum: Ints | None = None,
    ) -> Self:
        """Return the profile of `row_count` rows; an omitted array is constant."""
        ones = np.ones((row_count, 1))
        return cls(
            ones if location is None else location,
            ones if scale is None else scale,
            np.zeros(row_count, dtype=np.int8) if stratum is None else stratum,
        )

    @cached_property
    def location(self) -> Floats:
        return self.lazy_location[:]

    @cached_property
    def scale(self) -> Floats:
        return self.lazy_scale[:]

    def __len__(self) -> int:
        return len(self.stratum)

    def __getitem__(self, rows: slice | Ints) -> Self:
        if not isinstance(rows, slice):
            return type(self)(self.location[rows], self.scale[rows], self.stratum[rows])
        location, scale = select_rows(self.lazy_location, rows), select_rows(self.lazy_scale, rows)
        return type(self)(location, scale, self.stratum[rows], (self, rows))

    def __reduce__(self) -> tuple[Callable[..., CovariateProfile], tuple[object, ...]]:
        """A slice unpickles as a view again, since BLAS rounds differently on another memory layout."""
        if self._view_of:
            return getitem, self._view_of
        return CovariateProfile, (self.lazy_location, self.lazy_scale, self.stratum)


@dataclass(frozen=True)
class ControlSample:
    """The controls' arrays, and the placement method to fit to them."""

    method: str  # a key of PLACEMENT_METHODS
    marker: Floats  # higher means disease
    profile: CovariateProfile
    counts: Floats  # row frequencies
    stratum_count: int = 1
    normal_scores: NormalScores | None = None  # of all analysed rows, if the method `uses_normal_scores`

    @cached_property
    def score_index(self) -> Ints:
        assert self.normal_scores is not None
        return self.normal_scores.find_index(self.marker)

    @cached_property
    def observation_count(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.from_values(self.marker, self.profile.stratum, self.stratum_count)


# Maps a slice of the values to the derivatives `by_lo` and `by_hi` of those rows.
type DerivativeFunction = Callable[[slice], tuple[Floats, Floats]]


@dataclass(frozen=True)
class BlockPullback:
    """A `PlacementValues.pull_back` that needs only a block of the derivatives at a time."""

    build_influence: Callable[[DerivativeFunction], Matrix]

    def __call__(self, by_lo: Floats, by_hi: Floats) -> Floats:
        return self.build_influence(lambda rows: (by_lo[rows], by_hi[rows]))[:]


@dataclass(frozen=True)
class PlacementValues:
    """For each value, the proportion of its reference controls strictly above it, and at or above it.

    `pull_back(by_lo, by_hi)` takes the m x k derivatives of k statistics with respect to `lo` and `hi`, and
    returns every control's influence on those statistics, through every stage of the control model.
    """

    lo: Floats
    hi: Floats
    pull_back: Callable[[Floats, Floats], Floats]

    @property
    def midpoints(self) -> Floats:
        return (self.lo + self.hi) / 2

    def build_influence(self, compute_derivatives: DerivativeFunction) -> Matrix:
        """Return the matrix (n, k) of `pull_back`, lazily if the method allows, for `compute_derivatives`."""
        if isinstance(self.pull_back, BlockPullback):
            return self.pull_back.build_influence(compute_derivatives)
        return self.pull_back(*compute_derivatives(slice(0, len(self.lo))))


class FittedControlModel(Protocol):
    """A fitted control model. Subclasses implement the first three methods and may override the others."""

    def compute_placement_values(self, marker: Floats, profile: CovariateProfile) -> PlacementValues:
        """Return the placement values of `marker` (m,) at the covariates in `profile` (m rows)."""

    def compute_threshold(self, fpr: Floats, profile: CovariateProfile) -> Floats:
        """Return the marker value (m,) at each row's `fpr` (m,), as a continuous function of `fpr`."""

    def compute_leverage(self) -> Floats:
        """Return each control's leverage (n,) per unit of weight."""

    def compute_influence_features(self, profile: CovariateProfile) -> Floats | None:
        """Return features (m, j) of `profile` in which the influence on a fixed rate is linear, or None."""
        return None

    def smooth_threshold_limits(
        self, limits: Floats, limit_rates: Floats, threshold: Floats, fpr: Floats, profile: CovariateProfile
    ) -> Floats:
        """Return less noisy `limits` (2, m), the thresholds at `limit_rates` (2, m), where that is needed.

        They surround `threshold` (m,), the threshold at `fpr` (m,).
        """
        return limits


class ResidualControlModel(FittedControlModel, Protocol):
    """The fitted model of a method with `AttainedRates.SHARED`."""

    @property
    def distribution(self) -> EmpiricalDistribution:
        """The distribution of the controls' standardised residuals."""


class ProbitControlModel(FittedControlModel, Protocol):
    """The fitted model of a method with `AttainedRates.BY_PROFILE`."""

    def compute_probits(self, thresholds: Floats, profile: CovariateProfile) -> Floats:
        """Return the probit (m, j) of each row's proportion of controls at or above `thresholds` (j,)."""

    def pull_back_probits(
        self, thresholds: Floats, blocks: Iterable[tuple[CovariateProfile, Floats]]
    ) -> Floats:
        """Return the controls' influence (n, k), given `blocks` of rows and derivatives (k, rows, j)."""


class AttainedRates(Enum):
    """The false-positive rates that a placement method's controls attain."""

    CONTINUOUS = auto()  # every rate
    SHARED = auto()  # those of one distribution of residuals, for all covariate values
    BY_STRATUM = auto()  # those of each stratum's marker values
    BY_PROFILE = auto()  # those that the model predicts at the controls' marker values


@dataclass(frozen=True, kw_only=True)
class PlacementMethod:
    """A value of `placement=`, with every property on which other modules depend."""

    name: str
    description: str  # completes "The placement value was found ..."
    fit: Callable[[ControlSample, Floats], FittedControlModel]
    attained_rates: AttainedRates
    is_regression: bool = True  # otherwise it takes strata and assumes nothing
    has_scale_model: bool = True
    keeps_ties: bool = False  # covariates do not break the marker's ties
    is_rank_invariant: bool = False  # otherwise the fit does arithmetic in the marker's units
    uses_normal_scores: bool = False
    has_parametric_errors: bool = False  # otherwise a threshold is a quantile of the controls
