"""Uniform multinomial counts, several times faster than a draw for each trial."""

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Ints, iterate_blocks

_RESOLUTION = 1 << 16  # of the Poisson probabilities
_BLOCK_SIZE = 1 << 17  # counts whose temporaries fit in the CPU cache
_MARGIN = 2  # standard deviations by which the Poisson total is expected to fall short


def fill_multinomial_counts(rng: np.random.Generator, trial_count: int, counts: Ints) -> None:
    """Distribute `trial_count` trials over the rows of each column of `counts`, which is overwritten.

    `counts` is C-ordered. Independent Poisson counts are multinomial given their total. So they are drawn
    with a mean that is slightly too small, and only the remaining trials are drawn singly.
    """
    row_count, column_count = counts.shape
    mean = max(trial_count - _MARGIN * np.sqrt(trial_count), 0) / row_count
    cumulative = np.round(special.pdtr(np.arange(10), mean) * _RESOLUTION)
    thresholds = cumulative[cumulative < _RESOLUTION].astype(np.uint16)[:, None]
    for cells in iterate_blocks(counts.size, 1, _BLOCK_SIZE):
        block = counts.ravel()[cells]
        uniform = rng.bit_generator.random_raw(len(block) // 4 + 1).view(np.uint16)[: len(block)]
        block[:] = (uniform >= thresholds).view(np.uint8).sum(axis=0, dtype=np.uint8)
    totals = np.einsum("ij->j", counts)
    exceeding = np.flatnonzero(totals > trial_count)
    counts[:, exceeding] = totals[exceeding] = 0
    cell = np.repeat(np.arange(column_count), trial_count - totals)
    cell += column_count * rng.integers(row_count, size=len(cell))
    np.add.at(counts.ravel(), cell, counts.dtype.type(1))
