"""The result of `table`."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rocreg.curves.tables import ESTIMATE_COLUMNS, format_cell, format_row_labels
from rocreg.data.covariate_space import CovariateDistribution, CovariateSpace
from rocreg.errors import FitError, InputError, RocregError, format_values
from rocreg.formula import Table
from rocreg.render import numbers
from rocreg.render.blocks import FactsBlock, TableBlock
from rocreg.render.spreadsheet import escape_cell
from rocreg.render.summary import Summary
from rocreg.reporting.metadata import build_area_table, format_curve_labels, require_result
from rocreg.reporting.pool.result import PooledResult
from rocreg.reporting.pool.tables import get_identifier_columns
from rocreg.results.base import Result
from rocreg.results.coefficients import CoefficientResult
from rocreg.results.descriptions import join_with_and
from rocreg.results.metadata import ModelMetadata

_MAX_PROFILES = 6
_OMITTED_KEYWORDS = {"n_jobs", "missing"}  # keywords that change no number
_MAX_VALUE_LENGTH = 300

# The lines of each cell, by the row's kind and label, and then by model.
_Cells = dict[tuple[str, str], dict[str, list[str]]]


class _Entry(NamedTuple):
    model: str
    kind: str  # "coefficient" or "auc"
    term: str
    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    p_value: float = np.nan

    def format_lines(self, p_values: bool, error: float) -> list[str]:
        """Return the cell's lines; the standard `error` sets the number of decimals."""
        values = [self.estimate, self.conf_low, self.conf_high]
        p = [numbers.format_p_phrase(self.p_value)] if p_values and self.kind == "coefficient" else []
        if self.kind == "coefficient" and self.conf_low == self.conf_high:
            return [f"{self.estimate:.0f}", "(anchor)", *p]
        estimate, *limits = (
            map(numbers.format_probability, values)
            if self.kind == "auc"
            else numbers.format_at_precision(values, error)
        )
        is_bounded = np.isfinite(values).all()
        return [estimate, f"({numbers.format_interval(*limits) if is_bounded else 'unbounded'})", *p]


@dataclass(frozen=True, repr=False)
class ModelTable(Summary):
    """Models side by side, or accuracy at cut-offs. See `table`."""

    _numbers: pd.DataFrame
    _cells: pd.DataFrame

    def as_frame(self) -> pd.DataFrame:
        """The printed cells, with a column for each model or a row for each cut-off.

        A label or heading that a spreadsheet would evaluate, such as ``=1+1``, gets a leading apostrophe.
        """
        # Users' text is in the labels and headings only; a cell starts with a number or a fixed phrase.
        cells = self._cells.rename(index=escape_cell, columns=escape_cell)
        return cells.rename_axis(index=list(map(escape_cell, cells.index.names)))

    def tidy(self) -> pd.DataFrame:
        """The numbers: each model's coefficients and AUCs, or its `accuracy()` at the cut-offs."""
        return self._numbers.copy()


def build_model_table(
    fits: Mapping[str, Result], at: object, coefficients: bool, p_values: bool, alpha: float
) -> ModelTable:
    """Return the table of `fits`, by column heading; the other parameters are those of `table`."""
    for fit in fits.values():
        require_result(fit)
    profiles = _select_profiles((fit._metadata for fit in fits.values()), at)
    is_mixed = len({fit._metadata.function for fit in fits.values()}) > 1
    coefficient_rows, area_rows, scales, notes = {}, {}, {}, []
    for name, fit in fits.items():
        try:
            if coefficients and isinstance(fit, CoefficientResult):
                coefficient_rows[name], scales[name] = _list_coefficients(fit, is_mixed, alpha)
        except FitError as error:
            notes.append(f"The coefficients of {name} are left out. {error}")
        try:
            area_rows[name] = _list_areas(fit, profiles, alpha)
        except RocregError as error:
            notes.append(f"{name} has no AUC. {error}")
        notes += _iterate_warnings(name, fit)
    # If no fit has several markers' curves, all share a row; the calls below the table name the markers.
    by_marker = {name: rows for name, rows in area_rows.items() if fits[name]._metadata.marker_column}
    if all(len(rows) == 1 for rows in by_marker.values()):
        for name, (row,) in by_marker.items():
            row[0] = fits[name]._metadata.area_label
    entries = [
        _Entry(name, kind, *row)
        for name in fits
        for kind, rows in (("coefficient", coefficient_rows), ("auc", area_rows))
        for row in rows.get(name, [])
    ]

    # A row's coefficients all get the decimals that its most precise one needs.
    min_errors = {
        entry.term: entry.std_error
        for entry in sorted(entries, key=lambda entry: -entry.std_error)
        if entry.std_error
    }
    cells: _Cells = {}
    for entry in sorted(entries, key=lambda entry: entry.kind == "auc"):
        lines = entry.format_lines(p_values, min_errors.get(entry.term, 0))
        cells.setdefault((entry.kind, entry.term), {})[entry.model] = lines
    cells |= _build_fact_cells(fits, scales)

    stacked = [line for (_, label), row in cells.items() for line in _stack_lines(label, row, list(fits))]
    if len(distinct_scales := set(scales.values())) == 1:
        notes.insert(0, f"Coefficients are of {distinct_scales.pop()}.")
    note = " ".join([f"Estimates ({numbers.format_confidence_level(alpha)}).", *notes])
    blocks = (
        TableBlock("", ["", *fits], stacked, note=note),
        FactsBlock([(name, format_call(fit)) for name, fit in fits.items()]),
    )
    frame = pd.DataFrame(
        [[" ".join(row.get(name, [])) for name in fits] for row in cells.values()],
        index=pd.Index([label for _, label in cells], name="term"),
        columns=list(fits),
    )
    return ModelTable("Models side by side", blocks, pd.DataFrame(entries, columns=_Entry._fields), frame)


def _select_profiles(models: Iterable[ModelMetadata], at: object) -> pd.DataFrame:
    """Where models share a covariate, the first one's data give its typical values."""
    covariates: dict[str, CovariateDistribution] = {}
    for metadata in models:
        for name, distribution in metadata.covariates.items():
            covariates.setdefault(name, distribution)
    space = CovariateSpace(covariates)
    if at is None:
        return space.select_representative_profiles(covariates, _MAX_PROFILES)
    if not covariates:
        raise InputError(
            f"at= names {format_values(Table(at).column_names)}, but no model's AUC depends on covariates."
        )
    return space.resolve_profiles(at, covariates)[0]


def _list_coefficients(fit: Any, is_mixed: bool, alpha: float) -> tuple[list[list[Any]], str]:
    """Return the rows and their scale. Only curve coefficients are comparable between functions."""
    metadata = fit._metadata
    if is_mixed and metadata.curve_coefficient_scale:
        table, scale = fit.curve_coefficients(alpha), metadata.curve_coefficient_scale
    else:
        table, scale = fit.tidy(alpha).iloc[metadata.hidden_coefficient_count :], metadata.coefficient_scale
    return table[["term", *ESTIMATE_COLUMNS, "p_value"]].to_numpy().tolist(), scale


def _list_areas(fit: Result, profiles: pd.DataFrame, alpha: float) -> list[list[Any]]:
    metadata = fit._metadata
    names = [name for name in profiles if name in metadata.covariates]
    at = profiles[names].drop_duplicates() if names else None
    table = build_area_table(fit, at, alpha)
    if metadata.marker_column:
        curves = format_curve_labels(get_identifier_columns(table), metadata.marker_column)
        labels = [f"{metadata.area_label} of {curve}" for curve in curves]
    elif at is not None:
        rows = at.assign(extrapolated=np.asarray(table.get("extrapolated", False)))
        labels = [f"{metadata.area_label} at {label}" for label in format_row_labels(rows)]
    else:
        labels = [metadata.area_label]
    values = table[ESTIMATE_COLUMNS].to_numpy().tolist()
    return [[label, *row] for label, row in zip(labels, values, strict=True)]


def _iterate_warnings(name: str, fit: Result) -> Iterator[str]:
    """Yield the warnings of the fit's summary that the table's numbers would hide."""
    if counts := fit._metadata.missing_counts:
        phrases = (f"{marker} is missing for {count:,}" for marker, count in counts.items())
        yield f"Among the cases and controls of {name}, {join_with_and(phrases)}."
    if any(check.has_failed for check in fit._list_checks()):
        yield f"{name} failed a model check; see its summary."


def _build_fact_cells(fits: Mapping[str, Result], scales: dict[str, str]) -> _Cells:
    facts = {"Coefficients of": scales} if len(set(scales.values())) > 1 else {}
    weightings = {name: weighting for name, fit in fits.items() if (weighting := fit._sample.weighting)}
    censored = {name: weighting for name, weighting in weightings.items() if weighting.horizon is not None}
    facts["Counts at horizon"] = {name: format_cell(each.horizon) for name, each in censored.items()}
    facts["Cases"] = {name: f"{fit.n_cases:,}" for name, fit in fits.items()}
    facts["Controls"] = {name: f"{fit.n_controls:,}" for name, fit in fits.items()}
    facts["Competing events"] = {
        name: f"{each.competing_count:,} ({'controls' if each.includes_competing_events else 'left out'})"
        for name, each in censored.items()
        if each.has_competing_events
    }
    facts["Censored earlier"] = {name: f"{each.unobserved_count:,}" for name, each in censored.items()}
    facts["Unverified"] = {
        name: f"{each.unobserved_count:,}" for name, each in weightings.items() if name not in censored
    }
    excluded_counts = {
        name: sum(each.excluded_count for each in fit._sample.supports.values()) for name, fit in fits.items()
    }
    if any(excluded_counts.values()):
        facts["Cases excluded"] = {name: f"{count:,}" for name, count in excluded_counts.items()}
    if any(fit._sample.dropped.incomplete_count for fit in fits.values()):
        facts["Incomplete rows dropped"] = {
            name: f"{fit._sample.dropped.incomplete_count:,}" for name, fit in fits.items()
        }
    return {
        ("fact", label): {name: [text] for name, text in row.items()} for label, row in facts.items() if row
    }


def _stack_lines(label: str, row: dict[str, list[str]], models: list[str]) -> Iterator[list[str]]:
    """An interval goes under its estimate, which keeps the columns narrow."""
    for line in range(max(map(len, row.values()))):
        yield ["" if line else label, *(row[name][line] if name in row else "" for name in models)]


def format_call(fit: Result) -> str:
    """Format the call of `fit`; a result that was derived from another, as `fit.pooled` is, has none."""
    pooled_fits = fit.fits if isinstance(fit, PooledResult) else ()
    if (call := (pooled_fits[0] if pooled_fits else fit)._call) is None:
        return fit._get_title()
    arguments = [_format_argument(call.formula)]
    for name, value in call.keywords.items():
        if name not in _OMITTED_KEYWORDS:
            arguments.append(f"{name}={_format_argument(value)}")
    text = f"{fit._metadata.function}({', '.join(arguments)})"
    return f"{text}, pooled over {len(pooled_fits)} imputations" if pooled_fits else text


def _format_argument(value: object) -> str:
    if isinstance(value, pd.Series | np.ndarray) and value.dtype.kind == "b":
        return f"<{value.sum():,} of {len(value):,} rows>"
    return textwrap.shorten(repr(value), _MAX_VALUE_LENGTH, placeholder=" ...")
