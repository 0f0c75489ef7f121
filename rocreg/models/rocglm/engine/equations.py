"""One marker's estimating equations in a ROC-GLM, and its cases' and controls' influence through them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from rocreg.curves.parametric.baseline import FreeBaseline, compute_baseline_slope
from rocreg.curves.parametric.curve import ParametricCurves
from rocreg.models.rocglm.engine.grids import ByRate, FixedGrid, Rates
from rocreg.models.rocglm.engine.model import RocGlm
from rocreg.models.rocglm.engine.sums import BlockSums, Cells, compute_predictor
from rocreg.numerics.arrays import Floats, Ints, iterate_blocks, sum_by_group
from rocreg.numerics.lazy_matrix import LazyMatrix, Matrix, stack_rows
from rocreg.numerics.linear_algebra import compute_row_leverage
from rocreg.numerics.links import LOG
from rocreg.placement.methods import FittedControlModel, PlacementValues, fit_control_model
from rocreg.placement.steps import DetectionSteps, compute_detection_steps


@dataclass(frozen=True)
class Responses:
    """The first stage at given row weights, which does not depend on the baseline's functions."""

    weights: Floats
    control_model: FittedControlModel
    placements: PlacementValues
    rates: Rates
    steps: DetectionSteps


def compute_responses(model: RocGlm, weights: Floats) -> Responses:
    """Return the first stage of `model` at the row `weights` (n,), cases first."""
    control_model = fit_control_model(model.controls, weights[len(model.marker) :])
    placements = control_model.compute_placement_values(model.marker, model.profile)
    rates = model.grid.compute_rates(control_model, len(model.marker))
    return Responses(weights, control_model, placements, rates, model.grid.compute_steps(placements, rates))


class QuasiLikelihood:
    """The estimating equations at given placements, in the coefficients of the scaled features."""

    def __init__(self, model: RocGlm, rates: Rates, steps: DetectionSteps, weights: Floats) -> None:
        self.model, self.rates, self.weights = model, rates, weights
        if not weights.all():
            positive = np.flatnonzero(weights[steps.case])
            steps = DetectionSteps(steps.case[positive], steps.step[positive], steps.mass[positive])
        self.steps = steps
        self.proportions = weights[steps.case] * steps.mass / (weights.sum() * rates.t.shape[1])
        self.features = model.features.take(steps.case, axis=1)
        self.t = rates.t if rates.used.all() else np.where(rates.used, rates.t, np.mean(model.fpr_range))
        self.functions = model.evaluate_functions(self.t)
        representative, pattern = model.patterns
        pattern, group = pattern[steps.case], rates.group[representative]
        self.cells = Cells(model.link, steps.step, pattern, group, self.functions, rates.used, model.pairs)

    def compute_curve_coefficients(self, coefficients: Floats, cases: Ints) -> Floats:
        """Return the coefficients (m, functions) of the functions of t for the indices `cases` (m,)."""
        feature, function = self.model.layout
        table = np.zeros((len(self.model.features), self.model.function_count))
        table[feature, function] = coefficients
        return self.model.features[:, cases].T @ table

    def _iterate_blocks(self, coefficients: Floats) -> Iterator[tuple[slice, BlockSums]]:
        """Yield blocks of steps with their sums over the grid: scores first, then curvatures."""
        additive = self.model.additive
        row_part = coefficients[additive] @ self.features[1 : 1 + additive.stop - additive.start]
        non_additive = coefficients.copy()
        non_additive[additive] = 0
        curve_coefficients = self.compute_curve_coefficients(non_additive, self.model.patterns[0])
        sums, width = self.cells.prepare_sums(row_part, curve_coefficients)
        for rows in iterate_blocks(len(row_part), width):
            yield rows, sums(rows)

    def compute_equations(self, coefficients: Floats, scores: Floats | None = None) -> tuple[Floats, Floats]:
        """Return the information (p, p) and score (p,), and add each case's score to `scores` (p, m)."""
        model, (basis, in_basis) = self.model, self.model.feature_basis
        (feature, function), size, function_count = model.layout, len(model.baseline), model.function_count
        moments = np.zeros((len(self.features), function_count + len(model.pairs)))
        half_information = np.zeros((len(feature),) * 2)
        for rows, sums in self._iterate_blocks(coefficients):
            features, proportions = self.features[:, rows], self.proportions[rows]
            moments += in_basis @ sums.sum_rows(features[basis] * proportions)
            if scores is not None:
                case, by_function = self.steps.case[rows], sums.get_columns(slice(function_count)).T
                by_step = features[feature] * (by_function * self.steps.mass[rows])[function]
                count = case[-1] + 1 - case[0]
                scores[:, case[0] : case[-1] + 1] += sum_by_group(case - case[0], by_step.T, count).T
            for pair, first, second in model.covariate_pairs:
                column = sums.get_columns(slice(function_count + pair, function_count + pair + 1))[:, 0]
                weighted = features[feature[first]] * (column * proportions)
                block = weighted @ features[feature[second]].T
                half_information[first[:, None], second] += block / 2 if first is second else block
        # The baseline's feature is one, so its rows need no product of features.
        curvature = np.zeros((len(moments), function_count, function_count))
        a, b = model.pairs.T
        curvature[:, a, b] = curvature[:, b, a] = moments[:, function_count:]
        half_information[:, :size] = curvature[feature, function, :size]
        half_information[:size, :size] /= 2
        return half_information + half_information.T, moments[feature, function]

    def compute_pooled_tpr(self) -> Floats:
        """Return the weighted proportion of cases detected at each grid point."""
        counts = np.bincount(self.steps.step, self.proportions, self.t.shape[1] + 1)
        return np.cumsum(counts)[:-1] / counts.sum()

    def compute_start(self) -> Floats:
        """Return the least-squares baseline of the pooled curve, with no covariate effects."""
        model, t = self.model, self.t.mean(axis=0)
        # An extreme proportion would distort a parametric baseline, but is correct for a free intercept.
        min_tpr = 1e-6 if isinstance(model.baseline, FreeBaseline) else 0.02
        target = (
            self.t.min(axis=0) / 2
            if model.link is LOG
            else self.compute_pooled_tpr().clip(min_tpr, 1 - min_tpr)
        )
        design = np.delete(model.baseline(t), model.spline_terms, axis=1)
        baseline = np.linalg.lstsq(design, model.link.forward(target), rcond=None)[0]
        return np.r_[baseline, np.zeros(len(model.layout[0]) - len(baseline))]


@dataclass(frozen=True)
class MarkerFit:
    """One marker's equations at the `scaled` coefficients that solve their sum over the markers."""

    model: RocGlm
    responses: Responses
    likelihood: QuasiLikelihood
    scaled: Floats

    def build_extreme_curves(self) -> ParametricCurves:
        """Return the curves of the cases with the minimum or maximum of some coefficient of t."""
        model = self.model
        curve_coefficients = self.likelihood.compute_curve_coefficients(
            self.scaled, np.arange(len(model.marker))
        )
        curve_coefficients = curve_coefficients[
            np.r_[curve_coefficients.argmin(axis=0), curve_coefficients.argmax(axis=0)]
        ]
        baseline, constant = np.hsplit(curve_coefficients, [len(model.baseline)])
        coefficients = baseline + constant.sum(axis=1, keepdims=True)
        return ParametricCurves(coefficients, model.link, model.baseline, model.fpr_range)

    def compute_leverage(self) -> Floats:
        case_leverage = compute_row_leverage(self.model.features.T, self.likelihood.weights)
        return np.r_[case_leverage, self.responses.control_model.compute_leverage()]

    def compute_scores(self) -> tuple[Floats, Floats]:
        """Return the information (p, p), summed over the cases, and each case's score (p, m)."""
        scores = np.zeros((len(self.scaled), len(self.model.marker)))
        return self.likelihood.compute_equations(self.scaled, scores)[
            0
        ] * self.likelihood.weights.sum(), scores

    def build_influence(self, bread: Floats, scores: Floats) -> Matrix:
        """Return the influence (n, k), given `bread` (k, p) and the cases' `scores` (p, m).

        `bread` is the statistics' gradient times the inverse of all the markers' information.
        """
        grid, bread = self.model.grid, bread / self.model.grid.rate_count
        case_influence = LazyMatrix((scores.shape[1], len(bread)), lambda rows: (bread @ scores[:, rows]).T)
        if isinstance(grid, FixedGrid):
            compute_derivatives = partial(self._compute_placement_derivatives, grid, bread)
            control_influence = self.responses.placements.build_influence(compute_derivatives)
        else:
            blocks = self._iterate_rate_derivatives()
            by_rate = ((groups, np.tensordot(bread, change, 1)) for groups, change in blocks)
            control_influence = grid.pull_back(self.responses.control_model, by_rate)
        return stack_rows(case_influence, control_influence)

    def _compute_placement_derivatives(
        self, grid: FixedGrid, bread: Floats, rows: slice
    ) -> tuple[Floats, Floats]:
        """Return the derivatives (rows, k) in cases' placement limits, smoothing each step over a window."""
        model, likelihood, (feature, function) = self.model, self.likelihood, self.model.layout
        windows = grid.compute_windows(min(model.observation_count, model.controls.observation_count))
        lo, hi = (limits[rows] for limits in grid.get_placement_limits(self.responses.placements))
        case, step, mass = compute_detection_steps(lo, hi, np.maximum.accumulate(windows.ravel()))
        in_window = np.flatnonzero(step % 2)
        case, point, mass = case[in_window], step[in_window] // 2, mass[in_window]
        density = likelihood.weights[rows][case] * mass / np.diff(windows)[point, 0]
        design = model.features[:, rows].take(case, axis=1)[feature]
        design *= likelihood.functions[function, 0].take(point, axis=1)
        eta = np.minimum(self.scaled @ design, -1e-3 if model.link is LOG else np.inf)
        change = bread @ design * (-density * model.link.compute_score_difference(eta))
        width = (hi - lo)[case]
        upper = np.divide(grid.t[point] - lo[case], width, out=np.ones(len(case)), where=width > 0).clip(0, 1)
        by_hi = sum_by_group(case, (change * upper).T, len(lo))
        return sum_by_group(case, change.T, len(lo)) - by_hi, by_hi

    def _iterate_rate_derivatives(self) -> ByRate:
        """Yield the equations' derivatives in the rates. At fixed thresholds the responses are constant."""
        model, likelihood = self.model, self.likelihood
        (feature, function), rates, steps = model.layout, likelihood.rates, likelihood.steps
        order, rate_count = np.argsort(rates.group[steps.case], kind="stable"), rates.t.shape[1]
        for rows in iterate_blocks(len(order), 2 * rate_count * len(feature)):
            case, step = steps.case[order[rows]], steps.step[order[rows]]
            groups, group_starts, local_group = np.unique(
                rates.group[case], return_index=True, return_inverse=True
            )
            slopes = compute_baseline_slope(model.baseline, likelihood.t[groups])[0].transpose(2, 0, 1)
            values, slopes = (
                likelihood.functions[:, groups[local_group]],
                (slopes * rates.used[groups])[:, local_group],
            )
            curve_coefficients = likelihood.compute_curve_coefficients(self.scaled, case)
            detected = np.arange(rate_count) >= step[:, None]
            score, curvature = model.link.compute_binary_score(
                compute_predictor(curve_coefficients, values), detected
            )
            change = (score * slopes - curvature * compute_predictor(curve_coefficients, slopes) * values)[
                function
            ]
            change *= (model.features[:, case][feature] * likelihood.weights[case])[..., None]
            yield (
                groups,
                change if len(groups) == len(case) else np.add.reduceat(change, group_starts, axis=1),
            )
