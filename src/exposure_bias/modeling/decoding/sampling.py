"""Sampling: temperature first, then top-k, then top-p."""

from typing import Annotated

from pydantic import Field

from exposure_bias.base.settings import Count, NonNegative, Positive, Samples
from exposure_bias.modeling.decoding.base import Prompts, Strategy, Texts

AT_ONCE = 4096  # draws whose random numbers are in memory


class Drawing(Strategy):
    """A draw depends on its prompt's seeds and on its own number, and not on the other prompts."""

    temperature: NonNegative = 1.0
    top_k: Count | None = None
    top_p: Annotated[Positive, Field(le=1)] | None = None

    def drawn(self, prompts: Prompts, count: int) -> Texts:
        import numpy as np
        import torch

        from exposure_bias.modeling.search.sampling import Sampler, sample

        sampler, limits, texts = Sampler(self.temperature, self.top_k, self.top_p), prompts.limits.tolist(), []
        for start in range(0, len(limits) * count, AT_ONCE):
            draws = [divmod(number, count) for number in range(start, min(start + AT_ONCE, len(limits) * count))]
            rows, longest = prompts.limits.new_tensor([row for row, _ in draws]), max(limits[row] for row, _ in draws)
            uniform = [
                np.random.default_rng([draw, *prompts.seeds[row]]).random(longest, np.float32) for row, draw in draws
            ]
            noise, prefix = torch.from_numpy(np.stack(uniform)).to(rows.device), prompts.prefix
            given, prefix = prompts.given.select(rows), None if prefix is None else prefix[rows]
            found = sample(prompts.decoder, given, longest, sampler, prefix, prompts.can_end, noise)
            texts += [words[: limits[row]] for words, (row, _) in zip(found, draws, strict=True)]
        return texts


class Sampling(Drawing):
    samples: Samples = 1  # for each input

    @property
    def name(self) -> str:
        return super().name or "ancestral"

    @property
    def in_words(self) -> str:
        settings = self.model_dump(exclude_defaults=True, exclude={"samples"})
        how = "".join(f", {name.replace('_', '-')} {value:g}" for name, value in settings.items())
        return f"sampling ({self.samples} for each input{how})"

    @property
    def width(self) -> int:
        return self.samples

    @property
    def draws(self) -> int:
        return self.samples

    def outputs(self, prompts: Prompts) -> Texts:
        return self.drawn(prompts, self.samples)
