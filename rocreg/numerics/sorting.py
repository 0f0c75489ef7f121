"""A fast argsort of floats."""

import numpy as np

from rocreg.numerics.arrays import Floats, Ints

_MIN_PACKED_SIZE = 1000


def sort_with_indices(values: Floats) -> tuple[Ints, Floats]:
    """Return the indices (n,) that sort `values` (n,) in ascending order, and the sorted values.

    NumPy's sort is several times faster than its argsort, so each index is packed into its value's low bits.
    """
    if (
        len(values) < _MIN_PACKED_SIZE or not np.isfinite(values).all()
    ):  # packing would turn infinity into NaN
        order = values.argsort()
        return order, values[order]
    mask = (1 << len(values).bit_length()) - 1
    keys = np.asarray(values, dtype=np.float64).view(np.int64) & ~mask
    keys |= np.arange(len(values))
    keys.view(np.float64).sort()
    order = keys & mask
    values = values.take(order)
    if (values[1:] < values[:-1]).any():  # some values differ only in the overwritten bits
        keys &= ~mask
        is_collision = keys[1:] == keys[:-1]
        targets = np.flatnonzero(np.r_[is_collision, False] | np.r_[False, is_collision])
        sources = targets[values[targets].argsort(kind="stable")]
        order[targets], values[targets] = order[sources], values[sources]
    return order, values
