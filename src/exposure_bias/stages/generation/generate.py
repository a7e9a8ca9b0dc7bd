"""Sample from a run at each temperature, and judge the text."""

from exposure_bias.base.effort import with_progress
from exposure_bias.base.files import write_json
from exposure_bias.data.corpus import Sentences
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.models.decoder import room_after
from exposure_bias.modeling.search.sampling import Sampler, from_prior
from exposure_bias.stages.generation.plan import Generation
from exposure_bias.stages.generation.quality import TextQuality, compared_at
from exposure_bias.stages.subject import subject_of
from exposure_bias.store.plan import Work


def run(work: Work, settings: Generation) -> None:
    trained, corpus = subject_of(work)
    judge, sweep, samples = TextQuality(corpus, settings.order, settings.samples), [], []
    limit = min(2 * trained.text["max_tokens"], room_after(trained.model.decoder, None))
    for temperature in with_progress(sorted(settings.temperatures), "temperatures done", len(settings.temperatures)):
        randomness.seed_torch(trained.seed, "generation", device=trained.model.device)
        text = from_prior(trained.model, len(judge.reference), limit, Sampler(temperature))
        cut_off = sum(len(ids) >= limit for ids in text)
        sweep.append({"temperature": temperature, **judge.measure(Sentences.of(text)), "cut_off": cut_off})
        samples += [{"temperature": temperature, **sample} for sample in judge.shown(Sentences.of(text))]
        if temperature == compared_at(settings.temperatures):
            by_block = judge.by_block(Sentences.of(text))
    write_json(work.folder / "samples.json", {"format": 1, "samples": samples})
    write_json(work.folder / "result.json", {"format": 1, "sweep": sweep, "by_block": by_block})
