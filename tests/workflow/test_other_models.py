"""Transformers, teachers, continuations and a user's measure, from the text to the reports."""

import shutil

import pandas as pd
import pytest
from pretrained_models import save_model
from projects import LM
from texts import ROOT, prose, sentences

import exposure_bias


def project_with(project, settings):
    (project / "book.txt").write_text(prose(sentences(150)))
    corpus = {"source": "book.txt", "unit": "passage", "max_tokens": 50, "min_tokens": 36}
    (project / "params.yaml").write_text("{}")
    project.set(corpus=corpus, vectors={"source": "vectors.txt"}, seeds=[1], training={"max_epochs": 1}, **settings)
    return project


def test_a_pretrained_model_beside_a_gru(scratch):
    gru = LM | {"label": "GRU", "model": {"kind": "gru", "hidden": 8}, "baseline": "lm"}
    rows = {"stock": {"label": "STOCK", "method": "none"}, "lm": LM, "gru": gru}
    section = {"oracle": "large", "rows": ["stock", "lm"], "prompts": 4, "prompt_tokens": 4, "tokens": 8}
    project = project_with(scratch, {"model": {"pretrained": "small"}, "rows": rows, "continuations": section})
    save_model(project / "small")
    save_model(project / "large", seed=1)
    project.make("all")

    table = pd.read_csv(project / "results/continuations.csv")
    assert table["decoder"].unique().tolist() == ["real", "oracle", "greedy", "ancestral", "top_p 0.9"]
    assert (table["excess"] != 0).tolist() == [False, *[True] * 4] * 2
    comparisons = pd.read_csv(project / "results/comparisons.csv")
    assert set(comparisons["label"]) == {"LM"}  # the GRU's NLL is of other tokens
    assert comparisons.query("measure == 'repetition'")["low"].notna().all()
    assert "different tokenisers or test texts, so the NLLs of one group cannot be compared" in project.read(
        "table1.md"
    )
    assert project.csv("sentences.csv")["text"].str.contains("[A-Z]").all()  # as written
    assert len(exposure_bias.load("STOCK", project=project.folder).sample(3, prefix="The")) == 3


def test_a_teacher_and_a_measure_of_ones_own(scratch):
    student = {
        "label": "STUDENT",
        "method": "distillation",
        "teacher": "big",
        "model": {"kind": "transformer", "hidden": 32},
    }
    settings = {
        "model": {"hidden": 8},
        "rows": {"student": student, "big": LM},
        "evaluation": {"measures": ["stutter.py"]},
        "generation": {"temperatures": [1], "samples": 5},
        "continuations": {"oracle": "big", "prompts": 3, "prompt_tokens": 4, "tokens": 32, "decoders": ["greedy"]},
    }
    project = project_with(scratch, settings)
    shutil.copy(ROOT / "examples/stutter.py", project.folder)
    assert len((project / "stutter.py").read_text().splitlines()) < 25
    project.make("all")
    assert "<code>on_policy: 0</code>" in project.read("report.html")

    def compared():
        return (
            pd.read_csv(project / "results/comparisons.csv").query("measure == 'stutter'").set_index("source")["mean"]
        )

    texts = pd.read_csv(project / "results/continuations_samples.csv").query("row == 'big' and decoder == 'real'")[
        "text"
    ]
    repeats = [word in words[max(0, n - 8) : n] for words in texts.str.split() for n, word in enumerate(words)]
    real = pd.read_csv(project / "results/continuations.csv").query("decoder == 'real'")["stutter"]
    assert real.tolist() == pytest.approx([sum(repeats) / len(repeats)] * 2)
    first = compared()
    assert first.index.tolist() == ["generation", "continuations"]

    project.replace("stutter.py", "return sum(repeats)", "return 2 * sum(repeats)")
    project.rows(student=student | {"teacher": "renamed"}, renamed=LM)
    project.set(continuations={"oracle": "renamed"})
    project.make("comparisons")
    assert not {job.kind for job in project.computed} & {"train", "continued", "generate"}
    assert compared().tolist() == pytest.approx((2 * first).tolist())
    assert "runs/" not in project.command("prune")

    project.rows(student=student | {"teacher": "renamed"}, renamed=LM | {"training": {"clip": 1}})
    assert "STUDENT, seed 1" in project.make()
