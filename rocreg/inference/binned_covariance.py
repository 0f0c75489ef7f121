"""Variances of many statistics that depend on the rows only through bins' weights and a few parameters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from rocreg.inference.covariance import EstimateWithCovariance
from rocreg.inference.survey_design import SurveyDesign
from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Estimate


@dataclass(frozen=True)
class BinnedCovariance:
    """The joint covariance of the bins' total weights and of some `parameters`."""

    bin_covariance: Floats  # (bins, bins)
    cross_covariance: Floats  # (bins, p)
    parameters: EstimateWithCovariance
    unit_counts: Floats  # the independent units in each bin

    @classmethod
    def from_membership(
        cls, design: SurveyDesign, parameters: Estimate, membership: sparse.csr_array
    ) -> Self:
        """Estimate the covariance under `design` of `parameters` (p,) and the bins' total weights.

        `membership` (n, bins) is the proportion of each row that lies in each bin.
        """
        counts, strata, rows = design.unit_counts, design.unit_stratum, np.arange(len(design.counts))
        deviations, factors = design.compute_deviations(parameters), design.compute_row_factors(parameters)
        units = rows if design.cluster is None else design.cluster
        unit_map = sparse.csr_array((factors, (units, rows)), (len(counts), len(rows)))
        sums = unit_map @ membership
        unit_counts, centring = (sums > 0).T @ counts, np.zeros((1, membership.shape[1]))
        if strata is not None:
            sizes = design.stratum_sizes
            sums = sparse.diags_array(np.sqrt(sizes / (sizes - 1))[strata]) @ sums
            stratum_map = counts / np.sqrt(sizes[strata]), (strata, np.arange(len(strata)))
            centring = sparse.csr_array(stratum_map) @ sums
        weighted_sums = sums.T @ sparse.diags_array(counts)
        bin_covariance = (weighted_sums @ sums).toarray() - centring.T @ centring
        max_df = design.degrees_of_freedom
        estimates = EstimateWithCovariance.from_units(parameters.value, deviations, counts, max_df)
        return cls(bin_covariance, weighted_sums @ deviations, estimates, unit_counts)

    def estimate_variances(
        self, value: Floats, bin_gradient: Floats, parameter_gradient: Floats
    ) -> EstimateWithCovariance:
        """Return `value` (k,) with variances but no covariances, from gradients (bins, k) and (p, k)."""
        parametric = self.parameters.apply_delta_method(value, parameter_gradient.T)
        products = self.bin_covariance @ bin_gradient + 2 * self.cross_covariance @ parameter_gradient
        variance = np.maximum((bin_gradient * products).sum(axis=0) + parametric.std_error**2, 1e-300)
        # Satterthwaite's sum, over the parameters' proportion of each variance and over each bin's.
        proportions = np.diag(self.bin_covariance)[:, None] * bin_gradient**2 / variance
        inverse_df = (parametric.std_error**2 / variance) ** 2 / parametric.df
        inverse_df += (1 / np.maximum(self.unit_counts, 1)) @ proportions**2 / 2
        df = 1 / np.maximum(inverse_df, 1 / self.parameters.max_df)
        return EstimateWithCovariance.from_standard_errors(value, np.sqrt(variance), df)

    def estimate_covariance(
        self, value: Floats, bin_gradient: Floats, parameter_gradient: Floats
    ) -> EstimateWithCovariance:
        """Return `value` (k,) with its covariance, from gradients (bins, k) and (p, k)."""
        cross, parameters = self.cross_covariance, self.parameters
        covariance = np.block([[self.bin_covariance, cross], [cross.T, parameters.covariance]])
        sd = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        eigenvalues, eigenvectors = np.linalg.eigh(covariance / sd / sd[:, None])
        # The symmetric root keeps one row per bin, so that sparse bins lower the degrees of freedom.
        root = (eigenvectors * np.sqrt(eigenvalues.clip(0))) @ eigenvectors.T * sd
        deviations = root @ np.vstack([bin_gradient, parameter_gradient])
        moment_weights = np.r_[1 / np.maximum(self.unit_counts, 1), np.zeros(len(parameter_gradient))]
        return EstimateWithCovariance(
            value, deviations, moment_weights, parameters.unit_count, parameters.max_df
        )
