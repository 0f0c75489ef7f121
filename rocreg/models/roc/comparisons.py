"""The comparisons that the keywords of `compare` request."""

from dataclasses import replace

import pandas as pd

from rocreg.curves.empirical.comparison import Comparison
from rocreg.curves.empirical.concordance_comparison import ConcordanceComparison
from rocreg.curves.empirical.cutoff_comparison import RATE_MEASURES, CutoffComparison
from rocreg.curves.empirical.cutoffs import read_cutoffs
from rocreg.curves.hypothesis import Hypothesis
from rocreg.data.options import check_choice
from rocreg.errors import InputError, format_values
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.cutoff_methods import find_binary_cutoffs


def build_comparison_table(
    collection: CurveCollection,
    comparison: Comparison,
    cutoff: object,
    measure: str | None,
    reference: object,
    alpha: float,
    hypothesis: Hypothesis,
) -> pd.DataFrame:
    """Tabulate the curves' `comparison`, or the rates at `cutoff`. The parameters are those of `compare`."""

    def tabulate_pairs(curves: CurveCollection, each: Comparison) -> pd.DataFrame:
        return curves.tabulate_families(
            each.is_paired, lambda family: each.build_difference_table(family, reference, alpha, hypothesis)
        )

    measures = _select_measures(collection, comparison, cutoff, measure)
    if measures == ("auc",):
        return tabulate_pairs(collection, comparison)
    if measures == ("concordance",):
        return tabulate_pairs(collection, ConcordanceComparison(comparison.is_paired, comparison.uses_wald))
    cutoffs = _complete_cutoffs(collection, cutoff, comparison.is_paired)
    selected = replace(
        collection, series=[each for each in collection.series if each.marker.label in cutoffs]
    )
    tables = []
    for name in measures:
        if name in RATE_MEASURES:
            group = RATE_MEASURES.index(name)
            rates = CutoffComparison(comparison.is_paired, comparison.uses_wald, cutoffs=cutoffs, group=group)
            table = tabulate_pairs(selected, rates)
        else:
            table = tabulate_pairs(selected, comparison)
        table = table.rename(columns={"measure": "measure_"})
        table.insert(table.columns.get_loc("estimate"), "measure", name)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _select_measures(
    collection: CurveCollection, comparison: Comparison, cutoff: object, measure: str | None
) -> tuple[str, ...]:
    """Return the measures to compare; "auc" also stands for a point or a partial area of the curve."""
    if measure is not None:
        check_choice("measure", measure, ("auc", *RATE_MEASURES, "concordance"))
    if comparison.fpr is not None or comparison.tpr is not None:
        if cutoff is not None or measure is not None:
            raise InputError("fpr= and tpr= compare the curves, and do not go with cutoff= or measure=.")
        return ("auc",)
    if cutoff is not None and measure not in (None, *RATE_MEASURES):
        raise InputError(f"cutoff= compares {format_values(RATE_MEASURES)}, not measure={measure!r}.")
    if measure is not None:
        return (measure,)
    if cutoff is not None:
        return RATE_MEASURES
    is_binary = all(len(series.pooled.values) <= 2 for series in collection.series)
    if (
        is_binary
        and not collection.is_adjusted
        and len(find_binary_cutoffs(collection)) == len(collection.labels)
    ):
        return ("auc", *RATE_MEASURES)
    return ("auc",)


def _complete_cutoffs(collection: CurveCollection, cutoff: object, is_paired: bool) -> dict[str, object]:
    """Return the cut-offs by marker: those in `cutoff`, and the positive values of the other binary tests."""
    labels, cutoffs = collection.labels, find_binary_cutoffs(collection)
    if cutoff is not None:
        cutoffs |= read_cutoffs(cutoff, labels)
    if len(cutoffs) < 1 + is_paired:
        others = format_values(label for label in labels if label not in cutoffs)
        raise InputError(
            f"cutoff= needs a value for each marker to compare, and has none for {others}. Only a marker "
            "with two values needs none."
        )
    return cutoffs
