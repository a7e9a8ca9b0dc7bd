"""Naming a job's folder by a digest of its settings, its code and its inputs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from exposure_bias.code import digests
from exposure_bias.data.splits import EXTRA
from exposure_bias.settings import Section
from exposure_bias.store.plan import BUILT, Hardware, Job, Plan

Files = dict[str, dict[str, Any]]  # what names the jobs of each source, by the source as it is written

# A run is too costly to redo unasked. Other text under the same name is an error. Vectors that the same settings
# made from the same sources differ only as two machines round, and runs are meant to be shared between machines.
_INPUTS_OF_A_RUN: dict[str, Literal["refuse", "tolerate"]] = {
    "corpus": "refuse",
    "pretrained": "refuse",
    "vectors": "tolerate",
    "embeddings": "tolerate",
}

# The files of a job's inputs that cannot change its result. So a further test set trains nothing again.
_NOT_FOR_TRAINING = ["corpus.json", f"{EXTRA}*"]
_UNREAD: dict[str, list[str]] = {
    **{f"jobs.{name}": [] for name in ("vocabulary", "subwords", "tokenize", "ordering")},
    **{f"measures.{name}": ["corpus.json"] for name in ("evaluate", "decode")},
}


# These jobs write only weights and numbers. Any other may hold sentences of its corpus.
_WITHOUT_TEXT = (
    "jobs.train",
    *(f"measures.{name}" for name in ("evaluate", "marginal", "exposure", "own")),
    *(f"reports.{name}" for name in ("average", "comparisons", "figure4", "oracle", "tune")),
)


class Namer:
    def __init__(self, hardware: Hardware, files: Files | None = None):
        """`files` stand in for those of the user's sources that are not on this machine."""
        self.plan = Plan(hardware)
        self.files: Files = dict(files or {})  # grows by every source that is found
        self._code: dict[tuple[str, ...], tuple[digests.Code, str]] = {}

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
        read_by_code: Mapping[str, str] | None = None,
        is_private: bool = False,
    ) -> Job:
        """Add the job that runs `module` of this package, or return the same one if it has been added already.

        `sources` are the checksums of the user's files that stand in the settings, and `read_by_code` of those that
        do not. A job that has either is private, as is all that is made from it.
        """
        roots = (module, *more_code)
        if roots not in self._code:
            self._code[roots] = digests.code_of(list(roots)), digests.code_digest(list(roots))
        code, code_digest = self._code[roots]
        code = code | ({"data": dict(read_by_code)} if read_by_code else {})
        stem, identity = re.sub(r"[^A-Za-z0-9_./-]", "_", stem), settings.identity()
        folders = {role: job.folder for role, job in inputs.items()}
        arguments, is_report = settings.model_dump(mode="json"), stem.startswith(f"{BUILT}/")
        # A report is cheap, so any change of its settings or code has it written again.
        named_by = [stem, arguments, folders, code_digest] if is_report else [stem, identity, folders, code]
        folder = f"{stem}-{digests.digest_of(named_by)[:12]}"
        if folder in self.plan.jobs:
            return self.plan.jobs[folder]
        is_run = stem.startswith("runs/")
        job = Job(
            kind=module.removeprefix("jobs.").removeprefix("measures."),
            folder=folder,
            title=title,
            settings=identity,
            arguments=arguments,
            inputs=folders,
            roots=list(roots),
            code=code,
            code_digest=code_digest,
            variant=" ".join(more_code),
            sources={**(sources or {}), **(read_by_code or {})},
            plain_data=stem.startswith("data/") and all(other.plain_data for other in inputs.values()),
            is_private=bool(is_private or sources or read_by_code) or any(job.is_private for job in inputs.values()),
            holds_text=module not in _WITHOUT_TEXT,
            unread=[] if is_report else _UNREAD.get(module, _NOT_FOR_TRAINING),
            if_changed={
                role: rule
                for role, rule in _INPUTS_OF_A_RUN.items()
                if is_run and role in inputs and inputs[role].plain_data
            },
        )
        self.plan.jobs[folder] = job
        return job
