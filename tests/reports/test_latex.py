"""Tables and figures as a paper needs them. Where TeX is installed, it judges whether they fit."""

import random
import re
import shutil
import subprocess

import pandas as pd
import pytest
from matplotlib.text import Text

from exposure_bias.reports.listing import WIDTHS
from exposure_bias.reports.render import figures, latex
from exposure_bias.reports.render.document import Document
from exposure_bias.reports.render.table import Number, Table
from exposure_bias.reports.verdicts import forest
from exposure_bias.study.sections import Report


def test_a_table_has_a_label_and_no_empty_column():
    table = Table("one", "About.", ["Row", "KL", "NLL"], [["LM", "", "1.0"], ["A--B", "", "-2.0 (-3 to 1)"]])
    for text in (latex.floats(table), latex.bare(table)):
        assert r"\begin{tabular}{lr}" in text
        assert "Row & NLL" in text
        assert "A-{}-B & $-$2.0 ($-$3 to 1)" in text
    assert r"\begin{table}" in latex.floats(table)
    assert r"\label{tab:one}" in latex.floats(table)
    assert not re.search(r"caption|begin\{table", latex.bare(table))


def test_the_best_of_each_group_is_bold_and_verdicts_are_marked():
    cells = [("1,200.5 ± 3", "a", "worse"), ("900.0 ± 1", "a", ""), ("950.0 ± 1", "b", "better"), ("5.0", "c", "")]
    cells += [("950.0 ± 2", "b", "as good"), ("951.0", "b", "withheld")]
    text = latex.floats(
        Table(
            "t",
            "",
            ["Row", "NLL"],
            [
                ["x", Number(t, float(t.split()[0].replace(",", "")) if t else None, "lower", *rest)]
                for t, *rest in cells
            ],
        )
    )
    assert re.findall(r"textbf\{(.*?)\}", text) == ["900.0", "950.0", "950.0"]
    assert re.findall(r"& (\S+) .*rlap\{(.*?)\}", text) == [("1,200.5", r"\ddag"), (r"\textbf{950.0}", r"\dag")]
    assert r"NLL\,$\downarrow$" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_any_table_fits_its_page(tmp_path):
    draw, tables = random.Random(0), []

    def words(most):
        lengths = (draw.choice([2, 4, 7, 11, 64]) for _ in range(draw.randint(1, most)))
        return " ".join("".join(draw.choices("etaoinshrdlumwMW_3", k=length)) for length in lengths)

    for number in range(25):
        texts, numbers, most = draw.randint(1, 3), draw.randint(0, 14), draw.choice([1, 2, 6])
        row = lambda: [words(most) for _ in range(texts)] + [Number("-10.55 ± 0.12", -10.55, "lower")] * numbers  # noqa: B023, E731
        rows = [row() for _ in range(draw.choice([3, 70]))]
        tables.append(latex.floats(Table(f"t{number}", "About.", ["Test NLL"] * (texts + numbers), rows, texts)))
    (tmp_path / "a.tex").write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{times,booktabs}"
        r"\textwidth=397pt\textheight=650pt\extrafloats{200}\begin{document}"
        + "\\clearpage\n".join(tables).replace(r"\begin{table}", r"\begin{table}\hsize=219pt")
        + r"\end{document}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "a"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0
    assert not re.findall(rb"Overfull \\hbox.*|Float too large.*", done.stdout)


@pytest.mark.parametrize("width", [WIDTHS["acl"], WIDTHS["neurips"]])
def test_a_forest_of_many_rows_goes_on_in_further_files(tmp_path, monkeypatch, width):
    lines = pd.DataFrame(
        {"label": f"A row with a long name {row}", "title": measure, "decoder": decoder}
        for row in range(14)
        for measure in ("bleu", "chrf")
        for decoder in ("greedy", "top-k 10", "top-p 0.9", "ancestral", "beam 5")
    ).assign(baseline="LM", mean=1, low=0, high=2, p=0.05, effect=0.5, reading="better", task="", better="higher")
    saved, document = {}, Document("")
    monkeypatch.setattr(figures, "save", lambda figure, _, name: saved.update({name: figure}))
    forest.add(document, tmp_path, "a", lines, width)
    assert list(saved) == [block["name"] for block in document.blocks]
    assert sum(len(axes.lines) - 1 for figure in saved.values() for axes in figure.axes) == 2 * len(lines)
    for figure in saved.values():
        assert figure.get_figwidth() * figures.INCH == pytest.approx(width)
        assert figure.get_figheight() * figures.INCH <= figures.TALLEST
        assert min(text.get_fontsize() for text in figure.findobj(Text)) >= 7


def test_rows_differ_in_grey_too():
    looks = [figures.look(index) for index in range(60)]
    assert len({(str(look["marker"]), look["linestyle"]) for look in looks}) == 60


@pytest.mark.parametrize(("written", "points"), [("ACL", 219), ("240pt", 240), ("240.5", 240.5), (455, 455)])
def test_a_width_as_people_write_it(written, points):
    assert Report(width=written).width == points
