"""A simulated study with values missing at random, and a proper imputation of them."""

import numpy as np
import pandas as pd
from scipy import special

# In controls y ~ N(x / 2, 1), and in cases N(x / 2 + SHIFT + EFFECT x, 1); g and z are noise in both.
SHIFT, EFFECT = 1.2, 0.4
POOLED_AUC = special.ndtr(SHIFT / np.sqrt(2 + 0.5**2 + (0.5 + EFFECT) ** 2))


def simulate_study(rng, n=100):
    """About 40% of y is missing, mostly where x is high."""
    status, (x, noise, z) = np.repeat([1, 0], n), rng.normal(size=(3, 2 * n))
    y = x / 2 + status * (SHIFT + EFFECT * x) + noise
    y[rng.random(2 * n) < special.expit(x - 0.5)] = np.nan
    return pd.DataFrame({"D": status, "x": x, "g": rng.integers(3, size=2 * n), "y": y, "z": z + status / 2})


def impute_marker(data, rng):
    """Draw y from each group's Bayesian regression on x and g."""
    y = data.y.to_numpy(copy=True)
    design = np.column_stack([np.ones(len(y)), data.x, data.g == 1, data.g == 2])
    for group in (data.D.to_numpy() == 1, data.D.to_numpy() == 0):
        is_observed, is_missing = group & ~np.isnan(y), group & np.isnan(y)
        inverse = np.linalg.inv(design[is_observed].T @ design[is_observed])
        mean = inverse @ design[is_observed].T @ y[is_observed]
        sd = np.sqrt(
            np.sum((y[is_observed] - design[is_observed] @ mean) ** 2) / rng.chisquare(is_observed.sum() - 4)
        )
        coefficients = mean + sd * np.linalg.cholesky(inverse) @ rng.normal(size=4)
        y[is_missing] = design[is_missing] @ coefficients + sd * rng.normal(size=is_missing.sum())
    return data.assign(y=y)


def simulate_imputations(seed, m=4, n=100):
    rng = np.random.default_rng(seed)
    data = simulate_study(rng, n)
    return [impute_marker(data, rng) for _ in range(m)]
