"""Write the vignettes' pages and the README's example: python -m tests.render_vignettes [NAME ...]

A vignette is a percent-format script. A `[markdown]` cell is copied. A code cell is shown with what it prints
and draws, and its title describes the figure. A cell tagged "prose" is hidden: it asserts what the text
claims and prints that text, so that the numbers in it come from the results. Only a cell tagged "warns"
may give a warning.
"""

import io
import re
import sys
import textwrap
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib import pyplot
from PIL import Image

import rocreg

VIGNETTES = Path(__file__).parent.parent / "vignettes"
README = VIGNETTES.parent / "README.md"
NAMES = sorted(path.stem for path in VIGNETTES.glob("*.py"))
_CELL_PATTERN = re.compile(r"^# %%(.*)\n((?:(?!# %%).*\n)*)", re.MULTILINE)
_EXAMPLE_PATTERN = re.compile(r"```python\n(.*?)```\n\n```text\n(.*?)```", re.DOTALL)
_DISPLAY_OPTIONS = {"display.width": 120, "display.max_columns": 20, "display.precision": 3}


def render_vignette(name):
    """Return the page, and its figures by file name."""
    path, namespace, blocks, figures = VIGNETTES / f"{name}.py", {"__name__": "__main__"}, [], {}
    script = path.read_text("utf-8")
    for cell in _CELL_PATTERN.finditer(script):
        title, source = cell[1].strip(), cell[2].strip()
        if title == "[markdown]":
            blocks.append(re.sub(r"^# ?", "", source, flags=re.MULTILINE))
            continue
        padding = "\n" * script.count("\n", 0, cell.start(2))  # so that tracebacks give the script's lines
        output_text = _run_cell(
            compile(padding + cell[2], path, "exec"), namespace, title == 'tags=["warns"]'
        )
        if title == 'tags=["prose"]':
            blocks += map(_format_paragraph, filter(None, output_text.split("\n\n")))
            continue
        blocks.append(f"```python\n{source}\n```")
        if output_text:
            blocks.append(f"```text\n{output_text}\n```")
        for number in pyplot.get_fignums():
            file_name = f"figures/{name}-{len(figures) + 1}.png"
            figures[file_name] = pyplot.figure(number)
            blocks.append(f"![{title}]({file_name})")
        pyplot.close("all")
    blocks.append(f"This page is the output of [{path.name}]({path.name}).")
    return "\n\n".join(blocks) + "\n", figures


def render_readme():
    """Return the README with its example's output, and the example's figure."""
    text = README.read_text("utf-8")
    example = _EXAMPLE_PATTERN.search(text)
    output_text = _run_cell(example[1], {})
    return f"{text[: example.start(2)]}{output_text}\n{text[example.end(2) :]}", pyplot.gcf()


def _run_cell(code, namespace, shows_warnings=False):
    options = [item for pair in _DISPLAY_OPTIONS.items() for item in pair]
    with redirect_stdout(io.StringIO()) as output, pd.option_context(*options), warnings.catch_warnings():
        warnings.simplefilter("always" if shows_warnings else "error", rocreg.RocregWarning)
        warnings.showwarning = lambda message, category, *_: print(
            textwrap.fill(f"{category.__name__}: {message}", 80), end="\n\n"
        )
        exec(code, namespace)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines()).strip("\n")


def _format_paragraph(text):
    text = text.strip()
    prefix = "> " if text.startswith(">") else ""
    words = " ".join(text.removeprefix(">").split())
    return textwrap.fill(words, 110, initial_indent=prefix, subsequent_indent=prefix, break_on_hyphens=False)


def _save_figure(figure, path):
    """A palette makes the file a third of the size."""
    figure.savefig(buffer := io.BytesIO(), dpi=90)
    Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def main():
    matplotlib.use("Agg")
    for name in sys.argv[1:] or NAMES:
        page, figures = render_vignette(name)
        (VIGNETTES / f"{name}.md").write_text(page, "utf-8")
        for old_path in VIGNETTES.glob(f"figures/{name}-*.png"):
            old_path.unlink()
        for file_name, figure in figures.items():
            _save_figure(figure, VIGNETTES / file_name)
    page, figure = render_readme()
    README.write_text(page, "utf-8")
    _save_figure(figure, VIGNETTES / "figures" / "readme.png")


if __name__ == "__main__":
    main()
