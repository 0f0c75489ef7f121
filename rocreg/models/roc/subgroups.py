"""Read `by=`."""

from collections.abc import Sequence
from dataclasses import dataclass

from rocreg.curves.tables import format_cell
from rocreg.data.options import check_column_name
from rocreg.errors import InputError, format_value, format_values
from rocreg.formula import Table
from rocreg.limits import MAX_SUBGROUPS
from rocreg.numerics.arrays import Bools, Ints, find_distinct_rows


@dataclass(frozen=True)
class Subgroup:
    values: dict[str, object]  # by column; empty without by=
    is_member: Bools | None

    @property
    def key(self) -> object:
        """The subgroup's name in `compare`: its value or, with several columns, the values as text."""
        if len(self.values) > 1:
            return ", ".join(map(format_cell, self.values.values()))
        return next(iter(self.values.values()), None)

    @property
    def description(self) -> str:
        return ", ".join(f"{name} = {format_value(value)}" for name, value in self.values.items())


def read_subgroup_columns(by: str | Sequence[str] | None, table: Table) -> list[str]:
    """Return the distinct names in `by`, which must be columns of `table`."""
    names = list(by) if isinstance(by, list | tuple) and all(isinstance(name, str) for name in by) else [by]
    if by is None:
        return []
    for name in names:
        check_column_name("by", name)
        table.require_column(str(name), "by=")
    return list(dict.fromkeys(map(str, names)))


def list_subgroups(table: Table, rows: Ints, names: list[str]) -> list[Subgroup]:
    """Return the combinations of the columns `names` that occur at `rows` (n,), with masks (n,)."""
    if not names:
        return [Subgroup({}, None)]
    columns = {name: table.read_codes(name, "by=", is_identifier=False) for name in names}
    representatives, index = find_distinct_rows([codes[rows] for codes, _ in columns.values()], len(rows))
    if len(representatives) > MAX_SUBGROUPS:
        raise InputError(
            f"by={format_values(names)} has {len(representatives):,} values, and the limit is "
            f"{MAX_SUBGROUPS} subgroups. Group them, or model a continuous covariate with rocglm()."
        )
    subgroups = [
        Subgroup({name: labels[codes[row]] for name, (codes, labels) in columns.items()}, index == number)
        for number, row in enumerate(rows[representatives])
    ]
    if len({subgroup.key for subgroup in subgroups}) < len(subgroups):
        raise InputError(
            f"Two subgroups of by={format_values(names)} would have one name. Remove their commas."
        )
    return subgroups
