"""Finished folders: checking them, keeping them safe from DVC, and showing reports in `results/`."""

import filecmp
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from exposure_bias.errors import UserError
from exposure_bias.files import damaged, read_json, sha256, write_bytes
from exposure_bias.workflow.code import digest_of
from exposure_bias.workflow.jobs import BUILT, DONE, RECORD, RESULTS, STATE, Plan

# `dvc exp run` and `dvc checkout` delete what `dvc.lock` does not list. Hard links here outlive that.
# `dvc exp run --temp` works in a copy beneath .dvc/, and shares the links of the project above it.
SPARE = next((folder.parent for folder in Path.cwd().parents if folder.name == ".dvc"), Path()) / STATE / "spare"
KEPT = ("runs", "measures")


def is_finished(folder: Path) -> bool:
    return (folder / RECORD).exists()


def verify(folder: Path) -> None:
    for name, checksum in read_json(folder / RECORD)["files"].items():
        if not (folder / name).exists():
            raise damaged(folder / name, "there is no such file")
        if sha256(folder / name) != checksum:
            raise damaged(folder / name, "its checksum has changed")


def text_fingerprints(folders: Iterable[str]) -> dict[str, str]:
    """For those folders that hold a corpus, a digest of its word ids."""
    records = {folder: read_json(Path(folder, RECORD))["files"] for folder in folders if is_finished(Path(folder))}
    return {
        folder: digest_of({name: checksum for name, checksum in files.items() if name.endswith(".npy")})
        for folder, files in records.items()
        if "train.npy" in files or "train.source.npy" in files
    }


def verify_text(folder: Path) -> None:
    """A deleted corpus is made again under its old name, but a download or a tokeniser may have changed since."""
    recorded = read_json(folder / RECORD).get("text", {})
    for corpus, fingerprint in text_fingerprints(recorded).items():
        if fingerprint != recorded[corpus]:
            raise UserError(
                f"{corpus} is not the text that {folder} was made from: its source or a library has changed. Restore "
                "it with `dvc checkout --force`, or change `corpus.seed` to train everything anew."
            )


def keep_spare(folder: Path) -> None:
    if folder.parts[0] in KEPT:
        _link(folder, SPARE / folder)


def restore_spare(folder: Path) -> None:
    if is_finished(SPARE / folder) and not is_finished(folder):
        try:
            verify(SPARE / folder)
        except UserError:
            return  # the job runs again
        _link(SPARE / folder, folder)
        (folder / DONE).touch()


def _link(source: Path, target: Path) -> None:
    """The record goes first and comes back last, so that half a copy is never taken for a whole one."""
    target.mkdir(parents=True, exist_ok=True)
    (target / RECORD).unlink(missing_ok=True)
    for name in (*_files(source), RECORD):
        (target / name).unlink(missing_ok=True)
        try:
            os.link(source / name, target / name)
        except OSError:  # another file system, or one without links
            write_bytes(target / name, (source / name).read_bytes())


def _files(folder: Path) -> list[str]:
    return list(read_json(folder / RECORD)["files"])


def _shown(folder: Path) -> list[str]:
    """A report's files, less those starting with _, which only other reports read."""
    return [name for name in _files(folder) if not name.startswith("_")]


def publish(folder: Path) -> None:
    verify(folder)
    for name in _shown(folder):
        write_bytes(RESULTS / name, (folder / name).read_bytes())


def is_published(folder: Path) -> bool:
    names = _shown(folder)
    return filecmp.cmpfiles(folder, RESULTS, names, shallow=False)[0] == names


def stale_reports(plan: Plan) -> list[Path]:
    return [folder for folder in BUILT.glob("*") if str(folder) not in plan.jobs]


def withdraw(plan: Plan) -> None:
    """Take the results of other settings out of `results/`, so that a failure cannot leave them on show."""
    for folder in stale_reports(plan):
        if is_finished(folder):
            for name in filecmp.cmpfiles(folder, RESULTS, _shown(folder), shallow=False)[0]:
                if not any((Path(current) / name).exists() for current in plan.reports.values()):
                    (RESULTS / name).unlink()
        shutil.rmtree(folder)
