"""From the sources of pairs to their splits."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.data import alignment, checks, languages, multi30k, pair_files, tokens
from exposure_bias.data.pair_files import File, Source
from exposure_bias.data.pair_store import Numbers, PairStore
from exposure_bias.data.pairs import Pair, PairReader
from exposure_bias.data.references import References
from exposure_bias.data.settings import Drawing, Origin, PairSubsetSettings
from exposure_bias.data.splits import EXTRA, in_order, refuse_tests_that_validate
from exposure_bias.data.subset import FEWEST

SAMPLE = 20_000  # pairs on which a guard judges


@dataclass(frozen=True)
class PairSubset:
    settings: PairSubsetSettings
    facts: dict[str, Any]
    splits: dict[str, Numbers]
    store: PairStore
    repeats: dict[int, list[int]]  # for a held-out pair, the later ones with its input
    are_raw: dict[str, bool]  # whether each split's references are

    def pairs(self, split: str) -> Iterator[Pair]:
        for number in self.splits[split].tolist():
            pair = self.store[number]
            if repeats := self.repeats.get(number):
                outputs = (text for each in (number, *repeats) for text in self.store[each].written[1:])
                pair = pair._replace(written=[pair.written[0], *dict.fromkeys(outputs)])
            yield pair

    def scored_as(self, pair: Pair) -> tuple[str, list[str]]:
        """Its input and its references, as measures get them."""
        given, *texts = pair.written if self.settings.characters else map(tokens.joined, pair.written)
        if self.settings.pairing.references == "tokenized":
            how = self.facts["text"] | {"underscores": True}
            cased = (
                how | {"lowercase": False} if self.settings.as_written else how
            )  # for a pretrained model, case counts
            texts = [" ".join(tokens.words_as_in(cased, text)) for text in texts]
        return given, texts

    def references(self, split: str, inputs: list[str], texts: list[list[str]]) -> References:
        how, tokenized = self.facts["text"], self.settings.pairing.references == "tokenized" or not self.are_raw[split]
        return References(inputs, texts, tokenized, how["tokenize"], how["lowercase"], how["language"])


def prepare(settings: PairSubsetSettings, downloads: dict[str, Path], limit: int | None = None) -> PairSubset:
    """`downloads` go by PART/NUMBER. `limit` is the most pairs to read from each source."""
    language, drawing, pairing = languages.code_of(settings.reading.language), settings.drawing, settings.pairing
    input_language = pairing.input_language or language
    parts = {part: _files(origins, part, downloads, settings) for part, origins in settings.source.items()}
    if is_multi30k := settings.source.get("all", [Origin()])[0].name == multi30k.NAME:
        input_language = "de" if language == "en" else "en"
        parts = _multi30k(downloads["all/0"] / "download", input_language, language) | parts
        del parts["all"]

    reader, store = PairReader(settings, input_language, limit), PairStore(drawing.seed)
    splits, are_raw, are_aligned, names = {}, {}, {}, {}
    for part in sorted(parts, key=lambda part: part not in ("all", "train")):
        is_held_out = part not in ("all", "train")
        sources = _sources(parts[part], settings, input_language, is_held_out)
        splits[part] = store.add(pair for source in sources for pair in reader.pairs(source, is_held_out))
        are_raw[part], are_aligned[part] = reader.raw_references, sources[0].is_aligned
        names[part] = " and ".join(dict.fromkeys(sources[0].names[:2]))

    dropped, pool = reader.tally.dropped, splits.pop(first := "all" if "all" in splits else "train")
    _refuse_if_mostly_dropped(dropped, len(pool), names[first], drawing)
    if pairing.check_alignment and not pairing.prompts_only:
        for part, pairs in splits.items():
            alignment.refuse_if_swapped(names[part], _sample(store, pairs), _sample(store, pool))
    # Pairs that the user has split stay in their order, unless some are to be dropped.
    if drawing.sentences or "valid" not in splits or (drawing.deduplicate and not is_multi30k):
        pool = _shuffled(store, pool, drawing, dropped)
    for name in ("test", "valid"):
        if name not in splits:
            pool, splits[name] = _cut(store, pool, getattr(drawing, name), dropped)
    if "valid" in parts:
        refuse_tests_that_validate({name: set(store.keys(pairs)["sides"].tolist()) for name, pairs in splits.items()})
    if settings.without_held_out and not is_multi30k:
        pool = _without_held_out(store, pool, splits, reader.sides[1], dropped)
    repeats: dict[int, list[int]] = {}
    for name in (name for name in splits if not are_aligned.get(name, are_aligned[first])):
        splits[name] = _one_for_each_input(store, splits[name], repeats, dropped)
    splits = {name: pool if name == "train" else splits[name] for name in in_order(splits)}
    _refuse_too_small(splits, dropped)

    text = reader.sides[1] | {"max_tokens": drawing.max_tokens, "task": "pairs", "input": reader.sides[0]}
    text |= {"prompts_only": True} if pairing.prompts_only else {}
    facts = {"text": text, **reader.tally.facts(), "read": reader.read, "skipped": [], "unit": "pair"}
    facts["warnings"] = checks.about_decoding([side for pair in _sample(store, pool) for side in pair])
    return PairSubset(settings, facts, splits, store, repeats, dict.fromkeys(splits, are_raw[first]) | are_raw)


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


def _sample(store: PairStore, pairs: Numbers) -> list[tuple[str, str]]:
    return [store[number][:2] for number in pairs[:: max(1, len(pairs) // SAMPLE)].tolist()]


def _shuffled(store: PairStore, pairs: Numbers, drawing: Drawing, dropped: Counter[str]) -> Numbers:
    """A uniform subset, in an order that does not depend on that of the files. Each group stays together."""
    keys = store.keys(pairs)
    kept = pairs[np.lexsort((keys["sides"], keys["group"]))]
    if drawing.deduplicate:
        kept = kept[np.sort(np.unique(store.keys(kept)["sides"], return_index=True)[1])]
    dropped.update(duplicate=len(pairs) - len(kept), not_drawn=max(0, len(kept) - (drawing.sentences or len(kept))))
    return kept[: drawing.sentences]


def _cut(store: PairStore, pairs: Numbers, amount: float, dropped: Counter[str]) -> tuple[Numbers, Numbers]:
    """Cut a share or a number off shuffled pairs, up to the end of a group. Returns the rest first.

    Two chats may begin alike, and the rest must not hold an input that has been cut off.
    """
    count, keys = round(amount * len(pairs) if amount < 1 else amount), store.keys(pairs)
    while 0 < count < len(pairs) and keys["group"][count - 1] == keys["group"][count]:
        count += 1
    is_seen = np.isin(keys["input"][count:], keys["input"][:count])
    dropped["held_out"] += int(is_seen.sum())
    return pairs[count:][~is_seen], pairs[:count]


def _without_held_out(
    store: PairStore, train: Numbers, held_out: dict[str, Numbers], how: dict[str, Any], dropped: Counter[str]
) -> Numbers:
    held = set()
    for pair in (store[number] for pairs in held_out.values() for number in pairs.tolist()):
        outputs = [pair.output, *(" ".join(tokens.words_as_in(how, text)) for text in pair.written[2:])]
        held |= {store.digest(pair.input, output) for output in outputs}
    kept = train[~np.isin(store.keys(train)["sides"], np.fromiter(held, np.uint64))]
    dropped["held_out"] += len(train) - len(kept)
    return kept


def _one_for_each_input(
    store: PairStore, pairs: Numbers, repeats: dict[int, list[int]], dropped: Counter[str]
) -> Numbers:
    """Records that repeat an input are one item, with all their outputs as references. It notes those in `repeats`."""
    by_input = defaultdict(list)
    for number in pairs.tolist():
        pair = store[number]
        by_input[store.digest(pair.written[0], pair.chat)].append(number)
    repeats.update({first: others for first, *others in by_input.values() if others})
    dropped.update(+Counter(repeated=len(pairs) - len(by_input)))
    return np.array([first for first, *_ in by_input.values()], dtype=np.intp)


def _refuse_if_mostly_dropped(dropped: Counter[str], kept: int, name: str, drawing: Drawing) -> None:
    for why, setting in (("too_long", "max_tokens"), ("too_short", "min_tokens")):
        if dropped[why] > kept:
            raise UserError(
                f"{dropped[why]:,} pairs of {name} are {why.replace('_', ' ')}, and only {kept:,} are left. Check "
                f"`corpus.{setting}`, which is {getattr(drawing, setting)}."
            )


def _refuse_too_small(splits: dict[str, Numbers], dropped: Counter[str]) -> None:
    if any(len(pairs) < FEWEST.get(name, 1) for name, pairs in splits.items()):
        sizes = ", ".join(f"{name} has {len(pairs)} (needs {FEWEST.get(name, 1)})" for name, pairs in splits.items())
        reasons = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in dropped.items() if count)
        raise UserError(f"There are too few pairs: {sizes}. Dropped: {reasons or 'none'}.")
