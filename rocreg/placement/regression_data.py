"""The preparation that regressions of accuracy on covariates share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from rocreg.data.covariate_design import CovariateDesign, build_covariate_design
from rocreg.data.marker import Marker
from rocreg.data.marker_model import MARKER_FACTOR, ModelData
from rocreg.data.marker_shape import MarkerShape
from rocreg.data.marker_stack import MarkerStack, name_marker_in_errors
from rocreg.data.sample import AnalysisSample
from rocreg.data.support import SupportOption
from rocreg.placement.control_model import ControlModel
from rocreg.placement.methods import ControlSample
from rocreg.placement.selection import ControlOptions, build_control_model


@dataclass(frozen=True)
class ModelledMarker:
    """A marker on the rows of its `sample`, with its control model."""

    marker: Marker
    sample: AnalysisSample
    control_model: ControlModel
    is_heavily_tied: bool = False

    @cached_property
    def control_sample(self) -> ControlSample:
        return self.control_model.build_control_sample(self.marker.values, self.sample)


@dataclass(frozen=True)
class RegressionData:
    """A call on the common support, with the design of its markers' cases, and their control models."""

    stack: MarkerStack
    covariates: CovariateDesign
    control_options: ControlOptions

    @classmethod
    def from_data(
        cls,
        data: ModelData,
        direction: str | Mapping[str, str],
        placement: str | None,
        support: SupportOption,
    ) -> Self:
        """Restrict `data` to the common support. The other parameters are the keywords of `rocglm`."""
        stack = MarkerStack.from_data(data, direction)
        options = ControlOptions.from_call(stack.calls[0], placement, support)
        if data.has_several_markers:
            options = replace(options, case_only_variables=(*data.case_only_variables, MARKER_FACTOR))
        if (sample := options.restrict_to_support(data.table, data.sample)).supports:
            stack = MarkerStack.from_data(replace(data, sample=sample), direction)
        covariates = build_covariate_design(
            data.formula.terms, stack.stacked.table, stack.stacked.sample, "cases"
        )
        return cls(stack, covariates, options)

    @cached_property
    def markers(self) -> list[ModelledMarker]:
        markers, models = [], dict[object, ControlModel]()
        # An encoder of stacked rows has other centres and levels than one marker's would.
        encoder = None if self.stack.data.has_several_markers else self.covariates.shared_encoder
        for call in self.stack.calls:
            shape = MarkerShape(call.marker.values, call.sample)
            # A control model's design depends on nothing else, so markers that agree in these share it.
            key = (
                id(call.sample),
                shape.is_heavily_tied,
                shape.is_ordinal,
                shape.is_separated,
                shape.informative_count,
            )
            if key not in models:
                with name_marker_in_errors(call.marker.label, len(self.stack.calls)):
                    models[key] = build_control_model(
                        call.table, shape, self.control_options, encoder=encoder
                    )
            markers.append(ModelledMarker(call.marker, call.sample, models[key], shape.is_heavily_tied))
        return markers
