"""What the summary and the methods paragraph of `roc` say of a censored or partly verified cohort."""

from dataclasses import replace

from rocreg.curves.empirical.series import MarkerSeries
from rocreg.curves.tables import format_cell
from rocreg.data.cohort import Weighting
from rocreg.errors import format_count, format_value
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.layout import MAX_LISTED_CURVES, build_table_block
from rocreg.render.blocks import TableBlock
from rocreg.results import descriptions
from rocreg.results.descriptions import Fact, join_with_and
from rocreg.results.weighting import build_weights_fact, describe_weighting, label_survival_groups


def _get_weighting(series: MarkerSeries) -> Weighting:
    weighting = series.domain.sample.weighting
    assert weighting is not None
    return weighting


def _name_scored_markers(collection: CurveCollection) -> str:
    return "the curve's own marker" if len(collection.labels) > 1 else ""


def _get_richest_weighting(collection: CurveCollection) -> Weighting:
    """Return a series' weighting that has the model's terms, which can all be constant in a subgroup."""
    weightings = map(_get_weighting, collection.series)
    return max(weightings, key=lambda each: len(each.terms.scored_markers) + len(each.terms.terms_text))


def _label_groups(collection: CurveCollection) -> tuple[str, str]:
    if collection.horizons:
        return label_survival_groups(_get_weighting(collection.series[0]), "the horizon")
    return descriptions.label_groups(collection.sample)


def _list_supports(collection: CurveCollection) -> list[str]:
    """Describe the cases that each distinct common support excludes."""
    phrases = []
    for series in _group_equal_samples(collection):
        labels = _format_labels(collection, series[0]) if len(collection.series) > 1 else ""
        for support in series[0].domain.sample.supports.values():
            cases = f"{format_count(support.excluded_count, 'case')} with {support.format_ranges()}"
            phrases.append(f"{cases} ({labels})" if labels else cases)
    return phrases


def list_cohort_facts(collection: CurveCollection) -> list[Fact]:
    """Define the groups and the weights of `collection`; `build_cohort_block` has their counts."""
    sample, (cases, controls) = collection.sample, _label_groups(collection)
    assert sample.weighting is not None
    name, weights = build_weights_fact(_get_richest_weighting(collection), _name_scored_markers(collection))
    facts = [
        ("Cohort", f"{format_count(sample.weighting.cohort_count, 'observation')} used"),
        ("Cases", cases),
        ("Controls", controls),
        (name, weights + (", in each subgroup" if collection.by else "")),
    ]
    if supports := _list_supports(collection):
        facts.append(("Excluded", f"beyond the controls: {'; '.join(supports)} (support='all' keeps them)"))
    return facts + descriptions.list_selection_facts(replace(sample, supports={}))


def _group_equal_samples(collection: CurveCollection) -> list[list[MarkerSeries]]:
    """Group the series that have the same rows: all markers' unless some marker is incomplete."""
    if collection.missing_counts:
        return [[series] for series in collection.series]
    return collection.group_families(is_paired=True)


def _list_labels(collection: CurveCollection, series: MarkerSeries) -> list[tuple[str, str]]:
    labels = [("Marker", series.marker.label)] if collection.missing_counts else []
    return labels + list_subgroup_labels(collection, series)


def _format_labels(collection: CurveCollection, series: MarkerSeries) -> str:
    labels = [series.marker.label] if collection.missing_counts else []
    labels += [
        f"{name} {format_cell(value)}"
        for name, value in collection.subgroup_values.get(series.subgroup, {}).items()
    ]
    return ", ".join([*labels, f"horizon {format_value(series.horizon)}"] if series.horizon else labels)


def list_subgroup_labels(collection: CurveCollection, series: MarkerSeries) -> list[tuple[str, str]]:
    """Return the headings and cells that identify the subgroup and the horizon of `series`."""
    labels = [
        (name, format_cell(value))
        for name, value in collection.subgroup_values.get(series.subgroup, {}).items()
    ]
    return [*labels, ("Horizon", format_value(series.horizon))] if series.horizon else labels


def _list_counts(family: list[MarkerSeries]) -> list[tuple[str, str]]:
    sample, weighting = family[0].domain.sample, _get_weighting(family[0])
    counts = {"Cases": sample.case_count, "Controls": sample.control_count}
    if weighting.has_competing_events:
        counts["Competing events"] = weighting.competing_count
    counts["Censored before" if weighting.horizon else "Unverified"] = weighting.unobserved_count
    return [
        *((name, f"{count:,}") for name, count in counts.items()),
        ("Largest weight", _format_max_weight(family)),
    ]


def _format_max_weight(family: list[MarkerSeries]) -> str:
    return f"{max(_get_weighting(series).max_weight for series in family):,.2f}"


def build_cohort_block(collection: CurveCollection) -> TableBlock:
    """Count the subjects of each kind, in each subgroup at each horizon."""
    families, weighting = _group_equal_samples(collection), _get_weighting(collection.series[0])
    rows = [
        [*_list_labels(collection, family[0]), *_list_counts(family)]
        for family in families[:MAX_LISTED_CURVES]
    ]
    notes = []
    if weighting.has_competing_events:
        role = "are among the controls" if weighting.includes_competing_events else "are left out"
        notes.append(f"Subjects with a competing event by the horizon {role}.")
    if len(families) > len(rows):
        notes.append(f"The first {len(rows)} of {len(families):,} rows are shown.")
    caption = "Follow-up" if weighting.horizon else "Verification"
    return build_table_block(caption, rows, len(_list_labels(collection, families[0][0])), notes)


def _describe_counts(collection: CurveCollection, family: list[MarkerSeries]) -> str:
    sample, weighting = family[0].domain.sample, _get_weighting(family[0])
    phrases = [format_count(sample.case_count, "case"), format_count(sample.control_count, "control")]
    if weighting.has_competing_events:
        phrases.append(format_count(weighting.competing_count, "competing event"))
    phrases.append(
        f"{weighting.unobserved_count:,} {'censored earlier' if weighting.horizon else 'unverified'}"
    )
    labels = _format_labels(collection, family[0])
    subject = f"For {labels}, there" if labels else "There"
    return f"{subject} were {join_with_and(phrases)}; the largest weight was {_format_max_weight(family)}."


def describe_cohort(collection: CurveCollection) -> list[str]:
    """Return the methods paragraph's sentences on the cohort, its weights and its exclusions."""
    sample, (cases, controls) = collection.sample, _label_groups(collection)
    assert sample.weighting is not None
    sentences = [
        f"The cohort had {format_count(sample.weighting.cohort_count, 'observation')}, with cases defined as "
        f"{cases}, and controls as {controls}.",
        *describe_weighting(_get_richest_weighting(collection), _name_scored_markers(collection)),
    ]
    if collection.by:
        sentences.append("Each subgroup had its own model for the weights.")
    if len(families := _group_equal_samples(collection)) <= MAX_LISTED_CURVES:
        sentences += [_describe_counts(collection, family) for family in families]
    if supports := _list_supports(collection):
        sentences.append(f"We excluded cases beyond the controls' covariate range: {'; '.join(supports)}.")
    return sentences + descriptions.describe_selection(
        replace(sample, supports={}), not collection.missing_counts
    )
