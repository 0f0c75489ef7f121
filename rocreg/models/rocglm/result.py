"""The result of `rocglm`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from rocreg.curves.control_thresholds import ControlThresholdEstimator
from rocreg.curves.parametric.curve import ParametricCurves
from rocreg.curves.thresholds import ThresholdRequest, add_original_units, build_threshold_table
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker import Marker
from rocreg.data.marker_model import MARKER_FACTOR
from rocreg.data.marker_stack import build_profile_table
from rocreg.errors import InputError
from rocreg.formula import Encoder, Table
from rocreg.inference import EstimateWithCovariance
from rocreg.models.rocglm import summary
from rocreg.models.rocglm.curve_set import RocGlmCurveSet
from rocreg.models.rocglm.data import CurveSpecification
from rocreg.models.rocglm.fitted import FittedCurves
from rocreg.models.rocglm.likelihood import FittedBinormal
from rocreg.models.rocglm.operating_points import compute_operating_points
from rocreg.numerics.arrays import Floats, Ints
from rocreg.render.blocks import Block
from rocreg.results.accuracy import CovariateCurveMethods
from rocreg.results.auc_plot import plot_auc
from rocreg.results.checks import ModelCheck
from rocreg.results.coefficients import CoefficientResult
from rocreg.results.cutoff_marks import CutoffMark, list_cutoffs, locate_model_cutoffs
from rocreg.results.metadata import ModelMetadata
from rocreg.results.plot_style import Colors, Labels
from rocreg.results.regression_methods import RegressionMethods
from rocreg.results.regression_report import RegressionReport
from rocreg.results.roc_plot import select_plotted_profiles


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RocGlmResult(RegressionMethods, CovariateCurveMethods, CoefficientResult):
    """A fitted ROC regression. See `rocglm`."""

    _report: RegressionReport
    _specification: CurveSpecification
    _fitted: FittedCurves
    _covariates: Encoder
    _slopes: Encoder

    @property
    def _coefficients(self) -> EstimateWithCovariance:
        return self._fitted.coefficients

    @property
    def llf(self) -> float:
        """Under `method="ml"`, the maximised log-likelihood; with weights, a pseudo-log-likelihood."""
        if not isinstance(self._fitted, FittedBinormal):
            raise InputError("method='glm' has no likelihood. Use method='ml', or test terms with anova().")
        return self._fitted.log_likelihood

    @cached_property
    def _curve_checks(self) -> list[ModelCheck]:
        has_own_slopes = MARKER_FACTOR in self._slopes.terms.variables
        return self._fitted.check_fit() + ([] if has_own_slopes else self._fitted.check_common_slope())

    def _list_checks(self) -> list[ModelCheck]:
        return self._report.checks + self._curve_checks

    @property
    def _variables(self) -> list[str]:
        return self._report.order_variables(self._covariates.terms.variables + self._slopes.terms.variables)

    @property
    def _threshold_space(self) -> CovariateSpace:
        return self._report.space

    def _select_marker(self, at: object) -> Marker:
        report = self._report
        if not report.has_several_markers:
            return report.markers[0]
        indices = report.find_marker_indices(report.space.resolve_profiles(at, [MARKER_FACTOR])[0])
        if np.ptp(indices):
            example = {MARKER_FACTOR: report.labels[0]}
            raise InputError(f"Markers have their own units, so choose one in at=, as in at={example}.")
        return report.markers[indices[0]]

    def _build_curve_set(self, rows: pd.DataFrame, table: Table, marker_index: int = 0) -> RocGlmCurveSet:
        """Return the curves at `rows`, also given as `table`, with the thresholds of one marker."""
        fitted, specification, marker = (
            self._fitted,
            self._specification,
            self._fitted.data.markers[marker_index],
        )
        parameters = fitted.parameters
        jacobian = fitted.compute_curve_jacobian(
            self._covariates.build_matrix(table), self._slopes.build_matrix(table)
        )
        curves = ParametricCurves(
            jacobian @ parameters.value, specification.link, fitted.baseline, specification.fpr_range
        )
        variance_estimator = replace(fitted.variance_estimator, design=marker.sample.design)
        estimator = ControlThresholdEstimator(
            marker.marker, marker.control_sample, variance_estimator, marker.is_heavily_tied
        )
        marker_rows = fitted.data.select_marker_rows(marker_index)
        return RocGlmCurveSet(
            rows, curves, parameters, jacobian, table, marker.control_model, estimator, fitted, marker_rows
        )

    def _build_curves(self, at: object) -> RocGlmCurveSet:
        return self._build_curve_set(*self._report.space.resolve_profiles(at, self._variables))

    def _iterate_marker_curves(self, at: object) -> Iterator[tuple[Ints, RocGlmCurveSet, Marker]]:
        """Yield the indices of each marker's rows in `at`, their curves for thresholds, and the marker."""
        rows, table = self._report.space.resolve_profiles(at, self._report.space.variables)
        for index, indices in self._report.group_by_marker(rows).items():
            selected = rows.iloc[indices].reset_index(drop=True)
            covariates = table if len(indices) == len(rows) else build_profile_table(selected)
            yield indices, self._build_curve_set(selected, covariates, index), self._report.markers[index]

    def _build_threshold_table(self, at: object, request: ThresholdRequest) -> pd.DataFrame:
        return _merge_rows(
            (indices.repeat(len(request.rates)), build_threshold_table(curves, request, marker))
            for indices, curves, marker in self._iterate_marker_curves(at)
        )

    def _add_original_units(self, table: pd.DataFrame) -> pd.DataFrame:
        return _merge_rows(
            (indices, add_original_units(table.iloc[indices], self._report.markers[index]))
            for index, indices in self._report.group_by_marker(table).items()
        )

    def _locate_cutoffs(self, at: object, cutoffs: object) -> list[list[CutoffMark]]:
        groups, marks = list(self._iterate_marker_curves(at)), dict[int, list[CutoffMark]]()
        labels = [marker.label for _, _, marker in groups]
        for indices, curves, marker in groups:
            own_cutoffs = list_cutoffs(cutoffs, marker.label, labels)
            marks |= zip(indices, locate_model_cutoffs(curves, marker, own_cutoffs), strict=True)
        return [marks[index] for index in sorted(marks)]

    def _compute_operating_points(self, rows: pd.DataFrame) -> list[tuple[Floats, Floats] | None]:
        report, fitted = self._report, self._fitted
        if not isinstance(fitted, FittedBinormal):
            return super()._compute_operating_points(rows)
        return [
            compute_operating_points(fitted.model.markers[index], report.controls[index], report.columns, row)
            for index, row in zip(
                report.find_marker_indices(rows), rows.to_dict("records") or [{}], strict=True
            )
        ]

    def _select_plotted_profiles(self) -> pd.DataFrame:
        space, names = self._report.space, self._variables
        if not self._report.has_several_markers:
            return select_plotted_profiles(space, names)
        typical = {name: space.variables[name].typical_value for name in names if name != MARKER_FACTOR}
        return select_plotted_profiles(space, [MARKER_FACTOR]).assign(**typical)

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
        """Draw the AUC against the covariate `x`, with a band, for each row of the other covariates `at`."""
        return plot_auc(self.auc, self._report.space, self._variables, x, at, ax, alpha, colors, labels)

    @property
    def _metadata(self) -> ModelMetadata:
        variables, (low, high) = self._report.space.variables, self._specification.fpr_range
        hides_baseline = self._terms and not self._specification.functions
        return ModelMetadata(
            "rocglm",
            coefficient_scale=f"{self._specification.link.name} ROC(t)",
            encoders=[self._covariates, self._slopes],
            hidden_coefficient_count=len(self._fitted.baseline) if hides_baseline else 0,
            covariates={name: variables[name] for name in self._variables},
            threshold_covariates=list(variables),
            placement_methods=tuple(control.model.method for control in self._report.controls),
            area_label="AUC" if (low, high) == (0, 1) else f"pAUC({low:g}, {high:g})",
            fpr_range=(low, high),
            missing_counts=self._report.missing_counts,
        )

    def _get_title(self) -> str:
        method = "maximum likelihood" if isinstance(self._fitted, FittedBinormal) else "ROC-GLM"
        return f"ROC regression ({method}): {self.formula}"

    def _build_blocks(self, alpha: float) -> list[Block]:
        return summary.build_summary_blocks(self, alpha)

    def _describe_methods(self) -> list[str]:
        return summary.build_methods_sentences(self)


def _merge_rows(parts: Iterable[tuple[Ints, pd.DataFrame]]) -> pd.DataFrame:
    """Concatenate tables, ordering their rows by the keys that accompany each."""
    keys, tables = zip(*parts, strict=True)
    return pd.concat(tables).iloc[np.concatenate(keys).argsort(kind="stable")].reset_index(drop=True)
