"""A fitted combination and its apparent accuracy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rocreg.data.status import get_complete_mask
from rocreg.formula import Table
from rocreg.models.maxauc.data import MarkerData
from rocreg.models.maxauc.estimator import Combination, CombinationEstimator
from rocreg.numerics.arrays import Bools, Floats, compute_linear_score

SEPARATION_MESSAGE = (
    "The combination separates the cases from the controls perfectly. A whole range of directions does so, "
    "and the data cannot choose among them, so the coefficients have no standard errors."
)


@dataclass(frozen=True, eq=False)
class FittedCombination:
    """The `combination` that `estimator` fitted to `data`; `coefficients[anchor_index]` is 1 or -1."""

    data: MarkerData
    estimator: CombinationEstimator
    combination: Combination
    anchor_index: int
    coefficients: Floats

    def refit_to_rows(self, mask: Bools) -> Self:
        """Return the fit of the same estimator to the rows in `mask` (n,)."""
        data = self.data.select_rows(mask, "The overlap of the fits' rows")
        combination = self.estimator.fit(data.panel)
        # The anchor's coefficient may be zero on these rows, and a test does not depend on the anchor.
        anchor = int(np.abs(data.panel.standardise_coefficients(combination.coefficients)).argmax())
        coefficients = combination.coefficients / abs(combination.coefficients[anchor])
        return type(self)(data, self.estimator, combination, anchor, coefficients)

    @property
    def label(self) -> str:
        """The terms, and the settings that are not the default."""
        estimator, default = self.estimator, CombinationEstimator()
        settings = vars(estimator.region) | {"method": estimator.method, "steps": estimator.steps}
        defaults = vars(default) | vars(default.region)
        changed = [f"{name}={value}" for name, value in settings.items() if value != defaults[name]]
        return ", ".join([" + ".join(self.data.encoder.term_columns), *changed])

    @property
    def anchor_name(self) -> str:
        return self.data.encoder.column_names[self.anchor_index]

    @property
    def anchor_sign(self) -> float:
        return float(self.coefficients[self.anchor_index])

    @cached_property
    def score(self) -> Floats:
        return self.data.panel.compute_score(self.coefficients)

    @cached_property
    def apparent_auc(self) -> float:
        return self.data.panel.compute_auc(self.coefficients)

    @property
    def is_separated(self) -> bool:
        return self.apparent_auc == 1

    @property
    def upper_bound(self) -> float:
        return self.combination.get_upper_bound(self.apparent_auc)

    @property
    def is_certified(self) -> bool:
        return self.upper_bound == self.apparent_auc and not self.estimator.region.is_restricted

    @cached_property
    def rescaled_pauc(self) -> float:
        return self.estimator.region.compute_rescaled_pauc(self.data.panel, self.score)

    @cached_property
    def marker_aucs(self) -> dict[str, float]:
        """The AUC of each single marker, by label."""
        panel, markers = self.data.panel, self.data.single_markers
        return {name: panel.estimate_concordance(values).value[0] for name, values in markers.items()}

    def predict_score(self, table: Table) -> Floats:
        """Return the score (rows,) of the new `table`, which is NaN where a marker is missing."""
        encoder, score = self.data.encoder, np.full(table.row_count, np.nan)
        self.data.require_valid_columns(table, encoder.terms.variables)
        if len(rows := np.flatnonzero(get_complete_mask(table, encoder.terms.variables))):
            score[rows] = compute_linear_score(encoder.build_matrix(table, rows), self.coefficients)
        return score
