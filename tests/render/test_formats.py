"""Users' text stays text, and plain text stays within 80 columns."""

import re
import shutil
import subprocess
from functools import partial
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rocreg
from rocreg.render import latex, markdown, numbers
from rocreg.render.blocks import FactsBlock, NoteBlock, TableBlock
from rocreg.render.summary import Summary

SPECIAL_TEXT = "[a]<b>&50%_$x^2$ {\\z} ~#|*`µβ≥é"


def build_summary(text):
    return Summary(
        text,
        [
            FactsBlock([("Label", text)]),
            TableBlock(text, [text, "b"], [[text, "1"], [text, "2"]], note=text),
            NoteBlock(text),
        ],
    )


def test_html_escapes_markup():
    tree = ElementTree.fromstring(build_summary(SPECIAL_TEXT).as_html())
    assert "".join(tree.itertext()).count(SPECIAL_TEXT) == 8
    assert not tree.findall(".//b")


def test_markdown_escapes_markup():
    assert (
        r"| \[a\]\<b\>\&50%\_\$x\^2\$ {\\z} \~\#\|\*\`µβ≥é | 1 |" in build_summary(SPECIAL_TEXT).as_markdown()
    )


def test_rendered_markdown_preserves_text():
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    tree = ElementTree.fromstring(f"<div>{parser.render(build_summary(SPECIAL_TEXT).as_markdown())}</div>")
    assert "".join(tree.itertext()).count(SPECIAL_TEXT) == 8
    assert [len(row) for row in tree.iter("tr")] == [2, 2, 2]


def test_names_and_levels_stay_text_in_a_table(screening):
    fit = rocreg.aucreg("score ~ sex", screening.replace({"Male": "z" + SPECIAL_TEXT}))
    table = rocreg.table({SPECIAL_TEXT: fit})
    tree = ElementTree.fromstring(table.as_html())
    assert "".join(tree.itertext()).count(SPECIAL_TEXT) == table.as_text().count(SPECIAL_TEXT) == 4
    assert table.as_markdown().count(markdown.escape_markdown(SPECIAL_TEXT)) == 4
    assert table.as_latex().count(latex.escape_latex(SPECIAL_TEXT)) == 4


def test_an_interval_stays_under_its_estimate_when_the_label_wraps():
    label = "a label that is far too long to share one line with the numbers that stand beside it"
    summary = Summary("t", [TableBlock("", ["", "x"], [[label, "0.5"], ["", "(0.4 to 0.6)"]])])
    assert [line.split()[-1] for line in summary.as_text().splitlines()[-2:]] == ["0.5", "0.6)"]
    assert 'rowspan="2"' in summary.as_html()


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex")
def test_latex_compiles_without_overflow(screening, tmp_path):
    fit = rocreg.rocglm("score ~ I(age^2) + sex", screening.replace({"Male": "z" + SPECIAL_TEXT}))
    long = Summary("t", [TableBlock("c", ["a", "b"], [[f"row{k}.", "-1"] for k in range(150)])])
    parts = [
        build_summary(SPECIAL_TEXT),
        build_summary("\\input{x} 'Σ' a--b"),
        fit.summary(),
        rocreg.table([fit] * 6),
        long,
    ]
    body = "\n\n".join(part.as_latex() for part in parts)
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}", "utf-8"
    )
    run = partial(subprocess.run, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    compiled = run(["pdflatex", "-halt-on-error", "a.tex"])
    assert compiled.returncode == 0, compiled.stdout[-800:]
    assert all(float(excess) < 20 for excess in re.findall(rb"Overfull ..box \(([\d.]+)pt", compiled.stdout))
    printed = run(["pdftotext", "a.pdf", "-"]).stdout.decode()
    assert all(text in printed for text in ("[a]<b>&50%", "\\input{x}", "a--b", "row149."))


def test_plot_labels_are_not_mathematics(screening):
    ax = rocreg.rocglm("score ~ _s", screening.assign(_s=screening.sex.replace({"Male": r"$\oops$"}))).plot()
    ax.figure.canvas.draw()
    assert len(ax.get_legend().get_texts()) == 2


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.integers(0, 150), min_size=1, max_size=12), st.integers(0, 12))
def test_text_fits_80_columns_without_truncation(widths, labels):
    row = ["x" * width for width in widths]
    text = Summary("t", [TableBlock("c", ["head"] * len(row), [row], min(labels, len(row)))]).as_text()
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("x") >= sum(widths)


def test_number_formats():
    assert [numbers.format_p_value(p) for p in (0, 0.00099, 0.0312)] == ["<0.001", "<0.001", "0.031"]
    assert numbers.format_at_precision([0.00421, -1e-9], 0.0021) == ["0.0042", "0.0000"]
    assert [numbers.format_number(x) for x in (1.23456, 0.012345, 123.456, 2e-9)] == [
        "1.235",
        "0.0123",
        "123.5",
        "2.00e-09",
    ]
