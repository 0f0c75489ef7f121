"""The simulation models of Pepe, Cai and Longton, "Combining predictors for classification using the AUC"."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from rocreg.data.options import check_choice
from rocreg.datasets.studies import build_simulated_frame, initialize_case_control
from rocreg.numerics.arrays import Floats


def _compute_weibull_mixture_cdf(x: Floats) -> Floats:
    return -(np.expm1(-((x / 3) ** 3)) + np.expm1(-((x / 11) ** 4))) / 2


# The risk of disease at (Y1, Y2).
PAPER_RISKS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "logistic": lambda y1, y2: special.expit(-6 + y1 + y2 / 2),
    "link1": lambda y1, y2: _compute_weibull_mixture_cdf(np.exp(-6 + y1 + y2 / 2)),
    "link2": lambda y1, y2: _compute_weibull_mixture_cdf(np.exp((2 + y1 + y2 / 2) / 3)),
    "interaction": lambda y1, y2: special.expit(-7 + y1 + (y1 / 3 - 1) * y2),
}
PAPER_MODELS = (*PAPER_RISKS, "mixture")


def paper_study(
    model: str = "logistic", n_cases: int = 100, n_controls: int = 100, *, seed: int = 0
) -> pd.DataFrame:
    """Simulate a case-control study from one of the models of Pepe, Cai and Longton.

    Parameters
    ----------
    model : {"logistic", "link1", "link2", "interaction", "mixture"}, default "logistic"
        The paper's Table 1, the two links of its Table 2, its Table 3, and its Tables 4 and 5. In the
        first three, the best combination is Y1 + 0.5 Y2.
    n_cases, n_controls : int, default 100
        The size of each group.
    seed : int, default 0
        The same seed gives the same data.

    Returns
    -------
    DataFrame
        Simulated status `D` (1 for cases) and markers `Y1` and `Y2`.

    Examples
    --------
    >>> from rocreg.datasets import paper_study
    >>> paper_study("mixture", 30, 70).groupby("D").size().tolist()
    [70, 30]
    """
    check_choice("model", model, PAPER_MODELS)
    rng, status = initialize_case_control(n_cases, n_controls, seed)
    if model == "mixture":
        groups = [_draw_mixture_cases(rng, n_cases), rng.standard_normal((n_controls, 2))]
    else:
        risk = PAPER_RISKS[model]
        groups = [_draw_group(rng, risk, True, n_cases), _draw_group(rng, risk, False, n_controls)]
    y1, y2 = np.vstack(groups).T
    columns = {"D": status, "Y1": y1, "Y2": y2}
    return build_simulated_frame(columns, f"two markers from the {model!r} model of Pepe, Cai and Longton")


def _draw_group(
    rng: np.random.Generator, risk: Callable[[Floats, Floats], Floats], is_case: bool, size: int
) -> Floats:
    """Return markers (size, 2) by rejection sampling from the population, for cases if `is_case`."""
    accepted, batch_size = np.empty((0, 2)), min(3 * size + 100, 1_000_000)
    while len(accepted) < size:
        common = rng.gamma(3, 1 / 5, batch_size)
        specific = np.array([rng.normal(10, 2, batch_size), 10 * rng.gamma(2, 1 / 3, batch_size)])
        markers = (common + specific).T / 2
        accepted = np.vstack([accepted, markers[(rng.random(batch_size) < risk(*markers.T)) == is_case]])
    return accepted[:size]


def _draw_mixture_cases(rng: np.random.Generator, size: int) -> Floats:
    """Return markers (size, 2), each of which is elevated in only some of the cases."""
    component = rng.choice(4, size, p=[0.012, 0.188, 0.689, 0.111])
    first, second = component >= 2, component % 2 == 1
    z1, z2 = rng.standard_normal((2, size))
    z2 = np.where(first & second, 0.9 * z1 + np.sqrt(1 - 0.9**2) * z2, z2)
    return np.column_stack([np.where(first, 1.68 + 0.2 * z1, z1), np.where(second, 2.54 + 0.5 * z2, z2)])
