"""Declare, document and validate the keywords that model functions share."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from rocreg.errors import InputError, format_value, format_values
from rocreg.limits import (
    MAX_HORIZONS,
    MAX_RATES,
    MAX_REPLICATES,
    MAX_SEED,
    MAX_WORKERS,
    MIN_ALPHA,
    MIN_REPLICATES,
)
from rocreg.numerics.arrays import Floats

DIRECTIONS = ("higher", "lower")

Direction = Literal["higher", "lower"]
Placement = Literal["scores", "stratified", "linear", "normal", "ordinal", "quantile"]


class SharedKeywords(TypedDict, total=False):
    """The fields of `Options`, as editors and type checkers see them in a function's signature."""

    case: object
    subset: str | ArrayLike | None
    horizon: float | Iterable[float] | None
    censored: object
    controls: Literal["all", "event_free"]
    censoring: str | None
    verification: str | None
    cluster: str | None
    weights: str | None
    freq: str | None
    survey_strata: str | None
    missing: Literal["drop", "raise"]
    se: Literal["auto", "analytic", "bootstrap"]
    n_boot: int
    n_jobs: int | None
    seed: int


SHARED_PARAMETERS = """\
case : optional
    The status value that means diseased. Needed unless the status is 0/1 or boolean. In
    ``Surv(time, event)`` it is the event of interest, and other events compete with it.
subset : str or array, optional
    The rows to analyse: a condition such as "age >= 75", or a boolean column. In a survey it is a domain.
horizon : float, optional
    With a status ``Surv(time, event)``, the time by which an event makes a case. `roc` also takes a list.
censored : optional
    The value of the event that means censored, if it is not 0 or False.
controls : {"all", "event_free"}, default "all"
    Whether subjects with a competing event by the horizon are controls, or are left out.
censoring : str, optional
    One-sided formula of a Cox model for censoring; "~ 1" is Kaplan-Meier's estimator. The default has the
    markers' normal scores and the covariates.
verification : str, optional
    One-sided formula of a logistic model for the status being observed, which corrects verification bias.
    Rows with a missing status inform that model.
cluster : str, optional
    Column of independent units. A cluster may hold both cases and controls.
weights : str, optional
    Column of sampling weights.
freq : str, optional
    Column of counts: one row stands for that many.
survey_strata : str, optional
    Column of survey strata, within which clusters nest.
missing : {"drop", "raise"}, default "drop"
    Drop incomplete rows and report them in the summary, or refuse them.
se : {"auto", "analytic", "bootstrap"}, default "auto"
    "auto" is analytic wherever that holds its coverage; the summary says which was used.
n_boot : int, default 1000
    Bootstrap replicates.
n_jobs : int, optional
    Parallel workers, as in joblib. The numbers do not depend on it.
seed : int, default 0
    Seeds every random draw, so that the same call gives the same numbers."""

DATA_PARAMETER = """\
data : DataFrame or dict, optional
    A pandas, polars or pyarrow table, or a dict of columns; never modified. Without it, variables come
    from the caller's scope, as in R."""

STATUS_PARAMETERS = """\
status : str, default "D"
    The column of disease status, or ``"Surv(time, event)"`` with `horizon`.
direction : {"higher", "lower"}, default "higher"
    Which marker values indicate disease. It is never chosen from the data."""

CONTROL_PARAMETERS = """\
control_model : str, optional
    One-sided formula for the marker in controls, used as typed; "~ 1" pools all controls. The default
    has a spline for each continuous covariate, two-way interactions and a model for the spread, with at
    most one coefficient for 10 controls. The summary prints it.
placement : {"scores", "stratified", "linear", "normal", "ordinal", "quantile"}, optional
    How a case is compared with controls. The default is "stratified" for categorical covariates with 20
    controls per stratum, and "ordinal" for a heavily tied marker. Otherwise it is "scores", a regression of
    the marker's normal scores, or "linear" if `control_model` is given.
scale : str, optional
    One-sided formula for the log standard deviation in controls; not with "stratified" or "quantile".
support : {"common", "all"}, optional
    "common" excludes and counts the cases beyond the controls' range of a continuous covariate; "all" keeps
    them. The default is "common", or "all" if `control_model` is given."""


@dataclass(frozen=True)
class Options:
    case: object = None
    subset: str | ArrayLike | None = None
    horizon: float | Iterable[float] | None = None
    censored: object = None
    controls: str = "all"
    censoring: str | None = None
    verification: str | None = None
    cluster: str | None = None
    weights: str | None = None
    freq: str | None = None
    survey_strata: str | None = None
    missing: str = "drop"
    se: str = "auto"
    n_boot: int = 1000
    n_jobs: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for keyword in ("cluster", "weights", "freq", "survey_strata"):
            if getattr(self, keyword) is not None:
                check_column_name(keyword, getattr(self, keyword))
        if np.ndim(np.asarray(self.case, dtype=object)) > 0:
            raise InputError(
                "case= takes the one status value that means diseased. To merge several values, "
                "make a 0/1 column first."
            )
        if np.ndim(np.asarray(self.censored, dtype=object)) > 0:
            raise InputError(
                "censored= takes the one event value that means censored. To merge several values, write a "
                "condition, as in Surv(time, status == 2)."
            )
        check_choice("controls", self.controls, ("all", "event_free"))
        check_choice("missing", self.missing, ("drop", "raise"))
        check_choice("se", self.se, ("auto", "analytic", "bootstrap"))
        check_count("n_boot", self.n_boot, MIN_REPLICATES, MAX_REPLICATES)
        check_count("seed", self.seed, 0, MAX_SEED)
        is_integer = isinstance(self.n_jobs, Integral) and self.n_jobs is not True
        if self.n_jobs is not None and not (is_integer and 0 < abs(int(self.n_jobs)) <= MAX_WORKERS):
            raise InputError(
                f"n_jobs must be a number of workers up to {MAX_WORKERS}, or -1 for all cores, not "
                f"{format_value(self.n_jobs)}."
            )

    @property
    def horizons(self) -> list[float]:
        """The distinct values of `horizon`, ascending; whole numbers are integers, for display."""
        values = _convert_to_floats(self.horizon)
        if values.ndim != 1 or not len(values) or not np.all((values > 0) & (values < np.inf)):
            raise InputError(
                "horizon takes a positive length of follow-up as a number, in the units of the time, not "
                f"{format_value(self.horizon)}."
            )
        if len(values) > MAX_HORIZONS:
            raise InputError(
                f"horizon has {len(values):,} times, and the limit is {MAX_HORIZONS}. Give fewer."
            )
        return [int(time) if time.is_integer() else time for time in np.unique(values).tolist()]

    def get_single_horizon(self) -> float | None:
        """Return the horizon of a function that takes only one, or None without `horizon`."""
        if self.horizon is not None and len(self.horizons) > 1:
            raise InputError(
                f"Only roc() takes several horizons, not {format_values(self.horizons)}. Give one, and refit "
                f"for the others with update(horizon={self.horizons[1]})."
            )
        return None if self.horizon is None else self.horizons[0]

    @property
    def has_estimated_weights(self) -> bool:
        return self.horizon is not None or self.verification is not None

    def list_survival_keywords(self) -> list[str]:
        """Return the names of the keywords that were given and that only `Surv()` takes."""
        names = [name for name in ("horizon", "censored", "censoring") if getattr(self, name) is not None]
        return names if self.controls == "all" else [*names, "controls"]

    @property
    def columns(self) -> list[str]:
        """The columns that describe the design, which `.` in a formula excludes."""
        return [name for name in (self.cluster, self.weights, self.freq, self.survey_strata) if name]


def check_column_name(keyword: str, value: object) -> None:
    """Raise InputError unless `value`, the argument `keyword`, is a string."""
    if not isinstance(value, str):
        raise InputError(
            f"{keyword}= takes the name of a column, not a {type(value).__name__}. "
            "Put the values in the data and pass their name."
        )


def check_choice(keyword: str, value: object, choices: Collection[str]) -> None:
    """Raise InputError unless `value`, the argument `keyword`, is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            f"{keyword} must be one of {format_values(choices, len(choices))}, not {format_value(value)}."
        )


def check_flag(keyword: str, value: object) -> None:
    """Raise InputError unless `value`, the argument `keyword`, is a boolean."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{keyword} must be True or False, not {format_value(value)}.")


def check_count(keyword: str, value: object, minimum: int, maximum: int) -> None:
    """Raise InputError unless `value`, the argument `keyword`, is an integer in [minimum, maximum]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise InputError(
            f"{keyword} must be a whole number from {minimum:,} to {maximum:,}, not {format_value(value)}."
        )


def check_alpha(alpha: object) -> None:
    """Raise InputError unless `alpha` is a significance level of at most 0.5."""
    if not isinstance(alpha, Real) or alpha < MIN_ALPHA or not alpha <= 0.5:
        raise InputError(
            f"alpha must be from {MIN_ALPHA:g} to 0.5 (0.05 gives 95% intervals), not {format_value(alpha)}."
        )


def _convert_to_floats(value: object) -> Floats:
    """Return `value` as an array of at least one dimension, which is NaN unless `value` holds numbers."""
    try:
        is_number = not isinstance(value, Mapping | str | bytes | bool | np.timedelta64 | np.datetime64)
        return np.atleast_1d(np.asarray(value if is_number else None, dtype=float))
    except TypeError, ValueError, OverflowError:
        return np.full(1, np.nan)


def read_rates(keyword: str, value: object) -> Floats:
    """Return `value`, the argument `keyword`, as (k,) proportions."""
    array = _convert_to_floats(value)
    if array.ndim != 1 or not len(array) or not np.all((array >= 0) & (array <= 1)):
        raise InputError(
            f"{keyword} takes proportions from 0 to 1 (0.1, not 10), but got {format_value(value)}."
        )
    if len(array) > MAX_RATES:
        raise InputError(
            f"{keyword} has {len(array):,} rates, and the limit is {MAX_RATES:,}. Give fewer: a few hundred "
            "describe a curve well."
        )
    return array


def read_rate_range(keyword: str, value: object) -> tuple[float, float]:
    """Return `value`, the argument `keyword`, as a pair of increasing proportions."""
    array = read_rates(keyword, value)
    if len(array) != 2 or array[0] >= array[1]:
        raise InputError(
            f"{keyword} takes a range (low, high), such as (0, 0.2), but got {format_value(value)}."
        )
    return float(array[0]), float(array[1])


def require_one_keyword(**keywords: object) -> str:
    """Return the name of the only one of `keywords` that is not None, or raise InputError."""
    specified = [name for name, value in keywords.items() if value is not None]
    if len(specified) != 1:
        raise InputError(f"Give exactly one of {' or '.join(name + '=' for name in keywords)}.")
    return specified[0]
