import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import pytest
from texts import ROOT, tiny_settings

from exposure_bias.errors import UserError
from exposure_bias.plan import make_plan
from exposure_bias.steps import translation_pairs
from exposure_bias.steps.work import Work
from exposure_bias.workflow import code, gpus


def runs(**sections):
    return {folder for folder in make_plan(tiny_settings(**sections)).jobs if folder.startswith("runs/")}


def test_hardware_and_measuring_leave_every_run_as_it_is():
    hardware = {"device": "cpu", "threads": 4, "jobs_per_gpu": 1, "checkpoint_seconds": 5}
    assert runs(training=hardware, evaluation={"train_sentences": 9}, table2={"test_beams": [2]}) == runs()


def test_sweeps_share_runs_with_the_table_and_systems_share_their_pretraining():
    plan = make_plan(tiny_settings())
    trained = {
        name: {job.folder for job in plan.needed_by(plan.report(name)) if "runs/" in job.folder}
        for name in plan.reports
    }
    assert trained["tune"] == trained["figure4"]
    assert len(trained["figure4"] & trained["table1"]) == 2
    assert len(trained["table2"]) == 2 * (1 + 3)
    assert len(runs(table2={"cost": "bleu"}) - runs()) == 2 * 2


def test_the_digest_follows_the_meaning_of_code(tmp_path):
    def digest(text):
        (tmp_path / "a.py").write_text(text)
        return code.code_digest([str(tmp_path / "a.py")])

    plain = digest("def f(x):\n    return x + 0\n")
    assert digest('"""About."""\n\ndef f( x ):  # why\n    """Doc."""\n    return (x + 0)\n') == plain
    assert (
        len({plain, *(digest(f"def f(x):\n    return x + {value}\n") for value in ("1", "0.0", "False", "None"))}) == 5
    )


def test_each_jobs_code_list_covers_what_it_really_imports():
    lists = sorted({tuple(job.code) for job in make_plan(tiny_settings()).jobs.values()})
    program = """
import importlib, json, sys
for roots in json.loads(sys.argv[1]):
    for name in [name for name in sys.modules if name.startswith("exposure_bias")]:
        del sys.modules[name]
    for name in roots:
        importlib.import_module(name)
    ours = [name for name in sys.modules if name.startswith("exposure_bias")]
    print(json.dumps([name for name in ours if not hasattr(sys.modules[name], "__path__")]))
"""
    command = [sys.executable, "-c", program, json.dumps(lists)]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(ROOT / "src")}, text=True)
    for roots, line in zip(lists, output.splitlines(), strict=True):
        listed = code.modules_of(list(roots))
        assert sorted(json.loads(line)) == listed
        if ".train" in roots[0]:
            assert not [name for name in listed if ".report" in name or ".evaluation" in name]


def test_gpus_are_shared_evenly_and_a_full_machine_makes_a_job_wait(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(gpus.VISIBLE, "7, GPU-b")
    devices, given = gpus.available(), []
    with ExitStack() as first, ExitStack() as others:
        for holder in (others, first, others, others):
            holder.enter_context(gpus.claim(devices, 2))
            given.append(os.environ[gpus.VISIBLE])
        assert given[:2] == ["7", "GPU-b"]
        assert Counter(given) == {"7": 2, "GPU-b": 2}
        waits = []
        monkeypatch.setattr(gpus.time, "sleep", lambda _: waits.append(first.close()))
        with gpus.claim(devices, 2):
            assert (len(waits), os.environ[gpus.VISIBLE]) == (1, "GPU-b")


def test_parallel_files_of_unequal_length_are_refused_with_both_counts(tmp_path):
    (tmp_path / "a").write_text("x\n" * 12)
    (tmp_path / "b").write_text("y\n" * 11)
    files = {name: [str(tmp_path / "a"), str(tmp_path / "b")] for name in ("train", "valid", "test")}
    translation = tiny_settings().table2.translation.model_dump() | files
    plan = make_plan(tiny_settings(table2={"task": "translation", "translation": translation}))
    job = plan.jobs[plan.report("table2").inputs["pairs"]]
    with pytest.raises(UserError, match=r"a has 12 lines and .*b has 11"):
        translation_pairs.run(Work(tmp_path, job.settings, job.options, {}))
