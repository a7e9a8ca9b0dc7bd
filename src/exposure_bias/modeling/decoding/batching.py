"""A trained model's outputs for many inputs, in batches of like length."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch

from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.modeling.decoding.base import Prompts, Strategy, Texts
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.runtime import side_by_side
from exposure_bias.modeling.models.decoder import Given, room_after
from exposure_bias.modeling.models.dropout import without_dropout
from exposure_bias.modeling.models.trained import Trained

HYPOTHESES = 512  # decoded at once


class Decoded(NamedTuple):
    outputs: Texts  # in the order of the inputs
    cut_off: int  # how many of them were made to end by their limit


def decode(trained: Trained, inputs: Sentences, limits: Ids, strategies: Sequence[Strategy]) -> list[Decoded]:
    """For each strategy. `limits` are the most tokens for each input. Word ordering goes by its constraint instead."""
    alike = (list(group) for _, group in groupby(strategies, lambda strategy: (type(strategy), strategy.width)))
    with without_dropout(trained.model):
        return [decoded for group in alike for decoded in _decode(trained, inputs, limits, group)]


def _decode(trained: Trained, inputs: Sentences, limits: Ids, alike: list[Strategy]) -> Iterator[Decoded]:
    model, permutes = trained.model, trained.task == "ordering"
    room = np.array([room_after(model.decoder, length) for length in inputs.lengths.tolist()], dtype=np.int64)
    limits = inputs.lengths if permutes else np.minimum(limits, room)
    size = max(1, min(HYPOTHESES, 4 * model.decoder.sentences_at_once) // alike[0].width)
    pieces = list(_pieces(inputs.lengths, limits, room, size))

    def written(indices: Ids) -> list[Texts]:
        given = Given(model.decoder.output.weight.new_zeros(len(indices), 0), Batch.of(inputs, indices, model.device))
        most = torch.from_numpy(limits[indices]).to(model.device)
        return alike[0].outputs_of_each(alike, Prompts(model.decoder, given, most, raw=trained.raw, permutes=permutes))

    is_small = model.device.type == "cpu" and not trained.is_pretrained  # others fill the threads, or the memory
    found = side_by_side(written, pieces) if is_small else list(map(written, pieces))
    for number in range(len(alike)):
        by_index = {
            at: ids
            for piece, texts in zip(pieces, found, strict=True)
            for at, ids in zip(piece, texts[number], strict=True)
        }
        outputs = [by_index[index] for index in range(len(limits))]
        yield Decoded(outputs, int((limits <= list(map(len, outputs))).sum()))


def _pieces(lengths: Ids, limits: Ids, room: Ids, size: int) -> Iterator[Ids]:
    """Inputs of like length, the slowest first. Prompts are padded to the longest, which must leave each its limit."""
    piece: list[int] = []
    for index in np.argsort(lengths, kind="stable")[::-1].tolist():
        if piece and (len(piece) == size or limits[index] > room[piece[0]]):
            yield np.array(piece)
            piece = []
        piece.append(index)
    if piece:
        yield np.array(piece)
