import math

import pytest
import torch
from reference import batch_of, posterior, random_model, random_sentences, sentence_nll, step_of

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.measures.nll import bound
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.models.decoder import Given
from exposure_bias.modeling.models.sentence import Gaussian


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", [1, 9])
def test_loss_and_gradients_equal_the_plain_computation(seed, count):
    model, sentences = random_model(latent=True, seed=seed).double(), random_sentences(count, seed=seed)
    contexts = [[1 + word % 6 for word in words] for words in sentences]
    noise, batch = torch.randn(count, 3).double(), batch_of(sentences)
    z, kl = model.infer(batch, noise)
    fast = Step(batch, model.decoder, Given(z), None).loss(batch_of(contexts).words, batch.words).total + kl.sum()

    plain = 0
    for words, context, draw in zip(sentences, contexts, noise, strict=True):
        q = posterior(model, words)
        prior = torch.distributions.Normal(torch.zeros(3).double(), 1)
        plain += sentence_nll(model, words, q.mean + q.stddev * draw, context)
        plain += torch.distributions.kl_divergence(q, prior).sum()

    torch.testing.assert_close(fast, plain)
    parameters = list(model.parameters())
    torch.testing.assert_close(torch.autograd.grad(fast / 3, parameters), torch.autograd.grad(plain / 3, parameters))


@pytest.mark.parametrize("seed", range(3))
def test_shared_prefixes_leave_the_loss_and_gradients_as_they_are(seed):
    model, sentences = random_model(3, seed=seed).double(), random_sentences(25, symbols=3, seed=seed)
    contexts = [words[::-1] for words in sentences]
    batch, step = step_of(model, sentences, torch.zeros(3).double())
    context = batch_of(contexts).words
    distinct = {tuple(words[:length]) for words in contexts for length in range(len(words) + 1)}
    assert len(batch.prefixes(context).unique()) == len(distinct) < len(context) / 2

    fast, parameters = step.loss(context, batch.words).total, list(model.parameters())
    pairs = zip(sentences, contexts, strict=True)
    plain = sum(sentence_nll(model, words, torch.zeros(3).double(), read) for words, read in pairs)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(torch.autograd.grad(fast, parameters), torch.autograd.grad(plain, parameters))


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("symbols", [50, 2501])  # without oneDNN, and with
def test_output_layer_over_several_blocks(precision, tolerance, symbols):
    torch.manual_seed(0)
    output, states = Output(32, symbols), torch.randn(700, 32, requires_grad=True)
    output.precision, repeats = precision, torch.randint(1, 4, (700,))
    repeated, targets = states.repeat_interleave(repeats, 0), torch.randint(50, (repeats.sum(),))
    logits = repeated @ output.weight.T + output.bias
    each = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
    fast, inputs = output.loss(states, targets, repeats), [states, output.weight, output.bias]
    assert fast.item() == pytest.approx(each.sum().item(), rel=tolerance)
    for got, wanted in zip(torch.autograd.grad(fast, inputs), torch.autograd.grad(each.sum(), inputs), strict=True):
        assert (got - wanted).norm() < tolerance * wanted.norm()
    assert (output.training_logits()(repeated.detach()) - logits).norm() < tolerance * logits.norm()
    torch.testing.assert_close(output.nll(repeated, targets), each)  # evaluation ignores the precision


def test_a_state_with_more_targets_than_bfloat16_can_count():
    torch.manual_seed(0)
    output, state, targets = Output(4, 3), torch.randn(1, 4), torch.tensor([0] * 2500 + [1] * 500)
    output.precision = torch.bfloat16
    output.loss(state, targets, torch.tensor([3000])).backward()
    wanted = 3000 * output(state)[0].softmax(0) - torch.tensor([2500, 500, 0])
    torch.testing.assert_close(output.bias.grad, wanted, rtol=0, atol=30)


def test_step_by_step_and_whole_sentence_decoding_agree():
    model, sentences, z = random_model(), random_sentences(6), torch.randn(6, 3)
    batch = batch_of(sentences)
    whole = batch.padded(model.decoder.states(batch, batch.words, Given(z)))
    for index, words in enumerate(sentences):
        memory = model.decoder.begin(Given(z[index : index + 1]))
        for position, word in enumerate([END, *words]):
            state, memory = model.decoder.step(torch.tensor([word]), memory)
            torch.testing.assert_close(state[0], whole[index, position])


def test_targets_that_are_no_words_or_of_another_shape_are_refused():
    _, step = step_of(random_model(), random_sentences(5))
    with pytest.raises((IndexError, RuntimeError), match="out of"):
        step.loss(step.gold, step.gold.masked_fill(step.gold == END, -1))
    with pytest.raises(ValueError, match="targets must have the shape of gold"):
        step.loss(step.gold, step.gold[:, None])


def test_logits_give_the_same_loss():
    batch, step = step_of(random_model(), random_sentences(5))
    plain = torch.nn.functional.cross_entropy(step.logits(batch.words), batch.words, reduction="sum")
    torch.testing.assert_close(step.loss(batch.words, batch.words).total, plain)


def test_a_uniform_model_has_the_perplexity_of_its_vocabulary():
    model, sentences = random_model(), Sentences.of(random_sentences(11))
    torch.nn.init.zeros_(model.decoder.output.weight)
    torch.nn.init.zeros_(model.decoder.output.bias)
    assert math.exp(bound(model, sentences, 0).nll.sum() / sentences.lengths.sum()) == pytest.approx(7)


@pytest.mark.parametrize("latent", [False, True])
@pytest.mark.parametrize("size", [1, 4, 10])
def test_the_bound_does_not_depend_on_the_batch_size(latent, size):
    model, sentences = random_model(latent=latent), Sentences.of(random_sentences(11))
    torch.testing.assert_close(bound(model, sentences, 0, size), bound(model, sentences, 0), rtol=1e-5, atol=1e-5)


def test_kl_is_summed_over_dimensions():
    for size in (1, 8):
        q = Gaussian(torch.full((1, size), 2.0), torch.full((1, size), math.log(3)))
        assert q.kl().item() == pytest.approx(size * (4 + 3 - 1 - math.log(3)) / 2)


def test_each_sentence_keeps_its_own_code():
    model, sentences = random_model(latent=True), [[1], [2, 3, 4, 5], [6, 6], []]
    expected = torch.stack([posterior(model, words).mean for words in sentences])
    torch.testing.assert_close(model.posterior(batch_of(sentences)).mean, expected)


def test_a_seed_gives_latent_and_deterministic_rows_the_same_decoder():
    first, second = (random_model(latent=latent).decoder.state_dict() for latent in (False, True))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_a_model_in_evaluation_mode_scores_with_its_recurrent_layer_ready_for_cudnns_gradient():
    model = random_model().eval()
    _, step = step_of(model, [[2, 3]])
    step.loss(step.gold, step.gold).total.backward()
    assert model.decoder.gru.training
    assert not model.decoder.training
