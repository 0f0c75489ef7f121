"""The result of `roc`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

from rocreg.curves.accuracy import AreaScale, build_auc_table, build_pauc_table
from rocreg.curves.empirical.comparison import Comparison
from rocreg.curves.empirical.cutoff_accuracy import RATIO_MEASURES
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.curves.hypothesis import Alternative, Hypothesis
from rocreg.curves.multiplicity import add_adjusted_p_values
from rocreg.curves.protocol import RateRange
from rocreg.data.options import check_choice
from rocreg.errors import InputError, format_values
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.comparisons import build_comparison_table
from rocreg.models.roc.cutoff_methods import RocCutoffMethods
from rocreg.models.roc.horizon_methods import RocHorizonMethods
from rocreg.models.roc.methods_text import build_methods_sentences
from rocreg.models.roc.summary import build_summary_blocks
from rocreg.models.roc.threshold_methods import RocThresholdMethods
from rocreg.render.blocks import Block
from rocreg.results.checks import ModelCheck, build_check_table
from rocreg.results.control_report import ControlReport
from rocreg.results.diagnostic_plot import plot_diagnostics
from rocreg.results.metadata import ModelMetadata

Between = Literal["markers", "subgroups"] | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RocResult(RocThresholdMethods, RocHorizonMethods, RocCutoffMethods):
    """Empirical ROC curves. See `roc`.

    Tables have a row for each marker, in formula order, each subgroup of `by=` and each horizon. Under
    `adjust=` they describe the covariate-adjusted curves, and `pooled` is the result without adjustment.

    `null` adds a `p_value` that agrees with the interval; for `compare` it is 0 by default.
    `alternative="greater"` or `"less"` makes the test and the interval one-sided.
    """

    _collection: CurveCollection
    _heading: str | None = None  # stands for the formula in a result that no call of `roc` made

    def __post_init__(self) -> None:
        # Evaluate eagerly, so that a control model that cannot be fitted raises in `roc`.
        if self._sample.build_variance_estimator().design.is_simple and not self._collection.is_adjusted:
            return  # nothing can fail, and other measures do not need the AUC's bootstrap
        for _, curves in self._collection.batches:
            curves.compute_normalized_pauc(0, 1)

    @property
    def formula(self) -> str:
        """The formula, as typed."""
        return self._heading or super().formula

    @property
    def pooled(self) -> Self:
        """The same markers on the same rows, without adjustment."""
        return self._unadjusted if self._collection.is_adjusted else self

    @cached_property
    def _unadjusted(self) -> Self:
        collection = replace(
            self._collection, series=[series.drop_adjustment() for series in self._collection.series]
        )
        return type(self)(_sample=self._sample, _collection=collection, _heading=self.formula)

    def auc(
        self,
        at: None = None,
        *,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The area under each curve."""
        _reject_at(at)
        hypothesis = Hypothesis(null, alternative)
        return self._collection.tabulate_batches(lambda curves: build_auc_table(curves, alpha, hypothesis))

    def pauc(
        self,
        fpr: RateRange | None = None,
        at: None = None,
        *,
        tpr: RateRange | None = None,
        scale: AreaScale = "raw",
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The partial area over a range of `fpr` or `tpr`.

        `scale` is "raw", "mean" (over the range's width) or "mcclish" (0.5 for chance, 1 for perfect).
        """
        _reject_at(at)
        return self._collection.tabulate_batches(
            lambda curves: build_pauc_table(curves, fpr, tpr, scale, alpha, Hypothesis(null, alternative))
        )

    def roc(
        self,
        fpr: ArrayLike | None = None,
        at: None = None,
        *,
        tpr: ArrayLike | None = None,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The sensitivity at each `fpr`, or the false-positive rate at each `tpr`; with neither, 101 rates.

        Intervals include the uncertainty of the threshold that gives the rate.
        """
        _reject_at(at)
        return self._collection.tabulate_points(fpr, tpr, alpha, Hypothesis(null, alternative))

    def curve(self, markers: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Every operating point of each curve: `fpr`, `tpr` and, without adjustment, the `threshold`."""

        def tabulate_points(series: MarkerSeries) -> pd.DataFrame:
            fpr, tpr = series.build_curve().vertices
            if series.adjusted:
                return pd.DataFrame({"fpr": fpr, "tpr": tpr}).drop_duplicates(ignore_index=True)
            marker, thresholds = series.marker, np.r_[np.inf, series.pooled.values]
            columns = {"threshold": marker.sign * thresholds, "fpr": fpr, "tpr": tpr}
            return pd.DataFrame(columns | marker.build_level_column(thresholds))

        return self._collection.tabulate_series(tabulate_points, markers)

    def compare(
        self,
        *,
        fpr: float | RateRange | None = None,
        tpr: float | RateRange | None = None,
        scale: AreaScale = "raw",
        cutoff: object = None,
        measure: Literal["auc", "sensitivity", "specificity", "concordance"] | None = None,
        between: Between = None,
        reference: object = None,
        correction: Literal["holm", "bonferroni", "fdr"] | None = None,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Differences between each pair, the first minus the second, or between each and a `reference`.

        They are in the AUC; with one `fpr`, in the sensitivity there; with a range, in the partial area.
        With `cutoff`, a dict by marker, they are in the sensitivity and the specificity, or in the one
        `measure`. Binary tests need no cut-off; if all markers are binary, all three measures are given.
        With a `Surv()` status, `measure="concordance"` compares Uno's concordance.

        Markers are paired on their common rows. `between="subgroups"`, the default for a single marker,
        compares the subgroups of `by=`. `correction` adds `p_adjusted`, over all the table's rows.
        """
        comparison, hypothesis = (
            self._build_comparison(between, fpr, tpr, scale),
            Hypothesis(null, alternative),
        )
        table = build_comparison_table(
            self._collection, comparison, cutoff, measure, reference, alpha, hypothesis
        )
        return add_adjusted_p_values(table, correction)

    def joint_test(
        self,
        *,
        fpr: float | RateRange | None = None,
        tpr: float | RateRange | None = None,
        between: Between = None,
    ) -> pd.DataFrame:
        """Test that all the markers (on their common rows), or all the subgroups, are equally accurate."""
        comparison = self._build_comparison(between, fpr, tpr, "raw")
        return self._collection.tabulate_families(comparison.is_paired, comparison.build_joint_test_table)

    def _build_comparison(
        self, between: Between, fpr: float | RateRange | None, tpr: float | RateRange | None, scale: str
    ) -> Comparison:
        collection = self._collection
        if between is None:
            between = "markers" if len(collection.labels) > 1 else "subgroups"
        check_choice("between", between, ("markers", "subgroups"))
        if len(collection.group_families(between == "markers")[0]) < 2:
            raise InputError(
                "There is nothing to compare. Give roc() two or more markers, or subgroups with by=."
            )
        return Comparison(between == "markers", collection.uses_wald, fpr, tpr, scale)

    @property
    def placements(self) -> pd.Series | pd.DataFrame:
        """Each case's placement value, on the data's own index; with several markers, a column for each."""
        columns = [
            self._sample.build_indexed_series(values, self._sample.design.cases, str(label))
            for label, values in self._collection.compute_placement_values().items()
        ]
        if len(columns) == 1:
            return columns[0].rename("placement")
        return pd.DataFrame({column.name: column.to_numpy() for column in columns}, columns[0].index)

    def checks(self) -> pd.DataFrame:
        """Tests of each control model for curvature, interaction and changing spread."""
        return self._collection.tabulate_series(
            lambda series: build_check_table(self._reports[series].checks)
        )

    def plot_diagnostics(
        self,
        covariates: list[str] | None = None,
        *,
        marker: str | None = None,
        subgroup: object = None,
        horizon: float | None = None,
    ) -> Figure:
        """Draw the controls' residuals and placements against each covariate, and curves within its groups.

        Under a good control model the quartiles (orange) run flat along the black lines. A fit with several
        curves needs the `marker`, the `subgroup` or the `horizon`.
        """
        collection, reports = self._collection, self._reports
        candidates = [collection.series[index] for index in collection.find_series_indices(marker)]
        selected = [
            series
            for series in candidates
            if subgroup in (None, series.subgroup) and horizon in (None, series.horizon)
        ]
        if len(selected) != 1:
            labels = format_values(map(collection.format_label, collection.series))
            raise InputError(f"Choose one curve with marker=, subgroup= or horizon=, from {labels}.")
        return plot_diagnostics(reports[selected[0]], None, covariates)

    @property
    def _reports(self) -> dict[MarkerSeries, ControlReport]:
        if not self._collection.is_adjusted:
            raise InputError("Only a fit with adjust= has a control model.")
        return self._collection.reports

    @property
    def _metadata(self) -> ModelMetadata:
        collection = self._collection
        controls = [series.control for series in collection.series if series.control]
        return ModelMetadata(
            "roc",
            variant="covariate-adjusted" if controls else "unadjusted",
            threshold_covariates=list(controls[0][1].variables) if controls else [],
            placement_methods=tuple(model.method for model, _ in controls),
            marker_column="marker",
            ratio_measures=RATIO_MEASURES,
            directions={series.marker.label: series.marker.direction for series in collection.series},
            missing_counts=collection.missing_counts,
        )

    def _list_checks(self) -> list[ModelCheck]:
        return [check for report in self._collection.reports.values() for check in report.checks]

    def _get_title(self) -> str:
        title = "Covariate-adjusted ROC analysis" if self._collection.is_adjusted else "ROC analysis"
        return f"{title}: {self.formula}"

    def _build_blocks(self, alpha: float) -> list[Block]:
        return build_summary_blocks(self._collection, self.pooled._collection, alpha)

    def methods_text(self) -> str:
        """A methods paragraph for this fit: estimator, ties, variance, exclusions and software."""
        return " ".join(build_methods_sentences(self._collection))


def _reject_at(at: object) -> None:
    if at is not None:
        raise InputError(
            "roc() gives one curve for all covariate values. For curves at= given ones, use rocglm(); "
            "for subgroups, by=."
        )
