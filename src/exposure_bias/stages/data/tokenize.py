"""Turn the text, as it was written, into the ids of a pretrained model's tokeniser."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.data import checks, ids, subset
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.prompts import Prompts
from exposure_bias.data.references import References, read_parts, together
from exposure_bias.data.subwords import Subwords
from exposure_bias.modeling.models.settings import Prompting
from exposure_bias.store.plan import Work

log = logging.getLogger(__name__)


def run(work: Work, settings: Prompting) -> None:
    folder, subwords = work.inputs["subset"], Subwords.load(work.inputs["pretrained"])
    config = json.loads((work.inputs["pretrained"] / "config.json").read_bytes())
    text = config.get("text_config", config)
    limit = text.get("max_position_embeddings") or text.get("n_positions") or np.inf
    if len(ids.sides_of(folder)) == 2:
        limit = np.inf if config["model_type"] in ("t5", "mt5") else limit  # whose positions are relative
        corpus = _of_pairs(folder, subwords, settings.prompt, not config.get("is_encoder_decoder"), limit)
    else:
        corpus = ids.corpus_of(folder, subwords)
        if (longest := max(split.lengths.max() for split in corpus.splits.values())) > limit:
            raise UserError(
                f"A text has {longest:,} tokens for this tokeniser, and the model reads at most {limit:,}. "
                "Lower `corpus.max_tokens`, which counts words."
            )
    for warning in checks.about_tokenizer(corpus.facts["test_unknown_share"]):
        log.warning("warning: %s", warning)
        corpus.facts["warnings"].append(warning)
    corpus.save(work.folder)


def _of_pairs(folder: Path, subwords: Subwords, prompt: str | None, is_causal: bool, limit: float) -> Corpus:
    """Input and output are tokenised apart, so no token spans the two. No pair is ever cut off."""
    prompts, splits, dropped = Prompts(subwords, prompt, is_causal), {}, 0
    kept: Sequence[int] | None = None  # of the training pairs, unless all are

    for name in ids.names_in(folder):
        given = subset.read(folder, f"{name}.input")
        if (folder / f"{name}.turns.txt").exists():
            given = (
                json.loads(turns) if turns else text
                for text, turns in zip(given, subset.read(folder, f"{name}.turns"), strict=True)
            )
        inputs = Sentences.of(map(prompts.ids, given))
        outputs = splits[name] = ids.encoded(folder, name, subwords, inputs)
        lengths = inputs.lengths - 1 + outputs.lengths if is_causal else np.maximum(inputs.lengths, outputs.lengths)
        if (fits := lengths <= limit).all():
            continue
        if name != "train" or fits.mean() < 0.5:
            raise UserError(
                f"Pair {fits.argmin() + 1:,} of the split {name} has {lengths[fits.argmin()]:,} tokens, and the "
                f"model reads at most {limit:,}. {(~fits).sum():,} pairs of that split are too long. Choose another "
                "model, or remove them."
            )
        kept, dropped = fits.nonzero()[0].tolist(), int((~fits).sum())
        splits[name] = Sentences.of(compress(outputs, fits), Sentences.of(compress(inputs, fits)))
    corpus = ids.corpus_of(folder, subwords, subwords, splits=splits)
    corpus.facts["dropped"]["cut_off"] = dropped
    corpus.facts["text"]["input"] = {"prompt": prompt, "is_causal": is_causal}

    def of_training() -> Iterator[References]:
        parts = read_parts(folder) if kept is None else [together(read_parts(folder)).select(kept)]
        return map(_with_case, parts)

    references = {name: _with_case(each) for name, each in corpus.references.items()}
    return replace(corpus, references=references, training_references=of_training)


def _with_case(references: References) -> References:
    """A pretrained model reads and writes capitals, whatever `corpus.lowercase` says."""
    return replace(references, lowercase=False)
