"""Summaries as LaTeX, with booktabs rules."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from rocreg.render.blocks import Block, CodeBlock, FactsBlock, TableBlock, replace_unprintable
from rocreg.render.layout import Rows, split_into_panels

_SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # After the end of a row, a bracket or a star would be read as its option.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
    "\N{MINUS SIGN}": "$-$",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lamda mu nu xi pi rho sigma tau phi chi psi "
    "omega"
)
_SPECIAL |= {
    unicodedata.lookup(f"GREEK SMALL LETTER {name.upper()}"): f"$\\{name.replace('lamda', 'lambda')}$"
    for name in _GREEK.split()
}
_SPECIAL |= {
    unicodedata.lookup(f"GREEK CAPITAL LETTER {name.upper()}"): f"$\\{name.replace('Lamda', 'Lambda')}$"
    for name in ("Gamma", "Delta", "Theta", "Lamda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega")
}
_TRANSLATION = str.maketrans(_SPECIAL)
_QUOTE = re.compile(r"(?<!\w)'|'(?!\w)")
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
_ROWS_PER_PAGE = 48


def _escape_verbatim(text: str) -> str:
    escaped = replace_unprintable(text).translate(_TRANSLATION)
    return _QUOTE.sub(r"\\textquotesingle{}", escaped).replace("--", "-{}-")


def escape_latex(text: str) -> str:
    """Escape `text`, and set a formula's tilde and negative numbers' signs as mathematics."""
    return _MINUS.sub("$-$", _escape_verbatim(text)).replace(_SPECIAL["~"], r"$\sim$")


def render_latex(title: str, blocks: Sequence[Block], width: int) -> str:
    parts = [rf"\noindent\textbf{{{escape_latex(title)}}}"]
    for block in blocks:
        if isinstance(block, FactsBlock):
            columns = r"@{}p{0.2\linewidth}p{0.75\linewidth}@{}"
            parts.append(_render_tabular(columns, [_render_row(item) for item in block.items]))
        elif isinstance(block, TableBlock):
            parts += _render_table(block, width)
        elif isinstance(block, CodeBlock):
            lines = [rf"\ttfamily\footnotesize {_escape_verbatim(line.strip())} \\" for line in block.lines]
            parts.append(_render_tabular("@{}l", lines))
        else:
            parts.append(rf"\noindent {escape_latex(block.text)}")
    return "\n\n\\medskip\n".join(parts) + "\n"


def _render_row(cells: Sequence[str]) -> str:
    return " & ".join(map(escape_latex, cells)) + r" \\"


def _render_tabular(columns: str, lines: list[str]) -> str:
    return "\n".join([rf"\noindent\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}"])


def _render_table(table: TableBlock, width: int) -> list[str]:
    """A tabular can overflow the page, so a wide or a long `table` is split into several."""
    parts = [rf"\noindent\textit{{{escape_latex(table.caption)}}}\nopagebreak"] if table.caption else []
    for panel in split_into_panels(table, width):
        columns = "@{}" + "l" * panel.label_count + "r" * (len(panel.widths) - panel.label_count) + "@{}"
        for rows in _split_pages(panel.entries):
            lines = [r"\toprule", *map(_render_row, panel.header), r"\midrule", *map(_render_row, rows)]
            tabular = _render_tabular(columns, [*lines, r"\bottomrule"])
            parts.append(rf"{{\footnotesize\setlength{{\tabcolsep}}{{4pt}}{tabular}}}")
    return parts + ([rf"{{\noindent\footnotesize {escape_latex(table.note)}\par}}"] if table.note else [])


def _split_pages(entries: list[Rows]) -> Iterator[Rows]:
    page: Rows = []
    for entry in entries:
        if page and len(page) + len(entry) > _ROWS_PER_PAGE:
            yield page
            page = []
        page += entry
    yield page
