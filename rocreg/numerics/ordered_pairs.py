"""Weighted sums over the pairs of a sequence, in n log n time."""

import numpy as np

from rocreg.numerics.arrays import Floats, Ints

_DIRECT_SIZE = 16  # of the nodes whose pairs are enumerated


def sum_ordered_pairs(group: Ints, level: Ints, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Sum `first[i] * second[j]` over the pairs i < j of each `group` (n,), which must be non-decreasing.

    Returns the sums (2, n) for each i and for each j. Row 0 has the pairs with `level[i] > level[j]`, and
    half of those with equal levels; row 1 has all pairs.
    """
    keys = group * (int(level.max(initial=0)) + 1) + level
    order = keys.argsort(kind="stable")
    # Later groups and later ties rank higher, so an inversion is a strictly lower level in the same group.
    lower, higher = _sum_inversions(order, first, second)
    tied_after, tied_before = _sum_within_runs(keys[order], first[order], second[order])
    lower[order] += tied_after / 2
    higher[order] += tied_before / 2
    after, before = _sum_within_runs(group, first, second)
    return np.array([lower, after]) * first, np.array([higher, before]) * second


def _sum_within_runs(keys: Ints, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return the sums (n,) of `second` after, and of `first` before, each row in its run of equal `keys`."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    lengths = np.diff(starts, append=len(keys))
    before, through = first.cumsum() - first, second.cumsum()
    return through[starts + lengths - 1].repeat(lengths) - through, before - before[starts].repeat(lengths)


def _sum_inversions(order: Ints, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return the sums (n,) of `second` over later rows of lower rank, and of `first` over the converse.

    `order` (n,) lists the rows by rank. As in a wavelet tree, each step splits every node, which is in row
    order, into its lower and its upper half of ranks; the pairs between the halves need only running sums.
    """
    count = len(order)
    depth = (max(count - 1, 0) // _DIRECT_SIZE).bit_length()
    leaf_size = max(-(-count >> depth), 1)
    size = leaf_size << depth
    rank = np.arange(size)
    rank[order] = np.arange(count)
    leaf = rank // leaf_size
    values = np.zeros((4, size))  # `first`, `second`, and the two sums
    values[:2, :count] = first, second
    for bit in reversed(range(depth)):
        half, is_upper = leaf_size << bit, (leaf & (1 << bit)).astype(bool)
        indices = np.concatenate([np.flatnonzero(~is_upper), np.flatnonzero(is_upper)])
        rank, leaf, values = rank.take(indices), leaf.take(indices), values.take(indices, axis=1)
        lower, upper = values.reshape(4, 2, -1, half).transpose(1, 0, 2, 3)
        # A row's index before the split, minus that after it, counts the other half's earlier rows.
        node_count = len(lower[0])
        offsets = (indices.reshape(2, -1) - np.arange(size // 2)).reshape(2, node_count, half)
        offsets += np.arange(node_count)[:, None]
        running = np.zeros((2, node_count, half + 1))
        upper[0].cumsum(axis=1, out=running[0, :, 1:])
        lower[1].cumsum(axis=1, out=running[1, :, 1:])
        lower[3] += running[0].take(offsets[0])
        upper[2] += running[1, :, -1:] - running[1].take(offsets[1])
    # Columns are the leaves, so that each step below works on long contiguous rows.
    ranks = rank.reshape(-1, leaf_size).T.copy()
    firsts, seconds, lowers, highers = leaves = values.reshape(4, -1, leaf_size).transpose(0, 2, 1).copy()
    for index in range(leaf_size - 1):
        is_inversion = ranks[index] > ranks[index + 1 :]
        lowers[index] += np.einsum("ij,ij->j", is_inversion, seconds[index + 1 :])
        highers[index + 1 :] += is_inversion * firsts[index]
    by_rank, sums = np.empty((2, size)), np.empty((2, count))
    by_rank[:, ranks] = leaves[2:]
    sums[:, order] = by_rank[:, :count]
    return sums[0], sums[1]
