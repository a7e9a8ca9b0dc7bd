"""Slow, obvious versions of the models of pairs: one pair and one prefix at a time, in plain PyTorch."""

import numpy as np
import torch
from reference import CPU, context_of, random_reward
from texts import ROOT
from torch.nn.functional import multi_head_attention_forward

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.models.build import build_model
from exposure_bias.modeling.models.decoder import Given
from exposure_bias.modeling.models.dropout import without_dropout
from exposure_bias.modeling.models.settings import ModelSettings

KINDS = ["lstm", "transformer", "causal", "own"]


def pair_model(kind, symbols=6, seed=0, scale=1, **settings):
    """In float64, and in training mode."""
    torch.manual_seed(seed)
    shape = {"hidden": 8, "initialization": "pytorch"} if kind == "lstm" else {"hidden": 16, "heads": 2}
    if kind == "own":
        shape = {"kind": str(ROOT / "examples/convolution.py"), "hidden": 8}
    settings = ModelSettings(**{"kind": kind, "layers": 2, **shape, **settings})
    model = build_model(symbols, 0, settings, False, input_symbols=symbols).double()
    model.decoder.output.weight.data *= scale
    return model


def given_of(inputs):
    return Given(torch.zeros(len(inputs), 0), Batch.of(Sentences.of(inputs), np.arange(len(inputs)), CPU))


def pair_step(model, inputs, outputs, reward=None, **run):
    batch = Batch.of(Sentences.of(outputs), np.arange(len(outputs)), CPU)
    return Step(batch, model.decoder, given_of(inputs), reward or random_reward(), _run=context_of(**run))


def next_logits(model, source, prefix, masks=None):
    if model.settings.kind == "lstm":
        return _by_lstm(model.decoder, source, prefix, masks)
    if model.settings.kind == "causal":
        ids = torch.tensor([[*(word + model.decoder.first_of_inputs for word in source), END, *prefix]])
        with without_dropout(model):
            return model.decoder.output(model.decoder.body(input_ids=ids).last_hidden_state[0, -1])
    if model.settings.file:
        inputs = torch.tensor([[*source, END]])
        with without_dropout(model):
            states = model.decoder.network(torch.tensor([[END, *prefix]]), inputs, inputs < 0)
        return model.decoder.output(states[0, -1])
    return _by_transformer(model.decoder, source, prefix)


def log_p(model, source, words):
    return sum(next_logits(model, source, words[:t]).log_softmax(0)[word] for t, word in enumerate(words))


def score_of(model, source, words, raw=False):
    """The score of a hypothesis, which ends in its last word."""
    return (next_logits(model, source, words[:-1])[words[-1]] if raw else log_p(model, source, words)).item()


def _by_lstm(model, source, prefix, masks):
    memory = model.encoder(model.source_embedding(torch.tensor([*source, END])))[0]
    fed = torch.zeros_like(memory[-1])
    states = [(memory[-1], fed)] * model.layers
    for position, word in enumerate([END, *prefix]):
        below = torch.cat([model.target_embedding.weight[word], fed])
        for layer, cell in enumerate(model.cells):
            states[layer] = cell(below, states[layer])
            below = states[layer][0]
            if layer == model.layers - 1:
                context = (memory @ model.query(below)).softmax(0) @ memory
                below = torch.tanh(model.combine(torch.cat([context, below])))
            if masks is not None:
                below = below * masks[position, layer]
        fed = below
    return model.output(fed)


def _by_transformer(model, source, prefix):
    size = model.embedding.embedding_dim

    def embedded(table, words):
        angles = torch.tensor(
            [[at / 10_000 ** (2 * i / size) for i in range(size // 2)] for at in range(len(words))], dtype=torch.float64
        )
        return table(torch.tensor(words)) * size**0.5 + torch.cat([angles.sin(), angles.cos()], 1)

    def attended(block, tokens, keys=None, mask=None):
        queries = block.norm(tokens)
        keys = queries if keys is None else keys
        weight, bias = (
            torch.cat([getattr(part, name) for part in (block.query, block.key, block.value)])
            for name in ("weight", "bias")
        )
        rest = None, None, False, 0, block.out.weight, block.out.bias
        return multi_head_attention_forward(
            queries, keys, keys, size, model.heads, weight, bias, *rest, attn_mask=mask
        )[0]

    memory = embedded(model.input_embedding, [*source, END])
    for layer in model.encoder:
        memory = memory + attended(layer.attention, memory)
        memory = memory + layer.feed_forward(memory)
    memory, tokens = model.encoder_norm(memory), embedded(model.embedding, [END, *prefix])
    for layer in model.layers:
        tokens = tokens + attended(layer.attention, tokens, mask=torch.ones(len(tokens), len(tokens)).triu(1).bool())
        tokens = tokens + attended(layer.across, tokens, memory)
        tokens = tokens + layer.feed_forward(tokens)
    return model.output(model.norm(tokens[-1]))


def assert_same(model, fast, plain):
    """Two losses, and their gradients."""
    torch.testing.assert_close(fast, plain)
    gradients = (torch.autograd.grad(loss, model.parameters(), materialize_grads=True) for loss in (fast, plain))
    torch.testing.assert_close(*gradients)
