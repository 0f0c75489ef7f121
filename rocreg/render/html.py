"""Summaries as HTML. Styles are inline and set no colours, so they suit light and dark notebooks."""

from collections.abc import Sequence
from html import escape

from rocreg.render.blocks import Block, CodeBlock, FactsBlock, TableBlock

_TABLE = "border-collapse:collapse;margin:0.8em 0;font-variant-numeric:tabular-nums"
_CAPTION = "text-align:left;caption-side:top;font-weight:bold;white-space:nowrap"
_RULE = "1px solid currentColor"


def render_html(title: str, blocks: Sequence[Block]) -> str:
    """Render `title` and `blocks` as an HTML fragment."""
    parts = [f'<p style="font-size:1.15em"><strong>{escape(title)}</strong></p>']
    for block in blocks:
        if isinstance(block, FactsBlock):
            rows = (
                f"<tr>{_render_cell('th', label, 'nowrap')}{_render_cell('td', fact, 'normal')}</tr>"
                for label, fact in block.items
            )
            parts += [f'<table style="{_TABLE}">', *rows, "</table>"]
        elif isinstance(block, TableBlock):
            parts += _render_table(block)
        elif isinstance(block, CodeBlock):
            parts += ["<pre>", *map(escape, block.lines), "</pre>"]
        else:
            parts.append(f"<p>{escape(block.text)}</p>")
    # The two classes stop MathJax from reading a label such as "$10-$20" as mathematics.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore" style="max-width:52em">', *parts, "</div>"])


def _render_cell(tag: str, text: str, wrap: str, align: str = "left", rows: int = 1) -> str:
    style = f"text-align:{align};vertical-align:top;white-space:{wrap};padding:0.15em 0.7em"
    span = f' rowspan="{rows}"' if rows > 1 else ""
    return f'<{tag}{span} style="{style}">{escape(text)}</{tag}>'


def _render_table(table: TableBlock) -> list[str]:
    count = table.label_count

    def render_entry(tag: str, rows: Sequence[Sequence[str]]) -> str:
        labels = "".join(_render_cell(tag, cell, "normal", rows=len(rows)) for cell in rows[0][:count])
        numbers = (
            "".join(_render_cell(tag, cell, "nowrap", "right") for cell in row[count:]) for row in rows
        )
        return f"<tr>{labels}{'</tr><tr>'.join(numbers)}</tr>"

    return [
        f'<table style="{_TABLE};border-bottom:{_RULE}">',
        f'<caption style="{_CAPTION}">{escape(table.caption)}</caption>',
        f'<thead style="border-top:{_RULE};border-bottom:{_RULE}">'
        f"{render_entry('th', [table.header])}</thead>",
        "<tbody>",
        *(render_entry("td", rows) for rows in table.entries),
        "</tbody></table>",
        *([f'<p style="font-size:0.9em">{escape(table.note)}</p>'] if table.note else []),
    ]
