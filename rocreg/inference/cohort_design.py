"""The design of cases and controls whose weights were estimated from a larger cohort."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from rocreg.inference.survey_design import SurveyDesign
from rocreg.numerics.arrays import Bools, Floats, Ints
from rocreg.numerics.estimate import Estimate

_MAX_LOG_WEIGHT = 100


class WeightModel(Protocol):
    """A model of the probability that the status is observed, on m rows of a cohort."""

    @property
    def rows(self) -> Ints:
        """The ascending indices (m,) in the cohort of the model's rows."""

    @property
    def unobserved_rows(self) -> Ints:
        """The indices in `rows` of those whose status is not observed."""

    def select_rows(self, mask: Bools) -> Self:
        """Return the model of an analysis whose variables are complete only in `mask` (m,)."""

    def fit_weights(self, weights: Floats, start: Floats | None = None) -> WeightFit:
        """Fit the model under the row `weights` (..., m), from the coefficients `start` (..., p).

        A leading axis holds replicates. It needs `start`, and gives a fit without `pull_back`.
        """


class WeightFit(Protocol):
    @property
    def model(self) -> WeightModel: ...

    @property
    def coefficients(self) -> Floats: ...

    @property
    def log_weights(self) -> Floats:
        """Minus the log of each row's probability (..., m) that its status is observed."""

    def pull_back(self, gradient: Floats) -> Floats:
        """Return the rows' influence (k, m) through the model, from a `gradient` (k, m) in `log_weights`."""


@dataclass(frozen=True, kw_only=True)
class CohortDesign(SurveyDesign):
    """A design whose `weights` include the inverse probabilities of `weight_fit`.

    Its units are those of the whole `cohort`, so unobserved rows contribute to variances and are resampled.
    """

    cohort: SurveyDesign  # one group, under the sampling weights alone
    weight_fit: WeightFit
    model_index: Ints  # each analysed row's index in the model's rows

    @classmethod
    def from_fit(
        cls, cohort: SurveyDesign, weight_fit: WeightFit, model_index: Ints, case_row_count: int
    ) -> Self:
        """Return the design of the rows `model_index` (n,) of `weight_fit`, which are ordered cases first."""
        rows = weight_fit.model.rows[model_index]
        inverse_probabilities = convert_log_weights(weight_fit.log_weights[model_index])
        design = cohort.take_rows(rows, case_row_count, inverse_probabilities)
        arrays = design.weights, design.counts, design.cluster, design.stratum
        return cls(case_row_count, *arrays, cohort=cohort, weight_fit=weight_fit, model_index=model_index)

    @cached_property
    def cohort_rows(self) -> Ints:
        """Each analysed row's index (n,) in the cohort."""
        return self.weight_fit.model.rows[self.model_index]

    @property
    def inverse_probabilities(self) -> Floats:
        return convert_log_weights(self.weight_fit.log_weights[self.model_index])

    @property
    def is_simple(self) -> bool:
        return False

    @property
    def has_fixed_group_sizes(self) -> bool:
        return False

    @property
    def resampled_design(self) -> SurveyDesign:
        return self.cohort

    @property
    def unit_counts(self) -> Floats:
        return self.cohort.unit_counts

    @property
    def unit_stratum(self) -> Ints | None:
        return self.cohort.unit_stratum

    @cached_property
    def model_design(self) -> SurveyDesign:
        """The cohort's design, with weights of zero outside the model's rows."""
        rows, weights = self.weight_fit.model.rows, np.zeros(len(self.cohort.weights))
        if len(rows) == len(weights):
            return self.cohort
        weights[rows] = self.cohort.weights[rows]
        return replace(self.cohort, weights=weights)

    @property
    def variance_unit_count(self) -> float:
        return self.model_design.variance_unit_count

    def select_rows(self, mask: Bools) -> Self:
        case_row_count = int(np.count_nonzero(mask[self.cases]))
        return self.from_fit(self.cohort, self.weight_fit, self.model_index[mask], case_row_count)

    def restrict_cohort(self, mask: Bools) -> Self:
        """Refit the weights as if only the rows in `mask` (N,), the analysed ones included, were complete."""
        model = self.weight_fit.model.select_rows(mask[self.weight_fit.model.rows])
        fit = model.fit_weights(self.cohort.total_weights[model.rows])
        return self.from_fit(self.cohort, fit, model.rows.searchsorted(self.cohort_rows), self.case_row_count)

    def refit_weights(self, cohort_weights: Floats) -> WeightFit:
        """Return the weight model's fit under the row weights `cohort_weights` (..., N) of replicates."""
        model, start = self.weight_fit.model, self.weight_fit.coefficients
        starts = np.broadcast_to(start, (*cohort_weights.shape[:-1], len(start)))
        return model.fit_weights(cohort_weights.take(model.rows, axis=-1), starts)

    @cached_property
    def _weight_scale(self) -> Floats:
        return self.weights / (self.cohort.weights[self.cohort_rows] * self.inverse_probabilities)

    def convert_resampled_weights(self, weights: Floats) -> Floats:
        log_weights = self.refit_weights(weights).log_weights.take(self.model_index, axis=-1)
        return weights.take(self.cohort_rows, axis=-1) * convert_log_weights(log_weights) * self._weight_scale

    def compute_deviations(self, estimate: Estimate) -> Floats:
        direct = estimate.influence().T * self.compute_row_factors(estimate)
        model_rows, cohort = self.weight_fit.model.rows, self.cohort
        gradient = np.zeros((len(direct), len(model_rows)))
        gradient[:, self.model_index] = direct * self.counts if self.cluster is None else direct
        influence = self.weight_fit.pull_back(gradient)
        influence *= (cohort.weights if self.cluster is None else cohort.total_weights)[model_rows]
        influence[:, self.model_index] += direct
        contributions = np.zeros((len(direct), len(cohort.weights)))
        contributions[:, model_rows] = influence
        return cohort.sum_within_units(contributions.T)


def convert_log_weights(log_weights: Floats) -> Floats:
    """Return the exponential of `log_weights`, capped so that its product with a weight of zero is finite."""
    return np.exp(np.minimum(log_weights, _MAX_LOG_WEIGHT))
