"""Judge held-out real text as if a model had written it."""

from exposure_bias.data.corpus import Corpus
from exposure_bias.evaluation.generation import Judge
from exposure_bias.files import write_json
from exposure_bias.steps.work import Work


def run(work: Work) -> None:
    judge = Judge(Corpus.load(work.inputs["corpus"]), work.settings["order"], work.settings["samples"])
    write_json(work.folder / "result.json", {"format": 1, **judge.measure(judge.reference)})
