"""Odds ratios and risks of a combination that was fitted by logistic regression."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from rocreg.data.prevalence import check_prevalence
from rocreg.errors import FitError, InputError
from rocreg.inference import EstimateWithCovariance
from rocreg.models.maxauc.coefficients import CoefficientInference
from rocreg.models.maxauc.fitted import SEPARATION_MESSAGE, FittedCombination
from rocreg.numerics.arrays import Floats

# An intercept for each stratum of m rows inflates log odds ratios by about m / (m - 1): 5% at this size.
_MIN_MEAN_STRATUM_SIZE = 20


def estimate_log_odds_ratios(inference: CoefficientInference) -> EstimateWithCovariance:
    """Return the logistic coefficients (k,) of the fit of `inference`, before anchoring."""
    fitted = inference.fitted
    _require_logistic_model(fitted, "odds_ratios()")
    panel = fitted.data.panel.with_weights(fitted.data.sample.design.counts).select_paired_rows()
    if fitted.data.adjust and (size := panel.weights.sum() / panel.stratum_count) < _MIN_MEAN_STRATUM_SIZE:
        raise InputError(
            f"The strata of adjust= have {size:.1f} observations on average. With fewer than "
            f"{_MIN_MEAN_STRATUM_SIZE}, an intercept for each biases odds ratios away from 1. Merge strata, "
            "or use conditional logistic regression, such as statsmodels' ConditionalLogit."
        )
    return inference.direction


def tabulate_odds_ratios(inference: CoefficientInference, alpha: float) -> pd.DataFrame:
    """Return the odds ratio for one unit of each column of the fit, with limits of level 1 - `alpha`."""
    estimates = estimate_log_odds_ratios(inference)
    with np.errstate(over="ignore"):
        ratios = np.exp([estimates.value, *estimates.compute_interval(alpha)])
    columns = dict(zip(("estimate", "conf_low", "conf_high"), ratios, strict=True))
    names = list(inference.fitted.data.encoder.column_names)
    return pd.DataFrame({"term": names, **columns, "p_value": estimates.p_value})


def convert_to_risk(fitted: FittedCombination, score: Floats, prevalence: object) -> Floats:
    """Return the risk (m,) at each anchored `score` (m,) of `fitted`, in a population with `prevalence`."""
    _require_logistic_model(fitted, 'type="risk"')
    if fitted.data.adjust:
        raise InputError(
            "Under adjust=, each stratum has its own intercept, so a score has no single risk. Refit with "
            "the covariates in the formula instead."
        )
    if prevalence is None:
        raise InputError(
            'type="risk" needs prevalence=, since the intercept of a case-control study reflects only its '
            'sampling. Give a number between 0 and 1, or "sample" for a cohort or a survey.'
        )
    check_prevalence([fitted.data.sample], prevalence)
    combination, (case_weight, control_weight) = fitted.combination, fitted.data.panel.totals[:, 0]
    log_odds = combination.intercept + abs(combination.coefficients[fitted.anchor_index]) * score
    if isinstance(prevalence, Real):
        log_odds += special.logit(float(prevalence)) - np.log(case_weight / control_weight)
    return special.expit(log_odds)


def _require_logistic_model(fitted: FittedCombination, request: str) -> None:
    if fitted.estimator.method != "logistic":
        raise InputError(
            f"{request} needs a model of the risk, and maximising the AUC fits none. Refit with "
            "update(method='logistic')."
        )
    if fitted.estimator.region.is_restricted:
        raise InputError(
            f"{request} needs a fit to all rows, and this one is to a restricted region. Refit with "
            "update(fpr_max=1, tpr_min=0, steps=None)."
        )
    if fitted.is_separated:
        raise FitError(SEPARATION_MESSAGE)
