"""Parsing, column names, new data and errors."""

import math
import pickle
from math import log  # noqa: F401  (an imported function must not override the built-in one)

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from rocreg.errors import InputError, RocregWarning
from rocreg.formula import Table, compile_function, make_column_expression, parse_formula, parse_terms

ROWS = np.arange(24)
DATA = pd.DataFrame(
    {
        "y": np.cos(ROWS),
        "age": (40 + ROWS * 7 % 31).astype("int8"),
        "sex": np.resize(["Female", "Male"], 24),
        "stage": np.resize([1.0, 2.0, 3.0], 24),
    }
)


def fit_encoder(text, data=DATA, counts=None):
    table = Table(data)
    return parse_formula(text, table).terms.fit_encoder(table, np.arange(table.row_count), counts)


def test_terms_are_named_as_typed():
    encoder, matrix = fit_encoder(
        "y ~ I(age^2) + sex*factor( stage ) + `blood sugar` + ns(age, 2)",
        DATA.assign(**{"blood sugar": ROWS}),
    )
    assert encoder.column_names == (
        *("I(age^2)", "sex[T.Male]", "factor( stage )[T.2]", "factor( stage )[T.3]", "blood sugar"),
        *(
            "ns(age, 2)[1]",
            "ns(age, 2)[2]",
            "sex[T.Male]:factor( stage )[T.2]",
            "sex[T.Male]:factor( stage )[T.3]",
        ),
    )
    assert encoder.term_columns["sex:factor( stage )"] == [7, 8]
    assert encoder.levels == {"sex": ("Female", "Male"), "factor( stage )": (1, 2, 3)}
    assert encoder.reference_levels == {"sex": "Female", "factor( stage )": 1}
    assert encoder.column_counts == {"I(age^2)": 1, "blood sugar": 1, "ns(age, 2)": 2}
    assert matrix[0, 0] == 1600


@pytest.mark.parametrize(
    "name",
    [
        "CA19.9",
        "class",
        "C",
        "I",
        "log",
        "NA",
        "in",
        "f0",
        "a:b",
        "a`b\\",
        'it\'s ~ "x"',
        "2nd",
        "1",
        ".",
        "größe",
    ],
)
def test_any_column_name_works(name):
    code = make_column_expression(name).formula_text
    encoder, matrix = fit_encoder(f"y ~ {code} + log({code})", {"y": [0, 1], name: [1, math.e]})
    assert encoder.column_names[0] == name
    np.testing.assert_allclose(matrix, [[1, 0], [math.e, 1]])
    assert fit_encoder("y ~ .", {"y": [0, 1], name: [1, 2]})[0].terms.text == code


@pytest.mark.parametrize(
    ("left", "expected"),
    [("y - age", DATA.y - DATA.age), ("-y", -DATA.y), ("y/age", DATA.y / DATA.age), ("age^2", DATA.age**2.0)],
)
def test_left_side_is_arithmetic(left, expected):
    table = Table(DATA)
    response = parse_formula(f"{left} ~ sex", table).response
    assert (response.label, response.formula_text) == (left, f"I({left})")
    np.testing.assert_allclose(response.evaluate_column(table, np.array([5, 2])), expected[[5, 2]], rtol=1e-6)


def test_dot_omits_the_response_and_excluded_columns():
    terms = parse_formula("scale(y) ~ . + age:sex", Table(DATA), exclude=["stage"]).terms
    assert (terms.text, terms.variables) == ("age + sex + age:sex", ("age", "sex"))
    assert terms.drop_variables(["sex"]).text == "age"
    assert terms.drop_variables(["sex", "age"]).text == "1"
    assert parse_terms("~ age - 1", Table(DATA), "slope=").text == "0 + age"


def test_cbind_has_parts():
    table = Table(DATA)
    [replicates] = parse_formula("sex ~ cbind(y, log(age, 2))", table).terms.factors
    assert [(part.label, part.variables) for part in replicates.parts] == [
        ("y", ("y",)),
        ("log(age, 2)", ("age",)),
    ]
    assert make_column_expression("y").parts == (make_column_expression("y"),)
    with pytest.raises(InputError, match="2 columns"):
        replicates.evaluate_column(table, ROWS)


def test_caller_lazy_imports_are_resolved():
    script = """
lazy import math
lazy from math import pi
lazy from scipy.special import expit
table = Table({"x": [1.0, 2.0]})
matrix = parse_terms("I(x * pi) + I(x * math.e) + expit(x)", table, "a test").fit_encoder(table, rows)[1]
"""
    names = {"Table": Table, "parse_terms": parse_terms, "rows": np.arange(2), "__name__": "script"}
    exec(script, names)
    x = np.array([1.0, 2.0])
    np.testing.assert_allclose(names["matrix"].T, [x * np.pi, x * np.e, 1 / (1 + np.exp(-x))])


def test_caller_functions_and_constants_are_picklable():
    cutoff, unrelated = 50, np.zeros(100_000)  # noqa: F841

    def center(values):  # overrides the built-in function
        return values - 1

    table = Table(DATA)
    encoder, _ = parse_formula("y ~ center(age) + I(age > cutoff)", table).terms.fit_encoder(table, ROWS)
    stored = pickle.dumps(encoder)
    assert len(stored) < 5000
    np.testing.assert_array_equal(
        pickle.loads(stored).build_matrix(Table({"age": [50, 51]})), [[49, 0], [50, 1]]
    )


def test_variable_outside_the_data_is_rejected():
    dose, pair = np.ones(24), [1, 2]  # noqa: F841
    table = Table(DATA)
    for text in ("dose", "I(age * dose)", "np.where(age > 50, dose, 0)", "I(age * pair)"):
        with pytest.raises(InputError, match="column"):
            parse_terms(text, table, "slope=").fit_encoder(table, ROWS)


@pytest.mark.parametrize("fitted", [[1, 2, 3], ["1", "2", "3"], pd.Categorical([1.0, 2.0, 3.0])])
@pytest.mark.parametrize("given", [[3, 1], [3.0, 1.0], ["3", " 1"], pd.Categorical([3, 1])])
def test_new_data_is_cast_to_the_fitted_types(fitted, given):
    encoder, _ = fit_encoder("y ~ factor(stage)", {"y": [0, 1, 2], "stage": fitted})
    np.testing.assert_array_equal(encoder.build_matrix(Table({"stage": given})), [[0, 1], [0, 0]])
    assert list(encoder.evaluate_factor("factor(stage)", Table({"stage": given})).codes) == [2, 0]


def test_new_data_accepts_equivalent_label_types():
    data = {"y": [0, 1], "dose": ["1.5", "2"], "flag": [True, False], "band": pd.cut([1, 9], [0, 5, 10])}
    encoder, _ = fit_encoder("y ~ as.numeric(dose) + flag + band", data)
    np.testing.assert_array_equal(
        encoder.build_matrix(Table({"dose": 7.25, "flag": 1, "band": "(5, 10]"})), [[7.25, 1, 1]]
    )


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"age": [50]}, "'sex'"),
        ({"age": [50, None], "sex": "Male"}, "age is missing in 1 row"),
        ({"age": [50], "sex": ["twins"]}, "sex has 'twins'.*'Female', 'Male'"),
        ({"age": [50], "sex": [1]}, "sex has 1"),
        ({"age": ["old"], "sex": ["Male"]}, "age .*'old'"),
        ({"age": [0], "sex": ["Male"]}, r"log\(age\).*age is 0"),
    ],
)
def test_invalid_new_data_error_names_the_cause(new, message):
    with pytest.raises(InputError, match=message):
        fit_encoder("y ~ log(age) + sex")[0].build_matrix(Table(new))


def test_levels_come_from_the_rows_used():
    table = Table(DATA.assign(stage=DATA.stage.map({1: "I", 2: "II", 3: "III"})))
    encoder, _ = parse_terms("stage", table, "slope=").fit_encoder(table, ROWS[ROWS % 3 > 0])
    assert encoder.column_names == ("stage[T.III]",)
    with pytest.raises(InputError, match="stage has 'I'"):
        encoder.build_matrix(table)


def test_rows_with_zero_count_do_not_affect_knots():
    _, matrix = fit_encoder("y ~ ns(age, 3)", counts=(DATA.age < 60).to_numpy(float))
    np.testing.assert_allclose(matrix[DATA.age < 60], fit_encoder("y ~ ns(age, 3)", DATA[DATA.age < 60])[1])


@pytest.mark.parametrize("zeros", [10, 18])
def test_zero_inflated_spline_has_full_rank(zeros):
    _, matrix = fit_encoder("y ~ ns(packs, 3)", DATA.assign(packs=np.where(zeros > ROWS, 0, ROWS)))
    assert np.linalg.matrix_rank(np.column_stack([np.ones(24), matrix])) == 4


@pytest.mark.parametrize(
    ("text", "message"), [("y ~ age^2", r"I\(age\^2\)"), ("y ~ age - stage", "removes nothing")]
)
def test_probable_mistakes_warn_every_time(text, message):
    for _ in range(2):
        with pytest.warns(RocregWarning, match=message):
            assert fit_encoder(text)[0].column_names == ("age",)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (". - ID", "'ID'"),
        ("log(agee)", "Did you mean 'age'"),
        ("sqr(age)", r"Did you mean sqrt\(\)"),
        ("offset(age)", "offsets"),
        ("age + (1|sex)", "cluster="),
        ("age + (age|sex)", "cluster="),
        ("s(age)", r"ns\(x"),
        ("is.na(age)", "dropped first"),
        ("age.fillna(0)", "dropped first"),
        ("age > 50", r"I\(age > 50\)"),
        ("2*age", r"inside I\(\)"),
        ("(age - 1)", "outside brackets"),
        ("age sex", "backticks"),
        ("'age'", "backticks"),
        ("log(age", "unexpected end"),
        ("age ~ sex", "one ~"),
        ("y + age", "both sides"),
        ("I(40 < age < 60)", "&"),
        ("log(age - 40)", r"log\(age - 40\) .* 1 row, where age is 40"),
        ("I(log(age - 50) > 1)", "undefined"),
        ("log(sex)", "'Female', 'Male'"),
        ("I(sex > 'Female')", "no order"),
        ("I(sex == 'male')", "Did you mean 'Male'"),
        ("I(stage == c(1, 2))", "%in%"),
        ("I(age > 100)", "False in every row"),
        ("max(age, 50)", "pmax"),
        ("mean(age)", "each row"),
        ("age.rank()", "other rows"),
        ("np.cumsum(age)", "other rows"),
        ("factor(y)", "identifier"),
        ("factor(stage, levels=1:2)", "has 3"),
        ("cut(age, c(40, 60, 80))", "40 falls outside"),
        ("relevel(factor(stage + 1), ref=3)", "in quotes"),
        ("as.numeric(factor(age))", r"as\.character"),
        ("C(sex, Treatment('X'))", "'X'"),
        ("ns(age, df=1e9)", "whole number"),
        ("ns(age, knots=99)", "99"),
        ("ns(age, fd=3)", r"ns\(\) got an unexpected keyword argument 'fd'"),
        ("C(sex, how=1)", r": C\(\) got an unexpected keyword argument 'how'"),
        ("C(sex, Sum(omit=1))", r": Sum\(\) got"),
        ("C(stage, contr.treatment(2))", "n=2 levels, but there are 3"),
        ("C(sex, contr.sum, base=2)", "only treatment"),
        ("relevel(sex)", r": relevel\(\) missing .* 'ref'"),
        ("cut(age, seq(1, 2, 3, 4, 5))", r": seq\(\) has the wrong number"),
        ("qnorm(age, sex)", r": qnorm\(\) has the wrong number or type"),
        ("rms::rcs(age)", "unknown"),
        ("ifelse(age > 50, factor(sex), 'young')", r"as\.character.*as\.numeric"),
        ("poly(stage, 3)", "distinct"),
        ("poly(age, stage)", "first argument"),
        ("exp(age * 10):exp(age * 9)", "too large"),
        ("I(" * 400 + "age" + ")" * 400, "too"),
    ],
)
def test_errors_name_the_cause(right, message):
    with pytest.raises(InputError, match=message):
        fit_encoder(f"y ~ {right}")


@pytest.mark.parametrize("name", ["Intercept", "Unnamed: 0", "sex[T.Male]"])
def test_misleading_column_names_are_rejected(name):
    with pytest.raises(InputError, match=name[:3]):
        fit_encoder("y ~ .", DATA.assign(**{name: ROWS}))


def test_oversized_requests_are_rejected():
    wide = {f"x{number}": [0, 1] for number in range(300)}
    with pytest.raises(InputError, match="20,000 terms"):
        fit_encoder("x0 ~ .^3", wide)
    wider = {f"x{number}": [0, 1] for number in range(5000)}
    with pytest.raises(InputError, match="4,999 terms, which 2 rows"):
        fit_encoder("x0 ~ " + " + ".join(list(wider)[1:]), wider)
    long = np.arange(40_000)
    with pytest.raises(InputError, match="cells"):
        fit_encoder("y ~ factor(a) * factor(b)", {"y": long, "a": long % 200, "b": long // 200})
    cells = np.arange(100_000)
    with pytest.raises(InputError, match="3,599 columns for 100,000 rows"):
        fit_encoder("y ~ factor(a) * factor(b)", {"y": cells, "a": cells % 60, "b": cells // 60 % 60})
    with pytest.raises(InputError, match="501 levels"):
        fit_encoder("y ~ a", {"y": long, "a": pd.Categorical(long % 501)})


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("qnorm(t)", ndtri),
        ("t^2", np.square),
        ("1-t", lambda t: 1 - t),
        ("1", np.ones_like),
        ("log(-log(1 - t))", lambda t: np.log(-np.log(1 - t))),
        ("t > cutoff", lambda t: t > 0.25),
        ("ndtri(t) * (t < 0.5)", lambda t: ndtri(t) * (t < 0.5)),
        ("np.clip(t, 0.2, 0.3)", lambda t: np.clip(t, 0.2, 0.3)),
    ],
)
def test_baseline_entries_preserve_input_shape(text, function):
    cutoff, t = 0.25, "not the argument"  # noqa: F841
    compiled = pickle.loads(pickle.dumps(compile_function(text, "t")))
    for at in (np.array(0.3), np.linspace(0.1, 0.9, 6).reshape(2, 3).T, np.zeros(0)):
        assert compiled(at).shape == at.shape
        np.testing.assert_allclose(compiled(at), function(at).astype(float))


@pytest.mark.parametrize(
    "text", ["age", "qnrom(t)", "ns(t, 2)", "t - mean(t)", "np.cumsum(t)", "c(1, 2)", "'t'", "", 1]
)
def test_invalid_baseline_entries_are_rejected(text):
    with pytest.raises(InputError):
        compile_function(text, "t")
