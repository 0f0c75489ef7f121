"""The covariate values of `at=` and `at_control=`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rocreg.curves.tables import append_columns
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker_model import MarkerModelData
from rocreg.errors import InputError
from rocreg.formula import Table
from rocreg.models.inducedroc.data import InducedDesign, TypedEncoder


@dataclass(frozen=True)
class ProfileTables:
    """The columns that identify each curve, and each group's covariate values."""

    rows: pd.DataFrame
    cases: Table
    controls: Table


@dataclass(frozen=True)
class ProfileResolver:
    space: CovariateSpace  # the cases' covariates, and those that only the controls' model has
    control_space: CovariateSpace
    case_variables: tuple[str, ...]

    @classmethod
    def from_design(cls, call: MarkerModelData, design: InducedDesign[TypedEncoder]) -> Self:
        case_variables = design.cases.terms.variables
        shared = [name for name in case_variables if name in design.controls.terms.variables]
        cases = CovariateSpace.from_sample(call.table, call.sample, design.cases.encoders, shared).variables
        controls = CovariateSpace.from_sample(
            call.table, call.sample, design.controls.encoders, group="controls"
        )
        control_only = {name: variable for name, variable in controls.variables.items() if name not in cases}
        return cls(CovariateSpace(cases | control_only), controls, case_variables)

    def list_required_variables(self, at_control: object) -> list[str]:
        """Return the covariates that `at` must hold."""
        return list(self.space.variables if at_control is None else self.case_variables)

    def resolve_profiles(self, at: object = None, at_control: object = None) -> ProfileTables:
        """Pair the rows of `at` and `at_control`; a single row of either is broadcast."""
        space = self.space if at_control is None else self.space.drop_control_ranges()
        rows, cases = space.resolve_profiles(at, self.list_required_variables(at_control))
        if at_control is None:
            return ProfileTables(rows, cases, cases)
        control_rows, controls = self.control_space.resolve_profiles(
            at_control, self.control_space.variables, "at_control="
        )
        size = max(len(rows), len(control_rows))
        if {len(rows), len(control_rows)} - {1, size}:
            raise InputError(
                f"at= has {len(rows):,} rows and at_control= has {len(control_rows):,}. Give them equal "
                "numbers of rows, or give one of them a single row."
            )
        rows, control_rows = (
            frame.iloc[np.arange(size) % len(frame)].reset_index(drop=True) for frame in (rows, control_rows)
        )
        flags = [frame.pop("extrapolated") for frame in (rows, control_rows) if "extrapolated" in frame]
        columns: dict[str, object] = {
            f"control_{name}": values.to_numpy() for name, values in control_rows.items()
        }
        if flags:
            columns["extrapolated"] = np.any(flags, axis=0)
        return ProfileTables(append_columns(rows, columns) if columns else rows, cases, controls)
