"""A trained model's best outputs for many inputs."""

import sys
from collections.abc import Sequence

import numpy as np

from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.kernels.batches import Batch
from exposure_bias.kernels.threads import side_by_side
from exposure_bias.models.decoder import Given
from exposure_bias.models.dropout import without_dropout
from exposure_bias.models.trained import Trained
from exposure_bias.search.beam import Hypothesis, search
from exposure_bias.search.constraints import Permutation

HYPOTHESES = 512  # decoded at once


def best_outputs(
    trained: Trained, inputs: Sentences, width: int, length_penalties: Sequence[float]
) -> list[list[list[int]]]:
    """For each penalty, the outputs in the order of the inputs. Word ordering is decoded under its constraint."""
    model, by_length = trained.model, np.argsort(inputs.lengths, kind="stable")
    size = max(1, min(HYPOTHESES, 4 * model.decoder.sentences_at_once) // width)
    pieces = [by_length[start : start + size] for start in reversed(range(0, len(inputs), size))]  # the slowest first

    def searched(indices: Ids) -> list[list[list[Hypothesis]]]:
        batch = Batch.of(inputs, indices, model.device)
        given = Given(model.decoder.output.weight.new_zeros(len(batch), 0), batch)
        limits = (2 * batch.lengths + trained.text["slack"]).clamp_max(trained.text.get("longest_output", sys.maxsize))
        constraint = Permutation(given) if trained.task == "ordering" else None
        return search(model.decoder, given, width, limits, length_penalties, raw=trained.raw, constraint=constraint)

    is_small = model.device.type == "cpu" and not trained.is_pretrained  # others fill the threads, or the memory
    with without_dropout(model):
        found = side_by_side(searched, pieces) if is_small else list(map(searched, pieces))
    outputs: list[list[list[int]]] = [[[] for _ in by_length] for _ in length_penalties]
    for indices, rankings in zip(pieces, found, strict=True):
        for best, ranking in zip(outputs, rankings, strict=True):
            for index, hypotheses in zip(indices, ranking, strict=True):
                best[index] = hypotheses[0].words if hypotheses else []
    return outputs
