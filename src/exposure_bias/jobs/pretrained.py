"""Fetch a pretrained model from the hub or a folder, check that it can be used, and store it in one plain form."""

from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils.hub import cached_file

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.subwords import Symbols
from exposure_bias.errors import UserError
from exposure_bias.kernels.batches import in_order
from exposure_bias.models import pretrained
from exposure_bias.models.decoder import Given
from exposure_bias.models.settings import Pretrained
from exposure_bias.store.work import Work


def run(work: Work, settings: Pretrained) -> None:
    name, source = settings.fetch_from, f"{settings.source.name}@{settings.revision or 'main'}"
    revision = work.pinned.get(source, settings.revision)
    try:
        config_file = cached_file(name, "config.json", revision=revision)
    except Exception as error:  # the library and its HTTP client raise many kinds
        raise UserError(
            f"`model.pretrained`: could not load '{name}' ({_cause(error)}). Check the name and the network, or give a "
            "folder that `save_pretrained` wrote."
        ) from error
    if settings.source.name is not None:  # one commit for all files, even if the branch moves meanwhile
        revision = work.facts["revision"] = work.fetched[source] = Path(str(config_file)).parent.name
    try:
        model = pretrained.opened(name, revision=revision)
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
    except Exception as error:
        raise UserError(
            f"`model.pretrained`: could not open '{name}' as a model that writes text ({_cause(error)})."
        ) from error
    if model.config.is_encoder_decoder and not settings.for_pairs:
        raise UserError(
            f"`model.pretrained`: '{name}' is an encoder-decoder, and needs inputs. Set `corpus.task: pairs`."
        )
    if tokenizer.eos_token_id is None or not (
        hasattr(tokenizer, "backend_tokenizer") or model.config.model_type == "marian"
    ):
        raise UserError(f"`model.pretrained`: '{name}' needs a tokenizer.json, and a token that ends a text.")

    tokenizer.chat_template = tokenizer.get_chat_template() if settings.for_pairs and tokenizer.chat_template else None
    tokenizer.save_pretrained(work.folder)
    model.save_pretrained(work.folder, max_shard_size="1000GB")
    (symbols := _symbols(model, tokenizer)).save(work.folder)
    try:
        _check(model, symbols, name, bool(settings.for_pairs))
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"`model.pretrained`: '{name}' cannot be used, since {type(model).__name__} does not write step by step as "
            f"the library's usual models do ({type(error).__name__}: {_cause(error)}). Choose another model."
        ) from error


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]


def _symbols(model: Any, tokenizer: Any) -> Symbols:
    count, end = model.get_output_embeddings().out_features, tokenizer.eos_token_id
    start, lead = end if tokenizer.bos_token_id is None else tokenizer.bos_token_id, []
    if model.config.is_encoder_decoder:
        start, (*lead, last) = model.generation_config.decoder_start_token_id, tokenizer(text_target="").input_ids
        if start is None or last != end or end in lead:
            raise UserError(
                "`model.pretrained`: an output must end in the model's end token, as in T5, BART and Marian."
            )
    # In a byte-level vocabulary ÿ is the byte 0xFF, which UTF-8 never has.
    unused = (tokenizer.unk_token_id, tokenizer.pad_token_id, tokenizer.get_vocab().get("ÿ"), count - 1, count - 2)
    unknown = next(index for index in unused if index not in (None, end, tokenizer.bos_token_id))
    return Symbols(count, start, end, unknown, lead)


def _check(model: Any, symbols: Symbols, name: str, for_pairs: bool) -> None:
    """Put two sentences through all that a run asks of a decoder, and compare its logits with the library's."""
    inputs, outputs, order = [[2], [4, 3, 2]], [[3, 4], [3, 2]], symbols.order()
    with torch.no_grad():
        words = torch.tensor([[symbols.start, *(order[word] for word in line)] for line in outputs])
        first, second = pretrained.library_logits(model.eval(), words, words[:1].expand(2, -1))
    if not torch.allclose(first[:2], second[:2], rtol=1e-4, atol=1e-4):  # the library also opens models such as BERT
        raise UserError(f"`model.pretrained`: '{name}' is not causal, since its predictions depend on later tokens.")

    decoder = pretrained.decoder_of(model, symbols).eval()
    [(_, batch)] = in_order(Sentences.of(outputs, Sentences.of(inputs) if for_pairs else None), 2, torch.device("cpu"))
    given = Given(torch.zeros(2, 0), batch.inputs)
    with torch.no_grad():
        whole = batch.padded(decoder.states(batch, batch.words, given))[:, -1].flip(0)
        memory = decoder.step(torch.zeros(2, dtype=torch.long), decoder.begin(given))[1]
        memory = decoder.select(memory, torch.tensor([1, 0]))
        for read in torch.tensor(outputs).flip(0).T:
            states, memory = decoder.step(read, memory)
    if not (states - whole).norm() <= 0.01 * whole.norm():
        raise ValueError("its states then differ from those of one pass")
