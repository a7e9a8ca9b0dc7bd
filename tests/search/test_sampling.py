import itertools
from collections import Counter

import pytest
import torch
from reference import fit, next_word, random_model, sentence_nll

from exposure_bias.base.errors import UserError
from exposure_bias.modeling.models.decoder import Given
from exposure_bias.modeling.search.sampling import Sampler, sample


@pytest.mark.parametrize(
    ("sampler", "weights"),
    [
        (Sampler(), [1, 4, 2, 3]),
        (Sampler(0.5), [1, 16, 4, 9]),
        (Sampler(0), [0, 1, 0, 0]),
        (Sampler(1e-40), [0, 1, 0, 0]),
        (Sampler(top_k=2), [0, 4, 0, 3]),
        (Sampler(top_k=9), [1, 4, 2, 3]),
        (Sampler(top_p=0.75), [0, 4, 2, 3]),
        (Sampler(top_k=2, top_p=0.5), [0, 1, 0, 0]),
    ],
)
def test_filters(sampler, weights):
    torch.manual_seed(0)
    drawn = sampler.choose(torch.tensor([1.0, 4, 2, 3]).log().expand(20_000, -1))
    assert (drawn.bincount(minlength=4) / 20_000).tolist() == pytest.approx(
        [w / sum(weights) for w in weights], abs=0.01
    )


@pytest.mark.parametrize("prefix", [[], [2, 1]])
def test_sentences_follow_the_model(prefix):
    model, z = random_model(4, scale=5), torch.zeros(3)
    begun = torch.tensor([prefix], dtype=torch.long).expand(20_000, -1)
    drawn = Counter(
        (*prefix, *words)
        for words in sample(model.decoder, Given(torch.zeros(20_000, model.z_size)), 2, Sampler(), begun)
    )
    expected = {}
    for size in range(3):
        for words in itertools.product([1, 2, 3], repeat=size):
            whole = [*prefix, *words]
            cut_off = next_word(model, whole, z)[0] if size == 2 else 0
            expected[tuple(whole)] = (-sentence_nll(model, whole, z) - cut_off).exp().item()
    assert fit(drawn, expected) > 1e-3


@pytest.mark.parametrize("settings", [{"temperature": -1}, {"top_k": 0}, {"top_p": 1.5}])
def test_impossible_settings(settings):
    with pytest.raises(UserError, match="must be"):
        Sampler(**settings)
