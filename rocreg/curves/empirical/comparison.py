"""Differences between markers on their common rows, and between subgroups."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched, combinations

import numpy as np
import pandas as pd

from rocreg.curves.accuracy import estimate_compared_quantity, get_difference_bound
from rocreg.curves.empirical.curve_set import EmpiricalCurveSet
from rocreg.curves.empirical.series import MarkerSeries, restrict_to_common_rows
from rocreg.curves.hypothesis import NO_HYPOTHESIS, Hypothesis
from rocreg.curves.protocol import RateRange
from rocreg.curves.tables import tabulate_differences
from rocreg.errors import FitError, InputError, format_value, format_values
from rocreg.inference import EstimateWithCovariance, JointTest
from rocreg.inference.differences import Differences, combine_margins
from rocreg.inference.empirical_intervals import BiasCorrectedInterval, LogitInterval
from rocreg.inference.intervals import IntervalEstimate, compute_zero_failure_errors
from rocreg.inference.inversion import invert_interval
from rocreg.inference.score_band import CurvePoints
from rocreg.limits import MAX_COMPARED_CURVES
from rocreg.numerics.arrays import Floats, Ints

_ZERO_TOLERANCE = 1e-12

type _Pair = tuple[int, int]


@dataclass(frozen=True)
class Comparison:
    """Compares the AUC, a rate or a partial area between markers (`is_paired`) or between subgroups."""

    is_paired: bool
    uses_wald: bool
    fpr: float | RateRange | None = None
    tpr: float | RateRange | None = None
    scale: str = "raw"

    def build_joint_test_table(self, family: list[MarkerSeries]) -> pd.DataFrame:
        """Test that the quantity is equal in all the series of `family`, and return the test as one row."""
        _check_family_size(len(family))
        estimates = self._estimate_quantities(self._select_common_rows(family))
        test = estimates.apply_linear_map(np.diff(np.eye(len(family)), axis=0)).run_wald_test()
        return pd.DataFrame([test], columns=JointTest._fields)

    def build_difference_table(
        self,
        family: list[MarkerSeries],
        reference: object,
        alpha: float,
        hypothesis: Hypothesis = NO_HYPOTHESIS,
    ) -> pd.DataFrame:
        """Tabulate each pair in `family`, or each series against the one labelled `reference`."""
        labels = self._get_labels(family)
        is_scalar = np.ndim(np.asarray(reference, dtype=object)) == 0
        if reference is None:
            _check_family_size(len(family))
            pairs = list(combinations(range(len(family)), 2))
        elif is_scalar and not pd.isna(reference) and reference in labels:
            second = labels.index(reference)
            pairs = [(first, second) for first in range(len(family)) if first != second]
        else:
            raise InputError(
                f"reference must be one of {format_values(labels, 12)}, not {format_value(reference)}."
            )
        batches = _iterate_batches(family, pairs)
        tables = [self._tabulate_pairs(family, batch, alpha, hypothesis) for batch in batches]
        return pd.concat(tables).sort_index().reset_index(drop=True)

    def _get_labels(self, family: list[MarkerSeries]) -> list[object]:
        return [series.marker.label if self.is_paired else series.subgroup for series in family]

    def _estimate_quantities(self, family: list[MarkerSeries]) -> EstimateWithCovariance:
        curves = EmpiricalCurveSet.from_series(family)
        try:
            quantities, factor = estimate_compared_quantity(curves, self.fpr, self.tpr, self.scale)
        except np.linalg.LinAlgError:
            raise FitError(
                "The markers' common rows cannot support the control model. Give a simpler control_model=."
            ) from None
        assert isinstance(quantities, LogitInterval | CurvePoints | BiasCorrectedInterval)
        estimates = quantities.estimates
        if not (self.is_paired or self.uses_wald):
            added_errors = compute_zero_failure_errors(estimates, quantities.size)
            if added_errors.any():
                estimates = estimates.add_variance(np.diag(added_errors))
        estimates = estimates.apply_linear_map(factor * np.eye(len(family)))
        is_pooled_auc = self.fpr is None and self.tpr is None and not family[0].adjusted
        is_delong = self.is_paired and is_pooled_auc and family[0].domain.full_sample.design.is_simple
        return estimates.as_normal() if self.uses_wald or is_delong else estimates

    def _select_common_rows(self, family: list[MarkerSeries]) -> list[MarkerSeries]:
        description = f"The overlap of {format_values(self._get_labels(family))}"
        return restrict_to_common_rows(family, description) if self.is_paired else family

    def _tabulate_pairs(
        self, family: list[MarkerSeries], pairs: tuple[_Pair, ...], alpha: float, hypothesis: Hypothesis
    ) -> pd.DataFrame:
        """Tabulate `pairs` of series with the same domains, indexed by their order in the whole table."""
        indices, inverse = np.unique(pairs, return_inverse=True)
        members = self._select_common_rows([family[index] for index in indices])
        first, second = inverse.reshape(-1, 2).T
        differences = self._compute_differences(members, first, second)
        table = tabulate_differences(self._get_labels(members), first, second, differences, alpha, hypothesis)
        if self.is_paired:
            sample = members[0].domain.sample
            table = table.assign(n_cases=sample.case_count, n_controls=sample.control_count)
        return table.set_axis(indices[first] * len(family) + indices[second])

    def _compute_differences(self, members: list[MarkerSeries], first: Ints, second: Ints) -> Differences:
        """Return the quantities of `members` at the indices `first` (m,) minus those at `second` (m,)."""
        estimates, identity = self._estimate_quantities(members), np.eye(len(members))
        contrasts = estimates.apply_linear_map(identity[first] - identity[second])
        bound = get_difference_bound(self.fpr, self.tpr, self.scale)
        # Two estimates without variance, such as AUCs of 1, may differ as far as their intervals allow.
        is_degenerate = (estimates.std_error < _ZERO_TOLERANCE) & (not self.uses_wald)
        pairs = np.flatnonzero(is_degenerate[first] & is_degenerate[second])
        intervals = {index: self._build_interval(members[index]) for index in {*first[pairs], *second[pairs]}}

        def compute_interval(alpha: Floats) -> Floats:
            limits = np.array(contrasts.compute_interval(alpha))
            for pair in pairs:
                margins = (_compute_margins(intervals[side[pair]], alpha[pair]) for side in (first, second))
                limits[:, [pair]] += bound * combine_margins(*margins)
            return limits

        is_equal = (np.abs(contrasts.value) < _ZERO_TOLERANCE) & (contrasts.std_error < _ZERO_TOLERANCE)
        p_value = np.where(is_equal, 1, contrasts.p_value)
        if not is_equal[pairs].all():
            p_value[pairs] = invert_interval(compute_interval, contrasts.value, 0)[pairs]
        return Differences(contrasts.value, contrasts.std_error, compute_interval, p_value, bound)

    def _build_interval(self, series: MarkerSeries) -> IntervalEstimate:
        curves = EmpiricalCurveSet.from_series([series])
        return estimate_compared_quantity(curves, self.fpr, self.tpr, self.scale)[0]


def _compute_margins(interval: IntervalEstimate, alpha: float) -> Floats:
    """Return the distances (2, k) from the estimates of `interval` to their lower and upper limits."""
    return np.abs(np.array(interval.compute_interval(alpha)) - interval.estimates.value)


def _iterate_batches(family: list[MarkerSeries], pairs: list[_Pair]) -> Iterator[tuple[_Pair, ...]]:
    """Yield batches of `pairs` with the same domains, and therefore the same degrees of freedom."""
    pairs_by_domains = defaultdict(list)
    for pair in pairs:
        pairs_by_domains[frozenset(family[index].domain for index in pair)].append(pair)
    batch_size = len(pairs) if len(family) <= MAX_COMPARED_CURVES else MAX_COMPARED_CURVES // 4
    for group in pairs_by_domains.values():
        yield from batched(group, batch_size, strict=False)


def _check_family_size(count: int) -> None:
    if count > MAX_COMPARED_CURVES:
        raise InputError(
            f"All pairs and joint tests take at most {MAX_COMPARED_CURVES} markers, not {count:,}. "
            "Use compare(reference=...) to set each against one."
        )
