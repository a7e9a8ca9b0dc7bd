"""The rows that the benchmark runs, built as the workflow builds them."""

import resource
import sys

import torch

from exposure_bias.data.corpus import Corpus
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.vectors import Vector
from exposure_bias.methods.base import Method
from exposure_bias.methods.registry import method_class
from exposure_bias.report.published import TABLE_1
from exposure_bias.steps import train
from exposure_bias.training import loop
from exposure_bias.training.sentence_task import SentenceTask

HIDDEN = 256
SCHEDULE = loop.Schedule(batch_size=64, clip=5, evaluations_per_epoch=2, patience=None, max_epochs=1, seed=1)
ROWS = TABLE_1 | {f"{label}-DET": TABLE_1[label]._replace(latent=False) for label in ("WDROP-0.9", "SS-0.90")}
ROWS["ERPO-ALPHA-1"] = TABLE_1["OURS"]._replace(settings={"alpha": 1, "beta": 0.065})  # from Figure 4


def method_of(label: str) -> Method:
    row = ROWS[label]
    return method_class(row.method)(**({"temperature": 0.067} if row.method == "raml" else row.settings))


def task_of(
    label: str, corpus: Corpus, vectors: Vector, device: torch.device, precision: str, hidden: int
) -> SentenceTask:
    settings = {"hidden": hidden, "code": 32, "latent": ROWS[label].latent, "precision": precision}
    settings |= {"seed": SCHEDULE.seed, "learning_rate": 0.001, "curve_sentences": 1}
    # No row here asks for a target share, so the table of shares stays empty.
    return train.build_task(settings, method_of(label), corpus, vectors, GoldShare([], []), device)


def peak_megabytes(device: torch.device) -> float:
    """The most memory that this process has held: on a GPU, the GPU's."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
