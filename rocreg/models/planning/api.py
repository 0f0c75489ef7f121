"""The size of a planned study, and the power of a study of given size."""

from collections.abc import Iterable

import pandas as pd

from rocreg.curves.hypothesis import Alternative
from rocreg.data.options import require_one_keyword
from rocreg.errors import InputError, format_count, format_value
from rocreg.limits import MAX_PLANNED_SIZE
from rocreg.models.planning.data import Arguments, Plan, iterate_plans
from rocreg.results.base import Result

type Values = float | Iterable[float]
type Counts = int | Iterable[int]
type Aucs = Values | tuple[float, float] | Iterable[tuple[float, float]]

_PARAMETERS = """\
auc : float or tuple, optional
    The true AUC, or a tuple of two to compare as the first minus the second.
sensitivity, fpr : float, optional
    The true sensitivity at a false-positive rate, whose threshold the study will estimate.
pilot : RocResult, optional
    A fit of `roc` with one curve, or two markers to compare. The plan is for a larger or smaller copy of that
    study, with its ratio, clusters, weights, adjustment and censoring. Its estimates are the true values
    unless `auc` or `sensitivity` is given.
null : float, optional
    The value that the test should reject. The default is 0.5 for an AUC and 0 for a difference.
    Non-inferiority is ``null=-0.05, alternative="greater"``.
width : float, optional
    In place of a test, the largest acceptable `conf_high - conf_low`.
correlation : float, optional
    Of two markers' normal scores, within cases and within controls. Without it, two AUCs come from separate
    groups, each with `n_cases` and `n_controls`.
ratio : float, default 1
    Controls for each case.
sd_ratio : float, default 1
    The standard deviation of the cases' binormal scores over that of the controls'.
design_effect : float, default 1
    The factor by which clusters or weights multiply the variance.
alpha : float, default 0.05
    The level of the test, one-sided if `alternative` is; or one minus the interval's coverage.
alternative : {"two-sided", "greater", "less"}, default "two-sided"
    The side of `null` that the test can show."""


def _insert_parameters[Function](function: Function) -> Function:
    """Replace "{assumptions}" in the docstring of `function`, which is None under `python -OO`."""
    function.__doc__ = (function.__doc__ or "").replace("{assumptions}", _PARAMETERS)
    return function


@_insert_parameters
def compute_sample_size(
    *,
    auc: Aucs | None = None,
    sensitivity: Values | None = None,
    fpr: Values | None = None,
    pilot: Result | None = None,
    null: Values | None = None,
    width: Values | None = None,
    correlation: Values | None = None,
    ratio: Values | None = None,
    sd_ratio: Values = 1,
    design_effect: Values | None = None,
    alpha: Values = 0.05,
    alternative: Alternative | Iterable[Alternative] = "two-sided",
    power: Values | None = None,
) -> pd.DataFrame:
    """How many subjects does a study need? Plan for the default tests and intervals of `roc`.

    Any keyword but `pilot` takes a list, and each combination of values gives a row.

    Parameters
    ----------
    {assumptions}
    power : float, optional
        The probability of rejecting `null`, by default 0.8; or of an interval no wider than `width`, by
        default 0.5, which makes `width` the median.

    Returns
    -------
    DataFrame
        The assumptions, the smallest `n_cases` from which the power stays at the goal, its `n_controls`,
        `n_total` to enrol, and the `power` that they give. A clustered pilot adds `n_clusters`. Each group
        has at least 10 independent subjects, or 16 for paired AUCs, so that the test holds its level.

    Examples
    --------
    >>> from rocreg import compute_sample_size
    >>> compute_sample_size(auc=0.8, null=0.7, power=0.9, ratio=[1, 2]).n_cases.tolist()
    [125, 94]
    """
    keywords, rows = dict(locals()), []
    for plan, arguments in iterate_plans(keywords):
        case_count = _find_case_count(plan, arguments)
        rows.append(plan.build_row(case_count, plan.curve.compute_power(case_count)))
    return pd.DataFrame(rows)


@_insert_parameters
def compute_power(
    *,
    auc: Aucs | None = None,
    sensitivity: Values | None = None,
    fpr: Values | None = None,
    pilot: Result | None = None,
    null: Values | None = None,
    width: Values | None = None,
    correlation: Values | None = None,
    ratio: Values | None = None,
    sd_ratio: Values = 1,
    design_effect: Values | None = None,
    alpha: Values = 0.05,
    alternative: Alternative | Iterable[Alternative] = "two-sided",
    n_cases: Counts | None = None,
    n_controls: Counts | None = None,
    n_total: Counts | None = None,
    n_clusters: Counts | None = None,
) -> pd.DataFrame:
    """What can a study of this size show? Compute the power of the default tests and intervals of `roc`.

    Any keyword but `pilot` takes a list, and each combination of values gives a row.

    Parameters
    ----------
    {assumptions}
    n_cases, n_controls : int, optional
        The group sizes. Without `n_controls`, it follows from `ratio` or `pilot`. Each group needs 10
        independent subjects, or 16 for paired AUCs.
    n_total, n_clusters : int, optional
        With `pilot`, the number of subjects or of clusters to enrol, in place of `n_cases`.

    Returns
    -------
    DataFrame
        The columns of `compute_sample_size`. `power` is the probability of rejecting `null`, or of an
        interval no wider than `width`.

    Examples
    --------
    >>> from rocreg import compute_power
    >>> compute_power(auc=0.8, null=0.7, n_cases=[50, 100], n_controls=200).power.round(2).tolist()
    [0.71, 0.92]
    """
    keywords, rows = dict(locals()), []
    if pilot is None and n_cases is None and n_total is None and n_clusters is None:
        raise InputError("Give n_cases=, with n_controls= or ratio=.")
    size_keyword = require_one_keyword(n_cases=n_cases, n_total=n_total, n_clusters=n_clusters)
    for plan, arguments in iterate_plans(keywords):
        size = arguments[size_keyword]
        case_count = _convert_to_case_count(plan, size_keyword, size)
        rows.append(plan.build_row(case_count, plan.curve.compute_power(case_count)) | {size_keyword: size})
    return pd.DataFrame(rows)


def _find_case_count(plan: Plan, arguments: Arguments) -> int:
    """Return the smallest number of cases from which `plan` has the power in `arguments`."""
    goal, estimand = plan.curve.goal, plan.curve.analysis.estimand
    power = arguments.get("power", 0.5 if goal.width else 0.8)
    problem, remedy = f"width={goal.width}", "Allow a wider interval."
    if goal.null is not None:
        problem = f"The expected {plan.curve.analysis.label} is {estimand:.4g} and null={goal.null:g}"
        remedy, effect = (
            "Expect a larger effect, or plan for the interval's width=.",
            round(estimand - goal.null, 12),
        )
        if effect == 0 or goal.alternative == ("less" if effect > 0 else "greater"):
            raise InputError(
                f"{problem}, so with alternative={format_value(goal.alternative)} no sample size gives "
                "more power than alpha. Change null=, or the expected value."
            )
        if power <= arguments["alpha"]:
            raise InputError(
                f"power={power:g} must exceed alpha={arguments['alpha']:g}, which any study has."
            )
    case_count = plan.curve.find_case_count(power)
    if case_count is None or case_count * max(plan.curve.ratio, 1) > MAX_PLANNED_SIZE:
        raise InputError(f"{problem}, which needs more than {MAX_PLANNED_SIZE:,} cases or controls. {remedy}")
    return case_count


def _convert_to_case_count(plan: Plan, keyword: str, size: int) -> int:
    """Return the number of cases that `plan` expects when the argument `keyword` is `size`."""
    case_count, pilot = size, plan.pilot
    if pilot and keyword != "n_cases":
        pilot_size = pilot.subject_count if keyword == "n_total" else pilot.cluster_count
        if pilot_size is None:
            raise InputError("n_clusters= needs a pilot that was fitted with cluster=.")
        case_count = round(size * pilot.case_count / pilot_size)
    curve = plan.curve
    if case_count < curve.min_case_count:
        min_size = curve.analysis.min_group_size
        requirement = f"{min_size} subjects in each group"
        if curve.design_effect > 1:
            requirement += f", times the design effect of {curve.design_effect:.3g}"
        raise InputError(
            f"{keyword}={size} gives {format_count(case_count, 'case')} and "
            f"{format_count(plan.compute_control_count(case_count), 'control')}, but the test and its "
            f"interval hold their level only from {requirement}. With this ratio, plan for at least "
            f"{curve.min_case_count:,} cases and {plan.compute_control_count(curve.min_case_count):,} "
            "controls."
        )
    return case_count
