"""One marker on the analysed rows."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from rocreg.data.marker_transform import MarkerTransform
from rocreg.data.options import DIRECTIONS, check_choice
from rocreg.formula import Expression, Table, make_column_expression, to_marker_values
from rocreg.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Marker:
    """A marker on the analysed rows, negated if necessary so that higher `values` indicate disease."""

    label: str
    direction: str
    values: Floats
    levels: tuple[object, ...] = ()  # of an ordered categorical, whose values are its ranks
    transform: MarkerTransform | None = None  # if the marker is a numeric function of one numeric column

    @property
    def sign(self) -> int:
        return 1 if self.direction == "higher" else -1

    def build_level_column(self, thresholds: Floats) -> dict[str, list[object]]:
        """Return a "level" column with the labels of `thresholds` (k,); empty if the marker has no levels."""
        if not self.levels:
            return {}
        labels = [self.levels[int(abs(rank)) - 1] if np.isfinite(rank) else None for rank in thresholds]
        return {"level": labels}


def read_marker(
    expression: Expression, table: Table, rows: Ints, direction: str, counts: Floats | None
) -> Marker:
    """Evaluate `expression` at `rows` (n,) of `table`, whose frequencies are `counts` (n,) or None.

    `direction` is "higher" or "lower".
    """
    check_choice("direction", direction, DIRECTIONS)
    column = expression.evaluate_column(table, rows, counts)
    values = to_marker_values(column, expression.label)
    levels = tuple(column.categories) if getattr(column, "ordered", False) else ()  # type: ignore[union-attr]
    if levels and all(isinstance(level, Real) for level in levels):
        numbers = np.array(levels, float)
        if (np.diff(numbers) > 0).all():  # thresholds are then in the marker's units, not ranks
            values, levels = numbers[values.astype(np.intp) - 1], ()
    marker = Marker(expression.label, direction, values if direction == "higher" else -values, levels)
    name, *other_names = expression.variables
    if other_names or expression == make_column_expression(name) or not isinstance(column, np.ndarray):
        return marker
    if not isinstance(source := table.read_column(name), np.ndarray):
        return marker
    transform = MarkerTransform(expression, source[rows], counts, marker.values, marker.sign)
    return replace(marker, transform=transform)
