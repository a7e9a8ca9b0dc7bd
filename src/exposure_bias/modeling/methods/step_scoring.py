"""The part of a step that scores its sentences, by the trained model or a frozen one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels.parts import recomputed
from exposure_bias.modeling.methods.base import TEACHER, Loss
from exposure_bias.modeling.methods.step_batch import BatchStep
from exposure_bias.modeling.models.decoder import (
    LossOfStates,
    holding,
    sum_over_states,
    training_loss,
)
from exposure_bias.modeling.models.dropout import learning_without_dropout


class ScoringStep(BatchStep):
    # Other models

    def by(self, model: str | None) -> Self:
        """The same sentences with a frozen model, which scores, samples and searches without a gradient.

        `model` is a `Teacher` field's value or a snapshot's name. None is the model as its training began.
        Any step that is made from this one has the trained model again.
        """
        own, frozen = self._by_trained, self._run.frozen[model]
        given = replace(own._given, z=own._given.z.new_zeros(len(self._batch), frozen.z_size))
        return replace(own, _decoder=frozen, _given=given, _trained=(own._decoder, own._given))

    def snapshot(self, name: str, share: float = 1) -> None:
        """Freeze a copy of the model under this name, or move that copy by a `share` of the way towards the model."""
        if not 0 < share <= 1:
            raise ValueError(f"share must be above 0 and at most 1, not {share}.")
        self._run.frozen.snapshot(name, self._by_trained._decoder, share, self.number)

    def without_dropout(self) -> Self:
        """The same step, and any that is made from it, with the model's dropout off."""
        return replace(self, _has_dropout=False)

    @contextmanager
    def reading_inputs_once(self) -> Iterator[None]:
        """Within this, a pretrained model reads the inputs once for both its draws and the sums of one loss.

        The weights must stay as they are, so yield the loss only after it.
        """
        with ExitStack() as stack:
            with self._scoring():
                stack.enter_context(holding(self._decoder, self._given))
            yield

    # The model

    def loss(
        self, context: Tensor, targets: Tensor, weights: Tensor | Callable[[Tensor], Tensor] | None = None
    ) -> Loss:
        """The sum of -weight * log p(target | the context's earlier words, z), by the fast path.

        It includes the study's label smoothing.
        `weights` is [N], or a function that gives each token's weight from its own p(target), with no gradient.
        """
        self._check(context=context, targets=targets)
        if isinstance(weights, Tensor):
            self._check(weights=weights)
            if weights.requires_grad:
                losses = nn.functional.cross_entropy(
                    self.logits(context), targets, reduction="none", label_smoothing=self.label_smoothing
                )
                return Loss((weights * losses).sum(), self.counters(context))
        with self._scoring():
            self._count(gradient=torch.is_grad_enabled())
            total = training_loss(
                self._decoder, self._batch, context, targets, self._given, weights, self.label_smoothing
            )
        return Loss(total, self.counters(context))

    def states(self, context: Tensor) -> Tensor:
        """[N, H] the hidden state from which each token is predicted, given the context's earlier words."""
        self._check(context=context)
        with self._scoring():
            self._count(gradient=torch.is_grad_enabled(), logits=False)
            return self._decoder.states(self._batch, context, self._given)

    def logits(self, context: Tensor) -> Tensor:
        """[N, V] the logits at each token, given the context's earlier words. For a loss of your own."""
        return self._logits_of(self._states_for_logits(context))

    def log_probs(self, context: Tensor, targets: Tensor) -> Tensor:
        """[N] each log p(target | the context's earlier words, z)."""
        self._check(targets=targets)
        with self._gradient():
            return self._decoder.output.log_probs(self._states_for_logits(context), targets)

    def sum_over_logits(self, context: Tensor, loss_of: Callable[..., Tensor], *others: Self) -> Tensor:
        """The sum of `loss_of(tokens, logits)` over blocks of tokens, in far less memory than `logits` needs.

        `tokens` indexes the N tokens. For each of `others`, such as `step.by(teacher)`, it is also given that step's
        logits. It may be called again for the gradient.
        """
        theirs = [(step, step._states_for_logits(context)) for step in others]

        def of_block(tokens: Tensor, states: Tensor) -> Tensor:
            return loss_of(tokens, self._logits_of(states), *(step._logits_of(own[tokens]) for step, own in theirs))

        def of_states(tokens: Tensor | slice, states: Tensor) -> Tensor:
            numbers, blocks = torch.arange(len(context), device=self._device)[tokens], self._decoder.output.blocks
            parts = [partial(of_block, numbers[block], states[block]) for block in blocks(len(states))]
            return torch.stack(recomputed(parts, release_every=4 if states.is_cpu else None)).sum()

        return self._sum_over_states(context, of_states)

    def sum_over_log_probs(self, context: Tensor, targets: Tensor, loss_of: LossOfStates) -> Tensor:
        """The sum of `loss_of(tokens, log_probs)` over blocks of tokens. On a large model it saves time and memory."""
        self._check(targets=targets)
        output = self._decoder.output
        return self._sum_over_states(
            context, lambda tokens, states: loss_of(tokens, output.log_probs(states, targets[tokens]))
        )

    def teacher_logits(self, context: Tensor) -> Tensor:
        """[N, V] the same as `logits`, by the model that the method's first `Teacher` field names."""
        return self.by(TEACHER).logits(context)

    @property
    def output_weights(self) -> Tensor:
        """[V, H] the weights of the output layer, with a gradient."""
        return self._decoder.output.weight.clone()

    @property
    def kl(self) -> Tensor:
        """[B] the KL term that the loop adds to the method's loss. It is zero for a deterministic row."""
        return self._given.z.new_zeros(len(self._batch)) if self._kl is None else self._kl.clone()

    @property
    def label_smoothing(self) -> float:
        """`training.label_smoothing`, for a loss that is made from `logits`."""
        return self._run.label_smoothing

    @property
    def module(self) -> nn.Module:
        """What the method's `make_module` returned, as trained so far."""
        if self._run.module is None:
            raise ValueError("To have a module, a method needs `make_module`.")
        return self._run.module

    def counters(self, context: Tensor) -> dict[str, tuple[Tensor | float, Tensor | float]]:
        """The gold share: how many of the words that the decoder reads are the gold ones."""
        is_gold, is_real = (context == self._batch.words)[self._batch.previous], self._batch.is_real
        if is_real is None:
            return {"gold_share": (is_gold.sum(), len(is_gold))}
        is_read = is_real[len(self._batch) :]
        return {"gold_share": ((is_gold & is_read).sum(), is_read.sum())}

    def _gradient(self) -> AbstractContextManager[Any]:
        """A frozen model has none."""
        return torch.no_grad() if self._trained else nullcontext()

    def _scoring(self) -> AbstractContextManager[Any]:
        if self._trained:
            return torch.no_grad()
        is_training = getattr(self._decoder, "training", True)  # a model that was loaded in a notebook is not
        is_ready = is_training and (self._has_dropout or not self._decoder.drops_out)
        return nullcontext() if is_ready else learning_without_dropout(self._decoder)

    def _count(self, gradient: bool = False, logits: bool = True) -> None:
        self._run.operations.add_pass(self._decoder, self._given, len(self._batch.words), gradient, logits)

    def _logits_of(self, states: Tensor) -> Tensor:
        with self._gradient():
            return self._decoder.output(states)

    def _states_for_logits(self, context: Tensor) -> Tensor:
        self._check(context=context)
        with self._scoring():
            self._count(gradient=torch.is_grad_enabled())
            return self._decoder.states(self._batch, context, self._given)

    def _sum_over_states(self, context: Tensor, loss_of: LossOfStates) -> Tensor:
        self._check(context=context)
        own = () if self._run.module is None else self._run.module.parameters()
        with self._scoring():
            self._count(gradient=torch.is_grad_enabled())
            return sum_over_states(self._decoder, self._batch, context, self._given, loss_of, own)

    def _check(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            if tensor.shape != (shape := self._batch.words.shape):
                raise ValueError(f"{name} must have the shape of gold, {[*shape]}, not {[*tensor.shape]}.")
