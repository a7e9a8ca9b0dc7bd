"""Read the text, draw the subset, split it and build the vocabulary."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.data import known, subset
from exposure_bias.data.corpus import SPLITS, Corpus, Sentences
from exposure_bias.data.reader import Reader, Reading
from exposure_bias.data.vocabulary import UNKNOWN, Vocabulary
from exposure_bias.errors import UserError
from exposure_bias.steps.work import Work

FEWEST = {"train": 20, "valid": 2, "test": 2}

log = logging.getLogger(__name__)


def run(work: Work) -> None:
    settings = work.settings
    reader = Reader(Reading(**{field.name: settings[field.name] for field in fields(Reading)}))
    dropped = Counter(dict.fromkeys(("too_short", "too_long", "duplicate", "not_drawn"), 0))

    def draw(part: str) -> list[str]:
        stream = _stream(work, part, reader)
        kept = subset.within_length(stream, settings["min_tokens"], settings["max_tokens"], dropped)
        own = part in ("all", "train")  # ready-made validation and test files are not thinned
        size, deduplicate = settings["sentences"] if own else None, settings["deduplicate"] and own
        return subset.draw(kept, size, deduplicate, settings["seed"], dropped)

    text = {part: draw(part) for part in settings["source"]}
    if "all" in text:
        text["train"], text["test"] = subset.cut(text.pop("all"), settings["test"])
    if "valid" not in text:
        text["train"], text["valid"] = subset.cut(text["train"], settings["valid"])
    _refuse_too_small(text, reader, dropped)

    vocabulary = Vocabulary.most_frequent(text["train"], settings["vocabulary"])
    splits = {name: Sentences.of(vocabulary.encode(line.split()) for line in text[name]) for name in SPLITS}
    corpus = Corpus(vocabulary, splits, {})
    tokenized = sum(file["sentences"] * (1 if file["tokenize"] else -1) for file in reader.read) > 0
    corpus.facts.update(
        _sizes(corpus, text),
        text={
            "tokenize": tokenized,
            "lowercase": settings["lowercase"],
            "max_tokens": settings["max_tokens"],
        },
        dropped=dict(dropped),
        read=reader.read,
        skipped=reader.skipped,
    )
    corpus.save(work.folder)
    log.info("%(sentences)d sentences, %(tokens)d tokens, %(vocabulary)d words", corpus.facts)


def _stream(work: Work, part: str, reader: Reader) -> Iterator[list[str]]:
    name = work.settings["source"][part].get("name")
    if name == "lee":
        return known.lee(reader)
    if part not in work.inputs:
        for stray in work.options["strays"][part]:
            reader.skip(stray, "not part of the text")
        return reader.files({path: Path(path) for path in work.options["files"][part]})
    download = work.inputs[part] / "download"
    if name is None:
        return reader.files({work.settings["source"][part]["file"]: download})
    return {"austen": known.austen, "bookcorpus": known.bookcorpus}[name](reader, download)


def _refuse_too_small(text: dict[str, list[str]], reader: Reader, dropped: Counter[str]) -> None:
    if all(len(text[name]) >= FEWEST[name] for name in SPLITS):
        return
    read = sum(file["sentences"] for file in reader.read)
    if not read:
        skipped = "".join(f" Skipped {file['file']}: {file['why']}." for file in reader.skipped[:5])
        raise UserError(f"The corpus is empty: `corpus.source` holds no text.{skipped}")
    sizes = ", ".join(f"{name} has {len(text[name])} (needs {FEWEST[name]})" for name in SPLITS)
    reasons = ", ".join(f"{count} {why.replace('_', ' ')}" for why, count in dropped.items())
    raise UserError(
        f"The corpus is too small: {sizes}. Of {read} sentences read, these were dropped: {reasons}. "
        "Check `corpus.max_tokens`, `corpus.layout`, `corpus.valid` and `corpus.test`."
    )


def _sizes(corpus: Corpus, text: dict[str, list[str]]) -> dict[str, Any]:
    splits = {
        name: {"sentences": len(sentences), "tokens": len(sentences.ids) - len(sentences)}
        for name, sentences in corpus.splits.items()
    }
    train, test = set(text["train"]), corpus.splits["test"]
    counts = corpus.counts() + 1
    return {
        "sentences": sum(split["sentences"] for split in splits.values()),
        "tokens": sum(split["tokens"] for split in splits.values()),
        "vocabulary": len(corpus.vocabulary.words),
        "splits": splits,
        "test_in_train": sum(line in train for line in text["test"]) / len(test),
        "test_unknown_share": int((test.ids == UNKNOWN).sum()) / splits["test"]["tokens"],
        "unigram_test_nll": float(-np.log(counts / counts.sum())[test.ids].sum() / len(test)),
    }
