"""A run's numbers for Table 1, from its best checkpoint."""

from exposure_bias.data.corpus import Corpus
from exposure_bias.files import write_json
from exposure_bias.steps.work import Work
from exposure_bias.training import devices
from exposure_bias.training.bound import bound
from exposure_bias.training.trained import Trained


def run(work: Work) -> None:
    device = devices.set_up(work.options["device"], work.options["threads"])
    trained, splits = Trained.load(work.inputs["run"], device), Corpus.load(work.inputs["corpus"]).splits
    splits["train"] = splits["train"].first(work.settings["train_sentences"])
    bounds = {name: bound(trained.model, sentences, trained.seed) for name, sentences in splits.items()}
    result = {f"{name}_nll": value.nll.mean().item() for name, value in bounds.items()}
    write_json(work.folder / "result.json", {"format": 1, **result, "kl": bounds["test"].kl.mean().item()})
    work.record["device"] = devices.describe(device)
