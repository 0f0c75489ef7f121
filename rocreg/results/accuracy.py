"""The accuracy methods that a result derives from its `CurveSet`."""

import pandas as pd
from numpy.typing import ArrayLike

from rocreg.curves.accuracy import (
    AreaScale,
    build_auc_table,
    build_comparison_table,
    build_pauc_table,
    build_roc_table,
)
from rocreg.curves.hypothesis import Alternative, Hypothesis
from rocreg.curves.protocol import RateRange
from rocreg.curves.tables import format_row_labels
from rocreg.results.threshold_methods import CovariateThresholdMethods


class CovariateCurveMethods(CovariateThresholdMethods):
    """The accuracy methods of a model whose curve depends on covariates.

    In each, `at` is a DataFrame or a dict of columns of covariate values, and gives one curve per row.
    Without it, curves are for the cases' quartiles and levels. `alpha` sets the intervals' level.
    `null` adds a `p_value` that agrees with the interval; for `compare` it is 0 by default.
    `alternative="greater"` or `"less"` makes the test and the interval one-sided.
    """

    def auc(
        self,
        at: object = None,
        *,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The area under the ROC curve at each row of covariate values `at`."""
        return build_auc_table(self._build_curves(at), alpha, Hypothesis(null, alternative))

    def roc(
        self,
        fpr: ArrayLike | None = None,
        at: object = None,
        *,
        tpr: ArrayLike | None = None,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The sensitivity at each `fpr`, the false-positive rate at each `tpr`, or else whole curves."""
        return build_roc_table(self._build_curves(at), fpr, tpr, alpha, Hypothesis(null, alternative))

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
    ) -> pd.DataFrame:
        """The partial area over a range of `fpr` or `tpr`.

        `scale` is "raw", "mean" (over the range's width) or "mcclish" (0.5 for chance, 1 for perfect).
        """
        return build_pauc_table(self._build_curves(at), fpr, tpr, scale, alpha, Hypothesis(null, alternative))

    def compare(
        self,
        at: object = None,
        *,
        fpr: float | RateRange | None = None,
        tpr: float | RateRange | None = None,
        scale: AreaScale = "raw",
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Differences between each pair of rows of `at`, the first minus the second.

        They are in the AUC; with one `fpr`, in the sensitivity there; with a range, in the partial area.
        In a model of several markers, rows that differ only in the marker are compared, if there are any.
        """
        curves = self._build_curves(at)
        labels, hypothesis = format_row_labels(curves.rows), Hypothesis(null, alternative)
        differences = build_comparison_table(curves, labels, fpr, tpr, scale, alpha, hypothesis)
        return self._select_differences(differences, curves.rows)

    def _select_differences(self, differences: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the `differences` to report, given one for each pair of `rows`."""
        return differences
