"""The plots of a pooled result."""

from collections.abc import Callable
from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes

from rocreg.curves.protocol import RateRange
from rocreg.data.covariate_space import CovariateSpace
from rocreg.errors import InputError
from rocreg.render import plots
from rocreg.reporting.metadata import build_area_table, format_curve_labels
from rocreg.reporting.pool.tables import (
    get_identifier_columns,
)
from rocreg.results.auc_plot import draw_auc_lines, plot_auc
from rocreg.results.base import Result
from rocreg.results.covariate_plot import INTERVAL_COLUMNS, CovariateGrid
from rocreg.results.cutoff_marks import CutoffMark, average_marks
from rocreg.results.metadata import ModelMetadata
from rocreg.results.plot_style import Colors, Labels, PlotStyle
from rocreg.results.roc_plot import (
    Band,
    PlottedCurve,
    build_plot_rates,
    draw_roc_plot,
    resolve_band,
    select_plotted_profiles,
)


class PooledPlotMethods(Result):
    fits: tuple[Any, ...]
    auc: Callable[..., pd.DataFrame]
    roc: Callable[..., pd.DataFrame]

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
        """Draw the pooled curves. The keywords are the fits', but bands are only pointwise."""
        metadata, style = self._metadata, PlotStyle.from_keywords(colors, labels, fpr_range)
        if not metadata.has_curve:
            raise InputError(f"{metadata.function}() results have no curve. Use plot_auc().")
        if at is None and metadata.covariates:
            at = select_plotted_profiles(CovariateSpace(metadata.covariates), list(metadata.covariates))
        areas, area = build_area_table(self, at, alpha), metadata.area_label
        plots.check_curve_count(len(areas), "Use roc() for them all.")
        if (band := resolve_band(band, len(areas))) == "simultaneous":
            raise InputError("Pooled curves have no simultaneous band. Use band='pointwise'.")
        if cutoffs is not None and metadata.has_fitted_score:
            raise InputError("Each data set has a score of its own, so cutoffs= cannot be marked.")
        marks: list[list[CutoffMark]] = [[]] * len(areas)
        if cutoffs is not None:
            marks = average_marks([fit._locate_cutoffs(at, cutoffs) for fit in self.fits])
        t, columns = (
            build_plot_rates(style.clip_range(metadata.fpr_range)),
            ["estimate", "conf_low", "conf_high"],
        )
        curves = self.roc(t, at, alpha=alpha)[columns].to_numpy().reshape(len(areas), len(t), 3)
        names = format_curve_labels(get_identifier_columns(areas), metadata.marker_column)
        if metadata.curve_label:
            names = [metadata.curve_label]
        plotted = [
            PlottedCurve(name, limits, t, curve[:, 0], band and (curve[:, 1], curve[:, 2]), marks=curve_marks)
            for name, limits, curve, curve_marks in zip(
                names, areas[columns].to_numpy(), curves, marks, strict=True
            )
        ]
        return draw_roc_plot(plotted, ax, metadata.fpr_range, label, alpha, area_label=area, style=style)

    def plot_auc(
        self,
        x: str | None = None,
        at: object = None,
        *,
        ax: Axes | None = None,
        colors: Colors = None,
        labels: Labels = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw the AUC against the covariate `x`, with a band, for each row of the other covariates `at`.

        For `roc` fits with a `Surv()` status, draw it against the horizon.
        """
        covariates, weighting = self._metadata.covariates, self._sample.weighting
        if weighting and weighting.horizon and not covariates and x is None:
            table = self.auc(at, alpha=alpha)
            if "horizon" in table:
                return _plot_horizons(
                    table, self._metadata, weighting.time_label, ax, PlotStyle(colors, labels), alpha
                )
        return plot_auc(
            self.auc, CovariateSpace(covariates), list(covariates), x, at, ax, alpha, colors, labels
        )


def _plot_horizons(
    aucs: pd.DataFrame,
    metadata: ModelMetadata,
    time_label: str,
    ax: Axes | None,
    style: PlotStyle,
    alpha: float,
) -> Axes:
    """Draw the table `aucs`, whose rows are ordered by curve and then by horizon."""
    horizons, rows = aucs.horizon.unique().tolist(), get_identifier_columns(aucs).drop(columns="horizon")
    names = format_curve_labels(rows[:: len(horizons)], metadata.marker_column)
    plots.check_curve_count(len(names), "Use auc() for them all.")
    grid = CovariateGrid(f"Horizon ({time_label})", horizons, len(horizons) > 1, pd.DataFrame(), None)
    return draw_auc_lines(ax, grid, names, aucs[INTERVAL_COLUMNS].to_numpy(), style, alpha)
