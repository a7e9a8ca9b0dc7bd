"""Turn the text, as it was written, into the ids of a pretrained model's tokeniser."""

import json
import logging

from exposure_bias.data import doubts, ids
from exposure_bias.data.subwords import Subwords
from exposure_bias.errors import UserError
from exposure_bias.settings import Section
from exposure_bias.store.work import Work

log = logging.getLogger(__name__)


def run(work: Work, settings: Section) -> None:
    model = work.inputs["pretrained"]
    corpus = ids.corpus_of(work.inputs["subset"], Subwords.load(model))
    longest, config = corpus.facts["text"]["max_tokens"] + 1, json.loads((model / "config.json").read_bytes())
    if longest > (limit := config.get("max_position_embeddings") or config.get("n_positions") or longest):
        raise UserError(
            f"A text has {longest:,} tokens for this tokeniser, and the model reads at most {limit:,}. "
            "Lower `corpus.max_tokens`, which counts words."
        )
    for warning in doubts.about_tokenizer(corpus.facts["test_unknown_share"]):
        log.warning("warning: %s", warning)
        corpus.facts["warnings"].append(warning)
    corpus.save(work.folder)
