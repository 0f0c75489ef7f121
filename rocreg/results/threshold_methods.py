"""The thresholds and plots that a result derives from its `CurveSet`."""

from functools import partial
from typing import cast

import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from rocreg.curves.protocol import CurveSet, RateRange
from rocreg.curves.thresholds import (
    ModelThresholdSource,
    ThresholdRequest,
    add_original_units,
    build_threshold_table,
)
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker import Marker
from rocreg.data.sample import AnalysisSample
from rocreg.numerics.arrays import Floats
from rocreg.results.cutoff_marks import CutoffMark, locate_model_cutoffs
from rocreg.results.plot_style import Colors, Labels, PlotStyle
from rocreg.results.roc_plot import Band, add_typical_values, format_curve_names, plot_curves
from rocreg.results.threshold_plot import DEFAULT_THRESHOLD_FPR, PlottedModel, plot_threshold


class CovariateThresholdMethods:
    """The thresholds and plots of a model whose curve depends on covariates."""

    _sample: AnalysisSample
    _marker: Marker

    def _build_curves(self, at: object) -> CurveSet:
        """Return one curve per row of `at`. This is the only method that a model must define."""
        raise NotImplementedError

    def _build_threshold_curves(self, at: object) -> CurveSet:
        """Return the curves for `threshold`, which may depend on more covariates."""
        return self._build_curves(at)

    def _select_marker(self, at: object) -> Marker:
        """Return the marker whose thresholds are plotted at the covariate values `at`."""
        return self._marker

    def _build_threshold_table(self, at: object, request: ThresholdRequest) -> pd.DataFrame:
        return build_threshold_table(self._build_threshold_curves(at), request, self._marker)

    def _add_original_units(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the `original_` columns to a `table` with the rows of this result's `threshold()`."""
        return add_original_units(table, self._marker)

    def _locate_cutoffs(self, at: object, cutoffs: object) -> list[list[CutoffMark]]:
        """Return the marks for `cutoffs` on the curve at each row of `at`."""
        curves = cast(ModelThresholdSource, self._build_threshold_curves(at))
        return locate_model_cutoffs(curves, self._marker, cutoffs)

    def _compute_operating_points(self, rows: pd.DataFrame) -> list[tuple[Floats, Floats] | None]:
        """Return the observed fpr and tpr to draw with the curve of each of `rows`."""
        return [None] * len(rows)

    def _select_plotted_profiles(self) -> object:
        """Return the `at` of the default plot."""
        return None

    @property
    def _threshold_space(self) -> CovariateSpace:
        """The covariates on which thresholds depend."""
        return self._control.space  # type: ignore[attr-defined]

    def threshold(
        self,
        fpr: ArrayLike | None = None,
        at: object = None,
        *,
        tpr: ArrayLike | None = None,
        best: str | None = None,
        cost_ratio: float | None = None,
        prevalence: float | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The covariate-specific cut-off for each `fpr` or `tpr`, or the `best` one.

        `best` is "youden", "closest" (to the corner) or "cost", which takes `cost_ratio`, the cost of a false
        negative over that of a false positive, and `prevalence`. The cut-off is in the marker's units, and a
        subject at or beyond it is positive; for a marker such as `log(psa)`, the `original_` columns are in
        those of `psa`. `at` needs the control model's covariates too. The rates are the fitted model's.
        """
        request = ThresholdRequest.from_keywords(fpr, tpr, best, alpha, cost_ratio, prevalence)
        return self._build_threshold_table(at, request)

    def plot(
        self,
        at: object = None,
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
        """Draw the curve at each row of covariate values `at`; by default, those of the summary.

        `band` is "pointwise", "simultaneous" or None; by default one or two curves get pointwise bands.
        `colors` and `labels` are lists, or dicts by the curves' names. `cutoffs` marks values of the marker,
        "youden" or "closest". `fpr_range` limits the horizontal axis. `label` starts each legend entry, to
        distinguish several fits on one `ax`.
        """
        style, marks = PlotStyle.from_keywords(colors, labels, fpr_range), None
        if at is None:
            at = self._select_plotted_profiles()
            if cutoffs is not None and isinstance(at, pd.DataFrame):
                at = add_typical_values(at, self._threshold_space)
        curves, seed = self._build_curves(at), self._sample.options.seed
        if cutoffs is not None:
            marks = self._locate_cutoffs(at, cutoffs)
        names, points = format_curve_names(curves.rows), self._compute_operating_points(curves.rows)
        return plot_curves(curves, names, ax, band, label, alpha, seed, style, marks, points)

    def plot_threshold(
        self,
        x: str | None = None,
        at: object = None,
        *,
        fpr: ArrayLike | None = None,
        tpr: ArrayLike | None = None,
        best: str | None = None,
        cost_ratio: float | None = None,
        prevalence: float | None = None,
        ax: Axes | None = None,
        colors: Colors = None,
        labels: Labels = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw the cut-off against the covariate `x`, with a band, per row of the other covariates `at`.

        The cut-off is chosen as in `threshold()`, by default for `fpr=0.1`.
        """
        if fpr is None and tpr is None and best is None:
            fpr = DEFAULT_THRESHOLD_FPR
        request = ThresholdRequest.from_keywords(fpr, tpr, best, alpha, cost_ratio, prevalence)
        model = PlottedModel("", self._threshold_space, partial(self._build_threshold_table, request=request))
        return plot_threshold([model], request, self._select_marker(at), x, at, ax, PlotStyle(colors, labels))
