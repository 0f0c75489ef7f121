"""Common support: exclude the cases whose covariates lie in a region with almost no controls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from rocreg.data.covariates import Covariate
from rocreg.data.options import check_choice
from rocreg.errors import InputError
from rocreg.inference import SurveyDesign
from rocreg.numerics.arrays import Bools, Floats, Ints

type SupportOption = Literal["common", "all"] | None

BOUNDARY_RANK = 5  # the support ends at the control of this rank from either end
SUPPORT_ALPHA = 0.05  # the probability of any exclusion when both groups have the same covariates


@dataclass(frozen=True)
class Support:
    """The range (low, high) of each restricted covariate; an unrestricted limit is infinite."""

    ranges: dict[str, tuple[float, float]]
    excluded_count: int  # of cases

    def format_ranges(self) -> str:
        """Describe the excluded values, as in "age above 70 or bmi below 18"."""

        def format_range(name: str, low: float, high: float) -> str:
            if np.isfinite([low, high]).all():
                return f"{name} outside {low:.6g} to {high:.6g}"
            return f"{name} below {low:.6g}" if np.isfinite(low) else f"{name} above {high:.6g}"

        return " or ".join(format_range(name, *limits) for name, limits in self.ranges.items())


def uses_common_support(support: SupportOption, is_default_model: bool) -> bool:
    """Return whether `support` is "common", which is its default if `is_default_model`."""
    if support is not None:
        check_choice("support", support, ("common", "all"))
    return is_default_model if support is None else support == "common"


def find_support(covariates: Sequence[Covariate], design: SurveyDesign) -> tuple[Support | None, Bools]:
    """Return the common support of `covariates` (None if it excludes no case) and a mask (n,) of kept rows.

    An end of a continuous covariate is restricted if more cases lie beyond its boundary control than equal
    distributions explain, by the precedence test (Nelson 1963) with Bonferroni's correction.
    """
    continuous = [covariate for covariate in covariates if not covariate.is_categorical]
    is_kept, ranges = np.ones(len(design.counts), dtype=bool), {}
    for covariate in continuous:
        values, alpha = np.asarray(covariate.column), SUPPORT_ALPHA / (2 * len(continuous))
        low, high = (sign * _find_upper_boundary(sign * values, design, alpha) for sign in (-1, 1))
        if np.isfinite([low, high]).any():
            ranges[covariate.formula_text] = low, high
            is_kept[design.cases] &= ((values >= low) & (values <= high))[design.cases]
    if not ranges:
        return None, is_kept
    support = Support(ranges, int(design.counts @ ~is_kept))
    if design.counts[design.cases] @ is_kept[design.cases] < BOUNDARY_RANK:
        raise InputError(
            f"The groups' covariates hardly overlap: {support.excluded_count:,} cases have "
            f"{support.format_ranges()}, where there are almost no controls to compare them with. If only "
            "cases have that covariate, set it to missing for the controls; support='all' extrapolates."
        )
    return support, is_kept


def _find_upper_boundary(values: Floats, design: SurveyDesign, alpha: float) -> float:
    """Return the boundary control's value if the precedence test rejects at `alpha`, else infinity."""
    cases, case_counts = _get_unit_maxima(values, design, design.cases)
    controls, control_counts = _get_unit_maxima(values, design, design.controls)
    control_count, case_count = control_counts.sum(), case_counts.sum()
    if control_count <= 2 * BOUNDARY_RANK:
        return np.inf
    top = np.argpartition(controls, -min(BOUNDARY_RANK, len(controls)))[-BOUNDARY_RANK:]
    top = top[np.argsort(-controls[top])]
    boundary = float(controls[top][control_counts[top].cumsum().searchsorted(BOUNDARY_RANK)])
    excess_count = case_counts @ (cases > boundary)
    # Hypergeometric: fewer than BOUNDARY_RANK controls are among the units beyond the boundary.
    draw_count, control_draws = excess_count + BOUNDARY_RANK - 1, np.arange(BOUNDARY_RANK)
    log_combinations = _log_choose(control_count, control_draws) + _log_choose(
        case_count, draw_count - control_draws
    )
    p_value = np.exp(log_combinations - _log_choose(control_count + case_count, draw_count)).sum()
    return boundary if p_value < alpha else np.inf


def _get_unit_maxima(values: Floats, design: SurveyDesign, group: slice) -> tuple[Floats, Floats]:
    """Return a value and a count for each independent unit of `group`: its rows, or its clusters' maxima."""
    if design.cluster is None:
        return values[group], design.counts[group]
    maxima = np.full(design.cluster.max() + 1, -np.inf)
    np.maximum.at(maxima, design.cluster[group], values[group])
    maxima = maxima[np.isfinite(maxima)]
    return maxima, np.ones(len(maxima))


def _log_choose(total: float, chosen: Floats | Ints) -> Floats:
    return -np.log1p(total) - special.betaln(total - chosen + 1, chosen + 1)
