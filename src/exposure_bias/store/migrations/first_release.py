"""Finding the data and runs of the first release (commit 3600c2a), whose manifests list no checksums of inputs.

They are found by name. A name ended in a digest of the job's settings, its inputs' folders and its code.
"""

import ast
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from exposure_bias.base.addresses import without_secrets
from exposure_bias.base.files import read_json, sha256, write_json
from exposure_bias.store.code import syntax
from exposure_bias.store.code.digests import digest_of
from exposure_bias.store.migrations import frozen, systems
from exposure_bias.store.migrations.corrections import PARTLY_CORRECTED
from exposure_bias.store.migrations.names import Job, as_stored, stored_settings, without

_UNCHANGED = ("download", "train", "oracle_corpus")
_FOLDED = {"vocabulary": "subset", "normalize": "raw"}  # each of these was one job with the input of this role


def folder_names(jobs: Mapping[str, Job], encoding: str) -> dict[str, str]:
    """For each job that the release had too, the folder that it gave it. `encoding` is that of the old params.yaml."""
    names: dict[str, str] = {}
    for job in jobs.values():
        step, settings, stem, inputs = job.kind, stored_settings(job), job.folder.rpartition("-")[0], dict(job.inputs)
        roots = list(filter(None, job.ids[1:]))
        if step == "ordering":
            step = "ordering_pairs"
        elif step == "vocabulary" and (subset := jobs[inputs["subset"]]).kind == "subset_pairs":
            step, stem, inputs = "translation_pairs", "data/pairs", {}
            settings |= _of_translation(subset.settings)
        elif step == "train" and (system := systems.as_system(job.settings, roots[0])):
            step, settings = "train_system", as_stored("train_system", roots[0], system)
            stem, roots = _stem_of_system(job, system), [f"methods.{system['method']}"]
            inputs = {"pairs" if role == "corpus" else "pretrained": folder for role, folder in inputs.items()}
        elif step == "vocabulary":
            subset = jobs[inputs["subset"]]
            source = {part: without(origin, "kinds") for part, origin in subset.settings["source"].items()}
            step, inputs = "corpus", subset.inputs
            settings |= stored_settings(subset) | {"source": source, "encoding": encoding}
        elif step == "normalize":
            raw = jobs[inputs["raw"]]
            step, settings = "vectors", settings | _vector_source(raw)
            inputs = without(raw.inputs, "download") if "source" in settings else raw.inputs  # as for gensim-data
        elif (step == "train" and inputs.pop("embeddings", None) != inputs.get("vectors")) or step not in _UNCHANGED:
            continue
        if step == "download" and "address" in settings:
            settings["address"] = _as_it_was(settings["address"])
        own = [digest_of(syntax.as_lists(ast.parse(Path(name).read_bytes()))) for name in roots if ".py" in name]
        if all(folder in names for folder in inputs.values()):
            folders = {role: names[folder] for role, folder in inputs.items()}
            code = frozen.code_digest("3600c2a", [f"steps.{step}", *roots], own)
            names[job.folder] = f"{_stem(job) if step == 'train' else stem}-{digest_of([settings, folders, code])[:12]}"
    return names


def can_be_taken(job: Job, jobs: Mapping[str, Job]) -> bool:
    """Whether the job's files and the code behind them are still as released. A corpus stays as it was read."""
    parts = [job, *([jobs[job.inputs[_FOLDED[job.kind]]]] if job.kind in _FOLDED else [])]
    if any(part.kind in ("ordering", "subset_pairs") for part in parts):
        return False
    harmless = {"jobs.subset": 2, **PARTLY_CORRECTED}.items()
    return all("edited" not in part.code and part.code.get("revisions", {}).items() <= harmless for part in parts)


def had_input(facts: dict[str, Any], name: str, then: dict[str, str] | None, now: dict[str, str]) -> bool:
    """Whether a run was made from the input that it has now.

    The input's folder was `name`, and had the checksums `then` if it is still here. A manifest has its own digest of
    the word ids, and nothing on the vectors.
    """
    arrays = {file: checksum for file, checksum in now.items() if file.endswith((".npy", ".pt"))}
    if then is not None:
        return arrays.items() <= then.items()
    return facts.get("text", {}).get(name) in (None, digest_of(arrays))


def completed(folder: Path, files: dict[str, str]) -> dict[str, Any]:
    """The fields that a finished job's manifest lacks. A corpus gains the file that says how it was tokenised."""
    if "corpus.json" in files and "text.json" not in files:
        write_json(folder / "text.json", {"format": 1, **read_json(folder / "corpus.json")["text"]})
        return {"files": files | {"text.json": sha256(folder / "text.json")}}
    if "training.json" in files and (training := read_json(folder / "training.json")).get("converged"):
        return {"at_least": {"max_epochs": math.ceil(training["curve"][-1]["epoch"])}}
    return {}


def _as_it_was(address: str) -> str:
    """With the secrets that the user has since had to take out."""
    stored = (read_json(path, 4)["settings"].get("address", "") for path in Path("data").glob("download-*/job.json"))
    return next((old for old in stored if old != without_secrets(old) == without_secrets(address)), address)


def _vector_source(raw: Job) -> dict[str, Any]:
    if raw.kind == "word2vec":
        return {"word2vec": without(raw.settings, "seed")}
    is_address = "download" in raw.inputs and "name" not in raw.settings
    return {} if is_address else {"source": stored_settings(raw)}


def _of_translation(subset: dict[str, Any]) -> dict[str, Any]:
    sides = {part: dict(zip(("source", "target"), origins, strict=False)) for part, origins in subset["source"].items()}
    files = {f"{part}.{side}": without(origin, "kinds") for part in sides for side, origin in sides[part].items()}
    return {"files": files, **{name: subset[name] for name in ("tokenize", "lowercase", "max_tokens")}}


def _stem_of_system(job: Job, system: dict[str, Any]) -> str:
    name = "conbso" if system["objective"].get("constrained") else system["method"]
    task = "ordering" if job.folder.startswith("runs/ordering") else "translation"
    return f"runs/{task}-{name if 'start' in job.inputs else 'pretraining'}-seed{system['seed']}"


def _stem(job: Job) -> str:
    method = "own" if job.variant.endswith(".py") else job.variant.rpartition(".")[2]
    numbers = [
        f"{k}{value}" for k, value in sorted(stored_settings(job)["method"].items()) if isinstance(value, int | float)
    ]
    name = re.sub(r"[^A-Za-z0-9_./-]", "_", "-".join([method, *numbers])[:120])
    oracle = "oracle-" if job.inputs["corpus"].startswith("data/oracle") else ""
    return f"runs/{oracle}{name}-{'latent' if job.settings['latent'] else 'det'}-seed{job.settings['seed']}"
