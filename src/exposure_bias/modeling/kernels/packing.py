"""Texts in one row with no padding, where those that begin alike share the tokens of that beginning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap, takewhile
from operator import eq
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from exposure_bias.data.corpus import Ids
from exposure_bias.modeling.kernels.dividing import divided
from exposure_bias.modeling.kernels.products import TILE

# The most by which padding may multiply the work of attention. A GPU gains more from having few groups.
PADDING = {"cpu": 1.3, "other": 3}


class Group(NamedTuple):
    """Texts of like size, which attention takes together."""

    texts: int
    queries: int  # of each, with padding
    keys: int
    barred: Tensor | None  # [texts, 1, queries, keys] to add to the scores. None if attention is simply causal


@dataclass(frozen=True)
class Row:
    """N tokens. A *place* is an index into them."""

    words: Tensor  # [N]
    positions: Tensor  # [N] where each stands in its text
    places: dict[int, Ids]  # of all the tokens of each text, by the text's number
    groups: list[Group]
    queries: Tensor  # the place of every query of every group
    keys: Tensor  # the same, counted from the first known token
    answers: Tensor  # [N] which of those queries is each token's


class _Text(NamedTuple):
    places: Ids
    shared: int  # so many of its first tokens belong to an earlier text

    @property
    def first_query(self) -> int:
        """Causal attention needs no mask and skips half of its work, which repays a few needless queries."""
        return self.shared if 4 * self.shared > len(self.places) else 0

    @property
    def shape(self) -> tuple[bool, int, int]:
        return self.first_query > 0, len(self.places) - self.first_query, len(self.places)


class Known(NamedTuple):
    """Tokens that an earlier row has read. Later rows attend to them, at places that count back from their own."""

    size: int  # of that row
    places: Sequence[Ids]  # in it, of the first tokens of each text


def rows_of(
    texts: Sequence[list[int]], most: int, shares: bool, like: Tensor, known: Known | None = None
) -> Iterator[Row]:
    """Rows of at most so many tokens, unless one text is longer. They get the device and the floats of `like`.

    A row may grow to twice that for texts that mostly repeat the one before, as the draws for one prompt do.
    """
    earlier, begun = known or Known(0, [np.arange(0)] * len(texts))

    def borrowed(one: int, other: int) -> int:
        """From the text before it. Known tokens have no states, so it never takes over more of those than its own."""
        can_borrow = shares and len(begun[one]) <= len(begun[other])
        return max(0, common_length([texts[one], texts[other]]) - len(begun[other])) if can_borrow else 0

    order = sorted(range(len(texts)), key=texts.__getitem__)
    sizes = [len(texts[number]) - len(begun[number]) for number in order]
    for members in divided(sizes, [0, *starmap(borrowed, pairwise(order))], most):
        words: list[int] = []
        placed: dict[int, _Text] = {}
        for number in (order[at] for at in members):
            first = begun[number] - earlier
            if placed and (more := borrowed(before := next(reversed(placed)), number)):
                first = placed[before].places[: len(first) + more]
            own = texts[number][len(first) :]
            placed[number] = _Text(np.concatenate([first, len(words) + np.arange(len(own))]), len(first))
            words += own
        yield _row(words, placed, like, earlier)


def common_length(texts: Sequence[list[int]] | Sequence[tuple[int, ...]]) -> int:
    """Of the beginning that they all have."""
    return sum(takewhile(bool, map(eq, min(texts), max(texts))))


def _row(words: list[int], placed: dict[int, _Text], like: Tensor, earlier: int) -> Row:
    """It is filled up to whole tiles with tokens that nothing reads."""
    size = len(words) + -len(words) % TILE
    positions, answers = np.zeros((2, size), np.int64)
    groups, queries, keys, count = [], [], [], 0
    unread = [text for text in placed.values() if text.shared < len(text.places)]
    for texts in _alike(unread, PADDING["cpu" if like.is_cpu else "other"]):
        is_masked, height, width = map(int, np.max([text.shape for text in texts], 0))
        asked = np.array([text.first_query for text in texts])[:, None] + np.arange(height)  # positions
        for text, line in zip(texts, asked, strict=True):
            own = np.arange(text.shared, len(text.places))
            positions[text.places[own]], answers[text.places[own]] = own, count + own - text.first_query
            queries.append(text.places.take(line, mode="clip"))
            keys.append(text.places.take(np.arange(width), mode="clip"))
            count += height
        barred = None
        if is_masked:
            barred = torch.from_numpy(np.where(np.arange(width) > asked[:, None, :, None], -np.inf, 0)).to(like)
        groups.append(Group(len(texts), height, width, barred))

    def on_device(values: Ids | list[int]) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.int64)).to(like.device, non_blocking=True)

    return Row(
        on_device(words + words[-1:] * (size - len(words))),
        on_device(positions),
        {number: text.places for number, text in placed.items()},
        groups,
        on_device(np.concatenate(queries).clip(min=0)),
        on_device(np.concatenate(keys) + earlier),
        on_device(answers),
    )


def _alike(texts: list[_Text], padding: float) -> Iterator[list[_Text]]:
    group: list[_Text] = []
    work = widest = 0
    for text in sorted(texts, key=lambda text: text.shape, reverse=True):
        is_masked, height, width = text.shape
        if group:
            padded = (len(group) + 1) * group[0].shape[1] * max(widest, width)
            if is_masked != group[0].shape[0] or padded > padding * (work + height * width):
                yield group
                group, work, widest = [], 0, 0
        group.append(text)
        work, widest = work + height * width, max(widest, width)
    yield group
