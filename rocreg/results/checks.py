"""Model checks: their verdicts, their table and their text in a summary."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from rocreg.inference import JointTest
from rocreg.numerics.arrays import Floats
from rocreg.render import numbers
from rocreg.render.blocks import TableBlock

CHECK_ALPHA = 0.05 / 4  # Bonferroni's level for a model's four tests


class ModelCheck(NamedTuple):
    """A test of one assumption, in a `group` ("cases", "controls" or a marker) if the model has several."""

    name: str
    test: JointTest
    has_failed: bool
    group: str = ""


class CheckFact(NamedTuple):
    """A summary line on checks. A pooled summary replaces it by the verdicts of all its fits."""

    label: str
    text: str


def judge_tests(
    tests: Mapping[str, JointTest], group: str = "", alpha: float = CHECK_ALPHA
) -> list[ModelCheck]:
    """Return a check for each of the named `tests` of `group`, which fails below `alpha`."""
    return [ModelCheck(name, test, test.p_value < alpha, group) for name, test in tests.items()]


def list_failures(checks: Iterable[ModelCheck], group: str = "") -> list[str]:
    """Return the names of the `checks` of `group` that failed."""
    return [check.name for check in checks if check.has_failed and check.group == group]


def build_check_table(checks: Iterable[ModelCheck], is_grouped: bool = False) -> pd.DataFrame:
    """Return the table of `checks()`, which starts with the column `group` if `is_grouped`."""
    rows = [(check.group, check.name, *check.test, check.has_failed) for check in checks]
    table = pd.DataFrame(rows, columns=["group", "check", *JointTest._fields, "failed"])
    return table if is_grouped else table.drop(columns="group")


def format_verdict(checks: Iterable[ModelCheck]) -> str:
    """Return the overall verdict on `checks`."""
    return "failed, see below" if any(check.has_failed for check in checks) else "passed"


def build_check_fact(
    checks: Sequence[ModelCheck], label: str = "Model checks", remark: str = "", preposition: str = "in"
) -> CheckFact:
    """Return the verdict on `checks` and their p-values, then `remark`. `preposition` precedes groups."""
    is_grouped = len({check.group for check in checks}) > 1
    names = [
        f"{check.name} {preposition} {check.group}" if is_grouped and check.group else check.name
        for check in checks
    ]
    p_values = ("; " if is_grouped else ", ").join(
        f"{name} {numbers.format_p_phrase(check.test.p_value)}"
        for name, check in zip(names, checks, strict=True)
    )
    return CheckFact(label, f"{format_verdict(checks)} ({p_values}{remark})")


def build_sensitivity_block(
    caption: str,
    labels: Sequence[str],
    values: Floats,
    default_values: Floats,
    std_errors: Floats,
    note: str,
    format_pair: Callable[[list[float], float], Iterable[str]] = numbers.format_at_precision,
) -> TableBlock:
    """Compare `values` (k,) with `default_values` (k,), those of the default model, after a failed check.

    `format_pair` formats a row's two values, given its element of `std_errors` (k,).
    """
    rows = [
        [label, *format_pair([value, default], error), f"{(default - value) / error:z.1f}" if error else ""]
        for label, value, default, error in zip(labels, values, default_values, std_errors, strict=True)
    ]
    return TableBlock(caption, ["", "This model", "Default model", "Change in SEs"], rows, note=note)
