"""Turn the text, as it was written, into the ids of a pretrained model's tokeniser."""

import json
import logging
from array import array
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import writing
from exposure_bias.data import checks, ids, subset
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.prompts import Example, Prompts
from exposure_bias.data.records import as_json
from exposure_bias.data.references import References, record_line, records_file
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.models.settings import Prompting
from exposure_bias.stages.data.unwritable import warn_of_unwritable
from exposure_bias.store.plan import Work

log = logging.getLogger(__name__)


def run(work: Work, settings: Prompting) -> None:
    folder, subwords = work.inputs["subset"], Subwords.load(work.inputs["pretrained"])
    config = json.loads((work.inputs["pretrained"] / "config.json").read_bytes())
    text = config.get("text_config", config)
    limit = text.get("max_position_embeddings") or text.get("n_positions") or np.inf
    if len(ids.sides_of(folder)) == 2:
        limit = np.inf if config["model_type"] in ("t5", "mt5") else limit  # whose positions are relative
        corpus = _of_pairs(work, subwords, settings.prompt, not config.get("is_encoder_decoder"), limit)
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


def _of_pairs(work: Work, subwords: Subwords, prompt: str | None, is_causal: bool, limit: float) -> Corpus:
    """Input and output are tokenised apart, so no token spans the two. No pair is ever cut off."""
    folder, prompts = work.inputs["subset"], Prompts(subwords, prompt, is_causal)
    splits, references, dropped = {}, {}, 0
    for name in ids.names_in(folder):
        sides, texts, too_long = (array("i"), array("i")), [], []
        with writing(records_file(work.folder, name)) as file:
            for number, (example, line) in enumerate(_examples(folder, name, prompts), 1):
                lengths = len(example.input) + 1, len(example.output) + 1
                if (length := sum(lengths) - 1 if is_causal else max(lengths)) > limit:
                    too_long.append((number, length))
                    continue
                for side, tokens in zip(sides, example[:2], strict=True):
                    side.extend([*tokens, END])
                file.write(record_line(line["input"], line["references"], as_json(line["record"])))
                texts += [] if name == "train" else [line["references"]]
        splits[name] = Sentences(np.array(sides[1], np.int32), Sentences(np.array(sides[0], np.int32)))
        if too_long and (name != "train" or len(too_long) > len(splits[name])):
            raise UserError(
                f"Pair {too_long[0][0]:,} of the split {name} has {too_long[0][1]:,} tokens, and the model reads at "
                f"most {limit:,}. {len(too_long):,} pairs of that split are too long. Choose another model, or remove "
                "them."
            )
        dropped += len(too_long)
        # A pretrained model reads and writes capitals, whatever `corpus.lowercase` says.
        references[name] = replace(References.load(folder, name), texts=texts, lowercase=False)
    corpus = ids.corpus_of(folder, subwords, subwords, splits=splits)
    corpus.facts["dropped"]["cut_off"] = dropped
    corpus.facts["text"]["input"] = {"prompt": prompt, "is_causal": is_causal}
    corpus = replace(corpus, training_references=references.pop("train"), references=references)
    warn_of_unwritable(corpus)
    for warning in prompts.warnings():
        log.warning("warning: %s", warning)
        corpus.facts["warnings"].append(warning)
    return corpus


def _examples(folder: Path, name: str, prompts: Prompts) -> Iterator[tuple[Example, dict[str, Any]]]:
    """Each with its line of the records, whose references are now as this model should write them."""
    with records_file(folder, name).open("rb") as file:
        for given, wanted, line in zip(
            subset.read(folder, f"{name}.input"), subset.read(folder, name), map(json.loads, file), strict=True
        ):
            example = prompts.example(given, wanted, line["chat"])
            first, *further = map(prompts.without_end, line["references"])
            yield example, line | {"references": [example.reference or first, *further]}
