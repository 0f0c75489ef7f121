"""The monotone transformation under which both groups' measurements are normal, and the ANOVA on its scale.

A *level* is a distinct measured value. Its pooled ranks span an interval of the quantiles of a mixture of two
normal distributions, and its *score* is that interval's midpoint. Unlike the quantile at the mid-rank, this
does not shrink heavily tied values toward the mode. The mixture's standardized mean difference and SD ratio
are solved to equal those of the two groups' scores.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy import special
lazy from scipy import optimize

from rocreg.errors import FitError
from rocreg.models.correctedroc.estimator import GROUP_PARAMETER_COUNT, MEAN, AnovaEstimator
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.links import compute_normal_density

_QUANTILE_GRID = np.linspace(-8, 8, 801)  # starting values for Newton's method, in SDs of each component
# An extreme level of mass p has no outer quantile. The one at p / 4 centres its interval near the mid-rank
# p / 2, because tail quantiles are nearly linear in log(p).
_OUTER_RANK_FRACTION = 1 / 4
_RESIDUAL_TOLERANCE = 1e-7
_IDENTITY_REMEDY = (
    'Use transform="identity" on a scale where the marker is normal, or roc() for the uncorrected curve.'
)


def _compute_midpoints(boundaries: Floats) -> Floats:
    return (boundaries[:-1] + boundaries[1:]) / 2


@dataclass(frozen=True)
class PooledRanks:
    """The pooled cumulative probabilities at the boundaries between levels."""

    group_proportions: Floats  # (2,)
    level_masses: Floats  # (2, levels): each group's distribution

    @cached_property
    def _pooled_masses(self) -> Floats:
        return self.group_proportions @ self.level_masses

    @cached_property
    def _extreme_levels(self) -> Ints:
        """The first and last levels with positive mass; a bootstrap replicate may omit those beyond."""
        return np.flatnonzero(self._pooled_masses)[[0, -1]]

    @cached_property
    def boundaries(self) -> Floats:
        low, high = _OUTER_RANK_FRACTION * self._pooled_masses[self._extreme_levels]
        return np.concatenate([[0], self._pooled_masses.cumsum()]).clip(low, 1 - high)

    def compute_mass_gradient(self, by_boundaries: Floats) -> Floats:
        """Chain derivatives in `boundaries` to those in `level_masses`, up to a constant for each group."""
        first, last = self._extreme_levels
        gradient = np.zeros(len(self._pooled_masses))
        gradient[first + 1 : last + 1] = -by_boundaries[first + 1 : last + 1].cumsum()
        gradient[first] += _OUTER_RANK_FRACTION * by_boundaries[: first + 1].sum()
        gradient[last] -= _OUTER_RANK_FRACTION * by_boundaries[last + 1 :].sum()
        return self.group_proportions[:, None] * gradient


@dataclass(frozen=True)
class MixtureScores:
    """The levels' scores under one mixture, whose control component is standard normal.

    The mixture's `parameters` are the case component's mean and log SD. The scores' *moments* are the cases'
    mean and log SD, then the controls'.
    """

    parameters: Floats
    ranks: PooledRanks

    def _compute_cdf(self, scores: Floats) -> Floats:
        (mean, log_sd), (cases, controls) = self.parameters, self.ranks.group_proportions
        return cases * special.ndtr((scores - mean) / np.exp(log_sd)) + controls * special.ndtr(scores)

    def _compute_densities(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the case component's contribution to the density, and the density."""
        (mean, log_sd), (cases, controls) = self.parameters, self.ranks.group_proportions
        case_density = cases * np.exp(-log_sd) * compute_normal_density((scores - mean) / np.exp(log_sd))
        return case_density, case_density + controls * compute_normal_density(scores)

    @cached_property
    def _quantiles(self) -> Floats:
        (mean, log_sd), boundaries = self.parameters, self.ranks.boundaries
        grid = np.sort(np.concatenate([_QUANTILE_GRID, mean + np.exp(log_sd) * _QUANTILE_GRID]))
        start = np.interp(boundaries, self._compute_cdf(grid), grid)
        return start - (self._compute_cdf(start) - boundaries) / self._compute_densities(start)[1]

    @cached_property
    def scores(self) -> Floats:
        return _compute_midpoints(self._quantiles)

    @cached_property
    def means(self) -> Floats:
        return self.ranks.level_masses @ self.scores

    @cached_property
    def _deviations(self) -> Floats:
        return self.scores - self.means[:, None]

    @cached_property
    def variances(self) -> Floats:
        return np.vecdot(self.ranks.level_masses, self._deviations**2)

    @cached_property
    def _densities(self) -> tuple[Floats, Floats]:
        return self._compute_densities(self._quantiles)

    @cached_property
    def _scores_by_parameters(self) -> Floats:
        case_probabilities = np.divide(*self._densities)
        by_log_sd = case_probabilities * (self._quantiles - self.parameters[0])
        return _compute_midpoints(np.array([case_probabilities, by_log_sd]).T)

    @cached_property
    def _moments_by_scores(self) -> Floats:
        by_log_sd = self.ranks.level_masses * self._deviations / self.variances[:, None]
        return np.stack([self.ranks.level_masses, by_log_sd], axis=1).reshape(4, -1)

    @cached_property
    def _moments_by_parameters(self) -> Floats:
        return self._moments_by_scores @ self._scores_by_parameters

    def _match_moments(self) -> tuple[Floats, Floats]:
        """Return the parameters that the moments imply, and their Jacobian (2, 4) in the moments."""
        case_sd, control_sd = np.sqrt(self.variances)
        mean = (self.means[0] - self.means[1]) / control_sd
        jacobian = np.array([[1 / control_sd, 0, -1 / control_sd, -mean], [0, 1, 0, -1]])
        return np.array([mean, np.log(case_sd / control_sd)]), jacobian

    def compute_residual(self) -> tuple[Floats, Floats]:
        """Return the implied parameters minus `parameters`, and the Jacobian (2, 2) of that difference."""
        implied_parameters, by_moments = self._match_moments()
        return implied_parameters - self.parameters, by_moments @ self._moments_by_parameters - np.eye(2)

    def compute_mass_gradient(self, by_scores: Floats, by_moments: Floats) -> Floats:
        """Chain derivatives in the scores (levels,) and moments (4,) to those in the masses (2, levels).

        `parameters` must be a root of the residual; they follow the masses by the implicit function theorem.
        """
        parameters_by_moments = self._match_moments()[1]
        by_moments = np.linalg.solve(
            np.eye(4) - (self._moments_by_parameters @ parameters_by_moments).T,
            by_moments + by_scores @ self._scores_by_parameters @ parameters_by_moments,
        )
        by_quantiles = np.convolve(by_scores + by_moments @ self._moments_by_scores, [0.5, 0.5])
        by_means, by_variances = by_moments[::2, None], (by_moments[1::2] / (2 * self.variances))[:, None]
        gradient = self._deviations * (by_means + by_variances * self._deviations)
        gradient += self.ranks.compute_mass_gradient(by_quantiles / self._densities[1])
        return gradient - np.vecdot(self.ranks.level_masses, gradient)[:, None]


def _require_overlap(level_masses: Floats) -> None:
    """Raise FitError for separated groups, whose mean difference or SD ratio is infinite."""
    cases, controls = (np.flatnonzero(masses) for masses in level_masses)
    for (inner_name, inner), (outer_name, outer) in permutations([("case", cases), ("control", controls)]):
        if not (len(outer) and np.any((outer[0] < inner) & (inner < outer[-1]))):
            raise FitError(
                f"The groups are separated: no {inner_name} has a measurement strictly inside the "
                f"{outer_name}s' range, so the ranks do not determine a transformation. {_IDENTITY_REMEDY}"
            )


def _solve_mixture(ranks: PooledRanks) -> MixtureScores:
    _require_overlap(ranks.level_masses)
    with np.errstate(all="ignore"):
        solution = optimize.root(
            lambda parameters: MixtureScores(parameters, ranks).compute_residual(),
            np.zeros(2),  # plain normal scores
            jac=True,
            options={"diag": np.ones(2), "factor": 1},
        )
    if not np.abs(solution.fun).max() < _RESIDUAL_TOLERANCE:
        raise FitError(
            f"The transformation did not converge: the groups overlap too little. {_IDENTITY_REMEDY}"
        )
    return MixtureScores(solution.x, ranks)


@dataclass(frozen=True)
class TransformedEstimator:
    """The ANOVA of `untransformed`, after a transformation that is re-estimated for each set of weights."""

    untransformed: AnovaEstimator

    @cached_property
    def _unique_values(self) -> tuple[Floats, Ints]:
        return np.unique(self.untransformed.values, return_inverse=True)

    @property
    def levels(self) -> Floats:
        return self._unique_values[0]

    @property
    def level_index(self) -> Ints:
        """Each measurement's index in `levels`."""
        return self._unique_values[1]

    @cached_property
    def mass_index(self) -> Ints:
        """Each measurement's index in a flattened array of shape (2, levels)."""
        is_control = self.untransformed.subject_index >= self.untransformed.case_row_count
        return np.where(is_control, self.level_index + len(self.levels), self.level_index)

    def fit_transformation(self, weights: Floats) -> Transformation:
        """Solve for the transformation at `weights` (subjects,).

        A subject's weight is divided among its measurements. The groups are mixed in proportion to their
        numbers of subjects, so that rescaling one group's weights changes nothing.
        """
        anova = self.untransformed
        measurement_weights = anova.repeat_counts * (weights / anova.sizes)[anova.subject_index]
        masses = np.bincount(self.mass_index, measurement_weights, 2 * len(self.levels)).reshape(2, -1)
        group_proportions = np.array(anova.subject_counts) / sum(anova.subject_counts)
        mixture = _solve_mixture(PooledRanks(group_proportions, masses / masses.sum(axis=1, keepdims=True)))
        return Transformation(self, weights, mixture)

    def estimate_parameters(self, weights: Floats, marker_values: Floats | None = None) -> Estimate:
        """Refit at `weights` (subjects,). See `Transformation.estimate_parameters`."""
        return self.fit_transformation(weights).estimate_parameters(marker_values)


@dataclass(frozen=True)
class Transformation:
    """A fitted transformation, scaled so that the controls' mean is 0 and the groups' variances average 1."""

    estimator: TransformedEstimator
    weights: Floats
    mixture: MixtureScores

    @cached_property
    def scores(self) -> Floats:
        """The transformed value of each of `estimator.levels`."""
        mixture = self.mixture
        return (mixture.scores - mixture.means[1]) / np.sqrt(mixture.variances.mean())

    @cached_property
    def anova(self) -> AnovaEstimator:
        """The ANOVA of the scores, which treats them as fixed."""
        return replace(self.estimator.untransformed, values=self.scores[self.estimator.level_index])

    def invert_scores(self, scores: Floats) -> Floats:
        """Map `scores` (any shape) to the marker's units, by linear interpolation between levels."""
        return np.interp(scores, self.scores, self.estimator.levels)

    def _pull_back_scores(self, by_scores: Floats) -> Floats:
        """Map a statistic's derivatives in `scores` to each subject's influence on it through them."""
        variances, anova = self.mixture.variances, self.estimator.untransformed
        by_mixture_scores = by_scores / np.sqrt(variances.mean())
        by_case_sd, by_control_sd = -(by_scores @ self.scores) * variances / variances.sum()
        by_moments = np.array([0, by_case_sd, -by_mixture_scores.sum(), by_control_sd])
        by_masses = self.mixture.compute_mass_gradient(by_mixture_scores, by_moments)
        influence = anova.sum_by_subject(by_masses.take(self.estimator.mass_index)) / anova.sizes
        for group in self.anova.groups:
            influence[group.rows] /= self.weights[group.rows].sum()
        return influence

    def pull_back_moments(self, rows: slice, by_mean: Floats, by_sum_of_squares: Floats) -> Floats:
        """Return each subject's influence (subjects,) on a statistic, through the transformation.

        `by_mean` and `by_sum_of_squares` are the statistic's derivatives in the moments of subject `rows`.
        """
        by_values = self.anova.compute_value_gradient(rows, by_mean, by_sum_of_squares)
        return self._pull_back_scores(np.bincount(self.estimator.level_index, by_values).astype(float))

    def _pull_back_interpolation(self, marker_value: float) -> Floats:
        levels = self.estimator.levels
        index = int(np.clip(levels.searchsorted(marker_value), 1, len(levels) - 1))
        fraction = (marker_value - levels[index - 1]) / (levels[index] - levels[index - 1])
        by_scores = np.zeros(len(levels))
        by_scores[index - 1 : index + 1] = 1 - fraction, fraction
        return self._pull_back_scores(by_scores)

    def estimate_parameters(self, marker_values: Floats | None = None) -> Estimate:
        """Return the 8 parameters, then the scores of `marker_values` (k,), which lie within the levels.

        The influences include the estimation of the transformation.
        """
        marker_values = np.empty(0) if marker_values is None else marker_values
        direct, control_mean = self.anova.estimate_parameters(self.weights), GROUP_PARAMETER_COUNT + MEAN
        value = np.concatenate([direct.value, np.interp(marker_values, self.estimator.levels, self.scores)])
        value[control_mean] = 0  # exactly, without rounding error

        def compute_influence() -> Floats:
            influence = np.pad(direct.influence(), ((0, 0), (0, len(marker_values))))
            columns = iter(influence.T)
            for group in self.anova.groups:
                for gradients in group.iterate_gradients(self.weights):
                    next(columns)[:] += self.pull_back_moments(group.rows, *gradients)
            for column, marker_value in zip(columns, marker_values, strict=True):
                column[:] = self._pull_back_interpolation(marker_value)
            influence[:, control_mean] = 0
            return influence

        return Estimate(value, compute_influence)
