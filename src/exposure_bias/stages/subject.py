"""What nearly every job that measures a run starts with."""

from exposure_bias.data.corpus import Corpus
from exposure_bias.modeling.models.trained import Trained
from exposure_bias.modeling.training import devices
from exposure_bias.store.plan import Work


def subject_of(work: Work) -> tuple[Trained, Corpus]:
    """The run to measure, on the job's device, and the real corpus."""
    return Trained.load(work.inputs["run"], devices.for_job(work)), Corpus.load(work.inputs["corpus"])
