"""A trained model's best outputs for many inputs."""

import sys

import numpy as np

from exposure_bias.data.corpus import Sentences
from exposure_bias.kernels.batches import Batch
from exposure_bias.models.decoder import Given
from exposure_bias.models.trained import Trained
from exposure_bias.search.beam import search
from exposure_bias.search.constraints import Permutation

HYPOTHESES = 512  # decoded at once


def best_outputs(trained: Trained, inputs: Sentences, width: int, length_penalty: float) -> list[list[int]]:
    """In the order of the inputs. Word ordering is always decoded under its constraint."""
    outputs: list[list[int]] = [[] for _ in range(len(inputs))]
    by_length, size, model = (
        np.argsort(inputs.lengths, kind="stable"),
        max(1, min(HYPOTHESES, 4 * trained.model.decoder.sentences_at_once) // width),
        trained.model,
    )
    for start in range(0, len(inputs), size):
        indices = by_length[start : start + size]
        batch = Batch.of(inputs, indices, model.device)
        given = Given(model.decoder.output.weight.new_zeros(len(batch), 0), batch)
        found = search(
            model.decoder,
            given,
            width,
            (2 * batch.lengths + trained.text["slack"]).clamp_max(trained.text.get("longest_output", sys.maxsize)),
            raw=trained.raw,
            length_penalty=length_penalty,
            constraint=Permutation(given) if trained.task == "ordering" else None,
        )
        for index, hypotheses in zip(indices, found, strict=True):
            outputs[index] = hypotheses[0].words if hypotheses else []
    return outputs
