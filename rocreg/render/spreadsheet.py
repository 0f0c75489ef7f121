"""Escaping of text that is exported to Excel or CSV files."""

import re

from rocreg.render.blocks import replace_unprintable

# A formula (also in full-width characters), an array formula, or an error value such as #N/A.
_EVALUATED_TEXT = re.compile(r"\s*([-=+@\uff0d\uff1d\uff0b\uff20]|\{=|#(N/A|[A-Z/0]+[!?])$)")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def escape_cell(text: str) -> str:
    """Replace control characters, and prefix an apostrophe if a spreadsheet would evaluate `text`."""
    text = replace_unprintable(text)
    if _EVALUATED_TEXT.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return f"'{text}"
    return text
