"""What every result has: its sample, its metadata, a summary, a methods paragraph, and a way to refit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from rocreg.data.options import check_alpha
from rocreg.data.sample import AnalysisSample
from rocreg.errors import InputError
from rocreg.formula.scope import CapturedNames, inherit_names
from rocreg.formula.update import find_names, get_retained_sides, update_formula
from rocreg.render.blocks import Block
from rocreg.render.summary import Summary
from rocreg.results import descriptions
from rocreg.results.checks import (
    ModelCheck,
)
from rocreg.results.metadata import ModelMetadata


@dataclass(frozen=True)
class ModelCall:
    """The call that made a result."""

    function: Callable[..., Any]
    formula: str
    data: object
    keywords: dict[str, object]
    captured: CapturedNames


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Immutable and picklable. A pickle holds the data, and opens only in the version that wrote it."""

    _sample: AnalysisSample
    _call: ModelCall | None = field(default=None, init=False)  # None if derived from another result

    @property
    def formula(self) -> str:
        """The formula, as typed."""
        return self._require_call().formula

    @property
    def nobs(self) -> int:
        """The number of observations used; with `freq=`, the sum of the counts.

        It includes censored and unverified subjects, who inform the weights.
        """
        return self._sample.subject_count

    @property
    def n_cases(self) -> int:
        """The number of cases' observations used."""
        return self._sample.case_count

    @property
    def n_controls(self) -> int:
        """The number of controls' observations used."""
        return self._sample.control_count

    def summary(self, alpha: float = 0.05) -> Summary:
        """The report that `print(fit)` shows, with `as_text`, `as_html`, `as_latex` and `as_markdown`."""
        check_alpha(alpha)
        return Summary(self._get_title(), self._build_blocks(alpha))

    def methods_text(self) -> str:
        """A methods paragraph for this fit: estimator, ties, variance, exclusions and software."""
        return " ".join([*self._describe_methods(), *descriptions.describe_sample(self._sample)])

    def update(self, formula: str | None = None, data: object = None, **keywords: object) -> Self:
        """Refit with some arguments changed, as in R.

        Constants and functions in the retained formulas keep the values that they had in the fit.

        Parameters
        ----------
        formula : str, optional
            A new formula, in which a dot stands for that side of the old one.
        data : DataFrame or dict, optional
            Other data. By default the table of the original call is read again, as it is now.
        **keywords
            Keywords to add or replace. To remove one, give its default, as in ``weights=None``.

        Examples
        --------
        >>> from rocreg import datasets, rocglm
        >>> fit = rocglm("score ~ age + sex", datasets.screening())
        >>> fit.update("log(.) ~ . - sex", link="logit").formula
        'log(score) ~ age'
        """
        call = self._require_call()
        text = call.formula if formula is None else update_formula(call.formula, formula)
        retained_sides = get_retained_sides(call.formula, formula or ". ~ .")
        retained_options = [value for name, value in call.keywords.items() if name not in keywords]
        # The columns that a dot in an option stands for are captured under the option's name.
        new_names = find_names([formula, *keywords.values()]) | {f"{name}=" for name in keywords}
        with inherit_names(call.captured, find_names([*retained_sides, *retained_options]), new_names):
            return call.function(text, call.data if data is None else data, **(call.keywords | keywords))

    def _require_call(self) -> ModelCall:
        if self._call is None:
            raise InputError("This result was derived from another. Update that one instead.")
        return self._call

    @property
    def _metadata(self) -> ModelMetadata:
        raise NotImplementedError

    def _list_checks(self) -> list[ModelCheck]:
        """Return all tests of the model's assumptions."""
        return []

    def _get_title(self) -> str:
        raise NotImplementedError

    def _build_blocks(self, alpha: float) -> list[Block]:
        raise NotImplementedError

    def _describe_methods(self) -> list[str]:
        """Return the sentences on the estimator and its variance."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()
