"""One marker on a subset of a sample's rows: the input of an empirical curve."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rocreg.curves.control_thresholds import ControlThresholdEstimator
from rocreg.curves.criteria import Objective
from rocreg.curves.empirical import AdjustedSource, EmpiricalCurve, PooledSource
from rocreg.curves.empirical.bins import bin_levels
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker import Marker
from rocreg.data.marker_shape import MarkerShape
from rocreg.data.sample import AnalysisSample
from rocreg.inference import CohortDesign, SurveyDesign
from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.placement.control_model import ControlModel

_MIN_BINNED_ROWS = 20_000
_MIN_BINNED_SEARCH_ROWS = 5000  # a search merges most bins, and so gains on smaller samples


@dataclass(frozen=True, eq=False)
class Domain:
    """A subgroup's rows, or those where a marker is not missing. Variances use the full design."""

    full_sample: AnalysisSample
    row_indices: Ints | None = None  # in `full_sample`; None for all rows
    selection: AnalysisSample | None = None  # those rows

    @classmethod
    def from_mask(cls, sample: AnalysisSample, mask: Bools, description: str) -> Self:
        """Select the rows of `sample` in `mask` (n,). `description` names them in error messages."""
        if mask.all():
            return cls(sample)
        return cls(sample, np.flatnonzero(mask), sample.select_rows(mask, description))

    @property
    def sample(self) -> AnalysisSample:
        """The domain's rows as a separate sample, on which a control model is built."""
        return self.selection or self.full_sample

    @cached_property
    def design(self) -> SurveyDesign:
        """The domain's design on the rows of `full_sample`, for covariances with other domains."""
        if self.row_indices is None:
            return self.full_sample.design
        return replace(self.full_sample.design, weights=self.scatter_rows(self.sample.design.weights))

    @property
    def mask(self) -> Bools:
        return self.design.weights > 0

    def gather_rows(self, values: Floats) -> Floats:
        """Return the domain's entries of `values` (..., n)."""
        return values if self.row_indices is None else values.take(self.row_indices, axis=-1)

    def scatter_rows(self, values: Floats) -> Floats:
        """Expand `values`, one per row of the domain, to the full sample's rows, with zeros elsewhere."""
        if self.row_indices is None:
            return values
        expanded = np.zeros((len(self.full_sample.rows), *values.shape[1:]))
        expanded[self.row_indices] = values
        return expanded


@dataclass(frozen=True, eq=False)
class MarkerSeries:
    """One marker in one domain."""

    marker: Marker
    domain: Domain
    pooled: PooledSource
    subgroup: object = None
    adjusted: AdjustedSource | None = None
    control: tuple[ControlModel, CovariateSpace] | None = None
    cohort_values: Floats | None = None  # the marker on all rows of a cohort, with NaN where it is missing

    @classmethod
    def from_marker(cls, marker: Marker, domain: Domain, subgroup: object = None) -> Self:
        """Return the unadjusted series of `marker`, which has one value per row of `domain`."""
        pooled = PooledSource.from_marker(marker.values, domain.sample.design.case_row_count)
        return cls(marker, domain, pooled, subgroup)

    @property
    def source(self) -> PooledSource | AdjustedSource:
        return self.adjusted or self.pooled

    @property
    def horizon(self) -> float | None:
        weighting = self.domain.full_sample.weighting
        return weighting.horizon if weighting else None

    @cached_property
    def shape(self) -> MarkerShape:
        return MarkerShape(self.marker.values, self.domain.sample)

    @property
    def is_heavily_tied(self) -> bool:
        return self.shape.is_heavily_tied

    @property
    def is_stratified(self) -> bool:
        return self.adjusted is not None and self.adjusted.controls.stratum_count > 1

    def build_curve(self) -> EmpiricalCurve:
        """Return the curve under the sample's weights."""
        return self.source.build_curve(self.domain.sample.design.total_weights)

    def build_threshold_estimator(self) -> ControlThresholdEstimator:
        assert self.adjusted is not None
        variance_estimator = self.domain.sample.build_variance_estimator()
        return ControlThresholdEstimator(
            self.marker, self.adjusted.controls, variance_estimator, self.is_heavily_tied
        )

    def clip_fpr(self, fpr: Floats, half_steps: int = 0) -> Floats:
        """Add `half_steps` halves of one control's weight to `fpr`, and keep it half a step from 0 and 1."""
        half_step = 0.5 / self.domain.design.effective_sizes[1]
        return (fpr + half_steps * half_step).clip(half_step, 1 - half_step)

    def drop_adjustment(self) -> Self:
        return replace(self, adjusted=None, control=None)

    def bin_rows(self, objective: Objective | None = None) -> MarkerSeries:
        """Return a large pooled series as a few thousand frequency-weighted rows of nearly equal variance.

        With an `objective`, detail is kept only where a resample could have its maximum.
        """
        sample = self.domain.sample
        design = sample.design
        has_complex_design = design.cluster is not None or design.stratum is not None
        # The weight model's variance, of order 1 / n, is negligible only beside an optimum's, n^(-2/3).
        has_complex_design |= sample.weighting is not None and objective is None
        min_rows = _MIN_BINNED_SEARCH_ROWS if objective else _MIN_BINNED_ROWS
        if self.adjusted or has_complex_design or len(sample.rows) < min_rows:
            return self
        values, case_count, weights, counts = bin_levels(
            self.pooled, design.weights, design.counts, objective
        )
        binned = replace(
            sample, rows=np.arange(len(values)), design=SurveyDesign(case_count, weights, counts)
        )
        return MarkerSeries.from_marker(replace(self.marker, values=values), Domain(binned), self.subgroup)

    def restrict_to_domain(self, domain: Domain) -> MarkerSeries:
        """Return the same marker and control model on `domain`, a subset of its rows in the same order."""
        if len(domain.sample.rows) == len(self.marker.values):
            return replace(self, domain=domain)
        rows = np.flatnonzero(np.isin(self.domain.sample.rows, domain.sample.rows, kind="table"))
        restricted = MarkerSeries.from_marker(
            replace(self.marker, values=self.marker.values[rows]), domain, self.subgroup
        )
        restricted = replace(restricted, cohort_values=self.cohort_values)
        if self.adjusted is None:
            return restricted
        cases, controls = np.split(rows, [restricted.pooled.case_row_count])
        adjusted = self.adjusted.select_rows(cases, controls - self.pooled.case_row_count)
        return replace(restricted, adjusted=adjusted)


def restrict_to_common_rows(family: list[MarkerSeries], description: str) -> list[MarkerSeries]:
    """Return the series of `family` on the rows that all have; `description` names those rows in errors."""
    domains = {series.domain for series in family}
    if len(domains) == 1:
        return family
    if len({id(domain.full_sample) for domain in domains}) == 1:
        mask = np.logical_and.reduce([domain.mask for domain in domains])
        common = Domain.from_mask(family[0].domain.full_sample, mask, description)
        return [series.restrict_to_domain(common) for series in family]
    # In a cohort each series has its own weights, which are refitted to the subjects who have every marker.
    is_present = np.array(
        [~np.isnan(series.cohort_values) for series in family if series.cohort_values is not None]
    )
    if (is_present == is_present[0]).all():
        return family
    is_common, restricted = is_present.all(axis=0), []
    row_counts = np.bincount(np.concatenate([domain.sample.rows for domain in domains]))
    for series in family:
        sample = series.domain.sample.select_rows(
            row_counts[series.domain.sample.rows] == len(domains), description
        )
        assert isinstance(sample.design, CohortDesign)
        refitted = replace(sample, design=sample.design.restrict_cohort(is_common))
        restricted.append(series.restrict_to_domain(Domain(refitted)))
    return restricted
