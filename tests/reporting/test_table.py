"""A table contains each fit's numbers and the warnings of its summary."""

import csv
import io

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose

from rocreg import (
    InputError,
    RocregWarning,
    aucreg,
    correctedroc,
    datasets,
    inducedroc,
    maxauc,
    pool,
    roc,
    rocglm,
    table,
)

NUMBERS = ["estimate", "std_error", "conf_low", "conf_high"]
AT = {"age": [50, 70], "sex": "Male"}


def normalize_whitespace(result):
    return " ".join(result.as_text().split())


def test_numbers_equal_those_of_the_fits(screening):
    direct, area = rocglm("score ~ age + sex", screening), aucreg("score ~ sex + age", screening)
    induced, combined = inducedroc("score ~ age", screening), maxauc("D ~ Y1 + Y2", screening)
    single, corrected = roc("D ~ Y1 + Y2", screening), correctedroc("D ~ Y1", screening, icc=0.8)
    pooled = pool([induced, induced.update(data=screening.assign(score=screening.score.round()))])
    ages, level = {"age": AT["age"]}, {"alpha": 0.1}
    expected = {
        direct: [direct.tidy(**level), direct.auc(AT, **level)],
        area: [area.tidy(**level), area.auc(AT, **level)],
        induced: [induced.curve_coefficients(**level), induced.auc(ages, **level)],
        pooled: [pooled.curve_coefficients(**level), pooled.auc(ages, **level)],
        combined: [combined.tidy(**level), combined.auc(**level)],
        single: [single.auc(**level)],
        corrected: [corrected.auc(**level)],
    }
    actual = table(*expected, at=AT, **level)
    assert_allclose(
        actual.tidy()[NUMBERS], np.vstack([t[NUMBERS] for tables in expected.values() for t in tables])
    )
    assert "90% CI" in normalize_whitespace(actual)
    assert "inducedroc('score ~ age'), pooled over 2 imputations" in normalize_whitespace(actual)

    cells, row = actual.as_frame(), area.auc(AT, **level).iloc[1]
    assert cells.loc["AUC at age 70, sex Male", "(2)"] == (
        f"{row.estimate:.3f} ({row.conf_low:.3f} to {row.conf_high:.3f})"
    )
    areas = table(*expected, at=AT, coefficients=False, **level).as_frame()
    assert areas.equals(cells[cells.index.str.contains("AUC|Cases|Controls")])
    assert cells.loc["Y1", "(5)"] == "1 (anchor)"
    assert cells.loc["Coefficients of"].tolist()[:3] == ["probit ROC(t)", "logit AUC", "probit ROC(t)"]
    assert cells.loc["sex[T.Male]", "(3)"] == ""


def test_every_format_contains_every_cell(screening):
    actual = table([aucreg("score ~ age + sex", screening)] * 5, p_values=True)
    estimate = actual.as_frame().loc["Intercept", "(1)"].split()[0].lstrip("-")
    for text in (actual.as_text(), actual.as_html(), actual.as_latex(), actual.as_markdown()):
        assert text.count(estimate) >= 5
        assert text.count("p = ") + text.count("0.001") >= 15
    assert max(map(len, actual.as_text().splitlines())) <= 80


def test_names_come_from_a_dict_or_a_list(screening):
    adjusted = roc("D ~ score", screening, adjust="~ age")
    actual = table({"Crude": adjusted.pooled, "Adjusted": adjusted})
    assert actual.as_frame().equals(table(adjusted.pooled, adjusted, names=["Crude", "Adjusted"]).as_frame())
    assert actual.as_frame().index.tolist() == ["AUC", "Cases", "Controls"]
    assert "Adjusted roc('D ~ score', adjust='~ age')" in normalize_whitespace(actual)


def test_dropped_rows_and_failed_checks_are_shown(screening):
    incomplete = screening.assign(age=screening.age.mask(screening.index < 7))
    actual = table(
        rocglm("score ~ sex", incomplete),
        rocglm("I(score + (age - 60)^2) ~ age", incomplete, control_model="~ age"),
    )
    assert actual.as_frame().loc["Incomplete rows dropped"].tolist() == ["0", "7"]
    assert "(2) failed a model check" in normalize_whitespace(actual)
    assert "(1) failed" not in normalize_whitespace(actual)
    centres = datasets.multicentre()
    expected = f"antigen is missing for {centres.antigen.isna().sum()}."
    assert expected in normalize_whitespace(table(roc("D ~ assay + antigen", centres, by="centre")))


def test_a_restricted_fit_shows_its_partial_area(screening):
    fit = rocglm("score ~ sex", screening, baseline="free", grid=5, fpr_range=(0, 0.3))
    actual = table(fit).tidy()
    assert actual.term.tolist() == ["sex[T.Male]", "pAUC(0, 0.3) at sex Female", "pAUC(0, 0.3) at sex Male"]
    assert_allclose(actual.estimate[1:], fit.pauc((0, 0.3)).estimate)


def test_a_row_has_one_number_of_decimals(screening):
    actual = table([aucreg("score ~ I(age + 20)", screening, link=link) for link in ("logit", "identity")])
    assert actual.tidy().query("term == 'Intercept'").std_error.pipe(lambda e: e.max() > 1 > e.min())
    assert {len(cell.split()[0].partition(".")[2]) for cell in actual.as_frame().loc["Intercept"]} == {3}


def test_extrapolation_is_marked(screening):
    with pytest.warns(RocregWarning, match="beyond the data"):
        actual = table(rocglm("score ~ age", screening), at={"age": [60, 100]})
    assert actual.tidy().term.tolist()[3:] == ["AUC at age 60", "AUC at age 100 (extrapolated)"]


def test_separated_combination_explains_missing_coefficients(screening):
    with pytest.warns(RocregWarning):
        fit = maxauc("D ~ I(Y1 + 20 * S) + Y2", screening.assign(S=screening.D))
    assert "separates the cases from the controls" in normalize_whitespace(table(fit))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: table(), "one or more fits"),
        (lambda fit: table(fit, fit.auc()), "not a DataFrame"),
        (lambda fit: table(fit, fit, names=["a", "a"]), "2 different names"),
        (lambda fit: table(fit, fit, names="ab"), "2 different names"),
        (lambda fit: table(fit, at={"agee": 50}), "agee"),
        (lambda fit: table(fit.update(". ~ 1"), at={"age": 50}), "no model's AUC"),
        (lambda fit: table(fit, alpha=95), "alpha"),
        (lambda fit: table(fit).as_latex(width=0), "width"),
    ],
)
def test_invalid_calls_name_their_cause(screening, call, message):
    with pytest.raises(InputError, match=message):
        call(aucreg("score ~ age", screening))


@pytest.mark.parametrize("name", ["=1+1", "+1+1", "-1+1", "@SUM(1)", "{=1+1}", "#N/A", "\uff1d1+1"])
def test_exported_labels_are_text(screening, name):
    fit = rocglm(f"score ~ `{name}`", screening.assign(**{name: -screening.age}))
    result = table({name: fit, "-2.5": fit, "\t=1\x07": fit})
    frame, workbook = result.as_frame(), io.BytesIO()
    frame.to_excel(workbook)
    cells = [cell for row in openpyxl.load_workbook(workbook).active.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} == {"s"}
    header, *rows = csv.reader(io.StringIO(frame.to_csv()))
    assert header == ["term", f"'{name}", "-2.5", "' =1 "]
    [row] = [row for row in rows if row[0] == f"'{name}"]
    assert float(row[1].split()[0]) == pytest.approx(fit.params[name], abs=1e-3)
    assert row[1].startswith("-0.0")
    assert name in result.tidy().term.tolist()
