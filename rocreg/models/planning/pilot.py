"""What a plan takes from a pilot fit of `roc`: its estimates, their design effect, and its composition."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy.optimize import brentq

from rocreg.curves.empirical.series import restrict_to_common_rows
from rocreg.data.sample import AnalysisSample
from rocreg.errors import InputError, format_value
from rocreg.inference.intervals import is_interior
from rocreg.models.planning.engine.aucs import OneAuc, PairedAucs
from rocreg.models.planning.engine.binormal import BinormalPopulation
from rocreg.models.planning.engine.protocol import Analysis
from rocreg.models.planning.engine.sensitivity import Sensitivity
from rocreg.numerics.links import IDENTITY, LOGIT
from rocreg.results.base import Result

MAX_CORRELATION = 0.99
_REMEDY = "Plan from assumed values, without pilot=."


@dataclass(frozen=True)
class Pilot:
    """A pilot's sizes, and its `estimates`: one AUC, two paired ones, or one sensitivity."""

    case_count: int  # with every marker
    control_count: int
    subject_count: int  # with those censored, unverified or missing one of two markers
    cluster_count: float | None
    df: float  # of the pilot's interval
    is_simple: bool  # whether DeLong's test applies
    estimates: tuple[float, ...]
    design_effect: float = 1.0
    correlation: float | None = None

    @classmethod
    def from_fit(cls, fit: Any, fpr: float | None, sd_ratio: float) -> Self:
        """Read the AUCs of `fit`, or its sensitivity at `fpr`, against a binormal model with `sd_ratio`."""
        _check_curves(fit, fpr)
        complete_fit, complete_sample = _restrict_fit_to_common_rows(fit)
        table = _read_estimates(complete_fit, fpr)
        estimates, variances = tuple(table.estimate), table.std_error.to_numpy() ** 2
        design, weighting = fit._sample.design, fit._sample.weighting
        differences = complete_fit.compare() if len(table) == 2 else None
        if fpr is None:
            df = _recover_df(table if differences is None else differences, is_logit=differences is None)
        else:
            df = np.inf if design.cluster is None and design.stratum is None else design.degrees_of_freedom
        pilot = cls(
            complete_sample.case_count,
            complete_sample.control_count,
            weighting.cohort_count if weighting else fit.nobs,
            None if design.cluster is None else design.variance_unit_count,
            df,
            design.is_simple and not fit._metadata.placement_methods,
            estimates,
        )
        if fpr is not None:
            return pilot._match_variance(Sensitivity(estimates[0], fpr, sd_ratio), variances[0])
        if differences is None:
            return pilot._match_variance(OneAuc(BinormalPopulation(estimates, sd_ratio)), variances[0])
        return pilot._match_paired_variance(sd_ratio, variances.sum(), differences.std_error[0] ** 2)

    @property
    def ratio(self) -> float:
        return self.control_count / self.case_count

    def _match_variance(self, analysis: Analysis, variance: float) -> Self:
        """Set the design effect at which `analysis` has `variance` at the pilot's sizes."""
        return replace(
            self, design_effect=variance / analysis.compute_variance(self.case_count, self.control_count)
        )

    def _match_paired_variance(
        self, sd_ratio: float, variance_sum: float, difference_variance: float
    ) -> Self:
        """Set the correlation that reduces `variance_sum` to `difference_variance`, and the design effect."""
        if difference_variance <= 0:
            raise InputError(f"The difference of the pilot's AUCs has a standard error of 0. {_REMEDY}")

        def build_analysis(correlation: float) -> PairedAucs:
            return PairedAucs(BinormalPopulation(self.estimates, sd_ratio, correlation))

        independent = self._match_variance(build_analysis(0), variance_sum).design_effect

        def compute_excess(correlation: float) -> float:
            return (
                self._match_variance(build_analysis(correlation), difference_variance).design_effect
                - independent
            )

        bound = float(np.copysign(MAX_CORRELATION, -compute_excess(0)))
        correlation = (
            brentq(compute_excess, 0, bound, xtol=1e-4) if compute_excess(bound) * bound > 0 else bound
        )
        return replace(
            self._match_variance(build_analysis(correlation), difference_variance), correlation=correlation
        )


def _recover_df(table: pd.DataFrame, is_logit: bool) -> float:
    """Return the degrees of freedom of the 95% t interval in the first row of `table`.

    Its shorter half is used, since the other may have been widened for an estimate near 0 or 1.
    """
    row, link = table.iloc[0], LOGIT if is_logit else IDENTITY
    eta = link.forward(np.array([row.conf_low, row.estimate, row.conf_high]))
    margin = np.diff(eta).min() * link.density(eta)[1]
    if margin <= special.ndtri(0.975) * row.std_error * (1 + 1e-6) or row.std_error == 0:
        return np.inf
    return float(special.stdtridf(0.975, margin / row.std_error))


def _check_curves(fit: Any, fpr: float | None) -> None:
    """Raise InputError unless `fit` is a result of `roc` with one curve or, without `fpr`, two markers."""
    if not isinstance(fit, Result) or fit._metadata.function != "roc":
        raise InputError(
            f"pilot= takes a result of roc(), not a {type(fit).__name__}. For covariates, use adjust=."
        )
    table = fit.auc()  # type: ignore[attr-defined]
    if len(table) > (2 if fpr is None else 1) or table.marker.duplicated().any():
        allowed = "one curve, or two markers to compare" if fpr is None else "one curve with fpr="
        raise InputError(
            f"pilot= takes {allowed}, but {format_value(fit.formula)} has {len(table)} curves. Refit it with "
            "fewer markers, one horizon and no by=."
        )


def _restrict_fit_to_common_rows(fit: Any) -> tuple[Any, AnalysisSample]:
    """Return `fit` on the rows that have every marker, which `compare` uses, and the sample of those rows."""
    if hasattr(fit, "fits"):  # a result of `pool`
        fits, samples = zip(*map(_restrict_fit_to_common_rows, fit.fits), strict=True)
        return replace(fit, fits=fits), samples[0]
    series = restrict_to_common_rows(fit._collection.series, "The overlap of the pilot's markers")
    return replace(fit, _collection=replace(fit._collection, series=series)), series[0].domain.sample


def _read_estimates(fit: Any, fpr: float | None) -> pd.DataFrame:
    """Return the table of the AUCs of `fit`, or of its sensitivity at `fpr`, if each has a variance."""
    table = fit.auc() if fpr is None else fit.roc(fpr)
    for row in table.itertuples():
        if not (is_interior(row.estimate) and row.std_error > 0):
            raise InputError(
                f"The pilot's estimate for {format_value(row.marker)} is {row.estimate:.3g} with a standard "
                f"error of {row.std_error:.3g}, which says nothing of its variance. {_REMEDY}"
            )
    return table
