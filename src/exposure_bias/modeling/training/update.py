"""One training step, from a batch to new weights."""

import math
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from exposure_bias.base.errors import UserError
from exposure_bias.data.corpus import Ids
from exposure_bias.modeling.kernels.runtime import make_attention_deterministic
from exposure_bias.modeling.methods.base import Loss
from exposure_bias.modeling.training.trainer import Trainer

Counters = dict[str, tuple[Tensor | float, Tensor | float]]


def update(task: Trainer, indices: Ids, step: int, epoch: float, seed: int, clip: float) -> Loss:
    """An update for each loss that the method yields. With one process, it leaves every result on the device.

    The batch is cut into `accumulate` parts. The loss that it returns is the mean over the updates.
    """
    phase = task.method.optimizer_phase
    if epoch == int(epoch) and phase(int(epoch)) != (phase(int(epoch) - 1) if epoch else 0):
        task.optimizer.forget()
    losses: list[Loss] = []
    for loss in _gradients(task, indices, step, epoch, seed):
        norm = task.optimizer.step(1 if task.method.clips_summed_gradient else len(indices), clip)
        losses.append(Loss(loss.total + 0 * norm, loss.counters))  # a NaN in the gradient shows in the loss
        task.updates += 1
    if not (total := _sum(losses)):
        raise UserError("The method's `losses` must yield at least one loss for each batch.")
    return Loss(total.total / len(losses), total.counters)


def _gradients(task: Trainer, indices: Ids, step: int, epoch: float, seed: int) -> Iterator[Loss]:
    """The loss of each update, once the weights have its gradient."""
    if loss := task.replayed(indices, step, epoch, seed):
        yield loss
        return
    task.model.zero_grad()
    size, is_later = math.ceil(len(indices) / task.settings.accumulate), False
    firsts = task.team.share(range(0, len(indices), size))
    parts = [task.losses(indices[first : first + size], step, epoch, first, seed) for first in firsts]
    while loss := _of_all_processes(task, _gradient(task, parts, is_later)):
        yield loss
        is_later = True


def _gradient(task: Trainer, parts: list[Iterator[Loss]], is_later: bool) -> Loss | None:
    """Of each part's next loss. It returns their sum, or None if no part has another."""
    losses: list[Loss] = []
    for loss in filter(None, (next(part, None) for part in parts)):
        if is_later and not losses:
            task.model.zero_grad()
        if task.model.settings.of_kind.has_torch_attention:
            make_attention_deterministic(loss.total)
        loss.total.backward()
        counters = {name: (_detached(above), _detached(below)) for name, (above, below) in loss.counters.items()}
        losses.append(Loss(loss.total.detach(), counters))
    return _sum(losses)


def _of_all_processes(task: Trainer, own: Loss | None) -> Loss | None:
    """It adds up their gradients too."""
    if task.team.size == 1:
        return own
    sent = own and [float(own.total), {name: list(map(float, pair)) for name, pair in own.counters.items()}]
    total = _sum(Loss(torch.tensor(total), counters) for total, counters in filter(None, task.team.gathered(sent)))
    if total:
        if own is None:
            task.model.zero_grad()
        task.team.add_gradients(task.optimizer.weights)
    return total


def _sum(losses: Iterable[Loss]) -> Loss | None:
    total = None
    for loss in losses:
        total = Loss(total.total + loss.total, _added(total.counters, loss.counters)) if total else loss
    return total


def _added(counters: Counters, more: Counters) -> Counters:
    added = dict(counters)
    for name, (above, below) in more.items():
        added[name] = (added[name][0] + above, added[name][1] + below) if name in added else (above, below)
    return added


def _detached(value: Tensor | float) -> Tensor | float:
    return value.detach() if isinstance(value, Tensor) else value
