"""The request for thresholds, their estimates and their table, for every model."""

from dataclasses import dataclass
from numbers import Real
from typing import Protocol, Self, TypeGuard

import numpy as np
import pandas as pd

from rocreg.curves.criteria import FIXED_OBJECTIVES, YOUDEN, Objective, WeightedYouden
from rocreg.curves.tables import ESTIMATE_COLUMNS, append_columns, cross_join, format_profiles
from rocreg.data.marker import Marker
from rocreg.data.options import check_alpha, check_choice, read_rates, require_one_keyword
from rocreg.errors import FitError, InputError, format_value, issue_warning
from rocreg.numerics.arrays import Bools, Floats, Ints

_MIN_GAIN = 1e-4
_MAX_COST_RATIO = 1e6
_ORIGINAL_COLUMNS = ["estimate", "conf_low", "conf_high"]


@dataclass(frozen=True)
class ThresholdRequest:
    """A threshold for each of `rates` (r,) if `criterion` is "fpr" or "tpr", else the best by `objective`."""

    criterion: str
    rates: Floats  # one placeholder for "best"
    alpha: float
    objective: Objective = YOUDEN

    @classmethod
    def from_keywords(
        cls,
        fpr: object,
        tpr: object,
        best: object,
        alpha: float,
        cost_ratio: object = None,
        prevalence: object = None,
        is_empirical: bool = False,
    ) -> Self:
        """Validate the keywords of `threshold()`. Rates of 0 and 1 are valid only if `is_empirical`."""
        check_alpha(alpha)
        criterion = require_one_keyword(fpr=fpr, tpr=tpr, best=best)
        if criterion == "best":
            check_choice("best", best, (*FIXED_OBJECTIVES, "cost"))
        if best == "cost":
            return cls(criterion, np.zeros(1), alpha, _read_cost_objective(cost_ratio, prevalence))
        if cost_ratio is not None or prevalence is not None:
            raise InputError('cost_ratio= and prevalence= apply only to best="cost".')
        if criterion == "best":
            return cls(criterion, np.zeros(1), alpha, FIXED_OBJECTIVES[str(best)])
        rates = read_rates(criterion, fpr if criterion == "fpr" else tpr)
        if not is_empirical and (rates.min() == 0 or rates.max() == 1):
            raise InputError(
                f"A model has no finite cut-off at {criterion}={0 if rates.min() == 0 else 1}. Give "
                f"{criterion} strictly between 0 and 1, or use roc(...).threshold() for the observed rule-in "
                "or rule-out cut-off."
            )
        return cls(criterion, rates, alpha)

    @property
    def is_best(self) -> bool:
        return self.criterion == "best"


def _read_cost_objective(cost_ratio: object, prevalence: object) -> Objective:
    if not _is_number_between(cost_ratio, 1 / _MAX_COST_RATIO, _MAX_COST_RATIO):
        raise InputError(
            'best="cost" needs cost_ratio=, the cost of a false negative over that of a false positive: a '
            f"number between {1 / _MAX_COST_RATIO:g} and {_MAX_COST_RATIO:g}, not {format_value(cost_ratio)}."
        )
    if not _is_number_between(prevalence, 1e-9, 1):
        raise InputError(
            'best="cost" needs prevalence=, the proportion of cases where the cut-off will be used: a number '
            f'between 0 and 1 (0.1, not 10), or "sample" in roc(), not {format_value(prevalence)}.'
        )
    return WeightedYouden.from_costs(float(cost_ratio), float(prevalence))


def _is_number_between(value: object, low: float, high: float) -> TypeGuard[Real]:
    return isinstance(value, Real) and not isinstance(value, bool) and low < float(value) < high


@dataclass(frozen=True)
class ThresholdEstimates:
    """Thresholds (m * r,), rate by rate within each curve, oriented so that higher values are positive."""

    value: Floats
    std_error: Floats
    limits: Floats  # (2, m * r)
    tpr: Floats
    fpr: Floats
    is_observed: bool = False  # whether `value` holds values of the marker, which may have level labels
    apparent_rates: tuple[Floats, Floats] | None = None  # tpr and fpr before the correction for optimism
    rate_limits: tuple[Floats, Floats] | None = None  # (2, m) each, of the corrected tpr and fpr
    curve_indices: Ints | None = None  # the curves with a best threshold, if the others were skipped


class ThresholdSource(Protocol):
    @property
    def rows(self) -> pd.DataFrame:
        """The columns that identify the m curves."""

    def compute_thresholds(self, request: ThresholdRequest) -> ThresholdEstimates: ...


class ModelThresholdSource(ThresholdSource, Protocol):
    def compute_cutoff_rates(self, cutoff: float) -> tuple[Floats, Floats]:
        """Return the fitted true- and false-positive rates (m,) at or above the oriented `cutoff`."""


def build_threshold_table(curves: ThresholdSource, request: ThresholdRequest, marker: Marker) -> pd.DataFrame:
    """Tabulate the thresholds of `curves` for `request`, in the direction and the levels of `marker`."""
    rows = curves.rows if request.is_best else cross_join(curves.rows, request.criterion, request.rates)
    thresholds, sign = curves.compute_thresholds(request), marker.sign
    values = sign * thresholds.value, thresholds.std_error, *(sign * thresholds.limits)[::sign]
    columns: dict[str, object] = dict(zip(ESTIMATE_COLUMNS, values, strict=True))
    columns |= {"sensitivity": thresholds.tpr, "specificity": 1 - thresholds.fpr}
    if thresholds.rate_limits:
        tpr_limits, fpr_limits = thresholds.rate_limits
        for name, (low, high) in (("sensitivity", tpr_limits), ("specificity", 1 - fpr_limits[::-1])):
            columns |= {f"{name}_conf_low": low, f"{name}_conf_high": high}
    if thresholds.apparent_rates:
        tpr, fpr = thresholds.apparent_rates
        columns |= {"apparent_sensitivity": tpr, "apparent_specificity": 1 - fpr}
    if thresholds.is_observed:
        columns |= marker.build_level_column(thresholds.value)
    # An empirical curve always has a best vertex; a smooth one may have no maximum.
    if request.is_best and not thresholds.apparent_rates:
        table = pd.DataFrame(columns, index=thresholds.curve_indices)
        if thresholds.curve_indices is None:
            table = table.iloc[find_optimal_rows(rows, request.objective, thresholds.tpr, thresholds.fpr)]
        columns = dict(table.reindex(range(len(rows))))
    return add_original_units(append_columns(rows, columns), marker)


def add_original_units(table: pd.DataFrame, marker: Marker) -> pd.DataFrame:
    """Return the threshold `table` of `marker`, with its column's units if it is a monotone function of one.

    Under a decreasing function the positive side changes, so `original_direction` states it.
    """
    if marker.transform is None or (inverse := marker.transform.inverse) is None:
        return table
    values = marker.sign * table[_ORIGINAL_COLUMNS].to_numpy(float).T
    estimate, *limits = inverse.invert_thresholds(values.ravel()).reshape(3, -1)
    is_increasing = inverse.sign == marker.sign
    original = estimate, *(limits if is_increasing else limits[::-1])
    columns: dict[str, object] = {
        f"original_{name}": column for name, column in zip(_ORIGINAL_COLUMNS, original, strict=True)
    }
    if not is_increasing:
        columns["original_direction"] = "higher" if inverse.sign > 0 else "lower"
    return append_columns(table, columns)


def find_optimal_rows(
    rows: pd.DataFrame,
    objective: Objective,
    tpr: Floats,
    fpr: Floats,
    fpr_range: tuple[float, float] = (0, 1),
) -> Ints:
    """Return the indices of the `rows` with a best threshold, given `tpr` and `fpr` (m,) at the maxima.

    The other rows cause a warning, or an error if no row has one.
    """
    is_chance: Bools = objective.compute_gain(tpr, fpr) < _MIN_GAIN
    ends = [end for end in fpr_range if 0 < end < 1]
    is_truncated = np.asarray(np.isclose(fpr[:, None], ends, rtol=1e-4, atol=0).any(axis=1))
    # The curve is unknown beyond `fpr_range`, where unequal costs may have their optimum.
    is_chance &= ~is_truncated | (tpr - fpr < _MIN_GAIN)
    is_truncated &= ~is_chance
    problems = []
    if is_chance.any():
        problems.append(describe_missing_optimum(objective, format_profiles(rows[is_chance])))
    if is_truncated.any():
        problems.append(
            f"The best cut-off{format_profiles(rows[is_truncated])} lies beyond the rates that the curve "
            "was fitted at. Widen fpr_range, or give threshold() an fpr."
        )
    indices = np.flatnonzero(~(is_chance | is_truncated))
    if not len(indices):
        raise FitError(" ".join(problems))
    if problems:
        issue_warning(" ".join([*problems, "The estimates in those rows are NaN."]))
    return indices


def describe_missing_optimum(objective: Objective, location: str) -> str:
    """Explain that a rule that ignores the marker is as good by `objective`; `location` names the curves."""
    if isinstance(objective, WeightedYouden) and objective.slope != 1:
        return (
            f"No cut-off{location} has a lower expected cost than calling every subject "
            f"{'negative' if objective.slope > 1 else 'positive'}. Check cost_ratio=, prevalence= and "
            "direction=."
        )
    return f"The curve{location} does not rise above chance, so no cut-off is best. Check direction=."
