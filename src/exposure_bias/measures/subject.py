"""What nearly every measure starts with."""

from exposure_bias.data.corpus import Corpus
from exposure_bias.models.trained import Trained
from exposure_bias.store.work import Work
from exposure_bias.training import devices


def subject_of(work: Work) -> tuple[Trained, Corpus]:
    """The run to measure, on the job's device, and the real corpus."""
    return Trained.load(work.inputs["run"], devices.for_job(work)), Corpus.load(work.inputs["corpus"])
