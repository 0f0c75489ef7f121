"""The linear combination of markers with the largest AUC."""

from itertools import compress
from typing import Literal, Unpack

import numpy as np

from rocreg.data.options import Options, SharedKeywords
from rocreg.errors import FitError, InputError, format_value, format_values, issue_warning
from rocreg.models.maxauc.data import MarkerData, find_anchor_index, read_estimator, read_marker_data
from rocreg.models.maxauc.engine.points import compute_centre_and_spread, normalise_rows
from rocreg.models.maxauc.estimator import Combination, CombinationEstimator
from rocreg.models.maxauc.fitted import SEPARATION_MESSAGE, FittedCombination
from rocreg.models.maxauc.result import MaxAucResult
from rocreg.numerics.arrays import Floats
from rocreg.results.decorator import decorate_model_function

_ZERO_TOLERANCE = 1e-9
_REGION_REPLICATE_COUNT = 100  # the replicates give only a covariance matrix, never percentiles


@decorate_model_function
def maxauc(
    formula: str,
    data: object = None,
    *,
    method: Literal["auc", "logistic"] = "auc",
    anchor: str | None = None,
    fpr_max: float = 1,
    tpr_min: float = 0,
    steps: int | None = None,
    adjust: str | None = None,
    effort: float = 1,
    **shared: Unpack[SharedKeywords],
) -> MaxAucResult:
    """Which combination of markers discriminates best? Maximise the empirical AUC of a linear score.

    Standard errors and the cross-validated AUC are computed on first use.

    Parameters
    ----------
    formula : str
        ``status ~ markers``, as in R. Factors, interactions and splines are allowed. Signs are estimated.
        The status may be ``Surv(time, event)``. A fit of one marker serves as the base of `compare`.
    {data}
    method : {"auc", "logistic"}, default "auc"
        Maximise the AUC itself, or the logistic likelihood.
    anchor : str, optional
        The marker whose coefficient is scaled to 1 or -1; by default the first.
    fpr_max, tpr_min : float, default 1 and 0
        Refit in the region of ROC space with false-positive rates up to `fpr_max` and true-positive rates
        from `tpr_min`. Standard errors are then from the bootstrap, and `n_boot` defaults to 100.
    steps : int, optional
        How many fits to make for a restricted region; 2 is the two-step estimator. By default they go on
        until a region recurs, and the one with the best rescaled partial AUC is returned.
    adjust : str, optional
        One-sided formula of covariates that define strata, such as centres or matched sets. Cases are
        compared only with controls of their stratum.
    effort : float, default 1
        Multiplies the work of the search, and the number of case-control pairs up to which the maximum is
        proved: 40 billion for two markers, 400,000 for three, 6,400 for four.
    {shared}

    Returns
    -------
    MaxAucResult
        With coefficients, tests, the apparent and validated AUC, comparisons, scores for new data, and plots.

    Examples
    --------
    >>> from rocreg import datasets, maxauc
    >>> fit = maxauc("D ~ Y1 + Y2", datasets.paper_study("logistic", 300, 300))
    >>> fit.params.round(2).to_dict()
    {'Y1': 1.0, 'Y2': 0.47}
    >>> round(fit.apparent_auc, 3), fit.certified
    (0.809, True)
    """
    estimator = read_estimator(method, effort, fpr_max, tpr_min, steps)
    if estimator.region.is_restricted:
        if shared.get("se") == "analytic":
            raise InputError(
                "A restricted region has no analytic standard errors. Leave se= out, for the bootstrap."
            )
        shared.setdefault("n_boot", _REGION_REPLICATE_COUNT)
    options = Options(**shared)
    inputs = read_marker_data(formula, data, options, adjust)
    inputs.sample.build_variance_estimator()  # refuses too large a bootstrap before the search
    names, anchor_index = inputs.encoder.column_names, find_anchor_index(anchor, inputs.encoder)

    combination = estimator.fit(inputs.panel)

    _require_finite_and_in_region(inputs, estimator, combination)
    coefficients = _scale_to_anchor(inputs, combination.coefficients, anchor_index)
    fitted = FittedCombination(inputs, estimator, combination, anchor_index, coefficients)
    if fitted.is_separated:
        issue_warning(SEPARATION_MESSAGE)
    terms = inputs.encoder.term_columns
    return MaxAucResult(_sample=inputs.sample, _names=names, _terms=terms, _fitted=fitted)


def _require_finite_and_in_region(
    inputs: MarkerData, estimator: CombinationEstimator, combination: Combination
) -> None:
    panel, region = inputs.panel, estimator.region
    if region.is_restricted:
        tpr = region.compute_sensitivity(panel, panel.compute_score(combination.coefficients))
        if tpr <= region.tpr_min:
            raise FitError(
                f"The region is empty: at fpr_max={region.fpr_max:g} the combination reaches "
                f"a sensitivity of {tpr:.3f}, which is not above tpr_min={region.tpr_min:g}. "
                "Raise fpr_max or lower tpr_min."
            )
    elif combination.separation_direction is not None and panel.compute_auc(combination.coefficients) < 1:
        magnitudes = np.abs(panel.standardise_coefficients(combination.separation_direction))
        names = list(compress(inputs.encoder.column_names, magnitudes > 0.1))
        raise FitError(
            "Some cases are perfectly separated from the controls, or the reverse, by "
            f"{format_values(names)}, so the logistic coefficients are infinite. Use method='auc', merge "
            "levels, or drop the term."
        )


def _scale_to_anchor(inputs: MarkerData, coefficients: Floats, anchor: int) -> Floats:
    """Scale the anchor's coefficient to 1 or -1."""
    panel, names = inputs.panel, inputs.encoder.column_names
    magnitudes = np.abs(normalise_rows(coefficients * compute_centre_and_spread(panel.markers)[1]))
    if not magnitudes.any():
        raise FitError(
            "The markers have the same means in cases and controls, so every logistic coefficient is zero."
        )
    problem = f"The anchor {format_value(names[anchor])} is undetermined"
    remedy = f"Anchor on a marker that matters, as in anchor={format_value(names[magnitudes.argmax()])}."
    if magnitudes[anchor] < _ZERO_TOLERANCE:
        raise FitError(f"{problem}: its coefficient is zero, so it cannot be scaled to 1. {remedy}")
    flipped = np.where(np.arange(len(names)) == anchor, -coefficients, coefficients)
    if (
        anchor != magnitudes.argmax()
        and abs(panel.compute_auc(flipped) - panel.compute_auc(coefficients)) < 1e-12
    ):
        issue_warning(
            f"{problem}: the AUC is the same with its sign reversed, "
            f"so the coefficients' scale is arbitrary. {remedy}"
        )
    return coefficients / abs(coefficients[anchor])
