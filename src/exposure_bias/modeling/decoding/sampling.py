"""Sampling: temperature first, then top-k, then top-p."""

from typing import Annotated

from pydantic import Field

from exposure_bias.base.settings import Count, NonNegative, Positive
from exposure_bias.modeling.decoding.base import Prompts, Strategy, Texts


class Sampling(Strategy):
    temperature: NonNegative = 1.0
    top_k: Count | None = None
    top_p: Annotated[Positive, Field(le=1)] | None = None

    @property
    def name(self) -> str:
        return super().name or "ancestral"

    def outputs(self, prompts: Prompts) -> Texts:
        from exposure_bias.modeling.search.sampling import Sampler, sample

        sampler = Sampler(self.temperature, self.top_k, self.top_p)
        limits = prompts.limits.tolist()
        drawn = sample(prompts.decoder, prompts.given, max(limits), sampler, prompts.prefix, prompts.can_end)
        return [words[:limit] for words, limit in zip(drawn, limits, strict=True)]
