"""What the two methods of `rocglm` take and give."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rocreg.curves.parametric.baseline import Baseline
from rocreg.data.sample import AnalysisSample
from rocreg.errors import FitError
from rocreg.inference import EstimateWithCovariance, VarianceEstimator
from rocreg.numerics.arrays import Floats
from rocreg.numerics.estimate import Statistic
from rocreg.numerics.row_selection import RowSelection, list_consecutive_slices
from rocreg.placement.control_model import ControlModel
from rocreg.placement.regression_data import ModelledMarker
from rocreg.results.checks import ModelCheck, judge_tests

SLOPE_CHECK = "common slope"


@dataclass(frozen=True)
class CurveData:
    """`rows` selects those of each of `markers` from `sample`. The two designs have their cases in turn."""

    sample: AnalysisSample
    rows: RowSelection
    markers: Sequence[ModelledMarker]
    covariates: Floats
    slopes: Floats

    @property
    def weights(self) -> Floats:
        return self.rows.gather_rows(self.sample.design.total_weights)

    @property
    def case_counts(self) -> list[int]:
        """The number of each marker's rows in the designs."""
        return [each.sample.design.case_row_count for each in self.markers]

    def select_marker_rows(self, index: int) -> RowSelection:
        """Return the rows of the marker at `index`."""
        lengths = [len(each.sample.rows) for each in self.markers]
        if self.rows.indices is None or lengths[index] == self.rows.row_count:
            return RowSelection()
        return replace(self.rows, indices=self.rows.indices[list_consecutive_slices(lengths)[index]])

    def split_cases(self, matrix: Floats) -> list[Floats]:
        """Return each marker's rows of `matrix`, which has the rows of the designs."""
        return [matrix[rows] for rows in list_consecutive_slices(self.case_counts)]


@dataclass(frozen=True)
class FittedCurves(ABC):
    """A fitted model of the curves of `data`."""

    data: CurveData
    variance_estimator: VarianceEstimator

    @property
    @abstractmethod
    def baseline(self) -> Baseline: ...

    @property
    @abstractmethod
    def coefficients(self) -> EstimateWithCovariance:
        """Those in `params`: the baseline's, the covariates', then the slope terms'."""

    @property
    @abstractmethod
    def parameters(self) -> EstimateWithCovariance:
        """All coefficients of the curve, including a spline's nonlinear terms."""

    @abstractmethod
    def build_statistic(self) -> Statistic:
        """Return `parameters` as a function of the sample's weights."""

    @abstractmethod
    def compute_curve_jacobian(self, covariates: Floats, slopes: Floats) -> Floats:
        """Return the Jacobian (m, baseline, parameters) at the m rows of `covariates` and `slopes`."""

    @abstractmethod
    def check_fit(self) -> list[ModelCheck]:
        """Test the form of the curve."""

    @abstractmethod
    def refit_data(self, data: CurveData) -> Self:
        """Fit the same model to `data`, with analytic variances."""

    def refit_control_model(self, index: int, control_model: ControlModel) -> Self:
        """Refit with `control_model` for the marker at `index`."""
        markers = list(self.data.markers)
        markers[index] = replace(markers[index], control_model=control_model)
        return self.refit_data(replace(self.data, markers=markers))

    def check_common_slope(self) -> list[ModelCheck]:
        """Test a slope for each marker, in a model of several that has none."""
        data, term_count = self.data, len(self.baseline.varying_indices)
        if len(data.markers) == 1 or not term_count:
            return []
        indicators = np.eye(len(data.markers))[:, 1:].repeat(data.case_counts, axis=0)
        slopes = np.hstack([data.slopes, indicators])
        try:
            coefficients = self.refit_data(replace(data, slopes=slopes)).coefficients
        except FitError:
            return []
        indices = np.arange(-term_count * slopes.shape[1], 0).reshape(term_count, -1)[
            :, data.slopes.shape[1] :
        ]
        return judge_tests({SLOPE_CHECK: coefficients[indices.ravel()].run_wald_test()})
