"""The areas, curves, thresholds and comparisons of the result of `maxauc`."""

from functools import cached_property
from typing import Literal, Self, get_args

import pandas as pd
from numpy.typing import ArrayLike

from rocreg.curves.accuracy import AreaScale
from rocreg.curves.hypothesis import Alternative, Hypothesis
from rocreg.curves.protocol import RateRange
from rocreg.curves.tables import build_estimate_table
from rocreg.data.options import check_alpha, check_choice
from rocreg.errors import InputError
from rocreg.models.maxauc.accuracy import PartialArea, ValidatedAccuracy
from rocreg.models.maxauc.comparison import compare_combinations
from rocreg.models.maxauc.curves import build_training_curves
from rocreg.models.maxauc.fitted import FittedCombination
from rocreg.models.roc.result import RocResult
from rocreg.results.base import ModelCall

Basis = Literal["validated", "apparent"]
BASES = get_args(Basis)


class CombinationCurveMethods:
    _fitted: FittedCombination
    _call: ModelCall | None

    @cached_property
    def _accuracy(self) -> ValidatedAccuracy:
        return ValidatedAccuracy(self._fitted)

    @cached_property
    def _apparent_curves(self) -> RocResult:
        return build_training_curves(self._fitted.data, {"score": self._fitted.score})

    def auc(
        self, *, null: float | None = None, alternative: Alternative = "two-sided", alpha: float = 0.05
    ) -> pd.DataFrame:
        """The AUC to expect of this score in new subjects, from cross-validation of the entire fit.

        `null` adds a p-value, and `alternative` makes it and the interval one-sided.
        """
        check_alpha(alpha)
        hypothesis = Hypothesis(null, alternative)
        return build_estimate_table(
            pd.DataFrame({"basis": ["validated"]}), self._accuracy.auc, alpha, hypothesis
        )

    def alternatives(self, *, alpha: float = 0.05) -> pd.DataFrame:
        """The combination beside logistic regression, validated on the same folds, and each marker alone.

        A single marker is oriented so that its AUC is at least one half; `direction` says how. Interactions
        and terms with several columns, such as splines, are not single markers.
        """
        check_alpha(alpha)
        return self._accuracy.tabulate_alternatives(alpha)

    def compare(
        self,
        other: Self | None = None,
        *,
        fpr: RateRange | None = None,
        tpr: RateRange | None = None,
        scale: AreaScale = "raw",
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """This fit's validated AUC minus the `other` fit's; with a range, the partial areas' difference.

        Both are refitted to the same folds of the rows that they share, which `n_cases` and `n_controls`
        count. If one fit's markers include the other's, `p_value` is the test of the added coefficients,
        which can disagree with the interval, and `test` says so. Otherwise, or with another `null`, or if
        the larger fit is in a restricted region, the p-value agrees with the interval.

        Examples
        --------
        >>> from rocreg import datasets, maxauc
        >>> full = maxauc("D ~ Y1 + Y2", datasets.paper_study("logistic", 300, 300))
        >>> gain = full.compare(full.update(". ~ Y1")).iloc[0]
        >>> bool(0 < gain.conf_low < gain.estimate), gain.test
        (True, 'added terms')
        """
        if not isinstance(other, CombinationCurveMethods):
            given = "nothing" if other is None else f"a {type(other).__name__}"
            raise InputError(
                f"compare() takes another maxauc() fit, as in full.compare(base), and got {given}. For a "
                'single marker, fit base = maxauc("D ~ marker", data).'
            )
        check_alpha(alpha)
        check_choice("scale", scale, get_args(AreaScale))
        area = None if fpr is None and tpr is None else PartialArea.from_keywords(fpr, tpr, scale)
        has_one_table = bool(self._call and other._call and self._call.data is other._call.data)
        accuracies, hypothesis = (self._accuracy, other._accuracy), Hypothesis(null, alternative)
        return compare_combinations(*accuracies, area, hypothesis, alpha, has_one_table=has_one_table)

    def roc(
        self,
        fpr: ArrayLike | None = None,
        *,
        tpr: ArrayLike | None = None,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The apparent sensitivity at each `fpr`, or false-positive rate at each `tpr`."""
        curves = self._apparent_curves
        return _label_as_apparent(curves.roc(fpr, tpr=tpr, null=null, alternative=alternative, alpha=alpha))

    def pauc(
        self,
        fpr: RateRange | None = None,
        *,
        tpr: RateRange | None = None,
        scale: AreaScale = "raw",
        basis: Basis | None = None,
        null: float | None = None,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The partial area over a range of `fpr` or `tpr`; `scale` is "raw", "mean" or "mcclish".

        `basis` is "validated" or "apparent". For a fit in a restricted region it is "validated" by default,
        and the range defaults to the region's; for other fits it is "apparent".
        """
        region = self._fitted.estimator.region
        if fpr is None and tpr is None and region.is_restricted:
            fpr, tpr = region.list_ranges()[0]
        if basis is None:
            basis = "validated" if region.is_restricted else "apparent"
        check_choice("basis", basis, BASES)
        if basis == "validated":
            check_alpha(alpha)
            area, hypothesis = PartialArea.from_keywords(fpr, tpr, scale), Hypothesis(null, alternative)
            return self._accuracy.tabulate_pauc(area, alpha, hypothesis)
        return _label_as_apparent(
            self._apparent_curves.pauc(
                fpr, tpr=tpr, scale=scale, null=null, alternative=alternative, alpha=alpha
            )
        )

    def threshold(
        self,
        fpr: ArrayLike | None = None,
        at: object = None,
        *,
        tpr: ArrayLike | None = None,
        best: str | None = None,
        cost_ratio: float | None = None,
        prevalence: float | str | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The score's cut-off for each `fpr` or `tpr`, or the `best` one, with its apparent accuracy.

        `best`, `cost_ratio` and `prevalence` are as in `roc`. Under `adjust=` there is a cut-off for each
        stratum in `at`. The accuracy of a best cut-off is corrected for the choice of the cut-off, but not
        for the choice of the coefficients.
        """
        return _label_as_apparent(
            self._apparent_curves.threshold(
                fpr, at, tpr=tpr, best=best, cost_ratio=cost_ratio, prevalence=prevalence, alpha=alpha
            )
        )


def _label_as_apparent(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(marker="apparent").rename(columns={"marker": "basis"})
