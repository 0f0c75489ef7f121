import numpy as np

from rocreg.numerics.sorting import sort_with_indices


def test_packed_sort_orders_close_and_equal_values():
    rng = np.random.default_rng(5)
    values = rng.integers(-3, 4, 30_000) * (1 + 1e-15 * rng.integers(0, 50, 30_000))
    order, sorted_values = sort_with_indices(values)
    assert np.array_equal(sorted_values, np.sort(values))
    assert np.array_equal(values[order], sorted_values)
    assert len(set(order)) == len(values)


def test_packed_sort_accepts_infinite_values():
    values = np.r_[np.inf, np.random.default_rng(5).normal(size=5000), -np.inf, -np.inf]
    assert np.array_equal(values[sort_with_indices(values)[0]], np.sort(values))
