"""A method outside the workflow, and a run's curves while it trains."""

import re
import shutil
import struct

import pytest
import torch
from projects import LM, ORDERING
from tensorboardX.proto.event_pb2 import Event
from texts import ROOT

import exposure_bias
from exposure_bias.modeling.methods.raml import RAML


def test_the_manuals_lines_run(scratch):
    shutil.copytree(ROOT / "examples", scratch / "examples")
    scratch.rows(lm=LM, swap={"method": "examples/swap.py", "rate": 0.05})
    scratch.make()
    section = (ROOT / "docs/methods.md").read_text("utf-8").partition("### Outside the workflow")[2]
    names = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(scratch.folder)
        for lines in re.findall(r"```python\n(.*?)```", section, re.S):
            exec(lines, names)
    before, after = (
        model.score("She was happy.")[0].nll
        for model in (exposure_bias.load("swap", trained=False), exposure_bias.load("mine"))
    )
    assert after == names["model"].score("She was happy.")[0].nll != before


def test_a_plain_loop_reproduces_the_workflows_run(scratch):
    own = {"method": str(ROOT / "examples/look_ahead.py"), "latent": True, "model": {"dropout": 0.2}}
    scratch.set(rows={"own": own}, training={"average": 0, "clip": 1e9, "max_steps": 3})
    scratch.make()
    model, trained = exposure_bias.load("own", trained=False), exposure_bias.load("own")
    optimizer = torch.optim.AdamW(model.module.train().parameters(), 0.003, weight_decay=0.1)
    for step in model.steps(epochs=0.7):
        optimizer.zero_grad()
        ((model.method.loss(step).total + step.kl.sum()) / len(step.origin)).backward()
        optimizer.step()
    torch.testing.assert_close(trained.step().module.state_dict(), step.module.state_dict(), rtol=1e-3, atol=1e-5)
    torch.testing.assert_close(model.module.state_dict(), trained.module.state_dict(), rtol=1e-3, atol=1e-5)


def test_vectors_are_made_when_a_method_first_asks_and_a_folder_has_none(scratch):
    scratch.set(rows={"seq2seq": ORDERING["seq2seq"]})
    scratch.make()
    step = exposure_bias.load("seq2seq").step("The pilot sold the gate.", inputs="gate the The sold pilot.")
    assert (step.inputs, list(scratch.folder.glob("data/vectors-*"))) == (["gate the the sold pilot ."], [])
    assert RAML(0.1).loss(step).total.requires_grad
    model = exposure_bias.load(scratch.model_of("ordering"))
    with pytest.raises(ValueError, match="no word vectors"):
        RAML(0.1).loss(model.step("the gate", inputs="gate the"))
    with pytest.raises(exposure_bias.UserError, match="must stay as it was made"):
        model.save(scratch.model_of("ordering").parent)


def test_tensorboard_gets_the_curves_without_the_test_nll(scratch):
    scratch.set(rows={"lm": LM | {"label": "../L M"}}, training={"max_epochs": 2})
    scratch.make()
    [file] = scratch.folder.glob("logs/curves/L-M-seed-1-*/events.*")
    content, found = file.read_bytes(), {}
    while content:  # each record has its length, a checksum, an event and another checksum
        (size,) = struct.unpack_from("<Q", content)
        event, content = Event.FromString(content[12 : 12 + size]), content[16 + size :]
        for value in event.summary.value:
            found.setdefault(value.tag, []).append(value.simple_value)
    assert found.keys() == {"loss", "gold_share", "train_nll", "valid_nll"}
    assert found["valid_nll"] == pytest.approx(scratch.csv("curves.csv")["valid_nll"].tolist())
