"""A trained model's best outputs for many inputs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.kernels.batches import Batch
from exposure_bias.kernels.threads import side_by_side
from exposure_bias.models.decoder import Given, room_after
from exposure_bias.models.dropout import without_dropout
from exposure_bias.models.trained import Trained
from exposure_bias.search.beam import Hypothesis, search
from exposure_bias.search.constraints import Permutation

HYPOTHESES = 512  # decoded at once


class Decoded(NamedTuple):
    outputs: list[list[int]]  # in the order of the inputs
    cut_off: int  # how many of them were made to end by their limit


def best_outputs(
    trained: Trained, inputs: Sentences, limits: Ids, width: int, length_penalties: Sequence[float]
) -> list[Decoded]:
    """For each penalty. `limits` are the most tokens for each input. Word ordering goes by its constraint instead."""
    model, is_ordering = trained.model, trained.task == "ordering"
    room = np.array([room_after(model.decoder, length) for length in inputs.lengths.tolist()], dtype=np.int64)
    limits = inputs.lengths if is_ordering else np.minimum(limits, room)
    size = max(1, min(HYPOTHESES, 4 * model.decoder.sentences_at_once) // width)
    pieces = list(_pieces(inputs.lengths, limits, room, size))

    def searched(indices: Ids) -> list[list[list[Hypothesis]]]:
        batch = Batch.of(inputs, indices, model.device)
        given = Given(model.decoder.output.weight.new_zeros(len(batch), 0), batch)
        most, constraint = torch.from_numpy(limits[indices]), Permutation(given) if is_ordering else None
        return search(
            model.decoder, given, width, most.to(model.device), length_penalties, raw=trained.raw, constraint=constraint
        )

    is_small = model.device.type == "cpu" and not trained.is_pretrained  # others fill the threads, or the memory
    with without_dropout(model):
        found = side_by_side(searched, pieces) if is_small else list(map(searched, pieces))
    outputs: list[list[list[int]]] = [[[] for _ in limits] for _ in length_penalties]
    for indices, rankings in zip(pieces, found, strict=True):
        for best, ranking in zip(outputs, rankings, strict=True):
            for index, hypotheses in zip(indices, ranking, strict=True):
                best[index] = hypotheses[0].words if hypotheses else []
    return [Decoded(best, int((limits <= list(map(len, best))).sum())) for best in outputs]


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
