"""Cross-validation of a combination, with the variance of its validated areas."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from rocreg.curves.empirical.measures import NormalizedPauc
from rocreg.data.sample import AnalysisSample
from rocreg.errors import FitError
from rocreg.inference import CohortDesign, EstimateWithCovariance, VarianceEstimator
from rocreg.inference.empirical_intervals import BiasCorrectedInterval, LogitInterval
from rocreg.inference.intervals import IntervalEstimate, WilsonInterval, compute_zero_failure_bound
from rocreg.inference.parallel import run_tasks
from rocreg.models.maxauc.engine.folds import Folds
from rocreg.models.maxauc.engine.held_out import AreaMeasure, HeldOutArea, HeldOutScores
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.estimator import CombinationEstimator
from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Estimate


@dataclass(frozen=True)
class ValidatedAuc:
    estimates: EstimateWithCovariance
    effective_size: float

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        """The upper limit treats an estimate below one half as no signal, not as a reversed one."""
        at_least_chance = replace(self.estimates, value=np.maximum(self.estimates.value, 0.5))
        low = WilsonInterval(self.estimates, self.effective_size).compute_interval(alpha)[0]
        high = WilsonInterval(at_least_chance, self.effective_size).compute_interval(alpha)[1]
        return np.minimum(low, compute_zero_failure_bound(2 * self.effective_size, alpha)), high


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Folds of `sample`, which the markers of `panel` make invariant to row order.

    Variances are always analytic: a bootstrap would put copies of one subject in several folds.
    """

    sample: AnalysisSample
    panel: Panel

    @cached_property
    def folds(self) -> Folds:
        design = self.sample.design
        return Folds.assign_folds(self.panel, design.counts, design.cluster, self.sample.options.seed)

    def fit_folds(self, estimator: CombinationEstimator, panel: Panel) -> HeldOutScores:
        """Fit `estimator` without each fold to `panel`, which has the rows of `sample`."""
        fit_fold, n_jobs = partial(_fit_fold, estimator, panel), self.sample.options.n_jobs
        coefficients = run_tasks(fit_fold, self._training_weights, n_jobs, "Cross-validation")
        return HeldOutScores(self.folds, panel, np.array(coefficients))

    @cached_property
    def _training_weights(self) -> list[Floats]:
        """The row weights (n,) of each fit. A cohort's weight model is refitted without the fold too."""
        design, retained = self.sample.design, 1 - self.folds.held_out_by_fit
        if not isinstance(design, CohortDesign):
            return list(design.total_weights * retained)
        # Rows without a status are in no fold, so each is retained in the same proportion as the others.
        proportions = np.full((len(retained), len(design.cohort.counts)), retained.mean())
        proportions[:, design.cohort_rows] = retained
        try:
            return list(map(design.convert_resampled_weights, design.cohort.total_weights * proportions))
        except FitError:
            keyword = "verification" if self.sample.options.verification else "censoring"
            raise FitError(
                f"The {keyword} model did not converge in a validation fold. Give fewer terms in {keyword}=."
            ) from None

    def estimate_variance(self, area: HeldOutArea, *, is_difference: bool = False) -> EstimateWithCovariance:
        """Return `area` with the variance of its influences and pairs, plus the covariance between folds.

        That covariance arises because each row trains the other folds. It equals the variance that the
        error of the coefficients adds to the influences, which the grouped jackknife estimates.
        """
        estimator, folds = VarianceEstimator(self.sample.design), self.folds

        def sum_influences(influences: Floats) -> EstimateWithCovariance:
            estimate = Estimate(area.value.repeat(len(influences)), lambda: influences.T)
            return estimator.estimate_variance(lambda _: estimate)

        first_order = sum_influences(folds.gather_influences(area.influences)[None])
        by_repeat = area.influences.reshape(folds.held_out.shape)
        centred = (by_repeat - by_repeat.mean(axis=1, keepdims=True)).reshape(area.influences.shape)
        covariance = (folds.fold_count - 1) * np.mean(sum_influences(centred).std_error ** 2)
        if not is_difference:  # by the Cauchy-Schwarz inequality; a difference's first order can vanish
            covariance = min(covariance, first_order.std_error[0] ** 2)
        # Each pair's residual is in the influences of both its rows.
        pairing_variance = sum_influences(area.pair_residuals[None]).std_error[0] ** 2 / 2
        return first_order.add_variance(np.sqrt([[covariance + pairing_variance]]))

    def estimate_auc(self, scores: HeldOutScores) -> ValidatedAuc:
        return ValidatedAuc(self.estimate_variance(scores.auc), min(self.sample.design.effective_sizes))

    def count_trials(self, measure: AreaMeasure) -> float:
        """Return the number of trials whose proportion has the variance of `measure` near 1."""
        cases, controls = self.sample.design.effective_unit_counts
        if isinstance(measure, NormalizedPauc):
            return 2 * min(cases, controls * measure.high)
        return 2 * min(cases * (1 - measure.low), controls)

    def estimate_area(self, scores: HeldOutScores, measure: AreaMeasure) -> IntervalEstimate:
        """Return the normalised area `measure` under the validated curve of `scores`."""
        estimates, size = self.estimate_variance(scores.estimate_area(measure)), self.count_trials(measure)
        if (corrected := scores.compute_corrected_area(measure)) is None:
            return LogitInterval(estimates, size)
        return BiasCorrectedInterval(estimates, LogitInterval(replace(estimates, value=corrected), size))


def _fit_fold(estimator: CombinationEstimator, panel: Panel, weights: Floats) -> Floats:
    """Return the coefficients under the row `weights`, or zeros, which tie all rows, if the fit fails."""
    try:
        return estimator.fit_resample(panel.with_weights(weights)).coefficients
    except FitError:
        return np.zeros(panel.markers.shape[1])
