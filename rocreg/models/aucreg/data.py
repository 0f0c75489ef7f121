"""The models of `aucreg`: which cases and controls are paired, and which differences are adjusted for."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from rocreg.data.covariate_design import CovariateDesign
from rocreg.data.covariates import Covariate, is_categorical
from rocreg.data.marker_model import MARKER_FACTOR, ModelData
from rocreg.data.marker_stack import MarkerStack
from rocreg.errors import InputError, format_value, format_values
from rocreg.formula import Encoder, Expression
from rocreg.limits import MAX_PAIRS, MAX_RESAMPLED_PAIRS
from rocreg.models.aucreg.engine.pair_regression import PairRegression
from rocreg.models.aucreg.engine.pairing import Caliper, Pairing
from rocreg.models.aucreg.estimator import PlacedMarker, PlacementRegression
from rocreg.numerics.arrays import Floats
from rocreg.numerics.links import Link
from rocreg.placement.control_model import ControlModel, Strata
from rocreg.placement.methods import STRATIFIED, CovariateProfile
from rocreg.placement.reference_groups import check_reference_groups
from rocreg.placement.regression_data import ModelledMarker


@dataclass(frozen=True)
class PairMetadata:
    """How pairs were formed, for the summary."""

    matched: tuple[str, ...]
    calipers: dict[str, float]
    pair_count: int
    unpaired_count: int  # cases
    names: tuple[str, ...]  # of the differences' coefficients


def read_calipers(caliper: object) -> dict[str, float]:
    """Validate the `caliper` keyword, and return the width for each column."""
    if caliper is None:
        return {}
    if not isinstance(caliper, Mapping) or not all(
        isinstance(name, str) and isinstance(width, Real) and float(width) >= 0
        for name, width in caliper.items()
    ):
        raise InputError(
            f"caliper takes the largest difference allowed in each column, as in {{'age': 2}}, not "
            f"{format_value(caliper)}."
        )
    return {name: float(width) for name, width in caliper.items()}


def place_marker(marker: ModelledMarker) -> PlacedMarker:
    """Return the arrays of `marker` for a `PlacementRegression`."""
    cases = marker.sample.design.cases
    return PlacedMarker(
        marker.control_sample, marker.marker.values[cases], marker.control_model.profile[cases]
    )


def _stack_marker_values(stack: MarkerStack) -> Floats:
    """Return the marker on the rows of `stack.stacked`. Several are ranked, to give them one scale."""
    if len(stack.calls) == 1:
        return stack.calls[0].marker.values
    groups = []
    for call in stack.calls:
        levels, ranks = np.unique(call.marker.values, return_inverse=True)
        groups.append(np.split(ranks / len(levels), [call.sample.design.case_row_count]))
    return np.concatenate([values for group in zip(*groups, strict=True) for values in group])


def build_pair_regression(
    stack: MarkerStack, link: Link, covariates: CovariateDesign, calipers: dict[str, float]
) -> tuple[PairRegression | PlacementRegression, PairMetadata]:
    """Return the regression on `covariates` over the pairs within strata and `calipers`, and its metadata.

    Several markers are strata of the rows of `stack.stacked`.
    """
    call, marker = stack.stacked, _stack_marker_values(stack)
    table, sample, encoder = call.table, call.sample, covariates.shared_encoder
    matrix = encoder.build_matrix(table, sample.rows)
    cases, controls, counts = sample.design.cases, sample.design.controls, sample.design.counts
    matched = [factor for factor in encoder.terms.factors if _is_matched(factor, encoder, call)]
    labels = tuple(factor.label for factor in matched)
    if call.has_several_markers and MARKER_FACTOR not in labels:
        raise InputError(f"method='pairs' matches on {MARKER_FACTOR}, so add it to the formula as a term.")
    strata, stratum = Strata.from_factors(encoder, labels, table, sample)
    strata.require_controls(strata.keys_with_cases, "Merge levels, or exclude those cases.")
    check_reference_groups(stratum, strata.format_stratum, sample, has_effect=False)
    for factor in matched:
        covariate = Covariate(factor, encoder.evaluate_factor(factor.label, table, sample.rows), True)
        check_reference_groups(covariate.level_codes, covariate.format_level, sample, has_effect=True)
    limits, exactly_matched = [], set()
    for name, width in calipers.items():
        table.require_no_missing_codes(name)
        values = table.read_floats(name, "caliper=")[sample.rows]
        # A difference of exactly `width` is inside the caliper, regardless of rounding.
        limits.append(
            Caliper(values[cases], values[controls], width * (1 + 1e-12) + 1e-14 * np.abs(values).max())
        )
        if limits[-1].width < _find_min_spacing(values):
            exactly_matched.add(name)
    columns = [
        column
        for term, term_columns in zip(encoder.terms.terms, encoder.term_columns.values(), strict=True)
        if any(factor not in matched and not exactly_matched.issuperset(factor.variables) for factor in term)
        for column in term_columns
        if matrix[cases, column].any()
    ]
    if constant := [encoder.column_names[k] for k in columns if np.ptp(matrix[controls, k]) == 0]:
        raise InputError(
            f"{format_values(constant)} is the same in every control, so the effect of its difference is not "
            "identified. If only cases have a covariate, set it to missing for the controls."
        )
    model: PairRegression | PlacementRegression
    if columns or calipers:
        pairing = Pairing.from_arrays(marker, stratum, sample.design.case_row_count, limits)
        _check_pair_count(
            pairing.candidate_count, sample.options.n_boot if sample.options.se == "bootstrap" else 0
        )
        model = PairRegression(link, pairing, covariates.matrix, matrix[:, columns])
        partners = pairing.count_partners(counts[controls])
    else:
        profile = CovariateProfile.from_arrays(len(stratum), stratum=stratum)
        control = ControlModel(STRATIFIED.name, encoder.terms, False, [], profile, strata=strata)
        placed = PlacedMarker(control.build_control_sample(marker, sample), marker[cases], profile[cases])
        model = PlacementRegression(link, [placed], covariates.matrix, by_pairs=True)
        partners = strata.control_counts[stratum[cases]]
    names = tuple(f"diff({encoder.column_names[column]})" for column in columns)
    if (paired_count := counts[cases] @ (partners > 0)) < covariates.matrix.shape[1] + len(names) + 3:
        raise InputError(f"Only {paired_count:.0f} cases have a control within caliper={calipers}. Widen it.")
    pair_count, unpaired_count = int(counts[cases] @ partners), int(sample.case_count - paired_count)
    return model, PairMetadata(labels, calipers, pair_count, unpaired_count, names)


def _find_min_spacing(values: Floats) -> float:
    spacings = np.diff(np.sort(values))
    return spacings[spacings > 0].min(initial=np.inf)


def _is_matched(factor: Expression, encoder: Encoder, call: ModelData) -> bool:
    if encoder.column_counts.get(factor.label) != 1:
        return factor.label in encoder.levels
    return is_categorical(encoder.evaluate_factor(factor.label, call.table, call.sample.rows))


def _check_pair_count(pair_count: int, n_boot: int) -> None:
    if pair_count > MAX_PAIRS:
        raise InputError(
            f"method='pairs' would visit {pair_count:,} pairs, and the limit is {MAX_PAIRS:,}. Give a "
            "narrower caliper, as in caliper={'age': 1}, or use method='placement', which takes linear time."
        )
    if pair_count * n_boot > MAX_RESAMPLED_PAIRS:
        raise InputError(
            f"n_boot={n_boot:,} on {pair_count:,} pairs exceeds the limit of {MAX_RESAMPLED_PAIRS:,} "
            "resampled pairs. Use se='analytic', a narrower caliper, or method='placement'."
        )
