"""A scratch project, driven through the real Snakemake, DVC and git."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import yaml
from texts import ROOT, sentences

FILES = ["Snakefile", "dvc.yaml", ".dvcignore", ".gitignore", "examples", "profiles", "workflow", "src"]
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "DVC_NO_ANALYTICS": "1",
    "PYTHONDONTWRITEBYTECODE": "",  # hundreds of processes import the same files
    "OPENBLAS_NUM_THREADS": "1",  # and would each start a pool of threads
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216",  # and fault their memory in page by page
    "PYTHONPATH": str(ROOT / "tests/startup"),
    "OMP_WAIT_POLICY": "passive",  # an idle thread would spin on a core that another test needs
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}
TABLE1 = "snakemake --cores 2 table1"
LM = {"label": "LM", "method": "likelihood"}
DROP = {"label": "DROP", "method": "word_dropout", "keep": 0.9}
ORDERING = {
    "seq2seq": {"method": "likelihood", "corpus": {"task": "ordering"}, "model": {"kind": "lstm", "hidden": 8}},
    "conbso": {"label": "ConBSO", "method": "bso", "constrained": True, "cost": "bleu", "start_from": "seq2seq"},
}
ORDERING["seq2seq"]["training"] = {"max_epochs": 1, "optimizer": "adagrad", "weight_decay": 0}
HELD_ROW = {"label": "HELD", "method": "held.py", "keep": 0.9}

# Word dropout that counts its steps in a file, and waits at the fourth for as long as the file `hold` exists.
HELD = """
import dataclasses, os, pathlib, time
from exposure_bias import Method

@dataclasses.dataclass(frozen=True)
class Held(Method):
    keep: float

    def loss(self, step):
        folder = pathlib.Path(os.environ["PROJECT"])
        with open(folder / "steps", "a") as file:
            file.write(".")
        while (folder / "hold").exists() and (folder / "steps").stat().st_size == 4:
            time.sleep(0.02)
        return step.loss(step.gold.where(step.coins(self.keep), 1), step.gold)
"""


class Project:
    def __init__(self, folder):
        self.folder, self.environment = Path(folder), dict(ENVIRONMENT)

    @classmethod
    def tiny(cls, folder):
        project = cls(folder)
        project.folder.mkdir()
        for name in FILES:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, project / name)
        shutil.copy(ROOT / "workflow/presets/tiny.yaml", project / "params.yaml")
        (project / ".dvc").mkdir()
        shutil.copy(ROOT / ".dvc/.gitignore", project / ".dvc")
        (project / ".dvc/config").write_text("[core]\n    analytics = false\n    check_update = false\n")
        project.run("git init -q")
        return project

    @classmethod
    def smallest(cls, folder):
        """Two rows and one seed, on text and vectors in files. DVC's stage stops at Table 1.

        The text, the vocabulary and the checkpoints all exceed 1 MB, above which Snakemake goes by file times.
        """
        project = cls.tiny(folder)
        lines = [line.replace("the ", f"the w{n % 700:02000} ") for n, line in enumerate(sentences(2000))]
        (project / "text.txt").write_text("\n".join(line[:-1] + " ." for line in lines), "utf-8")
        (project / "vectors.txt").write_text("the 1 0 0\nat 0 1 0\nin 0 0 1\nfor 1 1 0\n")
        project.set(
            corpus={"source": "text.txt", "tokenize": False, "layout": "lines", "sentences": None, "vocabulary": 900},
            vectors={"source": "vectors.txt"},
            model={"hidden": 8},
            training={"max_epochs": 1, "batch_size": 128},
            seeds=[1],
        )
        project.rows(lm=LM, drop=DROP)
        project.replace("dvc.yaml", "\" all'", "\" table1'")
        project.replace("dvc.yaml", "  - .exposure-bias/versioned/comparisons.json\n", "")
        return project

    def __truediv__(self, name):
        return self.folder / name

    def import_from(self, folder):
        self.environment["PYTHONPATH"] = f"{folder}{os.pathsep}{ENVIRONMENT['PYTHONPATH']}"

    def start(self, command):
        return subprocess.Popen(
            command,
            shell=True,
            cwd=self.folder,
            env=self.environment | {"PROJECT": str(self.folder)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, command, fails=False):
        process = self.start(command)
        output = process.communicate(timeout=1500)[0]
        assert bool(process.returncode) == fails, output[-6000:]
        return output

    def own(self, arguments, fails=False):
        """The `exposure-bias` command of the project's own copy of the source."""
        return self.run(f"PYTHONPATH=src:$PYTHONPATH python -m exposure_bias {arguments}", fails)

    def hold_at_step_4(self, checkpoint_seconds=1000):
        (self / "held.py").write_text(HELD)
        (self / "hold").touch()
        self.rows(held=HELD_ROW)
        self.set(training={"checkpoint_seconds": checkpoint_seconds})

    def start_and_wait(self, command):
        process = self.start(command)
        wait_for(lambda: self.steps() == 4, process)
        return process

    def put_own_files(self):
        """In every folder that the workflow writes in. Returns a check that they are all as they were."""
        names = ["data/corpus.txt", "data/books/train.txt", "results/notes.md", "results/table2_final.tex"]
        names += ["runs/notes.txt", "measures/notes.txt", *(run / "mine" for run in self.folder.glob("runs/like*/"))]
        for path in (paths := [self / name for name in names]):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("mine")
        return lambda: all(path.exists() and path.read_text() == "mine" for path in paths)

    def steps(self):
        return (self / "steps").stat().st_size if (self / "steps").exists() else 0

    def files(self):
        """Every file with its time, bar Snakemake's and Python's own."""
        paths = (path for path in self.folder.rglob("*") if not {".snakemake", "__pycache__"} & set(path.parts))
        return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}

    def trains(self, command=TABLE1):
        return trained(self.run(command))

    def set(self, **sections):
        settings = yaml.safe_load((self / "params.yaml").read_text())
        for name, value in sections.items():
            settings[name] = settings.get(name, {}) | value if isinstance(value, dict) and name != "rows" else value
        (self / "params.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))

    def rows(self, **rows):
        self.set(rows=rows)

    def replace(self, name, old, new):
        text = (self / name).read_text("utf-8")
        assert old in text
        (self / name).write_text(text.replace(old, new), "utf-8")

    def table(self):
        """Each row's test NLL, having checked that the three forms of the table agree."""
        runs = pd.read_csv(self / "results/runs.csv")
        means = runs.groupby("label", sort=False)["test_nll"].mean().round(9).to_dict()
        summary = pd.read_csv(self / "results/table1.csv", index_col="label")["test_nll"]
        assert summary.round(9).to_dict() == means
        markdown = self.read("table1.md").replace("\\|", "")
        printed = re.findall(r"^\| [^|]+ \| [^|]+ \| (\d+\.\d\d)[^|]*(?: \|[^|]*){1,4}\|$", markdown, re.M)
        assert printed == [f"{value:.2f}" for value in means.values()]
        return means

    def read(self, name):
        return (self / "results" / name).read_text("utf-8")


def trained(output):
    """The runs that reported at least one evaluation, such as 'LM, seed 1'."""
    return sorted(set(re.findall(r"\[([^\[\]\n]*)\] epoch ", output)))


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.02)


def holds(folder, text=b"sold her old map"):
    """Whether any file beneath it has a sentence of the corpus."""
    return any(text in path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())
