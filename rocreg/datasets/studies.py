"""Example studies. Every one is simulated: no row describes a real person."""

import numpy as np
import pandas as pd
from scipy import special

from rocreg.data.options import check_count
from rocreg.limits import MAX_SEED, MAX_SIMULATED_GROUP_SIZE, MAX_SIMULATED_UNITS
from rocreg.numerics.arrays import Ints


def create_generator(seed: int, max_size: int = MAX_SIMULATED_UNITS, **sizes: int) -> np.random.Generator:
    check_count("seed", seed, 0, MAX_SEED)
    for name, size in sizes.items():
        check_count(name, size, 1, max_size)
    return np.random.default_rng(seed)


def build_simulated_frame(
    columns: dict[str, object], description: str, rng: np.random.Generator | None = None
) -> pd.DataFrame:
    table = pd.DataFrame(columns)
    if rng is not None:
        table = table.iloc[rng.permutation(len(table))].reset_index(drop=True)
    table.attrs = {"simulated": True, "description": f"Simulated data: {description}"}
    return table


def initialize_case_control(n_cases: int, n_controls: int, seed: int) -> tuple[np.random.Generator, Ints]:
    rng = create_generator(seed, MAX_SIMULATED_GROUP_SIZE, n_cases=n_cases, n_controls=n_controls)
    return rng, np.repeat([1, 0], [n_cases, n_controls])


def screening(n_cases: int = 300, n_controls: int = 900, *, seed: int = 8) -> pd.DataFrame:
    """A simulated case-control study of a screening score and three blood markers.

    Parameters
    ----------
    n_cases, n_controls : int
    seed : int

    Returns
    -------
    DataFrame
        ``D`` (1 for cases), ``age``, ``sex``, ``score``, the markers ``Y1``, ``Y2`` and ``Y3`` (which is
        noise), and ``stage``, which only cases have. Cases are older, and healthy people's scores rise with
        age and are higher in men. The true curve of ``score`` is
        ``probit(ROC(t)) = 1.2 + 0.8 qnorm(t) + 0.025 (age - 60) - 0.3 male``.

    Examples
    --------
    >>> from rocreg import datasets
    >>> datasets.screening().shape
    (1200, 8)
    """
    rng, is_case = initialize_case_control(n_cases, n_controls, seed)
    row_count = len(is_case)
    age = np.round(40 + 45 * rng.beta(2.2 + 0.6 * is_case, 2.6))
    is_male = rng.random(row_count) < 0.48 + 0.06 * is_case
    control_mean = 48 + 0.35 * (age - 60) + 0.004 * (age - 60) ** 2 + 3 * is_male
    noise = rng.normal(size=row_count)
    intercept = 1.2 + 0.025 * (age - 60) - 0.3 * is_male
    score = control_mean + 8 * np.where(is_case, (intercept + noise) / 0.8, noise)
    common, first, second, third = rng.normal(size=(4, row_count))
    is_late = rng.random(row_count) < special.expit(noise - 0.4)
    columns = {
        "D": is_case,
        "age": age.astype(int),
        "sex": np.where(is_male, "Male", "Female"),
        "score": score.round(1),
        "Y1": (5 + 0.5 * common + 0.87 * first + 1.0 * is_case).round(2),
        "Y2": (20 + 4 * (0.5 * common + 0.87 * second * (1 + 0.3 * is_case) + 0.85 * is_case)).round(1),
        "Y3": np.exp(1 + 0.4 * third).round(2),
        "stage": pd.Series(np.where(is_late, "late", "early")).where(is_case == 1),
    }
    return build_simulated_frame(columns, "a screening score and three markers in cases and controls", rng)
