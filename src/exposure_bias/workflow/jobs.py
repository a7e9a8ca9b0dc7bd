"""Jobs, and the frozen plan that a running workflow reads them from."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from exposure_bias.errors import UserError
from exposure_bias.files import read_json, write_json

STATE = Path(".exposure-bias")  # local to this folder; neither git nor DVC tracks it
FROZEN = STATE / "plan.json"
RESULTS = Path("results")
BUILT = RESULTS / ".built"

RECORD = "job.json"  # in a job's folder: what it was, and its files' checksums
DONE = "done"  # the only output that Snakemake knows, and so the only file that it may delete


@dataclass(frozen=True)
class Job:
    """One piece of work. `folder` ends in a digest of its settings, its code and its inputs' digests.

    A finished folder is therefore valid by its name alone, whatever its age or origin.
    """

    step: str  # a module in `exposure_bias.steps`
    folder: str
    title: str
    settings: dict[str, Any]
    options: dict[str, Any]
    inputs: dict[str, str]  # folders
    code: list[str]  # the roots of its code
    code_digest: str
    sources: dict[str, str]  # the checksums of the user's files that it reads

    @property
    def marker(self) -> str:
        return f"{self.folder}/{DONE}"


@dataclass
class Plan:
    jobs: dict[str, Job] = field(default_factory=dict)  # by folder, inputs first
    reports: dict[str, str] = field(default_factory=dict)  # the folder of each report
    faults: dict[str, str] = field(default_factory=dict)  # why a report cannot be made with these settings
    hardware: dict[str, Any] = field(default_factory=dict)

    def report(self, name: str) -> Job:
        if name in self.faults:
            raise UserError(self.faults[name])
        return self.jobs[self.reports[name]]

    def needed_by(self, job: Job) -> list[Job]:
        """The job and all that it rests on."""
        folders = {job.folder}
        for later in reversed(self.jobs.values()):
            if later.folder in folders:
                folders.update(later.inputs.values())
        return [job for job in self.jobs.values() if job.folder in folders]

    def freeze(self) -> None:
        write_json(FROZEN, {"format": 1, **asdict(self)})

    @classmethod
    def frozen(cls) -> "Plan":
        if not FROZEN.exists():
            raise UserError("No workflow has run in this folder, so it has no plan. Run `snakemake` first.")
        content = read_json(FROZEN)
        jobs = {folder: Job(**job) for folder, job in content["jobs"].items()}
        return cls(jobs, content["reports"], content["faults"], content["hardware"])
