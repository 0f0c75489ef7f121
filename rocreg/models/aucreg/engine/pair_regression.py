"""Regression of [case > control] over pairs (Dodd and Pepe), with two-sample U-statistic influences.

A pair's design row is a case's part plus a control's part, so the score and the information need only each
subject's sums over its pairs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from rocreg.models.aucreg.engine.pairing import Block, Pairing
from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.linear_algebra import (
    ColumnScaling,
    compute_gram_matrix,
    compute_row_leverage,
    solve_least_squares,
)
from rocreg.numerics.links import IDENTITY, Link
from rocreg.numerics.newton import REPLICATE_TOLERANCE, maximise_concave, solve_newton_step


@dataclass(frozen=True)
class PairRegression:
    link: Link
    pairing: Pairing
    covariates: Floats  # of the cases
    differenced: Floats  # the columns whose case-minus-control differences enter; all rows, cases first

    @cached_property
    def _designs(self) -> tuple[Floats, Floats, Floats]:
        """The cases' and the sorted controls' parts of the scaled design, and the unscaling matrix."""
        scaling, difference_scaling = map(ColumnScaling.from_matrix, (self.covariates, self.differenced))
        cases, controls = np.split(difference_scaling(self.differenced)[:, 1:], [len(self.covariates)])
        case_design = np.hstack([scaling(self.covariates), cases])
        unscaling = np.diag(1 / np.concatenate([[1], scaling.spread, difference_scaling.spread]))
        unscaling[0, : 1 + len(scaling.spread)] = scaling.unscaling_matrix[0]
        return case_design, -controls[self.pairing.order], unscaling

    def _iterate_scores(self, coefficients: Floats) -> Iterator[tuple[Block, Floats, Floats]]:
        """Yield each block with its pairs' scores and curvatures."""
        case_design, control_design, _ = self._designs
        row_part, column_part = (
            case_design @ coefficients,
            control_design @ coefficients[case_design.shape[1] - control_design.shape[1] :],
        )
        for block in self.pairing.iterate_blocks():
            eta = np.repeat(row_part[block.cases], block.starts[1:] - block.starts[:-1])
            eta += column_part[block.controls].take(block.control)
            score, curvature = self.link.compute_binary_score(eta, block.higher)
            if len(tied := block.tied):
                score[tied], curvature[tied] = self.link.compute_score(eta[tied], np.array(0.5))
            yield block, score, curvature

    def _compute_equations(
        self, coefficients: Floats, case_weights: Floats, control_weights: Floats, by_subject: bool = False
    ) -> tuple[Floats, Floats]:
        """Return the information (p, p) and the score (p,), or with `by_subject` the sums (n, p)."""
        case_design, control_design, _ = self._designs
        shared = slice(case_design.shape[1] - control_design.shape[1], None)
        control_columns = np.vstack([control_weights, control_design.T * control_weights])
        case_columns = np.ascontiguousarray(
            case_design.T * case_weights if by_subject else case_weights[None]
        )
        # For each case, then each control: its pairs' scores and curvatures, times the partners' columns.
        case_scores, case_curvatures = np.zeros((2, len(control_columns), len(case_design)))
        control_scores, control_curvatures = (
            np.zeros((len(case_columns), len(control_design))),
            np.zeros(len(control_design)),
        )
        for block, score, curvature in self._iterate_scores(coefficients):
            cases, controls = block.cases, block.controls
            scores, transposed_scores = block.build_matrices(score)
            curvatures, transposed_curvatures = block.build_matrices(curvature)
            for k, column in enumerate(control_columns[:, controls]):
                case_curvatures[k, cases] = curvatures @ column
                if by_subject or k == 0:
                    case_scores[k, cases] = scores @ column
            for k, column in enumerate(case_columns[:, cases]):
                control_scores[k, controls] += transposed_scores @ column
            control_curvatures[controls] += transposed_curvatures @ case_weights[cases]
        information = compute_gram_matrix(case_design, case_weights * case_curvatures[0])
        cross = (case_design.T * case_weights) @ case_curvatures[1:].T
        information[:, shared] += cross
        information[shared] += cross.T
        information[shared, shared] += compute_gram_matrix(
            control_design, control_weights * control_curvatures
        )
        if not by_subject:
            total = (case_weights * case_scores[0]) @ case_design
            total[shared] += control_columns[1:] @ control_scores[0]
            return information, total
        sums = np.empty((case_design.shape[1], len(case_design) + len(control_design)))
        sums[:, : len(case_design)] = case_design.T * case_scores[0]
        sums[shared, : len(case_design)] += case_scores[1:]
        control_scores[shared] += control_scores[0] * control_design.T
        sums[:, len(case_design) + self.pairing.order] = control_scores
        return information, sums.T

    def _compute_start(self, case_weights: Floats, control_weights: Floats) -> Floats:
        """Return the coefficients of the binormal model fitted to the marker's normal scores."""
        (case_design, control_design, _), pairing = self._designs, self.pairing
        if self.link is IDENTITY:
            return np.r_[0.5, np.zeros(case_design.shape[1] - 1)]
        marker = np.concatenate([pairing.case_marker, pairing.control_marker])
        code = np.unique(marker, return_inverse=True)[1]
        mass = (
            np.bincount(
                code,
                np.concatenate([case_weights / case_weights.sum(), control_weights / control_weights.sum()]),
            )
            / 2
        )
        scores = special.ndtri(np.clip(np.cumsum(mass) - mass / 2, 1e-6, 1 - 1e-6))
        ranks = np.split(scores[code], [len(case_design)])
        size, means, variance = 1 + self.covariates.shape[1], [], 0.01
        designs = case_design[:, :size], np.column_stack([np.ones(len(control_design)), control_design])
        for design, rank, weights in zip(designs, ranks, (case_weights, control_weights), strict=True):
            means.append(solve_least_squares(design, rank, weights))
            variance += np.average((rank - design @ means[-1]) ** 2, weights=weights)
        # At equal covariates the controls' mean is that of the case's differenced columns.
        difference = designs[0] @ means[0] - means[1][0] + case_design[:, size:] @ means[1][1:]
        coefficients = np.r_[solve_least_squares(designs[0], difference, case_weights), -means[1][1:]]
        return coefficients / np.sqrt(variance) * self.link.forward(special.ndtr(np.array(1.0)))

    def fit(self, weights: Floats, start: Floats | None = None) -> Estimate:
        """Return the coefficients at the row `weights` (n,); from an earlier fit `start`, as a replicate."""
        case_design, _, unscaling = self._designs
        case_weights, unsorted = np.split(weights, [len(case_design)])
        control_weights = unsorted[self.pairing.order]
        normalized = case_weights / (self.pairing.candidate_count * case_weights.mean() * unsorted.mean())

        def compute_derivatives(coefficients: Floats) -> tuple[Floats, Floats]:
            return solve_newton_step(*self._compute_equations(coefficients, normalized, control_weights))

        initial = (
            self._compute_start(case_weights, control_weights)
            if start is None
            else np.linalg.solve(unscaling, start)
        )
        scaled = maximise_concave(compute_derivatives, initial, REPLICATE_TOLERANCE)

        @cache
        def compute_influence() -> Floats:
            information, sums = self._compute_equations(
                scaled, case_weights, control_weights, by_subject=True
            )
            return sums @ (unscaling @ np.linalg.inv(information)).T

        value = unscaling @ scaled
        if start is None:
            # A pass over the pairs is expensive, so that for the influence also gives the last Newton step.
            value += case_weights @ compute_influence()[: len(case_weights)]

        def compute_leverage() -> Floats:
            case_leverage = compute_row_leverage(case_design[:, : 1 + self.covariates.shape[1]], case_weights)
            return np.r_[case_leverage, np.full(len(control_weights), 1 / control_weights.sum())]

        return Estimate(value, compute_influence, compute_leverage)
