"""Texts in one row, against the transformers library reading each text by itself."""

import copy
from contextlib import nullcontext
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from pretrained_models import fetched, save_model
from reference import CPU

from exposure_bias.data.subwords import Symbols
from exposure_bias.modeling.kernels import output, products
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.packing import Known, common_length, rows_of
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.methods.step_batch import RunContext
from exposure_bias.modeling.models import llama, packed, packed_attention, pretrained, transformer
from exposure_bias.modeling.models.decoder import Given, training_loss
from exposure_bias.modeling.models.settings import LoRA

PROMPTS = [[3, 4, 5, 6, 3, 4, 5, 6], [3, 4, 5, 2], [6]]
OUTPUTS, ORIGIN = [[2, 3, 0], [2, 3, 0], [2, 4, 5, 5, 0], [0], [5] * 40 + [0], [4, 0]], [0, 0, 0, 1, 2, 2]
GROUPED = {"num_attention_heads": 4}  # with two heads of keys and values


def both(folder, family, lora=None, dropout=0, **config):
    """Our decoder, and the library's own model with its ids."""
    folder = fetched(save_model(folder / "model", family, symbols=8, **config), folder / "fetched")
    symbols, theirs = Symbols.load(folder), pretrained.opened(folder, 0)
    torch.manual_seed(0)
    ours = pretrained.decoder_of(pretrained.opened(folder, dropout), symbols, dropout, lora)
    if lora:
        theirs = pretrained._with_lora(theirs, lora).base_model.model
        for one, other in zip(layers(ours), layers(theirs), strict=True):
            other.data = one.data.normal_(0, 0.05)
    return ours, theirs, torch.tensor(symbols.order())


def layers(model):
    inner = (weight for name, weight in model.named_parameters() if ".layers." in name or ".h." in name)
    return [weight for weight in inner if weight.requires_grad]


def batch_and_given():
    inputs = Batch.of_lists([[*prompt, 0] for prompt in PROMPTS], CPU)
    return Batch.of_lists(OUTPUTS, CPU), Given(torch.zeros(len(OUTPUTS), 0), inputs, torch.tensor(ORIGIN))


def plain_logits(theirs, order):
    texts = (order[PROMPTS[origin] + ids[:-1]] for ids, origin in zip(OUTPUTS, ORIGIN, strict=True))
    return [theirs(text[None]).logits[0, -len(ids) :, order] for text, ids in zip(texts, OUTPUTS, strict=True)]


def assert_same_as_the_library(ours, theirs, order, monkeypatch):
    assert isinstance(ours, packed.PackedDecoder)
    (batch, given), logits = batch_and_given(), plain_logits(theirs, order)
    loss = torch.nn.functional.cross_entropy(torch.cat(logits), torch.tensor(sum(OUTPUTS, [])), reduction="sum")  # noqa: RUF017
    expected = loss, torch.autograd.grad(loss, layers(theirs))
    tolerance = {"rtol": 1e-3, "atol": 1e-4 * max(float(gradient.abs().max()) for gradient in expected[1])}
    for tokens in (1000, 12):
        monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", tokens * ours._units)
        monkeypatch.setitem(transformer.TOKENS_AT_ONCE, "cpu", tokens)
        by_states = -ours.output.log_probs(ours.states(batch, batch.words, given), batch.words).sum()
        for found in (by_states, training_loss(ours, batch, batch.words, batch.words, given)):
            torch.testing.assert_close((found, torch.autograd.grad(found, layers(ours))), expected, **tolerance)
        assert all(weight.grad is None for weight in ours.parameters())

        with torch.no_grad():
            memory, words = ours.select(ours.begin(given), batch.order), torch.zeros(len(batch), dtype=torch.long)
            for position, size in enumerate(batch.sizes):
                states, memory = ours.step(words[:size], ours.select(memory, slice(size)))
                wanted = torch.stack([logits[sentence][position] for sentence in batch.order[:size]])
                torch.testing.assert_close(ours.output(states), wanted, rtol=1e-3, atol=1e-3)
                words = batch.words[batch.position == position]


@pytest.mark.parametrize("family", packed.ARCHITECTURES)
def test_each_architecture_scores_learns_and_generates_as_in_the_library(tmp_path, monkeypatch, family):
    config = GROUPED | {"num_hidden_layers": 2} | ({"sliding_window": None} if family == "mistral" else {})
    ours, theirs, order = both(tmp_path, family, **config)
    assert_same_as_the_library(ours, theirs, order, monkeypatch)
    assert bool(ours._blocks()) == (family in llama.FAMILY)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("lora", [None, LoRA(rank=2, alpha=5)], ids=["whole", "lora"])
def test_so_does_a_model_that_is_wide_enough_for_onednn(tmp_path, monkeypatch, family, lora):
    monkeypatch.setattr(products, "HAS_AVX512", True)
    monkeypatch.setattr("exposure_bias.modeling.kernels.projection.FEW", 20)
    monkeypatch.setattr(transformers.AutoConfig, "for_model", _gently(transformers.AutoConfig.for_model))
    assert_same_as_the_library(*both(tmp_path, family, lora, hidden_size=256, intermediate_size=300), monkeypatch)


@pytest.mark.parametrize("family", packed.ARCHITECTURES)
def test_so_does_each_architecture_with_its_states_stored_by_unit(tmp_path, monkeypatch, family):
    monkeypatch.setattr(products, "HAS_AVX512", False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(transformers.AutoConfig, "for_model", _gently(transformers.AutoConfig.for_model))
    config = GROUPED | {"num_hidden_layers": 2} | ({"sliding_window": None} if family == "mistral" else {})
    lora = LoRA(rank=2, alpha=5) if packed.ARCHITECTURES.index(family) % 2 == 0 else None
    ours, theirs, order = both(tmp_path, family, lora, hidden_size=256, intermediate_size=300, **config)
    strides = set()
    for module in ours.modules():
        if isinstance(module, transformers.GradientCheckpointingLayer):
            module.register_forward_hook(lambda _, __, outputs: strides.add(outputs.stride(-1)))
    assert_same_as_the_library(ours, theirs, order, monkeypatch)
    assert min(strides) == 1 < max(strides)  # a single token has only one layout


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("lora", [None, LoRA(rank=2, alpha=5)], ids=["whole", "lora"])
def test_a_beginning_that_all_prompts_share_is_read_once_for_all_parts(tmp_path, monkeypatch, family, lora):
    system = [7, 2, 5] * 12
    monkeypatch.setitem(globals(), "PROMPTS", [system + prompt for prompt in PROMPTS])
    monkeypatch.setitem(globals(), "OUTPUTS", [ids[-9:] for ids in OUTPUTS])
    config = GROUPED | {"num_hidden_layers": 2, "tie_word_embeddings": True}
    ours, theirs, order = both(tmp_path, family, lora, **config)
    (batch, given), read = batch_and_given(), []
    monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", 8 * ours._units)
    ours.body.register_forward_pre_hook(lambda _, __, inputs: read.append(inputs["input_ids"]), with_kwargs=True)
    found = training_loss(ours, batch, batch.words, batch.words, given)
    assert len(read) > 3
    assert [words.shape[1] >= len(system) for words in read] == [True] + [False] * (len(read) - 1)

    targets = torch.tensor([word for ids in OUTPUTS for word in ids])
    expected = torch.nn.functional.cross_entropy(torch.cat(plain_logits(theirs, order)), targets, reduction="sum")
    tables = ([], []) if lora else ([ours.output.weight], [theirs.get_output_embeddings().weight])
    gradients = torch.autograd.grad(3 * found, layers(ours) + tables[0])
    wanted = list(torch.autograd.grad(3 * expected, layers(theirs) + tables[1]))
    wanted[-1] = wanted[-1] if lora else wanted[-1][order]
    scale = max(float(gradient.abs().max()) for gradient in wanted)
    torch.testing.assert_close((found, gradients), (expected, wanted), rtol=1e-3, atol=1e-4 * scale)

    ours.output.precision = torch.bfloat16
    rough = torch.autograd.grad(3 * training_loss(ours, batch, batch.words, batch.words, given), layers(ours))
    flat = (torch.cat([each.flatten() for each in some[: len(rough)]]) for some in (rough, wanted))
    assert torch.cosine_similarity(*flat, 0) > 0.9


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("lora", [None, LoRA(rank=2, alpha=5)], ids=["whole", "lora"])
def test_draws_in_training_have_its_precision_and_leave_the_model_as_it_was(tmp_path, monkeypatch, family, lora):
    monkeypatch.setattr(transformers.AutoConfig, "for_model", _gently(transformers.AutoConfig.for_model))
    ours, theirs, order = both(tmp_path, family, lora, hidden_size=256, intermediate_size=300)
    ours.output.precision, (batch, given) = torch.bfloat16, batch_and_given()
    expected = plain_logits(theirs, order)[4].detach()

    def error():
        seen = []

        def choose(turn):
            seen.append(turn.logits[4])
            return torch.full_like(turn.sentence, 5)

        Step(batch, ours, given, None).roll_out(choose, max_tokens=len(expected))
        return float((torch.stack(seen) - expected).norm() / expected.norm())

    assert 1e-4 < error() < 0.03
    ours.eval()
    assert error() < 1e-5


def _gently(for_model):
    return lambda family, **config: for_model(family, **config | {"initializer_range": 0.05})


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 6, "rms_norm_eps": 0.1}),
        ("llama", {"hidden_act": "gelu"}),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 50.0}}),
        ("smollm3", {"no_rope_layers": [1, 0]}),
    ],
)
def test_so_do_the_variants_of_a_llama(tmp_path, monkeypatch, family, config):
    ours, theirs, order = both(tmp_path, family, num_hidden_layers=2, **GROUPED, **config)
    with torch.no_grad():
        for one, other in zip(layers(ours), layers(theirs), strict=True):
            if one.dim() == 1:  # norms start at one, and biases at zero
                other.copy_(one.add_(0.3 * torch.randn_like(one)))
    assert_same_as_the_library(ours, theirs, order, monkeypatch)
    assert bool(ours._blocks()) == ("hidden_act" not in config)


def test_a_layer_that_a_block_would_get_wrong_is_left_to_the_library(tmp_path, monkeypatch):
    monkeypatch.setattr(llama, "FAMILY", ("granite",))
    ours, theirs, order = both(tmp_path, "granite", residual_multiplier=0.5)
    assert_same_as_the_library(ours, theirs, order, monkeypatch)
    assert not ours._blocks()


@pytest.mark.parametrize("lora", [None, LoRA(rank=2, alpha=5)], ids=["whole", "lora"])
def test_weights_that_were_joined_can_be_copied_changed_and_exported(tmp_path, monkeypatch, lora):
    (ours, theirs, order), (batch, given) = both(tmp_path, "llama", lora), batch_and_given()
    with torch.inference_mode():
        ours.states(batch, batch.words, given)
    for decoder in (ours, copy.deepcopy(ours)):
        with torch.no_grad():
            for one, other in zip(layers(decoder), layers(theirs), strict=True):
                other.copy_(one.add_(0.05 * torch.randn_like(one)))
        assert_same_as_the_library(decoder, theirs, order, monkeypatch)
    decoder.export(tmp_path / "exported")
    exported = pretrained.opened(tmp_path / "exported")
    torch.testing.assert_close(plain_logits(exported, order), plain_logits(theirs, order), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("tokens", [1000, 5, 1], ids=["all held", "some held", "one held"])
def test_inputs_that_are_read_once_give_the_same_draws_and_gradient(tmp_path, monkeypatch, family, tokens):
    monkeypatch.setitem(globals(), "PROMPTS", [[3, 4, 5, 6, 3, 4, 5, 6], [3, 4, 5], [6, 2, 2, 4]])
    ours, (batch, given) = both(tmp_path, family, num_hidden_layers=2, **GROUPED)[0], batch_and_given()
    monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", tokens * ours._units)
    step, read = Step(batch, ours, given, None), []
    ours.body.register_forward_pre_hook(lambda _, __, inputs: read.append(inputs["position_ids"]), with_kwargs=True)

    def result(reading):
        torch.manual_seed(0)
        read.clear()
        with reading:
            drawn = step.sample(k=2, max_tokens=5)
            total = drawn.loss(drawn.gold, drawn.gold).total + step.loss(step.gold, step.gold).total
            assert copy.deepcopy(ours)._held is None
        starts = sum(int((positions == 1).sum()) for positions in read)
        return starts, (drawn.gold, total, torch.autograd.grad(total, layers(ours)))

    (often, expected), (seldom, found) = result(nullcontext()), result(step.reading_inputs_once())
    scale = max(float(gradient.abs().max()) for gradient in expected[2])
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4 * scale)
    assert seldom < often
    assert seldom == 2 or tokens < 1000
    assert ours._held is None


def test_prompts_that_are_not_held_still_share_their_beginning_with_those_that_are(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "PROMPTS", [[7, 2, 5] * 12 + prompt for prompt in PROMPTS])
    monkeypatch.setitem(globals(), "OUTPUTS", [ids[-3:] for ids in OUTPUTS])
    ours, (batch, given), read = both(tmp_path, "llama")[0], batch_and_given(), []
    monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", 4 * ours._units)
    step, weights = Step(batch, ours, given, None), list(ours.body.parameters())
    expected = step.loss(step.gold, step.gold).total
    ours.body.register_forward_pre_hook(lambda _, __, inputs: read.append(inputs["position_ids"]), with_kwargs=True)
    with step.reading_inputs_once():
        found = step.loss(step.gold, step.gold).total
        assert len(ours._held.places) == 1
        with pytest.raises(ValueError, match="in use already"), step.reading_inputs_once():
            pass
    assert sum(int((positions == 20).sum()) for positions in read) == 1
    torch.testing.assert_close(
        *((each, torch.autograd.grad(each, weights)) for each in (found, expected)), rtol=1e-3, atol=1e-2
    )


def test_a_loss_with_dropout_does_not_use_prompts_that_were_read_without(tmp_path):
    ours, (batch, given) = both(tmp_path, "llama", dropout=0.3)[0], batch_and_given()
    step = Step(batch, ours, given, None)

    def loss(reading):
        ours.seed_dropout(1)
        with reading:
            return step.loss(step.gold, step.gold).total

    assert loss(step.without_dropout().reading_inputs_once()) == loss(nullcontext())


def test_the_gradient_of_a_wide_open_gate_survives_bfloat16():
    rows = torch.tensor([[-30, 0.5, 10, 50, 300, 1, 1, 1, 1, 1]], requires_grad=True)
    (found,) = torch.autograd.grad(llama._Gated.apply(rows.bfloat16()).sum(), rows)
    (expected,) = torch.autograd.grad((torch.nn.functional.silu(rows[:, :5]) * rows[:, 5:]).sum(), rows)
    torch.testing.assert_close(found, expected, rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("length", [1, 40, 200, 400])
@pytest.mark.parametrize("is_masked", [False, True])
def test_attention_by_plain_products_is_pytorchs(length, is_masked):
    tensors = [torch.randn(2, heads, length, 4, requires_grad=True) for heads in (6, 2, 2)]
    barred = torch.randn(2, 1, length, length) if is_masked else None
    found, _ = packed_attention.attention(
        SimpleNamespace(num_key_value_groups=3), *tensors, attend=lambda own, *given: own(*given, barred), scaling=0.3
    )
    expected = torch.nn.functional.scaled_dot_product_attention(
        *tensors, barred, is_causal=not is_masked, scale=0.3, enable_gqa=True
    ).transpose(1, 2)
    torch.testing.assert_close(
        *((each, torch.autograd.grad(each.sin().sum(), tensors)) for each in (found, expected)), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("tied", [False, True])
def test_later_parts_add_to_the_gradients_in_place_and_get_the_same_sums(tmp_path, monkeypatch, tied):
    monkeypatch.setattr(products, "HAS_AVX512", False)
    monkeypatch.setattr(output, "HAS_AVX512", False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    ours, (batch, given) = both(tmp_path, "llama", tie_word_embeddings=tied, **GROUPED)[0], batch_and_given()
    weights, arrivals = [weight for weight in ours.parameters() if weight.requires_grad], []
    loss = torch.nn.functional.cross_entropy(
        ours.output(ours.states(batch, batch.words, given)), batch.words, reduction="sum"
    )
    expected = torch.autograd.grad(3 * loss, weights)
    ours.body.layers[0].self_attn.k_proj.weight.register_hook(lambda found: arrivals.append(found is not None))
    monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", 6 * ours._units)
    for _ in range(2):  # as with `accumulate: 2`
        (1.5 * training_loss(ours, batch, batch.words, batch.words, given)).backward()
    scale = max(float(gradient.abs().max()) for gradient in expected)
    torch.testing.assert_close([weight.grad for weight in weights], expected, rtol=1e-3, atol=1e-4 * scale)
    assert sum(arrivals) == 4  # of each loss, from its first part and from its whole


def test_a_model_with_a_window_is_left_to_the_library(tmp_path):
    assert not isinstance(both(tmp_path, "mistral", sliding_window=4)[0], packed.PackedDecoder)


def test_layers_that_are_computed_again_keep_their_dropout(tmp_path, monkeypatch):
    ours, (batch, given) = both(tmp_path, "gpt2", dropout=0.3)[0], batch_and_given()

    def gradient():
        ours.train().seed_dropout(1)
        total = ours.states(batch, batch.words, given).sin().sum()
        ours.eval()
        return torch.autograd.grad(total, layers(ours))

    kept = gradient()
    monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", 1)
    torch.testing.assert_close(gradient(), kept)


def test_the_model_as_it_began_shares_the_frozen_weights_and_no_others(tmp_path):
    ours, (batch, given) = both(tmp_path, "llama", LoRA(rank=2))[0], batch_and_given()
    before, twin = ours.states(batch, batch.words, given), ours.with_new_adapter()
    plain = both(tmp_path / "plain", "llama")[0].states(batch, batch.words, given)
    assert twin.output.weight is ours.output.weight
    assert not torch.allclose(before, plain)
    torch.testing.assert_close([each.states(batch, batch.words, given) for each in (ours, twin)], [before, plain])


def test_a_sum_over_blocks_of_logits_is_that_over_all_of_them(tmp_path, monkeypatch):
    ours, (batch, given) = both(tmp_path, "llama")[0], batch_and_given()
    step, sizes = Step(batch, ours, given, None), set()
    monkeypatch.setattr(output, "LOGITS_AT_ONCE", 1)

    def loss_of(tokens, logits):
        sizes.add(len(logits))
        return (logits.sin().sum(1) * step.position[tokens]).sum()

    released = []
    monkeypatch.setattr("exposure_bias.modeling.kernels.parts.release_gaps", lambda: released.append(1))
    found = step.sum_over_logits(step.gold, loss_of)
    assert released  # or the process would grow with every block
    assert max(sizes) == 16 < len(step.gold)
    whole = loss_of(slice(None), step.logits(step.gold))
    weights = [*layers(ours), ours.output.weight]
    torch.testing.assert_close(
        *((each, torch.autograd.grad(each, weights)) for each in (found, whole)), rtol=1e-3, atol=1e-2
    )


@pytest.mark.parametrize("kind", ["logits", "log_probs"])
def test_a_sum_in_parts_has_the_gradient_of_all_that_its_terms_depend_on(tmp_path, monkeypatch, kind):
    ours, (batch, given), module = both(tmp_path, "llama")[0], batch_and_given(), torch.nn.Linear(1, 1)
    step = Step(batch, ours, given, None, _run=RunContext(module=module))
    monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", 6 * ours._units)
    arguments, weights = [step.gold] * (1 if kind == "logits" else 2), [*layers(ours), *module.parameters()]

    def result(total_of):
        factors, calls = module(step.position[:, None] / 9).tanh()[:, 0] + step.states(step.gold)[:, 0], []

        def loss_of(tokens, values):
            calls.append(tokens)
            return (values.sin().reshape(len(values), -1).sum(1) * factors[tokens]).sum()

        total = total_of(loss_of)
        return len(calls), (total, torch.autograd.grad(total, weights))

    parts, found = result(lambda loss_of: getattr(step, f"sum_over_{kind}")(*arguments, loss_of))
    _, expected = result(lambda loss_of: loss_of(slice(None), getattr(step, kind)(*arguments)))
    assert parts > 2
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-2)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 1), min_size=1, max_size=9), min_size=1, max_size=8), st.integers(1, 30))
def test_rows_hold_every_text_and_one_row_holds_each_beginning_once(texts, most):
    rows = list(rows_of(texts, most, True, torch.zeros(1)))
    assert {number: row.words[places].tolist() for row in rows for number, places in row.places.items()} == dict(
        enumerate(texts)
    )
    for row in rows:
        beginnings = {tuple(texts[number][:end]) for number in row.places for end in range(1, len(texts[number]) + 1)}
        assert len({place for places in row.places.values() for place in places}) == len(beginnings)
        ordered = sorted(texts[number] for number in row.places)
        has_repeats = any(2 * common_length(pair) > len(pair[1]) for pair in pairwise(ordered))
        assert len(beginnings) <= max(2 * most if has_repeats else most, 9)
        assert all(row.positions[places].tolist() == list(range(len(places))) for places in row.places.values())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 1), min_size=2, max_size=9), min_size=1, max_size=8), st.data())
def test_rows_go_on_from_known_tokens_and_read_all_others(texts, data):
    [earlier] = rows_of(texts, 100, True, torch.zeros(1))
    begun = [earlier.places[at][: data.draw(st.integers(0, len(text) - 1))] for at, text in enumerate(texts)]
    for row in rows_of(texts, data.draw(st.integers(1, 30)), True, torch.zeros(1), Known(len(earlier.words), begun)):
        words, positions = torch.cat([row.words, earlier.words]), torch.cat([row.positions, earlier.positions])
        for number, places in row.places.items():
            assert words[places].tolist() == texts[number]
            assert positions[places].tolist() == list(range(len(places)))
            assert (places[len(begun[number]) :] >= 0).all()  # their states are wanted


@pytest.mark.parametrize("most", [7, 24])
def test_the_draws_for_one_prompt_stay_in_one_row_where_they_fit(most):
    texts = [[prompt] * 6 + [draw] * 2 for prompt in range(2) for draw in range(2, 6)]
    assert [list(row.places) for row in rows_of(texts, most, True, torch.zeros(1))] == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_texts_that_share_nothing_fill_few_rows():
    texts = [[number] * length for number, length in enumerate([6, 5, 7, 4, 5, 3])]
    assert [list(row.places) for row in rows_of(texts, 10, True, torch.zeros(1))] == [[2, 5], [0, 3], [1, 4]]
