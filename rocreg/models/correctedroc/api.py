"""The accuracy that a marker would have without measurement error."""

from collections.abc import Mapping
from typing import Literal, Unpack

from rocreg.data.options import Direction, Options, SharedKeywords
from rocreg.errors import InputError, format_value, issue_warning
from rocreg.models.correctedroc.data import read_known_error, read_measurements
from rocreg.models.correctedroc.fit import fit_corrected_model
from rocreg.models.correctedroc.result import CorrectedRocResult
from rocreg.results.decorator import decorate_model_function


@decorate_model_function
def correctedroc(
    formula: str,
    data: object = None,
    *,
    subject: str | None = None,
    theta: float | Mapping[str, float] | None = None,
    icc: float | Mapping[str, float] | None = None,
    error_sd: float | Mapping[str, float] | None = None,
    direction: Direction = "higher",
    transform: Literal["identity"] | None = None,
    **shared: Unpack[SharedKeywords],
) -> CorrectedRocResult:
    """How accurate would the marker be without measurement error? Remove the error's variance.

    Parameters
    ----------
    formula : str
        ``status ~ cbind(y1, y2, ...)`` for replicates in columns, in which cells may be missing; otherwise
        ``status ~ marker``.
    {data}
    subject : str, optional
        For replicates in rows, the column that identifies the subject. Their numbers may differ.
    theta, icc, error_sd : float or dict, optional
        For one measurement per subject, the error's known size: its SD over the true values' SD, the
        intraclass correlation, or its SD. One number, or ``{"case": ..., "control": ...}``.
    direction : {"higher", "lower"}, default "higher"
        Which marker values indicate disease. It is never chosen from the data.
    transform : {None, "identity"}, default None
        By default, estimate the monotone transformation that makes both groups normal, so that results
        depend on the measurements' ranks alone. Means, variances, `theta` and `icc` are then on that scale.
        "identity" is the textbook ANOVA in the marker's units, and is implied by `error_sd`.
    {shared}

    Returns
    -------
    CorrectedRocResult
        With the ANOVA tables, variance components, and the corrected curve, areas and thresholds. Each
        accuracy method takes ``replicates=m`` for the mean of m measurements.

    Examples
    --------
    >>> from rocreg import correctedroc, datasets
    >>> study = datasets.replicates()
    >>> fit = correctedroc("D ~ cbind(y1, y2, y3)", study)
    >>> round(fit.uncorrected_auc, 2), fit.auc().estimate.round(2).item()
    (0.78, 0.86)
    >>> correctedroc("D ~ y1", study, icc=0.5).auc().estimate.round(2).item()
    0.87
    """
    if transform is not None and not (isinstance(transform, str) and transform == "identity"):
        raise InputError(
            f"transform must be None (estimated) or 'identity', not {format_value(transform)}. For a fixed "
            "one, write a formula such as D ~ cbind(log(y1), log(y2)), with transform='identity'."
        )
    known_error = read_known_error(theta=theta, icc=icc, error_sd=error_sd)
    measurements = read_measurements(formula, data, Options(**shared), subject, direction, known_error)
    fit = fit_corrected_model(measurements, is_transformed=transform is None and error_sd is None)
    if fit.components.has_nonpositive_variance:
        issue_warning(f"{fit.components.describe_nonpositive_variances()} See the summary.")
    return CorrectedRocResult(_sample=measurements.sample, _fit=fit)
