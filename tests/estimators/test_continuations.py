from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from reference import CPU, fit, next_word, random_model
from scipy import stats

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.decoding.registry import strategy_of
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.listing import Listing, ShownRow
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, judging
from exposure_bias.reports.verdicts.scores import ItemScores
from exposure_bias.stages.continuations import excess
from exposure_bias.stages.continuations.excess import judged, scored
from exposure_bias.stages.continuations.repetition import distinct_shares, repetition
from exposure_bias.stages.continuations.report import excess_by_prompt, perplexity_by_prompt
from exposure_bias.stages.oracle.errors import Errors


class Chain:
    """A Markov chain as a decoder. Its state is the last word, and `rows` give the next one, from word 1 up."""

    z_size, max_length, sentences_at_once = 0, None, 512

    def __init__(self, rows):
        rows = torch.tensor([[1 / len(rows)] * len(rows), *rows])
        self.output = Output(len(rows), len(rows)).requires_grad_(False)
        self.output.weight.copy_(torch.nn.functional.pad(rows, (1, 0)).clamp_min(1e-30).log().T)
        self.output.bias.zero_()

    def states(self, batch, context, z):
        return self.step(torch.cat([context.new_full((len(batch),), END), context[batch.previous]]), None)[0]

    def begin(self, z):
        return None

    def step(self, words, memory):
        return torch.eye(self.output.in_features)[words], None

    def select(self, memory, rows):
        return None


def model_of(rows):
    return SimpleNamespace(decoder=Chain(rows), latent=False, z_size=0, device=CPU)


def continued(model, *arguments, **options):
    trained = SimpleNamespace(model=model, seed=1, vocabulary=SimpleNamespace(written=str))
    return excess.continued(trained, *arguments, **options)


@pytest.mark.parametrize(("decoder", "expected"), [("ancestral", 24.21), ("greedy", 94.57)])
def test_the_two_symbol_control(decoder, expected):
    torch.manual_seed(0)
    oracle, model = model_of([[0.5, 0.5], [0.5, 0.5]]), model_of([[0.49, 0.51], [0.3, 0.7]])
    prompts, errors = [[1], [2]] * 3000, Errors.between(oracle, model, 1, 0)
    real = scored(errors, prompts, continued(oracle, prompts, 20, strategy_of("ancestral"), purpose="real"), 20)
    own = judged(scored(errors, prompts, continued(model, prompts, 20, strategy_of(decoder)), 20), real)
    found = excess_by_prompt(own["by_prompt"]["own"], own["by_prompt"]["real"])
    assert abs(np.mean(found) - expected) < 3.3 * stats.sem(found) < 2
    assert np.mean(perplexity_by_prompt(own["by_prompt"]["oracle_nll"])) == pytest.approx(2)
    assert np.mean(own["by_position"]) == pytest.approx(np.mean(own["by_prompt"]["error"]))


def test_a_planted_loop():
    """1 2 3 1 2 3 ... for 12 tokens has nine 4-grams, of which three are distinct."""
    loop = model_of([[0, 1.0, 0], [0, 0, 1.0], [1.0, 0, 0]])
    texts = continued(loop, [[3], [1]], 12, strategy_of({"beam": 2}))
    assert texts[0] == [1, 2, 3] * 4
    own = scored(Errors.between(loop, loop, 1, 0), [[3], [1]], texts, 12)
    result = judged(own, own)["by_prompt"]
    assert result["repetition"] == pytest.approx([1 - 3 / 9] * 2)
    assert np.mean(result["distinct_2"]) == pytest.approx(3 / 22)
    assert excess_by_prompt(result["error"], result["error"]) is None
    assert repetition(range(50)) == 0
    assert distinct_shares([[1, 2], [2, 3]], 1) == [0.75, 0.75]


def test_which_positions_count():
    """The model errs only after the word 2, by `error`. The real text has that word at every other position."""
    oracle, model = model_of([[0.5, 0.5], [0.5, 0.5]]), model_of([[0.5, 0.5], [0.2, 0.8]])
    errors, prompts, error = Errors.between(oracle, model, 1, 0), [[2, 1]] * 2, stats.entropy([1, 1], [1, 4])
    real = scored(errors, prompts, [[2, 1] * 5] * 2, 10)
    own = scored(errors, prompts, [[1, 1, 2, 2, 2, 2, 2, 2, 2, 2], [2, 2]], 10)  # one loops, and one ends
    for with_prompt in (False, True):
        found = {name: np.array(values) for name, values in judged(own, real, with_prompt)["by_prompt"].items()}
        counts = [found[name] / error - with_prompt for name in ("own", "real", "own_before_loop", "real_before_loop")]
        assert np.array(counts) == pytest.approx(np.array([[7, 2], [5, 1], [0, 2], [1, 1]]), abs=1e-3)


@torch.no_grad()
def test_a_latent_row_draws_its_z_given_the_prompt():
    model = random_model(4, latent=True, code=1, scale=9)
    model.decoder.start.weight.mul_(4)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    given, prior = torch.zeros(3), torch.zeros(3)
    for node, weight in zip(nodes, weights, strict=True):
        z = torch.tensor([node]).float()
        following = next_word(model, [2], z)[1:].softmax(0)
        given, prior = given + weight * next_word(model, [], z)[2].exp() * following, prior + weight * following
    drawn = Counter(text[0] for text in continued(model, [[2]] * 1500, 1, strategy_of("ancestral"), particles=64))
    assert fit(drawn, dict(enumerate(given.tolist(), 1))) > 1e-3 > fit(drawn, dict(enumerate(prior.tolist(), 1)))


def test_the_interval_of_an_excess_over_prompts_covers_95_times_in_100():
    generator, covered = np.random.default_rng(0), []
    for _ in range(1500):
        difficulty = generator.gamma(4, size=100)
        real, own = difficulty * generator.gamma(8, size=100), 1.5 * difficulty * generator.gamma(8, size=100)
        low, high = stats.ttest_1samp(excess_by_prompt(own.tolist(), real.tolist()), 0).confidence_interval()
        covered.append(low < 50 < high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("method", ["erpo", "none"])
def test_a_text_measure_is_paired_with_its_baseline_and_untrained_rows_have_no_seeds(monkeypatch, method):
    rows = [
        ShownRow(key="lm", label="LM", method=method),
        ShownRow(key="new", label="NEW", method=method, baseline="lm"),
    ]
    seeds = [1, 2, 3]
    runs = runs_of(rows)
    monkeypatch.setattr(fairness, "caveat", lambda *_: judging.Caveat())
    values = np.random.default_rng(0).normal(size=(2, len(seeds), 30)) - np.array([0, 3])[:, None, None]
    values[1] += np.linspace(0, 0.5, len(seeds))[:, None]  # the luck of training
    scores = [
        ItemScores(row.key, seed, MeasureInfo("own", "own", "higher"), each.mean(), each.tolist())
        for row, of_row in zip(rows, values, strict=True)
        for seed, each in zip(seeds, of_row, strict=True)
    ]
    [line] = fairness.judged(runs, scores).to_dict("records")
    gaps = values[1] - values[0]
    if method == "none":
        assert (line["low"], line["high"]) == pytest.approx(tuple(stats.ttest_1samp(gaps[0], 0).confidence_interval()))
    else:
        assert line["low"] <= stats.ttest_1samp(gaps.mean(1), 0).confidence_interval().low < line["mean"]
    assert line["reading"] == "worse"

    assert fairness.judged(runs, [replace(each, basis=each.row) for each in scores]).empty


def runs_of(rows):
    return Runs(Listing(rows=rows, seeds=[1, 2, 3]), {})


def test_seeds_that_agree_on_one_copied_sample_give_no_verdict(monkeypatch):
    rows = [ShownRow(key="lm", label="LM"), ShownRow(key="new", label="NEW", baseline="lm")]
    monkeypatch.setattr(fairness, "caveat", lambda *_: judging.Caveat())
    scores = [
        ItemScores(row, seed, MeasureInfo("copied", "Copied", "lower"), each.mean(), each.tolist())
        for seed in (1, 2)
        for row, each in {"lm": np.zeros(70), "new": np.eye(70)[seed]}.items()
    ]
    runs = runs_of(rows)
    [line] = fairness.judged(runs, scores).to_dict("records")
    assert line["reading"] == "cannot tell"
