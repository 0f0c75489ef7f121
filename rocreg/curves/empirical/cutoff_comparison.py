"""Differences in sensitivity or specificity at cut-offs that the user gives."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rocreg.curves.empirical.comparison import Comparison
from rocreg.curves.empirical.cutoffs import DecisionRules, dichotomize_series
from rocreg.curves.empirical.estimation import estimate_measure
from rocreg.curves.empirical.measures import PositiveRates
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.curves.hypothesis import NO_HYPOTHESIS, Hypothesis
from rocreg.inference import EstimateWithCovariance
from rocreg.inference.differences import Differences, combine_margins
from rocreg.inference.empirical_intervals import (
    compute_correlation,
    compute_proportion_limits,
    get_group_estimates,
)
from rocreg.inference.inversion import invert_interval
from rocreg.inference.paired_proportions import TangoInterval
from rocreg.numerics.arrays import Floats, Ints

RATE_MEASURES = ("sensitivity", "specificity")


@dataclass(frozen=True, kw_only=True)
class CutoffComparison(Comparison):
    """Compares the proportion of correct results in `group`: 0 for cases, 1 for controls."""

    cutoffs: Mapping[str, object]  # by marker
    group: int

    def build_difference_table(
        self,
        family: list[MarkerSeries],
        reference: object,
        alpha: float,
        hypothesis: Hypothesis = NO_HYPOTHESIS,
    ) -> pd.DataFrame:
        unadjusted = [series.drop_adjustment() for series in family]
        return super().build_difference_table(unadjusted, reference, alpha, hypothesis)

    def _compute_differences(self, members: list[MarkerSeries], first: Ints, second: Ints) -> Differences:
        tests = [self._apply_cutoff(series) for series in members]
        rates = estimate_measure(tests, PositiveRates(np.ones(1, np.intp)))[self.group :: 2]
        if self.group == 1:
            rates = rates.apply_delta_method(1 - rates.value, -np.eye(len(tests)))
        identity = np.eye(len(tests))
        contrasts = rates.apply_linear_map(identity[first] - identity[second])
        if self.uses_wald:
            wald = contrasts.as_normal()
            return Differences(wald.value, wald.std_error, wald.compute_interval, wald.p_value)
        if self.is_paired:
            tango = self._build_tango_interval(tests, contrasts, first, second)
            return Differences(tango.value, contrasts.std_error, tango.compute_interval, tango.p_value)
        pair = [first.item(), second.item()]  # each pair of subgroups is a batch of its own
        return self._combine_wilson_limits([tests[k] for k in pair], rates[pair], contrasts)

    def _apply_cutoff(self, series: MarkerSeries) -> MarkerSeries:
        (is_positive,) = DecisionRules.from_cutoffs(
            series, [self.cutoffs[series.marker.label]]
        ).classify_rows()
        return dichotomize_series(series, is_positive)

    def _build_tango_interval(
        self, tests: list[MarkerSeries], contrasts: EstimateWithCovariance, first: Ints, second: Ints
    ) -> TangoInterval:
        """Unless the design is simple, use the number of pairs that the standard error implies."""
        designs = [series.domain.sample.design for series in tests]
        design, rows = designs[0], (designs[0].cases, designs[0].controls)[self.group]
        # In a cohort, each marker has its own censoring weights.
        weights = np.mean(
            [each.total_weights[rows] / each.total_weights[rows].sum() for each in designs], axis=0
        )
        results = [series.marker.values[rows] for series in tests]
        discordance = np.array(
            [weights @ (results[i] != results[j]) for i, j in zip(first, second, strict=True)]
        )
        value = np.where(np.abs(contrasts.value) < 1e-12, 0, contrasts.value.clip(-1, 1))
        discordance = discordance.clip(np.abs(value), 1)
        size = np.full(len(value), design.effective_unit_counts[self.group])
        if not design.is_simple:
            pair_variance, variance = discordance - value**2, contrasts.std_error**2
            np.divide(pair_variance, variance, out=size, where=(pair_variance > 1e-12) & (variance > 1e-24))
            size = np.minimum(size, design.counts[rows].sum())  # Korn and Graubard's (1998) truncation
        return TangoInterval(
            value, discordance, size, get_group_estimates(contrasts, design, self.group).max_df
        )

    def _combine_wilson_limits(
        self, tests: list[MarkerSeries], rates: EstimateWithCovariance, contrast: EstimateWithCovariance
    ) -> Differences:
        """Return Newcombe's (1998) interval for two subgroups, which shared clusters can correlate."""
        designs, correlation = [series.domain.sample.design for series in tests], compute_correlation(rates)

        def compute_interval(alpha: Floats) -> Floats:
            first, second = (
                np.abs(compute_proportion_limits(rates[[k]], designs[k], self.group, alpha) - rates.value[k])
                for k in (0, 1)
            )
            return contrast.value + combine_margins(first, second, correlation)

        p_value = invert_interval(compute_interval, contrast.value, 0)
        return Differences(contrast.value, contrast.std_error, compute_interval, p_value)
