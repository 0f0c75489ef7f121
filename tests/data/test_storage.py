"""Every storage of one table gives one result, in every model function."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rocreg

GRADES = ["none", "mild", "severe"]
FLOATS, INTEGERS = ["y", "y2", "z", "weight"], ["D", "age", "id"]
CALLS = {
    "roc": ("D ~ y + grade", {"adjust": "~ site", "weights": "weight"}),
    "rocglm": ("y ~ age + grade", {"cluster": "id"}),
    "aucreg": ("y ~ z + site + smoker", {"weights": "weight"}),
    "inducedroc": ("y ~ age + grade", {"cluster": "id"}),
    "correctedroc": ("D ~ cbind(y, y2)", {}),
    "maxauc": ("D ~ y + z", {"method": "logistic", "adjust": "~ site"}),
}


@cache
def make_table(seed, row_count=160):
    rng = np.random.default_rng(seed)
    status = np.arange(row_count) % 2
    marker = 5 + status + rng.normal(size=row_count)
    return pd.DataFrame(
        {
            "D": status,
            "y": np.where(rng.random(row_count) < 0.03, np.nan, marker.round(2)),
            "y2": (marker + rng.normal(0, 0.4, row_count)).round(2),
            "z": (status / 2 + rng.normal(size=row_count)).round(1),
            "weight": rng.uniform(0.5, 2, row_count).round(1),
            "age": rng.integers(40, 70, row_count),
            "id": np.arange(row_count) // 4,
            "smoker": rng.random(row_count) < 0.4,
            "site": rng.choice(["<40 beds", "40+ beds"], row_count),
            "grade": pd.Categorical.from_codes(rng.integers(0, 3, row_count), GRADES, ordered=True),
        }
    )


def convert_to_float32(table):
    return table.astype(dict.fromkeys(FLOATS, "float32") | dict.fromkeys(INTEGERS, "int8"))


def convert_to_arrow_backed(table):
    return pa.Table.from_pandas(table).to_pandas(types_mapper=pd.ArrowDtype)


def convert_to_sparse(table):
    numbers = {name: pd.arrays.SparseArray(table[name]) for name in [*FLOATS, *INTEGERS, "smoker"]}
    return table.assign(**numbers)


def convert_to_polars(table):
    return pl.from_pandas(table).with_columns(pl.col("grade").cast(pl.String).cast(pl.Enum(GRADES)))


STORAGES = {
    "numpy": lambda table: {name: column.values for name, column in table.items()},
    "big-endian": lambda table: table.astype(dict.fromkeys(FLOATS, ">f4") | dict.fromkeys(INTEGERS, ">i4")),
    "objects": lambda table: table.assign(
        **{name: pd.Series(list(table[name].values), dtype=object) for name in table if name != "grade"}
    ),
    "nullable": lambda table: table.convert_dtypes(),
    "arrow-backed": convert_to_arrow_backed,
    "sparse": convert_to_sparse,
    "polars": convert_to_polars,
    "polars Int128": lambda table: convert_to_polars(table).cast(dict.fromkeys(INTEGERS, pl.Int128)),
    "polars Categorical": lambda table: convert_to_polars(table).cast({"site": pl.Categorical}),
    "pyarrow": pa.Table.from_pandas,
    "unused levels": lambda table: table.assign(
        grade=table.grade.cat.set_categories(["absent", "none", "mild", "moderate", "severe", "Unknown"]),
        site=pd.Categorical(table.site, ["closed", "<40 beds", "40+ beds"]),
        D=pd.Categorical(table.D, [0, 1, 9]),
        id=pd.Categorical(table.id, range(-5, 100)),
    ),
}


def compute_result(name, data):
    formula, options = CALLS[name]
    fit = getattr(rocreg, name)(formula, data, **options)
    return fit.nobs, fit.auc(), getattr(fit, "params", pd.Series())


@cache
def compute_expected(name, seed):
    return compute_result(name, make_table(seed))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("seed", "convert_precision"), [(0, pd.DataFrame), (1, convert_to_float32)])
def test_storage_does_not_change_the_result(storage, seed, convert_precision):
    data = STORAGES[storage](convert_precision(make_table(seed)))
    for name in CALLS:
        (row_count, auc, params), expected = compute_result(name, data), compute_expected(name, seed)
        assert row_count == expected[0]
        pd.testing.assert_frame_equal(auc, expected[1], check_exact=True, obj=name)
        pd.testing.assert_series_equal(params, expected[2], check_exact=True, obj=name)
