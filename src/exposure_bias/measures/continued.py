"""Continue the prompts under each decoder, and measure the text against the oracle."""

import logging
from typing import Literal

from exposure_bias.errors import UserError
from exposure_bias.files import read_json, write_json
from exposure_bias.search.settings import Strategy
from exposure_bias.settings import Samples, Section, Several
from exposure_bias.store.work import Work

log = logging.getLogger(__name__)


class Settings(Section):
    decoders: Several[Strategy] = [Strategy(temperature=0), Strategy(), Strategy(top_p=0.9)]
    particles: Samples = 32  # draws of z that stand for a latent row's prior
    protocol: Literal["arora"] | None = None  # then a text may end, and the error counts from the prompt's start


def run(work: Work, settings: Settings) -> None:
    from exposure_bias.estimators.continuations import continued, judged, scored
    from exposure_bias.estimators.oracle import Errors
    from exposure_bias.models.trained import Trained
    from exposure_bias.training import devices, randomness

    device, given = devices.for_job(work), read_json(work.inputs["prompts"] / "result.json")
    oracle, trained = (Trained.load(work.inputs[name], device) for name in ("oracle", "run"))
    if trained.vocabulary.words != oracle.vocabulary.words:
        raise UserError("This row and `continuations.oracle` have different vocabularies, so they cannot be compared.")
    prompts, texts = given["prompts"], dict(given["references"])
    length, is_aroras = len(texts["real"][0]), bool(settings.protocol)
    for strategy in settings.decoders:
        log.info("continuing %d prompts: %s", len(prompts), strategy.name)
        randomness.seed_torch(trained.seed, "continuations", device=device)
        texts[strategy.name] = continued(trained.model, prompts, length, strategy, settings.particles, is_aroras)

    errors, results, samples = Errors.between(oracle.model, trained.model, settings.particles, trained.seed), [], []
    vocabulary, of_real = trained.vocabulary, scored(errors, prompts, texts["real"], length)
    for name, continuations in texts.items():
        log.info("measuring against the oracle: %s", name)
        own = of_real if name == "real" else scored(errors, prompts, continuations, length)
        results.append({"decoder": name, **judged(own, of_real, with_prompt=is_aroras)})
        for prompt, ids, real in zip(prompts, continuations, texts["real"], strict=True):
            shown = {
                "text": vocabulary.text(ids),
                "prompt": vocabulary.text(prompt),
                "reference": vocabulary.text(real),
            }
            samples.append({"decoder": name, **shown, "tokens": vocabulary.decode(ids)})
    write_json(work.folder / "result.json", {"format": 1, "decoders": results})
    write_json(work.folder / "samples.json", {"format": 1, "samples": samples})
