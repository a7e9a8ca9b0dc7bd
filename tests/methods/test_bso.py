from collections import Counter

import numpy as np
import pytest
import torch
from reference import random_sentences
from reference_bso import bso_loss
from reference_pairs import KINDS, assert_same, next_logits, pair_model, pair_step

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.methods import bso
from exposure_bias.modeling.methods.likelihood import Likelihood


def case(kind, seed, layers, count=5):
    model, targets = pair_model(kind, seed=seed, layers=layers, dropout=0.2), random_sentences(count, 6, 5, seed)
    sources = [np.random.default_rng(seed).permutation(words).tolist() for words in targets]
    return model, sources, targets, pair_step(model, sources, targets)


def fix_masks(model, step):
    """Draw the LSTM decoder's dropout once, and switch its encoder's off. The Transformer must use none by itself."""
    if model.settings.kind != "lstm":
        return [None] * len(step.origin)
    masks = model.decoder.masks(len(step.gold))
    model.decoder.masks = lambda _: masks
    model.eval()
    return step.padded(masks)


@pytest.mark.parametrize("layers", [1, 2])
def test_the_lstms_likelihood_with_dropout_equals_the_reference(layers):
    model, sources, targets, step = case("lstm", 0, layers)
    plain = sum(
        -next_logits(model, source, target[:t], masks).log_softmax(0)[word]
        for source, target, masks in zip(sources, targets, fix_masks(model, step), strict=True)
        for t, word in enumerate([*target, END])
    )
    assert_same(model, Likelihood().loss(step).total, plain)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("constrained", "cost"), [(False, "bleu"), (True, "one")])
def test_bso_equals_the_reference(kind, constrained, cost):
    seen = Counter()
    for seed, width in enumerate([2, 3, 8, 2, 4, 3] if kind == "lstm" else [2, 3, 7]):
        model, sources, targets, step = case(kind, seed, 1 + seed % 2)
        optimizer = torch.optim.Adam(model.parameters(), 0.1 if kind == "lstm" else 0.01)
        for _ in range((0, 12, 30)[seed % 3]):  # from violating every step to violating none
            optimizer.zero_grad()
            Likelihood().loss(step).total.backward()
            optimizer.step()
        masks, plain, violations = fix_masks(model, step), 0, seen["violation"]
        for source, target, mask in zip(sources, targets, masks, strict=True):
            loss, cases = bso_loss(model, source, target, width, constrained, cost, mask)
            plain, seen = plain + loss, seen + cases
        fast = bso.BSO(constrained, cost, width, width, bleu_context=False).loss(step)
        assert_same(model, fast.total, plain)
        assert fast.counters["violations"][0] == seen["violation"] - violations
    assert set(seen) >= {"last step", "repeated words", "few successors", "long segment"}
    assert kind != "lstm" or (seen["none"] and (constrained or seen["every step"]))


def test_the_beam_grows():
    assert [bso.BSO(epochs_per_beam=2).width(epoch) for epoch in (0, 1, 2, 7, 8, 20)] == [2, 2, 3, 5, 6, 6]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("constrained", [False, True])
def test_no_tensor_is_made_without_a_device(kind, constrained):
    step = case(kind, 0, 2)[-1]
    with torch.device("meta"):
        assert bso.BSO(constrained, "bleu", 3, 3).loss(step).total.isfinite()


@pytest.mark.parametrize(("context", "cost"), [(False, 1), (True, 1 - 0.25**0.25)])
def test_the_cost_of_one_wrong_word(context, cost):
    """With the word before it, the precisions are 1/2 and, smoothed, 1/2, 1 and 1."""
    step, violated = pair_step(pair_model("lstm"), [[2, 3]], [[2, 3]]), torch.tensor([True, True, False])
    costs = bso._bleu_costs(step, torch.tensor([4, 5, END]), violated, context, torch.zeros(1))
    assert costs.tolist() == pytest.approx([cost, cost, 0])
