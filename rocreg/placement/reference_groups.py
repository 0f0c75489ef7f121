"""Reject groups of cases whose reference is one control or one cluster, whose variance is not estimable."""

from collections.abc import Callable

import numpy as np

from rocreg.data.sample import AnalysisSample
from rocreg.errors import FitError
from rocreg.numerics.arrays import Ints, find_distinct_rows

_MAX_UNESTIMABLE_VARIANCE = 0.2  # as a proportion of the cases' variance


def check_reference_groups(
    group: Ints, format_group: Callable[[int], str], sample: AnalysisSample, has_effect: bool
) -> None:
    """Raise FitError if a single control unit makes too much of the variance inestimable.

    `group` (n,) indexes the rows of `sample`, and `format_group` labels an index. If the groups have
    coefficients (`has_effect`) none is allowed. A single unit is harmless for few cases, or cases in one
    cluster.
    """
    design, group_count = sample.design, int(group.max()) + 1
    cases, controls, counts, cluster = design.cases, design.controls, design.counts, design.cluster
    if cluster is None:
        unit_counts = np.bincount(group[controls], counts[controls], group_count)
    else:
        representative = find_distinct_rows([group[controls], cluster[controls]], len(group[controls]))[0]
        unit_counts = np.bincount(group[controls][representative], minlength=group_count).astype(float)
    if not (unit_counts == 1).any():
        return
    case_counts = np.bincount(group[cases], counts[cases], group_count)
    estimable = case_counts
    if cluster is not None:
        representative, cell = find_distinct_rows([group[cases], cluster[cases]], design.case_row_count)
        estimable = np.bincount(
            group[cases][representative], np.bincount(cell, counts[cases]) ** 2, group_count
        )
    unestimable = np.where(unit_counts == 1, case_counts**2 - estimable, 0)
    if unestimable.sum() > (0 if has_effect else _MAX_UNESTIMABLE_VARIANCE * estimable.sum()):
        worst, may_be_matched = (
            int(unestimable.argmax()),
            cluster is None and np.count_nonzero(unestimable) > 1,
        )
        reference = "a single control" if cluster is None else "the controls of one cluster"
        hint = " If the levels are matched sets, name them in cluster=." if may_be_matched else ""
        raise FitError(
            f"The {case_counts[worst]:,.0f} cases with {format_group(worst)} are all compared with "
            f"{reference}, whose variance cannot be estimated. Merge that level with another, or "
            f"exclude it.{hint}"
        )
