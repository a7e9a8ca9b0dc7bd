import math

import pytest
import torch
import transformers

from exposure_bias.modeling.kernels import products, repeated
from exposure_bias.modeling.kernels.attention import Paths, attend
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.kernels.recurrence import GRU
from exposure_bias.modeling.models import layers
from exposure_bias.modeling.models.lstm import LSTMEncoderDecoder
from exposure_bias.modeling.models.settings import ModelSettings


@pytest.fixture(autouse=True, params=[False, True], ids=["AVX2", "AVX-512"])
def route(request, monkeypatch):
    """Either one works on any processor."""
    monkeypatch.setattr(products, "HAS_AVX512", request.param)


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.float32, 1e-6), (torch.bfloat16, 4e-3)])
@pytest.mark.parametrize("rows", [0, 1, 16, 37])
def test_linear_equals_the_product_in_double_precision(precision, tolerance, rows):
    torch.manual_seed(0)
    inputs, weight, bias = (torch.randn(shape).to(precision) for shape in ((rows, 70), (1001, 70), (1001,)))
    assert weight.numel() >= products.SMALL
    wanted = inputs.double() @ weight.double().T + bias.double()
    for form in (weight, weight.T.contiguous().T, *[products.packed(weight)] * bool(rows)):
        got = products.linear(inputs, form, bias)
        assert (got.shape, got.dtype) == (wanted.shape, precision)
        assert (got - wanted).norm() <= tolerance * wanted.norm()


def test_log_probabilities_have_autograds_gradients():
    torch.manual_seed(0)
    output, states = Output(6, 9).double(), torch.randn(700, 6, dtype=torch.double, requires_grad=True)
    targets, outer, inputs = torch.randint(9, (700,)), torch.randn(700).double(), [states, *output.parameters()]
    found = (
        output.log_probs(states, targets),
        -torch.nn.functional.cross_entropy(output(states), targets, reduction="none"),
    )
    torch.testing.assert_close(*found)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, outer) for each in found))


def test_in_bfloat16_log_probabilities_stay_exact_and_their_gradients_close():
    torch.manual_seed(0)
    layer, states = torch.nn.Linear(64, 1100), torch.randn(700, 64, requires_grad=True)
    with torch.no_grad():
        layer.weight += 3 * torch.randn(64)  # as GPT-2's, all logits share a large offset
    output, targets, outer = Output.sharing(layer), torch.randint(1100, (700,)), torch.randn(700)
    output.precision = torch.bfloat16
    found = (
        output.log_probs(states, targets),
        -torch.nn.functional.cross_entropy(layer(states), targets, reduction="none"),
    )
    torch.testing.assert_close(*found, atol=1e-4, rtol=0)
    for got, wanted in zip(
        *(torch.autograd.grad(each, [states, *layer.parameters()], outer) for each in found), strict=True
    ):
        assert got.dtype == torch.float32
        assert (got - wanted).norm() < 0.01 * wanted.norm()


def test_a_second_derivative_is_right_or_refused():
    torch.manual_seed(0)
    output, states = Output(3, 4).double(), torch.randn(5, 3, dtype=torch.double, requires_grad=True)
    targets = torch.randint(4, (5,))
    assert torch.autograd.gradgradcheck(lambda *_: output.log_probs(states, targets), [states, *output.parameters()])
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(repeated.linear(output.weight)(states).sum(), states, create_graph=True)


def test_a_repeated_cell_has_the_gradients_of_pytorchs():
    torch.manual_seed(0)
    cell, inputs = torch.nn.LSTMCell(3, 4).double(), torch.randn(5, 2, 3, dtype=torch.double, requires_grad=True)

    def gradients(step):
        state = (inputs.new_zeros(2, 4),) * 2
        for each in inputs:
            state = step(each, state)
        loss = state[0].square().sum()
        torch.autograd.grad(loss, [cell.weight_ih], retain_graph=True)  # must leave nothing behind
        torch.autograd.grad(loss, [inputs], retain_graph=True)
        return torch.autograd.grad(loss, [inputs, *cell.parameters()])

    torch.testing.assert_close(gradients(repeated.lstm_cell(cell)), gradients(cell))


@pytest.mark.parametrize("shape", [(320, 256), (20, 5, 7)], ids=["shared, and large enough for oneDNN", "one each"])
def test_a_repeated_product_has_the_gradients_of_plain_ones_while_its_rows_dwindle(shape):
    torch.manual_seed(0)
    weight = (torch.randn(shape) / 16).requires_grad_()
    inputs = [torch.randn(rows, 2, shape[-1], requires_grad=True) for rows in (19, 11, 1)]

    def gradients(layer):
        return torch.autograd.grad(sum(layer(each).sin().sum() for each in inputs), [weight, *inputs])

    plain = gradients(lambda each: each @ (weight if len(shape) == 2 else weight[: len(each)]).mT)
    torch.testing.assert_close(gradients(repeated.linear(weight)), plain, atol=1e-4, rtol=1e-4)


def test_the_encoder_in_stretches_is_the_encoder():
    torch.manual_seed(0)
    model = LSTMEncoderDecoder(5, 5, ModelSettings(kind="lstm", hidden=4, layers=2))
    inputs, lengths = torch.randn(40, 12, 4), torch.randint(1, 12, (40,))
    inside = torch.arange(12) < lengths[:, None]
    torch.testing.assert_close(model._in_stretches(inputs, lengths)[inside], model.encoder(inputs)[0][inside])


@pytest.mark.parametrize("architecture", ["gpt2", "gpt_neox"])
def test_a_model_that_is_sped_up_has_the_same_states_and_gradients(architecture, monkeypatch):
    torch.manual_seed(0)
    shape = {"vocab_size": 11, "hidden_size": 256, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(architecture, **shape, intermediate_size=1200)
    model, words, calls = transformers.AutoModel.from_config(config).eval(), torch.randint(11, (3, 7)), []
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(weight)

    def results():
        states = model(words).last_hidden_state
        return states, torch.autograd.grad(states.sin().sum(), list(model.parameters()))

    plain, apply = results(), products._Layer.apply
    monkeypatch.setattr(products._Layer, "apply", lambda *arguments: calls.append(1) or apply(*arguments))
    layers.speed_up(model, 256)
    torch.testing.assert_close(results(), plain, atol=1e-3, rtol=1e-3)
    assert len(calls) == (4 if products.HAS_AVX512 else 0)


def test_a_wide_gru_has_the_states_and_gradients_of_pytorchs():
    torch.manual_seed(0)
    gru, batch = GRU(5, 160), Batch.of_lists([[1] * (1 + length % 7) for length in range(40)], torch.device("cpu"))
    inputs, first = torch.randn(len(batch.words), 5, requires_grad=True), torch.randn(40, 160, requires_grad=True)
    assert gru.weight_hh_l0.numel() >= products.SMALL
    packed = torch.nn.utils.rnn.PackedSequence(inputs, torch.tensor(batch.sizes))
    found = gru.over_inputs(batch, inputs, first), gru(packed, first[batch.order][None])[0].data
    torch.testing.assert_close(*found)
    gradients = (torch.autograd.grad(each.sin().sum(), [inputs, first, *gru.parameters()]) for each in found)
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("length", [5, 32, 33])
def test_attention_in_bfloat16_is_close_to_pytorchs_in_float32(length):
    torch.manual_seed(0)
    queries, keys, values = torch.randn(3, 2, 2, length, 8)
    later = torch.full((length, length), -torch.inf).triu(1)
    wanted = torch.nn.functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    got = attend(queries.bfloat16(), keys.bfloat16(), values.bfloat16(), later.bfloat16())
    assert (got - wanted).norm() < 0.01 * wanted.norm()


def test_a_probability_too_small_for_float32_keeps_its_logarithm():
    output = Output(1, 3)
    output.load_state_dict({"weight": torch.zeros(3, 1), "bias": torch.tensor([0.0, 0, -500])})
    assert output.log_probs(torch.ones(1, 1), torch.tensor([2])).item() == pytest.approx(-500 - math.log(2))


@pytest.mark.parametrize("frozen", [["weight"], ["bias"], ["weight", "bias"]])
def test_a_partly_frozen_output_layer_gives_the_other_gradients(frozen):
    torch.manual_seed(0)
    output, states, targets = Output(6, 9), torch.randn(20, 6, requires_grad=True), torch.randint(9, (20,))
    for name in frozen:
        getattr(output, name).requires_grad_(False)
    inputs = [each for each in (states, *output.parameters()) if each.requires_grad]
    wanted = torch.autograd.grad(torch.nn.functional.cross_entropy(output(states), targets, reduction="sum"), inputs)
    for loss in (output.loss(states, targets), -output.log_probs(states, targets).sum()):
        torch.testing.assert_close(torch.autograd.grad(loss, inputs), wanted)


@pytest.mark.parametrize("worth_copying", [0, 10**6], ids=["summed in place", "copied"])
def test_attention_along_paths_is_pytorchs_on_the_words_of_each(monkeypatch, worth_copying):
    monkeypatch.setattr("exposure_bias.modeling.kernels.attention.WORTH_COPYING", worth_copying)
    queries, (keys, values), places = torch.randn(5, 2, 4), torch.randn(2, 11, 2, 4), torch.randint(11, (3, 5))
    own = (table[places].permute(1, 2, 0, 3) for table in (keys, values))
    expected = torch.nn.functional.scaled_dot_product_attention(queries[:, :, None], *own, scale=1).flatten(1)
    torch.testing.assert_close(Paths(places, 2).attend(queries, keys, values), expected)
