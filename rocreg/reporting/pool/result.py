"""Accuracy pooled over imputed data sets."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rocreg.curves.accuracy import AreaScale, get_difference_bound, read_area_scale, rescale_area_table
from rocreg.curves.empirical.cutoffs import COUNT_COLUMNS
from rocreg.curves.hypothesis import Alternative, Hypothesis
from rocreg.curves.multiplicity import add_adjusted_p_values
from rocreg.curves.protocol import RateRange
from rocreg.curves.tables import ESTIMATE_COLUMNS
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.options import check_alpha
from rocreg.errors import InputError, RocregError, format_values
from rocreg.inference.intervals import compute_envelope
from rocreg.inference.monotone import build_rate_grid, compute_monotone_limits
from rocreg.render.blocks import Block, FactsBlock, NoteBlock, TableBlock
from rocreg.reporting.metadata import build_area_table
from rocreg.reporting.pool.hypothesis import apply_hypothesis
from rocreg.reporting.pool.plots import PooledPlotMethods
from rocreg.reporting.pool.tables import (
    pool_estimate_tables,
    pool_mean_rate_limits,
    pool_test_tables,
)
from rocreg.results.base import Result
from rocreg.results.checks import (
    CheckFact,
    ModelCheck,
)
from rocreg.results.coefficients import CoefficientResult
from rocreg.results.descriptions import Fact
from rocreg.results.grids import build_probability_block
from rocreg.results.metadata import ModelMetadata


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledResult(PooledPlotMethods):
    """Fits to imputed data sets, combined by Rubin's rules. See `pool`.

    Each method takes the keywords of the fits' own. Without `at`, all use the first data set's typical
    covariate values. The column `missing_share` is the share of the variance that imputation adds.
    """

    fits: tuple[Result, ...]
    _pool: Callable[[Iterable[Result]], Any]

    @property
    def formula(self) -> str:
        """The formula, as typed."""
        return self.fits[0].formula

    def update(self, formula: str | None = None, data: object = None, **keywords: object) -> Self:
        """Refit to every imputed data set with some arguments changed, and pool again."""
        if data is not None:
            raise InputError("A pooled result has several data sets. Fit each, and call pool() again.")
        return self._pool(fit.update(formula, **keywords) for fit in self.fits)

    @cached_property
    def _metadata(self) -> ModelMetadata:
        return self.fits[0]._metadata

    def _list_checks(self) -> list[ModelCheck]:
        return [check for fit in self.fits for check in fit._list_checks()]

    @property
    def _df(self) -> float:
        return float(np.mean([fit._sample.design.degrees_of_freedom for fit in self.fits]))

    def _get_method(self, name: str) -> Callable[..., pd.DataFrame]:
        """Return the first fit's public method `name`."""
        if not hasattr(self.fits[0], name):
            raise InputError(f"{self._metadata.function}() results have no {name}().")
        return getattr(self.fits[0], name)

    def _collect_tables(self, name: str, alpha: float, **keywords: Any) -> list[pd.DataFrame]:
        """Call each fit's method `name` with the `keywords` that are not None, at common covariate values."""
        check_alpha(alpha)
        method, metadata = self._get_method(name), self._metadata
        keywords = {keyword: value for keyword, value in keywords.items() if value is not None}
        parameters = inspect.signature(method).parameters
        if unknown := keywords.keys() - parameters.keys():
            raise InputError(
                f"{name}() of {metadata.function}() results has no keyword {format_values(unknown)}."
            )
        if "at" in parameters and "at" not in keywords:
            if name == "threshold":  # it depends on the control model's covariates too
                rows = method(**keywords).filter(metadata.threshold_covariates).drop_duplicates()
            else:
                rows = CovariateSpace(metadata.covariates).select_representative_profiles(metadata.covariates)
            if rows.shape[1]:
                keywords["at"] = rows
        return [getattr(fit, name)(alpha=alpha, **keywords) for fit in self.fits]

    def _collect_two_sided(self, name: str, level: float, **keywords: Any) -> list[pd.DataFrame]:
        """As `_collect_tables`, for any `level` below 1. Public methods take at most 0.5 in one call."""
        if level <= 0.5:
            return self._collect_tables(name, level, **keywords)
        lower, upper = (
            self._collect_tables(name, level / 2, alternative=side, **keywords)
            for side in ("greater", "less")
        )
        tables = [low.assign(conf_high=high.conf_high) for low, high in zip(lower, upper, strict=True)]
        for table in tables:
            if "p_value" in table:
                table["p_value"] = 2 * np.minimum(table.p_value, 1 - table.p_value)
        return tables

    def _pool_probabilities(self, name: str, level: float, /, **keywords: Any) -> pd.DataFrame:
        return pool_estimate_tables(self._collect_two_sided(name, level, **keywords), self._df, level, True)

    def auc(
        self,
        at: object = None,
        *,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
        **keywords: object,
    ) -> pd.DataFrame:
        """The area under the curve, pooled on the logit scale."""
        pool_table = partial(self._pool_probabilities, "auc", at=at, **keywords)
        return apply_hypothesis(pool_table, alpha, Hypothesis(null, alternative), (0, 1))

    def roc(
        self,
        fpr: ArrayLike | None = None,
        at: object = None,
        *,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
        **keywords: object,
    ) -> pd.DataFrame:
        """The sensitivity at each `fpr`, or the false-positive rate at each `tpr`, pooled as logits."""
        hypothesis, keywords = Hypothesis(null, alternative), {"at": at, **keywords}
        table = self._pool_probabilities(
            "roc", hypothesis.compute_two_sided_level(alpha), fpr=fpr, **keywords
        )
        return apply_hypothesis(
            partial(self._add_monotone_limits, table, keywords), alpha, hypothesis, (0, 1)
        )

    def _add_monotone_limits(
        self, table: pd.DataFrame, keywords: dict[str, object], level: float
    ) -> pd.DataFrame:
        """Return the pooled points of `table`, with limits at `level` from a fixed grid of rates."""

        def pool_points(rates: object) -> pd.DataFrame:
            return self._pool_probabilities("roc", level, **keywords | {axis: rates})

        axis = "fpr" if keywords.get("tpr") is None else "tpr"
        fpr_range, requested = self._metadata.fpr_range, table[axis].to_numpy()
        # A restricted curve does not reach every sensitivity.
        is_bounded_by_request = axis == "tpr" and fpr_range != (0, 1)
        grid = build_rate_grid(*((requested.min(), requested.max()) if is_bounded_by_request else fpr_range))
        if grid[0] == grid[-1]:
            return pool_points(keywords["tpr"])
        on_grid = pool_points(grid)[["conf_low", "conf_high"]].to_numpy().T
        curve_count = on_grid.shape[1] // len(grid)
        limits = compute_monotone_limits(requested[: len(requested) // curve_count], grid, on_grid, None)
        low, high = compute_envelope(limits, (table.estimate, table.estimate))
        return table.assign(conf_low=low, conf_high=high)

    def pauc(
        self,
        fpr: RateRange | None = None,
        at: object = None,
        *,
        tpr: RateRange | None = None,
        scale: AreaScale = "raw",
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
        **keywords: object,
    ) -> pd.DataFrame:
        """The partial area, pooled as the logit of its share of the largest possible one."""
        _, shift, slope = read_area_scale(fpr, tpr, scale)
        pool_table = partial(
            self._pool_probabilities, "pauc", fpr=fpr, tpr=tpr, at=at, scale="mean", **keywords
        )
        hypothesis = Hypothesis(null, alternative).normalize_null(shift, slope)
        table = rescale_area_table(apply_hypothesis(pool_table, alpha, hypothesis, (0, 1)), shift, slope)
        return table.assign(**{"scale_" if "scale_" in table else "scale": scale})

    def threshold(
        self, fpr: ArrayLike | None = None, at: object = None, *, alpha: float = 0.05, **keywords: object
    ) -> pd.DataFrame:
        """The cut-off for each `fpr` or `tpr`, or the `best` one, with the mean accuracy there."""
        if self._metadata.has_fitted_score:
            raise InputError(
                "Each data set has a score of its own, so their cut-offs cannot be pooled. Compute the score "
                "from the pooled params in each, and pool roc() of that."
            )
        tables = self._collect_tables("threshold", alpha, fpr=fpr, at=at, **keywords)
        if "level" in tables[0]:
            raise InputError("Levels of a rating cannot be averaged. Choose one, and use accuracy(cutoff).")
        table = pool_estimate_tables(tables, self._df, alpha, False)
        for name in ("sensitivity", "specificity"):
            table.insert(table.shape[1] - 1, name, np.mean([fit_table[name] for fit_table in tables], axis=0))
        if "sensitivity_conf_low" in tables[0]:
            for name in ("sensitivity", "specificity"):
                limits = pool_mean_rate_limits(tables, name, self._df, alpha)
                table[f"{name}_conf_low"], table[f"{name}_conf_high"] = limits
        # A transform such as scale() differs between the data sets, and then has no common inverse.
        first, *others = (fit._add_original_units(table) for fit in self.fits)  # type: ignore[attr-defined]
        return first if all(map(first.equals, others)) else table

    def accuracy(self, cutoff: object = None, *, alpha: float = 0.05, **keywords: object) -> pd.DataFrame:
        """For `roc` fits, the accuracy at `cutoff`: rates as logits, likelihood ratios as logs, mean counts.

        A likelihood ratio that is infinite in any data set is undefined.
        """
        tables = self._collect_tables("accuracy", alpha, cutoff=cutoff, **keywords)
        for table in tables:
            table.loc[np.isinf(table.estimate), ESTIMATE_COLUMNS] = np.nan
        is_ratio = tables[0].measure.isin(self._metadata.ratio_measures).to_numpy(bool)
        pooled = pool_estimate_tables(tables, self._df, alpha, ~is_ratio, is_ratio)
        for name in COUNT_COLUMNS:
            pooled.insert(pooled.shape[1] - 1, name, np.mean([table[name] for table in tables], axis=0))
        return pooled

    def estimate_concordance(
        self, alpha: float = 0.05, *, null: float | None = None, alternative: Alternative = "two-sided"
    ) -> pd.DataFrame:
        """For `roc` fits with a `Surv()` status, Uno's concordance, pooled on the logit scale."""
        pool_table = partial(self._pool_probabilities, "estimate_concordance")
        return apply_hypothesis(pool_table, alpha, Hypothesis(null, alternative), (0, 1))

    def compare(
        self,
        at: object = None,
        *,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
        **keywords: Any,
    ) -> pd.DataFrame:
        """Differences between markers, subgroups or rows of `at`, pooled as they are."""
        correction = keywords.pop("correction", None)
        bound = get_difference_bound(keywords.get("fpr"), keywords.get("tpr"), keywords.get("scale", "raw"))

        def pool_table(level: float) -> pd.DataFrame:
            tables = self._collect_two_sided("compare", level, at=at, **keywords)
            return pool_test_tables(tables, self._df, level, bound)

        table = apply_hypothesis(pool_table, alpha, Hypothesis(null, alternative), (-bound, bound))
        return add_adjusted_p_values(table, correction)

    def _get_title(self) -> str:
        return f"{self.fits[0]._get_title()}, pooled over {len(self.fits)} imputations"

    def _build_blocks(self, alpha: float) -> list[Block]:
        counts = [fit.n_cases for fit in self.fits]
        case_range = f"; they have from {min(counts):,} to {max(counts):,} cases" if np.ptp(counts) else ""
        facts = [("Imputations", f"{len(self.fits)}, combined by Rubin's rules{case_range}")]
        if placements := self._describe_mixed_placements():
            facts.append(("Placements", f"{placements}; give placement= to use one throughout"))
        facts += self._list_check_facts()
        first_facts = next(
            block for block in self.fits[0]._build_blocks(alpha) if isinstance(block, FactsBlock)
        )
        caption = f"{self._metadata.area_label}, pooled on the logit scale"
        try:
            area: Block = build_probability_block(
                build_area_table(self, None, alpha), caption, "Estimate", alpha
            )
        except RocregError as error:
            area = NoteBlock(f"No AUC is given. {error}")
        return [
            FactsBlock(facts),
            NoteBlock("In the first data set:"),
            FactsBlock([fact for fact in first_facts.items if not isinstance(fact, CheckFact)]),
            *self._build_coefficient_blocks(alpha),
            area,
        ]

    def _describe_mixed_placements(self) -> str:
        """The default placement method depends on the data, so it can differ between data sets."""
        by_model = zip(*(fit._metadata.placement_methods for fit in self.fits), strict=False)
        mixed = sorted({method for methods in by_model if len(set(methods)) > 1 for method in methods})
        return f"{' or '.join(mixed)}, as each data set's default required" if mixed else ""

    def _list_check_facts(self) -> list[Fact]:
        failed = [
            k for k, fit in enumerate(self.fits) if any(check.has_failed for check in fit._list_checks())
        ]
        if failed:
            return [("Model checks", f"failed in {len(failed)} of them; print fits[{failed[0]}] for advice")]
        return [("Model checks", "none failed")] if self._list_checks() else []

    def _build_coefficient_blocks(self, alpha: float) -> list[TableBlock]:
        return []

    def methods_text(self) -> str:
        """A methods paragraph for the pooling and the fits. It cannot say how the values were imputed."""
        sentences = [
            f"Results from {len(self.fits)} imputed data sets were combined by Rubin's (1987) rules with "
            "Barnard and Rubin's (1999) degrees of freedom: areas and rates on the logit scale, and "
            "coefficients, differences and thresholds as they are. No pooled interval was allowed to be "
            "narrower than the data sets' own were on average."
        ]
        if isinstance(self, CoefficientResult):
            sentences.append("Joint tests used the D1 statistic (Li, Raghunathan and Rubin 1991).")
        sentences.append("Each data set was analysed as follows, with the numbers given for the first.")
        sentences.append(self.fits[0].methods_text())
        if placements := self._describe_mixed_placements():
            sentences.append(f"Across the data sets, placements were {placements}.")
        return " ".join(sentences)
