"""The public methods of an `inducedroc` fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from rocreg.curves.accuracy import AreaScale
from rocreg.curves.hypothesis import Alternative
from rocreg.curves.protocol import CurveSet, RateRange
from rocreg.curves.tables import build_estimate_table, cross_join
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker import Marker
from rocreg.inference import EstimateWithCovariance
from rocreg.inference.intervals import TInterval
from rocreg.models.inducedroc.analysis import InducedAnalysis
from rocreg.models.inducedroc.checks import InducedChecks
from rocreg.models.inducedroc.summary import InducedSummary, build_coefficient_table
from rocreg.numerics.arrays import Floats, Ints
from rocreg.render.blocks import Block
from rocreg.results.accuracy import CovariateCurveMethods
from rocreg.results.checks import ModelCheck, build_check_table
from rocreg.results.coefficients import CoefficientResult
from rocreg.results.control_report import ControlReport, PlacementMethods
from rocreg.results.diagnostic_plot import plot_diagnostics
from rocreg.results.metadata import ModelMetadata
from rocreg.results.plot_style import Colors, Labels
from rocreg.results.roc_plot import Band, build_plot_rates, select_plotted_profiles


class _CurveRequest(NamedTuple):
    at: object
    at_control: object
    is_joint: bool = False  # whether covariances between the estimates are needed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InducedRocResult(CovariateCurveMethods, PlacementMethods, CoefficientResult):
    """Regressions of a marker in cases and in controls, and the curves that they induce. See `inducedroc`.

    In each accuracy method, `at_control` gives the controls other covariate values than the cases' `at`.
    It has one row for each row of `at`, or either has a single row, which goes with all of the other's.
    """

    _induced: InducedAnalysis
    _checks: InducedChecks

    @property
    def _coefficients(self) -> EstimateWithCovariance:
        return self._induced.coefficients

    @property
    def _space(self) -> CovariateSpace:
        return self._induced.resolver.space

    @property
    def _summary(self) -> InducedSummary:
        return InducedSummary(self._induced, self._checks)

    @property
    def _marker(self) -> Marker:  # type: ignore[override]
        return self._induced.sample_copy.marker

    def _build_curves(self, at: object) -> CurveSet:
        request = at if isinstance(at, _CurveRequest) else _CurveRequest(at, None)
        profiles = self._induced.resolver.resolve_profiles(request.at, request.at_control)
        return self._induced.build_curves(profiles, request.is_joint)

    def auc(
        self,
        at: object = None,
        *,
        at_control: object = None,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The area under the ROC curve at each row of covariate values `at`."""
        return super().auc(_CurveRequest(at, at_control), null=null, alternative=alternative, alpha=alpha)

    def roc(
        self,
        fpr: ArrayLike | None = None,
        at: object = None,
        *,
        tpr: ArrayLike | None = None,
        at_control: object = None,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The sensitivity at each `fpr`, the false-positive rate at each `tpr`, or else whole curves."""
        return super().roc(
            fpr, _CurveRequest(at, at_control), tpr=tpr, null=null, alternative=alternative, alpha=alpha
        )

    def pauc(
        self,
        fpr: RateRange | None = None,
        at: object = None,
        *,
        tpr: RateRange | None = None,
        at_control: object = None,
        scale: AreaScale = "raw",
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The partial area over a range of `fpr` or `tpr`, on the "raw", "mean" or "mcclish" `scale`."""
        return super().pauc(
            fpr,
            _CurveRequest(at, at_control),
            tpr=tpr,
            scale=scale,
            null=null,
            alternative=alternative,
            alpha=alpha,
        )

    def compare(
        self,
        at: object = None,
        *,
        at_control: object = None,
        fpr: float | RateRange | None = None,
        tpr: float | RateRange | None = None,
        scale: AreaScale = "raw",
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Differences between each pair of curves, the first minus the second.

        They are in the AUC; with one `fpr`, in the sensitivity there; with a range, in the partial area.
        """
        return super().compare(
            _CurveRequest(at, at_control, is_joint=True),
            fpr=fpr,
            tpr=tpr,
            scale=scale,
            null=null,
            alternative=alternative,
            alpha=alpha,
        )

    def plot(
        self,
        at: object = None,
        *,
        at_control: object = None,
        ax: Axes | None = None,
        band: Band = "auto",
        label: str = "",
        colors: Colors = None,
        labels: Labels = None,
        cutoffs: object = None,
        fpr_range: RateRange | None = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw the covariate-specific curves. The keywords after `at_control` are as in `rocglm`'s plot."""
        if at is None:
            at = select_plotted_profiles(
                self._space, self._induced.resolver.list_required_variables(at_control)
            )
        return super().plot(
            _CurveRequest(at, at_control, band == "simultaneous"),
            ax=ax,
            band=band,
            label=label,
            colors=colors,
            labels=labels,
            cutoffs=cutoffs,
            fpr_range=fpr_range,
            alpha=alpha,
        )

    def threshold(
        self,
        fpr: ArrayLike | None = None,
        at: object = None,
        *,
        tpr: ArrayLike | None = None,
        best: str | None = None,
        cost_ratio: float | None = None,
        prevalence: float | None = None,
        at_control: object = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The covariate-specific cut-off for each `fpr` or `tpr`, or the `best` one as in `rocglm`.

        It is in the marker's own units under every model, and a subject at or beyond it is positive.
        """
        request = _CurveRequest(at, at_control)
        return super().threshold(
            fpr, request, tpr=tpr, best=best, cost_ratio=cost_ratio, prevalence=prevalence, alpha=alpha
        )

    @property
    def _threshold_space(self) -> CovariateSpace:
        return self._space

    def binormal(self, at: object = None, *, at_control: object = None, alpha: float = 0.05) -> pd.DataFrame:
        """Each curve's `a` and `b` in ROC(t) = pnorm(a + b qnorm(t)).

        By default they give the closest binormal curve. For a typed model, `a` is the difference in means
        over the cases' SD, and `b` the controls' SD over the cases'.
        """
        profiles = self._induced.resolver.resolve_profiles(at, at_control)
        rows = cross_join(profiles.rows, "parameter", np.array(["a", "b"]))
        return build_estimate_table(
            rows, TInterval(self._induced.estimate_binormal_parameters(profiles)), alpha
        )

    def curve_coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """The induced curves' coefficients as a probit ROC-GLM, as `rocglm(...).tidy()` gives them.

        By default it is the closest such model to the cases' curves. With `errors="normal"` it is exact: a
        covariate's coefficient is its effect in cases less that in controls, over the cases' SD.
        """
        at = self._induced.resolver.resolve_profiles()
        return build_coefficient_table(*self._induced.estimate_curve_coefficients(at), alpha)

    def checks(self) -> pd.DataFrame:
        """Tests of each group's regression for curvature, interaction, changing spread and normal errors."""
        return build_check_table(self._list_checks(), is_grouped=True)

    def plot_diagnostics(self, covariates: list[str] | None = None) -> Figure:
        """Draw the controls' residuals and placements against each covariate, and curves within its groups.

        Under a good model the quartiles (orange) run flat along the black lines, and the thin fitted curves
        follow the empirical ones.
        """
        return plot_diagnostics(self._control, self._compute_mean_curve, covariates)

    def _compute_mean_curve(self, cases: Ints) -> tuple[Floats, Floats]:
        fpr = build_plot_rates((0, 1))
        return fpr, self._induced.compute_mean_tpr(cases, fpr)

    @cached_property
    def _control(self) -> ControlReport:  # type: ignore[override]
        """The controls' regression as a control model, which gives the cases' placement values."""
        model, marker = self._induced.build_control_model()
        return ControlReport(model, self._sample, marker, self._space)

    @property
    def _metadata(self) -> ModelMetadata:
        analysis = self._induced
        return ModelMetadata(
            "inducedroc",
            coefficient_scale=self._summary.coefficient_scale,
            encoders=[*analysis.design.cases.encoders, *analysis.design.controls.encoders],
            has_fixed_coefficient_scale=not analysis.fit.boxcox,
            curve_coefficient_scale="probit ROC(t)" if analysis.has_curve_coefficients else "",
            covariates=self._space.variables,
            threshold_covariates=list(self._space.variables),
        )

    def _list_checks(self) -> list[ModelCheck]:
        return self._checks.results

    def _get_title(self) -> str:
        return f"Induced ROC curves: {self.formula}"

    def _build_blocks(self, alpha: float) -> list[Block]:
        return self._summary.build_blocks(alpha)

    def _describe_methods(self) -> list[str]:
        return self._summary.list_method_sentences()
