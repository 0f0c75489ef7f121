"""The difference between the validated areas of two combinations, on common rows and folds."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg

from rocreg.curves.empirical.measures import AUC
from rocreg.curves.hypothesis import Hypothesis
from rocreg.curves.tables import tabulate_differences
from rocreg.errors import InputError, format_count, format_value
from rocreg.inference.differences import Differences
from rocreg.inference.intervals import compute_zero_failure_errors
from rocreg.models.maxauc.accuracy import PartialArea, ValidatedAccuracy
from rocreg.models.maxauc.coefficients import CoefficientInference
from rocreg.models.maxauc.data import MarkerData
from rocreg.models.maxauc.engine.held_out import AreaMeasure, HeldOutArea, HeldOutScores
from rocreg.models.maxauc.fitted import FittedCombination
from rocreg.models.maxauc.validation import CrossValidation
from rocreg.numerics.arrays import Bools, Floats, Ints, find_distinct_rows

_SHARED_OPTIONS = ("cluster", "weights", "freq", "survey_strata", "controls", "censoring", "verification")
_SPAN_TOLERANCE = 1e-8  # of a residual, relative to its column's norm
_SAME_DATA_REMEDY = "Fit both to one table, as in base = full.update('. ~ . - new_marker')."


def compare_combinations(
    first: ValidatedAccuracy,
    second: ValidatedAccuracy,
    area: PartialArea | None,
    hypothesis: Hypothesis,
    alpha: float,
    *,
    has_one_table: bool,
) -> pd.DataFrame:
    """Tabulate the validated `area`, or else AUC, of `first` minus that of `second`, at level 1 - `alpha`.

    `has_one_table` says whether both calls had the same object as their data.
    """
    factor = area.slope if area else 1.0
    hypothesis.check_null((-factor, factor))
    _require_same_design(first.fitted.data, second.fitted.data)
    # The fit with more columns supplies the sample: its default censoring model has the added markers.
    is_swapped = len(second.fitted.coefficients) > len(first.fitted.coefficients)
    larger, smaller = (second, first) if is_swapped else (first, second)
    is_common, smaller_rows = _match_rows(larger.fitted.data, smaller.fitted.data)
    _require_same_subjects(larger.fitted.data, is_common, smaller.fitted.data, smaller_rows, has_one_table)
    if not is_common.all():
        larger = ValidatedAccuracy(larger.fitted.refit_to_rows(is_common))
    data, smaller_data = larger.fitted.data, smaller.fitted.data
    markers = smaller_data.panel.markers[smaller_rows]
    if len(smaller_rows) < len(smaller_data.sample.rows):  # knots and centres follow the rows of a fit
        markers = smaller_data.encode_rows(smaller_data.sample.rows[smaller_rows], data.sample.counts)[1]
    added = _find_added_directions(data.panel.markers, markers, data.panel.stratum)

    validation, scores = _validate_together(larger, smaller.fitted, markers, is_nested=added is not None)
    areas = [each.estimate_area(area.measure) if area else each.auc for each in scores]
    areas = areas[::-1] if is_swapped else areas
    differences = _estimate_difference(validation, areas, area.measure if area else AUC, factor)

    labels = [each.fitted.label for each in (first, second)]
    table = tabulate_differences(labels, np.array([0]), np.array([1]), differences, alpha, hypothesis)
    # Added markers cannot lower the best area, so their test has only that one alternative.
    tests_gain = not hypothesis.null and hypothesis.alternative != ("greater" if is_swapped else "less")
    table["test"] = "difference"
    # A restricted fit's coefficients rest on few rows, so their test can be weaker than the interval.
    has_coefficient_test = not (larger.fitted.is_separated or larger.fitted.estimator.region.is_restricted)
    if tests_gain and has_coefficient_test and added is not None and len(added):
        direction = CoefficientInference(larger.fitted).direction
        table[["p_value", "test"]] = direction.apply_linear_map(added).run_wald_test().p_value, "added terms"
    values = [area.intercept + area.slope * each.value if area else each.value for each in areas]
    counts = {"n_cases": data.sample.case_count, "n_controls": data.sample.control_count}
    return table.assign(first_area=values[0], second_area=values[1], **counts)


def _validate_together(
    larger: ValidatedAccuracy, smaller: FittedCombination, markers: Floats, *, is_nested: bool
) -> tuple[CrossValidation, tuple[HeldOutScores, HeldOutScores]]:
    """Fit `larger`, and `smaller` with its `markers` (n, p), to the same folds: if nested, the former's."""
    data, validation = larger.fitted.data, larger.validation
    if is_nested:
        scores = larger.scores
    else:
        weightings = data.sample.weighting, smaller.data.sample.weighting
        if weightings[0] and weightings[1] and weightings[0].terms != weightings[1].terms:
            raise InputError(
                "The fits have different default censoring models, because neither has all the other's "
                "markers. Give both the same censoring=, with the markers of both."
            )
        joint = replace(data.panel, markers=np.hstack([data.panel.markers, markers]))
        validation = CrossValidation(data.sample, joint)
        scores = validation.fit_folds(larger.fitted.estimator, data.panel)
    return validation, (scores, validation.fit_folds(smaller.estimator, replace(data.panel, markers=markers)))


def _estimate_difference(
    validation: CrossValidation, areas: list[HeldOutArea], measure: AreaMeasure, factor: float
) -> Differences:
    """Return the first of two `areas` of `measure` minus the second, times `factor`."""
    # An area near 0 or 1 has almost no influence, so it gets the error of trials without a failure.
    size = validation.count_trials(measure)
    errors = [compute_zero_failure_errors(validation.estimate_variance(area), size) for area in areas]
    estimates = validation.estimate_variance(areas[0] - areas[1], is_difference=True)
    estimates = estimates.add_variance(np.array(errors)).apply_linear_map(np.array([[factor]]))
    return Differences(
        estimates.value,
        estimates.std_error,
        lambda alpha: np.array(estimates.compute_interval(alpha)),
        estimates.p_value,
        factor,
    )


def _require_same_design(first: MarkerData, second: MarkerData) -> None:
    def list_settings(data: MarkerData) -> dict[str, object]:
        options, status = data.sample.options, data.sample.status
        return {
            "the status": status.label,
            "case=": status.case,
            "adjust=": data.adjust and sorted(factor.label for factor in data.adjust.factors),
            "horizon=": options.get_single_horizon(),
            **{f"{name}=": getattr(options, name) for name in _SHARED_OPTIONS},
        }

    for (name, value), other in zip(
        list_settings(first).items(), list_settings(second).values(), strict=True
    ):
        if value != other:
            raise InputError(
                f"The fits differ in {name} ({format_value(value)} and {format_value(other)}), so their "
                "areas are not comparable. Use update() to give both the same."
            )


def _match_rows(data: MarkerData, other: MarkerData) -> tuple[Bools, Ints]:
    """Return a mask (n,) of the rows of `data` that `other` has too, and their indices in `other`."""
    samples = data.sample, other.sample
    is_same_table = samples[0].index.equals(samples[1].index)
    keys = [pd.Index(sample.rows) if is_same_table else sample.index[sample.rows] for sample in samples]
    if not (keys[0].is_unique and keys[1].is_unique):
        raise InputError(
            f"The fits' tables differ and have repeated index labels, so rows cannot be matched. "
            f"{_SAME_DATA_REMEDY}"
        )
    rows = keys[1].get_indexer(keys[0])
    is_common, rows = rows >= 0, rows[rows >= 0]
    if not len(rows):
        raise InputError(f"The fits have no rows in common. {_SAME_DATA_REMEDY}")
    return is_common, rows


def _require_same_subjects(
    data: MarkerData, mask: Bools, other: MarkerData, other_rows: Ints, has_one_table: bool
) -> None:
    """Raise InputError unless the rows `mask` (n,) of `data` agree with `other_rows` of `other`."""
    names = [name for name in data.columns if name in other.columns]
    if not names and not has_one_table:
        raise InputError(
            "The fits are to different tables and share no variable, so nothing confirms that rows with the "
            f"same index label are the same subject. {_SAME_DATA_REMEDY}"
        )

    def gather_values(fit: MarkerData, rows: Bools | Ints) -> dict[str, np.ndarray]:
        design, table_rows = fit.sample.design, fit.sample.rows[rows]
        columns = {format_value(name): np.asarray(fit.columns[name][table_rows]) for name in names}
        return {"the status": design.is_case[rows], "the count": design.counts[rows], **columns}

    other_values = gather_values(other, other_rows)
    for name, values in gather_values(data, mask).items():
        if count := np.count_nonzero(values != other_values[name]):
            raise InputError(
                f"The fits disagree on {name} in {format_count(count, 'row')} with the same index label, so "
                f"they are not of the same subjects, or one name has two meanings. {_SAME_DATA_REMEDY}"
            )


def _find_added_directions(larger: Floats, smaller: Floats, stratum: Ints) -> Floats | None:
    """Return contrasts (q, k) that are zero if a score of `larger` (n, k) is one of `smaller` (n, p).

    Return None unless the columns of `larger` span those of `smaller`, up to a shift in each `stratum` (n,).
    """
    reference_rows, stratum = find_distinct_rows([stratum], len(stratum))
    larger, smaller = (matrix - matrix[reference_rows[stratum]] for matrix in (larger, smaller))
    norms = np.linalg.norm(larger, axis=0)
    smaller = smaller[:, smaller.any(axis=0)]
    larger, smaller = larger / norms, smaller / np.linalg.norm(smaller, axis=0)
    loadings = np.linalg.lstsq(larger, smaller)[0]
    if np.linalg.norm(smaller - larger @ loadings) > _SPAN_TOLERANCE:
        return None
    return np.asarray(linalg.null_space(loadings.T, _SPAN_TOLERANCE)).T * norms
