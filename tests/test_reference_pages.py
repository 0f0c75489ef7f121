"""The calls on the reference pages run, and the rows marked as tested agree with pROC."""

import re
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import rocreg

PAGES = Path(__file__).parents[1] / "vignettes/reference"
CALLS = re.findall(
    r'`(?:fit = )?((?:roc|rocglm|inducedroc)\(".*?)`', (PAGES / "coming-from.md").read_text("utf-8")
)


@pytest.mark.parametrize("call", CALLS)
def test_migration_page_calls_run(screening, call):
    namespace = {name: getattr(rocreg, name) for name in rocreg.__all__}
    data = screening.assign(y=screening.score, y1=screening.Y1, y2=screening.Y2)
    data = data.assign(
        rating=data.y.rank() // 101, time=1 + data.index % 7, event=data.D * (1 + data.index % 5 // 4)
    )
    assert re.search("AUC|estimate", str(eval(call, namespace | {"df": data})))


def test_reporting_examples_run(screening):
    namespace = {"rocreg": rocreg, "df": screening, "imputed": [screening, screening.round()]}
    for block in re.findall(r"```python\n(.*?)```", (PAGES / "reporting.md").read_text("utf-8"), re.DOTALL):
        exec(block, namespace)
    assert namespace["logit"].formula == "log(score) ~ sex"
    assert namespace["models"].as_frame().columns.tolist() == ["Age", "Age and sex"]
    assert len(namespace["pooled"].fits) == 2


def test_points_agree_with_proc():
    # pROC 1.18.0: r <- roc(D ~ a, levels = 0:1, direction = "<"), and coords(r, ...) as on the page.
    # The areas and the paired test are in tests/models/roc.
    data = {"D": [1] * 9 + [0] * 11, "a": [3, 5, 5, 7, 8, 2, 9, 6, 6, 1, 2, 2, 5, 4, 3, 6, 1, 0, 4, 7]}
    fit, tolerance = rocreg.roc("D ~ a", data), {"atol": 1e-7}
    assert_allclose(fit.roc([0.1, 0.3]).estimate, [0.3555556, 0.7777778], **tolerance)
    assert_allclose(1 - fit.roc(tpr=0.7).estimate, 0.7590909, **tolerance)
    assert_allclose(fit.accuracy(5).estimate[:2], [0.7777778, 0.7272727], **tolerance)
    youden = fit.threshold(best="youden")[["estimate", "apparent_sensitivity", "apparent_specificity"]]
    assert_allclose(youden, [[5, 0.7777778, 0.7272727]], **tolerance)
    curve = fit.curve()[::-1]
    assert_allclose(11 * (1 - curve.fpr), [0, 1, 3, 5, 6, 8, 9, 10, 11, 11, 11], **tolerance)
    assert_allclose(9 * curve.tpr, [9, 9, 9, 8, 7, 7, 5, 3, 2, 1, 0], **tolerance)
