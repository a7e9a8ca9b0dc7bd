"""Written pairs to tokenised ones, each file as it needs, with a record of what was read and dropped."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.data import chats, languages, layout, records, tokens
from exposure_bias.data.alignment import Lengths
from exposure_bias.data.pair_files import Source
from exposure_bias.data.pair_records import Written
from exposure_bias.data.settings import PairSubsetSettings
from exposure_bias.data.subset import LINE_BREAK, Tally

MAX_CHARACTERS = 1_000_000  # of any pair
MAX_HELD_OUT = 2_000  # tokens on a side of a validation or test pair, unless `corpus.max_tokens` is more
_BREAKS = re.compile(f"\r\n?|{LINE_BREAK}")


class Pair(NamedTuple):
    input: str  # these two are tokenised, and on one line
    output: str
    written: list[str]  # the input, the output and any further references
    record: str  # these two are JSON
    chat: str
    whole: str = ""  # as in `Written`


class PairReader:
    def __init__(self, settings: PairSubsetSettings, input_language: str, limit: int | None = None):
        """`limit` is the most pairs to read from each source."""
        self.settings, self.limit = settings, limit
        self.languages = [languages.code_of(input_language), languages.code_of(settings.reading.language)]
        self.read: list[dict[str, Any]] = []
        self.tally = Tally()
        self.tally.dropped.update(empty=0, held_out=0)
        self.sides: list[dict[str, Any]] = []  # how the first source's inputs and outputs were tokenised
        self.raw_references = False  # in the source that was read last

    def pairs(self, source: Source, is_held_out: bool) -> Iterator[Pair]:
        """A held-out pair is never dropped. Any other is if it is empty, too short or too long."""
        preview = list(islice(pairs := _limited(source), layout.PREVIEW))
        if not preview:
            raise UserError(f"There is no pair in {' and '.join(dict.fromkeys(source.names))}.")
        sides = [self._side(source, preview, side) for side in (0, 1)]
        self.sides = self.sides or sides
        self.raw_references = bool(self.settings.characters) or self._are_raw(source, preview, sides[1]["tokenize"])
        lengths, empty, count = Lengths(source), [], 0
        for written in islice(chain(preview, pairs), self.limit):
            lengths.add(written)
            texts = [self._as_written(text, source) for text in (written.input, *written.outputs)]
            words = [self._words(how, text) for how, text in zip(sides, texts, strict=False)]
            needed = words[:1] if self.settings.pairing.prompts_only else words
            if all(needed):
                count += 1
                if is_held_out:
                    self._refuse_if_too_long(source, written, words)
                if is_held_out or self._fits(needed, self._length_of_tools(sides[0], written)):
                    yield self._pair(written, texts, words)
            elif any(words) or not source.is_aligned:
                empty.append((written.number, bool(words[0])))
        self.tally.dropped.update(source.dropped)
        self._check_empty(source, empty, count, is_held_out)
        if self.settings.pairing.check_alignment and not self.settings.pairing.prompts_only:
            lengths.refuse_if_shifted()
        for index, (name, (encoding, kind)) in enumerate(zip(source.names, source.formats, strict=True)):
            facts = {"file": name, "encoding": encoding, "format": kind, "layout": ("inputs", "outputs")[index > 0]}
            self.read.append(facts | {"tokenize": sides[index > 0]["tokenize"], "sentences": count})

    def _as_written(self, text: str, source: Source) -> str:
        """Characters count exactly as JSON has them. In aligned files, white space only parts the words."""
        text = _BREAKS.sub("\n", unicodedata.normalize("NFC", records.valid(text)))
        if self.settings.characters:
            return text if source.formats[0][1].startswith(("json", "parquet")) else tokens.trimmed(text)
        return tokens.on_one_line(text) if source.is_aligned else tokens.trimmed(text)

    def _words(self, how: dict[str, Any], text: str) -> Sequence[str]:
        if self.settings.characters:
            return text if text.strip() else ""
        if "_" in text and how["tokenize"]:
            how["underscores"] = True
        return tokens.words_as_in(how, text)

    def _length_of_tools(self, how: dict[str, Any], written: Written) -> int:
        """The limits on length are for what is said, and not for the definitions of the tools."""
        tools = written.chat.get("tools") if written.chat else None
        return len(self._words(how, chats.as_text([], tools))) if tools else 0

    def _pair(self, written: Written, texts: list[str], words: list[Sequence[str]]) -> Pair:
        given, wanted = (side.replace("\n", LINE_BREAK) if isinstance(side, str) else " ".join(side) for side in words)
        record, chat = map(records.as_json, (written.record, written.chat))
        return Pair(given, wanted, [*texts[:2], *filter(None, texts[2:])], record, chat, written.whole)

    def _refuse_if_too_long(self, source: Source, written: Written, words: list[Sequence[str]]) -> None:
        if (longest := max(map(len, words))) > (limit := max(MAX_HELD_OUT, self.settings.drawing.max_tokens)):
            raise UserError(
                f"{source.where(written.number)} has a side of {longest:,} tokens, and the limit for a validation or "
                f"test pair is {limit:,}. Remove it, or raise `corpus.max_tokens`."
            )

    def _side(self, source: Source, preview: list[Written], side: int) -> dict[str, Any]:
        reading, language = self.settings.reading, self.languages[side]
        if self.settings.characters:
            return {"tokenize": True, "lowercase": False, "language": language}
        lines = [pair.outputs[0] if side else pair.input for pair in preview]
        if languages.needs_naming(" ".join(lines[:300]), language):
            raise UserError(
                f"The {'outputs' if side else 'inputs'} in {source.names[side]} are in a script without spaces, but "
                f"are read as '{language}'. Set `corpus.{'language' if side else 'input_language'}`, such as to zh or "
                "ja. If it is set, the sides may be swapped."
            )
        in_pieces = any("\u2581" in line for line in lines)  # SentencePiece's, which tokenising would break
        tokenize = not in_pieces and self._needs_tokenizing(source.names[side], lines, side)
        return {
            "tokenize": tokenize,
            "lowercase": reading.lowercase,
            "language": language,
            "several": reading.layout != "lines",
        }

    def _needs_tokenizing(self, name: str, lines: list[str], side: int) -> bool:
        if (setting := self.settings.reading.tokenize) != "auto":
            return bool(setting)
        return layout.needs_tokenizing(
            name, lines, self.languages[side], bool(self.sides and self.sides[side]["tokenize"]), with_numbers=True
        )

    def _are_raw(self, source: Source, preview: list[Written], tokenize: bool) -> bool:
        """Whether any of the references are, once their pieces of words are joined."""
        lines = [[tokens.joined(text) for text in pair.outputs] for pair in preview]
        return tokenize or any(
            self._needs_tokenizing(name, [texts[index] for texts in lines if len(texts) > index], 1)
            for index, name in enumerate(source.names[1:])
        )

    def _fits(self, words: list[Sequence[str]], of_tools: int) -> bool:
        sizes, drawing = [len(words[0]) - of_tools, *map(len, words[1:])], self.settings.drawing
        why = (
            "too_long" if max(sizes) > drawing.max_tokens else "too_short" if min(sizes) < drawing.min_tokens else None
        )
        self.tally.tokens += sum(sizes)
        if why:
            self.tally.dropped[why] += 1
        else:
            self.tally.fitting_tokens += sum(sizes)
        return why is None

    def _check_empty(self, source: Source, empty: list[tuple[int, bool]], others: int, is_held_out: bool) -> None:
        """`empty` holds each pair's number, and whether it is the output that it lacks."""
        self.tally.dropped["empty"] += len(empty)
        if len(empty) <= (0 if is_held_out else max(3, others / 10) if source.is_aligned else others):
            return
        (first, side), more = empty[0], ", ".join(f"{number:,}" for number, _ in empty[1:12])
        column = "" if source.is_aligned else f" ({source.formats[side][1]})"
        if len(empty) > 12:
            more += " and more"
        raise UserError(
            f"{source.names[side]}, {source.unit} {first:,} has no {'output' if side else 'input'}{column}. "
            + (f"A side is also blank in {source.unit}s {more}. " if more else "")
            + ("A validation or test pair needs both sides. " if is_held_out else "That is too many to drop. ")
            + "Look for a stray line, or else delete these pairs on both sides."
        )


def _limited(source: Source) -> Iterator[Written]:
    for written in source.pairs:
        if (size := len(written.input) + sum(map(len, written.outputs))) > MAX_CHARACTERS:
            raise UserError(
                f"{source.where(written.number)} has {size:,} characters, and the limit for a pair is "
                f"{MAX_CHARACTERS:,}. Remove it, or cut it into several."
            )
        yield written
