"""The score of Table 2."""

from sacrebleu.metrics.bleu import BLEU


def bleu(outputs: list[str], references: list[str]) -> tuple[float, str]:
    """Corpus BLEU of text that is already tokenised, and sacrebleu's signature. Pieces of words are joined first."""
    metric = BLEU(tokenize="none", force=True)
    result = metric.corpus_score(list(map(_joined, outputs)), [list(map(_joined, references))])
    return result.score, str(metric.get_signature())


def _joined(text: str) -> str:
    """subword-nmt ends a piece with @@, and SentencePiece starts a word with U+2581."""
    if "\u2581" in text:
        return text.replace(" ", "").replace("\u2581", " ").strip()
    return f"{text} ".replace("@@ ", "").strip()
