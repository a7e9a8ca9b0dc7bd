"""Taking over the data and runs of the first release, whose records (format 1) list no checksums of inputs."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

from exposure_bias.files import read_json, sha256, write_json
from exposure_bias.store import records, spares, twins
from exposure_bias.store.digests import digest_of
from exposure_bias.store.plan import Job, Plan
from exposure_bias.store.records import Record
from exposure_bias.store.twins import Shelf, Twin
from exposure_bias.store.work import RESUME


def released_twin(job: Job, shelf: Shelf) -> Twin | None:
    """The first release's folder for this job. It is offered once: after that, `keep` decides about other code."""
    if job.released is None:
        return None
    if any(twin.record.kept and twin.record.kept["folder"] == job.released for twin in shelf.all):
        return None
    for place in (Path(job.released), spares.of(job.released)):
        if records.is_whole(place):
            return Twin(place, records.read(place))
    partial = records.partial_of(job.released)
    if (partial / RESUME).exists():
        return Twin(partial, Record(job.released, job.step, job.settings, {}, code_digest="the first release"))
    return None


def take_released(job: Job, plan: Plan, shelf: Shelf) -> bool:
    """Give a job the first release's files, if there are any and they were made from the inputs that it has now."""
    twin = released_twin(job, shelf)
    if twin is None or not (job.plain_data or _same_inputs(job, plan, twin.record)):
        return False
    twins.take(job, twin._replace(record=replace(twin.record, at_least=_epochs_needed(twin))))
    if not twin.finished:
        shutil.rmtree(twin.place)
    elif "corpus.json" in twin.record.files:
        _add_text_file(Path(job.folder))
        if job.uses_device:
            spares.save(Path(job.folder), job.folder)
    return True


def _same_inputs(job: Job, plan: Plan, old: Record) -> bool:
    for role, folder in job.inputs.items():
        before = plan.jobs[folder].released
        if before is None or not records.exists(folder):
            return False
        if job.if_changed.get(role) == "tolerate":
            continue
        places = [place for place in (Path(before), spares.of(before)) if records.exists(place)]
        if places:
            then, now = records.input_checksums(job, places[0]), records.input_checksums(job, Path(folder))
            if not then.items() <= now.items():
                return False
        elif before in old.facts.get("text", {}) and old.facts["text"][before] != text_fingerprint(Path(folder)):
            return False
    return True


def text_fingerprint(folder: Path) -> str | None:
    """For a folder that holds a corpus or pairs, a digest of its word ids: the field `text` of a record."""
    files = records.read(folder).files
    if "train.npy" not in files and "train.source.npy" not in files:
        return None
    return digest_of({name: checksum for name, checksum in files.items() if name.endswith(".npy")})


def _epochs_needed(twin: Twin) -> dict[str, int]:
    training = read_json(twin.place / "training.json") if "training.json" in twin.record.files else {}
    return {"max_epochs": math.ceil(training["curve"][-1]["epoch"])} if training.get("converged") else {}


def _add_text_file(folder: Path) -> None:
    """A corpus now says in a file of its own how it was tokenised."""
    write_json(folder / "text.json", {"format": 1, **read_json(folder / "corpus.json")["text"]})
    record = records.read(folder)
    replace(record, files=record.files | {"text.json": sha256(folder / "text.json")}).write(folder)
