"""AUC regression: covariates act on the area under the curve."""

from collections.abc import Mapping
from functools import partial
from typing import Literal, Unpack

from rocreg.data.covariate_design import build_covariate_design, build_separation_error
from rocreg.data.marker_model import open_marker_table, read_model_data
from rocreg.data.marker_stack import MarkerStack
from rocreg.data.options import Direction, Options, Placement, SharedKeywords, check_choice
from rocreg.data.support import SupportOption
from rocreg.errors import InputError
from rocreg.models.aucreg.data import (
    PairMetadata,
    build_pair_regression,
    place_marker,
    read_calipers,
)
from rocreg.models.aucreg.engine.pair_regression import PairRegression
from rocreg.models.aucreg.estimator import PlacementRegression
from rocreg.models.aucreg.result import AucRegResult
from rocreg.numerics.links import LINKS
from rocreg.numerics.newton import SeparationError
from rocreg.placement.regression_data import RegressionData
from rocreg.results.decorator import decorate_model_function
from rocreg.results.regression_report import RegressionReport


@decorate_model_function
def aucreg(
    formula: str,
    data: object = None,
    *,
    status: str = "D",
    direction: Direction | Mapping[str, Direction] = "higher",
    link: Literal["logit", "probit", "identity"] = "logit",
    method: Literal["placement", "pairs"] = "placement",
    caliper: Mapping[str, float] | None = None,
    control_model: str | None = None,
    placement: Placement | None = None,
    scale: str | None = None,
    support: SupportOption = None,
    **shared: Unpack[SharedKeywords],
) -> AucRegResult:
    """Does the AUC depend on covariates? Fit link(AUC(z)) = alpha + beta'z.

    Parameters
    ----------
    formula : str
        ``marker ~ covariates``, as in R. A covariate that is missing for every control applies to the
        cases alone. ``cbind(a, b) ~ marker * covariates`` compares several markers, each with its own
        controls and on its own complete rows; `direction` may then be a dict.
    {data}
    {status}
    link : {"logit", "probit", "identity"}, default "logit"
    method : {"placement", "pairs"}, default "placement"
        "placement" compares each case with a model of the controls. "pairs" compares it with the controls
        who share its categorical covariates, and adjusts for their differences in the continuous ones;
        it takes up to 200 million pairs.
    caliper : dict, optional
        For "pairs", the largest difference allowed in some columns, such as ``{"age": 2}``.
    {control}
    {shared}

    Returns
    -------
    AucRegResult
        With coefficients, tests, odds ratios, covariate-specific AUCs and a plot.

    Examples
    --------
    >>> from rocreg import aucreg, datasets
    >>> fit = aucreg("score ~ age + sex", datasets.screening(), method="pairs", caliper={"age": 2})
    >>> list(fit.params.index)
    ['Intercept', 'age', 'sex[T.Male]', 'diff(age)']
    """
    check_choice("link", link, ("logit", "probit", "identity"))
    check_choice("method", method, ("placement", "pairs"))
    if method == "pairs" and any(option is not None for option in (control_model, placement, scale, support)):
        raise InputError(
            "method='pairs' has no control model. Omit control_model=, placement=, scale= and support=."
        )
    if method == "placement" and caliper is not None:
        raise InputError("caliper= applies to pairs. Add method='pairs'.")
    calipers = read_calipers(caliper)
    table, options = open_marker_table(formula, data), Options(**shared)
    call = read_model_data(
        formula, table, options, status, calipers, control_model=control_model, scale=scale
    )
    model: PairRegression | PlacementRegression
    pairs: PairMetadata | None = None
    if method == "pairs":
        stack, markers = MarkerStack.from_data(call, direction), []
        covariates = build_covariate_design(
            call.formula.terms, stack.stacked.table, stack.stacked.sample, "cases"
        )
        model, pairs = build_pair_regression(stack, LINKS[link], covariates, calipers)
    else:
        regression = RegressionData.from_data(call, direction, placement, support)
        stack, covariates, markers = regression.stack, regression.covariates, regression.markers
        model = PlacementRegression(LINKS[link], list(map(place_marker, markers)), covariates.matrix)

    sample, encoder, rows = stack.data.sample, covariates.encoder, stack.rows_by_group
    names = ("Intercept", *encoder.column_names, *(pairs.names if pairs else ()))
    variance_estimator = sample.build_variance_estimator()
    try:
        estimate = rows.scatter_statistic(model.fit)(sample.design.total_weights)
    except SeparationError as separation:
        raise build_separation_error(call.formula.response.label, names, 1, separation.direction) from None
    statistic = rows.scatter_statistic(partial(model.fit, start=estimate.value))
    return AucRegResult(
        _sample=sample,
        _names=names,
        _terms={term: [1 + column for column in columns] for term, columns in encoder.term_columns.items()},
        _model=model,
        _rows=rows,
        _estimates=variance_estimator.estimate_variance(statistic, estimate),
        _variance_estimator=variance_estimator,
        _covariates=encoder,
        _report=RegressionReport.from_stack(stack, [encoder], markers),
        _pairs=pairs,
    )
