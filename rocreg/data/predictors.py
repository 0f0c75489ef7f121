"""The markers and covariates on which an unobserved status may depend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from rocreg.data.covariates import to_comparable_array
from rocreg.data.status import Outcome, get_complete_mask
from rocreg.formula import Column, Expression, Table, Terms
from rocreg.formula.columns import CategoricalArray
from rocreg.numerics.arrays import Floats, Ints
from rocreg.numerics.normal_scores import NormalScores

_DEPENDENCE_ALPHA = 0.05


@dataclass(frozen=True)
class Predictors:
    """An analysis's `markers`, each of one column, and the formulas of its covariates."""

    markers: Sequence[Expression] = ()
    covariates: Sequence[Terms] = ()

    def build_matrix(self, table: Table, rows: Ints, weights: Floats, counts: Floats) -> tuple[Floats, Terms]:
        """Return the default censoring model's columns (p, n) at `rows` (n,), and its covariates' terms.

        They are the markers' normal scores under `weights` (n,), which include the `counts` (n,), and the
        main effects of the covariates that all `rows` have. A missing marker gets 0 and an indicator.
        """
        columns: list[Floats] = []
        factors = [factor for terms in self.covariates for factor in terms.factors]
        for marker in self.markers:
            is_present = get_complete_mask(table, marker.variables)[rows]
            if not is_present.any():
                continue
            values = marker.evaluate_column(table, rows[is_present], counts[is_present])
            if isinstance(values, pd.Categorical) and not values.ordered and len(values.categories) > 2:
                factors.append(marker)
                continue
            scores = np.zeros(len(rows))
            scores[is_present] = _compute_scores(values, weights[is_present], counts[is_present])
            columns += [scores] if is_present.all() else [scores, is_present.astype(float)]
        usable = (
            factor
            for factor in dict.fromkeys(factors)
            if get_complete_mask(table, factor.variables)[rows].all()
        )
        covariates = Terms(tuple((factor,) for factor in usable), True)
        return np.vstack([*columns, build_varying_columns(covariates, table, rows, counts)]), covariates


NO_PREDICTORS = Predictors()


def build_varying_columns(terms: Terms, table: Table, rows: Ints, counts: Floats) -> Floats:
    """Return the columns (p, n) of `terms` at `rows` (n,), without the variables that are constant there."""
    constants = [
        name for name in terms.variables if np.ptp(to_comparable_array(table.read_column(name))[rows]) == 0
    ]
    return terms.drop_variables(constants).fit_encoder(table, rows, counts)[1].T


def _compute_scores(values: Column | CategoricalArray, weights: Floats, counts: Floats) -> Floats:
    codes = to_comparable_array(values).astype(float, copy=False)
    return NormalScores.from_sample(codes, weights, counts).compute_scores(codes)


def find_status_predictors(
    table: Table, outcome: Outcome, predictors: Predictors, counts: Floats
) -> tuple[str, ...]:
    """Return the markers' variables that differ between rows with and without a status.

    The test is van der Waerden's, with Bonferroni's correction; `counts` (rows,) are frequencies.
    """
    is_eligible = outcome.subset.is_selected & (counts > 0)
    is_missing = is_eligible & ~outcome.is_complete
    if not is_missing.any():
        return ()
    names, dependent = dict.fromkeys(name for marker in predictors.markers for name in marker.variables), []
    for name in names:
        rows = np.flatnonzero(is_eligible & ~table.get_missing_mask(name))
        if not is_missing[rows].any():
            continue
        frequencies, indicator = counts[rows], is_missing[rows]
        scores = _compute_scores(table.read_column(name)[rows], frequencies, frequencies)
        scores -= np.average(scores, weights=frequencies)
        proportion = np.average(indicator, weights=frequencies)
        variance = proportion * (1 - proportion) * (frequencies @ scores**2)
        critical = special.chdtri(1, _DEPENDENCE_ALPHA / len(names))
        if variance > 1e-12 and (frequencies @ (scores * indicator)) ** 2 > critical * variance:
            dependent.append(name)
    return tuple(dependent)
