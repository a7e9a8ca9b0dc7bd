"""Do the two sides of pairs belong together? A stray line or swapped files would otherwise give a believable BLEU."""

import math
from array import array
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from exposure_bias.base.errors import UserError
from exposure_bias.data.pair_files import Source
from exposure_bias.data.pair_records import Written

OFFSETS = (1, 2, 3)  # the shifts that are looked for, in either direction
MARGIN = 0.08  # by which lines must fit another offset better, in ranks of length from 0 to 1
_OVERRULE = "If the pairs are right as they are, set `corpus.check_alignment: false`."


class Lengths:
    """Of one source's pairs. In translations, a long line goes with a long one."""

    def __init__(self, source: Source):
        self.source = source
        self._values = array("q")  # for each pair: its number, then the length and the hash of each side

    def add(self, pair: Written) -> None:
        given, wanted = pair.input.strip(), pair.outputs[0].strip()
        self._values.extend((pair.number, len(given), len(wanted), hash(given), hash(wanted)))

    def refuse_if_shifted(self) -> None:
        numbers, *sides = np.array(self._values).reshape(-1, 5).T
        lengths, hashes = np.array(sides[:2]), np.array(sides[2:])
        if len(numbers) >= 20 and (hashes[0] == hashes[1]).mean() > 0.99:
            raise UserError(
                f"In {self.source.where(numbers[0])} and nearly all after it, the two sides are the same. Check "
                f"`corpus.source`, `corpus.input_field` and `corpus.field`. {_OVERRULE}"
            )
        if self.source.is_dialogue:  # a request and its answer need not go together in length
            return
        gains = {sign * size: _gains(lengths, hashes, sign * size) for size in OFFSETS for sign in (1, -1)}
        if self.source.is_aligned and (index := _stray_blank(lengths, gains)) is not None:
            raise UserError(
                f"{self.source.where(numbers[index])} is blank on one side only, and the lines after it do not clearly "
                f"belong together. Mend it if it is a stray line, or else delete it on both sides. {_OVERRULE}"
            )
        starts = [start for gain in gains.values() if (start := _shifted_from(gain)) is not None]
        if starts:
            raise UserError(
                f"From about {self.source.where(numbers[min(starts)])}, the lengths of the two sides no longer go "
                f"together, but fit those of a nearby line. Look for a lost or a stray line there. {_OVERRULE}"
            )


def _gains(lengths: NDArray[np.int64], hashes: NDArray[np.int64], offset: int) -> NDArray[np.float64]:
    """How much better each input's length fits the output `offset` lines on than its own.

    In a dialogue an output is the next input, which is no sign of a shift.
    """
    inputs, outputs = (
        (np.searchsorted(ordered, side) + np.searchsorted(ordered, side, "right")) / max(1, 2 * len(side))
        for side, ordered in zip(lengths, np.sort(lengths), strict=True)
    )
    counts = lengths.all(0) & (np.roll(lengths[1], -offset) > 0) & (np.roll(hashes[1], -offset) != hashes[0])
    return (abs(inputs - outputs) - abs(inputs - np.roll(outputs, -offset))) * counts


def _stray_blank(lengths: NDArray[np.int64], gains: dict[int, NDArray[np.float64]]) -> int | None:
    """A stray blank line shifts all pairs up to one on the other side. Taken together, those must clearly fit."""
    blanks = np.flatnonzero((lengths[0] == 0) != (lengths[1] == 0))
    stretches = [
        (start, stop, 1 if lengths[0, start] else -1)
        for start, stop in pairwise(blanks)
        if stop > start + 1 and bool(lengths[0, start]) != bool(lengths[0, stop])
    ]
    for size in OFFSETS if stretches else ():
        parts = [gains[sign * size][start:stop] for start, stop, sign in stretches]
        scores = [part.sum() / (np.linalg.norm(part) + 1e-9) for part in (*parts, np.concatenate(parts))]
        if scores[-1] > -1 or max(scores) > 3.5:
            return int(stretches[np.argmax(scores[:-1])][0])
    return None


def _shifted_from(gain: NDArray[np.float64]) -> int | None:
    """The start of the stretch that gains most, if chance gives such a one in under one file of a thousand."""
    sums = np.cumsum(np.append(0, gain - MARGIN))
    rises = sums - np.minimum.accumulate(sums)
    if rises.max() < (math.log(6 * len(sums)) + 7) / 1.4:
        return None
    return int(sums[: rises.argmax()].argmin())


def refuse_if_swapped(name: str, held_out: Sequence[tuple[str, str]], train: Sequence[tuple[str, str]]) -> None:
    """Each pair is its two tokenised sides. They are judged by the word frequencies of the training sides."""
    counts = [Counter(word for pair in train for word in pair[side].split()) for side in (0, 1)]
    scale = (counts[0].total() + 1) / (counts[1].total() + 1)

    def as_input(text: str) -> float:
        """The log-odds that these are the words of an input."""
        return sum(math.log((counts[0][word] + 0.5) / (scale * counts[1][word] + 0.5)) for word in text.split())

    crossed = sum(as_input(wanted) > as_input(given) for given, wanted in held_out)
    if crossed > max(0.75 * len(held_out), len(held_out) / 2 + 1.5 * math.sqrt(len(held_out))):
        raise UserError(
            f"The sides of {name} look swapped: in {crossed:,} of {len(held_out):,} pairs, each fits the opposite side "
            f"of the training pairs better. The inputs come first. {_OVERRULE}"
        )
