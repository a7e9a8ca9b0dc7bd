"""Translation: line-aligned parallel files."""

from pathlib import Path

from exposure_bias.data.corpus import SPLITS, Sentences
from exposure_bias.data.layout import PREVIEW, needs_tokenizing
from exposure_bias.data.lines import read_lines
from exposure_bias.data.pairs import Pairs, Split
from exposure_bias.data.settings import ParallelFiles
from exposure_bias.data.tokens import words_of
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.errors import UserError
from exposure_bias.store.work import Work


def run(work: Work, settings: ParallelFiles) -> None:
    reading = settings.reading
    paths = {name: [settings.files[f"{name}.{side}"].paths[0] for side in ("source", "target")] for name in SPLITS}
    lines = {name: _aligned(paths[name], settings.encoding) for name in SPLITS}
    tokenize = [_tokenize(reading.tokenize, *side) for side in zip(paths["train"], lines["train"], strict=True)]
    pairs = {
        name: [
            [words_of(line, raw, reading.lowercase) for line, raw in zip(pair, tokenize, strict=True)]
            for pair in zip(*sides, strict=True)
        ]
        for name, sides in lines.items()
    }
    read = len(pairs["train"])
    pairs["train"] = [pair for pair in pairs["train"] if all(0 < len(side) <= reading.max_tokens for side in pair)]
    if empty := [name for name in SPLITS if not pairs[name]]:
        raise UserError(f"`table2.translation.{empty[0]}` has no pair to use. Check the files and `max_tokens`.")
    source, target = (
        Vocabulary.most_frequent((" ".join(pair[side]) for pair in pairs["train"]), reading.vocabulary)
        for side in (0, 1)
    )
    splits = {
        name: Split(
            Sentences.of(source.encode(words) for words, _ in split),
            Sentences.of(target.encode(words) for _, words in split),
            [] if name == "train" else [" ".join(words) for _, words in split],
        )
        for name, split in pairs.items()
    }
    text = {"tokenize": tokenize[0], "lowercase": reading.lowercase}
    facts = {"task": "translation", "text": text, "dropped": read - len(pairs["train"])}
    Pairs(source, target, splits, facts).save(work.folder)


def _aligned(paths: list[str], encoding: str | None) -> list[list[str]]:
    (source, target), sides = paths, [read_lines(Path(path), encoding) for path in paths]
    shorter, longer = sorted(sides, key=len)
    while len(longer) > len(shorter) and not longer[-1].strip():
        longer.pop()
    if len(shorter) != len(longer):
        raise UserError(
            f"{source} has {len(sides[0]):,} lines and {target} has {len(sides[1]):,}. They must be aligned."
        )
    return sides


def _tokenize(setting: bool | str, path: str, lines: list[str]) -> bool:
    try:
        return needs_tokenizing(path, lines[:PREVIEW]) if setting == "auto" else bool(setting)
    except UserError as error:
        raise UserError(str(error).replace("corpus.tokenize", "table2.translation.tokenize")) from error
