"""Sampling a corpus from the oracle, and measuring a run that was trained on it against the oracle."""

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import write_json
from exposure_bias.base.settings import Section
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.splits import SPLITS
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.models.trained import Trained
from exposure_bias.modeling.search.sampling import Sampler, from_prior
from exposure_bias.modeling.training import devices
from exposure_bias.stages.oracle.errors import Errors
from exposure_bias.stages.oracle.plan import Measuring
from exposure_bias.store.plan import Work


def exposure(work: Work, settings: Measuring) -> None:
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


def oracle_corpus(work: Work, settings: Section) -> None:
    """With as many sentences as the real one."""
    device = devices.for_job(work)
    oracle, real = Trained.load(work.inputs["run"], device), Corpus.load(work.inputs["corpus"])
    randomness.seed_torch(oracle.seed, "oracle corpus", device=device)
    # No sentence is dropped for its length or as a duplicate: the text must follow the oracle's distribution.
    longest = 10 * oracle.text["max_tokens"]
    splits = {
        name: Sentences.of(from_prior(oracle.model, len(split), longest, Sampler()))
        for name, split in real.splits.items()
        if name in SPLITS
    }
    Corpus(real.vocabulary, splits, {"text": oracle.text}).save(work.folder)
