"""The thresholds and plots of the result of `roc`."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from rocreg.curves.empirical.curve_set import EmpiricalCurveSet
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.curves.protocol import RateRange
from rocreg.curves.thresholds import ThresholdRequest, add_original_units, build_threshold_table
from rocreg.errors import InputError, format_value
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.plots import locate_series_cutoff, plot_markers, require_unadjusted
from rocreg.results.cutoff_marks import CutoffMark, list_cutoffs
from rocreg.results.plot_style import Colors, Labels, PlotStyle
from rocreg.results.roc_plot import Band
from rocreg.results.threshold_plot import DEFAULT_THRESHOLD_FPR, PlottedModel, plot_threshold


class RocThresholdMethods:
    _collection: CurveCollection

    def threshold(
        self,
        fpr: ArrayLike | None = None,
        at: object = None,
        *,
        tpr: ArrayLike | None = None,
        best: str | None = None,
        cost_ratio: float | None = None,
        prevalence: float | str | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The cut-off for each `fpr` or `tpr`, or the `best` one, with the accuracy there.

        `best` is "youden", "closest" (to the corner) or "cost", which takes `cost_ratio`, the cost of a false
        negative over that of a false positive, and `prevalence`, a number or "sample". The sensitivity and
        specificity of a best cut-off are corrected for optimism by the bootstrap, and have intervals; the
        uncorrected ones are in the `apparent_` columns.

        The cut-off is in the marker's units, and a subject at or beyond it is positive; for a marker such as
        `log(psa)`, the `original_` columns are in those of `psa`. Under `adjust=` there is one for each row
        of covariate values `at`, and the sensitivity is that of all cases, each at its own cut-off; `rocglm`
        gives it by covariates.
        """
        if at is not None:
            self._require_adjustment()
        build_request = partial(_build_request, fpr, tpr, best, alpha, cost_ratio, prevalence)
        table = self._collection.tabulate_series(
            lambda series: _build_table(series, build_request(series), at)
        )
        return table.assign(sensitivity_in="all cases") if self._collection.is_adjusted else table

    def plot(
        self,
        markers: str | Sequence[str] | None = None,
        *,
        ax: Axes | None = None,
        band: Band = "auto",
        label: str = "",
        colors: Colors = None,
        labels: Labels = None,
        cutoffs: object = None,
        fpr_range: RateRange | None = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw the curves of some or all `markers`.

        `band` is "pointwise", "simultaneous" or None; by default one or two curves get pointwise bands.
        `colors` and `labels` are lists, or dicts by marker or by curve name. `cutoffs` marks values of the
        marker (a dict by marker, for several), "youden" or "closest". `fpr_range` limits the horizontal axis.
        `label` starts each legend entry, to distinguish several fits on one `ax`.
        """
        indices = self._collection.find_series_indices(markers)
        style = PlotStyle.from_keywords(colors, labels, fpr_range)
        return plot_markers(self._collection, indices, ax, band, label, alpha, style, cutoffs)

    def plot_threshold(
        self,
        x: str | None = None,
        at: object = None,
        *,
        marker: str | None = None,
        fpr: ArrayLike | None = None,
        tpr: ArrayLike | None = None,
        best: str | None = None,
        cost_ratio: float | None = None,
        prevalence: float | str | None = None,
        ax: Axes | None = None,
        colors: Colors = None,
        labels: Labels = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Under `adjust=`, draw the cut-off against the covariate `x`, with a band.

        There is a line for each row of the other covariates `at`. The cut-off is chosen as in `threshold()`,
        by default for `fpr=0.1`. A fit with several markers needs `marker`.
        """
        self._require_adjustment()
        collection = self._collection
        selected = [collection.series[index] for index in collection.find_series_indices(marker)]
        label = selected[0].marker.label
        if any(other.marker.label != label for other in selected):
            raise InputError(f"Markers have their own units. Choose one, as in marker={format_value(label)}.")
        if fpr is None and tpr is None and best is None:
            fpr = DEFAULT_THRESHOLD_FPR
        models = []
        for series in selected:
            assert series.control is not None
            request = _build_request(fpr, tpr, best, alpha, cost_ratio, prevalence, series)
            name = collection.format_label(series).removeprefix(label).removeprefix(", ")
            models.append(PlottedModel(name, series.control[1], partial(_build_table, series, request)))
        return plot_threshold(models, request, selected[0].marker, x, at, ax, PlotStyle(colors, labels))

    def _require_adjustment(self) -> None:
        if not self._collection.is_adjusted:
            raise InputError(
                "Thresholds depend on covariates only with adjust=, as in roc(..., adjust='~ age')."
            )

    def _add_original_units(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the `original_` columns to a `table` with the rows of this result's `threshold()`."""
        markers = {series.marker.label: series.marker for series in self._collection.series}
        parts = table.groupby(table.columns[0], sort=False)
        return pd.concat(
            [add_original_units(part, markers[label]) for label, part in parts], ignore_index=True
        )

    def _locate_cutoffs(self, at: object, cutoffs: object) -> list[list[CutoffMark]]:
        """Return the marks for `cutoffs` on each curve; `at` is ignored."""
        collection = self._collection
        require_unadjusted(collection)
        return [
            [
                locate_series_cutoff(series, cutoff)
                for cutoff in list_cutoffs(cutoffs, series.marker.label, collection.labels)
            ]
            for series in collection.series
        ]


def _build_table(series: MarkerSeries, request: ThresholdRequest, at: object) -> pd.DataFrame:
    return build_threshold_table(EmpiricalCurveSet.from_profiles(series, at), request, series.marker)


def _build_request(
    fpr: object,
    tpr: object,
    best: object,
    alpha: float,
    cost_ratio: object,
    prevalence: object,
    series: MarkerSeries,
) -> ThresholdRequest:
    """Validate the keywords of `threshold()`. `prevalence="sample"` is the weighted one of `series`."""
    if isinstance(prevalence, str) and prevalence == "sample":
        design = series.domain.sample.design
        prevalence = float(design.total_weights[design.cases].sum() / design.total_weights.sum())
    return ThresholdRequest.from_keywords(fpr, tpr, best, alpha, cost_ratio, prevalence, is_empirical=True)
