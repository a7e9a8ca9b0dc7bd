"""`job.json`: what a folder holds, and what it was made from."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import damaged, read_json, sha256, write_json
from exposure_bias.store import pins
from exposure_bias.store.code.digests import Code
from exposure_bias.store.migrations import job_json as migrations
from exposure_bias.store.plan import RESUME, Job

FORMAT = 4
MANIFEST = "job.json"
PARTIAL = ".partial"  # ends the name of an unfinished job's folder, whose manifest lists no files

_KEYS = {"kind": "step", "taken_from": "twins"}  # what the file calls these fields
Checksums = dict[str, str]  # by file name


@dataclass(frozen=True)
class Manifest:
    folder: str
    kind: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    code_digest: str  # of the code that really made it
    code: Code = field(default_factory=dict)  # that it stands for, which is another if it was kept
    variant: str = ""
    checksums: dict[str, Checksums] = field(default_factory=dict)  # of its inputs, by role
    pins: dict[str, str] = field(default_factory=dict)  # the version of each download and hub model behind it
    kept: dict[str, str] | None = None  # if other code made it, the `folder` that it was made in
    taken_from: list[str] = field(default_factory=list)  # the folders whose files it took over
    at_least: dict[str, int] = field(default_factory=dict)  # see `Work`
    files: Checksums = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # libraries, device, duration and the like
    format: int = FORMAT  # in which it is stored

    @classmethod
    def of(cls, job: Job) -> "Manifest":
        """The manifest of a job that starts now."""
        made = {role: Path(folder) for role, folder in job.inputs.items() if exists(folder)}
        checksums = {role: input_checksums(job, folder) for role, folder in made.items()}
        versions = {source: version for folder in made.values() for source, version in read(folder).pins.items()}
        return cls(
            job.folder, job.kind, job.settings, job.inputs, job.code_digest, job.code, job.variant, checksums, versions
        )

    def write(self, folder: Path) -> None:
        content = {_KEYS.get(name, name): value for name, value in asdict(self).items()}
        facts = content.pop("facts")
        write_json(folder / MANIFEST, {"format": self.format, **content, **facts})


def exists(folder: Path | str) -> bool:
    return Path(folder, MANIFEST).exists()


def read(folder: Path) -> Manifest:
    content = read_json(folder / MANIFEST, FORMAT)
    try:
        content = migrations.current(content, folder)
        keys = {entry.name: _KEYS.get(entry.name, entry.name) for entry in fields(Manifest)}
        known = {name: content.pop(key) for name, key in keys.items() if key in content}
        return Manifest(**known, facts=content)
    except (KeyError, TypeError) as error:
        raise damaged(folder / MANIFEST, "it is not the manifest of a job") from error


def within(root: Path) -> Iterator[tuple[Path, Manifest]]:
    """Our own folders in `root`, finished or not. A user's folder is passed over, even a renamed copy of ours."""
    for path in sorted(root.glob(f"*/{MANIFEST}")):
        with suppress(UserError):
            manifest = read(path.parent)
            if Path(manifest.folder).name == path.parent.name.removesuffix(PARTIAL):
                yield path.parent, manifest


def is_partial(folder: Path) -> bool:
    return folder.name.endswith(PARTIAL)


def partial_of(folder: Path | str) -> Path:
    return Path(f"{folder}{PARTIAL}")


def is_whole(folder: Path) -> bool:
    try:
        verify(folder)
    except UserError:
        return False
    return True


def verify(folder: Path, missing_ok: bool = False) -> None:
    for name, checksum in read(folder).files.items():
        if not (folder / name).exists():
            if not missing_ok:
                raise damaged(folder / name, "there is no such file")
        elif sha256(folder / name) != checksum:
            raise damaged(folder / name, "its checksum has changed")


def input_checksums(job: Job, folder: Path) -> Checksums:
    """What a job depends on in one of its inputs. A report also tells how its inputs were made."""
    files = read(folder).files
    checksums = {name: files[name] for name in files if not any(fnmatchcase(name, each) for each in job.unread)}
    return checksums | {MANIFEST: sha256(folder / MANIFEST)} if job.is_report else checksums


def inputs_changed(job: Job, manifest: Manifest, places: dict[str, Path] | None = None) -> bool:
    """Whether an input now differs from what the manifest was made from. An input that is absent does not.

    `places` says where each role's files are, if not in its folder.
    """
    if not job.inputs:  # its input may be a download or a hub model
        return bool(_moved(manifest.pins, pins.read()))
    if places is None:
        places = {role: Path(folder) for role, folder in job.inputs.items() if exists(folder)}
    changed = False
    for role in places.keys() & manifest.checksums.keys():
        if input_checksums(job, places[role]) == manifest.checksums[role]:
            continue
        if role not in job.if_changed:
            changed = True
        elif source := moved_source(manifest, read(places[role])):
            raise UserError(
                f"{source} has changed since {job.folder} was made from it. To keep that run, give "
                f"the source its version {manifest.pins[source]} in sources.lock. To train anew on the present one, "
                "set `sha256` or `model.revision`."
            )
        elif job.if_changed[role] == "refuse":
            raise UserError(
                f"{job.inputs[role]} is not the {'model' if role == 'pretrained' else 'text'} that {job.folder} was "
                "made from: a library has changed. Delete that folder, and then run `dvc checkout` or install the "
                "libraries of constraints.txt. Or change `corpus.seed` to train everything anew."
            )
    return changed


def moved_source(first: Manifest, second: Manifest) -> str | None:
    """A download or hub model of which the two manifests have different versions."""
    return _moved(first.pins, second.pins)


def _moved(first: dict[str, str], second: dict[str, str]) -> str | None:
    return next((source for source, version in first.items() if second.get(source, version) != version), None)


def clear(folder: Path, into: Path | None = None) -> None:
    """Delete a job's folder. A file that the job did not write stays, or moves `into` the folder that replaces it."""
    ours = {MANIFEST, RESUME}
    with suppress(UserError):
        ours |= read(folder).files.keys()
    for path in folder.glob("*"):
        if path.name in ours or is_partial(folder) or (into and (into / path.name).exists()):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        elif into:
            path.rename(into / path.name)
    with suppress(OSError):
        folder.rmdir()
