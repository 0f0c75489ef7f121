"""The result of `aucreg`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from rocreg.curves.hypothesis import Alternative, Hypothesis
from rocreg.curves.tables import build_difference_table, build_estimate_table, format_row_labels
from rocreg.errors import InputError
from rocreg.formula import Encoder
from rocreg.inference import EstimateWithCovariance, VarianceEstimator
from rocreg.inference.intervals import LinkScaleInterval
from rocreg.models.aucreg import summary
from rocreg.models.aucreg.accuracy import estimate_aucs
from rocreg.models.aucreg.data import PairMetadata
from rocreg.models.aucreg.engine.pair_regression import PairRegression
from rocreg.models.aucreg.estimator import PlacementRegression
from rocreg.numerics.links import IDENTITY, LOGIT
from rocreg.numerics.row_selection import RowSelection
from rocreg.render.blocks import Block
from rocreg.results.auc_plot import plot_auc
from rocreg.results.coefficients import CoefficientResult
from rocreg.results.metadata import ModelMetadata
from rocreg.results.plot_style import Colors, Labels
from rocreg.results.regression_methods import RegressionMethods
from rocreg.results.regression_report import RegressionReport


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AucRegResult(RegressionMethods, CoefficientResult):
    """A fitted AUC regression. See `aucreg`."""

    _model: PlacementRegression | PairRegression
    _estimates: EstimateWithCovariance
    _variance_estimator: VarianceEstimator
    _covariates: Encoder
    _rows: RowSelection  # those of `_model`, in the sample
    _report: RegressionReport
    _pairs: PairMetadata | None

    @property
    def _coefficients(self) -> EstimateWithCovariance:
        return self._estimates

    @property
    def _variables(self) -> list[str]:
        return self._report.order_variables(self._covariates.terms.variables)

    def _estimate_aucs(self, at: object) -> tuple[pd.DataFrame, LinkScaleInterval]:
        rows, table = self._report.space.resolve_profiles(at, self._variables)
        return rows, estimate_aucs(
            rows, self._covariates.build_matrix(table), self._estimates, self._model.link
        )

    def auc(
        self,
        at: object = None,
        *,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The AUC at each row of covariate values `at`; without it, at the cases' quartiles and levels."""
        return build_estimate_table(*self._estimate_aucs(at), alpha, Hypothesis(null, alternative))

    def compare(
        self,
        at: object = None,
        *,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The difference in AUC between each pair of rows of `at`, the first minus the second.

        If some rows differ only in the marker, only those are compared.
        """
        rows, areas = self._estimate_aucs(at)
        areas, hypothesis = replace(areas, link=self._model.link), Hypothesis(null, alternative)
        differences = build_difference_table(format_row_labels(rows), areas, alpha, hypothesis=hypothesis)
        return self._select_differences(differences, rows)

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """Under the logit link, each covariate's ratio of the odds that a case outranks a control."""
        if self._model.link is not LOGIT:
            raise InputError("Coefficients are log odds ratios under link='logit' only.")
        table = self.tidy(alpha).iloc[1 : 1 + len(self._covariates.column_names)].reset_index(drop=True)
        with np.errstate(over="ignore"):
            ratios = np.exp(table[["estimate", "conf_low", "conf_high"]])
        return pd.concat([table.term, ratios, table.p_value], axis=1)

    def plot(
        self,
        x: str | None = None,
        at: object = None,
        *,
        ax: Axes | None = None,
        colors: Colors = None,
        labels: Labels = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw the AUC against the covariate `x`, with a band, for each row of the other covariates `at`."""
        return plot_auc(self.auc, self._report.space, self._variables, x, at, ax, alpha, colors, labels)

    @property
    def _metadata(self) -> ModelMetadata:
        link = self._model.link
        return ModelMetadata(
            "aucreg",
            coefficient_scale="AUC" if link is IDENTITY else f"{link.name} AUC",
            encoders=[self._covariates],
            covariates={name: self._report.space.variables[name] for name in self._variables},
            placement_methods=tuple(control.model.method for control in self._report.controls),
            missing_counts=self._report.missing_counts,
            has_curve=False,
        )

    def _get_title(self) -> str:
        return f"AUC regression: {self.formula}"

    def _build_blocks(self, alpha: float) -> list[Block]:
        return summary.build_summary_blocks(self, alpha)

    def _describe_methods(self) -> list[str]:
        return summary.build_methods_sentences(self)
