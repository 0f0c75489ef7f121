"""Oversized requests raise an error with the limit and the remedy, and long runs can be interrupted."""

import gc
import os
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest

import rocreg
from rocreg import InputError
from tests.properties.analyses import simulate_study

FORMULAS = {
    "roc": "D ~ y",
    "rocglm": "y ~ age",
    "aucreg": "y ~ age",
    "inducedroc": "y ~ age",
    "correctedroc": "D ~ cbind(y, y2)",
    "maxauc": "D ~ y + z",
}
IDENTIFIER_MESSAGE = r"60,000 levels.*like an identifier.*500 levels.*cluster="


@pytest.fixture(scope="module")
def large_data():
    return simulate_study(0, 20_000, 40_000).assign(
        row=range(60_000), patient=lambda d: "P" + d.row.astype(str)
    )


@pytest.fixture
def small_data():
    return simulate_study(0, 40, 50)


def fit_model(function, data, formula=None, **keywords):
    return getattr(rocreg, function)(formula or FORMULAS[function], data, **keywords)


@pytest.mark.parametrize("term", ["patient", "factor(row)", "age:C(patient)"])
@pytest.mark.parametrize(
    ("function", "parameter"),
    [
        *((function, "formula") for function in ("rocglm", "aucreg", "inducedroc", "maxauc")),
        *((function, "control_model") for function in ("roc", "rocglm", "aucreg", "inducedroc")),
        *((function, "scale") for function in ("rocglm", "aucreg", "inducedroc")),
        ("roc", "adjust"),
        ("rocglm", "slope"),
    ],
)
def test_identifier_is_rejected_as_a_factor(large_data, function, parameter, term):
    text = f"{FORMULAS[function]} + {term}" if parameter == "formula" else term
    with pytest.raises(InputError, match=IDENTIFIER_MESSAGE):
        fit_model(function, large_data, **{parameter: text})


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        ("roc", {"by": "patient"}, "60,000 values.*limit is 200.*Group them"),
        ("roc", {"formula": "D ~ ordered(row)"}, IDENTIFIER_MESSAGE),
        ("maxauc", {"adjust": "patient"}, "No stratum.*Merge levels"),
        ("correctedroc", {"formula": "D ~ y", "subject": "patient"}, "No subject has replicates"),
        ("rocglm", {"status": "patient"}, "two values, but has 60,000"),
        ("rocglm", {"grid": "observed"}, "200,000,000 case-rates.*Give grid= a number"),
        ("rocglm", {"grid": 10**7}, "from 1 to 100,000"),
        ("rocglm", {"grid": np.linspace(0.1, 0.9, 10**6)}, "limit is 100,000.*Give fewer"),
        ("aucreg", {"method": "pairs"}, "800,000,000 pairs.*limit is 200,000,000.*caliper"),
        ("roc", {"n_jobs": 1000}, "up to 256, or -1"),
    ],
)
def test_oversized_request_is_rejected(large_data, function, keywords, message):
    with pytest.raises(rocreg.RocregError, match=message):
        fit_model(function, large_data, **keywords)


@pytest.mark.parametrize("function", FORMULAS)
def test_oversized_n_boot_is_rejected(large_data, function):
    with pytest.raises(InputError, match="from 20 to 100,000"):
        fit_model(function, large_data, se="bootstrap", n_boot=10**9)
    with pytest.raises(InputError, match=r"limit of 5,000,000,000.*n_boot=83333 at most"):
        fit_model(function, large_data, se="bootstrap", n_boot=100_000)


def replace_first_value(data, column, value):
    return data.assign(**{column: data[column].astype(float).mask(data.index == 0, value)})


@pytest.mark.parametrize("function", FORMULAS)
@pytest.mark.parametrize(
    ("transform", "keywords", "message"),
    [
        (
            lambda d: replace_first_value(d, "w", -2),
            {"weights": "w"},
            r"'w' has negative values \(-2\).*index 0",
        ),
        (lambda d: replace_first_value(d, "w", np.nan), {"weights": "w"}, "'w' has missing values in 1 row"),
        (lambda d: replace_first_value(d, "w", np.inf), {"weights": "w"}, "w is infinite in 1 row"),
        (lambda d: replace_first_value(d, "n", -1), {"freq": "n"}, "'n' has negative values"),
        (lambda d: replace_first_value(d, "n", 1e19), {"freq": "n"}, r"limit is 1e\+15"),
        (lambda d: d, {"freq": "w"}, "fractional.*weights="),
        (lambda d: d.assign(w=d.D), {"weights": "w"}, "0 usable controls.*zero in 50 rows"),
        (lambda d: d, {"cluster": "D"}, "All the cases are in one cluster"),
        (
            lambda d: d.assign(area=d.area.mask(d.id == 4, 7)),
            {"cluster": "id", "survey_strata": "area"},
            "only one cluster in stratum 7.*Merge",
        ),
    ],
)
def test_invalid_design_is_rejected(small_data, function, transform, keywords, message):
    with pytest.raises(InputError, match=message):
        fit_model(function, transform(small_data), **keywords)


def test_extreme_covariate_magnitudes_are_rejected(small_data):
    with pytest.raises(InputError, match=r"'age' reach.*1e-50 and 1e\+50.*Change units"):
        rocreg.rocglm("y ~ age", small_data.assign(age=small_data.age * 1e-200))
    with pytest.raises(InputError, match=r"'age' = 18250.*100 times.*units"):
        rocreg.inducedroc("y ~ age", small_data, scale="age").auc(at={"age": 50 * 365})


# Like a notebook, the child outlives the interrupt and keeps its traceback.
INTERRUPT_SCRIPT = """
import multiprocessing, signal, sys
import rocreg

sys.stderr.isatty = lambda: True  # for the progress bar

def interrupt(*_):
    print(len(multiprocessing.active_children()))
    raise KeyboardInterrupt

signal.signal(signal.SIGINT, interrupt)
study = rocreg.datasets.screening(3000, 9000)
try:
    rocreg.rocglm("score ~ age + sex", study, se="bootstrap", n_boot=100_000, n_jobs={})
except KeyboardInterrupt as error:
    sys.last_value = error
    print(len(multiprocessing.active_children()))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize(("n_jobs", "kill_function"), [(None, "kill"), (2, "kill"), (2, "killpg")])
def test_sigint_stops_a_bootstrap_and_its_workers(n_jobs, kill_function):
    """A terminal signals the whole group. Uninterrupted, the run would take many minutes."""
    command, pipe = [sys.executable, "-c", INTERRUPT_SCRIPT.format(n_jobs)], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True) as child:
        try:
            stderr = b""
            while b"Bootstrap" not in stderr:
                stderr += (chunk := child.stderr.read(100))
                assert chunk, stderr
            time.sleep(0.1)  # the bar is written between two batches, when the workers are idle
            getattr(os, kill_function)(child.pid, signal.SIGINT)
            output, _ = child.communicate(timeout=60)  # returns once no process holds the pipes
        except BaseException:
            os.killpg(child.pid, signal.SIGKILL)
            raise
    workers_before, workers_after = map(int, output.split())
    assert (workers_before, workers_after, child.returncode) == (n_jobs or 0, 0, 0)


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (lambda fit: fit.compare(scale="percent"), "scale"),
        (lambda fit: fit.compare(between=False), "between"),
        (lambda fit: fit.plot(ax=np.zeros(2)), "ax="),
        (lambda fit: fit.plot(band=0), "band"),
        (lambda fit: fit.update(n_jobs=True), "n_jobs"),
        (lambda fit: rocreg.table(fit, p_values="no"), "p_values"),
    ],
)
def test_invalid_argument_error_names_the_keyword(screening, call, keyword):
    with pytest.raises(rocreg.InputError, match=keyword):
        call(rocreg.roc("D ~ Y1 + Y2", screening))


@pytest.mark.parametrize("function", FORMULAS)
def test_unreferenced_fit_is_freed_without_garbage_collection(function):
    def run_analysis(data):
        str(getattr(rocreg, function)(FORMULAS[function], data))

    run_analysis(simulate_study(1, 50, 70))
    data = simulate_study(1, 3000, 5000)
    gc.disable()
    tracemalloc.start()
    try:
        run_analysis(data)
        retained, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert retained < 0.1 * peak
