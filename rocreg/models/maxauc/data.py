"""Read a call to `maxauc`: its panel of markers, and the strata within which pairs are formed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Real
from typing import Any, Self

import numpy as np

from rocreg.data.covariate_design import describe_collinearity, require_intercept
from rocreg.data.covariates import is_categorical, to_comparable_array
from rocreg.data.options import Options, check_choice, check_count, read_rates
from rocreg.data.predictors import Predictors
from rocreg.data.sample import AnalysisSample, select_sample
from rocreg.data.status import read_status
from rocreg.errors import FitError, InputError, format_count, format_value, format_values, issue_warning
from rocreg.formula import (
    Column,
    Encoder,
    Expression,
    Table,
    Terms,
    make_column_expression,
    parse_formula,
    parse_terms,
)
from rocreg.formula.columns import require_safe_magnitude, to_column
from rocreg.formula.missing_codes import require_no_numeric_codes
from rocreg.limits import MAX_COMBINED_MARKERS, MAX_EFFORT, MAX_REGION_STEPS
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.engine.region import Region
from rocreg.models.maxauc.estimator import CombinationEstimator
from rocreg.numerics.arrays import Bools, Floats, Ints, find_distinct_rows, sum_by_group
from rocreg.numerics.linear_algebra import ColumnScaling, compute_gram_matrix, find_collinear_columns

_MAX_CODE_VALUES = 12  # a numeric covariate with more values than this may be a measurement


@dataclass(frozen=True)
class MarkerData:
    sample: AnalysisSample
    response: Expression
    encoder: Encoder
    adjust: Terms | None
    covariates: dict[str, Column]  # the variables of `adjust`, on all of the table's rows
    panel: Panel
    columns: dict[str, Column]  # the variables of the formula and of `adjust`, on all of the table's rows
    checked_names: frozenset[str]  # the numeric `columns` that were checked for missing-value codes

    def encode_rows(self, rows: Ints, counts: Floats | None) -> tuple[Encoder, Floats]:
        """Return the encoder and markers (m, p) of a fit to the table's `rows` (m,), with `counts` (m,)."""
        return self.encoder.terms.fit_encoder(Table(self.columns), rows, counts)

    def select_rows(self, mask: Bools, label: str) -> Self:
        """Return the rows in `mask` (n,), with their own knots and levels; `label` names them in errors."""
        sample = self.sample.select_rows(mask, label)
        encoder, markers = self.encode_rows(sample.rows, sample.counts)
        stratum = np.unique(self.panel.stratum[mask], return_inverse=True)[1]
        panel = Panel(markers, sample.design.case_row_count, sample.design.total_weights, stratum)
        _require_identifiable(
            panel.with_weights(sample.design.counts), encoder.column_names, bool(self.adjust)
        )
        return replace(self, sample=sample, encoder=encoder, panel=panel)

    @property
    def single_markers(self) -> dict[str, Floats]:
        """The main effects that have one column, by label. Other terms' columns are not markers alone."""
        labels = [term[0].label for term in self.encoder.terms.terms if len(term) == 1]
        columns, markers = self.encoder.term_columns, self.panel.markers
        return {label: markers[:, columns[label][0]] for label in labels if len(columns[label]) == 1}

    def require_valid_columns(self, table: Table, names: Iterable[str]) -> None:
        """Raise InputError if the new `table` lacks one of `names`, or has a missing-value code in one."""
        for name in names:
            table.require_column(name, "the model")
            if name in self.checked_names and isinstance(values := table.read_column(name), np.ndarray):
                # The training values define the marker's range, which a few new rows cannot.
                require_no_numeric_codes(name, np.concatenate([values, self.columns[name]]))

    def select_new_sample(self, table: Table, keywords: Mapping[str, Any]) -> AnalysisSample:
        """Return the complete rows of the new `table`, under the fit's options overridden by `keywords`."""
        options = self.sample.options
        if unknown := keywords.keys() - vars(options).keys():
            raise InputError(
                f"evaluate() has no keyword {format_values(unknown)}. It takes "
                f"{format_values(vars(options), 10)}."
            )
        design_keywords = ("cluster", "weights", "freq", "survey_strata")
        absent = {keyword: None for keyword in design_keywords if getattr(options, keyword) not in table}
        options = replace(options, **{"case": self.sample.status.case, "subset": None, **absent, **keywords})
        variables = [*self.encoder.terms.variables, *self.covariates]
        self.require_valid_columns(table, [*self.response.variables, *variables])
        predictors = _list_predictors(self.encoder.terms, self.adjust)
        return select_sample(
            table, read_status(self.response, table, options), options, variables, predictors
        )


def _list_predictors(terms: Terms, strata: Terms | None) -> Predictors:
    return Predictors([make_column_expression(name) for name in terms.variables], [strata] if strata else [])


def read_estimator(
    method: str, effort: object, fpr_max: object, tpr_min: object, steps: int | None
) -> CombinationEstimator:
    """Validate the fitting arguments of `maxauc`, and return their estimator."""
    check_choice("method", method, ("auc", "logistic"))
    if isinstance(effort, bool) or not isinstance(effort, Real) or not 0 < float(effort) <= MAX_EFFORT:
        raise InputError(
            f"effort must be above 0 and at most {MAX_EFFORT:,} (the default is 1), not "
            f"{format_value(effort)}."
        )
    limits = np.r_[read_rates("fpr_max", fpr_max), read_rates("tpr_min", tpr_min)].tolist()
    if len(limits) != 2 or limits[0] == 0 or limits[1] == 1:
        raise InputError(
            "The region is empty: fpr_max must be one rate above 0 and tpr_min one below 1, "
            f"not {format_value(fpr_max)} and {format_value(tpr_min)}."
        )
    region = Region(*limits)
    if steps is not None:
        check_count("steps", steps, 1, MAX_REGION_STEPS)
        if not region.is_restricted:
            raise InputError(
                "steps= counts the fits in a restricted region. "
                "Give fpr_max= or tpr_min= too, or leave it out."
            )
    return CombinationEstimator(method, float(effort), region, steps)


def read_marker_data(formula: str, data: object, options: Options, adjust: str | None) -> MarkerData:
    table = Table(data)
    strata = None if adjust is None else parse_terms(adjust, table, "adjust=", options.columns)
    strata = strata if strata and strata.terms else None
    covariate_names = strata.variables if strata else ()
    parsed = parse_formula(formula, table, [*options.columns, *covariate_names])
    response, terms = parsed.response, parsed.terms
    if overlap := set(response.variables) & {*terms.variables, *covariate_names}:
        raise InputError(
            f"The status {format_values(overlap)} cannot be a marker or a covariate too. Remove it there."
        )
    usage = (
        'maxauc() takes status ~ markers, as in maxauc("D ~ Y1 + Y2", data). '
        f'For marker ~ covariates, use rocglm("{parsed.text}", data, status=...).'
    )
    status = read_status(response, table, options, usage)
    require_intercept(terms, "the formula")
    sample = select_sample(
        table, status, options, [*terms.variables, *covariate_names], _list_predictors(terms, strata)
    )
    encoder, markers = terms.fit_encoder(table, sample.rows, sample.counts)
    column_count = len(encoder.column_names)
    if not 1 <= column_count <= MAX_COMBINED_MARKERS:
        remedy = "Name a marker." if column_count == 0 else "Choose fewer, or merge levels."
        raise InputError(
            f"maxauc() combines from 1 to {MAX_COMBINED_MARKERS} marker columns, "
            f"and the formula gives {column_count:,}. {remedy}"
        )
    stratum = _read_strata(strata, table, sample) if strata else np.zeros(len(sample.rows), dtype=np.intp)
    panel = Panel(markers, sample.design.case_row_count, sample.design.total_weights, stratum)
    if panel.pair_weight == 0:
        raise FitError(
            f"No stratum of adjust={format_value(adjust)} has both a case and a control. "
            "Merge levels, or adjust for less."
        )
    _require_identifiable(panel.with_weights(sample.design.counts), encoder.column_names, strata is not None)
    covariates = {name: table.get_column(name).copy() for name in covariate_names}
    columns = {name: to_column(table.read_column(name)).copy() for name in (*terms.variables, *covariates)}
    checked_names = {
        name for name, column in columns.items() if isinstance(column, np.ndarray)
    } - table.verbatim
    return MarkerData(sample, response, encoder, strata, covariates, panel, columns, frozenset(checked_names))


def find_anchor_index(anchor: object, encoder: Encoder) -> int:
    """Return the column index of `anchor`, which names a coefficient or a single-column term."""
    if anchor is None:
        return 0
    choices = {term: indices[0] for term, indices in encoder.term_columns.items() if len(indices) == 1}
    choices |= {name: column for column, name in enumerate(encoder.column_names)}
    if not isinstance(anchor, str) or anchor not in choices:
        raise InputError(
            f"anchor must be one of the coefficients {format_values(encoder.column_names, 12)}, not "
            f"{format_value(anchor)}."
        )
    return choices[anchor]


def _read_strata(terms: Terms, table: Table, sample: AnalysisSample) -> Ints:
    """Return each row's stratum index. A numeric covariate is matched exactly, if that pairs most rows."""
    columns = [factor.evaluate_column(table, sample.rows, sample.counts) for factor in terms.factors]
    stratum = find_distinct_rows(map(to_comparable_array, columns), len(sample.rows))[1]
    design = sample.design
    is_paired = np.isin(stratum, np.intersect1d(stratum[design.cases], stratum[design.controls]))
    paired_count, total_count = design.counts[is_paired].sum(), design.counts.sum()
    for factor, column in zip(terms.factors, columns, strict=True):
        value_count = len(np.unique(to_comparable_array(column)))
        if 2 * paired_count < total_count and not is_categorical(column) and value_count > _MAX_CODE_VALUES:
            raise InputError(
                "adjust= compares cases with controls of equal covariate values. "
                f"{format_value(factor.label)} has {value_count:,} numeric values, which leaves "
                f"{total_count - paired_count:,.0f} of {total_count:,.0f} observations without a pair. Group "
                f"them, as in cut({factor.formula_text}, 4)."
            )
    return stratum


def _require_identifiable(panel: Panel, names: tuple[str, ...], is_adjusted: bool) -> None:
    """Reject markers whose coefficients are not identifiable; the weights of `panel` are counts."""
    panel = panel.select_paired_rows()
    case_count, control_count = panel.totals.sum(axis=1)
    sample_description = f"{format_count(case_count, 'case')} and {format_count(control_count, 'control')}"
    residual_df = case_count + control_count - panel.stratum_count
    if len(names) >= residual_df:
        raise FitError(
            f"{sample_description} cannot support {len(names):,} marker columns: "
            "some combination would separate any such groups. Use fewer markers."
        )
    for name, marker in zip(names, panel.markers.T, strict=True):
        require_safe_magnitude(name, marker)
    ranges, magnitudes = np.ptp(panel.markers, axis=0), np.abs(panel.markers).max(axis=0)
    if imprecise := list(compress(names, (1e-13 * magnitudes < ranges) & (ranges < 1e-10 * magnitudes))):
        raise FitError(
            f"The values of {format_values(imprecise)} lie so far from zero that rounding hides their "
            "differences. Subtract the mean."
        )
    design = ColumnScaling.from_matrix(panel.markers)(panel.markers)
    sizes = np.bincount(panel.stratum)[:, None]
    centred = design[:, 1:] - (sum_by_group(panel.stratum, design[:, 1:], len(sizes)) / sizes)[panel.stratum]
    design[:, 1:] = np.where(np.abs(centred).max(axis=0) > 1e-11, centred, 0)
    if collinear := find_collinear_columns(compute_gram_matrix(design, np.ones(len(design)))):
        raise FitError(
            f"The markers are constant or collinear{' within the strata of adjust=' if is_adjusted else ''}: "
            f"{describe_collinearity(names, collinear)}. Drop a marker, or merge levels."
        )
    if len(names) > min(case_count, control_count) or 2 * len(names) > residual_df:
        issue_warning(
            f"{sample_description} are too few to support {len(names):,} marker columns: "
            "the apparent AUC is mostly overfitting. Use fewer markers, and quote auc()."
        )
