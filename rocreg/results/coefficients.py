"""Coefficient tables and tests, with statsmodels' names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from patsy import DesignInfo, PatsyError

from rocreg.curves.tables import ESTIMATE_COLUMNS
from rocreg.data.options import check_alpha
from rocreg.errors import InputError, format_values
from rocreg.inference import EstimateWithCovariance, JointTest
from rocreg.numerics.arrays import Floats
from rocreg.render import numbers, plots
from rocreg.render.blocks import TableBlock
from rocreg.results.base import Result

_TIDY_COLUMNS = ("term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high", "df")


@dataclass(frozen=True, repr=False)
class WaldTest:
    """A Wald test: `statistic` is F on `df` and `df_denominator` degrees of freedom."""

    hypothesis: str
    statistic: float
    df: int
    df_denominator: float
    p_value: float

    @property
    def pvalue(self) -> float:
        """The p-value, under statsmodels' name."""
        return self.p_value

    def __repr__(self) -> str:
        return (
            f"Wald test of {self.hypothesis}: F({self.df}, {self.df_denominator:.0f}) = "
            f"{self.statistic:.2f}, {numbers.format_p_phrase(self.p_value)}"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoefficientResult(Result):
    """A result with named coefficients. Subclasses supply `_coefficients`."""

    _names: tuple[str, ...]
    _terms: dict[str, list[int]]  # the coefficients of each formula term

    @property
    def _coefficients(self) -> EstimateWithCovariance:
        raise NotImplementedError

    def _build_series(self, values: Floats) -> pd.Series:
        return pd.Series(values, index=list(self._names), copy=True)

    @property
    def params(self) -> pd.Series:
        """The coefficients."""
        return self._build_series(self._coefficients.value)

    @property
    def bse(self) -> pd.Series:
        """The coefficients' standard errors."""
        return self._build_series(self._coefficients.std_error)

    @property
    def tvalues(self) -> pd.Series:
        """The coefficients' test statistics."""
        return self._build_series(self._coefficients.statistic)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values for each coefficient being zero."""
        return self._build_series(self._coefficients.p_value)

    def cov_params(self) -> pd.DataFrame:
        """The coefficients' covariance matrix."""
        return pd.DataFrame(self._coefficients.covariance, index=list(self._names), columns=list(self._names))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence limits, in columns 0 and 1 as in statsmodels."""
        check_alpha(alpha)
        return pd.DataFrame(np.column_stack(self._compute_interval(alpha)), index=list(self._names))

    def _compute_interval(self, alpha: float) -> tuple[Floats, Floats]:
        return self._coefficients.compute_interval(alpha)

    @property
    def _test_df(self) -> Floats:
        """The degrees of freedom (k,) of `tvalues`, which test an anchored fit's direction."""
        anchor = self._metadata.anchor
        return (anchor.inference.direction if anchor else self._coefficients).df

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficient table; `df` is the degrees of freedom of each t statistic."""
        limits = self.conf_int(alpha)
        values = self.params, self.bse, self.tvalues, self.pvalues, limits[0], limits[1], self._test_df
        table = pd.DataFrame(dict(zip(_TIDY_COLUMNS[1:], values, strict=True)))
        return table.rename_axis("term").reset_index()

    def wald_test(self, hypothesis: str | list[str]) -> WaldTest:
        """Test linear hypotheses about the coefficients, such as "age = 0" or "a = b, c = 0"."""
        try:
            constraint = DesignInfo(list(self._names)).linear_constraint(hypothesis)
        except (PatsyError, ValueError, TypeError, IndexError, OverflowError) as error:
            raise InputError(
                f"The hypothesis {hypothesis!r} cannot be read. Write it as in '{self._names[-1]} = 0', "
                f"with the names {format_values(self._names, 20)}."
            ) from error
        text = hypothesis if isinstance(hypothesis, str) else ", ".join(map(str, hypothesis))
        return WaldTest(text, *self._run_wald_test(constraint.coefs, constraint.constants[:, 0]))

    def _run_wald_test(self, matrix: Floats, constants: Floats) -> JointTest:
        differences = matrix @ self._coefficients.value - constants
        return self._coefficients.apply_delta_method(differences, matrix).run_wald_test()

    def anova(self) -> pd.DataFrame:
        """A joint Wald test of each formula term, given all the others."""
        identity = np.eye(len(self._names))
        tests = [
            (term, *self._run_wald_test(identity[columns], np.zeros(len(columns))))
            for term, columns in self._terms.items()
        ]
        return pd.DataFrame(tests, columns=["term", *JointTest._fields])

    def plot_coefficients(self, ax: Axes | None = None, alpha: float = 0.05) -> Axes:
        """A forest plot of the formula's terms, or of all coefficients when it has none."""
        indices = sorted({column for columns in self._terms.values() for column in columns}) or slice(None)
        table = self.tidy(alpha).iloc[indices]
        values, cells = table[["estimate", "conf_low", "conf_high"]].to_numpy(), []
        for row, error in zip(values, table.std_error, strict=True):
            estimate, low, high = numbers.format_at_precision(list(row), error)
            cells.append(f"{estimate} ({'fixed' if error == 0 else numbers.format_interval(low, high)})")
        label = f"Coefficient ({numbers.format_confidence_level(alpha)})"
        return plots.draw_forest(ax, list(table.term), values, cells, label)

    def _build_coefficient_block(self, alpha: float, caption: str, note: str = "") -> TableBlock:
        table = self.tidy(alpha).iloc[self._metadata.hidden_coefficient_count :]
        return build_coefficient_block(table, alpha, caption, note)


def build_coefficient_table(
    names: Sequence[str], estimates: EstimateWithCovariance, alpha: float
) -> pd.DataFrame:
    """Return the columns of `tidy()` for `estimates` (k,) and their `names`, with t limits at `alpha`."""
    check_alpha(alpha)
    values = estimates.value, estimates.std_error, estimates.statistic, estimates.p_value
    columns = list(names), *values, *estimates.compute_interval(alpha), estimates.df
    return pd.DataFrame(dict(zip(_TIDY_COLUMNS, columns, strict=True)))


def build_coefficient_block(table: pd.DataFrame, alpha: float, caption: str, note: str = "") -> TableBlock:
    """Format `table`, which has the columns of `tidy()` with limits at level 1 - `alpha`."""
    rows, columns = [], ("term", "statistic", "df", "p_value", *ESTIMATE_COLUMNS)
    for term, statistic, df, p_value, *values in zip(*(table[name] for name in columns), strict=True):
        estimate, std_error, *limits = numbers.format_at_precision(values, values[1])
        interval = numbers.format_interval(*limits)
        test = f"{statistic:z.2f}", numbers.format_df(df), numbers.format_p_value(p_value)
        rows.append([term, estimate, std_error, interval, *test])
    header = ["Term", "Estimate", "SE", numbers.format_confidence_level(alpha), "t", "df", "p"]
    return TableBlock(caption, header, rows, note=note)
