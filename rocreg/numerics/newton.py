"""Damped Newton iterations for concave objectives."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from rocreg.errors import FitError
from rocreg.numerics.arrays import Floats

# The step that meets a tolerance is still taken, so the error that remains is about its square.
NEWTON_TOLERANCE = 1e-5
REPLICATE_TOLERANCE = 2e-2
_MAX_ITERATIONS = 100
_MAX_HALVINGS = 40
_MAX_STEP_LENGTH = 10.0

# Maps parameters to the score and the Newton step; outside the domain the score is not finite.
Derivatives = Callable[[Floats], tuple[Floats, Floats]]


class SeparationError(FitError):
    """The objective has no maximum: the parameters diverge along `direction`."""

    def __init__(self, direction: Floats) -> None:
        super().__init__("The data are perfectly separated, so some coefficients are infinite.")
        self.direction = direction


def solve_newton_step(information: Floats, score: Floats) -> tuple[Floats, Floats]:
    """Return `score` (p,) and its Newton step, which is NaN if `information` (p, p) is singular."""
    *_, step, status = lapack.dgesv(information, score)  # a fifth of the overhead of np.linalg.solve
    return score, np.full_like(score, np.nan) if status else step


def maximise_concave(
    compute_derivatives: Derivatives, start: Floats, tolerance: float = NEWTON_TOLERANCE
) -> Floats:
    """Maximise a concave objective from `start` (p,), until the step is shorter than `tolerance`.

    `compute_derivatives` returns the score and the step. Objective and parameters must be of order one.
    """
    with np.errstate(all="ignore"):
        point = start
        score, step = compute_derivatives(point)
        for _ in range(_MAX_ITERATIONS):
            length, gain = np.abs(step).max(initial=0), score @ step
            if length < tolerance:
                return point + step
            if not np.isfinite(gain):
                break
            # Under separation the objective flattens while the step length does not decrease.
            if gain < 1e-13 and length > 0.03:
                raise SeparationError(step)
            step = step * min(1.0, _MAX_STEP_LENGTH / length)
            point, score, step = _search_line(compute_derivatives, point, score, step)
        if np.abs(point).max() > 3 * _MAX_STEP_LENGTH:
            raise SeparationError(point)
    raise FitError(
        "The fit did not converge. Terms may be nearly collinear, or depend on very few rows: "
        "simplify the model, merge rare levels, or try another link."
    )


def maximise_concave_batch(compute_derivatives: Derivatives, start: Floats) -> Floats:
    """Maximise independent concave objectives from `start` (..., p), as their sum; one failure fails all.

    `compute_derivatives` returns the scores (..., p) and the information matrices (..., p, p).
    """

    def compute_step(point: Floats) -> tuple[Floats, Floats]:
        score, information = compute_derivatives(point.reshape(start.shape))
        try:
            return score.ravel(), np.linalg.solve(information, score[..., None]).ravel()
        except np.linalg.LinAlgError:
            return score.ravel(), np.full(score.size, np.nan)

    return maximise_concave(compute_step, start.ravel()).reshape(start.shape)


def _search_line(
    compute_derivatives: Derivatives, point: Floats, score: Floats, step: Floats
) -> tuple[Floats, Floats, Floats]:
    """Halve a step until it stays in the domain and does not overshoot the maximum by much."""
    for _ in range(_MAX_HALVINGS):
        new_score, new_step = compute_derivatives(point + step)
        if new_score @ step > -0.7 * (score @ step):
            break
        step = step / 2
    return point + step, new_score, new_step
