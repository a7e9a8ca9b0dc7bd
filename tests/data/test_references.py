import pytest
from sacrebleu import corpus_bleu, corpus_chrf
from texts import generated_for, usual_scores

from exposure_bias.data.references import References
from exposure_bias.data.tokens import words_of
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.modeling.measures.scoring import Measures


def scored(outputs, texts, tokenized=False, language="en", **how):
    """The outputs are lists of a model's words."""
    vocabulary = Vocabulary(sorted({word for words in outputs for word in words} - {"<unk>"}))
    references = References([""] * len(texts), texts, tokenized, not tokenized, True, language, **how)
    written = [references.text_of(vocabulary.encode(words), vocabulary) for words in outputs]
    return written, usual_scores(references, written)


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
    output, reference = "the lighthouse keeper sold a red lantern", "the lighthouse keeper sold a blue lantern"
    expected = corpus_bleu([output], [[reference]], tokenize="none").score
    assert scored([pieces(output).split()], [[reference]], tokenized=True)[1]["bleu"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "She didn't pay $3.50 (or 4%). \"Why not?\" asked Ann's well-known friend."),
        ("es", "¿Dónde está el mapa? No lo sé, señor."),
        ("zh", "老师说\uff1a\u201c买3个篮子。\u201d"),
    ],
)
def test_a_perfect_output_is_written_as_its_raw_reference_is(language, text):
    written, scores = scored([words_of(text, True, True, language, several=True)], [[text]], language=language)
    assert written == [text.lower()]
    assert [scores[name] for name in ("bleu", "chrf", "length_ratio")] == pytest.approx([100, 100, 1])
    assert f"case:lc|eff:no|tok:{'zh' if language == 'zh' else '13a'}|" in scores["bleu_signature"]


def test_all_references_count_as_in_sacrebleu():
    outputs = ["a red boat is on the lake .", "that dog runs in the old park ."]
    texts = [["A boat is on the lake."], ["The dog runs.", "That dog runs in the park."]]
    written, scores = scored([line.split() for line in outputs], texts)
    streams = [[texts[0][0].lower(), texts[1][0].lower()], [None, texts[1][1].lower()]]
    assert (scores["bleu"], scores["chrf"]) == (
        corpus_bleu(written, streams).score,
        corpus_chrf(written, streams).score,
    )


@pytest.mark.parametrize("tokenized", [False, True])
def test_an_unknown_word_matches_only_in_word_ordering(tokenized):
    line = "the <unk> buys a big <unk> at the market"
    assert scored([line.split()], [[line]], tokenized)[1]["bleu"] < 40
    assert scored([line.split()], [[line]], tokenized, unknown_matches=True)[1]["bleu"] == pytest.approx(100)


@pytest.mark.parametrize(("tokenized", "language"), [(False, "en"), (True, "en"), (False, "zh"), (True, "zh")])
def test_an_unknown_word_costs_as_much_bleu_as_one_wrong_word(tokenized, language):
    words, wrong = (
        (["the", "man", "buys", "a", "big", "fish", "there"], "dog")
        if language == "en"
        else ([*"我们今天买了大鱼"], "狗")
    )
    reference = (" " * (language == "en" or tokenized)).join(words)
    unknown, mistaken = ([*words[:4], word, *words[5:]] for word in ("<unk>", wrong))
    found, expected = (scored([each], [[reference]], tokenized, language)[1] for each in (unknown, mistaken))
    assert (found["bleu"], found["length_ratio"]) == (pytest.approx(expected["bleu"]), 1)
    references = References([""] * 2, [[reference]] * 2, tokenized, not tokenized, True, language)
    written = scored([unknown, mistaken], references.texts, tokenized, language)[0]
    first, second = Measures().rewards("bleu", generated_for(references, written))
    assert first == pytest.approx(second)
