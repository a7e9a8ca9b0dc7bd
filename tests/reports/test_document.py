import csv
import html

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from exposure_bias.reports.listing import ShownRow
from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, write_csv
from exposure_bias.reports.render.latex import escape_latex

AWKWARD = ["<b>x</b>", "a|b", "_a_ *b*", "$x^2$ & $\\frac$", "=1+1", "`` hi '' [a](b) &amp;", "# - x"]


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text_in_markdown(tmp_path, text):
    document = Document(text)
    document.text(text)
    document.table("a", text, [text, "n"], [[text, "-1.00"]])
    document.save(tmp_path, "a")
    page = MarkdownIt().enable("table").render((tmp_path / "a.md").read_text())
    for tag in ("h1", "p", "th", "td"):
        assert f"<{tag}>{html.escape(text, quote=False)}</{tag}>" in page


def test_text_stays_text_in_latex():
    assert escape_latex("<a_b>|$5%\\") == r"\textless{}a\_b\textgreater{}\textbar{}\$5\%\textbackslash{}"


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", pd.DataFrame({"label": ["=1+1", "@x", "a,b"], "value": [-1.5, 2, 3]}))
    lines = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert lines[1:] == [["'=1+1", "-1.5"], ["'@x", "2.0"], ["a,b", "3.0"]]


def test_text_stays_text_in_a_legend(tmp_path):
    figure, _ = figures.panels(1, 397)
    figures.row_legend(figure, [ShownRow(key=text, label=text, latent=True) for text in AWKWARD])
    figures.save(figure, tmp_path, "a")  # the broken formula would raise here
    assert [text.get_text() for text in figure.legends[0].get_texts()] == AWKWARD


def test_an_average_never_leaves_a_seed_out():
    curves = pd.DataFrame({"seed": [1, 1, 1, 2, 2], "epoch": [1, 2, 3, 1, 2], "nll": [4, 3, 9, 6, 5]})
    assert figures.averaged(curves, "epoch", ["nll"])[0]["nll"].to_dict() == {1: 5, 2: 4}


def test_a_long_legend_does_not_squeeze_the_panels():
    def height_of_panel(count):
        figure, (axes,) = figures.panels(1, 397)
        figures.row_legend(figure, [ShownRow(key=f"r{n}", label=f"A row with a long name {n}") for n in range(count)])
        figure.draw_without_rendering()
        return axes.get_position().height * figure.get_figheight()

    assert height_of_panel(50) > 0.9 * height_of_panel(9)


def test_latex_compiles_whatever_the_script():
    assert escape_latex("Café 中文") == r"Café \ifdefined\Umathchar{}中文\else??\fi{}"


def test_a_greek_letter_in_a_label_is_a_symbol():
    assert escape_latex("Ours λ=0.5") == r"Ours $\lambda$=0.5"


def test_our_names_are_code_and_a_users_backticks_are_text(tmp_path):
    document = Document("Title")
    document.warning("Raise `corpus.max_tokens` for `<b>` and `x`, or set `corpus.subwords: true`.")
    document.save(tmp_path, "a")
    assert (
        "Raise <code>corpus.max_tokens</code> for `&lt;b&gt;` and `x`, or set <code>corpus.subwords: true</code>."
        in MarkdownIt().render((tmp_path / "a.md").read_text())
    )


def test_a_header_is_no_formula(tmp_path):
    write_csv(tmp_path / "a.csv", pd.DataFrame({"=1+1": [1]}))
    assert (tmp_path / "a.csv").read_text() == "'=1+1\n1\n"
