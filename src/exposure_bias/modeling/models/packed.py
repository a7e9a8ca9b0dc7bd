"""A causal Transformer that reads no padding, and reads once what texts share, such as the prompt of several draws.

The library's layers run as they are, on one long row of tokens. Only attention is ours, and it keeps the texts apart.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from exposure_bias.data.corpus import Ids
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.packing import Row, common_length, rows_of
from exposure_bias.modeling.kernels.parts import summed
from exposure_bias.modeling.models.decoder import Given, LossOfStates
from exposure_bias.modeling.models.dropout import in_mode, without_dropout
from exposure_bias.modeling.models.layers import allow_columns, in_best_layout
from exposure_bias.modeling.models.packed_attention import NAME, Attention, after, within
from exposure_bias.modeling.models.transformer import TOKENS_AT_ONCE, Memory, TransformerDecoder

# In these, tokens meet only in attention, and know their places only from `position_ids`. The tests try each.
ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3", "smollm3", "olmo2", "phi3", "granite", "gpt2", "gpt_neox")
SPARED = 64  # tokens, from which a pass of its own over a shared beginning repays its cost
ROOM = 32  # tokens, by which a cache grows


def _through(layer: Any, states: Tensor, *tensors: Tensor, recompute: bool = False, **options: Any) -> Any:
    """A layer's `forward`. With `recompute` it keeps only its input, and runs again for the gradient."""

    def forward(*tensors: Tensor) -> Any:
        with in_mode(layer, training):  # which may have changed by the time of the backward pass
            return type(layer).forward(layer, *tensors, **options)

    training, tensors = layer.training, (in_best_layout(states), *tensors)
    return checkpoint(forward, *tensors, use_reentrant=False) if recompute else forward(*tensors)


def can_be_packed(config: Any) -> bool:
    return config.model_type in ARCHITECTURES and not getattr(config, "sliding_window", None)


@dataclass
class _Cache:
    """Each layer's keys and then its values, [B, heads, T, size] each, with room for more."""

    length: int
    tables: list[Tensor] = field(default_factory=list)

    def reorder_cache(self, rows: Tensor) -> None:
        for number, table in enumerate(self.tables):
            self.tables[number] = table.index_select(0, rows)

    def lengthen(self) -> Iterator[Tensor]:
        """By one token, which the caller writes into the last place of each table."""
        self.length += 1
        for number, table in enumerate(self.tables):
            if table.shape[2] < self.length:
                self.tables[number] = nn.functional.pad(table, (0, 0, 0, ROOM))
        return (table[:, :, : self.length] for table in self.tables)


class _Part(NamedTuple):
    row: Row
    tokens: Tensor  # which of a batch's it predicts
    places: Tensor  # where in the row their states are


class PackedDecoder(TransformerDecoder):
    def __init__(self, body: Any, *arguments: Any):
        super().__init__(body, *arguments)
        body.set_attn_implementation(NAME)
        for layer in body.modules():
            if isinstance(layer, transformers.GradientCheckpointingLayer):
                layer.forward = partial(_through, layer)
                allow_columns(layer)

    def states(self, batch: Batch, context: Tensor, given: Given) -> Tensor:
        parts = self._parts(*self._texts(batch, context, given), TOKENS_AT_ONCE[self._place])
        recompute = torch.is_grad_enabled() and sum(len(part.row.words) for part in parts) > self._tokens_at_once()
        states = torch.cat([self._states_of(part, recompute=recompute) for part in parts])
        return states.index_select(0, torch.cat([part.tokens for part in parts]).argsort())

    def loss_in_parts(
        self, batch: Batch, context: Tensor, given: Given, loss_of: LossOfStates, others: Iterable[Tensor] = ()
    ) -> Tensor:
        """For a loss that is a sum over tokens. It needs the memory of one short row, and computes nothing twice.

        The gradient reaches this model's weights and the `others`.
        """
        texts, tokens = self._texts(batch, context, given)
        beginning = self._beginning(texts, tokens)
        parts = [
            (partial(self._states_of, part), partial(loss_of, part.tokens))
            for part in self._parts(texts, tokens, self._tokens_at_once(), len(beginning))
        ]
        weights: list[Tensor] = [each for each in (*self.parameters(), *others) if each.requires_grad]
        # A tied table gets a whole gradient from the output layer, and then needs only a few rows added to that.
        body: Any = self.body
        embedding = body.get_input_embeddings()
        embedding.sparse = embedding.weight is self.output.weight and embedding.weight.is_cpu
        try:
            return summed(parts, weights, self._keys_and_values(beginning))
        finally:
            embedding.sparse = False

    def _texts(self, batch: Batch, context: Tensor, given: Given) -> tuple[list[list[int]], list[Ids]]:
        """For each sentence: all that the model reads, and which of the batch's tokens it predicts."""
        sentence, words = batch.sentence.cpu().numpy(), context.cpu().numpy()
        tokens: list[Ids] = np.split(sentence.argsort(kind="stable"), np.bincount(sentence).cumsum()[:-1])
        prompts = [[self.start]] * len(batch) if given.inputs is None else _lists(*self._prompts(given))
        texts = [prompt + words[own[:-1]].tolist() for prompt, own in zip(prompts, tokens, strict=True)]
        self._check_length(max(map(len, texts)))
        return texts, tokens

    def _beginning(self, texts: list[list[int]], tokens: list[Ids]) -> list[int]:
        """What all prompts begin with, such as a system text, if it repays reading that once for all rows."""
        length = min(common_length(texts), *(len(text) - len(own) for text, own in zip(texts, tokens, strict=True)))
        rows = min(len(texts), sum(len(text) - length for text in texts) // self._tokens_at_once())
        return texts[0][:length] if length * (rows - 1) >= SPARED and not self.drops_out else []

    def _keys_and_values(self, text: list[int]) -> list[Tensor]:
        """Those of each layer in turn, [1, heads, T, size] each."""
        seen: list[Tensor] = []
        for row in rows_of([text], len(text), True, self.output.weight) if text else ():
            with self._as_in_training():
                self._read(row.words[None], row.positions[None], attend=partial(within, row, seen=seen))
        return [each[:, :, : len(text)] for each in seen]

    def _parts(self, texts: list[list[int]], tokens: list[Ids], most: int, known: int = 0) -> list[_Part]:
        """With dropout nothing is shared, so that each sentence has masks of its own."""
        return [
            _Part(
                row,
                self._indices([tokens[number] for number in row.places]),
                self._indices([places[-len(tokens[number]) :] - known for number, places in row.places.items()]),
            )
            for row in rows_of(texts, most, not self.drops_out, self.output.weight, known)
        ]

    def _states_of(self, part: _Part, beginning: Sequence[Tensor] = (), recompute: bool = False) -> Tensor:
        """`beginning` has the keys and values of the row's first tokens, which are then not read again."""
        row, known = part.row, beginning[0].shape[2] if beginning else 0
        attend = partial(after, iter(beginning), row) if beginning else partial(within, row)
        with self._as_in_training():
            states = self._read(
                row.words[None, known:], row.positions[None, known:], attend=attend, recompute=recompute
            )
        return self._scaled(states[0].index_select(0, part.places))

    def step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        with without_dropout(self.body) if self.dropout else nullcontext():  # which visits every layer
            states, memory = self._first_step(memory) if memory.cache is None else self._later_step(words, memory)
        return self._scaled(states), memory

    def _first_step(self, memory: Memory) -> tuple[Tensor, Memory]:
        """It reads the prompts in rows, and gives each sentence its own keys and values, padded on the left."""
        words, mask = memory.given, memory.mask
        if words is None or mask is None:
            words = torch.full((memory.sentences, 1), self.start, device=self.output.weight.device)
            mask = torch.ones_like(words, dtype=torch.bool)
        texts = [line[-length:] for line, length in zip(words.tolist(), mask.sum(1).tolist(), strict=True)]
        cache = _Cache(words.shape[1])
        states = self.output.weight.new_empty(len(texts), self.output.in_features)
        for row in rows_of(texts, self._tokens_at_once(), True, self.output.weight):
            seen: list[Tensor] = []
            read = self._read(row.words[None], row.positions[None], attend=partial(within, row, seen=seen))[0]
            sentences = self._indices([np.array(list(row.places))])
            places = self._indices([np.pad(each, (cache.length - len(each), 0)) for each in row.places.values()])
            places = places.view(len(sentences), cache.length)
            states[sentences] = read[places[:, -1]]
            cache.tables = cache.tables or [
                each.new_zeros(len(texts), each.shape[1], cache.length + ROOM, each.shape[3]) for each in seen
            ]
            for table, each in zip(cache.tables, seen, strict=True):
                table[sentences, :, : cache.length] = each[0][:, places].transpose(0, 1)
        return states, Memory(cache, len(texts), None, mask)

    def _later_step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        assert memory.mask is not None
        self._check_length(memory.cache.length + 1)
        mask, tables = nn.functional.pad(memory.mask, (0, 1), value=True), memory.cache.lengthen()
        barred = torch.where(mask[:, None, None], 0, -torch.inf).to(self.output.weight.dtype)

        def attend(attention: Attention, queries: Tensor, key: Tensor, value: Tensor) -> Tensor:
            keys, values = next(tables), next(tables)
            keys[:, :, -1:], values[:, :, -1:] = key, value
            return attention(queries, keys, values, barred)

        states = self._read(words[:, None], memory.mask.sum(1, keepdim=True), attend=attend)
        return states[:, 0], memory._replace(mask=mask)

    def _read(self, words: Tensor, positions: Tensor, **options: Any) -> Tensor:
        """Given a mask of four dimensions, the library builds none. This one is empty, so that any use of it fails."""
        unused = self.output.weight.new_empty(len(words), 1, 0, 0)
        read = self.body(input_ids=words, position_ids=positions, attention_mask=unused, use_cache=False, **options)
        return read.last_hidden_state

    def _indices(self, parts: list[Any]) -> Tensor:
        return torch.from_numpy(np.concatenate(parts)).to(self.output.weight.device, non_blocking=True)


def _lists(words: Tensor, lengths: Tensor) -> list[list[int]]:
    return [line[:length] for line, length in zip(words.tolist(), lengths.tolist(), strict=True)]
