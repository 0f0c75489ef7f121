"""The ROC-GLM's arrays, and the layout of its coefficients: baseline, covariates, then slope terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocreg.curves.parametric.baseline import Baseline, FreeBaseline, SplineBaseline
from rocreg.models.rocglm.engine.grids import AttainedGrid, Grid
from rocreg.numerics.arrays import Floats, Ints, find_distinct_rows, iterate_blocks
from rocreg.numerics.linear_algebra import ColumnScaling
from rocreg.numerics.links import Link
from rocreg.placement.methods import ControlSample, CovariateProfile
from rocreg.placement.thresholds import find_basis_rows


@dataclass(frozen=True)
class RocGlm:
    link: Link
    baseline: Baseline
    grid: Grid
    fpr_range: tuple[float, float]
    controls: ControlSample
    marker: Floats  # of the cases, as are the next three
    profile: CovariateProfile
    covariates: Floats
    slopes: Floats
    nuisance: Floats  # further additive covariates of the cases, which are zero in the reported curves
    observation_count: float  # cases
    scalings: tuple[ColumnScaling, ColumnScaling] | None = None  # of covariates and slopes, if not their own

    @cached_property
    def _additive_columns(self) -> Floats:
        return np.hstack([self.covariates, self.nuisance]) if self.nuisance.size else self.covariates

    @cached_property
    def _scalings(self) -> tuple[ColumnScaling, ColumnScaling]:
        return self.scalings or (
            ColumnScaling.from_matrix(self._additive_columns),
            ColumnScaling.from_matrix(self.slopes),
        )

    @cached_property
    def features(self) -> Floats:
        """The intercept, covariates and slope covariates, scaled, with shape (features, cases)."""
        covariates, slopes = self._scalings
        return np.vstack([covariates(self._additive_columns).T, slopes(self.slopes).T[1:]])

    @cached_property
    def feature_basis(self) -> tuple[Ints | slice, Floats]:
        """Rows that span `features`, and each feature's coefficients in them.

        Within one of several markers, the terms in the factor `marker` repeat the others.
        """
        if self.scalings is None:
            return slice(None), np.eye(len(self.features))
        # The small triangular factor has the same linear relations, and is much faster to pivot.
        return find_basis_rows(np.linalg.qr(self.features.T, mode="r").T)

    @cached_property
    def layout(self) -> tuple[Ints, Ints]:
        """Each coefficient multiplies one row of `features` by one function of t.

        The functions are the baseline's, followed by a constant where covariates need one that it lacks.
        """
        size, covariate_count = len(self.baseline), self._additive_columns.shape[1]
        constant = size if self.baseline.constant_index is None else self.baseline.constant_index
        slopes = 1 + covariate_count + np.arange(self.slopes.shape[1])
        varying = np.array(self.baseline.varying_indices, dtype=np.intp)
        feature = np.r_[
            np.zeros(size, np.intp), 1 + np.arange(covariate_count), np.tile(slopes, len(varying))
        ]
        function = np.r_[np.arange(size), np.full(covariate_count, constant), np.repeat(varying, len(slopes))]
        return feature, function

    @cached_property
    def function_count(self) -> int:
        return int(self.layout[1].max()) + 1

    @cached_property
    def pairs(self) -> Ints:
        """The index pairs of functions of t whose product is not identically zero on the grid."""
        first, second = np.triu_indices(self.function_count)
        pairs = np.column_stack([first, second])
        if isinstance(self.baseline, FreeBaseline):
            return pairs[(first == second) | (second == len(self.baseline))]
        return pairs

    @cached_property
    def covariate_pairs(self) -> list[tuple[int, Ints, Ints]]:
        """The `pairs` with covariates on both functions: the index, and each side's coefficients."""
        feature, function = self.layout
        indices = [np.flatnonzero((function == k) & (feature > 0)) for k in range(self.function_count)]
        return [
            (k, indices[a], indices[b])
            for k, (a, b) in enumerate(self.pairs)
            if len(indices[a]) and len(indices[b])
        ]

    @property
    def additive(self) -> slice:
        """The indices of the covariates' coefficients."""
        return slice(len(self.baseline), len(self.baseline) + self._additive_columns.shape[1])

    @property
    def spline_terms(self) -> Ints:
        """The indices of a spline baseline's nonlinear terms."""
        size = len(self.baseline)
        return np.arange(len(self.baseline.base) if isinstance(self.baseline, SplineBaseline) else size, size)

    @property
    def named_terms(self) -> Ints:
        """The indices of the coefficients in `params`."""
        nuisance_terms = np.arange(self.additive.stop - self.nuisance.shape[1], self.additive.stop)
        return np.delete(np.arange(len(self.layout[0])), np.r_[self.spline_terms, nuisance_terms])

    @property
    def is_monotone(self) -> bool:
        """Whether the fit constrains every case's curve to be nondecreasing."""
        return isinstance(self.baseline, SplineBaseline) and self.baseline.is_monotone

    @cached_property
    def slope_constraints(self) -> Floats:
        """Maps the scaled coefficients to the slope at each knot, for each row of slope covariates."""
        assert isinstance(self.baseline, SplineBaseline)
        feature, function = self.layout
        cases = find_distinct_rows(self.slopes.T, len(self.marker))[0]
        by_case = self.features[:, cases][feature].T[:, None]
        return (by_case * self.baseline.compute_knot_slopes()[:, function]).reshape(-1, len(feature))

    @cached_property
    def unscaling_matrix(self) -> Floats:
        """Maps the coefficients of the scaled features to those of the original columns."""
        covariates, slopes = (scaling.unscaling_matrix for scaling in self._scalings)
        size, varying = len(self.baseline), self.baseline.varying_indices
        units = [np.ones(size), covariates.diagonal()[1:], *[slopes.diagonal()[1:]] * len(varying)]
        transform = np.diag(np.concatenate(units))
        transform[:size, self.additive] = np.outer(self.baseline.unit_coefficients, covariates[0, 1:])
        if self.slopes.shape[1]:
            transform[:size, self.additive.stop :] = np.kron(np.eye(size)[:, varying], slopes[:1, 1:])
        return transform

    @cached_property
    def patterns(self) -> tuple[Ints, Ints]:
        """A case index for each combination of rates and slope covariates, and each case's pattern."""
        group = [self.grid.group] if isinstance(self.grid, AttainedGrid) else []
        return find_distinct_rows([*group, *self.slopes.T], len(self.marker))

    def evaluate_functions(self, t: Floats) -> Floats:
        """Return the functions of `layout` (functions, groups, rates) at `t` (groups, rates)."""
        values = np.ones((self.function_count, *t.shape))
        for rows in iterate_blocks(len(t), t.shape[1], 1 << 15):
            values[: len(self.baseline), rows] = self.baseline(t[rows]).transpose(2, 0, 1)
        return values

    def compute_curve_jacobian(self, covariates: Floats, slopes: Floats) -> Floats:
        """Return the Jacobian (m, baseline, p) of curves at unscaled `covariates` and `slopes` (m rows)."""
        feature, function = self.layout
        nuisance = np.zeros((len(covariates), self.nuisance.shape[1]))
        features = np.column_stack([np.ones(len(covariates)), covariates, nuisance, slopes])
        in_baseline = np.column_stack([np.eye(len(self.baseline)), self.baseline.unit_coefficients])
        return features[:, None, feature] * in_baseline[:, function]
