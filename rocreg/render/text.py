"""Summaries as plain text of at most 80 columns."""

from collections.abc import Sequence

from rocreg.render.blocks import Block, CodeBlock, FactsBlock, TableBlock, replace_unprintable
from rocreg.render.layout import GAP, Panel, split_into_panels, wrap_text

WIDTH = 80


def render_text(title: str, blocks: Sequence[Block]) -> str:
    heading = wrap_text(title, WIDTH)
    parts = [[*heading, "=" * max(map(len, heading))]]
    for block in blocks:
        if isinstance(block, FactsBlock):
            parts.append(_render_facts(block))
        elif isinstance(block, TableBlock):
            parts.append(_render_table(block))
        elif isinstance(block, CodeBlock):
            parts.append(list(block.lines))
        else:
            parts.append(wrap_text(block.text, WIDTH))
    return "\n\n".join("\n".join(line.rstrip() for line in part) for part in parts)


def _render_facts(facts: FactsBlock) -> list[str]:
    """A label too long for the margin gets lines of its own."""
    indent = min(max(len(label) for label, _ in facts.items) + GAP, WIDTH // 3)
    lines = []
    for label, statement in facts.items:
        first, *rest = wrap_text(statement, WIDTH - indent)
        if len(label) + GAP > indent:
            lines += [*wrap_text(label, WIDTH), " " * indent + first]
        else:
            lines.append(replace_unprintable(label).ljust(indent) + first)
        lines += [" " * indent + line for line in rest]
    return lines


def _render_table(table: TableBlock) -> list[str]:
    lines = wrap_text(table.caption, WIDTH) if table.caption else []
    for number, panel in enumerate(split_into_panels(table, WIDTH)):
        if number:
            lines.append("")
        lines += [_render_row(row, panel) for row in panel.header]
        lines.append("-" * (sum(panel.widths) + GAP * (len(panel.widths) - 1)))
        lines += [_render_row(row, panel) for entry in panel.entries for row in entry]
    return lines + (wrap_text(table.note, WIDTH) if table.note else [])


def _render_row(cells: list[str], panel: Panel) -> str:
    return (" " * GAP).join(
        cell.ljust(width) if column < panel.label_count else cell.rjust(width)
        for column, (cell, width) in enumerate(zip(cells, panel.widths, strict=True))
    )
