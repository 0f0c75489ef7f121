"""The likelihood of a cumulative probit model with any number of levels.

A row lies below the cut c with probability Phi((1 + slope) (c - mean) / exp(log_sd) - shift), where each of
the four terms is linear in a design. The mean and log SD alone are McCullagh's (1980) location-scale model;
a shift and a slope in cases make it the latent binormal model. The cuts' information is tridiagonal, so the
time is linear in the rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg, special

from rocreg.errors import FitError
from rocreg.numerics.arrays import Floats, Ints, compute_linear_score
from rocreg.numerics.linear_algebra import compute_gram_matrix
from rocreg.numerics.links import compute_normal_density
from rocreg.numerics.newton import NEWTON_TOLERANCE, maximise_concave
from rocreg.numerics.row_selection import list_consecutive_slices

_INFINITE_CUT = 1e100  # finite, so that its product with a density of zero is zero
MAX_PROBIT = 40  # the normal density underflows to zero here


class LatentTerms[Value](NamedTuple):
    """One value for each linear term, in the order of their coefficients."""

    mean: Value
    log_sd: Value
    slope: Value
    shift: Value


_MEAN, _LOG_SD, _SLOPE, _SHIFT = range(4)


@dataclass(frozen=True)
class OrdinalLikelihood:
    """The weighted mean log-likelihood and its derivatives at `parameters`: the cuts, then the coefficients.

    `intervals` (2, n) has each row's lower and upper index in `cuts`. Finite ones are consecutive.
    `designs` are (n, columns) and may have no columns. `proportions` (n,) are weights that sum to one, and
    `penalty` (p, p) is the precision of a normal prior on the p coefficients.
    """

    intervals: Ints
    designs: LatentTerms[Floats]
    proportions: Floats
    penalty: Floats
    parameters: Floats

    @property
    def cut_count(self) -> int:
        return len(self.parameters) - len(self.penalty)

    @cached_property
    def cuts(self) -> Floats:
        """The cuts, between minus and plus infinity."""
        return np.concatenate([[-_INFINITE_CUT], self.parameters[: self.cut_count], [_INFINITE_CUT]])

    @cached_property
    def term_indices(self) -> LatentTerms[slice]:
        """The indices in `parameters` of each term's coefficients."""
        widths = self.cut_count, *(design.shape[1] for design in self.designs)
        return LatentTerms(*list_consecutive_slices(widths)[1:])

    @cached_property
    def _active_terms(self) -> list[int]:
        return [term for term, design in enumerate(self.designs) if design.shape[1]]

    @cached_property
    def _predictors(self) -> tuple[Any, Any, Any, Any]:
        """Each row's mean, SD, one plus slope, and shift; a term without columns gives a scalar."""
        mean, log_sd, slope, shift = (
            compute_linear_score(design, self.parameters[indices]) if design.shape[1] else 0.0
            for design, indices in zip(self.designs, self.term_indices, strict=True)
        )
        return mean, np.exp(log_sd), np.where(slope > -1, 1 + slope, np.nan), shift

    def _compute_probits(self, cut: Ints) -> tuple[Floats, Floats, dict[int, Floats]]:
        """Return the probits at `cut` (j, n), and their derivatives in the cut and in each active term."""
        mean, sd, slope, shift = self._predictors
        standardized = (self.cuts[cut] - mean) / sd
        scaled, by_cut = slope * standardized, slope / sd
        by_term = -by_cut, -scaled, standardized, np.array(-1.0)
        probits = (scaled - shift).clip(-MAX_PROBIT, MAX_PROBIT)
        return probits, by_cut, {term: by_term[term] for term in self._active_terms}

    @cached_property
    def _interval_probits(self) -> tuple[Floats, Floats, dict[int, Floats]]:
        return self._compute_probits(self.intervals)

    @cached_property
    def _probabilities(self) -> Floats:
        """The probability (n,) of each row's interval: NaN outside the domain, and 1 at a weight of zero."""
        probits = self._interval_probits[0]
        sign = np.where(probits[0] > 0, -1.0, 1.0)
        lower, upper = special.ndtr(sign * probits)
        mass = sign * (upper - lower)
        return np.where(self.proportions > 0, np.where(mass > 0, mass, np.nan), 1)

    @cached_property
    def _probit_scores(self) -> Floats:
        """The derivatives (2, n) of each row's log-likelihood in the probits of its interval."""
        scores = compute_normal_density(self._interval_probits[0]) / self._probabilities
        scores[0] *= -1
        return scores

    @property
    def value(self) -> float:
        """The weighted mean log-likelihood, without the penalty."""
        return float(self.proportions @ np.log(self._probabilities))

    @property
    def residuals(self) -> Floats:
        """Each row's expected latent error."""
        return -self._probit_scores.sum(axis=0)

    def _sum_by_cut(self, cut: Ints, values: Floats) -> Floats:
        return np.bincount(cut.ravel(), values.ravel(), len(self.cuts))[1:-1]

    def _chain_probits(
        self, cut: Ints, by_probit: Floats, by_cut: Floats, by_term: dict[int, Floats]
    ) -> Floats:
        """Return the gradient in `parameters`, given the derivatives `by_probit` (j, n) at `cut` (j, n)."""
        sums = ((by_probit * change).sum(axis=0) @ self.designs[term] for term, change in by_term.items())
        return np.concatenate([self._sum_by_cut(cut, by_probit * by_cut), *sums])

    def compute_score(self) -> Floats:
        """Return the gradient of the penalised log-likelihood."""
        by_probit = self._probit_scores * self.proportions
        score = self._chain_probits(self.intervals, by_probit, *self._interval_probits[1:])
        score[self.cut_count :] -= self.penalty @ self.parameters[self.cut_count :]
        return score

    def compute_distribution(self, cut: int, weights: Floats) -> tuple[Floats, Floats]:
        """Return each row's probability (n,) of lying below `cuts[cut]`.

        Also return the gradients (parameters, k) of its sums with each row of `weights` (k, n).
        """
        cuts = np.full((1, len(self.proportions)), cut)
        probits, *derivatives = self._compute_probits(cuts)
        density = compute_normal_density(probits)
        gradients = [self._chain_probits(cuts, density * row, *derivatives) for row in weights]  # type: ignore[arg-type]
        return special.ndtr(probits[0]), np.transpose(gradients)

    def _compute_information(self, is_exact: bool) -> tuple[Floats, Floats, Floats]:
        """Return the cuts' three bands (3, cuts), their border (cuts, p) and the coefficients' block."""
        (probits, by_cut, by_term), cut_count = self._interval_probits, self.cut_count
        scores = self._probit_scores * self.proportions
        diagonal, off_diagonal = scores * (self._probit_scores + probits), scores[0] * self._probit_scores[1]
        bands = np.zeros((3, cut_count))
        bands[1] = self._sum_by_cut(self.intervals, diagonal * by_cut**2)
        bands[0, 1:] = bands[2, :-1] = self._sum_by_cut(self.intervals[0], off_diagonal * by_cut**2)[:-1]
        border, corner = np.empty((len(self.penalty), cut_count)), np.zeros_like(self.penalty)
        blocks = list_consecutive_slices(design.shape[1] for design in self.designs)
        for term, change in by_term.items():
            design = self.designs[term]
            weighted = exact = diagonal * change + off_diagonal * (
                change[::-1] if change.ndim == 2 else change
            )
            # The derivatives in the cut, mean and log SD are proportional to (1 + slope) / SD.
            if is_exact and term in (_LOG_SD, _SLOPE):
                exact = weighted + (scores if term == _LOG_SD else -scores / self._predictors[_SLOPE])
            with_cuts = exact * by_cut
            for row, column in zip(border[blocks[term]], design.T, strict=True):
                row[:] = self._sum_by_cut(self.intervals, with_cuts * column)
            for other in (other for other in by_term if other <= term):
                products = ((exact if other <= _LOG_SD else weighted) * by_term[other]).sum(axis=0)
                block = compute_gram_matrix(self.designs[other], products, design)
                corner[blocks[other], blocks[term]], corner[blocks[term], blocks[other]] = block, block.T
        return bands, border.T, corner + self.penalty

    def solve_information(self, right_side: Floats) -> Floats:
        """Apply the inverse information to the columns of `right_side` (parameters, k).

        Where the likelihood is not concave, which is away from its maximum, it is the Gauss-Newton matrix.
        """
        by_cut, by_coefficient = right_side[: self.cut_count], right_side[self.cut_count :]
        for is_exact in (True, False):
            bands, border, corner = self._compute_information(is_exact)
            solved = linalg.solve_banded((1, 1), bands, np.hstack([border, by_cut]), check_finite=False)
            solved_border, cuts = solved[:, : len(corner)], solved[:, len(corner) :]
            complement = corner - border.T @ solved_border
            if np.linalg.eigvalsh(complement).min(initial=1) > 0:
                break
        coefficients = np.linalg.solve(complement, by_coefficient - border.T @ cuts)
        return np.vstack([cuts - solved_border @ coefficients, coefficients])

    def project_scores(self, directions: Floats) -> Floats:
        """Return each row's score times `directions` (parameters, k), with shape (n, k)."""
        (_, by_cut, by_term), scores = self._interval_probits, self._probit_scores
        cuts = np.pad(directions[: self.cut_count].T, ((0, 0), (1, 1)))
        lower, upper = scores * by_cut
        products = lower * cuts.take(self.intervals[0], axis=1) + upper * cuts.take(self.intervals[1], axis=1)
        for term, change in by_term.items():
            predictors = directions[self.term_indices[term]].T @ self.designs[term].T
            products += (scores * change).sum(axis=0) * predictors
        return products.T

    def find_maximum(self, tolerance: float = NEWTON_TOLERANCE) -> Self:
        """Return the likelihood at its maximum, starting from `parameters`; raise FitError if it has none."""

        def compute_derivatives(parameters: Floats) -> tuple[Floats, Floats]:
            likelihood = replace(self, parameters=parameters)
            score = likelihood.compute_score()
            if not np.isfinite(score).all():
                return score, score
            return score, likelihood.solve_information(score[:, None])[:, 0]

        try:
            return replace(self, parameters=maximise_concave(compute_derivatives, self.parameters, tolerance))
        except np.linalg.LinAlgError:
            raise FitError("The information of the cumulative probit model is singular.") from None
