"""`job.json`: what a folder holds, and what it was made from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from exposure_bias.errors import UserError
from exposure_bias.files import damaged, read_json, sha256, write_json
from exposure_bias.store.digests import digest_of
from exposure_bias.store.plan import Job

FORMAT = 2
RECORD = "job.json"
PARTIAL = ".partial"  # ends the name of an unfinished job's folder, whose record lists no files

Checksums = dict[str, str]  # by file name


@dataclass(frozen=True)
class Record:
    folder: str
    step: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    code_digest: str  # of the code that really made it
    variant: str = ""
    checksums: dict[str, Checksums] = field(default_factory=dict)  # of its inputs, by role
    kept: dict[str, str] | None = None  # the `folder` that it was made in, and the `code_digest` that it stands for
    at_least: dict[str, int] = field(default_factory=dict)  # see `Work`
    files: Checksums = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # libraries, device, duration and the like
    format: int = FORMAT

    @classmethod
    def of(cls, job: Job) -> "Record":
        """The record of a job that starts now."""
        checksums = {role: input_checksums(job, Path(folder)) for role, folder in job.inputs.items() if exists(folder)}
        return cls(job.folder, job.step, job.settings, job.inputs, job.code_digest, job.variant, checksums)

    @property
    def stands_for(self) -> str:
        return self.kept["code_digest"] if self.kept else self.code_digest

    def write(self, folder: Path) -> None:
        content = asdict(self)
        facts = content.pop("facts")
        write_json(folder / RECORD, {"format": self.format, **content, **facts})


def exists(folder: Path | str) -> bool:
    return Path(folder, RECORD).exists()


def read(folder: Path) -> Record:
    content = read_json(folder / RECORD, FORMAT)
    known = {entry.name: content.pop(entry.name) for entry in fields(Record) if entry.name in content}
    try:
        if known["format"] == 1:  # it does not name its folder, but it holds all that the name's digest covers
            digest = digest_of([known["settings"], known["inputs"], known["code_digest"]])
            known["folder"] = f"{folder.parent.name}/{folder.name.rpartition('-')[0]}-{digest[:12]}"
        return Record(**known, facts=content)
    except (KeyError, TypeError) as error:
        raise damaged(folder / RECORD, "it is not the record of a job") from error


def within(root: Path) -> Iterator[tuple[Path, Record]]:
    """Our own folders in `root`, finished or not. A user's folder is passed over, even a renamed copy of ours."""
    for path in sorted(root.glob(f"*/{RECORD}")):
        with suppress(UserError):
            record = read(path.parent)
            if Path(record.folder).name == path.parent.name.removesuffix(PARTIAL):
                yield path.parent, record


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
    checksums = {name: checksum for name, checksum in read(folder).files.items() if name not in job.unread}
    return checksums | {RECORD: sha256(folder / RECORD)} if job.is_report else checksums


def inputs_changed(job: Job, record: Record, places: dict[str, Path] | None = None) -> bool:
    """Whether an input now differs from what the record was made from. An input that is absent does not.

    `places` says where each role's files are, if not in its folder.
    """
    if places is None:
        places = {role: Path(folder) for role, folder in job.inputs.items() if exists(folder)}
    changed = False
    for role in places.keys() & record.checksums.keys():
        if input_checksums(job, places[role]) == record.checksums[role] or job.if_changed.get(role) == "tolerate":
            continue
        if job.if_changed.get(role) == "refuse":
            raise UserError(
                f"{job.inputs[role]} is not the {'model' if role == 'pretrained' else 'text'} that "
                f"{job.folder} was made "
                "from: its source or a library has changed. Restore it with `dvc checkout --force`, or change "
                "`corpus.seed` to train everything anew."
            )
        changed = True
    return changed
