import itertools

import pytest
import torch
from reference import random_sentences
from reference_bso import bso_decode, valid_words
from reference_pairs import KINDS, given_of, next_logits, pair_model, score_of

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.search import beam
from exposure_bias.modeling.search.constraints import Permutation

SOURCES = [[1, 2, 3, 2], [3], [], [2, 1, 3]]


@pytest.fixture(params=KINDS)
def model(request):
    """With dropout, which a search must not use."""
    model = pair_model(request.param, 4, scale=20 if request.param == "lstm" else 3)
    if request.param != "own":
        model.decoder.dropout = pair_model(request.param, dropout=0.5).decoder.dropout
    return model


def search(model, sources, width, raw, constrained, limit=3, penalty=0):
    given, limits = given_of(sources), torch.full((len(sources),), limit)
    constraint = Permutation(given) if constrained else None
    return beam.search(model.decoder, given, width, limits, [penalty], raw=raw, constraint=constraint)[0]


@pytest.mark.parametrize("penalty", [0.6, 1])
@torch.no_grad()
def test_a_length_penalty_divides_by_a_power_of_the_length(model, penalty):
    anything = [[*words, END] for size in range(4) for words in itertools.product([1, 2, 3], repeat=size)]
    [found] = search(model, SOURCES[:1], 200, False, False, penalty=penalty)
    expected = sorted(((score_of(model, SOURCES[0], y) / len(y) ** penalty, y[:-1]) for y in anything), reverse=True)
    assert found == [(pytest.approx(score), words) for score, words in expected]


@pytest.mark.parametrize("width", [2, 4])
def test_one_search_serves_several_penalties_as_a_search_for_each_would(model, width):
    penalties, limits = [1, 0, 2], torch.full((len(SOURCES),), 9)
    together = beam.search(model.decoder, given_of(SOURCES), width, limits, penalties)
    for penalty, ranking in zip(penalties, together, strict=True):
        alone = search(model, SOURCES, width, False, False, limit=9, penalty=penalty)
        assert ranking == [[(pytest.approx(score), words) for score, words in found] for found in alone]


@pytest.mark.parametrize(("raw", "constrained"), [(False, False), (False, True), (True, True)])
@torch.no_grad()
def test_a_wide_beam_equals_enumeration(model, raw, constrained):
    anything = [words for size in range(4) for words in itertools.product([1, 2, 3], repeat=size)]
    for source, found in zip(SOURCES, search(model, SOURCES, 200, raw, constrained), strict=True):
        outputs = set(itertools.permutations(source)) if constrained else anything
        ranked = sorted(outputs, key=lambda words: -score_of(model, source, [*words, END], raw))
        assert tuple(found[0].words) == ranked[0]
        if constrained:
            assert [tuple(hypothesis.words) for hypothesis in found] == ranked


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("constrained", [False, True])
def test_hypotheses_are_distinct_and_rescore_to_their_scores(model, raw, constrained):
    batched = search(model, SOURCES, 3, raw, constrained)
    for source, found in zip(SOURCES, batched, strict=True):
        assert len({tuple(words) for _, words in found}) == len(found) > 0
        for score, words in found:
            assert score == pytest.approx(score_of(model, source, [*words, END], raw))
        assert [words for _, words in search(model, [source], 3, raw, constrained)[0]] == [words for _, words in found]
    assert not constrained or len(batched[0]) == 3


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("constrained", [False, True])
def test_a_beam_of_one_is_greedy(model, raw, constrained):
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


@pytest.mark.parametrize("width", [2, 5])
@pytest.mark.parametrize("end_bias", [0, 1])
@torch.no_grad()
def test_raw_scores_are_decoded_by_wiseman_and_rushs_rule(model, width, end_bias):
    model.decoder.output.bias[END] += end_bias
    sources = random_sentences(8, 4, 5)
    expected = [bso_decode(model, source, width, 6) for source in sources]
    found = search(model, sources, width, raw=True, constrained=False, limit=6)
    assert found == [[(pytest.approx(score), words) for score, words in ended] for ended in expected]
    assert any(len({len(words) for _, words in ended}) > 1 for ended in expected)  # they do not all end at one step


@pytest.mark.parametrize("width", [1, 2, 7])
def test_constrained_outputs_are_permutations(model, width):
    sources = random_sentences(60, 4, 9)
    for source, found in zip(sources, search(model, sources, width, True, True), strict=True):
        assert found
        assert all(sorted(words) == sorted(source) for _, words in found)


@pytest.mark.parametrize("size", [1600, 3001])
def test_the_blocked_top_equals_topk(size):
    scores = torch.randn(200, size, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(beam._top(scores, 6), tuple(scores.topk(6)))
