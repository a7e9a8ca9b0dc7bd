"""Measure a run that was trained on the oracle's text against the oracle itself."""

from exposure_bias.evaluation.oracle import Errors, predictor
from exposure_bias.files import write_json
from exposure_bias.search.sampling import Sampler, from_prior
from exposure_bias.steps.work import Work
from exposure_bias.training import devices, randomness
from exposure_bias.training.trained import Trained


def run(work: Work) -> None:
    settings, device = work.settings, devices.set_up(work.options["device"], work.options["threads"])
    oracle, student = (Trained.load(work.inputs[name], device) for name in ("oracle", "run"))
    length, seed = oracle.text["max_tokens"], student.seed

    def text_of(trained: Trained, purpose: str) -> list[list[int]]:
        randomness.seed_torch(seed, purpose, device=device)
        return from_prior(trained.model, settings["prefixes"], length, Sampler())

    true_text, own_text = text_of(oracle, "oracle prefixes"), text_of(student, "own prefixes")
    errors = Errors(
        predictor(oracle.model, 1, seed), predictor(student.model, settings["particles"], seed), length, device
    )
    result = errors.compounding(true_text, own_text)
    result |= errors.recovery(true_text, settings["corrupt_at"], len(oracle.vocabulary), seed)
    write_json(work.folder / "result.json", {"format": 1, **result})
    work.record["device"] = devices.describe(device)
