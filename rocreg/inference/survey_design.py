"""The survey design: which rows are independent, and how influences sum to a variance."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rocreg.numerics.arrays import Bools, Floats, Ints, find_distinct_rows, sum_by_group
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.linear_algebra import MAX_LEVERAGE


@dataclass(frozen=True)
class SurveyDesign:
    """Weights, counts, clusters and survey strata of the analysed rows, which are ordered cases first.

    A *unit* is a cluster or, without clusters, one of the `counts` copies of a row.
    """

    case_row_count: int
    weights: Floats  # of one copy of each row
    counts: Floats
    cluster: Ints | None = None  # 0, 1, ...; nested in the strata
    stratum: Ints | None = None  # 0, 1, ...
    empty_unit_counts: Floats | None = None  # each stratum's units that have no analysed row

    @classmethod
    def from_weights(
        cls, case_row_count: int, weights: Floats, counts: Floats, cluster: Ints | None, stratum: Ints | None
    ) -> SurveyDesign:
        """Return a design whose `weights` (n,) are scaled to a mean of 1 under the frequencies `counts`."""
        return cls(case_row_count, weights / (weights @ counts / counts.sum()), counts, cluster, stratum)

    @cached_property
    def total_weights(self) -> Floats:
        """The row weights (n,) that estimators take: `weights` times `counts`."""
        return self.weights * self.counts

    @property
    def cases(self) -> slice:
        return slice(0, self.case_row_count)

    @property
    def controls(self) -> slice:
        return slice(self.case_row_count, None)

    @property
    def is_case(self) -> Bools:
        return np.arange(len(self.counts)) < self.case_row_count

    @cached_property
    def is_simple(self) -> bool:
        """Whether the observations are independent and equally weighted, as DeLong's method assumes."""
        return self.cluster is None and self.stratum is None and bool(np.ptp(self.weights) == 0)

    @property
    def has_fixed_group_sizes(self) -> bool:
        """Whether variances are conditional on the numbers of cases and of controls."""
        return self.stratum is None

    @property
    def resampled_design(self) -> SurveyDesign:
        """The design whose N rows the bootstrap resamples."""
        return self

    def convert_resampled_weights(self, weights: Floats) -> Floats:
        """Return the row weights (..., n) of replicates, given `resampled_design`'s `weights` (..., N)."""
        return weights

    @property
    def _groups(self) -> tuple[slice, ...]:
        """The cases and the controls, or the one group of a cohort."""
        return (self.cases, self.controls) if self.case_row_count < len(self.counts) else (self.cases,)

    @cached_property
    def unit_counts(self) -> Floats:
        """The number of units that each cluster or row represents, followed by each stratum's empty units."""
        counts = self.counts if self.cluster is None else np.ones(self.cluster.max() + 1)
        empty = self.empty_unit_counts
        return counts if empty is None else np.r_[counts, empty[empty > 0]]

    @cached_property
    def unit_stratum(self) -> Ints | None:
        """The stratum of each element of `unit_counts`."""
        if (strata := self.stratum) is None:
            return None
        if self.cluster is not None:
            cluster_strata = np.empty(self.cluster.max() + 1, dtype=np.intp)
            cluster_strata[self.cluster] = strata
            strata = cluster_strata
        empty = self.empty_unit_counts
        return strata if empty is None else np.r_[strata, np.flatnonzero(empty)]

    @property
    def stratum_sizes(self) -> Floats:
        assert self.unit_stratum is not None
        return np.bincount(self.unit_stratum, self.unit_counts).astype(float)

    def embed_in_survey(self, sizes: Floats) -> SurveyDesign:
        """Return this design as a domain of a survey whose strata have `sizes` (strata,) units."""
        empty_counts = sizes - self.stratum_sizes
        return replace(self, empty_unit_counts=empty_counts) if empty_counts.any() else self

    def take_rows(self, rows: Ints, case_row_count: int, factors: Floats | float = 1) -> SurveyDesign:
        """Return the design of `rows` (m,) alone, with their weights multiplied by `factors` (m,)."""
        cluster, stratum = (
            None if codes is None else find_distinct_rows([codes[rows]], len(rows))[1]
            for codes in (self.cluster, self.stratum)
        )
        weights, counts = self.weights[rows] * factors, self.counts[rows]
        return SurveyDesign.from_weights(case_row_count, weights, counts, cluster, stratum)

    def select_rows(self, mask: Bools) -> SurveyDesign:
        """Return the domain `mask` (n,). Its strata keep their sampled units, as in R's `subset()`."""
        domain = self.take_rows(np.flatnonzero(mask), int(np.count_nonzero(mask[self.cases])))
        if self.stratum is None:
            return domain
        return domain.embed_in_survey(self.stratum_sizes[np.unique(self.stratum[mask])])

    def sum_cluster_weights(self, group: slice) -> Floats:
        """Return each cluster's total weight (units,) in `group`, which is `cases` or `controls`."""
        assert self.cluster is not None
        totals = np.bincount(self.cluster[group], self.total_weights[group], len(self.unit_counts))
        return totals.astype(float)

    @cached_property
    def effective_sizes(self) -> tuple[float, float]:
        """Kish's effective number of observations, in cases and in controls."""
        cases, controls = (
            float(self.total_weights[group].sum() ** 2 / (self.total_weights[group] @ self.weights[group]))
            for group in (self.cases, self.controls)
        )
        return cases, controls

    @cached_property
    def effective_unit_counts(self) -> tuple[float, float]:
        """Kish's effective number of units, in cases and in controls."""
        if self.cluster is None:
            return self.effective_sizes
        cases, controls = (self.sum_cluster_weights(group) for group in (self.cases, self.controls))
        return float(cases.sum() ** 2 / (cases @ cases)), float(controls.sum() ** 2 / (controls @ controls))

    @cached_property
    def _weighted_unit_count(self) -> float:
        """The number of units that contain a row with a positive weight."""
        if self.cluster is None:
            return float(self.counts @ (self.weights > 0))
        return float(np.count_nonzero(np.bincount(self.cluster, self.weights)))

    @cached_property
    def _weighted_strata(self) -> Ints:
        assert self.stratum is not None
        return np.flatnonzero(np.bincount(self.stratum, self.weights))

    @property
    def variance_unit_count(self) -> float:
        """The number of units in a variance: in a survey, all those of the domain's strata."""
        if self.stratum is None:
            return self._weighted_unit_count
        return float(self.stratum_sizes[self._weighted_strata].sum())

    @cached_property
    def degrees_of_freedom(self) -> float:
        """The upper bound for any variance: R's `degf()` in a survey, else Welch's for the two groups."""
        units = self._weighted_unit_count
        if self.stratum is not None:
            return max(units - len(self._weighted_strata), 1.0)
        if len(self._groups) == 1:
            return units - 1
        sizes = np.array(self.effective_unit_counts)
        welch = np.sum(1 / sizes) ** 2 / np.sum(1 / (sizes**2 * np.maximum(sizes - 1, 1)))
        return float(min(welch, units - 1))

    def compute_row_factors(self, estimate: Estimate) -> Floats:
        """Return the multiplier (n,) of each row's influence on `estimate`, before summing within units."""
        factor = self.weights if self.stratum is not None else self._compute_corrected_weights(estimate)
        return factor if self.cluster is None else factor * self.counts

    def compute_deviations(self, estimate: Estimate) -> Floats:
        """Sum the influence (n, k) of `estimate` within units, and return the sums (units, k).

        Their cross-product, weighted by `unit_counts`, is the covariance.
        """
        return self.sum_within_units(estimate.influence() * self.compute_row_factors(estimate)[:, None])

    def sum_within_units(self, sums: Floats) -> Floats:
        """Return the deviations (units, k) of `sums` (n, k), which are influences times their row factors."""
        if self.cluster is not None:
            sums = sum_by_group(self.cluster, sums, len(self.unit_counts))
        strata = self.unit_stratum
        if strata is None:
            return sums
        sums, sizes = np.pad(sums, ((0, len(strata) - len(sums)), (0, 0))), self.stratum_sizes
        means = sum_by_group(strata, sums * self.unit_counts[:, None], len(sizes)) / sizes[:, None]
        return (sums - means[strata]) * np.sqrt(sizes / (sizes - 1))[strata, None]

    def _compute_corrected_weights(self, estimate: Estimate) -> Floats:
        """Correct for the shrinkage of residuals (HC2), which for a mean is the factor n / (n - 1).

        In a regression, a cluster's proportion of its group gets the jackknife's correction (CR3), which is
        the square of HC2's: rows' leverages omit the correlation of covariates within a cluster.
        """
        residual_variance = np.empty(len(self.weights))
        leverage = estimate.leverage() * self.weights if estimate.leverage else None
        for group in self._groups:
            size = self.total_weights[group].sum()
            proportion = self.weights[group] / size
            hat = proportion if leverage is None else leverage[group]
            if self.cluster is not None:
                cluster_proportion = (self.sum_cluster_weights(group) / size)[self.cluster[group]]
                cluster_hat = cluster_proportion if leverage is None else 1 - (1 - cluster_proportion) ** 2
                hat = hat - proportion + cluster_hat
            residual_variance[group] = 1 - np.minimum(hat, MAX_LEVERAGE)
        return self.weights / np.sqrt(residual_variance)
