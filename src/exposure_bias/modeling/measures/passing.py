"""pass@K: the chance that at least one of K draws is right, by the unbiased estimate of Chen et al. (2021).

From n draws of which c are right, that is 1 - C(n - c, K) / C(n, K).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from math import comb

from exposure_bias.base.errors import UserError
from exposure_bias.modeling.measures.base import BuiltIn, GeneratedText


class PassAtK(BuiltIn):
    title, better, effect, out_of = "pass@K", "higher", 1.0, 100
    paper = "chen2021evaluating"

    def __init__(self, k: int, check: Callable[[Sequence[GeneratedText]], list[float]]):
        self.k, self.check = k, check

    def batch_values(self, generated: Sequence[GeneratedText]) -> list[float]:
        """A draw's value is the share of its sets of K that pass. Their mean over an input's draws is the estimate."""
        values = self.check(generated)
        if others := set(values) - {0, 1, 100}:
            raise UserError(
                f"pass@{self.k} needs a measure that gives 1 for right and 0 for wrong, and got {others.pop():g}. "
                f"Name another after a colon, as in pass@{self.k}:exact."
            )
        draws = Counter(each.item for each in generated)
        wrong = Counter(each.item for each, value in zip(generated, values, strict=True) if not value)
        if min(draws.values()) < self.k:
            raise UserError(
                f"pass@{self.k} needs at least {self.k} draws for each input, and got {min(draws.values())}."
            )
        return [
            100.0
            if value
            else 100 * (1 - comb(wrong[each.item] - 1, self.k - 1) / comb(draws[each.item] - 1, self.k - 1))
            for each, value in zip(generated, values, strict=True)
        ]
