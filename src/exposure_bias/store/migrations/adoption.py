"""Giving a plan's jobs the stored work that they would otherwise find one by one, or not at all."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.store import locks, manifests, reuse, spares
from exposure_bias.store.manifests import Manifest
from exposure_bias.store.migrations import corrections, first_release, names, systems
from exposure_bias.store.migrations.job_json import UNKNOWN
from exposure_bias.store.migrations.params import Migrated
from exposure_bias.store.plan import Job, Plan
from exposure_bias.store.provide import provide_inputs
from exposure_bias.store.reuse import StoredJob, StoredJobs
from exposure_bias.store.survey import Survey


def adopt(plan: Plan, jobs: list[Job], migrated: Migrated | None) -> Iterator[Job]:
    """Yields each job that got files. `migrated` is given while the project's params.yaml is still the old one."""
    offers, survey = _Offers(plan, migrated), Survey(plan)
    refused: set[str] = set()
    for job in jobs:
        if job.is_report or survey.place(job) or manifests.exists(job.folder):
            continue
        if not job.plain_data and not (offers.exist(job) and _provide(job, plan, offers.stored_jobs, refused)):
            continue
        offers.name_vectors(job)
        if (stored := offers.best(job)) and (stored.finished or not manifests.exists(manifests.partial_of(job.folder))):
            reuse.take(job, stored)
            yield job


def adopt_if_offered(plan: Plan, job: Job, migrated: Migrated | None) -> None:
    """For one run that a user asks for, in a project that may not have been upgraded yet."""
    if (migrated or any(StoredJobs().candidates(job))) and not locks.is_held(locks.WORKFLOW):
        with locks.workflow():
            list(adopt(plan, plan.needed_by(job), migrated))


def _provide(job: Job, plan: Plan, stored_jobs: StoredJobs, refused: set[str]) -> bool:
    """Pairs that an earlier release accepted may now be refused. That must not hold up the rest of an upgrade."""
    if not (pairs := {other.folder for other in plan.needed_by(job) if other.kind == "subset_pairs"}):
        return provide_inputs(job, plan, stored_jobs)
    try:
        return not pairs & refused and provide_inputs(job, plan, stored_jobs)
    except UserError:  # the job has said why
        refused |= pairs
        return False


class _Offers:
    def __init__(self, plan: Plan, migrated: Migrated | None):
        self.plan, self.stored_jobs, self.upgrading = plan, StoredJobs(), migrated is not None
        self.names: dict[str, str] = {}
        self.data_names = [names.data_folders_of_332a5c2(plan.jobs)]
        if migrated and migrated.format < 3:
            self.names = first_release.folder_names(plan.jobs, migrated.encoding)
            self.data_names.append(names.data_folders_of_34e329b(plan.jobs, migrated.encoding))

    def exist(self, job: Job) -> bool:
        """Before the job's inputs have been made."""
        return any(self._fits(job, stored) for stored in self.stored_jobs.candidates(job)) or bool(self._by_name(job))

    def name_vectors(self, job: Job) -> None:
        """Note in their manifest what the job's vectors were once called, since a stored run knows them so."""
        for folder in (folder for role, folder in job.inputs.items() if job.if_changed.get(role) == "tolerate"):
            given = manifests.read(Path(folder))  # if these vectors were made afresh, they may have rounded differently
            earlier = {of_release[folder] for of_release in self.data_names if folder in of_release}
            if more := sorted(earlier - {folder, *given.taken_from}):
                replace(given, taken_from=[*given.taken_from, *more]).write(Path(folder))

    def best(self, job: Job) -> StoredJob | None:
        if stored := next((stored for stored in self.stored_jobs.usable(job) if self._fits(job, stored)), None):
            return stored._replace(manifest=replace(stored.manifest, code=job.code))
        if (stored := self._by_name(job)) is None or not (job.plain_data or self._had_inputs(job, stored.manifest)):
            return None
        if corrections.was_wrong(job, stored.manifest):
            return None
        return stored._replace(
            manifest=replace(stored.manifest, **first_release.completed(stored.place, stored.manifest.files))
        )

    def _fits(self, job: Job, stored: StoredJob) -> bool:
        """An earlier release did not note the files that a method reads. They are taken to be as they are now, once."""
        noted = {kind: entries for kind, entries in job.code.items() if kind != "data"}
        is_taken = any(
            stored.manifest.folder in other.manifest.taken_from and "data" in other.manifest.code
            for other in self.stored_jobs.all
        )
        is_old = self.upgrading and stored.manifest.format < 3 and not is_taken
        return stored.manifest.code == (noted if is_old else job.code)

    def _by_name(self, job: Job) -> StoredJob | None:
        if (name := self.names.get(job.folder)) is None or not first_release.can_be_taken(job, self.plan.jobs):
            return None
        stored = (
            stored for stored in self.stored_jobs.all if name in (stored.manifest.folder, *stored.manifest.taken_from)
        )
        unfinished = StoredJob(
            manifests.partial_of(name), Manifest(name, job.kind, job.settings, {}, UNKNOWN, {UNKNOWN: {}}, format=1)
        )
        return next((stored for stored in (*stored, unfinished) if stored.is_usable()), None)

    def _had_inputs(self, job: Job, old: Manifest) -> bool:
        for folder in job.inputs.values():
            name, now = self.names[folder], manifests.read(Path(folder)).files
            now = systems.as_files_of_pairs(now)
            places = [place for place in (Path(name), spares.of(name)) if manifests.exists(place)]
            if not first_release.had_input(old.facts, name, manifests.read(places[0]).files if places else None, now):
                return False
        return True
