"""The ways of decoding, through the one function that the workflow, the criterion and `decode` share."""

import random
from collections import Counter

import numpy as np
import pytest
import torch
from reference import fit, random_sentences
from reference_pairs import log_p, pair_model
from sacrebleu import CHRF

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.modeling.decoding import batching, sampling
from exposure_bias.modeling.decoding.mbr import pairwise_chrf
from exposure_bias.modeling.decoding.registry import strategy_of
from exposure_bias.modeling.models.trained import Trained

VOCABULARY = Vocabulary(["cat", "cart", "dog", "god"])


def decoded(model, inputs, strategy, limit=6, seed=1):
    trained = Trained(model, VOCABULARY, {"task": "pairs"}, seed, VOCABULARY)
    limits = np.broadcast_to(limit, len(inputs))
    return batching.decode(trained, Sentences.of(inputs), limits, [strategy_of(strategy)])[0]


@pytest.mark.parametrize("kind", ["transformer", "causal"])
@pytest.mark.parametrize("strategy", ["greedy", {"beam": 3}, {"top_p": 0.9, "samples": 3}, {"mbr": 4}], ids=str)
def test_an_output_does_not_depend_on_the_other_inputs(kind, strategy, monkeypatch):
    model, inputs, limits = pair_model(kind, scale=4, dropout=0.3), random_sentences(8, 6), np.arange(2, 10)
    together = decoded(model, inputs, strategy, limits)
    monkeypatch.setattr(sampling, "AT_ONCE", 2)
    alone = [decoded(model, [given], strategy, limit) for given, limit in zip(inputs, limits, strict=True)]
    assert together.outputs == [output for each in alone for output in each.outputs]
    assert together.cut_off == sum(each.cut_off for each in alone)
    assert len(set(map(tuple, together.outputs))) > 2


@torch.no_grad()
def test_the_samples_for_an_input_are_exact_and_another_seed_gives_others():
    model, inputs, count = pair_model("transformer", 4, scale=4), [[3], [2, 3, 1]], 3000
    found = decoded(model, inputs, {"samples": count}, limit=2)
    assert found.items == [0] * count + [1] * count
    ended = [(END,), *((first, second) for first in (1, 2, 3) for second in range(4))]
    for at, given in enumerate(inputs):
        drawn = Counter((*words, END)[:2] for words in found.outputs[at * count :][:count])
        assert fit(drawn, {words: log_p(model, given, words).exp().item() for words in ended}) > 1e-3
    assert decoded(model, inputs, {"samples": 20}, 2, seed=2).outputs[:20] != found.outputs[:20]


def chrf(output, reference):
    return CHRF().sentence_score(output, [reference]).score


def test_the_chrf_of_all_pairs_is_sacrebleus():
    draw = random.Random(0)
    texts = ["", *("".join(draw.choices("abé ", k=draw.randrange(14))) for _ in range(25))]
    expected = [[chrf(output, reference) for reference in texts] for output in texts]
    np.testing.assert_allclose(100 * pairwise_chrf(texts), expected, atol=1e-9)


def test_mbr_takes_the_sample_that_is_most_like_the_others():
    model, inputs = pair_model("transformer", scale=2), random_sentences(6, 6)
    samples, chosen = (decoded(model, inputs, strategy).outputs for strategy in ({"samples": 5}, {"mbr": 5}))
    for at, best in enumerate(chosen):
        texts = list(map(VOCABULARY.written, samples[5 * at :][:5]))
        gains = {text: sum(chrf(text, other) for other in texts) - chrf(text, text) for text in texts}
        assert gains[VOCABULARY.written(best)] == pytest.approx(max(gains.values()))
    assert chosen != samples[::5]
