"""Finding and deleting the folders that the current settings no longer use."""

from pathlib import Path

from exposure_bias.store import manifests, spares
from exposure_bias.store.plan import Plan
from exposure_bias.store.reuse import StoredJobs


def unused(plan: Plan) -> dict[Path, int]:
    """Each unused folder with its size in bytes, counting a spare copy where only that is left.

    A folder that an unfinished job could still take over, by itself or through `keep`, is in use.
    """
    stored_jobs, used = StoredJobs(), set(plan.jobs)
    for job in plan.jobs.values():
        is_stored = manifests.exists(job.folder) or manifests.exists(spares.of(job.folder))
        if not is_stored and (job.is_run or job.plain_data):
            used |= {stored.manifest.folder for stored in stored_jobs.candidates(job)}
    found = {}
    for place, manifest in stored_jobs.all:
        if manifest.folder not in used:
            name = Path(manifest.folder).with_name(place.name)
            found[name] = sum(file.stat().st_size for file in place.iterdir())
    return dict(sorted(found.items()))


def delete(folders: list[Path]) -> None:
    for folder in folders:
        for copy in (*spares.every(folder), folder):
            manifests.clear(copy)
        Path(f"logs/{folder}.log").unlink(missing_ok=True)
