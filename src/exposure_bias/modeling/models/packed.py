"""A causal Transformer that reads no padding, and reads once what texts share, such as the prompt of several draws.

The layers run on one long row of tokens, and attention keeps the texts apart.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from exposure_bias.data.corpus import Ids
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.packing import Known, Row, common_length, rows_of
from exposure_bias.modeling.kernels.parts import summed
from exposure_bias.modeling.models import llama
from exposure_bias.modeling.models.decoder import Given, LossOfStates
from exposure_bias.modeling.models.dropout import in_mode, without_dropout
from exposure_bias.modeling.models.layers import allow_columns, in_best_layout
from exposure_bias.modeling.models.packed_attention import NAME, after, within
from exposure_bias.modeling.models.packed_cache import Cache, Read, Words
from exposure_bias.modeling.models.transformer import TOKENS_AT_ONCE, Memory, TransformerDecoder

# In these, tokens meet only in attention, and know their places only from `position_ids`. The tests try each.
ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3", "smollm3", "olmo2", "phi3", "granite", "gpt2", "gpt_neox")
SPARED = 64  # tokens, from which a pass of its own over a shared beginning repays its cost
PARTS_HELD = {"cpu": 2, "other": 1}  # of prompts, between a draw and its loss

Blocks = Callable[[nn.Module], Callable[..., Tensor]]  # gives what stands in for one of the library's layers


def _through(
    layer: Any, states: Tensor, *tensors: Tensor, recompute: bool = False, blocks: Blocks | None = None, **options: Any
) -> Any:
    """A layer, or its block. With `recompute` it keeps only its input, and runs again for the gradient."""

    def forward(*tensors: Tensor) -> Any:
        with in_mode(layer, training):  # which may have changed by the time of the backward pass
            return (blocks(layer) if blocks else partial(type(layer).forward, layer))(*tensors, **options)

    training, tensors = layer.training, (in_best_layout(states), *tensors)
    return checkpoint(forward, *tensors, use_reentrant=False) if recompute else forward(*tensors)


def can_be_packed(config: Any) -> bool:
    return config.model_type in ARCHITECTURES and not getattr(config, "sliding_window", None)


class _Part(NamedTuple):
    row: Row
    tokens: Tensor  # which of a batch's it predicts
    places: Tensor  # where in the row their states are


class PackedDecoder(TransformerDecoder):
    _drawing_blocks: Blocks | None = None
    _held: Read | None = None

    def __init__(self, body: Any, *arguments: Any):
        super().__init__(body, *arguments)
        body.set_attn_implementation(NAME)
        for layer in body.modules():
            if isinstance(layer, transformers.GradientCheckpointingLayer):
                layer.forward = partial(_through, layer)
                allow_columns(layer)

    def __getstate__(self) -> dict[str, Any]:
        """A copy gets nothing that was made from these weights."""
        return super().__getstate__() | {"_drawing_blocks": None, "_held": None}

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
        prompts = [tuple(text[: len(text) - len(own) + 1]) for text, own in zip(texts, tokens, strict=True)]
        weights: list[Tensor] = [each for each in (*self.parameters(), *others) if each.requires_grad]
        parts = self._parts(texts, tokens, self._tokens_at_once())
        with self._with_sparse_embedding():
            read = None if self.drops_out else self._held or self._common_beginning(prompts, len(parts))
            if read:  # a prompt's last token is read again, since its state predicts the first word
                known = Known(len(read.states), read.beginnings_of([prompt[:-1] for prompt in prompts]))
                parts = self._parts(texts, tokens, self._tokens_at_once(), known)
            losses = [(partial(self._states_of, part), partial(loss_of, part.tokens)) for part in parts]
            return summed(losses, weights, read.keys_and_values if read else ())

    @contextmanager
    def _with_sparse_embedding(self) -> Iterator[None]:
        """A tied table gets a whole gradient from the output layer, and then needs only a few rows added to that."""
        body: Any = self.body
        embedding = body.get_input_embeddings()
        embedding.sparse = embedding.weight is self.output.weight and embedding.weight.is_cpu
        try:
            yield
        finally:
            embedding.sparse = False

    def _texts(self, batch: Batch, context: Tensor, given: Given) -> tuple[list[list[int]], list[Ids]]:
        """For each sentence: all that the model reads, and which of the batch's tokens it predicts."""
        sentence, words = batch.sentence.cpu().numpy(), context.cpu().numpy()
        tokens: list[Ids] = np.split(sentence.argsort(kind="stable"), np.bincount(sentence).cumsum()[:-1])
        prompts = [(self.start,)] * len(batch) if given.inputs is None else _tuples(*self._prompts(given))
        texts = [[*prompt, *words[own[:-1]].tolist()] for prompt, own in zip(prompts, tokens, strict=True)]
        self._check_length(max(map(len, texts)))
        return texts, tokens

    @contextmanager
    def holding(self, given: Given) -> Iterator[None]:
        """Within this, draws and `loss_in_parts` go on from the prompts as they are read now, with a gradient.

        It holds as many as fit into the memory that is allowed. Any others are read as usual.
        """
        if self._held:
            raise ValueError("`reading_inputs_once` is in use already. Leave its block before you yield a loss.")
        if given.inputs is not None and torch.is_grad_enabled() and not self.drops_out:
            most = PARTS_HELD[self._place] * self._tokens_at_once()
            with self._as_in_training(), self._with_sparse_embedding():
                self._held = next(self._rows_read(_tuples(*self._prompts(given)), most))
        try:
            yield
        finally:
            self._held = None

    def _common_beginning(self, prompts: list[Words], rows: int) -> Read | None:
        """What all prompts begin with, such as a system text, if it repays reading that once for so many rows."""
        length = common_length([prompt[:-1] for prompt in prompts])
        if length * (rows - 1) < SPARED:
            return None
        with self._as_in_training():
            return next(self._rows_read([prompts[0][:length]], length))

    def _rows_read(self, texts: list[Words], most: int, blocks: Blocks | None = None) -> Iterator[Read]:
        self._check_length(max(map(len, texts), default=0))
        for row in rows_of(list(map(list, texts)), most, True, self.output.weight) if texts else ():
            seen: list[Tensor] = []
            states = self._read(row.words[None], row.positions[None], blocks, attend=partial(within, row, seen=seen))
            yield Read({texts[number]: places for number, places in row.places.items()}, seen, states[0])

    def _parts(self, texts: list[list[int]], tokens: list[Ids], most: int, known: Known | None = None) -> list[_Part]:
        """With dropout nothing is shared, so that each sentence has masks of its own."""
        return [
            _Part(
                row,
                self._indices([tokens[number] for number in row.places]),
                self._indices([places[-len(tokens[number]) :] for number, places in row.places.items()]),
            )
            for row in rows_of(texts, most, not self.drops_out, self.output.weight, known)
        ]

    def _states_of(self, part: _Part, beginning: Sequence[Tensor] = (), recompute: bool = False) -> Tensor:
        """`beginning` has the keys and values of the tokens that the row takes as known."""
        row = part.row
        attend = partial(after, iter(beginning), row) if beginning else partial(within, row)
        with self._as_in_training():
            states = self._read(row.words[None], row.positions[None], attend=attend, recompute=recompute)
        return self._scaled(states[0].index_select(0, part.places))

    @contextmanager
    def drawing(self) -> Iterator[None]:
        self._drawing_blocks = self._blocks(self._is_reduced)
        try:
            with nullcontext() if self._drawing_blocks else super().drawing():
                yield
        finally:
            self._drawing_blocks = None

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
        texts = [tuple(line[-length:]) for line, length in zip(words.tolist(), mask.sum(1).tolist(), strict=True)]
        past = Cache(words.shape[1], self._drawing_blocks or self._blocks())
        held = [self._held] if self._held and not self._held.places.keys().isdisjoint(texts) else []
        others = [text for text in texts if not (held and text in held[0].places)]
        states = past.fill(texts, chain(held, self._rows_read(others, self._tokens_at_once(), past.blocks)))
        return states, Memory(past, len(texts), None, mask)

    def _later_step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        assert memory.mask is not None
        self._check_length(memory.cache.length + 1)
        mask = nn.functional.pad(memory.mask, (0, 1), value=True)
        attend = memory.cache.one_more(mask)
        with torch.inference_mode():  # which makes each small operation cheaper than `no_grad` does
            states = self._read(words[:, None], memory.mask.sum(1, keepdim=True), memory.cache.blocks, attend=attend)
        return states[:, 0], memory._replace(mask=mask)

    def _blocks(self, in_bfloat16: bool = False) -> Blocks | None:
        """Made once, for many calls without a gradient."""
        return cache(partial(llama.Block, in_bfloat16=in_bfloat16)) if self._prepare_blocks() else None

    def _prepare_blocks(self) -> bool:
        """It says whether the model takes any."""
        if not llama.is_relative(self.body.config):
            return False
        llama.lay_out(self.body, self.parameters())
        return self._agrees_with_blocks

    @cached_property
    def _agrees_with_blocks(self) -> bool:
        return llama.agrees(self.body)

    def _read(self, words: Tensor, positions: Tensor, blocks: Blocks | None = None, **options: Any) -> Tensor:
        """Given a mask of four dimensions, the library builds none. This one is empty, so that any use of it fails."""
        unused = self.output.weight.new_empty(len(words), 1, 0, 0)
        # A block is made just before its layer runs, so that autograd adds its weights' gradients as it goes.
        options["blocks"] = blocks or (llama.Block if self._prepare_blocks() else None)
        read = self.body(input_ids=words, position_ids=positions, attention_mask=unused, use_cache=False, **options)
        return read.last_hidden_state

    def _indices(self, parts: list[Any]) -> Tensor:
        return torch.from_numpy(np.concatenate(parts)).to(self.output.weight.device, non_blocking=True)


def _tuples(words: Tensor, lengths: Tensor) -> list[Words]:
    return [tuple(line[:length]) for line, length in zip(words.tolist(), lengths.tolist(), strict=True)]
