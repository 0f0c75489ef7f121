"""From the keywords of the planning functions to one validated `Plan` for each combination of values."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import pandas as pd

from rocreg.curves.hypothesis import Hypothesis
from rocreg.errors import InputError, format_value
from rocreg.limits import MAX_PLANNED_SIZE, MAX_PLANS
from rocreg.models.planning.engine.aucs import OneAuc, PairedAucs, UnpairedAucs
from rocreg.models.planning.engine.binormal import BinormalPopulation
from rocreg.models.planning.engine.protocol import Analysis, Goal
from rocreg.models.planning.engine.sensitivity import Sensitivity
from rocreg.models.planning.estimator import PowerCurve
from rocreg.models.planning.pilot import MAX_CORRELATION, Pilot

_DEFAULTS = {"sd_ratio": 1.0, "alpha": 0.05, "alternative": "two-sided"}
_PROPORTION = " (0.8, not 80)"
_SIZE_KEYWORDS = ("n_cases", "n_controls", "n_total", "n_clusters")
# Each numeric keyword's inclusive range, and a hint for the error message.
_RANGES = {
    "auc": (0.01, 0.99, _PROPORTION),
    "sensitivity": (0.01, 0.99, _PROPORTION),
    "fpr": (0.001, 0.999, " (0.1 for a specificity of 90%)"),
    "null": (-0.999, 0.999, _PROPORTION),
    "width": (0.001, 0.999, " (0.1 for plus or minus 0.05)"),
    "power": (0.01, 0.99, _PROPORTION),
    "correlation": (-MAX_CORRELATION, MAX_CORRELATION, ""),
    "ratio": (0.001, 1000, " (controls for each case)"),
    "sd_ratio": (0.2, 5, " (cases' over controls')"),
    "design_effect": (0.01, 1000, ""),
    "alpha": (0.0001, 0.5, " (0.05 gives 95% intervals)"),
} | dict.fromkeys(_SIZE_KEYWORDS, (2, MAX_PLANNED_SIZE, ""))

type Arguments = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """One row: the `assumptions` that it shows, and the power that they imply."""

    assumptions: dict[str, object]
    curve: PowerCurve
    pilot: Pilot | None

    @property
    def group_count(self) -> int:
        """The number of independent samples, each of the planned size."""
        return 2 if isinstance(self.curve.analysis, UnpairedAucs) else 1

    def compute_control_count(self, case_count: int) -> int:
        return _round_up(case_count * self.curve.ratio)

    def build_row(self, case_count: int, power: float) -> dict[str, object]:
        """Return the assumptions, the sizes that go with `case_count` cases, and `power`."""
        control_count = self.compute_control_count(case_count)
        sizes = {"n_cases": case_count, "n_controls": control_count}
        sizes["n_total"] = self.group_count * (case_count + control_count)
        if pilot := self.pilot:
            scale = case_count / pilot.case_count
            sizes["n_total"] = max(sizes["n_total"], _round_up(scale * pilot.subject_count))
            if pilot.cluster_count:
                sizes["n_clusters"] = _round_up(scale * pilot.cluster_count)
        return self.assumptions | sizes | {"power": power}


def _round_up(size: float) -> int:
    return math.ceil(round(size, 6))


def iterate_plans(keywords: Arguments) -> Iterator[tuple[Plan, Arguments]]:
    """Yield the plan and the scalar arguments for each combination of `keywords`; None is not given."""
    fit = keywords["pilot"]
    given = {
        name: _read_values(name, value)
        for name, value in keywords.items()
        if value is not None and name != "pilot"
    }
    _check_keywords(set(given), fit is not None)
    if (count := math.prod(map(len, given.values()))) > MAX_PLANS:
        raise InputError(
            f"The lists give {count:,} combinations, and the limit is {MAX_PLANS:,}. Give fewer values."
        )
    read_pilot = cache(lambda fpr, sd_ratio: Pilot.from_fit(fit, fpr, sd_ratio))
    build_population = cache(BinormalPopulation)  # each computes its moments once
    for values in itertools.product(*given.values()):
        arguments: Arguments = _DEFAULTS | dict(zip(given, values, strict=True))
        pilot = None if fit is None else read_pilot(arguments.get("fpr"), arguments["sd_ratio"])
        if pilot:
            arguments = _add_pilot_arguments(arguments, pilot)
        analysis, columns = _build_analysis(arguments, build_population, pilot)
        yield _build_plan(analysis, columns, arguments, pilot), arguments


def _read_values(keyword: str, value: object) -> list[Any]:
    """Return the values of `keyword` as a list. For `auc`, each is a tuple of one or two numbers."""
    is_pair = keyword == "auc" and isinstance(value, tuple)
    is_list = pd.api.types.is_list_like(value) and not (is_pair or isinstance(value, Mapping))
    values: list[Any] = list(itertools.islice(value, MAX_PLANS + 1)) if is_list else [value]  # type: ignore[call-overload]
    if not values:
        raise InputError(f"{keyword} is an empty list.")
    if keyword != "auc":
        return [_read_number(keyword, each) for each in values] if keyword in _RANGES else values
    pairs = [isinstance(each, tuple) and len(each) == 2 for each in values]
    if any(pairs) != all(pairs) or (is_pair and not all(pairs)):
        raise InputError(
            "auc takes a number, a tuple of two to compare, or a list of either kind, not "
            f"{format_value(value)}."
        )
    return [tuple(_read_number(keyword, auc) for auc in (each if all(pairs) else [each])) for each in values]


def _read_number(keyword: str, value: Any) -> float:
    low, high, hint = _RANGES[keyword]
    is_size = keyword in _SIZE_KEYWORDS
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not low <= float(value) <= high
        or (is_size and value % 1)
    ):
        kind = "a whole number" if is_size else "a number"
        raise InputError(
            f"{keyword} must be {kind} from {low:,} to {high:,}{hint}, not {format_value(value)}."
        )
    return int(float(value)) if is_size else float(value)


def _check_keywords(given: set[str], has_pilot: bool) -> None:
    """Raise InputError if the keywords `given` are incomplete or contradict each other."""
    for first, second in ("auc", "sensitivity"), ("auc", "fpr"), ("null", "width"), ("n_controls", "ratio"):
        if {first, second} <= given:
            raise InputError(f"Give {first}= or {second}=, not both.")
    if "sensitivity" in given and "fpr" not in given:
        raise InputError("sensitivity= needs fpr=, the false-positive rate at which it is read.")
    if "fpr" in given and not given & {"null", "width"}:
        raise InputError(
            "A plan for a sensitivity needs null=, the value to exclude, or the interval's width=."
        )
    if has_pilot:
        for keyword in sorted(given & {"ratio", "n_controls", "design_effect", "correlation"}):
            raise InputError(
                f"pilot= determines {keyword}=. To change it, leave out pilot= and copy the other "
                "assumptions, with design_effect=, from the pilot's plan."
            )
    elif not given & {"auc", "sensitivity"}:
        raise InputError("Give the expected auc=, or sensitivity= with fpr=, or a pilot= fit.")
    elif pilot_keywords := sorted(given & {"n_total", "n_clusters"}):
        raise InputError(f"{pilot_keywords[0]}= needs pilot=. Without one, give n_cases= and n_controls=.")


def _add_pilot_arguments(arguments: Arguments, pilot: Pilot) -> Arguments:
    """Return `arguments` with the design of `pilot`, and with its estimates unless they are given."""
    if len(arguments.get("auc", pilot.estimates)) != len(pilot.estimates):
        expected = "one number" if len(pilot.estimates) == 1 else "a tuple of two numbers"
        raise InputError(f"auc must have a value for each of the pilot's markers: {expected}.")
    defaults: Arguments = (
        {"sensitivity": pilot.estimates[0]} if "fpr" in arguments else {"auc": pilot.estimates}
    )
    if pilot.correlation is not None:
        defaults["correlation"] = pilot.correlation
    return defaults | {"ratio": pilot.ratio, "design_effect": pilot.design_effect} | arguments


def _build_analysis(
    arguments: Arguments, build_population: Callable[..., BinormalPopulation], pilot: Pilot | None
) -> tuple[Analysis, dict[str, object]]:
    """Return the analysis that `arguments` describe, and the columns that state it."""
    aucs, correlation = arguments.get("auc", ()), arguments.get("correlation")
    sd_ratio = arguments["sd_ratio"]
    if correlation is not None and len(aucs) != 2:
        raise InputError("correlation= is for two markers on the same subjects, as in auc=(0.85, 0.8).")
    if not aucs:
        sensitivity, fpr = arguments["sensitivity"], arguments["fpr"]
        return Sensitivity(sensitivity, fpr, sd_ratio), {"sensitivity": sensitivity, "fpr": fpr}
    if len(aucs) == 1:
        return OneAuc(build_population(aucs, sd_ratio)), {"auc": aucs[0]}
    columns = {"auc_first": aucs[0], "auc_second": aucs[1], "paired": correlation is not None}
    if correlation is None:
        return UnpairedAucs(*(build_population((auc,), sd_ratio) for auc in aucs)), columns
    uses_t = not pilot.is_simple if pilot else arguments.get("design_effect", 1) != 1
    columns["correlation"] = correlation
    return PairedAucs(build_population(aucs, sd_ratio, correlation), uses_t), columns


def _build_plan(
    analysis: Analysis, columns: dict[str, object], arguments: Arguments, pilot: Pilot | None
) -> Plan:
    width, is_difference = arguments.get("width"), analysis.is_difference
    null = None if width else arguments.get("null", 0.0 if is_difference else 0.5)
    hypothesis = Hypothesis(null, arguments["alternative"])
    hypothesis.check_null((-1, 1) if is_difference else (0, 1))
    if is_difference and null is not None and abs(null) >= 0.5:
        raise InputError(
            "With two AUCs, null is their difference: 0, or -0.05 for non-inferiority, not "
            f"{format_value(null)}."
        )
    if width and hypothesis.alternative != "two-sided":
        raise InputError(
            f"width= is for a two-sided interval, so alternative={hypothesis.alternative!r} does not apply."
        )
    goal = Goal(hypothesis.compute_two_sided_level(arguments["alpha"]), hypothesis.alternative, null, width)
    ratio = arguments.get("ratio", 1.0)
    if "n_controls" in arguments:
        ratio = arguments["n_controls"] / arguments["n_cases"]
    df_per_case = pilot.df / pilot.case_count if pilot else math.inf
    curve = PowerCurve(analysis, goal, ratio, arguments.get("design_effect", 1.0), df_per_case)
    assumptions = columns | ({"width": width} if width else {"null": null})
    assumptions |= {
        "alternative": hypothesis.alternative,
        "alpha": arguments["alpha"],
        "sd_ratio": arguments["sd_ratio"],
        "ratio": ratio,
    }
    if "design_effect" in arguments:
        assumptions["design_effect"] = curve.design_effect
    return Plan(assumptions, curve, pilot)
