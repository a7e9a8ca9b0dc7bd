"""Tables as LaTeX that fits an ACL or NeurIPS page, and needs only the package booktabs."""

import re
import unicodedata
from collections.abc import Iterator

from exposure_bias.reports.render import fitting
from exposure_bias.reports.render.table import Number, Table, text_of

_SPECIAL = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "\N{MINUS SIGN}": "$-$",
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
# These are in labels. A whole Greek word is left to XeLaTeX.
_SYMBOLS = {
    unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): rf"$\{name}$"
    for name in _GREEK.split()
} | {"Δ": r"$\Delta$", "→": r"$\rightarrow$", "≤": r"$\leq$", "≥": r"$\geq$", "\N{MULTIPLICATION SIGN}": r"$\times$"}
_BEYOND_PDFLATEX = re.compile(
    "[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĚěĞğİŁłŃńŘřŚśŞşŠšŽžŒœ\u0131\u2013\u2014\u2018\u2019\u201c\u201d]+"
)
_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=,)(?=,)|(?<=')(?=')|(?<=[`!?])(?=`)")
_ARROWS = {"lower": r"\,$\downarrow$", "higher": r"\,$\uparrow$"}
_ARROW = 0.7  # its width
_MARKS = {"better": r"\dag", "worse": r"\ddag"}
_NEEDS = r"% Needs \usepackage{booktabs}"


def escape_latex(text: str) -> str:
    """pdfLaTeX stops at a character that it lacks, so it gets question marks. XeLaTeX and LuaLaTeX get the text."""
    escaped = "".join(_SPECIAL.get(character, character) for character in " ".join(text.split()))
    return _BEYOND_PDFLATEX.sub(
        lambda run: _SYMBOLS.get(run[0]) or rf"\ifdefined\Umathchar{{}}{run[0]}\else{'?' * len(run[0])}\fi{{}}",
        _LIGATURE.sub("{}", escaped),
    )


def floats(table: Table) -> str:
    """With caption and label. A table that no page could hold is cut into several."""
    lines = [_NEEDS]
    for index, (layout, tabular) in enumerate(_parts(table)):
        kind = "table*" if layout.is_wide else "table"
        caption = rf"Table~\ref{{tab:{table.name}}}, continued." if index else _caption(table)
        label = [] if index else [rf"\label{{tab:{table.name}}}"]
        lines += [rf"\begin{{{kind}}}", r"\centering", tabular, rf"\caption{{{caption}}}", *label, rf"\end{{{kind}}}"]
    return "\n".join(lines) + "\n"


def bare(table: Table) -> str:
    """For a float and a caption of the user's own."""
    return f"{_NEEDS}\n" + "\n\\par\\medskip\n".join(tabular for _, tabular in _parts(table)) + "\n"


def _caption(table: Table) -> str:
    cells = [(cell, column) for row in table.rows for column, cell in enumerate(row) if isinstance(cell, Number)]
    caption = escape_latex(table.caption)
    if best := {(column, cell.among) for cell, column in cells if table.is_best(cell, column)}:
        caption += " The best mean" + (" of each group" if len(best) > len(dict(best)) else "") + " is bold."
    readings = {cell.reading for cell, _ in cells}
    if marks := [f"{mark}{{}} is {reading}" for reading, mark in _MARKS.items() if reading in readings]:
        caption += rf" Against its baseline, {' and '.join(marks)} (95\% interval, corrected for the number of rows)."
    return caption


def _parts(table: Table) -> Iterator[tuple[fitting.Layout, str]]:
    """A column with no entry is left out."""

    def text_at(row: int, column: int) -> str:
        text = text_of(table.rows[row][column])
        return text if column < table.words else re.sub(r"(?<![\w.])-(?=\d)", "\N{MINUS SIGN}", text)

    rows = range(len(table.rows))
    widths = {
        column: max(fitting.title_width(title) + _ARROW * bool(table.direction(column)), *map(fitting.width, texts))
        for column, title in enumerate(table.header)
        if any(texts := [text_at(row, column) for row in rows])
    }
    keys = [column for column in widths if column < table.words]
    for layout in fitting.layouts(widths, keys if len(keys) < len(widths) else keys[:1]) if widths else ():
        header = [_title(table, column, layout.wrapped.get(column, widths[column])) for column in layout.columns]
        for part in fitting.pages(len(rows), layout, text_at):
            lines = [[_cell(table, row, at, text_at(row, at), layout) for at in layout.columns] for row in part]
            yield layout, _tabular(layout, table.words, header, lines)


def _title(table: Table, column: int, room: float) -> str:
    arrow = _ARROWS.get(table.direction(column) or "", "")
    lines = list(map(escape_latex, fitting.broken(table.header[column].split(), room - _ARROW * bool(arrow))))
    if len(lines) < 2:
        return "".join(lines) + arrow
    side = "l" if column < table.words else "r"
    return rf"\shortstack[{side}]{{" + r"\strut\\[-2pt]".join(lines) + arrow + "}"


def _cell(table: Table, row: int, column: int, text: str, layout: fitting.Layout) -> str:
    if column in layout.wrapped:  # where a word is longer than the line, it may break
        words = (fitting.broken(word, 0.8 * layout.wrapped[column], "") for word in text.split())
        return r"\raggedright " + " ".join(r"\allowbreak{}".join(map(escape_latex, word)) for word in words)
    cell, shown = table.rows[row][column], escape_latex(text)
    if table.is_best(cell, column):
        mean, space, rest = shown.partition(" ")
        shown = rf"\textbf{{{mean}}}{space}{rest}"
    mark = _MARKS.get(cell.reading) if isinstance(cell, Number) else None
    return shown + (rf"\rlap{{{mark}}}" if mark else "")


def _tabular(layout: fitting.Layout, words: int, header: list[str], lines: list[list[str]]) -> str:
    kinds = "".join(
        f"p{{{int(layout.wrapped[at] * layout.size)}pt}}" if at in layout.wrapped else "l" if at < words else "r"
        for at in layout.columns
    )
    end = r" \tabularnewline" if layout.wrapped else r" \\"  # \raggedright takes \\ for itself
    return "\n".join(
        [
            rf"\begingroup\fontsize{{{layout.size}}}{{{layout.size + 2}}}\selectfont"
            rf"\setlength{{\tabcolsep}}{{{layout.gap}pt}}%",
            rf"\begin{{tabular}}{{{kinds}}}",
            r"\toprule",
            " & ".join(header) + end,
            r"\midrule",
            *(" & ".join(line) + end for line in lines),
            r"\bottomrule",
            r"\end{tabular}\endgroup",
        ]
    )
