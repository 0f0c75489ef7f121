"""Empirical ROC curves of one or many markers, pooled or adjusted for covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, Unpack

from rocreg.data.options import Direction, Options, Placement, SharedKeywords, check_choice
from rocreg.data.support import SupportOption
from rocreg.models.roc.data import read_collection
from rocreg.models.roc.result import RocResult
from rocreg.results.decorator import decorate_model_function


@decorate_model_function
def roc(
    formula: str,
    data: object = None,
    *,
    direction: Direction | Mapping[str, Direction] = "higher",
    by: str | Sequence[str] | None = None,
    adjust: str | None = None,
    interval: Literal["auto", "wald"] = "auto",
    control_model: str | None = None,
    placement: Placement | None = None,
    scale: str | None = None,
    support: SupportOption = None,
    **shared: Unpack[SharedKeywords],
) -> RocResult:
    """How accurate is each marker, and which is better? Estimate empirical ROC curves.

    Parameters
    ----------
    formula : str
        ``status ~ markers``. Each term is one marker: a number, a yes/no result or an ordered categorical.
        Each uses its own complete rows. The status may be ``Surv(time, event)``, with `horizon`.
    {data}
    direction : {"higher", "lower"} or dict, default "higher"
        Which values indicate disease; a dict gives it by marker, with "higher" for those left out. It is
        never chosen from the data.
    by : str or list of str, optional
        Columns of subgroups, each of which gets its own curves.
    adjust : str, optional
        One-sided formula of covariates. Each case is then compared with matching controls, and every
        method describes that covariate-adjusted curve; `pooled` holds the ordinary one.
    interval : {"auto", "wald"}, default "auto"
        "auto" holds its coverage near 0 and 1 and in small samples. "wald" is the estimate plus and minus
        z standard errors, as pROC gives for the AUC.
    {control}
    {shared}

    Returns
    -------
    RocResult
        With areas, points on the curves, thresholds, comparisons and plots.

    Examples
    --------
    >>> from rocreg import datasets, roc
    >>> fit = roc("D ~ Y1 + Y3", datasets.screening())
    >>> fit.auc().estimate.round(1).tolist()
    [0.8, 0.5]
    >>> bool(fit.compare().p_value[0] < 0.001)
    True
    """
    check_choice("interval", interval, ("auto", "wald"))
    one_sided = {"adjust": adjust, "control_model": control_model, "scale": scale}
    options = Options(**shared)
    collection = read_collection(formula, data, options, direction, by, placement, support, **one_sided)
    return RocResult(_sample=collection.sample, _collection=replace(collection, uses_wald=interval == "wald"))
