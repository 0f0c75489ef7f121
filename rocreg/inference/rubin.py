"""Rubin's rules for estimates from several imputed data sets. Arrays have one row for each data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rocreg.inference.covariance import MAX_DF, EstimateWithCovariance, JointTest, compute_t_statistic
from rocreg.numerics.arrays import Floats


@dataclass(frozen=True)
class RubinEstimate:
    """Marginally pooled `values` and `std_errors` (m, k); `complete_df` is that of one complete data set."""

    values: Floats
    std_errors: Floats
    complete_df: Floats | float

    @property
    def value(self) -> Floats:
        return self.values.mean(axis=0)

    @cached_property
    def _between_variance(self) -> Floats:
        return (1 + 1 / len(self.values)) * (self.values - self.values[0]).var(axis=0, ddof=1)

    @cached_property
    def std_error(self) -> Floats:
        return np.sqrt(np.square(self.std_errors).mean(axis=0) + self._between_variance)

    @property
    def missing_proportion(self) -> Floats:
        """The proportion of each variance that is due to the missing values."""
        return self._between_variance / np.where(self.std_error > 0, self.std_error, 1) ** 2

    @property
    def df(self) -> Floats:
        proportion = self.missing_proportion
        return _compute_barnard_rubin_df(proportion**2 / (len(self.values) - 1), proportion, self.complete_df)

    def compute_margin(self, alpha: float) -> Floats:
        """Return the half-width (k,) of each t interval at level `alpha`."""
        return -special.stdtrit(self.df, alpha / 2) * self.std_error

    def compute_interval(self, alpha: float) -> tuple[Floats, Floats]:
        """Return the lower and upper t limits (k,) at level `alpha`."""
        margin = self.compute_margin(alpha)
        return self.value - margin, self.value + margin

    @property
    def statistic(self) -> Floats:
        return compute_t_statistic(self.value, self.std_error)

    def compute_p_value(self, statistic: Floats) -> Floats:
        """Return the two-sided p-value of each t `statistic` (k,)."""
        return 2 * special.stdtr(self.df, -np.abs(statistic))

    @property
    def p_value(self) -> Floats:
        return self.compute_p_value(self.statistic)


def _compute_barnard_rubin_df(inverse_df: Floats, proportion: Floats, complete_df: Floats | float) -> Floats:
    """Combine the large-sample degrees of freedom with those of the observed data."""
    complete = np.minimum(complete_df, MAX_DF)
    observed = (complete + 1) / (complete + 3) * complete * (1 - proportion)
    return np.maximum(observed / (1 + observed * inverse_df), 1)


def pool_marginally(estimates: Sequence[EstimateWithCovariance]) -> RubinEstimate:
    """Pool each element of `estimates`, which has one vector (k,) for each imputation."""
    values, errors, dfs = np.stack([(each.value, each.std_error, each.df) for each in estimates], axis=1)
    return RubinEstimate(values, errors, dfs.mean(axis=0))


def pool_jointly(estimates: Sequence[EstimateWithCovariance]) -> EstimateWithCovariance:
    """Pool `estimates` with their total covariance. For joint tests, use `run_pooled_wald_test`."""
    pooled = pool_marginally(estimates)
    between = np.atleast_2d(np.cov(pooled.values, rowvar=False))
    total = np.mean([each.covariance for each in estimates], axis=0) + (1 + 1 / len(estimates)) * between
    return EstimateWithCovariance.from_covariance(pooled.value, total, pooled.df)  # type: ignore[arg-type]


def run_pooled_wald_test(estimates: Sequence[EstimateWithCovariance]) -> JointTest:
    """Test that all elements of `estimates` are zero, by D1 of Li, Raghunathan and Rubin (1991)."""
    count, mean = len(estimates), np.mean([each.value for each in estimates], axis=0)
    within = np.mean([each.covariance for each in estimates], axis=0)

    def run_test(value: Floats, df: float = np.inf) -> JointTest:
        return EstimateWithCovariance.from_covariance(value, within, df).run_wald_test()

    rank = run_test(mean).df
    complete_df = float(np.mean([each.run_wald_test().df_denominator for each in estimates]))
    if rank == 0:
        return JointTest(0.0, 0, complete_df, 1.0)
    scatter = sum(run_test(each.value - mean).statistic for each in estimates)
    increase = (1 + 1 / count) * scatter / (count - 1)
    proportion, between_df = increase / (1 + increase), rank * (count - 1)
    if rank == 1 or between_df <= 4:
        inverse_df = 2 * proportion**2 / (between_df * (1 + 1 / rank))
    else:
        inverse_df = increase**2 / (4 * increase**2 + (between_df - 4) * (increase + 1 - 2 / between_df) ** 2)
    df = float(_compute_barnard_rubin_df(np.array(inverse_df), np.array(proportion), complete_df))
    statistic = run_test(mean, complete_df + rank - 1).statistic / (1 + increase)
    return JointTest(statistic, rank, df, float(special.fdtrc(rank, df, statistic)))
