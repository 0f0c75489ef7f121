"""ROC regression: covariates act directly on the curve."""

from collections.abc import Mapping, Sequence
from typing import Literal, Unpack

from numpy.typing import ArrayLike

from rocreg.data.covariate_design import build_covariate_design, build_separation_error
from rocreg.data.marker_model import open_marker_table, read_model_data
from rocreg.data.options import Direction, Options, Placement, SharedKeywords, check_choice
from rocreg.data.support import SupportOption
from rocreg.formula import NO_TERMS
from rocreg.models.rocglm.data import list_coefficient_names, list_term_names, read_curve_specification
from rocreg.models.rocglm.fitted import CurveData, FittedCurves
from rocreg.models.rocglm.glm import fit_glm
from rocreg.models.rocglm.likelihood import FittedBinormal, check_likelihood_keywords
from rocreg.models.rocglm.result import RocGlmResult
from rocreg.numerics.newton import SeparationError
from rocreg.placement.regression_data import RegressionData
from rocreg.results.decorator import decorate_model_function
from rocreg.results.regression_report import RegressionReport


@decorate_model_function
def rocglm(
    formula: str,
    data: object = None,
    *,
    status: str = "D",
    direction: Direction | Mapping[str, Direction] = "higher",
    method: Literal["glm", "ml"] = "glm",
    link: Literal["probit", "logit", "log", "cloglog"] = "probit",
    baseline: Sequence[str] | Literal["free"] | None = None,
    slope: str | None = None,
    grid: int | ArrayLike | Literal["observed"] | None = None,
    fpr_range: tuple[float, float] = (0, 1),
    ties: Literal["split", "above"] = "split",
    control_model: str | None = None,
    placement: Placement | None = None,
    scale: str | None = None,
    support: SupportOption = None,
    **shared: Unpack[SharedKeywords],
) -> RocGlmResult:
    """Does the ROC curve depend on covariates? Fit link(ROC(t | z)) = baseline(t) + beta'z.

    Parameters
    ----------
    formula : str
        ``marker ~ covariates``, as in R. A covariate that is missing for every control, such as the stage
        of disease, applies to the cases alone. ``cbind(a, b) ~ marker * covariates`` compares markers,
        each with its own control model and on its own complete rows; `direction` may then be a dict.
    {data}
    {status}
    method : {"glm", "ml"}, default "glm"
        "glm" regresses the cases' placement values. "ml" fits the latent binormal model to ratings, or to a
        continuous marker's ranks, by maximum likelihood; it takes none of `link`, `baseline`, `grid`,
        `fpr_range`, `ties` and `placement`.
    link : {"probit", "logit", "log", "cloglog"}, default "probit"
        The probit link with ``baseline=["1", "qnorm(t)"]`` is the binormal curve.
    baseline : list of str or "free", optional
        Expressions in the false-positive rate ``t``, whose fit is tested in ``checks()``. "free" gives each
        grid point an intercept. The default is a monotone spline in the link of ``t``, and ``params`` has
        the intercept and slope of its best-fitting line. Under the log link the default is ``["log(t)"]``.
    slope : str, optional
        One-sided formula of covariates that multiply each non-constant baseline term in ``params``.
    grid : int, array or "observed", optional
        The false-positive rates to fit at. The default is 50 evenly spaced ones, or for a heavily tied
        marker the rates that controls attain.
    fpr_range : (float, float), default (0, 1)
        Fit only this part of the curve.
    ties : {"split", "above"}, default "split"
        "split" joins tied values by straight lines; "above" counts tied controls as above the case.
    {control}
    {shared}

    Returns
    -------
    RocGlmResult
        With coefficients, tests, covariate-specific curves, areas and thresholds, and plots.

    Examples
    --------
    >>> from rocreg import datasets, rocglm
    >>> fit = rocglm("score ~ age + sex", datasets.screening())
    >>> list(fit.params.index)
    ['Intercept', 'qnorm(t)', 'age', 'sex[T.Male]']
    >>> fit.auc(at={"age": [50, 70], "sex": "Male"}).estimate.round(2).tolist()
    [0.68, 0.82]
    >>> rocglm("cbind(Y1, Y2) ~ marker", datasets.screening(), method="ml").auc().estimate.round(2).tolist()
    [0.77, 0.71]
    """
    specification = read_curve_specification(link, baseline, grid, fpr_range, ties)
    check_choice("method", method, ("glm", "ml"))
    if method == "ml":
        check_likelihood_keywords(specification, placement)
        placement = "ordinal"
    table, options = open_marker_table(formula, data), Options(**shared)
    call = read_model_data(
        formula, table, options, status, slope=slope, control_model=control_model, scale=scale
    )
    regression = RegressionData.from_data(call, direction, placement, support)
    stack, covariates, slope_terms = (
        regression.stack,
        regression.covariates,
        call.keyword_terms.get("slope", NO_TERMS),
    )
    slopes = build_covariate_design(slope_terms, stack.stacked.table, stack.stacked.sample, "cases", "slope=")
    sample, encoders = stack.data.sample, (covariates.encoder, slopes.encoder)
    curve_data = CurveData(sample, stack.rows_by_marker, regression.markers, covariates.matrix, slopes.matrix)
    fitted: FittedCurves
    try:
        if method == "ml":
            fitted = FittedBinormal.from_data(curve_data, sample.build_variance_estimator())
        else:
            fitted = fit_glm(curve_data, specification)
    except SeparationError as separation:
        names = list_term_names(specification, *encoders)[0]
        baseline_count = len(separation.direction) - len(names)
        raise build_separation_error(
            call.formula.response.label, ("",) * baseline_count + names, baseline_count, separation.direction
        ) from None
    names, terms = list_coefficient_names(specification, fitted.baseline, *encoders)
    return RocGlmResult(
        _sample=sample,
        _names=names,
        _terms=terms,
        _specification=specification,
        _fitted=fitted,
        _covariates=covariates.encoder,
        _slopes=slopes.encoder,
        _report=RegressionReport.from_stack(stack, list(encoders), regression.markers),
    )
