"""Attach a control model to each series."""

from dataclasses import replace

from rocreg.curves.empirical import AdjustedSource
from rocreg.curves.empirical.series import MarkerSeries
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.sample import AnalysisSample
from rocreg.formula import Table
from rocreg.numerics.arrays import Floats
from rocreg.placement.control_model import ControlModel
from rocreg.placement.selection import ControlOptions, build_control_model


def adjust_series(table: Table, series: list[MarkerSeries], options: ControlOptions) -> list[MarkerSeries]:
    """Return `series` with the control models that `options` specify on the columns of `table`.

    Markers on the same rows share a model's design, unless their ties differ.
    """
    models: dict[tuple[object, ...], tuple[ControlModel, CovariateSpace]] = {}
    adjusted = []
    for member in series:
        sample, shape = member.domain.sample, member.shape
        key = (
            member.domain,
            shape.is_heavily_tied,
            shape.is_ordinal,
            shape.is_separated,
            shape.informative_count,
        )
        if key not in models:
            model = build_control_model(table, shape, options, has_curve_effects=False)
            models[key] = model, CovariateSpace.from_sample(table, sample, model.encoders, model.variables)
        source = build_adjusted_source(models[key][0], member.marker.values, sample)
        adjusted.append(replace(member, adjusted=source, control=models[key]))
    return adjusted


def build_adjusted_source(model: ControlModel, marker: Floats, sample: AnalysisSample) -> AdjustedSource:
    """Return the cases and controls of `marker` (n,) in `sample`, with the covariates of `model`."""
    cases = sample.design.cases
    return AdjustedSource(model.build_control_sample(marker, sample), marker[cases], model.profile[cases])
