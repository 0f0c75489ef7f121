"""Rubin's rules over fits to imputed data sets."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rocreg.errors import FitError, InputError, format_value, format_values
from rocreg.reporting.metadata import require_result
from rocreg.reporting.pool.coefficients import PooledAnchoredCoefficients, PooledCoefficients, list_anchors
from rocreg.reporting.pool.result import PooledResult
from rocreg.results.base import Result
from rocreg.results.coefficients import CoefficientResult

_IGNORED_KEYWORDS = {"seed", "n_jobs", "n_boot", "missing", "effort", "anchor"}


def pool(fits: Iterable[Result]) -> PooledResult:
    """Combine one model's fits to several imputed data sets, by Rubin's rules.

    Areas and rates are pooled as logits at common covariate values; coefficients, differences and thresholds
    as they are. Degrees of freedom are Barnard and Rubin's, and no interval is narrower than the fits' own
    are on average. The imputation model must hold the status, and every interaction with it that the analysis
    looks for; imputing cases and controls separately does that.

    Parameters
    ----------
    fits : iterable of results
        Two or more results of the same call on different data. Their coefficients must mean the same, so
        terms such as ``ns(age, 3)`` or ``scale(age)`` of an imputed variable need fixed knots or centres.

    Returns
    -------
    PooledResult
        With the fits' accuracy methods and their coefficients, if any. Box-Cox fits have none, since each
        has its own power, and `maxauc` fits have no thresholds.

    Examples
    --------
    >>> import numpy as np
    >>> from rocreg import datasets, pool, roc
    >>> study, rng = datasets.multicentre(), np.random.default_rng(0)
    >>> def filled(values):  # the approximate Bayesian bootstrap
    ...     donors = rng.choice(values.dropna(), values.count())
    ...     return values.where(values.notna(), rng.choice(donors, len(values)))
    >>> imputed = [study.assign(antigen=study.groupby("D").antigen.transform(filled)) for _ in range(5)]
    >>> pooled = pool(roc("D ~ antigen", data) for data in imputed)
    >>> pooled.nobs, pooled.auc().estimate.round(1).item()
    (1000, 0.8)
    """
    members: tuple[Any, ...] = (fits,)
    if isinstance(fits, Iterable):
        members = tuple(fits.values() if isinstance(fits, Mapping) else fits)
    for fit in members:
        require_result(fit)
        if isinstance(fit, PooledResult):
            raise InputError("One of the fits is pooled already. Pool the fits to all the data sets at once.")
    if len(members) < 2:
        raise InputError("pool() takes a list of two or more fits, one for each imputed data set.")
    _require_same([_describe_fit(fit) for fit in members], "Fit the same model to each completed data set.")

    first = members[0]
    if not isinstance(first, CoefficientResult) or not first._metadata.has_fixed_coefficient_scale:
        return PooledResult(_sample=first._sample, _pool=pool, fits=members)
    _require_same_coefficients(members)
    if first._metadata.anchor:
        _require_determined_anchor(members)
    cls = PooledAnchoredCoefficients if first._metadata.anchor else PooledCoefficients
    return cls(_sample=first._sample, _names=first._names, _terms=first._terms, _pool=pool, fits=members)


def _describe_fit(fit: Result) -> dict[str, object]:
    """Return the properties that all fits must share, by their names in error messages."""
    properties: dict[str, object] = {"the function": fit._metadata.function, "the formula": fit.formula}
    if call := fit._call:
        parameters = list(inspect.signature(call.function).parameters.values())[2:]
        keywords = {parameter.name: parameter.default for parameter in parameters} | call.keywords
        properties |= {f"{name}=": value for name, value in keywords.items() if name not in _IGNORED_KEYWORDS}
    properties["the kind of analysis"] = fit._metadata.variant
    # An imputed covariate gives each data set its own common support.
    row_count = fit.nobs + sum(support.excluded_count for support in fit._sample.supports.values())
    return properties | {"case=": fit._sample.status.case, "the number of observations": row_count}


def _require_same(descriptions: Sequence[dict[str, object]], remedy: str) -> None:
    def normalize_value(value: object) -> object:
        return "".join(value.split()) if isinstance(value, str) else np.asarray(value, object).tolist()

    for number, description in enumerate(descriptions[1:], 2):
        for name in descriptions[0] | description:
            expected, actual = descriptions[0].get(name), description.get(name)
            if normalize_value(expected) != normalize_value(actual):
                raise InputError(
                    f"Fits 1 and {number} differ in {name}: {format_value(expected)} and "
                    f"{format_value(actual)}. {remedy}"
                )


def _require_same_coefficients(fits: Sequence[CoefficientResult]) -> None:
    encoders_by_fit = [fit._metadata.encoders for fit in fits]
    levels: list[dict[str, object]] = [
        {f"the levels of {label}": values for encoder in encoders for label, values in encoder.levels.items()}
        for encoders in encoders_by_fit
    ]
    _require_same(
        levels, "Merge rare levels, or give cut() fixed breaks, so that every data set has them all."
    )
    for encoders in zip(*encoders_by_fit, strict=True):
        if len({encoder.compute_hash() for encoder in encoders}) > 1:
            raise InputError(
                f"In ~ {encoders[0].terms.text}, knots, centres or other summaries were learnt from each "
                "data set, so the coefficients mean different things. Fix them, as in "
                "ns(age, knots=c(55, 65), Boundary.knots=c(40, 85)), I(age - 60) or poly(age, 2, raw=TRUE)."
            )
    _require_same([{"their terms": fit._names} for fit in fits], "Give a free baseline a fixed grid=.")


def _require_determined_anchor(fits: Sequence[CoefficientResult]) -> None:
    anchors = list_anchors(fits)
    _require_same([{"the anchor": anchor.name} for anchor in anchors], "Give each the same anchor=.")
    name = anchors[0].name
    undetermined = [k for k, anchor in enumerate(anchors, 1) if anchor.inference.format_anchor_warning(0.05)]
    if undetermined or len({fit.params[name] for fit in fits}) > 1:
        location = f" in fit {format_values(undetermined)}" if undetermined else ""
        raise FitError(
            f"The data do not settle the sign of the anchor {format_value(name)}{location}, so coefficients "
            "that are ratios to it cannot be averaged. Give each fit the strongest marker as its anchor=."
        )
