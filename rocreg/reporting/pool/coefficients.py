"""Coefficients pooled over imputed data sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rocreg.curves.accuracy import get_difference_bound
from rocreg.curves.hypothesis import Alternative, Hypothesis
from rocreg.curves.tables import build_estimate_table
from rocreg.errors import InputError
from rocreg.inference import EstimateWithCovariance, JointTest
from rocreg.inference.intervals import TInterval
from rocreg.inference.rubin import RubinEstimate, pool_jointly, pool_marginally, run_pooled_wald_test
from rocreg.numerics.arrays import Floats
from rocreg.render.blocks import TableBlock
from rocreg.reporting.pool.result import PooledResult
from rocreg.reporting.pool.tables import extend_to_mean_margins, pool_test_tables
from rocreg.results.coefficients import CoefficientResult
from rocreg.results.metadata import Anchor


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledCoefficients(PooledResult, CoefficientResult):
    """A pooled result that has coefficients. Joint tests use Li, Raghunathan and Rubin's D1 statistic."""

    fits: tuple[CoefficientResult, ...]

    @cached_property
    def _coefficients(self) -> EstimateWithCovariance:
        return pool_jointly([fit._coefficients for fit in self.fits])

    @property
    def _tested_estimates(self) -> list[EstimateWithCovariance]:
        return [fit._coefficients for fit in self.fits]

    @cached_property
    def _rubin(self) -> RubinEstimate:
        return pool_marginally(self._tested_estimates)

    def _compute_interval(self, alpha: float) -> tuple[Floats, Floats]:
        pooled = self._coefficients
        by_fit = np.array([(fit._coefficients.value, *fit._compute_interval(alpha)) for fit in self.fits])
        return extend_to_mean_margins(
            pooled.value, pooled.compute_interval(alpha), list(by_fit.swapaxes(0, 1))
        )

    def _run_wald_test(self, matrix: Floats, constants: Floats) -> JointTest:
        return run_pooled_wald_test(
            [
                estimates.apply_delta_method(matrix @ estimates.value - constants, matrix)
                for estimates in self._tested_estimates
            ]
        )

    @property
    def _test_df(self) -> Floats:
        return self._rubin.df

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficient table, with each test's `df` and the imputation's share of its variance."""
        return super().tidy(alpha).assign(missing_share=self._rubin.missing_proportion)

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """For `aucreg` fits with the logit link, the pooled coefficients as odds ratios."""
        table = self._get_method("odds_ratios")(alpha)[["term"]].merge(self.tidy(alpha))
        ratios = np.exp(table[["estimate", "conf_low", "conf_high"]])
        return pd.concat([table.term, ratios, table.p_value], axis=1)

    def curve_coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """For `inducedroc` fits, the pooled coefficients of the induced curve as a probit ROC-GLM."""
        return pool_test_tables(
            self._collect_tables("curve_coefficients", alpha), self._df, alpha, bound=np.inf
        )

    def _build_coefficient_blocks(self, alpha: float) -> list[TableBlock]:
        caption = f"Coefficients of {self._metadata.coefficient_scale}"
        note = "Missing is the share of the variance that imputation adds."
        block = self._build_coefficient_block(alpha, caption, note)
        proportions = self._rubin.missing_proportion[self._metadata.hidden_coefficient_count :]
        rows = [[*row, f"{proportion:.0%}"] for row, proportion in zip(block.rows, proportions, strict=True)]
        return [replace(block, header=[*block.header, "Missing"], rows=rows)]


def list_anchors(fits: Sequence[CoefficientResult]) -> list[Anchor]:
    return [anchor for fit in fits if (anchor := fit._metadata.anchor)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledAnchoredCoefficients(PooledCoefficients):
    """Pooled coefficients that are ratios to an anchor. Tests use the direction before anchoring."""

    @cached_property
    def _tested_estimates(self) -> list[EstimateWithCovariance]:
        """A direction's length is arbitrary, so each is scaled to length one in the same units."""
        anchors = list_anchors(self.fits)
        sds, directions = anchors[0].columns.std(axis=0), [anchor.inference.direction for anchor in anchors]
        return [
            direction.apply_linear_map(np.eye(len(sds)) / np.linalg.norm(direction.value * sds))
            for direction in directions
        ]

    @property
    def tvalues(self) -> pd.Series:
        """The statistic of each marker, the anchor included."""
        return self._build_series(self._rubin.statistic)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values for each marker adding nothing."""
        return self._build_series(self._rubin.p_value)

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """For `maxauc` fits by logistic regression, the odds ratios, pooled as logarithms."""
        terms = self._collect_tables("odds_ratios", alpha)[0].term
        rubin = pool_marginally([anchor.inference.direction for anchor in list_anchors(self.fits)])
        with np.errstate(over="ignore"):
            ratios = np.exp([rubin.value, *rubin.compute_interval(alpha)])
        columns = dict(zip(("estimate", "conf_low", "conf_high"), ratios, strict=True))
        return pd.DataFrame({"term": terms, **columns, "p_value": rubin.p_value})

    def compare(  # type: ignore[override]
        self,
        other: object = None,
        *,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
        **keywords: Any,
    ) -> pd.DataFrame:
        """The gain in validated area over `other`, a pool of `maxauc` fits to the same imputed data sets.

        `p_value` agrees with the interval; `anova()` has the more powerful test of added terms.
        """
        if not isinstance(other, PooledAnchoredCoefficients) or len(other.fits) != len(self.fits):
            raise InputError(
                "compare() takes another pool of maxauc() fits to the same data sets, as in "
                "full.compare(full.update('. ~ . - new_marker'))."
            )
        fits: Sequence[Any] = self.fits
        tables = [fit.compare(base, **keywords) for fit, base in zip(fits, other.fits, strict=True)]
        values, errors = np.transpose([table[["estimate", "std_error"]] for table in tables], (2, 0, 1))
        rubin = RubinEstimate(values, errors, self._df)
        bound = get_difference_bound(keywords.get("fpr"), keywords.get("tpr"), keywords.get("scale", "raw"))
        estimates = EstimateWithCovariance.from_standard_errors(rubin.value, rubin.std_error, rubin.df)
        rows, hypothesis = tables[0][["first", "second"]], Hypothesis(null or 0, alternative)
        table = build_estimate_table(rows, TInterval(estimates), alpha, hypothesis, (-bound, bound))
        return table.assign(missing_share=rubin.missing_proportion)

    def _run_wald_test(self, matrix: Floats, constants: Floats) -> JointTest:
        matrix = list_anchors(self.fits)[0].inference.convert_hypothesis(matrix, constants)
        return super()._run_wald_test(matrix, np.zeros(len(matrix)))

    def _build_coefficient_blocks(self, alpha: float) -> list[TableBlock]:
        (block,), name = super()._build_coefficient_blocks(alpha), list_anchors(self.fits)[0].name
        rows = [list(row) for row in block.rows]
        rows[self._names.index(name)][1:4] = f"{self.fits[0].params[name]:.0f}", "", "anchor"
        return [replace(block, rows=rows)]
