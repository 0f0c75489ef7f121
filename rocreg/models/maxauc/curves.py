"""The `roc` result of scores that are treated as fixed in advance."""

from rocreg.curves.empirical.adjustment import adjust_series
from rocreg.curves.empirical.series import Domain, MarkerSeries
from rocreg.data.marker import Marker
from rocreg.formula import Table
from rocreg.models.maxauc.data import MarkerData
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.result import RocResult
from rocreg.numerics.arrays import Floats
from rocreg.placement.selection import ControlOptions


def build_curves(data: MarkerData, domain: Domain, scores: dict[str, Floats], table: Table) -> RocResult:
    """Return the curves of `scores` (n,) by name in `domain` of `table`, adjusted as `data` is."""
    sample, adjust = domain.full_sample, data.adjust
    series = [
        MarkerSeries.from_marker(Marker(name, "higher", domain.gather_rows(score)), domain)
        for name, score in scores.items()
    ]
    if adjust:
        series = adjust_series(table, series, ControlOptions([adjust], adjust, "stratified"))
    heading = f"{sample.status.label} ~ {' + '.join(scores)}"
    return RocResult(_sample=sample, _collection=CurveCollection(series, None, False), _heading=heading)


def build_training_curves(data: MarkerData, scores: dict[str, Floats]) -> RocResult:
    """Return the curves of `scores` (n,) by name, on the rows of `data` that are in a pair."""
    domain = Domain.from_mask(data.sample, data.panel.opposite_weight > 0, "adjust=")
    return build_curves(data, domain, scores, Table(data.covariates))
