"""A pretrained model of the transformers library as a decoder: a causal one, or an encoder-decoder."""

import copy
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from exposure_bias.base.errors import UserError
from exposure_bias.data.subwords import Symbols
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.models.decoder import Given, Sizes, TokenRules
from exposure_bias.modeling.models.dropout import without_dropout
from exposure_bias.modeling.models.layers import speed_up
from exposure_bias.modeling.models.packed import PackedDecoder, can_be_packed
from exposure_bias.modeling.models.settings import LoRA, ModelSettings
from exposure_bias.modeling.models.transformer import Memory, TransformerDecoder

_DROPOUT_NAMES = ("dropout", "pdrop", "dropout_prob", "dropout_rate")
_OTHER_NOISE = ("layerdrop", "drop_path_rate", "jitter_noise")  # which no setting asks for


def opened(source: str | Path, dropout: float | None = None, **options: Any) -> Any:
    """In float32. `dropout` replaces every such rate in its configuration, and turns its other noise off."""
    config: Any = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False, **options)
    for part in {id(part): part for part in (config, config.get_text_config())}.values() if dropout is not None else ():
        for name, value in part.to_dict().items():
            if type(value) in (int, float) and name.endswith(_DROPOUT_NAMES + _OTHER_NOISE):
                setattr(part, name, 0.0 if name.endswith(_OTHER_NOISE) else float(dropout or 0))
    kind: Any = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    return kind.from_pretrained(source, config=config, dtype=torch.float32, trust_remote_code=False, **options)


def decoder_of(whole: Any, symbols: Symbols, dropout: float = 0, lora: LoRA | None = None) -> "PretrainedDecoder":
    causal = PretrainedPackedDecoder if can_be_packed(whole.config) else PretrainedDecoder
    kind = PretrainedEncoderDecoder if whole.config.is_encoder_decoder else causal
    return kind(whole, symbols, dropout, lora)


class PretrainedDecoder(TransformerDecoder):
    """The rows of its embeddings and output layer are in the order of our ids while it is in memory.

    All else in the model sees its own ids, since it may go by them, as M2M100's positions go by that of padding.
    """

    _their_ids: Tensor
    _our_ids: Tensor

    def __init__(self, whole: Any, symbols: Symbols, dropout: float, lora: LoRA | None):
        order, scale, body = symbols.order(), _logit_scale(whole), _body_of(whole)
        if dropout and _logits(whole.train()).equal(_logits(whole)):
            raise UserError(f"`model.dropout`: {type(whole).__name__} has no dropout that could be set. Leave it at 0.")
        super().__init__(body, _output_of(whole), dropout, order.index(symbols.start), scale)
        self.max_length = getattr(whole.config.get_text_config(), "max_position_embeddings", None)
        self._whole: list[Any] = [whole]  # in lists, so that their weights are not registered a second time
        self._adapted: list[Any] = [_with_lora(whole, lora)] if lora else []
        speed_up(whole, self.output.in_features, has_lora=bool(lora))
        self._swapped = {ours: theirs for ours, theirs in enumerate(order) if ours != theirs}
        self._reorder(to_ours=True)
        self._translate_ids(order)
        self.rules = _rules_of(whole, order)
        self.train()

    def embeddings(self) -> Tensor:
        return self._whole[0].get_input_embeddings().weight

    def export(self, folder: Path, base: dict[str, Any] | None = None) -> None:
        """Write what `from_pretrained` opens. With LoRA that is the adapter, which names the `base` that it is for."""
        if self._adapted and base:
            config = self._adapted[0].peft_config["default"]
            config.base_model_name_or_path, config.revision = base["name"], base["revision"]
            self._adapted[0].save_pretrained(folder, save_embedding_layers=False)
            (folder / "README.md").unlink(missing_ok=True)
        else:
            self._reorder(to_ours=False)
            whole = self._adapted.pop().merge_and_unload() if self._adapted else self._whole[0]
            if hasattr(whole, "final_logits_bias"):  # of which ours is a copy
                whole.final_logits_bias = self.output.bias.detach()[None].clone()
            whole.save_pretrained(folder, max_shard_size="1000GB")
            self._reorder(to_ours=True)

    @torch.no_grad()
    def with_new_adapter(self) -> "PretrainedDecoder":
        """A copy whose adapter changes nothing yet. It shares the frozen weights, which are nearly all."""
        twin = copy.deepcopy(self, {id(weight): weight for weight in self.parameters() if not weight.requires_grad})
        for weight in twin.parameters():
            if weight.requires_grad:
                weight.zero_()
        return twin

    def load_adapter(self, folder: Path) -> None:
        import peft

        peft.set_peft_model_state_dict(self._adapted[0], peft.load_peft_weights(str(folder), device="cpu"))

    @property
    def _stacks(self) -> list[Any]:
        """The parts of the model that are given ids."""
        whole = self._whole[0]
        return [self.body, whole.get_encoder()] if whole.config.is_encoder_decoder else [self.body]

    @property
    def _embeddings(self) -> set[Any]:
        return {part.get_input_embeddings() for part in (self._whole[0], *self._stacks)}

    @torch.no_grad()
    def _reorder(self, to_ours: bool) -> None:
        moves = self._swapped if to_ours else {theirs: ours for ours, theirs in self._swapped.items()}  # to, from
        for table in {*(embedding.weight for embedding in self._embeddings), self.output.weight, self.output.bias}:
            table[list(moves)] = table[list(moves.values())]
        places = {source: target for target, source in moves.items()}
        for embedding in self._embeddings:  # the row that is never trained moves too
            embedding.padding_idx = places.get(embedding.padding_idx, embedding.padding_idx)

    def _translate_ids(self, order: list[int]) -> None:
        self.register_buffer("_their_ids", torch.tensor(order), persistent=False)
        self.register_buffer("_our_ids", self._their_ids.argsort(), persistent=False)
        for stack in self._stacks:
            stack.register_forward_pre_hook(self._to_theirs, with_kwargs=True)
        for embedding in self._embeddings:
            embedding.register_forward_pre_hook(self._to_ours)

    def _to_theirs(self, stack: nn.Module, arguments: Any, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        return arguments, named | {"input_ids": self._their_ids[named["input_ids"]]}

    def _to_ours(self, embedding: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return self._our_ids[arguments[0]], *arguments[1:]


class PretrainedPackedDecoder(PretrainedDecoder, PackedDecoder):
    pass


class PretrainedEncoderDecoder(PretrainedDecoder):
    reads_prompts = False

    def __init__(self, whole: Any, symbols: Symbols, dropout: float, lora: LoRA | None):
        super().__init__(whole, symbols, dropout, lora)
        self.encoder = whole.get_encoder().train()

    def states(self, batch: Batch, context: Tensor, given: Given) -> Tensor:
        def decoded(words: Tensor, encoded: Tensor, mask: Tensor) -> Any:
            return self.body(
                input_ids=words, encoder_hidden_states=encoded, encoder_attention_mask=mask, use_cache=False
            )

        self._check_length(len(batch.sizes))
        with self._as_in_training():
            states = self._in_parts(decoded, batch.padded(batch.shifted(context, self.start)), *self._encode(given))
        return self._scaled(states[batch.sentence, batch.position])

    def begin(self, given: Given) -> Memory:
        with without_dropout(self.encoder):
            return Memory(None, len(given), *self._encode(given))

    def step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        assert memory.given is not None and memory.mask is not None
        words = torch.full_like(words, self.start) if memory.cache is None else words
        return self._step(
            memory, input_ids=words[:, None], encoder_hidden_states=memory.given, encoder_attention_mask=memory.mask
        )

    def _encode(self, given: Given) -> tuple[Tensor, Tensor]:
        """Each input ends in the end symbol."""
        assert given.inputs is not None
        words, mask = (
            given.inputs.padded(given.inputs.words) % self.output.out_features,
            (~given.inputs.padding()).long(),
        )
        self._check_length(words.shape[1])
        encoded = self._in_parts(lambda words, mask: self.encoder(input_ids=words, attention_mask=mask), words, mask)
        return given.for_each(encoded), given.for_each(mask)


def _body_of(whole: Any) -> Any:
    return whole.get_decoder() if whole.config.is_encoder_decoder else whole.base_model


def _output_of(whole: Any) -> Output:
    output = Output.sharing(whole.get_output_embeddings())
    if (bias := getattr(whole, "final_logits_bias", None)) is not None:  # BART's and Marian's, which is never trained
        output.bias = nn.Parameter(bias[0].clone(), requires_grad=False)
    return output


def end_tokens(whole: Any) -> list[int]:
    """In the model's own ids."""
    ends = whole.generation_config.eos_token_id
    return [] if ends is None else [ends] if isinstance(ends, int) else list(ends)


def _rules_of(whole: Any, order: list[int]) -> TokenRules:
    """Of its generation_config, these say what its tokens mean. The rest is a way of decoding, which a study sets."""
    config = whole.generation_config
    first = config.forced_bos_token_id if whole.config.is_encoder_decoder else None
    banned = [*(config.suppress_tokens or ()), *(words[0] for words in config.bad_words_ids or () if len(words) == 1)]

    def ours(ids: list[int]) -> tuple[int, ...]:
        return tuple(order.index(index) for index in ids if index != order[END] and index < len(order))

    return TokenRules(None if first is None else order.index(first), ours(banned), ours(end_tokens(whole)))


def _with_lora(whole: Any, lora: LoRA) -> Any:
    """Every linear layer but the output layer gets an adapter, in place. All else is frozen."""
    import peft

    task = "SEQ_2_SEQ_LM" if whole.config.is_encoder_decoder else "CAUSAL_LM"
    alpha: Any = lora.alpha or 2 * lora.rank
    config = peft.LoraConfig(task_type=task, r=lora.rank, lora_alpha=alpha, target_modules="all-linear")
    with warnings.catch_warnings(action="ignore"):  # that it has noticed GPT-2's transposed layers
        return peft.get_peft_model(whole, config)


def library_logits(whole: Any, words: Tensor, inputs: Tensor) -> Tensor:
    """The library's own, after each of `words`. Only an encoder-decoder reads `inputs`."""
    if whole.config.is_encoder_decoder:
        return whole(input_ids=inputs, decoder_input_ids=words).logits
    return whole(input_ids=words).logits


@torch.no_grad()
def _logits(whole: Any) -> Tensor:
    return library_logits(whole, torch.arange(2, 6)[None], torch.arange(2, 6)[None])


@torch.no_grad()
def _logit_scale(whole: Any) -> float:
    """Some models multiply their states or logits by a constant. Any other step after the last state is refused."""
    words, logits, output = torch.arange(2, 6)[None], _logits(whole.eval()), _output_of(whole)
    encoded = (
        {"encoder_hidden_states": whole.get_encoder()(input_ids=words)[0]} if whole.config.is_encoder_decoder else {}
    )
    states = _body_of(whole)(input_ids=words, **encoded).last_hidden_state
    if states.shape[-1] == output.in_features:
        plain, wanted = nn.functional.linear(states, output.weight), logits - output.bias
        scale = float((wanted * plain).sum() / plain.square().sum())
        scale = 1.0 if abs(scale - 1) < 1e-5 else scale
        if torch.allclose(plain * scale, wanted, rtol=1e-4, atol=1e-4 * max(1, float(wanted.abs().max()) / 10)):
            return scale
    raise UserError(
        f"The logits of {type(whole).__name__} are not a linear function of its last hidden "
        "state, as the exact samplers and the fast loss need. Choose another model."
    )


def build(sizes: Sizes, settings: ModelSettings) -> TransformerDecoder:
    assert sizes.pretrained is not None
    model = opened(sizes.pretrained, settings.dropout)
    return decoder_of(model, Symbols.load(sizes.pretrained), settings.dropout, settings.lora)
