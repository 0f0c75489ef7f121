"""Every docstring's example runs, and the docstrings and the API page match the code."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import rocreg
from rocreg.data.options import Options
from rocreg.models.aucreg.result import AucRegResult
from rocreg.models.correctedroc.result import CorrectedRocResult
from rocreg.models.inducedroc.result import InducedRocResult
from rocreg.models.maxauc.result import MaxAucResult
from rocreg.models.roc.result import RocResult
from rocreg.models.rocglm.result import RocGlmResult
from rocreg.render.summary import Summary
from rocreg.reporting.pool.coefficients import PooledCoefficients
from rocreg.reporting.table.result import ModelTable
from rocreg.results.base import Result
from rocreg.results.coefficients import CoefficientResult
from rocreg.sklearn import MaxAUCClassifier

MODULES = [module.name for module in pkgutil.walk_packages(rocreg.__path__, "rocreg.")]
EXAMPLES = {
    test.name: test
    for name in MODULES
    for test in doctest.DocTestFinder().find(importlib.import_module(name))
    if test.examples
}
FUNCTIONS = [
    *filter(inspect.isfunction, (getattr(rocreg, name) for name in rocreg.__all__)),
    *(getattr(rocreg.datasets, name) for name in rocreg.datasets.__all__),
    MaxAUCClassifier,
]
# Each heading of the API page, and the class whose members it lists.
SECTIONS = {
    "Every result": Result,
    "Results with coefficients": CoefficientResult,
    "Results of roc": RocResult,
    "Results of rocglm": RocGlmResult,
    "Results of aucreg": AucRegResult,
    "Results of inducedroc": InducedRocResult,
    "Results of correctedroc": CorrectedRocResult,
    "Results of maxauc": MaxAucResult,
    "Results of pool": PooledCoefficients,
    "Summaries": Summary,
    "Results of table": ModelTable,
}
API_PAGE = (Path(__file__).parents[1] / "vignettes/reference/api.md").read_text("utf-8")


def get_name(value):
    return value.__name__


def get_members(cls):
    return {name: getattr(cls, name) for name in dir(cls) if name[0] != "_"}


def format_signature(function, excluded=("self",)):
    """Format the signature of `function` as on the API page: no annotations, and double quotes."""
    parameters = (
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in excluded
    )
    return str(
        inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    ).replace("'", '"')


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_runs(name):
    example, report = EXAMPLES[name], []
    if not name.startswith("rocreg.formula"):
        example.globs = {}  # a public example imports all that it needs
    assert not doctest.DocTestRunner().run(example, out=report.append).failed, "".join(report)


@pytest.mark.parametrize("function", [*FUNCTIONS, Result.update], ids=get_name)
def test_docstring_names_each_parameter_and_has_an_example(function):
    _, *fragments = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(function), flags=re.MULTILINE)
    sections = dict(zip(fragments[::2], fragments[1::2], strict=True))
    entries = re.findall(r"^\**(\w[\w, ]*?)(?: :.*)?$", sections["Parameters"], re.MULTILINE)
    documented_names = [name for entry in entries for name in entry.split(", ")]
    assert sorted(documented_names) == sorted(inspect.signature(function).parameters.keys() - {"self"})
    assert f"{function.__module__}.{function.__qualname__}" in EXAMPLES
    assert function is Result.update or sections.keys() & {"Returns", "Attributes"}


@pytest.mark.parametrize("cls", SECTIONS.values(), ids=get_name)
def test_every_member_has_a_docstring(cls):
    assert [name for name, member in get_members(cls).items() if not inspect.getdoc(member)] == []


@pytest.mark.parametrize("function", FUNCTIONS, ids=get_name)
def test_api_page_has_the_signature(function):
    shared = vars(Options())
    if shared.keys() <= inspect.signature(function).parameters.keys():
        expected = format_signature(function, shared).removesuffix(")") + ", **shared)"
    else:
        expected = format_signature(function)
    assert function.__name__ + expected in " ".join(API_PAGE.split())


def test_api_page_has_the_shared_keywords():
    for keyword, default in vars(Options()).items():
        assert f"`{keyword}={default!r}`".replace("'", '"') in API_PAGE


@pytest.mark.parametrize("heading", SECTIONS)
def test_api_page_lists_exactly_the_public_members(heading):
    def format_members(cls):
        return {
            name + (format_signature(member) if callable(member) else "")
            for name, member in get_members(cls).items()
        }

    cls, section = SECTIONS[heading], API_PAGE.split(f"## {heading}\n")[1].split("\n#")[0]
    inherited = [
        format_members(base) for base in SECTIONS.values() if base is not cls and issubclass(cls, base)
    ]
    listed = set(re.findall(r"(?:^|`)\.(\w+(?:\(.*?\))?)(?:$|`)", section, re.MULTILINE))
    assert listed - {"fits"} == format_members(cls).difference(*inherited)
