"""Measure a run that was trained on the oracle's text against the oracle itself."""

from exposure_bias.errors import UserError
from exposure_bias.files import write_json
from exposure_bias.settings import Count, Samples, Section
from exposure_bias.store.work import Work


class Settings(Section):
    prefixes: Samples = 2000
    corrupt_at: Count = 3
    particles: Samples = 32


def run(work: Work, settings: Settings) -> None:
    from exposure_bias.estimators.oracle import Errors
    from exposure_bias.models.trained import Trained
    from exposure_bias.search.sampling import Sampler, from_prior
    from exposure_bias.training import devices, randomness

    device = devices.for_job(work)
    oracle, student = (Trained.load(work.inputs[name], device) for name in ("oracle", "run"))
    if student.vocabulary.words != oracle.vocabulary.words:
        raise UserError("This row and `oracle.teacher` have different vocabularies, so they cannot be compared.")
    length, seed = oracle.text["max_tokens"], student.seed

    def text_of(trained: Trained, purpose: str) -> list[list[int]]:
        randomness.seed_torch(seed, purpose, device=device)
        return from_prior(trained.model, settings.prefixes, length, Sampler())

    true_text, own_text = text_of(oracle, "oracle prefixes"), text_of(student, "own prefixes")
    errors = Errors.between(oracle.model, student.model, settings.particles, seed, length)
    result = errors.compounding(true_text, own_text)
    result |= errors.recovery(true_text, settings.corrupt_at, len(oracle.vocabulary), seed)
    write_json(work.folder / "result.json", {"format": 1, **result})
