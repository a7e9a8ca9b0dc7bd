"""What DVC versions: a copy of every job that the study uses, in two folders that only the workflow writes.

DVC deletes and replaces its outputs at will, so it is given no folder that people write in. The copies change only
under `dvc repro`, and so DVC never finds a file there that it has not cached.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from exposure_bias.base.files import copy, write_text
from exposure_bias.store import manifests, spares
from exposure_bias.store.plan import PRIVATE, SHARED, STATE, VERSIONED, Plan
from exposure_bias.store.survey import Survey

LOCK = Path("dvc.lock")
# dvc.yaml needs these under names that never change. Each is given with its report.
_METRICS = {"metrics.json": "average", "curves.csv": "average", "comparisons.json": "comparisons"}


def is_running() -> bool:
    return "DVC_STAGE" in os.environ


def call(*arguments: str) -> subprocess.CompletedProcess[str]:
    command, environment = [sys.executable, "-m", "dvc", *arguments], os.environ | {"DVC_NO_ANALYTICS": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def write_outputs(plan: Plan) -> None:
    """Leave the plan's finished jobs in DVC's folders, and nothing else."""
    survey, copies, shares_text = Survey(plan), {}, _shares_text()
    for job in plan.jobs.values():
        is_private = job.is_private and job.holds_text
        if (shares_text or not is_private) and (place := survey.place(job)) and not survey.is_stale(job):
            copies[job.folder] = target = (PRIVATE if is_private else VERSIONED) / Path(job.folder).name
            # A report that another clone has made again differs only in its manifest, which would change dvc.lock.
            if not (job.is_report and manifests.is_whole(target) and _same_files(place, target)):
                spares.copy_folder(place, target)
    VERSIONED.mkdir(parents=True, exist_ok=True)
    write_text(PRIVATE / ".gitignore", "*\n")  # DVC would have git track an output that it does not cache
    for path in {*VERSIONED.iterdir(), *PRIVATE.glob("*/")} - set(copies.values()):
        _take_out(path)
    for name, report in _METRICS.items():
        if folder := copies.get(plan.reports.get(report, "")):
            copy(folder / name, VERSIONED / name)
    if SHARED == STATE:  # these now serve as the spare copies, unless this folder is a temporary one
        for name in copies:
            manifests.clear(spares.own(name))


def _shares_text() -> bool:
    """DVC puts the checksum of an output in dvc.lock even if it does not cache it, so that one must stay empty."""
    stages = YAML(typ="safe").load(Path("dvc.yaml"))["stages"].values()
    outputs = [output for stage in stages for output in stage.get("outs", ()) if isinstance(output, dict)]
    return any(output.get(str(PRIVATE), {}).get("cache") for output in outputs)


def _same_files(first: Path, second: Path) -> bool:
    return manifests.read(first).files == manifests.read(second).files


def _take_out(path: Path) -> None:
    """A run or a measure that the study no longer uses still keeps a spare copy, until it is pruned."""
    if manifests.is_whole(path) and spares.is_kept(folder := manifests.read(path).folder) and spares.of(folder) == path:
        spares.save(path, folder)
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
