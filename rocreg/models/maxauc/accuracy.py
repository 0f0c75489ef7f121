"""The validated accuracy of a combination, beside logistic regression and each marker alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from rocreg.curves.accuracy import read_area_scale, rescale_area_table
from rocreg.curves.empirical.measures import MeanSpecificity, NormalizedPauc
from rocreg.curves.hypothesis import NO_HYPOTHESIS, Hypothesis
from rocreg.curves.protocol import RateRange
from rocreg.curves.tables import build_estimate_table
from rocreg.errors import FitError
from rocreg.inference import VarianceEstimator
from rocreg.inference.intervals import IntervalEstimate, WilsonInterval
from rocreg.models.maxauc.engine.held_out import AreaMeasure, HeldOutScores
from rocreg.models.maxauc.estimator import CombinationEstimator
from rocreg.models.maxauc.fitted import FittedCombination
from rocreg.models.maxauc.validation import CrossValidation, ValidatedAuc

_LOGISTIC = CombinationEstimator("logistic")


@dataclass(frozen=True)
class PartialArea:
    """A normalised `measure`, and the `intercept` and `slope` that put it on `scale`."""

    measure: AreaMeasure
    scale: str
    intercept: float
    slope: float

    @classmethod
    def from_keywords(cls, fpr: RateRange | None, tpr: RateRange | None, scale: str) -> Self:
        limits, intercept, slope = read_area_scale(fpr, tpr, scale)
        return cls((NormalizedPauc if tpr is None else MeanSpecificity)(*limits), scale, intercept, slope)


@dataclass(frozen=True, eq=False)
class ValidatedAccuracy:
    """The accuracy of `fitted` and of logistic regression on the same folds, computed on first use."""

    fitted: FittedCombination

    @cached_property
    def validation(self) -> CrossValidation:
        return CrossValidation(self.fitted.data.sample, self.fitted.data.panel)

    @cached_property
    def scores(self) -> HeldOutScores:
        return self.validation.fit_folds(self.fitted.estimator, self.fitted.data.panel)

    @cached_property
    def auc(self) -> ValidatedAuc:
        return self.validation.estimate_auc(self.scores)

    @cached_property
    def _logistic_aucs(self) -> tuple[float, ValidatedAuc] | None:
        """The apparent and validated AUC; None if they are the combination's, or cannot be computed."""
        panel = self.fitted.data.panel
        if (
            replace(self.fitted.estimator, effort=_LOGISTIC.effort) == _LOGISTIC
            or panel.markers.shape[1] == 1
        ):
            return None
        try:
            apparent_auc = panel.compute_auc(_LOGISTIC.fit(panel).coefficients)
        except FitError:
            return None
        return apparent_auc, self.validation.estimate_auc(self.validation.fit_folds(_LOGISTIC, panel))

    def tabulate_pauc(
        self, area: PartialArea, alpha: float, hypothesis: Hypothesis = NO_HYPOTHESIS
    ) -> pd.DataFrame:
        """Return the validated `area`, with limits of level 1 - `alpha` and any test of `hypothesis`."""
        rows = pd.DataFrame({"basis": ["validated"], "scale": area.scale})
        hypothesis = hypothesis.normalize_null(area.intercept, area.slope)
        table = build_estimate_table(
            rows, self.validation.estimate_area(self.scores, area.measure), alpha, hypothesis
        )
        return rescale_area_table(table, area.intercept, area.slope)

    def tabulate_alternatives(self, alpha: float) -> pd.DataFrame:
        """Return the table of `MaxAucResult.alternatives`, with intervals at level 1 - `alpha`."""

        def build_row(
            name: str, direction: str, basis: str, apparent_auc: float, auc: IntervalEstimate
        ) -> pd.DataFrame:
            labels = {"score": [name], "direction": direction, "apparent_auc": apparent_auc, "basis": basis}
            return build_estimate_table(pd.DataFrame(labels), auc, alpha)

        rows = [build_row("combination", "higher", "validated", self.fitted.apparent_auc, self.auc)]
        if self._logistic_aucs:
            rows.append(build_row("logistic regression", "higher", "validated", *self._logistic_aucs))
        data, design = self.fitted.data, self.fitted.data.sample.design
        for name, marker in data.single_markers.items():
            is_reversed = self.fitted.marker_aucs[name] < 0.5
            estimate = data.panel.estimate_concordance(-marker if is_reversed else marker)
            marker_auc = VarianceEstimator(design).estimate_variance(lambda _: estimate)  # noqa: B023
            interval = WilsonInterval(marker_auc, min(design.effective_sizes))
            direction = "lower" if is_reversed else "higher"
            rows.append(build_row(name, direction, "apparent", estimate.value[0], interval))
        return pd.concat(rows, ignore_index=True)
