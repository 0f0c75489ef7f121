"""All the curves of one fit, and the assembly of their tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from rocreg.curves.accuracy import build_roc_table, read_axis_rates
from rocreg.curves.empirical.curve_set import BLOCK_INFLUENCE_COUNT, EmpiricalCurveSet
from rocreg.curves.empirical.series import Domain, MarkerSeries
from rocreg.curves.hypothesis import NO_HYPOTHESIS, Hypothesis
from rocreg.curves.tables import format_cell
from rocreg.data.sample import AnalysisSample
from rocreg.errors import InputError, format_value, format_values
from rocreg.numerics.arrays import Floats, iterate_blocks
from rocreg.results.control_report import ControlReport

_MAX_BATCH_SIZE = 100
_RATE_BLOCK_SIZE = 128


@dataclass(frozen=True, eq=False)
class CurveCollection:
    """The series in formula order; within each marker by subgroup, and then by horizon.

    `by` names the columns of the subgroups, and `subgroup_values` has each subgroup's value of each column.
    """

    series: list[MarkerSeries]
    by: str | None
    uses_wald: bool
    subgroup_values: Mapping[object, dict[str, object]] = field(default_factory=dict)
    missing_counts: Mapping[str, int] = field(default_factory=dict)  # in `sample`, of the incomplete markers
    cohort_sample: AnalysisSample | None = None  # all subgroups and markers' rows, at the last horizon

    @cached_property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(series.marker.label for series in self.series))

    @cached_property
    def horizons(self) -> list[float]:
        return [horizon for horizon in dict.fromkeys(series.horizon for series in self.series) if horizon]

    @property
    def sample(self) -> AnalysisSample:
        return self.cohort_sample or self.series[0].domain.full_sample

    @property
    def is_adjusted(self) -> bool:
        return self.series[0].adjusted is not None

    def format_label(self, series: MarkerSeries, includes_horizon: bool = True) -> str:
        values = dict(self.subgroup_values.get(series.subgroup, {}))
        if includes_horizon and len(self.horizons) > 1:
            values["horizon"] = series.horizon
        return ", ".join(
            [series.marker.label, *(f"{name} {format_cell(value)}" for name, value in values.items())]
        )

    @cached_property
    def batches(self) -> list[tuple[list[int], EmpiricalCurveSet]]:
        """The indices and curves of each batch: pooled series of one domain, as many as fit in memory."""
        groups: dict[Domain | int, list[int]] = defaultdict(list)
        for index, series in enumerate(self.series):
            groups[index if series.adjusted else series.domain].append(index)
        width = max(len(self.sample.rows), BLOCK_INFLUENCE_COUNT // _MAX_BATCH_SIZE)
        return [
            (indices[block], self.build_curves(indices[block]))
            for indices in groups.values()
            for block in iterate_blocks(len(indices), width, BLOCK_INFLUENCE_COUNT)
        ]

    def build_curves(self, indices: list[int]) -> EmpiricalCurveSet:
        selected = [self.series[index] for index in indices]
        return EmpiricalCurveSet(pd.DataFrame(map(self._get_identifiers, selected)), selected, self.uses_wald)

    def tabulate_batches(self, build_table: Callable[[EmpiricalCurveSet], pd.DataFrame]) -> pd.DataFrame:
        """Concatenate `build_table` of each batch, in series order. Series must have equal row counts."""
        table = _concatenate_tables(build_table(curves) for _, curves in self.batches)
        if len(self.batches) == 1:
            return table
        indices = np.concatenate([indices for indices, _ in self.batches])
        order = np.argsort(indices.repeat(len(table) // len(indices)), kind="stable")
        return table.take(order).reset_index(drop=True)

    def tabulate_points(
        self, fpr: object, tpr: object, alpha: float, hypothesis: Hypothesis = NO_HYPOTHESIS
    ) -> pd.DataFrame:
        """Tabulate each curve at `fpr` or `tpr`. Several rates take one series and one block at a time."""
        axis, rates = read_axis_rates(fpr, tpr)

        def build_table(curves: EmpiricalCurveSet, block: slice = slice(None)) -> pd.DataFrame:
            requested = {"fpr": None, "tpr": None, axis: rates[block]}
            return build_roc_table(curves, **requested, alpha=alpha, hypothesis=hypothesis)

        if len(rates) == 1:
            return self.tabulate_batches(build_table)
        return _concatenate_tables(
            build_table(self.build_curves([index]), block)
            for index in range(len(self.series))
            for block in iterate_blocks(len(rates), 1, _RATE_BLOCK_SIZE)
        )

    def compute_placement_values(self) -> dict[str, Floats]:
        """Return each marker's placement values (cases,) at each horizon; NaN outside its domains."""
        sample, placements = self.sample, {}
        cases = sample.rows[sample.design.cases]
        for series in self.series:
            curve, pooled = series.build_curve(), series.pooled
            values = (curve.lo + curve.hi) / 2
            if not series.adjusted:
                values = values[pooled.level[: pooled.case_row_count]]
            label = series.marker.label + (
                f", horizon {format_cell(series.horizon)}" if len(self.horizons) > 1 else ""
            )
            if label not in placements:
                placements[label] = np.full(len(sample.index), np.nan)
            placements[label][series.domain.sample.rows[: pooled.case_row_count]] = values
        return {label: values[cases] for label, values in placements.items()}

    def tabulate_series(
        self, build_table: Callable[[MarkerSeries], pd.DataFrame], labels: Iterable[str] | None = None
    ) -> pd.DataFrame:
        """Concatenate `build_table` of each series of the markers `labels`, after its identifying columns."""
        selected = [self.series[index] for index in self.find_series_indices(labels)]
        return _concatenate_tables(
            _prepend_identifiers(build_table(series), self._get_identifiers(series)) for series in selected
        )

    def _get_identifiers(
        self, series: MarkerSeries, includes_marker: bool = True, includes_subgroup: bool = True
    ) -> dict[str, object]:
        identifiers: dict[str, object] = {"marker": series.marker.label} if includes_marker else {}
        reserved = ("marker", "horizon") if self.horizons else ("marker",)
        if includes_subgroup:
            values = self.subgroup_values.get(series.subgroup, {})
            identifiers |= {f"{name}_" if name in reserved else name: value for name, value in values.items()}
        return identifiers | ({"horizon": series.horizon} if self.horizons else {})

    def find_series_indices(self, labels: Iterable[str] | str | None) -> list[int]:
        """Return the indices of the series of the markers `labels`; with None, of all."""
        if labels is None:
            return list(range(len(self.series)))
        requested = list(labels) if pd.api.types.is_list_like(labels) else [labels]
        if not requested or any(
            not isinstance(label, str) or label not in self.labels for label in requested
        ):
            raise InputError(f"The markers are {format_values(self.labels, 12)}, not {format_value(labels)}.")
        selected = set(requested)
        return [index for index, series in enumerate(self.series) if series.marker.label in selected]

    @cached_property
    def reports(self) -> dict[MarkerSeries, ControlReport]:
        return {
            series: ControlReport(series.control[0], series.domain.sample, series.marker, series.control[1])
            for series in self.series
            if series.control
        }

    def group_families(self, is_paired: bool) -> list[list[MarkerSeries]]:
        """Group the series that are compared at each horizon: by subgroup if `is_paired`, else by marker."""
        families = defaultdict(list)
        for series in self.series:
            families[series.subgroup if is_paired else series.marker.label, series.horizon].append(series)
        return list(families.values())

    def tabulate_families(
        self, is_paired: bool, build_table: Callable[[list[MarkerSeries]], pd.DataFrame]
    ) -> pd.DataFrame:
        """Concatenate `build_table` of each of `group_families(is_paired)`, after its identifying columns."""
        return _concatenate_tables(
            _prepend_identifiers(
                build_table(family), self._get_identifiers(family[0], not is_paired, is_paired)
            )
            for family in self.group_families(is_paired)
        )


def _prepend_identifiers(table: pd.DataFrame, identifiers: dict[str, object]) -> pd.DataFrame:
    for index, (name, value) in enumerate(identifiers.items()):
        table.insert(index, f"{name}_" if name in table else name, value)
    return table


def _concatenate_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    first, *remaining = tables
    return pd.concat([first, *remaining], ignore_index=True) if remaining else first
