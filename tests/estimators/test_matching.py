"""The measures for checkable answers, against their usual libraries and closed forms."""

import itertools
import random
from dataclasses import replace

import nltk
import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer
from texts import ROOT, sentences

from exposure_bias import GeneratedText
from exposure_bias.base.errors import UserError
from exposure_bias.data.references import Conventions
from exposure_bias.modeling.measures.scoring import Measures


def generated(text, *references, **more):
    return GeneratedText(text, text.split(), "", references[0], references, **more)


def values(name, texts):
    return Measures().of_corpus(name, [replace(each, item=at) for at, each in enumerate(texts)]).items


def test_rouge_is_that_of_rouge_score_and_keeps_other_scripts():
    texts = [text.encode("ascii", "ignore").decode() for text in sentences(90)]
    triples = [*zip(texts[:30], texts[30:60], texts[60:], strict=True), ("", "a", "b"), ("it's 3.5", "IT S 3 5", "")]
    scorer = RougeScorer(["rougeL"])
    expected = [100 * scorer.score_multi(references, output)["rougeL"].fmeasure for output, *references in triples]
    assert values("rouge", [generated(*each) for each in triples]) == pytest.approx(expected)
    assert values("rouge", [generated("мой кот", "твой кот"), generated("我的猫", "他的狗")]) == pytest.approx(
        [50, 100 / 3]
    )


def test_the_edit_distance_is_nltks_to_the_nearest_reference():
    draw = random.Random(0)
    triples = [["".join(draw.choices("aAé \n", k=draw.randrange(7))) for _ in range(3)] for _ in range(60)]
    expected = [min(nltk.edit_distance(output, each) for each in references) for output, *references in triples]
    assert values("edit_distance", [generated(*each) for each in triples]) == expected


@pytest.mark.parametrize(
    ("text", "is_exact"),
    [
        (generated("a b", "c", "a b"), True),
        (generated("e\u0301", "é"), True),
        *((generated(output, "a b"), False) for output in ("a  b", "a b\n", "A b", "a")),
        (generated("a b", "A b", _conventions=Conventions(lowercase=True)), True),
        (generated("f ( x )", "f(x)", _is_by_word=True), True),
        (generated("f ( x )", "f(x)"), False),
        (generated("<unk>", "<unk>", _is_by_word=True), False),
    ],
)
def test_exact_match(text, is_exact):
    assert values("exact", [text]) == [100 * is_exact]


@pytest.mark.parametrize("k", [1, 2, 5, 6])
def test_pass_at_k_is_the_share_of_all_sets_of_k_draws_that_have_a_right_one(k):
    inputs = [["right"] * count + ["wrong"] * (6 - count) for count in range(7)]
    draws = [generated(text, "right", item=at) for at, texts in enumerate(inputs) for text in texts]
    expected = [100 * np.mean(["right" in some for some in itertools.combinations(texts, k)]) for texts in inputs]
    found = Measures().of_corpus(f"pass@{k}", draws)
    assert (found.value, *found.items) == pytest.approx((np.mean(expected), *expected))


@pytest.mark.parametrize(("name", "message"), [("pass@3", "at least 3 draws"), ("pass@2:rouge", "1 for right")])
def test_pass_at_k_refuses_what_it_cannot_estimate(name, message):
    with pytest.raises(UserError, match=message):
        Measures().of_corpus(name, [generated("a b", "a c")] * 2)


def own(tmp_path, body):
    file = tmp_path / "own.py"
    file.write_text(
        f"import torch\nfrom exposure_bias import Measure\nclass Own(Measure):\n    better = 'lower'\n    {body}"
    )
    return str(file)


TEXTS = [generated("a" * length, "", item=at) for at, length in enumerate((1, 5, 2, 8))]


def test_a_measure_may_score_a_batch_at_once(tmp_path):
    name = own(tmp_path, "def batch_values(self, all): return torch.tensor([len(all) * len(x.text) for x in all])")
    assert Measures().of_corpus(name, TEXTS) == (16, [4, 20, 8, 32])
    assert Measures().rewards(name, TEXTS[:2]) == [-2, -10]


def test_the_jackknife_of_a_corpus_measure_that_is_a_mean_gives_back_its_items(tmp_path):
    name = own(tmp_path, "def corpus_value(self, all): return sum(len(x.text) for x in all) / len(all)")
    value, items = Measures().of_corpus(name, TEXTS)
    assert [value, *items] == pytest.approx([4, 1, 5, 2, 8])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def batch_values(self, all): return [1]", "gave 1 values for 4 texts"),
        ("def value(self, x): return None", "gave None for the text 'a'"),
        ("def corpus_value(self, all): return float('nan')", "gave nan for a corpus"),
        ("def score(self, x): return 1", "needs a method value"),
    ],
)
def test_a_wrong_measure_is_refused(tmp_path, body, message):
    with pytest.raises(UserError, match=message):
        Measures().of_corpus(own(tmp_path, body), TEXTS)


def test_the_example_checks_the_final_answer():
    cases = {"3 + 4 = 7, so 1,200.0.": 1, "1200 - 1": 0, "-1200": 0, "5-1200": 1, "no idea": 0}
    texts = [generated(text, "", record={"answer": "5 * 240\n#### 1200"}) for text in cases]
    assert values(str(ROOT / "examples/final_answer.py"), texts) == list(cases.values())
