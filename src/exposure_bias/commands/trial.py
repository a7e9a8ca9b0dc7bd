"""`exposure-bias try ROW`: a few training steps of one row in this process, which store nothing."""

import math
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from exposure_bias.base.errors import UserError
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.methods.base import Loss, Method
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.training import devices
from exposure_bias.modeling.training.schedules import batches, rate_factor
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.modeling.training.update import update
from exposure_bias.project.trainers import absent_runs, task_of
from exposure_bias.stages.questions import Study

SHOWN = 3  # sentences


def try_row(study: Study, name: str, steps: int, device_name: str | None) -> Iterator[str]:
    """The lines to print. The steps are the first ones of the row's run with the first seed."""
    if not (row := study.row_named(name)).is_trained:
        raise UserError(f"{row.label} has `method: none`, so it has no training step to try.")
    job, hardware = study.train(row, study.settings.seeds[0]), study.plan.hardware
    device = devices.set_up(device_name or hardware.device, hardware.threads)
    if any(
        teacher.is_trained and role in absent_runs(job) for role, teacher in study.settings.teachers_of(row).items()
    ):
        yield "Its teacher has not been trained yet, so an untrained one stands in."
    if "start" in absent_runs(job):
        yield "The row that it starts from has not been trained yet, so it starts from untrained weights."
    task = task_of(study, job, device)
    task.method = watched = _Watched(task)
    settings, seconds, tokens = task.settings, 0.0, 0
    per_epoch = math.ceil(len(task.lengths) / settings.step_size)
    yield f"{job.title}, on {devices.describe(device)}. The loss is in nats per sentence."
    for indices, step, epoch in islice(batches(len(task.lengths), settings.step_size, task.seed), steps):
        task.optimizer.rate_factor = rate_factor(settings, step, per_epoch, [])
        began = time.perf_counter()
        loss = update(task, indices, step, epoch, task.seed, settings.clip)
        values = {"loss": (loss.total, len(indices)), **loss.counters}
        shown = (f"{name} {float(above) / float(below):.4g}" for name, (above, below) in values.items() if below)
        if step:  # the first one warms up
            seconds, tokens = seconds + time.perf_counter() - began, tokens + int(task.lengths[indices].sum())
        yield f"step {step + 1}: {', '.join(shown)}"
        if not loss.total.isfinite():
            raise UserError(f"The loss or its gradient is not finite at step {step + 1}.")
    yield from [f"{tokens / seconds:,.0f} tokens a second."] if tokens else []
    yield from watched.sentences()
    if steps > 0 and not watched.gave_gradient:
        cause = "All the draws for each input had the same reward" if "no_signal" in loss.counters else ""
        raise UserError(
            f"The method's loss gave the model no gradient. {cause or 'Look for a detach(), or a factor of 0'}."
        )


class _Watched(Method):
    """The row's method, noting what it has the decoder read and whether its loss reaches the decoder."""

    def __init__(self, task: Trainer):
        self.method, self.vocabulary, self.gave_gradient = task.method, task.context.vocabulary, False
        self.read: list[tuple[Batch, Tensor]] = []
        decoder: Any = task.model.decoder
        self.weights = [weight for weight in decoder.parameters() if weight.requires_grad]

        def noting(name: str, reader: Any, batch: Batch, context: Tensor, *others: Any) -> Tensor:
            if reader is decoder:  # and not a frozen copy of it
                self.read.append((batch, context.clone()))
            return getattr(type(reader), name)(reader, batch, context, *others)

        for name in ("states", "loss_in_parts"):
            if hasattr(decoder, name):
                setattr(decoder, name, partial(noting, name, decoder))

    @property
    def clips_summed_gradient(self) -> bool:
        return self.method.clips_summed_gradient

    def optimizer_phase(self, epoch: int) -> int:
        return self.method.optimizer_phase(epoch)

    def loss(self, step: Step) -> Loss:
        return next(self.losses(step))

    def losses(self, step: Step) -> Iterator[Loss]:
        self.read.clear()
        return map(self._checked, self.method.losses(step))

    def _checked(self, loss: Any) -> Loss:
        if not isinstance(loss, Loss) or loss.total.dim():
            raise UserError("The method's `loss` must return a Loss, whose total is one number.")
        if not loss.total.requires_grad:
            return Loss(loss.total + 0 * self.weights[0].sum(), loss.counters)
        if not self.gave_gradient:
            gradients = torch.autograd.grad(loss.total, self.weights, retain_graph=True, allow_unused=True)
            self.gave_gradient = any(gradient is not None and bool(gradient.any()) for gradient in gradients)
        return loss

    def sentences(self) -> Iterator[str]:
        assert self.vocabulary is not None
        for number, (batch, context) in enumerate(self.read, 1):
            yield f"\nWhat the model read in the last step{f', in pass {number}' if len(self.read) > 1 else ''}:"
            for gold, read in zip(*(batch.padded(ids)[:SHOWN].tolist() for ids in (batch.words, context)), strict=True):
                length = gold.index(END) if END in gold else len(gold)
                yield f"  text: {self.vocabulary.text(gold[:length])}\n  read: {self.vocabulary.text(read[:length])}"
