"""A difference that is not the method's is never read as the method's."""

import json

import numpy as np
import pytest
from projects import DROP, LM
from scipy import stats
from texts import prepare

from exposure_bias.data.corpus import Sentences
from exposure_bias.estimators.generation import Judge


def compared(scratch):
    scratch.make("comparisons")
    return scratch.csv("comparisons.csv").set_index(["row", "measure"])


def test_a_latent_row_is_read_by_the_tighter_estimate(scratch):
    loose = {"label": "VAE", "method": "likelihood", "latent": True, "training": {"free_bits": 2}}
    scratch.set(seeds=[1, 2], rows={"lm": LM, "vae": loose, "drop": DROP})
    lines = compared(scratch)
    assert lines.loc["vae", "test_nll"]["reading"] == "withheld" != lines.loc["drop", "test_nll"]["reading"]
    nll = scratch.csv("marginal.csv").pivot(index="seed", columns="row", values="importance_nll")
    low, high = stats.ttest_rel(nll["vae"], nll["lm"]).confidence_interval()
    assert f"{(low + high) / 2:z.2f} ({low:z.2f} to {high:z.2f})" in scratch.read("comparisons.md")
    assert lines.loc["vae", "importance_nll"]["reading"] != "withheld"


@pytest.mark.parametrize(
    ("training", "withheld", "reason"),
    [
        ({"patience": 1}, True, "not converged: max_epochs cut off SLOW and LM"),
        ({"patience": None}, False, "at a budget of 2 epochs"),
        ({"patience": 2}, False, "at a budget of 2 epochs"),
        ({"patience": 1, "schedule": "cosine"}, False, "at a budget of 2 epochs"),
    ],
)
def test_a_run_that_was_cut_off_gets_no_verdict_unless_the_budget_is_the_design(scratch, training, withheld, reason):
    slow = LM | {"label": "SLOW", "training": {"learning_rate": 1e-5}}
    scratch.set(seeds=[1, 2], rows={"lm": LM, "slow": slow}, training={"max_epochs": 2, **training})
    line = compared(scratch).loc["slow", "test_nll"]
    assert (line["reading"] == "withheld", line["reason"]) == (withheld, reason)
    assert reason in scratch.read("comparisons.md").replace("\\", "")


def test_another_precision_or_pytorch_is_not_the_method(scratch):
    half = LM | {"label": "HALF", "training": {"precision": "bfloat16"}}
    scratch.rows(lm=LM, drop=DROP, half=half)
    assert "withheld" not in set(compared(scratch)["reading"])  # a row that sets its precision is about that

    path = scratch.model_of("word_dropout").with_name("job.json")
    record = json.loads(path.read_text())
    for change, reason in [
        ({"precision": "bfloat16"}, "in bfloat16"),
        ({"libraries": {"torch": "2.4.1"}}, "PyTorch 2.4"),
    ]:
        path.write_text(json.dumps(record | change))
        line = compared(scratch).loc["drop", "test_nll"]
        assert line["reading"] == "withheld"
        assert reason in line["reason"]


def test_the_jackknife_gives_a_shares_own_standard_error(scratch):
    corpus = prepare(scratch.folder, source="text.txt")
    text = Sentences.of([next(iter(corpus.splits["train"])), *[[2, 2, 2]] * 69])
    values = Judge(corpus, 2, 70).by_block(text)["copied"]
    assert (np.mean(values), stats.sem(values)) == pytest.approx((1 / 70, stats.sem([1] + [0] * 69)))
