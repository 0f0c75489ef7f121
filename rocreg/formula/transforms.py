"""Centring, scaling and polynomials. Each fit_* function returns a transform for any rows."""

from functools import partial
from typing import Any

import numpy as np

from rocreg.errors import InputError
from rocreg.formula.arguments import require_integer, require_vector
from rocreg.formula.summaries import compute_mean, sum_counts
from rocreg.limits import MAX_DEGREE
from rocreg.numerics.arrays import Floats


def _apply_scaling(centre: float, divisor: float, x: Any) -> Floats:
    return (require_vector(x) - centre) / divisor


def fit_scale(counts: Floats | None, x: Any, center: Any = True, scale: Any = True, ddof: int = 1) -> Any:
    x = require_vector(x)
    centre = compute_mean(counts, x) if center is True else float(center)
    if scale is True:
        total_count = sum_counts(x, counts)
        scale = np.sqrt(compute_mean(counts, (x - centre) ** 2) * total_count / (total_count - ddof))
        if not scale > 0 or (center is True and x.min() == x.max()):
            raise InputError("a constant column cannot be scaled. Remove the term.")
    return partial(_apply_scaling, centre, 1.0 if scale is False else float(scale))


def fit_center(counts: Floats | None, x: Any) -> Any:
    return fit_scale(counts, x, scale=False)


def fit_standardize(
    counts: Floats | None, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0
) -> Any:
    """Implement patsy's standardize(), which divides by the SD about the mean even without centring."""
    centre, divisor = fit_scale(counts, x, True, bool(rescale), ddof).args
    return partial(_apply_scaling, centre if center else 0.0, divisor)


def _compute_powers(degree: int, x: Any) -> Floats:
    return require_vector(x)[:, None] ** np.arange(1, degree + 1)


def _compute_orthogonal_basis(recurrence: list[tuple[float, float, float]], x: Any) -> Floats:
    x = require_vector(x)
    columns = [np.zeros(len(x)), np.ones(len(x)) / recurrence[0][2]]
    for centre, previous_norm, norm in recurrence[1:]:
        columns.append(((x - centre) * columns[-1] - previous_norm * columns[-2]) / norm)
    return np.array(columns[2:]).T


def fit_polynomial(counts: Floats | None, x: Any, degree: int = 1, *, raw: bool = False) -> Any:
    """Implement poly() by the three-term recurrence; formulaic's version does not accept `counts`."""
    degree, x = require_integer(degree, "the degree", 1, MAX_DEGREE), require_vector(x)
    if raw:
        return partial(_compute_powers, degree)
    if len(np.unique(x)) <= degree:
        raise InputError(f"degree {degree} needs at least {degree + 1} distinct values. Lower the degree.")
    weights = np.ones(len(x)) if counts is None else counts
    recurrence = [(0.0, 0.0, float(np.sqrt(weights.sum())))]
    previous, current = np.zeros(len(x)), np.ones(len(x)) / recurrence[0][2]
    for _ in range(degree):
        centre, previous_norm = weights @ (x * current**2), recurrence[-1][2]
        following = (x - centre) * current - previous_norm * previous
        recurrence.append((centre, previous_norm, np.sqrt(weights @ following**2)))
        previous, current = current, following / recurrence[-1][2]
    return partial(_compute_orthogonal_basis, recurrence)
