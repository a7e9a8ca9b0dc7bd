"""What a job's `run` is given, beside its settings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from exposure_bias.store.plan import Hardware

RESUME = "resume.pt"


@dataclass(frozen=True)
class Work:
    folder: Path  # write here
    inputs: dict[str, Path] = field(default_factory=dict)  # the folders of earlier jobs, by role
    hardware: Hardware = field(default_factory=Hardware)
    title: str = ""
    checkpoint_saved: Callable[[], None] = lambda: None  # call it after each write to `checkpoint`
    facts: dict[str, str | float] = field(default_factory=dict)  # to add to the job's record
    pinned: dict[str, str] = field(default_factory=dict)  # the version to fetch, for each source that has been used
    fetched: dict[str, str] = field(default_factory=dict)  # note here the version of each source that it fetched
    # For each setting here, the result would be the same with any value from this one up.
    at_least: dict[str, int] = field(default_factory=dict)

    @property
    def checkpoint(self) -> Path:
        """The one file that outlives an interrupted attempt."""
        return self.folder / RESUME
