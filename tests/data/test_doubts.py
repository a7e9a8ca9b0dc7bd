"""The guard behind the reader's guesses, and the preview that shows them."""

import pytest
from texts import prepare, run_jobs, sentences, tiny_settings

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import read_json
from exposure_bias.commands.cli import main
from exposure_bias.stages.questions import Study

LINES = sentences(300)
LONG = [" ".join(["word"] * 40 + [str(number)]) for number in range(300)]


def corpus_from(folder, lines, **changes):
    (folder / "a.txt").write_text("\n".join(lines), "utf-8")
    return prepare(folder, source=f"{folder}/a.txt", layout="lines", **changes)


def test_ordinary_text_raises_no_doubt(tmp_path):
    assert corpus_from(tmp_path, LINES).facts["warnings"] == []


@pytest.mark.parametrize(
    ("lines", "changes", "setting"),
    [
        (LINES + LONG, {"tokenize": True}, "corpus.max_tokens"),
        (LINES[:50] * 9, {}, "corpus.deduplicate"),
        (LINES, {"vocabulary": 10}, "corpus.vocabulary"),
        ([f"{n % 9} {n % 7} {n % 5} a" for n in range(300)], {}, "corpus.field"),
        ([f"день {n % 20} ночь {n % 19}" for n in range(300)], {}, "corpus.language"),
        ([line.encode().decode("cp1252") for line in LINES], {}, "corpus.encoding"),
    ],
    ids=range(6),
)
def test_a_doubt_names_its_setting(tmp_path, caplog, lines, changes, setting):
    (warning,) = corpus_from(tmp_path, lines, **changes).facts["warnings"]
    assert setting in warning
    assert warning in caplog.text


@pytest.mark.parametrize("lines", [LINES, [f"Вчера рыбак сказал {n % 20} и {n % 19}." for n in range(300)]])
def test_mixed_encodings(tmp_path, lines):
    (tmp_path / "a.txt").write_bytes("\n".join(lines).encode() + "\nUn café.".encode("latin-1"))
    with pytest.raises(UserError, match=f"line {len(lines) + 1} is not utf-8"):
        prepare(tmp_path, source=f"{tmp_path}/a.txt")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([f"part {n}" for n in range(40)] + LONG, "99% of the text was dropped"),
        ([f"他有{number}本书" for number in range(100)], "100% of the test tokens.*corpus.language"),
    ],
    ids=["dropped", "unknown"],
)
def test_a_useless_corpus_is_refused(tmp_path, lines, message):
    with pytest.raises(UserError, match=message):
        corpus_from(tmp_path, lines)


def test_vectors_that_cover_little(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(LINES), "utf-8")
    (tmp_path / "v.txt").write_text("gate_NOUN 1 0\nsold_VERB 0 1\nat 1 1\nin 1 -1\n")
    corpus = {"source": f"{tmp_path}/a.txt", "sentences": None}
    study = Study(tiny_settings(corpus=corpus, vectors={"source": f"{tmp_path}/v.txt"}))
    (warning,) = read_json(run_jobs(tmp_path, study, study.vectors(study.settings.corpus)) / "vectors.json")["warnings"]
    assert "gate_NOUN, sold_VERB. Check `vectors.source`" in warning


def test_preview_shows_the_decisions_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{number};Line {number % 80} is short, and it ends.\n" for number in range(100))
    (tmp_path / "a.csv").write_text(f"Id;Text\n{rows}")
    main(["preview", "a.csv", "-n", "2"])
    assert capsys.readouterr().out.splitlines() == [
        "a.csv: utf-8; csv with ;, column 2 (Text); a sentence a line; raw; 100 sentences",
        "Kept 80 of 100 sentences, with 720 tokens.",
        "Dropped 20 sentences: duplicates.",
        "",
        "The first sentences, as tokens:",
        "  line 0 is short , and it ends .",
        "  line 1 is short , and it ends .",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
