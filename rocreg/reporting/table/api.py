"""Models side by side."""

from collections.abc import Iterable, Mapping, Sequence

from rocreg.curves.empirical.cutoff_accuracy import Prevalence
from rocreg.data.options import check_alpha, check_flag
from rocreg.errors import InputError, format_count, format_values
from rocreg.reporting.table.cutoffs import build_cutoff_table
from rocreg.reporting.table.result import ModelTable, build_model_table
from rocreg.results.base import Result


def table(
    *fits: Result | Sequence[Result] | Mapping[str, Result],
    names: Sequence[str] | None = None,
    at: object = None,
    cutoffs: object = None,
    prevalence: Prevalence = None,
    coefficients: bool = True,
    p_values: bool = False,
    alpha: float = 0.05,
) -> ModelTable:
    """Set models side by side: their coefficients, their AUCs and their sample sizes.

    With `cutoffs`, tabulate instead the counts and the accuracy of `roc` fits at each cut-off.

    Parameters
    ----------
    *fits : results
        Results of any of the package's functions, `pool` included; or one list of them, or a dict by name.
    names : list of str, optional
        The columns' headings; by default (1), (2) and so on.
    at : DataFrame or dict, optional
        Covariate values for the AUCs, of which each model takes those that it has. The default is a few
        typical values, the same for all.
    cutoffs : list or dict, optional
        Cut-offs that were chosen in advance; with several markers, a dict of them by marker.
    prevalence : float or "sample", optional
        Adds predictive values to the table of `cutoffs`. "sample" is for a cohort or a survey.
    coefficients : bool, default True
        False leaves only the AUCs and the sample sizes.
    p_values : bool, default False
        Show each coefficient's p-value under its interval.
    alpha : float, default 0.05
        One minus the intervals' level.

    Returns
    -------
    ModelTable
        It prints as text and shows as HTML, and has ``as_text``, ``as_html``, ``as_latex``, ``as_markdown``,
        ``as_frame`` (the printed cells) and ``tidy`` (the numbers).

    Examples
    --------
    >>> from rocreg import datasets, roc, rocglm, table
    >>> age = rocglm("score ~ age", datasets.screening())
    >>> both = table(age, age.update(". ~ . + sex"), names=["Age", "Age and sex"])
    >>> both.as_frame().loc["Cases"].to_dict()
    {'Age': '300', 'Age and sex': '300'}
    >>> both.tidy().query("term == 'sex[T.Male]'").model.tolist()
    ['Age and sex']
    >>> fit = roc("D ~ score", datasets.screening())
    >>> table(fit, cutoffs=[50, 60]).as_frame().columns.tolist()
    ['TP', 'FP', 'FN', 'TN', 'Sensitivity', 'Specificity', 'LR+', 'LR-']
    """
    check_alpha(alpha)
    check_flag("coefficients", coefficients)
    check_flag("p_values", p_values)
    results: list = list(fits)
    if len(fits) == 1 and isinstance(only := fits[0], Mapping):
        results, names = list(only.values()), list(only) if names is None else names
    elif len(fits) == 1 and isinstance(only, list | tuple):
        results = list(only)
    if not results:
        raise InputError("table() needs one or more fits, as in table(fit1, fit2).")
    if isinstance(names, Mapping):
        raise InputError(
            "names= takes a list with a heading for each fit. To rename a marker, rename its column."
        )
    if names is None:
        names = [f"({number})" for number in range(1, len(results) + 1)]
    headings = (
        list(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]
    )
    if len(headings) != len(results) or len(set(headings)) < len(headings):
        raise InputError(
            f"names= needs {format_count(len(results), 'different name')}, one per fit, not "
            f"{format_values(headings, 12)}."
        )
    by_name = dict(zip(headings, results, strict=True))
    if cutoffs is None:
        if prevalence is not None:
            raise InputError("prevalence= gives predictive values at cut-offs. Give cutoffs= too.")
        return build_model_table(by_name, at, coefficients, p_values, alpha)
    if at is not None or p_values:
        raise InputError("at= and p_values= are for a table of models, and do not go with cutoffs=.")
    return build_cutoff_table(by_name, cutoffs, prevalence, alpha)
