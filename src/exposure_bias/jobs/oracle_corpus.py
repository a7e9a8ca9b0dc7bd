"""Sample a corpus from the oracle, with as many sentences as the real one."""

from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.splits import SPLITS
from exposure_bias.models.trained import Trained
from exposure_bias.search.sampling import Sampler, from_prior
from exposure_bias.settings import Section
from exposure_bias.store.work import Work
from exposure_bias.training import devices, randomness


def run(work: Work, settings: Section) -> None:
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
