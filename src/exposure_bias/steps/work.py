"""What a step is given."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Work:
    folder: Path  # write here; an interrupted attempt may have left files
    settings: dict[str, Any]  # all that may change the result; part of the job's digest
    options: dict[str, Any]  # paths, devices and the like; not part of it
    inputs: dict[str, Path]  # the folders of earlier jobs
    title: str = ""
    record: dict[str, Any] = field(default_factory=dict)  # facts to add to the job's record
