"""A report as plain text in blocks, and its forms. Escaping happens here, so no label or sample becomes markup."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from exposure_bias.base.files import write_json, write_text
from exposure_bias.reports.render import latex
from exposure_bias.reports.render.table import Cell, Table, number, text_of

# One of our settings or commands in backticks, which prose shows as code. Any other backtick is a user's, and is text.
OUR_NAME = re.compile(
    r"`((?:(?:corpus|vectors|model|training|evaluation|decoding)\.[a-z_]+|baseline|gold_share|on_policy)(?:: [\w.]+)?"
    r"|exposure-bias [a-z-]+)`"
)


@dataclass
class Document:
    """Saved as Markdown, as blocks for `report.html`, and each table as LaTeX."""

    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)  # plain sentences that `report.html` lists after the answer
    data_warnings: list[str] = field(default_factory=list)  # which it shows with the answer
    answer: int = 0  # so many of the first blocks give the study's answer
    marks: dict[str, str] = field(default_factory=dict)  # the caveats that have been stated, each with its letter
    tables: list[Table] = field(default_factory=list)

    def heading(self, text: str) -> None:
        self.blocks.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def warning(self, text: str | None) -> None:
        if text:
            self.blocks.append({"kind": "warning", "text": text})

    def code(self, line: str) -> None:
        self.blocks.append({"kind": "code", "text": line})

    def items(self, items: Iterable[str]) -> None:
        self.blocks.append({"kind": "items", "entries": list(items)})

    def table(
        self,
        name: str,
        caption: str,
        header: Sequence[str],
        rows: Iterable[Sequence[Cell]],
        words: int = 1,
        quotes: bool = False,
    ) -> None:
        """It is also saved as `name`.tex, with this caption, and as a bare `name`.tabular.tex.

        The first `words` columns hold text, and the others numbers. A table stays out of an export if it `quotes` the
        corpus, the names of its files, or a model that may have learnt it by heart.
        """
        table = Table(name, OUR_NAME.sub(r"\1", caption), list(header), list(map(list, rows)), words)
        self.tables.append(table)
        content = {"header": table.header, "rows": [list(map(text_of, row)) for row in table.rows], "words": words}
        self.blocks.append({"kind": "table", "name": name, "quotes": quotes, **content})

    def figure(self, name: str, caption: str) -> None:
        self.blocks.append({"kind": "figure", "name": name, "text": caption})

    def save(self, folder: Path, name: str, markdown: bool = True) -> None:
        content = {
            "title": self.title,
            "blocks": self.blocks,
            "answer": self.answer,
            "findings": self.findings,
            "data_warnings": self.data_warnings,
        }
        write_json(folder / f"_{name}.json", {"format": 1, **content})
        for table in self.tables:
            write_text(folder / f"{table.name}.tex", latex.floats(table))
            write_text(folder / f"{table.name}.tabular.tex", latex.bare(table))
        if markdown:
            write_text(folder / f"{name}.md", self.markdown() + "\n")

    def markdown(self) -> str:
        return "\n\n".join([f"# {escape_markdown(self.title)}", *map(_markdown, self.blocks)])


def _markdown(block: dict[str, Any]) -> str:
    text = _prose(block.get("text", ""))
    if block["kind"] == "code":
        return f"    {block['text']}"
    if block["kind"] == "items":
        return "\n".join(f"- {_prose(entry)}" for entry in block["entries"])
    if block["kind"] == "table":
        header, *rows = ([escape_markdown(cell) for cell in row] for row in (block["header"], *block["rows"]))
        rule = ["---" if column < block["words"] else "---:" for column in range(len(header))]
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    if block["kind"] == "figure":
        return f"[{block['name']}.pdf]({block['name']}.pdf): {text}"
    return {"heading": "## ", "warning": "**Warning:** ", "text": ""}[block["kind"]] + text


def _prose(text: str) -> str:
    parts = OUR_NAME.split(" ".join(text.split()))
    return "".join(f"`{part}`" if index % 2 else _escaped(part) for index, part in enumerate(parts))


def escape_markdown(text: str) -> str:
    return _escaped(" ".join(text.split()))


def _escaped(text: str) -> str:
    text = re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", text)
    text = re.sub(r"^([-+])(?=[-\s]|$)", r"\\\1", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def guard(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    write_text(path, frame.map(guard).rename(columns=guard).to_csv(index=False, lineterminator="\n"))


def span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys([number(values.min()), number(values.max())]))


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def in_prose(title: str) -> str:
    """Within a sentence. An abbreviation keeps its capitals."""
    return title if title[1:2].isupper() else title[0].lower() + title[1:]


def counted(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def over_seeds(seeds: Sequence[int]) -> str:
    if len(seeds) == 1:
        return f"One seed ({seeds[0]}), so there is no spread to show."
    return f"Mean ± standard deviation over seeds {', '.join(map(str, seeds))}."
