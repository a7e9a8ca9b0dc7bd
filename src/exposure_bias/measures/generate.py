"""Sample from a run at each temperature, and judge the text."""

from typing import Annotated

from pydantic import Field

from exposure_bias.data.corpus import Sentences
from exposure_bias.estimators.generation import Judge
from exposure_bias.files import write_json
from exposure_bias.settings import Count, Positive, Section, Several
from exposure_bias.store.work import Work


class Settings(Section):
    temperatures: Several[Positive] = [0.6, 0.8, 1.0, 1.2]
    samples: Annotated[Count, Field(ge=2)] = 1500
    order: Annotated[Count, Field(le=4)] = 3

    @property
    def compared(self) -> float:
        """The temperature at which rows are compared."""
        return min(sorted(self.temperatures), key=lambda temperature: abs(temperature - 1))


def run(work: Work, settings: Settings) -> None:
    from exposure_bias.measures.subject import subject_of
    from exposure_bias.models.decoder import room_after
    from exposure_bias.search.sampling import Sampler, from_prior
    from exposure_bias.training import randomness

    trained, corpus = subject_of(work)
    judge, sweep, samples = Judge(corpus, settings.order, settings.samples), [], []
    limit = min(2 * trained.text["max_tokens"], room_after(trained.model.decoder, None))
    for temperature in sorted(settings.temperatures):
        randomness.seed_torch(trained.seed, "generation", device=trained.model.device)
        text = from_prior(trained.model, len(judge.reference), limit, Sampler(temperature))
        cut_off = sum(len(ids) >= limit for ids in text)
        sweep.append({"temperature": temperature, **judge.measure(Sentences.of(text)), "cut_off": cut_off})
        samples += [{"temperature": temperature, **sample} for sample in judge.shown(Sentences.of(text))]
        if temperature == settings.compared:
            by_block = judge.by_block(Sentences.of(text))
    write_json(work.folder / "samples.json", {"format": 1, "samples": samples})
    write_json(work.folder / "result.json", {"format": 1, "sweep": sweep, "by_block": by_block})
