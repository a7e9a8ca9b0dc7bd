"""`exposure-bias convert`: a trained Transformer as a folder that the transformers library opens."""

from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor

from exposure_bias.base.errors import UserError
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import END, UNKNOWN, Vocabulary
from exposure_bias.modeling.models.kinds import CAUSAL, TRANSFORMER
from exposure_bias.modeling.models.trained import Trained

_END, _UNKNOWN = "</s>", "<unk>"
_NEVER = -1e9  # the bias of a word that only inputs have


@torch.no_grad()
def convert(trained: Trained, folder: Path) -> None:
    """The logits stay the same. A LoRA adapter is merged into its model, which uses `trained` up."""
    decoder: Any = trained.model.decoder
    vocabulary = trained.vocabulary
    if (kind := trained.model.settings.of_kind) not in (TRANSFORMER, CAUSAL) or vars(decoder).get("first_of_inputs"):
        raise UserError(f"The transformers library has no model like this {kind.name}.")
    if any(folder.glob("*")):
        raise UserError(f"{folder} is not empty. Choose another folder.")
    if isinstance(vocabulary, Subwords) and vocabulary.pretrained:
        decoder.export(folder)
        transformers.AutoTokenizer.from_pretrained(vocabulary.pretrained).save_pretrained(folder)
        return
    if trained.input_vocabulary is None or kind is CAUSAL:
        model, words = _gpt_neox(decoder), vocabulary
    else:
        words = Vocabulary(list(dict.fromkeys([*vocabulary.words, *trained.input_vocabulary.words])))
        model = pegasus(decoder, trained.input_vocabulary.encode(words.decode(range(len(words)))))
    model.save_pretrained(folder)
    _tokenizer(trained, words).save_pretrained(folder)


def _gpt_neox(decoder: Any) -> Any:
    """The library's output layer has no bias. A normalised state sums to zero, so adding 1 to it makes room for one."""
    config = type(decoder.body.config).from_dict(decoder.body.config.to_dict() | {"tie_word_embeddings": False})
    model: Any = transformers.AutoModelForCausalLM.from_config(config)
    model.base_model.load_state_dict(decoder.body.state_dict())
    norm, output = model.base_model.final_layer_norm, decoder.output
    scaled = output.weight * norm.weight
    bias = output.bias + output.weight @ norm.bias - scaled.sum(1)
    model.get_output_embeddings().weight.copy_(scaled + bias[:, None] / output.in_features)
    norm.weight.fill_(1)
    norm.bias.fill_(1)
    return model


def pegasus(decoder: Any, input_ids: list[int]) -> Any:
    """Pegasus has our architecture, but one vocabulary. `input_ids` holds each of its words' id among our inputs."""
    size, layers, inner = (
        decoder.output.in_features,
        len(decoder.layers),
        decoder.layers[0].feed_forward[1].out_features,
    )
    shape = {"layers": layers, "attention_heads": decoder.heads, "ffn_dim": inner}
    config = transformers.AutoConfig.for_model(
        "pegasus",
        **{f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in shape.items()},
        **{"vocab_size": len(input_ids), "d_model": size, "activation_function": "relu", "scale_embedding": True},
        **{"dropout": decoder.dropout.rate, "tie_word_embeddings": False, "max_position_embeddings": 4096},
        **{"decoder_start_token_id": END, "eos_token_id": END, "pad_token_id": END, "forced_eos_token_id": None},
    )
    model: Any = transformers.AutoModelForSeq2SeqLM.from_config(config)

    def widened(values: Tensor, filling: float = 0) -> Tensor:
        return torch.cat([values, values.new_full((len(input_ids) - len(values), *values.shape[1:]), filling)])

    encoder, body = model.get_encoder(), model.get_decoder()
    encoder.embed_tokens.weight = torch.nn.Parameter(decoder.input_embedding.weight[[END, *input_ids[1:]]])
    body.embed_tokens.weight = torch.nn.Parameter(widened(decoder.embedding.weight))
    model.lm_head.weight = torch.nn.Parameter(widened(decoder.output.weight))
    model.final_logits_bias.copy_(widened(decoder.output.bias, _NEVER))
    matching = [(encoder.layer_norm, decoder.encoder_norm), (body.layer_norm, decoder.norm)]
    for theirs, ours in zip([*encoder.layers, *body.layers], [*decoder.encoder, *decoder.layers], strict=True):
        norm, first, _, second = ours.feed_forward
        matching += [(theirs.final_layer_norm, norm), (theirs.fc1, first), (theirs.fc2, second)]
        for name, block in (("self_attn", ours.attention), ("encoder_attn", getattr(ours, "across", None))):
            if block is not None:
                attention = getattr(theirs, name)
                matching += [(getattr(theirs, f"{name}_layer_norm"), block.norm), (attention.out_proj, block.out)]
                matching += [
                    (attention.q_proj, block.query),
                    (attention.k_proj, block.key),
                    (attention.v_proj, block.value),
                ]
    for theirs, ours in matching:
        theirs.load_state_dict(ours.state_dict())
    return model


def _tokenizer(trained: Trained, words: Vocabulary) -> Any:
    """One of whole words splits at spaces, and so takes text that has been tokenised."""
    if isinstance(trained.vocabulary, Subwords):
        tokenizer = Tokenizer.from_str(trained.vocabulary.definition)
    else:
        ids = {word: index for index, word in enumerate(words.words, UNKNOWN + 1)} | {_END: END, _UNKNOWN: UNKNOWN}
        tokenizer = Tokenizer(models.WordLevel(ids, _UNKNOWN))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase()] if trained.text["lowercase"] else [])
    template = f"{_END} $A" if trained.input_vocabulary is None else f"$A {_END}"
    tokenizer.post_processor = processors.TemplateProcessing(single=template, special_tokens=[(_END, END)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token=_END, pad_token=_END, unk_token=_UNKNOWN
    )
