"""Sample from a run at each temperature, and judge the text."""

from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.evaluation.generation import Judge
from exposure_bias.files import write_json
from exposure_bias.search.sampling import Sampler, from_prior
from exposure_bias.steps.work import Work
from exposure_bias.training import devices, randomness
from exposure_bias.training.trained import Trained


def run(work: Work) -> None:
    device = devices.set_up(work.options["device"], work.options["threads"])
    trained = Trained.load(work.inputs["run"], device)
    judge = Judge(Corpus.load(work.inputs["corpus"]), work.settings["order"], work.settings["samples"])
    sweep = []
    for temperature in sorted(work.settings["temperatures"]):
        randomness.seed_torch(trained.seed, "generation", device=device)
        text = from_prior(trained.model, len(judge.reference), 2 * trained.text["max_tokens"], Sampler(temperature))
        sweep.append({"temperature": temperature, **judge.measure(Sentences.of(text))})
    write_json(work.folder / "result.json", {"format": 1, "sweep": sweep})
    work.record["device"] = devices.describe(device)
