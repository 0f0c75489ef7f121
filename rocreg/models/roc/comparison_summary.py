"""The joint test and the pairwise differences in the summary of `roc`."""

import math

from rocreg.curves.empirical.comparison import Comparison
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.curves.multiplicity import add_adjusted_p_values
from rocreg.curves.tables import format_cell
from rocreg.errors import RocregError
from rocreg.models.roc.cohort_summary import (
    list_subgroup_labels,
)
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.layout import MAX_LISTED_CURVES, build_table_block, format_estimate
from rocreg.render import numbers
from rocreg.render.blocks import Block, NoteBlock, TableBlock

MAX_LISTED_PAIRS = 10


def uses_delong(collection: CurveCollection) -> bool:
    uses_bootstrap = collection.sample.build_variance_estimator().uses_bootstrap
    return collection.sample.design.is_simple and not collection.is_adjusted and not uses_bootstrap


def count_compared_curves(collection: CurveCollection) -> tuple[int, int]:
    """Return the numbers of curves that the summary compares with each other, and of pairs in all."""
    family_count = len(collection.group_families(len(collection.labels) > 1))
    curve_count = len(collection.series) // family_count
    return curve_count, family_count * math.comb(curve_count, 2)


def build_difference_blocks(collection: CurveCollection, alpha: float) -> list[Block]:
    curve_count, pair_count = count_compared_curves(collection)
    if len(collection.series) > MAX_LISTED_CURVES and pair_count:
        return [NoteBlock("For differences, use joint_test() and compare(correction='holm').")]
    comparison, blocks = Comparison(len(collection.labels) > 1, collection.uses_wald), list[Block]()
    try:
        if curve_count > 2:
            blocks.append(_build_joint_test_block(collection, comparison))
        if comparison.is_paired and len(collection.subgroup_values) > 2:
            blocks.append(_build_joint_test_block(collection, Comparison(False, collection.uses_wald)))
        if pair_count > MAX_LISTED_PAIRS:
            blocks.append(NoteBlock(f"For the {pair_count:,} pairs, use compare(correction='holm')."))
        elif pair_count:
            blocks.append(_build_pair_block(collection, comparison, alpha))
    except RocregError as error:
        blocks.append(NoteBlock(f"No differences are given. {error}"))
    return blocks


def _list_family_labels(
    collection: CurveCollection, family: list[MarkerSeries], is_paired: bool
) -> list[tuple[str, str]]:
    """Return the headings and cells that the compared series of `family` have in common."""
    labels = list_subgroup_labels(collection, family[0])
    if is_paired:
        return labels
    marker = [("Marker", family[0].marker.label)] if len(collection.labels) > 1 else []
    return marker + labels[len(collection.subgroup_values[family[0].subgroup]) :]


def _build_joint_test_block(collection: CurveCollection, comparison: Comparison) -> TableBlock:
    table = collection.tabulate_families(comparison.is_paired, comparison.build_joint_test_table)
    rows = []
    for family, record in zip(
        collection.group_families(comparison.is_paired), table.to_dict("records"), strict=True
    ):
        df = f"{record['df']}, {numbers.format_df(record['df_denominator'])}"
        labels = _list_family_labels(collection, family, comparison.is_paired)
        test = (
            ("F", f"{record['statistic']:.2f}"),
            ("df", df),
            ("p", numbers.format_p_value(record["p_value"])),
        )
        rows.append([*labels, *test])
    members = "markers" if comparison.is_paired else f"subgroups of {collection.by}"
    caption = (
        f"Joint test that all {members} have the same {'adjusted ' if collection.is_adjusted else ''}AUC"
    )
    notes = (
        ["It uses the rows that have every marker."]
        if collection.missing_counts and comparison.is_paired
        else []
    )
    return build_table_block(caption, rows, len(rows[0]) - 3, notes)


def _build_pair_block(collection: CurveCollection, comparison: Comparison, alpha: float) -> TableBlock:
    is_paired = comparison.is_paired
    table = collection.tabulate_families(
        is_paired, lambda family: comparison.build_difference_table(family, None, alpha)
    )
    table = add_adjusted_p_values(table, "holm")
    families = collection.group_families(is_paired)
    shows_counts, rows = is_paired and bool(collection.missing_counts), []
    for index, record in enumerate(table.to_dict("records")):
        labels = _list_family_labels(collection, families[index * len(families) // len(table)], is_paired)
        row = [("", f"{format_cell(record['first'])} - {format_cell(record['second'])}"), *labels]
        if shows_counts:
            row += [("Cases", f"{record['n_cases']:,}"), ("Controls", f"{record['n_controls']:,}")]
        row += format_estimate("Difference", record, alpha)
        row.append(("p", numbers.format_p_value(record["p_value"])))
        rows.append(
            [*row, ("Holm p", numbers.format_p_value(record["p_adjusted"]))] if len(table) > 1 else row
        )
    method = f"between subgroups of {collection.by}"
    if is_paired:
        method = "DeLong's paired test" if uses_delong(collection) else "paired"
    notes = ["Each pair is compared on its common rows."] if shows_counts else []
    if len(rows) > 1:
        notes.append(f"Holm p is adjusted for the {len(rows)} comparisons; the intervals are not.")
    caption = f"Differences in {'adjusted AUC' if collection.is_adjusted else 'AUC'} ({method})"
    return build_table_block(caption, rows, 1 + len(labels), notes)
