"""Parity with rare reasoning (Tsilivis et al. 2025): is the number of ones among some bits odd?

A quarter of the demonstrations write the running parity after each bit, and the rest only the answer.
"""

from collections.abc import Iterator
from itertools import accumulate
from operator import xor
from random import Random

from exposure_bias import Source

BITS = 12


class Parity(Source):
    extra_tests = ("longer",)

    def records(self, split: str, random: Random) -> Iterator[dict[str, str]]:
        inputs = Random(0).sample(range(2**BITS), 2**BITS)  # one order for all splits, so that they share no input
        numbers = {
            "test": inputs[:500],
            "valid": inputs[500:700],
            "train": random.choices(inputs[700:], k=32_000 if split == "train" else 0),
            "longer": random.sample(range(2 ** (BITS + 2)), 500),
        }
        for number in numbers[split]:
            bits = format(number, f"0{BITS + 2 if split == 'longer' else BITS}b")
            running = list(map(str, accumulate(map(int, bits), xor)))
            output = running if random.random() < 0.25 else running[-1:]
            yield {"input": " ".join(bits), "output": " ".join(output), "answer": running[-1]}
