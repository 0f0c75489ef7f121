"""The members that the results of `rocglm` and `aucreg` share."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from rocreg.data.marker_model import MARKER_FACTOR
from rocreg.data.marker_stack import find_marker_pairs
from rocreg.data.options import check_choice
from rocreg.errors import InputError, format_values
from rocreg.numerics.arrays import Floats, Ints
from rocreg.results.accuracy import CovariateCurveMethods
from rocreg.results.checks import ModelCheck, build_check_table
from rocreg.results.control_report import ControlReport
from rocreg.results.diagnostic_plot import plot_diagnostics
from rocreg.results.regression_report import RegressionReport
from rocreg.results.roc_plot import build_plot_rates


class RegressionMethods:
    """The members of a regression on one or several markers."""

    _report: RegressionReport

    def _list_checks(self) -> list[ModelCheck]:
        return self._report.checks

    @property
    def _controls(self) -> Sequence[ControlReport]:
        if not self._report.controls:
            raise InputError(
                "method='pairs' has no control model or placement values. Use method='placement'."
            )
        return self._report.controls

    @property
    def _control(self) -> ControlReport:
        """The first marker's control model."""
        return self._controls[0]

    def _select_differences(self, differences: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """Of the `differences` between each two `rows`, keep those of markers at equal covariates, if any."""
        if self._report.has_several_markers and (is_matched := find_marker_pairs(rows)).any():
            return differences[is_matched].reset_index(drop=True)
        return differences

    @property
    def placements(self) -> pd.Series | pd.DataFrame:
        """Each analysed case's placement value, on the data's own index; with several markers, a column each.

        Ties count one half.
        """
        if len(self._controls) == 1:
            return self._controls[0].build_placement_series()
        sample, columns = self._report.sample, {}
        rows = np.sort(sample.rows[sample.design.cases])
        for control in self._controls:
            columns[control.marker.label] = values = np.full(len(rows), np.nan)
            values[np.isin(rows, control.sample.rows)] = control.build_placement_series()
        return pd.DataFrame(columns, sample.index[rows])

    def checks(self) -> pd.DataFrame:
        """Tests of each control model and, in `rocglm`, of the curve's shape."""
        table = build_check_table(self._list_checks(), is_grouped=len(self._controls) > 1)
        return table.rename(columns={"group": MARKER_FACTOR})

    def plot_diagnostics(self, covariates: list[str] | None = None, *, marker: str | None = None) -> Figure:
        """Draw the controls' residuals and placements against each covariate, and curves within its groups.

        Under a good control model the quartiles (orange) run flat along the black lines. Under a good
        model of the curve, the thin fitted lines follow the empirical ones. A fit of several markers needs
        the `marker`.
        """
        labels = self._report.labels
        if marker is None and len(self._controls) > 1:
            raise InputError(f"Choose one marker with marker=, from {format_values(labels, 12)}.")
        check_choice("marker", marker := labels[0] if marker is None else marker, labels)
        control = self._controls[labels.index(marker)]
        mean_curve = (
            partial(self._compute_mean_curve, control) if isinstance(self, CovariateCurveMethods) else None
        )
        return plot_diagnostics(control, mean_curve, covariates)

    def _compute_mean_curve(self, control: ControlReport, cases: Ints) -> tuple[Floats, Floats]:
        """The weighted mean of the fitted curves of an even subsample of `cases`."""
        assert isinstance(self, CovariateCurveMethods)
        cases = cases[:: 1 + len(cases) // 200]
        columns: dict[str, object] = {
            name: each.cases[cases] for name, each in control.space.variables.items()
        }
        if self._report.has_several_markers:
            columns[MARKER_FACTOR] = control.marker.label
        curves = self._build_curves(pd.DataFrame(columns, index=cases))
        t = build_plot_rates(curves.fpr_range)
        tpr = curves.compute_tpr(t).estimates.value.reshape(len(cases), -1)
        return t, np.average(tpr, axis=0, weights=control.sample.design.total_weights[cases])
