"""A trained model's outputs for many inputs, in batches of like length."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch

from exposure_bias.base.effort import with_progress
from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.modeling.decoding.base import Prompts, Strategy, Texts
from exposure_bias.modeling.decoding.registry import AnyStrategy
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.runtime import side_by_side
from exposure_bias.modeling.models.decoder import Given, room_after
from exposure_bias.modeling.models.dropout import without_dropout
from exposure_bias.modeling.models.trained import Trained

HYPOTHESES = 1024  # decoded at once
LONG = 100  # tokens. An input that is longer than others by more than this is not worth padding them


class Decoded(NamedTuple):
    outputs: Texts  # in the order of the inputs
    items: list[int]  # for each, the number of its input
    cut_off: int  # how many of them were made to end by their limit


def decode(
    trained: Trained, inputs: Sentences, limits: Ids, strategies: Sequence[AnyStrategy], seed: int | None = None
) -> list[Decoded]:
    """For each strategy. `limits` are the most tokens for each input. Word ordering goes by its constraint instead.

    Draws depend only on their input and on `seed`, which by default is the run's.
    """
    model, permutes, ids = trained.model, trained.task == "ordering", list(inputs)
    room = np.array([room_after(model.decoder, length) for length in inputs.lengths.tolist()], dtype=np.int64)
    limits = inputs.lengths if permutes else np.minimum(limits, room)

    def written(alike: list[Strategy], indices: Ids) -> list[Texts]:
        given = Given(model.decoder.output.weight.new_zeros(len(indices), 0), Batch.of(inputs, indices, model.device))
        most = torch.from_numpy(limits[indices]).to(model.device)
        seeds = [[trained.seed if seed is None else seed, len(ids[at]), *ids[at]] for at in indices]
        prompts = Prompts(
            model.decoder, given, most, seeds, trained.vocabulary.written, raw=trained.raw, permutes=permutes
        )
        return alike[0].outputs_of_each(alike, prompts)

    results = []
    is_small = model.device.type == "cpu" and not trained.is_pretrained  # others fill the threads, or the memory
    for (_, width), group in groupby(strategies, lambda strategy: (type(strategy), strategy.width)):
        alike, size = list(group), max(1, min(HYPOTHESES, 4 * model.decoder.sentences_at_once) // width)
        size = _evenly(len(inputs), size, torch.get_num_threads() if is_small else 1)
        pieces, work = list(_pieces(inputs.lengths, limits, room, size)), partial(written, alike)
        with without_dropout(model):
            coming = zip(pieces, (side_by_side if is_small else map)(work, pieces), strict=True)
            found = [
                each for _, each in with_progress(coming, "inputs decoded", len(inputs), lambda each: len(each[0]))
            ]
        items = np.repeat([at for piece in pieces for at in piece], alike[0].draws).astype(int)
        order = np.argsort(items, kind="stable")
        for number in range(len(alike)):
            texts = [text for of_piece in found for text in of_piece[number]]
            cut_off = int((limits[items] <= list(map(len, texts))).sum())
            results.append(Decoded([texts[at] for at in order], items[order].tolist(), cut_off))
    return results


def _evenly(inputs: int, most: int, threads: int) -> int:
    """A size of piece that gives every thread as many pieces."""
    rounds = math.ceil(inputs / (most * threads))
    return math.ceil(inputs / (rounds * threads)) if inputs else most


def _pieces(lengths: Ids, limits: Ids, room: Ids, size: int) -> Iterator[Ids]:
    """Inputs of like length, the slowest first. Prompts are padded to the longest, which must leave each its limit."""
    piece: list[int] = []
    for index in np.argsort(lengths, kind="stable")[::-1].tolist():
        is_far_shorter = bool(piece) and lengths[piece[0]] > 2 * lengths[index] + LONG
        if piece and (len(piece) == size or limits[index] > room[piece[0]] or is_far_shorter):
            yield np.array(piece)
            piece = []
        piece.append(index)
    if piece:
        yield np.array(piece)
