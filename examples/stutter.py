"""A measure of generated text: the share of tokens that already stand among the few before them."""

from exposure_bias import GeneratedText, Measure

WINDOW = 8


class Stutter(Measure):
    better = "lower"

    def value(self, generated: GeneratedText) -> float:
        tokens = generated.tokens
        repeats = [token in tokens[max(0, place - WINDOW) : place] for place, token in enumerate(tokens)]
        return sum(repeats) / max(1, len(tokens))
