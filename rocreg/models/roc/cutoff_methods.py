"""The methods of the result of `roc` for cut-offs that were chosen in advance."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from rocreg.curves.empirical.cutoff_accuracy import Prevalence, build_accuracy_table
from rocreg.curves.empirical.cutoffs import (
    DecisionRules,
    build_two_by_two_table,
    find_binary_cutoff,
    read_cutoffs,
)
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.data.options import check_alpha
from rocreg.data.prevalence import check_prevalence
from rocreg.errors import InputError, RocregWarning, format_values
from rocreg.formula import Table
from rocreg.models.roc.collection import CurveCollection
from rocreg.results.base import Result


class RocCutoffMethods(Result):
    _collection: CurveCollection

    def two_by_two(self, cutoff: object = None) -> pd.DataFrame:
        """The numbers of cases and controls who are positive (at or beyond `cutoff`) and negative.

        With several markers, `cutoff` is a dict by marker; binary tests need none. The numbers carry no
        sampling weights.
        """
        cutoffs = resolve_cutoffs(self._collection, cutoff)
        return self._collection.tabulate_series(
            lambda series: build_two_by_two_table(series, cutoffs[series.marker.label]), cutoffs
        )

    def accuracy(
        self,
        cutoff: object = None,
        *,
        cutoff_column: str | dict[str, str] | None = None,
        prevalence: Prevalence = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Sensitivity, specificity, likelihood ratios and counts at cut-offs that were chosen in advance.

        `cutoff` is one value or a list; binary tests need none. `cutoff_column` instead names a column with
        each subject's own. Both are in the units of the marker as the formula has it, and with several
        markers both take a dict by marker.

        Predictive values need the `prevalence` where the test will be used. `"sample"` estimates it, which is
        valid in a cohort or survey but not in a case-control study.
        """
        check_alpha(alpha)
        collection = self._collection
        check_prevalence((series.domain.full_sample for series in collection.series), prevalence)
        if cutoff_column is None:
            table, cutoffs = None, resolve_cutoffs(collection, cutoff)
        elif cutoff is None:
            cutoffs = read_cutoffs(cutoff_column, collection.labels, "cutoff_column")
            table = self._read_table()
        else:
            raise InputError("Give cutoff= or cutoff_column=, not both.")

        def tabulate_rules(series: MarkerSeries) -> pd.DataFrame:
            given = cutoffs[series.marker.label]
            if table is None:
                rules = DecisionRules.from_cutoffs(series, given)
            else:
                rules = DecisionRules.from_column(series, table, given)
            return build_accuracy_table(rules, prevalence, collection.uses_wald, alpha)

        return collection.tabulate_series(tabulate_rules, cutoffs)

    def _read_table(self) -> Table:
        """Return the call's table as it is now, after checking that its rows are still those of the fit."""
        if self._call is None:
            raise InputError(
                "This result was derived from another, and has no table for cutoff_column=. Call roc() on a "
                "table with the marker and the cut-offs."
            )
        with warnings.catch_warnings(action="ignore", category=RocregWarning):
            before, after = self._collection.series, self.update(se="analytic")._collection.series
        if len(before) != len(after) or not all(map(_has_same_rows, before, after, strict=True)):
            raise InputError(
                "The data have changed since the fit, so cutoff_column= may not match its rows. Refit."
            )
        return Table(self._call.data)


def _has_same_rows(first: MarkerSeries, second: MarkerSeries) -> bool:
    has_same_indices = np.array_equal(first.domain.sample.rows, second.domain.sample.rows)
    return has_same_indices and np.array_equal(first.marker.values, second.marker.values)


def find_binary_cutoffs(collection: CurveCollection) -> dict[str, object]:
    """Return the positive value of each marker of `collection` that has two values, by label."""
    families: dict[str, list[MarkerSeries]] = {}
    for series in collection.series:
        families.setdefault(series.marker.label, []).append(series)
    cutoffs = {label: find_binary_cutoff(family) for label, family in families.items()}
    return {label: cutoff for label, cutoff in cutoffs.items() if cutoff is not None}


def resolve_cutoffs(collection: CurveCollection, cutoff: object) -> dict[str, Any]:
    """Return `cutoff` as a dict by marker. None stands for the positive values of binary tests."""
    if cutoff is not None:
        return read_cutoffs(cutoff, collection.labels)
    cutoffs = find_binary_cutoffs(collection)
    if others := [label for label in collection.labels if label not in cutoffs]:
        raise InputError(
            f"Give a cut-off for {format_values(others)}. Only a marker with two values needs none."
        )
    return cutoffs
