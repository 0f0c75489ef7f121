"""Check a model matrix's size before it is allocated."""

import numpy as np

from rocreg.errors import InputError, format_count
from rocreg.limits import MAX_MATRIX_CELLS, MAX_MATRIX_COLUMNS

_COPIES_PER_FIT = 5  # a fit also holds scaled, weighted and per-group copies of its matrix


def require_matrix_size(row_count: int, column_count: int) -> None:
    """Raise InputError if a matrix of this shape exceeds the limits or the memory that a fit can allocate."""
    cell_count = row_count * column_count
    if column_count > MAX_MATRIX_COLUMNS or cell_count > MAX_MATRIX_CELLS:
        reason = f"the limits are {MAX_MATRIX_COLUMNS:,} columns and {MAX_MATRIX_CELLS:,} cells"
    else:
        try:
            np.empty(_COPIES_PER_FIT * cell_count)  # reserves the memory without writing to it
            return
        except MemoryError:
            reason = f"a fit needs about {8e-9 * _COPIES_PER_FIT * cell_count:.1f} GB, which is not available"
    raise InputError(
        f"The terms need {column_count:,} columns for {format_count(row_count, 'row')}; {reason}. "
        "Use fewer interactions or levels."
    )
