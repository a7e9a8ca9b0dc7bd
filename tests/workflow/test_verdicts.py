"""A difference that is not the method's is never read as the method's."""

import json
import re

import numpy as np
import pytest
import torch
from pretrained_models import save_model
from projects import DROP, LM
from scipy import stats
from texts import prepare

import exposure_bias
from exposure_bias.data.corpus import Sentences
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.verdicts.judging import Caveat, Comparison, judge
from exposure_bias.reports.verdicts.scores import ItemScores
from exposure_bias.stages.generation.quality import TextQuality

EQUAL = "the rows are compared at equal updates and examples (2 epochs); the row differs from its baseline in learning"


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
        ({"patience": 1}, True, "not converged: the limit on epochs cut off"),
        (
            {"patience": None},
            False,
            EQUAL,
        ),
        (
            {"patience": 2},
            False,
            EQUAL,
        ),
        (
            {"patience": 1, "schedule": "cosine"},
            False,
            EQUAL,
        ),
    ],
)
def test_a_run_that_was_cut_off_gets_no_verdict_unless_the_budget_is_the_design(scratch, training, withheld, reason):
    slow = LM | {"label": "SLOW", "training": {"learning_rate": 1e-5}}
    scratch.set(seeds=[1, 2], rows={"lm": LM, "slow": slow}, training={"max_epochs": 2, **training})
    line = compared(scratch).loc["slow", "test_nll"]
    assert (line["reading"] == "withheld", line["reason"].startswith(reason)) == (withheld, True)
    assert reason[1:44] in scratch.read("comparisons.md").replace("\\", "")


def test_a_budget_that_only_one_row_used_up_is_called_a_limit(scratch):
    still = LM | {"label": "STILL", "training": {"learning_rate": 1e-30}}
    training = {"max_steps": 4, "evaluate_every": 1, "patience": 2}
    scratch.set(rows={"lm": LM, "still": still}, training=training)
    reason = compared(scratch).loc["still", "test_nll"]["reason"]
    scratch.make("table1")
    assert scratch.csv("runs.csv")["converged"].tolist() == [False, True]
    assert "at equal updates and examples (up to 4 steps, with early stopping)" in reason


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


def test_size_and_budget_withhold_a_verdict_on_a_method_either_way_and_not_one_on_settings(scratch):
    changes = {
        "batch": {"training": {"batch_size": 16}},
        "short": {"training": {"max_epochs": 1}},
        "long": {"training": {"max_epochs": 3}},
        "wide": {"model": {"hidden": 16}},
        "then": {"start_from": "lm"},
    }
    rows = {
        f"{name}_{key}": row | change | {"label": f"{name}_{key}", "baseline": "lm"}
        for name, change in changes.items()
        for key, row in (("drop", DROP), ("lm", LM))
    }
    rows["half"] = {"method": "likelihood", "training": {"max_epochs": 1}}
    rows["other_half"] = DROP | {"label": "HALVES", "start_from": "half", "baseline": "lm"}
    scratch.set(rows={"lm": LM, **rows}, training={"max_epochs": 2, "patience": None})
    lines = compared(scratch).xs("test_nll", level=1)
    assert list(lines.index[lines["reading"] == "withheld"]) == [f"{name}_drop" for name in changes]
    assert "add a likelihood row with batches of 16 and 2 epochs, or else" in lines.loc["batch_drop", "reason"]
    assert "differs from the baseline's in units (16): add a baseline" in lines.loc["wide_drop", "reason"]
    assert "differs from its baseline in units (16)" in lines.loc["wide_lm", "reason"]
    assert "at equal updates and examples (8 steps in all)" in lines.loc["other_half", "reason"]


def test_a_control_with_equal_operations(scratch):
    mrt = {"method": "mrt", "samples": 4, "training": {"batch_size": 8}}
    scratch.set(rows={"lm": LM, "mrt": mrt}, training={"patience": None})
    reason = compared(scratch).loc["mrt", "test_nll"]["reason"]
    budget = float(re.search(r"or else (\S+) operations", reason)[1])
    scratch.rows(lm={"method": "likelihood", "training": {"max_operations": budget}}, mrt=mrt)
    assert scratch.make() == ["lm, seed 1"]
    runs = scratch.csv("runs.csv")
    assert runs["operations"].tolist() == pytest.approx([budget] * 2, rel=0.05)
    assert runs["epochs"][0] > 4 * runs["epochs"][1]
    assert compared(scratch).loc["mrt", "test_nll"]["reason"].startswith("the rows are compared at equal operations")


def test_a_withheld_row_sets_no_floor_and_a_floor_that_matters_is_named():
    info, wild = MeasureInfo("nll", "NLL", "lower"), [0.9, -0.7, 0.1]
    values = {"lm": [0, 0, 0], "quiet": [0.017, -0.003, -0.015], "a": wild, "b": wild[::-1]}
    table = [ItemScores(row, seed, info, value) for row, seeds in values.items() for seed, value in enumerate(seeds)]

    def quiet(*caveats):
        rows = zip(list(values)[1:], (Caveat(), *caveats), strict=False)
        return judge(table, [Comparison(row, "lm", row, "lm", caveat) for row, caveat in rows]).iloc[0]

    assert quiet(Caveat("unfair"), Caveat("unfair"))["high"] == quiet()["high"] < 0.05
    assert "other rows vary more" in quiet(Caveat(), Caveat())["reason"]
    assert not quiet()["reason"]


def test_the_untrained_model_is_the_baseline_and_the_heading_describes_the_training(scratch):
    save_model(scratch / "model")
    scratch.set(model={"pretrained": "./model", "lora": {"rank": 2}}, training={"max_steps": 2})
    scratch.rows(stock={"method": "none"}, lm=LM)
    scratch.make("table1")
    assert re.search(r"LM scores \S+ and .* stock", scratch.read("table1.md"))
    assert re.search("Training: LoRA of rank 2, .* for up to 2 steps", scratch.read("table1.md"))


def test_a_study_runs_no_job_whose_result_it_does_not_use(scratch):
    scratch.set(
        vectors={"source": "word2vec", "dimensions": 6},
        model={"hidden": 8, "embeddings": "random"},
        rows={"lm": LM, "drop": DROP},
    )
    scratch.make("page")
    made = {path.name.partition("-")[0] for root in ("data", "measures") for path in (scratch / root).iterdir()}
    assert "evaluate" in made and not made & {"word2vec", "vectors", "marginal"}

    run = scratch / scratch.csv("runs.csv")["folder"][0]
    assert torch.load(run / "model.pt")["weights"]["decoder.embedding.weight"].shape[1] == 6
    (corpus,) = (scratch / "data").glob("corpus-*")
    test = np.load(corpus / "test.npy")
    line = scratch.csv("marginal.csv").iloc[0]
    assert line["bound_nll"] == pytest.approx(scratch.csv("runs.csv")["test_nll"][0])
    assert np.log(line["perplexity"]) * len(test) == pytest.approx(line["bound_nll"] * line["sentences"])
