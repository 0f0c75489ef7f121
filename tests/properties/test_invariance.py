"""Equivalent encodings of a study give equal results."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rocreg
from tests.properties.analyses import (
    FUNCTIONS,
    MARKERS,
    assert_tables_equal,
    build_analysis_strategy,
    build_seeded_settings,
    simulate_study,
)

pytestmark = pytest.mark.filterwarnings("ignore::rocreg.RocregWarning")
SCALE_FACTORS = st.sampled_from([1 / 3, 1e-7, 18.016, 1e9])
MONOTONE_FUNCTIONS = st.sampled_from([np.exp, np.log, lambda y: -1 / y, lambda y: (y - 10.25) ** 3])


def build_recoder(**transforms):
    """Return a function that applies `transforms`, by column name, to the columns that a table has."""
    return lambda table: table.assign(
        **{name: transform(table[name]) for name, transform in transforms.items() if name in table}
    )


def map_marker_columns(transform):
    return dict.fromkeys([*MARKERS, "z"], transform)


def convert_thresholds(tables, transform):
    """Convert the thresholds in `tables` to the original units with the linear function `transform`."""
    if (table := tables.get("threshold")) is None:
        return tables
    limits = np.sort(transform(table[["conf_low", "conf_high"]].to_numpy()))
    table = table.assign(
        estimate=transform(table.estimate),
        std_error=table.std_error * abs(transform(1e9) - transform(0)) / 1e9,
        conf_low=limits[:, 0],
        conf_high=limits[:, 1],
    )
    return tables | {"threshold": table}


def check_row_order(analysis, draw):
    shuffled = analysis.data.sample(frac=1, random_state=draw(st.integers(0, 99)))
    assert_tables_equal(analysis.collect_tables(), replace(analysis, data=shuffled).collect_tables())


def check_units(analysis, draw):
    marker_factor, age_factor, weight_factor = draw(SCALE_FACTORS), draw(SCALE_FACTORS), draw(SCALE_FACTORS)
    # Box-Cox depends on the marker's origin, and a combination's threshold on all its markers'.
    model = analysis.model
    origin = 0 if model.keywords.get("transform") == "boxcox" or model.function == "maxauc" else 32
    recode_columns = build_recoder(
        **map_marker_columns(lambda y: (y + origin) * marker_factor),
        age=lambda age: (age + 1900) * age_factor,
        w=lambda w: w * weight_factor,
    )
    caliper = {"caliper": {"age": 5 * age_factor}} if "caliper" in analysis.model.keywords else {}
    transformed = analysis.apply_change(recode_columns, **caliper).collect_tables()
    assert_tables_equal(
        analysis.collect_tables(), convert_thresholds(transformed, lambda y: y / marker_factor - origin)
    )


def check_level_names(analysis, draw):
    """The new names sort in another order, so that each factor gets another reference level."""
    sites = dict(zip("abc", draw(st.permutations(["Zürich", "St. Paul's", "<b>"])), strict=True))
    # Subgroups and the terms of a score come in the levels' order.
    keeps_order = "by" in analysis.model.keywords or analysis.model.function == "maxauc"
    recode_columns = build_recoder(
        site=lambda site: site.map(sites),
        sex=lambda sex: sex.map({"F": "female" if keeps_order else "woman", "M": "man"}),
        D=lambda status: status.map({1: "case", 0: "control"}),
        id=lambda number: "P" + (999 - number).astype(str),
        area=lambda area: area.map({0: "south", 1: "north"}),
    )
    assert_tables_equal(
        analysis.collect_tables(), analysis.apply_change(recode_columns, case="case").collect_tables()
    )


def check_frequency_weights(analysis, draw):
    repeated = replace(analysis, data=analysis.data.loc[analysis.data.index.repeat(analysis.data.n)])
    assert_tables_equal(repeated.collect_tables(), analysis.apply_change(freq="n").collect_tables())


def check_direction(analysis, draw):
    """A power of a negative marker is undefined, so Box-Cox takes the reciprocal."""
    if analysis.model.keywords.get("transform") == "boxcox":
        transformed = analysis.apply_change(
            build_recoder(**map_marker_columns(np.reciprocal)), direction="lower"
        ).collect_tables()
        assert_tables_equal(analysis.collect_tables(), transformed, skip=["threshold"])
    else:
        transformed = analysis.apply_change(
            build_recoder(**map_marker_columns(np.negative)), direction="lower"
        ).collect_tables()
        assert_tables_equal(analysis.collect_tables(), convert_thresholds(transformed, np.negative))


def check_signs(analysis, draw):
    """maxauc has no direction: it estimates each marker's sign."""
    recode_columns = build_recoder(**{draw(st.sampled_from(["y", "z"])): np.negative})
    assert_tables_equal(analysis.collect_tables(), analysis.apply_change(recode_columns).collect_tables())


def check_ranks(analysis, draw):
    transformed = analysis.apply_change(
        build_recoder(**map_marker_columns(draw(MONOTONE_FUNCTIONS)))
    ).collect_tables()
    assert_tables_equal(analysis.collect_tables(), transformed, skip=["threshold"])


CASES = [
    *(
        (check, name)
        for check in (check_row_order, check_units, check_level_names, check_frequency_weights)
        for name in FUNCTIONS
    ),
    *((check_signs if name == "maxauc" else check_direction, name) for name in FUNCTIONS),
    *((check_ranks, name) for name in ("roc", "rocglm", "aucreg")),
]


@pytest.mark.parametrize(("check", "function"), CASES)
@build_seeded_settings(5)
@given(st.data())
def test_invariance(check, function, data):
    def is_applicable(model):
        return model.is_rank_invariant or check is not check_ranks

    check(data.draw(build_analysis_strategy(function, is_applicable)), data.draw)


def test_ordinal_standard_errors_are_invariant_to_the_reference_level():
    data = simulate_study(2578, 66, 63, "ratings")
    relabelled = data.assign(sex=data.sex.map({"F": "woman", "M": "man"}))
    actual, expected = (rocreg.roc("D ~ y", table, adjust="age + sex").auc() for table in (relabelled, data))
    np.testing.assert_allclose(actual.std_error, expected.std_error, rtol=1e-5)


def test_ordinal_sensitivity_intervals_are_rank_invariant():
    data = simulate_study(10_000, 68, 83, "detection limit")
    actual, expected = (
        rocreg.roc(formula, data, adjust="age + sex").roc(0.37) for formula in ("D ~ exp(y)", "D ~ y")
    )
    np.testing.assert_allclose(actual.conf_low, expected.conf_low, rtol=1e-5)
