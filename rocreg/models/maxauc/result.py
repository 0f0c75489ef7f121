"""The result of `maxauc`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Unpack

import pandas as pd
lazy from matplotlib.axes import Axes

from rocreg.curves.empirical.series import Domain
from rocreg.curves.protocol import RateRange
from rocreg.data.options import SharedKeywords, check_alpha, check_choice
from rocreg.errors import InputError, format_value, issue_warning
from rocreg.formula import Table
from rocreg.inference import EstimateWithCovariance, JointTest
from rocreg.models.maxauc import plots, risk, summary
from rocreg.models.maxauc.coefficients import CoefficientInference
from rocreg.models.maxauc.curve_methods import BASES, Basis, CombinationCurveMethods
from rocreg.models.maxauc.curves import build_curves
from rocreg.models.maxauc.fitted import FittedCombination
from rocreg.models.roc.result import RocResult
from rocreg.numerics.arrays import Floats, compute_linear_score
from rocreg.render.blocks import Block
from rocreg.results.coefficients import CoefficientResult
from rocreg.results.metadata import Anchor, ModelMetadata
from rocreg.results.plot_style import Colors, Labels, PlotStyle


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MaxAucResult(CombinationCurveMethods, CoefficientResult):
    """A fitted combination of markers. See `maxauc`.

    The `basis` column of each table says whether it is "validated" or "apparent". Apparent figures treat
    the score as if it had been fixed in advance, so they are optimistic; `evaluate` on other data is not.
    """

    _fitted: FittedCombination

    @cached_property
    def _coefficient_inference(self) -> CoefficientInference:
        return CoefficientInference(self._fitted)

    @property
    def anchor(self) -> str:
        """The marker whose coefficient is 1 or -1."""
        return self._fitted.anchor_name

    @property
    def params(self) -> pd.Series:
        """The coefficients, scaled so that the anchor's is 1 or -1."""
        return self._build_series(self._fitted.coefficients)

    @property
    def standardized(self) -> pd.Series:
        """The coefficients of the standardised markers, scaled to length one."""
        return self._build_series(self._fitted.data.panel.standardise_coefficients(self._fitted.coefficients))

    @property
    def tvalues(self) -> pd.Series:
        """The statistic of each marker before anchoring. Unlike `params / bse`, it ignores the anchor."""
        return self._build_series(self._coefficient_inference.direction.statistic)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values for each marker adding nothing. They do not depend on which is the anchor."""
        return self._build_series(self._coefficient_inference.direction.p_value)

    @property
    def _coefficients(self) -> EstimateWithCovariance:
        return self._coefficient_inference.anchored

    def _run_wald_test(self, matrix: Floats, constants: Floats) -> JointTest:
        inference = self._coefficient_inference
        return inference.direction.apply_linear_map(
            inference.convert_hypothesis(matrix, constants)
        ).run_wald_test()

    def _compute_interval(self, alpha: float) -> tuple[Floats, Floats]:
        if message := self._coefficient_inference.format_anchor_warning(alpha):
            issue_warning(message)
        return self._coefficient_inference.compute_interval(alpha)

    @property
    def separated(self) -> bool:
        """Whether the score puts every case above every control."""
        return self._fitted.is_separated

    @property
    def apparent_auc(self) -> float:
        """The AUC of the score on the rows that it was fitted to. It is optimistic; see `auc`."""
        return self._fitted.apparent_auc

    @property
    def certified(self) -> bool:
        """Whether it is proved that no linear combination has a larger apparent AUC."""
        return self._fitted.is_certified

    @property
    def upper_bound(self) -> float:
        """No linear combination of these markers has a larger apparent AUC."""
        return self._fitted.upper_bound

    @property
    def rescaled_pauc(self) -> float:
        """The apparent area in the region, over that of the rectangle from the curve's entry point.

        Without a restriction it is the apparent AUC.
        """
        return self._fitted.rescaled_pauc

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """For `method="logistic"`, the odds ratio for one unit of each marker, given the others."""
        check_alpha(alpha)
        return risk.tabulate_odds_ratios(self._coefficient_inference, alpha)

    def predict(
        self,
        new: object = None,
        *,
        type: Literal["score", "risk"] = "score",
        prevalence: float | Literal["sample"] | None = None,
    ) -> pd.Series:
        """The score of each row of `new`, missing where a marker is; without `new`, of the rows analysed.

        For `method="logistic"`, `type="risk"` gives the probability of disease. It needs `prevalence`: that
        of the population where the risks will be used, or "sample" if the data are a cohort or a survey.

        A missing-value code such as 999, far from the training values, is an error here and in `evaluate`.
        """
        check_choice("type", type, ("score", "risk"))
        if type == "score" and prevalence is not None:
            raise InputError('prevalence= applies to risks, not to scores. Give type="risk" too.')
        table = None if new is None else Table(new)
        values = self._fitted.score if table is None else self._fitted.predict_score(table)
        if type == "risk":
            values = risk.convert_to_risk(self._fitted, values, prevalence)
        if table is None:
            return self._sample.build_indexed_series(values, slice(None), type)
        return pd.Series(values, table.index, name=type)

    def evaluate(self, new: object, **shared: Unpack[SharedKeywords]) -> RocResult:
        """The `roc` result of the score on other data, adjusted as the fit was.

        The fit's shared keywords carry over, except `subset`, and except `cluster`, `weights`, `freq` and
        `survey_strata` where `new` lacks those columns; `shared` overrides any of them. A censoring or
        verification model is fitted to `new`. Under `adjust=`, strata are weighted by their cases, as in
        `roc`, whereas `apparent_auc` and `auc` weight them by their pairs.
        """
        data, table = self._fitted.data, Table(new)
        sample = data.select_new_sample(table, shared)
        score = compute_linear_score(data.encoder.build_matrix(table, sample.rows), self._fitted.coefficients)
        return build_curves(data, Domain(sample), {"score": score}, table)

    def plot(
        self,
        *,
        basis: Basis | None = None,
        markers: bool = True,
        ax: Axes | None = None,
        colors: Colors = None,
        labels: Labels = None,
        cutoffs: object = None,
        fpr_range: RateRange | None = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw the curve of the score, those of the five best `markers`, and any restricted region.

        `basis` is "validated" or "apparent". The default is "validated", unless `cutoffs` marks the score's
        cut-offs, which lie on its apparent curve. The other keywords are as in `roc`; the score's name in
        them is "Combination". To overlay two fits, give `markers=False`, `labels` and the same `ax`.
        """
        check_alpha(alpha)
        if not isinstance(markers, bool):
            raise InputError(f"markers must be True or False, not {format_value(markers)}.")
        if basis is not None:
            check_choice("basis", basis, BASES)
        style = PlotStyle.from_keywords(colors, labels, fpr_range)
        return plots.draw_curves(self._accuracy, basis, markers, ax, style, cutoffs, alpha)

    def plot_boundary(self, threshold: float | None = None, *, ax: Axes | None = None) -> Axes:
        """For two markers, draw the data and the line where the score equals `threshold`.

        The default is Youden's cut-off, or the one at `fpr_max`. A restricted region is shaded. Under
        `adjust=`, markers and `threshold` are measured from the mean of each stratum's controls.
        """
        self._require_two_markers("plot_boundary")
        return plots.draw_boundary(self._fitted, threshold, ax)

    def plot_profile(self, *, ax: Axes | None = None) -> Axes:
        """For two markers, draw the apparent AUC against the coefficient that is not anchored."""
        self._require_two_markers("plot_profile")
        return plots.draw_profile(self._fitted, ax)

    @property
    def _metadata(self) -> ModelMetadata:
        data = self._fitted.data
        return ModelMetadata(
            "maxauc",
            coefficient_scale="the score",
            encoders=[data.encoder],
            anchor=Anchor(self.anchor, data.panel.markers, self._coefficient_inference),
            area_label="Validated AUC",
            curve_label="Apparent curve",
            has_fitted_score=True,
        )

    def _get_title(self) -> str:
        method = "maximum AUC" if self._fitted.estimator.method == "auc" else "logistic regression"
        return f"Marker combination ({method}): {self.formula}"

    def _build_blocks(self, alpha: float) -> list[Block]:
        return summary.build_summary_blocks(self._coefficient_inference, self._accuracy, alpha)

    def _describe_methods(self) -> list[str]:
        return summary.build_methods_sentences(self._coefficient_inference, self._accuracy)

    def _require_two_markers(self, method: str) -> None:
        if len(self._names) != 2:
            raise InputError(
                f"{method}() is for two markers, not {len(self._names)}. Use plot() or plot_coefficients()."
            )
