"""A causal Transformer of the transformers library as a decoder. On pairs it reads each input as a prompt."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn

from exposure_bias.base.errors import UserError
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.kernels.parts import recomputed
from exposure_bias.modeling.models.decoder import Given, Sizes
from exposure_bias.modeling.models.dropout import OwnRandomNumbers, in_mode, without_dropout
from exposure_bias.modeling.models.layers import in_bfloat16, speed_up
from exposure_bias.modeling.models.settings import ModelSettings

TOKENS_AT_ONCE = {"cpu": 2048, "other": 16384}  # in one part of a batch, if it needs no gradient
# The same with a gradient, as tokens times layers times units. The gradient keeps 60 to 100 bytes for each.
UNITS_AT_ONCE = {"cpu": 7 * 2**20, "other": 2**27}
UNITS_TO_GENERATE = {"cpu": 2**19, "other": 2**22}  # sentences times layers times units: up to 8 bytes for each token

transformers.logging.disable_progress_bar()


class Memory(NamedTuple):
    cache: Any  # the keys and values so far, which `step` and `select` change in place; None before the first step
    sentences: int
    given: Tensor | None = None  # [B, S, ...] the prompts, or what an encoder made of the inputs
    mask: Tensor | None = None  # [B, S] where attention may look


class TransformerDecoder(nn.Module):
    """z is ignored, since a Transformer row is never latent."""

    z_size = 0
    reads_prompts = True

    def __init__(self, body: nn.Module, output: Output, dropout: float, start: int = END, scale: float = 1):
        """`scale` multiplies the states, as some models do before their output layer."""
        super().__init__()
        self.body, self.output, self.dropout, self.start, self.scale = body, output, dropout, start, scale
        self.max_length: int | None = None
        self._random, self._arguments = OwnRandomNumbers(), set(inspect.signature(body.forward).parameters)
        # The library has renamed this argument, in some version after 5.17.
        self._cache_name = next(
            (name for name in ("cache", "cache_params") if name in self._arguments), "past_key_values"
        )
        config: Any = body.config
        self._is_ours = config.model_type == "gpt_neox"
        self._units = config.get_text_config().num_hidden_layers * output.in_features

    @property
    def sentences_at_once(self) -> int:
        return max(8, min(512, UNITS_TO_GENERATE[self._place] // self._units))

    @property
    def drops_out(self) -> bool:
        return self.training and self.dropout > 0

    def seed_dropout(self, seed: int) -> None:
        self._random.seed = seed

    def states(self, batch: Batch, context: Tensor, given: Given) -> Tensor:
        """Padding stands after a sentence's end, where causal attention never looks, so it needs no mask."""
        inputs, columns = batch.padded(batch.shifted(context, self.start)), batch.position
        if given.inputs is not None:
            prompts, lengths = self._prompts(given)
            columns, later = columns + lengths[batch.sentence] - 1, slice(len(batch), None)
            inputs = nn.functional.pad(prompts, (0, len(batch.sizes)))[:, : int(columns.max()) + 1]
            inputs = inputs.index_put((batch.sentence[later], columns[later]), context[batch.previous])
        self._check_length(inputs.shape[1])
        # Without a cache the library looks for packed texts, and waits for the device to do so. In other architectures
        # than ours, a cache may be changed in place, which the gradient cannot bear.
        is_cached = not inputs.is_cpu and self._is_ours
        with self._as_in_training():
            states = self._in_parts(lambda words: self.body(input_ids=words, use_cache=is_cached), inputs)
        return self._scaled(states[batch.sentence, columns])

    def begin(self, given: Given) -> Memory:
        """The first step reads the prompts, which are padded on the left so that all end together."""
        if given.inputs is None:
            return Memory(None, len(given))
        prompts, lengths = self._prompts(given)
        width = int(lengths.max())
        places = torch.arange(width, device=prompts.device) - (width - lengths)[:, None]
        return Memory(None, len(given), prompts.gather(1, places.clamp_min(0)), places >= 0)

    def step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        words, mask = words[:, None], memory.mask
        if memory.cache is None:
            words = torch.full_like(words, self.start) if memory.given is None else memory.given
        elif mask is not None:
            mask = nn.functional.pad(mask, (0, 1), value=True)
        padding = {} if mask is None else {"attention_mask": mask.long()}
        if mask is not None and "position_ids" in self._arguments:
            padding["position_ids"] = (mask.cumsum(1) - 1).clamp_min(0)[:, -words.shape[1] :]
        return self._step(memory._replace(given=None, mask=mask), input_ids=words, **padding)

    def select(self, memory: Memory, rows: Tensor | slice) -> Memory:
        if isinstance(rows, slice):
            if len(range(memory.sentences)[rows]) == memory.sentences:
                return memory
            rows = torch.arange(memory.sentences, device=self.output.weight.device)[rows]
        rows = rows.flatten()
        if memory.cache is not None:
            memory.cache.reorder_cache(rows)
        given, mask = (None if part is None else part[rows] for part in (memory.given, memory.mask))
        return Memory(memory.cache, len(rows), given, mask)

    def drawing(self) -> AbstractContextManager[None]:
        return in_bfloat16(self.body) if self._is_reduced and self.output.weight.is_cpu else nullcontext()

    @property
    def _is_reduced(self) -> bool:
        return self.training and self.output.precision != torch.float32

    def _prompts(self, given: Given) -> tuple[Tensor, Tensor]:
        """[B, S] their ids, and [B] their lengths. An end symbol within a prompt is stored as the number of symbols."""
        words, padding = given.padded_inputs()
        return words % self.output.out_features, (~padding).sum(1) - 1

    def _step(self, memory: Memory, **inputs: Tensor) -> tuple[Tensor, Memory]:
        if memory.cache is not None and self.max_length is not None:
            self._check_length(memory.cache.get_seq_length() + 1)
        with without_dropout(self.body):
            read = self.body(**inputs, use_cache=True, **{self._cache_name: memory.cache})
        return self._scaled(read.last_hidden_state[:, -1]), memory._replace(cache=getattr(read, self._cache_name))

    @contextmanager
    def _as_in_training(self) -> Iterator[None]:
        device, reduced = self.output.weight.device, self._is_reduced
        with self._random.in_use(device, self.drops_out), torch.autocast(device.type, torch.bfloat16, enabled=reduced):
            yield

    def _in_parts(self, network: Callable[..., Any], *tensors: Tensor) -> Tensor:
        """A network's last states, for a few sentences at a time, so that only one part's memory is in use."""

        def states(*part: Tensor) -> Tensor:
            with in_mode(self, training):  # which may have changed by the time of the backward pass
                return network(*part).last_hidden_state

        training, size = self.training, max(1, self._tokens_at_once() // tensors[0].shape[1])
        parts = [partial(states, *part) for part in zip(*(tensor.split(size) for tensor in tensors), strict=True)]
        return torch.cat(recomputed(parts, release_every=1 if tensors[0].is_cpu else None))

    def _tokens_at_once(self) -> int:
        return UNITS_AT_ONCE[self._place] // self._units if torch.is_grad_enabled() else TOKENS_AT_ONCE[self._place]

    @property
    def _place(self) -> str:
        return "cpu" if self.output.weight.is_cpu else "other"

    def _scaled(self, states: Tensor) -> Tensor:
        states = states.to(self.output.weight.dtype)
        return states if self.scale == 1 else states * self.scale

    def _check_length(self, tokens: int) -> None:
        if self.max_length is not None and tokens > self.max_length:
            raise UserError(f"This model reads at most {self.max_length:,} tokens, and was given {tokens:,}.")


def gpt_neox(symbols: int, settings: ModelSettings, **options: Any) -> tuple[Any, Output]:
    """It has layer norm before each block, and rotary positions, which set no limit on a text's length."""
    config: Any = transformers.AutoConfig.for_model(
        "gpt_neox",
        vocab_size=symbols,
        hidden_size=settings.hidden,
        intermediate_size=settings.feed_forward or 4 * settings.hidden,
        num_hidden_layers=settings.depth,
        num_attention_heads=settings.head_count,
        hidden_dropout=settings.dropout,
        attention_dropout=settings.dropout,
        use_parallel_residual=False,
        bos_token_id=END,
        eos_token_id=END,
        **options,
    )
    body, output = transformers.AutoModel.from_config(config), Output(settings.hidden, symbols)
    speed_up(body, settings.hidden)
    if settings.tied:
        output.weight = body.get_input_embeddings().weight
    return body, output


def build(sizes: Sizes, settings: ModelSettings) -> TransformerDecoder:
    return TransformerDecoder(*gpt_neox(sizes.symbols, settings), settings.dropout)
