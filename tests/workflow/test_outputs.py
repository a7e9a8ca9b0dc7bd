"""From a model's tokens to a score: nothing is cut off or changed on the way, and training judges as the tables do."""

import json
import random
import re

import pytest
import sacrebleu
from pretrained_models import save_model
from projects import LM
from scratch import Failed
from texts import pairs, sentences, usual_scores, write_pairs

import exposure_bias
from exposure_bias.base.errors import UserError
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.search import beam

SMALL = {"kind": "transformer", "hidden": 16, "heads": 2, "layers": 1}
EXACT = """
from exposure_bias import Measure
class Exact(Measure):
    better = "higher"
    def value(self, generated):
        is_right = generated.text == generated.reference == "    y = x\\n\\n    return  y"
        return float(is_right and "\\n" in generated.prompt)
"""


def write_records(path, records):
    path.write_text("".join(f"{json.dumps({'prompt': a, 'completion': b})}\n" for a, b in records))
    return str(path)


def corpus_of(scratch):
    [folder] = [file.parent for file in scratch.folder.glob("data/*/train.npy")]
    return Corpus.load(folder)


def always_writing(monkeypatch, ids):
    """Every search prefers these ids, and then the end. Without them it never ends."""

    def scores(self, states, base, can_end):
        found = states.new_full((len(states), self.decoder.output.out_features), -9)
        found[:, 2 if ids is None else [*ids, END][min(self._position, len(ids))]] = 0
        return found + base

    monkeypatch.setattr(beam.Beam, "_scores", scores)


@pytest.mark.parametrize("model", [SMALL, {"pretrained": "./model"}], ids=["from scratch", "pretrained"])
def test_a_longer_reference_of_any_test_set_can_be_written_and_a_loop_is_counted(scratch, monkeypatch, model):
    save_model(scratch / "model", max_position_embeddings=400)
    long = " ".join(["pilot"] * 40)
    source = write_records(scratch / "short.jsonl", ((f"q{number % 5} {number // 5}", "pilot") for number in range(40)))
    tests = {"long": write_records(scratch / "long.jsonl", [("q1 1", long), ("q2 1", long)])}
    scratch.set(corpus={"task": "pairs", "source": source, "extra_tests": tests, "max_tokens": 5, "tokenize": False})
    scratch.set(model=model, rows={"lm": LM}, decoding={"beams": [1]})
    scratch.make()
    always_writing(monkeypatch, next(iter(corpus_of(scratch).splits["extra.long"])))
    scratch.make("table2")
    table = scratch.csv("table2.csv").set_index("test")
    assert table.loc["long", ["bleu", "cut_off"]].tolist() == pytest.approx([100, 0])
    assert table.loc["test", "cut_off"] == 4
    assert "| LM | test | 4 of 4 |" in scratch.read("table2.md")

    scratch.set(decoding={"max_tokens": 3})
    assert scratch.make("table1 table2") == []
    assert scratch.csv("table2.csv")["cut_off"].tolist() == [4, 2]
    assert "cut off at the limit on length, over all seeds: LM 4 of 4" in scratch.read("table1.tex")


def test_short_answers_leave_a_pretrained_model_room_to_reason(scratch, monkeypatch, caplog):
    save_model(scratch / "model")
    source = write_records(scratch / "sums.jsonl", ((f"{a}+{b}", str(a + b)) for a in range(5) for b in range(6)))
    scratch.set(corpus={"task": "pairs", "source": source}, model={"pretrained": "./model"}, rows={"lm": LM})
    model = exposure_bias.load("lm", trained=False)
    model.module.decoder.output.bias.data[END] = -1000
    drawn = model.step().sample()
    assert set(map(len, drawn.ids(drawn.gold))) == {51}  # `corpus.max_tokens`, and one more
    always_writing(monkeypatch, None)
    assert model.decode("1+1", beam=1) == [model._vocabulary.text([2] * 110)]
    assert "1 of 1 outputs were cut off" in caplog.text


def test_a_long_prompt_takes_no_room_from_a_short_one(scratch, monkeypatch):
    save_model(scratch / "model")
    scratch.set(corpus={"task": "pairs", "source": write_pairs(scratch.folder, train=24, valid=2, test=2)})
    scratch.set(model={"pretrained": "./model"}, rows={"lm": LM})
    model = exposure_bias.load("lm", trained=False)
    always_writing(monkeypatch, [2] * 30)
    assert list(map(len, model.decode(["?" * 150, "?"], beam=1))) == [160 - 151, 30]


@pytest.mark.parametrize("model", [SMALL, {"pretrained": "./model"}], ids=["subwords", "pretrained"])
def test_a_measure_gets_the_text_as_written_as_a_measure_a_criterion_and_a_reward(scratch, monkeypatch, model):
    save_model(scratch / "model")
    code = "    y = x\n\n    return  y"
    source = write_records(scratch / "code.jsonl", ((f"def f{number}(x):\n    # copy", code) for number in range(30)))
    (scratch / "exact.py").write_text(EXACT)
    scratch.set(corpus={"task": "pairs", "source": source, "subwords": True, "vocabulary": 300}, model=model)
    scratch.set(rows={"lm": LM}, training={"criterion": "exact.py"}, evaluation={"measures": ["exact.py"]})
    step = exposure_bias.load("lm", trained=False).step()
    assert set(step.rewards("exact.py")) == {1}
    assert step.with_texts([code, " ".join(code.split())], [0, 1]).rewards("exact.py") == [1, 0]

    always_writing(monkeypatch, step.ids(step.gold)[0][:-1])
    scratch.make("table2 table1")
    assert scratch.csv("runs.csv")[["exact", "valid_exact", "bleu"]].iloc[0].tolist() == pytest.approx([1, 1, 100])
    file = scratch / scratch.csv("table2.csv")["file"][0]
    assert file.read_text() == "y = x return y\n" * 3
    assert [json.loads(line) for line in file.with_suffix(".jsonl").read_text().splitlines()] == [{"text": code}] * 3


@pytest.mark.parametrize(
    ("language", "letters"),
    [("th", "กขคงจฉชซญด"), ("km", "កខគឃងចឆជឈញ"), ("ja", "あいうえおかきくけこ"), ("ko", "가나다라마바사아자차")],
)
def test_the_reward_is_the_bleu_of_the_table(scratch, language, letters):
    draw = random.Random(0)
    records = [(given, "".join(draw.choices(letters, k=20)) + ".") for given, _ in pairs(40)]
    corpus = {"task": "pairs", "source": write_records(scratch / "pairs.jsonl", records), "check_alignment": False}
    scratch.set(corpus=corpus | {"language": language, "input_language": "en", "subwords": True, "vocabulary": 300})
    scratch.set(model=SMALL, rows={"lm": LM})
    step = exposure_bias.load("lm", trained=False).step()
    reference = step.texts(step.gold)[0]
    output = f"{reference[:10]}x{reference[11:]}"
    expected = sacrebleu.sentence_bleu(output, [reference], "add-k", tokenize="char").score / 100
    assert step.with_texts([output], [0]).rewards("bleu") == [pytest.approx(expected)]
    in_table = corpus_of(scratch).references["test"]
    assert "tok:char" in usual_scores(in_table, [output])["bleu_signature"]
    assert expected > 0.8


def test_a_reward_ignores_case_and_detokenises_where_the_table_does(scratch):
    scratch.set(corpus={"task": "pairs", "source": write_pairs(scratch.folder, train=40, valid=2, test=2)})
    scratch.set(model=SMALL, rows={"lm": LM})
    model = exposure_bias.load("lm", trained=False)
    for step in (model.step(), model.step("Pilot sold map.", inputs="Pam.")):
        assert step.texts(step.gold)[0].endswith(" .")
        assert [*step.rewards("bleu"), *step.rewards("chrf")] == pytest.approx([1] * 2 * len(step.origin))
    twice = step.with_texts(["Map.", "Pilot sold map."], [0, 0]).with_texts(["Pilot sold gate."], [1])
    assert twice.rewards("chrf") == [
        pytest.approx(sacrebleu.sentence_chrf("pilot sold gate.", ["pilot sold map."]).score / 100)
    ]


@pytest.mark.parametrize("references", ["as_written", "tokenized"])
def test_case_counts_for_a_pretrained_model_which_needs_no_vocabulary_of_words(scratch, references):
    save_model(scratch / "model")
    source = write_pairs(scratch.folder, train=24, valid=2, test=4)
    scratch.set(corpus={"task": "pairs", "source": source, "vocabulary": 2, "references": references})
    scratch.set(model={"pretrained": "./model"}, rows={"lm": LM}, decoding={"beams": [1]})
    scratch.make("all")
    assert "case:mixed" in scratch.read("table2.md")
    assert "vocabulary" not in {job.kind for job in scratch.computed}
    test = corpus_of(scratch).references["test"]
    perfect = [texts[0] for texts in test.texts]
    assert all(text[0].isupper() for text in perfect)
    assert usual_scores(test, list(map(str.upper, perfect)))["bleu"] < 5


@pytest.mark.parametrize("copy", ["same file", "saved on Windows", "a part", "a further test set"])
@pytest.mark.parametrize("task", ["text", "pairs"])
def test_a_test_set_may_not_choose_the_checkpoint(scratch, task, copy):
    def write(name, lines, end="\n"):
        lines = [f"{line}\t{line[::-1]}" for line in lines] if task == "pairs" else lines
        (scratch / name).write_text("".join(line + end for line in lines), "utf-8", newline="")
        return name

    held_out = sentences(20, seed=1)
    valid = write("valid", held_out[: 5 if copy == "a part" else 20], "\r\n" if copy == "saved on Windows" else "\n")
    source = {"train": write("train", sentences(50)), "valid": valid, "test": write("test", held_out)}
    scratch.set(corpus={"task": task, "source": source} | ({"input_field": 1, "field": 2} if task == "pairs" else {}))
    if copy == "a further test set":
        scratch.set(corpus={"source": source | {"test": write("other", sentences(9, 2))}, "extra_tests": {"x": "test"}})
    scratch.set(model=SMALL)
    with pytest.raises((Failed, UserError), match="The test set would then choose each run's checkpoint"):
        scratch.make()


@pytest.mark.slow
def test_the_lstm_learns_with_the_default_settings(scratch):
    lines = list(dict.fromkeys(sentences(1200)))[:780]
    records = ((re.sub("[A-Za-z]+", lambda word: word[0][::-1], line), line) for line in lines)
    corpus = {"task": "pairs", "source": write_records(scratch / "pairs.jsonl", records)}
    settings = {"format": 4, "corpus": corpus, "model": {"kind": "lstm"}, "training": {"max_epochs": 12}}
    (scratch / "params.yaml").write_text(json.dumps(settings | {"seeds": [1], "rows": {"lm": LM}}))
    scratch.make()
    assert scratch.csv("runs.csv")["bleu"].item() > 95
