"""Read the formulas, the analysis sample and the marker of a `marker ~ covariates` call."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rocreg.data.marker import Marker, read_marker
from rocreg.data.options import Options, check_column_name
from rocreg.data.predictors import Predictors
from rocreg.data.sample import AnalysisSample, select_sample
from rocreg.data.selection import RequiredVariables
from rocreg.data.status import get_complete_mask, read_status
from rocreg.errors import InputError, format_value
from rocreg.formula import (
    NO_TERMS,
    Expression,
    Formula,
    Table,
    Terms,
    is_survival_text,
    make_column_expression,
    parse_formula,
    parse_status,
    parse_terms,
)
from rocreg.formula.aliasing import split_formula
from rocreg.formula.stacked_table import StackedTable
from rocreg.formula.syntax import Call, parse_expression
from rocreg.limits import MAX_STACKED_MARKERS
from rocreg.numerics.arrays import Bools

MARKER_FACTOR = "marker"  # the factor that identifies the markers of `cbind(a, b) ~ covariates`


@dataclass(frozen=True)
class ModelData:
    """A call whose markers are not yet evaluated."""

    table: Table
    sample: AnalysisSample
    formula: Formula
    keyword_terms: dict[str, Terms]  # the one-sided formulas that were given, by keyword
    case_only_variables: tuple[str, ...]  # variables that no control has

    @property
    def has_several_markers(self) -> bool:
        return isinstance(self.table, StackedTable)

    def read_marker(self, expression: Expression, direction: str) -> MarkerModelData:
        """Return the call with the marker `expression`, which every row of `sample` has, in `direction`."""
        marker = read_marker(expression, self.table, self.sample.rows, direction, self.sample.counts)
        if np.ptp(marker.values) == 0:
            raise InputError(
                f"The marker {format_value(marker.label)} is constant, so it cannot separate the groups."
            )
        return MarkerModelData(
            self.table, self.sample, self.formula, marker, self.keyword_terms, self.case_only_variables
        )


@dataclass(frozen=True)
class MarkerModelData:
    """A call with one `marker`; the other fields are those of `ModelData`."""

    table: Table
    sample: AnalysisSample
    formula: Formula
    marker: Marker
    keyword_terms: dict[str, Terms]
    case_only_variables: tuple[str, ...]


def read_marker_model(
    formula: str,
    data: object,
    options: Options,
    status: str,
    direction: str,
    has_separate_models: bool = False,
    **one_sided: str | None,
) -> MarkerModelData:
    """Read a call with one marker in `direction`. The other parameters are those of `read_model_data`."""
    model_data = read_model_data(formula, Table(data), options, status, (), has_separate_models, **one_sided)
    return model_data.read_marker(model_data.formula.response, direction)


def open_marker_table(formula: str, data: object) -> Table:
    """Return the table of `data`, with the factor `marker` if `formula` has several markers in cbind()."""
    left = split_formula(formula)[0] if isinstance(formula, str) else None
    source, table = parse_expression(left) if left else None, Table(data)
    if not (source and isinstance(source.tree, Call) and source.tree.function == "cbind"):
        return table
    if source.tree.keywords:
        raise InputError(
            f"The markers in {source.text} cannot be named there. Leave out the names, or rename the columns."
        )
    if len(labels := [part.text for part in source.parts]) < 2:
        return table
    if len(labels) > MAX_STACKED_MARKERS:
        raise InputError(
            f"cbind() has {len(labels):,} markers, and the limit is {MAX_STACKED_MARKERS}. roc() can screen "
            "more, and adjust each for covariates."
        )
    if table.has_data and MARKER_FACTOR in table:
        raise InputError(
            f"With cbind(), {MARKER_FACTOR!r} is the factor that identifies the markers, but the data have a "
            "column of that name. Rename it."
        )
    return StackedTable(data, MARKER_FACTOR, labels)


def read_model_data(
    formula: str,
    table: Table,
    options: Options,
    status: str,
    columns: Iterable[str] = (),
    has_separate_models: bool = False,
    **one_sided: str | None,
) -> ModelData:
    """Read `formula` and the `one_sided` formulas from `table`, with the `status` column.

    Every row needs `columns` and a marker. Controls need the variables of `control_model` if it is given, and
    otherwise those that any control has. Cases need every variable or, if `has_separate_models`, those of
    their model.
    """
    check_column_name("status", status)
    is_survival = status not in table and is_survival_text(status)
    expression = parse_status(status, table, "status=") if is_survival else make_column_expression(status)
    exclude = [*expression.variables, *options.columns]
    parsed = parse_formula(formula, table, exclude)
    _require_marker_response(parsed, table, status)
    exclude += parsed.response.variables
    keyword_terms = {
        keyword: parse_terms(text, table, keyword + "=", exclude)
        for keyword, text in one_sided.items()
        if text is not None
    }
    if isinstance(table, StackedTable):
        keyword_terms = _read_stacked_terms(parsed, keyword_terms)
    formulas = (parsed.terms, *keyword_terms.values())
    covariates = dict.fromkeys(name for terms in formulas for name in terms.variables)
    for role, name in (
        *(("status", name) for name in expression.variables),
        *(("marker", part.label) for part in parsed.response.parts),
    ):
        if name in covariates:
            raise InputError(
                f"The {role} {format_value(name)} cannot be a covariate too. Remove it from the covariates."
            )
    for name in expression.variables:
        table.require_column(name, "status=")
        if is_survival:
            table.require_no_missing_codes(name)
    outcome = read_status(expression, table, options)
    is_case, is_control = outcome.is_case, outcome.is_lasting_control
    case_only = tuple(name for name in covariates if _is_missing_in_group(table, name, is_control))
    required, missing_masks = [*parsed.response.variables, *columns], {}
    if isinstance(table, StackedTable):
        formulas = tuple(terms.drop_variables([MARKER_FACTOR]) for terms in formulas)
        masks = np.array([get_complete_mask(table, part.variables) for part in parsed.response.parts])
        if options.missing != "raise" and (masks != masks[0]).any():
            required, missing_masks = list(columns), {"every marker": ~masks.any(axis=0)}
    scale, control_model = keyword_terms.get("scale", NO_TERMS), keyword_terms.get("control_model")
    if has_separate_models:
        control_only = [name for name in scale.variables if _is_missing_in_group(table, name, is_case)]
        case_variables = parsed.terms.variables + scale.drop_variables(control_only).variables
        control_model = control_model or parsed.terms.drop_variables(case_only)
        control_variables = control_model.variables + scale.drop_variables(case_only).variables
        required += [name for name in case_variables if name in control_variables]
        variables = RequiredVariables(required, case_variables, control_variables)
    else:
        if control_model:
            required += control_model.variables + scale.variables
        else:
            required += [name for name in covariates if name not in case_only]
        variables = RequiredVariables(required, covariates, missing_masks=missing_masks)
    sample = select_sample(table, outcome, options, variables, Predictors(parsed.response.parts, formulas))
    return ModelData(table, sample, parsed, keyword_terms, case_only)


def _read_stacked_terms(formula: Formula, keyword_terms: dict[str, Terms]) -> dict[str, Terms]:
    """Validate a `formula` of several markers, and return `keyword_terms` for each marker's own controls."""
    response = formula.response
    if len(set(response.parts)) < len(response.parts):
        raise InputError(f"{response.label} names a marker twice. Remove one.")
    if MARKER_FACTOR not in formula.terms.variables + keyword_terms.get("slope", NO_TERMS).variables:
        text, count = formula.terms.text, len(formula.terms.terms)
        terms = f" * ({text})" if count > 1 else f" * {text}" if count else ""
        raise InputError(
            f"The formula lacks the factor {MARKER_FACTOR}, which would make the markers equally accurate. "
            f'To compare them, write "{response.label} ~ {MARKER_FACTOR}{terms}".'
        )
    return {
        keyword: terms if keyword == "slope" else terms.drop_variables([MARKER_FACTOR])
        for keyword, terms in keyword_terms.items()
    }


def _is_missing_in_group(table: Table, name: str, is_member: Bools) -> bool:
    return not (is_member & ~table.get_missing_mask(name)).any()


def _require_marker_response(formula: Formula, table: Table, status: str) -> None:
    """Raise InputError if the left side of `formula` appears to be the status."""
    response = formula.response
    if response.label != status and not response.survival_arguments:
        if status in table or is_survival_text(status) or len(response.parts) > 1:
            return
        values = response.evaluate_column(table, np.flatnonzero(get_complete_mask(table, response.variables)))
        if len(set(values[:10_000])) != 2:
            return
    marker = formula.terms.factors[0].label if formula.terms.factors else "marker"
    raise InputError(
        f"This function takes marker ~ covariates and names the disease column with status=, as in "
        f'("{marker} ~ age", data, status="{response.label}"). For status ~ markers, use '
        f'roc("{formula.text}", data) or maxauc("{formula.text}", data).'
    )
