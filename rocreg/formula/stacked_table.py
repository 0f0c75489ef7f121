"""A table with a factor that the user's data lack, and the same table with a block of rows per level."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from rocreg.formula.columns import CategoricalArray
from rocreg.formula.table import Table
from rocreg.numerics.arrays import Floats, Ints


class StackedTable(Table):
    """The columns of `data`, and the factor `name` with `levels`. All rows have the first level."""

    def __init__(self, data: object, name: str, levels: Sequence[str]) -> None:
        super().__init__(data)
        self._factor = CategoricalArray(np.zeros(0, np.intp), tuple(levels), name, declared=True)
        self._rows: Ints | None = None
        self._stacked: dict[str, Floats | CategoricalArray] = {}

    def stack_rows(self, rows: Ints, codes: Ints) -> Self:
        """Return the table of the data's `rows` (m,), with the factor's level indices `codes` (m,)."""
        table = copy(self)
        table._rows, table._stacked = rows, {self._factor.name: replace(self._factor, codes=codes)}
        return table

    @property
    def row_count(self) -> int:
        return super().row_count if self._rows is None else len(self._rows)

    def __contains__(self, name: object) -> bool:
        return name == self._factor.name or super().__contains__(name)

    def require_column(self, name: str, role: str) -> None:
        if name != self._factor.name:
            super().require_column(name, role)

    def read_column(self, name: str, role: str = "the formula") -> Floats | CategoricalArray:
        if self._rows is not None:
            if name not in self._stacked:
                self._stacked[name] = super().read_column(name, role)[self._rows]
            return self._stacked[name]
        if name == self._factor.name:
            return replace(self._factor, codes=np.zeros(self.row_count, np.intp))
        return super().read_column(name, role)
