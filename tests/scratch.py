"""A project whose jobs run in the test's own process, in the order in which Snakemake would run them."""

import contextlib
import io
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from projects import DROP, LM, Project
from texts import sentences

from exposure_bias.commands import cli
from exposure_bias.project.pipeline import Pipeline
from exposure_bias.reports.render import figures
from exposure_bias.store import failures, provide, runner
from exposure_bias.store.code import digests

SETTINGS = {
    "format": 4,
    "corpus": {"source": "text.txt", "tokenize": True, "layout": "lines"},
    "vectors": {"source": "vectors.txt"},
    "model": {"hidden": 8, "code": 2},
    "training": {
        "max_epochs": 1,
        "batch_size": 32,
        "evaluations_per_epoch": 1,
        "precision": "float32",
        "device": "cpu",
    },
    "evaluation": {"importance_samples": 2},
    "seeds": [1],
    "rows": {"lm": LM, "drop": DROP},
}
VECTORS = "the 1 0 0\nat 0 1 0\nin 0 0 1\nfor 1 1 0\n"


class Failed(Exception):
    pass


def _save_blank(figure, folder, name):
    """Figures are built but not drawn, which takes a second each. The slow tests draw them."""
    for file in (f"{name}.pdf", f"_{name}.svg"):
        (folder / file).touch()


class Scratch(Project):
    def __init__(self, folder, monkeypatch):
        super().__init__(folder)
        self.computed, self._edits, self._patch = [], {}, monkeypatch
        call, read = runner.call, digests._read
        monkeypatch.chdir(folder)
        monkeypatch.setattr(runner, "call", lambda job, work: self.computed.append(job) or call(job, work))
        monkeypatch.setattr(provide, "_make", lambda job, plan: runner.run_job(job, plan, []))
        monkeypatch.setattr(digests, "_read", lambda path, source, at: read(path, self._edits.get(path, source), at))
        monkeypatch.setattr(figures, "save", _save_blank)
        monkeypatch.setattr(runner.gc, "freeze", lambda: None)
        for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            monkeypatch.setenv(variable, "1")

    def fill(self):
        (self / "text.txt").write_text("\n".join(sentences(150)), "utf-8")
        (self / "vectors.txt").write_text(VECTORS)
        (self / "params.yaml").write_text(yaml.safe_dump(SETTINGS, sort_keys=False))
        return self

    def make(self, target="average"):
        """Returns the titles of the runs that were trained. Like Snakemake, it goes on after a failure."""
        pipeline, order, failed = Pipeline(main=True), {}, {}
        self.computed.clear()

        def visit(job):
            must_run = pipeline.must_run(job)
            for other in (pipeline.plan.jobs[folder] for folder in job.inputs.values()):
                if must_run or pipeline.survey.is_present(other):
                    visit(other)
            if must_run:
                order.setdefault(job.folder, job)

        for name in pipeline.reports_of_all() if target == "all" else target.split():
            visit(pipeline.report(name))
        if order:
            try:
                pipeline.start(local=True)
                for job in order.values():
                    if failed.keys() & set(job.inputs.values()):
                        failed[job.folder] = ""
                    else:
                        try:
                            runner.run_frozen(job.folder, None, [])
                        except SystemExit:
                            failed[job.folder] = f"{job.title}: {failures.last(job)}\n"
                if not failed:
                    pipeline.finish()
            finally:
                pipeline.close()
        if failed:
            raise Failed("".join(failed.values()))
        return sorted(job.title for job in self.computed if job.is_run)

    def make_again_with_a_stop(self):
        """From the start. The user's code must stop its run by a signal while the file `stop` exists."""
        self.remove("runs", ".exposure-bias/spare")
        (self / "stop").touch()
        with pytest.raises(Failed):
            self.make()
        (self / "stop").unlink()
        self.make()

    def notices(self, target="average"):
        pipeline = Pipeline(main=True)
        return " ".join(pipeline.notices(pipeline.report(target)))

    def command(self, line):
        """What `exposure-bias LINE` prints. A refusal is raised as Failed."""
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                cli.main(line.split())
            except SystemExit as stop:
                raise Failed(f"{output.getvalue()}{stop.code}") from None
        return output.getvalue()

    def edit_code(self, name, old, new):
        """For the names of jobs, the package's file is as if edited. The code that runs stays the same."""
        path = digests.PACKAGE / name
        source = self._edits.get(path) or path.read_bytes()
        assert old.encode() in source
        self._edits[path] = source.replace(old.encode(), new.encode())

    def method(self, name, body, fields="", imports=""):
        """Write a method whose `loss` has this body."""
        Path(name).parent.mkdir(exist_ok=True)
        lines = "".join(f"        {line}\n" for line in body.splitlines())
        Path(name).write_text(
            f"import dataclasses, json, pathlib, torch\nfrom exposure_bias import Loss, Method\n{imports}\n"
            f"@dataclasses.dataclass(frozen=True)\nclass Own(Method):\n    {fields}\n    def loss(self, step):\n{lines}"
        )

    def remove(self, *patterns):
        found = [path for pattern in patterns for path in self.folder.glob(pattern)]
        assert found
        for path in found:
            shutil.rmtree(path)

    def csv(self, name):
        return pd.read_csv(self / "results" / name, keep_default_na=False, na_values=[""])

    def table(self):
        return self.csv("runs.csv").groupby("label", sort=False)["test_nll"].mean().to_dict()

    def model_of(self, name="likelihood"):
        [model] = self.folder.glob(f"runs/{name}*/model.pt")
        return model
