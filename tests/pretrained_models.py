"""Tiny models with random weights, saved as the hub's are. They stand in for pretrained ones."""

import json
import string

import sentencepiece
import torch
import transformers
from texts import pairs, sentences
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from exposure_bias.data.settings import Origin
from exposure_bias.modeling.models.settings import Pretrained
from exposure_bias.stages.data.models import fetch
from exposure_bias.store.plan import Work


def save_model(folder, family="gpt2", seed=0, symbols=None, **config):
    """With GPT-2's one special token, or for another family with its own start and unknown tokens.

    The tokeniser is byte-level, unless `symbols` asks for a vocabulary of that size.
    """
    special = {"eos_token": "<|endoftext|>"} | ({} if family == "gpt2" else {"bos_token": "<s>", "unk_token": "<unk>"})
    if symbols:
        tokenizer = Tokenizer(
            models.BPE({letter: n for n, letter in enumerate("abcdefg"[: symbols - len(special)])}, [])
        )
    else:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.ByteLevel(add_prefix_space=False),
            decoders.ByteLevel(),
        )
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = tokenizer.model.get_trainer().__class__(
            vocab_size=330, initial_alphabet=alphabet, show_progress=False
        )
        tokenizer.train_from_iterator(sentences(100), trainer)
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)
    ids = {"eos_token_id": wrapped.eos_token_id, "bos_token_id": wrapped.bos_token_id or wrapped.eos_token_id}
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 160}
    if family != "gpt2":
        shape |= {"intermediate_size": 16, "num_key_value_heads": 2, "pad_token_id": None}
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(wrapped), initializer_range=0.4, **ids, **shape | config
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    wrapped.save_pretrained(folder)
    return folder


CHAT = (
    "{{ bos_token }}{% for turn in messages %}{{ turn.role }}: {{ turn.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)


def save_chat_model(folder, **config):
    """Its tokeniser adds a start token, and so does its template. Padding has the id of the end."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        save_model(folder, "llama", **{"pad_token_id": 330} | config)
    )
    tokenizer.backend_tokenizer.post_processor = _around(tokenizer, "<s> $A")
    tokenizer.chat_template, tokenizer.pad_token = CHAT, tokenizer.eos_token
    tokenizer.save_pretrained(folder)
    return folder


def save_encoder_decoder(folder, family):
    tokenizer = (
        _marian_tokenizer(folder)
        if family == "marian"
        else transformers.AutoTokenizer.from_pretrained(save_model(folder, "llama"))
    )
    if family != "marian":
        tokenizer.add_special_tokens({"pad_token": "<pad>"})
        tokenizer.backend_tokenizer.post_processor = _around(
            tokenizer, "<s> " * (family == "bart") + "$A <|endoftext|>"
        )
    shape = {"d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2, "tie_word_embeddings": family == "t5"}
    if family in ("bart", "marian"):
        sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
        shape = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sides.items()}
        shape |= {"init_std": 0.4, "forced_eos_token_id": None, "max_position_embeddings": 160}
    end, padding = tokenizer.eos_token_id, tokenizer.pad_token_id
    ids = {"eos_token_id": end, "pad_token_id": padding, "decoder_start_token_id": end if family == "bart" else padding}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        family.removeprefix("flan-"), vocab_size=len(tokenizer), d_model=16, **ids, **shape
    )
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    getattr(model, "final_logits_bias", torch.zeros(1)).normal_()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _around(tokenizer, template):
    special = [(token, tokenizer.convert_tokens_to_ids(token)) for token in template.split() if token != "$A"]
    return processors.TemplateProcessing(single=template, special_tokens=special)


def _marian_tokenizer(folder):
    """Each side has a SentencePiece model of its own."""
    folder.mkdir()
    names = {"</s>": 0, "<unk>": 1}
    for side, lines in zip(("source", "target"), zip(*pairs(200), strict=True), strict=True):
        with (folder / f"{side}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(lines), model_writer=file, vocab_size=45, minloglevel=2, num_threads=1
            )
        pieces = sentencepiece.SentencePieceProcessor(str(folder / f"{side}.spm"))
        for index in range(3, len(pieces)):
            names.setdefault(pieces.id_to_piece(index), len(names))
    (folder / "vocab.json").write_text(json.dumps(names | {"<pad>": len(names)}))
    return transformers.MarianTokenizer(*(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")))


def save_multilingual(folder):
    """As NLLB: a token marks each side's language, padding has the id 1, and training drops layers."""
    symbols = ["<s>", "<pad>", "</s>", "<unk>", "\u2581", *string.ascii_letters, "."]
    tokenizer = transformers.NllbTokenizer(vocab={symbol: index for index, symbol in enumerate(symbols)}, merges=[])
    sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 16, "layerdrop": 0.5}
    shape = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sides.items()}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model("m2m_100", vocab_size=len(tokenizer), d_model=16, init_std=0.4, **shape)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def fetched(source, folder, for_pairs=None):
    """What the rule `pretrained` makes of a folder."""
    settings = Pretrained(source=Origin(), revision=None, for_pairs=for_pairs, fetch_from=str(source))
    fetch(Work(folder), settings)
    return folder
