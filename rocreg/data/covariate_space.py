"""The covariate values that results are reported at: the user's `at=`, or representative ones."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocreg.data.sample import AnalysisSample
from rocreg.errors import InputError, format_value, format_values, issue_warning
from rocreg.formula import Column, Encoder, Table
from rocreg.limits import MAX_EXTRAPOLATION_RANGES
from rocreg.numerics.arrays import Bools, Floats

_MAX_PROFILES = 12
_MAX_CODED_LEVELS = 20


@dataclass(frozen=True)
class CovariateDistribution:
    """One column among the cases, and among the controls if their model uses it."""

    cases: Column
    counts: Floats
    control_range: tuple[float, float] | None
    is_coded: bool  # whether a term such as factor(stage) converts its numbers to levels

    @cached_property
    def _distribution(self) -> tuple[list[Any], NDArray[Any]]:
        codes, values = pd.factorize(self.cases, sort=True)
        return values.tolist(), np.bincount(codes, self.counts)

    @property
    def is_continuous(self) -> bool:
        if isinstance(self.cases, pd.Categorical):
            return False
        return len(self._distribution[0]) > (_MAX_CODED_LEVELS if self.is_coded else 2)

    def compute_quantile(self, probability: float) -> object:
        """Return the cases' quantile at `probability`, rounded if the covariate is continuous."""
        values, counts = self._distribution
        value = values[np.cumsum(counts).searchsorted(probability * counts.sum())]
        if not self.is_continuous:
            return value
        # Round to about a hundredth of the range, staying inside it.
        low, high = self.range
        return min(max(round(value, 1 - math.floor(math.log10(high - low))), low), high)

    @property
    def typical_value(self) -> object:
        """The median, or the most frequent level."""
        values, counts = self._distribution
        return self.compute_quantile(0.5) if self.is_continuous else values[int(counts.argmax())]

    @property
    def representative_values(self) -> list[object]:
        """The quartiles, or every level."""
        if self.is_continuous:
            return list(dict.fromkeys(map(self.compute_quantile, (0.25, 0.5, 0.75))))
        return self._distribution[0]

    @cached_property
    def range(self) -> tuple[float, float]:
        return float(np.min(self.cases)), float(np.max(self.cases))

    def is_far_from_controls(self, values: Floats) -> Bools:
        """Return a mask of the `values` (n,) that are over a tenth of the controls' range outside it."""
        if self.control_range is None:
            return np.zeros(len(values), dtype=bool)
        low, high = self.control_range
        return np.abs(values - (low + high) / 2) > 0.6 * (high - low)


@dataclass(frozen=True)
class CovariateSpace:
    """The distribution of each covariate in the analysis sample."""

    variables: dict[str, CovariateDistribution]

    @classmethod
    def from_sample(
        cls,
        table: Table,
        sample: AnalysisSample,
        encoders: Iterable[Encoder],
        control_variables: Iterable[str] = (),
        group: str = "cases",
    ) -> Self:
        """Describe the columns of `table` in `encoders` and `control_variables`, in `group` of `sample`."""
        design, control_names = sample.design, list(control_variables)
        is_coded: dict[str, bool] = {}
        for encoder in encoders:
            for factor in encoder.terms.factors:
                for name in factor.variables:
                    is_coded[name] = is_coded.get(name, False) or factor.label in encoder.levels
        group_slice, variables = getattr(design, group), {}
        rows, counts = sample.rows[group_slice], design.counts[group_slice]
        for name in dict.fromkeys([*is_coded, *control_names]):
            column, limits = table.get_column(name), None
            if name in control_names and isinstance(column, np.ndarray):
                controls = column[sample.rows[design.controls]]
                limits = float(controls.min()), float(controls.max())
            variables[name] = CovariateDistribution(column[rows], counts, limits, is_coded.get(name, False))
        return cls(variables)

    def drop_control_ranges(self) -> Self:
        """Return a copy that does not compare covariate values with the controls' ranges."""
        variables = {name: replace(each, control_range=None) for name, each in self.variables.items()}
        return type(self)(variables)

    def select_representative_profiles(
        self, names: Iterable[str], max_count: int = _MAX_PROFILES
    ) -> pd.DataFrame:
        """Cross the quartiles and levels of `names`; above `max_count` rows, vary one at a time."""
        values = {name: self.variables[name].representative_values for name in names}
        if math.prod(map(len, values.values())) <= max_count:
            rows = list(itertools.product(*values.values()))
        else:
            typical = {name: self.variables[name].typical_value for name in values}
            varied = ((typical | {name: value}).values() for name in values for value in values[name])
            rows = list(dict.fromkeys(map(tuple, varied)))
        return pd.DataFrame(rows, columns=list(values), index=range(len(rows)))

    def resolve_profiles(
        self, at: object, names: Iterable[str], keyword: str = "at="
    ) -> tuple[pd.DataFrame, Table]:
        """Return the columns that identify each row of `at`, and `at` as a Table.

        `at` must have the covariates `names`; None selects representative values. `keyword` is for errors.
        """
        names, is_user_specified = list(dict.fromkeys(names)), at is not None
        at = at if is_user_specified else self.select_representative_profiles(names)
        table = Table(at.to_dict() if isinstance(at, pd.Series) else at)
        unknown = [name for name in table.column_names if name not in self.variables]
        if unknown and isinstance(at, Mapping):
            raise InputError(
                f"{keyword} names {format_values(unknown)}, which the model does not use. "
                f"Its covariates are {format_values(names, 12) or 'none'}."
            )
        if absent := [name for name in names if name not in table]:
            example = {name: self.variables[name].typical_value for name in names}
            raise InputError(
                f"{keyword} needs a value for {format_values(absent)} too, as in {keyword}{example}."
            )
        if not table.row_count:
            raise InputError(f"{keyword} has no rows. Leave it out to get representative covariate values.")
        columns = {name: _get_display_column(table, name) for name in self.variables if name in table}
        is_extrapolated, ranges = np.zeros(table.row_count, dtype=bool), []
        for name in names:
            variable, values = self.variables[name], columns[name]
            if not isinstance(variable.cases, np.ndarray) or values.dtype.kind not in "if":
                continue
            _check_extrapolation_limit(name, values, variable, keyword)
            is_outside = (values < variable.range[0]) | (values > variable.range[1])
            is_far = variable.is_far_from_controls(values) & ~is_outside
            if is_outside.any():
                ranges.append(_format_range(format_value(name), *variable.range))
            if variable.control_range and is_far.any():
                ranges.append(_format_range(f"the controls' {format_value(name)}", *variable.control_range))
            is_extrapolated |= is_outside | is_far
        if ranges:
            columns["extrapolated"] = is_extrapolated
        if ranges and is_user_specified:
            text = " and ".join(ranges)
            issue_warning(f"{keyword} goes beyond the data, in which {text}; see the 'extrapolated' column.")
        return pd.DataFrame(columns, index=range(table.row_count)), table

    def list_extrapolated_covariates(self) -> list[tuple[str, int, float, float]]:
        """Return (name, case count, low, high) for each covariate with cases far from the controls' range."""
        extrapolated = []
        for name, variable in self.variables.items():
            if variable.control_range:
                is_far = variable.is_far_from_controls(np.asarray(variable.cases))
                if is_far.any():
                    extrapolated.append((name, int(variable.counts[is_far].sum()), *variable.control_range))
        return extrapolated


def _format_range(label: str, low: float, high: float) -> str:
    return f"{label} runs from {low:.4g} to {high:.4g}"


def _check_extrapolation_limit(
    name: str, values: Floats, variable: CovariateDistribution, keyword: str
) -> None:
    """Reject `values` at which a fitted scale could overflow; they are nearly always in other units."""
    limits = (*variable.range, *(variable.control_range or ()))
    low, high = min(limits), max(limits)
    max_distance = MAX_EXTRAPOLATION_RANGES * (high - low)
    outliers = values[(values < low - max_distance) | (values > high + max_distance)]
    if len(outliers) and max_distance:
        raise InputError(
            f"{keyword} has {format_value(name)} = {format_values(outliers)}, but in the data it runs from "
            f"{low:.4g} to {high:.4g}. The limit is {MAX_EXTRAPOLATION_RANGES} times that range beyond "
            "either end. Check its units."
        )


def _get_display_column(table: Table, name: str) -> NDArray[Any]:
    """Return the column `name` (rows,), with whole numbers as integers and levels as their labels."""
    table.declared_categorical.add(name)
    column = table.get_column(name, "at=")
    if isinstance(column, pd.Categorical):
        return np.asarray(column)
    is_integer = (column == column.round()) & (np.abs(column) < 2**53)
    return column.astype(np.int64) if is_integer.all() else column
