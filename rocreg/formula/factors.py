"""Functions that create factors. Each fit_* function fixes the levels, and returns a transform."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rocreg.errors import InputError, format_count, format_value, format_values
from rocreg.formula.arguments import require_integer, require_vector
from rocreg.formula.columns import (
    CategoricalArray,
    find_level_indices,
    require_unambiguous_order,
    to_categorical,
    to_floats,
    to_python_scalar,
)
from rocreg.formula.contrasts import CONTRASTS, Contrasts, make_treatment_contrasts
from rocreg.limits import MAX_LEVELS
from rocreg.numerics.arrays import Floats


def require_level_count(labels: CategoricalArray, max_count: float = MAX_LEVELS) -> None:
    """Raise InputError if `labels` has more than `max_count` or MAX_LEVELS levels."""
    if len(labels.levels) > min(max_count, MAX_LEVELS):
        raise InputError(
            f"{labels.name} has {len(labels.levels):,} levels ({format_values(labels.levels, 3)}) in "
            f"{format_count(len(labels), 'row')}, like an identifier. A factor may have {MAX_LEVELS} levels "
            "at most, with two rows to each on average. Remove it or group its levels; for repeated "
            "measurements, use cluster=."
        )


def _to_level_list(values: Any) -> list[Any]:
    values = values if isinstance(values, list) else [values]
    return [value.strip() if isinstance(value, str) else to_python_scalar(value) for value in values]


def _rename_levels(labels: CategoricalArray, names: list[Any]) -> CategoricalArray:
    """Rename the levels to `names`; levels with the same name are merged."""
    if len(names) != len(labels.levels):
        raise InputError(
            f"labels has {format_count(len(names), 'name')} for {format_count(len(labels.levels), 'level')}."
        )
    return labels.rename_levels(names, list(dict.fromkeys(names)))


def _apply_levels(
    levels: list[Any], names: list[Any], ordered: bool, contrasts: Any, x: Any
) -> CategoricalArray:
    labels = _rename_levels(to_categorical(x).recode_to_levels(levels), names)
    return replace(labels, ordered=ordered, declared=True, ambiguity="", contrasts=contrasts)


def _get_levels(x: Any, levels: Any = None) -> list[Any]:
    if levels is None:
        return list(to_categorical(x).drop_unused_levels().levels)
    levels = _to_level_list(levels)
    if len(set(levels)) < len(levels):
        raise InputError(f"levels names a value twice: {format_values(levels, 10)}.")
    return levels


def _is_ordered(x: Any) -> bool:
    return isinstance(x, CategoricalArray) and x.ordered


def _get_all_levels(x: Any) -> list[Any]:
    """Return a factor's levels, including the unused ones, or the distinct values of another column."""
    return list(x.levels) if isinstance(x, CategoricalArray) and x.declared else _get_levels(x)


def fit_factor(
    counts: Floats | None, x: Any, levels: Any = None, labels: Any = None, *, ordered: Any = None
) -> Any:
    """Implement factor(), which drops unused levels."""
    has_default_order, levels = levels is None, _get_levels(x, levels)
    if ordered and has_default_order:
        require_level_count(to_categorical(x).drop_unused_levels())
        require_unambiguous_order(levels, getattr(x, "name", "its argument"))
    names = levels if labels is None else _to_level_list(labels)
    return partial(_apply_levels, levels, names, _is_ordered(x) if ordered is None else bool(ordered), None)


def fit_as_factor(counts: Floats | None, x: Any) -> Any:
    """Implement as.factor(), which keeps a factor's unused levels."""
    return fit_factor(counts, x, _get_all_levels(x))


def fit_as_ordered(counts: Floats | None, x: Any) -> Any:
    return fit_as_factor(counts, x) if _is_ordered(x) else fit_factor(counts, x, ordered=True)


def _find_reference(
    x: Any, levels: list[Any], keyword: str, reference: Any, is_one_based: bool = True
) -> Any:
    """Return the level that `reference` names. A number is an index into `levels`, used or not.

    In R an index takes precedence over an equal label, which is an error here; in patsy the label does.
    """
    [index] = find_level_indices(_to_level_list(reference), levels)
    is_number = isinstance(reference, int | float) and not isinstance(reference, bool)
    if is_number and is_one_based and reference in range(1, len(levels) + 1):
        if index not in (-1, reference - 1):
            raise InputError(
                f"{keyword}={reference} could mean the level {reference} or, as in R, level number "
                f"{reference}, which is {format_value(levels[int(reference) - 1])}. Put the level in quotes: "
                f"{keyword}='{reference}'."
            )
        index = int(reference) - 1
    elif is_number and not is_one_based and index < 0 and reference in range(-len(levels), len(levels)):
        index = int(reference) % len(levels)
    used_levels = _get_levels(x)
    if index < 0 or find_level_indices([levels[index]], used_levels) == [-1]:
        level = reference if index < 0 else levels[index]
        raise InputError(
            f"the reference {format_value(level)} is not among the levels in the rows used "
            f"({format_values(used_levels, 10)}). Give one of those as {keyword}=."
        )
    return levels[index]


def fit_relevel(counts: Floats | None, x: Any, ref: Any) -> Any:
    """Implement relevel(), which moves the level `ref` to the front."""
    levels = _get_all_levels(to_categorical(x).require_unambiguous())
    levels.insert(0, levels.pop(levels.index(_find_reference(x, levels, "ref", ref))))
    return partial(_apply_levels, levels, levels, False, None)


def fit_contrasts(
    counts: Floats | None,
    x: Any,
    contr: Any = None,
    levels: Any = None,
    *,
    base: Any = None,
    contrast: Any = None,
    contrasts: Any = None,
) -> Any:
    """Implement C(). R names the coding `contr`, patsy `contrast` and formulaic `contrasts`."""
    levels = _get_all_levels(x) if levels is None else _get_levels(x, levels)
    coding = next(filter(None, (contr, contrast, contrasts)), CONTRASTS["contr.treatment"])
    coding = coding() if coding in CONTRASTS.values() else coding
    if not isinstance(coding, Contrasts) or (base is not None and not coding.has_reference):
        raise InputError(
            "the contrasts must be Treatment, Sum, Helmert, Diff or Poly, or one of R's contr.* functions; "
            "only treatment contrasts take base=."
        )
    if coding.level_count not in (None, len(levels)):
        raise InputError(
            f"the contrasts are for n={format_value(coding.level_count)} levels, but there are {len(levels)} "
            f"({format_values(levels, 10)}). To choose the reference level, write base=."
        )
    if base is not None:
        coding = replace(coding, reference=base, is_one_based=True)
    if coding.reference is not None:
        keyword = "base" if coding.is_one_based else "reference"
        level = _find_reference(x, levels, keyword, coding.reference, coding.is_one_based)
        coding = make_treatment_contrasts(level)
    return partial(_apply_levels, levels, levels, _is_ordered(x), coding)


def _apply_cut(breaks: Floats, right: bool, include_lowest: bool, names: Any, ordered: bool, x: Any) -> Any:
    x = to_floats(x)
    codes = np.searchsorted(breaks, x, "left" if right else "right") - 1
    if include_lowest:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    if (is_outside := (codes < 0) | (codes > len(breaks) - 2)).any():
        raise InputError(
            f"{format_values(np.unique(x[is_outside]))} falls outside the breaks. Widen them, to -Inf and "
            "Inf if necessary, or add include.lowest=TRUE."
        )
    if names is False:
        return codes + 1.0
    intervals = CategoricalArray(codes, tuple(range(len(breaks) - 1)), ordered=ordered, declared=True)
    return _rename_levels(intervals, names)


def fit_cut(
    counts: Floats | None,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Any:
    """Implement cut(), with R's breaks and labels."""
    if isinstance(breaks, list):
        breaks = np.sort(to_floats(breaks))
    else:
        x = require_vector(x)
        breaks = np.linspace(x.min(), x.max(), require_integer(breaks, "the number of intervals", 2) + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(x) / 1000
    if len(breaks) < 2 or not (np.diff(breaks) > 0).all():
        raise InputError(f"the breaks ({format_values(breaks, 10)}) must be two or more distinct numbers.")
    if labels is None:
        for digits in range(require_integer(dig_lab, "dig.lab", 1, 17), 18):
            ends = [f"{end + 0:.{digits}g}".replace("inf", "Inf") for end in breaks]
            if len(set(ends)) == len(ends):
                break
        labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
        if include_lowest:
            end = 0 if right else -1
            labels[end] = f"[{labels[end][1:-1]}]"
    names = labels if labels is False else _to_level_list(labels)
    return partial(_apply_cut, breaks, bool(right), bool(include_lowest), names, bool(ordered_result))


FACTOR_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "factor": fit_factor,
    "droplevels": fit_factor,
    "ordered": partial(fit_factor, ordered=True),
    "as.factor": fit_as_factor,
    "as.ordered": fit_as_ordered,
    "relevel": fit_relevel,
    "C": fit_contrasts,
}
