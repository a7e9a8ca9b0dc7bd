"""Studies of pairs, from the files to the report."""

import io
import json
import re

import pytest
import sacrebleu
import torch
from projects import DROP, LM
from pydantic import ValidationError
from texts import ROOT, pairs, sentences, write_pairs

import exposure_bias
from exposure_bias.base.settings import explain
from exposure_bias.modeling.models import checkpoints
from exposure_bias.stages.questions import Settings

MORE = {"method": "likelihood", "start_from": "start", "training": {"max_epochs": 1, "learning_rate": 0.001}}
LENGTH = """
from exposure_bias import Measure
class Length(Measure):
    better = "higher"
    def value(self, generated):
        return len(generated.tokens) + 100 * len(generated.prompt) + 10_000 * len(generated.reference)
"""


@pytest.fixture
def study(scratch):
    files = write_pairs(scratch.folder, train=200, valid=10, test=12, other=5)
    (scratch / "size.py").write_text(LENGTH)
    (scratch / "vectors.txt").write_text("pilot 1 0 0\ngate 0 1 0\nmap 0 0 1\nsold 1 1 0\n")
    scratch.set(corpus={"task": "pairs", "extra_tests": {"other": files.pop("other")}, "source": files})
    scratch.set(model={"kind": "transformer", "hidden": 16, "heads": 2, "layers": 1}, decoding={"beams": [2, 1]})
    scratch.set(training={"criterion": "bleu", "max_epochs": 4, "learning_rate": 0.03, "average": 0, "patience": None})
    scratch.rows(start={"label": "START", "method": "likelihood"})
    return scratch


def test_a_translation_study(study, monkeypatch):
    rows = {"start": LM, "more": MORE, "bso": MORE | {"method": "bso"}}
    rows["unfair"] = MORE | {"method": str(ROOT / "examples/swap.py"), "rate": 0.1, "baseline": "start"}
    study.set(rows=rows, seeds=[1, 2], decoding={"length_penalties": [1, 0]}, evaluation={"measures": ["size.py"]})
    study.set(tune={"row": "start", "grid": {"training.learning_rate": [1e-6, 0.03]}})
    study.make("page tune")

    table, runs = study.csv("table2.csv"), study.csv("runs.csv").set_index(["row", "seed"])
    assert len(table) == 4 * 2 * 2 * 2 * 2  # rows, seeds, tests, beams, penalties
    for line in table[table["seed"] == 1].itertuples():
        outputs, references = ((study / name).read_text().splitlines() for name in (line.file, f"{line.test}.en"))
        bleu = sacrebleu.corpus_bleu(outputs, [references], lowercase=True)
        assert (len(outputs), line.bleu, line.length_ratio) == pytest.approx((len(references), bleu.score, bleu.ratio))
        assert line.chrf == pytest.approx(sacrebleu.CHRF(lowercase=True).corpus_score(outputs, [references]).score)
    first = table.query("test == 'test' and beam == 2 and length_penalty == 1").set_index(["row", "seed"])
    assert runs[["bleu", "chrf", "size"]].equals(first[["bleu", "chrf", "size"]])
    sizes = [100 * len(given) + 10_000 * len(wanted) for given, wanted in pairs(12, seed=2)]
    assert 0 < runs["size"].min() - sum(sizes) / 12 < 30
    assert runs[["test_nll", "test_other_nll"]].isna().all(axis=1).tolist() == [False] * 4 + [True] * 2 + [False] * 2
    assert "| Row | BLEU | chrF | Length ratio | size | Train NLL | Test NLL | NLL on other |" in study.read(
        "table1.md"
    )
    assert re.search(r"Row +Seeds +BLEU +chrF", study.command("status"))

    lines = study.csv("comparisons.csv").query("measure == 'bleu' and decoder == 'test, beam 2'").set_index("row")
    assert lines["baseline"].to_dict() == {"bso": "more", "unfair": "LM"}
    assert lines.loc["bso", "mean"] == pytest.approx((runs.loc["bso", "bleu"] - runs.loc["more", "bleu"]).mean())
    assert lines.loc["unfair", "reading"] == "withheld" != lines.loc["bso", "reading"]
    assert "add a likelihood row that starts from LM, with batches of 32 and 1 epoch" in study.read("report.html")
    assert not re.search(
        "paper|Schmidt|Wiseman|latent",
        study.read("report.html").partition("Provenance</h2>")[0].partition("</style>")[2].replace("base64", ""),
    )
    tuning = study.csv("tune.csv")
    assert set(tuning.loc[tuning["best"], "training.learning_rate"]) == {0.03}
    assert "Validation BLEU" in study.read("tune.md")

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((study / "test.de").read_bytes())))
    assert study.command("decode LM --beam 2") == (study / first.loc["start", 1]["file"]).read_text()
    scores = exposure_bias.load("more").score(
        [out for _, out in pairs(12, 2)], inputs=[given for given, _ in pairs(12, 2)]
    )
    assert sum(score.nll for score in scores) / 12 == pytest.approx(runs.loc["more", 1]["test_nll"], rel=1e-5)


@pytest.mark.parametrize(
    ("corpus", "model"),
    [
        ({"subwords": True, "vocabulary": 330}, {}),
        ({}, {"kind": "lstm", "heads": None}),
        ({"characters": True, "max_tokens": 90}, {"kind": "causal"}),
    ],
)
def test_every_method_runs_on_pairs(study, corpus, model):
    own = {
        "word_dropout": {"keep": 0.9},
        "scheduled_sampling": {"keep": 0.9},
        "raml": {"temperature": 0.1},
        "erpo": {"alpha": 0.01, "beta": 0.1},
        "distillation": {"teacher": "start", "on_policy": 1},
        **{name: {} for name in ("unlikelihood", "mixce", "tailr", "bso", "mrt", "look_ahead.py", "ditto.py")},
        **{"spin.py": {"opponent": "start"}, "interpolation.py": {}},
        **{"label_smoothing.py": {"smoothing": 0.1}, "mixer.py": {"warmup_epochs": 0}, "swap.py": {"rate": 0.1}},
    }
    rows = {
        name.removesuffix(".py"): {"method": f"{ROOT}/examples/" * (".py" in name) + name, **own[name]} for name in own
    }
    study.set(
        rows={"start": LM, **rows}, corpus=corpus, model=model, training={"max_epochs": 1, "label_smoothing": 0.1}
    )
    study.set(vectors={"source": "word2vec", "epochs": 1, "dimensions": 8})
    for key in rows:
        assert "step 2: loss" in study.command(f"try {key} --steps 2")
    study.set(rows={"start": LM}, decoding={"max_tokens": 12})
    study.make("table2")
    [line] = study.csv("table2.csv").query("beam == 1 and test == 'test'").itertuples()
    outputs = exposure_bias.load("start").decode([given for given, _ in pairs(12, 2)], beam=1, max_tokens=12)
    assert [" ".join(text.split()) for text in outputs] == (study / line.file).read_text().split("\n")[:-1]


def test_a_further_test_set_trains_nothing_unless_it_overlaps_and_no_vectors_are_made_in_vain(study):
    study.set(corpus={"extra_tests": None}, training={"max_epochs": 1})
    assert study.make() == ["START, seed 1"]
    assert not list(study.folder.glob("data/vector*"))
    study.set(corpus={"extra_tests": {"other": ["other.de", "other.en"]}})
    assert study.make() == []
    study.set(corpus={"extra_tests": {"seen": [f"seen.{side}" for side in ("de", "en")]}})
    write_pairs(study.folder, seen=5)
    assert study.make() == ["START, seed 1"]


def test_the_same_settings_on_plain_text(scratch):
    (scratch / "size.py").write_text(LENGTH)
    (scratch / "other.txt").write_text("\n".join(sentences(9, seed=5)), "utf-8")
    still = MORE | {"training": {"learning_rate": 1e-12, "weight_decay": 0}}
    picked = LM | {"label": "OWN", "training": {"criterion": "size", "max_epochs": 3, "optimizer": "adagrad"}}
    scratch.set(rows={"start": LM, "still": still, "own": picked, "drop": DROP}, seeds=[1, 2])
    scratch.set(corpus={"extra_tests": {"other": "other.txt"}}, evaluation={"measures": ["size.py"]})
    scratch.make("table1 comparisons")
    runs = scratch.csv("runs.csv").set_index(["row", "seed"])
    for seed in (1, 2):
        weights = [
            checkpoints.load(scratch / runs.loc[row, seed]["folder"] / "model.pt")["weights"]
            for row in ("start", "still")
        ]
        torch.testing.assert_close(*weights)
    training = json.loads((scratch / runs.loc["own", 1]["folder"] / "training.json").read_text())
    assert training["curve"][training["best"]]["valid_size"] == max(point["valid_size"] for point in training["curve"])
    nlls = [score.nll for score in exposure_bias.load("start").score(sentences(9, seed=5))]
    assert runs.loc["start", 1]["test_other_nll"] == pytest.approx(sum(nlls) / 9, rel=1e-5)
    assert "test_other_nll" in set(scratch.csv("comparisons.csv")["measure"])


ORDERING = {"corpus": {"task": "ordering"}}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"method": "bso"}, "plain text has none"),
        ({"model": {"kind": "lstm"}}, "the LSTM is an encoder-decoder"),
        (ORDERING | {"model": {"kind": "gru"}}, "the GRU cannot read an input"),
        (ORDERING | {"latent": True}, "a model of pairs cannot be latent"),
        (ORDERING | {"method": "bso", "training": {"criterion": "nll"}}, "bso has no NLL"),
        (ORDERING | {"baseline": "start"}, "another task or test set"),
        ({"corpus": "multi30k", "method": "bso", "constrained": True}, "needs `corpus.task: ordering`"),
        ({"corpus": {"task": "pairs"}}, "lee is plain text"),
        ({"corpus": {"source": ["a", "b"]}}, "Set `task: pairs`"),
        ({"training": {"criterion": "bleu"}}, "plain text has no reference"),
        ({"training": {"criterion": "meteor"}}, "'meteor' is not a measure"),
        ({"training": {"optimizer": "adagrad", "weight_decay": 0.1}}, "weight decay is AdamW's"),
        ({"method": "mrt", "reward": "meteor"}, "reward: 'meteor' is not a measure"),
        ({"start_from": "own"}, "start from each other in a circle"),
        ({"start_from": "none"}, "there is no row 'none'"),
        ({"start_from": "start", "model": {"hidden": 8}}, "do not fit another model.hidden"),
        ({"start_from": "start", "corpus": {"vocabulary": 9}}, "would not have the vocabulary of start"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(row, message):
    with pytest.raises(ValidationError) as caught:
        Settings.model_validate(
            {"corpus": "lee", "seeds": [1], "rows": {"start": LM, "own": {"method": "likelihood"} | row}}
        )
    assert message in explain(caught.value)
