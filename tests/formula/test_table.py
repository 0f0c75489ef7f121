"""Every storage and format of a column gives the cleaned column, or an error that names the cause."""

import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rocreg.errors import InputError
from rocreg.formula import Table, parse_formula, to_marker_values, widen_float32

COLUMNS = {"n": [3, None, 5], "x": [0.5, 1.5, None], "sex": ["M ", "", " F"], "flag": [True, None, False]}
STORAGES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "objects": lambda d: pd.DataFrame(d, dtype=object),
    "nullable": lambda d: pd.DataFrame(d).convert_dtypes(),
    "arrow-backed": lambda d: pa.table(d).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "polars-series": lambda d: pl.DataFrame(d).to_dict(),
    "pyarrow": pa.table,
    "pyarrow-arrays": lambda d: {name: pa.array(values) for name, values in d.items()},
    "padded-names": lambda d: pd.DataFrame(d).rename(columns="\ufeff{} ".format),
}


def read_column(values):
    return Table({"v": values}).get_column("v")


@pytest.mark.parametrize("storage", STORAGES)
def test_every_storage_gives_the_same_columns(storage):
    table = Table(STORAGES[storage](COLUMNS))
    assert (table.column_names, table.row_count, list(table.index)) == (tuple(COLUMNS), 3, [0, 1, 2])
    np.testing.assert_array_equal(table.get_column("n"), [3, np.nan, 5])
    np.testing.assert_array_equal(table.read_floats("flag", "freq="), [1, np.nan, 0])
    assert table.get_column("x").dtype == np.float64
    assert list(table.get_column("sex").categories) == ["F", "M"]
    assert list(table.get_column("sex").codes) == [1, -1, 0]
    assert list(table.get_column("flag").categories) == [False, True]
    assert list(table.get_missing_mask("sex")) == [False, True, False]
    codes, labels = table.read_codes("n", "cluster=")
    assert (list(codes), list(labels)) == ([0, -1, 1], [3, 5])


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["high", "low ", "low"], ["low", "none", "low ", "high"], ordered=True),
        pl.Series(["high", "low", "low"], dtype=pl.Enum(["low", "none", "high"])),
        pa.chunked_array([pa.DictionaryArray.from_arrays([2, 0, 0], ["low", "none", "high"], ordered=True)]),
    ],
)
def test_level_order_is_kept_and_unused_levels_are_dropped(values):
    assert list(read_column(values).categories) == ["low", "high"]
    assert list(to_marker_values(read_column(values), "v")) == [2, 1, 1]


def test_unordered_labels_are_rejected_as_marker():
    with pytest.raises(InputError, match=r"'high', 'low'.*ordered\(v"):
        to_marker_values(read_column(["low", "high"]), "v")


@pytest.mark.parametrize(
    "values",
    [
        [1, " ", Decimal("2.5")],
        [np.int8(1), pd.NA, 2.5],
        np.ma.array([1, 9, 2.5], mask=[0, 1, 0]),
        (1, None, 2.5),
    ],
)
def test_numbers_among_blanks_are_numeric(values):
    np.testing.assert_array_equal(read_column(values), [1, np.nan, 2.5])


@pytest.mark.parametrize(
    "labels",
    [
        ["<40", "40-60", ">60"],
        ["0", "1-2", "3+"],
        ["None", "mild", "unknown"],
        ["10 mg", "20 mg"],
        ["T1", "T2"],
    ],
)
def test_labels_with_digits_are_categories(labels):
    assert list(read_column(labels)) == labels


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.5, 2.5, "<0.1"], "'<0.1'"),
        (["<0.1"] * 9 + ["0.4", "0.7"], "'<0.1'"),
        (["45,2", "3,1"], "'45,2'.*decimal"),
        (["4.5 mg/L", "3.1 mg/L"], "mg/L"),
        (["12%", "40%"], "12%"),
        ([50, "unknown", 61], "'unknown'"),
        (["50", "61", "NA", "."], r"'\.', 'NA'"),
        (["1", "2", "3a"], r"'3a'.*factor\(v\)"),
        (["1", "2"], r"stored as text.*as\.numeric\(v\)"),
        (["M", "F", "N/A"], "'N/A'"),
        (["many", "few", "MANY"], "'MANY', 'many'"),
        ([1.0, np.inf], "infinite in 1 row"),
        ([10**400, 1], "too large"),
        (pd.to_datetime(["2020-01-01"]), "dates"),
        (pd.to_timedelta([3], "D"), "dates or times"),
        ([datetime.date(2020, 1, 1), 3], "dates"),
        (pl.Series([datetime.date(2020, 1, 1)]), "dates"),
        ([[1], [2]], "lists"),
        (np.array([1j]), "real number"),
        (np.ones((2, 2)), "not a column"),
    ],
)
def test_ambiguous_columns_are_rejected_by_name(values, message):
    with pytest.raises(InputError, match=f"^v .*{message}"):
        read_column(values)


@pytest.mark.parametrize("variant", ["Male.", "Male\0"])
def test_label_with_final_period_or_padding_is_rejected(variant):
    with pytest.raises(InputError, match="differ only in"):
        read_column(pd.array(["Male", "Female", variant], "string[pyarrow]"))


def test_declared_categories_are_accepted():
    assert list(read_column(pd.Categorical(["a", "A", "NA", "1"]))) == ["a", "A", "NA", "1"]
    table = Table({"y": [1, 2, 3], "stage": ["1", "2", "3a"]})
    assert not table.get_missing_mask("stage").any()
    parse_formula("y ~ factor(stage)", table)
    assert list(table.get_column("stage")) == ["1", "2", "3a"]


def test_identifiers_may_be_long_or_mixed():
    codes, labels = Table({"id": ["b ", 7, "7", None, "b", 10.0]}).read_codes("id", "cluster=")
    assert (list(codes), list(labels)) == ([2, 0, 0, -1, 2, 1], [7, 10, "b"])
    for storage in (pd.array, pl.Series, list, lambda ids: pa.chunked_array([ids])):
        assert list(Table({"id": storage([2**60 + 1, 2**60, None])}).read_codes("id", "cluster=")[0]) == [
            1,
            0,
            -1,
        ]
    with pytest.raises(InputError, match="'P1', 'p1'"):
        Table({"id": ["p1", "P1"]}).read_codes("id", "cluster=")


def read_csv_text(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"Age": [1], "sex": [1]}, "'age', needed by weights=.*Did you mean 'Age'"),
        (read_csv_text("D;age\n1;40,5\n"), "semicolons.*sep=';'"),
        (read_csv_text("Our study,,\nD,age,sex\n1,40,M\n"), "title row"),
        (read_csv_text("Our study\nD,age,sex\n1,40,M\n"), "title row"),
        (read_csv_text("age,D\n40,1\n").set_index("age"), "reset_index"),
        (pd.DataFrame([[1, 2]], columns=["age", "age "]), "2 columns named 'age'"),
        ({"age": [1, 2], "sex": [1]}, "sex has 1 value but age has 2"),
        ({"age": pd.Series([1, 2]), "sex": pd.Series([1, 2], [1, 0])}, "different index"),
        ({"age": ["old"]}, "weights= needs numbers.*'old'"),
        ("study.csv", "this is a str"),
        (pl.LazyFrame({"age": [1]}), "lazy"),
    ],
)
def test_invalid_tables_name_the_cause(data, message):
    with pytest.raises(InputError, match=message):
        Table(data).read_floats("age", "weights=")


def test_float32_is_widened_to_its_decimal():
    assert widen_float32(np.float32(0.22)) == 0.22


def test_unused_columns_are_not_read():
    data = pd.DataFrame([[1.0, [], "x", "y"]], columns=[2020, "notes", "same", "same"], index=["p1"])
    table = Table(data)
    assert list(table.get_column("2020")) == [1]
    assert list(table.index) == ["p1"]


def test_columns_are_read_only():
    values = np.ones(3)
    assert not read_column(values).flags.writeable
    assert values.flags.writeable


def test_without_data_variables_come_from_the_caller():
    y, age, knots = pd.Series([1.0, 2, 3, 4], list("abcd")), [30, 40, 50, 60], [45]  # noqa: F841
    shuffled, short = y[::-1], [1, 2]  # noqa: F841
    table = Table(None)
    assert parse_formula("y ~ ns(age, knots=knots)", table).terms.variables == ("age",)
    assert (table.column_names, table.row_count, list(table.index)) == ((), 4, list("abcd"))
    for text, message in {
        "shuffled": "different index",
        "short": "2 values",
        "agee": "'age'",
        ".": "pass data",
    }.items():
        with pytest.raises(InputError, match=message):
            parse_formula(f"y ~ {text}", Table(None))
