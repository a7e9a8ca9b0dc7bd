import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import pytest
from projects import LM
from texts import ROOT, planned, tiny_settings

from exposure_bias.project.pipeline import Pipeline
from exposure_bias.stages.questions import Settings, Study
from exposure_bias.store import gpus
from exposure_bias.store.code import digests
from exposure_bias.store.plan import Hardware, Plan

ONLY_ANNOTATIONS = {
    "data.encoding",
    "data.languages",
    "data.settings",
    "data.locations",  # these four come with data.settings
    "data.multi30k",
    "data.inflection",
    "data.generated",
    "data.vectors",
    "data.corpus",
}


def runs(**sections):
    return {folder for folder in planned(tiny_settings(**sections)).plan.jobs if folder.startswith("runs/")}


def test_hardware_and_measuring_leave_every_run_as_it_is():
    hardware = {"device": "cpu", "threads": 4, "jobs_per_gpu": 1, "checkpoint_seconds": 5}
    assert runs(training=hardware, evaluation={"train_sentences": 9}, decoding={"beams": [2]}) == runs()


def test_sweeps_share_runs_with_the_table_and_systems_share_their_pretraining():
    study = planned(tiny_settings())
    trained = {
        name: {job.folder for job in study.plan.needed_by(study.report(name)) if "runs/" in job.folder}
        for name in study.plan.reports
    }
    assert trained["tune"] == trained["figure4"]
    assert len(trained["figure4"] & trained["table1"]) == 2
    assert len(trained["table2"]) == 2 * (1 + 3)
    assert len(runs(rows={"bso": tiny_settings().rows["bso"].model_dump() | {"cost": "bleu"}}) - runs()) == 2


def test_two_addresses_that_differ_in_a_variable_are_two_downloads():
    source = {part: f"http://127.0.0.1/get?key=$EXPOSURE_BIAS_{part.upper()}" for part in ("train", "test")}
    study = Study(Settings.model_validate({"corpus": {"source": source}, "seeds": [1], "rows": {"a": LM}}))
    assert [job.kind for job in study.plan.needed_by(study.corpus(study.settings.corpus))].count("download") == 2


def test_every_row_is_trained_with_the_first_seed_before_any_gets_the_second(scratch):
    scratch.set(seeds=[2, 1])
    pipeline = Pipeline(main=True)
    order = sorted(
        (job for job in pipeline.plan.needed_by(pipeline.report("table1")) if job.is_run), key=pipeline.priority
    )
    assert [job.settings["seed"] for job in reversed(order)] == [2, 2, 1, 1]


def digest(folder, text, **others):
    for name, content in {"a": text, **others}.items():
        (folder / f"{name}.py").parent.mkdir(exist_ok=True)
        (folder / f"{name}.py").write_text(content)
    return digests.code_digest([str(folder / "a.py")])


def test_the_digest_follows_the_meaning_of_code(tmp_path):
    plain = digest(tmp_path, "def f(x):\n    return x + 0\n")
    assert digest(tmp_path, '"""About."""\n\ndef f( x ):  # why\n    """Doc."""\n    return (x + 0)\n') == plain
    others = (digest(tmp_path, f"def f(x):\n    return x + {value}\n") for value in ("1", "0.0", "False", "None"))
    assert len({plain, *others}) == 5


def test_annotations_messages_and_log_lines_are_left_out(tmp_path):
    plain = "def f(x):\n    y = x\n    if y < 0:\n        raise ValueError('bad')\n"
    remarked = (
        "from typing import Any\ndef f(x: Any) -> None:\n    y: int = x\n    log.info('at %d', y)\n"
        "    if y < 0:\n        raise ValueError(f'{y} is negative')\n"
    )
    assert digest(tmp_path, plain) == digest(tmp_path, remarked) != digest(tmp_path, plain.replace("< 0", "< 1"))
    assert digest(tmp_path, plain) != digest(tmp_path, plain.replace("ValueError", "StopIteration"))


@pytest.mark.parametrize(
    "statement",
    [
        "import b",
        "from b import f",
        "from . import b",
        "from .b import f",
        "def g():\n    import b",
        "from c.d import f",
    ],
)
def test_the_digest_follows_a_users_imports(tmp_path, statement):
    passing_on = {"b": "from e import f", "c/d": "from ..e import f"}
    before = digest(tmp_path, statement, **passing_on, e="f = 1", unrelated="f = 1")
    assert digest(tmp_path, statement, unrelated="f = 2") == before != digest(tmp_path, statement, e="f = 2")


def imported(program, *arguments):
    command = [sys.executable, "-c", f"import importlib, json, sys\n{program}", *arguments]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(ROOT / "src")}, text=True)
    return [set(json.loads(line)) for line in output.splitlines()]


def test_each_runs_digest_covers_what_it_really_imports():
    jobs = planned(tiny_settings()).plan.jobs.values()
    lists = sorted({tuple(job.roots) for job in jobs if job.is_run})
    program = """
for roots in json.loads(sys.argv[1]):
    for name in [name for name in sys.modules if name.startswith("exposure_bias")]:
        del sys.modules[name]
    for name in roots:
        importlib.import_module(f'exposure_bias.{name}')
    print(json.dumps([name for name in sys.modules if not hasattr(sys.modules[name], "__path__")]))
"""
    for roots, names in zip(lists, imported(program, json.dumps(lists)), strict=True):
        ours = {name.removeprefix("exposure_bias.") for name in names if name.startswith("exposure_bias.")}
        listed = {
            name
            for name in digests.our_modules(list(roots))
            if (digests.PACKAGE / f"{name.replace('.', '/')}.py").exists()
        }
        assert listed - ours <= {"data.layout", "data.segments"}  # which only tokenising imports
        # What is left out is plumbing, or serves these modules only as an annotation.
        files = {name: digests.PACKAGE / f"{name.replace('.', '/')}.py" for name in ours - listed}
        assert {name for name, file in files.items() if not digests._is_plumbing(file)} <= ONLY_ANNOTATIONS
        assert not [name for name in ours if name.startswith("reports")]
        assert not {name.split(".")[0] for name in names} & {"gensim", "nltk", "pandas", "matplotlib", "transformers"}


def test_a_job_that_decodes_has_the_search_and_every_strategy_in_its_digest():
    for root in ("stages.decoding.decode", "stages.continuations.jobs", "stages.training"):
        needed = {f"modeling.{name}" for name in ("search.beam", "search.sampling", "decoding.mbr")}
        assert needed <= digests.our_modules([root]).keys()


def test_planning_imports_no_pandas_and_neither_it_nor_the_reports_import_torch():
    program = """
from pathlib import Path
from exposure_bias.project import params, pipeline, upgrade
from exposure_bias.stages.questions import Study
planned = Study(params.load_settings(Path(sys.argv[1])))
planned.plan_everything()
assert 'pandas' not in sys.modules
from exposure_bias.project import status
for folder in planned.plan.reports.values():
    for name in planned.plan.jobs[folder].roots:
        importlib.import_module(f'exposure_bias.{name}')
print(json.dumps(list(sys.modules)))
"""
    [names] = imported(program, str(ROOT / "workflow/presets/tiny.yaml"))
    assert "exposure_bias.stages.summary.table1" in names
    assert "torch" not in names


@pytest.mark.parametrize(
    ("megabytes", "jobs"), [("81559", 4), ("24564", 3), ("16376", 2), ("81559 12288", 1), ("4096", 1), ("[N/A]", 4)]
)
def test_no_more_jobs_share_a_gpu_than_fit_into_it(tmp_path, monkeypatch, megabytes, jobs):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nset -f\nprintf '%s\\n' {megabytes}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpus.jobs_per_gpu(Plan(Hardware()), ["0", "1"]) == jobs
    assert gpus.jobs_per_gpu(Plan(Hardware(jobs_per_gpu=3)), ["0", "1"]) == 3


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
