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
from exposure_bias.migrations import corrections, released_inputs
from exposure_bias.store import pins, records, spares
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
        places = [*(place for root in ROOTS for place in (root, spares.own(root))), *spares.OF_DVC]
        found = [Twin(*entry) for place in places for entry in records.within(place)]
        found = [twin for twin in found if Path(twin.record.folder).parent in ROOTS]  # and no report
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
                record.folder != job.folder
                and (record.kind, record.inputs.keys()) == (job.kind, job.inputs.keys())
                and _same_method(job, record)
                and _same_settings(job, record, ignoring)
                and all(_same_input(job, wanted, record, role) for role in wanted.checksums)
                and not corrections.was_wrong(job, record)
            ):
                yield twin

    def usable(self, job: Job) -> Iterator[Twin]:
        """The candidates that are whole. There are none until the job's inputs have been made."""
        if all(map(records.exists, job.inputs.values())):
            yield from (twin for twin in self.candidates(job) if twin.is_usable())

    def twin(self, job: Job) -> Twin | None:
        return next((twin for twin in self.usable(job) if twin.record.code == job.code), None)

    def only_code_differs(self, job: Job) -> bool:
        """Whether `keep` would spare this job work that it otherwise has to do."""
        found = list(self.candidates(job))
        if any(twin.finished and twin.record.code == job.code for twin in found):
            return False
        return any(twin.record.code != job.code and twin.is_usable() for twin in found)


def _same_method(job: Job, record: Record) -> bool:
    """In any version of its code, but on the same data. A user's file may have been moved."""
    data = [sorted(code.get("data", {}).values()) for code in (record.code, job.code)]
    if data[0] != data[1] and record.format >= 3:  # an earlier format did not note the data
        return False
    if record.variant == job.variant or "files" not in job.code:
        return record.variant == job.variant
    then, now = (Path(variant.partition(".py")[0] + ".py") for variant in (record.variant, job.variant))
    return then == now or (then.name == now.name and not then.exists())


def _same_settings(job: Job, record: Record, ignoring: str | None) -> bool:
    def agree(name: str) -> bool:
        if name in record.at_least and job.settings[name] >= record.at_least[name]:
            return True
        return name == ignoring or job.settings.get(name) == record.settings.get(name)

    return all(map(agree, job.settings | record.settings))


def _same_input(job: Job, wanted: Record, record: Record, role: str) -> bool:
    """The same content, or where rounding is tolerated, the same work on the same sources."""
    if record.checksums.get(role) == wanted.checksums[role]:
        return True
    if record.format < records.FORMAT and job.if_changed.get(role) == "refuse":
        return released_inputs.are_same(record.checksums.get(role, {}), wanted.checksums[role], Path(job.inputs[role]))
    if job.if_changed.get(role) != "tolerate":
        return False
    given = records.read(Path(job.inputs[role]))
    return record.inputs[role] in (given.folder, *given.twins) and not records.moved_source(record, given)


def take(job: Job, twin: Twin) -> None:
    """Give a job its twin's files, or the checkpoint of an unfinished one. The twin stays as it is."""
    old, new = twin.record, Record.of(job)
    record = replace(
        new,
        code_digest=old.code_digest,
        pins=new.pins | old.pins,
        kept=old.kept or (None if old.code == job.code else {"folder": old.folder}),
        twins=[*old.twins, old.folder],
        at_least=old.at_least,
    )
    partial = records.partial_of(job.folder)
    if not twin.finished:
        link(twin.place / RESUME, partial / RESUME)
        record.write(partial)
        spares.save_checkpoint(partial)
        return
    transfer = link if twin.place.parent in ROOTS else copy  # a spare shares no file with the project
    for name in old.files:
        transfer(twin.place / name, partial / name)
    finish(job, replace(record, files=old.files, facts=old.facts))


def finish(job: Job, record: Record) -> None:
    """Turn a job's unfinished folder, which holds the record's files, into its finished one."""
    partial, folder = records.partial_of(job.folder), Path(job.folder)
    record.write(partial)
    pins.remember(record.pins)
    if job.uses_device:
        spares.save(partial, folder)
    records.clear(folder, into=partial)
    partial.rename(folder)
    (folder / RESUME).unlink(missing_ok=True)
    shutil.rmtree(spares.of(partial), ignore_errors=True)
