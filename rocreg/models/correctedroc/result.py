"""The public methods of a `correctedroc` result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from rocreg.curves.accuracy import (
    AreaScale,
    build_auc_table,
    build_comparison_table,
    build_pauc_table,
    build_roc_table,
)
from rocreg.curves.hypothesis import Alternative, Hypothesis
from rocreg.curves.protocol import RateRange
from rocreg.curves.thresholds import ThresholdRequest, add_original_units, build_threshold_table
from rocreg.data.marker import Marker
from rocreg.models.correctedroc import summary, tables
from rocreg.models.correctedroc.curve_set import build_curves
from rocreg.models.correctedroc.data import GROUP_NAMES
from rocreg.models.correctedroc.fit import CorrectedFit
from rocreg.render.blocks import Block
from rocreg.results.base import Result
from rocreg.results.checks import ModelCheck, build_check_table
from rocreg.results.cutoff_marks import CutoffMark, locate_model_cutoffs
from rocreg.results.metadata import ModelMetadata
from rocreg.results.plot_style import Colors, Labels, PlotStyle
from rocreg.results.roc_plot import Band, plot_curves


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorrectedRocResult(Result):
    """A ROC curve corrected for measurement error. See `correctedroc`. Its observations are subjects.

    Each accuracy method describes the marker without error. With `replicates=m`, one number or several, it
    describes the mean of m measurements on the model's scale instead: 1 is the marker as usually measured,
    and `inf` is the corrected one.

    `null` adds a `p_value` that agrees with the interval; for `compare` it is 0 by default.
    `alternative="greater"` or `"less"` makes the test and the interval one-sided.
    """

    _fit: CorrectedFit

    @property
    def icc(self) -> pd.Series:
        """Each group's intraclass correlation: the true variance over a single measurement's variance."""
        iccs = self._fit.components.estimate_iccs().estimates.value
        return pd.Series(iccs, index=list(GROUP_NAMES), name="icc")

    @property
    def theta(self) -> float:
        """The root of the two error variances over the two true ones; infinite if those are not positive."""
        return self._fit.components.compute_theta()

    @property
    def uncorrected_auc(self) -> float:
        """The binormal AUC of a single measurement."""
        return float(self._fit.components.estimate_auc(np.ones(1)).estimates.value[0])

    @property
    def anova_table(self) -> pd.DataFrame:
        """Each group's sums of squares between subjects (SSTR) and within them (SSE), and their mean squares.

        Without replicates, there is only the variation between subjects. The column `scale` is
        "transformed", or "marker" for the marker's units.
        """
        return tables.build_anova_table(self._fit)

    @property
    def transformation(self) -> pd.DataFrame:
        """Each distinct measured `value`, in increasing order, and its `score` on the model's scale."""
        return tables.build_transformation_table(self._fit)

    def components(self, alpha: float = 0.05) -> pd.DataFrame:
        """Each group's mean, true variance, error variance and ICC, and theta, with intervals.

        A variance or an ICC at or below zero is given as estimated. The column `scale` is "transformed", or
        "marker" for the marker's units.
        """
        return tables.build_component_table(self._fit, alpha)

    def checks(self) -> pd.DataFrame:
        """Each group's tests that subjects' means are normal, and that the error variance is constant."""
        return build_check_table(self._list_checks(), is_grouped=True)

    def auc(
        self,
        *,
        replicates: ArrayLike | None = None,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The corrected AUC; with `replicates=[1, 2, 4]`, the AUC to expect from averaging that many."""
        return build_auc_table(build_curves(self._fit, replicates), alpha, Hypothesis(null, alternative))

    def roc(
        self,
        fpr: ArrayLike | None = None,
        *,
        tpr: ArrayLike | None = None,
        replicates: ArrayLike | None = None,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The sensitivity at each `fpr`, the false-positive rate at each `tpr`, or else the whole curve."""
        return build_roc_table(
            build_curves(self._fit, replicates), fpr, tpr, alpha, Hypothesis(null, alternative)
        )

    def pauc(
        self,
        fpr: RateRange | None = None,
        *,
        tpr: RateRange | None = None,
        replicates: ArrayLike | None = None,
        scale: AreaScale = "raw",
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The partial area over a range of `fpr` or `tpr`, on the "raw", "mean" or "mcclish" `scale`."""
        return build_pauc_table(
            build_curves(self._fit, replicates), fpr, tpr, scale, alpha, Hypothesis(null, alternative)
        )

    def threshold(
        self,
        fpr: ArrayLike | None = None,
        *,
        tpr: ArrayLike | None = None,
        best: str | None = None,
        cost_ratio: float | None = None,
        prevalence: float | None = None,
        replicates: ArrayLike | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The cut-off for each `fpr` or `tpr`, or the `best` one as in `roc`, in the marker's units.

        By default it applies to true values. For one to apply to real measurements, give `replicates=`, and
        average them on the scale of `transformation`.
        """
        request = ThresholdRequest.from_keywords(fpr, tpr, best, alpha, cost_ratio, prevalence)
        return build_threshold_table(build_curves(self._fit, replicates), request, self._marker)

    @property
    def _marker(self) -> Marker:
        data = self._fit.measurements
        direction = "higher" if data.sign > 0 else "lower"
        return Marker(data.marker.label, direction, data.anova.values, transform=data.marker_transform)

    def _add_original_units(self, table: pd.DataFrame) -> pd.DataFrame:
        return add_original_units(table, self._marker)

    def _locate_cutoffs(self, at: object, cutoffs: object) -> list[list[CutoffMark]]:
        """Return the marks for `cutoffs` on the corrected curve; `at` is ignored."""
        return locate_model_cutoffs(build_curves(self._fit, None), self._marker, cutoffs)

    def compare(
        self,
        *,
        replicates: ArrayLike = (np.inf, 1),
        fpr: float | RateRange | None = None,
        tpr: float | RateRange | None = None,
        scale: AreaScale = "raw",
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The differences between each pair of `replicates`, the first minus the second.

        They are in the AUC; with one `fpr`, in the sensitivity there; with a range, in the partial area.
        """
        curves = build_curves(self._fit, replicates)
        return build_comparison_table(
            curves, curves.labels, fpr, tpr, scale, alpha, Hypothesis(null, alternative)
        )

    def plot(
        self,
        *,
        replicates: ArrayLike = (np.inf, 1),
        ax: Axes | None = None,
        band: Band = "auto",
        label: str = "",
        colors: Colors = None,
        labels: Labels = None,
        cutoffs: object = None,
        fpr_range: RateRange | None = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw the corrected curve and a single measurement's. The other keywords are as in `roc`'s plot."""
        curves, style = (
            build_curves(self._fit, replicates),
            PlotStyle.from_keywords(colors, labels, fpr_range),
        )
        marks, seed = locate_model_cutoffs(curves, self._marker, cutoffs), self._sample.options.seed
        return plot_curves(curves, curves.labels, ax, band, label, alpha, seed, style, marks)

    @property
    def _metadata(self) -> ModelMetadata:
        return ModelMetadata("correctedroc", area_label="Corrected AUC")

    def _list_checks(self) -> list[ModelCheck]:
        return self._fit.checks

    def _get_title(self) -> str:
        return f"ROC curve corrected for measurement error: {self.formula}"

    def _build_blocks(self, alpha: float) -> list[Block]:
        return summary.build_summary_blocks(self._fit, alpha)

    def _describe_methods(self) -> list[str]:
        return summary.build_methods_sentences(self._fit)
