import gzip
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from gensim.models import KeyedVectors, Word2Vec
from scipy.special import softmax
from texts import ROOT, run_jobs, tiny_settings

from exposure_bias.base.errors import UserError
from exposure_bias.data import vectors
from exposure_bias.data.gold_share import GoldShare, too_low
from exposure_bias.data.vector_files import read_vectors
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.stages.questions import Study

VOCABULARY = Vocabulary(["the", "café", "7", "absent"])
GLOVE = "the 1.0 2.0\ncafé 3.0 -4.0\n7 0.5 0.0\n".encode()
EXPECTED = {2: [1, 2], 3: [3, -4], 4: [0.5, 0]}


def read(path):
    return {index: vector.tolist() for index, vector in read_vectors(path, VOCABULARY).vectors.items()}


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        b"3 2\n" + GLOVE,
        gzip.compress(GLOVE),
        GLOVE.replace(b"\n", b" \r\n"),
        GLOVE.replace(b" ", b"\t"),
        GLOVE.decode().encode("utf-16"),
        GLOVE + b"  9.0 9.0\n\xc2\xa0 9.0 9.0\nnew york 9.0 9.0\n",
        b"  9.0 9.0\n" + GLOVE,
        GLOVE + b"the 9.0 9.0\nabsent 0 0\n",
        b"The 9.0 9.0\n" + GLOVE.replace(b"caf", b"Caf"),
    ],
    ids=["glove", "word2vec", "gz", "crlf", "tabs", "utf-16", "spaces", "space first", "repeated", "cased"],
)
def test_text_files(tmp_path, content):
    (tmp_path / "v").write_bytes(content)
    assert read(tmp_path / "v") == EXPECTED


def test_files_that_gensim_writes(tmp_path):
    keyed = KeyedVectors(2)
    keyed.add_vectors(["the", "café", "7"], list(EXPECTED.values()))
    keyed.save_word2vec_format(str(tmp_path / "v.bin"), binary=True)
    keyed.save_word2vec_format(str(tmp_path / "v.txt"))
    keyed.save(str(tmp_path / "v.kv"), separately=["vectors"])
    keyed.save(str(tmp_path / "whole.kv"))
    keyed.save(str(tmp_path / "whole.kv.gz"))
    for name in ("v.bin", "v.txt", "v.kv", "whole.kv", "whole.kv.gz"):
        assert read(tmp_path / name) == EXPECTED

    model = Word2Vec([["the", "café"]], min_count=1, vector_size=2)
    model.save(str(tmp_path / "model"))
    assert read(tmp_path / "model") == {2: model.wv["the"].tolist(), 3: model.wv["café"].tolist()}


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_a_pickle_runs_no_code(tmp_path, protocol):
    class Touching:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    (tmp_path / "vectors.txt").write_bytes(pickle.dumps(Touching(), protocol))
    with pytest.raises(UserError, match="convert it" if protocol else "line 1|fewer than two"):
        read(tmp_path / "vectors.txt")
    assert not (tmp_path / "touched").exists()


def test_words_are_read_as_they_are(tmp_path):
    words = ["می\u200cروم", "क्\u200dष"]
    (tmp_path / "v").write_text(f"{words[0]} 1 2\n{words[1]} 3 4\n", "utf-8")
    assert list(read_vectors(tmp_path / "v", Vocabulary(words)).vectors) == [2, 3]
    (tmp_path / "v").write_bytes(GLOVE.decode().encode("cp1252"))
    with pytest.raises(UserError, match=r"line 2 is not utf-8.*corpus\.encoding"):
        read(tmp_path / "v")
    assert list(read_vectors(tmp_path / "v", VOCABULARY, "cp1252").vectors) == list(EXPECTED)


def test_a_gensim_data_name_is_fetched_by_the_rule_download(tmp_path, monkeypatch):
    (tmp_path / "glove-twitter-25").write_bytes(gzip.compress(b"the 1 0\nof 0 1\nin 1 1\n"))
    monkeypatch.setattr("gensim.downloader.load", lambda name, return_path: str(tmp_path / name))
    study = Study(tiny_settings(vectors={"source": "glove-twitter-25"}))
    assert "download" in [job.kind for job in study.plan.needed_by(study.vectors(study.settings.corpus))]
    assert np.load(run_jobs(tmp_path, study, study.vectors(study.settings.corpus)) / "vectors.npy").shape[1] == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GLOVE + b"a 1.0\n", "line 4"),
        (GLOVE + b"a 1.0 2.0 3.0\n", "line 4"),
        (GLOVE + b"a 1,0 2,0\n", "line 4"),
        (GLOVE + b"absent nan 1\n", "'absent' is not finite"),
        (b"9 2\n" + GLOVE, "cut off"),
        (b"2 2\nthe \0\0\0\0\0\0\x80?caf \0\0", "cut off"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "Use the .vec file"),
        (b"other 1 2\n", "fewer than two words"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "v")


def test_normalisation():
    generator = np.random.default_rng(0)
    raw = generator.normal(size=(3000, 8)) * np.arange(1, 9) + 20
    unit, centred, white = (vectors.normalize(raw, name) for name in ("unit", "center", "whiten"))
    for result in (unit, centred, white):
        np.testing.assert_allclose(np.linalg.norm(result, axis=1), 1)
    assert np.linalg.norm(unit.mean(0)) > 0.9
    assert np.linalg.norm(centred.mean(0)) < 0.1
    assert np.linalg.cond(np.cov(white.T)) < 2 < np.linalg.cond(np.cov(centred.T))


def test_missing_words_get_unit_vectors_that_depend_on_their_spelling_alone():
    found = {2: np.array([1.0, 0, 0]), 3: np.array([0, 2.0, 0])}
    first = vectors.table(found, Vocabulary(["a", "b", "c", "d"]), "whiten", 0)
    second = vectors.table(found, Vocabulary(["a", "b", "d"]), "whiten", 0)
    np.testing.assert_allclose(np.linalg.norm(first, axis=1), 1, rtol=1e-6)
    assert (first[5] == second[4]).all()
    assert (first[4] != first[5]).all()


def test_gold_share_against_its_definition():
    generator = np.random.default_rng(0)
    unit, counts = vectors.normalize(generator.normal(size=(300, 12)), "unit"), generator.integers(1, 99, 300)
    share = GoldShare.measure(unit, counts)
    for temperature in (0.02, 0.073, 0.2, 1):
        exact = np.average(softmax(unit @ unit.T / temperature, 1).diagonal(), weights=counts)
        assert share.at(temperature) == pytest.approx(exact, abs=1e-3)
    restored = share.temperature_for(0.95)
    assert share.at(restored) == pytest.approx(0.95)
    assert f"A beta of {restored - 0.01:.4f}" in too_low(share, 0.2, alpha=0.01)
    assert too_low(share, 0.02) is None


def test_two_fresh_processes_train_the_same_vectors():
    program = (
        "import numpy as np; from exposure_bias.data import corpus, vectors;"
        "text = corpus.Sentences.of(np.random.default_rng(0).integers(1, 50, (3000, 9)));"
        "print({k: v.tobytes() for k, v in vectors.word2vec(text, 8, 'skipgram', 5, 2, 0).items()})"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": str(ROOT / "src")}
        )
        for seed in "12"
    )
    assert first == second
