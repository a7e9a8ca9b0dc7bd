"""Fetching a pretrained model, checking that it can be used, and storing it in one plain form."""

from pathlib import Path
from typing import Any

import transformers
from transformers.utils.hub import cached_file

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import Section
from exposure_bias.data import language_codes, vectors
from exposure_bias.data.prompts import around_answer
from exposure_bias.data.subwords import Symbols
from exposure_bias.modeling.models import pretrained
from exposure_bias.modeling.models.settings import Pretrained
from exposure_bias.stages.data import admission
from exposure_bias.store.plan import Work


def fetch(work: Work, settings: Pretrained) -> None:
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
    if settings.language and language_codes.marks_languages(tokenizer):
        language_codes.set_languages(tokenizer, settings.input_language, settings.language)
        model.generation_config.forced_bos_token_id = tokenizer.convert_tokens_to_ids(tokenizer.tgt_lang)
    symbols = _symbols(model, tokenizer)
    if symbols.end not in (ends := pretrained.end_tokens(model)):  # so that the library stops a trained run there too
        model.generation_config.eos_token_id = [*ends, symbols.end]
    tokenizer.save_pretrained(work.folder)
    model.save_pretrained(work.folder, max_shard_size="1000GB")
    symbols.save(work.folder)
    try:
        admission.check(model, work.folder, bool(settings.for_pairs))
    except UserError as error:
        raise UserError(f"`model.pretrained`: '{name}' cannot be used. {error}") from error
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
        forced = model.generation_config.forced_bos_token_id
        lead = lead if forced is None else [forced, *lead[1:]]
    elif tokenizer.chat_template:
        end = _end_of_turn(model, tokenizer)
    # In a byte-level vocabulary ÿ is the byte 0xFF, which UTF-8 never has.
    unused = (tokenizer.unk_token_id, tokenizer.pad_token_id, tokenizer.get_vocab().get("ÿ"), count - 1, count - 2)
    taken = (None, end, tokenizer.eos_token_id, tokenizer.bos_token_id)
    return Symbols(count, start, end, next(index for index in unused if index not in taken), lead)


def _end_of_turn(model: Any, tokenizer: Any) -> int:
    """The first special token that the chat template writes after an answer, if it writes any."""
    _, after = around_answer(tokenizer, [{"role": "user", "content": "Hello."}])
    added = (index for index, token in tokenizer.added_tokens_decoder.items() if token.content.strip())
    special = {*added, *pretrained.end_tokens(model)}
    written = tokenizer(after, add_special_tokens=False).input_ids
    return next((index for index in written if index in special), tokenizer.eos_token_id)


def embeddings(work: Work, settings: Section) -> None:
    """Take the model's input embeddings as the word vectors."""
    decoder = pretrained.decoder_of(
        pretrained.opened(work.inputs["pretrained"]), Symbols.load(work.inputs["pretrained"])
    )
    table = decoder.embeddings().detach().numpy()[: decoder.output.out_features]
    vectors.save_found(work.folder, dict(enumerate(table)))
