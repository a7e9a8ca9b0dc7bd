"""Training as a job does it, for a row of Table 1 and a system of Table 2 alike."""

import torch

from exposure_bias.files import write_json
from exposure_bias.store.work import Work
from exposure_bias.training import loop
from exposure_bias.training.settings import LoopSettings


def fit(work: Work, task: loop.Task, settings: LoopSettings | None, seed: int, precision: torch.dtype) -> loop.History:
    """Train from the job's checkpoint if it has one, and write `training.json`. With no settings, only evaluate."""
    saving = loop.Saving(work.checkpoint, work.hardware.checkpoint_seconds, work.checkpoint_saved)
    history = loop.train(task, settings, seed, saving, work.title) if settings else loop.untrained(task, work.title)
    converged = settings is None or history.stale == settings.patience
    summary = {"best": history.best, "converged": converged, "curve": history.curve}
    write_json(work.folder / "training.json", {"format": 1, **summary})
    work.facts.update(precision=str(precision).removeprefix("torch."), training_seconds=history.seconds)
    return history
