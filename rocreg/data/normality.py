"""A test that standardized errors are normal, and the rejection of heavily tied markers."""

import numpy as np
from scipy import special

from rocreg.data.marker_shape import MarkerShape
from rocreg.data.sample import AnalysisSample
from rocreg.errors import InputError, format_count, format_value
from rocreg.inference import JointTest, SurveyDesign
from rocreg.numerics.arrays import Floats

_MEAN_ABSOLUTE_Z = np.sqrt(2 / np.pi)
_NULL_SCORE_VARIANCES = (3 - 8 / np.pi, 1 - 3 / np.pi)


def require_continuous(label: str, marker: Floats, sign: int, sample: AnalysisSample, remedy: str) -> None:
    """Reject ratings and detection limits, but not rounding, in `marker` (n,); the error ends in `remedy`."""
    if not MarkerShape(marker, sample).is_ordinal:
        return
    values, codes = np.unique(marker, return_inverse=True)
    modes = []
    for group, rows in (("cases", sample.design.cases), ("controls", sample.design.controls)):
        counts = np.bincount(codes[rows], sample.design.counts[rows])
        modes.append((counts.max() / counts.sum(), group, counts.argmax()))
    proportion, group, mode = max(modes)
    raise InputError(
        f"{format_value(label)} is heavily tied: it has {format_count(len(values), 'distinct value')}, "
        f"and {proportion:.0%} of the {group} have {format_value(sign * values[mode] + 0.0)}. "
        f"Ratings and values at a detection limit are not a mean plus a continuous error. {remedy}"
    )


def standardize_values(values: Floats, weights: Floats) -> Floats:
    """Scale `values` (rows,) to a mean of 0 and a variance of 1 under `weights` (rows,)."""
    centered = values - np.average(values, weights=weights)
    return centered / np.sqrt(np.average(centered**2, weights=weights))


def compute_standardized_moment(values: Floats, weights: Floats, order: int) -> float:
    """Return the weighted skewness of `values` for `order=3`, and the kurtosis for `order=4`."""
    z = standardize_values(values, weights)
    return float(np.average(z * z * z ** (order - 2), weights=weights))


def compute_design_effect(scores: Floats, design: SurveyDesign, rows: slice) -> float:
    """Return the factor, at least 1, by which clusters inflate the variance of the mean of `scores`."""
    if design.cluster is None:
        return 1.0
    weights = design.total_weights[rows]
    centered = scores - np.average(scores, weights=weights)
    sums = np.bincount(design.cluster[rows], weights * centered)
    return max(1.0, float(sums @ sums / ((weights * design.weights[rows]) @ centered**2 + 1e-300)))


def compute_effective_size(design: SurveyDesign, rows: slice) -> float:
    """Return Kish's effective number of observations among `rows`."""
    return float(design.total_weights[rows].sum() ** 2 / (design.total_weights[rows] @ design.weights[rows]))


def compute_normality_scores(z: Floats, effective_size: float) -> tuple[Floats, Floats]:
    """Return scores (2, rows) for skewness (z|z|) and tails (Geary's |z|), and their derivatives in `z`.

    Both are orthogonal to z and z^2, so the fitted mean and SD do not change their null variances. Unlike
    third and fourth moments, their means are nearly normal in small samples.
    """
    skewness = z * np.abs(z) - 2 * _MEAN_ABSOLUTE_Z * z
    tails = np.abs(z) - _MEAN_ABSOLUTE_Z * ((1 + z * z) / 2 + 1 / (4 * effective_size))
    derivatives = 2 * (np.abs(z) - _MEAN_ABSOLUTE_Z), np.sign(z) - _MEAN_ABSOLUTE_Z * z
    return np.array([skewness, tails]), np.array(derivatives)


def run_normality_test(errors: Floats, design: SurveyDesign, rows: slice) -> JointTest:
    """Test the skewness and tails of `errors`, which belong to the `rows` of one group."""
    weights, size = design.total_weights[rows], compute_effective_size(design, rows)
    scores, _ = compute_normality_scores(standardize_values(errors, weights), size)
    chi_square = size * sum(
        np.average(score, weights=weights) ** 2 / (variance * compute_design_effect(score, design, rows))
        for score, variance in zip(scores, _NULL_SCORE_VARIANCES, strict=True)
    )
    return JointTest(float(chi_square / 2), 2, np.inf, float(special.chdtrc(2, chi_square)))
