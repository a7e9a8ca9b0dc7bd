"""Finding the same work under another name, and taking its files.

A twin has a job's settings and was made from inputs of the same content. If its code is the same too, the job
takes it unasked. `exposure-bias keep` is the same look-up with the code left out.
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from exposure_bias.files import copy, link
from exposure_bias.store import records, spares
from exposure_bias.store.plan import ROOTS, Job
from exposure_bias.store.records import Record
from exposure_bias.store.work import RESUME


class Twin(NamedTuple):
    place: Path
    record: Record

    @property
    def finished(self) -> bool:
        return not records.is_partial(self.place)

    def is_usable(self) -> bool:
        return records.is_whole(self.place) if self.finished else (self.place / RESUME).exists()


class Shelf:
    """Every record in the project and among the spare copies, read once."""

    def __init__(self) -> None:
        found = [Twin(*entry) for root in ROOTS for place in (root, spares.of(root)) for entry in records.within(place)]
        # Finished before unfinished, and then the latest first.
        self.all = sorted(found, key=lambda twin: twin.record.facts.get("finished", ""), reverse=True)

    def candidates(self, job: Job, ignoring: str | None = None) -> Iterator[Twin]:
        """Those made by any code. An input that has not been made yet is assumed to come out the same."""
        if job.is_report:  # it names the folders of its inputs
            return
        wanted = Record.of(job)
        for twin in self.all:
            record = twin.record
            if (
                record.format > 1
                and record.folder != job.folder
                and (record.step, record.inputs.keys()) == (job.step, job.inputs.keys())
                and (record.stands_for == job.code_digest or record.variant == job.variant)
                and _same_settings(job, record, ignoring)
                and all(record.checksums.get(role) == checksums for role, checksums in wanted.checksums.items())
            ):
                yield twin

    def twin(self, job: Job, any_code: bool = False) -> Twin | None:
        """The job's inputs must have been made."""
        if not all(map(records.exists, job.inputs.values())):
            return None
        matching = (twin for twin in self.candidates(job) if any_code or twin.record.stands_for == job.code_digest)
        return next((twin for twin in matching if twin.is_usable()), None)

    def only_code_differs(self, job: Job) -> bool:
        """Whether `keep` would spare this job work that it otherwise has to do."""
        found = list(self.candidates(job))
        if any(twin.finished and twin.record.stands_for == job.code_digest for twin in found):
            return False
        return any(twin.record.stands_for != job.code_digest and twin.is_usable() for twin in found)


def _same_settings(job: Job, record: Record, ignoring: str | None) -> bool:
    def agree(name: str) -> bool:
        if name in record.at_least and job.settings[name] >= record.at_least[name]:
            return True
        return name == ignoring or job.settings[name] == record.settings[name]

    return job.settings.keys() == record.settings.keys() and all(map(agree, job.settings))


def take(job: Job, twin: Twin) -> None:
    """Give a job its twin's files, or the checkpoint of an unfinished one. The twin stays as it is."""
    old = twin.record
    record = replace(Record.of(job), code_digest=old.code_digest, at_least=old.at_least)
    if old.kept or old.code_digest != job.code_digest:
        made_in = old.kept["folder"] if old.kept else old.folder
        record = replace(record, kept={"folder": made_in, "code_digest": job.code_digest})
    partial = records.partial_of(job.folder)
    if not twin.finished:
        link(twin.place / RESUME, partial / RESUME)
        record.write(partial)
        spares.save_checkpoint(partial)
        return
    transfer = copy if twin.place.is_relative_to(spares.SPARE) else link  # a spare shares no file with the project
    for name in old.files:
        transfer(twin.place / name, partial / name)
    finish(job, replace(record, files=old.files, facts=old.facts))


def finish(job: Job, record: Record) -> None:
    """Turn a job's unfinished folder, which holds the record's files, into its finished one."""
    partial, folder = records.partial_of(job.folder), Path(job.folder)
    record.write(partial)
    if job.uses_device:
        spares.save(partial, folder)
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)
    (folder / RESUME).unlink(missing_ok=True)
    shutil.rmtree(spares.of(partial), ignore_errors=True)
