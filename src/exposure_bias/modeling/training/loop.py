"""The training loop: batches, updates, early stopping and resuming."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from torch import Tensor, nn

from exposure_bias.base.errors import UserError
from exposure_bias.base.signals import deferred_signals
from exposure_bias.modeling.kernels.runtime import release_gaps
from exposure_bias.modeling.methods.base import Loss
from exposure_bias.modeling.models import checkpoints
from exposure_bias.modeling.training import own_state
from exposure_bias.modeling.training.averaging import WeightAverage
from exposure_bias.modeling.training.progress import LiveCurves, Progress
from exposure_bias.modeling.training.schedules import batches, rate_factor
from exposure_bias.modeling.training.settings import LoopSettings
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.modeling.training.update import update

READ_EVERY = 25  # steps between reading losses back from the device
EARLY = 5  # steps after which a run says that its rewards are all equal

log = logging.getLogger(__name__)


class Saving(NamedTuple):
    path: Path
    seconds: float  # between two checkpoints
    done: Callable[[], None] = lambda: None
    curves: Path | None = None  # a folder for TensorBoard


@dataclass
class History:
    step: int = 0
    updates: int = 0  # more than the steps, if the method makes several in one
    seconds: float = 0
    curve: list[dict[str, float]] = field(default_factory=list)  # one point for each evaluation
    best: int = 0  # an index into `curve`
    sums: dict[str, list[float]] = field(default_factory=dict)  # the counters since the last evaluation
    operations: int | None = 0  # of the steps so far. Unknown if the checkpoint that it resumed from had no count

    @property
    def stale(self) -> int:
        """How many evaluations have passed without a better one."""
        return max(0, len(self.curve) - 1 - self.best)


def train(task: Trainer, settings: LoopSettings, seed: int, saving: Saving, title: str) -> History:
    """Train until validation stops improving, and leave the best weights in the model.

    The state is saved at intervals and on SIGTERM or SIGINT, and taken up from there.
    """
    average = WeightAverage(task.model, settings)
    history, best = _restore(task, average, saving.path)
    size, steps = settings.step_size, math.ceil(len(task.lengths) / settings.step_size)
    total = settings.total_steps(steps)
    progress = Progress(steps, settings.steps_between_evaluations(steps), settings.patience, total)
    team, saved = task.team, time.monotonic()
    check_state = own_state.watch(task) if team.size > 1 else lambda: None
    began = saved - history.seconds
    unread: list[tuple[Loss, int]] = []
    coming = batches(len(task.lengths), size, seed, history.step)
    with deferred_signals() as signals, closing(LiveCurves(saving.curves, history.curve)) as live:
        while (
            history.step < total
            and settings.share_of_operations(history.operations) < 1
            and history.stale != settings.patience
        ):
            indices, _, epoch = next(coming)
            errors = list(map(task.criterion.error, history.curve))
            task.optimizer.rate_factor = rate_factor(settings, history.step, steps, errors, history.operations)
            counted, updated = task.context.operations.total, task.updates
            loss = update(task, indices, history.step, epoch, seed, settings.clip)
            unread.append((loss, len(indices)))
            history.step += 1
            history.updates += task.updates - updated
            own = task.context.operations.total - counted, max(signals, default=0), time.monotonic() - saved
            operations, stops, unsaved = zip(*team.gathered(own), strict=True)
            if history.operations is not None:
                history.operations += sum(operations)
            spent = settings.share_of_operations(history.operations)
            average.update(history.step)
            progress.count_step(int(task.lengths[indices].sum()))

            evaluating = settings.evaluates_after(history.step, steps) or history.step == total or spent >= 1
            progress.total_steps = min(total, math.ceil(history.step / spent)) if spent else total
            save_now = any(stops) or max(unsaved) >= saving.seconds
            if evaluating or save_now or len(unread) == READ_EVERY or history.step == EARLY:
                check_state()
                _read(unread, history, title)
                _warn_if_no_signal(history, min(EARLY, total))
                release_gaps()
            if evaluating:
                with average.in_model():
                    point = _evaluate(task, history, steps, title)
                    if not best or task.criterion.error(point) < task.criterion.error(history.curve[history.best]):
                        history.best = len(history.curve) - 1
                        best = {name: value.to("cpu", copy=True) for name, value in task.model.to_store().items()}
                progress.count_evaluation()
                progress.show(history.step, history.stale, point)
                live.add(history.step, point)
                release_gaps()
            elif not unread and progress.due():
                progress.show(history.step, history.stale, _means(history))
                live.add(history.step, _means(history))
            history.seconds = time.monotonic() - began
            if save_now:
                team.by_first(partial(_save, task, average, history, best, saving))
                saved = time.monotonic()
                if any(stops):
                    log.info("saved at step %d; the same command resumes from there", history.step)
                    raise SystemExit(128 + max(stops))
    _load(task.model, best)
    return history


def untrained(task: Trainer, title: str) -> History:
    """The history of a model that is only evaluated."""
    history = History()
    _evaluate(task, history, 1, title)
    return history


def _save(task: Trainer, average: WeightAverage, history: History, best: dict[str, Tensor], saving: Saving) -> None:
    state = {"model": task.model.to_store(), "optimizer": task.optimizer.state, "own": own_state.saved(task)}
    state["snapshots"] = task.context.frozen.saved()
    checkpoints.save(saving.path, {**state, "average": average.values, "best": best, "history": asdict(history)})
    saving.done()


def _restore(task: Trainer, average: WeightAverage, resume: Path) -> tuple[History, dict[str, Tensor]]:
    if not resume.exists():
        return History(), {}
    state = checkpoints.load(resume)
    if not own_state.restore(task, state["own"]):
        log.warning("starting over, since your code keeps state that the checkpoint could not hold")
        return History(), {}
    _load(task.model, state["model"])
    task.optimizer.restore(state["optimizer"])
    task.context.frozen.restore(state.get("snapshots", {}))
    average.restore(state["average"])
    log.info("resuming from step %d", state["history"]["step"])
    return History(**{"operations": None, "updates": state["history"]["step"]} | state["history"]), state["best"]


def _load(model: nn.Module, weights: dict[str, Tensor]) -> None:
    """A parameter that was not saved keeps its value."""
    model.load_state_dict(model.state_dict() | weights)


def _read(unread: list[tuple[Loss, int]], history: History, title: str) -> None:
    """Add up the latest steps, in order, so that the sums do not depend on when this is called."""
    for step, (loss, sentences) in enumerate(unread, history.step - len(unread) + 1):
        _require_finite("loss", loss.total.item(), step, title)
        for name, pair in {"loss": (loss.total, sentences), **loss.counters}.items():
            sums = history.sums.setdefault(name, [0.0, 0.0])
            for index, value in enumerate(pair):
                sums[index] += value.item() if isinstance(value, Tensor) else value
    unread.clear()


def _warn_if_no_signal(history: History, step: int) -> None:
    shares = {point["no_signal"] for point in (*history.curve, _means(history)) if "no_signal" in point}
    if history.step == step and shares == {1}:
        log.warning(
            "warning: so far all the draws for each input had the same reward, so there is nothing to learn from. "
            "Check the reward, draw more samples, or start from a model that is sometimes right."
        )


def _means(history: History) -> dict[str, float]:
    return {name: above / below for name, (above, below) in history.sums.items() if below}


def _evaluate(task: Trainer, history: History, steps: int, title: str) -> dict[str, float]:
    task.model.eval()
    point = _means(history) | task.team.by_first(task.evaluate)
    task.model.train()
    for name, value in point.items():
        _require_finite(name, value, history.step, title)
    history.curve.append({"step": history.step, "epoch": history.step / steps, **point})
    history.sums = {}
    return point


def _require_finite(name: str, value: float, step: int, title: str) -> None:
    if not math.isfinite(value):
        raise UserError(
            f"{title}: the {name} became {'NaN' if math.isnan(value) else value} at step {step}. "
            "Lower the learning rate or change the row's settings."
        )
