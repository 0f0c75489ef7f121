"""Slow, literal versions of the estimators, on statsmodels, for the tests to compare with."""

import warnings

import numpy as np
import statsmodels.api as sm
from statsmodels.tools.sm_exceptions import DomainWarning

LINKS = {
    "probit": sm.families.links.Probit,
    "logit": sm.families.links.Logit,
    "log": sm.families.links.Log,
    "cloglog": sm.families.links.CLogLog,
    "identity": sm.families.links.Identity,
}


def compute_placement_values(marker, is_case, design=None, stratum=None, weights=None):
    """Return, for each case, the proportions of its reference controls above it, and at or above it."""
    marker, is_case = np.asarray(marker, dtype=float), np.asarray(is_case, dtype=bool)
    weights = np.ones(len(marker)) if weights is None else np.asarray(weights)
    stratum = np.zeros(len(marker)) if stratum is None else np.asarray(stratum)
    if design is not None:
        design = np.column_stack([np.ones(len(marker)), design])
        marker = np.round(
            marker - design @ sm.WLS(marker[~is_case], design[~is_case], weights[~is_case]).fit().params, 9
        )
    reference = (stratum[is_case, None] == stratum[~is_case]) * weights[~is_case]
    reference = reference / reference.sum(axis=1, keepdims=True)
    differences = marker[~is_case] - marker[is_case, None]
    return (reference * (differences > 0)).sum(axis=1), (reference * (differences >= 0)).sum(axis=1)


def compute_responses(lo, hi, t):
    """Return the responses (cases, rates) of the placement intervals [`lo`, `hi`] at the rates `t`."""
    lo, hi = lo[:, None], hi[:, None]
    ramp = np.clip((t - lo) / np.where(hi > lo, hi - lo, 1), 0, 1)
    return np.where(hi > lo, ramp, lo <= t + 1e-12)


def fit_binary_glm(response, design, link, weights=None, start=None):
    family = sm.families.Binomial(LINKS[link](), check_link=False)
    with warnings.catch_warnings(action="ignore", category=DomainWarning):
        return sm.GLM(response, design, family, var_weights=weights).fit(start, tol=1e-13, maxiter=300).params


def compute_finite_differences(statistic, weights, row_indices, step=1e-4):
    """Return the central differences (rows, k) of `statistic` in `weights` (n,) at `row_indices`."""
    perturbations = np.eye(len(weights))[row_indices] * step
    differences = [
        statistic(weights + delta).value - statistic(weights - delta).value for delta in perturbations
    ]
    return np.array(differences) / (2 * step)
