"""The blocks of a summary. All of their strings are plain text."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class FactsBlock:
    """Labelled statements about the analysis."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class TableBlock:
    """A table. The first `label_count` columns name the rows and align left; the others align right."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    label_count: int = 1
    note: str = ""

    @property
    def entries(self) -> list[list[Sequence[str]]]:
        """A row without labels continues the one above, as an interval does under its estimate."""
        entries: list[list[Sequence[str]]] = []
        for row in self.rows:
            if entries and self.label_count and not any(row[: self.label_count]):
                entries[-1].append(row)
            else:
                entries.append([row])
        return entries


@dataclass(frozen=True)
class NoteBlock:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class CodeBlock:
    """A call to copy, whose line breaks are kept."""

    lines: Sequence[str]


Block = FactsBlock | TableBlock | NoteBlock | CodeBlock


def replace_unprintable(text: str) -> str:
    """Replace the line breaks, tabs and control characters in `text` by spaces."""
    return "".join(character if character.isprintable() else " " for character in text)
