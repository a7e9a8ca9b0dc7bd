import itertools
import math

import numpy as np
import pytest
import torch
from nltk.lm import KneserNeyInterpolated
from reference import CPU, batch_of, next_word, random_model, random_sentences, sentence_nll

from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.modeling.measures import latent
from exposure_bias.modeling.measures.nll import bound
from exposure_bias.modeling.models.sentence import Gaussian
from exposure_bias.stages.generation.ngrams import KneserNey
from exposure_bias.stages.generation.quality import TextQuality
from exposure_bias.stages.oracle.errors import Errors, predictor

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


def one_dimensional():
    model = random_model(4, latent=True, code=1, scale=6).requires_grad_(False)
    model.decoder.start.weight.mul_(2)
    return model


def integrate(function):
    """E f(z) under the standard normal, by Gauss-Hermite quadrature."""
    return sum(w * function(torch.tensor([z]).float()) for z, w in zip(NODES, WEIGHTS / WEIGHTS.sum(), strict=True))


def test_importance_weighting_against_quadrature():
    model, sentences = one_dimensional(), [[1, 2], [3]]
    exact = [
        -integrate(lambda z, words=words: (-sentence_nll(model, words, z)).exp()).log().item() for words in sentences
    ]
    copies = Sentences.of(sentences * 30)
    estimates = latent.importance_nll(model, copies, 300, 0).view(30, 2).mean(0)
    assert estimates.tolist() == pytest.approx(exact, abs=0.04)
    assert (bound(model, Sentences.of(sentences * 500), 0).nll.view(-1, 2).mean(0) > estimates + 0.1).all()


def test_importance_weighting_does_not_depend_on_the_batch_size():
    model, sentences = random_model(latent=True), Sentences.of(random_sentences(7))
    first, second = (latent.importance_nll(model, sentences, 4, 0, size) for size in (3, 7))
    torch.testing.assert_close(first, second, atol=1e-5, rtol=0)


def test_mutual_information_and_active_units():
    prior = Gaussian(torch.zeros(1500, 3), torch.zeros(1500, 3))
    assert latent.mutual_information(prior, 0) == pytest.approx(0, abs=1e-9)
    assert latent.active_units(prior) == 0
    # A Gaussian channel with a signal-to-noise ratio of 4 in one unit carries log(1 + 4) / 2.
    torch.manual_seed(0)
    channel = Gaussian(torch.randn(3000, 3) * torch.tensor([1, 0.01, 0]), torch.full((3000, 3), math.log(0.25)))
    assert latent.mutual_information(channel, 0) == pytest.approx(math.log(5) / 2, abs=0.04)
    assert latent.active_units(channel) == 1
    distinct = Gaussian(100 * torch.arange(1500.0)[:, None], torch.zeros(1500, 1))
    assert latent.mutual_information(distinct, 0) == pytest.approx(math.log(1500))  # of the set, not of a batch


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_ngram_probabilities_sum_to_one(order):
    model = KneserNey(Sentences.of(random_sentences(40, 5)), order, 6)  # word 5 is never seen
    for size in range(4):
        for context in itertools.product([1, 2, 5], repeat=size):
            continued = [[*context], *([*context, word] for word in range(1, 6))]
            each = [model.probabilities(Sentences.of([words]))[size] for words in continued]
            assert min(each) > 0
            assert sum(each) == pytest.approx(1)


@pytest.mark.parametrize("order", [2, 3])
def test_ngram_probabilities_agree_with_nltk(order):
    def ngrams(words):
        padded = ["<s>"] * (order - 1) + [*map(str, words), str(END)]
        return [tuple(padded[start : start + order]) for start in range(len(words) + 1)]

    train, test = random_sentences(60), random_sentences(10, seed=1)
    theirs = KneserNeyInterpolated(order, discount=0.6)
    theirs.fit([[gram[cut:] for gram in ngrams(words) for cut in range(order)] for words in train], ["<s>", *"0123456"])
    ours = KneserNey(Sentences.of(train), order, 7, [0] + [0.6] * (order - 1))  # NLTK does not discount unigrams
    expected = [theirs.score(gram[-1], gram[:-1]) for words in test for gram in ngrams(words)]
    assert ours.probabilities(Sentences.of(test)).tolist() == pytest.approx(expected)


def test_repetition_wins_on_quality_and_loses_on_coverage():
    common = [[2, 3, 4]] * 20
    splits = {
        name: Sentences.of(common + random_sentences(40, seed=n)) for n, name in enumerate(("train", "valid", "test"))
    }
    judge = TextQuality(Corpus(Vocabulary(list("abcde")), splits, {}), 2, 60)
    real, repeated = judge.measure(judge.reference), judge.measure(Sentences.of(common * 3))
    assert repeated["quality"] < real["quality"]
    assert repeated["coverage"] > real["coverage"]
    assert (repeated["copied"], repeated["length"], repeated["distinct_2"]) == (1, 3, 2 / 120)


def test_a_model_that_is_the_oracle_has_no_error():
    same = predictor(random_model(), 1, 0)
    result = Errors(same, same, 5, CPU).compounding(random_sentences(50), random_sentences(50, seed=1))
    assert (result["oracle_error"], result["own_error"], result["excess"]) == (0, 0, None)


def test_errors_that_compound_against_their_closed_form():
    """The oracle nearly always says word 1. The model slips to word 2, and then tends to stay there."""
    truth = torch.tensor([[1e-9, 0.99, 0.01]] * 3)
    slips = torch.tensor([[1e-9, 0.9, 0.1], [1e-9, 0.9, 0.1], [1e-9, 0.2, 0.8]])
    kl = (truth * (truth / slips).log()).sum(1)

    def chain(table):
        words = [torch.zeros(4000, dtype=torch.long)]
        for _ in range(6):
            words.append(torch.multinomial(table[words[-1]], 1)[:, 0])

        def predict(batch):
            return table[torch.cat([torch.zeros(len(batch), dtype=torch.long), batch.words[batch.previous]])].log()

        return predict, torch.stack(words[1:], 1).tolist(), [(table.matrix_power(t)[0] @ kl).item() for t in range(6)]

    torch.manual_seed(0)
    (oracle, oracle_text, on_oracle), (model, own_text, on_own) = chain(truth), chain(slips)
    errors = Errors(oracle, model, 6, CPU)
    result = errors.compounding(oracle_text, own_text)
    assert [point["own_error"] for point in result["positions"]] == pytest.approx(on_own, rel=0.08)
    assert result["excess"] == pytest.approx(100 * (sum(on_own) / sum(on_oracle) - 1), rel=0.08)
    assert result["excess"] > 200
    recovery = errors.recovery(oracle_text, 2, 3, 0)  # the only possible intruder is word 2
    assert [point["extra_error"] for point in recovery["recovery"]] == pytest.approx(
        [(kl[2] - kl[1]).item(), 0, 0, 0], abs=0.03
    )
    assert recovery["half_life"] == 1


def test_a_latent_model_marginalises_given_the_prefix_alone():
    model, words = one_dimensional(), [1, 3]
    predicted = predictor(model, 1500, 0)(batch_of([words])).exp()
    for t in range(3):

        def joint(z, t=t):
            return (
                next_word(model, words[:t], z) + sum(next_word(model, words[:s], z)[words[s]] for s in range(t))
            ).exp()

        exact = integrate(joint)
        torch.testing.assert_close(predicted[t], exact / exact.sum(), atol=0.02, rtol=0)
