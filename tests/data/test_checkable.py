"""Pairs with a right answer: whole records, characters, generated records and inflection."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from pair_corpora import jsonl, kept, lines, prepared, seen, table, write
from pydantic import ValidationError
from texts import tarred

from exposure_bias.base.errors import UserError
from exposure_bias.data import inflection
from exposure_bias.data.corpus import TrainingReferences

SOURCE = """
import numpy as np
from exposure_bias import Source

class Sums(Source):
    extra_tests = ["large"]

    def records(self, split, random):
        for _ in range(200 if split == "train" else 20):
            a, b = random.randrange(100, 999) * (1000 if split == "large" else 1), np.random.randint(999)
            yield {"question": f"{a}+{b}", "answer": a + b, "terms": [a, b]}
"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sums(count):
    return [{"question": f"{a} + 7", "answer": a + 7, "more": {"terms": [a, 7]}} for a in range(count)]


def test_every_pair_keeps_its_own_record():
    corpus = prepared(jsonl("sums", sums(100)), characters=True)
    training = TrainingReferences(corpus).of_training(np.arange(len(corpus.splits["train"])))
    for name, references in (("train", training), *corpus.references.items()):
        records = [references.record(at) for at in range(len(corpus.splits[name]))]
        assert all(record in sums(100) for record in records)
        assert [record["question"] for record in records] == list(references.inputs)
        assert [[str(record["answer"])] for record in records] == list(references.texts)


def test_characters_are_kept_as_written():
    texts = [(f"  def F_{n}(é):\n\tA", f" return\n\n    _x_{n}  <unk> @@ b ") for n in range(60)]
    corpus = prepared(jsonl("code", ({"input": a, "output": b} for a, b in texts)), characters=True)
    assert set(kept(corpus, "test")) <= set(texts)
    for name, split in corpus.splits.items():
        written = zip(map(corpus.vocabulary.written, split.inputs), map(corpus.vocabulary.written, split), strict=True)
        assert set(written) <= set(texts)
        assert split.lengths.tolist() == [len(wanted) + 1 for _, wanted in seen(corpus, name)]


def test_underscores_stay_in_words():
    corpus = prepared(jsonl("a", ({"input": f"Name it, {n}.", "output": f"Use _my_name_, {n}."} for n in range(40))))
    assert "_my_name_" in corpus.vocabulary.words


def test_records_that_repeat_a_held_out_input_are_one_item_with_several_references():
    test = [("A dog.", "Ein Hund."), ("A cat.", "Eine Katze."), ("A dog.", "Ein Köter."), ("A dog.", "Ein Hund.")]
    source = {"test": write("test.csv", table([("source", "target"), *test]))}
    corpus = prepared(source, check_alignment=False)
    assert kept(corpus, "test") == [("A dog.", "Ein Hund.", "Ein Köter."), ("A cat.", "Eine Katze.")]
    assert corpus.facts["dropped"]["repeated"] == 2


def test_prompts_need_no_demonstration():
    records = [{"prompt": f"What is {n} + 1?", "solution_is": n + 1} for n in range(50)]
    with pytest.raises(UserError, match=r"corpus\.prompts_only"):
        prepared(jsonl("a", records))
    references = prepared("a", prompts_only=True).references["test"]
    assert len(references.inputs) == 5
    assert all(references.record(at) in records for at in range(5))


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"question": "x" * 1_000_001, "answer": 1}, "line 3 has 1,000,002 characters, and the limit .* 1,000,000"),
        ({"question": "x " * 2001, "answer": 1}, "line 3 has a side of 2,001 tokens, and the limit .* 2,000"),
        ({"question": "1 + 1", "answer": {"is": 2}}, "line 3 has no text in 'answer'"),
        ({"question": "1 + 1"}, "line 3 has no text in 'answer'"),
    ],
)
def test_a_bad_record_is_refused_with_its_place(record, message):
    with pytest.raises(UserError, match=f"test.jsonl, {message}"):
        prepared({"test": jsonl("test.jsonl", [*sums(2), record])})


def test_a_file_generates_its_records_from_the_seed():
    write("sums.py", SOURCE)
    first, again, other = (prepared("sums.py", characters=True, seed=seed) for seed in (0, 0, 1))
    assert list(first.references) == ["valid", "test", "extra.large"]
    assert kept(first, "test") == kept(again, "test") != kept(other, "test")
    assert not set(kept(first, "test")) & set(kept(first, "valid"))
    large = first.references["extra.large"]
    assert all(sum(large.record(at)["terms"]) == int(large.texts[at][0]) > 10**5 for at in range(20))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def records", "def record", "needs a method records"),
        ('["large"]', '["test"]', "'test' cannot name a test set"),
        ('{"question": f"{a}+{b}", "answer": a + b, "terms": [a, b]}', "a, b", "Record 1 must be a mapping"),
    ],
)
def test_a_wrong_generating_file_is_refused(old, new, message):
    with pytest.raises((UserError, ValidationError), match=message):
        prepared(write("sums.py", SOURCE.replace(old, new)))


@pytest.mark.parametrize("copy", ["folder", "archive", "mirror"])
def test_inflection_is_taken_from_any_copy_with_the_right_checksums(copy, serve, monkeypatch):
    files = {
        path: lines(f"Ab {split}{n}\tab-{n}t\tV;PST" for n in range(30)).encode()
        for split, (path, _) in inflection.files("cy", "medium").items()
    }
    if copy == "archive":
        address = write("copy.tar.xz", tarred(files, "w:xz"))
    elif copy == "mirror":
        address = [serve(path, content).removesuffix(path) for path, content in files.items()][-1]
    else:
        Path(address := "copy").mkdir()
        for path, content in files.items():
            write(f"copy/{Path(path).name}", content)
    settings = {"address": address, "language": "cy", "size": "medium"}
    with pytest.raises(UserError, match=r"checksum|lacks all/task1/welsh"):
        prepared("inflection", **settings)
    checksums = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    monkeypatch.setitem(inflection._known(), "sha256", checksums)
    corpus = prepared("inflection", **settings)
    assert kept(corpus, "test")[3] == ("Ab test3<V><PST>", "ab-3t")
    assert corpus.splits["test"].inputs.lengths[3] == len("Ab test3") + 2 + 1
    assert corpus.references["test"].record(3)["tags"] == "V;PST"


def test_the_manual_lists_every_language_of_inflection():
    names = set(json.loads(Path(inflection.__file__).with_suffix(".json").read_text())["languages"].values())
    manual = (Path(__file__).parents[2] / "docs/pairs.md").read_text("utf-8")
    assert len(names) == 52
    assert [name for name in names if name.replace("-", " ").title() not in manual] == []
