"""A table as LaTeX that fits the page and needs only the package booktabs."""

import re
import textwrap
from collections.abc import Sequence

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
}
_BEYOND_PDFLATEX = re.compile(
    "[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĚěĞğİŁłŃńŘřŚśŞşŠšŽžŒœ\u0131\u2013\u2014\u2018\u2019\u201c\u201d]+"
)
# About how many characters of each size fit across a two-column paper.
_SIZES = {r"\small": 105, r"\footnotesize": 115, r"\scriptsize": 130}
_LONG = 28  # characters, beyond which a column of words wraps
_GAP = 2  # characters between columns


def escape_latex(text: str) -> str:
    """pdfLaTeX stops at a character that it lacks, so it gets question marks. XeLaTeX and LuaLaTeX get the text."""
    escaped = "".join(_SPECIAL.get(character, character) for character in " ".join(text.split()))
    return _BEYOND_PDFLATEX.sub(
        lambda run: rf"\ifdefined\Umathchar{{}}{run[0]}\else{'?' * len(run[0])}\fi{{}}", escaped
    )


def latex_table(label: str, caption: str, header: Sequence[str], rows: Sequence[Sequence[str]], words: int) -> str:
    """The first `words` columns hold text. A column with no entry is left out."""
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    widths = {column: max(len(row[column]) for row in rows) for column in used}
    titles = {column: textwrap.wrap(header[column], max(10, widths[column]), break_long_words=False) for column in used}
    widths = {column: max([width, *map(len, titles[column])]) for column, width in widths.items()}
    wrapping = [column for column in used if column < words and widths[column] > _LONG]
    fixed = sum(widths[column] for column in used if column not in wrapping) + _GAP * len(used)
    size = next((size for size, room in _SIZES.items() if fixed + _LONG * len(wrapping) <= room), r"\scriptsize")
    left = max(0.15, 0.94 - fixed / _SIZES[size]) / max(1, len(wrapping))

    def kind(column: int) -> str:
        return f"p{{{left:.2f}\\linewidth}}" if column in wrapping else "l" if column < words else "r"

    def title(column: int) -> str:
        lines = list(map(escape_latex, titles[column]))
        side = "l" if column < words else "r"
        return f"\\shortstack[{side}]{{" + r"\\".join(lines) + "}" if len(lines) > 1 else "".join(lines)

    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}",
        rf"\centering{size}\setlength{{\tabcolsep}}{{4pt}}",
        rf"\begin{{tabular}}{{{''.join(map(kind, used))}}}",
        r"\toprule",
        " & ".join(map(title, used)) + r" \\",
        r"\midrule",
        *(" & ".join(escape_latex(row[column]) for column in used) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{escape_latex(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
