"""The contrasts that C() accepts, under R's names and patsy's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rocreg.formula.formulaic_adapter import CONTRAST_CLASSES


@dataclass(frozen=True)
class Contrasts:
    """A coding of a categorical factor."""

    coder: Any  # formulaic's object
    constant_name: str = ""  # at full rank patsy adds a constant column of this name; R uses indicators
    level_count: int | None = None  # R's n
    reference: Any = None  # a level or an index, until C() resolves it
    is_one_based: bool = True  # whether a `reference` index counts from 1, as in R

    @property
    def has_reference(self) -> bool:
        return isinstance(self.coder, CONTRAST_CLASSES["Treatment"])


def make_treatment_contrasts(level: object) -> Contrasts:
    return Contrasts(CONTRAST_CLASSES["Treatment"](level))


def _make_patsy_treatment(reference: Any = None) -> Contrasts:
    return Contrasts(CONTRAST_CLASSES["Treatment"](), reference=reference, is_one_based=False)


def _make_patsy_contrasts(class_name: str, constant_name: str, /, *args: Any, **options: Any) -> Contrasts:
    return Contrasts(CONTRAST_CLASSES[class_name](*args, **options), constant_name)


def _make_r_contrasts(class_name: str, /, n: Any = None, **options: Any) -> Contrasts:
    return Contrasts(
        CONTRAST_CLASSES[class_name](**options), level_count=len(n) if isinstance(n, list) else n
    )


def _make_r_treatment(class_name: str, /, n: Any = None, base: Any = None) -> Contrasts:
    if isinstance(n, str):  # formulaic's spelling, contr.treatment('b')
        n, base = None, n
    return Contrasts(CONTRAST_CLASSES[class_name](), "", len(n) if isinstance(n, list) else n, base)


CONTRASTS: dict[str, Callable[..., Contrasts]] = {
    "Treatment": _make_patsy_treatment,
    "Sum": partial(_make_patsy_contrasts, "Sum", "mean"),
    "Helmert": partial(_make_patsy_contrasts, "Helmert", "H.intercept"),
    "Poly": partial(_make_patsy_contrasts, "Poly", ".Constant"),
    "Diff": partial(_make_patsy_contrasts, "Diff", "mean"),
    "contr.treatment": partial(_make_r_treatment, "Treatment"),
    "contr.SAS": partial(_make_r_treatment, "SAS"),
    "contr.sum": partial(_make_r_contrasts, "Sum"),
    "contr.helmert": partial(_make_r_contrasts, "Helmert"),
    "contr.poly": partial(_make_r_contrasts, "Poly"),
}
