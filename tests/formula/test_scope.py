"""A fit keeps the constants and functions that its formulas took from the calling code."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rocreg import InputError, aucreg, rocglm
from rocreg.formula.update import update_formula

cutoff = 55  # has the name of a local variable in several tests
SETTINGS = {"threshold": 60}


def is_old(age):
    return age > SETTINGS["threshold"]


def fit_with_cutoff(data, cutoff):
    return aucreg("score ~ I(age > cutoff)", data)


def make_fitter(data, cutoff):
    return lambda: aucreg("score ~ I(age > cutoff)", data)


def assert_same_fit(actual, expected):
    assert_array_equal(actual.params, expected.params)


def test_update_keeps_constants_also_after_pickling(screening):
    fit = fit_with_cutoff(screening, 68)
    for original in (fit, pickle.loads(pickle.dumps(fit)), fit.update(seed=2)):
        assert_same_fit(original.update(seed=1), fit)
        assert_same_fit(original.update(". ~ . + sex"), aucreg("score ~ I(age > 68) + sex", screening))


def test_update_keeps_lambdas_lists_and_built_in_functions(screening):
    def sqrt(values):  # the fit used the built-in function
        return values**3

    knots = [62]
    fit = aucreg("score ~ ns(age, knots=knots)", screening)
    knots[0] = 70
    assert_same_fit(fit.update(seed=1), fit)
    fit = fit_transformed(screening, lambda values: values**3)
    assert_same_fit(pickle.loads(pickle.dumps(fit)).update(seed=1), fit)


def fit_transformed(data, transform):
    return rocglm("score ~ transform(age)", data, slope="~ sqrt(age)")


def test_lambda_passed_as_an_argument_is_picklable(screening):
    def square_value(value):
        return value**2

    fit = aucreg("score ~ age.map(square_value)", screening)
    assert pickle.loads(pickle.dumps(fit)).auc().equals(fit.auc())


def test_update_keeps_variables_given_without_data(screening):
    score, age, D = (screening[name].to_numpy(copy=True) for name in ("score", "age", "D"))  # noqa: RUF059
    fit = aucreg("score ~ age")
    age[:] = age[::-1]
    score = None  # noqa: F841
    assert_same_fit(fit.update(seed=1), fit)


def test_dot_in_update_is_one_operand():
    assert update_formula("post - pre ~ age + sex", "-. ~ . - sex") == "-(post - pre) ~ age"


def test_update_keeps_the_columns_of_the_dot(screening):
    data = screening[["D", "score", "age"]].assign(w=1 + screening.index % 3)
    fit = aucreg("score ~ .", data, weights="w")
    data["fitted"] = data.score + data.age
    assert list(fit.update(weights=None).params.index) == ["Intercept", "age"]


def test_new_text_in_update_uses_the_current_value_or_is_ambiguous(screening):
    fit = fit_with_cutoff(screening, 68)
    assert_same_fit(fit.update(". ~ I(age > cutoff)"), fit_with_cutoff(screening, cutoff))
    with pytest.raises(InputError, match="cutoff is in the original call and in the arguments"):
        fit.update(". ~ . + sex:I(age > cutoff)")
    assert len(fit_with_cutoff(screening, cutoff).update(". ~ . + sex:I(age > cutoff)").params) == 4


def test_enclosing_variable_is_not_replaced_by_a_global(screening):
    def center(values):
        return values - 1

    def fit_in_generator(cutoff):
        return next(aucreg("score ~ I(age > cutoff)", screening) for _ in range(1))

    for call in (make_fitter(screening, 68), lambda: fit_in_generator(68)):
        with pytest.raises(InputError, match="cutoff is a variable of the enclosing function"):
            call()
    with pytest.raises(InputError, match="center is a variable of the enclosing function"):
        (lambda: aucreg("score ~ center(age)", screening))()
    fit = (lambda cutoff=68: aucreg("score ~ I(age > cutoff)", screening))()
    assert_same_fit(fit, fit_with_cutoff(screening, 68))


def test_inner_function_reads_unshadowed_globals(screening):
    scale = 2  # noqa: F841  (a number does not hide the function of that name)
    fit = (lambda: aucreg("score ~ I(age > cutoff) + scale(Y1)", screening))()
    assert_same_fit(fit, aucreg("score ~ I(age > 55) + scale(Y1)", screening))


@pytest.mark.parametrize("threshold", [61, None])
def test_changed_user_function_is_an_error(screening, monkeypatch, threshold):
    fit = aucreg("score ~ is_old(age)", screening)
    assert np.ptp(fit.auc(at={"age": [60, 61]}).estimate) > 0
    monkeypatch.setitem(SETTINGS, "threshold", threshold)
    for call in (lambda: fit.auc(at={"age": [61]}), lambda: fit.update(seed=1)):
        with pytest.raises(InputError, match=r"is_old\(\) no longer returns"):
            call()
    assert_same_fit(fit.update(". ~ sex"), aucreg("score ~ sex", screening))
