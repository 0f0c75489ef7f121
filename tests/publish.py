"""Markdown tables that the benchmarks and studies write into the reference pages."""

import re
from pathlib import Path

REFERENCE = Path(__file__).parent.parent / "vignettes" / "reference"


def format_markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish_section(page, name, text):
    """Replace the lines of `page` between `<!-- name -->` and `<!-- end -->` with `text`."""
    path = REFERENCE / page
    pattern = rf"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)"
    updated, match_count = re.subn(
        pattern, lambda match: f"{match[1]}{text}\n{match[2]}", path.read_text("utf-8"), flags=re.S
    )
    assert match_count == 1, f"{page} has {match_count} sections named {name!r}; expected 1"
    path.write_text(updated, "utf-8")
