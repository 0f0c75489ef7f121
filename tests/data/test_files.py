"""A study read from a file by pandas gives the clean table's numbers, or an error that names the cause."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import rocreg
from rocreg import InputError
from tests.properties.analyses import simulate_study

CALLS = {
    "roc": lambda d, **k: rocreg.roc("D ~ y + z", d, adjust="age + site", **k),
    "rocglm": lambda d, **k: rocreg.rocglm("y ~ age + site", d, **k),
    "aucreg": lambda d, **k: rocreg.aucreg("y ~ age + site", d, **k),
    "inducedroc": lambda d, **k: rocreg.inducedroc("y ~ age + site", d, **k),
    "correctedroc": lambda d, **k: rocreg.correctedroc("D ~ cbind(y, y2)", d, **k),
    "maxauc": lambda d, **k: rocreg.maxauc("D ~ y + z", d, adjust="site", **k),
}
SITES = {1: "Leeds", 2: "Oslo", 3: "Zürich"}
GRADES = {1: "normal", 2: "benign", 3: "equivocal", 4: "suspicious", 5: "malignant"}
CODED = simulate_study(2, 45, 65).assign(
    y=lambda d: (100 * d.y).round(1).mask(d.index == 7),
    y2=lambda d: (100 * d.y2).round(1),
    z=lambda d: d.z.round(2),
    site=lambda d: d.site.map({"a": 1, "b": 2, "c": 3}),
    grade=lambda d: (d.y3.round() - 8).clip(1, 5),
)[["D", "y", "y2", "z", "age", "site", "grade"]]
STUDY = CODED.assign(site=CODED.site.map(SITES))
TEXT = STUDY.to_csv(index=False)
for_every_function = pytest.mark.parametrize("function", CALLS)


def read_csv_text(text):
    return pd.read_csv(io.StringIO(text))


def round_trip_excel(table, **layout):
    file = io.BytesIO()
    table.to_excel(file, index=False, **layout)
    return pd.read_excel(file)


def replace_first_cell(column, value):
    return STUDY.assign(**{column: STUDY[column].astype(object).mask(STUDY.index == 0, value)})


def assert_matches_clean_table(function, table, **keywords):
    fit, expected = CALLS[function](table, **keywords), CALLS[function](STUDY)
    assert fit.nobs == expected.nobs
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(fit.auc()[columns], expected.auc()[columns], rtol=1e-9)


ACCEPTED_TABLES = {
    "workbook": lambda: round_trip_excel(STUDY),
    "spaces after commas, and so for a missing number": lambda: read_csv_text(TEXT.replace(",", ", ")),
    "empty rows and columns": lambda: read_csv_text(TEXT.replace("\n", ",,\n") + ",,,,,,,,\n"),
    "two spellings of an accent": lambda: read_csv_text(
        TEXT.replace("ü", unicodedata.normalize("NFD", "ü"), 9)
    ),
    "a status stored as text": lambda: STUDY.astype({"D": str}),
}
REJECTED_TABLES = {
    "semicolons.*sep=';'": lambda: read_csv_text(STUDY.to_csv(index=False, sep=";", decimal=",")),
    "tabs.*sep=": lambda: read_csv_text(STUDY.to_csv(index=False, sep="\t")),
    "title row.*skiprows=": lambda: read_csv_text("Our study,,,,,,\n" + TEXT),
    "Unnamed.*title row": lambda: round_trip_excel(STUDY, startrow=2, startcol=1),
    "another sheet": lambda: round_trip_excel(pd.DataFrame({"Registry export": ["See the next sheet"]})),
    "Did you mean": lambda: STUDY.rename(columns=str.swapcase),
    "has no values": lambda: read_csv_text(TEXT.partition("\n")[0]),
    r"two values, but has 3.*45 \(1\)": lambda: read_csv_text(TEXT + "45,9,9,9,9,Total,9\n"),
    "y looks numeric.*'<50'.*Replace the text": lambda: round_trip_excel(replace_first_cell("y", "<50")),
    "y looks numeric.*decimal=','.*thousands=','": lambda: replace_first_cell("y", "1,250"),
}


@pytest.mark.parametrize("change", ACCEPTED_TABLES)
def test_accepted_tables_match_the_clean_table(change):
    table = ACCEPTED_TABLES[change]()
    for function in CALLS:
        assert_matches_clean_table(function, table)


@pytest.mark.parametrize("cause", REJECTED_TABLES)
def test_rejected_tables_name_the_cause(cause):
    table = REJECTED_TABLES[cause]()
    for call in CALLS.values():
        with pytest.raises(InputError, match=cause):
            call(table)


@pytest.fixture(params=["stata", "spss"])
def round_trip_labels(request, tmp_path):
    """Save a table with value labels, and read it back."""
    write, read = {
        "stata": (pyreadstat.write_dta, pd.read_stata),
        "spss": (pyreadstat.write_sav, pd.read_spss),
    }[request.param]

    def round_trip(table, **labels):
        write(table.astype(float), path := str(tmp_path / "study"), variable_value_labels=labels)
        return read(path)

    return round_trip


def test_value_labels_are_levels(round_trip_labels):
    table = round_trip_labels(CODED, D={0: "Healthy", 1: "Cancer"}, site=SITES | {9: "Refused"})
    for function in CALLS:
        assert_matches_clean_table(function, table, case="Cancer")


def test_labelled_grades_keep_their_order_or_raise(round_trip_labels):
    table, formula = round_trip_labels(CODED, grade=GRADES), "D ~ grade"
    if not table.grade.cat.ordered:  # pandas sorts SPSS labels by the alphabet
        with pytest.raises(InputError, match=r"no order.*ordered\(grade"):
            rocreg.roc(formula, table)
        formula = f"D ~ ordered(grade, levels={list(GRADES.values())})"
    assert rocreg.roc(formula, table).auc().estimate[0] == rocreg.roc("D ~ grade", CODED).auc().estimate[0]


@for_every_function
def test_labelled_missing_code_is_rejected(round_trip_labels, function):
    table = round_trip_labels(CODED.fillna({"y": 9999}), y={9999: "Not measured"}, site=SITES)
    with pytest.raises(InputError, match=r"y mixes numbers.*'Not measured'.*pd\.to_numeric"):
        CALLS[function](table)
    assert_matches_clean_table(function, table.assign(y=pd.to_numeric(table.y, errors="coerce")))


def test_unused_value_label_does_not_convert_marker_to_ranks(round_trip_labels):
    with pytest.raises(InputError, match=r"y holds numbers stored as \d+ categories.*astype\(float\)"):
        CALLS["inducedroc"](round_trip_labels(CODED, y={9999: "Not measured"}))


def test_unknown_is_not_the_highest_grade():
    grades = pd.Categorical(["low", "high", "Unknown"] * 4, ["low", "high", "Unknown"], ordered=True)
    with pytest.raises(InputError, match="'Unknown' at one end"):
        rocreg.roc("D ~ grade", {"D": [0, 1] * 6, "grade": grades})


def test_partly_labelled_categories_can_be_declared(round_trip_labels):
    fit = rocreg.rocglm("y ~ age + factor(site)", round_trip_labels(CODED, site={3: "Zürich"}))
    expected = CALLS["rocglm"](STUDY)
    np.testing.assert_allclose(fit.auc().estimate, expected.auc().estimate)
    np.testing.assert_allclose(fit.checks().p_value, expected.checks().p_value)
