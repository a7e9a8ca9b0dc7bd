"""The samples that lm-evaluation-harness writes with --log_samples."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.data.archives import lines_of

_USUAL = ("acc", "acc_norm", "exact_match", "em", "f1", "mc1", "mc2")  # for files that do not list their `metrics`
_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT[\d.-]+\.jsonl")


@dataclass
class Samples:
    """Of one file. Each mapping goes by doc_id."""

    scores: dict[str, dict[int, float]] = field(default_factory=dict)  # by the metric, with its filter
    outputs: dict[int, Any] = field(default_factory=dict)  # under the first filter
    targets: dict[int, Any] = field(default_factory=dict)
    documents: dict[int, Any] = field(default_factory=dict)  # what tells each from the others, if anything


def is_json(file: str) -> bool:
    """Whether it starts with a JSON object, on one line or over several."""
    line = next((line.strip() for line in lines_of(Path(file), advice="Save it as UTF-8.") if line.strip()), "")
    return line in ("[", "{") or bool(re.match(r'\[?\s*\{\s*"[^"]*"\s*:', line))


def task_of(file: str) -> str:
    """By the name that the harness gave it."""
    return found[1] if (found := _NAME.fullmatch(Path(file).name)) else ""


def read_samples(file: str) -> Samples:
    samples = Samples()
    for number, line in enumerate(lines_of(Path(file), advice="Save it as UTF-8."), 1):
        if line.strip():
            record = _record(file, number, line)
            item, way = record["doc_id"], record.get("filter", "none")
            for metric in record.get("metrics") or _USUAL:
                if isinstance(value := record.get(metric), int | float):
                    own = samples.scores.setdefault(metric if way == "none" else f"{metric}, {way}", {})
                    if own.setdefault(item, float(value)) != value:
                        raise UserError(f"{file}, line {number:,} has the doc_id {item} again, with another score.")
            samples.outputs.setdefault(item, next(iter(record.get("filtered_resps") or ()), None))
            samples.targets[item], samples.documents[item] = record.get("target"), record.get("doc_hash", item)
    return samples


def _record(file: str, number: int, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError:
        record = None
    if not (isinstance(record, dict) and isinstance(record.get("doc_id"), int)):
        raise UserError(
            f"{file} holds JSON, and line {number:,} is no sample of lm-evaluation-harness, which has a doc_id. Give "
            "its samples, or outputs as plain text with one on each line."
        )
    return record


def refuse_if_unlike(files: dict[str, Samples]) -> None:
    (first, wanted), *others = files.items()
    for file, samples in others:
        if odd := samples.targets.keys() ^ wanted.targets.keys():
            raise UserError(f"Only one of {first} and {file} has the doc_id {min(odd)}. They need the same documents.")
        if odd := {item for item, document in wanted.documents.items() if samples.documents[item] != document}:
            raise UserError(f"In {first} and {file}, the doc_id {min(odd)} is another document. Is it the same task?")
