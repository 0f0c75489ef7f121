"""The methods of the result of `roc` that span the follow-up of a `Surv()` status."""

from collections.abc import Sequence

import pandas as pd
lazy from matplotlib.axes import Axes

from rocreg.curves.accuracy import build_auc_table
from rocreg.curves.empirical.concordance_comparison import build_concordance_interval
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.curves.hypothesis import Alternative, Hypothesis
from rocreg.curves.tables import build_estimate_table
from rocreg.data.options import check_alpha
from rocreg.errors import InputError
from rocreg.models.roc.collection import CurveCollection
from rocreg.render import plots
from rocreg.results.auc_plot import draw_auc_lines
from rocreg.results.covariate_plot import INTERVAL_COLUMNS, CovariateGrid
from rocreg.results.plot_style import Colors, Labels, PlotStyle


class RocHorizonMethods:
    _collection: CurveCollection

    def estimate_concordance(
        self, alpha: float = 0.05, *, null: float | None = None, alternative: Alternative = "two-sided"
    ) -> pd.DataFrame:
        """Uno's concordance up to each horizon: how often the marker ranks the earlier of two events higher.

        It needs a `Surv()` status. `compare(measure="concordance")` gives differences.
        """
        check_alpha(alpha)
        collection, hypothesis = self._collection, Hypothesis(null, alternative)

        def build_table(series: MarkerSeries) -> pd.DataFrame:
            interval = build_concordance_interval(series, collection.uses_wald)
            return build_estimate_table(pd.DataFrame(index=range(1)), interval, alpha, hypothesis)

        return collection.tabulate_series(build_table)

    def plot_auc(
        self,
        markers: str | Sequence[str] | None = None,
        *,
        ax: Axes | None = None,
        colors: Colors = None,
        labels: Labels = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw the AUC of some or all `markers` against the horizons of a `Surv()` status, with a band.

        The band is pointwise. For a smooth line, fit many horizons, as in ``horizon=range(1, 11)``.
        """
        check_alpha(alpha)
        collection, horizons = self._collection, self._collection.horizons
        if not horizons:
            raise InputError(
                "plot_auc() draws the AUC against the horizons of a Surv() status. For the AUC against a "
                "covariate, use rocglm() or aucreg()."
            )
        indices = collection.find_series_indices(markers)
        names = [
            collection.format_label(collection.series[index], False) for index in indices[:: len(horizons)]
        ]
        plots.check_curve_count(len(names), f"Choose some, as in plot_auc({collection.labels[:1]}).")
        aucs = collection.tabulate_batches(lambda curves: build_auc_table(curves, alpha)).iloc[indices]
        weighting = collection.sample.weighting
        assert weighting is not None
        grid = CovariateGrid(
            f"Horizon ({weighting.time_label})", horizons, len(horizons) > 1, pd.DataFrame(), None
        )
        return draw_auc_lines(
            ax, grid, names, aucs[INTERVAL_COLUMNS].to_numpy(), PlotStyle(colors, labels), alpha
        )
