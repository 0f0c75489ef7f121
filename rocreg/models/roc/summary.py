"""The summary of `roc`."""

from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

import numpy as np
import pandas as pd

from rocreg.curves.accuracy import build_auc_table
from rocreg.curves.empirical.adjustment import build_adjusted_source
from rocreg.curves.empirical.measures import AUC
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.curves.tables import format_cell
from rocreg.errors import format_count, format_values
from rocreg.models.roc.cohort_summary import (
    build_cohort_block,
    list_cohort_facts,
    list_subgroup_labels,
)
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.comparison_summary import build_difference_blocks
from rocreg.models.roc.layout import MAX_LISTED_CURVES, build_table_block, format_estimate
from rocreg.numerics.arrays import Floats
from rocreg.placement.control_model import ControlModel
from rocreg.render.blocks import Block, FactsBlock, NoteBlock, TableBlock
from rocreg.results import descriptions
from rocreg.results.checks import (
    CheckFact,
)
from rocreg.results.descriptions import Fact, join_with_and

_ABRIDGED_LENGTH = 10
_MAX_NOTES = 6
_MAX_RATINGS = 12
_MIN_LIMIT_PROPORTION, _MIN_LIMIT_COUNT = 0.05, 5  # of the values tied at a detection limit


def build_summary_blocks(collection: CurveCollection, pooled: CurveCollection, alpha: float) -> list[Block]:
    """Return the summary of `collection`, whose unadjusted curves are `pooled`, at level 1 - `alpha`."""
    tabulate_aucs, sample = partial(build_auc_table, alpha=alpha), collection.sample
    aucs = collection.tabulate_batches(tabulate_aucs)
    indices = list(range(len(aucs)))
    if len(indices) > MAX_LISTED_CURVES:
        indices = np.argsort(-aucs.estimate.to_numpy(), kind="stable")[:_ABRIDGED_LENGTH].tolist()
    listed = [collection.series[k] for k in indices]
    intervals = (
        "Wald: estimate plus and minus z standard errors" if collection.uses_wald else "t, on the logit scale"
    )
    facts = [
        *(list_cohort_facts(collection) if sample.weighting else descriptions.list_sample_facts(sample)),
        *_list_marker_facts(collection),
        *_list_control_facts(collection, listed),
        descriptions.build_variance_fact(
            sample.build_variance_estimator(),
            collection.batches[0][1].auc,
            describe_variance_method(collection),
        ),
        ("Intervals", intervals),
    ]
    last_horizon = collection.series[-1].horizon
    notes = [
        note
        for series in listed
        if series.horizon == last_horizon
        for note in _iterate_detection_limit_notes(collection, series)
    ]
    warnings: list[Block] = []
    for k, series in zip(indices, listed, strict=True):
        for block in _build_control_warnings(collection, series, aucs.iloc[k]):
            if not (isinstance(block, NoteBlock) and block in warnings):
                warnings.append(block)
    return [
        FactsBlock(facts),
        *([build_cohort_block(collection)] if sample.weighting else []),
        _build_auc_block(collection, aucs, pooled.tabulate_batches(tabulate_aucs), indices, alpha),
        *build_difference_blocks(collection, alpha),
        *_build_direction_notes(collection, aucs),
        *map(NoteBlock, notes[:_MAX_NOTES]),
        *warnings,
    ]


def describe_directions(collection: CurveCollection) -> str:
    lower = dict.fromkeys(series.marker.label for series in collection.series if series.marker.sign < 0)
    if len(lower) in (0, len(collection.labels)):
        return f"{'lower' if lower else 'higher'} values indicate disease"
    names = join_with_and(lower) if len(lower) <= _ABRIDGED_LENGTH else f"{len(lower):,} markers"
    return f"higher values indicate disease, but lower ones for {names}"


def _list_marker_facts(collection: CurveCollection) -> list[Fact]:
    levels = {series.marker.label: series.marker.levels for series in collection.series}
    orders = [f"{label}: {' < '.join(map(str, values))}" for label, values in levels.items() if values]
    facts = [("Direction", describe_directions(collection))]
    if collection.missing_counts:
        facts.insert(0, ("Missing", "each marker uses those of these rows that have it; see the table"))
    return facts + [("Levels", order) for order in orders[:_ABRIDGED_LENGTH]]


def _list_control_facts(collection: CurveCollection, listed: list[MarkerSeries]) -> list[Fact]:
    """Describe one control model in full; of several, give each distinct description once."""
    reports = {
        collection.format_label(series): collection.reports[series] for series in listed if series.control
    }
    if len(reports) == 1:
        return next(iter(reports.values())).list_facts()
    facts: list[Fact] = []
    for line in zip_longest(*(report.list_facts(is_brief=True) for report in reports.values())):
        for fact in dict.fromkeys(filter(None, line)):
            names = [name for name, candidate in zip(reports, line, strict=True) if candidate == fact]
            text = fact[1] if len(names) == len(reports) else f"{fact[1]}, for {'; '.join(names)}"
            facts.append(fact._replace(text=text) if isinstance(fact, CheckFact) else (fact[0], text))
    return facts


def describe_variance_method(collection: CurveCollection) -> str:
    design = collection.sample.design
    stages = {"the control model": collection.is_adjusted, "the weights": collection.sample.weighting}
    if names := [name for name, is_estimated in stages.items() if is_estimated]:
        return f"influence functions, including the uncertainty of {join_with_and(names)}"
    if design.is_simple:
        return "DeLong's method"
    if design.stratum is not None:
        return "Taylor linearisation for the survey design"
    if design.cluster is not None:
        return "DeLong's components summed within clusters"
    return "DeLong's components with sampling weights"


def _build_auc_block(
    collection: CurveCollection, aucs: pd.DataFrame, pooled: pd.DataFrame, indices: list[int], alpha: float
) -> TableBlock:
    has_missing, rows, notes = bool(collection.missing_counts), [], []
    shows_counts = (has_missing or collection.by) and not collection.sample.weighting
    for k in indices:
        series, sample, auc = collection.series[k], collection.series[k].domain.sample, aucs.iloc[k]
        row = [("Marker", series.marker.label), *list_subgroup_labels(collection, series)]
        label_count = len(row)
        if shows_counts:
            row += [("Cases", f"{sample.case_count:,}"), ("Controls", f"{sample.control_count:,}")]
        if has_missing and not collection.by:
            row.append(("Missing", f"{collection.missing_counts.get(series.marker.label, 0):,}"))
        if collection.is_adjusted:
            # Beside the counts, the pooled AUC's interval would not fit on the line.
            row += format_estimate("Adjusted AUC", auc, alpha)
            row += format_estimate("Pooled AUC", pooled.iloc[k], alpha)[: 1 if shows_counts else 2]
        else:
            row += [*format_estimate("AUC", auc, alpha), ("SE", f"{auc.std_error:.4f}")]
        rows.append(row)
    if collection.is_adjusted:
        notes.append(
            "The adjusted AUC compares each case with controls like itself; the pooled one, with all "
            "controls."
        )
    if len(indices) < len(aucs):
        notes.append(
            f"The {len(indices)} highest of {len(aucs):,} are shown, and the best of many is optimistic. "
            f"The median is {aucs.estimate.median():.3f}; auc() gives them all."
        )
    return build_table_block("Area under the curve", rows, label_count, notes)


def _build_direction_notes(collection: CurveCollection, aucs: pd.DataFrame) -> list[Block]:
    if not (inverted := [collection.series[k] for k in np.flatnonzero(aucs.estimate < 0.5 - 1e-12)]):
        return []
    marker, names = inverted[0].marker, format_values(map(collection.format_label, inverted), 3)
    keyword = {marker.label: "lower" if marker.sign > 0 else "higher"} if len(collection.labels) > 1 else None
    return descriptions.build_direction_notes(marker, aucs.estimate.min(), f" for {names}", keyword)


def _iterate_detection_limit_notes(collection: CurveCollection, series: MarkerSeries) -> Iterator[str]:
    """Yield a note for each end of a measurement's range at which many values are tied."""
    values, label, sign = series.pooled.values, collection.format_label(series, False), series.marker.sign
    if len(values) == 1:
        yield f"{label} is constant, so its AUC is 0.5."
    if len(values) <= _MAX_RATINGS or series.marker.levels:
        return
    counts = np.bincount(series.pooled.level, series.domain.sample.design.counts)
    for end, vertex, side, neighbours in ((-1, -2, "above", counts[-4:-1]), (0, 1, "below", counts[1:4])):
        if counts[end] >= max(_MIN_LIMIT_PROPORTION * counts.sum(), _MIN_LIMIT_COUNT, 2 * neighbours.max()):
            fpr, tpr = (rates[vertex] for rates in series.drop_adjustment().build_curve().vertices)
            extreme = "lowest" if (end < 0) == (sign > 0) else "highest"
            yield (
                f"{label} has {format_count(counts[end], 'value')} tied at its {extreme}, "
                f"{format_cell(sign * float(values[end]) + 0)}, as at a detection limit. They stay in, but "
                f"hide the {'pooled curve' if collection.is_adjusted else 'curve'} {side} a false-positive "
                f"rate of {fpr:.3f} (sensitivity {tpr:.3f}), where it is a straight line."
            )


def _build_control_warnings(collection: CurveCollection, series: MarkerSeries, auc: pd.Series) -> list[Block]:
    if series.control is None:
        return []
    sample = series.domain.sample

    def refit_auc(model: ControlModel) -> Floats:
        source = build_adjusted_source(model, series.marker.values, sample)
        return AUC(source.build_curve(sample.design.total_weights), sample.design.effective_sizes).value

    name = f"Adjusted AUC of {collection.format_label(series)}"
    return collection.reports[series].build_warning_blocks(
        [name], np.array([auc.estimate]), np.array([auc.std_error]), refit_auc
    )
