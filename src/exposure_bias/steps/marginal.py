"""A run's test NLL by importance weighting, its perplexity, and its use of the code."""

import math
from typing import Any

from exposure_bias.data.corpus import Corpus
from exposure_bias.evaluation import latent
from exposure_bias.files import write_json
from exposure_bias.steps.work import Work
from exposure_bias.training import devices
from exposure_bias.training.bound import bound
from exposure_bias.training.trained import Trained


def run(work: Work) -> None:
    device = devices.set_up(work.options["device"], work.options["threads"])
    trained = Trained.load(work.inputs["run"], device)
    test = Corpus.load(work.inputs["corpus"]).splits["test"].first(work.settings["importance_sentences"])
    nll = latent.importance_nll(trained.model, test, work.settings["importance_samples"], trained.seed)
    result: dict[str, Any] = {
        "sentences": len(test),
        "bound_nll": bound(trained.model, test, trained.seed).nll.mean().item(),
        "importance_nll": nll.mean().item(),
        "perplexity": math.exp(nll.sum().item() / len(test.ids)),
        "mutual_information": None,
        "active_units": None,
    }
    if trained.model.latent:
        q = latent.posteriors(trained.model, test)
        result.update(
            mutual_information=latent.mutual_information(q, trained.seed), active_units=latent.active_units(q)
        )
    write_json(work.folder / "result.json", {"format": 1, **result})
    work.record["device"] = devices.describe(device)
