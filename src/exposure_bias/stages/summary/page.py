"""`report.html`: every report of `all` on one page that needs no other file."""

import base64
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import jinja2

from exposure_bias.base.files import read_json, write_text
from exposure_bias.reports.render.document import OUR_NAME, Document
from exposure_bias.stages.summary.plan import Page
from exposure_bias.store.plan import Work


def run(work: Work, settings: Page) -> None:
    sections = [_section(name, work.inputs[name]) for name in settings.reports]
    [first] = (section for section in sections if section["name"] == "comparisons")
    title, answer, first["title"] = first["title"], first["blocks"][: first["answer"]], "Every verdict"
    findings, warnings = (
        [text for section in sections for text in section[key]] for key in ("findings", "data_warnings")
    )
    stated = set(warnings := warnings[:1])  # any further ones are in the details
    for section in sections:
        section["blocks"] = list(_without_repeats(section["blocks"][section["answer"] :], stated))
    _number_figures([*answer, *(block for section in sections for block in section["blocks"])])
    provenance = _provenance(read_json(work.inputs["table1"] / "_records.json")["runs"], settings.sections)
    sections.append({"name": "provenance", "title": provenance.title, "blocks": provenance.blocks})
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["around_names"] = OUR_NAME.split
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    content = {"answer": answer, "data_warnings": warnings, "warnings": len(stated) - len(set(warnings))}
    write_text(
        work.folder / "report.html", template.render(title=title, findings=findings, sections=sections, **content)
    )


def _without_repeats(blocks: list[dict[str, Any]], stated: set[str]) -> Iterator[dict[str, Any]]:
    """Each warning is given once on the page."""
    for block in blocks:
        if block["kind"] != "warning" or block["text"] not in stated:
            stated.update([block["text"]] if block["kind"] == "warning" else ())
            yield block


def _section(name: str, folder: Path) -> dict[str, Any]:
    section = read_json(folder / f"_{name}.json")
    for block in section["blocks"]:
        if block["kind"] == "figure":
            block["svg"] = base64.b64encode((folder / f"_{block['name']}.svg").read_bytes()).decode()
    return section | {"name": name}


def _number_figures(blocks: list[dict[str, Any]]) -> None:
    """The paper's figures keep their numbers, and the others take those that are left."""
    figures = {block["name"].removeprefix("figure"): block for block in blocks if block["kind"] == "figure"}
    free = (number for number in map(str, count(1)) if number not in figures)
    for name, block in figures.items():
        block["number"] = name if name.isdigit() else next(free)


def _provenance(records: list[dict[str, Any]], settings: dict[str, Any]) -> Document:
    def distinct(values: Any) -> str:
        return "; ".join(dict.fromkeys(values))

    finished = sorted(record["finished"] for record in records)
    libraries = distinct(f"{name} {version}" for record in records for name, version in record["libraries"].items())
    document = Document("Provenance")
    document.items(
        [
            f"The {len(records)} runs of Table 1 finished between {finished[0]} and {finished[-1]}, and trained for "
            f"{sum(record['training_seconds'] for record in records) / 60:,.1f} minutes in all.",
            f"Devices: {distinct(record['device'] for record in records)}.",
            f"Libraries: {libraries}.",
            f"Code digests, one for each method: {distinct(record['code_digest'][:12] for record in records)}.",
            "runs.csv names each run's folder, and job.json there has its full record.",
        ]
    )
    lines = (
        [name, ", ".join(f"{key}: {value}" for key, value in section.items())] for name, section in settings.items()
    )
    document.table("provenance", "", ["Section", "Settings"], lines, words=2)
    return document
