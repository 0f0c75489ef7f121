"""The probit ROC-GLM that is closest to a set of induced curves."""

import numpy as np
from scipy import special

from rocreg.errors import FitError
from rocreg.models.inducedroc.engine.measures import Measurement
from rocreg.models.inducedroc.engine.residuals import ConditionalDistribution
from rocreg.numerics.arrays import Floats
from rocreg.numerics.linear_algebra import compute_gram_matrix
from rocreg.numerics.links import compute_normal_density
from rocreg.numerics.newton import maximise_concave, solve_newton_step

RATE_COUNT = 20
_RATE_SCORES = special.ndtri((np.arange(RATE_COUNT) + 0.5) / RATE_COUNT)
_MIN_ERROR_RATE = 1e-6  # of the curves' mean sensitivity from 0 and 1


def project_on_binormal(
    matrix: Floats, weights: Floats, cases: ConditionalDistribution, controls: ConditionalDistribution
) -> Measurement:
    """Return `(b, beta)` such that `ROC(t) = pnorm(b * qnorm(t) + matrix @ beta)` matches the curves.

    `matrix` (m, p), intercept first, and `weights` (m,) belong to the m profiles. The weighted differences
    in sensitivity, at `RATE_COUNT` evenly spaced false-positive rates, are orthogonal to every term. The
    mean area is therefore preserved. Both groups' quantiles are interpolated on the normal scale.
    """
    weights, scores = weights / (weights.sum() * RATE_COUNT), _RATE_SCORES[:, None]
    control_residuals = controls.residuals.compute_quantile(-scores)
    case_residuals = cases.to_residuals(controls.to_marker(control_residuals))
    tpr = special.ndtr(-cases.residuals.compute_score(case_residuals))
    mean_tpr = tpr.sum(axis=0) @ weights

    def compute_information(predictor: Floats) -> Floats:
        density = compute_normal_density(predictor) * weights
        cross = (_RATE_SCORES @ density) @ matrix
        gram = compute_gram_matrix(matrix, density.sum(axis=0))
        return np.block([[_RATE_SCORES**2 @ density.sum(axis=1), cross], [cross[:, None], gram]])

    def compute_newton_step(coefficients: Floats) -> tuple[Floats, Floats]:
        predictor = coefficients[0] * scores + matrix @ coefficients[1:]
        difference = (tpr - special.ndtr(predictor)) * weights
        score = np.r_[_RATE_SCORES @ difference.sum(axis=1), difference.sum(axis=0) @ matrix]
        return solve_newton_step(compute_information(predictor), score)

    separation_error = FitError(
        "The marker separates the cases from the controls almost perfectly, so the binormal coefficients "
        "are infinite. Use auc() and roc()."
    )
    if not _MIN_ERROR_RATE < mean_tpr < 1 - _MIN_ERROR_RATE:
        raise separation_error
    start = np.r_[1, np.sqrt(2) * special.ndtri(mean_tpr), np.zeros(matrix.shape[1] - 1)]
    try:
        coefficients = maximise_concave(compute_newton_step, start)
    except FitError:
        raise separation_error from None

    def compute_gradients() -> tuple[Floats, Floats]:
        information = compute_information(coefficients[0] * scores + matrix @ coefficients[1:])
        slope = cases.compute_density_ratio(case_residuals, controls, control_residuals)
        thresholds = np.broadcast_to(controls.residuals.clip_to_bins(control_residuals), slope.shape)
        by_rate = np.vstack([_RATE_SCORES, np.ones((matrix.shape[1], RATE_COUNT))])
        by_profile = np.vstack([weights, matrix.T * weights])
        inverse = np.linalg.inv(information)
        return (
            cases.pull_back_survival(case_residuals, np.ones_like(slope), by_rate, by_profile) @ inverse,
            controls.pull_back_survival(thresholds, -slope, by_rate, by_profile) @ inverse,
        )

    return Measurement(coefficients, compute_gradients)
