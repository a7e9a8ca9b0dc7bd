from collections import Counter

import numpy as np
import pytest
import torch
from reference import CPU, random_sentences
from reference_bso import bso_loss, next_logits

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.methods import bso
from exposure_bias.methods.pair_likelihood import PairLikelihood
from exposure_bias.models.seq2seq import PairBatch, Seq2Seq


def case(seed, layers, count=5):
    """A model in training mode, with pairs sorted as a batch sorts them."""
    torch.manual_seed(seed)
    targets = sorted(random_sentences(count, 6, 5, seed), key=len, reverse=True)
    sources = [np.random.default_rng(seed).permutation(words).tolist() for words in targets]
    batch = PairBatch.of(Sentences.of(sources), Sentences.of(targets), np.arange(count), CPU)
    return Seq2Seq(6, 6, 8, layers, 0.2).double(), sources, targets, batch


def fix_masks(model, batch):
    """Draw the decoder's dropout once, and switch the encoder's off."""
    masks = model.masks(len(batch.target.words))
    model.masks = lambda _: masks
    model.eval()
    return batch.target.padded(masks)


def assert_same(model, fast, plain):
    torch.testing.assert_close(fast, plain)
    gradients = (torch.autograd.grad(loss, model.parameters(), materialize_grads=True) for loss in (fast, plain))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("layers", [1, 2])
def test_likelihood_equals_the_reference(layers):
    model, sources, targets, batch = case(0, layers)
    plain = sum(
        -next_logits(model, source, target[:t], masks).log_softmax(0)[word]
        for source, target, masks in zip(sources, targets, fix_masks(model, batch), strict=True)
        for t, word in enumerate([*target, END])
    )
    assert_same(model, PairLikelihood().loss(model, batch, 0).total, plain)


@pytest.mark.parametrize(("constrained", "cost"), [(False, "bleu"), (True, "one")])
def test_bso_equals_the_reference(constrained, cost):
    seen = Counter()
    for seed, width in enumerate([2, 3, 8, 2, 4, 3]):
        model, sources, targets, batch = case(seed, 1 + seed % 2)
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        for _ in range((0, 12, 30)[seed % 3]):  # from violating every step to violating none
            optimizer.zero_grad()
            PairLikelihood().loss(model, batch, 0).total.backward()
            optimizer.step()
        masks, plain, violations = fix_masks(model, batch), 0, seen["violation"]
        for source, target, mask in zip(sources, targets, masks, strict=True):
            loss, cases = bso_loss(model, source, target, width, constrained, cost, mask)
            plain, seen = plain + loss, seen + cases
        fast = bso.BSO(width, width, 1, cost, constrained).loss(model, batch, 0)
        assert_same(model, fast.total, plain)
        assert fast.counters["violations"][0] == seen["violation"] - violations
    assert set(seen) >= {"none", "last step", "repeated words", "few successors", "long segment"}
    assert constrained or seen["every step"]  # with the constraint, a restart before the last step leaves no rival


def test_the_beam_grows():
    assert [bso.BSO(2, 6, 2, "one", False).width(epoch) for epoch in (0, 1, 2, 7, 8, 20)] == [2, 2, 3, 5, 6, 6]


@pytest.mark.parametrize("constrained", [False, True])
def test_no_tensor_is_made_without_a_device(constrained):
    model, _, _, batch = case(0, 2)
    with torch.device("meta"):
        assert bso.BSO(3, 3, 1, "bleu", constrained).loss(model, batch, 0).total.isfinite()


@pytest.mark.parametrize(("context", "cost"), [(False, 1), (True, 1 - 0.25**0.25)])
def test_the_cost_of_one_wrong_word(context, cost):
    """With the word before it, the precisions are 1/2 and, smoothed, 1/2, 1 and 1."""
    batch = PairBatch.of(Sentences.of([[2, 3]]), Sentences.of([[2, 3]]), np.arange(1), CPU)
    paths, violated = torch.tensor([[2, 4], [3, 5], [END, END]]), torch.tensor([True, True, False])
    assert bso._bleu_costs(batch, paths, violated, context).tolist() == pytest.approx([cost, cost, 0])
