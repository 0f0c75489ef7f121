"""Formula editing for update()."""

from collections.abc import Iterable

from rocreg.errors import InputError
from rocreg.formula.aliasing import alias_factors, describe_formula, format_terms, split_formula
from rocreg.formula.formulaic_adapter import expand_terms
from rocreg.formula.syntax import Call, Parser, parse_expression


def update_formula(old_text: str, new_text: str) -> str:
    """Return `new_text` with each dot replaced by that side of `old_text`, as one operand."""
    left, right = split_formula(new_text) if isinstance(new_text, str) else (None, "")
    if left is None:
        actual = describe_formula(new_text)
        raise InputError(f"update() takes a formula such as '. ~ . + sex', not {actual}; data go in data=.")
    old_left, old_right = split_formula(old_text)
    left, right = _substitute_response(left or ".", old_left or ""), _substitute_terms(right, old_right)
    return f"{left} ~ {_apply_subtractions(right)}"


def find_names(arguments: Iterable[object]) -> set[str]:
    """Return the names of variables and functions in those `arguments` that are text or lists of text."""
    names: set[str] = set()
    for argument in arguments:
        if isinstance(argument, str):
            names |= {token.text for token in Parser(argument).tokens if token.kind == "name"}
        elif isinstance(argument, list | tuple):
            names |= find_names(argument)
    return names


def get_retained_sides(old_text: str, new_text: str) -> list[str | None]:
    """Return the sides of `old_text` that the dots of `new_text` refer to."""
    sides = zip(split_formula(old_text), split_formula(new_text), strict=True)
    return [old for old, new in sides if _find_dots(new or ".")]


def _find_dots(text: str) -> list[tuple[int, str, str]]:
    """Return the offset of each dot, from the last to the first, with the tokens before and after it."""
    tokens = Parser(text).tokens  # it ends in two empty tokens, so the first token is preceded by one
    return [
        (token.start, tokens[index - 1].text, tokens[index + 1].text)
        for index, token in reversed(list(enumerate(tokens)))
        if token.text == "."
    ]


def _substitute_response(text: str, response: str) -> str:
    tree = parse_expression(response).tree
    is_operand = True
    if isinstance(tree, Call):
        is_operand = response.startswith(f"{tree.function}(") and response[0].isalpha()
    for offset, before, after in _find_dots(text):
        is_delimited = before in ("", "(", ",", "=") and after in ("", ")", ",")
        operand = response if is_operand or is_delimited else f"({response})"
        text = text[:offset] + operand + text[offset + 1 :]
    return text


def _substitute_terms(text: str, terms: str) -> str:
    dots = _find_dots(text)
    for offset, before, after in dots:
        # A sum needs no brackets within a sum, and brackets cannot hold the intercept's 1.
        is_summand = after in ("", "+", "-") and (not before or (before == "+" and terms == "1"))
        text = text[:offset] + (terms if is_summand and len(dots) == 1 else f"({terms})") + text[offset + 1 :]
    return text


def _apply_subtractions(text: str) -> str:
    """Rewrite 'a + b - b' as 'a'. Text that gives a warning or needs the data is unchanged."""
    aliased = alias_factors(text)
    has_warning = aliased.subtracted_indices or aliased.powered_factors
    if "-" not in aliased.aliased_text or aliased.has_dot or has_warning:
        return text
    products, has_intercept = expand_terms(aliased.aliased_text, ())
    return format_terms(([aliased.factors[index].text for index in term] for term in products), has_intercept)
