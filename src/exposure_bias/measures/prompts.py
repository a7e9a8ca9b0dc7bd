"""Choose the prompts from the test text, with their real continuations and the oracle's own."""

import logging
from typing import Annotated, Literal

from pydantic import Field

from exposure_bias.errors import UserError
from exposure_bias.files import write_json
from exposure_bias.search.settings import Strategy
from exposure_bias.settings import Count, Samples, Section
from exposure_bias.store.work import Work

log = logging.getLogger(__name__)


class Settings(Section):
    prompts: Annotated[Samples, Field(ge=2)] = 100
    prompt_tokens: Count = 32
    tokens: Annotated[Count, Field(ge=4)] = 128
    protocol: Literal["arora"] | None = None


def run(work: Work, settings: Settings) -> None:
    from exposure_bias.estimators.continuations import continued
    from exposure_bias.measures.subject import subject_of
    from exposure_bias.training import randomness

    oracle, corpus = subject_of(work)
    split, end = settings.prompt_tokens, settings.prompt_tokens + settings.tokens
    texts = [ids for ids in corpus.splits["test"] if len(ids) >= end][: settings.prompts]
    if len(texts) < 2:
        raise UserError(
            f"Fewer than two test texts have the {end} tokens that a prompt and its continuation need. The longest has "
            f"{corpus.splits['test'].lengths.max() - 1}. Lower `continuations.prompt_tokens` and "
            "`continuations.tokens`, or make passages with `corpus.unit: passage` and a higher `corpus.max_tokens`."
        )
    if len(texts) < settings.prompts:
        log.warning("warning: only %d test texts have %d tokens, so there are that many prompts", len(texts), end)
    prompts = [ids[:split] for ids in texts]
    randomness.seed_torch(oracle.seed, "the oracle's continuations", device=oracle.model.device)
    own = continued(oracle.model, prompts, settings.tokens, Strategy(), can_end=bool(settings.protocol))
    references = {"real": [ids[split:end] for ids in texts], "oracle": own}
    write_json(work.folder / "result.json", {"format": 1, "prompts": prompts, "references": references})
