"""Every call returns a valid output or raises a RocregError. A RuntimeWarning fails a test."""

import contextlib
import inspect
import random
import re

import numpy as np
import pandas as pd
import pytest

import rocreg
from rocreg import RocregError
from rocreg.formula import make_column_expression
from tests.properties.analyses import FUNCTIONS, MODELS, PROFILES, RESULT_COLUMNS, simulate_study
from tests.properties.invalid_calls import COLUMN_NAMES, INVALID_VALUES, draw_invalid_call

pytestmark = pytest.mark.filterwarnings("ignore::rocreg.RocregWarning")
STUDY = simulate_study(1, 50, 70)
RATES = [0.1, 0.5, [0, 1], [1e-9, 0.999999], [0.3, 0.2, 0.3]]
RANGES = [(0, 0.2), (0, 1), (0.9, 1), (0.3, 0.30001)]
DEFAULT_QUERIES = {
    "auc": {},
    "roc": {"fpr": 0.2},
    "pauc": {"fpr": (0, 0.2)},
    "threshold": {"fpr": 0.2},
    "compare": {},
    "tidy": {},
    "anova": {},
    "checks": {},
    "summary": {},
}


def assert_valid_output(method, output):
    if method == "summary":
        assert not re.search(r"\bnan\b", output.as_text() + output.as_html() + output.as_latex())
    elif isinstance(output, pd.DataFrame):
        assert output.columns.is_unique
        if method == "threshold":  # a profile at chance has no Youden threshold
            output = output.dropna(subset=["estimate", "sensitivity", "specificity"], how="all")
            assert len(output)
            # A threshold at the end of the data has an unbounded interval, and no standard error.
            is_unbounded = np.isinf(output[["conf_low", "conf_high"]]).any(axis=1)
            output = output.assign(std_error=output.std_error.mask(is_unbounded, 0))
        assert output[output.columns.intersection(RESULT_COLUMNS)].notna().all(axis=None), output.to_string()
        if "conf_low" in output and output.estimate.dtype == float:
            bounds = output[["conf_low", "estimate", "conf_high"]].to_numpy()
            is_ordered = (bounds[:, :-1] <= bounds[:, 1:]) | np.isclose(
                bounds[:, :-1], bounds[:, 1:], 1e-9, 1e-9
            )
            assert is_ordered.all(), output.to_string()
            assert method not in ("auc", "roc") or ((bounds >= 0) & (bounds <= 1)).all(), output.to_string()


def check_method(fit, method, **keywords):
    """Validate the output of `method`, if `fit` has it, given the `keywords` that it accepts."""
    if function := getattr(fit, method, None):
        accepted_keywords = {
            name: keywords[name] for name in inspect.signature(function).parameters if name in keywords
        }
        with contextlib.suppress(RocregError):
            assert_valid_output(method, function(**accepted_keywords))


def check_random_queries(fit, data, choose):
    for method, keywords in DEFAULT_QUERIES.items():
        check_method(fit, method, **keywords)
    at = choose([None, data.dropna().head(2)])
    for method in ("roc", "threshold", "compare"):
        check_method(fit, method, at=at, **{choose(["fpr", "tpr"]): choose(RATES)})
    for method in ("pauc", "compare"):
        scale = choose(["raw", "mean", "mcclish"])
        check_method(fit, method, at=at, scale=scale, **{choose(["fpr", "tpr"]): choose(RANGES)})
    check_method(fit, choose(["plot", "threshold", "accuracy", "methods_text"]), best="youden", cutoff=10.5)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_degenerate_studies_give_valid_output_or_an_error(function):
    remaining_fits = 4 if function == "maxauc" else 12
    for seed in range(200):
        choose = random.Random(f"{function} {seed}").choice
        description, formula, data, keywords = draw_invalid_call(function, choose)
        print(seed, description, formula, keywords)  # shown on a failure
        try:
            fit = getattr(rocreg, function)(formula, data, **keywords)
        except RocregError:
            continue
        check_random_queries(fit, data, choose)
        remaining_fits -= 1
        if remaining_fits == 0:
            return
    pytest.fail(f"{function} rejected too many of the 200 studies: {remaining_fits} more fits are required.")


def get_default_model(function):
    return next(model for model in MODELS if model.function == function)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_invalid_keywords_raise_only_rocreg_errors(function):
    call = getattr(rocreg, function)
    default_arguments = {"formula": get_default_model(function).formula, "data": STUDY}
    for keyword in inspect.signature(call).parameters:
        for value in INVALID_VALUES:
            if keyword != "n_jobs" or not isinstance(value, int | np.integer):  # start no workers
                with contextlib.suppress(RocregError):
                    assert call(**default_arguments | {keyword: value}).nobs > 0


@pytest.mark.parametrize("function", FUNCTIONS)
def test_invalid_method_arguments_raise_only_rocreg_errors(function):
    fit = getattr(rocreg, function)(get_default_model(function).formula, STUDY)
    profiles = [
        {"age": age, "sex": sex} for age in (50, "old", np.nan, 1e300, [], [[50]]) for sex in ("M", 1)
    ]
    for method in ("auc", "roc", "pauc", "threshold"):
        for keyword in ("at", "fpr", "tpr", "scale", "best", "alpha"):
            if hasattr(fit, method) and keyword in inspect.signature(getattr(fit, method)).parameters:
                defaults = {} if keyword in ("tpr", "best") else DEFAULT_QUERIES[method]
                for value in INVALID_VALUES + profiles if keyword == "at" else INVALID_VALUES:
                    check_method(fit, method, **defaults | {keyword: value})


@pytest.mark.parametrize("function", ["rocglm", "aucreg", "inducedroc"])
def test_auc_is_invariant_to_covariate_names(function):
    call = getattr(rocreg, function)
    expected = call("y ~ age + sex", STUDY).auc(PROFILES)
    for name in COLUMN_NAMES:
        study, at = (table.rename(columns={"age": name}) for table in (STUDY, PROFILES))
        actual = call(f"y ~ {make_column_expression(name).formula_text} + sex", study).auc(at)
        np.testing.assert_allclose(actual[RESULT_COLUMNS[:4]], expected[RESULT_COLUMNS[:4]])
        assert list(actual.iloc[:, 0]) == list(PROFILES.age)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("alpha", [0, 2, "0.05"])
def test_plots_check_alpha(function, alpha):
    with pytest.raises(rocreg.InputError, match="alpha"):
        getattr(rocreg, function)(get_default_model(function).formula, STUDY).plot(alpha=alpha)


@pytest.mark.parametrize("function", ["rocglm", "aucreg", "inducedroc"])
def test_marker_is_rejected_as_a_covariate(function):
    with pytest.raises(rocreg.InputError, match="'y' cannot be a covariate"):
        getattr(rocreg, function)("y ~ age", STUDY, scale="~ y")


def scale_markers(unit):
    return STUDY.assign(**{name: STUDY[name] * unit for name in ("y", "y2", "y3")})


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        ("rocglm", {"placement": "linear"}),
        ("aucreg", {"placement": "normal"}),
        ("inducedroc", {"errors": "normal"}),
        ("correctedroc", {}),
        ("maxauc", {}),
    ],
)
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_marker_whose_square_overflows_or_underflows_is_rejected(function, keywords, unit):
    with pytest.raises(rocreg.InputError, match="Change units"):
        getattr(rocreg, function)(get_default_model(function).formula, scale_markers(unit), **keywords)


@pytest.mark.parametrize("function", ["rocglm", "aucreg", "inducedroc"])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_rank_based_defaults_accept_extreme_units(function, unit):
    actual, expected = (
        getattr(rocreg, function)("y ~ age", data).auc() for data in (scale_markers(unit), STUDY)
    )
    pd.testing.assert_frame_equal(actual, expected)
