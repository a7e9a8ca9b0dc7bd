"""A pretrained model is used only if our logits and our greedy text are those of the transformers library."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor

from exposure_bias.base.errors import UserError
from exposure_bias.data.corpus import Sentences
from exposure_bias.data.prompts import Prompts
from exposure_bias.data.subwords import Subwords
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.models import pretrained
from exposure_bias.modeling.models.decoder import Decoder, Given
from exposure_bias.modeling.search.beam import search

EXAMPLES = [("Who sold the old map?", "The pilot did."), ("Hello.", "She was at the gate.")]
TOKENS = 8  # of greedy text
TOLERANCE = 1e-3  # of a logit, as a share of the largest
# These choose among outputs, which is for a study's own settings to do.
_PLAIN_GREEDY: dict[str, Any] = {
    **{"num_beams": 1, "do_sample": False, "min_length": 0, "min_new_tokens": 0, "forced_eos_token_id": None},
    **{"no_repeat_ngram_size": 0, "encoder_no_repeat_ngram_size": 0, "repetition_penalty": 1.0},
}


class _Expected(NamedTuple):
    """For one example, in the model's own ids."""

    logits: Tensor  # [T, V] at each token of the output
    greedy: list[int]  # without an end token
    scores: Tensor  # [steps, V] by which those were chosen


@torch.no_grad()
def check(whole: Any, folder: Path, for_pairs: bool) -> None:
    """`folder` holds the model's files. We read all examples as one batch, and the library reads each alone."""
    vocabulary = Subwords.load(folder)
    order, is_causal = vocabulary.symbols.order(), not whole.config.is_encoder_decoder
    prompts = Prompts(vocabulary, None, is_causal) if for_pairs else None
    inputs = [prompts.ids(given) if prompts else [] for given, _ in EXAMPLES]
    outputs = [vocabulary.encode(vocabulary.split(wanted)) for _, wanted in EXAMPLES]

    _require_causal(whole.eval())
    if is_causal:
        start = vocabulary.symbols.start
        theirs = [[order[word % len(order)] for word in ids] or [start] for ids in inputs]
    else:
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
        theirs = [tokenizer(given).input_ids for given, _ in EXAMPLES]
    expected = [
        _by_library(whole, given, [order[word] for word in wanted], vocabulary.symbols.start)
        for given, wanted in zip(theirs, outputs, strict=True)
    ]

    decoder = pretrained.decoder_of(whole, vocabulary.symbols).eval()  # which reorders the model's weights
    sentences = Sentences.of(outputs, Sentences.of(inputs) if for_pairs else None)
    _compare(decoder, Batch.of(sentences, np.arange(len(EXAMPLES)), torch.device("cpu")), expected, order)


def _require_causal(whole: Any) -> None:
    """The library also opens models such as BERT."""
    words = torch.tensor([[2, 3, 4], [2, 3, 2]])
    first, second = pretrained.library_logits(whole, words, words[:1].expand(2, -1))
    if not torch.allclose(first[:2], second[:2], rtol=1e-4, atol=1e-4):
        raise UserError("It is not causal, since its predictions depend on later tokens.")


def _by_library(whole: Any, given: list[int], wanted: list[int], start: int) -> _Expected:
    prompt, before = torch.tensor([given]), [start] if whole.config.is_encoder_decoder else given
    logits = pretrained.library_logits(whole, torch.tensor([before + wanted]), prompt)[0, len(before) - 1 :]
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would remark on each setting that greedy decoding leaves unused
    try:
        written = whole.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=TOKENS,
            return_dict_in_generate=True,
            output_scores=True,
            **_PLAIN_GREEDY,
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
    greedy = [word for word in written.sequences[0, len(before) :].tolist() if word not in pretrained.end_tokens(whole)]
    return _Expected(logits, greedy, torch.cat(written.scores))


def _compare(decoder: Decoder, batch: Batch, expected: list[_Expected], order: list[int]) -> None:
    given = Given(torch.zeros(len(batch), 0), batch.inputs)
    logits = batch.padded(decoder.output(decoder.states(batch, batch.words, given)))
    [found] = search(decoder, given, 1, torch.full((len(batch),), TOKENS), [0])
    for ours, [(_, words)], theirs in zip(logits, found, expected, strict=True):
        tolerance = TOLERANCE * max(1, float(theirs.logits.abs().max()))
        if not (ours[: len(theirs.logits)] - theirs.logits[:, order]).abs().max() <= tolerance:
            raise UserError("Our logits for it differ from those of the transformers library. Choose another model.")
        steps = zip(
            [*(order[word] for word in words), order[0]], [*theirs.greedy, order[0]], theirs.scores, strict=False
        )
        for word, their_word, scores in steps:
            if word != their_word and scores[word] < scores.max() - tolerance:
                raise UserError(
                    "Our greedy text for it differs from that of the transformers library, perhaps for a setting in "
                    "its generation_config.json that we do not follow. Choose another model."
                )
            if word != their_word:  # a tie, which rounding decided
                break
