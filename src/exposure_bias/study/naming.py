"""Naming a job's folder by a digest of its settings, its code and its inputs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from exposure_bias.base.settings import Section
from exposure_bias.data.splits import EXTRA
from exposure_bias.store.code import digests
from exposure_bias.store.code.digests import Root
from exposure_bias.store.plan import BUILT, Hardware, Job, Plan

Files = dict[str, dict[str, Any]]  # what names the jobs of each source, by the source as it is written


@dataclass(frozen=True)
class JobKind:
    """All that the planner and the store must know of one kind of job."""

    id: str  # as in `Root`
    function: str  # MODULE:NAME. It is called with a `Work` and the job's settings
    folder: str  # how the names of its folders start
    title: str = ""
    revision: int = 1  # as in `Root`
    holds_text: bool = True  # whether its files may hold sentences of the corpus, which DVC must then keep private
    # The files of its inputs that cannot change its result. By default, a further test set has nothing made again.
    unread: tuple[str, ...] = ("corpus.json", f"{EXTRA}*")
    if_changed: Mapping[str, Literal["refuse", "tolerate"]] = field(default_factory=dict)  # as in `Job`


class Namer:
    def __init__(self, hardware: Hardware, files: Files | None = None):
        """`files` stand in for those of the user's sources that are not on this machine."""
        self.plan = Plan(hardware)
        self.files: Files = dict(files or {})  # grows by every source that is found
        self._code: dict[tuple[Root, ...], tuple[digests.Code, str]] = {}

    def add(
        self,
        kind: JobKind,
        settings: Section,
        inputs: Mapping[str, Job],
        *,
        name: str = "",
        title: str = "",
        more_code: Sequence[Root] = (),
        sources: Mapping[str, str] | None = None,
        read_by_code: Mapping[str, str] | None = None,
        is_private: bool = False,
    ) -> Job:
        """Add a job, or return the same one if it has been added already. `name` goes into that of its folder.

        `sources` are the checksums of the user's files that stand in the settings, and `read_by_code` of those that
        do not. A job that has either is private, as is all that is made from it.
        """
        module, _, function = kind.function.partition(":")
        roots = (Root(module, kind.id, kind.revision), *more_code)
        modules = [root.module for root in roots]
        if roots not in self._code:
            self._code[roots] = digests.code_of(roots), digests.code_digest(modules)
        code, code_digest = self._code[roots]
        code = code | ({"data": dict(read_by_code)} if read_by_code else {})

        stem, identity = re.sub(r"[^A-Za-z0-9_./-]", "_", kind.folder + name)[:200], settings.identity()
        folders = {role: job.folder for role, job in inputs.items()}
        arguments, is_report = settings.model_dump(mode="json"), stem.startswith(f"{BUILT}/")
        # A report is cheap, so any change of its settings or code has it written again.
        named_by = [stem, arguments, folders, code_digest] if is_report else [stem, identity, folders, code]
        folder = f"{stem}-{digests.digest_of(named_by)[:12]}"
        if folder in self.plan.jobs:
            return self.plan.jobs[folder]
        job = self.plan.jobs[folder] = Job(
            kind=kind.id.partition(".")[2],
            folder=folder,
            title=title or kind.title,
            settings=identity,
            arguments=arguments,
            inputs=folders,
            roots=modules,
            ids=[root.id for root in roots],
            function=function,
            code=code,
            code_digest=code_digest,
            sources={**(sources or {}), **(read_by_code or {})},
            plain_data=stem.startswith("data/") and all(other.plain_data for other in inputs.values()),
            is_private=bool(is_private or sources or read_by_code) or any(job.is_private for job in inputs.values()),
            holds_text=kind.holds_text,
            unread=list(kind.unread),
            if_changed={
                role: rule for role, rule in kind.if_changed.items() if role in inputs and inputs[role].plain_data
            },
        )
        return job
