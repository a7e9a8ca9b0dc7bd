"""From the texts of a subset to a corpus of ids."""

from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.data import subset
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.references import References
from exposure_bias.data.splits import EXTRA, SPLITS, in_order
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import UNKNOWN, Vocabulary
from exposure_bias.files import read_json

LEAST_SLACK = 10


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
    corpus = Corpus(vocabulary, splits, {}, input_vocabulary, references)
    corpus.facts.update(_sizes(corpus) | {"test_in_train": _test_in_train(folder)} | read_json(folder / "subset.json"))
    how = corpus.facts["text"]
    if isinstance(vocabulary, Subwords):
        longest = max(int(splits[name].lengths.max()) for name in SPLITS) - 1
        of_pairs = {name: how[name] for name in ("task", "input") if name in how}
        corpus.facts["subwords"], how = True, {"tokenize": False, "lowercase": False, "max_tokens": longest, **of_pairs}
    corpus.facts["text"] = how | ({"slack": slack_of(splits["train"])} if input_vocabulary else {})
    return corpus


def slack_of(train: Sentences) -> int:
    """Decoding ends an output at twice its input's length plus this, which cuts off no training output."""
    assert train.inputs is not None
    return max(LEAST_SLACK, int((train.lengths - 1 - 2 * train.inputs.lengths).max()))


def _test_in_train(folder: Path) -> float:
    def examples(name: str) -> list[int]:
        return list(map(hash, zip(*(subset.read(folder, name + side) for side in sides_of(folder)), strict=True)))

    return float(np.isin(examples("test"), examples("train")).mean())


def _sizes(corpus: Corpus) -> dict[str, Any]:
    test, counts = corpus.splits["test"], corpus.counts() + 1
    splits = {
        name: {"sentences": len(text), "tokens": len(text.ids) - len(text)} for name, text in corpus.splits.items()
    }

    def unknown_share(text: Sentences) -> float:
        return int((text.ids == UNKNOWN).sum()) / (len(text.ids) - len(text))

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
