"""Finding the same work under another name, and taking its files.

That is a stored job with the same settings, made from inputs of the same content. If its code is the same too, a job
takes it unasked. `exposure-bias keep` is the same search with the code left out.
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from exposure_bias.base.files import copy, link
from exposure_bias.store import manifests, pins, spares
from exposure_bias.store.manifests import Manifest
from exposure_bias.store.migrations import released_inputs
from exposure_bias.store.plan import RESUME, ROOTS, Job


class StoredJob(NamedTuple):
    place: Path
    manifest: Manifest

    @property
    def finished(self) -> bool:
        return not manifests.is_partial(self.place)

    def is_usable(self) -> bool:
        return manifests.is_whole(self.place) if self.finished else (self.place / RESUME).exists()


class StoredJobs:
    """Every manifest in the project and among the spare copies, read once."""

    def __init__(self) -> None:
        places = [*(place for root in ROOTS for place in (root, spares.own(root))), *spares.OF_DVC]
        found = [StoredJob(*entry) for place in places for entry in manifests.within(place)]
        found = [stored for stored in found if Path(stored.manifest.folder).parent in ROOTS]  # and no report
        # Finished before unfinished, and then the latest first.
        self.all = sorted(found, key=lambda stored: stored.manifest.facts.get("finished", ""), reverse=True)

    def candidates(self, job: Job, ignoring: str | None = None) -> Iterator[StoredJob]:
        """Those made by any code. An input that has not been made yet is assumed to come out the same."""
        if job.is_report:  # it names the folders of its inputs
            return
        wanted = Manifest.of(job)
        for stored in self.all:
            manifest = released_inputs.without_unused_vectors(stored.place, stored.manifest, job)
            if (
                manifest.folder != job.folder
                and (manifest.kind, manifest.inputs.keys()) == (job.kind, job.inputs.keys())
                and _same_settings(job, manifest, ignoring)
                and _same_method(job, manifest)
                and (current := released_inputs.as_of_today(manifest, wanted, job))
                and _data_of(current) == _data_of(wanted)
                and all(_same_input(job, wanted, current, role) for role in wanted.checksums)
            ):
                yield stored

    def usable(self, job: Job) -> Iterator[StoredJob]:
        """The candidates that are whole. There are none until the job's inputs have been made."""
        if all(map(manifests.exists, job.inputs.values())):
            yield from (stored for stored in self.candidates(job) if stored.is_usable())

    def same_work(self, job: Job) -> StoredJob | None:
        return next((stored for stored in self.usable(job) if stored.manifest.code == job.code), None)

    def only_code_differs(self, job: Job) -> bool:
        """Whether `keep` would spare this job work that it otherwise has to do."""
        found = list(self.candidates(job))
        if any(stored.finished and stored.manifest.code == job.code for stored in found):
            return False
        return any(stored.manifest.code != job.code and stored.is_usable() for stored in found)


def _data_of(manifest: Manifest) -> list[str]:
    """The checksums of the files that a user's code reads."""
    return sorted(manifest.code.get("data", {}).values())


def _same_method(job: Job, manifest: Manifest) -> bool:
    """In any version of its code. A user's file may have been moved."""
    if manifest.variant == job.variant or "files" not in job.code:
        return manifest.variant == job.variant
    then, now = (Path(variant.partition(".py")[0] + ".py") for variant in (manifest.variant, job.variant))
    return then == now or (then.name == now.name and not then.exists())


def _same_settings(job: Job, manifest: Manifest, ignoring: str | None) -> bool:
    def agree(name: str) -> bool:
        if name in manifest.at_least and job.settings[name] >= manifest.at_least[name]:
            return True
        return name == ignoring or job.settings.get(name) == manifest.settings.get(name)

    return all(map(agree, job.settings | manifest.settings))


def _same_input(job: Job, wanted: Manifest, manifest: Manifest, role: str) -> bool:
    """The same content, or where rounding is tolerated, the same work on the same sources."""
    if manifest.checksums.get(role) == wanted.checksums[role]:
        return True
    if job.if_changed.get(role) != "tolerate":
        return False
    given = manifests.read(Path(job.inputs[role]))
    return manifest.inputs[role] in (given.folder, *given.taken_from) and not manifests.moved_source(manifest, given)


def take(job: Job, stored: StoredJob) -> None:
    """Give a job a stored one's files, or the checkpoint of an unfinished one. That one stays as it is."""
    old, new = stored.manifest, Manifest.of(job)
    manifest = replace(
        new,
        code_digest=old.code_digest,
        pins=new.pins | old.pins,
        kept=old.kept or (None if old.code == job.code else {"folder": old.folder}),
        taken_from=[*old.taken_from, old.folder],
        at_least=old.at_least,
    )
    partial = manifests.partial_of(job.folder)
    if not stored.finished:
        link(stored.place / RESUME, partial / RESUME)
        manifest.write(partial)
        spares.save_checkpoint(partial)
        return
    transfer = link if stored.place.parent in ROOTS else copy  # a spare shares no file with the project
    for name in old.files:
        transfer(stored.place / name, partial / name)
    finish(job, replace(manifest, files=old.files, facts=old.facts))


def finish(job: Job, manifest: Manifest) -> None:
    """Turn a job's unfinished folder, which holds the manifest's files, into its finished one."""
    partial, folder = manifests.partial_of(job.folder), Path(job.folder)
    manifest.write(partial)
    pins.remember(manifest.pins)
    if job.uses_device:
        spares.save(partial, folder)
    manifests.clear(folder, into=partial)
    partial.rename(folder)
    (folder / RESUME).unlink(missing_ok=True)
    shutil.rmtree(spares.of(partial), ignore_errors=True)
