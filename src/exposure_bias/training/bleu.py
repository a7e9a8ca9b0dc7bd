"""The score of Table 2."""

from sacrebleu.metrics.bleu import BLEU


def bleu(outputs: list[str], references: list[str]) -> tuple[float, str]:
    """Corpus BLEU of text that is already tokenised, and sacrebleu's signature."""
    metric = BLEU(tokenize="none", force=True)
    return metric.corpus_score(outputs, [references]).score, str(metric.get_signature())
