"""Tiny models with random weights, saved as the hub's are. They stand in for pretrained ones."""

import torch
import transformers
from texts import sentences
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from exposure_bias.data.settings import Origin
from exposure_bias.jobs import pretrained
from exposure_bias.models.settings import Pretrained
from exposure_bias.store.work import Work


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


def fetched(source, folder):
    """What the rule `pretrained` makes of a folder."""
    pretrained.run(Work(folder), Pretrained(source=Origin(), revision=None, fetch_from=str(source)))
    return folder
