"""DITTO (Xu et al. 2022): in a sentence that is repeated, each token should grow less likely with every copy."""

from dataclasses import dataclass

from exposure_bias import Loss, Method, Step


@dataclass(frozen=True)
class Ditto(Method):
    decay: float = 0.5  # the paper's lambda
    copies: int = 3

    def loss(self, step: Step) -> Loss:
        if step.number % 2 == 0:
            return step.loss(context=step.gold, targets=step.gold)
        sentences = [ids[:-1] or ids for ids in step.ids(step.gold)]  # without the end symbol
        own = step.with_ids([ids * self.copies for ids in sentences])
        p = own.log_probs(own.gold, own.gold).exp()

        earlier = own.position - own.gold.new_tensor(list(map(len, sentences)))[own.sentence]  # in the copy before
        q = own.padded(p.detach())[own.sentence, earlier.clamp_min(0)]
        losses = -(1 - (p - self.decay * q).abs()).clamp_min(1e-12).log()
        return Loss((losses * (earlier >= 0)).sum())
