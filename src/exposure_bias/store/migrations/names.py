"""From a planned job back to the settings and the name that an earlier release gave it."""

from collections.abc import Mapping
from typing import Any

from exposure_bias.store.code.digests import digest_of
from exposure_bias.store.migrations import frozen
from exposure_bias.store.migrations.job_json import LEFT_OUT, LEFT_OUT_OF_METHOD

Job = Any  # of `store.plan`, which lies above this package

_WRITTEN_IF_NULL = {
    "download": ("sha256",),
    "subset": ("sentences",),
    "train": ("patience", "curve_sentences"),
}
_CHECKED = ("subset", "subset_pairs", "pretrained")  # a run checks its text and its model itself


def stored_settings(job: Job) -> dict[str, Any]:
    """As formats 1 and 2 wrote them, but without `encoding`, which an upgrade may have changed."""
    return without(as_stored(job.kind, job.variant, job.settings), "encoding")


def as_stored(kind: str, variant: str, settings: dict[str, Any]) -> dict[str, Any]:
    stored = dict.fromkeys(_WRITTEN_IF_NULL.get(kind, ())) | _left_in(settings, LEFT_OUT.get(kind, {}))
    if variant in LEFT_OUT_OF_METHOD:
        name, values = LEFT_OUT_OF_METHOD[variant]
        stored[name] = _left_in(settings[name], values)
    return stored


def data_folders_of_34e329b(jobs: Mapping[str, Job], encoding: str) -> dict[str, str]:
    """For the data that the same code would make. A run names its vectors so, even when their folder is gone."""
    names: dict[str, str] = {}
    for job in jobs.values():
        is_same = not job.code or (job.kind in _CHECKED and "edited" not in job.code)
        if job.plain_data and is_same and all(folder in names for folder in job.inputs.values()):
            settings = stored_settings(job) | ({"encoding": encoding} if job.kind == "subset" else {})
            stem, inputs = job.folder.rpartition("-")[0], {role: names[folder] for role, folder in job.inputs.items()}
            code = frozen.code_digest("34e329b", job.ids, [])
            names[job.folder] = f"{stem}-{digest_of([stem, settings, inputs, code])[:12]}"
    return names


def data_folders_of_332a5c2(jobs: Mapping[str, Job]) -> dict[str, str]:
    """The same for that release, in which pairs and pretrained models were still at their first revision."""
    names: dict[str, str] = {}
    for job in (job for job in jobs.values() if job.plain_data):
        settings, code = job.settings, job.code
        if job.kind in ("subset_pairs", "pretrained"):
            code = without(code, "revisions")
        if job.kind == "pretrained":
            settings = without(without(settings, "language"), "input_language")
        stem, inputs = job.folder.rpartition("-")[0], {role: names[folder] for role, folder in job.inputs.items()}
        names[job.folder] = f"{stem}-{digest_of([stem, settings, inputs, code])[:12]}"
    return names


def without(settings: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key != name}


def _left_in(settings: dict[str, Any], left_out: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in left_out or left_out[name] != value}
