"""Spline baselines: the default curve, and the alternative in the test of a parametric baseline."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rocreg.curves.parametric.baseline import ParametricBaseline, SplineBaseline
from rocreg.errors import FitError
from rocreg.models.rocglm.engine.equations import Responses
from rocreg.models.rocglm.engine.model import RocGlm
from rocreg.models.rocglm.estimator import RocGlmFit, fit_responses
from rocreg.numerics.arrays import Floats
from rocreg.numerics.linear_algebra import find_collinear_columns

MAX_KNOTS = 6


def fit_spline(
    models: Sequence[RocGlm],
    responses: Sequence[Responses],
    sample_sizes: tuple[float, float],
    *,
    for_test: bool = False,
) -> RocGlmFit | None:
    """Fit `models` with their baseline extended by a spline; return None if the data do not identify one.

    With `for_test`, the spline is unconstrained and may saturate the grid.
    """
    if spline := _build_spline(models, responses, sample_sizes, for_test):
        with suppress(FitError):
            return fit_responses([replace(model, baseline=spline) for model in models], responses)
    return None


def _list_occupied_intervals(responses: Responses, total_weight: float) -> Floats:
    """Return the intervals between consecutive rates of a group that contain cases.

    The rows (3, intervals) are their lower and upper rates, and their cases' proportion of `total_weight`.
    """
    rates, steps = responses.rates, responses.steps
    group_count, rate_count = rates.t.shape
    proportions = np.bincount(
        rates.group[steps.case] * (rate_count + 1) + steps.step,
        responses.weights[steps.case] * steps.mass / total_weight,
        group_count * (rate_count + 1),
    ).reshape(group_count, -1)[:, 1:-1]
    is_occupied = rates.used[:, :-1] & rates.used[:, 1:] & (proportions > 0)
    return np.array([values[is_occupied] for values in (rates.t[:, :-1], rates.t[:, 1:], proportions)])


def _build_spline(
    models: Sequence[RocGlm],
    responses: Sequence[Responses],
    sample_sizes: tuple[float, float],
    for_test: bool,
) -> SplineBaseline | None:
    """Choose the knots; return None if there are fewer than two.

    With n the smaller of the numbers of cases and controls (`sample_sizes`) between the first and last
    rate, there are n^(1/5) knots, at most one for every two rates. They are quantiles of those cases'
    placement values, as in Royston and Parmar's (2002) survival model.
    """
    base, link, rates = models[0].baseline, models[0].link, [each.rates for each in responses]
    assert isinstance(base, ParametricBaseline)
    total_weight = sum(each.weights[: len(each.rates.group)].sum() for each in responses)
    intervals = np.hstack([_list_occupied_intervals(each, total_weight) for each in responses])
    bounds, proportions = intervals[:2], intervals[2]
    if not len(proportions):
        return None

    rate_range = np.ptp(np.concatenate([each.t[each.used] for each in rates]))
    sample_size = min(sample_sizes[0] * proportions.sum(), sample_sizes[1] * rate_range)
    used_count = max(int(each.used.sum(axis=1).max()) for each in rates)
    grid_limit = used_count - len(base) + 1 if for_test else used_count // 2
    knot_count = min(round(sample_size**0.2), MAX_KNOTS, grid_limit)
    if knot_count < 2:
        return None
    midpoints = link.forward(bounds).mean(axis=0)
    # The offset decides exact ties of the cumulative weights independently of rounding errors.
    levels = (np.arange(knot_count) + 0.5) / knot_count - 1e-9
    knots = np.unique(np.quantile(midpoints, levels, weights=proportions, method="inverted_cdf"))
    if len(knots) < 2:
        return None

    spline = SplineBaseline(
        base, link, knots, np.zeros((len(base), len(knots) - 1)), is_monotone=not for_test
    )
    weighted = (spline(bounds) * np.sqrt(proportions)[:, None]).reshape(-1, len(spline))
    # A specified baseline can already span the spline's terms.
    if for_test and find_collinear_columns(weighted.T @ weighted):
        return None
    projection = np.linalg.lstsq(weighted[:, : len(base)], weighted[:, len(base) :])[0]
    return replace(spline, projection=projection)
