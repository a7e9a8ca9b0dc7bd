"""Which runs of the releases up to 332a5c2 were wrong. No job takes those over. CHANGELOG.md names them for users."""

import json
import re
from pathlib import Path
from typing import Any

from exposure_bias.base.files import read_json

PARTLY_CORRECTED = {"methods.bso": 2, "methods.mrt": 3}  # the revisions that only some of their runs called for
_DRAWS = re.compile(r"\.(sample|beam|roll_out)\(")


def was_wrong(job: Any, manifest: Any) -> bool:
    """For a stored run with the settings of this job. It is not known until the job's corpus has been made."""
    if manifest.format > 3 or job.kind != "train" or not (corpus := Path(job.inputs["corpus"], "corpus.json")).exists():
        return False
    facts, method = read_json(corpus), job.ids[1]
    source = Path(method).read_bytes().decode(errors="replace") if method.endswith(".py") else ""
    if method == "methods.mrt" and not _reward_is_the_same(job.settings["method"]["reward"], facts, corpus.parent):
        return True
    if (method == "methods.bso" or ".search(" in source) and _search_lost_its_dropout(job, manifest):
        return True
    if facts["text"].get("task") != "pairs" or method == "methods.none":
        return False
    draws = bool(_DRAWS.search(source)) or (
        method == "methods.distillation" and job.settings["method"]["on_policy"] > 0
    )
    has_raw_scores = method == "methods.bso" or "raw_scores" in source
    return (
        (has_raw_scores and (job.settings["valid_beam"] > 1 or draws))
        or (draws and "subwords" in facts and longest_output(facts) < facts["text"]["max_tokens"])
        or _criterion_was_wrong(job, facts, corpus.parent)
        or ("pretrained" in job.inputs and _model_was_wrong(job, manifest))
    )


def longest_output(facts: dict[str, Any]) -> int:
    """With subwords, this took the place of `corpus.max_tokens`."""
    return max(facts["splits"][name]["longest"] for name in ("train", "valid", "test"))


def _reward_is_the_same(reward: str, facts: dict[str, Any], corpus: Path) -> bool:
    """It was computed on the gold ids, with case, and with the tokeniser `zh` or none."""
    if (task := facts["text"].get("task", "text")) == "text":
        return reward != "bleu" or "subwords" not in facts
    if task == "ordering" or reward != "bleu" or "subwords" in facts:
        return False
    references = read_json(corpus / "train.references.json")
    return references["tokenized"] and references["language"] not in ("zh", "yue", "lzh", "wuu", "cmn")


def _search_lost_its_dropout(job: Any, manifest: Any) -> bool:
    """Under these Pythons, 332a5c2 trained an LSTM's search as if it could not share its masks."""
    python = manifest.facts.get("libraries", {}).get("python", "")
    has_dropout = job.settings["kind"] == "lstm" and job.settings["dropout"] > 0
    return manifest.format == 3 and has_dropout and python.startswith(("3.12.", "3.13."))


def _criterion_was_wrong(job: Any, facts: dict[str, Any], corpus: Path) -> bool:
    if (criterion := job.settings["criterion"]) == "nll":
        return False
    if "pretrained" in job.inputs or facts["splits"]["valid"]["slack"] > facts["text"]["slack"]:
        return True
    references = read_json(corpus / "valid.references.json")
    texts = (*references["inputs"], *(each[0] for each in references["texts"]))
    return criterion.endswith(".py") and any("\n" in text for text in texts)


def _model_was_wrong(job: Any, manifest: Any) -> bool:
    """Layers were dropped at random, or Marian's bias was saved in the wrong order."""
    if not (folder := Path(job.inputs["pretrained"])).joinpath("config.json").exists():
        return False
    config, symbols = json.loads((folder / "config.json").read_bytes()), read_json(folder / "symbols.json")
    if any(value for name, value in config.items() if name.endswith("layerdrop")):
        return True
    was_moved = manifest.facts.get("device", "").startswith("cuda") and "rank" not in job.settings
    return was_moved and config["model_type"] == "marian" and (symbols["end"], symbols["unknown"]) != (0, 1)
