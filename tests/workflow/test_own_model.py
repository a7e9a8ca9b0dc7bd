"""A kind of model that is a user's file."""

import math
import shutil

import pytest
import torch
from scratch import Failed
from texts import ROOT, write_pairs

import exposure_bias
from exposure_bias import UserError
from exposure_bias.modeling.methods.registry import BUILT_IN

MODEL = {"kind": "net.py", "hidden": 8, "dropout": 0.1}
SETTINGS = {
    "word_dropout": {"keep": 0.9},
    "scheduled_sampling": {"keep": 0.9},
    "raml": {"temperature": 0.2},
    "erpo": {"alpha": 0.02, "beta": 0.2},
    "distillation": {"teacher": "likelihood"},
    "mrt": {"samples": 2},
    **{name: {"reward": "chrf", "samples": 2} for name in ("grpo", "expert_iteration")},
    "bso": {"start_from": "likelihood"},
}


@pytest.fixture
def own(scratch):
    shutil.copy(ROOT / "examples/convolution.py", "net.py")
    scratch.set(model=MODEL, rows={"lm": {"method": "likelihood"}})
    return scratch


def on_pairs(project):
    project.set(corpus={"task": "pairs", "source": write_pairs(project.folder, train=40, valid=4, test=4)})
    project.set(vectors={"source": "word2vec", "epochs": 1, "dimensions": 4}, decoding={"beams": [1, 2]})


@pytest.mark.parametrize("task", ["text", pytest.param("pairs", marks=pytest.mark.slow)])
def test_the_example_trains_under_every_method(own, task):
    names = sorted(BUILT_IN.keys() - {"none", "dpo"} - ({"bso", "ocd"} if task == "text" else set()))
    own.set(rows={name: {"method": name, **SETTINGS.get(name, {})} for name in names})
    if task == "pairs":
        on_pairs(own)
    assert own.make("table1" if task == "text" else "table1 table2") == [f"{name}, seed 1" for name in names]
    assert own.csv("runs.csv").set_index("row")["test_nll"].drop("bso", errors="ignore").map(math.isfinite).all()
    assert "Model: the network of net.py, with 8 units." in own.read("table1.md")


def test_its_settings_and_its_code_name_its_runs_and_no_others(own):
    own.rows(lm={"method": "likelihood"}, gru={"method": "likelihood", "model": {"kind": "gru"}})
    own.make()
    own.set(model=MODEL | {"width": 3})  # its default
    assert own.make() == []
    own.set(model=MODEL | {"width": 2})
    assert own.make() == ["lm, seed 1"]
    own.replace("net.py", "states + glu", "states - glu")
    assert own.make("page") == ["lm, seed 1"]
    own.command("export out")
    assert "states - glu" in (own / "out/net.py").read_text()


def test_it_is_loaded_by_its_row_and_scored_as_the_network_itself_would_be(own, monkeypatch, tmp_path_factory):
    own.make()
    folder = own.model_of("likelihood").parent.resolve()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    with pytest.raises(UserError, match="Load it by its row's name"):  # a checkpoint alone runs no code
        exposure_bias.load(folder)
    model = exposure_bias.load("lm", project=own.folder)
    assert len(model.sample(2)) == 2

    stored = torch.load(folder / "model.pt")
    words = ["", "", *stored["words"]]  # after the end symbol and the unknown word
    exec((own / "net.py").read_text(), network := {"__name__": "__main__"})
    plain = network["Network"](exposure_bias.Shape(len(words), None, 8, 1, 0), 3)
    weights = {name.removeprefix("decoder."): value for name, value in stored["weights"].items()}
    plain.load_state_dict({name: weights[f"network.{name}"] for name in plain.state_dict()})
    ids = torch.tensor([0, words.index("the"), words.index("pilot"), 0])
    logits = plain(ids[None, :-1])[0] @ weights["output.weight"].T + weights["output.bias"]
    expected = torch.nn.functional.cross_entropy(logits, ids[1:], reduction="sum").item()
    assert model.score(["the pilot"])[0].nll == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(self.width - 1, 0)", "(1, 1)", "the words after it"),
        ("        return states\n", "        return states - states.mean(0)\n", "the other sentences of its batch"),
        (".masked_fill(padding[:, None], -torch.inf)", "", "the padding of its input"),
        ("        return states\n", "        return states, None\n", "must return one tensor"),
    ],
)
def test_a_network_that_would_give_a_wrong_nll_is_refused(own, old, new, cause):
    on_pairs(own)
    own.replace("net.py", old, new)
    with pytest.raises(Failed, match=cause):
        own.make()


def test_a_leak_that_only_training_opens_is_refused_too(own):
    own.replace(
        "net.py", "        if shape.input", "        self.gate = nn.Parameter(torch.zeros(()))\n        if shape.input"
    )
    own.replace("net.py", "        return states\n", "        return states + self.gate * states.roll(-1, 1)\n")
    with pytest.raises(Failed, match="the words after it"):
        own.make()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"widht": 2}, "Did you mean 'width'"),
        ({"width": "wide"}, "model.width: should be a valid integer"),
        ({"width": 0}, "width must be at least 1"),
        ({"kind": "absent.py"}, "absent.py does not exist"),
        ({"kind": "rnn"}, "kind should be gru, transformer, .*lstm.* or a .py file"),
        ({"kind": "gru", "width": 2}, "'width' is not a setting here"),
    ],
)
def test_its_settings_are_checked_before_any_job(own, model, message):
    own.set(model=MODEL | model)
    with pytest.raises(UserError, match=message):
        own.make()


def test_a_network_with_dropout_and_state_resumes_to_the_same_bytes(own, caplog):
    counting = """        if self.training and torch.is_grad_enabled():
            self.calls = getattr(self, "calls", 0) + 1
            if self.calls == 2 and os.path.exists("stop"):
                signal.raise_signal(signal.SIGTERM)
            states = states / self.calls
        return states
"""
    own.replace("net.py", "        return states\n", counting)
    own.replace("net.py", "import torch\n", "import os, signal, torch\n")
    own.make()
    unbroken = own.model_of("likelihood").read_bytes()
    own.make_again_with_a_stop()
    assert "resuming from step 2" in caplog.text
    assert own.model_of("likelihood").read_bytes() == unbroken
