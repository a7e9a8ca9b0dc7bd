import itertools

import numpy as np
import pytest
import torch
from reference import CPU, random_sentences
from reference_bso import next_logits, rescore, valid_words

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.models.seq2seq import Seq2Seq, SourceBatch
from exposure_bias.search import beam
from exposure_bias.search.constraints import Permutation

SOURCES = [[1, 2, 3, 2], [3], [], [2, 1, 3]]


def model_of(symbols=4):
    torch.manual_seed(0)
    model = Seq2Seq(symbols, symbols, 8, 2, 0).double().eval()
    with torch.no_grad():
        model.output.weight.mul_(20)
    return model


def search(model, sources, width, raw, constrained, limit=3):
    source = SourceBatch.of(Sentences.of(sources), np.arange(len(sources)), CPU)
    constraint = Permutation(source) if constrained else None
    return beam.search(model, source, width, raw, constraint, torch.full((len(sources),), limit))


@pytest.mark.parametrize(("raw", "constrained"), [(False, False), (False, True), (True, True)])
def test_a_wide_beam_equals_enumeration(raw, constrained):
    model = model_of()
    anything = [words for size in range(4) for words in itertools.product([1, 2, 3], repeat=size)]
    for source, found in zip(SOURCES, search(model, SOURCES, 200, raw, constrained), strict=True):
        outputs = set(itertools.permutations(source)) if constrained else anything
        ranked = sorted(outputs, key=lambda words: -rescore(model, source, [*words, END], raw))
        assert tuple(found[0].words) == ranked[0]
        if constrained:
            assert [tuple(hypothesis.words) for hypothesis in found] == ranked


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("constrained", [False, True])
def test_hypotheses_are_distinct_and_rescore_to_their_scores(raw, constrained):
    model = model_of()
    batched = search(model, SOURCES, 3, raw, constrained)
    for source, found in zip(SOURCES, batched, strict=True):
        assert len({tuple(words) for _, words in found}) == len(found) > 0
        for score, words in found:
            assert score == pytest.approx(rescore(model, source, [*words, END], raw))
        assert [words for _, words in search(model, [source], 3, raw, constrained)[0]] == [words for _, words in found]
    assert not constrained or len(batched[0]) == 3


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("constrained", [False, True])
def test_a_beam_of_one_is_greedy(raw, constrained):
    model = model_of()
    for source, found in zip(SOURCES, search(model, SOURCES, 1, raw, constrained, limit=6), strict=True):
        words = []
        while len(words) < 6:
            word = max(
                valid_words(model, source, words, constrained), key=next_logits(model, source, words).__getitem__
            )
            if word == END:
                break
            words.append(word)
        assert found[0].words == words


@pytest.mark.parametrize("width", [1, 2, 7])
def test_constrained_outputs_are_permutations(width):
    sources = random_sentences(60, 5, 9)
    for source, found in zip(sources, search(model_of(5), sources, width, True, True), strict=True):
        assert found
        assert all(sorted(words) == sorted(source) for _, words in found)


@pytest.mark.parametrize("size", [1600, 3001])
def test_the_blocked_top_equals_topk(size):
    scores = torch.randn(200, size, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(beam._top(scores, 6), tuple(scores.topk(6)))
