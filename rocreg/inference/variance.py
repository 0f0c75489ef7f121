"""Estimate the covariance of a statistic of the row weights, by influence functions or the bootstrap."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rocreg.errors import InputError
from rocreg.inference.bootstrap import ReplicateFunction, draw_replicates, evaluate_replicates
from rocreg.inference.covariance import EstimateWithCovariance
from rocreg.inference.survey_design import SurveyDesign
from rocreg.limits import MAX_INFLUENCES, MAX_RESAMPLED_ROWS
from rocreg.numerics.estimate import Estimate, LazyInfluence, Statistic
from rocreg.numerics.lazy_matrix import Matrix, scale_rows


def check_influence_count(estimate_count: int, row_count: int, noun: str) -> None:
    """Raise InputError if the (row_count, estimate_count) influences of `noun` exceed MAX_INFLUENCES."""
    if estimate_count * row_count > MAX_INFLUENCES:
        raise InputError(
            f"On {row_count:,} rows, at most {MAX_INFLUENCES // row_count:,} of these {noun} can be "
            f"computed in one call, not {estimate_count:,}. Request fewer rates, or fewer rows of at=."
        )


def _build_deviations(design: SurveyDesign, estimate: Estimate) -> Matrix:
    """Return the deviations (units, k) of `estimate`, lazily if each unit of `design` is a row."""
    has_row_units = design.resampled_design is design and design.cluster is None and design.stratum is None
    if not (has_row_units and isinstance(estimate.influence, LazyInfluence)):
        return design.compute_deviations(estimate)
    factors = design.compute_row_factors(estimate)  # first, so that its temporaries are freed
    return scale_rows(estimate.influence.build_matrix(), factors)


@dataclass(frozen=True)
class VarianceEstimator:
    """A survey design and a variance method."""

    design: SurveyDesign
    uses_bootstrap: bool = False
    n_boot: int = 1000
    seed: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        row_count = len(self.design.resampled_design.counts)
        if self.uses_bootstrap and self.n_boot * row_count > MAX_RESAMPLED_ROWS:
            raise InputError(
                f"n_boot={self.n_boot:,} on {row_count:,} rows exceeds the limit of {MAX_RESAMPLED_ROWS:,} "
                f"resampled rows. Use se='analytic', or n_boot={MAX_RESAMPLED_ROWS // row_count} at most."
            )

    def estimate_variance(
        self,
        statistic: Statistic,
        estimate: Estimate | None = None,
        replicates: ReplicateFunction | None = None,
    ) -> EstimateWithCovariance:
        """Return the value (k,) of `statistic` at the design's weights, with its covariance.

        `estimate` is that value if the caller has it already; `statistic` is then used for the bootstrap
        only, and may be warm-started. `replicates` is a vectorised form of `statistic`.
        """
        design, max_df = self.design, self.design.degrees_of_freedom
        estimate = estimate or statistic(design.total_weights)
        value = estimate.value
        if not self.uses_bootstrap:
            deviations = _build_deviations(design, estimate)
            estimates = EstimateWithCovariance.from_units(value, deviations, design.unit_counts, max_df)
            return replace(estimates, unit_count=design.variance_unit_count)
        replicates = replicates or partial(evaluate_replicates, statistic, len(value))
        draws = draw_replicates(replicates, design, self.n_boot, self.seed, self.n_jobs)
        deviations = (draws - draws.mean(axis=0)) / np.sqrt(len(draws) - 1)
        return EstimateWithCovariance(
            value, deviations, np.zeros(len(draws)), np.inf, max_df, failure_count=self.n_boot - len(draws)
        )
