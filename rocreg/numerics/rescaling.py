"""A monotone rescaling of normal scores under which the residuals' shape does not change with the mean.

Normal scores shorten long tails. Where covariates add to a long-tailed marker, that skews the residuals in
opposite directions at low and high means, and one residual distribution cannot serve both.
"""

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Floats
from rocreg.numerics.distribution import EmpiricalDistribution, Ranking
from rocreg.numerics.location_scale import LocationScaleFit

MIN_BAND_SIZE, MAX_BANDS, MIN_BANDS = 100, 10, 3
_ITERATIONS = 10
_LEVELS = (np.arange(MIN_BAND_SIZE) + 0.5) / MIN_BAND_SIZE
_MEAN_WEIGHTS = np.full((MIN_BAND_SIZE, 1), 1 / MIN_BAND_SIZE)
_KNOT_LEVELS = special.ndtr(np.arange(-5, 6) / 2)


def estimate_rescaling(fit: LocationScaleFit) -> tuple[Floats, Floats] | None:
    """Return the knots and values of a piecewise linear map of `fit.marker`; None for too few bands.

    The rows are split into equal bands of the fitted mean. Each iteration fits the bands' percentiles by
    a location and a scale of one common shape, and gives each percentile the fitted value of its rank.
    """
    mean, weights = fit.marker - fit.sd * fit.standardized_residuals, fit.weights
    band_count = min(int(fit.observation_count) // MIN_BAND_SIZE, MAX_BANDS)
    if band_count < MIN_BANDS or (mean_range := np.ptp(mean)) < 1e-9:
        return None
    cell = ((mean - mean.min()) * (1000 / mean_range) + 0.5).astype(np.intp)
    totals = np.bincount(cell, weights)
    band_of_cell = ((totals.cumsum() - totals / 2) * (band_count / totals.sum()) + 1e-9).astype(np.uint8)
    band = band_of_cell.clip(max=band_count - 1).take(cell)
    ranking = Ranking.from_values(fit.standardized_residuals, band, band_count)
    distribution = EmpiricalDistribution(ranking, weights)
    bands = np.flatnonzero(distribution.stratum_totals)
    if len(bands) < 2:
        return None
    sizes, cumulative = distribution.stratum_totals[bands, None], distribution.cumulative_weights
    # The mean of the two one-sided percentiles is the same for counts as for repeated rows.
    targets = cumulative[ranking.bounds[bands, None]] + sizes * np.add.outer([[-1e-9], [1e-9]], _LEVELS)
    errors = ranking.values[cumulative.searchsorted(targets) - 1].mean(axis=0)
    means, sds = (np.bincount(band, weights * array)[bands, None] / sizes for array in (mean, fit.sd))
    percentiles = means + sds * errors.round(12)  # equal rows stay tied, whatever their rounding errors
    order, rank = percentiles.argsort(axis=None), np.empty(percentiles.shape, dtype=np.intp)
    rank.ravel()[order] = np.arange(rank.size)
    fitted = ranked = percentiles.take(order)
    for _ in range(_ITERATIONS):
        rescaled = fitted.take(rank)
        location = rescaled @ _MEAN_WEIGHTS
        rescaled -= location
        scale = np.abs(rescaled) @ _MEAN_WEIGHTS
        fitted = (location + scale * (rescaled.sum(axis=0) / scale.sum())).ravel()
        fitted.sort()
    levels = np.arange(rank.size) / (rank.size - 1)
    knots, values = (np.interp(_KNOT_LEVELS, levels, array) for array in (ranked, fitted))
    is_distinct = np.append(True, np.minimum(knots[1:] - knots[:-1], values[1:] - values[:-1]) > 1e-6)
    return (knots[is_distinct], values[is_distinct]) if is_distinct.sum() > 2 else None
