"""Tests of a control model for curvature, interaction and changing spread."""

from collections.abc import Iterable, Sequence

from rocreg.data.covariates import Covariate
from rocreg.data.sample import AnalysisSample
from rocreg.inference import JointTest, VarianceEstimator
from rocreg.numerics.arrays import Floats
from rocreg.numerics.lazy_matrix import Matrix, stack_columns
from rocreg.placement.control_model import ControlModel
from rocreg.placement.default_terms import (
    ROWS_PER_COEFFICIENT,
    SCALE_SPLINE_DF,
    Term,
    TermBuilder,
    compute_spline_df,
)
from rocreg.placement.methods import PLACEMENT_METHODS, ControlSample, fit_control_model
from rocreg.placement.trend import estimate_placement_trend, residualize_columns

_MAX_TESTED_COLUMNS = 60


def check_control_model(
    control: ControlModel, sample: AnalysisSample, marker: Floats
) -> dict[str, JointTest]:
    """Test the regression of `marker` (n,) in the controls of `sample`. Other methods have no tests."""
    if not control.placement_method.is_regression or not control.covariates:
        return {}
    return check_regression(control.build_control_sample(marker, sample), control.covariates, sample)


def check_regression(
    controls: ControlSample, covariates: Sequence[Covariate], sample: AnalysisSample
) -> dict[str, JointTest]:
    """Test the regression of `controls`, the controls of `sample`, for further terms in `covariates`.

    Each check tests the first of some ever larger sets of terms that the model does not contain. It is
    omitted if that set has too many columns for the sample.
    """
    design = sample.design
    weights, profile = design.total_weights[design.controls], controls.profile
    builder = TermBuilder(covariates, design.counts, design.controls)
    limit = min(
        _MAX_TESTED_COLUMNS, sample.control_count / ROWS_PER_COEFFICIENT, design.degrees_of_freedom - 1
    )

    def find_directions(fitted: Matrix, terms: list[Term]) -> Matrix | None:
        """Return what `terms` add to the columns `fitted`, or None if it exceeds `limit` columns."""
        if builder.count_columns(terms) >= fitted.shape[1] + limit:
            return None
        extra = builder.build_matrix(terms, design.controls, slice(1, None))
        directions = residualize_columns(fitted, extra, weights)
        return directions if directions.shape[1] <= limit else None

    def find_new_directions(fitted: Matrix, alternatives: Iterable[list[Term]]) -> Matrix | None:
        for terms in alternatives:
            if (directions := find_directions(fitted, terms)) is None or directions.shape[1]:
                return directions
        return None

    df, location = max(compute_spline_df(sample.control_count), SCALE_SPLINE_DF), profile.lazy_location
    curvature = find_directions(location, builder.list_main_effects(df))
    if curvature is not None and curvature.shape[1]:
        location = stack_columns(location, curvature)  # so that curvature is not mistaken for an interaction
    elif curvature is not None:
        curvature = find_new_directions(location, [builder.list_main_effects(df + 2)])
    interaction = find_new_directions(location, map(builder.list_interactions, (1, df, df + 1)))
    directions = {"curvature": curvature, "interaction": interaction}
    if PLACEMENT_METHODS[controls.method].has_scale_model:
        alternatives = (
            builder.list_scale_terms(1),
            builder.list_scale_terms(df) + builder.list_interactions(1),
        )
        directions["spread"] = find_new_directions(profile.lazy_scale, alternatives)
    placements = fit_control_model(controls, weights).compute_placement_values(controls.marker, profile)

    def test_trend(columns: Matrix, is_spread: bool) -> JointTest:
        trend = estimate_placement_trend(placements, columns, weights, is_spread, design.case_row_count)
        return VarianceEstimator(design).estimate_variance(lambda _: trend).run_wald_test()

    return {
        name: test_trend(columns, name == "spread")
        for name, columns in directions.items()
        if columns is not None
    }
