"""Drawing a uniform subset from a stream of sentences, and splitting it."""

import hashlib
import heapq
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from exposure_bias.data.reader import Sentence
from exposure_bias.data.tokens import on_one_line

LINE_BREAK = "\u2028"
FEWEST = {"train": 20, "valid": 2, "test": 2}


class Tally:
    """What was dropped, and why."""

    def __init__(self) -> None:
        self.dropped = Counter(dict.fromkeys(("too_short", "too_long", "duplicate", "not_drawn"), 0))  # sentences
        self.tokens = self.fitting_tokens = 0

    def facts(self) -> dict[str, object]:
        return {"dropped": dict(self.dropped), "dropped_token_share": 1 - self.fitting_tokens / max(1, self.tokens)}


class Written(str):
    """A tokenised text that also knows how it was written."""

    written: str


def as_line(written: str) -> str:
    """For a file with a text on each line. A text of several lines keeps its breaks and its indentation."""
    lines = written.strip().splitlines()
    return LINE_BREAK.join(lines) if len(lines) > 1 else on_one_line(written)


def read(folder: Path, name: str) -> Iterator[str]:
    """The texts in one file of a subset."""
    with (folder / f"{name}.txt").open(encoding="utf-8", newline="\n") as file:
        yield from (line[:-1].replace(LINE_BREAK, "\n") for line in file)


def passages(sentences: Iterable[Sentence], longest: int) -> Iterator[Sentence]:
    """Join consecutive sentences of a file or record for as long as they have at most `longest` words together."""
    passage = None
    for sentence in sentences:
        if passage and passage.origin == sentence.origin and len(passage.words) + len(sentence.words) <= longest:
            passage = Sentence(passage.words + sentence.words, f"{passage.written} {sentence.written}", passage.origin)
        else:
            if passage:
                yield passage
            passage = sentence
    if passage:
        yield passage


def within_length(
    sentences: Iterable[Sentence], shortest: int, longest: int, tally: Tally, as_written: bool = False
) -> Iterator[str]:
    for words, written, _ in sentences:
        tally.tokens += len(words)
        if not shortest <= len(words) <= longest:
            tally.dropped["too_short" if len(words) < shortest else "too_long"] += 1
            continue
        tally.fitting_tokens += len(words)
        if as_written:
            text = Written(" ".join(words))
            text.written = as_line(written)
            yield text
        else:
            yield " ".join(words)


def draw(sentences: Iterable[str], size: int | None, deduplicate: bool, seed: int, dropped: Counter[str]) -> list[str]:
    """A uniform subset in random order, in memory that depends on `size` and not on the stream.

    Every sentence gets a random key and the largest keys win. To remove duplicates the key is a hash of the
    sentence: copies then collide, and the result does not depend on the order of the stream.
    """
    generator, salt = random.Random(seed), str(seed).encode()
    heap: list[tuple[int, str]] = []
    held: set[str] = set()
    for sentence in sentences:
        if not deduplicate:
            key = generator.getrandbits(64)
        elif sentence in held:
            dropped["duplicate"] += 1
            continue
        else:
            key = int.from_bytes(hashlib.blake2b(sentence.encode(), digest_size=8, key=salt).digest())
            held.add(sentence)
        if size is None or len(heap) < size:
            heapq.heappush(heap, (key, sentence))
        else:
            held.discard(heapq.heappushpop(heap, (key, sentence))[1])
            dropped["not_drawn"] += 1
    return [sentence for _, sentence in sorted(heap)]


def cut(sentences: list[str], amount: float) -> tuple[list[str], list[str]]:
    """Cut a share (below 1) or a number of sentences off shuffled ones. Returns the rest, then the cut."""
    count = round(amount * len(sentences) if amount < 1 else amount)
    return sentences[count:], sentences[:count]
