"""From the sources of pairs to their splits."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.data import alignment, checks, languages, multi30k, pair_files, tokens
from exposure_bias.data.pair_files import File, Source
from exposure_bias.data.pairs import Pair, PairReader
from exposure_bias.data.references import References
from exposure_bias.data.settings import Drawing, Origin, PairSubsetSettings
from exposure_bias.data.splits import EXTRA, in_order, refuse_tests_that_validate
from exposure_bias.data.subset import FEWEST, LINE_BREAK

SAMPLE = 20_000  # pairs on which a guard judges
PART = 10_000  # training pairs whose references are in memory at once


@dataclass(frozen=True)
class PairSubset:
    splits: dict[str, list[bytes]]  # of packed pairs
    references: dict[str, References]
    facts: dict[str, Any]
    training_references: Iterator[References]  # in parts


def prepare(settings: PairSubsetSettings, downloads: dict[str, Path], limit: int | None = None) -> PairSubset:
    """`downloads` go by PART/NUMBER. `limit` is the most pairs to read from each source."""
    language, drawing = languages.code_of(settings.reading.language), settings.drawing
    input_language = settings.pairing.input_language or language
    parts = {part: _files(origins, part, downloads, settings) for part, origins in settings.source.items()}
    if is_multi30k := settings.source.get("all", [Origin()])[0].name == multi30k.NAME:
        input_language = "de" if language == "en" else "en"
        parts = _multi30k(downloads["all/0"] / "download", input_language, language) | parts
        del parts["all"]

    reader, splits, raw, names = PairReader(settings, input_language, limit), {}, {}, {}
    for part in sorted(parts, key=lambda part: part not in ("all", "train")):
        is_held_out = part not in ("all", "train")
        sources = _sources(parts[part], settings, input_language, is_held_out)
        splits[part] = [pair.packed() for source in sources for pair in reader.pairs(source, is_held_out)]
        raw[part], names[part] = reader.raw_references, " and ".join(dict.fromkeys(sources[0].names[:2]))
    dropped, pool = reader.tally.dropped, splits.pop(first := "all" if "all" in splits else "train")
    _refuse_if_mostly_dropped(dropped, len(pool), names[first], drawing)
    if settings.pairing.check_alignment:
        for part, pairs in splits.items():
            alignment.refuse_if_swapped(names[part], _sample(pairs), _sample(pool))

    # Pairs that the user has split stay in their order, unless some are to be dropped.
    if drawing.sentences or "valid" not in splits or (drawing.deduplicate and not is_multi30k):
        pool = _shuffled(pool, drawing, dropped)
    for name in ("test", "valid"):
        if name not in splits:
            (pool, splits[name]), raw[name] = _cut(pool, getattr(drawing, name)), raw[first]
    if "valid" in parts:
        refuse_tests_that_validate({name: set(map(_sides_of, pairs)) for name, pairs in splits.items()})
    if settings.without_held_out and not is_multi30k:
        pool = _without_held_out(pool, splits, reader.sides[1], dropped)
    splits = {name: pool if name == "train" else splits[name] for name in in_order(splits)}
    _refuse_too_small(splits, dropped)

    text = reader.sides[1] | {"max_tokens": drawing.max_tokens, "task": "pairs", "input": reader.sides[0]}
    facts = {"text": text, **reader.tally.facts(), "read": reader.read, "skipped": [], "unit": "pair"}
    facts["warnings"] = checks.about_decoding([side for pair in _sample(pool) for side in pair])
    references = {name: _references(splits[name], raw[name], reader, settings) for name in list(splits)[1:]}
    starts = range(0, len(pool), PART)
    of_training = (_references(pool[start : start + PART], raw[first], reader, settings) for start in starts)
    return PairSubset(splits, references, facts, of_training)


def _files(
    origins: list[Origin], part: str, downloads: dict[str, Path], settings: PairSubsetSettings
) -> list[list[File]]:
    """For each of a part's entries in `corpus.source`, the files that it names."""
    paths = [
        {origin.file: downloads[f"{part}/{index}"] / "download"} if origin.file else {p: Path(p) for p in origin.paths}
        for index, origin in enumerate(origins)
    ]
    return [pair_files.files_in(each, settings.reading.code_page) for each in paths]


def _multi30k(archive: Path, *sides: str) -> dict[str, list[list[File]]]:
    stems = multi30k.SPLITS | {EXTRA + name: stem for name, stem in multi30k.EXTRA_TESTS.items()}
    return {
        part: [[File(f"{stem}.{side}", archive, f"{stem}.{side}")] for side in sides] for part, stem in stems.items()
    }


def _sources(
    entries: list[list[File]], settings: PairSubsetSettings, input_language: str, is_held_out: bool
) -> list[Source]:
    reading = settings.reading
    if len(entries) == 1:  # a folder or an archive may hold aligned files that end in their languages' codes
        sides = [
            [file for file in entries[0] if file.name.endswith(f".{end}")] for end in (input_language, reading.language)
        ]
        if sides[0] == sides[1] or list(map(len, sides)) != [1, 1]:
            return [pair_files.in_one_file(file, reading, settings.pairing) for file in entries[0]]
        entries = sides
    for files in entries:
        if len(files) != 1:
            listed = ", ".join(file.name for file in files[:3])
            raise UserError(
                f"One side of aligned pairs must be one file, and `corpus.source` gives {len(files)}: {listed}."
            )
    return [pair_files.aligned([file for (file,) in entries], reading, is_held_out)]


def _sample(pairs: list[bytes]) -> list[tuple[str, str]]:
    return [Pair.unpacked(packed)[:2] for packed in pairs[:: max(1, len(pairs) // SAMPLE)]]


def _input_of(packed: bytes) -> bytes:
    return packed[: packed.index(b"\n")]


def _sides_of(packed: bytes) -> bytes:
    return packed[: packed.index(b"\n", packed.index(b"\n") + 1)]


def _shuffled(pairs: list[bytes], drawing: Drawing, dropped: Counter[str]) -> list[bytes]:
    """A uniform subset, in an order that does not depend on that of the files. Pairs with one input stay together."""
    salt = str(drawing.seed).encode()

    def digest(text: bytes) -> bytes:
        return hashlib.blake2b(text, digest_size=8, key=salt).digest()

    pairs = sorted(
        pairs, key=lambda packed: digest(_input_of(packed).decode().lower().encode()) + digest(_sides_of(packed))
    )
    kept = pairs
    if drawing.deduplicate:
        kept = [pair for index, pair in enumerate(pairs) if not index or _sides_of(pair) != _sides_of(pairs[index - 1])]
    dropped.update(duplicate=len(pairs) - len(kept), not_drawn=max(0, len(kept) - (drawing.sentences or len(kept))))
    return kept[: drawing.sentences]


def _cut(pairs: list[bytes], amount: float) -> tuple[list[bytes], list[bytes]]:
    """Cut a share or a number off shuffled pairs, and all others with the last one's input. Returns the rest first."""
    count = round(amount * len(pairs) if amount < 1 else amount)
    while 0 < count < len(pairs) and len({_input_of(pairs[at]).decode().lower() for at in (count - 1, count)}) == 1:
        count += 1
    return pairs[count:], pairs[:count]


def _without_held_out(
    train: list[bytes], held_out: dict[str, list[bytes]], how: dict[str, Any], dropped: Counter[str]
) -> list[bytes]:
    held = set()
    for pair in (Pair.unpacked(packed) for pairs in held_out.values() for packed in pairs):
        outputs = [pair.output, *(" ".join(tokens.words_as_in(how, text)) for text in pair.written[2:])]
        held |= {f"{pair.input}\n{output}".encode() for output in outputs}
    kept = [packed for packed in train if _sides_of(packed) not in held]
    dropped["held_out"] = len(train) - len(kept)
    return kept


def _references(packed: list[bytes], raw: bool, reader: PairReader, settings: PairSubsetSettings) -> References:
    pairs, how = list(map(Pair.unpacked, packed)), reader.sides[1]
    lines = [[tokens.joined(text.replace(LINE_BREAK, "\n")) for text in pair.written] for pair in pairs]
    texts = [line[1:] for line in lines]
    if tokenized := settings.pairing.references == "tokenized":
        cased = how | {"lowercase": False} if settings.as_written else how  # for a pretrained model, case counts
        texts = [[" ".join(tokens.words_as_in(cased, text)) for text in line] for line in texts]
    inputs = [line[0] for line in lines]
    return References(inputs, texts, tokenized or not raw, how["tokenize"], how["lowercase"], how["language"])


def _refuse_if_mostly_dropped(dropped: Counter[str], kept: int, name: str, drawing: Drawing) -> None:
    for why, setting in (("too_long", "max_tokens"), ("too_short", "min_tokens")):
        if dropped[why] > kept:
            raise UserError(
                f"{dropped[why]:,} pairs of {name} are {why.replace('_', ' ')}, and only {kept:,} are left. Check "
                f"`corpus.{setting}`, which is {getattr(drawing, setting)}."
            )


def _refuse_too_small(splits: dict[str, list[bytes]], dropped: Counter[str]) -> None:
    if any(len(pairs) < FEWEST.get(name, 1) for name, pairs in splits.items()):
        sizes = ", ".join(f"{name} has {len(pairs)} (needs {FEWEST.get(name, 1)})" for name, pairs in splits.items())
        reasons = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in dropped.items() if count)
        raise UserError(f"There are too few pairs: {sizes}. Dropped: {reasons or 'none'}.")
