import gzip
import hashlib
import math
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from texts import ROOT, prepare, prose, sentences, tarred, text_of

from exposure_bias.base.errors import UserError
from exposure_bias.data import subset
from exposure_bias.data.corpus import Sentences
from exposure_bias.data.download import download
from exposure_bias.data.vocabulary import END, UNKNOWN, Vocabulary
from exposure_bias.project.params import load_settings

LINES = sentences(300)


def write(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines), "utf-8")
    return str(path)


@given(st.lists(st.sampled_from(["a", "b", "<unk>", "</s>", "<s>", "<pad>", "é"]), min_size=1))
def test_words_and_ids_round_trip(words):
    vocabulary = Vocabulary.most_frequent([" ".join(words)], 10)
    ids = vocabulary.encode(words)
    assert END not in ids
    assert vocabulary.decode(ids) == words
    assert list(Sentences.of([ids, [], ids])) == [ids, [], ids]
    assert vocabulary.encode(["other"]) == [UNKNOWN]


@pytest.mark.parametrize("deduplicate", [False, True])
def test_the_subset_is_uniform(deduplicate):
    stream = [*"abcdefgh", *("a" * 5 if deduplicate else "")]
    drawn = Counter(line for seed in range(2000) for line in subset.draw(stream, 3, deduplicate, seed, Counter()))
    assert len(drawn) == 8
    assert stats.chisquare(list(drawn.values())).pvalue > 1e-3


def test_memory_does_not_grow_with_the_source():
    def peak(count):
        tracemalloc.start()
        subset.draw((f"sentence {number}" for number in range(count)), 500, True, 0, Counter())
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(100_000) < 2 * peak(5_000)  # a set grows in steps; holding the source would take 20 times


def test_a_file_a_folder_a_glob_and_an_address_give_the_same_corpus(tmp_path, serve):
    write(tmp_path / "books/one.txt", LINES[:150])
    write(tmp_path / "books/two.txt", [prose(LINES[150:])])
    (tmp_path / "books/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    sources = [write(tmp_path / "all.txt", LINES), f"{tmp_path}/books", f"{tmp_path}/b*/*.txt"]
    corpora = [prepare(tmp_path, source=source) for source in (*sources, serve("a.txt", "\n".join(LINES).encode()))]
    assert all(text_of(corpus) == text_of(corpora[0]) for corpus in corpora)
    assert corpora[1].facts["skipped"] == [{"file": f"{tmp_path}/books/.DS_Store", "why": "not part of the text"}]


def test_the_facts_add_up(tmp_path):
    corpus = prepare(tmp_path, source=write(tmp_path / "a.txt", LINES * 2), max_tokens=12, sentences=100, vocabulary=20)
    facts, text = corpus.facts, text_of(corpus)
    assert [len(split) for split in text.values()] == [81, 9, 10]
    assert facts["sentences"] + sum(facts["dropped"].values()) == 600
    assert facts["tokens"] == sum(len(line.split()) for split in text.values() for line in split)
    assert facts["test_in_train"] == 0
    counts = Counter(word for line in text["train"] for word in [*line.split(), None])
    logs = [math.log((counts[w] + 1) / (counts.total() + 22)) for line in text["test"] for w in [*line.split(), None]]
    assert facts["unigram_test_nll"] == pytest.approx(-sum(logs) / 10)


def test_a_ready_made_split_is_kept(tmp_path):
    parts = {
        "train": [f" the <unk> of N item{n % 7} rose {n} " for n in range(40)],
        "valid": ["the item1 rose", "the item2 rose"],
        "test": ["the <unk> of N item0 rose 0", "the item3 rose", "the item3 rose", "the item4"],
    }
    source = {name: write(tmp_path / name, lines) for name, lines in parts.items()}
    corpus = prepare(tmp_path, source=source, overlap="keep")
    assert {k: sorted(v) for k, v in text_of(corpus).items()} == {
        name: sorted(line.strip().lower() for line in lines) for name, lines in parts.items()
    }
    assert corpus.facts["test_in_train"] == 0.25


@pytest.mark.parametrize(("lines", "message"), [([], "is empty"), (LINES[:12], "too small: train has 10")])
def test_too_little_text_is_refused(tmp_path, lines, message):
    with pytest.raises(UserError, match=message):
        prepare(tmp_path, source=write(tmp_path / "a.txt", lines))


def test_the_paper_preset_on_an_archive_of_the_same_form(tmp_path, serve):
    lines = [f"`` i did n't see mr. x{n % 150} , '' he said. no ." for n in range(300)]
    halves = {f"books_large_p{n + 1}.txt": "\n".join(lines[n::2]).encode() for n in (1, 0)}
    archive = tarred({"notes.txt": b"not this"} | halves, "w:bz2")
    paper = load_settings(ROOT / "workflow/presets/paper.yaml").corpus.model_dump()
    paper |= {"source": paper["source"]["all"], "address": serve("books.tar.bz2", archive), "valid": 20}
    with pytest.raises(UserError, match="not 03a29333"):
        prepare(tmp_path, **paper)
    corpus = prepare(tmp_path, **paper | {"sha256": hashlib.sha256(archive).hexdigest()})
    assert set(text_of(corpus)["train"]) <= set(lines)  # not tokenised again
    assert corpus.facts["sentences"] == 300
    assert corpus.facts["test_in_train"] > 0.5


def test_a_download_is_tried_again(tmp_path, serve, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: serve("flaky", b"abc"))
    download(serve("flaky", b"a", missing=2), hashlib.sha256(b"abc").hexdigest(), tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"abc"


@pytest.mark.parametrize("name", ["text.gz", "text"])
def test_a_content_encoding_leaves_the_published_checksum_right(tmp_path, serve, name):
    packed = gzip.compress(b"abc")
    published = packed if name.endswith(".gz") else b"abc"
    download(serve(name, packed, encoding="gzip"), hashlib.sha256(published).hexdigest(), tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == published


def test_a_failed_download_leaves_nothing(tmp_path, serve, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    for address, checksum, message in [
        (serve("cut", b"abc", missing=9), None, "Could not fetch .*/cut.*again"),
        (serve("gone", None), None, "404"),
        (serve("other", b"abc"), "0" * 64, "/other has the SHA-256 checksum ba7816bf"),
        (str(tmp_path / "absent"), None, "Could not fetch .*absent"),
    ]:
        with pytest.raises(UserError, match=message):
            download(address, checksum, tmp_path / "file")
        assert not list(tmp_path.iterdir())


def test_passages_are_consecutive_sentences_of_one_file(tmp_path):
    for name, numbers in (("a", range(100)), ("b", range(100, 200))):
        write(tmp_path / f"books/{name}.txt", [f"line {number} ." for number in numbers])
    corpus = prepare(
        tmp_path, source=f"{tmp_path}/books", unit="passage", max_tokens=10, vocabulary=999, test=2, valid=2
    )
    passages = [[int(word) for word in line.split()[1::3]] for line in text_of(corpus)["train"]]
    assert corpus.facts["sentences"] == 2 * 34
    assert all(numbers == list(range(numbers[0], numbers[0] + len(numbers))) for numbers in passages)
    assert {(numbers[0] % 100 % 3, len(numbers)) for numbers in passages} == {(0, 3), (0, 1)}
