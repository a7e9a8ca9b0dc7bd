"""Gathering an export, and writing it once it is whole."""

import hashlib
import io
import json
import tokenize
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import read_json, sha256, write_bytes, write_json
from exposure_bias.commands.export import citations, facts, paper
from exposure_bias.commands.export.anonymity import Anonymizer, leads_outside
from exposure_bias.commands.export.appendix import appendix
from exposure_bias.commands.export.item_scores import score_files
from exposure_bias.commands.export.readme import readme
from exposure_bias.project import housekeeping, params
from exposure_bias.stages.questions import Study
from exposure_bias.store import pins
from exposure_bias.store.plan import RESULTS, ROOTS, STATE, Job
from exposure_bias.store.survey import Survey

MANIFEST = "export.json"  # the checksums of an export's files, by which a later one knows what it may replace
_QUOTING = ("sentences.csv", "samples.csv", "continuations_samples.csv")


def export(folder: Path, with_text: bool, with_names: bool) -> list[str]:
    """Returns what to tell the user."""
    study = Study(params.load_settings(), needs_text=False)
    earlier, reports = _earlier_export(folder), _finished_reports(study)
    code = facts.users_code(study, reports)
    anonymizer = Anonymizer(not with_names, code)
    files, notes = {"params.yaml": _settings(anonymizer)}, []
    sources = {
        anonymizer.beneath(source) if leads_outside(source) else source: version
        for source, version in facts.checksums(study, reports).items()
    }
    for source in sources:
        anonymizer.refuse_name(source, "The name of a source")
    for path in code:
        anonymizer.refuse_name(name := anonymizer.beneath(path), "The name of a file")
        with tokenize.open(path) as file:
            source, changed = anonymizer.code(file.read())
            files[name] = source.encode(file.encoding)
        if changed:
            notes.append(f"{name} had or has a name or a folder. Check these lines: {', '.join(map(str, changed))}.")

    pinned = {source: version for source, version in pins.read().items() if source in sources}
    scores = list(score_files(reports))
    needed = {source: version for source, version in sources.items() if source not in pinned}
    texts = {
        "appendix.tex": appendix(study, reports, sources),
        "references.bib": citations.bibliography(citations.used(study)),
        "README.md": readme(study.settings, list(reports), needed, scores),
        str(pins.LOCK): json.dumps({"format": pins.FORMAT, "versions": pinned}, indent=2) + "\n",
    }
    files |= {name: text.encode() for name, text in texts.items()} | {file.name: file.content for file in scores}
    files |= dict(paper.files(reports, study.settings.report.width, with_text))
    _refuse_own_folders(files)
    anonymizer.refuse_whole_names(files)
    if with_text:
        quoting = (Path(report.folder, name) for report in reports.values() for name in _QUOTING)
        files |= {f"text/{path.name}": path.read_bytes() for path in quoting if path.exists()}
    _write(folder, files, earlier)
    return [*notes, f"Wrote {len(files)} files to {folder}. Its README.md lists them, and preview.tex shows them."]


def _finished_reports(study: Study) -> dict[str, Job]:
    survey = Survey(study.plan)
    names = [
        *(question.name for question in study.asked if question.in_all),
        *housekeeping.further_reports(study, survey),
    ]
    reports = {name: study.report(name) for name in names}
    inputs = {name: [job, *(study.plan.jobs[each] for each in job.inputs.values())] for name, job in reports.items()}
    if due := [name for name, jobs in inputs.items() if any(map(survey.must_run, jobs))]:
        raise UserError(f"Some reports are missing or out of date. First run: exposure-bias run {' '.join(due)}")
    return reports


def _settings(anonymizer: Anonymizer) -> bytes:
    """Without comments, which are for colleagues."""
    yaml, text = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(anonymizer.settings(yaml.load(params.read_text(params.PARAMS))), text)
    return text.getvalue()


def _refuse_own_folders(files: dict[str, bytes]) -> None:
    """The last guard, for a path that came by a way which nobody foresaw."""
    for folder in (folder for folder in (Path.cwd(), Path.home()) if folder.name):
        for name, content in files.items():
            if not name.endswith(".pdf") and f"{folder}/".encode() in content.replace(b"\\_", b"_"):
                raise UserError(f"Nothing was exported, because {name} would show the folder {folder}.")


def _earlier_export(folder: Path) -> list[Path]:
    """Its files. Others may lie beside them, such as those that LaTeX wrote."""
    if any(folder.resolve().is_relative_to(owned.resolve()) for owned in (*ROOTS, RESULTS, STATE)):
        raise UserError(f"{folder} lies in a folder that belongs to the workflow. Choose another.")
    if not (folder / MANIFEST).exists():
        if folder.exists() and any(folder.iterdir()):
            raise UserError(f"{folder} is not empty, and is no earlier export. Choose another folder.")
        return []
    written = read_json(folder / MANIFEST)["files"]
    return [
        path
        for path in folder.rglob("*")
        if path.is_file() and written.get(str(path.relative_to(folder))) == sha256(path)
    ]


def _write(folder: Path, files: dict[str, bytes], earlier: list[Path]) -> None:
    if edited := [name for name in files if (folder / name).exists() and folder / name not in earlier]:
        raise UserError(f"{folder / edited[0]} has your edits, which would be lost. Move it, or choose another folder.")
    for path in earlier:
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}
    write_json(folder / MANIFEST, {"format": 1, "files": checksums})
    for name, content in files.items():
        write_bytes(folder / name, content)
