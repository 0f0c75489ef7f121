"""Validate a right-hand side's syntax, and replace its factors by aliases that formulaic can parse."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from rocreg.errors import InputError
from rocreg.formula.syntax import Call, Name, Node, Parser, SourceExpression, parse_expression

_OPERATORS = {"+", "-", "*", "/", ":", "%in%"}


class AliasedFormula(NamedTuple):
    """A right-hand side with its factors replaced by f0, f1, ..."""

    aliased_text: str
    factors: tuple[SourceExpression, ...]
    has_dot: bool
    powered_factors: tuple[str, ...]  # factors raised to a power outside I()
    subtracted_indices: tuple[int, ...]  # factors whose first occurrence follows a minus sign


def describe_formula(text: object) -> str:
    """Format the argument `text`, which is not a valid formula, for an error."""
    return repr(text) if isinstance(text, str) else f"a {type(text).__name__}"


@lru_cache(maxsize=256)
def split_formula(text: str) -> tuple[str | None, str]:
    """Split `text` at its ~. The left side is None if there is no ~."""
    depth = 0
    for token in Parser(text).tokens:
        depth += (token.text == "(") - (token.text == ")")
        if token.text == "~" and depth == 0:
            return text[: token.start].strip(), text[token.end :].strip()
    return None, text.strip()


@lru_cache(maxsize=256)
def alias_factors(text: str) -> AliasedFormula:
    """Validate the right-hand side `text`, and replace each distinct factor by an alias."""
    parser, depth = Parser(text), 0
    aliased_tokens: list[str] = []
    factors: dict[Node, tuple[str, SourceExpression]] = {}
    powered: tuple[str, ...] = ()
    subtracted: tuple[int, ...] = ()
    while True:
        while parser.next_token.text in ("(", "+", "-"):
            if parser.next_token.text != "(" and aliased_tokens and aliased_tokens[-1] != "+":
                parser.raise_syntax_error("A sign cannot follow this operator; write arithmetic inside I().")
            if parser.next_token.text == "(":
                depth += 1
            aliased_tokens.append(parser.consume_token().text)
        start, source = parser.next_token, None
        if start.kind in ("name", "quoted"):
            source = _parse_factor(parser)
            key = Name(source.tree.text) if isinstance(source.tree, Name) else source.tree  # age is `age`
            alias, _ = factors.setdefault(key, (f"f{len(factors)}", source))
            if aliased_tokens[-1:] == ["-"] and alias not in aliased_tokens:
                subtracted += (len(factors) - 1,)
            aliased_tokens.append(alias)
        elif start.text == "." or (depth == 0 and _is_intercept_token(parser, aliased_tokens)):
            aliased_tokens.append(parser.consume_token().text)
        elif start.kind == "string":
            parser.raise_syntax_error("Put a column's name in backticks, not quotes: `blood sugar`.")
        else:
            if start.kind == "number" and parser.tokens[parser.position + 1].text in ("|", "||"):
                parser.consume_token()  # so that (1 | id) gets the hint about random effects
            parser.raise_syntax_error(_NUMBER_HINT if parser.next_token.kind == "number" else "")
        while (parser.next_token.text == ")" and depth) or parser.next_token.text in ("^", "**"):
            if parser.consume_token().text == ")":
                depth -= 1
                aliased_tokens.append(")")
                continue
            exponent = parser.next_token.text
            if not exponent.isdecimal() or float(exponent) < 1 or aliased_tokens[-1][0] == "^":
                parser.raise_syntax_error(
                    "Outside I(), ^ crosses terms and takes a whole number. For a power, write I(x^0.5)."
                )
            if source and aliased_tokens[-1] != ")":
                powered += (source.text,)
            aliased_tokens.append(f"^ {int(min(float(parser.consume_token().text), 99))}")
        if parser.next_token.kind == "end" and not depth:
            sources, aliased_text = tuple(source for _, source in factors.values()), " ".join(aliased_tokens)
            return AliasedFormula(aliased_text, sources, "." in aliased_tokens, powered, subtracted)
        if parser.next_token.text not in _OPERATORS:
            parser.raise_syntax_error()
        aliased_tokens.append(parser.consume_token().text)


_NUMBER_HINT = (
    "A number is not a term, except + 1, + 0 and - 1 outside brackets. Write arithmetic inside I(), "
    "and put a name that starts with a digit in backticks."
)


def _is_intercept_token(parser: Parser, aliased_tokens: list[str]) -> bool:
    current, following = (token.text for token in parser.tokens[parser.position : parser.position + 2])
    return current in ("0", "1") and aliased_tokens[-1:] in ([], ["+"], ["-"]) and following in ("", "+", "-")


def format_terms(terms: Iterable[Iterable[str]], has_intercept: bool) -> str:
    """Return the right-hand side whose `terms` are each a product of factors' texts."""
    products = [":".join(term) for term in terms]
    return " + ".join(products if has_intercept else ["0", *products]) or "1"


def _parse_factor(parser: Parser) -> SourceExpression:
    start = parser.next_token
    try:
        tree = parser.parse_operand()
    except RecursionError:
        message = f"{start.text}(...) is nested too deeply. Compute it as a column beforehand."
        raise InputError(message) from None
    if isinstance(tree, Call):
        return parse_expression(parser.get_text_since(start))
    return SourceExpression(start.text, tree)
