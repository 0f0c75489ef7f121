"""A coefficient table's p-value follows from its t statistic and its degrees of freedom."""

import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rocreg import aucreg, datasets, inducedroc, maxauc, rocglm


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (rocglm, "score ~ age"),
        (aucreg, "score ~ age"),
        (inducedroc, "score ~ age"),
        (maxauc, "D ~ score + Y1"),
    ],
)
def test_p_value_follows_from_t_and_df(function, formula):
    fit = function(formula, datasets.screening(60, 90).assign(id=lambda data: data.index % 12), cluster="id")
    tidy = fit.tidy()
    assert (tidy.df < 12).all()
    assert_allclose(tidy.p_value, 2 * stats.t.sf(abs(tidy.statistic), tidy.df))
    assert any(line.split()[-3:] == ["t", "df", "p"] for line in str(fit).splitlines())
