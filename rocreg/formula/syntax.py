"""Parse the expressions inside a formula by R's grammar, extended with patsy's Python syntax."""

import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from rocreg.errors import InputError
from rocreg.limits import MAX_OPERATORS

_NAME_PATTERN = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*"
_TOKEN_PATTERN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    |(?P<name>(?:\w+::)?{_NAME_PATTERN})
    |(?P<quoted>`(?:\\.|[^`\\])*`)
    |(?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    |(?P<operator>%in%|%%|%/%|\*\*|//|[<>=!]=|&&|\|\||\S)""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|", "and": "&", "or": "|", "not": "!", "in": "%in%"}
_OPERATOR_GROUPS = ["|", "&", "!", "< > <= >= == !=", "+ -", "* / % //", "%in% %% %/%", ":", "sign", "^"]
_PRECEDENCE = {operator: rank for rank, group in enumerate(_OPERATOR_GROUPS) for operator in group.split()}
RESERVED_WORDS = {
    **dict.fromkeys(["TRUE", "True"], True),
    **dict.fromkeys(["FALSE", "False"], False),
    **dict.fromkeys(["NULL", "None"]),
    **{"Inf": float("inf"), "NA": float("nan")},
}
SURVIVAL_FUNCTIONS = ("Surv", "survival::Surv")
_DEFAULT_HINT = "Join terms with +, and put a name that has spaces or symbols in backticks: `blood sugar`."
_HINTS = {
    "|": "Random effects such as (1 | id) are not supported; for repeated measurements use cluster=.",
    "$": "Name the column alone, and pass its table as data.",
    "[": "Indexing is not supported; make the column beforehand.",
    "{": "Write arithmetic inside I().",
    "~": "A formula has one ~.",
    **dict.fromkeys(
        ["<", ">", "<=", ">=", "==", "!=", "&", "!"], "Write a condition inside I(): I(age > 50)."
    ),
    **dict.fromkeys("`'\"", "A quote is not closed."),
}


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class Name(NamedTuple):
    text: str
    quoted: bool = False


class Literal(NamedTuple):
    value: object


class Call(NamedTuple):
    """A function, an operator, or a method (whose name starts with a dot) of its first argument."""

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()


type Node = Name | Literal | Call


def quote_name(name: str) -> str:
    """Return the column `name` as formula text, in backticks if it needs them."""
    if re.fullmatch(_NAME_PATTERN, name) and name not in RESERVED_WORDS and name not in _SYNONYMS:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def is_survival_text(text: str) -> bool:
    """Return whether `text` starts with a call to Surv()."""
    return text.partition("(")[0].strip() in SURVIVAL_FUNCTIONS


class Parser:
    """A precedence-climbing parser over the tokens of `text`."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        matches = _TOKEN_PATTERN.finditer(text)
        self.tokens = [Token(str(match.lastgroup), match[0], *match.span()) for match in matches]
        self.tokens += [Token("end", "", len(text), len(text))] * 2

    @property
    def next_token(self) -> Token:
        return self.tokens[self.position]

    def consume_token(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept_token(self, text: str) -> bool:
        is_match = self.next_token.text == text
        if is_match:
            self.position += 1
        return is_match

    def get_text_since(self, start: Token) -> str:
        """Return the text from the token `start` to the last consumed token, on one line."""
        return re.sub(r"\s*\n\s*", " ", self.text[start.start : self.tokens[self.position - 1].end])

    def raise_syntax_error(self, hint: str = "") -> NoReturn:
        text = self.next_token.text
        if self.next_token.kind == "end":
            raise InputError(
                f"Cannot parse {self.text!r}: unexpected end of text. Check its brackets and operators."
            )
        raise InputError(f"Cannot parse {self.text!r} at {text!r}. {hint or _HINTS.get(text, _DEFAULT_HINT)}")

    def parse_binary(self, min_precedence: int = 0) -> Node:
        """Parse operands joined by operators whose precedence is at least `min_precedence`."""
        left: Node
        if self.next_token.text in ("-", "+"):
            sign = self.consume_token().text
            left = Call(sign, (Literal(0), self.parse_binary(max(min_precedence, _PRECEDENCE["sign"]))))
        elif self.next_token.text in ("!", "not", "~"):
            precedence = _PRECEDENCE["sign" if self.consume_token().text == "~" else "!"]
            left = Call("!", (self.parse_binary(precedence),))
        else:
            left = self.parse_operand()
        follows_comparison = False
        while True:
            operator = _SYNONYMS.get(self.next_token.text, self.next_token.text)
            precedence = _PRECEDENCE.get("==" if self.next_token.text == "in" else operator, -1)
            if precedence < min_precedence or operator in ("!", "sign"):
                return left
            if follows_comparison and precedence == _PRECEDENCE["=="]:
                self.raise_syntax_error("Join comparisons with &: age > 40 & age < 60.")
            follows_comparison = precedence == _PRECEDENCE["=="]
            self.consume_token()
            right = self.parse_binary(precedence if operator == "^" else precedence + 1)
            left = Call(operator, (left, right))

    def parse_operand(self) -> Node:
        """Parse a name, literal, call or bracketed expression, and any method calls on it."""
        if self.next_token.kind in ("operator", "end") and self.next_token.text not in ("(", "["):
            self.raise_syntax_error()
        kind, text, *_ = self.consume_token()
        node: Node
        if kind == "number":
            text = text.rstrip("L")
            node = Literal(int(text) if text.isdigit() and len(text) < 16 else float(text))
        elif kind in ("string", "quoted"):
            text = re.sub(r"""\\([\\`'"])""", r"\1", text[1:-1])
            node = Literal(text) if kind == "string" else Name(text, quoted=True)
        elif kind == "name":
            node = self._parse_call(text) if self.accept_token("(") else Name(text)
        else:
            is_list = text == "["
            items = self._parse_call("c", closing_bracket="]" if is_list else ")")
            node = items if is_list or items.keywords or len(items.arguments) != 1 else items.arguments[0]
        while self.next_token.text.startswith(".") and self.is_name_before("("):
            method, _ = self.consume_token(), self.consume_token()
            node = self._parse_call(method.text, node)
        return node

    def is_name_before(self, text: str) -> bool:
        return self.next_token.kind == "name" and self.tokens[self.position + 1].text == text

    def _parse_call(self, function: str, *first: Node, closing_bracket: str = ")") -> Call:
        arguments, keywords = list(first), {}
        while not self.accept_token(closing_bracket):
            if self.is_name_before("="):
                if self.next_token.text in keywords:
                    self.raise_syntax_error("It is given twice.")
                keyword, _ = self.consume_token(), self.consume_token()
                keywords[keyword.text] = self.parse_binary()
            else:
                arguments.append(self.parse_binary())
            if not self.accept_token(",") and self.next_token.text != closing_bracket:
                self.raise_syntax_error()
        return Call(function, tuple(arguments), tuple(keywords.items()))


class SourceExpression(NamedTuple):
    """One expression as typed."""

    text: str
    tree: Node
    parts: tuple[SourceExpression, ...] = ()  # the arguments of cbind() or Surv(), as typed


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> SourceExpression:
    """Parse `text`, which must be one expression."""
    parser = Parser(text)
    first = parser.next_token
    if sum(token.kind == "operator" for token in parser.tokens) > MAX_OPERATORS:
        raise InputError(f"{text[:40]}... is too long for one term. Compute it as a column beforehand.")
    tree = parser.parse_binary()
    if parser.next_token.kind != "end":
        parser.raise_syntax_error()
    source_text, parts = parser.get_text_since(first), []
    if (
        isinstance(tree, Call)
        and tree.function == first.text
        and (tree.function in SURVIVAL_FUNCTIONS or (tree.function == "cbind" and not tree.keywords))
    ):
        parser.position = 2
        for _ in (*tree.arguments, *tree.keywords):
            parser.position += 2 if parser.is_name_before("=") else 0
            start, part = parser.next_token, parser.parse_binary()
            parts.append(SourceExpression(parser.get_text_since(start), part))
            parser.consume_token()
    return SourceExpression(source_text, tree, tuple(parts))
