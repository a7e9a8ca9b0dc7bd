"""A difference that is not the method's is never read as the method's."""

import json

import numpy as np
import pytest
from projects import DROP, LM
from scipy import stats
from texts import prepare

import exposure_bias
from exposure_bias.data.corpus import Sentences
from exposure_bias.stages.generation.quality import TextQuality


def compared(scratch):
    scratch.make("comparisons")
    return scratch.csv("comparisons.csv").set_index(["row", "measure"])


def test_the_workflow_and_compare_agree(scratch):
    scratch.set(seeds=[1, 2], rows={"lm": LM, "drop": DROP, "more": DROP | {"label": "MORE", "keep": 0.2}})
    scratch.make("table1")
    lines = compared(scratch).xs("test_nll", level="measure")
    scores = scratch.csv("sentences.csv").drop(columns="text").melt(ignore_index=False).reset_index(names="item")
    scores[["row", "seed"]] = scores["variable"].str.split("_seed", expand=True)
    expected = exposure_bias.compare(scores, "lm", effect=0.1)
    assert lines[["low", "high", "p"]].to_numpy() == pytest.approx(expected[["low", "high", "p"]].to_numpy(), abs=1e-3)
    assert lines["reading"].tolist() == expected["reading"].tolist()


def test_a_loop_withholds_the_excess_and_aroras_protocol_lets_a_text_end(scratch):
    section = {"oracle": "lm", "prompts": 6, "prompt_tokens": 1, "tokens": 7, "decoders": ["greedy", "ancestral"]}
    scratch.set(continuations=section)
    lines = compared(scratch).reset_index().query("source == 'continuations'").set_index(["decoder", "measure"])
    assert lines.loc["greedy", "error"]["reason"] == "the text of DROP loops"
    assert "withheld" not in (lines.loc[name]["reading"] for name in [("ancestral", "error"), ("greedy", "repetition")])
    assert "withheld: it loops" in scratch.read("continuations.md")
    scratch.set(continuations=section | {"protocol": "arora"})
    scratch.make("continuations")
    assert scratch.csv("continuations.csv").query("decoder == 'ancestral'")["length"].max() < 7
    assert scratch.csv("continuations_positions.csv")["position"].max() == 1 + 7
    scratch.set(continuations=section | {"protocol": "arora", "oracle": "some/model"})
    with pytest.raises(exposure_bias.UserError, match="fine-tuned on the corpus"):
        scratch.make("continuations")


def test_a_latent_row_is_read_by_the_tighter_estimate(scratch):
    loose = {"label": "VAE", "method": "likelihood", "latent": True, "training": {"free_bits": 2}}
    scratch.set(seeds=[1, 2], rows={"lm": LM, "vae": loose, "drop": DROP})
    lines = compared(scratch)
    assert lines.loc["vae", "test_nll"]["reading"] == "withheld" != lines.loc["drop", "test_nll"]["reading"]
    nll = scratch.csv("marginal.csv").pivot(index="seed", columns="row", values="importance_nll")
    line = lines.loc["vae", "importance_nll"]
    assert line["mean"] == pytest.approx((nll["vae"] - nll["lm"]).mean())
    assert f"{line['mean']:z.2f} ({line['low']:z.2f} to {line['high']:z.2f})" in scratch.read("comparisons.md")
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
    assert "withheld" not in set(
        compared(scratch).xs("test_nll", level=1)["reading"]
    )  # a row that sets its precision is about that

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
    values = TextQuality(corpus, 2, 70).by_block(text)["copied"]
    assert (np.mean(values), stats.sem(values)) == pytest.approx((1 / 70, stats.sem([1] + [0] * 69)))
