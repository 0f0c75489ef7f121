"""Uno's concordance up to a horizon, with the weights of Gerds and others under a Cox censoring model.

A case i and a subject j who outlives i's event weigh 1 / (G_i G_j), with both probabilities of remaining
uncensored taken just before that event. As in Wolbers and others, an earlier competing event counts as
outliving it, with G_j taken at j's own event.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rocreg.errors import FitError
from rocreg.inference.censoring import COMPETING_EVENT, EVENT, CensoringFit
from rocreg.inference.cohort_design import convert_log_weights
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.estimate import Estimate
from rocreg.numerics.ordered_pairs import sum_ordered_pairs

# The factor of 1 / G_j that is due to j's relative risk is constant over each of these steps of the hazard.
HAZARD_STEP_COUNT = 16


@dataclass(frozen=True)
class _PairSums:
    """Derivatives (2, m) of the concordant pairs' weight and of all pairs', in each row's quantities."""

    by_log_weight: Floats
    by_hazard: Floats
    by_log_risk: Floats


def estimate_concordance(fit: CensoringFit, level: Ints, includes_competing_events: bool) -> Estimate:
    """Return the concordance (1,) of a marker's ranks `level` (m,), and the influence of `fit`'s rows."""
    sums = _PairSums(*np.zeros((3, 2, len(level))))
    is_case = fit.model.event_type == EVENT
    is_case[fit.model.time.searchsorted(fit.model.horizon, "right") :] = False
    cases = np.flatnonzero(is_case)
    _add_later_subjects(sums, fit, level, cases)
    if includes_competing_events:
        _add_earlier_competing_events(sums, fit, level, cases)
    concordant, total = sums.by_log_weight.sum(axis=1) / 2
    if not total > 0:
        raise FitError("The concordance needs a case and a subject who outlives it.")
    value = concordant / total

    def compute_influence() -> Floats:
        gradient = np.array([[1, -value]]) / total
        influence = fit.pull_back_hazards(gradient @ sums.by_hazard, gradient @ sums.by_log_risk)
        return (influence + gradient @ sums.by_log_weight / fit.weights).T

    return Estimate(np.clip([value], 0, 1), compute_influence)


def _add_later_subjects(sums: _PairSums, fit: CensoringFit, level: Ints, cases: Ints) -> None:
    """Add the pairs of each of `cases` with the rows after its event."""
    risk, hazard, weights, end = fit.risk, fit.cumulative_hazard, fit.weights, cases[-1] + 1
    step_count = HAZARD_STEP_COUNT if len(fit.coefficients) else 1
    limits = hazard[end - 1] * np.arange(1, step_count) / step_count
    edges = np.unique(np.r_[0, hazard[:end].searchsorted(limits, "right"), end])
    step, middles = np.arange(len(edges) - 1).repeat(np.diff(edges)), (edges[:-1] + edges[1:]) // 2
    case_weights, excess_risk = np.zeros(end), risk - 1
    case_weights[cases] = weights[cases] * convert_log_weights((risk[cases] + 1) * hazard[cases])

    def add_partners(rows: slice, partner_sums: Floats, step_hazard: Floats | float) -> None:
        sums.by_log_weight[:, rows] += partner_sums
        sums.by_log_risk[:, rows] += partner_sums * (risk[rows] * step_hazard)

    # Within a step. A subject's own hazard bounds the step's, since their risk is unconstrained after it.
    step_hazard = np.minimum(hazard[middles][step], hazard[:end])
    partner_weights = weights[:end] * convert_log_weights(excess_risk[:end] * step_hazard)
    case_sums, partner_sums = sum_ordered_pairs(step, level[:end], case_weights, partner_weights)
    is_new_time = np.diff(fit.model.time[cases], prepend=-np.inf) > 0
    if not is_new_time.all():  # cases with the same time are not comparable
        tied = sum_ordered_pairs(
            is_new_time.cumsum(), level[cases], case_weights[cases], partner_weights[cases]
        )
        case_sums[:, cases] -= tied[0]
        partner_sums[:, cases] -= tied[1]
    add_partners(slice(end), partner_sums, step_hazard)
    sums.by_hazard[:, middles] += np.add.reduceat(partner_sums * excess_risk[:end], edges[:-1], axis=1)

    # Between a step's cases and all later rows, order does not matter.
    level_count = int(level.max()) + 1
    for (start, stop), middle in zip(pairwise(edges), middles, strict=True):
        later, own = slice(stop, None), slice(start, stop)
        partner_weights = weights[later] * convert_log_weights(excess_risk[later] * hazard[middle])
        case_sums[:, own] += case_weights[own] * _sum_below(
            level[later], partner_weights, level[own], level_count
        )
        below, total = _sum_below(level[own], case_weights[own], level[later], level_count)
        partner_sums = partner_weights * [total - below, total]
        add_partners(later, partner_sums, hazard[middle])
        sums.by_hazard[:, middle] += partner_sums @ excess_risk[later]
    sums.by_log_weight[:, :end] += case_sums
    sums.by_hazard[:, :end] += case_sums * (risk[:end] + 1)
    sums.by_log_risk[:, :end] += case_sums * (risk[:end] * hazard[:end])


def _sum_below(level: Ints, weights: Floats, queries: Ints, level_count: int) -> Floats:
    """Return the `weights` below each of the levels `queries` (q,), with ties halved, and all: (2, q)."""
    mass = np.bincount(level, weights, level_count)
    below = mass.cumsum()
    return np.array([below[queries] - mass[queries] / 2, np.full(len(queries), below[-1])])


def _add_earlier_competing_events(sums: _PairSums, fit: CensoringFit, level: Ints, cases: Ints) -> None:
    """Add the pairs of each of `cases` with the competing events before its event."""
    event_type = fit.model.event_type[: cases[-1] + 1]
    if not (event_type == COMPETING_EVENT).any():
        return
    rows = np.flatnonzero((event_type == EVENT) | (event_type == COMPETING_EVENT))[::-1]
    is_case, weights = (
        event_type[rows] == EVENT,
        fit.weights[rows] * convert_log_weights(fit.log_weights[rows]),
    )
    pair_sums = np.add(
        *sum_ordered_pairs(np.zeros_like(rows), level[rows], weights * is_case, weights * ~is_case)
    )
    sums.by_log_weight[:, rows] += pair_sums
    sums.by_hazard[:, rows] += pair_sums * fit.risk[rows]
    sums.by_log_risk[:, rows] += pair_sums * fit.log_weights[rows]
