"""The on-policy methods in a study: every model, frozen models, resuming, and the curves."""

import pytest
import torch
from pair_corpora import jsonl, kept, prepared, turn
from pretrained_models import save_chat_model, save_encoder_decoder
from projects import LM
from texts import ROOT

import exposure_bias
from exposure_bias.base.errors import UserError

CHECK = str(ROOT / "examples/final_answer.py")
ROWS = {
    "grpo": {"method": "grpo", "reward": "chrf", "samples": 3, "updates": 2, "kl": 0.1},
    "expert": {"method": "expert_iteration", "reward": "edit_distance", "samples": 3},
    "dpo": {"method": "dpo"},
    "ocd": {"method": "ocd"},
    "gold": {"method": str(ROOT / "examples/gold.py"), "lag": 2},
    "brio": {"method": str(ROOT / "examples/brio.py"), "reward": "chrf", "candidates": 3},
}
SCRATCH = {"kind": "causal", "hidden": 16, "heads": 2, "dropout": 0.1}

# Several updates, a lagging copy and two teachers. While the file `stop` exists, it dies in the middle of a step.
EVERYTHING = """
import dataclasses, os
from exposure_bias import Loss, Method, Teacher

@dataclasses.dataclass(frozen=True)
class Everything(Method):
    first: Teacher
    second: Teacher
    start: Teacher | None = None

    def loss(self, step):
        return next(self.losses(step))

    def losses(self, step):
        step.snapshot("lagging", 0.3)
        own = step.by("lagging").sample(k=2)
        names = self.first, self.second, self.start, "lagging"
        others = [own.by(name).log_probs(own.gold, own.gold) for name in names]
        assert not others[0].equal(others[1])
        for update in range(2):
            if os.path.exists("stop") and (step.number, update) == (3, 1):
                raise MemoryError
            yield Loss((own.log_probs(own.gold, own.gold) - sum(others) / 4).square().sum())
"""


@pytest.fixture
def study(scratch):
    records = ({"prompt": f"{n} + 1", "chosen": f"is {n + 1}", "rejected": f"{n}", "answer": n + 1} for n in range(60))
    corpus = {"task": "pairs", "source": jsonl("sums", records), "field": "chosen", "characters": True, "max_tokens": 8}
    scratch.set(corpus=corpus, model=SCRATCH, decoding={"strategies": ["greedy"]}, training={"batch_size": 8})
    (scratch / "vectors.txt").write_text("1 1 0 0\n2 0 1 0\n3 0 0 1\n")
    return scratch


@pytest.mark.parametrize("model", ["causal", "lstm", "lora", pytest.param("t5", marks=pytest.mark.slow)])
def test_every_method_trains_every_model(study, model):
    if model in ("lora", "t5"):
        save_chat_model(study / "model") if model == "lora" else save_encoder_decoder(study / "model", "t5")
        study.set(
            model={"kind": "transformer", "pretrained": "./model", "lora": {"rank": 2} if model == "lora" else None}
        )
    elif model == "lstm":
        study.set(model={"kind": "lstm", "heads": None})
    study.rows(**ROWS)
    for name in ROWS:
        assert "step 2: loss" in (printed := study.command(f"try {name} --steps 2"))
        assert name != "dpo" or "step 1: loss 0.6931" in printed
        assert "  read: " in printed


def test_the_curves_and_the_count_of_updates(study):
    study.set(
        rows={"lm": LM, "more": LM | {"label": "MORE", "start_from": "lm"}, "grpo": ROWS["grpo"] | {"start_from": "lm"}}
    )
    study.set(training={"evaluate_every": 2, "patience": None})
    study.make("table1 comparisons")
    curves = study.csv("curves.csv").query("row == 'grpo'")
    assert (curves[["reward", "kl", "length"]] > 0).all(axis=None) and curves["no_signal"].between(0, 1).all()
    assert "curves.pdf" in study.read("table1.md")
    assert (
        "add a likelihood row that starts from LM, with"
        in study.csv("comparisons.csv").query("measure == 'chrf'")["reason"].item()
    )
    reference = exposure_bias.load("grpo").step().by(None)
    frozen, trained = reference._decoder.state_dict(), exposure_bias.load("lm").module.decoder.state_dict()
    torch.testing.assert_close(frozen, trained)


def test_a_run_whose_rewards_are_all_equal_says_so_early(study, caplog):
    study.rows(grpo={"method": "grpo", "reward": "exact", "samples": 2, "max_tokens": 2})
    study.make("table1")
    assert caplog.text.index("nothing to learn from") < caplog.text.index("epoch 1.00")
    assert "had the same reward" in study.read("table1.md")


def test_a_run_that_dies_between_two_updates_resumes_to_the_same_bytes(study):
    (study / "everything.py").write_text(EVERYTHING)
    own = {"method": "everything.py", "first": "lm", "second": "other", "start_from": "lm"}
    study.set(
        rows={"lm": LM, "other": {"method": "ocd"}, "own": own},
        training={"checkpoint_seconds": 1e-9, "accumulate": 2, "batch_size": 4},
    )
    study.make()
    whole = study.model_of("pairs-everything").read_bytes()
    study.make_again_with_a_stop()
    assert study.model_of("pairs-everything").read_bytes() == whole


def test_under_lora_the_start_can_be_asked_for_after_the_model_has_scored(study):
    save_chat_model(study / "model")
    study.set(model={"kind": "transformer", "pretrained": "./model", "lora": {"rank": 2}})
    body = """p, q = (each.log_probs(step.gold, step.gold) for each in (step, step.by(None)))
assert step.number or torch.allclose(p, q, atol=1e-4)
return Loss((q - p).sum())"""
    study.method("own.py", body)
    lm = LM | {"training": {"learning_rate": 0.05}}
    study.set(rows={"lm": lm, "own": {"method": "own.py", "start_from": "lm"}}, model={"dropout": 0})
    assert len(study.make()) == 2


def test_a_teacher_may_be_a_pretrained_model_with_no_row(study):
    for seed, name in enumerate(("student", "teacher")):
        save_chat_model(study / name, seed=seed)
    study.set(model={"kind": "transformer", "pretrained": "./student", "dropout": 0}, training={"max_steps": 2})
    study.rows(own={"method": "distillation", "teacher": "./teacher"})
    assert study.make() == ["./teacher", "own, seed 1"]
    assert list(study.csv("runs.csv")["row"]) == ["own"]
    study.rows(
        big={"method": "none", "model": {"pretrained": "./teacher"}}, own={"method": "distillation", "teacher": "big"}
    )
    assert study.make() == []


@pytest.mark.parametrize(
    "record",
    [
        lambda a, b: {"prompt": a, "chosen": b, "rejected": "No."},
        lambda a, b: {
            "prompt": [turn("user", a)],
            "chosen": [turn("assistant", b)],
            "rejected": [turn("assistant", "No.")],
        },
        lambda a, b: {
            "prompt": a,
            **{k: [turn("user", a), turn("assistant", v)] for k, v in (("chosen", b), ("rejected", "No."))},
        },
        lambda a, b: {k: [turn("user", a), turn("assistant", v)] for k, v in (("chosen", b), ("rejected", "No."))},
    ],
    ids=["texts", "turns", "whole chats", "no prompt"],
)
def test_preferences_are_read_in_their_usual_forms(scratch, record):
    pairs = {(f"Is it {n}?", f"It is {n}.") for n in range(40)}
    assert set(kept(prepared(jsonl("a", (record(*pair) for pair in sorted(pairs))), characters=True), "test")) < pairs


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"method": "dpo"}, "needs `corpus.task: pairs`"),
        ({"method": "ocd"}, "plain text has no input"),
        ({"method": "grpo"}, "reward: is missing"),
        ({"method": "grpo", "reward": "chrf", "latent": True}, "Set `latent: false`"),
        ({"method": "grpo", "reward": "chrf", "samples": 1}, "samples must be at least 2"),
        ({"method": "grpo", "reward": "chrf", "reference": "lmm"}, "there is no row 'lmm'"),
        ({"method": "distillation", "teacher": "owner/name"}, "only one of the two is pretrained"),
    ],
)
def test_what_makes_no_sense_is_refused(scratch, row, message):
    scratch.rows(lm=LM, own=row)
    with pytest.raises(UserError, match=message):
        scratch.make()


def test_rewards_serve_plain_text_too(scratch):
    scratch.rows(**{name: ROWS[name] for name in ("grpo", "expert", "gold", "brio")})
    for name in ("grpo", "expert", "gold", "brio"):
        assert "step 2: loss" in scratch.command(f"try {name} --steps 2")
