"""The table of accuracy at cut-offs, as journals print it."""

from collections.abc import Iterator, Mapping
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rocreg.curves.empirical.cutoffs import COUNT_COLUMNS, format_rule
from rocreg.curves.tables import append_columns, format_cell
from rocreg.errors import InputError
from rocreg.render import numbers
from rocreg.render.blocks import FactsBlock, TableBlock
from rocreg.reporting.metadata import require_result
from rocreg.reporting.pool.result import PooledResult
from rocreg.reporting.pool.tables import get_identifier_columns
from rocreg.reporting.table.result import ModelTable, format_call
from rocreg.results.base import Result
from rocreg.results.metadata import ModelMetadata

# A subgroup's column keeps the user's name, with an underscore where that is one of the table's headings.
_LABEL_HEADINGS = {"marker": "Marker", "horizon": "Horizon", "Marker": "Marker_", "Model": "Model_"}
_MEASURE_HEADINGS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "positive predictive value": "PPV",
    "negative predictive value": "NPV",
    "positive likelihood ratio": "LR+",
    "negative likelihood ratio": "LR-",
}


class _Row(NamedTuple):
    labels: dict[str, str]  # by heading; they identify the fit and the curve
    rule: str
    cells: dict[str, tuple[str, str]]  # by heading: a count or an estimate, and any interval


def build_cutoff_table(
    fits: Mapping[str, Result], cutoffs: object, prevalence: object, alpha: float
) -> ModelTable:
    """Return a row for each of `fits`, curve and cut-off; the other parameters are those of `table`."""
    tables = {name: _estimate_accuracy(fit, cutoffs, prevalence, alpha) for name, fit in fits.items()}
    rows = [
        row._replace(labels={"Model": name} | row.labels) if len(fits) > 1 else row
        for name, table in tables.items()
        for row in _iterate_rows(table, fits[name]._metadata)
    ]
    labels = pd.DataFrame(row.labels for row in rows).fillna("")
    labels = append_columns(labels, {"Cut-off": [row.rule for row in rows]})
    frame = pd.DataFrame(
        [[" ".join(cell).strip() for cell in row.cells.values()] for row in rows],
        index=pd.MultiIndex.from_frame(labels),
        columns=list(rows[0].cells),
    )
    title, lines = "Accuracy at cut-offs", []
    if labels.Marker.nunique() == 1:
        title = f"Accuracy of {labels.pop('Marker')[0]} at cut-offs"
    for label_cells, row in zip(labels.to_numpy(), rows, strict=True):
        estimates, intervals = zip(*row.cells.values(), strict=True)
        lines += [[*label_cells, *estimates], [*("" for _ in label_cells), *intervals]]
    note = " ".join(_list_notes(fits, prevalence, alpha))
    blocks = (
        TableBlock("", [*labels, *frame], lines, labels.shape[1], note),
        FactsBlock([(name if len(fits) > 1 else "Fit", format_call(fit)) for name, fit in fits.items()]),
    )
    tidy = pd.concat(tables.values(), ignore_index=True).rename(columns={"model": "model_"})
    tidy.insert(0, "model", np.repeat(list(tables), [len(table) for table in tables.values()]))
    return ModelTable(title, blocks, tidy, frame)


def _iterate_rows(table: pd.DataFrame, metadata: ModelMetadata) -> Iterator[_Row]:
    """Yield a row for each curve and cut-off of `table`, which comes from `accuracy()`."""
    *identifiers, cutoff_column, _ = get_identifier_columns(table).columns
    for records in batched(table.to_dict("records"), table.measure.nunique(), strict=True):
        first, by_measure = records[0], {record["measure"]: record for record in records}
        cells = {name.upper(): (_format_count(first[name]), "") for name in COUNT_COLUMNS}
        for measure, heading in _MEASURE_HEADINGS.items():
            if measure in by_measure:
                cells[heading] = _format_cell(by_measure[measure], measure in metadata.ratio_measures)
        labels = {_LABEL_HEADINGS.get(column, column): format_cell(first[column]) for column in identifiers}
        direction = metadata.directions[first[metadata.marker_column]]
        yield _Row(labels, format_rule(first[cutoff_column], direction), cells)


def _estimate_accuracy(fit: Any, cutoffs: object, prevalence: object, alpha: float) -> pd.DataFrame:
    require_result(fit)
    if not fit._metadata.directions:
        raise InputError(
            f"cutoffs= takes results of roc(), not of {fit._metadata.function}(). Call roc() on the "
            "marker or the score."
        )
    return fit.accuracy(cutoffs, prevalence=prevalence, alpha=alpha)


def _format_count(count: float) -> str:
    """A mean over imputed data sets may be fractional."""
    return f"{count:,.0f}" if count == round(count) else f"{count:,.1f}"


def _format_cell(record: Mapping[Any, float], is_ratio: bool) -> tuple[str, str]:
    """Return the estimate and the interval of `record`."""
    values = [record[column] for column in ("estimate", "conf_low", "conf_high")]
    if np.isnan(values[0]):
        return "undefined", ""
    estimate, *limits = (
        numbers.format_limit(value, 2) if is_ratio else numbers.format_probability(value) for value in values
    )
    return estimate, f"({numbers.format_interval(*limits)})"


def _list_notes(fits: Mapping[str, Result], prevalence: Any, alpha: float) -> list[str]:
    notes = [
        f"Estimates ({numbers.format_confidence_level(alpha)}).",
        "TP, FP, FN, TN: true and false positives, false and true negatives.",
        "LR: likelihood ratio.",
    ]
    if prevalence is not None:
        level = "the sample's prevalence" if prevalence == "sample" else f"a prevalence of {prevalence:.4g}"
        notes.append(f"PPV, NPV: positive and negative predictive values at {level}.")
    if any(np.ptp(fit._sample.design.weights) > 0 for fit in fits.values()):
        notes.append("The estimates are weighted, and the counts are not.")
    if any(fit._sample.weighting for fit in fits.values()):
        notes.append("The counts leave out subjects whose status is unknown.")
    if any(isinstance(fit, PooledResult) for fit in fits.values()):
        notes.append("Counts of imputed data are means over the data sets.")
    if any(fit._metadata.placement_methods for fit in fits.values()):
        notes.append("Each cut-off applies to all subjects, without covariate adjustment.")
    return notes
