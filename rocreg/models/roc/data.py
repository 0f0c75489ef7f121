"""Read a call to `roc` into one series for each marker, subgroup and horizon."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rocreg.curves.empirical.adjustment import adjust_series
from rocreg.data.marker_stack import read_directions
from rocreg.data.options import Options
from rocreg.data.status import get_complete_mask, read_status
from rocreg.data.support import SupportOption
from rocreg.errors import InputError, format_values
from rocreg.formula import Expression, Formula, Table, Terms, parse_formula, parse_terms
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.series_builder import MarkerColumn, SeriesRequest, list_adjustment_terms
from rocreg.models.roc.subgroups import read_subgroup_columns
from rocreg.placement.selection import ControlOptions

_MAX_HINT_TERMS = 6


def read_collection(
    formula: str,
    data: object,
    options: Options,
    direction: str | Mapping[str, str],
    by: str | Sequence[str] | None,
    placement: str | None,
    support: SupportOption,
    **one_sided: str | None,
) -> CurveCollection:
    """Return a series of `data` for each marker in `formula`, each subgroup of `by` and each horizon.

    `one_sided` holds adjust=, control_model= and scale=. The other parameters are those of `roc`.
    """
    table = Table(data)
    subgroup_columns = read_subgroup_columns(by, table)
    exclude = [*options.columns, *subgroup_columns]
    parsed = parse_formula(formula, table, exclude)
    adjustment = _read_adjustment(table, parsed, exclude, subgroup_columns, placement, support, one_sided)
    required = list(subgroup_columns)
    if adjustment:
        required = [
            name for terms in list_adjustment_terms(adjustment) for name in terms.variables
        ] + required
        parsed = parse_formula(formula, table, [*exclude, *required])
    outcome = read_status(parsed.response, table, options, _format_usage_hint(parsed, table))
    expressions = _read_markers(parsed, required, subgroup_columns)
    directions = read_directions(direction, [expression.label for expression in expressions])
    markers = [
        MarkerColumn(marker, directions[marker.label], get_complete_mask(table, marker.variables))
        for marker in expressions
    ]
    has_one_pattern = len({marker.pattern for marker in markers}) == 1
    if options.missing == "raise" or (has_one_pattern and not markers[0].is_complete.all()):
        required += parsed.terms.variables
    request = SeriesRequest(table, outcome, options, required, markers, subgroup_columns, adjustment)
    collection = request.build_collection()
    if all(len(series.pooled.values) == 1 for series in collection.series):
        labels = format_values(marker.label for marker in expressions)
        raise InputError(f"The marker {labels} is constant, so it cannot separate the groups.")
    return (
        replace(collection, series=adjust_series(table, collection.series, adjustment))
        if adjustment
        else collection
    )


def _format_usage_hint(parsed: Formula, table: Table) -> str:
    """Return the remedy for a formula whose left side is a marker."""
    texts = [factor.formula_text for factor in parsed.terms.factors[:_MAX_HINT_TERMS]]
    # A single term, or one named D, is most likely the status.
    status = texts[0] if len(texts) == 1 and "D" not in table else "D"
    covariates = " + ".join(text for text in texts if text != status)
    marker = parsed.response.formula_text
    adjust = f', adjust="~ {covariates}"' if covariates else ""
    return (
        f'roc() takes status ~ markers, as in roc("{status} ~ {marker}", data{adjust}). '
        f'For marker ~ covariates, use rocglm("{marker} ~ {covariates or 1}", data, status="{status}").'
    )


def _read_adjustment(
    table: Table,
    parsed: Formula,
    exclude: list[str],
    by: list[str],
    placement: str | None,
    support: SupportOption,
    one_sided: dict[str, str | None],
) -> ControlOptions | None:
    exclude = [*exclude, *parsed.response.variables, *parsed.terms.variables]
    keyword_terms = {
        key: _drop_subgroup_terms(parse_terms(text, table, key + "=", exclude), by)
        for key, text in one_sided.items()
        if text is not None
    }
    covariates = keyword_terms.get("adjust") or keyword_terms.get("control_model")
    if covariates is None:
        if keyword_terms or placement is not None or support is not None:
            raise InputError(
                "placement=, scale= and support= describe the control model. Name its covariates too, "
                "as in adjust='~ age'."
            )
        return None
    if not covariates.terms and len(keyword_terms) == 1 and placement is None:
        return None
    return ControlOptions(
        [covariates], keyword_terms.get("control_model"), placement, keyword_terms.get("scale"), support
    )


def _drop_subgroup_terms(terms: Terms, by: list[str]) -> Terms:
    """Drop the terms of the columns `by`, which are constant in a subgroup, unless others would go too."""
    kept = terms.drop_variables(by) if set(by) & set(terms.variables) else terms
    return kept if {*kept.variables, *by} >= set(terms.variables) else terms


def _read_markers(parsed: Formula, covariates: list[str], by: list[str]) -> list[Expression]:
    terms = parsed.terms.terms
    if not terms:
        raise InputError(
            f'The formula names no marker. Write roc("{parsed.response.formula_text} ~ Y1 + Y2", data).'
        )
    if products := [":".join(factor.label for factor in term) for term in terms if len(term) > 1]:
        raise InputError(
            f"roc() draws one curve for each marker, and {format_values(products)} is an interaction. "
            "Write I(a * b) for a product, use by= for subgroups, or maxauc() to combine markers."
        )
    if overlap := set(parsed.response.variables) & {*parsed.terms.variables, *covariates}:
        raise InputError(
            f"The status {format_values(overlap)} cannot be a marker, a covariate or a subgroup too. "
            "Remove it there."
        )
    if overlap := {factor.label for (factor,) in terms} & set(covariates):
        role = "the subgroup" if overlap & set(by) else "a covariate"
        raise InputError(f"The marker {format_values(overlap)} cannot be {role} too. Remove one of the two.")
    return [factor for (factor,) in terms]
