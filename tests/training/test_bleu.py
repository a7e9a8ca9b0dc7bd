import pytest
from sacrebleu import corpus_bleu

from exposure_bias.training.bleu import bleu

OUTPUT, REFERENCE = "the lighthouse keeper sold a red lantern", "the lighthouse keeper sold a blue lantern"


@pytest.mark.parametrize(
    "pieces",
    [
        lambda text: text,
        lambda text: text.replace("light", "light@@ ").replace("lant", "l@@ ant@@ "),
        lambda text: f" {text}".replace(" ", " \u2581").replace("light", "light ").strip(),
    ],
    ids=["words", "subword-nmt", "sentencepiece"],
)
def test_bleu_counts_whole_words(pieces):
    expected = corpus_bleu([OUTPUT], [[REFERENCE]], tokenize="none").score
    assert bleu([pieces(OUTPUT)], [pieces(REFERENCE)])[0] == pytest.approx(expected)
