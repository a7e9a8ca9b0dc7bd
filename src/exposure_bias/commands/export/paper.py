"""The tables and figures of the reports, and a document that shows them all."""

from collections.abc import Iterator
from pathlib import Path

from exposure_bias.base.files import read_json
from exposure_bias.reports.listing import WIDTHS
from exposure_bias.reports.render.latex import escape_latex
from exposure_bias.store.plan import Job

_PREVIEW = r"""% Everything on pages of ACL's measures. Run pdflatex, bibtex, and pdflatex twice more.
\documentclass[11pt,a4paper,twocolumn]{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2.5cm,columnsep=0.6cm]{geometry}
\usepackage{times,booktabs,graphicx}
\usepackage[numbers]{natbib}
\sloppy
\begin{document}
CONTENT
\appendix
\input{appendix}
\bibliographystyle{plainnat}
\bibliography{references}
\end{document}
"""


def files(reports: dict[str, Job], width: float, with_text: bool) -> Iterator[tuple[str, bytes]]:
    """By their path in the export."""
    shown = []
    for name, report in reports.items():
        folder = Path(report.folder)
        for block in read_json(folder / f"_{name}.json")["blocks"]:
            if block["kind"] == "table" and (with_text or not block["quotes"]):
                for file in (f"{block['name']}.tex", f"{block['name']}.tabular.tex"):
                    yield f"tables/{file}", (folder / file).read_bytes()
                shown.append(rf"\input{{tables/{block['name']}}}")
            elif block["kind"] == "figure":
                yield f"figures/{block['name']}.pdf", (folder / f"{block['name']}.pdf").read_bytes()
                yield f"figures/{block['name']}.tex", _float(block["name"], block["text"], width).encode()
                shown.append(rf"\input{{figures/{block['name']}}}")
        shown.append(r"\clearpage")
    yield "preview.tex", _PREVIEW.replace("CONTENT", "\n".join(shown)).encode()


def _float(name: str, caption: str, width: float) -> str:
    """At its own size, so that the type keeps its size too."""
    kind = "figure*" if width > WIDTHS["acl"] else "figure"
    lines = [
        rf"\includegraphics{{figures/{name}.pdf}}",
        rf"\caption{{{escape_latex(caption)}}}",
        rf"\label{{fig:{name}}}",
    ]
    return "\n".join(
        [r"% Needs \usepackage{graphicx}", rf"\begin{{{kind}}}", r"\centering", *lines, rf"\end{{{kind}}}", ""]
    )
