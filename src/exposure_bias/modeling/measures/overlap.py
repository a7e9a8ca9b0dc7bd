"""BLEU (Papineni et al. 2002), chrF (Popović 2015) and the length ratio, as sacrebleu computes them."""

from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.data.references import UNKNOWN_MARK, Conventions
from exposure_bias.data.tokens import on_one_line
from exposure_bias.modeling.measures.base import BuiltIn, GeneratedText, Measured

_UNMATCHED = "\ufffc"  # stands for a reference's unknown word, and is in no output


class Overlap(BuiltIn):
    better, effect, out_of = "higher", 0.5, 100
    _field = "score"  # of sacrebleu's result

    def metric(self, conventions: Conventions, smoothed: bool = False) -> Any:
        return _bleu(conventions.lowercase, conventions.tokenizer, smoothed)

    def value(self, generated: GeneratedText) -> float:
        """One sentence's own score, for which BLEU is smoothed."""
        [line], streams = streams_of([generated])
        metric = self.metric(generated._conventions, smoothed=True)
        return getattr(metric.sentence_score(line, [text for (text,) in streams]), self._field)

    def of_corpus(self, generated: Sequence[GeneratedText]) -> Measured:
        """The items are the jackknife's pseudo-values. sacrebleu has no public way to a sentence's statistics."""
        metric = self.metric(generated[0]._conventions)
        if not (hasattr(metric, "_extract_corpus_statistics") and hasattr(metric, "_compute_score_from_stats")):
            raise UserError("This version of sacrebleu cannot be used. Install the one in constraints.txt.")
        each = np.array(metric._extract_corpus_statistics(*streams_of(generated)))
        totals = np.vstack([each.sum(0), each.sum(0) - each])  # of all sentences, and of all but one
        whole, *without = (getattr(metric._compute_score_from_stats(total), self._field) for total in totals.tolist())
        return Measured(whole, (whole + (len(each) - 1) * (np.mean(without) - np.array(without))).tolist())

    def signature(self, generated: Sequence[GeneratedText]) -> str:
        metric = self.metric(generated[0]._conventions)
        metric.corpus_score(*streams_of(generated))  # which counts the references
        return str(metric.get_signature())


class BLEU(Overlap):
    title = "BLEU"

    def value(self, generated: GeneratedText) -> float:
        """On plain text it counts the model's tokens, and so serves any script."""
        gold = generated._gold_tokens
        return super().value(generated) if gold is None else 100 * sentence_bleu(generated.tokens, gold)

    def obstacle(self, generated: Sequence[GeneratedText]) -> str | None:
        tokenize = self.metric(generated[0]._conventions).tokenizer
        long = sum(len(tokenize(on_one_line(each.reference)).split()) >= 4 for each in generated)
        if long >= len(generated) / 4:
            return None
        return "BLEU needs runs of four words, and the references are mostly shorter: use exact match or chrF"


class ChrF(Overlap):
    title = "chrF"

    def metric(self, conventions: Conventions, smoothed: bool = False) -> Any:
        from sacrebleu.metrics.chrf import CHRF

        return CHRF(lowercase=conventions.lowercase)


class LengthRatio(Overlap):
    title, better, effect, out_of, _field = "Length ratio", None, None, 1, "ratio"  # type: ignore[assignment]


def streams_of(generated: Sequence[GeneratedText]) -> tuple[list[str], Any]:
    """The outputs and their references, as sacrebleu would read them from files with a line for each."""
    lines = [list(map(on_one_line, each.references)) for each in generated]
    if not generated[0]._conventions.unknown_matches:
        lines = [list(map(_unmatched, line)) for line in lines]
    return [on_one_line(each.text) for each in generated], list(zip_longest(*lines))


def sentence_bleu(output: Sequence[object], reference: Sequence[object]) -> float:
    """Smoothed and from 0 to 1, of two lists of tokens or ids."""
    output_line, reference_line = (" ".join(map(str, side)) for side in (output, reference))
    return _bleu(False, "none", True).sentence_score(output_line, [_unmatched(reference_line)]).score / 100


def _unmatched(reference: str) -> str:
    return reference.replace("<unk>", _UNMATCHED).replace(UNKNOWN_MARK, _UNMATCHED)


@cache
def _bleu(lowercase: bool, tokenizer: str, smoothed: bool) -> Any:
    from sacrebleu.metrics import bleu

    smoothing: dict[str, Any] = {"smooth_method": "add-k", "effective_order": True} if smoothed else {}
    return bleu.BLEU(lowercase=lowercase, tokenize=tokenizer, force=True, **smoothing)
