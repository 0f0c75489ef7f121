"""The specification of a ROC-GLM: its link, its baseline and its grid of false-positive rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self, cast

import numpy as np
from scipy import linalg

from rocreg.curves.parametric.baseline import Baseline, FreeBaseline, ParametricBaseline
from rocreg.data.marker_stack import name_marker_in_errors
from rocreg.data.options import check_choice, check_count, read_rate_range, read_rates
from rocreg.errors import FitError, InputError, format_count, format_value, format_values
from rocreg.formula import Encoder, compile_function
from rocreg.limits import MAX_FREE_BASELINE_RATES, MAX_GRID_CELLS, MAX_GRID_RATES
from rocreg.models.rocglm.engine.grids import FixedGrid, Grid, OrdinalGrid, StratifiedGrid
from rocreg.models.rocglm.engine.model import RocGlm
from rocreg.models.rocglm.fitted import CurveData
from rocreg.numerics.arrays import Floats, Ints, find_distinct_rows
from rocreg.numerics.distribution import PROPORTION_TOLERANCE, EmpiricalDistribution
from rocreg.numerics.linear_algebra import ColumnScaling, find_collinear_columns
from rocreg.numerics.links import LINKS, Link
from rocreg.placement.methods import (
    PLACEMENT_METHODS,
    ControlSample,
    CovariateProfile,
    FittedControlModel,
    fit_control_model,
)
from rocreg.placement.methods.protocol import AttainedRates, ResidualControlModel
from rocreg.placement.regression_data import ModelledMarker
from rocreg.placement.steps import compute_detection_steps

DEFAULT_BASELINES = {
    "probit": ("1", "qnorm(t)"),
    "logit": ("1", "qlogis(t)"),
    "log": ("log(t)",),
    "cloglog": ("1", "log(-log(1 - t))"),
}
DEFAULT_RATE_COUNT = 50
_MAX_EXTRAPOLATION = 0.4
_PROBE_RATES = np.linspace(0.01, 0.99, 99)


@dataclass(frozen=True)
class _FirstStage:
    """The controls with their `weights`, and the cases' `marker` and `profile`, which determine the grid."""

    controls: ControlSample
    weights: Floats
    marker: Floats
    profile: CovariateProfile

    @classmethod
    def from_marker(cls, marker: ModelledMarker) -> Self:
        design = marker.sample.design
        values, profile = marker.marker.values[design.cases], marker.control_model.profile[design.cases]
        return cls(marker.control_sample, design.total_weights[design.controls], values, profile)

    @property
    def attained_rates(self) -> AttainedRates:
        return PLACEMENT_METHODS[self.controls.method].attained_rates

    def fit(self) -> FittedControlModel:
        return fit_control_model(self.controls, self.weights)


@dataclass(frozen=True)
class CurveSpecification:
    """The validated link, baseline and grid."""

    link: Link
    names: tuple[str, ...]  # of the baseline's functions
    functions: ParametricBaseline | None  # None for a free baseline
    grid: int | Floats | str | None
    fpr_range: tuple[float, float]
    split_ties: bool
    is_default: bool  # whether baseline= was omitted

    def build_models(self, data: CurveData) -> list[RocGlm]:
        """Return the model of each marker of `data`. They share the baseline and the columns' scaling."""
        self._check_terms(data.covariates.shape[1], data.slopes.shape[1])
        stages, grids, nuisances = list(map(_FirstStage.from_marker, data.markers)), [], []
        covariates, slopes = data.split_cases(data.covariates), data.split_cases(data.slopes)
        for marker, stage, *columns in zip(data.markers, stages, covariates, slopes, strict=True):
            with name_marker_in_errors(marker.marker.label, len(stages)):
                grid, nuisance = self._build_marker_grid(marker, stage, columns, len(stages) > 1)
            grids.append(grid)
            nuisances.append(nuisance)
        baseline: Baseline | None = self.functions
        if baseline is None:
            shared_grid = _select_informative_rates(grids[0], stages)
            grids = [shared_grid] * len(stages)
            baseline = FreeBaseline(shared_grid.t, self.link, min(data.sample.design.effective_sizes))
        nuisance, scalings = linalg.block_diag(*nuisances), None
        if len(stages) > 1:
            additive = np.hstack([data.covariates, nuisance])
            scalings = ColumnScaling.from_matrix(additive), ColumnScaling.from_matrix(data.slopes)
        return [
            RocGlm(
                self.link,
                baseline,
                grids[index],
                self.fpr_range,
                stage.controls,
                stage.marker,
                stage.profile,
                covariates[index],
                slopes[index],
                data.split_cases(nuisance)[index],
                data.markers[index].sample.case_count,
                scalings,
            )
            for index, stage in enumerate(stages)
        ]

    def _build_marker_grid(
        self, marker: ModelledMarker, stage: _FirstStage, columns: list[Floats], has_other_markers: bool
    ) -> tuple[Grid, Floats]:
        """Return the grid of `marker` and its cases' nuisance columns, given their designs `columns`."""
        grid, nuisance = (
            self._build_grid(stage, marker.is_heavily_tied, has_other_markers),
            np.empty((len(stage.marker), 0)),
        )
        if (baseline := self.functions) is None:
            return grid, nuisance
        evenly_spaced = np.linspace(*self.fpr_range, grid.rate_count + 2)[1:-1]
        self._check_baseline(baseline, grid.t if isinstance(grid, FixedGrid) else evenly_spaced)
        if (
            isinstance(grid, OrdinalGrid)
            and marker.control_model.is_default
            and baseline.constant_index is not None
        ):
            shrinkage = np.sqrt(1 - (stage.profile.location.shape[1] - 1) / stage.controls.observation_count)
            grid, design = replace(grid, shrinkage=shrinkage), marker.sample.design
            nuisance = grid.compute_control_function(
                stage.fit(), np.hstack(columns), design.total_weights[design.cases]
            )
        return grid, nuisance

    def _check_terms(self, covariate_count: int, slope_count: int) -> None:
        if covariate_count and self.functions is not None and self.functions.constant_index is None:
            raise InputError(
                f"Additive covariates need a constant in the baseline, which is {list(self.names)}. Move "
                "them to slope=, as in ('marker ~ 1', slope='~ age'), or add '1' to baseline=."
            )
        if slope_count and (self.functions is None or not self.functions.varying_indices):
            raise InputError(
                "slope= multiplies the baseline's terms in t, and this baseline has none. Omit one of them."
            )

    def _check_baseline(self, baseline: ParametricBaseline, t: Floats) -> None:
        if (rate_count := len(t)) < len(baseline):
            raise FitError(
                f"The baseline has {len(baseline)} terms, but there {'is' if rate_count == 1 else 'are'} "
                f"only {format_count(rate_count, 'false-positive rate')} to fit them at. Widen fpr_range or "
                "grid, or shorten the baseline. A yes/no marker has one sensitivity and specificity and no "
                "curve: see roc()."
            )
        with np.errstate(all="ignore"):
            values = baseline(t)
        if invalid := [self.names[k] for k in np.flatnonzero(~np.isfinite(values).all(axis=0))]:
            raise InputError(
                f"The baseline's {format_values(invalid)} is not finite for every t in the grid. Change it "
                "or fpr_range."
            )
        if collinear := find_collinear_columns(values.T @ values):
            names = format_values(self.names[k] for k in collinear)
            raise FitError(f"The baseline's terms are collinear: remove {names}.")

    def _build_grid(self, stage: _FirstStage, is_heavily_tied: bool, has_other_markers: bool) -> Grid:
        low, high = self.fpr_range
        has_marker_thresholds = stage.attained_rates in (AttainedRates.BY_STRATUM, AttainedRates.BY_PROFILE)
        if isinstance(self.grid, str) or (self.grid is None and is_heavily_tied and has_marker_thresholds):
            grid = self._build_observed_grid(stage)
            if (isinstance(grid, FixedGrid) and not has_other_markers) or self.functions is not None:
                return grid
            if self.grid is not None:
                raise InputError(
                    "A free baseline needs the same rates for every case. Give grid= a number of points."
                )
        if isinstance(self.grid, np.ndarray):
            return FixedGrid(self.grid, self.split_ties)
        count = DEFAULT_RATE_COUNT if self.grid is None else int(self.grid)
        return FixedGrid(low + (high - low) * np.arange(1, count + 1) / (count + 1), self.split_ties)

    def _build_observed_grid(self, stage: _FirstStage) -> Grid:
        cases, is_default = stage.profile, self.grid is None
        distribution = EmpiricalDistribution(stage.controls.ranking, stage.weights)
        columns: list[Floats | Ints]
        match stage.attained_rates:
            case AttainedRates.CONTINUOUS:
                raise InputError(
                    f"{format_value(stage.controls.method)} placements attain every rate, so give grid= a "
                    "number of points, or use placement='linear'."
                )
            case AttainedRates.SHARED:
                distribution, columns = cast(ResidualControlModel, stage.fit()).distribution, []
            case AttainedRates.BY_STRATUM:
                columns = [cases.stratum]
            case AttainedRates.BY_PROFILE:
                columns = [*cases.location.T, *cases.scale.T]
        by_stratum = stage.attained_rates is AttainedRates.BY_STRATUM
        representative, group = find_distinct_rows(columns, len(cases))
        is_shared = len(representative) == 1
        # A profile's rates differ from the pooled ones, so any threshold may be inside `fpr_range`.
        fpr_range = self.fpr_range if is_shared or by_stratum or is_default else (0.0, 1.0)
        max_count = DEFAULT_RATE_COUNT if is_default else MAX_GRID_RATES
        strata = cases.stratum[representative] if by_stratum else [0]
        points = [_find_operating_points(distribution, stratum, fpr_range, max_count) for stratum in strata]
        width = max(len(values) for values, _ in points)
        if not is_default and (width >= MAX_GRID_RATES or width * len(cases) > MAX_GRID_CELLS):
            raise InputError(
                f"grid='observed' gives {'over ' if width >= MAX_GRID_RATES else ''}{width:,} rates for "
                f"{format_count(len(cases), 'case')}; the limits are {MAX_GRID_RATES:,} rates and "
                f"{MAX_GRID_CELLS:,} case-rates. Give grid= a number of points: 50 lose very little."
            )
        if stage.attained_rates is AttainedRates.SHARED or (self.functions is None and is_shared):
            return FixedGrid(points[0][1], self.split_ties)
        thresholds = np.array(
            [np.pad(values, (0, width - len(values)), constant_values=-np.inf) for values, _ in points]
        )
        if by_stratum:
            return StratifiedGrid(thresholds, cases[representative], group, self.fpr_range)
        case_steps = (-thresholds[0]).searchsorted(-stage.marker)
        return OrdinalGrid(thresholds[0], cases[representative], group, self.fpr_range, case_steps)


def _find_operating_points(
    distribution: EmpiricalDistribution, stratum: int, fpr_range: tuple[float, float], max_count: int
) -> tuple[Floats, Floats]:
    """Return at most `max_count` thresholds, descending, and their rates inside `fpr_range`."""
    values, _, attained = (array[::-1] for array in distribution.list_distinct_values(stratum))
    low, high = fpr_range[0] + PROPORTION_TOLERANCE, fpr_range[1] - PROPORTION_TOLERANCE
    indices = np.flatnonzero((attained > low) & (attained < high))
    if not len(indices) and distribution.ranking.stratum_count == 1:
        raise FitError(
            "The controls attain no false-positive rate inside fpr_range, so there is no curve to fit. Widen "
            "it, or give grid= a number of points."
        )
    if len(indices) > max_count:
        indices = indices[np.arange(1, max_count + 1) * (len(indices) + 1) // (max_count + 1) - 1]
    return values[indices], attained[indices]


def _select_informative_rates(grid: Grid, stages: list[_FirstStage]) -> FixedGrid:
    """Drop the rates at which every case, or none, is detected."""
    assert isinstance(grid, FixedGrid)
    if len(grid.t) > MAX_FREE_BASELINE_RATES:
        raise InputError(
            f"A free baseline takes at most {MAX_FREE_BASELINE_RATES} rates, not {len(grid.t):,}. Give grid= "
            "a smaller number."
        )
    placements = (stage.fit().compute_placement_values(stage.marker, stage.profile) for stage in stages)
    limits = np.hstack([grid.get_placement_limits(each) for each in placements])
    steps = compute_detection_steps(limits[0], limits[1], grid.t).step
    if steps.min() == steps.max():
        raise FitError(
            "The cases are separated from the controls: at every rate in the grid, all are detected or none "
            "is."
        )
    return replace(grid, t=grid.t[steps.min() : steps.max()])


def read_curve_specification(
    link: str, baseline: Sequence[str] | str | None, grid: object, fpr_range: object, ties: str
) -> CurveSpecification:
    """Validate the arguments of `rocglm` that specify the curve."""
    check_choice("link", link, DEFAULT_BASELINES)
    check_choice("ties", ties, ("split", "above"))
    low, high = read_rate_range("fpr_range", fpr_range)
    points: int | Floats | str | None = None
    if isinstance(grid, str):
        check_choice("grid", points := grid, ("observed",))
    elif np.isscalar(grid):
        check_count("grid", grid, 1, MAX_GRID_RATES)
        assert isinstance(grid, Integral)
        points = int(grid)
    elif grid is not None:
        points = np.unique(read_rates("grid", grid))
        if points[0] < low or points[-1] > high or points[0] == 0 or points[-1] == 1:
            raise InputError(
                f"The rates in grid must lie inside fpr_range, ({low:g}, {high:g}), and be neither 0 nor 1."
            )
        # The curve is not extrapolated to an end that is far from the grid.
        first = float(points[0]) if points[0] > _MAX_EXTRAPOLATION else 0.0
        last = float(points[-1]) if points[-1] < 1 - _MAX_EXTRAPOLATION else 1.0
        if (low, high) == (0, 1) and first < last:
            low, high = first, last
    is_default, is_free = baseline is None, isinstance(baseline, str) and baseline == "free"
    texts = DEFAULT_BASELINES[link] if is_default else baseline
    names, functions = ((), None) if is_free else _read_baseline(texts, not is_default)
    return CurveSpecification(LINKS[link], names, functions, points, (low, high), ties == "split", is_default)


def _read_baseline(texts: object, is_user_specified: bool) -> tuple[tuple[str, ...], ParametricBaseline]:
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(text, str | int) for text in texts)):
        raise InputError(
            "baseline takes 'free' or a list of expressions in t, such as ['1', 'qnorm(t)'], not "
            f"{format_value(texts)}."
        )
    names = [str(text).strip() for text in texts]
    functions = [compile_function(name, "t", is_user_specified) for name in names]
    with np.errstate(all="ignore"):
        constants = [k for k, function in enumerate(functions) if np.ptp(function(_PROBE_RATES)) == 0]
    if constants and (len(constants) > 1 or functions[constants[0]](_PROBE_RATES)[0] != 1):
        raise InputError(
            f"The baseline's {format_values(names[k] for k in constants)} must be written as a single '1'."
        )
    labels = tuple("Intercept" if k in constants else name for k, name in enumerate(names))
    return labels, ParametricBaseline(tuple(functions), constants[0] if constants else None)


def list_term_names(
    specification: CurveSpecification, covariates: Encoder, slopes: Encoder
) -> tuple[tuple[str, ...], dict[str, list[int]]]:
    """Return the names of the coefficients that follow the baseline's, and each term's indices among them."""
    names, terms = list[str](), {}
    varying = specification.functions.varying_indices if specification.functions else []
    for prefix, encoder in [("", covariates), *((specification.names[k] + ":", slopes) for k in varying)]:
        for term, columns in encoder.term_columns.items():
            terms[prefix + term] = [len(names) + column for column in columns]
        names += [prefix + name for name in encoder.column_names]
    return tuple(names), terms


def list_coefficient_names(
    specification: CurveSpecification, baseline: Baseline, covariates: Encoder, slopes: Encoder
) -> tuple[tuple[str, ...], dict[str, list[int]]]:
    """Return the coefficients' names, and the indices of each term's coefficients."""
    names, (term_names, terms) = list(specification.names), list_term_names(specification, covariates, slopes)
    if isinstance(baseline, FreeBaseline):
        names = [f"Intercept[t={t:.4g}]" for t in baseline.knots]
    terms = {term: [len(names) + index for index in indices] for term, indices in terms.items()}
    names += term_names
    if len(set(names)) < len(names):
        duplicate = format_value(next(name for name in names if names.count(name) > 1))
        raise InputError(
            f"The baseline and the formula both have a term named {duplicate}. Rename the column."
        )
    return tuple(names), terms
