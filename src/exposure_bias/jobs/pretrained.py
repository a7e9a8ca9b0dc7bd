"""Fetch a pretrained model from the hub or a folder, and store it in one plain form."""

from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils.hub import cached_file

from exposure_bias.data.subwords import Symbols
from exposure_bias.errors import UserError
from exposure_bias.models.settings import Pretrained
from exposure_bias.models.transformer import logit_scale
from exposure_bias.store.work import Work


def run(work: Work, settings: Pretrained) -> None:
    name, source = settings.fetch_from, f"{settings.source.name}@{settings.revision or 'main'}"
    revision = work.pinned.get(source, settings.revision)
    try:
        config_file = cached_file(name, "config.json", revision=revision)
        if settings.source.name is not None:  # one commit for all files, even if the branch moves meanwhile
            revision = work.facts["revision"] = work.fetched[source] = Path(str(config_file)).parent.name
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, revision=revision, dtype=torch.float32, trust_remote_code=False
        )
    except Exception as error:  # the library and its HTTP client raise many kinds
        raise UserError(
            f"`model.pretrained`: could not load '{name}' as a causal language model "
            f"({str(error).splitlines()[0][:300]}). "
            "Check the name and the network, or give a folder that `save_pretrained` wrote."
        ) from error
    if tokenizer.eos_token_id is None or not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(f"`model.pretrained`: '{name}' needs a tokenizer.json, and a token that ends a text.")
    _check_causal(model, name)
    logit_scale(model)

    tokenizer.chat_template = None
    tokenizer.save_pretrained(work.folder)
    model.save_pretrained(work.folder, max_shard_size="1000GB")
    count, end = model.get_output_embeddings().out_features, tokenizer.eos_token_id
    # In a byte-level vocabulary ÿ is the byte 0xFF, which UTF-8 never has.
    unused = (tokenizer.unk_token_id, tokenizer.pad_token_id, tokenizer.get_vocab().get("ÿ"), count - 1, count - 2)
    unknown = next(index for index in unused if index not in (None, end, tokenizer.bos_token_id))
    Symbols(count, end if tokenizer.bos_token_id is None else tokenizer.bos_token_id, end, unknown).save(work.folder)


@torch.no_grad()
def _check_causal(model: Any, name: str) -> None:
    """The library also opens models such as BERT, which would read the word that they are to predict."""
    first, second = model(input_ids=torch.tensor([[2, 3, 4], [2, 3, 5]])).logits[:, :2]
    if not torch.allclose(first, second, rtol=1e-4, atol=1e-4):
        raise UserError(f"`model.pretrained`: '{name}' is not causal, since its predictions depend on later tokens.")
