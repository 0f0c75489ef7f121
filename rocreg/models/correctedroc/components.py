"""The two groups' means and variance components, and the quantities that are functions of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rocreg.curves.parametric.binormal import BinormalModel
from rocreg.errors import FitError
from rocreg.inference import EstimateWithCovariance
from rocreg.inference.intervals import TInterval
from rocreg.models.correctedroc.estimator import (
    ERROR_VARIANCE,
    MEAN,
    PARAMETER_COUNT,
    SUBJECT_MEAN_VARIANCE,
    TRUE_VARIANCE,
)
from rocreg.models.correctedroc.intervals import IccInterval, LogInterval, ProbitRatioInterval, ThetaInterval
from rocreg.numerics.arrays import Floats
from rocreg.render import numbers

# _SELECTORS[parameter, group] is the unit vector that selects that parameter.
_SELECTORS = np.eye(PARAMETER_COUNT).reshape(2, -1, PARAMETER_COUNT).transpose(1, 0, 2)
_REMEDY = "It needs more subjects or replicates, or a smaller error; replicates=1 gives the uncorrected one."


def _select_observed_variances(replicate_counts: Floats) -> Floats:
    """Return the selectors (counts, 2, 8) of each group's variance of a mean of `replicate_counts` values."""
    return _SELECTORS[TRUE_VARIANCE] + _SELECTORS[ERROR_VARIANCE] / replicate_counts[:, None, None]


@dataclass(frozen=True)
class VarianceComponents:
    parameters: EstimateWithCovariance
    m0: Floats  # each group's effective number of replicates
    has_known_icc: bool  # then a true variance is a fixed multiple of the observed one, not a difference

    def get_values(self, parameter: int) -> Floats:
        """Return one parameter's estimates in cases and in controls."""
        return _SELECTORS[parameter] @ self.parameters.value

    def _estimate_variances(self, selectors: Floats, group_indicators: Floats) -> LogInterval:
        """A true variance is MSTR / m0 minus MSE / m0, and takes its skewness from the first term."""
        estimates = self.parameters.apply_linear_map(selectors)
        if self.has_known_icc:
            return LogInterval(estimates)
        first_terms = self.get_values(TRUE_VARIANCE) + self.get_values(ERROR_VARIANCE) / self.m0
        return LogInterval(estimates, np.maximum(group_indicators @ first_terms - estimates.value, 0))

    def estimate_means(self, sign: int) -> TInterval:
        return TInterval(self.parameters.apply_linear_map(sign * _SELECTORS[MEAN]))

    def estimate_true_variances(self) -> LogInterval:
        return self._estimate_variances(_SELECTORS[TRUE_VARIANCE], np.eye(2))

    def estimate_error_variances(self) -> LogInterval:
        return LogInterval(self.parameters.apply_linear_map(_SELECTORS[ERROR_VARIANCE]))

    def _estimate_pooled_iccs(self, group_indicators: Floats) -> IccInterval:
        true_selectors, error_selectors = group_indicators @ _SELECTORS[[TRUE_VARIANCE, ERROR_VARIANCE]]
        true, error = true_selectors @ self.parameters.value, error_selectors @ self.parameters.value
        total = (true + error)[:, None]
        jacobian = (error[:, None] / total * true_selectors - true[:, None] / total * error_selectors) / total
        m0 = group_indicators @ self.m0 / group_indicators.sum(axis=1)
        return IccInterval(self.parameters.apply_delta_method(true / (true + error), jacobian), m0)

    def estimate_iccs(self) -> IccInterval:
        return self._estimate_pooled_iccs(np.eye(2))

    def compute_theta(self) -> float:
        """Return infinity if the sum of the true variances is not positive."""
        true, error = self.get_values(TRUE_VARIANCE).sum(), self.get_values(ERROR_VARIANCE).sum()
        return float(np.sqrt(error / true)) if true > 0 else np.inf

    def estimate_theta(self) -> ThetaInterval:
        pooled_icc, theta = self._estimate_pooled_iccs(np.ones((1, 2))), np.full(1, self.compute_theta())
        slope = -1 / (2 * pooled_icc.estimates.value**2 * np.where(theta > 0, theta, np.inf))
        return ThetaInterval(pooled_icc.estimates.apply_delta_method(theta, np.diag(slope)), pooled_icc)

    def _estimate_probit_ratios(self, selectors: Floats) -> ProbitRatioInterval:
        contrasts = np.tile(_SELECTORS[MEAN, 0] - _SELECTORS[MEAN, 1], (len(selectors), 1))
        variances = self._estimate_variances(selectors, np.ones((len(selectors), 2)))
        return ProbitRatioInterval(self.parameters.apply_linear_map(contrasts), variances)

    def estimate_subject_mean_auc(self) -> ProbitRatioInterval:
        return self._estimate_probit_ratios(_SELECTORS[SUBJECT_MEAN_VARIANCE].sum(axis=0)[None])

    def estimate_auc(self, replicate_counts: Floats) -> ProbitRatioInterval:
        """If a group's variance is not positive, the 95% interval of the groups' sum must exclude zero."""
        selectors = _select_observed_variances(replicate_counts)
        auc = self._estimate_probit_ratios(selectors.sum(axis=1))
        has_nonpositive_variance = (selectors @ self.parameters.value <= 0).any(axis=1)
        if np.any(has_nonpositive_variance & (auc.variance.compute_interval(0.05)[0] <= 0)):
            raise self._build_fit_error("AUC")
        return auc

    def build_binormal(self, rows: pd.DataFrame, replicate_counts: Floats) -> BinormalModel:
        """Return one curve for each of `replicate_counts`, identified by `rows`."""
        selectors = _select_observed_variances(replicate_counts)
        variances = selectors @ self.parameters.value
        if (variances <= 0).any():
            raise self._build_fit_error("curve")
        moments, jacobian = np.empty((len(rows), 4)), np.empty((len(rows), 4, PARAMETER_COUNT))
        moments[:, ::2], moments[:, 1::2] = self.get_values(MEAN), np.log(variances) / 2
        jacobian[:, ::2], jacobian[:, 1::2] = _SELECTORS[MEAN], selectors / (2 * variances[..., None])
        return BinormalModel(rows, moments, jacobian, self.parameters)

    @property
    def has_nonpositive_variance(self) -> bool:
        return bool((self.get_values(TRUE_VARIANCE) <= 0).any())

    def describe_nonpositive_variances(self) -> str:
        groups = " and in ".join(
            f"{name} ({numbers.format_number(variance)})"
            for name, variance in zip(("cases", "controls"), self.get_values(TRUE_VARIANCE), strict=True)
            if variance <= 0
        )
        return (
            f"The true variance is estimated at or below zero in {groups}: subjects differ no more than "
            "measurement error explains."
        )

    def _build_fit_error(self, quantity: str) -> FitError:
        problem = self.describe_nonpositive_variances()
        return FitError(f"{problem} So the corrected {quantity} cannot be estimated. {_REMEDY}")
