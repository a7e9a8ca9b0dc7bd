"""Judge held-out real text as if a model had written it."""

from exposure_bias.data.corpus import Corpus
from exposure_bias.estimators.generation import Judge
from exposure_bias.files import write_json
from exposure_bias.measures import generate
from exposure_bias.store.work import Work


def run(work: Work, settings: generate.Settings) -> None:
    judge = Judge(Corpus.load(work.inputs["corpus"]), settings.order, settings.samples)
    write_json(work.folder / "result.json", {"format": 1, **judge.measure(judge.reference)})
    write_json(work.folder / "samples.json", {"format": 1, "samples": judge.shown(judge.reference)})
