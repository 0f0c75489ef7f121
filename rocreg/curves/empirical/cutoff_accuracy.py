"""The rates, likelihood ratios and predictive values of decision rules."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from rocreg.curves.empirical.cutoffs import COUNT_COLUMNS, DecisionRules
from rocreg.curves.empirical.estimation import estimate_measure
from rocreg.curves.empirical.measures import PositiveRates
from rocreg.curves.tables import ESTIMATE_COLUMNS
from rocreg.inference import EstimateWithCovariance, SurveyDesign, VarianceEstimator
from rocreg.inference.empirical_intervals import (
    WaldInterval,
    compute_correlation,
    compute_proportion_limits,
    compute_ratio_limits,
    compute_subset_limits,
)
from rocreg.numerics.arrays import Bools, Floats, iterate_blocks
from rocreg.numerics.estimate import Estimate

Prevalence = float | Literal["sample"] | None

RATIO_MEASURES = ("positive likelihood ratio", "negative likelihood ratio")
PREDICTIVE_MEASURES = ("positive predictive value", "negative predictive value")
_BLOCK_CELL_COUNT, _MAX_BLOCK_SIZE = 1 << 22, 50  # rules times rows, and rules, estimated together
_UNDEFINED = (np.nan,) * len(ESTIMATE_COLUMNS)

type _Measures = dict[str, tuple[float, ...]]  # the ESTIMATE_COLUMNS of each measure


def build_accuracy_table(
    rules: DecisionRules, prevalence: Prevalence, uses_wald: bool, alpha: float
) -> pd.DataFrame:
    """Tabulate each of `rules`: its rates and likelihood ratios, any predictive values, and its counts."""
    design, by_rule, counts = rules.series.domain.sample.design, [], []
    width = max(len(design.counts), _BLOCK_CELL_COUNT // _MAX_BLOCK_SIZE)
    for block in (rules[indices] for indices in iterate_blocks(len(rules.cutoffs), width, _BLOCK_CELL_COUNT)):
        rates = estimate_measure([block.series], PositiveRates(block.vertices))
        for index, is_positive in enumerate(block.classify_rows()):
            known = None if prevalence == "sample" else prevalence
            measures = _derive_measures(rates[2 * index : 2 * index + 2], design, known, uses_wald, alpha)
            if prevalence == "sample":
                measures |= _estimate_predictive_values(design, is_positive, uses_wald, alpha)
            by_rule.append(measures)
        counts.append(block.count_results())
    names = list(by_rule[0])
    values = np.array([row for measures in by_rule for row in measures.values()])
    return pd.DataFrame(
        {"cutoff": [cutoff for cutoff in rules.cutoffs for _ in names], "measure": names * len(by_rule)}
        | dict(zip(ESTIMATE_COLUMNS, values.T, strict=True))
        | dict(zip(COUNT_COLUMNS, np.hstack(counts).repeat(len(names), axis=1), strict=True))
    )


def _derive_measures(
    rates: EstimateWithCovariance,
    design: SurveyDesign,
    prevalence: float | None,
    uses_wald: bool,
    alpha: float,
) -> _Measures:
    """Return the measures of the true- and false-positive `rates` (2,), at any known `prevalence`."""
    value, error, covariance = rates.value, rates.std_error, rates.covariance
    if uses_wald:
        low, high = WaldInterval(rates).compute_interval(alpha)
    else:
        low, high = np.hstack(
            [compute_proportion_limits(rates[[group]], design, group, alpha) for group in (0, 1)]
        )
    correlation = compute_correlation(rates)

    def compute_std_error(gradient: Floats) -> float:
        return np.sqrt(max(gradient @ covariance @ gradient, 0))

    rows: _Measures = {
        "sensitivity": (value[0], error[0], low[0], high[0]),
        "specificity": (1 - value[1], error[1], 1 - high[1], 1 - low[1]),
    }
    results = {"positive": (value, low, high), "negative": (1 - value, 1 - high, 1 - low)}
    rows |= dict.fromkeys(RATIO_MEASURES + (() if prevalence is None else PREDICTIVE_MEASURES), _UNDEFINED)
    for name, (proportions, lower, upper) in results.items():
        if not proportions.any():  # no subject has this result, so its measures stay undefined
            continue
        ratio, *limits = compute_ratio_limits(proportions, lower, upper, correlation)
        std_error = (
            compute_std_error(np.array([1, -ratio]) / proportions[1]) if np.isfinite(ratio) else np.inf
        )
        rows[f"{name} likelihood ratio"] = (ratio, std_error, *limits)
        if prevalence is not None:
            risks = 1 - 1 / (1 + np.array([ratio, *limits]) * prevalence / (1 - prevalence))
            estimate, *limits = risks if name == "positive" else 1 - risks[[0, 2, 1]]
            marginal = proportions @ [prevalence, 1 - prevalence]
            gradient = prevalence * (1 - prevalence) * proportions[::-1] * [1, -1] / marginal**2
            rows[f"{name} predictive value"] = (estimate, compute_std_error(gradient), *limits)
    return rows


def _estimate_predictive_values(
    design: SurveyDesign, is_positive: Bools, uses_wald: bool, alpha: float
) -> _Measures:
    """Return the weighted proportions of correct results among positives and negatives, and of cases."""
    is_case, rows = design.is_case, dict.fromkeys((*PREDICTIVE_MEASURES, "prevalence"), _UNDEFINED)
    subsets = (is_case, is_positive), (~is_case, ~is_positive), (is_case, np.ones_like(is_case))
    for name, (is_event, is_member) in zip(rows, subsets, strict=True):
        if is_member.any():
            # Always analytic: resampling within cases and controls would hold the prevalence fixed.
            statistic = partial(_estimate_proportion, is_event, is_member)
            proportion = VarianceEstimator(design).estimate_variance(statistic)
            if uses_wald:
                limits = np.array(WaldInterval(proportion).compute_interval(alpha))
            else:
                limits = compute_subset_limits(
                    proportion, design, _count_effective_units(design, is_member), alpha
                )
            rows[name] = (*proportion.value, *proportion.std_error, *limits[:, 0])
    return rows


def _estimate_proportion(is_event: Bools, is_member: Bools, weights: Floats) -> Estimate:
    """Return the proportion of `is_event` (n,) among the rows of `is_member` (n,), under `weights` (n,)."""
    total = weights @ is_member
    value = weights @ (is_event & is_member) / total
    return Estimate(np.array([value]), lambda: (is_member * (is_event - value) / total)[:, None])


def _count_effective_units(design: SurveyDesign, is_member: Bools) -> float:
    """Return Kish's effective number of independent units among the rows of `is_member` (n,)."""
    weights = design.total_weights * is_member
    if design.cluster is None:
        return float(weights.sum() ** 2 / (weights @ design.weights))
    return float(weights.sum() ** 2 / np.square(np.bincount(design.cluster, weights)).sum())
