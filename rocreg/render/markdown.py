"""Summaries as Markdown, with pipe tables."""

import re
from collections.abc import Sequence

from rocreg.render.blocks import Block, CodeBlock, FactsBlock, TableBlock, replace_unprintable

_MARKUP = re.compile(r"[\\`*_\[\]<>|~^$&#@]")


def escape_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", replace_unprintable(text))


def render_markdown(title: str, blocks: Sequence[Block]) -> str:
    parts = [f"**{escape_markdown(title)}**"]
    for block in blocks:
        if isinstance(block, FactsBlock):
            lines = (
                f"- **{escape_markdown(label)}**: {escape_markdown(text)}" for label, text in block.items
            )
            parts.append("\n".join(lines))
        elif isinstance(block, TableBlock):
            caption = f"*{escape_markdown(block.caption)}*" if block.caption else ""
            parts += filter(None, (caption, _render_table(block), escape_markdown(block.note)))
        elif isinstance(block, CodeBlock):
            parts.append("\n".join(["```python", *block.lines, "```"]))
        else:
            parts.append(escape_markdown(block.text))
    return "\n\n".join(parts) + "\n"


def _render_table(table: TableBlock) -> str:
    rule = [":--"] * table.label_count + ["--:"] * (len(table.header) - table.label_count)
    head, *body = ([escape_markdown(cell) for cell in row] for row in (table.header, *table.rows))
    return "\n".join("| " + " | ".join(row) + " |" for row in (head, rule, *body))
