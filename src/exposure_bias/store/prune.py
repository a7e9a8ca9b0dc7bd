"""Finding and deleting the folders that the current settings no longer use."""

from pathlib import Path

from exposure_bias.store import records, spares
from exposure_bias.store.plan import Plan
from exposure_bias.store.twins import Shelf


def unused(plan: Plan) -> dict[Path, int]:
    """Each unused folder with its size in bytes, counting a spare copy where only that is left.

    A folder that an unfinished job could still take over, by itself or through `keep`, is in use.
    """
    shelf, used = Shelf(), set(plan.jobs)
    for job in plan.jobs.values():
        is_stored = records.exists(job.folder) or records.exists(spares.of(job.folder))
        if not is_stored and (job.is_run or job.plain_data):
            used |= {twin.record.folder for twin in shelf.candidates(job)}
    found = {}
    for place, record in shelf.all:
        if record.folder not in used:
            name = Path(record.folder).with_name(place.name)
            found[name] = sum(file.stat().st_size for file in place.iterdir())
    return dict(sorted(found.items()))


def delete(folders: list[Path]) -> None:
    for folder in folders:
        for copy in (*spares.every(folder), folder):
            records.clear(copy)
        Path(f"logs/{folder}.log").unlink(missing_ok=True)
