"""What a user's code reads or remembers never gives a stale run, or another one under the same name."""

import shutil

import pytest
from scratch import Failed
from texts import ROOT

from exposure_bias import UserError

KEEPS = "return step.loss(step.gold.where(step.coins({}), 1), step.gold)"
LENGTH = """
from exposure_bias import Measure
class Length(Measure):
    better = "higher"
    def value(self, generated):
        return len(generated.tokens)
"""


@pytest.mark.parametrize(
    ("reading", "imports"),
    [
        ("float(open('rate.txt').read())", ""),
        ("float(numpy.loadtxt('rate.txt'))", "import numpy"),
        ("RATE", "RATE = json.loads(pathlib.Path(__file__).with_name('rate.txt').read_text())"),
        ("rate()", "def rate():\n    try: return float(open('rate.txt').read())\n    except Exception: return 1"),
        ("float(open('../rate.txt').read())", ""),
        ("importlib.import_module('rate').RATE", "import importlib"),
        ("float(numpy.loadtxt('../rate.txt'))", "import numpy"),
        ("float(open('rate.txt').read())", "import tempfile\ntempfile.NamedTemporaryFile(dir='.').close()"),
    ],
    ids=["open", "library", "import", "caught", "outside", "module", "outside by a library", "temporary"],
)
def test_a_file_that_is_not_tracked_stops_the_job(scratch, reading, imports):
    for name, text in {"rate.txt": "0.5", "../rate.txt": "0.5", "rate.py": "RATE = 0.5"}.items():
        (scratch / name).write_text(text)
    scratch.method("own.py", KEEPS.format(reading), imports=imports)
    scratch.rows(own={"method": "own.py"})
    for act in (scratch.make, lambda: scratch.command("try own")):
        with pytest.raises(Failed, match=r"own\.py reads \S*rate\.(txt|py), so an edit"):
            act()
    assert not list(scratch.folder.glob("runs/*/model.pt"))


def test_the_field_that_the_message_asks_for_has_the_file_tracked(scratch):
    body = "open('log.txt', 'a').write('.')\npathlib.Path('note').write_text('a')\nopen('note').read()\n"
    field = "file: pathlib.Path = pathlib.Path('rate.txt')"
    scratch.method("own.py", body + KEEPS.format("float(open('rate.txt').read())"), field)
    scratch.rows(own={"method": "own.py"})
    for rate in ("0.5", "0.9"):
        (scratch / "rate.txt").write_text(rate)
        assert scratch.make() == ["own, seed 1"]


def test_a_method_may_read_what_another_program_has_written_for_it(scratch):
    body = "with tempfile.TemporaryDirectory() as folder:\n    os.system(f'echo 0.5 > {folder}/rate')\n"
    body += "    rate = float(open(f'{folder}/rate').read())\n"
    scratch.method("own.py", body + KEEPS.format("rate"), imports="import os, tempfile")
    scratch.rows(own={"method": "own.py"})
    assert scratch.make() == ["own, seed 1"]


def test_a_measure_may_not_read_an_untracked_file_either(scratch):
    (scratch / "size.py").write_text(LENGTH.replace("generated.tokens", "open('text.txt').read()"))
    scratch.set(evaluation={"measures": ["size.py"]}, generation={"temperatures": [1], "samples": 2})
    with pytest.raises(Failed, match=r"size\.py reads text\.txt"):
        scratch.make("generation")


def test_the_reward_file_of_a_copy_of_mrt_is_tracked_and_exported(scratch):
    shutil.copy(ROOT / "src/exposure_bias/modeling/methods/mrt.py", "risk.py")
    (scratch / "size.py").write_text(LENGTH)
    scratch.rows(own={"method": "risk.py", "reward": "size.py", "samples": 2})
    scratch.make()
    first = scratch.table()
    scratch.replace("size.py", "return len", "return -len")
    assert scratch.make("page") == ["own, seed 1"]
    assert scratch.table() != first
    scratch.command("export out")
    assert "return -len" in (scratch / "out/size.py").read_text()


STATEFUL = """
import collections, dataclasses, enum, functools, itertools, pathlib, random, signal, types, numpy, torch
from exposure_bias import Method
import helper

TOTAL, DRAWS, LOG = 0, random.Random(1), open("log.txt", "a")
TICKS = iter(range(99))
{extra}

class Mode(enum.Enum):
    ON = 1

def counter():
    count = 0
    def tick(seen=[]):
        nonlocal count
        count += 1
        seen.append(1)
        return count + len(seen)
    return tick
tick = counter()

class Scale(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.calls = torch.nn.Parameter(torch.ones(())), 0

@dataclasses.dataclass
class Own(Method):
    seen: int = 0
    shared = collections.Counter()

    def make_module(self, hidden, symbols):
        return Scale()

    @functools.cached_property
    def lagging(self):
        return torch.zeros(())

    def loss(self, step):
        global TOTAL
        with open("steps", "a") as file:
            file.write(".")
        if step.number == 1 and pathlib.Path("stop").exists():
            signal.raise_signal(signal.SIGTERM)
        self.weight = getattr(self, "weight", step.module.weight)
        self.seen += 1
        TOTAL += 1
        step.module.calls += 1
        helper.COUNT += 1
        self.shared["steps"] += 1
        counts = [self.seen, TOTAL, step.module.calls, helper.COUNT, self.shared["steps"], tick(), next(TICKS)]
        counts.append(extra() * Mode.ON.value)
        draws = [DRAWS.random(), random.random(), numpy.random.rand(), step.rewards("counting.py")[0]]
        weights = torch.full(step.gold.shape, 1 / (1 + sum(counts) + sum(draws) + self.lagging.add_(1)))
        return step.loss(step.gold, step.gold, weights * self.weight)
"""


@pytest.mark.parametrize(
    ("extra", "repeated"),
    [
        ("extra = lambda: 0", 0),
        ("N = (n for n in range(99))\nextra = lambda: next(N)", 2),
        ("@functools.cache\ndef extra(): return torch.rand(()).item()", 2),
        ("S = types.SimpleNamespace(n=iter(range(99)), f=lambda: 0)\nextra = lambda: next(S.n)", 2),
    ],
    ids=["saved", "generator", "cache", "lambda"],
)
def test_a_method_with_state_ends_where_an_unbroken_run_does(scratch, caplog, extra, repeated):
    """If some of its state cannot be saved, the run starts over."""
    (scratch / "helper.py").write_text("COUNT = 0")
    counting = "self.count = getattr(self, 'count', 0) + 0.01\n        return self.count"
    (scratch / "counting.py").write_text(LENGTH.replace("return len(generated.tokens)", counting))
    method = STATEFUL.format(extra=extra).replace("seen: int = 0", "reward: str\n    seen: int = 0")
    (scratch / "own.py").write_text(method)
    scratch.rows(own={"method": "own.py", "reward": "counting.py"})
    scratch.make()
    unbroken, steps = scratch.model_of("own").read_bytes(), scratch.steps()

    scratch.make_again_with_a_stop()
    assert scratch.model_of("own").read_bytes() == unbroken
    assert scratch.steps() == 2 * steps + repeated
    assert ("starting over" in caplog.text) == bool(repeated)


def test_a_users_method_declares_its_reward_as_mrt_does(scratch):
    (scratch / "size.py").write_text(LENGTH)
    body = "step.rewards(self.judge)\n" + KEEPS.format(0.5)
    scratch.method("own.py", body, "judge: Reward = 'bleu'", imports="from exposure_bias import Reward")
    scratch.set(evaluation={"measures": ["size.py"]}, rows={"own": {"method": "own.py", "judge": "size"}})
    assert scratch.make() == ["own, seed 1"]
    scratch.set(evaluation={"measures": []})
    with pytest.raises(UserError, match=r"rows\.own\.judge: 'size' is not a measure"):
        scratch.make()


def test_a_subclass_of_a_built_in_method_gets_the_vectors_that_its_parent_does_without(scratch):
    (scratch / "own.py").write_text(
        "from exposure_bias.modeling.methods.likelihood import Likelihood\n"
        "class Own(Likelihood):\n"
        "    def loss(self, step):\n"
        "        return step.loss(step.draw_from_reward(0.1), step.gold)\n"
    )
    scratch.rows(own={"method": "own.py", "model": {"kind": "transformer", "hidden": 8, "heads": 1}})
    assert scratch.make() == ["own, seed 1"]
