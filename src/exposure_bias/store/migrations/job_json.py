"""`job.json`, migrated in memory as it is read, since `dvc checkout` can bring an old one back at any time."""

from functools import cache
from pathlib import Path
from typing import Any

from exposure_bias.base.addresses import without_secrets
from exposure_bias.base.errors import UserError
from exposure_bias.store.code import digests
from exposure_bias.store.migrations import frozen, systems
from exposure_bias.store.migrations.corrections import PARTLY_CORRECTED

UNKNOWN = "unknown"  # a kind of `Code` that no job has, so that only `keep` accepts the manifest

# By the kind of job: the settings that formats 1 and 2 left out while they had these values.
LEFT_OUT: dict[str, dict[str, Any]] = {
    "subset": {"markup": "drop", "unit": "sentence", "as_written": False},
    "train": {
        **{"kind": "gru", "dropout": 0.0, "tied": False, "embedding_scale": 1.0, "schedule": "constant"},
        **{"warmup_steps": 0, "average": 0.0, "weight_decay": 0.0, "kl_warmup": 0.0, "free_bits": 0.0},
        **{"initialization": "uniform", "optimizer": "adamw", "label_smoothing": 0.0, "criterion": "nll"},
        **{"valid_beam": 1, "valid_length_penalty": 1.0, "accumulate": 1},
    },
    "train_system": {"initialization": "pytorch", "fresh_adagrad": False},
}
# The same for a method's own settings, with the setting that holds those.
LEFT_OUT_OF_METHOD: dict[str, tuple[str, dict[str, Any]]] = {
    "methods.scheduled_sampling": ("method", {"decay": 0.0}),
    "methods.unlikelihood": ("method", {"sequences": 0.0, "prefix_tokens": 50, "continuation_tokens": 100}),
    "methods.bso": ("objective", {"bleu_context": False}),
}
# Where `dvc pull` now puts the folders that were pushed with formats 1 to 3.
MOVED = {"runs": ".exposure-bias/versioned", "measures": ".exposure-bias/private"}
_TRANSFORMER = "models.transformer"


def current(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`format` stays as it was stored."""
    if content["format"] == 1:
        # It does not name its folder, but it holds all that the name's digest covers. `first_release` does the rest.
        digest = digests.digest_of([content["settings"], content["inputs"], content["code_digest"]])
        root = {Path(new).name: old for old, new in MOVED.items()}.get(folder.parent.name, folder.parent.name)
        name = f"{root}/{folder.name.rpartition('-')[0]}-{digest[:12]}"
        return content | {"folder": name, "step": f"{content['step']} of format 1", "code": {UNKNOWN: {}}}
    content = _from_format_2(content) if content["format"] == 2 else content
    return _from_format_3(content) if content["format"] <= 3 else content


def _from_format_3(old: dict[str, Any]) -> dict[str, Any]:
    """A method's revision was raised for the sake of some of its runs. `corrections` tells those from the rest."""
    method, revisions = old["variant"].partition(" ")[0], old["code"].get("revisions", {})
    if method in PARTLY_CORRECTED and revisions.get(method, 1) == PARTLY_CORRECTED[method] - 1:
        return old | {"code": old["code"] | {"revisions": revisions | {method: PARTLY_CORRECTED[method]}}}
    return old


def _from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    step, variant = old["step"], old["variant"].replace("exposure_bias.", "")
    method = variant.removesuffix(_TRANSFORMER).strip()
    settings = LEFT_OUT.get(step, {}) | _without_nulls(old["settings"])
    if method in LEFT_OUT_OF_METHOD:
        name, values = LEFT_OUT_OF_METHOD[method]
        settings[name] = values | settings[name]
    new = old | {"settings": settings, "variant": variant, "code": _code(old, method, variant.endswith(_TRANSFORMER))}
    if old["kept"]:
        new |= {"kept": {"folder": old["kept"]["folder"]}, "twins": [old["kept"]["folder"]]}

    if step == "train" and settings.pop("embeddings", "") != "random" and settings["kind"] == "gru":
        for by_role in (new["inputs"], new["checksums"]):  # without vectors of their own, they took the reward's
            if "vectors" in by_role:
                by_role.setdefault("embeddings", by_role["vectors"])
    if step == "train" and "pretrained" in old["inputs"]:
        new["variant"] = variant.replace(_TRANSFORMER, "models.pretrained")
    if step == "train" and settings["kind"] != "gru" and not method.endswith((".py", ".raml", ".erpo")):
        for by_role in (new["inputs"], new["checksums"]):  # it was given vectors, and never used them
            by_role.pop("vectors", None)
    if step == "train_system":
        new |= _of_system(new)
    if step == "download" and "address" in settings and old["files"]:
        settings["address"] = without_secrets(settings["address"])
        new["pins"] = {settings["address"]: old["files"]["download"]}
    if step == "pretrained" and "revision" in old:
        new["pins"] = {f"{settings['name']}@{settings.get('revision', 'main')}": old["revision"]}
    return new


def _of_system(manifest: dict[str, Any]) -> dict[str, Any]:
    roles = {"pairs": "corpus", "pretrained": "start"}
    inputs, checksums = (
        {roles[role]: value for role, value in manifest[name].items()} for name in ("inputs", "checksums")
    )
    if "corpus" in checksums:
        checksums["corpus"] = systems.as_files_of_corpus(checksums["corpus"])
    variant = f"{manifest['variant'].replace('pair_likelihood', 'likelihood')} models.lstm"
    settings = systems.as_row(manifest["settings"])
    return {"step": "train", "settings": settings, "variant": variant, "inputs": inputs, "checksums": checksums}


def _without_nulls(settings: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in settings.items() if value is not None}
    return kept | ({"decoders": list(map(_without_nulls, kept["decoders"]))} if "decoders" in kept else {})


def _code(old: dict[str, Any], method: str, is_transformer: bool) -> digests.Code:
    """The code of revision 1 if the release's own made the manifest, with the user's files as they are now."""
    stands_for = (old["kept"] or old)["code_digest"]
    roots = [f"jobs.{old['step']}", f"measures.{old['step']}", method, *([_TRANSFORMER] if is_transformer else [])]
    files: dict[str, str] = {}
    if method.endswith(".py"):
        try:
            files = digests.users_files(method)
        except (OSError, UserError):  # the file is gone, or is being edited
            return {UNKNOWN: {"digest": stands_for}}
    if _released(tuple(roots), tuple(files.values())) != stands_for:
        return {UNKNOWN: {"digest": stands_for}}
    return {"files": files} if files else {}


@cache
def _released(roots: tuple[str, ...], users: tuple[str, ...]) -> str:
    return frozen.code_digest("34e329b", roots, users)


def training_json(content: dict[str, Any]) -> dict[str, Any]:
    """`training.json`. The first release did not note that a run on pairs used up its epochs, as each of them did.

    No release counted the operations, or made several updates in a step.
    """
    return {"converged": False, "operations": None, "updates": content["curve"][-1]["step"]} | content
