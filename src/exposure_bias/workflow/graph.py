"""Building a plan: naming jobs by their digests, and turning a user's sources into settings."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from exposure_bias.data import sources
from exposure_bias.errors import UserError
from exposure_bias.files import sha256
from exposure_bias.workflow import code
from exposure_bias.workflow.jobs import Job, Plan


class Graph:
    def __init__(self) -> None:
        self.plan = Plan()
        self._code_digests: dict[tuple[str, ...], str] = {}

    def add(
        self,
        step: str,
        stem: str,
        title: str,
        settings: dict[str, Any],
        inputs: dict[str, Job],
        options: dict[str, Any] | None = None,
        more_code: tuple[str, ...] = (),
        files: dict[str, str] | None = None,
    ) -> Job:
        """Add a job, or return the same one if another target has added it already."""
        roots = (f"exposure_bias.steps.{step}", *more_code)
        if roots not in self._code_digests:
            self._code_digests[roots] = code.code_digest(list(roots))
        folders = {name: job.folder for name, job in inputs.items()}
        digest = code.digest_of([settings, folders, self._code_digests[roots]])
        folder = f"{re.sub(r'[^A-Za-z0-9_./-]', '_', stem)}-{digest[:12]}"
        job = Job(
            step,
            folder,
            title,
            settings,
            options or {},
            folders,
            list(roots),
            self._code_digests[roots],
            files or {},
        )
        return self.plan.jobs.setdefault(folder, job)

    def measure(self, step: str, of: Job, settings: dict[str, Any], **inputs: Job) -> Job:
        """Add a job that measures a run."""
        stem = f"measures/{step}-{Path(of.folder).name.rpartition('-')[0]}"
        return self.add(step, stem, f"{step} {of.title}", settings, {"run": of, **inputs}, self.plan.hardware)


def short_name(source: str) -> str:
    """A source's name for a heading, without an address's credentials or one machine's folders."""
    if sources.is_url(source):
        return Path(urlsplit(source).path).name
    return Path(source).name if Path(source).is_absolute() else source


class Sources:
    """The files behind one job. Their content goes into its settings, and their paths only into its options."""

    def __init__(self, graph: Graph, setting: str):
        self.graph, self.setting = graph, setting
        self.settings: dict[str, dict[str, Any]] = {}
        self.inputs: dict[str, Job] = {}
        self.options: dict[str, dict[str, list[str]]] = {"files": {}, "strays": {}}
        self.checksums: dict[str, str] = {}

    def add_download(self, part: str, remote: sources.Remote, address: str | None = None) -> None:
        """With a checksum the address does not matter, so a mirror or a local copy retrains nothing."""
        address = address or remote.url
        identity = {"sha256": remote.sha256} if remote.sha256 else {"sha256": None, "address": address}
        self.inputs[part] = self.graph.add("download", "data/download", "download", identity, {}, {"address": address})
        self.settings[part] = {"file": Path(urlsplit(remote.url).path).name or "download"}

    def add_files(self, part: str, source: str, companions: str | None = None) -> None:
        try:
            files, strays = sources.find_files(source)
            if companions:
                files += sorted(files[0].parent.glob(files[0].name + companions))
            checksums = {str(file): sha256(file) for file in files}
        except (UserError, OSError) as error:
            raise UserError(f"`{self.setting}`: {error}") from error
        self.checksums |= checksums
        self.settings[part] = {"sha256": list(checksums.values())}
        self.options["files"][part], self.options["strays"][part] = list(checksums), list(map(str, strays))
