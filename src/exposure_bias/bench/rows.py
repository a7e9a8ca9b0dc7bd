"""The rows that the benchmark runs, built as the workflow builds them."""

import resource
import sys
from typing import Any

import torch

from exposure_bias.data.corpus import Corpus
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.vectors import Vector
from exposure_bias.jobs import train
from exposure_bias.methods.base import Method
from exposure_bias.methods.registry import method_class
from exposure_bias.models.settings import ModelSettings
from exposure_bias.reports.parts.published import TABLE_1
from exposure_bias.training.sentence_task import SentenceTask
from exposure_bias.training.settings import RunSettings, TrainingSettings

HIDDEN = 256
SEED = 1
# The paper's model and optimiser, with nothing added.
TRAINING = TrainingSettings.from_identity(
    {"learning_rate": 0.001, "evaluations_per_epoch": 2, "patience": None, "max_epochs": 1, "curve_sentences": 1}
)
ROWS = TABLE_1 | {f"{label}-DET": TABLE_1[label]._replace(latent=False) for label in ("WDROP-0.9", "SS-0.90")}
ROWS["ERPO-ALPHA-1"] = TABLE_1["OURS"]._replace(settings={"alpha": 1, "beta": 0.065})  # from Figure 4


def method_of(label: str) -> Method:
    return method_class(ROWS[label].method)(**_method_settings(label))


def _method_settings(label: str) -> dict[str, Any]:
    return {"temperature": 0.067} if ROWS[label].method == "raml" else ROWS[label].settings


def task_of(
    label: str, corpus: Corpus, vectors: Vector, device: torch.device, precision: str, hidden: int
) -> SentenceTask:
    settings = RunSettings(
        model=ModelSettings.from_identity({"hidden": hidden}),
        training=TRAINING.model_copy(update={"precision": precision}),
        method_name=ROWS[label].method,
        method=_method_settings(label),
        latent=ROWS[label].latent,
        seed=SEED,
    )
    # No row here asks for a target share, so the table of shares stays empty.
    return train.build_task(settings, train.Materials(corpus, vectors, GoldShare([], [])), device)


def peak_megabytes(device: torch.device) -> float:
    """The most memory that this process has held: on a GPU, the GPU's."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
