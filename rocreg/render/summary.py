"""A summary is a title and some blocks of plain text, which each format escapes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass

from rocreg.data.options import check_count
from rocreg.render import html, latex, markdown, text
from rocreg.render.blocks import Block


@dataclass(frozen=True, repr=False)
class Summary:
    """What `print(fit)` shows, in four formats."""

    title: str
    blocks: Sequence[Block]

    def as_text(self) -> str:
        """Plain text of at most 80 columns."""
        return text.render_text(self.title, self.blocks)

    def as_html(self) -> str:
        """An HTML fragment, as notebooks show it."""
        return html.render_html(self.title, self.blocks)

    def as_latex(self, width: int = 80) -> str:
        """A LaTeX fragment, which needs the booktabs package.

        A table of over `width` characters continues in another; 110 suits a page with one-inch margins.
        """
        check_count("width", width, 40, 10_000)
        return latex.render_latex(self.title, self.blocks, width)

    def as_markdown(self) -> str:
        """Markdown with pipe tables."""
        return markdown.render_markdown(self.title, self.blocks)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()
