"""Written pairs to tokenised ones, each file as it needs, with a record of what was read and dropped."""

import json
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.data import languages, layout, tokens
from exposure_bias.data.alignment import Lengths
from exposure_bias.data.pair_files import Source, Written
from exposure_bias.data.settings import PairSubsetSettings
from exposure_bias.data.subset import Tally, as_line


class Pair(NamedTuple):
    input: str  # these two are tokenised
    output: str
    turns: str  # as JSON, if the input is a chat of several
    written: list[str]  # the input, the output and any further references, each as one line

    def packed(self) -> bytes:
        """So that a million of them fit in memory."""
        return "\n".join([self.input, self.output, self.turns, *self.written]).encode()

    @classmethod
    def unpacked(cls, packed: bytes) -> "Pair":
        given, wanted, turns, *written = packed.decode().split("\n")
        return cls(given, wanted, turns, written)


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
        preview = list(islice(source.pairs, layout.PREVIEW))
        if not preview:
            raise UserError(f"There is no pair in {' and '.join(dict.fromkeys(source.names))}.")
        sides = [self._side(source, preview, side) for side in (0, 1)]
        self.sides = self.sides or sides
        self.raw_references = self._are_raw(source, preview, sides[1]["tokenize"])
        lengths, empty, count = Lengths(source), [], 0
        for written in islice(chain(preview, source.pairs), self.limit):
            lengths.add(written)
            texts = written.input, written.outputs[0]
            words = [tokens.words_as_in(how, text) for how, text in zip(sides, texts, strict=True)]
            if all(words):
                count += 1
                if is_held_out or self._fits(words):
                    lines = map(_as_written, (written.input, *written.outputs))
                    turns = json.dumps(written.turns) if written.turns and self.settings.as_written else ""
                    yield Pair(" ".join(words[0]), " ".join(words[1]), turns, list(filter(None, lines)))
            elif any(words) or not source.is_aligned:
                empty.append((written.number, bool(words[0])))
        self._check_empty(source, empty, count, is_held_out)
        if self.settings.pairing.check_alignment:
            lengths.refuse_if_shifted()
        for index, (name, (encoding, kind)) in enumerate(zip(source.names, source.formats, strict=True)):
            facts = {"file": name, "encoding": encoding, "format": kind, "layout": ("inputs", "outputs")[index > 0]}
            self.read.append(facts | {"tokenize": sides[index > 0]["tokenize"], "sentences": count})

    def _side(self, source: Source, preview: list[Written], side: int) -> dict[str, Any]:
        reading, language = self.settings.reading, self.languages[side]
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
            name, lines, self.languages[side], bool(self.sides and self.sides[side]["tokenize"])
        )

    def _are_raw(self, source: Source, preview: list[Written], tokenize: bool) -> bool:
        """Whether any of the references are, once their pieces of words are joined."""
        lines = [[tokens.joined(text) for text in pair.outputs] for pair in preview]
        return tokenize or any(
            self._needs_tokenizing(name, [texts[index] for texts in lines if len(texts) > index], 1)
            for index, name in enumerate(source.names[1:])
        )

    def _fits(self, words: list[list[str]]) -> bool:
        sizes, drawing = list(map(len, words)), self.settings.drawing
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


def _as_written(text: str) -> str:
    """As one line of a file. Code needs the indentation of its first line too."""
    text = tokens.trimmed(unicodedata.normalize("NFC", text))
    return text[: len(text) - len(text.lstrip(" \t"))] + as_line(text)
