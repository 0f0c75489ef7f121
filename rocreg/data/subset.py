"""Read `subset=`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rocreg.errors import InputError, format_count
from rocreg.formula import Table
from rocreg.formula.condition import UNDECIDED, evaluate_condition
from rocreg.formula.conversion import is_vector
from rocreg.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class Subset:
    """The rows (rows,) that `subset=` does not exclude, among which `missing_masks` leave it undecided."""

    label: str  # empty without subset=
    is_candidate: Bools
    missing_masks: dict[str, Bools]

    @property
    def is_selected(self) -> Bools:
        return self.is_candidate & ~np.logical_or.reduce(list(self.missing_masks.values()), initial=False)


def read_subset(subset: object, table: Table, counts: Floats | None) -> Subset:
    """Evaluate `subset`, a condition as text or a boolean for each row of `table`, under `counts` (rows,)."""
    if subset is None:
        return Subset("", np.ones(table.row_count, dtype=bool), {})
    if table.has_data and not table.row_count:
        raise InputError("The data has no rows.")
    text, label = (subset, subset.strip()) if isinstance(subset, str) else ("subset", "the given mask")
    table = table if isinstance(subset, str) else _wrap_mask(subset, table)
    truth, variables = evaluate_condition(text, table, "subset=", counts)
    if not (truth == 1).any():
        raise InputError(f"subset= selects no rows: {label} is true in none. Check its values.")
    return Subset(
        label, truth > 0, {name: table.get_missing_mask(name) & (truth == UNDECIDED) for name in variables}
    )


def _wrap_mask(mask: object, table: Table) -> Table:
    """Return a table whose column "subset" is `mask`, which must match the rows of `table`."""
    wrapped = Table({"subset": mask}) if is_vector(mask) else None
    if wrapped is None or wrapped.row_count != table.row_count:
        raise InputError(
            "subset= takes a condition as text, such as 'age >= 75', or one true or false value for each of "
            f"the {format_count(table.row_count, 'row')}."
        )
    if isinstance(mask, pd.Series) and not mask.index.equals(table.index):
        raise InputError("subset= has a different index from the data, so their rows may not match.")
    return wrapped
