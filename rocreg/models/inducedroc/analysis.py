"""A fitted pair of regressions, and the curves, thresholds and binormal coefficients that it induces."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg

from rocreg.curves.parametric.binormal import BinormalModel
from rocreg.curves.protocol import CurveSet
from rocreg.data.marker import Marker
from rocreg.data.marker_model import MarkerModelData
from rocreg.data.normality import require_continuous
from rocreg.data.status import get_complete_mask
from rocreg.data.support import SupportOption, uses_common_support
from rocreg.errors import FitError, InputError, format_values
from rocreg.formula import Table
from rocreg.inference import EstimateWithCovariance, VarianceEstimator
from rocreg.inference.variance import check_influence_count
from rocreg.models.inducedroc.curve_set import (
    EmpiricalEstimator,
    InducedBinormalModel,
    InducedCurveSet,
    concatenate_estimates,
)
from rocreg.models.inducedroc.data import (
    GROUPS,
    InducedDesign,
    SampleCopy,
    TypedEncoder,
    build_default_design,
    build_typed_design,
    read_group_terms,
)
from rocreg.models.inducedroc.engine.empirical_fit import EmpiricalFit, Estimand
from rocreg.models.inducedroc.engine.measures import compute_rate
from rocreg.models.inducedroc.engine.projection import project_on_binormal
from rocreg.models.inducedroc.estimator import InducedFit, InducedModel, Profiles
from rocreg.models.inducedroc.profiles import ProfileResolver, ProfileTables
from rocreg.numerics.arrays import Floats, Ints
from rocreg.placement.control_model import ControlModel
from rocreg.placement.methods import CovariateProfile
from rocreg.placement.selection import ControlOptions, build_specified_control_model

_MAX_AVERAGED_CURVES = 200


@dataclass(frozen=True)
class InducedOptions:
    """The keywords of `inducedroc` that choose the model; `typed_keywords` names those that were given."""

    typed_keywords: tuple[str, ...] = ()
    has_normal_errors: bool = False
    uses_boxcox: bool = False
    support: SupportOption = None

    @property
    def is_default(self) -> bool:
        return not self.typed_keywords


@dataclass(frozen=True)
class InducedAnalysis:
    """`design` and `fit` have the terms as typed, and give the coefficients.

    `curve_design` and `curve_fit` give the curves. They differ from those only under the default model.
    """

    options: InducedOptions
    sample_copy: SampleCopy
    resolver: ProfileResolver
    variance_estimator: VarianceEstimator
    design: InducedDesign[TypedEncoder]
    fit: InducedFit
    parameters: EstimateWithCovariance  # of `fit`, on the scaled designs and the oriented marker
    curve_design: InducedDesign[Any]
    curve_fit: InducedFit

    @classmethod
    def from_call(cls, call: MarkerModelData, options: InducedOptions) -> Self:
        sample, marker, variance_estimator = call.sample, call.marker, call.sample.build_variance_estimator()
        require_continuous(
            marker.label, marker.values, marker.sign, sample, "Use rocglm(), which keeps the ties."
        )
        design = build_typed_design(call, options.is_default, options.uses_boxcox)
        fit = _fit_model(design.model, variance_estimator)
        curve_design = build_default_design(call, design) if options.is_default else design
        return cls(
            options,
            SampleCopy.from_call(call),
            ProfileResolver.from_design(call, design),
            variance_estimator,
            design,
            fit,
            variance_estimator.estimate_variance(fit.estimate_replicate, fit.estimate),
            curve_design,
            _fit_model(curve_design.model, variance_estimator) if options.is_default else fit,
        )

    def fit_default_model(self) -> InducedAnalysis:
        """Fit the default model to the same rows, with analytic variances."""
        options, call = InducedOptions(support=self.options.support), self.sample_copy.build_default_call()
        controls = call.sample.design.controls
        if any(
            call.table.get_missing_mask(name)[controls].any() for name in read_group_terms(call)[1].variables
        ):
            raise InputError("Some controls lack a covariate of the formula.")
        call = replace(call, sample=replace(call.sample, options=replace(call.sample.options, se="analytic")))
        return InducedAnalysis.from_call(restrict_to_support(call, options), options)

    @cached_property
    def coefficients(self) -> EstimateWithCovariance:
        """The typed coefficients in the covariates' units and the marker's direction, then any power."""
        sign, design = self.sample_copy.marker.sign, self.design
        matrices = [encoder.build_unscaling_matrix(sign) for encoder in (design.cases, design.controls)]
        return self.parameters.apply_linear_map(
            linalg.block_diag(*matrices, np.eye(1 if self.fit.boxcox else 0))
        )

    def list_coefficient_names(self) -> tuple[tuple[str, ...], dict[str, list[int]]]:
        """Return the names of `coefficients`, and the indices of each term's."""
        names: list[str] = []
        terms: dict[str, list[int]] = {}
        for prefix, encoder in (("case:", self.design.cases), ("control:", self.design.controls)):
            for term, columns in encoder.term_columns.items():
                terms[prefix + term] = [len(names) + column for column in columns]
            names += [prefix + name for name in encoder.coefficient_names]
        if len(set(names)) < len(names):
            raise InputError("The name log(sd) is taken by the standard deviation. Rename the column 'sd'.")
        return (*names, "power") if self.fit.boxcox else tuple(names), terms

    @cached_property
    def _estimator(self) -> EmpiricalEstimator:
        return EmpiricalEstimator(
            EmpiricalFit(self.curve_fit, self.variance_estimator.design.effective_sizes),
            self.variance_estimator,
        )

    def _encode_profiles(self, at: ProfileTables) -> Profiles:
        return self.curve_design.build_profiles(at.cases, at.controls)

    def _build_binormal(self, at: ProfileTables) -> BinormalModel:
        moments, jacobian = self.fit.compute_moments(self._encode_profiles(at))
        return InducedBinormalModel(at.rows, moments, jacobian, self.parameters, self.fit)

    def build_curves(self, at: ProfileTables, is_joint: bool = False) -> CurveSet:
        """Return the curves at `at`; `is_joint` if covariances between their estimates are needed."""
        if self.options.has_normal_errors:
            return self._build_binormal(at).curves
        return InducedCurveSet(at.rows, self._estimator, self._encode_profiles(at), is_joint)

    def compute_tpr(self, at: ProfileTables, fpr: Floats) -> Floats:
        """Return the sensitivities (curves, rates), without variances."""
        if self.options.has_normal_errors:
            return self._build_binormal(at).curves.curves.compute_tpr(fpr[None])[0]
        groups = self._estimator.fit.build_distributions(self._encode_profiles(at))
        return compute_rate(fpr[:, None], True, *groups).value.T

    def compute_mean_tpr(self, cases: Ints, fpr: Floats) -> Floats:
        """Return the weighted mean sensitivity at `fpr` (r,) of the curves at the rows `cases`."""
        cases = cases[:: 1 + len(cases) // _MAX_AVERAGED_CURVES]
        table = self.sample_copy.build_table(cases)
        tpr = self.compute_tpr(ProfileTables(pd.DataFrame(index=cases), table, table), fpr)
        return np.average(tpr, axis=0, weights=self.variance_estimator.design.total_weights[cases])

    def build_control_model(self) -> tuple[ControlModel, Marker]:
        """Return the controls' regression as a control model, and the marker on its scale."""
        terms = self.design.controls.terms
        table, marker = self.sample_copy.build_table(), self.sample_copy.marker
        if not get_complete_mask(table, terms.variables).all():
            raise InputError(
                "Placement values need every case to have the controls' covariates "
                f"({format_values(terms.variables)})."
            )
        method = "normal" if self.options.has_normal_errors else "linear"
        model = build_specified_control_model(
            table, self.sample_copy.sample, method, terms.location, terms.scale
        )
        if self.options.is_default:
            profile = CovariateProfile.from_arrays(
                table.row_count, *self.curve_design.controls.build_matrices(table)
            )
            model = replace(model, method="scores", profile=profile)
        elif self.fit.boxcox:
            marker = replace(marker, label=f"Box-Cox {marker.label}", values=self.fit.transformed_marker)
        return model, marker

    def estimate_binormal_parameters(self, at: ProfileTables) -> EstimateWithCovariance:
        """Return `a`, then `b`, of each curve."""
        if not self.options.is_default:
            curves = self._build_binormal(at).curves
            return curves.propagate_covariance(curves.curves.coefficients, np.eye(2))
        profiles = self._encode_profiles(at)
        measure = partial(project_on_binormal, np.ones((1, 1)), np.ones(1))
        check_influence_count(2 * len(profiles), len(self.fit.weights), "estimates")
        estimands = (
            Estimand(measure, profiles.select_rows(slice(row, row + 1))) for row in range(len(profiles))
        )
        return concatenate_estimates(
            self._estimator.estimate_jointly(estimand)[::-1] for estimand in estimands
        )

    @property
    def has_curve_coefficients(self) -> bool:
        has_scale_terms = self.design.cases.has_scale_terms or self.design.controls.has_scale_terms
        return self.options.is_default or (self.options.has_normal_errors and not has_scale_terms)

    def estimate_curve_coefficients(self, typical: ProfileTables) -> tuple[list[str], EstimateWithCovariance]:
        """Return the names and the estimates of the curves' probit ROC-GLM in the typed terms.

        The groups' columns of one name are merged if they are equal at the `typical` covariate values.
        """
        if not self.has_curve_coefficients:
            raise InputError(
                "With scale= or errors='empirical' the induced curve is not linear in the covariates on the "
                "probit scale. Use binormal(at=...) or auc(at=...), or leave out those keywords."
            )
        return self._projection if self.options.is_default else self._derive_curve_coefficients(typical.cases)

    @cached_property
    def _projection(self) -> tuple[list[str], EstimateWithCovariance]:
        """The ROC-GLM fitted to the curves at all the cases' covariate values."""
        cases, encoder = self.variance_estimator.design.cases, self.design.cases
        controls = self.curve_design.controls.build_matrices(self.sample_copy.build_table(cases))
        measure = partial(project_on_binormal, self.design.model.cases.location, self.fit.weights[cases])
        estimates = self._estimator.estimate_jointly(
            Estimand(measure, Profiles(self.curve_design.model.cases, controls))
        )
        unscaling = linalg.block_diag(1, encoder.scalings[0].unscaling_matrix)
        unscaling[[0, 1]] = unscaling[[1, 0]]
        names = ["Intercept", "qnorm(t)", *encoder.encoders[0].column_names]
        return names, estimates.apply_linear_map(unscaling)

    def _derive_curve_coefficients(self, table: Table) -> tuple[list[str], EstimateWithCovariance]:
        """Divide the difference between the groups' coefficients, and the controls' SD, by the cases' SD."""
        cases, controls = self.design.cases.encoders[0], self.design.controls.encoders[0]
        sign, values = self.sample_copy.marker.sign, self.coefficients.value
        case_columns = dict(zip(cases.column_names, cases.build_matrix(table).T, strict=True))
        # Columns of one name differ if their knots or centres were learnt on different rows.
        control_names = [
            name if np.allclose(case_columns.get(name, column), column) else f"control:{name}"
            for name, column in zip(controls.column_names, controls.build_matrix(table).T, strict=True)
        ]
        names = list(dict.fromkeys(["Intercept", "qnorm(t)", *cases.column_names, *control_names]))
        case_sd_index = len(cases.column_names) + 1
        control_sd_index = case_sd_index + len(control_names) + 2
        jacobian = np.zeros((len(names), len(values)))
        for start, factor, columns in (
            (0, sign, cases.column_names),
            (case_sd_index + 1, -sign, control_names),
        ):
            rows = [names.index(name) for name in ("Intercept", *columns)]
            jacobian[rows, start + np.arange(len(rows))] = factor * np.exp(-values[case_sd_index])
        curve = jacobian @ values
        curve[1] = jacobian[1, control_sd_index] = np.exp(values[control_sd_index] - values[case_sd_index])
        jacobian[:, case_sd_index] = -curve
        return names, self.coefficients.apply_delta_method(curve, jacobian)


def restrict_to_support(call: MarkerModelData, options: InducedOptions) -> MarkerModelData:
    """Return `call` without the cases outside the controls' range of a covariate that both groups have."""
    if not uses_common_support(options.support, options.is_default):
        return call
    cases, controls = read_group_terms(call)
    unshared = set(cases.variables) ^ set(controls.variables)
    control_options = ControlOptions([controls.location], support="common", case_only_variables=unshared)
    return control_options.restrict_call_to_support(call)


def _fit_model(model: InducedModel, variance_estimator: VarianceEstimator) -> InducedFit:
    fit = model.fit(variance_estimator.design.total_weights)
    for group in GROUPS:
        if getattr(fit, group).fits_some_rows_exactly():
            raise FitError(
                f"At some level of a covariate, all the {group} have the same value of the marker, "
                "so that effect can have no standard error. Merge the rare level with another."
            )
    return fit
