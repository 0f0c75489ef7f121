"""R's B-spline and natural spline bases, and patsy's cubic regression splines."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.interpolate import BSpline

from rocreg.errors import InputError, format_values
from rocreg.formula.arguments import expand_counts, require_integer, require_vector
from rocreg.formula.columns import to_floats
from rocreg.formula.formulaic_adapter import evaluate_cubic_spline
from rocreg.formula.summaries import compute_quantiles
from rocreg.limits import MAX_DEGREE, MAX_FUNCTION_COLUMNS
from rocreg.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """Linear combinations of B-splines, as a function from (rows,) values to (rows, columns)."""

    knots: Floats  # with each boundary knot repeated `degree` + 1 times
    coefficients: Floats  # (B-splines, columns)
    degree: int
    is_natural: bool = False  # linear beyond the boundary knots; otherwise the end pieces are extended

    def __call__(self, x: Any) -> Floats:
        x, spline = require_vector(x), BSpline(self.knots, self.coefficients, self.degree)
        if not self.is_natural:
            return spline(x)
        clipped = x.clip(self.knots[0], self.knots[-1])
        basis, outside = spline(clipped), np.flatnonzero(x != clipped)
        basis[outside] += (x[outside] - clipped[outside])[:, None] * spline(clipped[outside], 1)
        return basis


def _make_b_splines(inner: Floats, low: float, high: float, degree: int, intercept: bool) -> SplineBasis:
    knots = np.concatenate([np.full(degree + 1, low), inner, np.full(degree + 1, high)])
    identity = np.eye(len(inner) + degree + 1)
    return SplineBasis(knots, identity if intercept else identity[:, 1:], degree)


def _choose_knots(
    counts: Floats | None, x: Floats, inner_count: int, knots: Any, boundary: Any
) -> tuple[Floats, float, float]:
    """Return the inner knots, at quantiles unless they are given, and the two boundary knots."""
    low, high = (x.min(), x.max()) if boundary is None else np.sort(require_vector(boundary))
    if not low < high:
        raise InputError("a spline needs more than one distinct value. Remove the term.")
    if knots is not None:
        inner = np.sort(require_vector(np.ravel(to_floats(knots))))
        if len(inner) > MAX_FUNCTION_COLUMNS or not ((low < inner) & (inner < high)).all():
            raise InputError(
                f"the knots ({format_values(inner)}) must lie inside the range of the rows used, {low:g} to "
                f"{high:g}, and number at most {MAX_FUNCTION_COLUMNS}. Move them, or give Boundary.knots."
            )
        return inner, low, high
    if boundary is not None:
        is_inside = (low <= x) & (x <= high)
        x, counts = x[is_inside], None if counts is None else counts[is_inside]
    probabilities = np.arange(1, inner_count + 1) * (1 / (inner_count + 1))
    inner = compute_quantiles(counts, x, probabilities)
    if inner_count and (inner[-1] == low or inner[0] == high):  # as for pack-years, mostly zero; R fails
        if not (is_inside := (low < x) & (x < high)).any():
            raise InputError("a spline needs more than two distinct values. Enter the variable as it is.")
        inner = compute_quantiles(None if counts is None else counts[is_inside], x[is_inside], probabilities)
    for end in (low, high):
        if (is_tied := inner == end).any():  # move a knot on the boundary inside, as R 4.3 does
            inner[is_tied] += (inner[~is_tied][0 if end == low else -1] - end) / 8
    return inner, low, high


def fit_b_spline(
    counts: Floats | None,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Any = None,
    *,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> SplineBasis:
    """Implement bs(), with R's parameters and patsy's."""
    x, degree = require_vector(x), require_integer(degree, "degree", 0, MAX_DEGREE)
    intercept = bool(intercept or include_intercept)
    if lower_bound is not None or upper_bound is not None:
        low = x.min() if lower_bound is None else lower_bound
        boundary_knots = [low, x.max() if upper_bound is None else upper_bound]
    min_df = degree + 1 if intercept else degree
    inner_count = 0 if df is None else require_integer(df, "df", max(1, min_df)) - min_df
    return _make_b_splines(*_choose_knots(counts, x, inner_count, knots, boundary_knots), degree, intercept)


def fit_natural_spline(
    counts: Floats | None,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    boundary_knots: Any = None,
) -> SplineBasis:
    """Implement ns(): the combinations of cubic B-splines with zero curvature at the boundary knots."""
    min_df = 2 if intercept else 1
    inner_count = 0 if df is None else require_integer(df, "df", min_df) - min_df
    inner, low, high = _choose_knots(counts, require_vector(x), inner_count, knots, boundary_knots)
    basis = _make_b_splines(inner, low, high, 3, intercept)
    curvature = BSpline(basis.knots, basis.coefficients, 3)([low, high], 2)
    # Adding 0.0 turns -0.0 into 0.0, whose sign would otherwise decide the signs of the columns.
    null_space = np.linalg.qr(curvature.T + 0.0, mode="complete")[0][:, 2:]
    return SplineBasis(basis.knots, basis.coefficients @ null_space, 3, is_natural=True)


def _compute_cubic_basis(name: str, state: dict[str, Any], x: Any) -> Floats:
    return evaluate_cubic_spline(name, state, require_vector(x))


def fit_cubic_regression_spline(
    name: str, counts: Floats | None, x: Any, df: int | None = None, knots: Any = None, **options: Any
) -> Any:
    """Implement patsy's cr() or cc(), according to `name`."""
    x, state = require_vector(x), dict[str, Any]()
    if counts is not None and "constraints" in options:  # the knots themselves ignore repeats
        x = x[expand_counts(counts, "Use ns().")]
    df = None if df is None else require_integer(df, "df", 1)
    evaluate_cubic_spline(name, state, x, df, knots, **options)
    return partial(_compute_cubic_basis, name, state)
