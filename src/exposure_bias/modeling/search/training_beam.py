"""A beam search in training: it keeps pace with the gold sentences, and what it finds can be scored with a gradient."""

from collections.abc import Iterator

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.models.decoder import Decoder, Given, shares_dropout
from exposure_bias.modeling.models.dropout import learning_without_dropout
from exposure_bias.modeling.models.operations import Operations
from exposure_bias.modeling.search.beam import Beam
from exposure_bias.modeling.search.constraints import Permutation


class Search(Beam):
    """It ranks by raw logits. A decoder that cannot use the same dropout masks twice uses none."""

    def __init__(self, decoder: Decoder, batch: Batch, given: Given, constrained: bool, operations: Operations):
        self._operations = operations
        operations.add_pass(decoder, given, 0)
        self._batch, self._given, by_length = batch, given, given.select(batch.order)
        if shares_dropout(decoder):
            self._start = decoder.begin_training(batch, given)
        else:
            with torch.no_grad():
                self._start = decoder.begin(by_length)
        constraint = Permutation(by_length) if constrained else None
        super().__init__(decoder, self._start, torch.full_like(batch.order, END), True, constraint)

    def positions(self) -> Iterator[tuple[Tensor, Tensor]]:
        """For the n sentences that reach each position: their gold words [n, 1], and the scores of `expand`.

        The sentences are in the order of a step's tokens. Call `advance` before asking for the next position.
        """
        for gold in self._batch.words[:, None].split(self._batch.sizes):
            self.keep(slice(len(gold)))
            scores = self.expand()
            self._operations.add_states(self.decoder, hypotheses := scores.shape[:2].numel())
            self._operations.add_logits(self.decoder, hypotheses)
            yield gold, scores

    def rescored(self, words: Tensor, marked: Tensor) -> Tensor:
        """[N, 2] the logits of the gold word and of `words` [N], with a gradient. Only the `marked` lines [N] count.

        `words` is a path beside each gold sentence, which starts from the gold prefix again after every marked token.
        """
        batch, decoder, paths = self._batch, self.decoder, torch.stack([self._batch.words, words], 1)
        self._operations.add_pass(decoder, self._given, paths.numel(), gradient=True, logits=False)
        if shares_dropout(decoder):
            return decoder.output.at(decoder.follow(batch, self._start, paths, marked), paths)

        # Each marked token ends a prefix, which is scored as a sentence of its own.
        gold, other = batch.padded(paths).movedim(2, 0).tolist()
        tokens = marked.nonzero()[:, 0]
        sentences, starts, prefixes = batch.sentence[tokens], [0] * len(batch), []
        for sentence, position in zip(sentences.tolist(), batch.position[tokens].tolist(), strict=True):
            prefixes.append(gold[sentence][: starts[sentence]] + other[sentence][starts[sentence] : position + 1])
            starts[sentence] = position + 1
        with learning_without_dropout(decoder):
            states = beside = decoder.states(batch, batch.words, self._given)
            if prefixes:
                rivals = Batch.of_lists(prefixes, words.device)
                ends = decoder.states(rivals, rivals.words, self._given.select(sentences)).index_select(0, rivals.last)
                beside = states.index_copy(0, tokens, ends)
        return decoder.output.at(torch.stack([states, beside], 1), paths)
