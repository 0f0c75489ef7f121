"""The markers of a `marker ~ covariates` or `cbind(markers) ~ covariates` call, with their rows stacked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker_model import MARKER_FACTOR, MarkerModelData, ModelData
from rocreg.data.options import DIRECTIONS, check_choice
from rocreg.data.status import get_complete_mask
from rocreg.errors import FitError, InputError, format_value, format_values
from rocreg.formula import Encoder, Table
from rocreg.formula.stacked_table import StackedTable
from rocreg.inference import SurveyDesign
from rocreg.numerics.arrays import Bools, Ints
from rocreg.numerics.row_selection import RowSelection


@dataclass(frozen=True)
class MarkerStack:
    """`data` has the rows with any marker, and each of `calls` has one marker on its own rows."""

    data: ModelData
    calls: list[MarkerModelData]
    row_indices: Sequence[Ints]  # of each marker's rows in `data.sample`; empty for a single marker

    @classmethod
    def from_data(cls, data: ModelData, direction: str | Mapping[str, str]) -> Self:
        """Read each marker of `data` in its `direction`, which may be a dict by marker."""
        expressions, sample = data.formula.response.parts, data.sample
        directions = read_directions(direction, [expression.label for expression in expressions])
        calls, row_indices = [], []
        for expression in expressions:
            if len(expressions) > 1:
                mask = get_complete_mask(data.table, expression.variables)[data.sample.rows]
                sample = data.sample.select_rows(mask, f"The marker {format_value(expression.label)}")
                row_indices.append(np.flatnonzero(mask))
            calls.append(replace(data, sample=sample).read_marker(expression, directions[expression.label]))
        return cls(data, calls, row_indices)

    def _select_rows(self, blocks: Sequence[Ints]) -> RowSelection:
        return RowSelection(np.concatenate(blocks), len(self.data.sample.rows)) if blocks else RowSelection()

    @property
    def rows_by_marker(self) -> RowSelection:
        """The rows of each marker in turn."""
        return self._select_rows(self.row_indices)

    @cached_property
    def _blocks_by_group(self) -> list[Ints]:
        case_row_count = self.data.sample.design.case_row_count
        cases = [rows[rows < case_row_count] for rows in self.row_indices]
        return cases + [rows[rows >= case_row_count] for rows in self.row_indices]

    @property
    def rows_by_group(self) -> RowSelection:
        """The cases of each marker in turn, then their controls: the rows of `stacked`."""
        return self._select_rows(self._blocks_by_group)

    @cached_property
    def stacked(self) -> ModelData:
        """The call with a row for each value of each marker, from which designs are built."""
        table, sample, rows = self.data.table, self.data.sample, self.rows_by_group.indices
        if rows is None:
            return self.data
        assert isinstance(table, StackedTable)
        lengths, marker_count, design = list(map(len, self._blocks_by_group)), len(self.calls), sample.design
        codes = np.repeat(np.tile(np.arange(marker_count), 2), lengths)
        cluster = None if design.cluster is None else design.cluster[rows]
        design = SurveyDesign(sum(lengths[:marker_count]), design.weights[rows], design.counts[rows], cluster)
        return replace(
            self.data,
            table=table.stack_rows(sample.rows[rows], codes),
            sample=replace(sample, rows=np.arange(len(rows)), design=design),
        )

    def build_space(
        self, encoders: Iterable[Encoder], control_variables: Iterable[str] = ()
    ) -> CovariateSpace:
        """Return the space of the variables in `encoders` and `control_variables`."""
        table, sample = self.stacked.table, self.stacked.sample
        space = CovariateSpace.from_sample(table, sample, encoders, control_variables)
        if not self.row_indices:
            return space
        return MarkerSpace({MARKER_FACTOR: space.variables[MARKER_FACTOR]} | space.variables)


@contextmanager
def name_marker_in_errors(label: str, marker_count: int) -> Iterator[None]:
    """Start the message of any error with the marker's `label`, unless `marker_count` is one."""
    try:
        yield
    except (FitError, InputError) as error:
        if marker_count > 1:
            error.args = (f"For the marker {format_value(label)}: {error}",)
        raise


def read_directions(direction: str | Mapping[str, str], labels: list[str]) -> dict[str, str]:
    """Return the `direction` of each marker in `labels`; it is "higher" if a dict omits the marker."""
    if not isinstance(direction, Mapping):
        check_choice("direction", direction, DIRECTIONS)
        return dict.fromkeys(labels, direction)
    if unknown := set(direction) - set(labels):
        raise InputError(
            f"direction names {format_values(unknown)}, but the markers are {format_values(labels, 12)}."
        )
    return {label: direction.get(label, "higher") for label in labels}


class MarkerSpace(CovariateSpace):
    """A space with the factor `marker`. Covariate values that name no marker apply to each in turn."""

    def _cross_markers(self, rows: pd.DataFrame) -> pd.DataFrame:
        markers = pd.DataFrame({MARKER_FACTOR: self.variables[MARKER_FACTOR].representative_values})
        return markers.merge(rows, how="cross")

    def select_representative_profiles(self, names: Iterable[str], max_count: int = 12) -> pd.DataFrame:
        names = list(names)
        if MARKER_FACTOR not in names:
            return super().select_representative_profiles(names, max_count)
        names.remove(MARKER_FACTOR)
        max_count //= len(self.variables[MARKER_FACTOR].representative_values)
        return self._cross_markers(super().select_representative_profiles(names, max(max_count, 1)))

    def resolve_profiles(
        self, at: object, names: Iterable[str], keyword: str = "at="
    ) -> tuple[pd.DataFrame, Table]:
        names, at = list(names), at.to_dict() if isinstance(at, pd.Series) else at
        if at is None or MARKER_FACTOR not in names or MARKER_FACTOR in Table(at):
            return super().resolve_profiles(at, names, keyword)
        names.remove(MARKER_FACTOR)
        rows = self._cross_markers(super().resolve_profiles(at, names, keyword)[0])
        return rows, build_profile_table(rows)


def build_profile_table(rows: pd.DataFrame) -> Table:
    """Return the Table of `rows`, which are from `CovariateSpace.resolve_profiles`."""
    table = Table(rows)
    table.declared_categorical.update(table.column_names)
    return table


def find_marker_pairs(rows: pd.DataFrame) -> Bools:
    """Return whether each pair of `rows`, in the order of `np.triu_indices`, differs only in the marker."""
    profiles = rows.drop(columns=MARKER_FACTOR).to_numpy()
    first, second = np.triu_indices(len(rows), 1)
    return (profiles[first] == profiles[second]).all(axis=1)
