"""The folder names that the first release (commit 3600c2a) gave to data and runs, so that they can be found.

A name ended in a digest of the job's settings, its inputs' folders and its code. `released.json` holds the digest
and the imports of each module of that code. It never changes.
"""

import ast
import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from exposure_bias.store import syntax
from exposure_bias.store.digests import digest_of
from exposure_bias.store.plan import Job, Plan

_UNCHANGED = ("download", "train", "train_system", "oracle_corpus", "ordering_pairs", "translation_pairs")


def with_name(job: Job, plan: Plan) -> Job:
    inputs = {role: plan.jobs[folder] for role, folder in job.inputs.items()}
    step, settings, stem = job.step, job.settings, job.folder.rpartition("-")[0]
    if step == "vocabulary":  # with `subset`, it was one job
        subset = inputs["subset"]
        parts = subset.settings["source"].items()
        source = {part: {name: value for name, value in origin.items() if name != "kinds"} for part, origin in parts}
        step, settings = "corpus", subset.settings | settings | {"source": source}
        inputs = {role: plan.jobs[folder] for role, folder in subset.inputs.items()}
    elif step == "normalize":  # likewise with `word2vec` or `vector_file`
        raw = inputs["raw"]
        step, settings = "vectors", settings | _vector_source(raw)
        inputs = {role: plan.jobs[folder] for role, folder in raw.inputs.items()}
        if "source" in settings:  # gensim-data had no download of its own
            inputs.pop("download", None)
    elif step not in _UNCHANGED:
        return job

    methods = [root.replace("pair_likelihood", "seq2seq") for root in job.roots[1:]]
    if methods and methods[0].endswith(".py"):
        stem = _stem_of_own_method(job)
    folders = {role: other.released for role, other in inputs.items()}
    code = _code_digest((f"exposure_bias.steps.{step}", *methods))
    if code is None or None in folders.values():
        return job
    return replace(job, released=f"{stem}-{digest_of([settings, folders, code])[:12]}")


def _vector_source(raw: Job) -> dict[str, Any]:
    if raw.step == "word2vec":
        return {"word2vec": {name: value for name, value in raw.settings.items() if name != "seed"}}
    is_address = "download" in raw.inputs and raw.arguments["source"]["name"] is None
    return {} if is_address else {"source": raw.settings}


def _stem_of_own_method(job: Job) -> str:
    numbers = [f"{k}{value}" for k, value in sorted(job.settings["method"].items()) if isinstance(value, int | float)]
    name = re.sub(r"[^A-Za-z0-9_./-]", "_", "-".join(["own", *numbers])[:120])
    oracle = "oracle-" if job.inputs["corpus"].startswith("data/oracle") else ""
    return f"runs/{oracle}{name}-{'latent' if job.settings['latent'] else 'det'}-seed{job.settings['seed']}"


def _code_digest(roots: tuple[str, ...]) -> str | None:
    """None if the release had no such code."""
    modules, found, waiting = _modules(), {}, list(roots)
    while waiting:
        if (name := waiting.pop()) in found:
            continue
        if not name.endswith(".py") and name not in modules:
            return None
        module = _users_file(Path(name).read_bytes()) if name.endswith(".py") else modules[name]
        found[name] = module["digest"]
        waiting += module["imports"]
    return digest_of(sorted(found.values()))


@cache
def _users_file(source: bytes) -> dict[str, Any]:
    """Whatever public module it imports was part of the training code already."""
    return {"digest": digest_of(syntax.as_lists(ast.parse(source))), "imports": []}


@cache
def _modules() -> dict[str, dict[str, Any]]:
    return json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
