"""Drawing a uniform subset from a stream of sentences, and splitting it."""

import hashlib
import heapq
import random
from collections import Counter
from collections.abc import Iterable, Iterator


def within_length(sentences: Iterable[list[str]], shortest: int, longest: int, dropped: Counter[str]) -> Iterator[str]:
    for words in sentences:
        if len(words) < shortest:
            dropped["too_short"] += 1
        elif len(words) > longest:
            dropped["too_long"] += 1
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
