"""A causal Transformer of the transformers library as a decoder: from scratch, or pretrained."""

import inspect
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn

from exposure_bias.data.subwords import Symbols
from exposure_bias.data.vocabulary import END
from exposure_bias.errors import UserError
from exposure_bias.kernels.batches import Batch
from exposure_bias.kernels.output import Output
from exposure_bias.models.decoder import Given
from exposure_bias.models.dropout import OwnRandomNumbers, without_dropout
from exposure_bias.models.settings import ModelSettings

TOKENS_AT_ONCE = 2048  # with padding, when no gradient is needed

transformers.logging.disable_progress_bar()


class Memory(NamedTuple):
    cache: Any  # the keys and values so far, which `step` and `select` change in place; None before the first step
    sentences: int


class TransformerDecoder(nn.Module):
    """z is ignored, since a Transformer row is never latent."""

    z_size = 0

    def __init__(self, body: nn.Module, output: Output, dropout: float, start: int = END):
        super().__init__()
        self.body, self.output, self.dropout, self.start = body, output, dropout, start
        self.max_length: int | None = None
        self._random = OwnRandomNumbers()
        # The library has renamed this argument, in some version after 5.17.
        self._cache_name = "cache" if "cache" in inspect.signature(body.forward).parameters else "past_key_values"
        config: Any = body.config
        self.sentences_at_once = max(8, min(512, 2**18 // (config.num_hidden_layers * config.hidden_size)))

    @property
    def drops_out(self) -> bool:
        return self.training and self.dropout > 0

    def seed_dropout(self, seed: int) -> None:
        self._random.seed = seed

    def states(self, batch: Batch, context: Tensor, given: Given) -> Tensor:
        """Padding stands after a sentence's end, where causal attention never looks, so it needs no mask."""
        self._check_length(len(batch.sizes))
        inputs = batch.padded(batch.shifted(context, self.start))
        size = len(batch) if torch.is_grad_enabled() else max(1, TOKENS_AT_ONCE // len(batch.sizes))
        reduced = self.training and self.output.precision != torch.float32
        with (
            self._random.in_use(inputs.device, self.drops_out),
            torch.autocast(inputs.device.type, torch.bfloat16, enabled=reduced),
        ):
            parts = [self.body(input_ids=part, use_cache=False).last_hidden_state for part in inputs.split(size)]
        return self._scaled(torch.cat(parts)[batch.sentence, batch.position].to(self.output.weight.dtype))

    def begin(self, given: Given) -> Memory:
        return Memory(None, len(given))

    def step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        if memory.cache is None:
            words = torch.full_like(words, self.start)
        else:
            self._check_length(memory.cache.get_seq_length() + 1)
        with without_dropout(self.body):
            read = self.body(input_ids=words[:, None], use_cache=True, **{self._cache_name: memory.cache})
        return self._scaled(read.last_hidden_state[:, 0]), Memory(getattr(read, self._cache_name), len(words))

    def select(self, memory: Memory, rows: Tensor | slice) -> Memory:
        if isinstance(rows, slice):
            if len(range(memory.sentences)[rows]) == memory.sentences:
                return memory
            rows = torch.arange(memory.sentences, device=self.output.weight.device)[rows]
        if memory.cache is not None:
            memory.cache.reorder_cache(rows.flatten())
        return Memory(memory.cache, rows.numel())

    def _scaled(self, states: Tensor) -> Tensor:
        return states

    def _check_length(self, tokens: int) -> None:
        if self.max_length is not None and tokens > self.max_length:
            raise UserError(f"This model reads at most {self.max_length:,} tokens, and was given {tokens:,}.")


def from_scratch(symbols: int, settings: ModelSettings) -> TransformerDecoder:
    """GPT-NeoX: layer norm before each block, and rotary positions, which set no limit on a text's length."""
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
    )
    body, output = transformers.AutoModel.from_config(config), Output(settings.hidden, symbols)
    if settings.tied:
        output.weight = body.get_input_embeddings().weight
    return TransformerDecoder(body, output, settings.dropout)


class PretrainedDecoder(TransformerDecoder):
    """The rows of its embeddings and output layer are in the order of our ids while it is in memory."""

    def __init__(self, folder: Path, dropout: float):
        config = transformers.AutoConfig.from_pretrained(folder)
        for name, value in config.to_dict().items():
            if isinstance(value, float) and name.endswith(("dropout", "pdrop", "dropout_prob", "dropout_rate")):
                setattr(config, name, dropout)
        whole = transformers.AutoModelForCausalLM.from_pretrained(folder, config=config, dtype=torch.float32)
        symbols, head = Symbols.load(folder), whole.get_output_embeddings()
        order = symbols.order()
        super().__init__(whole.base_model, Output.sharing(head), dropout, order.index(symbols.start))
        self.max_length = getattr(config, "max_position_embeddings", None)
        self._scale = logit_scale(whole)
        self._whole: list[Any] = [whole]  # in a list, so that its weights are not registered a second time
        self._swapped = [(ours, theirs) for ours, theirs in enumerate(order) if ours != theirs]
        self._reorder(to_ours=True)
        self.train()

    def _scaled(self, states: Tensor) -> Tensor:
        return states if self._scale == 1 else states * self._scale

    def embeddings(self) -> Tensor:
        return self._whole[0].get_input_embeddings().weight

    def export(self, folder: Path) -> None:
        """Write what `from_pretrained` opens."""
        self._reorder(to_ours=False)
        self._whole[0].save_pretrained(folder, max_shard_size="1000GB")
        self._reorder(to_ours=True)

    @torch.no_grad()
    def _reorder(self, to_ours: bool) -> None:
        ours, theirs = ([pair[side] for pair in self._swapped] for side in (0, 1))
        target, source = (ours, theirs) if to_ours else (theirs, ours)
        for table in {self.embeddings(), self.output.weight, self.output.bias}:
            table[target] = table[source]


@torch.no_grad()
def logit_scale(whole: Any) -> float:
    """Some models multiply their logits by a constant. Any other step after the output layer is refused."""
    words = torch.arange(2, 6)[None]
    logits = whole.eval()(input_ids=words).logits
    states, head = whole.base_model(input_ids=words).last_hidden_state, whole.get_output_embeddings()
    if states.shape[-1] == head.in_features:
        plain = head(states)
        scale = 1.0 if plain.equal(logits) else float((logits * plain).sum() / plain.square().sum())
        if torch.allclose(head(states * scale), logits, rtol=1e-4, atol=1e-4):
            return scale
    raise UserError(
        f"`model.pretrained`: the logits of {type(whole).__name__} are not a linear function of its last hidden "
        "state, as the exact samplers and the fast loss need. Choose another model."
    )
