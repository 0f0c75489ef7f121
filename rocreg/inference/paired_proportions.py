"""Tango's (1998) score interval for differences between paired proportions."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from rocreg.inference.covariance import MAX_DF, compute_t_statistic
from rocreg.numerics.arrays import Floats

_BISECTION_COUNT = 44


@dataclass(frozen=True)
class TangoInterval:
    """The differences `value` (m,) among `size` (m,) pairs, of which the proportions `discordance` differ.

    Its test of zero is McNemar's. `df` is that of the t distribution that replaces the normal.
    """

    value: Floats
    discordance: Floats
    size: Floats
    df: float

    @property
    def p_value(self) -> Floats:
        statistic = compute_t_statistic(self.value, np.sqrt(self.discordance / self.size))
        return 2 * special.stdtr(min(self.df, MAX_DF), -np.abs(statistic))

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        """Bisect for the limits (m,); the upper one is the negated lower limit of the reversed difference."""
        critical = -special.stdtrit(min(self.df, MAX_DF), alpha / 2)
        observed = np.array([self.value, -self.value])
        limit = np.full(observed.shape, -1.0)
        for fraction in 0.5 ** np.arange(1, _BISECTION_COUNT + 1):
            trial = limit + fraction * (observed + 1)
            margin = critical * np.sqrt(self._compute_null_variance(observed, trial) / self.size)
            limit = np.where(observed - trial > margin, trial, limit)
        return limit[0], -limit[1]

    def _compute_null_variance(self, observed: Floats, null: Floats) -> Floats:
        """Return the maximum likelihood variance of one pair's difference, given the mean `null`."""
        second_only = (self.discordance - observed) / 2
        linear = (2 - observed) * null - self.discordance
        root = np.sqrt(np.maximum(linear**2 + 8 * second_only * null * (1 - null), 0))
        return np.maximum((root - linear) / 2 + null * (1 - null), 0)
