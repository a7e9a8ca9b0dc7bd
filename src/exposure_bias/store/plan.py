"""Jobs, the frozen plan that a running workflow reads them from, and what a job is given to work with."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import read_json, write_json
from exposure_bias.base.settings import Count, Positive, Section
from exposure_bias.store.code.digests import Code

STATE = Path(".exposure-bias")  # only the workflow writes here, and git does not track it
# `dvc exp run --temp` works in a copy beneath .dvc/, which shares this state with the project above it.
SHARED = next((folder.parent for folder in Path.cwd().parents if folder.name == ".dvc"), Path()) / STATE
# DVC's outputs. It caches and pushes the first, and the second only if dvc.yaml says so.
VERSIONED, PRIVATE = STATE / "versioned", STATE / "private"
FROZEN = STATE / "plan.json"
FORMAT = 4

RESULTS = Path("results")
BUILT = RESULTS / ".built"  # the folders of reports
ROOTS = (Path("data"), Path("runs"), Path("measures"))  # those of all other jobs


class Hardware(Section):
    """Where jobs run. None of this is in a digest."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Count = 1
    processes: Count = 1  # that train one run
    jobs_per_gpu: Count | None = None
    checkpoint_seconds: Positive = 120.0


@dataclass(frozen=True)
class Job:
    """One piece of work. `folder` ends in a digest of its settings, its code and its inputs' folders."""

    kind: str  # such as train
    folder: str
    title: str
    settings: dict[str, Any]  # those that decide the result
    arguments: dict[str, Any]  # all of them, from which its settings class is built again
    inputs: dict[str, str]  # folders, by their role
    roots: list[str]  # its code: the module with its function, then any other module or user's file
    ids: list[str]  # of those roots
    function: str  # which is called with a `Work` and the settings
    code: Code  # what its name takes from that code
    code_digest: str  # of all of it
    sources: dict[str, str]  # the checksums of the user's files that it reads
    plain_data: bool  # made from the user's sources alone, with no trained model behind it
    is_private: bool  # made from a file or an address of the user's, and not from public sources alone
    holds_text: bool  # whether its files may hold sentences
    unread: list[str]  # patterns for the files in its inputs that cannot change its result
    # An input that comes out different makes a job stale. For costly jobs, these roles are an error or are tolerated.
    if_changed: dict[str, Literal["refuse", "tolerate"]]

    @property
    def variant(self) -> str:
        """It tells apart jobs that differ in their code on purpose, such as two methods."""
        return " ".join(filter(None, self.ids[1:]))

    @property
    def is_report(self) -> bool:
        return Path(self.folder).parent == BUILT

    @property
    def is_run(self) -> bool:
        return self.folder.startswith("runs/")

    @property
    def readable(self) -> list[str]:
        """The files and folders whose content is in its name."""
        return [*self.sources, *self.inputs.values()]

    @property
    def uses_device(self) -> bool:
        return not (self.plain_data or self.is_report)


@dataclass
class Plan:
    hardware: Hardware
    jobs: dict[str, Job] = field(default_factory=dict)  # by folder, inputs first
    reports: dict[str, str] = field(default_factory=dict)  # the folder of each report

    def processes_of(self, job: Job) -> int:
        """They share the parts of a run's steps, so there are no more of them than parts."""
        return min(self.hardware.processes, job.arguments["training"]["accumulate"]) if job.is_run else 1

    def needed_by(self, *wanted: Job) -> list[Job]:
        """These jobs and all that they rest on, inputs first."""
        folders = {job.folder for job in wanted}
        for later in reversed(self.jobs.values()):
            if later.folder in folders:
                folders.update(later.inputs.values())
        return [job for job in self.jobs.values() if job.folder in folders]

    def freeze(self) -> None:
        jobs = {folder: asdict(job) for folder, job in self.jobs.items()}
        content = {"hardware": self.hardware.model_dump(), "jobs": jobs, "reports": self.reports}
        write_json(FROZEN, {"format": FORMAT, **content})

    @classmethod
    def frozen(cls) -> "Plan":
        if not FROZEN.exists() or (content := read_json(FROZEN, FORMAT))["format"] < FORMAT:
            raise UserError("No workflow of this version has run in this folder. Run `exposure-bias run` first.")
        jobs = {folder: Job(**job) for folder, job in content["jobs"].items()}
        return cls(Hardware(**content["hardware"]), jobs, content["reports"])


RESUME = "resume.pt"


@dataclass(frozen=True)
class Work:
    folder: Path  # write here
    inputs: dict[str, Path] = field(default_factory=dict)  # the folders of earlier jobs, by role
    hardware: Hardware = field(default_factory=Hardware)
    title: str = ""
    checkpoint_saved: Callable[[], None] = lambda: None  # call it after each write to `checkpoint`
    facts: dict[str, str | float] = field(default_factory=dict)  # to add to the job's manifest
    pinned: dict[str, str] = field(default_factory=dict)  # the version to fetch, for each source that has been used
    fetched: dict[str, str] = field(default_factory=dict)  # note here the version of each source that it fetched
    # For each setting here, the result would be the same with any value from this one up.
    at_least: dict[str, int] = field(default_factory=dict)

    @property
    def checkpoint(self) -> Path:
        """The one file that outlives an interrupted attempt."""
        return self.folder / RESUME
