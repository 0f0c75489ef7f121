"""Indirect adjustment: model the marker in each group, and derive the curve."""

from typing import Literal, Unpack

from rocreg.data.marker_model import read_marker_model
from rocreg.data.options import Direction, Options, SharedKeywords, check_choice
from rocreg.data.support import SupportOption
from rocreg.models.inducedroc.analysis import InducedAnalysis, InducedOptions, restrict_to_support
from rocreg.models.inducedroc.checks import InducedChecks
from rocreg.models.inducedroc.result import InducedRocResult
from rocreg.results.decorator import decorate_model_function


@decorate_model_function
def inducedroc(
    formula: str,
    data: object = None,
    *,
    status: str = "D",
    direction: Direction = "higher",
    control_model: str | None = None,
    errors: Literal["normal", "empirical"] | None = None,
    scale: str | None = None,
    transform: Literal["boxcox"] | None = None,
    support: SupportOption = None,
    **shared: Unpack[SharedKeywords],
) -> InducedRocResult:
    """What curve follows from modelling the marker in each group? Regress it in cases and in controls.

    By default each group gets a location-scale model of the marker's normal scores, with splines and
    empirical errors, so that results depend on the marker's ranks alone. With any of `control_model`,
    `errors`, `scale` and `transform`, the formula is used as typed, on the marker's own values.

    Parameters
    ----------
    formula : str
        ``marker ~ covariates``, as in R: the regression in cases.
    {data}
    {status}
    control_model : str, optional
        One-sided formula for the regression in controls. The default is the formula's terms, less those
        with a covariate that is missing for every control, such as the stage of disease.
    errors : {"normal", "empirical"}, optional
        The errors of a model as typed: normal, which gives the textbook binormal curves and is tested in the
        summary, or each group's own residuals. They are normal if only another of those keywords is given.
    scale : str, optional
        One-sided formula for the log standard deviation, fitted in each group.
    transform : "boxcox", optional
        Estimate one power of a positive marker for both groups. Intervals include its uncertainty.
    support : {"common", "all"}, optional
        "common" excludes and counts the cases beyond the controls' range of a continuous covariate; "all"
        keeps them. The default is "common", or "all" for a model as typed.
    {shared}

    Returns
    -------
    InducedRocResult
        With both regressions, their checks, and covariate-specific curves, areas and thresholds. Each
        accuracy method takes ``at_control=`` for controls at other covariate values than the cases.

    Examples
    --------
    >>> from rocreg import datasets, inducedroc
    >>> fit = inducedroc("score ~ age + sex", datasets.screening())
    >>> fit.auc(at={"age": [50, 70], "sex": "Male"}).estimate.round(1).tolist()
    [0.6, 0.9]
    >>> textbook = fit.update(errors="normal")
    >>> older, younger = {"age": 70, "sex": "Male"}, {"age": 50, "sex": "Male"}
    >>> textbook.auc(older, at_control=younger).estimate.round(2).item()
    0.93
    """
    if errors is not None:
        check_choice("errors", errors, ("normal", "empirical"))
    if transform is not None:
        check_choice("transform", transform, ("boxcox",))
    keywords = {"control_model": control_model, "errors": errors, "scale": scale, "transform": transform}
    typed = tuple(keyword for keyword, value in keywords.items() if value is not None)
    options = InducedOptions(typed, bool(typed) and errors != "empirical", transform is not None, support)
    call = read_marker_model(
        formula,
        data,
        Options(**shared),
        status,
        direction,
        has_separate_models=True,
        control_model=control_model,
        scale=scale,
    )
    call = restrict_to_support(call, options)
    analysis = InducedAnalysis.from_call(call, options)
    checks, (names, terms) = InducedChecks(analysis), analysis.list_coefficient_names()
    if options.has_normal_errors:
        checks.warn_if_far_from_normal()
    return InducedRocResult(
        _sample=call.sample, _names=names, _terms=terms, _induced=analysis, _checks=checks
    )
