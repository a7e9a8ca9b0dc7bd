"""Tan et al. (2018): learn from sentences that mix gold words, words like them, and the model's own."""

from dataclasses import dataclass

import torch

from exposure_bias import Loss, Method, Step, Turn


@dataclass(frozen=True)
class Interpolation(Method):
    model_share: float = 0.1  # these two shares grow from 0, over `epochs`
    reward_share: float = 0.1
    epochs: float = 2.0
    temperature: float = 0.1

    def loss(self, step: Step) -> Loss:
        progress = min(1, step.epoch / self.epochs)
        gold, similar = step.padded(step.gold), step.padded(step.draw_from_reward(self.temperature))

        def choose(turn: Turn) -> torch.Tensor:
            words, like_them = gold[turn.sentence, turn.position], similar[turn.sentence, turn.position]
            drawn = 1 + torch.multinomial(turn.logits[:, 1:].softmax(1), 1)[:, 0]  # never the end symbol, which is 0
            luck = torch.rand(len(words), device=words.device)
            chosen = like_them.where(luck < progress * (self.model_share + self.reward_share), words)
            return drawn.where((luck < progress * self.model_share) & (words != 0), chosen)

        own = step.roll_out(choose, max_tokens=gold.shape[1])
        return Loss(own.loss(context=own.gold, targets=own.gold).total, step.counters(context=own.gold))
