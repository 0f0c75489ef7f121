"""The measures of pooled series that the bootstrap computes for many replicates at once."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rocreg.curves.empirical.measures import AUC, FprAtTpr, Measure, TprAtFpr
from rocreg.curves.empirical.series import Domain, MarkerSeries
from rocreg.inference.bootstrap import CountReplicates, ReplicateWeights
from rocreg.numerics.arrays import Floats

type _SeriesFunction = Callable[[ReplicateWeights], Floats]


def build_replicate_function(members: Sequence[MarkerSeries], measure: Measure) -> CountReplicates | None:
    """Return the vectorised form of `measure` of `members`, which share a sample; None if it has none."""
    if members[0].adjusted:
        return None
    functions: list[_SeriesFunction]
    if isinstance(measure, TprAtFpr):
        functions = [partial(series.pooled.runs.compute_tprs, measure.fpr) for series in members]
    elif isinstance(measure, FprAtTpr):
        functions = [partial(series.pooled.runs.compute_fprs, measure.tpr) for series in members]
    elif measure == AUC:
        functions = [series.pooled.runs.compute_aucs for series in members]
    else:
        return None
    return CountReplicates(partial(_evaluate_functions, functions, [series.domain for series in members]))


def _evaluate_functions(
    functions: Sequence[_SeriesFunction], domains: Sequence[Domain], weights: ReplicateWeights
) -> Floats:
    pairs = zip(functions, domains, strict=True)
    return np.hstack([function(domain.gather_rows(weights)) for function, domain in pairs])
