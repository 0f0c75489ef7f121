"""Estimates with their covariance, from influence functions or the bootstrap."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Floats, Ints, iterate_blocks
from rocreg.numerics.lazy_matrix import Matrix, scale_rows

# Above _MAX_UNITS, only the most influential units keep their rows; the rest are compressed to k rows.
_MAX_UNITS = 5000
_MAX_RETAINED_UNITS = 1000
_MAX_COMPRESSED_ESTIMATES = 200
MAX_DF = 1e12  # substitutes for infinity in the t distribution's functions


class JointTest(NamedTuple):
    """A Wald test, as an F statistic."""

    statistic: float
    df: int
    df_denominator: float
    p_value: float


@dataclass(frozen=True)
class EstimateWithCovariance:
    """Estimates `value` (k,) whose covariance is the cross-product of `deviations`.

    The rows of `deviations` are independent units' influences, or scaled bootstrap replicates. They give each
    derived quantity its own Satterthwaite degrees of freedom.
    """

    value: Floats
    deviations: Floats
    fourth_moment_weights: Floats  # of each row of `deviations`; zero unless it is a single unit
    unit_count: float
    max_df: float
    jacobian: Floats | None = None  # from the columns of `deviations` to `value`; None is the identity
    failure_count: int = 0  # bootstrap replicates that could not be fitted

    @classmethod
    def from_units(cls, value: Floats, deviations: Matrix, counts: Floats, max_df: float) -> Self:
        """Build from `value` (k,) and the `deviations` (units, k) of units with frequencies `counts`."""
        unit_count, estimate_count = counts.sum(), len(value)
        if unit_count > len(counts):
            deviations = scale_rows(deviations, np.sqrt(counts))
        if unit_count <= _MAX_UNITS or estimate_count > _MAX_COMPRESSED_ESTIMATES:
            return cls(value, deviations[:], 1 / counts, unit_count, max_df)
        covariance = np.zeros((estimate_count, estimate_count))
        retained, kept = np.empty((0, estimate_count)), np.empty(0, dtype=np.intp)
        # A unit's norm only decreases as the covariance grows, so one pass finds the influential ones.
        for rows in iterate_blocks(len(counts), estimate_count):
            block = deviations[rows]
            covariance += block.T @ block
            whitening = _compute_whitening(covariance).T
            old = _find_influential_units(retained, counts[kept], whitening)
            new = _find_influential_units(block, counts[rows], whitening)
            retained, kept = np.vstack([retained[old], block[new]]), np.r_[kept[old], rows.start + new]
        compressed = _compute_root(covariance - retained.T @ retained, covariance)
        moment_weights = np.r_[1 / counts[kept], np.zeros(estimate_count)]
        return cls(value, np.vstack([retained, compressed]), moment_weights, unit_count, max_df)

    @classmethod
    def from_covariance(cls, value: Floats, covariance: Floats, df: float = np.inf) -> Self:
        """Build from `value` (k,) and its `covariance` (k, k), with `df` degrees of freedom."""
        return cls(value, _compute_root(covariance, covariance), np.zeros(len(value)), np.inf, df)

    @classmethod
    def from_standard_errors(cls, value: Floats, std_error: Floats, df: Floats) -> Self:
        """Build from `value`, `std_error` and `df`, each (k,). The covariances are not meaningful."""
        proportion = np.sqrt(np.minimum(2 / df, 1))
        return cls(
            value, std_error * np.sqrt([proportion, 1 - proportion]), np.array([1.0, 0.0]), np.inf, np.inf
        )

    def apply_delta_method(self, value: Floats, jacobian: Floats) -> Self:
        """Return the derived estimates `value` (m,), whose derivative in these is `jacobian` (m, k)."""
        chained = jacobian if self.jacobian is None else jacobian @ self.jacobian
        return replace(self, value=value, jacobian=chained)

    def apply_linear_map(self, matrix: Floats) -> Self:
        """Return the product of `matrix` (m, k) and these estimates."""
        return self.apply_delta_method(matrix @ self.value, matrix)

    def __getitem__(self, index: slice | Ints | list[int]) -> Self:
        selected = replace(self, value=self.value[index])
        if self.jacobian is None:
            return replace(selected, deviations=self.deviations[:, index])
        return replace(selected, jacobian=self.jacobian[index])

    def add_variance(self, rows: Floats) -> Self:
        """Add an independent variance component, whose covariance is the cross-product of `rows` (r, k)."""
        deviations = np.vstack([self._compute_columns(), rows])
        moment_weights = np.r_[self.fourth_moment_weights, np.zeros(len(rows))]
        return replace(self, deviations=deviations, fourth_moment_weights=moment_weights, jacobian=None)

    def as_normal(self) -> Self:
        """Return the same estimates with infinite degrees of freedom."""
        return replace(self, fourth_moment_weights=np.zeros_like(self.fourth_moment_weights), max_df=np.inf)

    def _compute_columns(self, index: slice = slice(None)) -> Floats:
        if self.jacobian is None:
            return self.deviations[:, index]
        return self.deviations @ self.jacobian[index].T

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        variance, concentration = np.empty((2, len(self.value)))
        for index in iterate_blocks(len(self.value), len(self.deviations), 1 << 16):
            squares = np.square(self._compute_columns(index))
            variance[index] = squares.sum(axis=0)
            squares /= np.where(variance[index] > 0, variance[index], 1)
            concentration[index] = self.fourth_moment_weights @ np.square(squares, out=squares)
        return variance, concentration

    @property
    def std_error(self) -> Floats:
        return np.sqrt(self._moments[0])

    @property
    def covariance(self) -> Floats:
        columns = self._compute_columns()
        return columns.T @ columns

    @property
    def df(self) -> Floats:
        """Satterthwaite's degrees of freedom of each variance, from the units' fourth moments."""
        return self._compute_satterthwaite_df(self._moments[1], 1)

    def _compute_satterthwaite_df(self, concentration: Floats, rank: int) -> Floats:
        excess = np.maximum(concentration - rank / self.unit_count, 1e-300)
        return np.minimum(rank * (rank + 1) / excess, self.max_df)

    def compute_critical_value(self, alpha: float | Floats) -> Floats:
        """Return the t quantile (k,) of each two-sided interval at level `alpha`."""
        return -special.stdtrit(np.minimum(self.df, MAX_DF), alpha / 2)

    def compute_margin(self, alpha: float | Floats) -> Floats:
        """Return the half-width (k,) of each t interval at level `alpha`."""
        return self.compute_critical_value(alpha) * self.std_error

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        """Return the lower and upper t limits (k,) at level `alpha`."""
        margin = self.compute_margin(alpha)
        return self.value - margin, self.value + margin

    @property
    def statistic(self) -> Floats:
        return compute_t_statistic(self.value, self.std_error)

    @property
    def p_value(self) -> Floats:
        return 2 * special.stdtr(np.minimum(self.df, MAX_DF), -np.abs(self.statistic))

    def run_wald_test(self) -> JointTest:
        """Test that all the quantities are zero, by Hotelling's approximation; redundant ones count once."""
        whitening = _compute_whitening(self.covariance)
        rank = whitening.shape[1]
        if rank == 0:
            return JointTest(0.0, 0, self.max_df, 1.0)
        norms = np.square(self._compute_columns() @ whitening).sum(axis=1)
        df = min(float(self._compute_satterthwaite_df(self.fourth_moment_weights @ norms**2, rank)), MAX_DF)
        denominator = max(df - rank + 1, 1.0)
        statistic = float(np.square(self.value @ whitening).sum() * denominator / (df * rank))
        if df == MAX_DF:
            return JointTest(statistic, rank, np.inf, float(special.chdtrc(rank, rank * statistic)))
        return JointTest(statistic, rank, denominator, float(special.fdtrc(rank, denominator, statistic)))

    def compute_simultaneous_alpha(self, alpha: float, seed: int) -> float:
        """Return the pointwise level for simultaneous coverage 1 - `alpha`, simulated with `seed`."""
        covariance = self.covariance
        root = _compute_root(covariance, covariance) / _compute_scale(covariance)
        draws = np.random.default_rng(seed).standard_normal((10_000, len(root))) @ root
        return min(alpha, float(2 * special.ndtr(-np.quantile(np.abs(draws).max(axis=1), 1 - alpha))))


def compute_t_statistic(value: Floats, std_error: Floats) -> Floats:
    """Return `value` (k,) over `std_error` (k,); it is zero where `value` is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(value == 0, 0.0, value / std_error)


def _find_influential_units(deviations: Floats, counts: Floats, whitening: Floats) -> Ints:
    """Return the rows of `deviations` (units, k) whose norm under `whitening` (rank, k) is large."""
    norms = np.square(whitening @ deviations.T).sum(axis=0)
    return np.flatnonzero(norms > counts * (len(whitening) / _MAX_RETAINED_UNITS))


def _compute_scale(covariance: Floats) -> Floats:
    scale = np.sqrt(np.diag(covariance))
    return np.where(scale > 0, scale, 1)


def _compute_root(covariance: Floats, reference: Floats) -> Floats:
    """Return a square matrix whose cross-product is `covariance`; `reference` sets the columns' scale."""
    scale = _compute_scale(reference)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    return (vectors * np.sqrt(np.maximum(values, 0))).T * scale


def _compute_whitening(covariance: Floats) -> Floats:
    """Return a (k, rank) matrix that transforms `covariance` (k, k) to the identity."""
    scale = _compute_scale(covariance)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    kept = values > 1e-12
    return vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]
