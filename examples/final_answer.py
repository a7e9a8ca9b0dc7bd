"""Whether the last number in an output is the record's `answer`, whatever reasoning comes before it."""

import re
from fractions import Fraction

from exposure_bias import GeneratedText, Measure

NUMBER = re.compile(r"(?:(?<!\d)-)?\d+(?:,\d{3})*(?:\.\d+)?")


def last_number(text: str) -> Fraction | None:
    found = NUMBER.findall(text)
    return Fraction(found[-1].replace(",", "")) if found else None


class FinalAnswer(Measure):
    better = "higher"

    def value(self, generated: GeneratedText) -> float:
        answer = last_number(str(generated.record["answer"]))
        return float(answer is not None and last_number(generated.text) == answer)
