"""Naming a job's folder by a digest of its settings, its code and its inputs."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from exposure_bias.settings import Section
from exposure_bias.store import digests
from exposure_bias.store.plan import BUILT, Hardware, Job, Plan
from exposure_bias.study import released

# A run is too costly to redo unasked. Other text under the same name is an error. Vectors that the same settings
# made from the same text differ only as two machines round, and runs are meant to be shared between machines.
_INPUTS_OF_A_RUN: dict[str, Literal["refuse", "tolerate"]] = {
    "corpus": "refuse",
    "pairs": "refuse",
    "pretrained": "refuse",
    "vectors": "tolerate",
    "embeddings": "tolerate",
}


class Namer:
    def __init__(self, hardware: Hardware):
        self.plan = Plan(hardware)
        self._code_digests: dict[tuple[str, ...], str] = {}

    def add(
        self,
        module: str,
        stem: str,
        title: str,
        settings: Section,
        inputs: Mapping[str, Job],
        *,
        more_code: Sequence[str] = (),
        sources: Mapping[str, str] | None = None,
    ) -> Job:
        """Add the job that runs `module` of this package, or return the same one if it has been added already."""
        roots = (f"exposure_bias.{module}", *more_code)
        if roots not in self._code_digests:
            self._code_digests[roots] = digests.code_digest(list(roots))
        stem, identity = re.sub(r"[^A-Za-z0-9_./-]", "_", stem), settings.identity()
        folders = {role: job.folder for role, job in inputs.items()}
        folder = f"{stem}-{digests.digest_of([stem, identity, folders, self._code_digests[roots]])[:12]}"
        if folder in self.plan.jobs:
            return self.plan.jobs[folder]
        is_run, shows_facts = stem.startswith("runs/"), stem.startswith((f"{BUILT}/", "data/pairs"))
        job = Job(
            step=module.removeprefix("jobs.").removeprefix("measures."),
            folder=folder,
            title=title,
            settings=identity,
            arguments=settings.model_dump(mode="json"),
            inputs=folders,
            roots=list(roots),
            code_digest=self._code_digests[roots],
            variant=" ".join(more_code),
            sources=dict(sources or {}),
            plain_data=stem.startswith("data/") and all(other.plain_data for other in inputs.values()),
            unread=[] if shows_facts else ["corpus.json"],
            if_changed={
                role: rule
                for role, rule in _INPUTS_OF_A_RUN.items()
                if is_run and role in inputs and inputs[role].plain_data
            },
            released=None,
        )
        self.plan.jobs[folder] = job = released.with_name(job, self.plan)
        return job
