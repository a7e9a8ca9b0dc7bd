"""From the texts of a subset to a corpus of ids."""

from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.base.files import copy, read_json
from exposure_bias.data import subset
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.lengths import slack_of
from exposure_bias.data.references import References, records_file
from exposure_bias.data.splits import EXTRA, SPLITS, in_order
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import UNKNOWN, Vocabulary


def sides_of(folder: Path) -> tuple[str, ...]:
    """What follows a split's name in the name of each of its files: the outputs' and, on pairs, the inputs'."""
    return ("", ".input") if (folder / "train.input.txt").exists() else ("",)


def names_in(folder: Path) -> list[str]:
    return in_order(file.stem for file in folder.glob(f"{EXTRA}*.txt") if file.name.count(".") == 2)


def encoded(folder: Path, name: str, vocabulary: Vocabulary, inputs: Sentences | None = None) -> Sentences:
    return Sentences.of((vocabulary.encode(vocabulary.split(line)) for line in subset.read(folder, name)), inputs)


def corpus_of(
    folder: Path,
    vocabulary: Vocabulary,
    input_vocabulary: Vocabulary | None = None,
    *,
    splits: dict[str, Sentences] | None = None,
) -> Corpus:
    """`splits` are the ids, if they have been made already."""
    names = names_in(folder)
    splits = splits or {
        name: encoded(
            folder, name, vocabulary, encoded(folder, f"{name}.input", input_vocabulary) if input_vocabulary else None
        )
        for name in names
    }
    references = {name: References.load(folder, name) for name in names[1:] if input_vocabulary}
    of_training = References.load(folder, "train") if input_vocabulary else None
    corpus = Corpus(vocabulary, splits, {}, input_vocabulary, references, of_training)
    corpus.facts.update(_sizes(corpus) | {"test_in_train": _test_in_train(folder)} | read_json(folder / "subset.json"))
    how = corpus.facts["text"]
    if isinstance(vocabulary, Subwords):
        longest = max(corpus.facts["splits"][name]["longest"] for name in SPLITS)
        if input_vocabulary:  # a draw may need more room than any answer, as for the steps that lead to it
            longest = max(longest, how["max_tokens"])
        of_pairs = {name: how[name] for name in ("task", "input", "prompts_only") if name in how}
        corpus.facts.update({"characters": True} if vocabulary.symbols.are_characters else {})
        corpus.facts["subwords"], how = True, {"tokenize": False, "lowercase": False, "max_tokens": longest, **of_pairs}
    corpus.facts["text"] = how | ({"slack": slack_of(splits["train"])} if input_vocabulary else {})
    return corpus


def save(corpus: Corpus, subset_folder: Path, folder: Path) -> None:
    """With the subset's records."""
    corpus.save(folder)
    for name in corpus.splits if corpus.references else ():
        copy(records_file(subset_folder, name), records_file(folder, name))


def _test_in_train(folder: Path) -> float:
    def examples(name: str) -> list[int]:
        return list(map(hash, zip(*(subset.read(folder, name + side) for side in sides_of(folder)), strict=True)))

    return float(np.isin(examples("test"), examples("train")).mean())


def _size_of(split: Sentences) -> dict[str, int]:
    size = {"sentences": len(split), "tokens": len(split.ids) - len(split), "longest": int(split.lengths.max()) - 1}
    return size if split.inputs is None else size | {"slack": slack_of(split)}


def _sizes(corpus: Corpus) -> dict[str, Any]:
    test, counts = corpus.splits["test"], corpus.counts() + 1
    splits = {name: _size_of(text) for name, text in corpus.splits.items()}

    def unknown_share(text: Sentences) -> float:
        return int((text.ids == UNKNOWN).sum()) / max(1, len(text.ids) - len(text))

    facts = {
        "sentences": sum(splits[name]["sentences"] for name in SPLITS),
        "tokens": sum(splits[name]["tokens"] for name in SPLITS),
        "vocabulary": len(corpus.vocabulary.words),
        "splits": splits,
        "test_unknown_share": unknown_share(test),
        "unigram_test_nll": float(-np.log(counts / counts.sum())[test.ids].sum() / len(test)),
    }
    if test.inputs and corpus.input_vocabulary:
        facts |= {
            "input_vocabulary": len(corpus.input_vocabulary.words),
            "test_input_unknown_share": unknown_share(test.inputs),
        }
    return facts
