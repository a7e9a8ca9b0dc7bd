"""Giving a plan's jobs the stored work that they would otherwise find one by one, or not at all."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from exposure_bias.errors import UserError
from exposure_bias.migrations import corrections, first_release, names, systems
from exposure_bias.migrations.params import Migrated
from exposure_bias.migrations.records import UNKNOWN
from exposure_bias.store import records, spares, twins
from exposure_bias.store.plan import Job, Plan
from exposure_bias.store.provide import provide_inputs
from exposure_bias.store.records import Record
from exposure_bias.store.survey import Survey
from exposure_bias.store.twins import Shelf, Twin


def adopt(plan: Plan, jobs: list[Job], migrated: Migrated | None) -> Iterator[Job]:
    """Yields each job that got files. `migrated` is given while the project's params.yaml is still the old one."""
    offers, survey = _Offers(plan, migrated), Survey(plan)
    refused: set[str] = set()
    for job in jobs:
        if job.is_report or survey.place(job) or records.exists(job.folder):
            continue
        if not job.plain_data and not (offers.exist(job) and _provide(job, plan, offers.shelf, refused)):
            continue
        offers.name_vectors(job)
        if (twin := offers.best(job)) and (twin.finished or not records.exists(records.partial_of(job.folder))):
            twins.take(job, twin)
            yield job


def _provide(job: Job, plan: Plan, shelf: Shelf, refused: set[str]) -> bool:
    """Pairs that an earlier release accepted may now be refused. That must not hold up the rest of an upgrade."""
    if not (pairs := {other.folder for other in plan.needed_by(job) if other.kind == "subset_pairs"}):
        return provide_inputs(job, plan, shelf)
    try:
        return not pairs & refused and provide_inputs(job, plan, shelf)
    except UserError:  # the job has said why
        refused |= pairs
        return False


class _Offers:
    def __init__(self, plan: Plan, migrated: Migrated | None):
        self.plan, self.shelf, self.upgrading = plan, Shelf(), migrated is not None
        self.names: dict[str, str] = {}
        self.data_names = [names.data_folders_of_332a5c2(plan.jobs)]
        if migrated and migrated.format < 3:
            self.names = first_release.folder_names(plan.jobs, migrated.encoding)
            self.data_names.append(names.data_folders_of_34e329b(plan.jobs, migrated.encoding))

    def exist(self, job: Job) -> bool:
        """Before the job's inputs have been made."""
        return any(self._fits(job, twin) for twin in self.shelf.candidates(job)) or bool(self._by_name(job))

    def name_vectors(self, job: Job) -> None:
        """Note in their record what the job's vectors were once called, since a stored run knows them by that name."""
        for folder in (folder for role, folder in job.inputs.items() if job.if_changed.get(role) == "tolerate"):
            given = records.read(Path(folder))  # if these vectors were made afresh, they may have rounded differently
            earlier = {of_release[folder] for of_release in self.data_names if folder in of_release}
            if more := sorted(earlier - {folder, *given.twins}):
                replace(given, twins=[*given.twins, *more]).write(Path(folder))

    def best(self, job: Job) -> Twin | None:
        if twin := next((twin for twin in self.shelf.usable(job) if self._fits(job, twin)), None):
            return twin._replace(record=replace(twin.record, code=job.code))
        if (twin := self._by_name(job)) is None or not (job.plain_data or self._had_inputs(job, twin.record)):
            return None
        if corrections.was_wrong(job, twin.record):
            return None
        return twin._replace(record=replace(twin.record, **first_release.completed(twin.place, twin.record.files)))

    def _fits(self, job: Job, twin: Twin) -> bool:
        """An earlier release did not note the files that a method reads. They are taken to be as they are now, once."""
        noted = {kind: entries for kind, entries in job.code.items() if kind != "data"}
        is_taken = any(
            twin.record.folder in other.record.twins and "data" in other.record.code for other in self.shelf.all
        )
        is_old = self.upgrading and twin.record.format < 3 and not is_taken
        return twin.record.code == (noted if is_old else job.code)

    def _by_name(self, job: Job) -> Twin | None:
        if (name := self.names.get(job.folder)) is None or not first_release.can_be_taken(job, self.plan.jobs):
            return None
        stored = (twin for twin in self.shelf.all if name in (twin.record.folder, *twin.record.twins))
        unfinished = Twin(
            records.partial_of(name), Record(name, job.kind, job.settings, {}, UNKNOWN, {UNKNOWN: {}}, format=1)
        )
        return next((twin for twin in (*stored, unfinished) if twin.is_usable()), None)

    def _had_inputs(self, job: Job, old: Record) -> bool:
        for folder in job.inputs.values():
            name, now = self.names[folder], records.read(Path(folder)).files
            now = systems.as_files_of_pairs(now)
            places = [place for place in (Path(name), spares.of(name)) if records.exists(place)]
            if not first_release.had_input(old.facts, name, records.read(places[0]).files if places else None, now):
                return False
        return True
