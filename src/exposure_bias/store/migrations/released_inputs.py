"""Whether a run of a release up to 332a5c2 was made from the corpus or the model that a job has now.

Those releases wrote fewer files, and some in another form. The checksum of that form is worked out from today's file.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from exposure_bias.base.files import as_json, read_json
from exposure_bias.store.migrations.corrections import longest_output, was_wrong
from exposure_bias.store.migrations.names import without
from exposure_bias.store.migrations.shapes import shapes_in

_NOT_COMPARED = ("generation_config.json", "train.references.jsonl")


def without_unused_vectors(place: Path, stored: Any, job: Any) -> Any:
    """A run whose embeddings started from noise was given word vectors for their size alone, which is now a setting."""
    if "embedding_size" not in job.settings or "vectors" not in stored.inputs or "embeddings" in stored.inputs:
        return stored
    files = [file for file in (place / "model.pt", place / "resume.pt") if file.exists()]
    if not files or (stored.variant, stored.settings["kind"]) != (job.variant, job.settings["kind"]):
        return stored
    content = shapes_in(files[0])
    _, size = (content.get("weights") or content["model"])["decoder.embedding.weight"]
    return replace(
        stored,
        inputs=without(stored.inputs, "vectors"),
        checksums=without(stored.checksums, "vectors"),
        settings=stored.settings | {"embedding_size": size},
    )


def as_of_today(stored: Any, wanted: Any, job: Any) -> Any:
    """A stored manifest, with its inputs noted as the `wanted` one would note them. None if its result was wrong."""
    if was_wrong(job, stored):
        return None
    if "train.records.jsonl" in stored.checksums.get("corpus", {}):
        return stored
    same = {
        role: now
        for role, now in wanted.checksums.items()
        if job.if_changed.get(role) == "refuse"
        and _are_same(stored.checksums.get(role, {}), now, Path(job.inputs[role]))
    }
    code = stored.code if stored.format >= 3 else wanted.code  # before that, the data of a user's code was not noted
    return replace(stored, checksums=stored.checksums | same, code=code)


def _are_same(then: dict[str, str], now: dict[str, str], folder: Path) -> bool:
    """Each holds the checksums of the input's files. `folder` is where the present ones are."""
    changed = [name for name in then if then[name] != now.get(name) and not name.endswith(_NOT_COMPARED)]
    if not then or any(name not in now or not name.endswith(("text.json", ".references.json")) for name in changed):
        return False
    return all(
        any(hashlib.sha256(as_json(form).encode()).hexdigest() == then[name] for form in _forms(folder / name))
        for name in changed
    )


def _forms(file: Path) -> Iterator[dict[str, Any]]:
    content = read_json(file)
    if file.name != "text.json":
        yield from _of_references(content, read_json(file.with_name("text.json")))
    elif "subwords" in (facts := read_json(file.with_name("corpus.json"))) and "input" in content:
        longest = longest_output(facts)
        of_pretrained = {"longest_output": 2 * longest + 10} if "is_causal" in content["input"] else {}
        yield content | {"max_tokens": longest} | of_pretrained


def _of_references(content: dict[str, Any], text: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each text was on one line. `corpus.lowercase` applied to any model, and to tokenised references themselves."""
    inputs = [" ".join(given.split()) for given in content["inputs"]]
    texts = [[" ".join(one.split()) for one in each] for each in content["texts"]]
    yield (content := content | {"inputs": inputs, "texts": texts})
    if "is_causal" in text["input"]:
        yield (content := content | {"lowercase": True})
    if content["lowercase"] and content["tokenized"]:
        yield content | {"texts": [list(map(str.lower, each)) for each in texts]}
