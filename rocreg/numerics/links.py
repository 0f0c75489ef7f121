"""Link functions for probabilities, accurate far into the tails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from rocreg.numerics.arrays import Bools, Floats

Function = Callable[[Floats], Floats]
# The first derivative of a log-likelihood in the linear predictor, and minus the second.
Score = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Link:
    """A link, with the binomial scores of a success and of a failure."""

    name: str
    forward: Function
    inverse: Function
    density: Function
    compute_success_score: Score
    asymmetric_failure_score: Score | None = None  # a symmetric link needs none

    def __reduce__(self) -> str:
        """Pickle and copy as the module's constant, because callers compare links by identity."""
        return self.name.upper()

    def compute_failure_score(self, eta: Floats) -> tuple[Floats, Floats]:
        """Return the score and curvature at `eta` of a response of 0."""
        if self.asymmetric_failure_score:
            return self.asymmetric_failure_score(eta)
        score, curvature = self.compute_success_score(-eta)
        return -score, curvature

    def compute_score_difference(self, eta: Floats) -> Floats:
        """Return the derivative of the score at `eta` with respect to the response."""
        return self.compute_success_score(eta)[0] - self.compute_failure_score(eta)[0]

    def compute_binary_score(self, eta: Floats, success: Bools) -> tuple[Floats, Floats]:
        """Return the score and curvature at `eta` of binary responses `success`, of the same shape."""
        if self.asymmetric_failure_score:
            pairs = zip(self.compute_success_score(eta), self.compute_failure_score(eta), strict=True)
            score, curvature = (np.where(success, *pair) for pair in pairs)
            return score, curvature
        sign = (2 * success.view(np.int8) - 1).astype(float)  # a symmetric link needs one evaluation
        score, curvature = self.compute_success_score(sign * eta)
        score *= sign
        return score, curvature

    def compute_score(self, eta: Floats, response: Floats) -> tuple[Floats, Floats]:
        """Return the quasi-binomial score and curvature at `eta` of each `response` in [0, 1]."""
        pairs = zip(self.compute_success_score(eta), self.compute_failure_score(eta), strict=True)
        score, curvature = (failure + response * (success - failure) for success, failure in pairs)
        return score, curvature


def compute_normal_density(x: Floats | float) -> Floats:
    """Return the standard normal density at `x`."""
    return np.exp(-0.5 * np.asarray(x) * x) / np.sqrt(2 * np.pi)


def _compute_probit_success_score(eta: Floats) -> tuple[Floats, Floats]:
    mills = np.sqrt(2 / np.pi) / special.erfcx(eta * -np.sqrt(0.5))
    return mills, mills * (mills + eta)


def _compute_logit_density(eta: Floats) -> Floats:
    return special.expit(eta) * special.expit(-eta)


def _compute_logit_success_score(eta: Floats) -> tuple[Floats, Floats]:
    complement = np.asarray(np.minimum(eta, 700.0))  # updated in place, for arrays of millions of pairs
    np.exp(complement, out=complement)
    complement += 1
    np.reciprocal(complement, out=complement)
    curvature = 1 - complement
    curvature *= complement
    return complement, curvature


def _compute_capped_exp(eta: Floats) -> Floats:
    return np.exp(np.minimum(eta, 100))


def _compute_log_success_score(eta: Floats) -> tuple[Floats, Floats]:
    return np.ones_like(eta), np.zeros_like(eta)


def _compute_log_failure_score(eta: Floats) -> tuple[Floats, Floats]:
    odds = 1 / np.expm1(np.where(eta < 0, np.minimum(-eta, 700), np.nan))
    return -odds, odds * (1 + odds)


def _compute_cloglog(p: Floats) -> Floats:
    return np.log(-np.log1p(-p))


def _invert_cloglog(eta: Floats) -> Floats:
    return -np.expm1(-_compute_capped_exp(eta))


def _compute_cloglog_density(eta: Floats) -> Floats:
    return np.exp(eta - _compute_capped_exp(eta))


def _compute_cloglog_success_score(eta: Floats) -> tuple[Floats, Floats]:
    hazard = _compute_capped_exp(eta)
    score = 1 / special.exprel(hazard)
    return score, score * (score - 1 + hazard)


def _compute_cloglog_failure_score(eta: Floats) -> tuple[Floats, Floats]:
    hazard = _compute_capped_exp(eta)
    return -hazard, hazard


def _compute_identity_success_score(eta: Floats) -> tuple[Floats, Floats]:
    score = 1 / np.where(eta > 0, eta, np.nan)
    return score, score * score


def _compute_identity_failure_score(eta: Floats) -> tuple[Floats, Floats]:
    score, curvature = _compute_identity_success_score(1 - eta)
    return -score, curvature


PROBIT = Link("probit", special.ndtri, special.ndtr, compute_normal_density, _compute_probit_success_score)
LOGIT = Link("logit", special.logit, special.expit, _compute_logit_density, _compute_logit_success_score)
LOG = Link(
    "log",
    np.log,
    _compute_capped_exp,
    _compute_capped_exp,
    _compute_log_success_score,
    _compute_log_failure_score,
)
CLOGLOG = Link(
    "cloglog",
    _compute_cloglog,
    _invert_cloglog,
    _compute_cloglog_density,
    _compute_cloglog_success_score,
    _compute_cloglog_failure_score,
)
IDENTITY = Link(
    "identity",
    np.positive,
    np.positive,
    np.ones_like,
    _compute_identity_success_score,
    _compute_identity_failure_score,
)
LINKS = {link.name: link for link in (PROBIT, LOGIT, LOG, CLOGLOG, IDENTITY)}
